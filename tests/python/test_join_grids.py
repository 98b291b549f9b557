"""Joins along several dimensions: a dataset cut into a grid of files comes back whole."""

import itertools
import pickle

import numpy as np
import pytest
import xarray as xr

import hyperslab as hs
from command import run
from sketches import files, refused, time, values, var

DIMS = ("time", "level", "lat", "lon")


def whole(rng):
    sizes = dict(zip(DIMS, rng.integers(4, 8, 4).tolist(), strict=True))
    coords = {
        "time": xr.date_range("2001-01-01", periods=sizes["time"], freq="6h", unit="ns"),
        "level": np.arange(sizes["level"]) * 50 + 100,
        "lat": np.linspace(60, -60, sizes["lat"]),
        "lon": np.arange(sizes["lon"]) * 0.1,
    }

    def field(*dims):
        return dims, rng.integers(-400, 400, [sizes[dim] for dim in dims]) / 4

    return xr.Dataset(
        {"t": field(*DIMS), "rain": field("time", "lat", "lon"), "height": field("lat", "lon")},
        coords,
    )


def cuts(rng, size):
    edges = [0, *sorted(rng.choice(range(2, size - 1, 2), rng.integers(0, size // 2), False)), size]
    return [slice(a, b) for a, b in itertools.pairwise(edges)]


def write(rng, tile, path, disguise):
    """With `disguise`, the files are flipped, transposed, packed and from another epoch."""
    encoding = {}
    if disguise:
        tile = tile.isel({dim: slice(None, None, -1) for dim in DIMS[1:] if rng.random() < 0.3})
        tile = tile.transpose(*rng.permutation(DIMS))
        encoding["time"] = {"units": f"hours since {rng.integers(1990, 2001)}-01-01"}
        if rng.random() < 0.5:
            encoding["t"] = {
                "dtype": "i2",
                "scale_factor": rng.choice([0.25, 0.125]),
                "_FillValue": -32768,
            }
    if rng.random() < 0.8:
        tile.to_netcdf(path := path.with_suffix(".nc"), encoding=encoding)
    else:
        tile.to_zarr(path := path.with_suffix(".zarr"), encoding=encoding, zarr_format=2)
    return path


def tiles(rng, data, folder, disguise):
    grid = [cuts(rng, data.sizes[dim]) for dim in DIMS]
    boxes = [dict(zip(DIMS, box, strict=True)) for box in itertools.product(*grid)]
    return (
        grid,
        boxes,
        [write(rng, data.isel(box), folder / str(n), disguise) for n, box in enumerate(boxes)],
    )


def tidy(data):
    return data.sortby(list(DIMS)).transpose(*DIMS).load()


@pytest.mark.parametrize("seed", range(12))
def test_tiles_in_any_order_and_disguise(tmp_path, seed):
    rng = np.random.default_rng(seed)
    data = whole(rng)
    _, _, paths = tiles(rng, data, tmp_path, True)
    joined = hs.open(list(rng.permutation(paths)))
    joined.save(tmp_path / "all.slab")
    hs.rechunk(joined, tmp_path / "all.zarr")
    for source in (
        joined,
        pickle.loads(pickle.dumps(joined)),
        tmp_path / "all.slab",
        tmp_path / "all.zarr",
    ):
        xr.testing.assert_equal(tidy(hs.open_mfdataset(source)), tidy(data))
    key = {"time": [3, 0], "lat": slice(None, None, -2), "lon": 1}
    lazy = hs.open_mfdataset(joined, chunks={})
    xr.testing.assert_equal(
        pickle.loads(pickle.dumps(lazy.isel(key))).compute(), lazy.compute().isel(key)
    )


@pytest.mark.parametrize("seed", range(8))
def test_holes_are_missing(tmp_path, seed):
    rng = np.random.default_rng(100 + seed)
    data = whole(rng)[["t"]]
    grid, boxes, paths = tiles(rng, data, tmp_path, True)
    if sum(len(each) > 1 for each in grid) < 2:
        return xr.testing.assert_equal(tidy(hs.open_mfdataset(paths, join="outer")), tidy(data))
    hole = rng.integers(len(paths))
    data.t[boxes[hole]] = np.nan
    del paths[hole]
    with pytest.raises(hs.CombineError, match="join to 'outer'"):
        hs.open(paths)
    joined = hs.open(paths, join="outer")
    for source in joined, pickle.loads(pickle.dumps(joined)):
        xr.testing.assert_equal(tidy(hs.open_mfdataset(source)), tidy(data))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("data_vars", ["minimal", "all"])
def test_as_xarray_joins(tmp_path, seed, data_vars):
    rng = np.random.default_rng(200 + seed)
    grid, _, paths = tiles(rng, whole(rng), tmp_path, False)
    nested = np.array(paths).reshape([len(each) for each in grid]).tolist()
    options = {"data_vars": data_vars, "coords": "minimal", "compat": "equals", "join": "exact"}
    theirs = xr.open_mfdataset(nested, combine="nested", concat_dim=DIMS, **options).load()
    xr.testing.assert_identical(
        hs.open_mfdataset(nested, combine="nested", concat_dim=DIMS, **options).load(), theirs
    )
    if data_vars == "minimal":
        xr.testing.assert_identical(hs.open_mfdataset(paths).load(), theirs)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("join", ["outer", "inner", "left", "right"])
def test_indexes_are_aligned_as_in_xarray(tmp_path, seed, join):
    rng = np.random.default_rng(300 + seed)
    paths = []
    for n in range(3):
        stations = rng.permutation(list("abcdef"))[:5].astype(object)
        depths = np.sort(rng.choice(6, 5, False)) * 1.5
        data = {
            "count": (("time", "station", "depth"), rng.integers(0, 9, (2, 5, 5)).astype("i2")),
            "pressure": ("depth", depths * 10),
        }
        coords = {"time": [2 * n, 2 * n + 1], "station": stations, "depth": depths}
        xr.Dataset(data, coords).to_netcdf(path := tmp_path / f"{n}.nc")
        paths.append(path)
    options = {
        "combine": "nested",
        "concat_dim": "time",
        "join": join,
        "data_vars": "minimal",
        "compat": "no_conflicts",
        "coords": "minimal",
    }
    xr.testing.assert_equal(
        hs.open_mfdataset(paths, **options).load(), xr.open_mfdataset(paths, **options).load()
    )


@pytest.mark.parametrize("join", ["outer", "inner"])
def test_variables_of_other_periods(tmp_path, join):
    paths = files(
        tmp_path,
        {"time": time([0, 1]), "u": var("time", [1, 2], "i4")},
        {"time": time([2, 3]), "u": var("time", [3, 4], "i4")},
        {"time": time([1, 2, 5]), "w": var("time", [7, 8, 9], "i8")},
    )
    refused(paths, "'outer'")
    theirs = xr.open_mfdataset(paths, join=join, compat="no_conflicts", data_vars="minimal")
    xr.testing.assert_equal(hs.open_mfdataset(paths, join=join).load(), theirs.load())


def test_members_by_patterns_from_the_command(tmp_path):
    for member, steps in enumerate([[[0, 1], [2]], [[0], [1], [2]]]):
        (tmp_path / f"m{member}").mkdir()
        files(
            tmp_path / f"m{member}",
            *({"time": time(t), "v": var("time", np.add(t, 10 * member))} for t in steps),
        )
    patterns = [f"{tmp_path}/m{member}/*.nc" for member in (0, 1)]
    joined = hs.open(patterns, combine="nested", concat_dim=["member", "time"])
    assert (joined["v"].dims, values(joined, "v")) == (
        ("member", "time"),
        [[0, 1, 2], [10, 11, 12]],
    )
    run(
        "read",
        *patterns,
        "--combine",
        "nested",
        "--concat-dim",
        "member,time",
        "--var",
        "v",
        "-o",
        tmp_path / "v.npy",
    )
    assert np.load(tmp_path / "v.npy").tolist() == values(joined, "v")


def test_scalars_place_the_files(tmp_path):
    contents = [
        {
            "run": var("", run),
            "lead": var("", lead),
            "v": var("x", [100 * run + lead], coordinates="run lead"),
        }
        for run, lead in [(2, 6), (1, 0), (2, 0), (1, 6)]
    ]
    joined = hs.open_mfdataset(files(tmp_path, *contents), concat_dim=["run", "lead"])
    assert joined.v.isel(x=0).transpose("run", "lead").values.tolist() == [[100, 106], [200, 206]]


def test_a_member_that_is_left_out_moves_no_other(tmp_path):
    paths = files(tmp_path, *({"time": time([t]), "v": var("time", [t])} for t in (0, 0, 1, 1)))
    nested = [
        [paths[0], tmp_path / "lost.nc", paths[1]],
        [tmp_path / "gone.nc", paths[2], paths[3]],
    ]
    with pytest.raises(hs.CombineError, match="move into its place"):
        hs.open(nested, combine="nested", concat_dim=["time", "member"], errors="ignore")
