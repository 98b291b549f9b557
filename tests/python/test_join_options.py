"""xarray's options of joining, and the piles that need them."""

import netCDF4
import numpy as np
import pytest
import xarray as xr

import hyperslab as hs
from sketches import files, netcdf, refused, time, values, var

QUICK = {"combine": "nested", "concat_dim": "time", "compat": "override"}


def days(folder, *extras, **common):
    return files(
        folder,
        *(
            {"time": time([n]), "v": var("time", [n]), **common, **extra}
            for n, extra in enumerate(extras)
        ),
    )


@pytest.mark.parametrize("rule", ["override", "drop", "drop_conflicts"])
def test_combine_attrs(tmp_path, rule):
    paths = [
        netcdf(
            tmp_path / f"{n}.nc",
            {
                "time": time([n], axis="T"),
                "v": var("time", [2], "i2", scale_factor=0.5, units="K", day=n),
            },
            attrs={"title": "series", "day": n, f"only{n}": "x"},
        )
        for n in range(3)
    ]
    theirs = xr.open_mfdataset(paths, combine_attrs=rule, data_vars="minimal")
    xr.testing.assert_identical(hs.open_mfdataset(paths, combine_attrs=rule).load(), theirs.load())
    assert hs.open(paths, attrs_file=paths[2], combine_attrs=rule).attrs["day"] == 2
    for strict in "identical", "no_conflicts":
        refused(paths, "'day'", "0.nc", "1.nc", combine_attrs=strict)
    counted = hs.open_mfdataset(paths, combine_attrs=lambda each, context: {"files": len(each)})
    assert counted.attrs == {"files": 3}


def test_data_vars_and_coords(tmp_path):
    paths = days(
        tmp_path,
        *({"own": var("x", [n, 1], coordinates="lat"), "lat": var("x", [5, n])} for n in (2, 3)),
        fixed=var("x", [7, 8]),
    )
    refused(paths, "'own'", "data_vars to 'different'")
    refused(paths, "'lat'", "coords to 'different'", data_vars="different")
    for data_vars in "different", "all", ["own"]:
        options = {"data_vars": data_vars, "coords": "different", "compat": "equals"}
        xr.testing.assert_identical(
            hs.open_mfdataset(paths, **options).load(), xr.open_mfdataset(paths, **options).load()
        )


def test_override_never_keeps_only_the_times(tmp_path):
    paths = files(tmp_path, *({"time": time([n]), "flow": var("reach", [n, n])} for n in range(3)))
    refused(paths, "'flow'", "data_vars='all'", **QUICK)
    assert values(hs.open(paths, data_vars="all", **QUICK), "flow") == [[0, 0], [1, 1], [2, 2]]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ([10.0, 20.0], [10.09, 20.0], True),
        ([10.0, 20.0], [10.2, 20.0], False),
        ([5400000.125, 5400000.375], [5400000.375, 5400000.625], False),
        ([20010101.5], [20010102.5], False),
        ([0.1], np.float32([0.1]), True),
    ],
)
def test_float_indexes_agree_within_a_hundredth_of_their_spacing(tmp_path, first, second, same):
    paths = days(tmp_path, {"y": var("y", first)}, {"y": var("y", second)})
    if same:
        assert values(hs.open(paths, concat_dim="time"), "y") == first
        return
    refused(paths, "'y'", "a.nc", "b.nc", concat_dim="time")
    with pytest.warns(hs.EngineWarning, match="'y' differs"):
        hs.open(paths, **QUICK)
    assert values(hs.open(paths, join="override", **QUICK), "y") == first


def test_overlap_given_and_what_it_leaves_out(tmp_path):
    paths = files(
        tmp_path,
        *(
            {"time": time(t), "v": var("time", v)}
            for t, v in [([2, 3], [1, 1]), ([0], [1]), ([0, 1, 2], [9, 9, 9])]
        ),
    )
    for combine in "by_coords", "nested":
        with pytest.warns(hs.EngineWarning, match="nothing of .*b.nc"):
            assert values(hs.open(paths, overlap="given", combine=combine), "v") == [9, 9, 9, 1]
    refused(paths[1:], "concat_dim", "'member'")


def test_an_overlap_that_rounding_hides(tmp_path):
    steps = np.arange(5) / 24 + 100
    paths = files(
        tmp_path,
        {"time": time(steps[:3], "f4"), "v": var("time", [0, 1, 2])},
        {"time": time(steps[2:]), "v": var("time", [7, 8, 9])},
    )
    refused(paths, "overlap")
    assert values(hs.open(paths, overlap="last"), "v") == [0, 1, 7, 8, 9]


def test_times_that_are_text(tmp_path):
    def frames(*hours):
        text = np.array([list(f"2005-08-28_{hour:02}:00:00") for hour in hours], "S1")
        return {"Times": var("Time DateStrLen", text), "v": var("Time", hours)}

    paths = files(tmp_path, frames(12, 18), frames(0, 6, 12), unlimited=("Time",))
    assert values(hs.open(paths, overlap="first"), "v") == [0, 6, 12, 18]
    with pytest.warns(hs.EngineWarning, match="repeat"):
        assert values(hs.open(paths), "v") == [0, 6, 12, 12, 18]


def test_overlap_with_nothing_to_go_by(tmp_path):
    with pytest.warns(hs.EngineWarning, match="no effect"):
        hs.open(files(tmp_path, *[{"v": var("time", [1, 2])}] * 2), overlap="last")


def test_the_time_in_a_name_or_an_attribute(tmp_path):
    (tmp_path / "2004").mkdir()
    for day, date in (366, "2004-12-31T06:00Z"), (60, "2004-02-29T06:00:00.000Z"):
        netcdf(
            tmp_path / f"2004/chl_v{day % 7}_{day:03}.nc",
            {"v": var("x", [day])},
            attrs={"start": date, "orbit": -day},
        )
    pattern = f"{tmp_path}/*/*.nc"
    named = hs.open_mfdataset(pattern, from_names="%Y/chl_*_%j.nc")
    assert named.time.dt.strftime("%F").values.tolist() == ["2004-02-29", "2004-12-31"]
    assert named.v.values.tolist() == [[60], [366]]
    assert hs.open_mfdataset(pattern, from_attr="start").time.dt.strftime(
        "%j %H"
    ).values.tolist() == ["060 06", "366 06"]
    assert values(hs.open(pattern, concat_dim="orbit", from_attr="orbit"), "orbit") == [-366, -60]
    refused(pattern, "does not match", from_names="sst_%Y%j.nc")
    refused(pattern, "no date that exists", from_names="%Y/chl_*_?%m.nc")
    refused(pattern, "no attribute 'stop'", from_attr="stop")
    with pytest.raises(hs.ArgumentError, match="%b"):
        hs.open(pattern, from_names="%Y%b")


def test_errors(tmp_path):
    paths = days(tmp_path, {}, {}, {})
    open(paths[1], "w").close()
    with pytest.raises(hs.FormatError, match="b.nc"):
        hs.open(paths)
    for edit in None, lambda data: data:
        with pytest.warns(hs.EngineWarning, match="b.nc.*empty"):
            assert hs.open_mfdataset(paths, errors="warn", preprocess=edit).v.values.tolist() == [
                0,
                2,
            ]
    with pytest.raises(hs.FormatError, match="b.nc"):
        hs.open([paths[1], tmp_path / "absent.nc"], errors="ignore")


def test_months_since_each_file_s_own_epoch(tmp_path):
    def year(n):
        return {
            "time": time([0.5, 1.5], units=f"months since {n}-01-01", bounds="edges"),
            "edges": var("time end", [[0, 1], [1, 2]]),
        }

    joined = hs.open(files(tmp_path, year(2001), year(2000)))
    assert joined["time"].attrs["units"] == "months since 2000-01-01"
    assert (values(joined, "time"), values(joined, "edges")[2]) == (
        [0.5, 1.5, 12.5, 13.5],
        [12, 13],
    )


def test_bounds_that_name_no_epoch(tmp_path):
    contents = [
        {
            "time": time([1], units=f"days since {n}-01-01", bounds="edges"),
            "edges": var("time end", [[0, 2]], units="days"),
        }
        for n in (2000, 2001)
    ]
    refused(files(tmp_path, *contents), "'edges'")


def test_a_group_goes_by_the_coordinate_above_it(tmp_path):
    paths = files(tmp_path, *({"time": time([n]), "product/v": var("time", [n])} for n in (5, 3)))
    joined = hs.open(paths, group="product")
    assert (list(joined), values(joined, "v")) == (["v"], [3, 5])


def test_bounds_in_another_group(tmp_path):
    contents = [
        {
            "geo/edges": var("time end", [[0, 1]]),
            "data/time": time([0.5], units=f"days since 2001-01-0{n}", bounds="../geo/edges"),
        }
        for n in (1, 3)
    ]
    assert values(hs.open(files(tmp_path, *contents)), "geo/edges") == [[0, 1], [2, 3]]


def test_a_coordinate_that_only_a_later_file_names(tmp_path):
    paths = days(
        tmp_path, {}, {"height": var("", 2.0), "v": var("time", [1], coordinates="height")}
    )
    assert list(hs.open_mfdataset(paths).data_vars) == ["v"]


def test_other_projections_and_enumerations_are_warned_of(tmp_path):
    paths = days(
        tmp_path,
        *(
            {
                "crs": var(
                    "", 0, grid_mapping_name="transverse_mercator", longitude_of_central_meridian=n
                )
            }
            for n in (9.0, 15.0)
        ),
    )
    with pytest.warns(hs.EngineWarning, match="'crs'.*central_meridian"):
        hs.open(paths)
    paths = days(tmp_path, {}, {})
    for path, members in zip(
        paths, [{"clear": 0, "cloud": 1}, {"clear": 1, "cloud": 0}], strict=True
    ):
        with netCDF4.Dataset(path, "a") as file:
            file.createVariable(
                "sky", file.createEnumType("u1", "sky_type", members), "time", fill_value=0
            )[:] = 1
    with pytest.warns(hs.EngineWarning, match="'sky'"):
        hs.open(paths)


def test_a_zone_without_a_sign(tmp_path):
    paths = files(
        tmp_path,
        *(
            {"time": time([0, 60], units=f"seconds since 2023-09-18 {at} 0:00")}
            for at in ("08:17:01", "09:30:00")
        ),
    )
    assert hs.open_mfdataset(paths).time.dt.strftime("%T").values.tolist() == [
        "08:17:01",
        "08:18:01",
        "09:30:00",
        "09:31:00",
    ]
