"""`hyperslab verify --against` on units and calendars."""

import numpy as np
import pytest
import zarr

from command import run

DAYS = {"units": "days since 2001-01-01"}


def dataset(path, values, attrs, bounds=None):
    group = zarr.create_group(path, zarr_format=2)
    arrays = {"v": (values, attrs | {"bounds": "edges"}), "edges": (bounds, {})}
    for name, (data, stated) in arrays.items():
        if data is not None:
            data = np.asarray(data)
            stated = stated | {"_ARRAY_DIMENSIONS": ["v", "side"][: data.ndim]}
            group.create_array(name, data=data, fill_value=None, attributes=stated)
    return path


def verify(tmp_path, ours, theirs, message, passes=False):
    paths = dataset(tmp_path / "ours", *ours), dataset(tmp_path / "theirs", *theirs)
    done = run("verify", paths[0], "--against", paths[1], code=1 if message and not passes else 0)
    assert message in done.stderr if message else done.stderr == ""
    run("verify", paths[1], "--against", paths[0], code=done.returncode)


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ({"units": "m s-1"}, {"units": "m/s"}, None),
        ({"units": "K"}, {}, None),
        (DAYS | {"calendar": "365_day"}, DAYS | {"calendar": "noleap"}, None),
        (DAYS, DAYS | {"calendar": "proleptic_gregorian"}, None),
        (DAYS, {"units": "days since 2001-1-1 0:0:0"}, None),
        (DAYS, {"units": "days since 2002-01-01"}, "differs in 2 values"),
        (DAYS, {"units": "hours since 2001-01-01"}, "[1] is 1 (days since 2001-01-01) against 1 ("),
        ({"units": "days"}, {"units": "hours"}, "differs in 1 value"),
        (
            {"units": "days since 0001-01-01"},
            {"units": "days since 0001-01-01", "calendar": "proleptic_gregorian"},
            "differs in 2 values",
        ),
    ],
)
def test_equal_numbers(tmp_path, ours, theirs, message):
    verify(tmp_path, ([0, 1], ours), ([0, 1], theirs), message)


@pytest.mark.parametrize(
    ("ours", "theirs", "warning"),
    [
        ({"units": "K"}, {"units": "degC"}, "has units 'K' in"),
        (DAYS, {}, "no units"),
        (DAYS, {"units": "days"}, "units 'days'"),
        (DAYS, DAYS | {"calendar": "noleap"}, "'noleap'"),
        ({"units": "months since 2001-01-01"}, {"units": "months since 2002-01-01"}, "has units"),
    ],
)
def test_other_units_only_bring_a_warning(tmp_path, ours, theirs, warning):
    verify(tmp_path / "same", ([0, 1], ours), ([0, 1], theirs), warning, passes=True)
    verify(tmp_path / "other", ([0, 1], ours), ([0, 2], theirs), "differs in 1 value")


@pytest.mark.parametrize(
    ("values", "attrs", "message"),
    [
        ([24, 25, -1], {"units": "hours since 2000-12-31", "missing_value": -1}, None),
        ([730487, 730487 + 1 / 24, np.nan], {"units": "days since 0001-01-01"}, None),
        (np.array(["2001-01-01T00", "2001-01-01T01", "NaT"], "M8[ns]"), {}, None),
        (np.array(["2001-01-01T00", "2001-01-01T01", "2002"], "M8[s]"), {}, "[2] is nan"),
        ([0, 3600 * 10**9 + 10**4, -(2**63)], {"units": "nanoseconds since 2001-01-01"}, "[1] is"),
    ],
)
def test_times_are_compared_as_instants(tmp_path, values, attrs, message):
    verify(tmp_path, ([0, 1 / 24, np.nan], DAYS), (values, attrs), message)


@pytest.mark.parametrize(("edges", "message"), [([[0, 48]], None), ([[0, 2]], "'edges' differs")])
def test_bounds_have_the_units_of_their_time(tmp_path, edges, message):
    hours = {"units": "hours since 2001-01-01"}
    verify(tmp_path, ([1], DAYS, [[0, 2]]), ([24], hours, edges), message)
