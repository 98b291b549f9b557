"""What a join's values are: types, packings, times, and variables that must match."""

import cftime
import numpy as np
import pytest
import xarray as xr
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import hyperslab as hs
from sketches import DAYS, files, refused, store, time, values, var

pytestmark = pytest.mark.filterwarnings("ignore")

CALENDARS = ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


def series(folder, *variables, **options):
    """One file for each version of `v`, two steps each."""
    contents = [{"time": time([2 * i, 2 * i + 1]), "v": v} for i, v in enumerate(variables)]
    return files(folder, *contents, **options)


@st.composite
def packed(draw):
    dtype = np.dtype(draw(st.sampled_from(["i1", "u1", "i2", "u2", "i4", "f4", "f8"])))
    number = st.sampled_from([np.float32, np.float64])
    attrs = {}
    if draw(st.booleans()):
        attrs["_FillValue"] = dtype.type(draw(st.sampled_from([1, 2])))
    if draw(st.booleans()):
        attrs["scale_factor"] = draw(number)(draw(st.sampled_from([0.1, 3.7])))
    if draw(st.booleans()):
        attrs["add_offset"] = draw(number)(273.15)
    return var("time", [draw(st.integers(0, 3)), draw(st.integers(0, 127))], dtype, **attrs)


@settings(max_examples=60)
@given(st.lists(packed(), min_size=2, max_size=3))
def test_each_file_is_decoded_as_xarray_decodes_it(tmp_path_factory, variables):
    paths = series(tmp_path_factory.mktemp("packed"), *variables)
    wanted = np.concatenate([xr.load_dataset(path).v.values for path in paths])
    np.testing.assert_array_equal(hs.open_mfdataset(paths).v.values, wanted, strict=True)
    np.testing.assert_array_equal(hs.open(paths)["v"].read(..., decode=True), wanted, strict=True)


def test_attributes_describe_the_values_shown(tmp_path):
    def version(scale):
        return var(
            "time", [1, -9], "i2", scale_factor=scale, _FillValue=-9, valid_max=99, units="K"
        )

    a, b, c = series(tmp_path, version(0.5), version(0.5), version(2.0))
    alike, unlike = hs.open([a, b])["v"], hs.open([a, c])["v"]
    assert (alike[...].tolist(), alike.attrs["scale_factor"]) == ([1, -9, 1, -9], 0.5)
    np.testing.assert_array_equal(unlike[...], [0.5, np.nan, 2, np.nan])
    assert dict(unlike.attrs) == {"units": "K"}


@pytest.mark.parametrize(
    "types", [("i8", "f4"), ("f8", "i8"), ("u8", "i1"), ("i4", "U1"), ("S1", "i1")], ids="-".join
)
def test_an_inexact_promotion_is_refused(tmp_path, types):
    refused(series(tmp_path, *(var("time", [1, 2], t) for t in types)), "'v'", "a.nc", "b.nc")


def test_a_coordinate_is_promoted_if_its_values_allow(tmp_path):
    a, b, c = files(tmp_path, *({"n": var("n", n)} for n in ([1, 2], [2.5], [2**53 + 1])))
    assert values(hs.open([a, b], concat_dim="n"), "n") == [1, 2, 2.5]
    refused([b, c], "b.nc", "c.nc", "exactly", concat_dim="n")


def test_strings_widen(tmp_path):
    words = var("time", ["a", "b"]), var("time", ["long", "é"])
    assert values(hs.open(series(tmp_path, *words, writer=store)), "v") == ["a", "b", "long", "é"]

    def characters(*texts):
        return var("time letters", np.array(texts, "S").view("S1").reshape(2, -1), _FillValue=b"?")

    paths = series(tmp_path, characters("ab", "cd"), characters("efgh", "ijkl"))
    assert hs.open(paths)["v"][...].view("S4").ravel().tolist() == [b"ab", b"cd", b"efgh", b"ijkl"]


def test_dimensions_must_agree(tmp_path):
    square = np.zeros((2, 2, 2))
    a, b, c, d = series(
        tmp_path,
        var("time y x", square),
        var("time x y", square),
        var("time y x", np.zeros((2, 2, 3))),
        var("y x", square[0]),
    )
    assert hs.open([a, b])["v"].dims == ("time", "y", "x")
    refused([a, c], "'v'", "a.nc", "c.nc", "x=3")
    refused([a, d], "'v'", "a.nc", "d.nc")
    refused(files(tmp_path, {"u": var("x", [1])}, {"w": var("x", [1, 2])}), "'x'", "a.nc", "b.nc")


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("K", "degC", False),
        ("mm", "Mm", False),
        ("m s-1", "m s-2", False),
        ("months since 2000-01-01", "months since 2001-01-15", False),
        ("K", "Kelvin", True),
        ("kg m-2 s-1", "kg/m^2/s", True),
        ("m s**-1", "meters/second", True),
        ("K", "", True),
    ],
)
def test_units(tmp_path, first, second, same):
    paths = series(tmp_path, var("time", [1, 2], units=first), var("time", [3, 4], units=second))
    if same:
        assert values(hs.open(paths), "v") == [1, 2, 3, 4]
    else:
        refused(paths, "'v'", "a.nc", "b.nc", first, second)


def test_calendars(tmp_path):
    def part(day, calendar, units=DAYS):
        return {"time": time([day], units=units, calendar=calendar)}

    noleap, synonym, standard, proleptic, medieval, bare = files(
        tmp_path,
        part(0, "noleap"),
        part(1, "365_day"),
        part(2, "gregorian"),
        part(3, "proleptic_gregorian"),
        part(0, "proleptic_gregorian", "days since 1500-01-01"),
        {"time": var("time", [9.0])},
    )
    assert values(hs.open([noleap, synonym]), "time") == [0, 1]
    assert values(hs.open([standard, proleptic]), "time") == [2, 3]
    refused([noleap, standard], "a.nc", "c.nc", "noleap", "gregorian")
    refused([standard, medieval], "e.nc", "c.nc", "1582")
    refused([standard, bare], "c.nc", "f.nc", "no units")


@settings(max_examples=80)
@given(st.data(), st.sampled_from(CALENDARS), st.sampled_from([3, 1582, 1900, 2000]))
def test_rebased_times_are_the_dates_that_cftime_gives(tmp_path_factory, data, calendar, year):
    contents = []
    for _ in range(data.draw(st.integers(2, 3))):
        seconds = data.draw(st.integers(0, 400)) * 86400 + data.draw(st.sampled_from([0, 1800, 7]))
        epoch = cftime.num2date(seconds, f"seconds since {year:04}-01-01", calendar)
        unit = data.draw(st.sampled_from(list(SECONDS)))
        zone = data.draw(st.sampled_from(["", "Z", " +05:30", ".25"]))
        units = f"{unit} since {epoch.isoformat(' ')}{zone}"
        dtype = data.draw(st.sampled_from(["i4", "i8", "f4", "f8"]))
        stored = np.array(sorted(data.draw(st.sets(st.integers(-99, 999), min_size=1, max_size=3))))
        stored = stored / {"f4": 4, "f8": 24 if unit == "days" else 8}.get(dtype, 1)
        contents.append(
            {
                "time": time(stored, dtype, units, calendar=calendar, bounds="bounds"),
                "bounds": var("time nv", np.stack([stored - 1, stored + 2], 1), dtype),
            }
        )
    paths = files(tmp_path_factory.mktemp("times"), *contents)
    joined = hs.open(paths, combine="nested", overlap="keep")
    for name in ("time", "bounds"):
        wanted = [cftime.num2date(c[name][1], c["time"][2]["units"], calendar) for c in contents]
        got = cftime.num2date(joined[name][...], joined["time"].attrs["units"], calendar)
        np.testing.assert_array_equal(got, np.concatenate(wanted))


@settings(max_examples=25)
@given(st.lists(st.integers(0, 10**18), min_size=4, max_size=4, unique=True), st.integers(0, 15))
def test_times_as_xarray_writes_them(tmp_path_factory, nanoseconds, digits):
    times = np.unique(np.array(nanoseconds) // 10**digits * 10**digits).astype("M8[ns]")
    assume(len(times) == 4)
    folder = tmp_path_factory.mktemp("written")
    whole = xr.Dataset({"age": ("time", times - times[0])}, {"time": times})
    whole["event"] = whole.time.where([True, False, True, True])
    for i in range(2):
        whole.isel(time=slice(2 * i, 2 * i + 2)).to_netcdf(folder / f"{i}.nc")
    xr.testing.assert_equal(hs.open_mfdataset(folder / "*.nc").load(), whole)


def test_rebasing_keeps_the_first_form_while_it_can(tmp_path):
    def part(units):
        return {"time": time([0], "i4", units, actual_range=[0, 0])}

    a, b, c, d = files(
        tmp_path,
        part(DAYS),
        part("hours since 2000-01-03"),
        part("days since 2000-01-03 06:00"),
        part("days since 2500-01-01 00:00:00.000000001"),
    )
    joined = hs.open([a, b])["time"]
    assert (joined.dtype, joined[...].tolist(), dict(joined.attrs)) == (
        "i4",
        [0, 2],
        {"units": DAYS},
    )
    joined = hs.open([a, c])["time"]
    assert (joined[...].tolist(), joined.attrs["units"]) == ([0, 54], "hours since 2000-01-01")
    refused([a, d], "'time'", "a.nc", "d.nc", "64 bits")


def test_datetime_arrays_take_the_unit_that_they_need(tmp_path):
    days, seconds = (
        np.array(["2000-01-01", "NaT"], "M8[D]"),
        np.array(["2000-01-02T00:00:01"], "M8[s]"),
    )
    paths = files(
        tmp_path, {"time": var("time", seconds)}, {"time": var("time", days)}, writer=store
    )
    wanted = np.concatenate([days, seconds])
    np.testing.assert_array_equal(hs.open(paths)["time"][...], wanted, strict=True)


def test_large_fields_of_times_are_converted_as_they_are_read(tmp_path):
    def field(dtype, units, **attrs):
        return var("time x", np.tile([1, 2], (2, 2**19 + 1)), dtype, units=units, **attrs)

    later = "hours since 2000-01-02"
    a, b, c, d = series(
        tmp_path,
        field("i1", DAYS),
        field("i2", later),
        field("i1", "days since 2000-01-03", _FillValue=2),
        field("f4", later),
    )
    joined = hs.open([a, b])
    assert joined["v"].attrs["units"] == "hours since 2000-01-01"
    assert joined["v"][::2, :2].tolist() == [[24, 48], [25, 26]]
    np.testing.assert_array_equal(
        hs.open([joined, c])["v"][::2, :2], [[24, 48], [25, 26], [72, np.nan]]
    )
    refused([a, d], "'v'", "d.nc", "drop_variables")


def test_a_large_field_keeps_its_undeclared_missing_times(tmp_path):
    def field(pair, dtype, units, **attrs):
        return var("time x", np.tile(pair, (2, 2**19 + 1)), dtype, units=units, **attrs)

    first = field([1, np.iinfo("i8").min], "i8", DAYS)
    second = field([1, 2], "i1", "days since 2000-01-03", _FillValue=2)
    joined = hs.open(series(tmp_path, first, second))
    np.testing.assert_array_equal(joined["v"][::2, :2], [[1, np.nan], [3, np.nan]])


GRID = -0.3 + 0.1 * np.arange(7)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (var("x", GRID), var("x", GRID.round(1), "f4"), True),
        (var("x", GRID), var("x", GRID + 1e-5), False),
        (var("x", [1e20, 1, 2, 1e20]), var("x", [1e20, 1, 2.1, 1e20]), False),
        (var("x", [1.0, np.nan]), var("x", [2, -9], "i2", scale_factor=0.5, _FillValue=-9), True),
        (var("x", [1.0, np.nan]), var("x", [1.0, 2.0]), False),
        (var("x", [1.0, np.inf]), var("x", [1.0, 2.0]), False),
        (var("", 2**40), var("", 2**40 + 1), False),
        (var("", 1, units=DAYS), var("", 0.0, units="hours since 2000-01-02"), True),
        (var("", 1e9, units="s since 2000-1-1"), var("", 1e9 + 1, units="s since 2000-1-1"), False),
        (var("", 2, units="m"), var("", 2, units="km"), False),
        (var("x", ["ab", "c"]), var("x n", [["a", "b", ""], ["c", "", ""]], "S1"), True),
        (var("x", ["ab", "c"]), var("x", ["a", "bc"]), False),
        (var("x", [1, 2]), var("x", [1, 2, 3]), False),
    ],
)
def test_variables_without_the_dimension_must_match(tmp_path, first, second, same):
    steps = [{"time": time([day]), "w": var("time", [day])} for day in (0, 1)]
    paths = files(tmp_path, steps[0] | {"v": first}, steps[1] | {"v": second})
    if not same:
        refused(paths, "'v'", "a.nc", "b.nc")
    joined = hs.open(paths, compat="no_conflicts" if same else "override")
    np.testing.assert_array_equal(joined["v"][...], first[1])


def test_a_large_shared_variable_is_compared_in_pieces(tmp_path):
    field = np.random.default_rng(0).random((700, 900))
    changed = field.copy()
    changed[699, 450] += 1e-3
    a, b, c, d = series(
        tmp_path, *(var("y x", v) for v in (field, field, field.astype("f4"), changed))
    )
    context = hs.Context(memory="8MB")
    hs.open([a, b], context=context)
    assert context.stats()["bytes_fetched"] < 2.2 * field.nbytes
    assert hs.open([a, c], context=context)["v"].dtype == "f8"
    refused([a, b, d], "a.nc", "d.nc", "[699, 450]", context=context)


def test_default_fill_values_are_masked_on_request(tmp_path):
    paths = series(
        tmp_path, var("time", [1, 9.969209968386869e36], "f4"), var("time", [-32767, 2], "i2")
    )
    assert not hs.open_mfdataset(paths).v.isnull().any()
    masked = hs.open_mfdataset(paths, mask_default_fill=True).v
    np.testing.assert_array_equal(masked, [1, np.nan, np.nan, 2])
