"""Writes the first inputs of the fuzz targets that WRITERS names. Needs icechunk 2."""

import gzip
import itertools
import struct
import tempfile
import zipfile
from pathlib import Path

import eccodes
import h5py
import hdf5plugin
import icechunk
import numcodecs
import numpy as np
import zarr

INPUTS = Path(__file__).parent / "inputs"


def values(folder):
    numbers = np.arange(496.0) % 37
    for edition, packing in [(1, "simple")] + [
        (2, name) for name in ("simple", "complex_spatial_differencing", "ccsds", "jpeg", "png")
    ]:
        handle = eccodes.codes_grib_new_from_samples(f"regular_ll_sfc_grib{edition}")
        eccodes.codes_set(handle, "bitsPerValue", 8)
        eccodes.codes_set_values(handle, numbers)
        eccodes.codes_set(handle, "packingType", f"grid_{packing}")
        (folder / f"{packing}.grib{edition}").write_bytes(eccodes.codes_get_message(handle))
    for grid in "rotated_ll_sfc", "polar_stereographic_sfc", "reduced_gg_pl_32":
        handle = eccodes.codes_grib_new_from_samples(f"{grid}_grib2")
        (folder / f"{grid}.grib2").write_bytes(eccodes.codes_get_message(handle))
    filters = {
        "scaleoffset": {"scaleoffset": 0},
        "bitshuffle": hdf5plugin.Bitshuffle(),
        "jpegls": hdf5plugin.FciDecomp(),
        "blosc2": hdf5plugin.Blosc2(),
    }
    for name, options in filters.items():
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file.create_dataset("v", data=numbers[:64].reshape(8, 8).astype("i2"), **options)
    with h5py.File(folder / "zfp.h5", "w") as file:
        file.create_dataset("v", data=numbers[:64], **hdf5plugin.Zfp(rate=8))
        file["r"] = np.zeros(2, [("a", "i2", 3), ("b", [("c", "?"), ("d", "f4")])])


def grib_field(folder):
    numbers = np.arange(496.0) % 37 + np.arange(496) // 100 * 50
    packings = "simple", "complex", "complex_spatial_differencing", "ccsds", "jpeg", "png", "ieee"
    for packing, missing in itertools.product([*packings, "run_length"], (0, 3)):
        handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
        eccodes.codes_set(handle, "bitmapPresent", int(missing > 0))
        eccodes.codes_set(handle, "bitsPerValue", 12)
        eccodes.codes_set_values(handle, np.where(np.arange(496) < missing, 9999, numbers))
        if packing == "run_length":  # by hand, since ecCodes needs its levels given
            settings = struct.pack(">IBIHBHHBHH", 21, 5, 9, 200, 8, 2, 2, 0, 10, 20)
            (folder / packing).write_bytes(settings + struct.pack(">IB4B", 9, 7, 1, 9, 2, 0))
            continue
        eccodes.codes_set(handle, "packingType", f"grid_{packing}")
        start = eccodes.codes_get(handle, "offsetSection5", int)
        field = bytearray(eccodes.codes_get_message(handle)[start:-4])
        field[-1] = field[-1] & ~3 | missing  # where the target takes that number from
        (folder / f"{packing}-{missing}").write_bytes(field)


def blosc2(folder):
    numbers = np.arange(600, dtype="f4") // 9
    with h5py.File("memory", "w", driver="core", backing_store=False) as file:
        for filters, shape in itertools.product(range(4), [(600,), (4, 10, 15)]):
            name, cname = f"{len(shape)}d-{filters}", ["blosclz", "lz4", "zlib", "zstd"][filters]
            options = hdf5plugin.Blosc2(cname, filters=filters)
            data = file.create_dataset(name, data=numbers.reshape(shape), chunks=shape, **options)
            (folder / name).write_bytes(data.id.read_direct_chunk((0,) * len(shape))[1])


def archive(folder):
    (folder / "a.gz").write_bytes(gzip.compress(b"abc" * 40, mtime=0) * 2)
    with zipfile.ZipFile(folder / "a.zip", "w") as file:
        file.writestr("top/a", b"abc" * 40, zipfile.ZIP_DEFLATED)
        file.writestr("top/b/c", b"abc")


def repository(folder):
    with tempfile.TemporaryDirectory() as home:
        config = icechunk.RepositoryConfig.default()
        store = icechunk.local_filesystem_store("/data")
        config.set_virtual_chunk_container(
            icechunk.VirtualChunkContainer("file:///data/", store, name="files")
        )
        made = icechunk.Repository.create(icechunk.local_filesystem_storage(home), config)
        session = made.writable_session("main")
        array = zarr.create_group(session.store).create_array("v", shape=9, chunks=3, dtype="u1")
        array[:6] = 1
        session.store.set_virtual_ref("v/c/2", "vcc://files/a", offset=0, length=3, checksum="e")
        snapshot = session.commit("first")
        paths = [Path(home, "repo"), Path(home, "snapshots", snapshot)]
        files = [path.read_bytes() for path in (*paths, *Path(home, "manifests").iterdir())]
    plain = [file[:38] + b"\0" + bytes(numcodecs.Zstd().decode(file[39:])) for file in files]
    (folder / "plain").write_bytes(b"".join(plain))
    (folder / "compressed").write_bytes(b"".join(files))


WRITERS = {"values": values, "grib_field": grib_field, "blosc2": blosc2}
WRITERS |= {"archive": archive, "icechunk": repository}
for name, write in WRITERS.items():
    (INPUTS / name).mkdir(exist_ok=True)
    write(INPUTS / name)
