"""What cannot be reached must not pass for chunks or files that were never written."""

import json
import threading

import pytest

import hyperslab as hs
from loopback import serving
from zarr_documents import shard, store, v2, v3, write

GRID = {"shape": [20, 10], "chunks": [1, 1]}
READS = {"waiting": lambda array: array[...], "background": lambda array: array.submit().result()}


@pytest.mark.parametrize("link", ["c", "c/1", "c/1/0"])
def test_a_broken_link_on_the_way_to_a_chunk(tmp_path, link):
    path = store(tmp_path, a=v3(shape=[2, 2], chunks=[1, 2])) / "a" / link
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(tmp_path / "unmounted")
    with pytest.raises(hs.StoreError, match=f"a/{link} is a broken symbolic link"):
        hs.open(tmp_path)["a"][1]


def test_a_sound_link_to_a_sparse_folder(tmp_path):
    write(store(tmp_path, a=v3(shape=[2, 2], chunks=[1, 2])), {"disk/0/0": b"\1\2"})
    (tmp_path / "a/c").symlink_to(tmp_path / "disk")
    assert hs.open(tmp_path)["a"][:].tolist() == [[1, 2], [0, 0]]


@pytest.mark.parametrize("pattern", ["*/out/a", "*/out/a*", "*/*/a", "*/out/**/a"])
@pytest.mark.parametrize("link", ["2001", "2001/out"])
@pytest.mark.parametrize("loops", [False, True])
def test_a_glob_skips_no_folder_that_it_cannot_enter(tmp_path, pattern, link, loops):
    write(store(tmp_path / "2000/out/a", t=v2()), {"../../../notes.txt": "not a folder"})
    assert list(hs.open(f"{tmp_path}/{pattern}")) == ["t"]
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / (link if loops else "unmounted"))
    with pytest.raises(hs.StoreError, match="2001.*symbolic link"):
        hs.open(f"{tmp_path}/{pattern}")


def objects(files, asked):
    def answer(request):
        asked.append(name := request.path.removeprefix("/a.zarr/"))
        if name not in files:
            return request.reply(404)
        content = files[name]
        return request.reply(
            200, content if isinstance(content, bytes) else json.dumps(content).encode()
        )

    return answer


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize(
    ("name", "array", "first"),
    [
        (".zarray", v2(), "0"),
        (".zarray", v2(dtype="|O", filters=[{"id": "vlen-utf8"}], fill_value="none"), "0"),
        ("zarr.json", v3(codecs=[shard()]), "c/0"),
    ],
)
def test_a_store_that_vanishes_after_a_chunk_was_absent(name, array, first, read):
    files, asked, gone = {name: array}, [], threading.Event()
    plain = objects(files, asked)

    def answer(request):
        if request.path.endswith("1"):
            assert gone.wait(60)
        plain(request)
        if request.path.endswith(name) and first in asked:
            files.clear()
            gone.set()

    with serving(answer) as url:
        opened = hs.open(f"{url}/a.zarr", context=hs.Context(threads=2))[""]
        with pytest.raises(hs.NotFoundError, match="a.zarr.*store is gone"):
            READS[read](opened)


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize(("chunks", "further"), [({"3.3": b"\7"}, 2), ({}, 202)])
def test_absent_chunks_cost_few_further_requests(chunks, further, read):
    asked = []
    with serving(objects({".zarray": v2(**GRID)} | chunks, asked)) as url:
        array = hs.open(f"{url}/a.zarr")[""]
        asked.clear()
        assert READS[read](array).sum() == 7 * len(chunks)
    assert len(asked) == 200 + further


@pytest.mark.parametrize("selection", [(5, 5), (slice(4, 6), slice(4, 8)), ...])
def test_undeclared_folders_on_a_web_server(selection):
    rows = range(1, 20) if selection is ... else [5]
    chunks = {f"{y}/{x}": b"\7" for y in rows for x in (range(10) if selection is ... else [5])}
    with serving(objects({".zarray": v2(**GRID)} | chunks, [])) as url:
        array = hs.open(f"{url}/a.zarr")[""]
        with pytest.raises(hs.FormatError, match="a.zarr.*dimension_separator"):
            array[selection]


def test_undeclared_folders_of_a_sparse_array_on_a_web_server():
    with serving(objects({".zarray": v2(**GRID), "17/3": b"\7"}, [])) as url:
        array = hs.open(f"{url}/a.zarr")[""]
        with pytest.raises(hs.FormatError, match="dimension_separator"):
            array[...]


def test_undeclared_folders_of_a_sparse_array_on_disk(tmp_path):
    array = hs.open(write(tmp_path, {".zarray": v2(**GRID), "17/3": b"\7"}))[""]
    with pytest.raises(hs.FormatError, match="dimension_separator"):
        array[...]


def test_undeclared_folders_of_a_sparse_array_in_a_cloud(tmp_path, cloud):
    array = v2(shape=[20, 2], chunks=[1, 1])
    files = {f"flat/{y}.0": b"\7" for y in range(20)} | {"nested/17/1": b"\7"}
    url = cloud.upload(write(store(tmp_path / "a.zarr", flat=array, nested=array), files))
    context = hs.Context(storage_options=cloud.storage_options)
    dataset = hs.open(url, context=context)
    before = context.stats()["requests"]
    assert dataset["flat"][3, 1] == 0
    # The chunk, the metadata beside it and after its absence, and one page.
    assert context.stats()["requests"] - before == 4
    with pytest.raises(hs.FormatError, match="nested.*dimension_separator"):
        dataset["nested"][...]
