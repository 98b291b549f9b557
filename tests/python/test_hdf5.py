"""Plain HDF5 files, against h5py."""

import pickle

import h5py
import hdf5plugin
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hyperslab as hs
from hdf5_tools import (
    LIBVERS,
    assert_reads_as_h5py,
    create,
    open_with_cache_image,
    random_values,
    storage,
)

NUMBERS = ["i1", "u1", "<i2", ">u2", ">i4", "<u4", "<i8", ">u8", "f2", "<f4", ">f4", "<f8", ">f8"]
TYPES = [*NUMBERS, "?", "<c8", ">c16", "S1", "S5", h5py.string_dtype()]
FILTERS = [
    {},
    {"compression": "gzip"},
    {"compression": "gzip", "shuffle": True, "fletcher32": True},
    {"compression": "lzf", "shuffle": True},
    {"fletcher32": True},
    {**hdf5plugin.Zstd(), "shuffle": True},
    dict(hdf5plugin.Blosc("lz4")),
    dict(hdf5plugin.Blosc("zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE)),
    dict(hdf5plugin.BZip2()),
    dict(hdf5plugin.LZ4()),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.h5"


def pick(rng, options):
    return options[rng.integers(len(options))]


def add_attributes(rng, target):
    for number in rng.permutation(pick(rng, [0, 1, 3, 12])):
        dtype, shape = pick(rng, TYPES), pick(rng, [(), (1,), (4,), (2, 3)])
        target.attrs.create(f"ä{number}", random_values(rng, dtype, shape), dtype=dtype)


def add_dataset(rng, group, name):
    dtype = np.dtype(pick(rng, TYPES))
    shape = tuple(rng.integers(1, 9, rng.integers(4)).tolist())
    options = {"dcpl": storage(compact=True)} if rng.random() < 0.15 and len(shape) < 3 else {}
    if shape and not options and rng.random() < 0.8:
        options["chunks"] = tuple(int(rng.integers(1, length + 1)) for length in shape)
        options["maxshape"] = tuple(pick(rng, [n, n, n + 7, None]) for n in shape)
        options["dcpl"] = storage(early=rng.random() < 0.2)
        options |= pick(rng, FILTERS[:2] if dtype.kind == "O" else FILTERS)
    if rng.random() < 0.5 and dtype.kind != "S":
        options["fillvalue"] = random_values(rng, dtype, ())[()]
    made = group.create_dataset(name, shape, dtype, **options)
    for _ in range(rng.integers(4)):
        box = tuple(slice(rng.integers(n // 2 + 1), rng.integers(n // 2, n) + 1) for n in shape)
        made[box] = random_values(rng, dtype, np.empty(shape)[box].shape)
    if made.chunks and dtype.kind != "O" and rng.random() < 0.3:
        made.resize([rng.integers((limit or 12) + 1) for limit in made.maxshape])
    add_attributes(rng, made)


@pytest.mark.parametrize("seed", range(48))
def test_random_files(path, seed):
    rng = np.random.default_rng(seed)
    options = {
        # With short lengths, libhdf5 cannot read back its newer indexes.
        "sizes": pick(rng, [None, None, (4, 8), (4, 4) if seed % 4 < 2 else None]),
        "shared": rng.random() < 0.25,
        "k": pick(rng, [None, 2]),
        "ordered": rng.random() < 0.5,
        "user": pick(rng, [0, 0, 512, 4096]),
    }
    with create(path, LIBVERS[seed % len(LIBVERS)], **options) as file:
        groups = [file]
        for number in rng.permutation(14):
            parent = pick(rng, [file, *groups])
            if rng.random() < 0.15:
                groups.append(parent.create_group(f"g{number}"))
            else:
                add_dataset(rng, parent, f"v{number} ü")
        for group in groups:
            add_attributes(rng, group)
    assert_reads_as_h5py(hs.open(path), path)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(
    ("libver", "shape", "maxshape", "signature"),
    [
        ("earliest", (70, 70), None, b"TREE"),
        ("v110", (70, 70), (71, 75), b"FADB"),
        ("latest", (70, 70), (75, None), b"EASB"),
        ("v110", (300_000, 2), (None, 2), b"EASB"),  # far enough for paged blocks
        ("latest", (110, 110), (None, None), b"BTIN"),
    ],
)
def test_large_chunk_indexes(path, libver, shape, maxshape, signature, compression):
    with create(path, libver) as file:
        options = {"chunks": (1, 1), "maxshape": maxshape, "compression": compression}
        made = file.create_dataset("v", shape, "i4", fillvalue=-1, **options)
        values = np.full(shape, -1, "i4")
        for rows in (slice(-20, None), slice(shape[0] // 2, shape[0] // 2 + 2), slice(0, 15)):
            made[rows] = values[rows] = np.arange(values.size).reshape(shape)[rows]
    assert signature in path.read_bytes()
    dataset = pickle.loads(pickle.dumps(hs.open(path)))
    assert_array_equal(dataset["v"][...], values)


@pytest.mark.parametrize("maxshape", [None, (9, 20), (None, 10), (None, None)])
@pytest.mark.parametrize("chunks", [(3, 4), (7, 5), (7, 10)])
def test_edge_chunks_that_skip_filters(path, maxshape, chunks):
    with create(path, "v110") as file:
        values = np.arange(70).reshape(7, 10)
        plist = storage(raw_edges=chunks)
        made = h5py.h5d.create(
            file.id,
            b"v",
            h5py.h5t.NATIVE_INT64,
            h5py.h5s.create_simple(
                (7, 10), maxshape and tuple(n or h5py.h5s.UNLIMITED for n in maxshape)
            ),
            plist,
        )
        h5py.Dataset(made)[...] = values
    assert_array_equal(hs.open(path)["v"][...], values)


@pytest.mark.parametrize("seed", range(12))
def test_indexes_of_datasets_that_grew_and_shrank(path, seed):
    """Any axes may be the unlimited ones, and a resize changes which chunks are at the edge."""
    rng = np.random.default_rng(seed)
    with create(path, pick(rng, ["v110", "latest"])) as file:
        for name in b"abcdefgh":
            rank = rng.integers(1, 5)
            shape, chunks = (tuple(rng.integers(1, n, rank).tolist()) for n in (8, 5))
            room = (np.maximum(shape, chunks) + rng.choice([0, 4], rank)).tolist()
            unlimited = rng.permutation(rank)[: pick(rng, [0, 1, 1, 2])]
            limit = [h5py.h5s.UNLIMITED if axis in unlimited else n for axis, n in enumerate(room)]
            plist = storage(early=rng.random() < 0.3, raw_edges=pick(rng, [None, chunks]))
            if plist.get_layout() != h5py.h5d.CHUNKED:
                plist.set_chunk(chunks)
            plist.set_fill_value(np.array(-7))
            space = h5py.h5s.create_simple(shape, tuple(limit))
            made = h5py.h5d.create(file.id, bytes([name]), h5py.h5t.STD_I32BE, space, plist)
            made = h5py.Dataset(made)
            for _ in range(3):
                box = tuple(slice(rng.integers(n // 2 + 1), None) for n in made.shape)
                made[box] = random_values(rng, "i4", np.empty(made.shape)[box].shape)
                made.resize([rng.integers(1, n + 1) for n in room])
    assert_reads_as_h5py(hs.open(path), path)


def test_a_cache_image_is_not_passed_over(path):
    with create(path, "latest") as file:
        file.create_dataset("v", (8,), "i4", chunks=(2,))[:2] = 1
    with open_with_cache_image(path) as file:
        file["v"][:] = np.arange(8)
    with pytest.raises(hs.UnsupportedError, match="cache image.*h5clear -m"):
        hs.open(path)
    with h5py.File(path, "r+") as file:  # which is what h5clear does
        assert "v" in file
    assert_array_equal(hs.open(path)["v"][...], np.arange(8))


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_chunks_that_skip_one_filter(path, libver):
    values = np.arange(8, dtype="<i2")
    with create(path, libver) as file:
        options = {"chunks": (4,), "shuffle": True, "compression": "gzip"}
        made = file.create_dataset("v", data=values, **options)
        made.id.write_direct_chunk((4,), values[4:].view("u1").reshape(4, 2).T.tobytes(), 0b10)
    assert_array_equal(hs.open(path)["v"][...], values)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "<f4", "<f8"])
def test_szip(path, dtype):
    with create(path) as file:
        values = (np.arange(3000) // 7).astype(dtype).reshape(50, 60)
        file.create_dataset("v", data=values, chunks=(20, 25), compression="szip")
    assert_reads_as_h5py(hs.open(path), path)


def test_an_unknown_filter_matters_only_where_it_was_applied(path):
    with create(path) as file:
        options = {"chunks": (4,), "compression": 40123, "allow_unknown_filter": True}
        made = file.create_dataset("v", (8,), "u1", **options)
        made.id.write_direct_chunk((0,), b"abcd", 1)
        made.id.write_direct_chunk((4,), b"efgh", 0)
    array = hs.open(path)["v"]
    assert array[:4].tobytes() == b"abcd"
    with pytest.raises(hs.Error, match="40123"):
        array[4:]


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_many_links_keep_their_order(path, libver):
    """Names this long take a heap past its direct blocks, and so many make its tree deep."""
    names = [f"{n:0250}" for n in np.random.default_rng(0).permutation(2600)]
    with create(path, libver, ordered=libver == "latest") as file:
        file[names[0]] = 7
        for name in names[1:]:
            file[name] = file[names[0]]
    dataset = hs.open(path)
    assert list(dataset) == (names if libver == "latest" else sorted(names))
    assert dataset[names[-1]][...] == 7


@pytest.mark.parametrize("sizes", [(8, 8), (2, 4), (4, 4)])
def test_attributes_too_large_for_a_heap_block(path, sizes):
    with create(path, "latest", sizes=sizes, ordered=True) as file:
        for number in range(12, 0, -1):
            file.attrs[f"a{number}"] = np.arange(3 if number > 3 else 700 + number)
    dataset = hs.open(path)
    assert list(dataset.attrs) == [f"a{number}" for number in range(12, 0, -1)]
    assert_reads_as_h5py(dataset, path)


def test_links_small_enough_to_live_in_their_heap_ids(path):
    with create(path, "latest", sizes=(2, 4)) as file:
        for number, name in enumerate("abcdefghijkl"):
            file[name] = number
    assert_reads_as_h5py(hs.open(path), path)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize(
    ("padding", "stored"),
    [(h5py.h5t.STR_SPACEPAD, b"a b     full"), (h5py.h5t.STR_NULLTERM, b"a b\0\0xyzfull")],
)
def test_strings_padded_by_fortran_and_c(path, libver, padding, stored):
    kind = h5py.h5t.C_S1.copy()
    kind.set_size(4)
    kind.set_strpad(padding)
    with create(path, libver) as file:
        chunked = storage()
        chunked.set_chunk((2,))
        plists = [storage(), storage(compact=True), chunked, storage(raw_edges=(2,))]
        for number, plist in enumerate(plists):
            space = h5py.h5s.create_simple((3,))
            made = h5py.h5d.create(file.id, b"%d" % number, kind, space, plist)
            made.write(space, space, np.frombuffer(stored, "S4"), kind)
    dataset = hs.open(path)
    assert [array[...].tolist() for array in dataset.values()] == [[b"a b", b"", b"full"]] * 4
    assert_reads_as_h5py(dataset, path)


def test_strings_in_many_heap_collections(path):
    with create(path) as file:
        values = np.array([str(n) * (n % 97) for n in range(3000)] + ["x" * 200_000], object)
        options = {"chunks": (700,), "compression": "gzip", "shuffle": True}
        file.create_dataset("v", data=values, dtype=h5py.string_dtype(), **options)
    assert_reads_as_h5py(hs.open(path), path)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_committed_types_and_enumerations(path, libver):
    with create(path, libver) as file:
        file["real"] = np.dtype(">f8")
        file["cloud"] = h5py.enum_dtype({"clear": 0, 'a "storm"': -300}, ">i2")
        file.create_dataset("a", data=[1.5, 2.5], dtype=file["real"])
        file.create_dataset("b", data=[0, -300], dtype=file["cloud"])
        file.attrs.create("c", [3.5, 4.5], dtype=file["real"])
    assert_reads_as_h5py(hs.open(path), path)


def test_the_complex_type_of_hdf5_2(path):
    values = np.array([1 + 2j, 3 - 4j], "c8")
    with create(path, "latest") as file:
        kind, space = h5py.h5t.COMPLEX_IEEE_F32LE, h5py.h5s.create_simple((2,))
        h5py.h5d.create(file.id, b"v", kind, space).write(space, space, values, kind)
    assert_array_equal(hs.open(path)["v"][...], values, strict=True)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_links(path, libver):
    with create(path, libver) as file:
        file["a/b/v"] = [1, 2]
        file["a/b/up"] = file["a"]
        file["a/root"] = h5py.SoftLink("/")
        file["a/near"] = h5py.SoftLink("./b//v")
        file["alias"] = h5py.SoftLink("/a/b/up/near")
        file["again"] = h5py.SoftLink("a/b/up/b/v")
        file["dangling"] = h5py.SoftLink("/a/b/v/none")
        file["ping"], file["pong"] = h5py.SoftLink("pong"), h5py.SoftLink("ping")
    dataset = hs.open(path)
    assert list(dataset.groups) == ["", "a", "a/b"]
    values = {name: array[...].tolist() for name, array in dataset.items()}
    assert values == {name: [1, 2] for name in ["again", "alias", "a/near", "a/b/v"]}


def test_a_user_block_added_afterwards(path):
    with create(path) as file:
        file.create_dataset("v", data=["ab", "c"], dtype=h5py.string_dtype(), chunks=(1,))
    path.write_bytes(bytes(1 << 20) + path.read_bytes() + b"trailing")
    assert hs.open(path)["v"][...].tolist() == ["ab", "c"]


def test_exotic_arrays_are_listed_and_fail_by_name(path):
    with create(path, "latest") as file:
        file["plain"] = [1, 2, 3]
        file["compound"] = np.array([("a",)], [("text", h5py.string_dtype())])
        file["null"] = h5py.Empty("f4")
        file["external link"] = h5py.ExternalLink("other.h5", "/v")
        file.create_dataset("reference", (2,), h5py.ref_dtype)
        file.create_dataset("variable-length", (2,), h5py.vlen_dtype("i4"))
        file.create_dataset("array", (2,), ("f4", (3,)))
        file.create_dataset("IEEE", (2,), h5py.h5t.NATIVE_LDOUBLE.dtype)
        file.create_dataset("external files", (2,), "i4", external=[("raw.bin", 0, 8)])
        file.create_dataset(
            "sz3", (640,), "f8", **hdf5plugin.SZ3(absolute=0.1)
        ).id.write_direct_chunk((0,), b"x" * 9)
        layout = h5py.VirtualLayout((3,), "i8")
        layout[:] = h5py.VirtualSource(file["plain"])
        file.create_virtual_dataset("virtual", layout)
        file.attrs["pointer"] = file.ref
        names = set(file)
    dataset = hs.open(path)
    assert set(dataset) == names
    assert dataset["plain"][...].tolist() == [1, 2, 3]
    assert dataset.attrs == {}
    for name in names - {"plain"}:
        with pytest.raises(hs.Error, match=f"{name}.*{name}"):
            dataset[name][...]


def test_text_that_is_not_utf8(path):
    with create(path) as file:
        file[b"temp\xe9rature"] = 1
        file.attrs[b"unit\xe9"] = np.bytes_(b"\xb0C\0\0")
    dataset = hs.open(path)
    assert dataset["temp\ufffdrature"][...] == 1
    assert dataset.attrs == {"unit\ufffd": "\ufffdC"}


def test_names_that_differ_only_in_bytes_that_are_not_utf8(path):
    with create(path) as file:
        for length, name in enumerate([b"a\xe8", b"a\xe9", b"b\xe8", "b\ufffd"], 1):
            file[name] = np.arange(length)
            file[name].make_scale()
        file[b"g\xe8/v"], file[b"g\xe9/v"] = 1, 2
    dataset = hs.open(path)
    scales = {"a\ufffd": 1, r"a\xe9": 2, r"b\xe8": 3, "b\ufffd": 4}
    assert dataset.groups[""].dims == scales
    assert {name: len(dataset[name][...]) for name in scales} == scales
    assert (dataset["g\ufffd/v"][...], dataset[r"g\xe9/v"][...]) == (1, 2)


def test_a_variable_keeps_netcdfs_prefix_if_its_plain_name_is_taken(path):
    with create(path) as file:
        file["x"], file["_nc4_non_coord_x"], file["_nc4_non_coord_y"] = 1, 2, 3
    values = {name: array[...] for name, array in hs.open(path).items()}
    assert values == {"x": 1, "_nc4_non_coord_x": 2, "y": 3}


@pytest.mark.parametrize("name", ["scale_factor", "add_offset"])
def test_packing_of_an_unsupported_type_is_not_ignored(tmp_path, name):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["v"] = np.arange(3, dtype="i2")
        file["v"].attrs[name] = np.longdouble(0.5)
    array = hs.open(tmp_path / "a.h5")["v"]
    assert_array_equal(array.read(decode=False), [0, 1, 2])
    with pytest.raises(hs.Error, match=f"{name} is not one number"):
        array.read(decode=True)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_files_in_several_parts_are_named_as_such(tmp_path, libver):
    for name, options in {
        "a": {"driver": "split"},
        "b%d": {"driver": "family", "memb_size": 4096},
        "c%d": {"driver": "family", "memb_size": 1 << 20},
    }.items():
        with h5py.File(tmp_path / name, "w", libver=libver, **options) as file:
            file["v"] = np.arange(1500)
    for name, driver in [("a-m.h5", "split"), ("b0", "family")]:
        with pytest.raises(hs.UnsupportedError, match=f"{name}.*the {driver}"):
            hs.open(tmp_path / name)
    assert_array_equal(hs.open(tmp_path / "c0")["v"][:], np.arange(1500))
