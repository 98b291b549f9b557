"""Paths that cannot be followed must not pass for chunks or files that were never written."""

import pytest

import hyperslab as hs
from zarr_documents import store, v2, v3, write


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
