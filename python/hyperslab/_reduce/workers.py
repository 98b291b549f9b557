"""Sharing a reduction among the workers of an executor."""

from __future__ import annotations

from collections import deque
from typing import Any

from numpy.typing import NDArray

from .. import _core
from .._write.progress import Report
from .._write.workers import BATCHES_PER_WORKER, count_workers
from .job import Job

# Parts that are under way or wait to be merged, which bounds what this process holds.
AHEAD_PER_WORKER = 2


def hold_reduction(job: Job) -> Job:
    return job


def reduce_part(job: Job, memory: int, part: int, parts: int) -> bytes:
    result: bytes = job.call(_core.reduce_part, part, parts, memory=memory)
    return result


def run_on_workers(
    job: Job, cost: dict[str, Any], executor: Any, progress: Report | None
) -> dict[str, NDArray[Any]]:
    workers = count_workers(executor)
    # Each part of a quantile may have to decode every chunk, so there are no more than needed.
    parts = min(cost["parts"], workers * (BATCHES_PER_WORKER if cost["method"] == "stream" else 1))
    options = {"pure": False} if hasattr(executor, "nthreads") else {}
    # Dask sends a result once to each worker, and makes it again if its holder is lost.
    shipped = executor.submit(hold_reduction, job, **options) if options else job
    futures: deque[Any] = deque()

    def result_of(part: int) -> Any:
        for later in range(part + len(futures), min(part + workers * AHEAD_PER_WORKER, parts)):
            arguments = shipped, cost["memory"], later, parts
            futures.append(executor.submit(reduce_part, *arguments, **options))
        result = futures[0].result()
        futures.popleft()
        return result

    try:
        return job.run(parts, result_of, memory=cost["memory"], progress=progress)
    finally:
        for future in futures:
            future.cancel()
