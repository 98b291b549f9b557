"""Each limit of the HDF5 parser, under a memory cap."""

import json
import os
import struct

import h5py
import pytest

from command import run
from hdf5_tools import create, set_property, storage

CAP = ["--data=300000000"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


def refusal(path, limits=CAP):
    return run("info", path, code=1, limits=limits).stderr


def test_metadata_out_of_proportion(path):
    """Forty groups, each linked twice from the one before, have a trillion names."""
    with create(path) as file:
        group = file
        for _ in range(40):
            group["b"] = group.create_group("a")
            group = group["a"]
    assert "the limit of 32 MiB plus 16 times the file's size" in refusal(path)


def test_metadata_that_is_too_large_is_not_read(path):
    create(path).close()
    data = bytearray(path.read_bytes())
    struct.pack_into("<Q", data, data.index(b"HEAP") + 8, 1 << 30)
    path.write_bytes(data)
    os.truncate(path, 2 << 30)
    assert "or of 1 GiB" in refusal(path)


def test_too_many_chunks_are_refused_before_any_is_listed(path):
    with create(path) as file:
        plist = storage(early=True)
        plist.set_chunk((1,))
        set_property("chunk_opts", plist, 2)  # an implicit index, in a header without a checksum
        h5py.h5d.create(file.id, b"v", h5py.h5t.STD_U8LE, h5py.h5s.create_simple((777,)), plist)
    shapes = (struct.pack("<QQ", length, length) for length in (777, 100_000_001))
    path.write_bytes(path.read_bytes().replace(*shapes))
    os.truncate(path, 101_000_000)
    done = run("read", path, "--var", "v", "--isel", "phony_dim_0=0", code=1, limits=CAP)
    assert "the limit of 100000000 chunks" in done.stderr


def test_soft_links_chain_to_the_limit(path):
    with create(path) as file:
        file["0"] = 1
        for number in range(1, 18):
            file[str(number)] = h5py.SoftLink(str(number - 1))
    listed = json.loads(run("info", "--json", path, limits=CAP).stdout)["arrays"]
    assert sorted(map(int, listed)) == list(range(17))


def test_groups_nest_to_the_limit(path):
    with create(path) as file:
        file["g/" * 64 + "v"] = 1
    assert "g/" * 64 + "v" in run("info", path, limits=CAP).stdout
    with h5py.File(path, "a") as file:
        file.create_group("g/" * 64 + "g")
    assert "the limit of 64" in refusal(path)


@pytest.mark.parametrize("member", ["array", "group"])
def test_too_many_members(path, member):
    """A thousand names for a group that has a thousand names for one member."""
    with create(path) as file:
        group = file.create_group("0")
        made = group.create_group("0") if member == "group" else group.create_dataset("0", data=1)
        for name in map(str, range(1, 1000)):
            file[name], group[name] = group, made
    os.truncate(path, 64 << 20)  # which earns it the room for that much metadata
    assert "the limit of 1000000 groups and variables" in refusal(path)


@pytest.mark.parametrize("shape", [(2**60 + 1, 1), (2**40, 2**40)])
def test_an_array_that_is_too_large(path, shape):
    with create(path) as file:
        file.create_dataset("v", shape, "u1", chunks=(1, 1))
    assert "2^60 bytes" in refusal(path)


def test_an_element_that_is_too_large(path):
    with create(path) as file:
        for size in 2**24, 2**24 + 1:
            file.create_dataset(str(size), (0,), f"S{size}")
    assert run("info", path, limits=CAP).stdout.count("elements over 16 MiB") == 1
