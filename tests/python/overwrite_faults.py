"""Stops an overwrite at each disk call or request in turn, and checks what it leaves.

That must be the old data or the new to hyperslab and zarr-python, and the same call must then leave
exactly the new store. Each sweep returns how often it found which.
"""

import collections
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import zarr
from zarr.core.buffer.cpu import Buffer

import buckets
import hyperslab as hs
from rechunk_cases import CLI

FOREIGN = {"README": b"mine", "raw/2020": b"1,2,3", "tas/notes.txt": b"kept"}
CHUNKS = {"time": 3}


def contents(version):
    """The second has other values, lacks an array, adds one, and has a chunk that is all fill."""
    tas = np.arange(12.0).reshape(6, 2) + version
    if version == 2:
        tas[3:] = 0
    arrays = {"tas": tas, "time": np.arange(6) * version, "height": np.array(version)}
    arrays["gone" if version == 1 else "added"] = np.ones(6)
    return version, {name: values.tolist() for name, values in arrays.items()}


def write_source(path, version, zarr_format=3):
    group = zarr.create_group(path, zarr_format=zarr_format, attributes={"version": version})
    for name, values in contents(version)[1].items():
        dims = ["time", "x"][: np.ndim(values)]
        named = {"attributes": {"_ARRAY_DIMENSIONS": dims}}
        named = named if zarr_format == 2 else {"dimension_names": dims}
        group.create_array(name, data=np.array(values), **named)
    return path


def files_of(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def lay_out(folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    for key, data in files.items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(data)


def read_by_zarr(store, **options):
    group = zarr.open_group(store, mode="r", **options)
    return group.attrs["version"], {name: a[...].tolist() for name, a in group.arrays()}


def read_by_hyperslab(url, context):
    dataset = hs.open(url, context=context)
    return dataset.attrs["version"], {name: a[...].tolist() for name, a in dataset.items()}


def version_in(files, url, context):
    """Checks every way of reading."""
    assert {key: files.get(key) for key in FOREIGN} == FOREIGN
    store = zarr.storage.MemoryStore({k: Buffer.from_bytes(v) for k, v in files.items()})
    found = read_by_zarr(store)
    assert found in (contents(1), contents(2))
    assert read_by_hyperslab(url, context) == found
    alone = zarr.open_array(store, path="tas", mode="r")[...].tolist()
    assert alone in (contents(1)[1]["tas"], contents(2)[1]["tas"])
    try:
        listed = read_by_zarr(store, use_consolidated=False)
    except ValueError:
        assert ".hyperslab-work/zarr.json" in files
    else:
        assert listed == found
    return ("old", "new")[found[0] - 1]


class Case:
    """An old store with some files of the user's in it, and the source that replaces it."""

    def __init__(self, folder, old_format, new_format):
        self.folder, self.zarr_format = folder, new_format
        self.source = write_source(folder / "source.zarr", 2)
        first = write_source(folder / "first.zarr", 1)
        hs.rechunk(first, folder / "old.zarr", chunks={"time": 2}, zarr_format=old_format)
        self.old = files_of(folder / "old.zarr") | FOREIGN
        hs.rechunk(self.source, folder / "new.zarr", chunks=CHUNKS, zarr_format=new_format)
        self.new = files_of(folder / "new.zarr") | FOREIGN

    def assert_new(self, files):
        assert sorted(files) == sorted(self.new)
        assert files | {".hyperslab-journal": 0} == self.new | {".hyperslab-journal": 0}


def state_of(files):
    """Leaves out what differs between two runs that got as far."""
    return frozenset(
        (key, data[16:24] if key.endswith("journal") else data)
        for key, data in files.items()
        if "-partial-" not in key and "/logs/" not in key and not key.endswith("/lock")
    )


def sweep_disk(case, kills, every=1):
    library, target = case.folder / "faults.so", case.folder / "out.zarr"
    source = Path(__file__).with_name("disk_faults.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    command = [CLI, "rechunk", case.source, "-o", target, "--overwrite", "--threads", "1"]
    command += ["--chunks", "time=3", "--zarr-format", str(case.zarr_format)]
    env = os.environ | {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {library}"}
    env |= {"FAULT_KILLS": "1"} if kills else {}
    counts, seen = collections.Counter(), {}
    for number in itertools.count(0, every):
        lay_out(target, case.old)
        done = subprocess.run(command, env=env | {"FAULT_AT": str(number)}, capture_output=True)
        files = files_of(target)
        if done.stdout != b"fault":
            case.assert_new(files)
            return counts
        assert done.returncode in ((-9,) if kills else (0, 1)), (number, done.stderr)
        state = state_of(files)
        if state not in seen:
            seen[state] = version_in(files, target, hs.Context(threads=1))
            subprocess.run(command, env=env | {"FAULT_AT": "-1"}, check=True)
            case.assert_new(files_of(target))
        assert done.returncode or seen[state] == "new"
        counts[seen[state]] += 1
    raise AssertionError


def sweep_bucket(case, bucket, kills, every=1):
    """To the bucket, a client that is killed is one whose later requests never come."""

    def files():
        return {key.removeprefix("o.zarr/"): data for key, data in bucket.objects.items()}

    def fill(files):
        bucket.objects = {f"o.zarr/{key}": data for key, data in files.items()}

    def overwrite(intercept=lambda request: None):
        bucket.intercept = intercept
        try:
            settings = {"chunks": CHUNKS, "zarr_format": case.zarr_format, "lease": 60}
            hs.rechunk(case.source, bucket.url, overwrite=True, context=context(), **settings)
        finally:
            bucket.intercept = lambda request: None

    def context():
        return hs.Context(storage_options=options, threads=1)

    def after_failing(number):
        fill(case.old)
        requests = itertools.count()
        try:
            overwrite(lambda request: (403, b"", {}) if next(requests) == number else None)
        except OSError:
            return files()
        assert version_in(files(), bucket.url, context()) == "new"
        return files()

    with buckets.serving(bucket) as options:
        fill(case.old)
        states = []
        overwrite(lambda request: states.append(files()))
        case.assert_new(files())
        counts, seen = collections.Counter(), {}
        for number in range(0, len(states), every):
            left = states[number] if kills else after_failing(number)
            state = state_of(left)
            if state not in seen:
                fill({key: data for key, data in left.items() if not key.endswith("/lock")})
                seen[state] = version_in(left, bucket.url, context())
                overwrite()
                case.assert_new(files())
            counts[seen[state]] += 1
    return counts
