"""Futures, Ctrl-C, callbacks from the engine, and leaving the interpreter in mid-read."""

import asyncio
import concurrent.futures
import functools
import http.server
import os
import queue
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import zarr

import hyperslab as hs

VALUES = np.arange(40.0).reshape(4, 10)


class Gate(http.server.SimpleHTTPRequestHandler):
    """Holds back row 0 until the test opens the gate."""

    def do_GET(self):
        if self.path.endswith("/0.0"):
            self.server.arrived.set()
            self.server.opened.wait()
        super().do_GET()

    def log_message(self, *args):
        pass


@pytest.fixture
def gate(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=VALUES, chunks=(1, 10), zarr_format=2)
    handler = functools.partial(Gate, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.arrived, server.opened = threading.Event(), threading.Event()
        server.handle_error = lambda *args: None  # cancelled reads hang up
        server.url = f"http://127.0.0.1:{server.server_port}/a.zarr"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.opened.set()
        server.shutdown()


@pytest.fixture
def array(gate):
    return hs.open(gate.url, context=hs.Context(threads=2, cache=0))[""]


def test_submit_returns_before_the_read_ends(gate, array):
    held = array.submit(0)
    np.testing.assert_array_equal(array.submit([3, 1]).result(), VALUES[[3, 1]])
    assert not held.done()
    gate.opened.set()
    assert concurrent.futures.wait([held]).done == {held}
    np.testing.assert_array_equal(held.result(), VALUES[0])
    assert not held.cancel()


def test_asyncio(array):
    async def gather():
        return await asyncio.gather(*(asyncio.wrap_future(array.submit(n)) for n in (1, 2, 3)))

    np.testing.assert_array_equal(asyncio.run(gather()), VALUES[1:])


def test_a_cancelled_read_leaves_out_alone(gate, array):
    out = np.zeros(10)
    future = array.submit(0, out=out)
    gate.arrived.wait()
    assert future.cancel() and future.cancelled()
    gate.opened.set()
    assert concurrent.futures.wait([future]).done == {future}
    np.testing.assert_array_equal(array[0], VALUES[0])
    assert not out.any()


def test_a_failure_arrives_through_the_future(array, tmp_path):
    (tmp_path / "a.zarr/2.0").write_bytes(b"not a chunk")
    assert isinstance(array.submit(2).exception(), hs.FormatError)
    assert array.submit(slice(0, 0)).result().shape == (0, 10)


def test_a_callback_may_wait_for_another_read(gate, array):
    results = queue.Queue()
    array.submit(0).add_done_callback(lambda _: results.put(array.submit(1).result() + array[2]))
    gate.opened.set()
    np.testing.assert_array_equal(results.get(), VALUES[1] + VALUES[2])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_fails_pending_futures_and_makes_new_ones(gate, array):
    held = array.submit(0)
    gate.arrived.wait()
    child = os.fork()
    if child == 0:
        try:
            failed = isinstance(held.exception(0), hs.Error)
            os._exit(0 if failed and (array.submit(1).result(60) == VALUES[1]).all() else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    gate.opened.set()
    np.testing.assert_array_equal(held.result(), VALUES[0])


def start(gate, code):
    prelude = (
        f"import hyperslab as hs, signal, threading; a = hs.open({gate.url!r})['']\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # background jobs ignore it
    )
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = subprocess.Popen([sys.executable, "-c", prelude + code], text=True, **pipes)
    assert gate.arrived.wait(60)
    return process


def test_ctrl_c_stops_a_read_and_leaves_the_array_usable(gate):
    process = start(gate, "try: a[0]\nexcept KeyboardInterrupt: print(a[1, 0])")
    process.send_signal(signal.SIGINT)
    assert process.communicate() == ("10.0\n", "")


@pytest.mark.parametrize(
    "code",
    [
        "a.submit(0).add_done_callback(id)",
        "a.prefetch(0)",
        "threading.Thread(target=a.read, daemon=True).start()",
    ],
)
def test_python_exits_cleanly_in_mid_read(gate, code):
    process = start(gate, f"{code}; input()")
    assert process.communicate("\n") == ("", "")
    assert process.returncode == 0


def test_a_failing_credentials_callback_is_reported(gate):
    def credentials(service):
        raise LookupError(f"no login for {service}")

    options = {"endpoint_url": f"http://127.0.0.1:{gate.server_port}"}
    context = hs.Context(storage_options=options, credentials=credentials)
    with pytest.raises(hs.DeniedError, match="LookupError: no login for s3"):
        hs.open("s3://bucket/a.zarr", context=context)
