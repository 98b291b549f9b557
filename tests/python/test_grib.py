"""From GRIB's fields to a dataset."""

import json
import pickle
import zipfile

import eccodes
import numpy as np
import pytest
import xarray as xr

import buckets
import hyperslab as hs
from command import run
from gribs import assembled, field, forecast, message, sections

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:zarr")
SURFACE = "regular_ll_sfc_grib2"


@pytest.mark.parametrize("edition", [1, 2])
def test_a_cube_looks_as_in_cfgrib(tmp_path, edition):
    ensemble = {"productDefinitionTemplateNumber": 1} if edition == 2 else {}
    cells = list(np.ndindex(2, 2, 2, 2, 2))
    messages = [
        message(
            field(n),
            f"regular_ll_pl_grib{edition}",
            **ensemble,
            shortName="tu"[v],
            number=m,
            dataDate=20240101 + d,
            step=6 * s,
            level=[500, 850][z],
        )
        for n, (v, m, d, s, z) in enumerate(cells)
    ]
    (tmp_path / "a.grib").write_bytes(b"header\r\n" + b"\0\0".join(messages[::-1]))
    ours, theirs = (
        hs.load_dataset(tmp_path / "a.grib"),
        xr.load_dataset(tmp_path / "a.grib", engine="cfgrib", indexpath=""),
    )
    xr.testing.assert_equal(ours, theirs)
    shared = ours.t.attrs.keys() & theirs.t.attrs.keys()
    assert len(shared) > 20 and {k: ours.t.attrs[k] for k in shared} == {
        k: theirs.t.attrs[k] for k in shared
    }


def test_files_become_one_cube_with_gaps(tmp_path):
    forecast(tmp_path)
    (tmp_path / "rain").write_bytes(
        message(field(1), SURFACE, stepType="accum", shortName="tp", stepRange="0-6")
    )
    data = hs.open_mfdataset(tmp_path / "*")
    assert data.t.dims == ("step", "isobaricInhPa", "latitude", "longitude")
    assert data.t[:, :, 0, 0].values.tolist() == [[850, 500], [856, 506], [862, 512]]
    np.testing.assert_array_equal(data.tp[:, 0, 0], [np.nan, 1, np.nan])
    assert (data.valid_time - data.time == data.step).all() and data.heightAboveGround == 2
    nested = hs.open_mfdataset(
        tmp_path / "run*",
        combine="nested",
        concat_dim="valid_time",
        filter_by_keys={"shortName": "2t"},
    )
    assert nested.t2m.dims[0] == "valid_time" and nested.t2m[:, 0, 0].values.tolist() == [0, 6, 12]


def test_names_that_would_clash_say_what_differs():
    limit = {
        "productDefinitionTemplateNumber": 5,
        "shortName": "t",
        "probabilityType": 1,
        "scaleFactorOfUpperLimit": 1,
    }
    messages = [
        message(field(0), shortName="t", level=500),
        message(field(0), shortName="t", level=850),
        message(field(1), SURFACE, shortName="t"),
        message(field(2), shortName="u", level=200),
        message(field(2), shortName="u", level=300),
        message(field(3), SURFACE, shortName="2t"),
        message(field(3), SURFACE, shortName="10u"),
        message(field(4), SURFACE, stepType="accum", shortName="tp", stepRange="0-12"),
        message(field(5), SURFACE, stepType="accum", shortName="tp", stepRange="6-12"),
        message(field(6), SURFACE, parameterCategory=16, parameterNumber=251),
        message(field(7, (2, 2)), SURFACE, shortName="2t"),
        message(field(8), SURFACE, **limit, scaledValueOfUpperLimit=2735),
    ]
    data = hs.open_dataset(b"".join(messages))
    assert {name: float(variable.min()) for name, variable in data.items()} == {
        "t_isobaricInhPa": 0,
        "t_surface": 1,
        "u": 2,
        "t2m": 3,
        "u10": 3,
        "tp_since_start": 4,
        "tp": 5,
        "param_0_16_251": 6,
        "t2m_grid2": 7,
        "t_surface_gt_273p5": 8,
    }
    assert "isobaricInhPa_2" in data.u.dims and "latitude_2" in data.t2m_grid2.dims
    assert "heightAboveGround" not in data.coords and data.u10.GRIB_level == 10
    narrowed = hs.open_dataset(
        b"".join(messages),
        backend_kwargs={"filter_by_keys": {"typeOfLevel": "isobaricInhPa", "level": [500, 200]}},
    )
    assert list(narrowed) == ["t", "u"]
    for keys, text in ({"shortname": "t"}, "shortName"), ({"level": 7}, "no GRIB field"):
        with pytest.raises(hs.ArgumentError, match=text):
            hs.open(b"".join(messages), filter_by_keys=keys)


def corners(messages, **keywords):
    data = hs.open_dataset(b"".join(messages), **keywords)
    return {name: np.nan_to_num(v[..., 0, 0].values, nan=-1).tolist() for name, v in data.items()}


def rain(start, end, value=None, **keys):
    keys |= {"productDefinitionTemplateNumber": 8, "shortName": "tp", "stepRange": f"{start}-{end}"}
    return message(field(100 * start + end if value is None else value), SURFACE, **keys)


@pytest.mark.parametrize(
    ("periods", "wanted"),
    [
        ("0-1 0-2 1-2 0-3 2-3", {"tp": [1, 102, 203], "tp_since_start": [1, 2, 3]}),
        ("0-3 0-3 0-6 0-6 6-9 0-9", {"tp": [3, 6, 609], "tp_since_start": [3, 6, 9]}),
        ("0-12 0-18 12-18", {"tp": [-1, 1218], "tp_since_start": [12, 18]}),
        ("0-12 0-12 6-12", {"tp": 612, "tp_since_start": 12}),
        ("4-5 5-6 0-6 11-12 6-12", {"tp_1h": [405, 506, 1112], "tp_6h": [-1, 6, 612]}),
        ("0-6 6-12", {"tp": [6, 612]}),
    ],
)
def test_the_first_period_belongs_to_both_series(periods, wanted):
    assert corners(rain(*map(int, period.split("-"))) for period in periods.split()) == wanted


@pytest.mark.parametrize("times", [1, 2])
def test_a_first_period_in_two_files_is_a_repeat(tmp_path, times):
    for value in 1, 2:
        periods = [(0, 6)] * times + [(6, 12), (0, 12), (0, 18)]
        (tmp_path / f"{value}.grb").write_bytes(b"".join(rain(*each, value) for each in periods))
    with pytest.raises(hs.CombineError, match="two different fields"):
        hs.open(tmp_path)
    for overlap, value in ("first", 1), ("last", 2):
        data = hs.open(tmp_path, overlap=overlap)
        np.testing.assert_array_equal(data["tp"][:, 0, 0], [value, value, np.nan])
        assert data["tp_since_start"][:, 0, 0].tolist() == [value] * 3


def made_by(process, **keys):
    return message(field(process), generatingProcessIdentifier=process, **keys)


def wind(level, **keys):
    return message(field(1), **keys) + message(field(2), shortName="u", level=level, **keys)


OTHER_QUANTITIES = {
    "GRIB_level": lambda k: [wind(500), wind(300, **k)],
    "GRIB_product": lambda k: [made_by(81) + made_by(96), made_by(96, **k) + made_by(81, **k)],
    "GRIB_periods": lambda k: [rain(0, 6) + rain(6, 12), rain(0, 6, **k) + rain(0, 12, **k)],
}


@pytest.mark.parametrize("differs", OTHER_QUANTITIES)
def test_another_quantity_of_the_same_name_is_not_appended(tmp_path, differs):
    first, second = OTHER_QUANTITIES[differs]({"dataDate": 20300101})
    hs.rechunk(first, tmp_path / "z", append="time")
    with pytest.raises(hs.CombineError, match=f"another quantity .* its {differs} differs"):
        hs.rechunk(second, tmp_path / "z", append="time")


def test_a_models_version_and_a_probabilitys_number_part_only_fields_of_one_cell():
    def reforecast(day, year=2020):
        keys = {"productDefinitionTemplateNumber": 60, "shortName": "2t"}
        keys |= {"YearOfModelVersion": year, "MonthOfModelVersion": 1, "DayOfModelVersion": day}
        return message(field(day + year - 2020), SURFACE, **keys, dataDate=20100100 + day)

    assert corners(map(reforecast, (1, 4, 8))) == {"t2m": [1, 4, 8]}
    assert corners([reforecast(1), reforecast(1, 2021)]) == {"t2m": 1, "t2m_2": 2}
    keys = {"productDefinitionTemplateNumber": 5, "shortName": "2t", "probabilityType": 1}
    messages = [
        message(field(n), SURFACE, **keys, totalNumberOfForecastProbabilities=n, step=n)
        for n in (4, 5)
    ]
    assert corners(messages) == {"t2m": [4, 5]}


def test_steps_of_minutes_are_exact(tmp_path):
    for minutes in 60, 65, 130:
        keys = {"shortName": "2t", "indicatorOfUnitForForecastTime": 0, "forecastTime": minutes}
        (tmp_path / f"{minutes:03}.grib2").write_bytes(message(field(minutes), SURFACE, **keys))
    pile = sorted(tmp_path.glob("*.grib2"))
    hs.rechunk(pile, tmp_path / "z")
    nested = hs.open_mfdataset(pile, combine="nested", concat_dim="step")
    for data in hs.open_mfdataset(pile), nested, hs.open_zarr(tmp_path / "z"):
        np.testing.assert_array_equal(data.step, np.array([60, 65, 130], "m8[m]"))
        assert data.t2m.sel(step="65min")[0, 0] == 65
    for keys in {"stepRange": "65m"}, {"step": "3900s", "bottomLevel": 2}:
        assert hs.open(pile, filter_by_keys=keys)["t2m"][0, 0] == 65
    assert hs.open(pile, filter_by_keys={"stepRange": 1})["t2m"][0, 0] == 60


@pytest.mark.parametrize("centre", [7, 34, 78, 98])
def test_time_ranges_of_edition_1_are_those_of_eccodes(centre):
    keys = {"centre": centre, "table2Version": 2, "indicatorOfParameter": 61}
    written = bytearray(message(field(0), "regular_ll_sfc_grib1", **keys))
    own = {34: [128, 129, 130, 131, 132], 78: [13], 98: [120, 128, 130, 133]}.get(centre, [])
    for indicator in [0, 1, 2, 3, 4, 5, 10, 113, 118, 119, 123, 124, *own]:
        written[26:29] = 6, 24, indicator
        handle = eccodes.codes_new_from_message(bytes(written))
        kind, start, end = (
            eccodes.codes_get(handle, k) for k in ("stepType", "startStep", "endStep")
        )
        eccodes.codes_release(handle)
        narrowed = {"stepType": kind, "startStep": start, "endStep": end}
        assert hs.open(bytes(written), filter_by_keys=narrowed)["step"][...] == end


@pytest.mark.parametrize("version", [33, 35])
@pytest.mark.parametrize(("mars_class", "process"), [(1, 158), (1, 161), (19, 158)])
def test_names_and_levels_of_newer_tables_are_those_of_eccodes(version, mars_class, process):
    keys = {"setLocalDefinition": 1, "marsClass": mars_class, "tablesVersion": version}
    ozone = {"productDefinitionTemplateNumber": 40, "constituentType": 0, "parameterCategory": 20}
    highest = {"productDefinitionTemplateNumber": 8, "typeOfStatisticalProcessing": 2}
    highest |= {"lengthOfTimeRange": 3, "typeOfFirstFixedSurface": 103}
    highest |= {"scaleFactorOfFirstFixedSurface": 0, "scaledValueOfFirstFixedSurface": 2}
    for more in ozone | {"parameterNumber": 2}, highest:
        made_by = {"backgroundProcess": 255, "generatingProcessIdentifier": process}
        written = message(field(0), SURFACE, **keys, **more, **made_by)
        handle = eccodes.codes_new_from_message(written)
        assert list(hs.open_dataset(written)) == [eccodes.codes_get(handle, "cfVarName")]
        eccodes.codes_release(handle)


def test_icons_levels_have_their_name():
    keys = {"typeOfFirstFixedSurface": 150, "typeOfSecondFixedSurface": 150}
    data = hs.open_dataset(message(field(0), SURFACE, **keys))
    assert "generalVerticalLayer" in data.coords


def test_runs_are_appended_one_at_a_time(tmp_path):
    def write(day, step, value):
        keys = {"shortName": "2t", "step": step, "dataDate": 20200100 + day}
        (tmp_path / f"r{day}.f{step}.grib2").write_bytes(message(field(value), SURFACE, **keys))

    for day in 1, 2, 3:
        for step in 0, 6:
            write(day, step, 10 * day + step)
        if day < 3:
            hs.rechunk(tmp_path / f"r{day}.*", tmp_path / "z", append="time")
    run("rechunk", tmp_path / "r3.*", "-o", tmp_path / "z", "--append", "time")
    xr.testing.assert_equal(hs.load_dataset(tmp_path / "z"), hs.load_dataset(tmp_path / "r*"))
    write(2, 6, 99)
    with pytest.raises(hs.Error, match="2020-01-02.* of the sources"):
        hs.rechunk(tmp_path / "r*", tmp_path / "z", append="time")


def test_a_pattern_leaves_out_the_sidecars_that_it_matches(tmp_path):
    for file, ending in zip(sorted(forecast(tmp_path).iterdir()), ("a", "b", "c"), strict=True):
        name = {"a": f"{file}.idx", "b": f"{file}.5b7b6.idx", "c": file.with_suffix(".index")}
        with open(name[ending], "w") as sidecar:
            sidecar.write("1:0:d=2007032312:TMP:surface:anl:\n")
    for sources in tmp_path / "run*", sorted(tmp_path.iterdir()):
        assert hs.open(sources)["step"][...].tolist() == [0, 6, 12]
    hs.open(tmp_path / "run.f006.grib2").save(tmp_path / "run.f000.index")
    with pytest.raises(hs.CombineError, match="run.f000.index"):
        hs.open([tmp_path / "run.f000.grib2", tmp_path / "run.f000.index"])


@pytest.mark.parametrize("methods", ["888", "080", "800"])
def test_a_zip_file_stands_for_all_its_members(tmp_path, methods):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for file, method in zip(sorted(forecast(tmp_path / "p").iterdir()), methods, strict=True):
            archive.write(file, file.name, int(method))
    xr.testing.assert_equal(hs.load_dataset(tmp_path / "a.zip"), hs.load_dataset(tmp_path / "p"))
    assert [len(each["sources"]) for each in hs.survey(tmp_path / "a.zip")["datasets"]] == [3]
    with pytest.raises(hs.FormatError, match="zip archive"):
        hs.open((tmp_path / "a.zip").read_bytes())


def test_keywords_that_only_cfgrib_obeys_go_to_it(tmp_path):
    path = forecast(tmp_path, [6]) / "run.f006.grib2"
    keywords = {"filter_by_keys": {"shortName": "2t"}, "indexpath": ""}
    for opener in hs.open_dataset, hs.open_mfdataset:
        assert opener(path, squeeze=False, **keywords).t2m.ndim > 2
    assert hs.open_dataset(path, squeeze=True, **keywords).t2m.ndim == 2
    with pytest.raises(hs.ArgumentError, match="time_dims needs engine='cfgrib'"):
        xr.open_dataset(path, engine="hyperslab", backend_kwargs={"time_dims": ["valid_time"]})


def test_two_fields_in_one_cell(tmp_path):
    for name, number in ("a", 1), ("b", 1), ("c", 2):
        (tmp_path / name).write_bytes(message(field(number)))
    assert hs.open(tmp_path / "[ab]")["t"][0, 0] == 1
    with pytest.raises(hs.CombineError, match="byte 0 of .*/a, and that at byte 0 of .*/c"):
        hs.open(tmp_path / "*")
    assert hs.open(tmp_path / "*", overlap="last")["t"][0, 0] == 2


def test_it_is_a_dataset_like_any_other(tmp_path):
    pile = forecast(tmp_path / "pile")
    wanted = hs.load_dataset(pile)
    hs.open(pile).save(tmp_path / "i.slab")
    hs.rechunk(pile, tmp_path / "z")
    hs.extract(pile, tmp_path / "e.nc")
    for other in tmp_path / "i.slab", tmp_path / "z", tmp_path / "e.nc":
        xr.testing.assert_equal(hs.load_dataset(other), wanted)
    xr.testing.assert_equal(pickle.loads(pickle.dumps(hs.open_dataset(pile))).load(), wanted)
    xr.testing.assert_allclose(
        hs.reduce(hs.open_dataset(pile).t, "mean", "step"), wanted.t.mean("step")
    )
    assert [(len(each["sources"]), each["overlaps"]) for each in hs.survey(pile)["datasets"]] == [
        (3, [])
    ]
    forecast(pile, [18])
    run("index", pile, "-o", tmp_path / "i.slab", "--update")
    assert hs.open(tmp_path / "i.slab")["t"].shape[0] == 4


@pytest.mark.parametrize("sidecar", ["idx", "index", "stale", None])
def test_a_sidecar_only_saves_waiting(sidecar):
    messages = [message(field(level, (100, 100)), level=level) for level in range(100, 120)]
    offsets = np.cumsum([0, *map(len, messages[:-1])]).tolist()
    bucket, asked = buckets.S3(), []
    bucket.objects = {"f.grib2": b"".join(messages)}
    if sidecar == "index":
        bucket.objects["f.index"] = "\n".join(
            json.dumps({"_offset": at}) for at in offsets
        ).encode()
    elif sidecar:
        offsets = offsets if sidecar == "idx" else [*offsets[3:9], offsets[10] + 7, 10**9]
        bucket.objects["f.grib2.idx"] = "\n".join(
            f"{n}:{at}:d=2024:TMP:" for n, at in enumerate(offsets)
        ).encode()
    with buckets.serving(bucket) as options:
        context = hs.Context(storage_options=options)
        data = hs.open_dataset("s3://b/f.grib2", context=context)
        assert data.sizes["isobaricInhPa"] == 20 and context.stats()["requests"] < 35
        bucket.intercept = lambda request: asked.append(request.headers["range"])
        assert data.t.sel(isobaricInhPa=110).values[0, 0] == 110
    (first, last) = map(int, *[each.removeprefix("bytes=").split("-") for each in asked])
    assert last - first < len(messages[0])


def test_bad_files_name_the_message_and_the_cause(tmp_path):
    good = message(field(0))
    parts = sections(good)
    huge = parts[3][:6] + (2**31).to_bytes(4) + parts[3][10:]
    cases = {
        "truncated": good[:-20],
        "truncated,": good[:5],
        "wrong length": good[:16] + b"\0\0\1\0" + good[20:],
        "does not end": good[:-1] + b"6",
        r"limit is 2\^28": assembled(parts[1], huge, *(parts[n] for n in (4, 5, 6, 7))),
    }
    for cause, bad in cases.items():
        (tmp_path / "bad.grib2").write_bytes(good + bad)
        with pytest.raises(
            hs.FormatError, match=f"bad.grib2: GRIB message 2, at byte {len(good)}: .*{cause}"
        ):
            hs.open(tmp_path / "bad.grib2")
    with pytest.warns(hs.EngineWarning, match="bad.grib2"):
        assert hs.open(forecast(tmp_path), errors="warn").source_count == 3


def test_a_field_that_cannot_be_decoded_spoils_only_itself():
    def unknown(**keys):
        parts = sections(message(field(0), **keys))
        parts[5] = parts[5][:9] + (77).to_bytes(2) + parts[5][11:]
        return assembled(*parts.values())

    data = hs.open(message(field(1), level=500) + unknown(level=850) + unknown(shortName="u"))
    assert data["t"][1, 0, 0] == 1
    for name, text in (
        ("t", r"field at byte \d+.*template 5.77"),
        ("u", r"message at byte \d+ has an unknown packing"),
    ):
        with pytest.raises(hs.UnsupportedError, match=text):
            data[name][...]


@pytest.mark.memory
def test_a_tiny_message_with_a_huge_grid_stays_in_the_budget(tmp_path):
    parts = sections(message(np.ones((3, 4))))
    side = 16000
    grid = (
        parts[3][:6]
        + (side * side).to_bytes(4)
        + parts[3][10:30]
        + side.to_bytes(4) * 2
        + parts[3][38:]
    )
    (tmp_path / "a").write_bytes(assembled(parts[1], grid, *(parts[n] for n in (4, 5, 6, 7))))
    words = "read", tmp_path / "a", "--isel", "latitude=0,longitude=0", "--memory", "64MB"
    assert "budget" in run(*words, limits=["--data=300000000"], code=1).stderr
