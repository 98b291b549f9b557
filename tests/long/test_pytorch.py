"""PyTorch takes batches without a copy, and arrays work in its DataLoader.

PyTorch is too large to install for every test run: pytest tests/long/test_pytorch.py
"""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr

import hyperslab as hs

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))

from series import weather, write_series

TRUTH = weather()


class Steps(torch.utils.data.Dataset):
    def __init__(self, array):
        self.array = array

    def __len__(self):
        return len(self.array)

    def __getitem__(self, step):
        return np.asarray(self.array[step])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("width", [8, 1 << 19])
def test_batches_become_tensors_without_a_copy(tmp_path, width):
    values = np.arange(6 * width, dtype="f4").reshape(6, width)
    xr.Dataset({"v": (("time", "x"), values)}).to_zarr(tmp_path / "v.zarr", zarr_format=2)
    lazy = hs.open_mfdataset(tmp_path / "v.zarr")
    tensors = []
    for batch in hs.Loader(lazy, [{"time": n} for n in range(6)], batch_size=2):
        tensors.append(torch.from_numpy(batch["v"]))
        assert tensors[-1].data_ptr() == batch["v"].ctypes.data
    del batch, lazy
    np.testing.assert_array_equal(torch.cat(tensors), values)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("opener", [hs.open, hs.open_mfdataset])
def test_dataloader_workers(tmp_path, opener, method):
    array = opener(write_series(tmp_path, TRUTH))["temperature"]
    np.testing.assert_array_equal(array[0], TRUTH.temperature[0])  # the parent's pool is running
    loader = torch.utils.data.DataLoader(
        Steps(array), batch_size=5, num_workers=2, multiprocessing_context=method
    )
    np.testing.assert_array_equal(torch.cat(list(loader)), TRUTH.temperature)
