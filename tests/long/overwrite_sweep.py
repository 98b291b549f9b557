"""Kills and fails an overwrite at every disk call and request, between all Zarr formats."""

import argparse
import itertools
import sys
import tempfile
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

import buckets
from overwrite_faults import Case, sweep_bucket, sweep_disk

BUCKETS = {"s3": buckets.S3, "azure": buckets.Azure, "gcs": buckets.Gcs}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="try only every so many calls")
    parser.add_argument("--stores", nargs="+", default=["disk", *BUCKETS])
    parser.add_argument("--formats", nargs="+", default=["33", "22", "23", "32"], help="old, new")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for store, formats, kills in itertools.product(given.stores, given.formats, (True, False)):
        with tempfile.TemporaryDirectory() as folder:
            case = Case(Path(folder), *map(int, formats))
            if store == "disk":
                counts = sweep_disk(case, kills, given.every)
            else:
                counts = sweep_bucket(case, BUCKETS[store](), kills, given.every)
        how = "killed" if kills else "failed"
        print(f"{store}, Zarr {' to '.join(formats)}, {how}: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
