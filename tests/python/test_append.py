"""`rechunk(append=...)`."""

import os
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import append_faults
import buckets
import hyperslab as hs
from command import run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:zarr")
PACKING = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32768}


def series(length=30, seed=0):
    values = np.random.default_rng(seed).normal(280, 10, (length, 3, 4)).astype("f4")
    values[::7, 0, 0] = np.nan
    time = xr.date_range("2001-01-01", periods=length)
    variables = {
        "tas": (("time", "lat", "lon"), values, {"units": "K"}),
        "across": (("lon", "time"), np.arange(4 * length).reshape(4, length)),
        "note": ("time", np.array([f"day {i}" for i in range(length)], object)),
        "height": (("lat", "lon"), np.ones((3, 4))),
    }
    return xr.Dataset(variables, {"time": time, "lat": [0.0, 1, 2], "lon": [0.1, 0.2, 0.3, 0.4]})


def split(whole, folder, edges, **options):
    paths = [folder / f"{start:03}.nc" for start in edges[:-1]]
    for path, start, stop in zip(paths, edges, edges[1:], strict=False):
        whole.isel(time=slice(start, stop)).to_netcdf(path, **options)
    return paths


def assert_holds(store, wanted):
    xr.testing.assert_equal(xr.open_zarr(store, chunks=None).load(), wanted)
    xr.testing.assert_equal(hs.open_zarr(store).load(), wanted)


@pytest.mark.parametrize("seed", range(24))
def test_any_series_of_appends_equals_one_rechunk(tmp_path, seed):
    random = np.random.default_rng(seed)
    edges = [0, *sorted(random.choice(np.arange(1, 30), 5, replace=False).tolist()), 30]
    paths = split(series(seed=seed), tmp_path, edges)
    step = int(random.integers(1, 12))
    options = [{"zarr_format": 2}, {}, {"shards": {"time": 3 * step, "lon": 4}}][seed % 3]
    options |= {
        "chunks": {"time": step, "lon": 2},
        "compressor": str(random.choice(["blosc-zstd", "zstd", "gzip", "none"])),
    }
    options["encoding"] = {"tas": [{}, PACKING, {"keepbits": 7}, {}][seed % 4]}
    done = 0
    while done < len(paths):
        first = 0 if random.integers(2) else done
        done += int(random.integers(1, 3))
        hs.rechunk(paths[first:done], tmp_path / "grown", append="time", **options)
    hs.rechunk(paths, tmp_path / "once", **options)
    assert_holds(tmp_path / "grown", xr.open_zarr(tmp_path / "once", chunks=None).load())
    assert zarr.open(tmp_path / "grown")["tas"].chunks[0] == step
    run("verify", tmp_path / "grown")


def test_only_the_last_chunk_and_no_old_source_is_touched(tmp_path):
    paths, store = split(series(), tmp_path, [0, 14, 25, 26]), tmp_path / "s"
    hs.rechunk(paths[:2], store, append="time", chunks={"time": 10}, variables="tas")
    before = {path: path.stat().st_ino for path in store.glob("tas/c/*/0/0")}
    log = run(
        "rechunk",
        *paths,
        "-o",
        store,
        "--append",
        "time",
        "--var",
        "tas",
        env=os.environ | {"HYPERSLAB_LOG": "trace"},
    ).stderr
    read = "\n".join(line for line in log.splitlines() if "read" in line or "get" in line)
    assert "025.nc" in read and "/s/tas/c/2/" in read
    assert not any(name in read for name in ("000.nc", "014.nc", "/s/tas/c/0/", "/s/tas/c/1/"))
    assert [path.parts[-3] for path in before if path.stat().st_ino != before[path]] == ["2"]
    assert hs.rechunk(paths, store, append="time").bytes == 0


@pytest.mark.parametrize(
    "options",
    [{"zarr_format": 2}, {"zarr_format": 3}, {"consolidated": False}, {"shards": (8, 3, 4)}],
)
def test_a_store_of_xarrays_with_other_epochs_and_packing(tmp_path, options):
    whole, options = series(), dict(options)
    encoding = {
        "tas": PACKING | {"chunks": (4, 3, 2)},
        "time": {"units": "hours since 1990-01-01", "chunks": (7,)},
    }
    if "shards" in options:
        encoding["tas"]["shards"] = options.pop("shards")
    whole.isel(time=slice(10)).to_zarr(tmp_path / "s", encoding=encoding, **options)
    whole.to_zarr(tmp_path / "wanted", encoding=encoding, **options)
    hs.rechunk(split(whole, tmp_path, [0, 10, 17, 30]), tmp_path / "s", append="time")
    with pytest.warns() if "consolidated" in options else np.errstate():
        assert_holds(tmp_path / "s", xr.open_zarr(tmp_path / "wanted", chunks=None).load())


def test_a_store_of_the_first_release(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/append-1.tar.xz", tmp_path)
    (path,) = split(append_faults.WHOLE, tmp_path, [4, 8])
    for store in "released.zarr", "appended.zarr":
        hs.rechunk(path, tmp_path / store, append="time")
        assert_holds(tmp_path / store, append_faults.WHOLE)
    (path,) = split(append_faults.WHOLE, tmp_path, [0, 4])
    with pytest.raises(hs.ExistsError, match="from another source"):
        hs.rechunk(path, tmp_path / "appended.zarr", append="time")


@pytest.fixture
def store(tmp_path):
    hs.rechunk(
        split(series(), tmp_path, [0, 10, 20]), tmp_path / "s", append="time", chunks={"time": 4}
    )
    return tmp_path / "s"


def test_steps_from_another_or_a_changed_source_need_overlap_given(tmp_path, store):
    shutil.copy(tmp_path / "000.nc", tmp_path / "copy.nc")
    with pytest.raises(hs.ExistsError, match=r"time=2001-01-01.* of .*copy.nc .*another source"):
        hs.rechunk(tmp_path / "copy.nc", store, append="time")
    (tmp_path / "000.nc").chmod(0o600)
    hs.rechunk(tmp_path / "0*.nc", store, append="time")
    wanted = xr.concat(
        [series(10, seed=1), series().isel(time=slice(10, 20))], "time", data_vars="minimal"
    )
    split(wanted, tmp_path, [0, 10])
    with pytest.raises(hs.ExistsError, match="000.nc was taken before that source changed"):
        hs.rechunk(tmp_path / "0*.nc", store, append="time")
    assert_holds(store, series().isel(time=slice(20)))
    hs.rechunk(tmp_path / "0*.nc", store, append="time", overlap="given")
    assert_holds(store, wanted)


def test_unknown_steps_with_other_values_are_refused(tmp_path):
    series(10).to_zarr(tmp_path / "s")
    other = series(12)
    other.tas[6, 1, 1] += 1
    with pytest.raises(hs.ExistsError, match="2001-01-07.*other values"):
        hs.rechunk(other, tmp_path / "s", append="time")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.assign_coords(lat=[2.0, 1, 0]), "another grid.*'lat' has 2"),
        (lambda d: d.isel(lon=slice(2)), "another grid.*'lon' has length 2"),
        (lambda d: d.drop_vars("across"), "has 'across' along time"),
        (lambda d: d.assign(extra=d.tas), "has no 'extra'"),
        (lambda d: d.assign(tas=d.tas.assign_attrs(units="degC")), "degC"),
        (lambda d: d.assign(across=d.across + 0.5), "across: the value .*5 does not fit"),
        (lambda d: d.convert_calendar("360_day", align_on="date"), "calendar"),
        (lambda d: d.assign_coords(time=d.time + np.timedelta64(12, "h")), "cannot be counted"),
        (
            lambda d: d.assign_coords(time=d.time - np.timedelta64(99, "D")),
            "before the target's last step",
        ),
    ],
)
def test_what_does_not_fit_is_refused_by_name(tmp_path, store, edit, message):
    edit(series().isel(time=slice(20, 25))).to_netcdf(tmp_path / "new.nc")
    with pytest.raises(hs.Error, match=message):
        hs.rechunk(tmp_path / "new.nc", store, append="time")
    assert_holds(store, series().isel(time=slice(20)))
    hs.rechunk(split(series(), tmp_path, [20, 30]), store, append="time")
    assert_holds(store, series())


def hours(times, units="hours since 2000-01-01", dtype="i4", **values):
    variables = {k: v if isinstance(v, tuple) else ("time", v) for k, v in values.items()}
    return xr.Dataset(variables, {"time": ("time", np.array(times, dtype), {"units": units})})


def along_lat(time, lat):
    return hours([time], v=(("time", "lat"), [lat]), lat=("lat", lat))


GIVEN = {"overlap": "given"}
# What each run finds written since the last, and the options.
PILES = {
    "a source that lost": (
        [{"a": hours([0, 1], v=[0.0, 0]), "b": hours([0, 1], v=[1.0, 1])}, {}],
        GIVEN,
    ),
    "a loser written again": (
        [
            {"a": hours([0, 1], v=[0.0, 0]), "b": hours([1, 2], v=[1.0, 1])},
            {"a": hours([0, 1], v=[5.0, 5])},
        ],
        GIVEN,
    ),
    "one variable corrected": (
        [
            {"v0": hours([0], v=[1.0]), "w0": hours([0], w=[7.0])},
            {"v0": hours([0], v=[5.0]), "v1": hours([1], v=[2.0]), "w1": hours([1], w=[8.0])},
        ],
        GIVEN | {"join": "outer"},
    ),
    "a flipped grid": ([{"a": along_lat(0, [0.0, 1])}, {"b": along_lat(1, [1.0, 0])}], {}),
    "the first wins": (
        [{"a": hours([0, 1], v=[0.0, 0])}, {"b": hours([1, 2], v=[1.0, 1])}],
        {"overlap": "first"},
    ),
}


@pytest.mark.parametrize("by_command", [False, True])
@pytest.mark.parametrize("name", PILES)
def test_the_target_is_the_join_of_the_whole_pile(tmp_path, name, by_command):
    runs, options = PILES[name]
    pile, target = tmp_path / "*.nc", tmp_path / "t.zarr"
    for written in runs:
        for file, data in written.items():
            data.to_netcdf(tmp_path / f"{file}.nc")
        with warnings.catch_warnings(action="ignore", category=hs.EngineWarning):
            if by_command:
                words = [f"--{key}={value}" for key, value in options.items()]
                run("rechunk", pile, "-o", target, "--append", "time", *words)
            else:
                hs.rechunk(pile, target, append="time", **options)
            xr.testing.assert_equal(hs.load_dataset(target), hs.load_dataset(pile, **options))


def test_positions_count_in_the_whole_pile(tmp_path):
    for time in range(7):
        hours([time], v=[time]).to_netcdf(tmp_path / f"{time}.nc")
        hs.rechunk(tmp_path / "*.nc", tmp_path / "t", append="time", isel={"time": np.s_[::3]})
    assert hs.open(tmp_path / "t")["v"][:].tolist() == [0, 3, 6]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (hours([0], v=[1], id=("st", [1, 2])), hours([1], v=[1], id=("st", [2, 1])), "'id'"),
        (hours([0], v=("time", [1], {"_FillValue": 0})), hours([1], v=[0]), "_FillValue"),
        (hours([0], v=("time", [1.0], {"_FillValue": 0.0})), hours([1], v=[0.0]), "_FillValue"),
        (hours([0], "days since 1900-01-01", "f4", v=[1]), hours([1], v=[1]), "cannot be counted"),
    ],
)
def test_what_would_be_stored_as_something_else_is_refused(tmp_path, first, second, message):
    first.to_netcdf(tmp_path / "a.nc")
    hs.rechunk(tmp_path / "a.nc", tmp_path / "t", append="time")
    second.to_netcdf(tmp_path / "b.nc")
    with pytest.raises(hs.Error, match=message):
        hs.rechunk(tmp_path / "b.nc", tmp_path / "t", append="time")
    assert hs.open(tmp_path / "t")["v"].shape == (1,)


def test_workers_share_an_append(tmp_path, store):
    with ThreadPoolExecutor(2) as executor:
        hs.rechunk(split(series(), tmp_path, [20, 30]), store, append="time", executor=executor)
    assert_holds(store, series())


def test_verify_notices_a_lost_chunk_that_was_appended(tmp_path, store):
    hs.rechunk(split(series(), tmp_path, [20, 30]), store, append="time")
    (store / "across/c/0/6").unlink()
    assert "across" in run("verify", store, code=1).stderr


def test_an_overwrite_forgets_what_was_taken(tmp_path, store):
    hs.rechunk(tmp_path / "000.nc", store, overwrite=True)
    hs.rechunk(tmp_path / "0*.nc", store, append="time")
    assert_holds(store, series().isel(time=slice(20)))


def test_an_append_in_each_cloud(cloud, tmp_path):
    paths = split(series(), tmp_path, [0, 10, 30])
    url, context = f"{cloud.url}/grown.zarr", hs.Context(storage_options=cloud.storage_options)
    for count in 1, 2:
        hs.rechunk(paths[:count], url, append="time", chunks={"time": 4}, context=context)
    xr.testing.assert_equal(hs.open_zarr(url, context=context).load(), series())


@pytest.mark.slow
@pytest.mark.parametrize(("zarr_format", "kills"), [(3, True), (2, False)])
def test_a_fault_at_any_disk_call_loses_nothing(tmp_path, zarr_format, kills):
    assert set(append_faults.sweep_disk(tmp_path, zarr_format, kills)) == {"old", "new"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "zarr_format", "kills"),
    [
        (buckets.S3, 3, False),
        (buckets.S3, 2, True),
        (buckets.Azure, 2, False),
        (buckets.Azure, 3, True),
    ],
)
def test_a_fault_at_any_request_loses_nothing(tmp_path, kind, zarr_format, kills):
    assert set(append_faults.sweep_bucket(tmp_path, zarr_format, kind(), kills)) == {"old", "new"}
