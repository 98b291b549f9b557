"""`hyperslab.survey`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import Any

from .. import _core
from .._args import location
from .._context import Context, resolve_context


def survey(
    folders: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    context: Context | None = None,
) -> dict[str, list[dict[str, Any]]]:
    """Sorts the files in folders or buckets into "datasets", each with its "sources", "variables",
    "first" and "last" date, "gaps" and "overlaps"; and lists the "unreadable" ones.
    """
    listed = [folders] if isinstance(folders, (str, os.PathLike)) else folders
    found: dict[str, list[dict[str, Any]]] = json.loads(
        _core.survey(resolve_context(context)._handle, tuple(map(location, listed)))
    )
    return found
