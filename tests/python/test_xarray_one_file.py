"""After `open_dataset` a script has NumPy's rules, whether or not its variables fit the budget."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr

import hyperslab as hs

RNG = np.random.default_rng(0)


def write_after_assignment(data):
    data.a[0, 0] = 5
    data.a.values[1, 0] = 7
    return data.a


def assignment_after_values(data):
    values = data.a.values
    data.a[3:4, :, [5, 2]] = np.arange(800.0).reshape(4, 2, 100)
    return data.a.copy(data=values)


def write_after_a_result(data):
    values = data.a.values
    results = data.a * 2, np.sqrt(data.a), data.a.mean("time"), data.a + data.b
    values[0] = 5
    return sum(results)


def write_to_a_result(data):
    result = (np.sqrt(data.a.where(data.a > 3)) - data.b).astype("f4").isel(time=slice(3, None))
    result.values[result.values < -50] = 0
    return result


def write_after_an_update(data):
    data["a"] += 1
    data.a.values[1, 0] = 7
    return data.a


def write_to_a_copy(data):
    doubled = data.a * 2
    for other in doubled.copy(), doubled.astype(float), copy.deepcopy(doubled):
        other[0] = -1
    return doubled


def write_to_slices_of_data(data):
    data.a.data[0][0, 0] = 5
    data.a.data[1:][2][1][3:9] = np.arange(100)
    data.a.data[2:40, :, :, :][5] = -1
    return data.a


def write_to_slices_by_numpy(data):
    rows = [data.a.data[n] for n in range(5)]
    data.a.data[0, 0, 0, 0] = 1000
    rows[0] -= 3
    rows[0] *= 2
    rows[1].fill(7)
    np.copyto(rows[2], 8, where=rows[2] > 50)
    np.clip(rows[3], 10, 20, out=rows[3])
    np.add.at(rows[4], [0, 0, 1], 1)
    return data.a + rows[1] * rows[3]


def write_to_slices_of_a_result(data):
    doubled = data.a * 2
    doubled.isel(time=3)[1] = -1
    late = doubled[20:]
    late -= data.b[20:]
    late[1][2] = 4
    return doubled + late.sum("time")


def write_to_selections(data):
    """These are no views in xarray either."""
    for part in data.a.isel(time=0), data.a[1:], data.a.data[[1, 2]]:
        part[0] = -1
        part += 1
    return data.a


def write_to_slice_after_slice(data):
    doubled = data.b * 2
    for time in range(41):
        step = doubled.isel(time=time)
        step -= time
    assert isinstance(doubled.data[0], np.ndarray)
    return doubled


def update_inside_dask(data):
    rows = data.a.data[:, 0, 0].astype("f4") * 2, (data.a * 2)[:, 0, 0].data
    return xr.DataArray(np.asarray(np.cov(rows[1])) + np.asarray(rows[1] - rows[0])[:, :41])


def update_under_another_name(data):
    single, values = data.b.data, data.a.data
    single -= values
    values *= 3
    with pytest.raises(TypeError):
        single += 1j
    with pytest.raises(ValueError, match="shape"):
        single += np.ones((2, 1, 1, 1, 1))
    assert data.b.dtype == "f4"
    return data.a + data.b


def update_copies(data):
    computed, renamed = data.a.compute(), data.rename(b="c")
    computed -= 273
    renamed["c"] -= 273
    own = data.a.data.copy()
    own[0][0] = 0
    return data.a + data.b + computed * renamed.c + own


def write_after_a_load(data):
    values = data.a.values
    data.a.load()
    values[0] = 0
    return data.a


def write_to_a_coordinate(data):
    values = data.area.values
    values[values > 0.5] -= 1
    data.area[0] = 3
    return data.area


def write_at_points(data):
    points = {dim: xr.DataArray([1, 2], dims="point") for dim in ("time", "x")}
    data.a[points] = -1
    doubled = data.b * 2
    doubled.data[data.a.values > 50] *= 2
    data.b.data[0, :, [1, 2]] = np.arange(800).reshape(2, 4, 100)
    return data.a + data.b + doubled


def update_after_a_load(data):
    data["c"], data["d"], data["e"] = data.a.copy(), data.a + 1, data.a + 1
    data.load()
    data["c"] -= 273
    data["d"] -= 273
    return data.a + data.c * 2 + data.d * 3 + data.e


def write_by_functions_and_rows(data):
    doubled = (data.a * 2).persist()
    np.copyto(data.a.data, 0, where=data.a.data > 50)
    np.put(data.a.data[1], [0, 1], -1)
    for row in data.b.data[:3]:
        row -= 7
    assert hasattr(doubled.data, "tolist") and doubled[0, 0, 0].data.tolist()
    doubled.data[5:].sort()
    doubled.values[0] = 1
    return data.a + data.b + doubled


def write_from_threads(data):
    first, second = data.a * 0, data.b * 1

    def fill(time):
        first[time] = second.values[time] = time

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(fill, range(16)))
    return first + second


def write_after_a_lazy_result(data):
    values = data.a.values
    result = data.a + data.b.chunk()
    values[0] = 0
    return result


WRITES = [write_after_assignment, assignment_after_values, write_after_a_result]
WRITES += [write_to_a_result, write_after_an_update, write_to_a_copy, write_to_selections]
WRITES += [write_to_slices_of_data, write_to_slices_by_numpy, write_to_slices_of_a_result]
WRITES += [write_to_slice_after_slice, update_inside_dask, update_under_another_name]
WRITES += [update_copies, write_after_a_load, write_to_a_coordinate, write_at_points]
WRITES += [update_after_a_load, write_by_functions_and_rows, write_from_threads]
WRITES += [write_after_a_lazy_result]


@pytest.fixture(scope="module")
def one_file(tmp_path_factory):
    path, values = tmp_path_factory.mktemp("one") / "a.nc", RNG.random((41, 4, 100, 100)) * 99
    data = xr.Dataset({"a": (("time", "level", "y", "x"), values)})
    data["b"] = data.a[:, ::-1].astype("f4")
    data["seen"] = (
        "time",
        xr.date_range("2001", periods=41, calendar="noleap", use_cftime=True).values,
    )
    data["weight"], data.coords["area"] = 2.5, (("y", "x"), RNG.random((100, 100)))
    data.to_netcdf(path, encoding={"b": {"chunksizes": (2, 4, 100, 100)}})
    return path


@pytest.mark.parametrize("memory", ["2MB", "64MB"])
@pytest.mark.parametrize("script", WRITES)
def test_writes_to_one_file_act_as_in_xarray(one_file, script, memory):
    data = hs.open_dataset(one_file, context=hs.Context(memory=memory, threads=1))
    assert bool(data.a.chunks) == (memory == "2MB")
    with xr.open_dataset(one_file) as theirs:
        xr.testing.assert_allclose(script(data), script(theirs))


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("time", [np.s_[3:], np.s_[::3], np.s_[::-1], np.r_[1:9, 20:40]], ids=str)
@pytest.mark.parametrize("derived", [False, True])
def test_a_selection_of_one_file_is_written_to_zarr(one_file, time, derived, tmp_path):
    def script(data):
        if derived and isinstance(time, slice):
            data["e"] = data.b * 2
        return data.isel(time=time)

    data = script(hs.open_dataset(one_file, context=hs.Context(memory="2MB", threads=1)))
    data.to_zarr(tmp_path / "a")
    assert data.chunks["time"]
    xr.testing.assert_identical(
        xr.load_dataset(tmp_path / "a", engine="zarr"), script(xr.load_dataset(one_file))
    )


READS = {
    "a list of one": lambda d: d.a.isel(time=[0]),
    "lists": lambda d: d.a.isel(time=[0, 3], x=[1, 2]) + (d.a * 2).isel(time=[0, 3], x=[1, 2]),
    "an integer and a list": lambda d: (d.a * 2).isel(time=0, x=[1, 2, 5, 7]),
    "points": lambda d: d.a.data[[1, 2], [3, 0]] + (d.a * 2).data[[1, 2], [3, 0]],
    "a list apart": lambda d: d.a.data[0, :, [1, 2]] + (d.a * 2).data[0, :, [1, 2]],
    "a mask": lambda d: d.a.data[d.a.data > 98].shape,
    "drop": lambda d: d.a.where(d.a > 98.999, drop=True),
    "the highest": lambda d: d.b.isel(time=d.a.argmax("time")),
    "percentiles": lambda d: np.percentile(d.a.data.ravel(), [10, 90]),
    "a histogram": lambda d: np.histogram(d.a.data, 10)[0],
    "text": lambda d: [f"{(d.a - 273).mean():.1f}", str(d.a.data[0, 0, 0, :3]), str(d.weight.data)],
    "an element": lambda d: [round(d.a.data[0, 1, 2, 3], 2), d.seen.data[3].day],
    "fields of dates": lambda d: d.seen[1:].dt.day,
}


@pytest.mark.parametrize("memory", ["2MB", "64MB"])
@pytest.mark.parametrize("name", READS)
def test_reads_of_one_file_are_as_in_xarray(one_file, name, memory):
    ours = READS[name](hs.open_dataset(one_file, context=hs.Context(memory=memory, threads=1)))
    with xr.open_dataset(one_file) as theirs:
        np.testing.assert_array_equal(ours, READS[name](theirs), strict=True)


def test_fields_of_a_variable_of_model_dates(one_file):
    assert hs.open_mfdataset(one_file).seen[:3].dt.day.values.tolist() == [1, 2, 3]
