"""The options of opening, as one value."""

from __future__ import annotations

import os
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from .._args import location, names
from ..errors import ArgumentError

_OF_FORMAT = (
    "consolidated",
    "zarr_format",
    "filter_by_keys",
    "keep_dim",
    "branch",
    "tag",
    "snapshot",
    "virtual_prefixes",
)


@dataclass(frozen=True, kw_only=True)
class OpenOptions:
    """A field crosses to the one of its name in `slab_open_options`, by a row of ext/open.c."""

    concat_dim: str | None = None
    concat_dims: tuple[str, ...] = ()
    places: tuple[tuple[int, ...], ...] = ()
    group: str | None = None
    drop_variables: tuple[str, ...] = ()
    overlap: str = "error"
    combine: str = "by_coords"
    compat: str = "no_conflicts"
    join: str | None = None
    data_vars: str = "minimal"
    data_var_names: tuple[str, ...] = ()
    coords: str = "minimal"
    coord_names: tuple[str, ...] = ()
    combine_attrs: str = "override"
    attrs_file: str | None = None
    errors: str = "raise"
    from_names: str | None = None
    from_attr: str | None = None
    mask_default_fill: bool = False
    consolidated: bool | None = None
    zarr_format: int | None = None
    reuse_index: str | None = None
    filter_by_keys: tuple[str, ...] = ()
    keep_dim: str | None = None
    branch: str | None = None
    tag: str | None = None
    snapshot: str | None = None
    virtual_prefixes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, kind in _KINDS.items():
            value = getattr(self, name)
            for item in value if kind == "tuple[str, ...]" else [value]:
                if "str" in kind and item is not None and not isinstance(item, str):
                    raise ArgumentError(f"{name} must be text, not {item!r}")
        if self.consolidated not in (None, True, False):
            raise ArgumentError(f"consolidated must be True or False, not {self.consolidated!r}")
        if self.zarr_format not in (None, 2, 3):
            raise ArgumentError(f"zarr_format must be 2 or 3, not {self.zarr_format!r}")

    @staticmethod
    def of(
        *,
        concat_dim: Any = None,
        drop_variables: str | Iterable[str] | None = None,
        data_vars: str | Iterable[str] | None = None,
        coords: str | Iterable[str] | None = None,
        filter_by_keys: Mapping[str, Any] | None = None,
        virtual: str | Iterable[str] | None = None,
        **same: Any,
    ) -> OpenOptions:
        """From the keywords of `hyperslab.open`."""
        if isinstance(concat_dim, (list, tuple)) and (len(concat_dim) != 1 or not concat_dim[0]):
            same["concat_dims"] = tuple("" if dim is None else dim for dim in concat_dim)
        else:
            same["concat_dim"] = (
                concat_dim[0] if isinstance(concat_dim, (list, tuple)) else concat_dim
            )
        for rule, listed, value in (
            ("data_vars", "data_var_names", data_vars),
            ("coords", "coord_names", coords),
        ):
            if value is not None:
                same |= {rule: value} if isinstance(value, str) else {listed: tuple(value)}
        for name in "attrs_file", "reuse_index":
            if same.get(name) is not None:
                same[name] = os.fsdecode(location(same[name]))
        keys = [
            f"{key}={'/'.join(map(str, value)) if isinstance(value, (list, tuple)) else value}"
            for key, value in (filter_by_keys or {}).items()
        ]
        return OpenOptions(
            drop_variables=tuple(names(drop_variables)),
            filter_by_keys=tuple(keys),
            virtual_prefixes=tuple(names(virtual)),
            **same,
        )

    def of_format(self, group: str = "") -> OpenOptions:
        """Those that say how one source is read, for a source that is joined afterwards."""
        return OpenOptions(
            group=group or None, **{name: getattr(self, name) for name in _OF_FORMAT}
        )

    def keywords(self) -> dict[str, Any]:
        """What is set, as the extension takes it."""
        given = dict(
            vars(self), places=array("q", [n for place in self.places for n in place]).tobytes()
        )
        if self.consolidated is not None:
            given["consolidated"] = "true" if self.consolidated else "false"
        return {name: _encoded(value) for name, value in given.items() if value not in (None, ())}


_KINDS = {each.name: str(each.type) for each in fields(OpenOptions)}


def _encoded(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_encoded, value))
    return os.fsencode(value) if isinstance(value, str) else value
