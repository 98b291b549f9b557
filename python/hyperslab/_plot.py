"""The drawing of `hyperslab plot`, from the selection that the command has extracted."""

from __future__ import annotations

import os
import sys
import tempfile
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from numpy.typing import NDArray

from ._xarray.openers import load_dataset

MOST_LINES = 10


def _label(array: xr.DataArray) -> str:
    name, units = array.attrs.get("long_name", array.name), array.attrs.get("units")
    return f"{name} [{units}]" if units else str(name)


def _text(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    if isinstance(value, np.timedelta64):
        return f"{value / np.timedelta64(1, 'h'):g} h"
    return f"{value:g}" if isinstance(value, np.floating) else str(value).removesuffix(" 00:00:00")


def _is(array: xr.DataArray, axis: str) -> bool:
    """`axis` is "latitude" or "longitude"."""
    units = f"degree{'_north' if axis == 'latitude' else '_east'}"
    return (
        str(array.name).lower()
        in (axis, axis[:3], f"nav_{axis[:3]}", f"x{axis[:3]}", f"x{axis[:4]}")
        or str(array.attrs.get("units")).replace("degrees", "degree") == units
    )


def _find(array: xr.DataArray, axis: str) -> xr.DataArray | None:
    return next((coord for coord in array.coords.values() if coord.ndim and _is(coord, axis)), None)


def _positions(axis: Any, coordinate: xr.DataArray) -> NDArray[Any]:
    """Labels the axis. Text, and dates of other calendars, stand at their positions."""
    values = coordinate.to_numpy()
    axis.set_label_text(_label(coordinate))
    if values.dtype.kind == "m":
        axis.set_label_text(f"{coordinate.name} [h]")
        return np.asarray(values / np.timedelta64(1, "h"))
    if values.dtype.kind in "iufM":
        return values
    texts = dict(enumerate(map(_text, values)))
    axis.get_major_locator().set_params(integer=True, nbins=6)
    axis.set_major_formatter(FuncFormatter(lambda position, _: texts.get(position, "")))
    return np.arange(len(values))


def _colours(values: NDArray[Any]) -> dict[str, Any]:
    """Perceptually uniform; centred on zero where both signs matter."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    if min(-low, high) > (high - low) / 4:
        return {"cmap": "RdBu_r", "vmin": -max(-low, high), "vmax": max(-low, high)}
    return {"cmap": "viridis"}


def _draw_lines(axes: Axes, array: xr.DataArray) -> None:
    along = next((dim for dim in array.dims if dim != "point"), "point")
    lines = axes.plot(_positions(axes.xaxis, array[along]), array.transpose(along, ...).to_numpy())
    axes.set_ylabel(_label(array))
    axes.grid(alpha=0.3)
    if array.ndim == 2:
        axes.legend(lines, map(_text, array["point"].to_numpy()))


def _draw_field(axes: Axes, array: xr.DataArray) -> None:
    lat, lon = _find(array, "latitude"), _find(array, "longitude")
    if (
        lat is None
        or lon is None
        or {*lat.dims, *lon.dims} != set(array.dims)
        or not np.isfinite(lat + lon).all()
    ):
        upright = sorted(
            array.dims,
            key=lambda dim: array[dim].dtype.kind in "MO" or _is(array[dim], "longitude"),
        )
        lat, lon = (array[dim] for dim in upright)
    elif np.ptp(lat.to_numpy()) < 150:
        axes.set_aspect(1 / max(np.cos(np.radians(float(lat.mean()))), 0.2))
    x, y = _positions(axes.xaxis, lon), _positions(axes.yaxis, lat)
    if lat.ndim == lon.ndim == 1 and array.ndim == 2:
        columns, rows = np.argsort(x), np.argsort(y)
        values = array.transpose(*lat.dims, *lon.dims).to_numpy().astype(float)[rows][:, columns]
        drawn: Any = axes.pcolormesh(
            x[columns], y[rows], values, rasterized=True, **_colours(values)
        )
    else:
        y, x, values = (
            each.broadcast_like(array).transpose(*array.dims).to_numpy().astype(float)
            for each in (lat, lon, array)
        )
        if array.ndim == 2:
            x = np.unwrap(np.unwrap(x, period=360, axis=0), period=360)
            drawn = axes.pcolormesh(x, y, values, rasterized=True, **_colours(values))
        else:
            drawn = axes.scatter(
                x,
                y,
                c=values,
                s=min(40, 1e5 / x.size),
                linewidths=0,
                rasterized=True,
                **_colours(values),
            )
    if lat.attrs.get("positive") == "down" or lat.attrs.get("units") in ("Pa", "hPa", "millibars"):
        axes.invert_yaxis()
    axes.figure.colorbar(drawn, ax=axes, label=_label(array), shrink=0.85)


def figure(array: xr.DataArray) -> Figure:
    array = array.squeeze()
    result = Figure((9, 5), dpi=110, layout="constrained")
    axes = result.add_subplot()
    lat, lon = _find(array, "latitude"), _find(array, "longitude")
    cells = lat is not None and lon is not None and lat.dims == lon.dims == array.dims
    if (array.ndim == 1 and not cells) or (
        array.ndim == 2 and array.sizes.get("point", np.inf) <= MOST_LINES
    ):
        _draw_lines(axes, array)
    else:
        _draw_field(axes, array)
    fixed = [
        f"{name} = {_text(coord.to_numpy()[()])}"
        for name, coord in array.coords.items()
        if not coord.ndim
    ]
    axes.set_title(f"{array.attrs.get('long_name', array.name)}\n{', '.join(fixed[:4])}".strip())
    return result


def main(data: str, name: str, output: str) -> None:
    import matplotlib

    matplotlib.rcParams.update({"text.parse_math": False, "date.converter": "concise"})
    group, _, name = name.rpartition("/")
    array = load_dataset(data, group=group or None)[name]
    try:
        with tempfile.TemporaryDirectory(
            prefix=".hyperslab-partial-", dir=os.path.dirname(output) or "."
        ) as folder:
            partial = os.path.join(folder, "picture")
            figure(array).savefig(partial, format=os.path.splitext(output)[1][1:].lower() or "png")
            os.replace(partial, output)
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"hyperslab: cannot draw {output}: {error}")
