"""`hyperslab.rechunk` and `hyperslab.rechunked`."""

from __future__ import annotations

import inspect
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from .. import _core
from .._args import Executor, location, names
from .._context import Context, refuse_context_options, resolve_context, whole_number
from .._dataset import Dataset
from .._sources.open import Sources, flattened
from .._sources.open import open as open_dataset
from .._sources.urls import is_fsspec_url
from ..errors import ArgumentError, CombineError, ExistsError, SelectionError
from .job import Job, RechunkPlan, plan_of
from .progress import Report, reporting
from .workers import count_workers, run_passes

if TYPE_CHECKING:
    import xarray as xr


def _job(
    sources: Sources,
    target: str | os.PathLike[str],
    *,
    executor: Executor | None,
    workers: int | None,
    context: Context | None,
    open_options: dict[str, Any],
    **options: Any,
) -> Job:
    refuse_context_options(open_options)
    if workers is not None:
        workers = whole_number("workers", workers, 1)
    elif executor is not None:
        workers = count_workers(executor)
    if isinstance(options["append"], str) and not isinstance(sources, Dataset):
        open_options = {"keep_dim": options["append"], **open_options}
    dataset = open_dataset(sources, context=context, **open_options)
    rewrite = open_options.get("overlap") == "given"
    return Job(dataset, target, workers=workers or 0, rewrite=rewrite, **options)


def _not_yet_taken(
    sources: Sources, target: str | os.PathLike[str], context: Context | None
) -> list[str] | None:
    """None unless the sources are a flat list of names, which the engine can sift unopened."""
    placed = flattened(sources)
    if not all(
        isinstance(source, (str, os.PathLike)) and len(place) == 1 and not is_fsspec_url(source)
        for source, place in placed
    ):
        return None
    given = tuple(location(source) for source, _ in placed)
    return _core.find_sources(resolve_context(context)._handle, given, location(target))


def _planned(
    job_of: Callable[[Sources], Job], sources: Sources, new: list[str] | None
) -> tuple[Job, _core.Rechunker]:
    """The `new` sources are enough where they only add steps. Else the whole pile decides."""
    if new:
        with suppress(ArgumentError, CombineError, ExistsError, SelectionError):
            job = job_of(new)
            rechunker = job.rechunker()
            if rechunker.only_adds():
                return job, rechunker
            rechunker.close()
    job = job_of(sources)
    return job, job.rechunker()


def _complete(
    job: Job, rechunker: _core.Rechunker, executor: Executor | None, report: Report | None
) -> None:
    if executor is not None:
        run_passes(job, rechunker, executor, report)
    rechunker.finish(report)


def rechunk(
    sources: Sources,
    target: str | os.PathLike[str],
    *,
    chunks: Mapping[str, int | str | None] | None = None,
    variables: str | Iterable[str] | None = None,
    isel: Mapping[str, Any] | None = None,
    sel: Mapping[str, Any] | None = None,
    method: str | None = None,
    tolerance: Any = None,
    points: Any = None,
    dtype: DTypeLike | None = None,
    shards: Mapping[str, int | None] | None = None,
    zarr_format: int = 3,
    compressor: str | None = "blosc-zstd",
    encoding: Mapping[str, Mapping[str, Any]] | None = None,
    append: str | None = None,
    overwrite: bool = False,
    scratch: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    lease: float = 10,
    progress: bool | Report | None = None,
    dry_run: bool = False,
    context: Context | None = None,
    **open_options: Any,
) -> RechunkPlan:
    """Writes `sources` as a Zarr store of other chunks, within the context's memory.

    `chunks` and `shards` give sizes by dimension, with -1 for all of it; the rest are chosen. The
    target does not open until it is complete, or with `overwrite` opens as the old store until
    then. The same call finishes one that was interrupted.
    With `executor`, its workers do the work, each within the context's memory. `progress` may be a
    function of the bytes done and their total. Other options are `hyperslab.open`'s.

    `isel`, `sel`, `method` and `tolerance` select as in xarray. `points` is a CSV file, a data
    frame or a dict with latitudes, longitudes and perhaps names; each takes the nearest cell.

    `encoding` sets a variable's dtype, scale_factor, add_offset, _FillValue, compressor, keepbits.
    `append` adds the steps along that dimension that the target lacks, in the target's own layout.

    Returns the plan; with `dry_run`, without writing anything.
    """
    new = None
    if append is not None and not overwrite:
        sources = (
            list(sources)
            if isinstance(sources, Iterator) and not hasattr(sources, "read")
            else sources
        )
        new = _not_yet_taken(sources, target, context)
        if new == []:
            return RechunkPlan(os.fsdecode(target), {}, [], 0, 0, 0, 0, "No source is new.")
    job_of = partial(
        _job,
        target=target,
        executor=executor,
        workers=workers,
        context=context,
        open_options=open_options,
        chunks=chunks,
        variables=variables,
        isel=isel,
        sel=sel,
        method=method,
        tolerance=tolerance,
        points=points,
        dtype=dtype,
        shards=shards,
        zarr_format=zarr_format,
        compressor=compressor,
        encoding=encoding,
        append=append,
        overwrite=overwrite,
        scratch=scratch,
        lease=lease,
    )
    job, planned = _planned(job_of, sources, new)
    with closing(planned) as rechunker, reporting(progress) as report:
        if dry_run:
            return plan_of(rechunker)
        rechunker.begin()
        plan = plan_of(rechunker)
        _complete(job, rechunker, executor, report)
        return plan


def _remove_if_empty(folder: str, process: int) -> None:
    if os.getpid() == process and os.path.isdir(folder) and not os.listdir(folder):
        os.rmdir(folder)


@contextmanager
def rechunked(
    sources: Sources,
    *,
    contiguous: str | Iterable[str] | None = None,
    target: str | os.PathLike[str] | None = None,
    keep: bool = False,
    **options: Any,
) -> Iterator[xr.Dataset]:
    """Rechunks `sources` and yields the result as a lazy xarray dataset, of Dask arrays if Dask is
    installed.

    Each chunk spans all of the `contiguous` dimensions. The store is at `target`, or else in a new
    temporary folder, and is removed on leaving the block, unless `keep` is set or it was there
    already. Other options are `hyperslab.rechunk`'s.
    """
    import xarray  # noqa: F401 (better missed before the work than after)

    from .._xarray.mfdataset import open_mfdataset

    call = inspect.signature(rechunk).bind(sources, "", **options)
    call.apply_defaults()
    settings = {k: v for k, v in call.arguments.items() if k not in ("sources", "target")}
    if settings.pop("dry_run"):
        raise ArgumentError("a dry run has nothing to yield; use hyperslab.rechunk")
    if settings["append"] is not None:
        raise ArgumentError("append needs a store that stays; use hyperslab.rechunk")
    chunks = settings["chunks"] = dict(settings["chunks"] or {})
    for dim in names(contiguous):
        if chunks.setdefault(dim, -1) not in (-1, None):
            raise ArgumentError(f"{dim} cannot be contiguous and have chunks of {chunks[dim]}")
    progress = settings.pop("progress")

    with ExitStack() as stack:
        if target is None:
            target = tempfile.mkdtemp(prefix="hyperslab-", suffix=".zarr")
            stack.callback(_remove_if_empty, target, os.getpid())
        job = _job(sources, target, **settings)
        rechunker = stack.enter_context(closing(job.rechunker()))
        with reporting(progress) as report:
            rechunker.begin()
            if not keep:
                stack.callback(rechunker.discard)
            _complete(job, rechunker, settings["executor"], report)
        yield open_mfdataset(
            os.fsdecode(job.target),
            chunks={} if find_spec("dask") else None,
            context=job.dataset.context,
        )
