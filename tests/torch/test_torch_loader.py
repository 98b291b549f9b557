"""The loader under PyTorch's workers and ranks."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr

import hyperslab as hs
import hyperslab.torch

EXAMPLE = Path(__file__).parents[2] / "examples/train.py"


@pytest.fixture
def path(tmp_path):
    values = np.random.default_rng(0).normal(250, 20, (41, 2, 5, 6))
    time = xr.date_range("2020-01-01", periods=41, freq="6h")
    data = xr.Dataset({"t": (("time", "level", "lat", "lon"), values)}, {"time": time})
    data.to_netcdf(tmp_path / "a.nc")
    return tmp_path / "a.nc"


def loader_of(path, kind=hyperslab.torch.Loader):
    data = hs.open_dataset(path)
    options = {"batch_size": 4, "stack": {"x": ["t"]}, "dtype": "bfloat16"}
    return kind(data, hs.Windows(data, "time"), **options)


def bits(batches):
    return [batch["x"].view(torch.int16).tolist() for batch in batches]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("start", "persistent"), [("fork", False), ("spawn", True)])
def test_workers_keep_the_order_and_resume(path, start, persistent):
    plain = loader_of(path, hs.Loader)
    epochs = []
    for epoch in 0, 1:
        plain.samples.set_epoch(epoch)
        epochs.append([batch["x"].view("i2").tolist() for batch in plain])
    loader = loader_of(path)
    assert bits(loader) == epochs[0]
    loader.load_state_dict(loader_of(path).state_dict(batches=3))
    options = {"multiprocessing_context": start, "persistent_workers": persistent}
    shared = torch.utils.data.DataLoader(loader, batch_size=None, num_workers=2, **options)
    assert bits(shared) == epochs[0][3:]
    assert loader.state_dict(batches=2)["batches"] == 5
    with pytest.raises(hs.ArgumentError, match="batches=n"):
        loader.state_dict()
    loader.set_epoch(1)
    assert bits(shared) == epochs[1]


def train(path, checkpoint, steps):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [
        subprocess.Popen(
            [sys.executable, EXAMPLE, path, path.with_name(checkpoint), str(steps)],
            env=os.environ | group | {"RANK": rank, "WORLD_SIZE": "2"},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    lines = [line for rank in ranks for line in rank.communicate()[0].splitlines()]
    assert [rank.returncode for rank in ranks] == [0, 0]
    return [line.split() for line in lines if line[:2] in ("0 ", "1 ")]


def test_two_ranks_that_are_stopped_train_as_an_unbroken_run(path):
    unbroken = train(path, "unbroken.pt", 8)
    assert sorted(train(path, "broken.pt", 3) + train(path, "broken.pt", 8)) == sorted(unbroken)
    first_epoch = [time for _, step, _, *times in unbroken if int(step) <= 5 for time in times]
    assert len(set(first_epoch)) == len(first_epoch) == 40
