"""Jobs on Dask clusters, shared by the suite and by the long demonstrations."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distributed
import numpy as np
import pytest
import xarray as xr

import hyperslab as hs
from series import weather

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def threaded_rounds(paths, truth, rounds):
    """In each round, four threads compute a fancy-indexed sample through one threaded Client."""
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 4, "protocol": "tcp://"}
    with distributed.Client(**options, **LOOPBACK), ThreadPoolExecutor(4) as threads:
        lazy = xr.open_mfdataset(
            paths,
            engine="hyperslab",
            parallel=True,
            data_vars="minimal",
            coords="minimal",
            compat="override",
        ).temperature

        def check(seed):
            rng = np.random.default_rng(seed)
            key = {dim: rng.choice(truth.sizes[dim], 3) for dim in ("time", "level")}
            xr.testing.assert_identical(lazy.isel(key).compute(), truth.temperature.isel(key))
            return 1

        return sum(sum(threads.map(check, range(4 * n, 4 * n + 4))) for n in range(rounds))


def blind_client(address, folder):
    """Runs where `folder` is empty, against a cluster that sees the data in it."""
    assert not list(Path(folder).iterdir())
    truth = weather()
    key = {"time": slice("2020-01-01T12", "2020-01-03"), "level": [850, 250]}
    with distributed.Client(address) as client:
        for suffix in "zarr", "nc", "json":
            pattern = f"{folder}/part*.{suffix}"
            chunked = hs.open_mfdataset(pattern, chunks={}, executor=client)
            sent = client.submit(hs.open_mfdataset, pattern).result()
            for lazy in chunked, sent.chunk(time=2):
                assert "temperature" in repr(lazy)
                xr.testing.assert_identical(lazy.coords.to_dataset(), truth.coords.to_dataset())
                xr.testing.assert_identical(lazy.sel(key).compute(), truth.sel(key))
            np.testing.assert_array_equal(sent.area, truth.area)

            array = hs.open(pattern, executor=client.get_executor())["pressure"]
            np.testing.assert_array_equal(client.submit(array.read, 5).result(), truth.pressure[5])
            for unreachable in array, sent.pressure:
                with pytest.raises(hs.Error, match="part0001"):
                    np.asarray(unreachable[5])
            print(suffix)


if __name__ == "__main__":
    blind_client(*sys.argv[1:])
