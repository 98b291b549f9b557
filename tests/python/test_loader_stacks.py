"""Stacked batches against a plain NumPy pipeline, windows by offsets, and resuming."""

import json
import subprocess
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import xarray as xr

import hyperslab as hs

NAMES = ["t", "rain", "orography", "sun"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    rng = np.random.default_rng(0)
    t = rng.normal(250, 20, (96, 3, 6, 8)).astype("f4")
    t[rng.random(t.shape) < 0.05] = np.nan
    fields = {
        "t": (("time", "level", "lat", "lon"), t),
        "rain": (("time", "lon", "lat"), rng.gamma(1, 2, (96, 8, 6)).astype("f4")),
        "orography": (("lat", "lon"), rng.integers(0, 3000, (6, 8), "i2")),
        "sun": ("time", rng.random(96, "f4")),
    }
    coords = {"time": xr.date_range("2020-01-01", periods=96, freq="6h"), "level": [250, 500, 850]}
    path = tmp_path_factory.mktemp("stacks") / "a.nc"
    encoding = {"t": {"chunksizes": (4, 3, 6, 8), "zlib": True}}
    xr.Dataset(fields, coords).to_netcdf(path, encoding=encoding)
    return path


def plain_stack(data, sample, names, dtype, transform=None, normalize=None, fill_nan=None):
    data = data.isel(sample)
    channels = []
    for name in names:
        values = data[name].astype("f8")
        if name in (transform or {}):
            values = getattr(np, transform[name])(values)
        if normalize:
            mean, std = (moment[name].isel(sample, missing_dims="ignore") for moment in normalize)
            values = (values - mean) / std
        if fill_nan is not None:
            values = values.fillna(fill_nan)
        values = values.broadcast_like(data.rain).transpose("time", ..., "lat", "lon").values
        channels.append(values.reshape(len(values), -1, *values.shape[-2:]))
    return np.concatenate(channels, 1).astype(dtype)


@pytest.mark.parametrize("seed", range(40))
def test_every_option_gives_what_numpy_gives(path, seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    whole = xr.load_dataset(path)
    levels = pick([250, 500, 850], [850, 250])
    data = pick(hs.open_dataset(path), hs.open_dataset(path), whole).sel(level=levels)
    dims = pick(["time", "lat", "lon"], ["time"])
    moments = whole.mean(dims), whole.std(dims).where(lambda std: std > 0, 1)
    steps = {
        "transform": pick(None, {"rain": pick("log", "log1p", "log10", "sqrt", "cbrt")}),
        "normalize": pick(None, moments),
        "fill_nan": pick(None, -1.0),
    }
    dtype = pick("float32", "float64", "float16", "bfloat16")
    patch = pick({}, {"patch": {"lat": 4, "lon": 5}, "wrap": ["lon"]}, {"patch": {"lon": 3}})
    shuffle = pick(True, False, "chunks")
    samples = hs.Windows(data, "time", offsets=["-6h", "0h", "24h"], shuffle=shuffle, **patch)[:7]
    names, drop_last = list(rng.permutation(NAMES).tolist()), pick(True, False)
    options = {"stack": {"x": names}, "dtype": dtype, "drop_last": drop_last, **steps}
    loader = hs.Loader(data, samples, batch_size=3, **options)
    batches = list(loader)
    assert len(batches) == len(loader) == 3 - drop_last
    assert all(b["x"].flags.c_contiguous and not set(NAMES) & set(b) for b in batches)
    got = np.concatenate([batch["x"] for batch in batches])
    narrowed = whole.sel(level=levels)
    want = np.stack([plain_stack(narrowed, s, names, dtype, **steps) for s in samples[: len(got)]])
    assert got.dtype == want.dtype
    close = max(float(ml_dtypes.finfo(dtype).eps), 1e-5) if any(steps.values()) else 0
    np.testing.assert_allclose(got.astype("f8"), want.astype("f8"), rtol=close, atol=close)
    labels = [[f"t_{level}" for level in levels] if name == "t" else [name] for name in names]
    assert loader.channels == {"x": [label for each in labels for label in each]}


def test_the_step_is_time_and_the_grid_is_shared(path):
    data = hs.open_dataset(path).transpose("lat", "lon", "time", "level")
    loader = hs.Loader(data, [{"level": [2, 0], "time": 5}], stack={"x": ["t", "rain"]})
    assert loader.channels == {"x": ["t_850", "t_250", "rain"]}
    (batch,) = loader
    np.testing.assert_array_equal(batch["x"][0, 0, 0], data.t[:, :, 5, 2])
    with pytest.raises(hs.ArgumentError, match="other channels along 'level'"):
        list(hs.Loader(data, [{"level": [0]}, {"level": [1]}], stack={"x": ["t", "rain"]}))


def test_statistics_come_from_reduce(path):
    data = hs.open_dataset(path)[["t"]]
    moments = hs.reduce(data, ["mean", "std"], ["time", "lat", "lon"])
    (batch,) = hs.Loader(data, [{"time": slice(None)}], normalize=moments, stack={"x": ["t"]})
    np.testing.assert_allclose(np.nanstd(batch["x"], (0, 1, 3, 4)), 1, rtol=1e-4)


@pytest.mark.parametrize("loaded", [False, True])
@pytest.mark.parametrize(
    ("mean", "std", "dtype", "message"),
    [
        (0, 0, "float32", "std of 't' at level=500 is 0"),
        (0, 1e-4, "float16", "'t' at .*level=500.*overflows float16"),
        (np.nan, 1, "float32", "'t' at .*level=500.*not finite"),
    ],
)
def test_bad_settings_name_the_channel(path, mean, std, dtype, message, loaded):
    data = (xr.load_dataset if loaded else hs.open_dataset)(path)[["t"]]
    moments = [xr.Dataset({"t": ("level", [1, value, 1])}) for value in (mean, std)]
    options = {"normalize": moments, "dtype": dtype, "fill_nan": 0, "stack": {"x": ["t"]}}
    with pytest.raises(hs.ArgumentError, match=message):
        list(hs.Loader(data, [{"time": [0, 1]}], **options))


def test_a_transform_out_of_its_domain_names_the_variable(tmp_path):
    xr.Dataset({"rain": ("time", [1.0, 0.0])}).to_netcdf(tmp_path / "a.nc")
    loader = hs.Loader(hs.open_dataset(tmp_path / "a.nc"), [{"time": 1}], transform={"rain": "log"})
    with pytest.raises(hs.ArgumentError, match="'rain'.* no finite log"):
        list(loader)


def test_no_window_crosses_a_gap_or_an_excluded_date(path):
    data = hs.open_dataset(path).isel(time=[n for n in range(40) if n != 10])
    windows = hs.Windows(
        data, "time", offsets=["-6h", "18h"], exclude=["2020-01-06"], shuffle=False
    )
    steps = ((data.time - data.time[0]) / np.timedelta64(6, "h")).values.astype(int)
    wanted = [n for n in range(36) if not {10, 20, 21, 22, 23} & set(range(n, n + 5))]
    assert [steps[window["time"]].tolist() for window in windows] == [[n, n + 4] for n in wanted]


def test_long_windows_take_no_memory_by_their_length():
    data = xr.Dataset({"time": xr.date_range("2000", periods=100_000, freq="h").delete(5000)})
    tracemalloc.start()
    windows = hs.Windows(data, "time", length=1000, step="2h", shuffle=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6 and len(windows) == 100_000 - 1998 - 1000
    assert windows[1]["time"] == list(range(1, 2000, 2))


def test_times_that_were_rounded_in_storage_lose_no_window():
    days = xr.Variable("time", 25567 + np.arange(144) / 144, {"units": "days since 1950-01-01"})
    assert len(hs.Windows(xr.decode_cf(xr.Dataset({"time": days})), "time", step="10min")) == 143


@pytest.mark.parametrize("world_size", [1, 3])
def test_shuffling_by_chunks_decodes_each_about_once_and_mixes(world_size):
    data = xr.Dataset({"t": ("time", np.zeros(8000))})
    data.t.encoding["preferred_chunks"] = {"time": 20}
    seen, decoded = [], 0
    for rank in range(world_size):
        windows = hs.Windows(data, "time", shuffle="chunks", rank=rank, world_size=world_size)
        starts, cached = [window["time"][0] for window in windows], []
        for chunk in [step // 20 for start in starts for step in (start, start + 1)]:
            decoded += chunk not in cached
            cached = [*(other for other in cached if other != chunk), chunk][-32:]
        assert np.median(np.abs(np.diff(starts))) > 500
        seen += starts
    assert len(set(seen)) == len(seen) == 7999 // world_size * world_size
    assert decoded < 400 * 1.3


def resumable(path, seed=0, batch_size=4):
    data = hs.open_dataset(path)
    samples = hs.Windows(data, "time", patch={"lon": 3}, seed=seed, rank=1, world_size=2)
    return hs.Loader(data, samples, batch_size=batch_size, stack={"x": NAMES}, fill_nan=0)


def test_another_process_resumes_with_the_same_batches(path):
    loader = resumable(path)
    loader.samples.set_epoch(3)
    sums, states = zip(*[(float(b["x"].sum()), loader.state_dict()) for b in loader], strict=True)
    script = f"""
import json, sys
sys.path.insert(0, {str(__file__.rpartition("/")[0])!r})
from test_loader_stacks import resumable
loader = resumable(sys.argv[1])
loader.load_state_dict(json.load(sys.stdin))
loader.samples.set_epoch(3)
print(json.dumps([[float(b["x"].sum()) for b in loader] for _ in range(2)]))"""
    command = [sys.executable, "-c", script, path]
    passes = json.loads(subprocess.check_output(command, input=json.dumps(states[4]), text=True))
    assert passes == [list(sums[5:]), list(sums)]


def test_a_state_of_other_data_or_settings_is_refused(path, tmp_path):
    state = resumable(path).state_dict()
    read_before = hs.open_dataset(path)
    assert read_before.orography.values.any()
    samples = resumable(path).samples
    hs.Loader(read_before, samples, batch_size=4, stack={"x": NAMES}, fill_nan=0).load_state_dict(
        state
    )
    (xr.load_dataset(path) + 1).to_netcdf(tmp_path / "b.nc")
    others = {
        "data": resumable(tmp_path / "b.nc"),
        "samples": resumable(path, seed=1),
        "batch_size": resumable(path, batch_size=5),
    }
    for cause, loader in others.items():
        with pytest.raises(hs.ArgumentError, match=f"other {cause}"):
            loader.load_state_dict(state)
