"""Measures remote reads at full size, through bench/object_server.py at 30 ms latency.

python tests/long/remote_reads.py DATA

DATA is the folder of the benchmark's data.
"""

import json
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np

import hyperslab as hs


def traffic(base):
    with urllib.request.urlopen(f"{base}/_stats") as reply:
        return json.load(reply)


def one_level(base, data):
    path = next(p.parent for p in data.glob("train/*/*/.zarray") if hs.open(p.parent)[""].ndim == 4)
    name = path.relative_to(data).as_posix()
    level = hs.open(f"{base}/{name}", context=hs.Context())[""][0, 21]
    np.testing.assert_array_equal(level, hs.open(path)[""][0, 21])
    requests, fetched = traffic(base)[f"/{name}/0.0.0.0"]
    share = fetched / (path / "0.0.0.0").stat().st_size
    print(f"one level: {share:.1%} of the stored chunk in {requests} requests")
    assert share < 0.05


def many_files(base, data):
    urls = [f"{base}/many/{path.name}" for path in sorted(data.glob("many/*.nc"))[:1000]]
    context = hs.Context()
    start = time.perf_counter()
    for url in urls:
        hs.open(url, context=context)
    one_by_one = time.perf_counter() - start
    most = max(requests for requests, _ in traffic(base).values())
    start, cpu = time.perf_counter(), time.process_time()
    hs.open(urls, context=hs.Context())
    together, cpu = time.perf_counter() - start, time.process_time() - cpu
    print(f"{len(urls)} files: at most {most} requests each; {one_by_one:.1f} s one by one,")
    print(f"{together:.2f} s together, of which {cpu:.2f} s CPU")
    assert most <= 4
    assert together < one_by_one / 10


def main():
    data = Path(sys.argv[1])
    script = Path(__file__).resolve().parents[2] / "bench" / "object_server.py"
    with subprocess.Popen([sys.executable, script, data], stdout=subprocess.PIPE, text=True) as run:
        try:
            base = run.stdout.readline().strip()
            one_level(base, data)
            many_files(base, data)
        finally:
            run.kill()


if __name__ == "__main__":
    main()
