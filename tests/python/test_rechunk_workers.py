"""Rechunks that many processes share, remote ones, and what the user sees meanwhile."""

import contextlib
import io
import multiprocessing
import os
import pty
import shutil
import signal
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import adlfs
import numpy as np
import pytest
import s3fs
import xarray as xr
from distributed import Client, LocalCluster

import hyperslab as hs
from rechunk_cases import (
    CLI,
    METHODS,
    assert_finished,
    assert_unopenable,
    kill_at,
    small,
    stop_at,
    years,
)

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
SCRATCH = METHODS["scratch"]


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return years(tmp_path_factory.mktemp("years"))


def processes():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("pool", [processes, lambda: ThreadPoolExecutor(3)])
def test_an_executor_does_the_work_and_can_resume(series, tmp_path, monkeypatch, pool):
    paths, values = series
    seen = []
    with pool() as executor:
        executor.submit(int).result()
        monkeypatch.chdir(tmp_path)
        stop_at(0.3, paths, "out.zarr", executor=executor, **SCRATCH)
        assert_unopenable("out.zarr")
        context = small()
        options = {"executor": executor, "context": context, **SCRATCH}
        plan = hs.rechunk(paths, "out.zarr", progress=lambda *at: seen.append(at), **options)
    assert seen == sorted(seen)
    assert 0 < plan.done_before == seen[0][0] < seen[-1][0] == seen[-1][1]
    assert pool is not processes or context.stats()["bytes_written"] < 50_000
    assert_finished("out.zarr", values)


def test_chunks_removed_from_an_unfinished_target_are_written_again(series, tmp_path):
    paths, values = series
    target = tmp_path / "out.zarr"
    with ThreadPoolExecutor(2) as executor:
        options = {"executor": executor, **METHODS["direct"]}
        stop_at(0.5, paths, target, **options)
        shutil.rmtree(target / "tas")
        hs.rechunk(paths, target, context=small(), **options)
    assert_finished(target, values)


def test_a_dask_cluster_outlives_a_killed_worker(series, tmp_path):
    paths, values = series
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        LocalCluster(**settings, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        victims = list(client.run(os.getpid).values())[:1]

        def progress(done, total):
            if done > total / 8 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        options = {"executor": client, "progress": progress, "context": small(), **SCRATCH}
        hs.rechunk(paths, tmp_path / "out.zarr", **options)
    assert not victims
    assert_finished(tmp_path / "out.zarr", values)


def test_shares_of_a_pass_from_the_command_line(series, tmp_path):
    paths, values = series
    target = tmp_path / "out.zarr"
    command = [CLI, "rechunk", *paths, "-o", target, "--chunks", "time=-1,lat=8,lon=8"]
    command += ["--memory", "6MB", "--compressor", "zstd:1", "--workers", "3"]

    def run(*more):
        done = subprocess.run([*command, *map(str, more)], capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert "passes   2\n" in run("--dry-run")[1]
    assert "no rechunk has been begun" in run("--pass", 1, "--share", 0)[1]
    assert run("--pass", 1, "--share", 3)[0] == 2
    assert not target.exists()
    assert run("--prepare")[0] == 0
    assert "other sources or options" in run("--pass", 1, "--share", 0, "--dtype", "f8")[1]
    assert run("--pass", 1, "--share", 0) == (0, "")
    assert "of pass 1 are not finished" in run("--pass", 2, "--share", 0)[1]
    for number, share in [(1, 1), (1, 2), (1, 2), (2, 0), (2, 2), (3, 0)]:
        assert run("--pass", number, "--share", share) == (0, "")
    assert_unopenable(target)
    assert run() == (0, "")  # with the share that never ran
    assert_finished(target, values)
    assert run("--pass", 2, "--share", 1) == (0, "")


@pytest.mark.parametrize(
    ("service", "layout"), [("s3", {"zarr_format": 2}), ("azure", {"shards": {"lat": 20}})]
)
def test_a_killed_remote_rechunk_resumes(series, request, tmp_path, service, layout):
    paths, values = series
    remote = request.getfixturevalue(service)
    stored = {"storage_options": remote.storage_options}
    target = f"{remote.url}/out.zarr"
    options = {"chunks": {"time": -1, "lat": 10, "lon": 10}, "compressor": "zstd:1", "lease": 0.4}
    options |= layout | {"variables": "tas", "scratch": str(tmp_path)}
    kill_at(0.6, paths, target, stored, **options)
    with pytest.raises(hs.Error):
        hs.open(target, context=small(**stored))
    plan = hs.rechunk(paths, target, context=small(**stored), **options)
    assert plan.done_before >= 0.6 * sum(each.bytes for each in plan.passes)
    assert np.array_equal(xr.open_zarr(target, chunks=None, **stored).tas, values)


def test_remote_scratch(series, azure, tmp_path):
    paths, values = series
    context = hs.Context(memory="3.5MB", threads=1, storage_options=azure.storage_options)
    options = {
        "chunks": {"time": -1, "lat": 8, "lon": 8},
        "scratch": azure.url,
        "compressor": "none",
    }
    stop_at(0.6, paths, tmp_path / "out.zarr", context, **options)
    files = adlfs.AzureBlobFileSystem(**azure.storage_options, use_listings_cache=False)
    assert files.find(azure.url)
    assert hs.rechunk(paths, tmp_path / "out.zarr", context=context, **options).done_before
    assert files.find(azure.url) == []
    assert_finished(tmp_path / "out.zarr", values)


def test_a_remote_target_has_one_writer_and_can_be_replaced(series, s3):
    paths, values = series
    context = small(storage_options=s3.storage_options)
    files = s3fs.S3FileSystem(**s3.storage_options, use_listings_cache=False)
    target, refused = f"{s3.url}/out.zarr", []
    options = {"context": context, "lease": 2, "variables": "lat"}

    def intrude(done, total):
        if not refused:
            with pytest.raises(FileExistsError, match="another rechunk is writing") as refusal:
                hs.rechunk(paths, target, **options)
            refused.append(refusal)

    hs.rechunk(paths, target, progress=intrude, **options)
    with hs.rechunked(
        paths, target=target, overwrite=True, isel={"time": 4}, context=context
    ) as ds:
        assert np.array_equal(ds.tas, values[4])
    assert refused
    assert files.find(s3.url) == []


def test_a_bar_on_a_terminal_and_silence_in_a_pipe(series, tmp_path, capsys):
    options = {"context": small(), **METHODS["direct"]}
    hs.rechunk(series[0], tmp_path / "silent.zarr", **options)
    assert capsys.readouterr() == ("", "")
    hs.rechunk(series[0], tmp_path / "shown.zarr", progress=True, **options)
    shown = [capsys.readouterr().err]

    ours, theirs = pty.openpty()
    subprocess.run([CLI, "rechunk", *series[0], "-o", tmp_path / "a"], stderr=theirs, check=True)
    os.close(theirs)
    shown.append("")
    with contextlib.suppress(OSError):  # the end of a terminal
        while data := os.read(ours, 4096):
            shown[1] += data.decode()
    os.close(ours)
    for text in shown:
        assert "100%" in text
        assert "MB/s  0:00:00 left" in text


def test_a_bar_in_a_notebook(series, tmp_path):
    stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    with contextlib.redirect_stderr(stream):
        hs.rechunk(series[0], tmp_path / "silent.zarr", progress=False)
        assert stream.getvalue() == ""
        hs.rechunk(series[0], tmp_path / "shown.zarr")
    *_, last = stream.getvalue().split("\r")
    assert last.startswith(f"[{'#' * 30}] 100%")
    assert stream.getvalue().count("\n") == 1 and last.endswith("\n")
