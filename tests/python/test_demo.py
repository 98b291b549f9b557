"""`make demo`, on its sample data and on a user's."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import xarray as xr

DEMO = Path(__file__).resolve().parents[2] / "examples/demo.py"


def demo(*arguments):
    return subprocess.run([sys.executable, DEMO, *arguments], capture_output=True, text=True)


def test_sample_data():
    done = demo()
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("checked") == 4


def test_a_folder_of_the_users_files(tmp_path):
    folder = tmp_path / "my data [1]"
    folder.mkdir()
    for start in (0, 5):
        values = np.random.default_rng(start).random((5, 3))
        coords = {"time": np.arange(start, start + 5).astype("M8[D]").astype("M8[ns]")}
        xr.Dataset({"rain": (("time", "x"), values)}, coords).to_netcdf(folder / f"{start}.nc")
    done = demo(folder)
    assert done.returncode == 0, done.stderr
    assert "rain {'time': 10, 'x': 3}" in done.stdout


def test_a_wrong_path_is_named(tmp_path):
    done = demo(tmp_path / "absent.nc")
    assert done.returncode == 1
    assert "absent.nc" in done.stderr
    assert "Traceback" not in done.stderr
