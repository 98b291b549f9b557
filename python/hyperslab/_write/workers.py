"""Running the passes of a rechunk on an executor."""

from __future__ import annotations

import os
import queue
from collections.abc import Callable
from concurrent import futures
from contextlib import closing
from typing import Any

from .. import _core
from .._args import Executor
from ..errors import StoreError
from .job import Job, plan_of

# More batches balance better and lose less with a worker; each costs one planning.
BATCHES_PER_WORKER = 8
TASK_BYTES = 8


def _is_dask(executor: Executor) -> bool:
    return hasattr(executor, "nthreads")


def count_workers(executor: Any) -> int:
    """Only Dask says how many it has."""
    return max(len(executor.nthreads()), 1) if _is_dask(executor) else os.cpu_count() or 1


def hold_job(job: Job) -> Job:
    return job


def rechunk_tasks(job: Job, number: int, tasks: bytes) -> int:
    with closing(job.rechunker()) as rechunker:
        rechunker.attach()
        rechunker.run(number, tasks)
    return len(tasks) // TASK_BYTES


def _batches(tasks: bytes, workers: int) -> list[bytes]:
    count = len(tasks) // TASK_BYTES
    parts = min(count, workers * BATCHES_PER_WORKER)
    ends = [TASK_BYTES * (count * i // parts) for i in range(1, parts + 1)]
    return [tasks[start:stop] for start, stop in zip([0, *ends], ends, strict=False)]


def _run_pass(
    submit: Callable[[bytes], Any], batches: list[bytes], ended: Callable[[int], None]
) -> None:
    submitted: list[Any] = []
    results: queue.SimpleQueue[Any] = queue.SimpleQueue()
    process = os.getpid()
    try:
        for batch in batches:
            submitted.append(submit(batch))
            submitted[-1].add_done_callback(results.put)
        for _ in batches:
            ended(results.get().result())
    except BaseException:
        if os.getpid() != process:  # forked by `ended`: the tasks are the parent's
            raise
        for future in submitted:
            future.cancel()
        futures.wait([f for f in submitted if isinstance(f, futures.Future) and f.running()])
        raise


def run_passes(
    job: Job,
    rechunker: _core.Rechunker,
    executor: Any,
    progress: Callable[[int, int], object] | None,
) -> None:
    """Leaves only the commit to this process."""
    plan = plan_of(rechunker)
    total = sum(each.bytes for each in plan.passes)
    done = plan.done_before
    if done == total:
        return
    options = {"pure": False} if _is_dask(executor) else {}
    # Dask sends a result once to each worker, and makes it again if its holder is lost.
    shipped = executor.submit(hold_job, job, **options) if options else job
    for number, each in enumerate(plan.passes):

        def submit(tasks: bytes, number: int = number) -> Any:
            return executor.submit(rechunk_tasks, shipped, number, tasks, **options)

        def ended(tasks: int, share: float = each.bytes / each.tasks) -> None:
            nonlocal done
            done = min(done + int(tasks * share), total)
            if progress is not None:
                progress(done, total)

        ended(0)
        _run_pass(submit, _batches(rechunker.pending(number), job.workers), ended)
        if rechunker.pending(number):
            raise StoreError(
                f"what the workers wrote for {plan.target} cannot be seen from here; "
                "the target and the scratch must be on storage that all share"
            )
