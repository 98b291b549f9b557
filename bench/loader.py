#!/usr/bin/env python3
"""Time hyperslab.Loader beside bare reads and other loaders: python loader.py DATA [CONTENDER ...]

DATA is the folder that make_data.py wrote. Every contender delivers one shuffled epoch of train-13:
each of the 15 pairs of consecutive steps, on 13 levels, with nothing cached from before. Each run
is a new process, contenders take turns, and medians are printed. Exits 1 unless the goals are met.
The peers need torch, tensorstore, xbatcher and insitubatch; one that fails is left out.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from jobs import LEVELS_13, NESTED, digest, tensorstore_array

STARTS = np.random.default_rng(0).permutation(15).tolist()
MEAN, STD = 256.0, 16.0  # exact in float32, so the digest can be undone
Timed = Callable[[], float]


def total(batches: Iterable[Any]) -> float:
    return sum(digest(np.asarray(batch)) for batch in batches)


def open_lazily(stores: list[str]) -> Any:
    import hyperslab

    context = hyperslab.Context(memory="256MB", cache=0)
    lazy = hyperslab.open_mfdataset(stores, concat_dim="time", context=context)
    lazy = lazy.isel(level=LEVELS_13)
    lazy.temperature[:2].load()
    return lazy


def bare(stores: list[str], batch_size: int) -> Timed:
    """train-13's four threads."""
    lazy = open_lazily(stores).temperature

    def sample(start: int) -> float:
        return digest(lazy.isel(time=[start, start + 1]).values)

    return lambda: sum(ThreadPoolExecutor(4).map(sample, STARTS))


def loader(normalised: bool, stores: list[str], batch_size: int) -> Timed:
    import xarray

    import hyperslab

    lazy = open_lazily(stores)
    mean, std = (xarray.Dataset({"temperature": ("level", [v] * 13)}) for v in (MEAN, STD))
    batches = hyperslab.Loader(
        lazy,
        [{"time": [start, start + 1]} for start in STARTS],
        batch_size=batch_size,
        normalize=(mean, std) if normalised else None,
    )

    def run() -> float:
        summed = total(batch["temperature"] for batch in batches)
        count = 2 * len(STARTS) * np.empty(lazy.temperature.shape[1:])[..., ::61, ::67].size
        return summed * STD + MEAN * count if normalised else summed

    return run


def with_xbatcher(stores: list[str], batch_size: int) -> Timed:
    """Its generator over xarray's Zarr engine, drawn from by four threads."""
    import xarray
    import xbatcher

    lazy = xarray.open_mfdataset(stores, engine="zarr", **NESTED).temperature.isel(level=LEVELS_13)
    sizes = {**lazy.sizes, "time": 2}
    windows = xbatcher.BatchGenerator(lazy, input_dims=sizes, input_overlap={"time": 1})
    windows[0]
    return lambda: sum(ThreadPoolExecutor(4).map(lambda n: digest(windows[n].values), STARTS))


class TensorstorePairs:
    """A PyTorch dataset. It opens its stores in the worker, since tensorstore cannot be forked."""

    def __init__(self, stores: list[str]) -> None:
        self.stores, self.parts = stores, []

    def __len__(self) -> int:
        return len(STARTS)

    def __getitem__(self, number: int) -> np.ndarray:
        if not self.parts:
            self.parts = [tensorstore_array(f"{store}/temperature") for store in self.stores]
        steps = STARTS[number], STARTS[number] + 1
        reads = [self.parts[step // 4][step % 4, LEVELS_13].read() for step in steps]
        return np.stack([read.result() for read in reads])


def with_tensorstore(workers: int, stores: list[str], batch_size: int) -> Timed:
    from torch.utils.data import DataLoader

    batches = DataLoader(
        TensorstorePairs(stores),
        batch_size=batch_size,
        num_workers=workers,
        persistent_workers=workers > 0,
        multiprocessing_context="fork" if workers else None,
    )
    total(batches)  # starts the workers
    return lambda: total(batches)


def with_insitubatch(stores: list[str], batch_size: int) -> Timed:
    """It reads one store, so the chunks are linked into one. It keeps each chunk for the epoch and
    so decodes half as many as the others, and its levels are picked from the digest's points alone.
    """
    import insitubatch

    folder = tempfile.TemporaryDirectory(dir=Path(stores[0]).parent.parent)
    array = Path(folder.name) / "temperature"
    array.mkdir()
    first = Path(stores[0]) / "temperature"
    (array.parent / ".zgroup").write_text('{"zarr_format": 2}')
    (array / ".zattrs").write_text((first / ".zattrs").read_text())
    metadata = json.loads((first / ".zarray").read_text())
    (array / ".zarray").write_text(json.dumps(metadata | {"shape": [16, *metadata["shape"][1:]]}))
    for step in range(16):
        (array / f"{step}.0.0.0").hardlink_to(f"{stores[step // 4]}/temperature/{step % 4}.0.0.0")
    store = insitubatch.obstore_store(f"file://{folder.name}")
    now = insitubatch.open_geometries(store, variables=["temperature"])["temperature"]
    split = insitubatch.split_by_chunk(now, fractions=(1.0, 0.0, 0.0))
    dataset = insitubatch.InSituDataset(
        store, split, geometries={"now": now, "next": now.shift(1)}, batch_size=batch_size
    )

    def run() -> float:
        with folder:
            fields = (values for batch in dataset.train for values in batch.arrays.values())
            return sum(float(f[..., ::61, ::67][:, LEVELS_13].sum(dtype="f8")) for f in fields)

    return run


OURS = {"bare": bare, "loader": partial(loader, False), "normalised": partial(loader, True)}
PEERS = {
    "xbatcher": with_xbatcher,
    "tensorstore": partial(with_tensorstore, 0),
    "tensorstore-workers": partial(with_tensorstore, 2),
    "insitubatch": with_insitubatch,
}
CONTENDERS: dict[str, Callable[[list[str], int], Timed]] = {**OURS, **PEERS}


def run_here(who: str, data: Path, batch_size: int) -> None:
    warnings.simplefilter("ignore")
    timed = CONTENDERS[who]([f"{data}/train/part{n}.zarr" for n in range(4)], batch_size)
    began = time.perf_counter()
    summed = timed()
    print(json.dumps([time.perf_counter() - began, summed]))


def verdict(seconds: dict[str, float]) -> bool:
    peers = [who for who in seconds if who in PEERS]
    goals = [("loader", "bare", 0.9), ("normalised", "bare", 0.8)]
    goals += [("loader", min(peers, key=seconds.__getitem__), 5)] if peers else []
    met = True
    for ours, other, goal in goals:
        if ours in seconds and other in seconds:
            ratio = seconds[other] / seconds[ours]
            print(f"{ours}: {ratio:.2f}x the rate of {other} (goal {goal}x)")
            met &= ratio >= goal
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("contenders", nargs="*", help=", ".join(CONTENDERS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=1, help="a sample is 108 MB")
    parser.add_argument("--one", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.contenders) - set(CONTENDERS):
        parser.error(f"no such contender: {', '.join(unknown)}")
    if args.one:
        run_here(args.contenders[0], args.data.resolve(), args.batch_size)
        return 0

    chosen = args.contenders or list(CONTENDERS)
    runs: dict[str, list[list[float]]] = {who: [] for who in chosen}
    for _ in range(args.runs):
        for who in list(runs):
            options = ["--one", f"--batch-size={args.batch_size}"]
            command = [sys.executable, __file__, str(args.data), who, *options]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                print(f"{who:20} failed: {done.stderr.strip().rpartition(chr(10))[2][:100]}")
                del runs[who]
            else:
                runs[who].append(json.loads(done.stdout.splitlines()[-1]))
    seconds = {who: median(took for took, _ in taken) for who, taken in runs.items()}
    for who, took in seconds.items():
        print(f"{who:20}{took:8.3f} s{len(STARTS) / took:8.1f} samples/s")
    digests = [summed for taken in runs.values() for _, summed in taken]
    if not all(math.isclose(summed, digests[0], rel_tol=1e-10) for summed in digests):
        print("the contenders read different values")
        return 1
    return 0 if verdict(seconds) and all(who in runs for who in chosen if who in OURS) else 1


if __name__ == "__main__":
    sys.exit(main())
