"""A target is complete or does not open, and nothing else is harmed."""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import hyperslab as hs
from rechunk_cases import (
    CLI,
    METHODS,
    assert_finished,
    assert_unopenable,
    kill_at,
    small,
    snapshot,
    stop_at,
    years,
)

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
FEW = {"isel": {"time": slice(9)}}


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return years(tmp_path_factory.mktemp("years"))


@pytest.fixture
def target(tmp_path):
    return tmp_path / "out [é].zarr"


def empty_store(path, shape, chunks):
    """Metadata alone is enough to plan on."""
    zarr.create_array(path, shape=shape, chunks=chunks, dtype="f4", dimension_names="tyx")
    return path


@pytest.mark.parametrize("method", METHODS)
def test_a_killed_rechunk_resumes_without_redoing_its_work(series, target, method):
    paths, values = series
    kill_at(0.3, paths, target, **METHODS[method])
    assert_unopenable(target)
    stop_at(0.6, paths, target, **METHODS[method])
    assert_unopenable(target)
    context = small()
    plan = hs.rechunk(paths, target, context=context, **METHODS[method])
    assert plan.done_before >= 0.6 * sum(each.bytes for each in plan.passes)
    assert context.stats()["bytes_decoded"] < 0.42 * values.nbytes
    assert_finished(target, values)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_what_a_power_cut_loses_is_redone(series, target, method, seed):
    paths, values = series
    stop_at([0.4, 0.7, 1][seed], paths, target, **METHODS[method])
    rng = random.Random(seed)
    for path in sorted(p for p in target.rglob("*") if p.is_file()):
        data, fate = path.read_bytes(), rng.random()
        if path.name == ".hyperslab-journal" or fate > 0.3:
            continue
        page = rng.randrange(len(data) // 4096 + 1) * 4096
        hole = data[:page] + bytes(len(data[page : page + 4096])) + data[page + 4096 :]
        path.write_bytes(hole if fate < 0.2 else data[:page])
        if fate < 0.05:
            path.unlink()
    hs.rechunk(paths, target, context=small(), **METHODS[method])
    assert_finished(target, values)


@pytest.mark.parametrize("method", METHODS)
def test_a_write_that_fails_can_be_resumed(series, target, method):
    paths, values = series
    options = METHODS[method]
    chunks = ",".join(f"{dim}={size}" for dim, size in options["chunks"].items())
    command = [CLI, "rechunk", *paths, "-o", target, "--chunks", chunks, "--memory", "6MB"]
    command += ["--compressor", options["compressor"]]

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    failed = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert (failed.returncode, "cannot write" in failed.stderr) == (1, True)
    assert_unopenable(target)
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert_finished(target, values)


def test_resuming_with_another_budget(series, target):
    paths, values = series
    stop_at(0.6, paths, target, **METHODS["scratch"])
    assert hs.rechunk(paths, target, **METHODS["scratch"]).done_before > 0
    assert_finished(target, values)
    stop_at(0.1, paths, target, hs.Context(), overwrite=True, **METHODS["scratch"])
    with pytest.warns(hs.EngineWarning, match="larger memory budget; starting it again"):
        hs.rechunk(paths, target, context=small(), **METHODS["scratch"])
    assert_finished(target, values)


def test_scratch_is_a_few_files_in_a_folder_of_its_own(series, target, tmp_path):
    paths, values = series
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    (scratch / "mine").touch()
    stop_at(0.6, paths, target, scratch=scratch, **METHODS["scratch"])
    files = [p for p in scratch.rglob("*") if p.is_file()]
    plan = hs.rechunk(paths, target, scratch=scratch, context=small(), **METHODS["scratch"])
    assert 1 < len(files) <= plan.passes[0].tasks < plan.passes[1].reads / 3
    assert os.listdir(scratch) == ["mine"]
    assert_finished(target, values)


def test_a_finished_target_is_reused_only_for_the_same_rechunk(series, target):
    paths, values = series
    hs.rechunk(paths, target, **FEW)
    before = snapshot(target)
    hs.rechunk(paths[::-1], f"{target}/", context=small(), **FEW)
    for other in ({"chunks": {"time": 2}}, {"compressor": "gzip"}, {"zarr_format": 2}):
        with pytest.raises(FileExistsError, match="other options"):
            hs.rechunk(paths, target, **FEW, **other)
    assert snapshot(target) == before
    hs.rechunk(paths, target, isel={"time": slice(3)}, zarr_format=2, overwrite=True)
    assert_finished(target, values[:3])
    assert not (target / "tas" / "c").exists()
    xr.Dataset({"more": 1}).to_zarr(target, mode="a")
    with pytest.raises(FileExistsError, match="changed since"):
        hs.rechunk(paths, target, isel={"time": slice(3)}, zarr_format=2)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_finished_target_that_lost_a_chunk_is_not_reused(series, target, zarr_format):
    paths, values = series
    options = {"chunks": {"time": 3}, "zarr_format": zarr_format, **FEW}
    hs.rechunk(paths, target, **options)
    (target / "README").touch()
    (target / "tas" / ".DS_Store").touch()
    assert hs.rechunk(paths, target, **options).done_before > 0
    next(p for p in (target / "tas").rglob("[0-9]*") if p.is_file()).unlink()
    with pytest.raises(FileExistsError, match="changed since"):
        hs.rechunk(paths, target, **options)
    hs.rechunk(paths, target, overwrite=True, **options)
    assert_finished(target, values[:9])


def test_a_leftover_journal_gives_no_right_to_a_folder(series, target):
    paths, values = series
    hs.rechunk(paths, target, **FEW)
    subprocess.run("rm -r * && echo precious > thesis.tex", shell=True, cwd=target, check=True)
    with pytest.raises(FileExistsError, match="never replaced"):
        hs.rechunk(paths, target, overwrite=True, **FEW)
    (target / "thesis.tex").unlink()
    hs.rechunk(paths, target, **FEW)
    assert_finished(target, values[:9])


def test_a_target_emptied_after_its_metadata_failed_starts_again(series, target):
    paths, values = series

    def obstruct(done, total):
        (target / "tas" / "zarr.json").mkdir(parents=True, exist_ok=True)

    with pytest.raises(OSError, match=r"zarr\.json"):
        hs.rechunk(paths, target, progress=obstruct, **FEW)
    subprocess.run("rm -r *", shell=True, cwd=target, check=True)
    hs.rechunk(paths, target, **FEW)
    assert_finished(target, values[:9])


def test_a_store_written_over_an_unfinished_target_is_not_resumed(series, target):
    paths, values = series
    stop_at(0.3, paths, target, **METHODS["direct"])
    zarr.open_group(target).create_array("theirs", data=np.ones(3))
    before = snapshot(target)
    with pytest.raises(FileExistsError, match="it is a Zarr store"):
        hs.rechunk(paths, target, context=small(), **METHODS["direct"])
    assert snapshot(target) == before
    hs.rechunk(paths, target, context=small(), overwrite=True, **METHODS["direct"])
    assert_finished(target, values)


def test_overwrite_spares_an_array_that_the_source_links_to(tmp_path, target):
    array = zarr.open_group(target).create_array("tas", data=np.arange(1.0, 5))
    zarr.open_group(tmp_path / "view.zarr")
    (tmp_path / "view.zarr" / "tas").symlink_to(target / "tas")
    with pytest.raises(FileExistsError, match="holds the source"):
        hs.rechunk(tmp_path / "view.zarr", target, overwrite=True)
    assert array[...].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_rewritten_source_chunk_is_noticed(tmp_path, target, zarr_format):
    group = zarr.open_group(tmp_path / "in.zarr", zarr_format=zarr_format)
    source = group.create_array("tas", data=np.ones((4, 6)), chunks=(1, 2))
    hs.rechunk(tmp_path / "in.zarr", target)
    source[2, 3] = 5
    with pytest.raises(FileExistsError, match="sources have changed"):
        hs.rechunk(tmp_path / "in.zarr", target)
    hs.rechunk(tmp_path / "in.zarr", target, overwrite=True)
    assert_finished(target, source[...])


def test_a_rewritten_source_file_is_noticed(tmp_path, target):
    paths, _ = years(tmp_path, (2, 2), 3, 3)
    hs.rechunk(paths, target)
    os.utime(paths[1], (1, 1))
    with pytest.raises(FileExistsError):
        hs.rechunk(paths, target)


def test_overwrite_removes_only_a_zarr_store_and_never_a_source(series, tmp_path):
    paths, values = series
    store, notes = tmp_path / "in.zarr", tmp_path / "notes"
    hs.rechunk(paths, store, **FEW)
    shutil.copy(paths[0], store / "within.nc")
    (tmp_path / "link").symlink_to(store)
    notes.mkdir()
    (notes / "thesis.tex").write_text("precious")
    before = snapshot(tmp_path)
    for source, target in [
        (paths, notes),
        (paths, notes / "thesis.tex"),
        (store, store),
        (store, tmp_path / "link"),
        (tmp_path / "link", store),
        (store, store / "tas"),
        (store / "tas", store),
        (store / "within.nc", store),
    ]:
        with pytest.raises(FileExistsError):
            hs.rechunk(source, target, overwrite=True)
    assert snapshot(tmp_path) == before

    foreign = tmp_path / "foreign.zarr"
    zarr.open_group(foreign).create_array("old", data=np.ones(3))
    (foreign / "outside").symlink_to(notes)
    with pytest.raises(FileExistsError, match="it is a Zarr store"):
        hs.rechunk(paths, foreign, **FEW)
    hs.rechunk(paths, foreign, overwrite=True, **FEW)
    assert_finished(foreign, values[:9])
    assert not (foreign / "old").exists()
    assert (notes / "thesis.tex").exists()


def test_one_writer_has_a_target_at_a_time(series, target):
    paths, values = series
    refusals = []

    def intrude(done, total):
        if refusals:
            return
        with pytest.raises(FileExistsError, match="another rechunk is writing"):
            hs.rechunk(paths, target, **FEW)
        command = [CLI, "rechunk", *paths, "-o", target, "--overwrite"]
        refusals.append(subprocess.run(command, capture_output=True, text=True).stderr)

    hs.rechunk(paths, target, progress=intrude, **FEW)
    assert "another rechunk is writing" in refusals[0]
    assert_finished(target, values[:9])


def test_a_small_budget_is_refused_with_one_that_does(series, target):
    paths, values = series
    options = {"chunks": {"time": -1, "lat": 25}, "shards": {"lon": -1}, "compressor": "zstd:1"}
    with pytest.raises(MemoryError, match="needs a memory budget of") as refusal:
        hs.rechunk(paths, target, context=small(), **options)
    assert not target.exists()
    enough = re.search("budget of (.*),", str(refusal.value))[1]
    hs.rechunk(paths, target, context=hs.Context(memory=enough, threads=2), **options)
    assert_finished(target, values)


def test_a_small_disk_is_refused_with_the_amount(tmp_path, target):
    source = empty_store(tmp_path / "in.zarr", (200_000, 10_000, 10_000), (4000, 10_000, 100))
    options = {"compressor": "zstd", "context": hs.Context(memory="256GB")}
    with pytest.raises(OSError, match="needs 80 TB free for scratch"):
        hs.rechunk(source, target, chunks={"t": -1, "y": 1, "x": 10_000}, **options)
    assert not target.exists()


def test_a_dry_run_gives_the_plan_and_writes_nothing(tmp_path, target):
    source = empty_store(tmp_path / "in.zarr", (360_000, 721, 1440), (1, 721, 1440))
    context = hs.Context(memory="48GB", threads=16)
    plan = hs.rechunk(source, target, chunks={"t": -1}, workers=100, dry_run=True, context=context)
    assert plan.bytes == plan.scratch == plan.passes[0].bytes_read == 360_000 * 721 * 1440 * 4
    assert 8 << 20 < 4 * np.prod(plan.arrays[""].chunks) <= 16 << 20
    assert plan.memory <= 48e9
    assert min(each.tasks for each in plan.passes) >= 100
    assert "scratch  1.5 TB" in str(plan)
    assert not target.exists()


def test_rechunked_removes_its_store(series, tmp_path, target, monkeypatch):
    paths, values = series
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with hs.rechunked(paths, variables="tas", contiguous="time", **FEW) as ds:
        assert ds.tas.chunks[0] == (9,)
        assert np.array_equal(ds.tas, values[:9])
    with pytest.raises(ZeroDivisionError), hs.rechunked(paths, target=target, **FEW):
        raise ZeroDivisionError
    with pytest.raises(ZeroDivisionError), hs.rechunked(paths, progress=lambda *_: 1 / 0):
        pytest.fail("the block was entered")
    with pytest.raises(ValueError, match="no dimension"), hs.rechunked(paths, contiguous="t"):
        pytest.fail("the block was entered")
    assert not list(Path(tmp_path).iterdir())
    with hs.rechunked(paths, target=target, keep=True, **FEW):
        pass
    with pytest.raises(FileExistsError), hs.rechunked(paths, target=target):
        pytest.fail("the block was entered")
    assert_finished(target, values[:9])


def test_rechunked_leaves_a_store_that_it_only_reused(series, target):
    paths, values = series
    hs.rechunk(paths, target, **FEW)
    with hs.rechunked(paths, target=target, keep=True, **FEW) as ds:
        assert np.array_equal(ds.tas, values[:9])
    assert_finished(target, values[:9])
    with hs.rechunked(paths, target=target, **FEW):
        pass
    assert_finished(target, values[:9])
