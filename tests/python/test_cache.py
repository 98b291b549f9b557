"""The cache tiers, as a user of the package sees them."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numcodecs
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import cache_chaos as chaos
import hyperslab as hs
from servers import free_port

TIERS = ["memory", "directory", "memcached"]


@pytest.fixture
def store(tmp_path):
    chaos.write_store(tmp_path / "data.zarr")
    return tmp_path / "data.zarr"


@pytest.fixture
def options(tier, tmp_path):
    """Context options for the tiers named, and no other."""
    chosen = {"cache": "48MB" if "memory" in tier else 0}
    if "directory" in tier:
        chosen["cache_dir"] = str(tmp_path / "shared cache")
    if "memcached" in tier:
        with chaos.memcached_on(free_port(), tmp_path) as address:
            yield chosen | {"memcached": address}
    else:
        yield chosen


def chunk_bytes_served(server):
    return sum(size for path, (_, size) in server.traffic().items() if path[-1].isdigit())


def stored_size(store):
    return sum(file.stat().st_size for file in store.glob("[0-9]*"))


@pytest.mark.parametrize("tier", [*TIERS, "+".join(TIERS)])
def test_a_local_rewrite_is_seen_by_the_next_read(store, options):
    context = hs.Context(**options)
    array = hs.open(store, context=context)[""]
    for edition in range(3):
        data = chaos.values(edition)
        chaos.write_chunk(store, (0, 0, 0), data)
        assert_array_equal(array[1, :64, :128], data[1, :64, :128])
        time.sleep(chaos.SETTLING)
        assert_array_equal(array[2, :64, :128], data[2, :64, :128])
        decoded = context.stats()["bytes_decoded"]
        assert_array_equal(array[4, :64, :128], data[4, :64, :128])
        assert context.stats()["bytes_decoded"] == decoded
    (store / "0.0.0").unlink()
    assert not array[1, :64, :128].any()


@pytest.mark.parametrize("same_context", [True, False])
@pytest.mark.parametrize("tier", [*TIERS, "+".join(TIERS)])
def test_a_remote_rewrite_is_seen_after_reopening(store, options, serve, same_context):
    url, context = f"{serve(store.parent).url}/{store.name}", hs.Context(**options)
    for edition in range(3):
        data = chaos.values(edition)
        chaos.write_chunk(store, (0, 0, 0), data)
        context = context if same_context else hs.Context(**options)
        array = hs.open(url, context=context)[""]
        assert_array_equal(array[1, :64, :128], data[1, :64, :128])
        requests = context.stats()["requests"]
        assert_array_equal(array[4, :64, :128], data[4, :64, :128])
        assert context.stats()["requests"] == requests


@pytest.mark.parametrize("tier", TIERS)
def test_revalidating_fetches_no_data_and_can_be_skipped(store, options, serve, tier):
    server = serve(store.parent)
    for revalidate in ["open", "never"]:
        context = hs.Context(revalidate=revalidate, **options)
        hs.open(f"{server.url}/{store.name}", context=context)[""].prefetch(np.s_[:6], wait=True)
        array = hs.open(f"{server.url}/{store.name}", context=context)[""]
        server.traffic()
        assert_array_equal(array[2], chaos.values()[2])
        traffic = server.traffic().values()
        assert len(traffic) == (4 if revalidate == "open" else 0)
        assert all(requests == 1 and size <= 1 for requests, size in traffic)


@pytest.mark.parametrize("tier", TIERS)
def test_threads_fetch_each_chunk_once(store, options, serve, tier):
    server, context = serve(store.parent, latency=0.005), hs.Context(**options)
    array, right = hs.open(f"{server.url}/{store.name}", context=context)[""], chaos.values()
    keys = [slice(start, start + 4) for start in np.random.default_rng(0).permutation(93)]
    with ThreadPoolExecutor(8) as pool:
        for key, got in zip(keys, pool.map(array.__getitem__, keys), strict=True):
            assert_array_equal(got, right[key])
    assert chunk_bytes_served(server) <= 1.05 * stored_size(store)
    stats = context.stats()
    assert stats["bytes_decoded"] <= 1.05 * chaos.DATA_BYTES
    assert stats["tiers"][tier]["hits"] == stats["cache_hits"] > 0


@pytest.mark.parametrize("tier", ["directory", "memcached", "memory+directory+memcached"])
def test_processes_fetch_each_chunk_once(store, options, serve):
    server = serve(store.parent, latency=0.02)
    url = f"{server.url}/{store.name}"
    readers = [chaos.start_reader(url, options, seed % 2, count=60) for seed in range(4)]
    for reader in readers:
        chaos.progress(reader)
    for reader in readers:
        reader.stdin.write(b"\n")
    for reader in readers:
        assert reader.communicate()[0] == b"." * 60
    assert 0.9 <= chunk_bytes_served(server) / stored_size(store) <= 1.05


@pytest.mark.parametrize("codec", ["blosc", "zstd", "sharded"])
@pytest.mark.parametrize("tier", ["directory", "memcached"])
def test_parts_of_cached_chunks_are_right(tmp_path, options, codec):
    """A shared tier copies only what a selection touches, of chunks both small and large."""
    rng = np.random.default_rng(0)
    data = rng.integers(0, 999, (20, 400, 400)).astype("f4")
    layout = {
        "blosc": {"chunks": data.shape, "compressors": zarr.codecs.BloscCodec(cname="lz4")},
        "zstd": {"chunks": (7, 300, 150)},
        "sharded": {"chunks": (5, 200, 200), "shards": (10, 400, 400)},
    }[codec]
    zarr.create_array(tmp_path / "a.zarr", data=data, **layout)
    context = hs.Context(**options)
    array = hs.open(tmp_path / "a.zarr", context=context)[""]
    for _ in range(40):
        key = tuple(slice(*rng.integers(0, n, 2), rng.choice([1, 1, 7, -1])) for n in data.shape)
        assert_array_equal(array[key], data[key])
        points = tuple(rng.integers(0, n, 3) for n in data.shape)
        assert_array_equal(array.vindex[points], data[points])
    assert context.stats()["cache_hits"] > 0


@pytest.mark.parametrize(
    ("width", "rows"), [(3, 40_000), (1001, 1200), (1001, 9000)], ids=["small", "large", "streamed"]
)
@pytest.mark.parametrize("tier", ["directory", "memcached"])
def test_parts_of_cached_chunks_whose_items_straddle_pieces(tmp_path, options, serve, width, rows):
    rng = np.random.default_rng(0)
    data = rng.integers(65, 69, rows * width, "u1").view(f"S{width}")
    zarr.create_array(tmp_path / "a.zarr", data=data, chunks=data.shape, zarr_format=2)
    context = hs.Context(**options)
    array = hs.open(f"{serve(tmp_path).url}/a.zarr", context=context)[""]
    assert_array_equal(array[:], data)
    for _ in range(20):
        key = slice(*sorted(rng.integers(0, rows, 2)), rng.choice([1, 50]))
        assert_array_equal(array[key], data[key])
    assert context.stats()["cache_hits"] >= 20


def test_what_another_context_fetched_after_the_opening_is_not_asked_about(store, tmp_path, serve):
    server = serve(store.parent)
    options = {"cache": 0, "cache_dir": tmp_path / "cache"}
    ours, theirs = (
        hs.open(f"{server.url}/{store.name}", context=hs.Context(**options))[""] for _ in "ab"
    )
    ours[0, 0, 0]
    theirs[6:]
    server.traffic()
    assert_array_equal(ours[6:], chaos.values()[6:])
    assert_array_equal(ours[6:, 1, 2], chaos.values()[6:, 1, 2])
    assert not server.traffic()


@pytest.fixture
def warm(store, tmp_path):
    time.sleep(chaos.SETTLING)
    context = hs.Context(cache=0, cache_dir=tmp_path / "cache")
    array = hs.open(store, context=context)[""]
    array[:]
    return array, context, sorted(tmp_path.glob("cache/*/*.unit"))


def test_a_series_from_the_directory_touches_only_its_lines(warm):
    array, context, _ = warm
    before = context.stats()
    assert_array_equal(array[:, 70, 9], chaos.values()[:, 70, 9])
    after = context.stats()
    assert after["bytes_decoded"] == before["bytes_decoded"]
    served = after["tiers"]["directory"]["bytes"] - before["tiers"]["directory"]["bytes"]
    assert served == 128 * chaos.SHAPE[0]


def test_a_mapped_entry_that_was_replaced_is_let_go(store, serve, tmp_path):
    url = f"{serve(store.parent).url}/{store.name}"
    options = {"cache": 0, "cache_dir": tmp_path / "cache", "revalidate": "never"}
    ours, theirs = (hs.open(url, context=hs.Context(**options))[""] for _ in range(2))
    theirs[:]
    assert_array_equal(ours[:5, 3, 9], chaos.values()[:5, 3, 9])
    chaos.write_chunk(store, (0, 0, 0), chaos.values(1))
    for entry in tmp_path.glob("cache/*/*.unit"):
        entry.unlink()
    theirs[:]
    time.sleep(1.1)  # a mapping looks at its file once a second
    assert_array_equal(ours[:5, 3, 9], chaos.values(1)[:5, 3, 9])


@pytest.mark.parametrize("damage", ["truncated", "garbled", "swapped", "removed", "first release"])
def test_damage_to_a_mapped_entry_gives_no_wrong_value(warm, damage):
    array, context, entries = warm
    right = chaos.values()
    assert_array_equal(array[:, ::64, ::128], right[:, ::64, ::128])
    contents = [entry.read_bytes() for entry in entries]
    for entry, other in zip(entries, contents[::-1], strict=True):
        with entry.open("r+b") as file:
            if damage in ("truncated", "first release"):
                file.truncate(4096 + (100 if damage == "truncated" else 4 * np.prod(chaos.CHUNKS)))
            elif damage == "removed":
                entry.unlink()
            else:
                file.seek(4096)
                file.write(other[4096:] if damage == "swapped" else b"\x55")
    decoded = context.stats()["bytes_decoded"]
    assert_array_equal(array[:, ::64, ::128], right[:, ::64, ::128])
    if damage != "removed":
        assert (context.stats()["bytes_decoded"] == decoded) == (damage == "first release")


def test_an_evicted_entry_frees_its_space_although_it_is_mapped(warm, tmp_path):
    array, _, entries = warm
    array[:, ::64, ::128]
    with entries[0].open("rb") as held:
        subprocess.run(
            [sys.executable, "-m", "hyperslab", "cache", "clear", tmp_path / "cache"], check=True
        )
        assert os.fstat(held.fileno()).st_size == 0
    assert_array_equal(array[:, 3, 4], chaos.values()[:, 3, 4])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("tier", TIERS)
def test_parent_and_child_both_work_after_a_fork(store, options):
    context = hs.Context(**options)
    array, right = hs.open(store, context=context)[""], chaos.values()
    time.sleep(chaos.SETTLING)
    array[:6]
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if np.array_equal(array[:12], right[:12]) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    misses = context.stats()["cache_misses"]
    assert_array_equal(array[:6], right[:6])
    assert context.stats()["cache_misses"] == misses


def test_a_memcached_that_is_down_costs_one_warning(store):
    script = (
        "import sys, hyperslab as hs; context = hs.Context(cache=0, memcached=sys.argv[2]);"
        "print(hs.open(sys.argv[1], context=context)[''][...].sum(dtype='f8'))"
    )
    command = [sys.executable, "-c", script, store, f"127.0.0.1:{free_port()}"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert float(done.stdout) == chaos.values().sum(dtype="f8")
    assert done.stderr.count("is passed over") == 1


def test_kills_and_damage_in_a_small_directory(store, tmp_path):
    tally = chaos.abuse_directory(store, tmp_path / "cache", readers=3, turns=range(50))
    assert tally.kills > 0
    assert tally.damaged > 0
    assert tally.most_bytes > chaos.DATA_BYTES // 10


def test_kills_and_a_restart_of_memcached(store, tmp_path):
    assert (
        chaos.abuse_memcached(store, tmp_path, readers=3, turns=range(40), restart_at=20).kills > 0
    )


@pytest.mark.parametrize("tier", TIERS)
def test_a_stream_that_proves_corrupt_leaves_nothing_cached(tmp_path, options, serve):
    values = np.random.default_rng(0).integers(0, 256, 9_000_000, "u1")
    stored_as = {"chunks": values.shape, "zarr_format": 2, "compressors": numcodecs.Zlib(0)}
    zarr.create_array(tmp_path / "a", data=values, **stored_as)
    chunk = tmp_path / "a" / "0"
    before = chunk.stat()

    def flip():  # as a network would, under the same version
        with chunk.open("r+b") as file:
            os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, 1000)[0] ^ 1]), 1000)
        os.utime(chunk, ns=(before.st_atime_ns, before.st_mtime_ns))

    array = hs.open(f"{serve(tmp_path).url}/a", context=hs.Context(**options))[""]
    flip()
    with pytest.raises(hs.FormatError, match="checksum"):
        array[...]
    flip()
    assert_array_equal(array[...], values)
