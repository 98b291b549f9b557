"""Writes src/format/grib/table.tsv from the definitions in the installed eccodes wheel.

src/format/grib/table.h describes the lines. Run it again to take on a newer ecCodes' names.
"""

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import eccodes
import gribapi.bindings

Conditions = frozenset[tuple[str, str]]
Rules = list[tuple[str, Conditions]]

# The letters of slab_grib_key. Those that C does not name are only compared.
LETTERS = {
    "typeOfFirstFixedSurface": "A", "scaleFactorOfFirstFixedSurface": "B",
    "scaledValueOfFirstFixedSurface": "C", "typeOfSecondFixedSurface": "D",
    "scaleFactorOfSecondFixedSurface": "E", "scaledValueOfSecondFixedSurface": "F",
    "typeOfGeneratingProcess": "G", "backgroundProcess": "H", "generatingProcessIdentifier": "I",
    "hoursAfterDataCutoff": "J", "minutesAfterDataCutoff": "K",
    "indicatorOfUnitForForecastTime": "L", "forecastTime": "M", "typeOfEnsembleForecast": "N",
    "perturbationNumber": "O", "numberOfForecastsInEnsemble": "P",
    "yearOfEndOfOverallTimeInterval": "Q", "typeOfStatisticalProcessing": "R",
    "typeOfTimeIncrement": "S", "indicatorOfUnitForTimeRange": "T", "lengthOfTimeRange": "U",
    "probabilityType": "V", "scaleFactorOfLowerLimit": "W", "scaledValueOfLowerLimit": "X",
    "scaleFactorOfUpperLimit": "Y", "scaledValueOfUpperLimit": "Z", "percentileValue": "a",
    "derivedForecast": "b", "constituentType": "c", "aerosolType": "c",
    "atmosphericChemicalConsituentType": "c", "directionNumber": "d", "frequencyNumber": "e",
    "localTablesVersion": "f", "gridDefinitionTemplateNumber": "g", "is_chemical": "h",
    "is_aerosol": "i", "is_aerosol_optical": "j", "is_chemical_srcsink": "k",
    "sourceSinkChemicalPhysicalProcess": "l", "randomFieldNumber": "m",
    "typeOfRelationToReferenceDataset": "n", "numberOfAdditionalParametersForReferencePeriod": "o",
    "typeOfWavePeriodInterval": "p", "scaleFactorOfLowerWavePeriodLimit": "q",
    "scaledValueOfLowerWavePeriodLimit": "r", "scaleFactorOfUpperWavePeriodLimit": "s",
    "scaledValueOfUpperWavePeriodLimit": "t", "typeOfWavelengthInterval": "u",
    "scaleFactorOfFirstWavelength": "v", "scaledValueOfFirstWavelength": "w",
    "typeOfSizeInterval": "x", "scaledValueOfFirstSize": "y", "scaledValueOfSecondSize": "z",
    "tablesVersion": "<", "productionStatusOfProcessedData": "=", "marsClass": ">",
    "YearOfModelVersion": "[", "forecastProbabilityNumber": "]", "modeNumber": "^",
    "typeOfDistributionFunction": "_",
}  # fmt: skip
EDITION_1 = {
    "indicatorOfTypeOfLevel": "A",
    "level": "C",
    "topLevel": "C",
    "bottomLevel": "F",
    "timeRangeIndicator": "R",
    "table2Version": "<",
    "indicatorOfParameter": "=",
    "centre": ">",
}
# The bits of slab_grib_names, by the endings of the files that hold those names.
VARIANTS = {"": 1, ".lte33": 2, ".chemsplit": 8}
LEGACY = 4
ANY = sum(VARIANTS.values())

files = ctypes.CDLL(str(Path(gribapi.bindings.library_path).with_name("libeccodes_memfs.so")))
files.codes_memfs_open.restype = ctypes.c_void_p


def text_of(name: str) -> str:
    """Without comments; empty if there is no such file."""
    file = ctypes.c_void_p(files.codes_memfs_open(f"/MEMFS/definitions/{name}".encode()))
    if not file:
        return ""
    libc, room = ctypes.CDLL(None), ctypes.create_string_buffer(1 << 22)
    size = libc.fread(room, 1, len(room), file)
    libc.fclose(file)
    return re.sub(r"(?m)^\s*#.*|(?<=[;}])\s*#.*", "", room.raw[:size].decode(errors="replace"))


@cache
def rules_of(name: str) -> Rules:
    return rules_in(text_of(name))


def rules_in(text: str) -> Rules:
    found = re.findall(r"""(?m)^\s*['"](.*?)['"]\s*=\s*\{([^}]*)\}""", text)
    return [
        (value, frozenset(re.findall(r"(\w+)\s*=\s*([^;]*?)\s*;", body))) for value, body in found
    ]


def spelt(conditions: Conditions, edition: int, implied: tuple[str, ...]) -> str | None:
    """None if the reader lacks one of the keys."""
    letters = EDITION_1 if edition == 1 else LETTERS
    rest = [(key, value) for key, value in conditions if key not in implied]
    if not all(key in letters and re.fullmatch(r"-?\d+|missing\(\)", value) for key, value in rest):
        return None
    return "".join(sorted(letters[key] + value.replace("missing()", "?") for key, value in rest))


def best(rules: Rules, conditions: Conditions) -> str | None:
    holding = [(len(own), n, value) for n, (value, own) in enumerate(rules) if own <= conditions]
    return max(holding)[2] if holding else None


def by_parameter(rules: Rules, keys: tuple[str, ...]) -> dict[tuple[str | None, ...], Rules]:
    grouped = defaultdict(list)
    for value, conditions in rules:
        grouped[tuple(map(dict(conditions).get, keys))].append((value, conditions))
    return grouped


def parameter_lines(edition: int, folder: str, variant: str) -> dict[str, list[str]]:
    keys = (
        ("table2Version", "indicatorOfParameter")
        if edition == 1
        else ("discipline", "parameterCategory", "parameterNumber")
    )
    shared = [folder, f"grib{edition}", *["grib1/localConcepts/ecmf"] * (edition == 1)]

    def rules_from(folders: list[str], name: str) -> dict[tuple[str | None, ...], Rules]:
        return by_parameter([rule for each in folders for rule in rules_of(f"{each}/{name}")], keys)

    def tables(folders: list[str]) -> list[dict[tuple[str | None, ...], Rules]]:
        names = "paramId", "shortName", "units", "name"
        return [rules_from(folders, f"{name}{variant}.def") for name in names] + [
            rules_from(shared, f"{name}.def") for name in ("cfVarName", "cfName")
        ]

    own, wider = tables([folder]), tables(shared[:2])
    variables = rules_from([folder], "cfVarName.def")
    lines = defaultdict(list)
    for numbers in filter(all, dict.fromkeys([*own[0], *variables])):
        # A variable's name may tell apart what the parameter's number does not, as in mx2t3.
        known = {conditions for _, conditions in own[0][numbers]}
        finer = [
            (number, conditions, wider)
            for _, conditions in variables[numbers]
            if conditions not in known and (number := best(wider[0][numbers], conditions))
        ]
        for number, conditions, table in finer + [(*rule, own) for rule in own[0][numbers]]:
            short, units, name, cf_variable, cf_name = (
                best(each[numbers], conditions) or "" for each in table[1:]
            )
            cf_variable = cf_variable or (short if short[:1].isalpha() else f"p{number}")
            if (tests := spelt(conditions, edition, keys)) is not None:
                key = f"{edition}{int(''.join(f'{int(n):02x}' for n in numbers), 16):06x}"
                lines[key].append(
                    "\t".join(
                        [
                            tests,
                            number,
                            short,
                            cf_variable * (cf_variable != short),
                            units,
                            name,
                            cf_name,
                        ]
                    )
                )
    return lines


def level_lines(edition: int, folder: str) -> dict[str, list[str]]:
    first = "indicatorOfTypeOfLevel" if edition == 1 else "typeOfFirstFixedSurface"
    lines = defaultdict(list)
    for name, conditions in rules_of(f"{folder}/typeOfLevel{'Concept' * (edition == 2)}.def"):
        tests = spelt(conditions, edition, (first, "pressureUnits", "NV", "genVertHeightCoords"))
        if tests is not None and (edition == 1 or name != "isobaricInPa"):
            lines[f"V{edition:02x}{int(dict(conditions)[first]):04x}"].append(f"{tests}\t{name}")
    return lines


def rule_lines(centres: dict[int, tuple[str, str]]) -> Iterator[str]:
    for edition in 1, 2:
        folders = {
            number: f"grib{edition}/localConcepts/{name}" for number, (name, _) in centres.items()
        }
        for centre, folder in (folders | {0: f"grib{edition}"}).items():
            if not text_of(f"{folder}/paramId.def"):
                continue
            sharing: dict[tuple[str, tuple[str, ...]], int] = defaultdict(int)
            for ending, bit in VARIANTS.items():
                own = ending if edition == 2 and centre in (0, 98) else ""
                lines = parameter_lines(edition, folder, own) | level_lines(edition, folder)
                for key, rows in lines.items():
                    sharing[key, tuple(rows)] |= bit
            for (key, shared), bits in sharing.items():
                yield from (f"{key}\t{centre}\t{bits}\t{line}" for line in shared)
            for key, rows in parameter_lines(edition, folder, ".legacy").items():
                yield from (f"{key}\t{centre}\t{LEGACY}\t{line}" for line in rows)


def step_type_lines(centres: dict[int, tuple[str, str]]) -> Iterator[str]:
    folders = {n: f"grib1/localConcepts/{name}" for n, (name, _) in centres.items()}
    for centre, folder in (folders | {0: "grib1"}).items():
        for name, conditions in rules_of(f"{folder}/stepType.def"):
            indicator = dict(conditions).get("timeRangeIndicator")
            tests = spelt(conditions, 1, ("timeRangeIndicator",))
            if indicator and tests is not None:
                yield f"S{int(indicator):06x}\t{centre}\t{ANY}\t{tests}\t{name}"


def variant_lines() -> Iterator[str]:
    """Which names ECMWF's data takes after tables version 33. ecCodes has part of that in code, so
    it is asked for each class."""
    bits = [VARIANTS[ending] for ending in (".lte33", "", ".chemsplit")]
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    eccodes.codes_set_key_vals(handle, "setLocalDefinition=1,localDefinitionNumber=1")
    eccodes.codes_set(handle, "tablesVersion", 34)
    for number in range(1, 100):
        eccodes.codes_set(handle, "marsClass", number)
        read = eccodes.codes_new_from_message(eccodes.codes_get_message(handle))
        if (switch := eccodes.codes_get(read, "MTG2Switch")) != 1:
            yield f"M000000\t98\t{ANY}\t{LETTERS['marsClass']}{number}\t{bits[switch]}"
    text = text_of("grib2/localConcepts/ecmf/MTG2SwitchConcept.def")
    for switch, conditions in rules_in(re.sub(r"(?m)^(\d)", r"'\1'", text)):
        if (tests := spelt(conditions, 2, ())) is not None:
            yield f"M000000\t98\t{ANY}\t{tests}\t{bits[int(switch)]}"


def places(handle: int, name: str, start: int) -> str:
    """The keys that a template has at fixed places. What follows a list of its own has none."""
    text = text_of(name)
    while found := re.search(r'include\s+"([^"]+)"', text):
        text = text.replace(found[0], text_of(found[1]))
    fixed = re.split(r"(?<!statisticalProcessesList )\blist\s*\(", text)[0]
    items = {}
    for kind, size, key in re.findall(r"\b(unsigned|signed|codetable)\[(\d)\]\s+(\w+)", fixed):
        if key in LETTERS and eccodes.codes_is_defined(handle, key):
            signed = kind == "signed" or (key.endswith("FixedSurface") and key.startswith("scale"))
            offset = eccodes.codes_get_offset(handle, key) - start
            items[LETTERS[key]] = f"{LETTERS[key]}{offset}{'-' if signed else '+'}{size}"
    for key in LETTERS:
        if (
            key.startswith("is_")
            and eccodes.codes_is_defined(handle, key)
            and eccodes.codes_get(handle, key, int)
        ):
            items[LETTERS[key]] = f"{LETTERS[key]}0+0"
    return "".join(items.values())


def template_lines() -> Iterator[str]:
    for number in range(2000):
        if text_of(name := f"grib2/templates/template.4.{number}.def"):
            handle = eccodes.codes_grib_new_from_samples("GRIB2")
            try:
                eccodes.codes_set(handle, "productDefinitionTemplateNumber", number)
            except eccodes.CodesInternalError:
                continue
            start = eccodes.codes_get(handle, "offsetSection4", int)
            yield f"T{number:06x}\t{places(handle, name, start)}"
    for number in range(1, 256):
        if "perturbationNumber" in text_of(name := f"grib1/local.98.{number}.def"):
            handle = eccodes.codes_grib_new_from_samples("GRIB1")
            try:
                eccodes.codes_set(handle, "localDefinitionNumber", number)
            except eccodes.CodesInternalError:
                continue
            yield f"L{number:06x}\t{places(handle, name, 8)}"


def main() -> None:
    rows = re.findall(r"(?m)^(\d+) +([a-z]\w*) +(.*\S)", text_of("common/c-11.table"))
    centres = {int(number): (name, title) for number, name, title in rows if int(number)}
    lines = [*rule_lines(centres), *step_type_lines(centres), *variant_lines(), *template_lines()]
    lines += [f"C{number:06x}\t{name}\t{title}" for number, (name, title) in centres.items()]
    credit = f"#000000\tFrom the definitions of ecCodes {eccodes.codes_get_api_version()}, "
    credit += "(C) ECMWF, under the Apache License 2.0"
    table = Path(__file__).resolve().parents[1] / "src/format/grib/table.tsv"
    table.write_text(
        "".join(f"{line}\n" for line in sorted([credit, *lines], key=lambda line: line[:7]))
    )


if __name__ == "__main__":
    main()
