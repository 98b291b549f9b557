"""Compare xarray's hyperslab and netcdf4 engines on every NetCDF file under a folder.

python check_backend.py FOLDER

Each group of each file that the netcdf4 engine reads must be identical through both, decoded and
raw: values, types, dimensions, attributes with their types, and the order of them all.
"""

import sys
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import netCDF4  # noqa: F401 - once, rather than in each child
import numpy as np
import xarray as xr

SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")
MODES: dict[str, dict[str, Any]] = {"decoded": {}, "raw": {"decode_cf": False}}


def netcdf_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            with path.open("rb") as file:
                if file.read(4) in SIGNATURES:
                    yield path


def load(path: Path, engine: str, options: dict[str, Any]) -> dict[str, xr.Dataset]:
    groups = xr.open_groups(path, engine=engine, **options)
    try:
        return {name: group.compute() for name, group in groups.items()}
    finally:
        for group in groups.values():
            group.close()


def require(what: str, got: Any, wanted: Any) -> None:
    if got != wanted:
        raise ValueError(f"{what}: got {got}, expected {wanted}")


def types(attrs: Mapping[Any, Any]) -> list[tuple[Any, ...]]:
    return [(name, type(value), np.asarray(value).dtype) for name, value in attrs.items()]


def compare(got: dict[str, xr.Dataset], wanted: dict[str, xr.Dataset]) -> None:
    require("groups", list(got), list(wanted))
    for path, group in wanted.items():
        xr.testing.assert_identical(got[path], group)
        require(f"{path} variables", list(got[path].variables), list(group.variables))
        require(f"{path} attributes", types(got[path].attrs), types(group.attrs))
        for name, variable in group.variables.items():
            ours = got[path].variables[name]
            require(f"{name} type", ours.dtype, variable.dtype.newbyteorder("="))
            require(f"{name} attributes", types(ours.attrs), types(variable.attrs))


def main() -> int:
    warnings.simplefilter("ignore")
    passed = failed = 0
    for path in netcdf_files(Path(sys.argv[1])):
        for mode, options in MODES.items():
            try:
                # netCDF-C crashes on some HDF5 files.
                with ProcessPoolExecutor(1, get_context("fork")) as child:
                    wanted = child.submit(load, path, "netcdf4", options).result()
            except Exception as error:
                print(f"netcdf4 cannot read {path.name} ({mode}): {error}"[:200], flush=True)
                continue
            if path.parent.name == "nbit":  # netCDF-C narrows to the bits in use; we follow h5py
                wanted = {name: group.astype("i4") for name, group in wanted.items()}
            try:
                compare(load(path, "hyperslab", options), wanted)
                passed += 1
            except Exception as error:
                print(f"FAIL {path} ({mode}): {type(error).__name__}: {error}"[:700], flush=True)
                failed += 1
    print(f"{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
