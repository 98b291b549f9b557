"""The pitfalls in tests/cases. Each folder's case.json gives the sources, and either the decoded
values or the words that the refusal must hold.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hyperslab as hs

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*/case.json"))


def load(paths):
    if len(paths) == 1:
        return xr.open_dataset(paths[0], engine="hyperslab").load()
    return hs.open_mfdataset(paths, concat_dim="time").load()


def plain(value):
    """One element as case.json has it."""
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode()
    return None if value != value else value


def test_the_cases_are_there():
    assert len(CASES) >= 16


@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name)
def test_case(path, monkeypatch):
    case = json.loads(path.read_text(encoding="utf-8"))
    monkeypatch.chdir(path.parent)
    if "error" in case:
        with pytest.raises(hs.Error) as refusal:
            load(case["open"])
        for word in case["error"]["mentions"]:
            assert word in str(refusal.value)
        return
    dataset = load(case["open"])
    for name, expected in case["expect"].items():
        wanted = np.array(expected["values"], dtype=object)
        assert (list(dataset[name].dims), dataset[name].shape) == (expected["dims"], wanted.shape)
        got = [plain(value) for value in dataset[name].values.ravel()]
        near = [pytest.approx(x, rel=1e-6) if isinstance(x, float) else x for x in wanted.flat]
        assert got == near, name
