"""Contexts, datasets and arrays as Python objects."""

import gc
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
import zarr

import hyperslab as hs

VALUES = np.arange(4 * 5 * 6, dtype="i4").reshape(4, 5, 6)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("api") / "store.zarr"
    root = zarr.open_group(path, mode="w", zarr_format=2, attributes={"title": "<b>bold</b>"})
    attrs = {"_ARRAY_DIMENSIONS": ["t", "y", "x"], "scale_factor": 0.5, "nested": {"a": [1, None]}}
    root.create_array("cube", data=VALUES, chunks=(2, 2, 4), fill_value=7, attributes=attrs)
    root.create_array("words", shape=(2, 2), dtype=str)[:] = [["a", "é"], ["", "long word"]]
    root.create_array("when", data=np.arange(3).astype("M8[s]"))
    root.create_array("big", shape=(3, 1 << 20), chunks=(1, 1 << 20), dtype="u1", fill_value=3)
    root.create_group("sub", attributes={"depth": 1}).create_array("one", data=np.array(2.5))
    return path


@pytest.fixture
def cube(store):
    return hs.open(store)["cube"]


def test_importing_loads_numpy_alone():
    code = "import sys, hyperslab; hyperslab.Loader, hyperslab.open_mfdataset; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numpy" in loaded
    assert not {"xarray", "pandas", "dask", "pyarrow", "concurrent.futures"} & set(loaded)


def test_a_dataset_is_a_mapping(store):
    dataset = hs.open(store)
    assert sorted(dataset) == ["big", "cube", "sub/one", "when", "words"]
    assert dataset.attrs == {"title": "<b>bold</b>"}
    assert dataset.groups["sub"].attrs == {"depth": 1}
    assert dataset["/sub/one"] is dataset["sub/one"]
    assert dataset.get("absent") is None and 3 not in dataset
    with pytest.raises(KeyError, match="no array 'absent' among .*'cube'") as caught:
        dataset["absent"]
    assert isinstance(caught.value, hs.NotFoundError)


def test_arrays_outlive_a_closed_dataset(store):
    with hs.open(store) as dataset:
        cube = dataset["cube"]
    with pytest.raises(ValueError, match="closed"):
        dataset["cube"]
    assert "closed" in repr(dataset)
    del dataset
    gc.collect()
    np.testing.assert_array_equal(cube, VALUES)


def test_an_array_describes_itself(cube):
    assert (cube.shape, cube.dims, cube.chunks) == ((4, 5, 6), ("t", "y", "x"), (2, 2, 4))
    assert (cube.dtype, cube.decoded_dtype, cube.nbytes, len(cube)) == ("i4", "f8", 480, 4)
    assert cube.attrs == {"scale_factor": 0.5, "nested": {"a": [1, None]}}


def test_reprs_read_nothing_and_escape_text(store):
    context = hs.Context(storage_options={"secret": "hunter2"}, memory="64MB")
    dataset = hs.open(store, context=context)
    before = context.stats()["requests"]
    assert "(t: 4, y: 5, x: 6)" in repr(dataset) and "sub" in repr(dataset)
    assert "(2, 2, 4)" in repr(dataset["cube"]) and "scale_factor" in dataset["cube"]._repr_html_()
    assert "&lt;b&gt;bold" in dataset._repr_html_() and "<b>" not in dataset._repr_html_()
    assert context.stats()["requests"] == before
    assert repr(context) == "hyperslab.Context(memory=64000000, storage_options=...)"


@pytest.mark.parametrize(
    "key",
    [
        np.s_[1, -2, 3],
        np.s_[1, 2, 3, ...],
        np.s_[::-1, None, ..., 5:0:-2],
        np.s_[3:1],
        np.s_[-1, ::-2],
        (),
        np.s_[:: 10**30],
        np.s_[[3, 0, 3], :, [1, -1, 2]],
        np.s_[:, [[0], [4]], [1, 2, 2]],
        np.s_[1, :, [5, 0]],
        np.s_[:, [1], ..., [2, 3]],
        np.s_[None, VALUES[..., 0] % 4 == 0],
        np.s_[[]],
        np.s_[:, True],
        np.s_[False],
        np.s_[np.uint8(2), np.array(1), range(3)],
    ],
    ids=str,
)
def test_keys_mean_what_they_do_in_numpy(cube, key):
    for got in cube[key], cube.vindex[key]:
        assert type(got) is type(VALUES[key])
        np.testing.assert_array_equal(got, VALUES[key], strict=True)


def test_outer_keys(cube):
    mask = np.array([True, False, False, True, True])
    wanted = VALUES[np.ix_([3, 0, 3], mask, [-1])]
    np.testing.assert_array_equal(cube.oindex[[3, 0, 3], mask, [-1]], wanted, strict=True)
    np.testing.assert_array_equal(cube.read(([3, 0, 3], mask, [-1])), wanted, strict=True)


@pytest.mark.parametrize(
    "key",
    [4, -5, [0, 4], 1.5, "a", 2**70, np.s_[0, 0, 0, 0], np.s_[..., ...], np.s_[::0], [True], [0.5],
     np.array([2**64 - 1], "u8"), np.s_[[0, 1], [0, 1, 2]], [[0], [1, 2]]],
    ids=str,
)  # fmt: skip
def test_bad_keys(cube, key):
    with pytest.raises(hs.SelectionError):
        cube[key]


def test_decoding(cube):
    wanted = np.where(VALUES == 7, np.nan, VALUES * 0.5)
    np.testing.assert_array_equal(cube.read(decode=True), wanted, strict=True)


def test_other_types(store):
    dataset = hs.open(store)
    words = dataset["words"]
    assert words.dtype == object and words[::-1].tolist() == [["", "long word"], ["a", "é"]]
    assert words[0, 1] == "é" and words[[1, 0], [1, 0]].tolist() == ["long word", "a"]
    assert words.submit(1).result().tolist() == ["", "long word"] and words[:0].shape == (0, 2)
    np.testing.assert_array_equal(dataset["when"][:], np.arange(3).astype("M8[s]"), strict=True)
    assert dataset["sub/one"][()] == 2.5 and dataset["sub/one"][...].shape == ()


@pytest.mark.parametrize(
    "view",
    [
        lambda base: base[:5, :6],
        lambda base: base[::2, 1::2],
        lambda base: base[:6, :5].T,
        lambda base: base[4::-1, :6],
        lambda base: base.view("u1")[:5, 1:25].view("i4"),
    ],
)
def test_reading_into_a_view_touches_nothing_else(cube, view):
    base, wanted = np.full((2, 10, 12), -1, "i4")
    out = view(base)
    view(wanted)[...] = VALUES[2]
    assert cube.read(2, out=out) is out
    np.testing.assert_array_equal(base, wanted)


@pytest.mark.parametrize(
    ("out", "complaint"),
    [
        (np.empty((6, 5), "i4"), "shape"),
        (np.empty((5, 6), "f4"), "type"),
        (np.empty((5, 6), ">i4"), "type"),
        (np.broadcast_to(np.int32(0), (5, 6)), "read-only"),
        (bytearray(120), "NumPy array"),
    ],
)
def test_a_wrong_out_is_refused(cube, out, complaint):
    with pytest.raises(hs.ArgumentError, match=complaint):
        cube.read(0, out=out)


def test_a_large_result_lives_as_long_as_its_views(store):
    big = hs.open(store, context=hs.Context(memory="64MB"))["big"]
    view = big[...][1, ::2]
    view[:] = 9
    others = [big[...] for _ in range(3)]
    assert (view == 9).all() and all((other == 3).all() for other in others)
    del big, others
    gc.collect()
    assert (view == 9).all()


def test_explain_prefetch_and_stats(store):
    context = hs.Context(memory="64MB")
    cube = hs.open(store, context=context)["cube"]
    assert cube.explain()["requests"] > cube.explain((0, 0, 0))["requests"] >= 1
    cube.prefetch(0, wait=True)
    before = context.stats()
    np.testing.assert_array_equal(cube[0], VALUES[0])
    after = context.stats()
    assert after["bytes_fetched"] == before["bytes_fetched"]
    assert after["tiers"]["memory"]["hits"] > before["tiers"]["memory"]["hits"]
    assert after["memory_limit"] == 64_000_000


@pytest.mark.parametrize(
    "options",
    [
        {"memory": -1},
        {"memory": "plenty"},
        {"memory": float("nan")},
        {"threads": 0},
        {"threads": 1.5},
        {"revalidate": "sometimes"},
        {"storage_options": {"token": object()}},
        {"storage_options": "anon"},
        {"retry_timeout": -1},
        {"credentials": {}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_wrong_context_options_are_named(options):
    with pytest.raises(hs.ArgumentError, match=next(iter(options))):
        hs.Context(**options)


@pytest.mark.parametrize("sources", [[], 3, [None], "a\0b", sys.stdin], ids=range(5))
def test_wrong_sources(sources):
    with pytest.raises(hs.ArgumentError):
        hs.open(sources)


def test_errors_are_also_built_in_ones(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.nc") as caught:
        hs.open(tmp_path / "absent.nc")
    assert isinstance(caught.value, hs.Error)
    (tmp_path / "page.nc").write_text("<html>Not found</html>")
    with pytest.raises(ValueError, match="page.nc") as caught:
        hs.open(tmp_path / "page.nc")
    assert isinstance(caught.value, hs.FormatError)


def test_the_module_runs_the_command(store):
    command = [sys.executable, "-m", "hyperslab", "info", store]
    assert "cube" in subprocess.check_output(command, text=True)


def test_misplaced_arguments_say_where_they_belong(tmp_path):
    path = tmp_path / "t.nc"
    xr.Dataset({"t": ("x", [1.0])}).to_netcdf(path)
    with pytest.raises(TypeError, match=r"Context\(memory="):
        hs.rechunk(path, tmp_path / "out.zarr", memory="1GB")
    with pytest.raises(TypeError, match=r"Context\(threads="):
        xr.open_dataset(path, engine="hyperslab", threads=2)
    with pytest.raises(hs.Error, match="open_mfdataset"):
        hs.Loader(hs.open(path), [])
