"""Eight readers on an abused cache directory, then on a memcached that restarts midway.

python tests/long/cache_chaos_run.py [SECONDS]
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

import cache_chaos


def clock(seconds):
    began = time.monotonic()
    while (elapsed := time.monotonic() - began) < seconds:
        yield elapsed


def main(seconds, home):
    store = home / "data.zarr"
    cache_chaos.write_store(store)
    tally = cache_chaos.abuse_directory(store, home / "cache", readers=8, turns=clock(seconds))
    print(f"directory of {cache_chaos.DATA_BYTES // 4} bytes: {tally}")
    tally = cache_chaos.abuse_memcached(
        store, home, readers=8, turns=clock(seconds), restart_at=seconds / 2
    )
    print(f"memcached: {tally}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(float(sys.argv[1]) if sys.argv[1:] else 60, Path(temporary))
