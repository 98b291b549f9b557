"""Write the seeds of the HDF5 fuzzer, which the C tests read too: python make_hdf5_seeds.py"""

import sys
from pathlib import Path

import h5py
import netCDF4
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "python"))
from hdf5_tools import create, storage

FOLDER = Path(__file__).parent / "inputs" / "hdf5"


def assorted(file: h5py.File) -> None:
    values = np.arange(24, dtype=">i2").reshape(4, 6)
    file.create_dataset("g/chunks", data=values, chunks=(1, 2), compression="gzip", shuffle=True)
    file.create_dataset("compact", data=[1 + 2j], dtype="c8", dcpl=storage(compact=True))
    file.create_dataset("words", data=["one", "three"], dtype=h5py.string_dtype(), fillvalue="no")
    file["kind"] = h5py.enum_dtype({"a": 1, "b": 2}, "u1")
    file.create_dataset("enum", data=[1, 2], dtype=file["kind"])
    file["soft"] = h5py.SoftLink("/g/chunks")
    file["g/up"] = file
    file.attrs.update(flag=True, words=["a", "b"], text=np.bytes_("abc"))


def indexes(file: h5py.File) -> None:
    values = np.arange(12, dtype="u1").reshape(3, 4)
    file.create_dataset("single", data=values, chunks=(3, 4), compression="gzip")
    file.create_dataset("implicit", data=values, chunks=(2, 2), dcpl=storage(early=True))
    file.create_dataset("fixed", data=values, chunks=(2, 2), fletcher32=True)
    file.create_dataset("paged", (1030,), "u1", chunks=(1,))[-1] = 1
    file.create_dataset("extensible", (300,), "u1", chunks=(1,), maxshape=(None,))[::70] = 1
    file.create_dataset("tree", (12, 12), "u1", chunks=(1, 1), maxshape=(None, None))[:] = 1


def dense(file: h5py.File) -> None:
    file["v"] = 1
    for number in range(26):
        file.attrs[f"attribute {number}"] = np.arange(2 if number else 520)
    for number in range(9):
        file[f"link {number}"] = file["v"]


def netcdf(path: Path) -> None:
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", None)
        file.createDimension("two", 2)
        file.createVariable("time", "f4", "time", chunksizes=(2,))[:] = [1, 2, 3]
        file["time"].bounds = "bounds"
        file.createVariable("bounds", "i1", ("time", "two"), chunksizes=(1, 2))[0] = [1, 2]
        file.createGroup("g").createVariable("names", str, "two")[0] = "name"


def main() -> None:
    for name, fill, libver, options in [
        ("earliest", assorted, "earliest", {"k": 2, "user": 512}),
        ("shared", assorted, "latest", {"shared": True, "sizes": (4, 4)}),
        ("indexes", indexes, "v110", {"sizes": (4, 4)}),
        ("dense", dense, "latest", {"ordered": True}),
    ]:
        with create(FOLDER / f"{name}.h5", libver, **options) as file:
            fill(file)
    netcdf(FOLDER / "netcdf.nc")
    with h5py.File(FOLDER / "netcdf.nc", "a") as file:
        del file["g/names"].attrs["_Netcdf4Coordinates"]  # so that its scales are looked up


if __name__ == "__main__":
    main()
