"""An overwrite leaves the old store or the new one, whole, and touches nothing else."""

import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

import buckets
import hyperslab as hs
from overwrite_faults import (
    Case,
    contents,
    files_of,
    lay_out,
    read_by_hyperslab,
    read_by_zarr,
    sweep_bucket,
    sweep_disk,
    write_source,
)
from rechunk_cases import METHODS, assert_finished, kill_at, small, stop_at, years

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")


@pytest.fixture
def target(tmp_path):
    return write_source(tmp_path / "out.zarr", 1)


@pytest.fixture
def source(tmp_path):
    return write_source(tmp_path / "source.zarr", 2)


# tests/long/overwrite_sweep.py tries every call, between all formats.
@pytest.mark.parametrize(("formats", "kills"), [((3, 3), True), ((2, 2), False)])
def test_a_fault_at_any_disk_call_leaves_a_whole_store(tmp_path, formats, kills):
    assert set(sweep_disk(Case(tmp_path, *formats), kills, every=13)) == {"old", "new"}


@pytest.mark.parametrize(("formats", "kills"), [((3, 3), False), ((2, 2), True)])
def test_a_fault_at_any_request_leaves_a_whole_store(tmp_path, formats, kills):
    counts = sweep_bucket(Case(tmp_path, *formats), buckets.S3(), kills, every=13)
    assert set(counts) == {"old", "new"}


@pytest.mark.parametrize("kind", [buckets.Azure, buckets.Gcs])
def test_real_folders_and_cached_objects_leave_nothing_old(tmp_path, kind):
    bucket = kind()
    bucket.public = True
    with buckets.serving(bucket) as options:
        for run, version in enumerate([2, 1, 2]):
            source = write_source(tmp_path / f"{run}.zarr", version)
            context = hs.Context(storage_options=options)
            hs.rechunk(source, bucket.url, chunks={"time": 3}, overwrite=True, context=context)
        bucket.public = False
        assert read_by_hyperslab(bucket.url, hs.Context(storage_options=options)) == contents(2)
    assert not [name for name in getattr(bucket, "folders", ()) if "gone" in name]


def test_a_dead_writers_lease_is_taken_where_if_match_takes_no_quotes(source):
    bucket = buckets.S3()
    bucket.objects["o.zarr/.hyperslab-work/lock"] = b"0000000000000001 100 0\n"
    with buckets.serving(bucket) as options:
        hs.rechunk(source, bucket.url, context=hs.Context(storage_options=options))
        assert read_by_hyperslab(bucket.url, hs.Context(storage_options=options)) == contents(2)


def test_an_overwrite_in_each_cloud(cloud, source, target):
    url, context = cloud.upload(target), hs.Context(storage_options=cloud.storage_options)
    hs.rechunk(source, url, chunks={"time": 3}, overwrite=True, context=context)
    assert read_by_hyperslab(url, context) == contents(2)


def test_an_abandoned_overwrite_leaves_no_chunk_in_a_bucket(tmp_path):
    case, bucket = Case(tmp_path, 3, 3), buckets.S3()
    bucket.objects = {f"o.zarr/{key}": data for key, data in case.old.items()}
    with buckets.serving(bucket) as options:
        context = hs.Context(storage_options=options)
        stop_at(1, tmp_path / "first.zarr", bucket.url, context, chunks={"time": 1}, overwrite=True)
        hs.rechunk(case.source, bucket.url, chunks={"time": 3}, overwrite=True, context=context)
    case.assert_new({key.removeprefix("o.zarr/"): data for key, data in bucket.objects.items()})


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return years(tmp_path_factory.mktemp("years"))


@pytest.mark.parametrize("method", METHODS)
def test_a_killed_overwrite_resumes_beside_the_old_store(series, target, method):
    paths, values = series
    before = files_of(target)
    kill_at(0.6, paths, target, overwrite=True, **METHODS[method])
    assert {k: v for k, v in files_of(target).items() if ".hyperslab-work" not in k} == before
    assert hs.rechunk(paths, target, context=small(), overwrite=True, **METHODS[method]).done_before
    assert_finished(target, values)


def test_workers_share_an_overwrite(source, target):
    with ThreadPoolExecutor(2) as executor:
        hs.rechunk(source, target, chunks={"time": 1}, overwrite=True, executor=executor)
    assert read_by_zarr(target) == contents(2)


def test_the_folder_and_what_is_not_zarrs_stay(tmp_path, source, target):
    write_source(target / "backup" / "copy.zarr", 1)
    for name in "2020", "gone/7", "gone/c/README":
        (target / name).write_text("mine")
    (target / "empty").mkdir()
    (target / "linked").symlink_to(write_source(tmp_path / "other.zarr", 1) / "time")
    (link := tmp_path / "link").symlink_to(target)
    target.chmod(0o2750)
    before = target.stat()
    hs.rechunk(source, link, overwrite=True)
    assert link.is_symlink() and (target / "empty").is_dir()
    assert (target.stat().st_ino, stat.S_IMODE(target.stat().st_mode)) == (before.st_ino, 0o2750)
    assert read_by_zarr(link, use_consolidated=False) == contents(2)
    assert files_of(target / "gone") == {"7": b"mine", "c/README": b"mine"}
    assert (target / "2020").exists()
    for store in target / "backup" / "copy.zarr", tmp_path / "other.zarr":
        assert read_by_zarr(store) == contents(1)


@pytest.mark.parametrize(("name", "zarr_format"), [("added", 3), ("added/0", 2)])
def test_a_file_in_the_way_is_named(source, target, name, zarr_format):
    before = files_of(target) | {name: b"mine"}
    lay_out(target, before)
    with pytest.raises(hs.ExistsError, match=f"{name} is in the way"):
        hs.rechunk(source, target, zarr_format=zarr_format, overwrite=True)
    assert files_of(target) == before


def test_a_damaged_store_can_be_replaced(source, target):
    (target / "zarr.json").write_text("{")
    (target / "gone" / "zarr.json").write_text("")
    hs.rechunk(source, target, overwrite=True)
    assert read_by_zarr(target, use_consolidated=False) == contents(2)
    assert not (target / "gone").exists()


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_an_array_and_a_group_replace_each_other(source, target, zarr_format):
    hs.rechunk(source / "time", target, zarr_format=zarr_format, overwrite=True)
    hs.rechunk(source / "tas", target, zarr_format=zarr_format, overwrite=True)
    assert zarr.open_array(target)[...].tolist() == contents(2)[1]["tas"]
    assert len(files_of(target)) == {2: 4, 3: 3}[zarr_format]
    hs.rechunk(source, target, zarr_format=zarr_format, overwrite=True)
    assert read_by_zarr(target, use_consolidated=False) == contents(2)


def test_an_old_array_with_no_chunks_does_not_show_the_new_ones(tmp_path, source):
    zarr.create_group(tmp_path / "old").create_array("time", shape=(6,), dtype="i8")
    bucket = buckets.S3()
    bucket.objects = {f"o.zarr/{key}": data for key, data in files_of(tmp_path / "old").items()}
    with buckets.serving(bucket) as options:
        stop_at(1, source, bucket.url, hs.Context(storage_options=options), overwrite=True)
        old = hs.open(bucket.url, context=hs.Context(storage_options=options))
        assert not old["time"][...].any()


def test_a_swap_whose_chunks_were_removed_is_not_finished(source, target):
    def obstruct(done, total):
        (target / "added" / "zarr.json").mkdir(parents=True, exist_ok=True)

    with pytest.raises(OSError, match="the same call will finish"):
        hs.rechunk(source, target, overwrite=True, progress=obstruct)
    assert read_by_zarr(target) == contents(2)
    shutil.rmtree(target / "added")
    hs.rechunk(source, target, overwrite=True)
    assert read_by_zarr(target, use_consolidated=False) == contents(2)


def test_rechunked_removes_only_what_it_wrote(tmp_path, source, target):
    before = files_of(target)
    failing = {"target": target, "overwrite": True, "progress": lambda done, all: 1 / (all - done)}
    with pytest.raises(ZeroDivisionError), hs.rechunked(source, **failing):
        pytest.fail("the block was entered")
    assert files_of(target) == before
    (given := tmp_path / "given").mkdir()
    with hs.rechunked(source, target=given, variables="tas") as ds:
        assert np.array_equal(ds.tas, contents(2)[1]["tas"])
        (given / "tas" / "plot.png").write_bytes(b"mine")
    assert files_of(given) == {"tas/plot.png": b"mine"}
