"""Reads as `concurrent.futures.Future`s. One daemon thread resolves them all."""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
from concurrent.futures import Future
from typing import Any

from . import _core
from ._reading import Reading
from .errors import CancelledError, Error


class ReadFuture(Future[Any]):
    """Stays pending until the read ends, so that it can be cancelled at any moment."""

    def __init__(self, reading: Reading) -> None:
        super().__init__()
        self._job: tuple[_core.Pending, Reading] | None = (_core.pending(reading.requests), reading)
        self._outcome: tuple[Any, Exception | None] | None = None

    def cancel(self) -> bool:
        """Stops the read. Once this returns True, nothing writes to the caller's `out`."""
        job = self._job
        if job is not None:
            pending, reading = job
            pending.cancel()
            if reading.fills_out:
                with contextlib.suppress(Error):
                    pending.wait()
        return super().cancel()

    def result(self, timeout: float | None = None) -> Any:
        self._help()
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._help()
        return super().exception(timeout)

    def _help(self) -> None:
        """Lets a done-callback wait for another read, which its own thread has to resolve."""
        if threading.current_thread() is _resolver:
            self._resolve()

    def _resolve(self) -> None:
        job = self._job
        if job is None:
            return
        failure = None
        try:
            job[0].wait()
        except CancelledError:
            super().cancel()
        except Exception as error:
            failure = error
        self._job = None
        if not self.set_running_or_notify_cancel():
            return
        try:
            self._outcome = (None, failure) if failure else (job[1].finish(), None)
        except Exception as error:
            self._outcome = None, error
        self._publish(*self._outcome)

    def _publish(self, result: Any, failure: Exception | None) -> None:
        if failure is None:
            self.set_result(result)
        else:
            self.set_exception(failure)


_lock = threading.Lock()
_resolver: threading.Thread | None = None
_waiting: dict[_core.Pending, ReadFuture] = {}


def _resolve_next() -> None:
    pending = _core.next_completed()
    with contextlib.suppress(BaseException):  # such as SystemExit, from a user's callback
        _waiting[pending]._resolve()
    _waiting.pop(pending, None)  # only now, so that a fork never finds a future half resolved


def _resolve_for_ever() -> None:
    while True:
        _resolve_next()


def submit(reading: Reading) -> Future[Any]:
    global _resolver
    if not reading.requests:
        done: Future[Any] = Future()
        done.set_result(reading.finish())
        return done
    with _lock:
        if _resolver is None:
            thread = threading.Thread(target=_resolve_for_ever, name="hyperslab", daemon=True)
            thread.start()
            _resolver = thread
    future = ReadFuture(reading)
    assert future._job is not None
    pending = future._job[0]
    _waiting[pending] = future
    try:
        pending.start(True)
    except Error:
        del _waiting[pending]
        raise
    return future


@atexit.register
def _stop_reads() -> None:
    """No read may write to a buffer while the interpreter is torn down."""
    stopping = list(_waiting)
    for pending in stopping:
        pending.cancel()
    for pending in stopping:
        with contextlib.suppress(Error, RuntimeError):
            pending.wait()


def _reset_in_child() -> None:
    global _lock, _resolver
    _lock, _resolver = threading.Lock(), None
    while _waiting:
        _, future = _waiting.popitem()
        # A fresh lock, since a lost thread may hold the old one, and no callbacks of the parent.
        Future.__init__(future)
        future._job = None
        lost = CancelledError("the read was pending when this process was forked")
        future._publish(*(future._outcome or (None, lost)))


os.register_at_fork(after_in_child=_reset_in_child)
