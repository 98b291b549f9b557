"""Windows and Loader."""

import itertools
import pickle

import numpy as np
import pytest
import xarray as xr

import hyperslab as hs
from series import weather, write_series

TRUTH = weather()


@pytest.fixture
def lazy(tmp_path):
    paths = write_series(tmp_path, TRUTH, "zarr")
    return hs.open_mfdataset(paths, concat_dim="time", context=hs.Context(cache=0))


def starts(windows):
    return [sample["time"][0] for sample in windows]


def test_windows_cover_the_series_in_an_order_set_by_seed_and_epoch():
    windows = hs.Windows(TRUTH, "time", length=3)
    first = list(windows)
    assert sorted(s["time"] for s in first) == [[n, n + 1, n + 2] for n in range(10)]
    assert list(windows.set_epoch(1)) != first != list(hs.Windows(TRUTH, "time", length=3, seed=1))
    assert list(pickle.loads(pickle.dumps(windows)).set_epoch(0)) == first
    windows.set_epoch(0, start=4)
    assert list(windows) == windows[:] == first[4:] and windows[-1] == first[-1]


def test_ranks_get_disjoint_samples_and_equal_counts():
    ranks = [hs.Windows(TRUTH, "time", rank=rank, world_size=3) for rank in range(3)]
    left_out = set()
    for epoch in range(4):
        drawn = [starts(windows.set_epoch(epoch)) for windows in ranks]
        assert list(map(len, drawn)) == [3, 3, 3] and len(set(itertools.chain(*drawn))) == 9
        left_out |= set(range(11)) - set(itertools.chain(*drawn))
    assert len(left_out) > 2


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_a_step_skips_gaps(calendar):
    gappy = TRUTH.convert_calendar(calendar).drop_isel(time=[2, 7, 8])
    assert sorted(starts(hs.Windows(gappy, "time", length=3, step="6h"))) == [2, 3, 6]
    wide = sorted(sample["time"] for sample in hs.Windows(gappy, "time", step="12h"))
    assert wide == [[1, 2], [2, 4], [3, 5], [6, 8]]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"length": 0}, "length"),
        ({"length": 13}, "too few"),
        ({"step": "5h"}, "0 windows"),
        ({"step": "soon"}, "duration"),
        ({"step": "-6h"}, "positive"),
        ({"step": 6}, "duration"),
        ({"rank": 2, "world_size": 2}, "rank"),
        ({"world_size": 12}, "too few"),
    ],
)
def test_wrong_windows(options, complaint):
    with pytest.raises(hs.ArgumentError, match=complaint):
        hs.Windows(TRUTH, "time", **options)


def assert_batches(loader, truth, samples, rtol=0):
    """Compares after the loop, which also shows that no array is written again."""
    batches = list(loader)
    assert len(batches) == -(-len(samples) // loader.batch_size)
    for number, batch in enumerate(batches):
        mine = samples[number * loader.batch_size :][: loader.batch_size]
        assert set(batch) == set(truth.variables)
        for name, variable in truth.variables.items():
            wanted = variable.values
            if set(mine[0]) & set(variable.dims):
                wanted = np.stack([truth.isel(sample)[name].values for sample in mine])
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(batch[name], wanted, rtol, rtol, strict=True)
            else:
                np.testing.assert_array_equal(batch[name], wanted, strict=True)


POINTS = xr.Variable("station", [3, 0, 3])
SAMPLES = {
    "windows": list(hs.Windows(TRUTH, "time")),
    "single steps": [{"time": n} for n in (5, -1, 0, 5)],
    "patches": [{"time": n, "lat": slice(n, n + 2), "level": [n, 0]} for n in range(4)],
    "stations": [{"time": [n], "lat": POINTS, "lon": POINTS + n} for n in range(4)],
    "empty": [{"time": []}],
}
VIEWS = {
    "whole": lambda data: data,
    "narrowed": lambda data: data.sel(level=[1000, 50, 500, 250], lon=slice(0, 300)),
    "transposed": lambda data: data.transpose("lon", "time", ...),
    "computed": lambda data: data.assign(double=data.pressure * 2),
    "chunked": lambda data: data.chunk(time=5),
}


@pytest.mark.parametrize(
    ("samples", "view"),
    [*((name, "narrowed") for name in SAMPLES), *(("windows", name) for name in VIEWS)],
)
def test_batches_equal_isel(lazy, samples, view):
    samples, view = SAMPLES[samples], VIEWS[view]
    assert_batches(hs.Loader(view(lazy), iter(samples), batch_size=3), view(TRUTH), samples)

    fields = TRUTH.reset_coords(drop=True)
    mean, std = fields.mean(["time", "lon"]), fields.std(["time", "lon", "lat"])
    loader = hs.Loader(view(lazy), samples, batch_size=3, normalize=(mean, std), dtype="f8")
    wanted = view(TRUTH).astype("f8")
    for name in mean:
        centre, spread = (moment[name].reindex_like(wanted) for moment in (mean, std))
        wanted[name] = (wanted[name] - centre) / spread
    assert_batches(loader, wanted, samples, 1e-12)


def test_packed_values_are_decoded_and_converted(tmp_path):
    data = TRUTH.where(TRUTH.pressure > 275)[["pressure"]]
    encoding = {"pressure": {"dtype": "i2", "scale_factor": 0.1, "_FillValue": -1}}
    data.to_netcdf(tmp_path / "packed.nc", encoding=encoding)
    loader = hs.Loader(hs.open_mfdataset(tmp_path / "packed.nc"), SAMPLES["windows"], dtype="f2")
    assert len(loader) == 2
    assert_batches(loader, xr.load_dataset(tmp_path / "packed.nc").astype("f2"), SAMPLES["windows"])


def test_masks_and_counts_are_converted_too(tmp_path):
    data = xr.Dataset({"land": TRUTH.pressure > 280, "count": TRUTH.pressure.astype("u2")})
    data.to_zarr(tmp_path, zarr_format=2)
    loader = hs.Loader(hs.open_mfdataset(tmp_path), SAMPLES["windows"], dtype="f4")
    assert_batches(loader, data.astype("f4"), SAMPLES["windows"])


def test_large_batches_are_reused_only_once_every_view_is_gone(tmp_path):
    values = np.repeat(np.arange(12, dtype="f4"), 1 << 19).reshape(12, -1)
    xr.Dataset({"v": (("time", "x"), values)}).to_zarr(tmp_path, zarr_format=2)
    samples = [{"time": n} for n in range(12)]
    kept, addresses = {}, set()
    for n, batch in enumerate(hs.Loader(hs.open_mfdataset(tmp_path), samples, batch_size=1)):
        assert (batch["v"] == n).all()
        addresses.add(batch["v"].ctypes.data)
        if n in (1, 4):
            kept[n] = batch["v"][0, ::7] if n == 1 else memoryview(batch["v"])
    assert len(addresses) <= 7
    assert all((np.asarray(view) == n).all() for n, view in kept.items())


def test_static_fields_are_read_once(lazy):
    first, second = hs.Loader(lazy, SAMPLES["windows"])
    assert first["orography"] is second["orography"] and first["orography"].shape == (6, 8)


@pytest.mark.parametrize("prefetch", [0, 2])
def test_only_prefetched_samples_are_drawn(lazy, prefetch):
    counter = itertools.count()
    endless = ({"time": n % 12} for n in counter)
    for _ in hs.Loader(lazy, endless, batch_size=2, prefetch=prefetch):
        break
    assert next(counter) == 2 * (prefetch + 1)


def test_leaving_the_loop_cancels_the_rest(tmp_path, serve):
    write_series(tmp_path, weather(400)[["pressure"]], "zarr", steps=400)
    context = hs.Context(cache=0, threads=2)
    lazy = hs.open_mfdataset(f"{serve(tmp_path).url}/part0000.zarr", context=context)
    samples = [{"time": [0]}] + [{"time": slice(None)}] * 20
    for _ in hs.Loader(lazy, samples, batch_size=1, prefetch=20):
        break
    stopped = context.stats()["requests"]
    assert stopped < 20 * 400
    assert lazy.pressure[0].values.all()
    assert context.stats()["requests"] == stopped + 1


@pytest.mark.parametrize(
    ("bad", "error"),
    [({"time": 6}, hs.FormatError), ({"time": 99}, IndexError), ({"time": [0, 1]}, IndexError)],
)
def test_an_error_arrives_in_turn_with_its_sample(lazy, tmp_path, bad, error):
    (tmp_path / "part0001.zarr/pressure/2.0.0").write_bytes(b"damaged")
    batches = iter(hs.Loader(lazy, [{"time": 0}, {"time": 1}, {"time": 2}, bad], batch_size=2))
    np.testing.assert_array_equal(next(batches)["pressure"], TRUTH.pressure[:2])
    with pytest.raises(error, match="sample {'time'") as caught:
        next(batches)
    assert caught.value.sample is bad


def test_wrong_statistics_are_refused(lazy):
    mean = TRUTH.mean(["time", "lat", "lon"])
    for normalize, complaint in [
        ((mean.drop_sel(level=500), mean), "lacks a label"),
        ((mean, mean.drop_vars("pressure")), "only one"),
        ((mean.expand_dims(member=2), mean), "do not fit"),
        ((xr.Dataset(), xr.Dataset()), "none of"),
        (mean, "pair"),
    ]:
        with pytest.raises(hs.ArgumentError, match=complaint):
            hs.Loader(lazy, [], normalize=normalize)
    with pytest.raises(hs.ArgumentError, match="float"):
        hs.Loader(lazy, [], normalize=(mean, mean), dtype="i4")


def test_points_are_normalised_by_the_statistics_at_those_points(tmp_path):
    values = np.random.default_rng(0).random((4, 3, 3))
    truth = xr.Dataset({"t": (("time", "y", "x"), values)})
    truth.to_netcdf(tmp_path / "t.nc")
    lazy = hs.open_mfdataset(tmp_path / "t.nc")
    points = {"y": xr.DataArray([2, 0], dims="p"), "x": xr.DataArray([1, 2], dims="p")}
    for dims in "time", ["time", "x"]:
        mean, std = truth.mean(dims), truth.std(dims)
        (batch,) = hs.Loader(lazy, [points], normalize=(mean, std))
        np.testing.assert_allclose(batch["t"][0], ((truth - mean) / std).t.isel(points))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("step", [0.1, 1 / 24])
def test_a_step_along_floats_allows_for_rounding_alone(dtype, step):
    days = (np.arange(200) * step - 3).astype(dtype)
    days[100] += step / 200
    windows = hs.Windows(xr.Dataset(coords={"time": days}), "time", length=3, step=step)
    assert sorted(starts(windows)) == [n for n in range(198) if not 98 <= n <= 100]


@pytest.mark.parametrize("epoch", ["2000-01-01", "1900-01-01"])
def test_no_window_is_lost_to_times_that_were_stored_as_float32(epoch):
    days = (np.arange(2000) / 24 + (36524 if epoch < "2" else 300)).astype("f4")
    data = xr.decode_cf(
        xr.Dataset(coords={"time": ("time", days, {"units": f"days since {epoch}"})})
    )
    assert len(hs.Windows(data, "time", offsets=["-1h", "0h", "1h"])) == 1998
    assert len(hs.Windows(data.drop_isel(time=9), "time", length=2, step="1h")) == 1997


def test_no_window_is_lost_to_a_step_that_was_added_up():
    data = xr.Dataset(coords={"time": np.cumsum(np.full(2000, 0.1))})
    assert len(hs.Windows(data, "time", length=100, step=0.1)) == 1901
