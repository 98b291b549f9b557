"""Results with the dimensions and labels that xarray gives them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr
from numpy.typing import NDArray

from .request import Request


def _attrs(source: xr.Dataset | xr.Variable) -> dict[Any, Any]:
    return {} if xr.get_options()["keep_attrs"] is False else dict(source.attrs)


def labelled(request: Request, stat: str, source: xr.Variable, values: NDArray[Any]) -> xr.Variable:
    """`values` are as `Job.run` gives them."""
    dims = [dim for dim in source.dims if dim not in request.dims]
    if request.groups and request.is_grouped(source):
        dims.insert(0, request.groups.dim)
    else:
        values = values[:, 0]
    if request.diff in source.dims and source.dtype.kind == "i" and stat in ("min", "max"):
        narrow = values.astype(source.dtype) if values.dtype.kind == "i" else values
        values = narrow if (narrow == values).all() else values
    if stat == "quantile" and request.q is not None and request.q.ndim:
        return xr.Variable(["quantile", *dims], values, _attrs(source))
    return xr.Variable(dims, values[0, ...], _attrs(source))


def by_xarray(request: Request, stat: str, frame: xr.Dataset, name: Hashable) -> xr.Variable | None:
    """Times, text and complex numbers are xarray's affair. None where it has no answer."""
    variable = frame.variables[name]
    if request.weights is not None or request.window or request.diff in variable.dims:
        return None
    data: Any = frame[[name]].compute()
    if request.groups and request.is_grouped(variable):
        data = data.groupby(**request.groups.in_xarray)
    options: dict[str, Any] = {} if request.skipna or stat == "count" else {"skipna": False}
    if stat == "quantile":
        options |= {"q": request.q, "method": request.method}
    if stat in ("var", "std"):
        options["ddof"] = request.ddof
    try:
        result = getattr(data, stat)(dim=[d for d in request.dims if d in variable.dims], **options)
    except (TypeError, NotImplementedError):
        return None
    found: xr.Variable | None = result.variables.get(name)
    return found


def _arranged(request: Request, variable: xr.Variable, like: xr.Variable | None) -> xr.Variable:
    """Groups go first in a dataset, and in an array `like` where what they replace was."""
    groups = request.groups
    if groups is None:
        return variable
    if groups.dim not in variable.dims:
        variable = variable.set_dims({groups.dim: groups.coordinate.size, **variable.sizes}).copy()
    order = [groups.dim, *variable.dims]
    if like is not None:
        order = [groups.dim if (dim,) == groups.codes.dims else dim for dim in like.dims]
        order += variable.dims
    dims = [dim for dim in dict.fromkeys(order) if dim in variable.dims]
    return variable.transpose(*sorted(dims, key=lambda dim: dim == "quantile"))


def assembled(
    request: Request,
    stat: str,
    frame: xr.Dataset,
    variables: Mapping[Hashable, xr.Variable],
    one_array: bool,
) -> xr.Dataset:
    groups = request.groups
    dropped = [
        name
        for name, coord in frame.coords.items()
        if any(dim in request.dims for dim in coord.dims)
        or (stat == "quantile" and not groups and not coord.dims)
        or (groups and name == groups.dim)
    ]
    result = frame.coords.to_dataset().drop_vars(dropped).compute()
    if groups:
        result = result.assign_coords({groups.dim: groups.coordinate})
    if stat == "quantile":
        result = result.assign_coords(quantile=request.q)
    arranged = {
        name: _arranged(request, variable, frame.variables[name] if one_array else None)
        for name, variable in variables.items()
        if not (groups and name == groups.dim)
    }
    return result.assign(arranged).assign_attrs(_attrs(frame))
