"""Trains a small forecast model on several ranks, and resumes from its last checkpoint.

torchrun --nproc-per-node 2 train.py 'era5_*.zarr' checkpoint.pt STEPS
"""

import os
import sys

import torch
import torch.distributed as dist

import hyperslab as hs
import hyperslab.torch


def main(sources: str, checkpoint: str, steps: int) -> None:
    dist.init_process_group("gloo")
    data = hs.open_mfdataset(sources)
    loader = hyperslab.torch.Loader(
        data,
        hs.Windows(data, "time", offsets=["0h", "6h"]),  # takes this process's rank
        batch_size=4,
        stack={"x": list(data.data_vars)},
        normalize=hs.reduce(data, ["mean", "std"], ["time", "lat", "lon"]),
        dtype="bfloat16",
    )
    torch.manual_seed(0)
    channels = len(loader.channels["x"])
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Conv2d(channels, channels, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    epoch = step = 0
    if os.path.exists(checkpoint):
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["model"])
        loader.load_state_dict(saved["loader"])
        epoch, step = saved["epoch"], saved["step"]

    while step < steps:
        loader.set_epoch(epoch)
        for batch in loader:
            now, later = batch["x"].float().unbind(1)
            loss = torch.nn.functional.mse_loss(model(now), later)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            print(dist.get_rank(), step, f"{loss.item():.6f}", *batch["time"][:, 0].tolist())
            if step == steps:
                break
        else:
            epoch += 1
    if dist.get_rank() == 0:
        state = {"model": model.state_dict(), "loader": loader.state_dict()}
        torch.save({**state, "epoch": epoch, "step": step}, checkpoint)
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
