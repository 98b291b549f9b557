"""Joins that follow the rules, but may not be what was meant."""

import numpy as np
import pytest

import hyperslab as hs
from sketches import netcdf, store, time, values, var

pytestmark = pytest.mark.filterwarnings("error::hyperslab.EngineWarning")


def numbered(folder, pattern, timed=False):
    return [
        netcdf(
            folder / (pattern % n), {"v": var("time", [n])} | ({"time": time([n])} if timed else {})
        )
        for n in (1, 2, 10)
    ]


@pytest.mark.parametrize("options", [{}, {"concat_dim": "member"}, {"combine": "nested"}])
def test_names_that_put_10_before_2(tmp_path, options):
    paths = numbered(tmp_path, "run%d.nc")
    for sources in (tmp_path / "*.nc", sorted(paths)):
        with pytest.warns(hs.EngineWarning, match="run10.nc comes before .*run2.nc") as warned:
            assert np.ravel(values(hs.open(sources, **options), "v")).tolist() == [1, 10, 2]
        assert len(warned) == 1
    assert np.ravel(values(hs.open(paths[::-1], **options), "v")).tolist() == [10, 2, 1]


@pytest.mark.parametrize(("pattern", "timed"), [("%02d.nc", False), ("%d.nc", True)])
def test_padded_names_and_coordinates_leave_no_doubt(tmp_path, pattern, timed):
    numbered(tmp_path, pattern, timed)
    assert values(hs.open(tmp_path / "*.nc"), "v") == [1, 2, 10]


def flagged(step, **attrs):
    return {"time": time([step])} | {name: var("time", [1], "i1", **attrs) for name in "uv"}


@pytest.mark.parametrize(
    ("name", "first", "other"),
    [
        ("flag_values", [0, 1], [1, 0]),
        ("flag_masks", [2**62], [2**62 + 1]),
        ("flag_meanings", "land sea", "sea land"),
        ("_Encoding", "utf-8", "latin-1"),
    ],
)
def test_attributes_that_give_values_other_meanings(tmp_path, name, first, other):
    for step, value in enumerate([first, first, other, other]):
        netcdf(tmp_path / f"{step}.nc", flagged(step, **{name: value}))
    with pytest.warns(hs.EngineWarning, match=f"{name} in .*0.nc and another in .*2.nc") as warned:
        joined = hs.open(tmp_path / "*.nc")
    assert len(warned) == 1
    np.testing.assert_array_equal(joined["v"].attrs[name], first)


def test_the_same_flags_in_other_spellings(tmp_path):
    sources = [
        netcdf(tmp_path / "a.nc", flagged(0, flag_values=np.int8([-1, 0, 2]), flag_meanings="a b")),
        netcdf(tmp_path / "b.nc", flagged(1, flag_values=[-1.0, 0, 2], flag_meanings=["a", "b"])),
        store(tmp_path / "c", flagged(2, flag_values=[-1, 0, 2.0], flag_meanings="a  b ")),
        netcdf(tmp_path / "d.nc", flagged(3)),
    ]
    assert values(hs.open(sources), "v") == [1] * 4
