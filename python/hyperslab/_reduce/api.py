"""`hyperslab.reduce`."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from .._context import whole_number
from .._write.progress import Report, reporting
from ..errors import ArgumentError, BudgetError

if TYPE_CHECKING:
    from types import EllipsisType

    import xarray as xr

    from .._args import Executor
    from .job import Job
    from .request import Request

Data = TypeVar("Data", "xr.Dataset", "xr.DataArray")
# A reduction of fewer bytes is over before a bar that nobody asked for would tell anything.
_WORTH_A_BAR = 500_000_000
_ARRAY = "<the array>"


def _quantiles(q: ArrayLike | None) -> Any:
    try:
        values = None if q is None else np.asarray(q, "f8")
    except (TypeError, ValueError):
        values = np.empty((0, 0))
    if values is not None and values.ndim > 1:
        raise ArgumentError(f"q must be a number or a list of numbers, not {q!r}")
    return values


def _request(
    data: xr.Dataset, stats: list[str], dim: Any, options: dict[str, Any]
) -> tuple[xr.Dataset, xr.Dataset, Request]:
    """Also the data once it is aligned, and the same with the labels of its differences."""
    from .groups import by_labels, by_periods
    from .request import STATISTICS, Request, aligned_weights, check_dims, window_dim

    for stat in stats or [""]:
        if stat not in STATISTICS:
            raise ArgumentError(
                f"there is no statistic {stat!r}; there are: {', '.join(STATISTICS)}"
            )
    by, resample, window, weights = map(options.pop, ("by", "resample", "window", "weights"))
    diff = options["diff"]
    named = None if dim is None or dim is ... else [dim] if isinstance(dim, str) else list(dim)
    check_dims(data, [*(named or ()), *([] if diff is None else [diff])])
    if weights is not None:
        data, weights = aligned_weights(data, weights, diff)
    frame = data if diff is None else data.isel({diff: slice(1, None)})
    if by is not None and resample is not None:
        raise ArgumentError("give by or resample, not both")
    groups = by_labels(frame, by) if by is not None else None
    groups = by_periods(frame, resample, named) if resample is not None else groups
    everything = [*frame.dims, *(() if weights is None else weights.dims)]
    dims = list(groups.codes.dims) if groups and dim is None else everything
    dims = list(dict.fromkeys(dims if named is None else named))
    for along in groups.codes.dims if groups else ():
        if along not in dims:
            raise ArgumentError(f"the groups lie along {along!r}, so that must be reduced too")
    if groups and groups.dim in frame.dims and groups.dim not in dims:
        raise ArgumentError(f"the groups are named {groups.dim!r}, like a dimension that stays")
    if window is not None:
        window = window_dim(frame, dims, groups), whole_number("window", window, 1)
    return data, frame, Request(stats, dims, groups, weights, window, **options)


def _jobs(data: xr.Dataset, request: Request) -> dict[Hashable, tuple[xr.Variable, Job]]:
    jobs = {}
    for name in data.data_vars:
        variable = data.variables[name]
        if variable.dtype.kind in "biuf":
            variable = request.widened(variable)
            if not request.groups or any(dim in variable.dims for dim in request.dims):
                jobs[name] = variable, request.job(variable)
    return jobs


def _run(
    jobs: Mapping[Hashable, Job],
    costs: Mapping[Hashable, dict[str, Any]],
    executor: Executor | None,
    progress: bool | Report | None,
) -> dict[Hashable, dict[str, Any]]:
    from .workers import run_on_workers

    size = sum(cost["result"] for cost in costs.values())
    if size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise BudgetError(f"the results would take {size / 1e9:.0f} GB, which is more than memory")
    total = sum(cost["bytes"] for cost in costs.values())
    results, before = {}, 0
    with reporting(False if progress is None and total < _WORTH_A_BAR else progress) as report:

        def scaled(before: int, share: int, done: int, whole: int) -> None:
            if report is not None:
                report(before + share * done // max(whole, 1), total)

        for name, job in jobs.items():
            own = partial(scaled, before, costs[name]["bytes"]) if report else None
            if executor is None:
                results[name] = job.run(progress=own)
            else:
                results[name] = run_on_workers(job, costs[name], executor, own)
            before += costs[name]["bytes"]
        scaled(total, 0, 0, 0)
    return results


@overload
def reduce(
    data: Data, stat: Any, dim: Any = ..., *, dry_run: Literal[True], **options: Any
) -> dict[Any, Any]: ...
@overload
def reduce(data: Data, stat: str, dim: Any = ..., **options: Any) -> Data: ...
@overload
def reduce(
    data: Data, stat: list[str] | tuple[str, ...], dim: Any = ..., **options: Any
) -> dict[str, Data]: ...
def reduce(  # type: ignore[misc]
    data: xr.Dataset | xr.DataArray,
    stat: str | Sequence[str],
    dim: str | Iterable[Hashable] | EllipsisType | None = None,
    *,
    by: str | xr.DataArray | None = None,
    resample: str | Mapping[Hashable, str] | None = None,
    window: int | None = None,
    weights: xr.DataArray | None = None,
    diff: Hashable | None = None,
    q: ArrayLike | None = None,
    method: str = "linear",
    ddof: float = 0,
    skipna: bool | None = True,
    executor: Executor | None = None,
    progress: bool | Report | None = None,
    dry_run: bool = False,
) -> Any:
    """Reduces `data` over `dim` in one pass, in float64 and within the memory budget.

    `stat` is count, sum, mean, var, std, min, max or quantile; a list gives a dict by name. `by`
    ("time.month", or labels) and `resample` ("YS") make groups. With `window`, each step brings
    that many into its group. `diff` names a dimension whose differences are reduced. The results
    are xarray's, in memory. `dry_run` returns the plan instead.
    """
    import xarray as xr

    from .results import assembled, by_xarray, labelled

    if not isinstance(data, (xr.Dataset, xr.DataArray)):
        raise ArgumentError(
            f"reduce takes a Dataset or DataArray of xarray, not a {type(data).__name__}"
        )
    one = isinstance(data, xr.DataArray)
    stats = [stat] if isinstance(stat, str) else list(dict.fromkeys(stat))
    options = {"by": by, "resample": resample, "window": window, "weights": weights, "diff": diff}
    options |= {"q": _quantiles(q), "method": method, "ddof": ddof, "skipna": skipna is not False}
    dataset = data.to_dataset(name=_ARRAY) if isinstance(data, xr.DataArray) else data
    dataset, frame, request = _request(dataset, stats, dim, options)
    jobs = _jobs(dataset, request)
    costs = {name: job.explain() for name, (_, job) in jobs.items()}
    if dry_run:
        return costs.get(_ARRAY, {}) if one else costs
    found = _run({name: job for name, (_, job) in jobs.items()}, costs, executor, progress)

    results: dict[str, Any] = {}
    for each in stats:
        variables = {}
        for name in frame.data_vars:
            source = frame.variables[name]
            untouched = not any(dim in source.dims for dim in request.dims)
            if name in jobs and not (each == "quantile" and untouched and source.dims and not one):
                variables[name] = labelled(request, each, jobs[name][0], found[name].pop(each))
            elif untouched and each != "count":
                variables[name] = source.compute()
            elif (other := by_xarray(request, each, frame, name)) is not None:
                variables[name] = other
            elif one:
                raise ArgumentError(f"values of type {source.dtype} have no such {each}")
        result = assembled(request, each, frame, variables, one)
        results[each] = result[_ARRAY].rename(data.name) if one else result
    return results[stat] if isinstance(stat, str) else results
