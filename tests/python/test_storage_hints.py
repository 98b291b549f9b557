"""What an array tells of how its source stores it."""

import json
import pickle

import netCDF4
import numpy as np
import xarray as xr
import zarr

import hyperslab as hs

FILTERS = [
    {},
    {"chunksizes": (1000,)},
    {"compression": "zlib", "complevel": 7, "fletcher32": True},
    {"compression": "zstd", "complevel": 3, "shuffle": False},
    {"compression": "bzip2", "complevel": 2},
    {"compression": "blosc_lz4", "complevel": 5, "blosc_shuffle": 2},
    {"compression": "szip", "szip_coding": "ec", "szip_pixels_per_block": 16},
]


def test_netcdf_encodings_are_xarrays(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 1000)
        for number, filters in enumerate(FILTERS):
            file.createVariable(f"v{number}", "i4", "x", **filters)[:] = 1
    hs.open(tmp_path / "a.nc").save(tmp_path / "a.slab")
    with xr.open_dataset(tmp_path / "a.nc") as theirs:
        for source in "a.nc", "a.slab":
            ours = xr.open_dataset(tmp_path / source, engine="hyperslab")
            for name, wanted in theirs.items():
                assert {k: ours[name].encoding[k] for k in wanted.encoding} == wanted.encoding


def test_zarr_codecs_are_declared(tmp_path):
    blosc = zarr.codecs.BloscCodec(cname="lz4", clevel=7)
    values = np.arange(24, dtype="i4").reshape(4, 6)
    zarr.create_array(tmp_path, data=values, chunks=(2, 3), shards=(4, 3), compressors=blosc)
    storage = pickle.loads(pickle.dumps(hs.open(tmp_path)))[""]._handle.storage()
    wanted = {"convention": "zarr3", "shards": (4, 3), "compressor": "blosc", "partial_reads": True}
    assert {name: storage[name] for name in wanted} == wanted
    declared = json.loads((tmp_path / "zarr.json").read_text())
    kept = "codecs", "fill_value", "chunk_grid"
    assert json.loads(storage["declared"]) == {name: declared[name] for name in kept}


def test_each_variable_follows_its_own_format(tmp_path):
    xr.Dataset({"a": ("x", [1, 2])}).to_zarr(tmp_path / "1.zarr", zarr_format=2)
    xr.Dataset({"b": ("x", [3, 4])}).to_netcdf(tmp_path / "2.nc", encoding={"b": {"zlib": True}})
    data = hs.open_mfdataset(tmp_path)
    assert ("zlib" in data.a.encoding, data.b.encoding["zlib"]) == (False, True)
