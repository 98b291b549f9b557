"""What is typed after opening gives xarray's results, and a selection stays a selection."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import dask
import dask.array
import numpy as np
import pytest
import xarray as xr
import zarr
from dask.graph_manipulation import clone

import hyperslab as hs
from hyperslab._xarray import lazy_dask

FIXTURES = Path(__file__).parents[1] / "fixtures"
RNG = np.random.default_rng(0)
DIMS = "time", "level", "lat", "lon"
TRUTH = xr.Dataset(
    {
        "t": (DIMS, RNG.normal(280, 9, (48, 4, 30, 60)).astype("f4")),
        "seen": ("time", xr.date_range("1990-01-01", periods=48, freq="h").values),
        "orography": (DIMS[2:], RNG.random((30, 60))),
    },
    {
        "time": xr.date_range("2001-01-01", periods=48, freq="15D"),
        "level": [200, 500, 850, 1000],
        "lat": np.linspace(-58, 58, 30),
        "lon": np.arange(60) * 6.0,
    },
)
TRUTH.t[3, 1, :4] = np.nan
PLANE = 30 * 60 * 4
WAYS = {"fits": ("64MB", None), "larger": ("1MB", None), "chunks": ("64MB", {})}
WAYS["larger, before Dask"] = WAYS["larger"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deferred")
    for n in range(2):
        piece = TRUTH.isel(time=slice(24 * n, 24 * n + 24))
        encoding = {"t": {"chunksizes": (1, 1, 30, 60), "zlib": True}}
        piece.to_netcdf(folder / f"{n}.nc", encoding=encoding)
    return sorted(folder.glob("*.nc"))


class Opened:
    def __init__(self, files, way):
        memory, chunks = WAYS[way]
        self.way, self.context = way, hs.Context(memory=memory, cache=0, threads=1)
        self.data = hs.open_mfdataset(files, chunks=chunks, context=self.context)
        self.planes()

    def planes(self):
        """How many were decoded since the last call."""
        before, self.decoded = getattr(self, "decoded", 0), self.context.stats()["bytes_decoded"]
        return (self.decoded - before) // PLANE


@pytest.fixture(params=WAYS)
def opened(request, files, monkeypatch):
    if request.param == "larger, before Dask":
        monkeypatch.setattr(lazy_dask, "dask_imported", lambda: False)
    return Opened(files, request.param)


@pytest.fixture(autouse=True)
def without_numbagg():
    """It takes long to compile."""
    with xr.set_options(use_numbagg=False):
        yield


def points(*values):
    return xr.Variable("point", list(values))


SELECTIONS = {
    "isel": (lambda t: t.isel(time=[9, 2], level=[3, 0]), 4),
    "sel": (lambda t: t.sel(time="2001-02", level=500, lat=slice(0, 30)), 1),
    "transposed": (lambda t: t.transpose("lon", ..., "time")[::-7, 2, :, 5], 1),
    "points": (lambda t: t.isel(time=points(1, 30), lat=points(4, 2), level=1), 2),
    "new axis": (lambda t: t.expand_dims(height=[2.0]).isel(time=0, level=[1]).squeeze("level"), 1),
    "broadcast": (lambda t: t.expand_dims(member=3, axis=2).isel(time=[4], level=2), 1),
    "data": (lambda t: xr.DataArray(t.data[np.array([7, 3]), ...][:, [0, 2], :, :].compute()), 4),
    "integer and list": (lambda t: xr.DataArray(t.data[5, :2, [8, 1, 3]]), 2),
    "functions": (lambda t: xr.DataArray(np.moveaxis(t.data, 0, -1).T[3, ..., None, 0]), 1),
    "copies": (lambda t: copy.deepcopy(t.astype("f4").copy()).isel(time=0, level=0), 1),
}


@pytest.mark.parametrize("name", SELECTIONS)
def test_only_a_selection_is_read(opened, name):
    select, planes = SELECTIONS[name]
    xr.testing.assert_equal(select(opened.data.t).compute(), select(TRUTH.t.chunk()).compute())
    assert opened.planes() == planes


IDIOMS = {
    "arithmetic": lambda d: (d.t - 273.15) * d.orography + d.t.isel(time=0),
    "reflected": lambda d: xr.DataArray(d.orography.data * d.t.data - 1),
    "mean": lambda d: d.mean("time").t,
    "statistics": lambda d: (
        d.t.std(["lat", "lon"], ddof=1) + d.t.max() + d.t.min("level").sum("lat")
    ),
    "without skipping": lambda d: d.t.mean(["lat", "time"], skipna=False),
    "count": lambda d: d.t.count("lat") + (d.t > 285).sum("lat"),
    "where": lambda d: d.t.where(d.lat > 0).mean(["lat", "lon"]),
    "weighted": lambda d: d.t.weighted(d.orography).mean(["lat", "lon"]),
    "groupby": lambda d: d.t.groupby("time.month") - d.t.groupby("time.month").mean(),
    "resample": lambda d: d.t.resample(time="YS").max(),
    "rolling": lambda d: d.t.rolling(time=3).mean(),
    "concat": lambda d: xr.concat([d.t, d.t], "member").isel(time=4),
    "shift": lambda d: d.t.shift(time=2).diff("lon").roll(lat=3),
    "interp": lambda d: d.t.interp(lat=[0.5, 7]).astype("f8"),
    "reindex": lambda d: d.t.reindex(level=[500, 600]),
    "stack": lambda d: d.t.stack(cell=["lat", "lon"]).isel(cell=70),
    "chunk": lambda d: d.t.chunk(time=-1, lat=10).quantile(0.5, "time", skipna=False),
    "chunk as stored": lambda d: d.chunk(time=12).t.cumsum("time"),
    "ufunc": lambda d: xr.apply_ufunc(np.hypot, d.t, d.orography, dask="parallelized"),
    "map_blocks": lambda d: d.t.map_blocks(lambda block: block * 2),
    "times": lambda d: d.seen.dt.hour + d.seen.isel(time=points(5, 1)).dt.hour.sum(),
    "mixed": lambda d: d.assign(u=d.t * 2).drop_vars("seen").load().to_dataarray(),
}


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_gives_what_xarray_gives(opened, name):
    ours, theirs = (IDIOMS[name](data).compute() for data in (opened.data, TRUTH))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), rtol=2e-5, atol=2e-4)


def test_numpy_goes_on_with_what_fits_and_dask_with_more(opened):
    assert dask.is_dask_collection(opened.data.t + 1) == (opened.way != "fits")
    small = opened.data.t.isel(time=0) + 1
    assert isinstance(small.data, np.ndarray) == (opened.way != "chunks")


def test_variables_that_fit_only_one_by_one_are_streamed(tmp_path):
    xr.Dataset({name: ("x", np.ones(75_000)) for name in "abc"}).to_netcdf(tmp_path / "a.nc")
    data = hs.open_mfdataset(tmp_path / "a.nc", context=hs.Context(memory="1MB"))
    assert all(dask.is_dask_collection(array) for array in (data * 2).values())


WHOLE_DATASETS = {
    "chunks": lambda d, _: d.isel(time=slice(10, 70), x=slice(95)).assign(n=len(d.chunksizes) * 0),
    "anomaly": lambda d, _: d.groupby("time.season") - d.groupby("time.season").mean(),
    "map_blocks": lambda d, _: d.map_blocks(lambda block: block + 1),
    "derived": lambda d, _: d.assign(e=d.a * d.b).transpose(..., "time").map_blocks(abs),
    "selected": lambda d, _: (
        d[["a"]].assign(e=d.a + 1).isel(time=slice(7, None), level=[0, 2]).map_blocks(abs)
    ),
    "pickle": lambda d, _: pickle.loads(pickle.dumps(d)).map_blocks(abs),
    "to_zarr": lambda d, path: (d.to_zarr(path), xr.open_zarr(path))[1],
}
STORED = {
    "contiguous": {},
    "deflated": {"zlib": True, "chunksizes": (1,)},
    "blosc": {"chunks": (40,), "compressors": [zarr.codecs.BloscCodec()]},
    "sharded": {"chunks": (1,), "shards": (8,)},
}


@pytest.fixture(scope="module", params=STORED)
def unlike(request, tmp_path_factory):
    """Variables of different ranks and types, whose own best tasks would differ."""
    folder, values = tmp_path_factory.mktemp("unlike"), RNG.integers(0, 99, (80, 4, 100, 100))
    dims = "time", "level", "y", "x"
    data = xr.Dataset(
        {"a": (dims, values.astype("f4"))}, {"time": xr.date_range("2001", periods=80, freq="219h")}
    )
    data["b"], data["c"] = data.a[:, 0].astype("f8"), data.a[:, 1].astype("i2")
    for year in "2001", "2002":
        encoding = {
            name: {
                k: v + array.shape[1:] if isinstance(v, tuple) else v
                for k, v in STORED[request.param].items()
            }
            for name, array in data.items()
        }
        write = xr.Dataset.to_zarr if "chunks" in STORED[request.param] else xr.Dataset.to_netcdf
        write(data.sel(time=year), folder / year, encoding=encoding)
    return data, sorted(folder.iterdir())


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("name", WHOLE_DATASETS)
def test_the_variables_of_a_dataset_have_tasks_that_go_together(unlike, name, tmp_path):
    truth, sources = unlike
    data = hs.open_mfdataset(sources, context=hs.Context(memory="4MB", threads=1))
    assert len(data.chunks["time"]) > 2
    call = WHOLE_DATASETS[name]
    xr.testing.assert_allclose(call(data, tmp_path / "a"), call(truth, tmp_path / "b"), atol=1e-3)


def test_a_selection_keeps_its_tasks_beside_a_derived_variable(files):
    data = hs.open_mfdataset(files, context=hs.Context(memory="1MB", threads=1))[["t"]]
    both = data.assign(e=data.t + 1).isel(time=slice(3, None)).transpose(..., "time")
    assert len(both.chunks["time"]) == 2


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_zarr_chunks_that_the_budget_can_hold_are_written_again(tmp_path):
    data = xr.Dataset({"v": (("time", "x"), np.ones((24, 400_000), "f4"))})
    data.to_zarr(tmp_path / "a", encoding={"v": {"chunks": (1, 1000), "shards": (3, 400_000)}})
    lazy = hs.open_zarr(tmp_path / "a", chunks=None, context=hs.Context(memory="20MB", threads=1))
    assert lazy.v.chunks[0] == (3,) * 8
    lazy.to_zarr(tmp_path / "b")
    assert xr.open_zarr(tmp_path / "b").v.encoding["shards"] == (3, 400_000)


def test_a_small_selection_is_read_once_and_handed_out_as_a_copy(files):
    opened = Opened(files, "larger")
    series = opened.data.t.isel(level=0, lat=3, lon=3)
    series.values[:] = 0
    anomaly = (series - series.mean()) / series.std() + series[:3].sum()
    truth = TRUTH.t[:, 0, 3, 3]
    xr.testing.assert_allclose(anomaly, (truth - truth.mean()) / truth.std() + truth[:3].sum())
    assert opened.planes() <= 48


def test_load_reads_once_and_needs_no_file_afterwards(opened):
    loaded = opened.data.expand_dims("member").load()
    assert all(type(array.data) is np.ndarray for array in loaded.values())
    assert loaded.t.values.flags.writeable
    xr.testing.assert_identical(loaded, TRUTH.expand_dims("member"))
    assert opened.planes() == 48 * 4 + 2  # with the orography
    assert opened.data.t[0, 0, 0, 0].item() == TRUTH.t[0, 0, 0, 0].item()


@pytest.mark.parametrize("write", ["data", "loc", "in place"])
def test_a_write_is_kept_and_spares_copies(opened, write):
    before, expected = opened.data.copy(deep=True), TRUTH.copy(deep=True)
    for data in opened.data, expected:
        if write == "data":
            data.t.data[0] = -1
        elif write == "loc":
            data.t.loc[{"level": 500}] = -1
        else:
            data["t"] -= 273
    xr.testing.assert_identical(pickle.loads(pickle.dumps(opened.data)).compute(), expected)
    xr.testing.assert_identical(opened.data.isel(time=0).compute(), expected.isel(time=0))
    xr.testing.assert_identical(before.compute(), TRUTH)


@pytest.mark.parametrize("order", ["dsd", "sds", "sdsd", "dssd"])
def test_selections_and_results_that_are_computed_together_stay_in_their_order(opened, order):
    def mixed(data):
        arrays = [data.t[n : n + 40] for n in range(len(order))]
        return [a if kind == "s" else a * 2 for a, kind in zip(arrays, order, strict=True)]

    wanted = xr.Dataset({f"v{n}": array.variable for n, array in enumerate(mixed(TRUTH))})
    given = xr.Dataset({f"v{n}": array.variable for n, array in enumerate(mixed(opened.data))})
    xr.testing.assert_identical(given.compute(), wanted)
    xr.testing.assert_identical(given.persist().compute(), wanted)
    for ours, theirs in zip(dask.compute(*mixed(opened.data)), mixed(TRUTH), strict=True):
        xr.testing.assert_identical(ours.compute(), theirs)


def test_an_update_of_a_renamed_dataset_spares_the_first(opened):
    renamed = opened.data.rename(t="u")
    renamed["u"] -= 273
    xr.testing.assert_identical(renamed.u.compute(), (TRUTH.t - 273).rename("u"))
    xr.testing.assert_identical(opened.data.t.compute(), TRUTH.t)


@pytest.mark.parametrize("memory", ["1MB", "64MB"])
@pytest.mark.parametrize(
    "hold", [xr.Dataset.persist, lambda d: dask.compute(d)[0], lambda d: dask.persist(d)[0]]
)
def test_what_was_persisted_needs_no_source(tmp_path, hold, memory):
    TRUTH.to_netcdf(tmp_path / "a.nc")
    held = hold(hs.open_mfdataset(tmp_path / "a.nc", context=hs.Context(memory=memory, cache=0)))
    (tmp_path / "a.nc").unlink()
    xr.testing.assert_identical(held.isel(time=[3, 1]).compute(), TRUTH.isel(time=[3, 1]))


def test_a_computed_copy_of_an_edited_variable_is_its_own(opened):
    opened.data.t[0] = 1
    computed = opened.data.compute()
    computed["t"] -= 273
    assert (opened.data.t[0] == 1).all()


def test_a_series_is_saved(opened, tmp_path):
    point = {"level": 0, "lat": 1, "lon": 2}
    opened.data.isel(point).to_netcdf(tmp_path / "a.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "a.nc"), TRUTH.isel(point))


def test_a_pickle_of_a_selection_holds_no_values(opened):
    key = {"time": slice(None, None, -1), "level": [2, 0, 1]}
    pickled = pickle.dumps(opened.data.isel(key))
    assert len(pickled) < 20_000
    xr.testing.assert_identical(pickle.loads(pickled).compute(), TRUTH.isel(key))


@pytest.mark.parametrize("form", ["netcdf", "zarr"])
def test_it_is_written_again(opened, form, tmp_path):
    getattr(opened.data.drop_encoding(), f"to_{form}")(tmp_path / "out")
    engine = "zarr" if form == "zarr" else "netcdf4"
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "out", engine=engine), TRUTH)


def test_chunk_reads_nothing_and_its_tasks_give_numpy_arrays(opened):
    chunked = opened.data.t.chunk(time=6)
    assert opened.planes() == 0
    assert type(chunked.data.blocks[1].compute()) is np.ndarray
    assert type(pickle.loads(pickle.dumps(chunked.data + 0)).compute()) is np.ndarray


def test_selections_have_the_chunks_that_dask_would_give(files):
    ours = hs.open_mfdataset(files, chunks={"time": 6, "lon": 25}).t.data
    theirs = dask.array.empty(ours.shape, chunks=ours.chunks)
    for key in np.s_[4:31], np.s_[::-5, 1], np.s_[3:40:2, ..., 50:2:-3], np.s_[5:5], np.s_[None, 2]:
        assert ours[key].chunks == theirs[key].chunks


def test_arrays_that_differ_have_other_names_and_a_clone_computes(files):
    data = hs.open_mfdataset(files, chunks={}).t.data
    steps = np.arange(2000) % 48
    other = np.where(np.arange(2000) == 1000, 0, steps)
    assert data[steps].name == data[steps.copy()].name != data[other].name
    np.testing.assert_array_equal(clone(data[:2]) + 1, TRUTH.t[:2] + 1)


def test_without_dask_a_warning_comes_before_a_load_past_the_budget(files):
    script = """
import sys, warnings
sys.modules["dask"] = None
import hyperslab as hs
warnings.simplefilter("error", hs.EngineWarning)
context = hs.Context(memory="1MB")
t = hs.open_mfdataset(sys.argv[1:], context=context).t
(t[0] + 1).values, t.values
before = context.stats()["bytes_decoded"]
try:
    t + 1
except hs.EngineWarning as warning:
    print(context.stats()["bytes_decoded"] - before, warning)
"""
    said = subprocess.check_output([sys.executable, "-c", script, *files], text=True)
    assert said.startswith("0 ") and "hyperslab.reduce" in said and "hyperslab[dask]" in said


@pytest.mark.parametrize(
    "then",
    [
        "t.load()",
        "(t + 0).compute()",
        "xr.Dataset({'a': t, 'b': t + 0}).load().a",
        "xr.concat([t[:5], t[5:]], 'time')",
        "pickle.loads(pickle.dumps(t))",
    ],
)
def test_dask_arrays_are_not_imported_to_select_and_read(files, then):
    script = f"""
import pickle, sys
import hyperslab as hs, xarray as xr
t = hs.open_mfdataset(sys.argv[1:], context=hs.Context(memory="1MB")).t
lazy = t.variable.transpose("level", ...).isel(time=slice(1, None))
assert "hyperslab._xarray.dask_arrays" not in sys.modules
plane = lazy[1, 6].values
assert (plane == ({then}).values[7, 1]).all()
print(float(plane[2, 3]))
"""
    said = subprocess.check_output([sys.executable, "-c", script, *files], text=True)
    assert float(said) == TRUTH.t.values[7, 1, 2, 3]


def test_a_pickle_of_a_dask_array_from_the_first_release_loads():
    whole, culled = pickle.loads((FIXTURES / "pickle-v1-dask.pickle").read_bytes())
    assert whole.chunks == ((3, 1),) and (whole + 1).values.tolist() == [3, 5, 7, 9]
    assert culled.compute().tolist() == [4, 6]
