"""Bringing an index file up to date without opening the files that it knows."""

import os
import time
from pathlib import Path

import pytest
import xarray as xr

import hyperslab as hs
from command import run
from series import weather, write_series

WEATHER = weather(48)


def series(folder, data=WEATHER):
    paths = write_series(folder, data, steps=8)
    time.sleep(0.02)  # a file that is younger than the clock's tick may yet change unseen
    return paths


def update(sources, index):
    """Returns how many bytes that took."""
    context = hs.Context()
    hs.open(sources, reuse_index=index, context=context).save(index)
    return context.stats()["bytes_fetched"]


def loaded(source):
    return hs.open_mfdataset(source, context=hs.Context()).load()


@pytest.mark.parametrize(
    "steps",
    [[[0, 1], [0, 1, 2], [0, 1, 2, 3]], [[2, 3], [1, 2, 3], [0, 1]], [[0], [0, 5], [5, 3, 4], [4]]],
)
def test_an_update_equals_a_new_index(tmp_path, steps):
    paths, index = series(tmp_path), tmp_path / "all.slab"
    for chosen in steps:
        sources = [paths[number] for number in chosen]
        update(sources, index)
        xr.testing.assert_identical(loaded(index), loaded(sources))


def test_files_in_a_bucket(tmp_path, cloud):
    paths = series(tmp_path)
    context = hs.Context(storage_options=cloud.storage_options)
    urls, index = [cloud.upload(Path(path)) for path in paths], tmp_path / "all.slab"
    hs.open(urls[:3], context=context).save(index)
    hs.open(urls[1:], reuse_index=index, context=context).save(index)
    data = hs.open_mfdataset(index, context=context)
    xr.testing.assert_identical(data.load(), WEATHER.isel(time=slice(8, None)))


def test_old_files_are_not_read(tmp_path):
    paths, index = series(tmp_path), tmp_path / "all.slab"
    hs.open(paths[:5]).save(index)
    own = update(paths[:5], index)
    assert own <= 3 * index.stat().st_size
    assert update(paths, index) - own < 8 * os.path.getsize(paths[5])
    xr.testing.assert_identical(loaded(index), WEATHER)


def test_a_changed_file_is_taken_in(tmp_path):
    paths, index = series(tmp_path), tmp_path / "all.slab"
    run("index", tmp_path / "*.nc", "-o", index, "--update")
    changed = WEATHER.copy(deep=True)
    changed.pressure[16:24] += 1
    (tmp_path / "new").mkdir()
    os.replace(series(tmp_path / "new", changed)[2], paths[2])
    run("index", tmp_path / "*.nc", "-o", index, "--update")
    xr.testing.assert_identical(loaded(index), changed)


def test_a_new_file_that_disagrees_leaves_the_index(tmp_path):
    paths, index = series(tmp_path), tmp_path / "all.slab"
    update(paths[:3], index)
    before = index.read_bytes()
    (tmp_path / "new").mkdir()
    other = series(tmp_path / "new", WEATHER.assign(orography=WEATHER.orography + 1))[3]
    with pytest.raises(hs.CombineError, match="orography"):
        update([*paths[:3], other], index)
    assert index.read_bytes() == before


def test_an_index_is_extended_in_place(tmp_path):
    paths, index = series(tmp_path), tmp_path / "all.slab"
    run("index", *paths[:5], "-o", index)
    run("index", index, paths[5], "-o", index)
    xr.testing.assert_identical(loaded(index), WEATHER)
