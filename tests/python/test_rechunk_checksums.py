"""Damage to what a rechunk wrote is noticed, and other readers take its checksums."""

import shutil
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import tensorstore
import xarray as xr
import zarr

import hyperslab as hs

FIXTURES = Path(__file__).parents[1] / "fixtures"
LAYOUTS = {
    "zarr3": {},
    "zarr2": {"zarr_format": 2},
    "shards": {"shards": {"x": -1}},
    "lz4": {"zarr_format": 2, "compressor": "blosc-lz4:1"},
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    rng = np.random.default_rng(0)
    shape = (300, 256)
    data = xr.Dataset(
        {
            "field": (("time", "x"), rng.normal(280, 5, shape).astype("f4").round(1)),
            "noise": (("time", "x"), rng.integers(0, 2**32, shape, "u4")),
            "tiny": ((), np.int16(7)),
            "label": ("x", np.array([f"site {i}" for i in range(256)], object)),
            "code": ("x", np.array([f"{i:03}" for i in range(256)], "U3")),
        },
        {"time": np.arange(300.0)},
    )
    path = tmp_path_factory.mktemp("checksums") / "source.zarr"
    data.to_zarr(path, zarr_format=2)
    return path, {name: variable.values for name, variable in data.variables.items()}


def sweep(store, values, flips):
    """Flips one bit at a time, and returns how many reads noticed. None may give a wrong value."""
    rng = np.random.default_rng(1)
    dataset = hs.open(store, context=hs.Context(cache=0, threads=1))
    files = sorted(
        path
        for path in store.rglob("*")
        if path.is_file() and not path.name.startswith((".", "zarr.json"))
    )
    noticed = 0
    for _ in range(flips):
        path = files[rng.integers(len(files))]
        name, good = path.relative_to(store).parts[0], path.read_bytes()
        # Headers, offsets and trailers are few bytes, so they get turns of their own.
        spans = (0, len(good)), (0, min(64, len(good))), (max(len(good) - 16, 0), len(good))
        at = rng.integers(*spans[rng.integers(3)])
        want = values[name]
        parts = [tuple(rng.integers(want.shape)), slice(-20, None)] if want.ndim else []
        with path.open("r+b", buffering=0) as file:
            file.seek(at)
            file.write(bytes([good[at] ^ 1 << rng.integers(8)]))
            for key in [..., *parts]:
                try:
                    assert np.array_equal(dataset[name][key], want[key]), (path, at, key)
                except hs.FormatError:
                    noticed += 1
            file.seek(at)
            file.write(good[at : at + 1])
    return noticed


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_flipped_bit_gives_a_wrong_value(source, tmp_path, layout):
    hs.rechunk(source[0], tmp_path / "out.zarr", chunks={"x": 128}, **LAYOUTS[layout])
    assert sweep(tmp_path / "out.zarr", source[1], 1000) > 700


@pytest.mark.parametrize("compressor", ["zstd", "gzip", "zlib", "blosc-zstd:0"])
def test_the_other_compressors_are_checked_too(source, tmp_path, compressor):
    hs.rechunk(source[0], tmp_path / "out.zarr", compressor=compressor, zarr_format=2)
    assert sweep(tmp_path / "out.zarr", source[1], 100) > 60


def test_chunks_that_grew_by_blocks_are_checked(tmp_path):
    values = np.random.default_rng(2).integers(0, 100, (512, 64, 64)).astype("f4")
    dims = ["time", "y", "x"]
    zarr.create_array(tmp_path / "a.zarr", data=values, chunks=(16, 64, 64), dimension_names=dims)
    target, context = tmp_path / "out/v", hs.Context(memory="6MB", threads=1)
    chunks = {"time": -1, "y": 16, "x": 16}
    plan = hs.rechunk(tmp_path / "a.zarr", target, chunks=chunks, context=context)
    assert plan.arrays[""].method == "append"
    np.testing.assert_array_equal(zarr.open_array(target)[:], values)
    chunk = target / "c/0/0/0"
    good, array = chunk.read_bytes(), hs.open(target, context=hs.Context(cache=0))[""]
    for at in [2, 3, 5, 9, 16, 20, *range(200, len(good) - 20, len(good) // 20)]:
        chunk.write_bytes(good[:at] + bytes([good[at] ^ 2]) + good[at + 1 :])
        if b"slabcrc1" not in good[at - 7 : at + 8]:
            with pytest.raises(hs.FormatError):
                array[:, :16, :16]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_readers_take_the_checksums(source, tmp_path, layout):
    target = tmp_path / "out.zarr"
    hs.rechunk(source[0], target, chunks={"x": 128}, **LAYOUTS[layout])
    xr.testing.assert_identical(
        xr.open_zarr(target, chunks=None), xr.open_zarr(source[0], chunks=None)
    )
    driver = "zarr" if "zarr_format" in LAYOUTS[layout] else "zarr3"
    for name in "field", "noise", "tiny", "time":
        array = tensorstore.open({"driver": driver, "kvstore": (target / name).as_uri()}).result()
        np.testing.assert_array_equal(array.read().result(), source[1][name])


def test_zarr_python_notices_damage_to_values_that_do_not_compress(source, tmp_path):
    hs.rechunk(source[0], tmp_path / "out.zarr")
    chunk = tmp_path / "out.zarr/noise/c/0/0"
    damaged = bytearray(chunk.read_bytes())
    damaged[1000] ^= 1
    chunk.write_bytes(damaged)
    with pytest.raises(RuntimeError, match="blosc"):
        zarr.open_array(tmp_path / "out.zarr/noise")[:]


def byte_array(path, size):
    codec = numcodecs.Blosc("lz4", shuffle=0)
    return zarr.create_array(path, shape=size, dtype="u1", compressors=codec, zarr_format=2)


def test_version_1_trailers_are_checked(tmp_path):
    byte_array(tmp_path, 100)
    chunk = Path(shutil.copy(FIXTURES / "blosc-trailer-1.chunk", tmp_path / "0"))
    assert hs.open(tmp_path)[""][:].tolist() == list(range(100))
    chunk.write_bytes(chunk.read_bytes().replace(b"ABC", b"ABD"))
    with pytest.raises(hs.FormatError, match="checksum"):
        hs.open(tmp_path, context=hs.Context())[""][:]


def test_values_that_look_like_a_trailer_are_values(tmp_path):
    values = np.random.default_rng(3).bytes(200) + b"slabcrc1four"
    byte_array(tmp_path, len(values))
    lengths = np.array([len(values), len(values), len(values) + 24, 20, len(values)], "<u4")
    (tmp_path / "0").write_bytes(bytes([2, 1, 0x30, 1]) + lengths.tobytes() + values)
    assert zarr.open_array(tmp_path)[:].tobytes() == hs.open(tmp_path)[""][:].tobytes() == values
