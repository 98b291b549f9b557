"""HDF5's filters and plug-ins, records, and Zarr's registered codecs, against their writers."""

import json
import lzma
import pickle

import h5py
import hdf5plugin
import numcodecs
import numpy as np
import pytest
import zarr

import hyperslab as hs

RECORD = np.dtype([("id", ">i2"), ("at", [("x", "<f4"), ("y", "<f8")]), ("tag", "S3")])


def numbers(dtype, high=100):
    low = 0 if np.dtype(dtype).kind == "u" else -high
    return np.random.default_rng(0).uniform(low, high, (37, 50)).astype(dtype)


def assert_reads_as_h5py(path):
    array = pickle.loads(pickle.dumps(hs.open(path)["v"]))
    with h5py.File(path) as file:
        np.testing.assert_array_equal(array[:], file["v"][:])
        np.testing.assert_array_equal(array[20, 3:9], file["v"][20, 3:9])


@pytest.mark.parametrize("dtype", ["i1", "u2", ">i4", "i8", "u8", "f4", ">f4", "f8"])
@pytest.mark.parametrize("fill", [None, 7])
@pytest.mark.parametrize("high", [0, 100, 127.9])
def test_scale_offset(tmp_path, dtype, fill, high):
    values = numbers(dtype, high)
    values[3, :9] = 7
    digits = 2 if values.dtype.kind == "f" else 0
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=(10, 21), scaleoffset=digits, fillvalue=fill)
    assert_reads_as_h5py(tmp_path / "a.h5")


@pytest.mark.parametrize("base", ["STD_I32LE", "STD_U16BE", "STD_I64BE"])
@pytest.mark.parametrize(("bits", "lowest"), [(7, 0), (5, 2), (0, 0)])
@pytest.mark.parametrize("filtered", [True, False])
def test_integers_with_spare_bits(tmp_path, base, bits, lowest, filtered):
    stored = getattr(h5py.h5t, base).copy()
    if bits:
        stored.set_precision(8 * stored.get_size() - bits)
        stored.set_offset(lowest)
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if filtered:
        creation.set_chunk((10, 21))
        creation.set_filter(h5py.h5z.FILTER_NBIT)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        h5py.h5d.create(file.id, b"v", stored, h5py.h5s.create_simple((37, 50)), creation)
        file["v"][:] = numbers(stored.dtype)
    assert_reads_as_h5py(tmp_path / "a.h5")


PLUG_INS = [
    *[(t, hdf5plugin.Bitshuffle(cname=c)) for t in ("u1", "f8") for c in ("none", "lz4", "zstd")],
    ("i4", hdf5plugin.Bitshuffle(nelems=16)),
    ("f4", hdf5plugin.Zfp(rate=10)),
    ("f8", hdf5plugin.Zfp(accuracy=0.01)),
    ("i4", hdf5plugin.Zfp(reversible=True)),
    ("u1", hdf5plugin.FciDecomp()),
    ("i2", hdf5plugin.FciDecomp()),
]


@pytest.mark.parametrize(("dtype", "plug_in"), PLUG_INS)
def test_plug_ins(tmp_path, dtype, plug_in):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=np.sort(numbers(dtype, 9)), chunks=(35, 47), **plug_in)
    assert_reads_as_h5py(tmp_path / "a.h5")


@pytest.mark.parametrize("seed", range(6))
def test_blosc2(tmp_path, seed):
    rng = np.random.default_rng(seed)
    shapes = [(5,), (300_001,), (37, 50), (700, 901), (33, 70, 131), (3, 5, 61, 200)]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for n in range(40):
            shape = shapes[rng.integers(len(shapes))]
            dtype = np.dtype(rng.choice(["u1", ">i2", "f4", "f8", "c16", "S3"]))
            ramp = np.arange(np.prod(shape)).reshape(shape) // 7 % 999
            noise = np.frombuffer(rng.bytes(ramp.size * dtype.itemsize), dtype).reshape(shape)
            values = [ramp, ramp, noise, ramp * 0, ramp * 0 + 77][rng.integers(5)].astype(dtype)
            cname = rng.choice(["blosclz", "lz4", "lz4hc", "zlib", "zstd"])
            plug_in = hdf5plugin.Blosc2(cname, rng.choice([0, 1, 1, 5]), rng.integers(4))
            chunks = [rng.integers(size // 2 + 1, size + 1) for size in shape]
            file.create_dataset(f"v{n}", data=values, chunks=tuple(chunks), **plug_in)
    with h5py.File(tmp_path / "a.h5") as file:
        for name, array in hs.open(tmp_path / "a.h5").items():
            assert array[:].tobytes() == file[name][:].astype(array.dtype).tobytes(), name


def test_a_blosc2_block_that_starts_in_the_header_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        values = np.arange(4000, dtype="i4") // 7
        stored = file.create_dataset(
            "v", data=values, chunks=(4000,), **hdf5plugin.Blosc2("zlib")
        ).id
        frame = bytearray(stored.read_direct_chunk((0,))[1])
        table = int.from_bytes(frame[11:15], "big") + 32  # past the frame's header and the chunk's
        assert frame[table : table + 4] == (36).to_bytes(4, "little")
        frame[table - 30] |= 16  # one stream, not one for each byte of an item
        frame[table] = 24
        stored.write_direct_chunk((0,), bytes(frame))
    with pytest.raises(hs.FormatError):
        hs.open(tmp_path / "a.h5")["v"][:]


def records(dtype=RECORD):
    values = np.zeros((37, 50), dtype)
    values["id"], values["at"]["y"], values["tag"] = numbers("i2"), numbers("f8"), b"ab"
    return values


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_compound_types(tmp_path, version):
    members = [("kind", h5py.enum_dtype({"a": 0, "bc": 1})), ("ok", "?"), ("row", "<u2", (2, 3))]
    values = records(np.dtype([*members, *RECORD.descr], align=True))
    with h5py.File(tmp_path / "a.h5", "w", libver=version) as file:
        file.create_dataset("v", data=values, compression="gzip")
    assert_reads_as_h5py(tmp_path / "a.h5")
    np.testing.assert_array_equal(hs.open_dataset(tmp_path / "a.h5").v.values, values)


def test_a_member_that_is_text_ends_at_its_nul(tmp_path):
    text, record = h5py.h5t.C_S1.copy(), h5py.h5t.create(h5py.h5t.COMPOUND, 14)
    text.set_size(6)
    record.insert(b"pair", 0, h5py.h5t.py_create(np.dtype("c8")))
    record.insert(b"name", 8, text)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stored = h5py.h5d.create(file.id, b"v", record, h5py.h5s.create_simple((1,)))
        raw = np.array([(1 + 2j, b"ab\0xyz")], [("pair", "c8"), ("name", "S6")])
        stored.write(h5py.h5s.ALL, h5py.h5s.ALL, raw, record)
    assert hs.open(tmp_path / "a.h5")["v"][:].tolist() == [(1 + 2j, b"ab")]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("align", [False, True])
def test_a_rechunk_keeps_the_fields_of_records(tmp_path, version, align):
    dtype = np.dtype([("id", "<i2"), ("y", "<f8"), ("tag", "S3")], align=align)
    values = np.array([(3, 4.5, b"abc"), (5, 6.5, b""), (7, 8.5, b"d")], dtype)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["v"] = values
    hs.rechunk(tmp_path / "a.h5", tmp_path / "a.zarr", zarr_format=version)
    for stored in hs.open(tmp_path / "a.zarr")["v"][:], zarr.open(tmp_path / "a.zarr")["v"][:]:
        assert stored[list(dtype.names)].tolist() == values.tolist()


def test_records_that_only_zarr_2_can_describe(tmp_path):
    values = records(np.dtype([("row", "<u2", (2, 3)), *RECORD.descr]))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["v"] = values
    with pytest.raises(hs.UnsupportedError, match="'v'.*zarr_format 2"):
        hs.rechunk(tmp_path / "a.h5", tmp_path / "a.zarr")
    hs.rechunk(tmp_path / "a.h5", tmp_path / "a.zarr", zarr_format=2)
    np.testing.assert_array_equal(hs.open(tmp_path / "a.zarr")["v"][:], values)


def test_records_with_other_fields_do_not_join(tmp_path):
    for name in "ab":
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file["v"] = np.zeros(2, [(name, "f4")])
    with pytest.raises(hs.CombineError, match="'v'"):
        hs.open(f"{tmp_path}/*.h5", concat_dim="phony_dim_0")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("version", [2, 3])
def test_structured_zarr(tmp_path, version):
    dtype = np.dtype([("id", "<i2"), ("y", "<f8"), ("tag", "S3")])
    fill = np.array((1, 2.5, b"x"), dtype)[()]
    options = {"dtype": dtype, "fill_value": fill, "zarr_format": version}
    written = zarr.create_array(tmp_path, shape=(4,), chunks=(2,), **options)
    written[:2] = np.array([(3, 4.5, b"abc"), (5, 6.5, b"")], dtype)
    assert hs.open(tmp_path)[""][:].tolist() == written[:].tolist()


@pytest.mark.parametrize("container", [lzma.FORMAT_XZ, lzma.FORMAT_ALONE])
def test_lzma(tmp_path, container):
    options = {"zarr_format": 2, "compressors": numcodecs.LZMA(container), "chunks": (20, 50)}
    zarr.create_array(tmp_path, data=numbers("f4"), **options)
    np.testing.assert_array_equal(hs.open(tmp_path)[""][:], numbers("f4"))
    (tmp_path / "0.0").write_bytes((tmp_path / "0.0").read_bytes()[:-20])
    with pytest.raises(hs.FormatError, match="lzma"):
        hs.open(tmp_path)[""][:]


def through(folder, dtype, stored, **codecs):
    zarr.create_array(folder, data=stored, compressors=None, overwrite=True)
    document = json.loads((folder / "zarr.json").read_text()) | {"data_type": dtype}
    steps = [{"name": name, "configuration": settings} for name, settings in codecs.items()]
    document["codecs"] = [*steps, *document["codecs"]]
    (folder / "zarr.json").write_text(json.dumps(document))
    return pickle.loads(pickle.dumps(hs.open(folder)[""]))[:]


def test_cast_value_that_wraps_or_rounds_otherwise(tmp_path):
    wrap = {"data_type": "int8", "out_of_range": "wrap"}
    assert through(tmp_path, "uint8", np.int8([1, -56]), cast_value=wrap).tolist() == [1, 200]
    cut = {"data_type": "int32", "rounding": "towards-zero"}
    assert through(tmp_path, "float32", np.int32([1, 2**30]), cast_value=cut).tolist() == [1, 2**30]
    with pytest.raises(hs.UnsupportedError, match="would round 16777219"):
        through(tmp_path, "float32", np.int32([2**24 + 3]), cast_value=cut)


def test_scale_offset_and_cast_value(tmp_path):
    cast = {"data_type": "int16", "scalar_map": {"decode": [[-9, "NaN"]]}}
    scale = {"offset": 270, "scale": "0x40800000"}
    got = through(tmp_path, "float32", np.int16([1, -9]), scale_offset=scale, cast_value=cast)
    np.testing.assert_array_equal(got, [270.25, np.nan])
    scale = {"offset": 100, "scale": 2}
    assert through(tmp_path, "int8", np.int8([-4, 6]), scale_offset=scale).tolist() == [98, 103]
    for stored in 3, 120:
        with pytest.raises(hs.FormatError, match="not whole, or does not fit"):
            through(tmp_path, "int8", np.int8([stored]), scale_offset=scale)
