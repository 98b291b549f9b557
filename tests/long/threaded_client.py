"""Four threads compute fancy-indexed samples through one threaded Dask Client, 1,000 times each.

python tests/long/threaded_client.py [ROUNDS]
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))

from cluster_jobs import threaded_rounds
from series import weather, write_series

if __name__ == "__main__":
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with tempfile.TemporaryDirectory() as folder:
        truth = weather(16)
        checked = threaded_rounds(write_series(Path(folder), truth, "zarr"), truth, rounds)
    print(f"{rounds} rounds, {checked} samples: no error and no wrong value")
