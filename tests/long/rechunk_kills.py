"""Kills `hyperslab rechunk` at random moments, and resumes each to the right result.

Usage: python tests/long/rechunk_kills.py [KILLS | steps]

Random kills seldom hit the short phases of clearing an old store and committing a new one. `steps`
has strace kill the command before each of their renames, removals and syncs in turn.
"""

import itertools
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import zarr

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from rechunk_cases import CLI, assert_finished, years

VARIANTS = [
    "--chunks time=-1,lat=16,lon=16 --compressor blosc-lz4 --zarr-format 2",
    "--chunks time=-1,lat=8,lon=8 --compressor zstd:1",
    "--chunks time=-1,lat=5,lon=5 --shards lon=20 --compressor blosc-lz4",
    "--chunks time=30,lat=32 --compressor none --zarr-format 2",
]


def opens(target):
    try:
        return zarr.open_group(target, mode="r")["tas"][...]
    except FileNotFoundError:
        return None


def main(kills):
    warnings.simplefilter("ignore")
    rng, seen = random.Random(0), Counter()
    with tempfile.TemporaryDirectory() as folder:
        paths, values = years(Path(folder))
        target, seconds = Path(folder, "out.zarr"), 1.0
        while seen.total() < kills:
            command = [CLI, "rechunk", *paths, "-o", target, "--memory", "6MB", "--overwrite"]
            command += rng.choice(VARIANTS).split()
            if rng.random() < 0.7:  # else the kill may come while the last result is being removed
                shutil.rmtree(target, ignore_errors=True)
            process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
            time.sleep(rng.uniform(0, seconds))
            process.send_signal(signal.SIGKILL if rng.random() < 0.85 else signal.SIGINT)
            if process.wait() == 0:
                seconds *= 0.7
                continue
            seconds *= 1.08
            found = opens(target)
            assert found is None or np.array_equal(found, values)
            journal = target / ".hyperslab-journal"
            phase = journal.read_bytes()[16] if journal.exists() else 0
            seen[["untouched", "clearing", "writing", "committing", "done"][phase]] += 1
            subprocess.run(command, check=True)
            assert_finished(target, values)
    print(f"{seen.total()} kills, each resumed to the right result: {dict(seen)}")


def steps():
    warnings.simplefilter("ignore")
    kills = 0
    with tempfile.TemporaryDirectory() as folder:
        paths, values = years(Path(folder), (400, 400), 32, 64)
        target = Path(folder, "out.zarr")
        command = [CLI, "rechunk", *paths, "-o", target, "--memory", "5MB", "--overwrite"]
        command += ["--chunks", "time=-1,lat=32,lon=32"]
        command += ["--compressor", "blosc-lz4", "--zarr-format", "2"]
        subprocess.run(command, check=True)
        for call in ("rename", "unlink", "syncfs"):
            for number in itertools.count(1):
                rule = f"inject={call}:signal=KILL:when={number}"
                tracer = ["strace", "-qqq", "-o", "/dev/null", "-e", f"trace={call}", "-e", rule]
                if subprocess.run(tracer + command, check=False).returncode == 0:
                    break
                kills += 1
                found = opens(target)
                assert found is None or np.array_equal(found, values)
                subprocess.run(command, check=True)
                assert_finished(target, values)
    print(f"{kills} kills between steps, each resumed to the right result")


if __name__ == "__main__":
    steps() if sys.argv[1:] == ["steps"] else main(int(sys.argv[1]) if sys.argv[1:] else 50)
