"""Readers in processes of their own, which share a cache tier while it and they are abused."""

import contextlib
import itertools
import json
import random
import select
import subprocess
import sys
import time
import warnings
import zlib
from dataclasses import dataclass

import numpy as np

import hyperslab as hs

SHAPE, CHUNKS = (96, 128, 256), (6, 64, 128)
DATA_BYTES = int(np.prod(SHAPE)) * 4
SETTLING = 0.1  # seconds after which a new local file is cached
PATIENCE = 120  # seconds without a read after which a reader counts as hung


def values(edition=0):
    return np.random.default_rng(edition).integers(0, 4096, SHAPE).astype("f4")


def write_chunk(store, index, data):
    box = tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, CHUNKS, strict=True))
    (store / ".".join(map(str, index))).write_bytes(zlib.compress(data[box].tobytes(), 1))


def write_store(store):
    """Returns the stored size of the chunks."""
    store.mkdir()
    data = values()
    for index in np.ndindex(*np.floor_divide(SHAPE, CHUNKS)):
        write_chunk(store, index, data)
    size = sum(file.stat().st_size for file in store.iterdir())
    layout = {"zarr_format": 2, "shape": SHAPE, "chunks": CHUNKS, "dtype": "<f4", "order": "C"}
    coding = {"compressor": {"id": "zlib", "level": 1}, "filters": None, "fill_value": None}
    (store / ".zarray").write_text(json.dumps(layout | coding))
    return size


@contextlib.contextmanager
def memcached_on(port, home):
    from servers import running

    with running(["memcached", "-u", "root", "-l", "127.0.0.1", "-p", port], port, home):
        yield f"127.0.0.1:{port}"


def read_jobs(source, options, seed, count):
    """The reader's process. It starts on a line of input, and prints a dot for each right read."""
    warnings.simplefilter("ignore")
    array = hs.open(source, context=hs.Context(memory="64MB", threads=2, **options))[""]
    right, rng = values(), random.Random(seed)
    print(".", end="", flush=True)
    sys.stdin.readline()
    for _ in itertools.count() if count is None else range(count):
        start = rng.randrange(SHAPE[0])
        key = np.s_[start : start + rng.randint(1, 4), rng.randrange(SHAPE[1]) :]
        if rng.random() < 0.3:
            key = np.s_[start : start + 12, rng.randrange(SHAPE[1]), rng.randrange(SHAPE[2])]
        assert np.array_equal(array[key], right[key]), f"wrong values at {key}"
        print(".", end="", flush=True)


def start_reader(source, options, seed, count=None):
    command = [sys.executable, __file__, json.dumps([str(source), options, seed, count])]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def progress(reader):
    """Waits for the reader's dots, and returns how many there were."""
    assert select.select([reader.stdout], [], [], PATIENCE)[0], "a reader hangs"
    dots = reader.stdout.read(1 << 20)
    assert dots, "a reader failed"
    return len(dots)


def end(reader):
    reader.kill()
    reader.communicate()


@dataclass
class Tally:
    reads: int = 0
    kills: int = 0
    damaged: int = 0
    most_bytes: int = 0


def damage(folder, rng):
    """Truncates or garbles a few files, the ledger among them, and returns how many."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    chosen = rng.sample(files, min(3, len(files)))
    for file in chosen:
        with contextlib.suppress(FileNotFoundError), file.open("r+b") as opened:
            size = opened.seek(0, 2)
            opened.seek(rng.randint(0, size))
            if rng.random() < 0.5:
                opened.truncate()
            else:
                opened.write(rng.randbytes(min(size - opened.tell(), rng.choice([1, 5000]))))
    return len(chosen)


def folder_bytes(folder):
    """The size of files that were all there at one moment, although the folder keeps changing."""

    def look():
        found = {}
        for file in folder.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                about = file.stat()
                if file.is_file():
                    found[file, about.st_ino] = about.st_size
        return found

    before, after = look(), look()
    return sum(min(size, after.get(file, 0)) for file, size in before.items())


def run(source, options, *, readers, turns, each_turn):
    """Calls each_turn(turn, rng, tally) for each of `turns`, and kills a reader at every tenth."""
    rng, tally, seeds = random.Random(0), Tally(), itertools.count()

    def started():
        reader = start_reader(source, options, next(seeds))
        reader.stdin.write(b"\n")
        return reader

    running = [started() for _ in range(readers)]
    try:
        for turns_taken, turn in enumerate(turns):
            each_turn(turn, rng, tally)
            pipes = [reader.stdout for reader in running]
            which = pipes.index(rng.choice(select.select(pipes, [], [], PATIENCE)[0] or pipes))
            tally.reads += progress(running[which])
            time.sleep(rng.random() * 0.02)
            if turns_taken % 10 == 9:
                assert running[which].poll() is None, "a reader failed"
                end(running[which])
                running[which] = started()
                tally.kills += 1
        for reader in running:
            tally.reads += progress(reader) + progress(reader)
    finally:
        for reader in running:
            end(reader)
    return tally


def abuse_directory(source, folder, *, readers, turns):
    limit = DATA_BYTES // 4

    def each_turn(turn, rng, tally):
        tally.damaged += damage(folder, rng)
        tally.most_bytes = max(tally.most_bytes, folder_bytes(folder))
        assert tally.most_bytes <= limit

    options = {"cache": 0, "cache_dir": str(folder), "cache_dir_size": limit}
    return run(source, options, readers=readers, turns=turns, each_turn=each_turn)


def abuse_memcached(source, home, *, readers, turns, restart_at):
    from servers import free_port

    port, restarts = free_port(), [restart_at]
    with contextlib.ExitStack() as server:

        def each_turn(turn, rng, tally):
            if restarts and turn >= restarts[0]:
                restarts.clear()
                server.close()
                server.enter_context(memcached_on(port, home))

        address = server.enter_context(memcached_on(port, home))
        options = {"cache": 0, "memcached": address, "lease_timeout": 1}
        return run(source, options, readers=readers, turns=turns, each_turn=each_turn)


if __name__ == "__main__":
    read_jobs(*json.loads(sys.argv[1]))
