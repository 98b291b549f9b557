"""Which steps a join has, in what order, and from which files."""

import pickle
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

import iris_sample_data
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperslab as hs
from sketches import DAYS, files, netcdf, refused, store, time, values, var


def steps(times, name="v", base=0, **more):
    return {"time": time(times), name: var("time", base + np.arange(len(times)), "i2"), **more}


def test_order_and_attributes_do_not_depend_on_the_order_given(tmp_path):
    late = netcdf(tmp_path / "a.nc", steps([2, 3], base=20), attrs={"title": "late"})
    early = netcdf(tmp_path / "b.nc", steps([0, 1], base=10), attrs={"title": "early"})
    for sources in ([late, early], [early, late], str(tmp_path / "*.nc")):
        joined = hs.open(sources)
        assert values(joined, "v") == [10, 11, 20, 21]
        assert joined.attrs["title"] == "early"
    assert values(hs.open([late, early], combine="nested"), "v") == [20, 21, 10, 11]


def test_descending_coordinates(tmp_path):
    a, b, c, rising = files(
        tmp_path,
        *({"p": var("p", p), "v": var("p", p)} for p in ([500, 300], [1000, 850], [700], [10, 20])),
    )
    assert values(hs.open([a, b, c], concat_dim="p"), "v") == [1000, 850, 700, 500, 300]
    assert values(hs.open([a, rising], concat_dim="p"), "v") == [500, 300, 20, 10]
    assert values(hs.open([rising, a], concat_dim="p"), "v") == [10, 20, 300, 500]


def test_overlaps(tmp_path):
    a, b = files(tmp_path, steps([0, 1, 2, 3], base=10), steps([1, 2], base=20))
    refused([b, a], "a.nc", "b.nc", "2000-01-02", "'v'")
    refused([a, b], "a.nc", "b.nc", combine="nested")
    refused([a, a], "given twice")
    assert values(hs.open([b, a], overlap="first"), "v") == [10, 11, 12, 13]
    assert values(hs.open([b, a], overlap="last"), "v") == [10, 20, 21, 13]
    assert values(hs.open([b, a], overlap="keep"), "v") == [10, 11, 12, 13, 20, 21]
    assert values(hs.open([b, a], overlap="first", combine="nested"), "v") == [20, 21, 10, 13]
    assert values(hs.open([a, a], overlap="last"), "v") == [10, 11, 12, 13]


@settings(max_examples=40)
@given(
    st.lists(st.sets(st.integers(0, 12), max_size=5).map(sorted), min_size=2, max_size=4),
    st.sampled_from(["first", "last"]),
    st.booleans(),
)
def test_overlaps_resolve_as_xarray_drops_duplicates(tmp_path_factory, times, overlap, twice):
    contents = [
        {"time": time(t), "v": var("x time", 100 * i + np.arange(2 * len(t)).reshape(2, -1), "i2")}
        for i, t in enumerate(times)
    ]
    paths = files(tmp_path_factory.mktemp("overlap"), *contents)
    order = sorted(range(len(times)), key=lambda i: times[i][:1])
    parts = [xr.load_dataset(paths[i], decode_times=False) for i in order]
    wanted = xr.concat(parts, "time").drop_duplicates("time", keep=overlap).sortby("time")
    joined = hs.open(paths, overlap=overlap)
    if twice:
        joined = hs.open([joined, joined], overlap=overlap)
    assert values(joined, "v") == wanted.v.values.tolist()
    assert values(joined, "time") == wanted.time.values.tolist()


@pytest.mark.parametrize("shift", [0.5, 2])
def test_rounding_does_not_excuse_shifted_steps(tmp_path, shift):
    hours = 2451545 + np.arange(9) / 24  # Julian days, which are all one float32 or two
    refused(
        files(
            tmp_path,
            {"time": var("time", hours, "f8"), "a": var("time", range(9), "i2")},
            {"time": var("time", hours + shift / 24, "f8"), "b": var("time", range(9), "i2")},
        ),
        "missing at time",
    )


def test_empty_files_add_nothing(tmp_path):
    a, empty, c = files(tmp_path, steps([1]), steps([]), steps([0], base=5))
    assert values(hs.open([empty, a, c]), "v") == [5, 0]
    assert hs.open([empty, empty])["v"].shape == (0,)


def test_missing_times(tmp_path):
    gap = {"time": time([-1, 5], "i4", _FillValue=-1), "v": var("time", [7, 8], "i2")}
    a, b, c, d = files(tmp_path, gap, steps([0, np.nan]), steps([np.nan]), steps([0, 1]))
    joined = hs.open([a, b])
    assert values(joined, "v") == [0, 1, 7, 8]
    np.testing.assert_array_equal(joined["time"][...], [0, np.nan, np.nan, 5])
    refused([a, c], "c.nc", "no valid value")
    refused([b, d], "b.nc", "missing values", overlap="first")
    assert values(hs.open([a, c], combine="nested"), "v") == [7, 8, 0]


def test_without_a_coordinate_files_stay_as_given(tmp_path):
    a, b, c, d = files(
        tmp_path,
        {"v": var("time", [3, 4])},
        {"v": var("time", [1, 2])},
        steps([0, 1]),
        {"v": var("time", [3, 4]), "w": var("time", [5, 6])},
    )
    assert values(hs.open([a, b]), "v") == [3, 4, 1, 2]
    refused([c, a], "'time'", "c.nc", "a.nc")
    refused([d, a], "'w'", "d.nc", "a.nc", compat="override")


def test_an_auxiliary_time_orders_files_whose_counter_restarts():
    paths = sorted(Path(iris_sample_data.path, "NEMO").glob("*.nc"))
    joined = hs.open_mfdataset(paths[::-1])
    parts = [xr.load_dataset(path) for path in paths]
    for name in ("tos", "time_centered", "time_centered_bounds"):
        np.testing.assert_array_equal(joined[name], np.concatenate([p[name] for p in parts]))


def test_labels_and_unordered_numbers(tmp_path):
    a, b, c, d, e = files(
        tmp_path,
        *(
            {"site": var("site", names), "v": var("site", np.arange(len(names)))}
            for names in (["Oslo", "Bern"], ["Rome", "Aachen"], ["Oslo"], [7, 1, 9], [8, 2])
        ),
    )
    assert values(hs.open([a, b], concat_dim="site"), "site") == ["Rome", "Aachen", "Oslo", "Bern"]
    assert values(hs.open([e, d], concat_dim="site"), "site") == [7, 1, 9, 8, 2]
    refused([a, c], "a.nc", "c.nc", "'Oslo'", concat_dim="site")
    refused([a, d], "a.nc", "d.nc", "text", concat_dim="site")


def snapshot(day):
    return {
        "time": var("", day, "f8", units=DAYS, bounds="bounds"),
        "bounds": var("nv", [day, day + 1], "f8"),
        "lead": var("", 24 * day, "i4", units="hours"),
        "height": var("", 2.0),
        "x": var("x", [1, 2]),
        "crs": var("", 0),
        "mask": var("x", [0, 1]),
        "v": var("x", [day, -day], "f4", coordinates="time lead height", grid_mapping="crs"),
    }


def test_a_scalar_coordinate_becomes_a_dimension(tmp_path):
    paths = files(tmp_path, snapshot(2), snapshot(1))
    joined = hs.open(paths)
    assert {name: array.dims for name, array in joined.items()} == {
        "time": ("time",),
        "bounds": ("time", "nv"),
        "lead": ("time",),
        "height": (),
        "x": ("x",),
        "crs": (),
        "mask": ("x",),
        "v": ("time", "x"),
    }
    assert values(joined, "v") == [[1, -1], [2, -2]]
    assert values(joined, "bounds") == [[1, 2], [2, 3]]
    assert hs.open(paths[0])["v"].shape == (2,)
    assert hs.open(paths[0], concat_dim="time")["v"].shape == (1, 2)
    more = hs.open([netcdf(tmp_path / "more.nc", snapshot(0)), joined])
    assert values(more, "v") == [[0, 0], [1, -1], [2, -2]]
    assert values(more, "lead") == [0, 24, 48]


@pytest.mark.parametrize("compat", ["no_conflicts", "override"])
def test_forecast_runs_keep_their_own_valid_times(tmp_path, compat):
    def run(day):
        return {
            "time": var("", day, "f8", units=DAYS),
            "step": var("step", [0, 12], units="hours"),
            "valid_time": var("step", [day, day + 0.5], units=DAYS),
            "installed": var("x", [-9, -7], units=DAYS),
            "v": var("step x", [[day] * 2] * 2, coordinates="time valid_time installed"),
        }

    joined = hs.open(files(tmp_path, run(2), run(1)), compat=compat)
    assert joined["valid_time"].dims == ("time", "step")
    assert values(joined, "valid_time") == [[1, 1.5], [2, 2.5]]
    assert (joined["step"].dims, joined["installed"].dims) == (("step",), ("x",))


@pytest.mark.parametrize("later", [var("time", [0, 5], "i1"), var("time", [0.5, np.nan])])
def test_numbers_after_booleans_stay_numbers(tmp_path, later):
    flags = var("time", [1, 0], "i1")
    flags[2]["dtype"] = "bool"
    paths = files(tmp_path, {"time": time([0, 1]), "v": flags}, {"time": time([2, 3]), "v": later})
    np.testing.assert_array_equal(hs.open_mfdataset(paths).v, [1, 0, *later[1]])


def test_a_dimension_that_no_file_has(tmp_path):
    a, b, c, d = files(
        tmp_path, steps([0, 1]), steps([0, 1], base=5), steps([2, 3]), steps([0, 1], "w")
    )
    joined = hs.open([b, a], concat_dim="member")
    assert (joined["v"].dims, values(joined, "v")) == (("member", "time"), [[5, 6], [0, 1]])
    assert hs.open([a, d], concat_dim="member")["w"].dims == ("time",)
    refused([a, c], "no source has a dimension 'tiem'", concat_dim="tiem")
    refused([a, b], "'v' is a variable", concat_dim="v")
    series = hs.open([a, c])
    assert hs.open([series, series], concat_dim="member")["v"].shape == (2, *series["v"].shape)


@settings(max_examples=15)
@given(st.lists(st.sets(st.integers(1, 7), max_size=3), min_size=2, max_size=3), st.randoms())
def test_variables_by_periods_split_differently(tmp_path_factory, cuts, random):
    contents = [{"orography": var("x", [1.5, 2.5])}]
    for number, inner in enumerate(cuts):
        for start, stop in pairwise([0, *sorted(inner), 8]):
            days = np.arange(stop - start)
            contents.append(
                {
                    "time": time(days, units=f"days since 2000-01-{start + 1}", bounds="bounds"),
                    "bounds": var("time nv", np.stack([days, days + 1], 1)),
                    f"v{number}": var("time", 10 * number + start + days),
                }
            )
    folder = tmp_path_factory.mktemp("grid")
    paths = [netcdf(folder / f"{i}.nc", content) for i, content in enumerate(contents)]
    random.shuffle(paths)
    joined = hs.open(paths)
    assert values(joined, "time") == list(range(8))
    assert values(joined, "bounds") == [[day, day + 1] for day in range(8)]
    assert values(joined, "orography") == [1.5, 2.5]
    for number in range(len(cuts)):
        assert values(joined, f"v{number}") == list(range(10 * number, 10 * number + 8))


def test_variables_that_part_ways_or_go_missing(tmp_path):
    both, v, w, late_w = files(
        tmp_path,
        steps([0, 1], w=var("time", [8, 9], "i2")),
        steps([2], base=2),
        steps([2], "w", base=7),
        steps([3], "w"),
    )
    joined = hs.open([w, v, both])
    assert (values(joined, "v"), values(joined, "w")) == ([0, 1, 2], [8, 9, 7])
    refused([both, v], "'w'", "a.nc", "b.nc", "2000-01-03")
    refused([both, v, w, late_w], "'v'", "d.nc", "2000-01-04")
    refused([v, late_w], "b.nc", "d.nc")
    assert values(hs.open([both, v], drop_variables="w"), "v") == [0, 1, 2]


def test_a_variable_in_several_series_must_match(tmp_path):
    def part(name, days, flag):
        return steps(days, name, flag=var("time", flag))

    paths = files(tmp_path, part("v", [0, 1], [1, 1]), part("w", [0], [1]), part("w", [1], [2]))
    refused(paths, "'flag'", "a.nc", "c.nc", "1 against 2")
    assert values(hs.open(paths, compat="override"), "flag") == [1, 1]


def test_groups_follow_their_own_time_or_the_roots(tmp_path):
    def tree(day, hours):
        return {
            **steps([day], base=day),
            "shared/v": var("time", [10 * day]),
            "own/time": time(hours, units="hours since 2000-01-01"),
            "own/v": var("time", hours),
        }

    paths = files(tmp_path, tree(1, [24, 36]), tree(0, [0, 8, 16]))
    joined = hs.open(paths)
    assert values(joined, "shared/v") == [0, 10]
    assert values(joined, "own/v") == [0, 8, 16, 24, 36]
    inner = hs.open(paths, group="/own/")
    assert (list(inner), values(inner, "v")) == (["time", "v"], [0, 8, 16, 24, 36])
    with pytest.raises(hs.NotFoundError, match=r"a\.nc.*'ow'"):
        hs.open(paths, group="ow")


def test_a_join_can_be_saved_pickled_and_joined_again(tmp_path):
    def packed(days, scale):
        return {"time": time(days), "v": var("time", days, "i2", scale_factor=scale)}

    a, b, c = files(tmp_path, packed([0, 1], 2.0), packed([2, 3], 3.0), packed([3, 4], 4.0))
    hs.open([a, b]).save(tmp_path / "ab.slab")
    joined = hs.open([c, tmp_path / "ab.slab"], overlap="last")
    assert values(pickle.loads(pickle.dumps(joined)), "v") == [0, 2, 6, 12, 16]


def test_formats_mix(tmp_path):
    sources = [
        store(tmp_path / "a.zarr", steps([2], base=2), zarr_format=3),
        netcdf(tmp_path / "b.nc", steps([1], base=1), format="NETCDF3_CLASSIC"),
        netcdf(tmp_path / "c.nc", steps([0])),
    ]
    assert values(hs.open(sources), "v") == [0, 1, 2]


def test_the_first_of_several_bad_sources_is_reported(tmp_path):
    (good,) = files(tmp_path, steps([0]))
    sources = [good] * 5 + [tmp_path / f"absent-{i}.nc" for i in range(40)]
    for _ in range(10):
        with pytest.raises(hs.NotFoundError, match=r"absent-0\.nc"):
            hs.open(sources, context=hs.Context(threads=8))


@pytest.mark.parametrize("option", ["overlap", "combine", "compat"])
def test_a_wrong_option_lists_the_right_ones(option):
    with pytest.raises(ValueError, match=f"{option} must be '.*' or '.*', not 'any'"):
        hs.open("unread.nc", **{option: "any"})


def test_a_coordinate_past_the_limit_is_refused_unread(tmp_path):
    zarr.create_array(tmp_path, name="time", shape=2**26 + 1, dtype="i1", dimension_names=["time"])
    context = hs.Context()
    with pytest.raises(hs.FormatError, match="more than 67108864 values"):
        hs.open([tmp_path, tmp_path], context=context)
    assert context.stats()["bytes_decoded"] == 0


def test_parts_keep_their_own_layouts_and_outlive_their_datasets(tmp_path):
    layouts = [
        {},
        {"fill_value": 7},
        {"chunks": (2,)},
        {"compressors": None},
        {"chunks": (1,), "shards": (4,)},
        {"chunks": (2,), "shards": (4,)},
        {"serializer": zarr.codecs.BytesCodec(endian="big")},
    ] * 2
    wanted = []
    for i, layout in enumerate(layouts):
        array = zarr.create_array(
            tmp_path / f"{i:02}", name="v", shape=4, dtype="i2", dimension_names=["time"], **layout
        )
        array[:2] = i
        wanted += array[:].tolist()
    joined = hs.open([hs.open(path) for path in sorted(tmp_path.iterdir())])
    assert values(joined, "v") == wanted


def test_remote_sources_are_opened_side_by_side(tmp_path):
    """The server answers nobody until every source has been asked for."""
    paths = files(tmp_path, *(steps([day], base=day) for day in range(12)))
    everyone = threading.Barrier(len(paths), timeout=60)

    class Handler(SimpleHTTPRequestHandler):
        waited = False

        def do_GET(self):
            assert self.path.endswith("?token=1")
            if not Handler.waited:
                everyone.wait()
                Handler.waited = True
            super().do_GET()

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        base = f"http://127.0.0.1:{server.server_port}"
        try:
            urls = [f"{base}/{Path(path).name}?token=1" for path in paths]
            joined = hs.open(urls, context=hs.Context(threads=1))
            assert values(joined, "v") == list(range(12))
        finally:
            server.shutdown()
