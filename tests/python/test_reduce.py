"""hyperslab.reduce, against xarray in float64."""

import numpy as np
import pytest
import xarray as xr

import hyperslab as hs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")

CALENDARS = ["standard", "noleap", "360_day"]
PACKED = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32768}
MOMENTS = ["count", "sum", "mean", "var", "std", "min", "max"]
METHODS = ["linear", "median_unbiased", "lower", "higher", "nearest"]


def series(rng, calendar):
    """Over two years of days, with a season that is absent, NaN, and a point that has no value."""
    time = xr.date_range(
        "1999-11-20", periods=800, calendar=calendar, use_cftime=calendar != "standard"
    )
    gap = rng.integers(100, 500)
    time = time[np.r_[:gap, gap + 100 : 800]]
    values = rng.normal(280, 10, (len(time), 3, 11))
    values[rng.random(values.shape) < 0.05] = np.nan
    values[:, 1, 2] = np.nan
    coords = {"time": time, "lat": [-60.0, 0, 45], "lon": np.arange(11.0)}
    return xr.DataArray(values.astype("f4"), coords, name="t", attrs={"units": "K"})


@pytest.fixture(scope="module", params=range(3))
def case(request, tmp_path_factory):
    """A lazy array over three files, the same in float64, and a generator."""
    rng, folder = np.random.default_rng(request.param), tmp_path_factory.mktemp("series")
    data = series(rng, CALENDARS[request.param])
    data = data.transpose(
        *[("time", "lat", "lon"), ("lat", "lon", "time"), ("lon", "time", "lat")][request.param]
    )
    for i, steps in enumerate(np.array_split(np.arange(data.sizes["time"]), 3)):
        part = data.isel(time=steps)
        chunks = [int(rng.integers(1, n + 1)) for n in part.shape]
        encoding = {"zlib": True, "chunksizes": chunks, **(PACKED if request.param != 1 else {})}
        part.to_netcdf(folder / f"{i}.nc", encoding={"t": encoding})
    lazy = hs.open_mfdataset(str(folder / "*.nc")).t
    exact = xr.concat([xr.load_dataarray(folder / f"{i}.nc") for i in range(3)], "time")
    return lazy, exact.astype("f8"), rng


def same(found, expected, rtol=2e-7):
    assert found.dims == expected.dims
    xr.testing.assert_allclose(found.astype("f8"), expected.astype("f8"), rtol=rtol, atol=1e-9)
    xr.testing.assert_identical(found.coords.to_dataset(), expected.coords.to_dataset())


@pytest.mark.parametrize("dim", ["time", ["time", "lon"], ["lat", "lon"], "lat", None])
@pytest.mark.parametrize("skipna", [True, False])
def test_over_dimensions(case, dim, skipna):
    lazy, exact, _ = case
    for stat, found in hs.reduce(lazy, MOMENTS, dim, skipna=skipna).items():
        options = {} if stat == "count" else {"skipna": skipna}
        same(found, getattr(exact, stat)(dim, **options))
        assert found.dtype == (np.int64 if stat == "count" else lazy.dtype)
        assert (found.name, found.attrs) == ("t", {"units": "K"})
    same(hs.reduce(lazy, "var", dim, ddof=1), exact.var(dim, ddof=1))


@pytest.mark.parametrize("by", ["time.month", "time.season", "time.dayofyear"])
def test_by_fields_of_time(case, by):
    lazy, exact, _ = case
    for dim in "time", ["time", "lon"]:
        for stat, found in hs.reduce(lazy, ["mean", "std", "max"], dim, by=by).items():
            same(found, getattr(exact.groupby(by), stat)(dim))


def test_by_a_map_of_regions(case):
    lazy, exact, rng = case
    labels = rng.choice([3.0, 7, 9, np.nan], (3, 11))
    regions = xr.DataArray(labels, {"lat": exact.lat, "lon": exact.lon}, name="region")
    found = hs.reduce(lazy, ["mean", "quantile"], by=regions, q=0.3)
    for region in 3, 7, 9:
        inside = exact.where(regions == region)
        same(found["mean"].sel(region=region, drop=True), inside.mean(["lat", "lon"]))
        same(found["quantile"].sel(region=region, drop=True), inside.quantile(0.3, ["lat", "lon"]))
    assert found["mean"].dims == ("time", "region")
    everywhen = hs.reduce(lazy, "std", ..., by=regions)
    np.testing.assert_allclose(
        everywhen, [exact.where(regions == r).std() for r in (3, 7, 9)], 1e-6
    )


@pytest.mark.parametrize("frequency", ["YS", "QS-DEC", "MS", "10D"])
def test_resampling_with_empty_periods(case, frequency):
    lazy, exact, _ = case
    for stat, found in hs.reduce(lazy, ["count", "sum", "max"], "time", resample=frequency).items():
        same(found, getattr(exact.resample(time=frequency), stat)("time"))


@pytest.mark.parametrize("dim", [["lat", "lon"], "time", None])
def test_weights(case, dim):
    lazy, exact, rng = case
    area = xr.DataArray(rng.random((11, 3)).round(1), dims=["lon", "lat"])
    for weights in np.cos(np.deg2rad(exact.lat)), area, area - 0.25:
        stats = ["sum", "mean", "var"]
        for stat, found in hs.reduce(lazy, stats, dim, weights=weights).items():
            expected = getattr(exact.weighted(weights), stat)(dim)
            same(found, expected.transpose(*found.dims), rtol=1e-9)


@pytest.mark.parametrize("along", ["time", "lat", "lon"])
def test_differences(case, along):
    lazy, exact, _ = case
    steps = exact.diff(along)
    same(hs.reduce(lazy, "std", diff=along), steps.std())
    same(hs.reduce(lazy, "min", "lon", diff=along), steps.min("lon"))
    same(hs.reduce(lazy, "quantile", "time", diff=along, q=0.7), steps.quantile(0.7, "time"))
    monthly = hs.reduce(lazy, "mean", "time", diff=along, by="time.month")
    same(monthly, steps.groupby("time.month").mean("time"))


@pytest.mark.parametrize("method", METHODS)
def test_quantiles(case, method):
    lazy, exact, _ = case
    for dim, q in ("time", [0.98, 0, 0.01, 1]), ("time", 0.5), ("lon", 0.9), (None, [0.25, 0.75]):
        found = hs.reduce(lazy, "quantile", dim, q=q, method=method)
        same(found, exact.quantile(q, dim, method=method), rtol=1e-14)
    found = hs.reduce(lazy, "quantile", "lat", q=0.4, method=method, skipna=False)
    same(found, exact.quantile(0.4, "lat", method=method, skipna=False), rtol=1e-14)


@pytest.mark.parametrize(("window", "by"), [(5, "time.dayofyear"), (4, "time.month")])
def test_windows(case, window, by):
    lazy, exact, _ = case
    grouped = exact.rolling(time=window, center=True).construct("w").groupby(by)
    found = hs.reduce(lazy, ["quantile", "std", "count"], "time", by=by, window=window, q=0.9)
    same(found["quantile"], grouped.quantile(0.9, ["time", "w"]), rtol=1e-14)
    same(found["std"], grouped.std(["time", "w"]))
    same(found["count"], grouped.count(["time", "w"]))


def test_windows_without_groups(case):
    lazy, exact, _ = case
    windows = exact.rolling(time=3, center=True).construct("w")
    found = hs.reduce(lazy, ["quantile", "sum"], ["time", "lat"], window=3, q=0.2)
    same(found["quantile"], windows.quantile(0.2, ["time", "lat", "w"]))
    same(found["sum"], windows.sum(["time", "lat", "w"]))


def test_selections_and_other_arrays(case):
    lazy, exact, _ = case
    points = {"lat": xr.DataArray([0, 2, 2], dims="p"), "lon": xr.DataArray([4, 0, 9], dims="p")}
    for change in (
        lambda x: x.isel(time=slice(650, 20, -3), lat=2, lon=[7, 1, 1]).transpose("lon", "time"),
        lambda x: x.isel(points),
        lambda x: x.compute(),
        lambda x: x.compute().T.chunk(time=300),
    ):
        found = hs.reduce(change(lazy), "std", "time", by="time.year")
        same(found, change(exact).groupby("time.year").std("time").compute())


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i4", "u4", "i8", "u8", ">f4", "f2"])
def test_types_are_those_of_xarray(dtype):
    values = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 100, (5, 19)).astype(dtype)
    data = xr.DataArray(values, dims=["a", "b"])
    for dim in "a", "b":
        for stat, found in hs.reduce(data, MOMENTS, dim).items():
            same(found, getattr(data.astype("f8"), stat)(dim), rtol=1e-3 if dtype == "f2" else 1e-6)
            assert found.dtype == getattr(data, stat)(dim).dtype.newbyteorder("=")


@pytest.mark.parametrize(("dtype", "base"), [("i8", -(2**60)), ("u8", 2**63), ("i4", 2**31 - 50)])
def test_large_integers_stay_exact(dtype, base):
    data = xr.DataArray(
        np.arange(35, dtype=dtype).reshape(5, 7) + np.array(base, dtype), dims=["a", "b"]
    )
    for dim in "a", "b":
        for stat, found in hs.reduce(data, ["sum", "min", "max"], dim).items():
            xr.testing.assert_identical(found, getattr(data, stat)(dim))
    assert hs.reduce(data[::-1], "min", diff="a") == -7


@pytest.mark.parametrize("dim", ["a", "b", None])
def test_the_variance_of_a_large_number_plus_noise(dim):
    noise = np.random.default_rng(0).normal(size=(3000, 70)).round(4)
    data = xr.DataArray(1e9 + noise, dims=["a", "b"])
    same(hs.reduce(data, "var", dim), (data - 1e9).var(dim), rtol=1e-12)


def test_infinities_and_nothing():
    data = xr.DataArray([[1, np.inf, 2, 3, 4], [-np.inf, np.inf, 0, 0, 0]], dims=["a", "b"])
    for values in data, data.T, data[:, :0]:
        for stat in MOMENTS[:5]:
            same(hs.reduce(values, stat, "b"), getattr(values, stat)("b"))
    assert hs.reduce(xr.DataArray(3.0), "mean") == 3
    assert hs.reduce(data[:0], "mean", "b").shape == (0,)


def test_datasets(case):
    lazy, exact, _ = case

    def dataset(t):
        more = {
            "height": (t.lat * 2).variable,
            "name": ("lon", list("abcdefghijk")),
            "flag": t.lon > 3,
        }
        return xr.Dataset({"t": t, **more}, {"level": 2.0}, {"title": "a title"})

    ours, theirs = dataset(lazy), dataset(exact)
    numbers = ["t", "height"]
    for found, expected in (
        (hs.reduce(ours, "mean", "time"), theirs.mean("time")),
        (hs.reduce(ours, "count", "lon"), theirs.count("lon")),
        (hs.reduce(ours, "mean"), theirs.mean()),
        (
            hs.reduce(ours[numbers], "quantile", "time", q=[0.5]),
            theirs[numbers].quantile([0.5], "time"),
        ),
        (
            hs.reduce(ours[numbers], "max", by="time.month"),
            theirs[numbers].groupby("time.month").max(),
        ),
    ):
        xr.testing.assert_allclose(found, expected, rtol=1e-6)
        assert found.attrs == {"title": "a title"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stat": "median"}, "count, sum, mean, var, std, min, max, quantile"),
        ({"dim": "depth"}, "there are: time, lat, lon"),
        ({"resample": "yearly"}, "there are: YS, "),
        ({"by": "time.week_of_month"}, "dayofyear"),
        ({"by": "time.month", "dim": "lat"}, "must be reduced too"),
        ({"stat": "quantile"}, "needs q"),
        ({"stat": "quantile", "q": 90}, "from 0 to 1"),
        ({"stat": "quantile", "q": 0.9, "method": "best"}, "linear, median_unbiased, lower"),
        ({"window": 0}, "window"),
        ({"stat": "max", "weights": xr.DataArray([1, 2, 3], dims="lat")}, "not to max"),
        ({"weights": xr.DataArray([1, np.nan, 3], dims="lat")}, "must not be missing"),
        ({"weights": xr.DataArray([1, 2], dims="lat")}, "not on the data's grid"),
    ],
)
def test_mistakes_are_named(arguments, message):
    data = series(np.random.default_rng(0), "standard")
    with pytest.raises(hs.ArgumentError, match=message):
        hs.reduce(data, **{"stat": "mean", **arguments})


def test_a_failure_to_load_is_raised_as_it_is():
    def fail(block):
        raise KeyError("the array's own")

    data = xr.DataArray(np.zeros(4), dims="x").chunk()
    with pytest.raises(KeyError, match="own"):
        hs.reduce(data.copy(data=data.data.map_blocks(fail, meta=np.zeros(0))), "mean")
