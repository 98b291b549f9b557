"""The backend against xarray's own netcdf4 and zarr engines."""

import asyncio
import json
import tracemalloc

import cftime
import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import hyperslab as hs
from hyperslab._xarray.dates import model_dates
from hyperslab._xarray.lazy import LazyArray, unwrapped
from series import weather, write_series

pytestmark = [
    pytest.mark.filterwarnings("ignore::xarray.SerializationWarning"),
    pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning"),
    pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning"),
]
DECODED = ["dtype", "_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned",
           "units", "calendar", "coordinates", "char_dim_name", "_Encoding"]  # fmt: skip
OPTIONS = [
    {},
    {"decode_cf": False},
    {"mask_and_scale": False},
    {"mask_and_scale": {"packed": False}},
    {"decode_times": False},
    {"decode_times": {"time": xr.coders.CFDatetimeCoder(use_cftime=True)}},
    {"decode_times": xr.coders.CFDatetimeCoder(time_unit="s"), "decode_timedelta": True},
    {"concat_characters": False, "decode_coords": "all"},
    {"drop_variables": ["time", "absent"], "decode_coords": False},
]


def typed(mapping, keys=None):
    def shown(value):
        return (value.name, value.metadata) if isinstance(value, np.dtype) else repr(value)

    return {
        key: (type(value), getattr(value, "dtype", None), shown(value))
        for key, value in mapping.items()
        if keys is None or key in keys
    }


def assert_same(ours, theirs, encodings=DECODED):
    assert typed(ours.attrs) == typed(theirs.attrs)
    for name, wanted in theirs.variables.items():
        got = ours.variables[name]
        assert got.dtype == wanted.dtype, name
        assert typed(got.attrs) == typed(wanted.attrs), name
        assert typed(got.encoding, encodings) == typed(wanted.encoding, encodings), name
        assert got.values.dtype == wanted.values.dtype, name
    xr.testing.assert_equal(ours, theirs)


def write_netcdf(path, file_format):
    with netCDF4.Dataset(path, "w", format=file_format) as nc:
        nc.setncatts({"title": "zoo é", "one": np.int16(1), "many": [1.5, 2.5], "empty": ""})
        for name, size in {"time": None, "x": 3, "bound": 2, "letters": 4}.items():
            nc.createDimension(name, size)

        def add(name, dtype, dims, values, fill=None, **attrs):
            variable = nc.createVariable(name, dtype, dims, fill_value=fill, zlib=name == "packed")
            variable.set_auto_maskandscale(False)
            variable.set_auto_chartostring(False)
            variable.setncatts(attrs)
            variable[...] = values

        grid = np.array([[1, -1, 30], [-7, 100, 2]])
        letters = np.array([b"ab", b"", b"\xc3\xa9cd"], "S4").view("S1").reshape(3, 4)
        tenth = np.float32(0.1)
        add("time", "f8", ("time",), [0.5, 1.5], units="days since 2000-01-01", bounds="edges")
        add("edges", "f8", ("time", "bound"), [[0, 1], [1, 2]])
        add("x", "i2", ("x",), [1, 2, 3], scale_factor=0.25)
        add("height", "f4", (), 2.0)
        add("packed", "i2", ("time", "x"), grid, -1, scale_factor=tenth, add_offset=tenth)
        add("wide", "i2", ("time", "x"), grid, scale_factor=0.1, coordinates="height")
        add("masked", "f4", ("time", "x"), grid, -1, missing_value=np.float32(30))
        add("unsigned", "i1", ("time", "x"), grid, -1, _Unsigned="true")
        add("counts", "i4", ("time", "x"), grid, -7, units="days")
        add("dates", "i4", ("time", "x"), grid, -7, units="hours since 1990-01-01")
        add("model", "f4", ("x",), [0, 59, 400], units="days since 1-1-1", calendar="360_day")
        add("chars", "S1", ("x", "letters"), letters)
        add("text", "S1", ("x", "letters"), letters, _Encoding="utf-8")
        if file_format == "NETCDF4":
            nc.setncattr_string("names", ["a", "bc"])
            add("words", str, ("x",), np.array(["a", "", "né"], object))
            cloud = nc.createEnumType("u1", "cloud_t", {"clear": 0, "cumulus": 1})
            add("cloud", cloud, ("x",), np.array([0, 1, 1], "u1"))
            inner = nc.createGroup("outer").createGroup("inner")
            inner.depth = 2
            inner.createVariable("v", "f4", ("x",))[:] = [1, 2, 3]
    return path


@pytest.fixture(scope="module", params=["NETCDF4", "NETCDF3_CLASSIC"])
def netcdf(request, tmp_path_factory):
    return write_netcdf(tmp_path_factory.mktemp("zoo") / "zoo.nc", request.param)


@pytest.fixture(scope="module", params=[2, 3])
def store(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    dataset = xr.load_dataset(write_netcdf(folder / "zoo.nc", "NETCDF4"))
    dataset = dataset.drop_vars(["masked", "cloud", "words"]).assign(
        flag=("x", [True, False, True]),
        wave=("x", np.array([1j, 2, np.nan], "c8")),
        lead=("x", np.array([0, 6, 12], "m8[h]").astype("m8[s]")),
        fixed=("x", ["a", "bcd", ""]),
        ragged=("x", np.array(["a", "", "né"], object)),
    )
    dataset.attrs["nested"] = {"list": [1, 2.5, None], "yes": True}
    dataset.to_zarr(folder / "zoo.zarr", zarr_format=request.param)
    dataset[["packed"]].to_zarr(folder / "zoo.zarr", group="a/b", zarr_format=request.param)
    return folder / "zoo.zarr"


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: ",".join(options))
def test_netcdf_is_identical(netcdf, options):
    with xr.open_dataset(netcdf, engine="netcdf4", **options) as theirs:
        ours = xr.open_dataset(netcdf, engine="hyperslab", **options)
        assert list(ours.variables) == list(theirs.variables)
        assert ours.encoding["unlimited_dims"] == theirs.encoding["unlimited_dims"]
        assert_same(ours, theirs, [*DECODED, "chunksizes", "contiguous", "zlib", "shuffle"])


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: ",".join(options))
def test_zarr_is_identical(store, options):
    theirs = xr.open_dataset(store, engine="zarr", **options)
    ours = xr.open_dataset(store, engine="hyperslab", **options)
    assert_same(ours, theirs, [*DECODED, "chunks", "preferred_chunks"])


def test_masking_and_unpacking_run_in_the_kernel(netcdf):
    dataset = xr.open_dataset(netcdf, engine="hyperslab")
    for name in "packed", "wide", "masked", "unsigned":
        data = unwrapped(dataset[name].variable)
        assert isinstance(data, LazyArray) and data.decode, name


def test_encodings_survive_saving(netcdf, tmp_path):
    for engine in "hyperslab", "netcdf4":
        dataset = xr.open_dataset(netcdf, engine=engine, drop_variables="masked")
        dataset.to_netcdf(tmp_path / f"{engine}.nc")
        dataset.to_zarr(tmp_path / f"{engine}.zarr", zarr_format=2)
    for suffix in "nc", "zarr":
        ours = xr.load_dataset(tmp_path / f"hyperslab.{suffix}", decode_cf=False)
        assert_same(ours, xr.load_dataset(tmp_path / f"netcdf4.{suffix}", decode_cf=False))


@pytest.mark.parametrize("group", [None, "outer", "/outer/inner"])
def test_netcdf_trees(tmp_path, group):
    path = write_netcdf(tmp_path / "zoo.nc", "NETCDF4")
    for opener in xr.open_datatree, xr.open_dataset:
        with opener(path, engine="netcdf4", group=group) as theirs:
            xr.testing.assert_identical(opener(path, engine="hyperslab", group=group), theirs)


def test_hdf5_strings_of_fixed_length(tmp_path):
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file["names"], file["one"] = np.array([b"ab", b"", b"cdef"]), np.bytes_(b"alone")
    ours = xr.open_dataset(tmp_path / "plain.h5", engine="hyperslab")
    assert_same(ours, xr.load_dataset(tmp_path / "plain.h5", engine="netcdf4"))


def test_an_unreadable_variable_fails_alone(tmp_path):
    weather().assign(issued=weather().time).to_zarr(tmp_path, zarr_format=2, consolidated=False)
    path = tmp_path / "issued/.zarray"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"compressor": {"id": "mystery"}}))
    dataset = xr.open_dataset(tmp_path, engine="hyperslab")
    xr.testing.assert_identical(dataset.drop_vars("issued"), weather())
    assert "since" in dataset.issued.units
    with pytest.raises(hs.UnsupportedError, match="mystery"):
        np.asarray(dataset.load().issued)


def test_zarr_trees(store):
    ours = xr.open_datatree(store, engine="hyperslab")
    xr.testing.assert_identical(ours, xr.open_datatree(store, engine="zarr"))
    assert list(xr.open_groups(store, engine="hyperslab")) == ["/", "/a", "/a/b"]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    truth = weather()
    paths = write_series(tmp_path_factory.mktemp("series"), truth, "zarr")
    return hs.open_mfdataset(paths, concat_dim="time"), truth


def test_a_series_is_one_lazy_dataset(pair):
    lazy, truth = pair
    assert lazy.temperature.chunks is None
    xr.testing.assert_identical(lazy, truth)
    xr.testing.assert_identical(asyncio.run(lazy.copy().load_async()), truth)
    changed = lazy.temperature.copy()
    changed[0] = 0
    assert not changed[0].any() and lazy.temperature[0].all()


@st.composite
def indexers(draw, sizes):
    lengths = {"p": draw(st.integers(0, 3)), "q": 2}
    chosen = {}
    for dim, size in sizes.items():
        if size and draw(st.booleans()):
            position = st.integers(-size, size - 1)
            dims = draw(st.sampled_from(["", "p", "q", "pq", "qp"]))
            if dims and not set(dims) & set(sizes):
                shape = [lengths[d] for d in dims]
                count = int(np.prod(shape))
                values = draw(st.lists(position, min_size=count, max_size=count))
                chosen[dim] = xr.Variable(tuple(dims), np.array(values, int).reshape(shape))
            else:
                lists = st.lists(position, max_size=4).map(lambda v: np.array(v, int))
                chosen[dim] = draw(position | st.slices(size) | lists)
    return chosen


@given(st.data())
def test_chains_of_selections(pair, data):
    lazy, truth = (dataset.temperature.variable for dataset in pair)
    for _ in range(3):
        key = data.draw(indexers(truth.sizes))
        lazy, truth = lazy.isel(key), truth.isel(key)
        order = data.draw(st.permutations(truth.dims))
        lazy, truth = lazy.transpose(*order), truth.transpose(*order)
    xr.testing.assert_identical(lazy, truth)


def test_selections_are_neither_widened_nor_copied(tmp_path):
    values = np.arange(64 * 100 * 100, dtype="f4").reshape(64, 100, 100)
    encoding = {"v": {"chunks": (1, 100, 100), "compressors": None}}
    xr.Dataset({"v": (("t", "y", "x"), values)}).to_zarr(tmp_path / "v.zarr", encoding=encoding)
    context = hs.Context(cache=0)
    lazy = hs.open_mfdataset(tmp_path / "v.zarr", context=context).v
    windows = np.arange(40)[::-1].reshape(20, 2)
    for key in [63, *range(39)], xr.Variable(("sample", "step"), windows):
        before = context.stats()["bytes_fetched"]
        tracemalloc.start()
        got = lazy.isel(t=key).isel(y=slice(None, None, -1)).values
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        np.testing.assert_array_equal(got, values[np.asarray(key)][..., ::-1, :])
        assert context.stats()["bytes_fetched"] - before == got.nbytes
        assert got.nbytes <= peak < 1.2 * got.nbytes


def test_an_index_file_opens_by_its_extension(tmp_path):
    paths = write_series(tmp_path, weather())
    hs.open(paths).save(tmp_path / "all.slab")
    xr.testing.assert_identical(xr.open_dataset(tmp_path / "all.slab"), weather())
    assert not xr.backends.list_engines()["hyperslab"].guess_can_open(paths[0])


@given(
    st.sampled_from(["noleap", "365_day", "all_leap", "360_day", "julian"]),
    st.sampled_from(["days", "hours", "seconds"]),
    st.sampled_from(["1850-01-01", "3000-02-28 23:59:59", "2000-01-01 00:00 -06:00"]),
    st.sampled_from([1, 2, 24, 7]),
    st.lists(st.integers(-500_000, 500_000), min_size=1),
)
def test_quick_dates_are_those_of_cftime(calendar, unit, epoch, divisor, numbers):
    values, units = np.array(numbers) / divisor, f"{unit} since {epoch}"
    wanted = cftime.num2date(values, units, calendar)
    dates = model_dates(values, units, wanted[0].calendar)
    assert dates is not None or divisor > 1 or calendar == "julian"
    if dates is not None:
        assert list(map(repr, dates)) == list(map(repr, wanted))


@pytest.mark.parametrize("step", [0.25, 1 / 7])
def test_long_model_time_axes(tmp_path, step):
    attrs = {"units": "days since 1999-12-30", "calendar": "noleap"}
    xr.Dataset(coords={"time": ("time", np.arange(3000) * step, attrs)}).to_netcdf(
        tmp_path / "t.nc"
    )
    ours = xr.open_dataset(tmp_path / "t.nc", engine="hyperslab")
    assert_same(ours, xr.load_dataset(tmp_path / "t.nc"))
    assert isinstance(ours.indexes["time"], xr.CFTimeIndex)
