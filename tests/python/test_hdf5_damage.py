"""Damaged and hostile HDF5 files end in an error that names the file and the cause."""

import re
import struct

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hdf5_tools import create, storage

TREE_PREFIX, CHUNK_KEY = 24, 24  # bytes, for one dimension


@pytest.fixture
def path(tmp_path):
    return tmp_path / "broken.h5"


def read_all(path):
    return [array[...] for array in hs.open(path).values()]


def assert_refused(path, cause):
    with pytest.raises(hs.FormatError, match=f"broken.h5.*{cause}"):
        read_all(path)


def patch(path, offset, form, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(form, data, offset, *values)
    path.write_bytes(data)


def chunk_tree(path):
    """Writes a tree of two levels and returns the addresses of its root and first leaf."""
    with create(path) as file:
        file.create_dataset("v", data=np.arange(400), chunks=(2,))
    data = path.read_bytes()
    root = data.index(b"TREE\x01\x01")
    return root, struct.unpack_from("<Q", data, root + TREE_PREFIX + CHUNK_KEY)[0]


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("kept", [8, 9, 20, 47, 600, -1])
def test_a_truncated_file_is_refused_at_opening(path, libver, kept):
    with create(path, libver) as file:
        file["v"] = np.arange(1000)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(hs.FormatError, match="broken.h5.*truncated"):
        hs.open(path)


@pytest.mark.parametrize(
    "signature",
    ["\x89HDF", "OHDR", "OCHK", "FRHP", "FHDB", "FHIB", "BTHD", "BTIN", "BTLF", "FAHD", "FADB"]
    + [f"EA{block}" for block in ("HD", "IB", "SB", "DB")],
)
def test_checksums_are_verified(path, signature):
    with create(path, "latest") as file:
        for name, limit in [("fixed", 600), ("extensible", None)]:
            file.create_dataset(name, data=np.arange(600), chunks=(2,), maxshape=(limit,))
        for number in range(60):
            file["fixed"].attrs[f"attribute {number}"] = number
        for number in range(6):
            file["extensible"].attrs[f"attribute {number}"] = np.arange(20)
    data = path.read_bytes()
    for found in re.finditer(signature.encode("latin-1"), data):
        patch(path, found.start() + 13, "B", data[found.start() + 13] ^ 1)
    assert_refused(path, "checksum")


def test_a_cyclic_tree(path):
    root, _ = chunk_tree(path)
    patch(path, root + TREE_PREFIX + CHUNK_KEY, "<Q", root)
    assert_refused(path, "cycle")


def test_a_node_with_two_parents(path):
    root, leaf = chunk_tree(path)
    patch(path, root + TREE_PREFIX + 2 * CHUNK_KEY + 8, "<Q", leaf)
    assert_refused(path, "twice")


@pytest.mark.parametrize(
    ("offset", "form", "value", "cause"),
    [
        (0, "4s", b"HTML", "signature"),
        (6, "<H", 60000, "malformed"),
        (TREE_PREFIX + 8, "<Q", 2, "out of order"),
        (TREE_PREFIX + 8, "<Q", 1, "off the grid"),
        (TREE_PREFIX + 8, "<Q", 1 << 40, "out of order"),
        (TREE_PREFIX, "<I", 1 << 31, "past the end"),
        (TREE_PREFIX + CHUNK_KEY, "<Q", (1 << 64) - 2, "past the end"),
    ],
)
def test_a_damaged_leaf(path, offset, form, value, cause):
    _, leaf = chunk_tree(path)
    patch(path, leaf + offset, form, value)
    assert_refused(path, cause)


def test_a_header_that_continues_in_itself(path):
    with create(path) as file:
        file["v"] = 1
        file.attrs["a"] = np.arange(10)
    data = path.read_bytes()
    message = data.index(struct.pack("<HHI", 16, 16, 0))
    patch(path, message + 8, "<QQ", message, 24)
    assert_refused(path, "cycle")


@pytest.mark.parametrize(("length", "cause"), [(1 << 40, "layout"), (1 << 63, "dataspace")])
def test_an_absurd_shape(path, length, cause):
    with create(path) as file:
        file["v"] = np.arange(777)
    patch(path, path.read_bytes().index(struct.pack("<QQ", 777, 777)), "<QQ", length, length)
    assert_refused(path, cause)


@pytest.mark.parametrize(("offset", "cause"), [(8, "past the end"), (24, "malformed")])
def test_a_damaged_string_heap(path, offset, cause):
    with create(path) as file:
        file["v"] = ["one", "two"]
    patch(path, path.read_bytes().index(b"GCOL") + offset, "<Q", 1 << 50)
    assert_refused(path, cause)


def test_a_file_that_its_writer_has_not_closed(path, tmp_path):
    with create(tmp_path / "open.h5", "latest") as file:
        file["v"] = [1]
        file.flush()
        path.write_bytes((tmp_path / "open.h5").read_bytes())
    assert_refused(path, "open for writing")


def test_filters_stack_to_the_limit(path):
    with create(path) as file:
        for count in (16, 17):
            plist = storage()
            for _ in range(count):
                plist.set_deflate(1)
            file.create_dataset(str(count), data=[1, 2, 3], chunks=(2,), dcpl=plist)
    dataset = hs.open(path)
    assert dataset["16"][...].tolist() == [1, 2, 3]
    with pytest.raises(hs.FormatError, match="more than 16 filters"):
        dataset["17"][...]


def test_no_flipped_bit_in_a_deflated_chunk_gives_a_wrong_value(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "a.nc"
    values = rng.normal(280, 5, (4, 60, 80)).round(1).astype("f4")
    with h5py.File(path, "w") as file:
        stored = file.create_dataset(
            "t", data=values, chunks=(2, 60, 80), compression=4, shuffle=True
        )
        chunks = [stored.id.get_chunk_info(n) for n in range(2)]
    good, context, noticed = path.read_bytes(), hs.Context(cache=0), 0
    for chunk in chunks * 500:
        damaged = bytearray(good)
        damaged[chunk.byte_offset + rng.integers(chunk.size)] ^= 1 << rng.integers(8)
        array = hs.open(bytes(damaged), context=context)["t"]
        for key in ..., np.s_[::2, 0, :5]:
            try:
                assert np.array_equal(array[key], values[key])
            except hs.FormatError:
                noticed += 1
    assert noticed > 1900
