"""The options of opening, as one value."""

from __future__ import annotations

import os
from dataclasses import dataclass, fields
from typing import Any

from ..errors import ArgumentError


@dataclass(frozen=True, kw_only=True)
class OpenOptions:
    """A field crosses to the one of its name in `slab_open_options`, by a row of ext/open.c."""

    concat_dim: str | None = None
    group: str | None = None
    drop_variables: tuple[str, ...] = ()
    overlap: str = "error"
    combine: str = "by_coords"
    compat: str = "no_conflicts"
    mask_default_fill: bool = False
    consolidated: bool | None = None
    zarr_format: int | None = None
    reuse_index: str | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kind = getattr(self, field.name), str(field.type)
            for item in value if kind == "tuple[str, ...]" else [value]:
                if "str" in kind and item is not None and not isinstance(item, str):
                    raise ArgumentError(f"{field.name} must be text, not {item!r}")
        if self.consolidated not in (None, True, False):
            raise ArgumentError(f"consolidated must be True or False, not {self.consolidated!r}")
        if self.zarr_format not in (None, 2, 3):
            raise ArgumentError(f"zarr_format must be 2 or 3, not {self.zarr_format!r}")

    def of_format(self, group: str = "") -> OpenOptions:
        """Those that say how one source is read, for a source that is joined afterwards."""
        return OpenOptions(
            group=group or None, consolidated=self.consolidated, zarr_format=self.zarr_format
        )

    def keywords(self) -> dict[str, Any]:
        """What is set, as the extension takes it."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        if self.consolidated is not None:
            given["consolidated"] = "true" if self.consolidated else "false"
        return {name: _encoded(value) for name, value in given.items() if value is not None}


def _encoded(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_encoded, value))
    return os.fsencode(value) if isinstance(value, str) else value
