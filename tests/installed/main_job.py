"""Uses an installed hyperslab with nothing but NumPy: joins stores, reads, rechunks, verifies."""

import json
import pickle
import subprocess
import sys
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

import numpy as np

import hyperslab as hs


def write_array(folder, values, dims):
    folder.mkdir(parents=True)
    layout = {"shape": values.shape, "chunks": values.shape, "dtype": values.dtype.str}
    coding = {"compressor": {"id": "zlib", "level": 1}, "filters": None, "fill_value": None}
    (folder / ".zarray").write_text(json.dumps({"zarr_format": 2, "order": "C"} | layout | coding))
    (folder / ".zattrs").write_text(json.dumps({"_ARRAY_DIMENSIONS": dims}))
    (folder / ".".join("0" * values.ndim)).write_bytes(zlib.compress(values.tobytes()))


def main(folder):
    values = np.random.default_rng(0).random((12, 30, 40), "f4")
    for start in (0, 4, 8):
        store = folder / f"part{start}.zarr"
        write_array(store / "t", values[start : start + 4], ["time", "y", "x"])
        write_array(store / "time", np.arange(start, start + 4), ["time"])
        (store / ".zgroup").write_text('{"zarr_format": 2}')
    sources, target = f"{folder}/part*.zarr", f"{folder}/series.zarr"

    array = pickle.loads(pickle.dumps(hs.open(sources, concat_dim="time")["t"]))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(array.__getitem__, range(12))), values)
    hs.rechunk(sources, target, concat_dim="time", chunks={"time": -1, "y": 8, "x": 8})
    np.testing.assert_array_equal(hs.open(target)["t"][...], values)
    command = Path(sys.executable).with_name("hyperslab")
    subprocess.run([command, "verify", target], check=True, stdout=subprocess.DEVNULL)
    assert (files("hyperslab") / "py.typed").is_file()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
