"""What a rechunk writes is what its source holds, for every reader."""

import json
import tempfile
from collections import Counter
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import tensorstore
import xarray as xr
import zarr

import hyperslab as hs
from rechunk_cases import METHODS, assert_finished, small, years

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
COMPRESSORS = ["blosc-lz4", "blosc-zstd", "blosc-lz4:9", "zstd:-1", "gzip:1", "none"]
FORMATS = [{"zarr_format": 2}, {"zarr_format": 3}, {"shards": {"time": -1}}]


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return years(tmp_path_factory.mktemp("years"))


def read_with_tensorstore(path, zarr_format):
    driver = "zarr3" if zarr_format == 3 else "zarr"
    return (
        tensorstore.open({"driver": driver, "kvstore": f"file://{path}/"}).result().read().result()
    )


def random_case(seed, folder):
    """Rechunks a random array in a budget that it may far exceed, and returns the method."""
    rng = np.random.default_rng(seed)
    rank = int(rng.integers(1, 5))
    dtype = np.dtype(rng.choice(["u1", "i2", "f4", "f8", "c16"]))
    weights = rng.dirichlet(np.ones(rank) * 3)
    volume = 2 ** rng.uniform(20, 23.5) / dtype.itemsize
    shape = tuple(max(int(volume**weight), 1) for weight in weights)

    opposed = rng.random() < 0.6  # maps to time series

    def chunks(size, order):
        """Any shape of about `size` bytes; the sides are as often coprime as not."""
        sides = np.ones(rank, int)
        for axis in order if opposed else rng.permutation(rank):
            room = max(size // dtype.itemsize // sides.prod(), 1)
            sides[axis] = min(room, rng.integers(shape[axis] // 2, shape[axis]) + 1)
        return [int(side) for side in sides]

    dims = [f"d{axis}" for axis in range(rank)]
    values = rng.integers(1, 100, shape, "u1").astype(dtype)
    values[tuple(slice(0, rng.integers(0, length + 1)) for length in shape)] = 0
    zarr.create_array(
        folder / "in.zarr",
        data=values,
        chunks=chunks(2 ** int(rng.integers(15, 18)), range(rank)[::-1]),
        dimension_names=dims,
        compressors=zarr.codecs.ZstdCodec(level=-5) if rng.random() < 0.8 else None,
    )
    sizes = dict(zip(dims, chunks(2 ** int(rng.integers(15, 21)), range(rank)), strict=True))
    options = {"chunks": sizes, "zarr_format": int(rng.choice([2, 3, 3]))}
    options["compressor"] = str(rng.choice(["blosc-lz4", "blosc-lz4", "blosc-zstd:1", "none"]))
    if options["zarr_format"] == 3 and rng.random() < 0.4:
        options["shards"] = {dim: sizes[dim] * int(rng.integers(1, 4)) for dim in dims[-2:]}
    if rng.random() < 0.3:
        axis = int(rng.integers(rank))
        listed = rng.integers(0, shape[axis], shape[axis])
        key = [slice(None, None, -1), slice(shape[axis] // 3, None, 2), listed][rng.integers(3)]
        options["isel"] = {dims[axis]: key}
        values = values[(slice(None),) * axis + (key,)]
    memory = int(2 ** rng.uniform(20.5, 23))
    while True:
        context = hs.Context(memory=memory, threads=int(rng.integers(1, 5)))
        try:
            plan = hs.rechunk(folder / "in.zarr", folder / "out.zarr", context=context, **options)
            break
        except hs.BudgetError:
            assert not (folder / "out.zarr").exists()
            memory += memory // 8
    assert context.stats()["peak_memory"] <= memory
    for result in (
        zarr.open_array(folder / "out.zarr", mode="r")[...],
        hs.open(folder / "out.zarr")[""][...],
    ):
        assert result.dtype == dtype
        assert np.array_equal(result, values), (seed, options, plan)
    return plan.arrays[""].method, len(plan.passes)


def test_random_shapes_chunks_shards_and_budgets():
    seen = Counter()
    for seed in range(40):
        with tempfile.TemporaryDirectory() as folder:
            seen[random_case(seed, Path(folder))[0]] += 1
    assert set(seen) == {"direct", "reread", "append", "scratch"}


@pytest.mark.parametrize("method", METHODS)
def test_each_method_reads_the_source_once(series, tmp_path, method):
    paths, values = series
    context = small()
    plan = hs.rechunk(paths, tmp_path / "out.zarr", context=context, **METHODS[method])
    assert plan.arrays["tas"].method == method
    assert context.stats()["bytes_decoded"] < 1.01 * values.nbytes
    assert_finished(tmp_path / "out.zarr", values)
    assert np.array_equal(read_with_tensorstore(tmp_path / "out.zarr" / "tas", 3), values)


def test_a_stage_is_added_where_pieces_would_be_tiny(tmp_path):
    values = np.resize(np.arange(251, dtype="u1"), (5600, 5600))
    zarr.create_array(tmp_path / "in.zarr", data=values, chunks=(8, 5600), dimension_names="yx")
    context = hs.Context(memory="1.6MB", threads=1)
    options = {"chunks": {"y": -1, "x": 8}, "compressor": "none", "context": context}
    plan = hs.rechunk(tmp_path / "in.zarr", tmp_path / "out.zarr", **options)
    assert len(plan.passes) > 2
    assert np.array_equal(zarr.open_array(tmp_path / "out.zarr")[...], values)


@pytest.mark.parametrize("compressor", COMPRESSORS)
@pytest.mark.parametrize("layout", FORMATS)
def test_compressors_and_formats(series, tmp_path, compressor, layout):
    paths, values = series
    target = tmp_path / "out.zarr"
    chunks = {"time": 7, "lat": 32}
    hs.rechunk(
        paths[0], target, chunks=chunks, isel={"time": slice(20)}, compressor=compressor, **layout
    )
    assert_finished(target, values[:20])
    result = read_with_tensorstore(target / "tas", layout.get("zarr_format", 3))
    assert np.array_equal(result, values[:20])


def write_awkward(path):
    with netCDF4.Dataset(path, "w") as nc:
        nc.setncatts({"title": 'a "b"\n\\ é 😀', "levels": [1, 2], "nan": np.nan, "one": 1.0})
        nc.setncatts({"big": np.uint64(2**64 - 1), "small": np.float32(0.1), "tiny": 1e-300})
        nc.setncattr_string("names", ["a", "b"])
        for name, length in {"time": None, "x": 3, "chars": 4, "nv": 2, "none": 0}.items():
            nc.createDimension(name, length)

        def add(name, dtype, dims, values, fill=None, **attrs):
            variable = nc.createVariable(name, dtype, dims, fill_value=fill)
            variable.setncatts(attrs)
            variable.set_auto_maskandscale(False)
            if values is not None:
                variable[...] = values

        grid, plane = np.arange(15).reshape(5, 3), ("time", "x")
        add("time", "i4", ("time",), range(5), units="days since 2000-01-01", bounds="time_bnds")
        add("time_bnds", "i4", ("time", "nv"), np.arange(10).reshape(5, 2))
        add("x", "f4", ("x",), [0, 1, 2])
        add("zeros", "i2", plane, grid * 0)
        add("counts", "i2", plane, grid, fill=0)
        add("large", "u8", plane, grid, fill=2**64 - 2)
        add("tas", "f4", plane, np.where(grid % 4, grid, 1e20), fill=1e20, coordinates="height")
        nc["tas"].grid_mapping = "crs: x"
        add("missing", "f4", plane, grid, missing_value=np.float32(3))
        add("packed", "i2", plane, grid, fill=1, scale_factor=0.1, add_offset=273.15)
        single = {"scale_factor": np.float32(0.1), "add_offset": np.float32(273.15)}
        add("single", "i2", plane, grid, fill=1, **single)
        add("unsigned", "i1", plane, grid - 5, fill=-1, _Unsigned="true")
        nc.createVariable("rounded", "f4", plane, least_significant_digit=1)[...] = grid
        add("height", "f8", (), 2.0, units="m")
        add("crs", "i4", (), 0)
        add("label", str, ("x",), np.array(["", "é", "long" * 99], object))
        add("code", "S1", ("x", "chars"), np.array([b"ab", b"", b"wxyz"]).view("S1").reshape(3, 4))
        add("empty", "f4", ("none", "x"), None)
        inner = nc.createGroup("inner")
        inner.note = "a group"
        inner.createVariable("depth", "f4", ("x",))[:] = [7, 8, 9]


def assert_same(result, source):
    result, source = result.compute(), source.compute()
    xr.testing.assert_identical(result, source)
    for name, variable in source.variables.items():
        assert variable.dtype.kind in "OUT" or result[name].dtype == variable.dtype, name


@pytest.mark.parametrize("layout", FORMATS)
def test_strings_scalars_fill_values_and_attributes(tmp_path, layout):
    write_awkward(tmp_path / "in.nc")
    plan = hs.rechunk(tmp_path / "in.nc", tmp_path / "out.zarr", chunks={"time": 2}, **layout)
    source = xr.load_dataset(tmp_path / "in.nc")
    assert_same(xr.open_zarr(tmp_path / "out.zarr", consolidated=True), source)
    assert_same(xr.open_zarr(tmp_path / "out.zarr", consolidated=False), source)
    inner = xr.open_zarr(tmp_path / "out.zarr", group="inner")
    assert_same(inner, xr.load_dataset(tmp_path / "in.nc", group="inner"))
    assert (plan.arrays["packed"].dtype, plan.arrays["single"].dtype) == ("i2", "f4")
    # And on again, from Zarr's own way of saying all this.
    for zarr_format in (2, 3):
        again = tmp_path / f"again{zarr_format}.zarr"
        hs.rechunk(tmp_path / "out.zarr", again, zarr_format=zarr_format)
        assert_same(xr.open_zarr(again), source)


@pytest.mark.parametrize("source_format", [2, 3])
@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
def test_zarr_types(tmp_path, source_format, zarr_format):
    arrays = {
        "bool": np.array([True, False, True]),
        "half": np.array([1, np.inf, -0.0], "f2"),
        "complex": np.array([1j, 0, np.nan], "c8"),
        "swapped": np.array([1, 2, 3], ">i4"),
        "when": np.array(["2001-01-01", "NaT", "1970-01-01"], "M8[s]"),
        "span": np.array([1, 0, 2], "m8[6h]"),
        "text": np.array(["é", "", "abc"]),
        "bytes": np.array([b"a", b"", b"xyz"]),
    }
    group = zarr.open_group(tmp_path / "in.zarr", zarr_format=source_format)
    for name, values in arrays.items():
        group.create_array(name, data=values, attributes={"nested": {"a": [1, None, 2.5]}})
    target = tmp_path / "out.zarr"
    hs.rechunk(tmp_path / "in.zarr", target, chunks={"dim_0": 2}, zarr_format=zarr_format)
    for name, values in arrays.items():
        result = zarr.open_group(target)[name]
        np.testing.assert_array_equal(result[...], values.astype(result.dtype), strict=True)
        assert result.dtype.newbyteorder("<") == values.dtype.newbyteorder("<")
        assert result.attrs["nested"] == {"a": [1, None, 2.5]}


def test_variables_bring_their_coordinates_and_selections_apply(tmp_path):
    write_awkward(tmp_path / "in.nc")
    selection = {"sel": {"time": slice("2000-01-02", "2000-01-04")}, "isel": {"x": 1}}
    hs.rechunk(tmp_path / "in.nc", tmp_path / "out.zarr", variables="tas", **selection)
    source = xr.load_dataset(tmp_path / "in.nc")[["tas", "time_bnds", "crs"]]
    assert_same(xr.open_zarr(tmp_path / "out.zarr"), source.sel(selection["sel"]).isel(x=1))
    hs.rechunk(
        tmp_path / "in.nc", tmp_path / "lists.zarr", sel={"x": [2.0]}, isel={"time": [4, 0, 1]}
    )
    source = xr.load_dataset(tmp_path / "in.nc").sel(x=[2.0]).isel(time=[4, 0, 1])
    assert_same(xr.open_zarr(tmp_path / "lists.zarr"), source)


def test_dtype_converts_decoded_data_variables_alone(tmp_path):
    write_awkward(tmp_path / "in.nc")
    hs.rechunk(tmp_path / "in.nc", tmp_path / "out.zarr", variables=["packed", "tas"], dtype="f4")
    result, source = xr.open_zarr(tmp_path / "out.zarr"), xr.load_dataset(tmp_path / "in.nc")
    xr.testing.assert_identical(result.packed.compute(), source.packed.astype("f4"))
    assert (result.packed.dtype, result.height.dtype) == ("f4", "f8")
    with pytest.raises(ValueError, match="packed decodes to f8"):
        hs.rechunk(tmp_path / "in.nc", tmp_path / "int.zarr", variables="packed", dtype="i4")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("layout", [{"zarr_format": 2}, {}])
def test_chunks_of_fill_are_left_out(tmp_path, method, layout):
    values = np.full((1096, 50, 70), np.nan, "f4")
    values[0, 0, 0] = values[500, 20, 69] = values[-1, -1, -1] = 1
    source = xr.Dataset({"tas": (("time", "lat", "lon"), values)})
    source.to_netcdf(
        tmp_path / "in.nc", encoding={"tas": {"chunksizes": (1, 50, 70), "zlib": True}}
    )
    target = tmp_path / "out.zarr"
    plan = hs.rechunk(tmp_path / "in.nc", target, context=small(), **METHODS[method], **layout)
    assert plan.arrays["tas"].method == method
    assert zarr.open_array(target / "tas").nchunks_initialized == 3
    assert_finished(target, values)


def test_zarr_2_declares_no_fill_where_there_is_none(tmp_path):
    xr.Dataset({"n": ("x", np.zeros(4, "i4"))}).to_netcdf(tmp_path / "in.nc")
    hs.rechunk(tmp_path / "in.nc", tmp_path / "out.zarr", zarr_format=2)
    assert json.loads((tmp_path / "out.zarr/n/.zarray").read_text())["fill_value"] is None
    assert (tmp_path / "out.zarr/n/0").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chunks": {"tiem": 5}}, 'no dimension "tiem"; there are: time, lat, lon'),
        ({"chunks": {"time": 0}}, "must be positive"),
        ({"chunks": (1, 2, 3)}, "must be a dict"),
        ({"chunks": {"time": 7}, "shards": {"time": 20}}, "not a multiple"),
        ({"shards": {"time": 20}, "zarr_format": 2}, "need zarr_format 3"),
        ({"zarr_format": 4}, "2 or 3"),
        ({"compressor": "zstd:99"}, "level"),
        ({"variables": "pr"}, 'no variable "pr"'),
        ({"isel": {"level": 0}}, 'dimension "level"'),
        ({"isel": {"time": 0}, "sel": {"time": "2003"}}, "selected twice"),
        ({"isel": {"time": 1.5}}, "isel takes integers"),
        ({"dtype": "U3"}, "integer or float"),
    ],
)
def test_wrong_options_write_nothing(series, tmp_path, options, message):
    with pytest.raises(hs.Error, match=message):
        hs.rechunk(series[0], tmp_path / "out.zarr", **options)
    assert not list(tmp_path.iterdir())


def test_dtype_leaves_durations_exact(tmp_path):
    source = xr.Dataset({"age": ("x", np.array([10**15 + 1, 1], "m8[ns]")), "v": ("x", [1.0, 2])})
    source.to_netcdf(tmp_path / "in.nc")
    hs.rechunk(tmp_path / "in.nc", tmp_path / "out.zarr", dtype="f4")
    result = xr.open_zarr(tmp_path / "out.zarr", chunks=None)
    xr.testing.assert_equal(result, source)
    assert result.v.dtype == "f4"
