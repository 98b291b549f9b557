"""A progress bar for terminals and notebooks."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from ..errors import ArgumentError

Report: TypeAlias = Callable[[int, int], object]
WIDTH = 30
INTERVAL = 0.2


class _Bar:
    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        self._drawn = -INTERVAL
        self.shown = False

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        began, before = self._first = self._first or (now, done)
        if now - self._drawn < INTERVAL and done < total:
            return
        self._drawn, self.shown = now, True
        share = done / total if total else 1.0
        line = f"[{'#' * int(share * WIDTH):-<{WIDTH}}] {int(share * 100):3}%"
        if done > before and now > began:
            rate = (done - before) / (now - began)
            minutes, seconds = divmod(round((total - done) / rate), 60)
            line += f"  {rate / 1e6:.0f} MB/s  {minutes // 60}:{minutes % 60:02}:{seconds:02} left"
        print(f"\r{line:70}", end="", file=sys.stderr, flush=True)


def _watched() -> bool:
    """A notebook's stream is no terminal, but returns to the start of the line like one."""
    notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return notebook or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def reporting(progress: bool | Report | None) -> Iterator[Report | None]:
    if callable(progress):
        yield progress
    elif progress not in (None, True, False):
        raise ArgumentError(f"progress must be True, False, None or a function, not {progress!r}")
    elif progress or (progress is None and _watched()):
        bar = _Bar()
        try:
            yield bar
        finally:
            if bar.shown:
                print(file=sys.stderr)
    else:
        yield None
