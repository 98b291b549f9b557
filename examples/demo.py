"""Draw samples from several threads, check them against xarray, then rechunk.

python demo.py [DATA]

DATA is a Zarr store, a NetCDF file, a folder of either or a glob. Without it, the demo uses Met
Office data from the iris-sample-data package.
"""

import glob
import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import xarray as xr

import hyperslab as hs

THREADS = 4
MEMORY = "256MB"
MOST_SAMPLES = 400
MOST_BYTES = 500_000_000  # of samples to hold, and of data to rechunk


def is_zarr(path: str) -> bool:
    return any(Path(path, name).exists() for name in (".zgroup", ".zarray", "zarr.json"))


def find_sources(data: str) -> list[str]:
    data = os.path.expanduser(data)
    if os.path.isdir(data) and not is_zarr(data):
        inside = sorted(map(str, Path(data).iterdir()))
        return [path for path in inside if is_zarr(path) or path.endswith((".nc", ".nc4"))] or [
            data
        ]
    return [data] if os.path.exists(data) else sorted(glob.glob(data)) or [data]


def split_in_time(file: Path, folder: Path, parts: int = 6) -> list[str]:
    """Save a NetCDF file as Zarr stores of one step to a chunk, as a training archive is."""
    whole = xr.load_dataset(file, decode_times=False).drop_encoding()
    stores = [str(folder / f"part{part}.zarr") for part in range(parts)]
    for store, steps in zip(stores, np.array_split(range(whole.sizes["time"]), parts), strict=True):
        whole.isel(time=steps).chunk(time=1).to_zarr(store)
    return stores


def open_with_xarray(sources: list[str]) -> xr.Dataset:
    engine = "zarr" if is_zarr(sources[0]) else None
    return xr.open_mfdataset(
        sources, engine=engine, data_vars="minimal", coords="minimal", compat="override"
    )


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"


def draw_samples(array: xr.DataArray, reference: xr.DataArray, context: hs.Context) -> None:
    length = array.shape[0]
    count = min(MOST_SAMPLES, max(THREADS, MOST_BYTES * length // array.nbytes))
    steps = np.random.default_rng(0).integers(0, length, count)
    fetched = context.stats()["bytes_fetched"]
    began = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:
        samples = list(pool.map(lambda step: array[step].values, steps))
    seconds = time.perf_counter() - began
    stats = context.stats()

    size = sum(sample.nbytes for sample in samples)
    print(
        f"  samples      {count} random steps of {megabytes(size)} in all, from {THREADS} threads"
    )
    print(f"  rate         {count / seconds:,.0f} samples/s, {megabytes(size / seconds)}/s")
    print(f"  bytes read   {megabytes(stats['bytes_fetched'] - fetched)}")
    print(f"  peak memory  {megabytes(stats['peak_memory'])} of a {MEMORY} budget")
    for step, sample in zip(steps, samples, strict=True):
        np.testing.assert_array_equal(sample, reference[step].values)
    print("  checked      every sample equals what xarray reads")


def rechunk(sources: list[str], reference: xr.DataArray, target: Path) -> None:
    name, dim = str(reference.name), str(reference.dims[0])
    steps = {dim: slice(0, max(1, MOST_BYTES * reference.shape[0] // reference.nbytes))}
    context = hs.Context(memory=MEMORY)
    began = time.perf_counter()
    hs.rechunk(sources, target, chunks={dim: -1}, variables=[name], isel=steps, context=context)
    seconds = time.perf_counter() - began
    result = xr.open_zarr(target)[name]
    print(
        f"  rechunked    {megabytes(result.nbytes)} to chunks of {result.encoding['chunks']} "
        f"in {seconds:.2f} s, within {megabytes(context.stats()['peak_memory'])}"
    )
    np.testing.assert_array_equal(result.values, reference.isel(steps).values)
    print("  checked      the new store equals its source under xarray")


def show(title: str, sources: list[str], target: Path) -> None:
    context = hs.Context(memory=MEMORY)
    began = time.perf_counter()
    dataset = hs.open_mfdataset(sources, context=context)
    seconds = time.perf_counter() - began
    arrays = [array for array in dataset.data_vars.values() if array.ndim and array.size]
    if not arrays:
        sys.exit(f"{title} has no variable to draw samples from")
    array = max(arrays, key=lambda array: array.size)
    print(f"\n{title}\n  opened       {len(sources)} source(s) in {seconds * 1e3:.0f} ms")
    print(f"  variable     {array.name} {dict(array.sizes)}")
    with open_with_xarray(sources) as reference:
        draw_samples(array, reference[array.name], context)
        rechunk(sources, reference[array.name], target)


def main(data: str | None, folder: Path) -> None:
    if data:
        show(data, find_sources(data), folder / "rechunked.zarr")
        return
    import iris_sample_data

    samples = Path(iris_sample_data.path)
    stores = split_in_time(samples / "A1B_north_america.nc", folder)
    show("Air temperature, as Zarr stores split in time", stores, folder / "air.zarr")
    files = [str(samples / "ostia_monthly.nc")]
    show("Sea surface temperature, straight from NetCDF", files, folder / "sea.zarr")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="xarray|zarr")
    warnings.filterwarnings("ignore", message=".*consolidated metadata")
    with tempfile.TemporaryDirectory() as temporary:
        try:
            main(sys.argv[1] if sys.argv[1:] else None, Path(temporary))
        except hs.Error as error:
            sys.exit(str(error))
