"""NetCDF-4 files, against netCDF-C as netCDF4 and xarray show it."""

import h5netcdf
import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import hyperslab as hs
from hdf5_tools import create, random_values

CLASSIC_TYPES = ["i1", "i2", "i4", "f4", "f8", "S1"]
TYPES = [*CLASSIC_TYPES, "u1", "u2", "u4", "i8", "u8", "O"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.nc"


def pick(rng, options):
    return options[rng.integers(len(options))]


def assert_same_attributes(got, source):
    assert list(got) == source.ncattrs()
    for name, value in got.items():
        wanted = source.getncattr(name)
        assert np.asarray(value).dtype == np.asarray(wanted).dtype
        assert_array_equal(value, wanted, strict=True)


def walk(group):
    yield group
    for child in group.groups.values():
        yield from walk(child)


def assert_reads_as_netcdf4(path):
    dataset = hs.open(path)
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        file.set_auto_chartostring(False)
        groups = {group.path[1:]: group for group in walk(file)}
        arrays = {
            f"{prefix}/{name}".lstrip("/"): variable
            for prefix, group in groups.items()
            for name, variable in group.variables.items()
        }
        assert (list(dataset.groups), list(dataset)) == (list(groups), list(arrays))
        for name, wanted in groups.items():
            got, dims = dataset.groups[name], wanted.dimensions
            assert_same_attributes(got.attrs, wanted)
            assert list(got.dims.items()) == [(key, len(dim)) for key, dim in dims.items()]
            assert set(got.unlimited_dims) == {
                key for key, dim in dims.items() if dim.isunlimited()
            }
        for name, wanted in arrays.items():
            got = dataset[name]
            assert (got.dims, got.shape) == (wanted.dimensions, wanted.shape)
            assert_same_attributes(got.attrs, wanted)
            assert np.asarray(got[...]).tolist() == np.asarray(wanted[...]).tolist(), name


def add_attributes(rng, target, types):
    for number in rng.permutation(pick(rng, [0, 2, 11])):
        dtype, count = pick(rng, types), rng.integers(4)
        if dtype == "O":
            target.setncattr_string(f"a{number}", random_values(rng, "O", count + 1).tolist())
        else:
            value = "text " * count if dtype == "S1" else random_values(rng, dtype, count)
            target.setncattr(f"a{number}", value)


def add_variable(rng, group, name, dims, types):
    """`dims` maps names to lengths, None where unlimited. Only the first may be unlimited."""
    dtype = pick(rng, types)
    options = {}
    if dims and rng.random() < 0.6:
        options["chunksizes"] = [rng.integers(1, (length or 6) + 1) for length in dims.values()]
        if dtype != "O":
            options["compression"] = pick(rng, [None, "zlib", "zlib", "zstd", "bzip2"])
            options |= {"shuffle": rng.random() < 0.5, "fletcher32": rng.random() < 0.3}
    if rng.random() < 0.5:
        options["fill_value"] = random_values(rng, dtype, ())[()]
    stored = str if dtype == "O" else np.dtype(dtype)
    if dtype in ("i2", "f4") and rng.random() < 0.3:
        stored, options["endian"] = stored.newbyteorder(">"), "big"
    made = group.createVariable(name, stored, tuple(dims), **options)
    add_attributes(rng, made, types)
    if rng.random() < 0.85 or dtype == "O":
        shape = [length or rng.integers(1, 9) for length in dims.values()]
        values = random_values(rng, dtype, shape)
        made[tuple(map(slice, shape)) or ...] = values if dims or dtype != "O" else values.item()


def fill_group(rng, group, inherited, types, depth):
    own = {f"d{depth}{n}": int(rng.integers(1, 7)) for n in rng.permutation(3)}
    own[f"t{depth}"] = None
    for name, length in own.items():
        group.createDimension(name, length)
    scope = inherited | own
    fixed = [name for name, length in scope.items() if length]
    for name in rng.permutation([*own, *(f"v{n}" for n in range(rng.integers(9)))]).tolist():
        first = name if name in own and rng.random() < 0.7 else pick(rng, list(scope))
        rest = [dim for dim in rng.permutation(fixed).tolist() if dim != first]
        names = [first, *rest][: pick(rng, [1, 1, 1, 2] if name in own else [0, 1, 2, 3])]
        if rng.random() < 0.8:
            add_variable(rng, group, name, {dim: scope[dim] for dim in names}, types)
    add_attributes(rng, group, types)
    for number in rng.permutation(rng.integers(3) if types is TYPES and depth < 2 else 0):
        fill_group(rng, group.createGroup(f"g{number}"), scope, types, depth + 1)


@pytest.mark.parametrize("seed", range(40))
def test_random_files(path, seed):
    rng = np.random.default_rng(seed)
    classic = seed % 4 == 0
    with netCDF4.Dataset(path, "w", format="NETCDF4_CLASSIC" if classic else "NETCDF4") as file:
        fill_group(rng, file, {}, CLASSIC_TYPES if classic else TYPES, 0)
    assert_reads_as_netcdf4(path)


@pytest.mark.parametrize("seed", range(12))
def test_invented_dimensions(path, seed):
    rng = np.random.default_rng(seed)
    with create(path, pick(rng, ["earliest", "latest"]), ordered=seed % 2) as file:
        for number in rng.permutation(12):
            shape = tuple(rng.integers(1, 4, rng.integers(4)).tolist())
            limits = tuple(pick(rng, [n, n, None]) for n in shape) or None
            name = pick(rng, ["", "b/", "a/", "a/c/"]) + f"v{number}"
            file.create_dataset(name, data=random_values(rng, "i2", shape), maxshape=limits)
    assert_reads_as_netcdf4(path)


def test_scales_attached_by_h5py(path):
    with h5py.File(path, "w") as file:
        file["y"], file["x"], file["other"] = [1, 2], [3, 4], [5, 6]
        for name in ("x", "y", "other"):
            file[name].make_scale(name)
        file["g/v"] = np.eye(2)
        for axis, name in [(0, "y"), (1, "other"), (1, "x")]:
            file["g/v"].dims[axis].attach_scale(file[name])
        file["unattached"] = [7, 8]
    assert_reads_as_netcdf4(path)


def test_a_scale_that_does_not_fit_never_cuts_an_axis(path):
    with h5py.File(path, "w") as file:
        file["x"], file["v"] = [1, 2], np.ones((3, 4))
        file["x"].make_scale("x")
        file["v"].dims[0].attach_scale(file["x"])
    array = hs.open(path)["v"]
    assert (array.dims, array.shape) == (("phony_dim_1", "phony_dim_2"), (3, 4))


def test_a_file_from_h5netcdf(path):
    with h5netcdf.File(path, "w") as file:
        file.dimensions = {"t": None, "x": 3, "n": 2}
        file.create_variable("x", ("x",), data=[1.0, 2.0, 3.0]).attrs["units"] = "m"
        file.create_variable("n", ("x",), data=[4, 5, 6])
        file.create_variable("v", ("t", "x"), "f4", fillvalue=-1.0)
        file.create_group("g").create_variable("w", ("n", "x"), data=np.ones((2, 3)))
        file.resize_dimension("t", 2)
        file.attrs.update(title="h5netcdf", words=["a", "b"], empty="")
    assert_reads_as_netcdf4(path)


def test_short_variables_are_padded_as_netcdf_pads(path):
    with netCDF4.Dataset(path, "w") as file:
        file.set_fill_off()
        file.createDimension("t", None)
        file.createGroup("g").createVariable("long", "i4", "t")[:] = [1, 2, 3]
        for dtype in TYPES[:-1]:
            file.createVariable(dtype, dtype, "t")[:1] = np.ones(1, dtype)
    assert hs.open(path)["i2"][...].tolist() == [1, -32767, -32767]
    assert_reads_as_netcdf4(path)


def test_two_unlimited_dimensions(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("a", None)
        file.createDimension("b", None)
        file.createVariable("tall", "i2", ("a", "b"), fill_value=-1)[:2, :1] = [[1], [2]]
        file.createVariable("wide", "i2", ("a", "b"), fill_value=-1)[:1, :2] = [[3, 4]]
    dataset = hs.open(path)
    assert dataset["tall"][...].tolist() == [[1, -1], [2, -1]]
    assert dataset["wide"][...].tolist() == [[3, 4], [-1, -1]]


def test_enumerations_reach_xarray(path):
    members = {"clear": 0, "cumulonimbus": -3, "missing": 127}
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("x", 2)
        file.createEnumType("i1", "other_t", {"clear": 0})
        file.createVariable("sky", file.createEnumType("i1", "cloud_t", members), "x")[:] = [0, -3]
    with xr.open_dataset(path, engine="hyperslab") as got:
        assert got.sky.values.tolist() == [0, -3]
        assert got.sky.attrs == {}
        assert got.sky.encoding["dtype"].metadata == {"enum": members, "enum_name": "cloud_t"}


def write_daily(path, days, side):
    rng = np.random.default_rng(0)
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({f"attribute_{i}": "text" for i in range(30)})
        for name, length in {"time": days, "lat": side, "lon": side}.items():
            file.createDimension(name, None if name == "time" else length)
            file.createVariable(name, "f8", name)[:] = np.arange(length)
        file.createDimension("two", 2)
        file["time"].bounds = "time_bounds"
        bounds = file.createVariable("time_bounds", "f8", ("time", "two"), chunksizes=(days, 2))
        bounds[:] = np.arange(days)[:, None] + [0, 1]
        made = file.createVariable("tas", "f4", ("time", "lat", "lon"), chunksizes=(1, side, side))
        made[:] = values = rng.random((days, side, side), "f4")
    return values


def test_coordinates_need_no_second_visit(path):
    write_daily(path, 5, 4)
    dataset = hs.open(path)
    path.unlink()
    assert dataset["time"][...].tolist() == [0, 1, 2, 3, 4]
    assert dataset["lat"][...].tolist() == [0, 1, 2, 3]
    assert dataset["time_bounds"][-1].tolist() == [4, 5]
    with pytest.raises(hs.NotFoundError):
        dataset["tas"][0]


def test_scattered_metadata_is_fetched_in_windows(path, serve):
    """More headers, each between large variables, than the cache has windows."""
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("x", 20_000)
        for number in range(45):
            made = file.createVariable(f"v{number}", "f8", "x")
            made.setncattr_string("note", f"number {number}")
            made[:] = number
    assert_reads_as_netcdf4(path)
    context = hs.Context()
    dataset = hs.open(f"{serve(path.parent).url}/{path.name}", context=context)
    assert [a.attrs["note"] for a in dataset.values()] == [f"number {n}" for n in range(45)]
    assert context.stats()["requests"] <= 50


def test_few_requests_over_http(path, serve):
    values = write_daily(path, 365, 64)
    context = hs.Context()
    dataset = hs.open(f"{serve(path.parent).url}/{path.name}", context=context)
    for name in ("time", "lat", "lon", "time_bounds"):
        assert dataset[name][...].max() >= 63
    assert context.stats()["requests"] <= 4
    assert_array_equal(dataset["tas"][200], values[200])
    assert context.stats()["bytes_fetched"] < values.nbytes / 5
