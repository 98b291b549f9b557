"""Show that a chunk table costs time in proportion to its chunks: python hdf5_chunk_scaling.py

Opens a file and reads one element, which loads the variable's whole table, for each kind of index.
"""

import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

import hyperslab as hs

INDEXES = {
    "version 1 B-tree": ("earliest", (None, 8)),
    "fixed array": ("latest", None),
    "extensible array": ("latest", (None, 8)),
    "version 2 B-tree": ("latest", (None, None)),
}
COUNTS = (3_650, 36_500, 365_000)


def cpu_seconds(path: Path, last: int) -> float:
    context = hs.Context(threads=1)
    start = time.process_time()
    value = hs.open(path, context=context)["v"][-1, -1]
    spent = time.process_time() - start
    assert value == last
    return spent


def main() -> int:
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for name, (libver, maxshape) in INDEXES.items():
            times = []
            for count in COUNTS:
                path = Path(folder, f"{count}.h5")
                values = np.arange(count * 8, dtype="i4").reshape(count, 8)
                with h5py.File(path, "w", libver=libver) as file:
                    made = file.create_dataset(
                        "v", values.shape, "i4", chunks=(1, 8), maxshape=maxshape
                    )
                    for start in range(0, count, 3_650):
                        made[start : start + 3_650] = values[start : start + 3_650]
                times.append(min(cpu_seconds(path, values[-1, -1]) for _ in range(9)))
            worst = max(worst, times[1] / times[0], times[2] / times[1])
            print(
                name,
                *(f"{n:,}: {t * 1e3:.2f} ms" for n, t in zip(COUNTS, times, strict=True)),
                sep="  ",
            )
    return 0 if worst < 25 else 1


if __name__ == "__main__":
    sys.exit(main())
