"""Sources and targets that change during a rechunk or after it, and journals of version 1."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import buckets
import hyperslab as hs
from overwrite_faults import files_of, write_source
from rechunk_cases import CLI, assert_finished, assert_unopenable

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def target(tmp_path):
    return tmp_path / "out.zarr"


def plain_source(path, shape=(6,), chunks=(1,)):
    layout = {"chunks": chunks, "compressors": None, "dimension_names": ["x"]}
    return zarr.create_group(path).create_array("tas", shape=shape, dtype="u1", **layout)


def rewrite_keeping_time(path, data):
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_source_that_changes_in_mid_run_is_an_error(tmp_path, target):
    source = plain_source(tmp_path / "in.zarr")
    source[:] = 1

    def rewrite(done, total):
        if done == total:
            rewrite_keeping_time(tmp_path / "in.zarr/tas/c/2", b"\2")

    with pytest.raises(hs.ChangedError, match="a source changed"):
        hs.rechunk(tmp_path / "in.zarr", target, progress=rewrite)
    assert_unopenable(target)
    with pytest.warns(hs.EngineWarning, match="sources have changed; starting it again"):
        hs.rechunk(tmp_path / "in.zarr", target)
    assert_finished(target, [1, 1, 2, 1, 1, 1])


@pytest.mark.parametrize("chosen", [slice(3, 8), slice(7, 2, -2), [6, 2, 5]])
def test_only_selected_chunks_count_but_all_of_them(tmp_path, target, chosen):
    plain_source(tmp_path / "in.zarr", (10**12,), (2,))[:10] = 1
    hs.rechunk(tmp_path / "in.zarr", target, isel={"x": chosen})
    for unread in "04":
        (tmp_path / "in.zarr/tas/c" / unread).unlink()
    assert hs.rechunk(tmp_path / "in.zarr", target, isel={"x": chosen}).done_before
    for read in "123":
        rewrite_keeping_time(tmp_path / "in.zarr/tas/c" / read, b"\2\2")
        with pytest.raises(hs.ExistsError, match="sources have changed"):
            hs.rechunk(tmp_path / "in.zarr", target, isel={"x": chosen})
        hs.rechunk(tmp_path / "in.zarr", target, isel={"x": chosen}, overwrite=True)


def test_one_of_many_remote_chunks(tmp_path, target):
    plain_source(tmp_path / "in.zarr", (1100,))
    bucket = buckets.S3()
    bucket.objects = {f"o.zarr/{key}": data for key, data in files_of(tmp_path / "in.zarr").items()}
    with buckets.serving(bucket) as options:
        hs.rechunk(bucket.url, target, context=hs.Context(storage_options=options))
        bucket.objects["o.zarr/tas/c/10"] = b"\1"
        with pytest.raises(hs.ExistsError, match="sources have changed"):
            hs.rechunk(bucket.url, target, context=hs.Context(storage_options=options))


def test_a_file_behind_an_index(tmp_path, target):
    xr.Dataset({"tas": ("x", [1.0, 1])}).to_netcdf(tmp_path / "a.nc")
    hs.open(tmp_path / "a.nc").save(tmp_path / "a.slab")
    hs.rechunk(tmp_path / "a.slab", target)
    xr.Dataset({"tas": ("x", [2.0, 2])}).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(hs.ChangedError):
        hs.rechunk(tmp_path / "a.slab", target)


@pytest.mark.parametrize("indexed", [False, True])
def test_a_file_behind_references(tmp_path, target, indexed):
    array = {"zarr_format": 2, "shape": [3], "chunks": [1], "dtype": "|u1", "order": "C"}
    array |= {"compressor": None, "filters": None, "fill_value": 0}
    refs = {".zgroup": '{"zarr_format": 2}', "tas/.zarray": json.dumps(array)}
    for name in "012":
        (tmp_path / name).write_bytes(b"\1")
        refs[f"tas/{name}"] = [str(tmp_path / name), 0, 1]
    (source := tmp_path / "refs.json").write_text(json.dumps(refs))
    if indexed:
        hs.open(source).save(source := tmp_path / "refs.slab")
    hs.rechunk(source, target)
    rewrite_keeping_time(tmp_path / "1", b"\2")
    with pytest.raises((hs.ExistsError, hs.ChangedError), match="changed"):
        hs.rechunk(source, target)


def test_a_target_whose_values_were_edited_is_not_reused(tmp_path, target):
    source = write_source(tmp_path / "in.zarr", 1)
    hs.rechunk(source, target)
    os.utime(target / "tas/c/0/0", (0, (target / ".hyperslab-journal").stat().st_mtime + 1))
    with pytest.raises(hs.ExistsError, match="changed since"):
        hs.rechunk(source, target)
    with buckets.serving(bucket := buckets.S3()) as options:
        context = hs.Context(storage_options=options)
        hs.rechunk(source, bucket.url, context=context)
        assert hs.rechunk(source, bucket.url, context=context).done_before
        bucket.objects["o.zarr/tas/c/0/0"] = bucket.objects["o.zarr/time/c/0"]
        with pytest.raises(hs.ExistsError, match="changed since"):
            hs.rechunk(source, bucket.url, context=context)


@pytest.mark.parametrize(("zarr_format", "key"), [(2, "tas/1.0"), (3, "tas/c/1/0")])
def test_verify_tells_a_lost_chunk_from_one_of_fill(tmp_path, target, zarr_format, key):
    def verify(path=target):
        done = subprocess.run([CLI, "verify", path], capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    source = write_source(tmp_path / "in.zarr", 2)
    hs.rechunk(source, target, chunks={"time": 1}, zarr_format=zarr_format)
    assert verify()[0] == 0
    zarr.open_array(target / "added").resize((2,))
    zarr.consolidate_metadata(target)
    assert verify()[0] == 0
    (target / key).unlink()
    for status, text in verify(), verify(target / "tas"):
        assert (status, f"{key} is missing" in text) == (1, True), text


FORKS = """
import os, sys, hyperslab as hs
def fork(*progress):
    if not (child := os.fork()):
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0
with hs.rechunked(sys.argv[1], variables="tas", progress=fork) as ds:
    fork()
    print(float(ds.tas.sum()))
"""


def test_a_forked_child_leaves_the_rechunk_to_its_parent(tmp_path):
    command = [sys.executable, "-c", FORKS, write_source(tmp_path / "in.zarr", 1)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.stdout == "78.0\n", done.stderr


DIRECT = {"chunks": {"y": 40, "x": 750}}
STORED = {
    "direct": DIRECT,
    "append": {"chunks": {"y": -1, "x": 750}},
    "scratch": {"chunks": {"y": -1, "x": 10}, "shards": {"x": 20}},
    "clearing": DIRECT | {"overwrite": True},
    "finished": DIRECT,
}


@pytest.mark.filterwarnings("error::hyperslab.EngineWarning")
@pytest.mark.parametrize("name", STORED)
def test_targets_with_a_journal_of_version_1_resume(tmp_path, name):
    """The source is in a bucket so that its name and versions are the same everywhere."""
    shutil.unpack_archive(FIXTURES / "rechunks-1.tar.xz", tmp_path)
    bucket = buckets.S3()
    bucket.objects = {f"in.zarr/{key}": v for key, v in files_of(tmp_path / "in.zarr").items()}
    with buckets.serving(bucket) as options:
        context = hs.Context(storage_options=options)
        plan = hs.rechunk("s3://b/in.zarr", tmp_path / name, context=context, **STORED[name])
    share = plan.done_before / sum(each.bytes for each in plan.passes)
    assert share == {"scratch": 0.375, "clearing": 0, "finished": 1}.get(name, 0.3125)
    values = zarr.open_array(tmp_path / "in.zarr/tas")[...]
    assert_finished(tmp_path / name, values)
    assert np.array_equal(hs.open(tmp_path / name)["tas"][...], values)
    assert name != "clearing" or len(files_of(tmp_path / name / "tas" / "c")) == 32
