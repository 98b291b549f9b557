"""The default budget fits whatever limits the process."""

import subprocess
import sys

import distributed
import numpy as np
import pytest
import xarray as xr

import hyperslab as hs

SHOW = "import hyperslab as hs; print(hs.Context().stats()['memory_limit'])"


@pytest.mark.parametrize("limit", ["--as", "--data"])
def test_it_is_under_a_quarter_of_a_ulimit(limit):
    command = ["prlimit", f"{limit}={1 << 30}", sys.executable, "-c", SHOW]
    done = subprocess.run(
        command, env={"OPENBLAS_NUM_THREADS": "1"}, capture_output=True, check=True
    )
    assert 1 << 27 < int(done.stdout) < 1 << 28


def test_it_is_a_quarter_of_a_dask_workers_limit(tmp_path, monkeypatch):
    monkeypatch.delenv("HYPERSLAB_MEMORY", raising=False)
    xr.Dataset({"t": ("x", np.ones(3))}).to_netcdf(tmp_path / "a.nc")
    local = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1}
    with distributed.Client(memory_limit="800MB", threads_per_worker=1, **local) as client:
        for settings, budget in ({}, 200e6), ({"threads": 1}, 200e6), ({"memory": "300MB"}, 300e6):
            dataset = hs.open(tmp_path / "a.nc", context=hs.Context(**settings))
            assert (
                client.submit(lambda d: d.context.stats(), dataset, pure=False).result()[
                    "memory_limit"
                ]
                == budget
            )
