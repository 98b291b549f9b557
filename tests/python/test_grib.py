"""From GRIB's fields to a dataset."""

import json
import pickle

import numpy as np
import pytest
import xarray as xr

import buckets
import hyperslab as hs
from command import run
from gribs import assembled, field, forecast, message, sections

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:zarr")
SURFACE = "regular_ll_sfc_grib2"


@pytest.mark.parametrize("edition", [1, 2])
def test_a_cube_looks_as_in_cfgrib(tmp_path, edition):
    ensemble = {"productDefinitionTemplateNumber": 1} if edition == 2 else {}
    cells = list(np.ndindex(2, 2, 2, 2, 2))
    messages = [
        message(
            field(n),
            f"regular_ll_pl_grib{edition}",
            **ensemble,
            shortName="tu"[v],
            number=m,
            dataDate=20240101 + d,
            step=6 * s,
            level=[500, 850][z],
        )
        for n, (v, m, d, s, z) in enumerate(cells)
    ]
    (tmp_path / "a.grib").write_bytes(b"header\r\n" + b"\0\0".join(messages[::-1]))
    ours, theirs = (
        hs.load_dataset(tmp_path / "a.grib"),
        xr.load_dataset(tmp_path / "a.grib", engine="cfgrib", indexpath=""),
    )
    xr.testing.assert_equal(ours, theirs)
    shared = ours.t.attrs.keys() & theirs.t.attrs.keys()
    assert len(shared) > 20 and {k: ours.t.attrs[k] for k in shared} == {
        k: theirs.t.attrs[k] for k in shared
    }


def test_files_become_one_cube_with_gaps(tmp_path):
    forecast(tmp_path)
    (tmp_path / "rain").write_bytes(
        message(field(1), SURFACE, stepType="accum", shortName="tp", stepRange="0-6")
    )
    data = hs.open_mfdataset(tmp_path / "*")
    assert data.t.dims == ("step", "isobaricInhPa", "latitude", "longitude")
    assert data.t[:, :, 0, 0].values.tolist() == [[850, 500], [856, 506], [862, 512]]
    np.testing.assert_array_equal(data.tp[:, 0, 0], [np.nan, 1, np.nan])
    assert (data.valid_time - data.time == data.step).all() and data.heightAboveGround == 2
    nested = hs.open_mfdataset(
        tmp_path / "run*",
        combine="nested",
        concat_dim="valid_time",
        filter_by_keys={"shortName": "2t"},
    )
    assert nested.t2m.dims[0] == "valid_time" and nested.t2m[:, 0, 0].values.tolist() == [0, 6, 12]


def test_names_that_would_clash_say_what_differs():
    limit = {
        "productDefinitionTemplateNumber": 5,
        "shortName": "t",
        "probabilityType": 1,
        "scaleFactorOfUpperLimit": 1,
    }
    messages = [
        message(field(0), shortName="t", level=500),
        message(field(0), shortName="t", level=850),
        message(field(1), SURFACE, shortName="t"),
        message(field(2), shortName="u", level=200),
        message(field(2), shortName="u", level=300),
        message(field(3), SURFACE, shortName="2t"),
        message(field(3), SURFACE, shortName="10u"),
        message(field(4), SURFACE, stepType="accum", shortName="tp", stepRange="0-12"),
        message(field(5), SURFACE, stepType="accum", shortName="tp", stepRange="6-12"),
        message(field(6), SURFACE, parameterCategory=16, parameterNumber=251),
        message(field(7, (2, 2)), SURFACE, shortName="2t"),
        message(field(8), SURFACE, **limit, scaledValueOfUpperLimit=2735),
    ]
    data = hs.open_dataset(b"".join(messages))
    assert {name: float(variable.min()) for name, variable in data.items()} == {
        "t_isobaricInhPa": 0,
        "t_surface": 1,
        "u": 2,
        "t2m": 3,
        "u10": 3,
        "tp_since_start": 4,
        "tp": 5,
        "param_0_16_251": 6,
        "t2m_grid2": 7,
        "t_surface_gt_273p5": 8,
    }
    assert "isobaricInhPa_2" in data.u.dims and "latitude_2" in data.t2m_grid2.dims
    assert "heightAboveGround" not in data.coords and data.u10.GRIB_level == 10
    narrowed = hs.open_dataset(
        b"".join(messages),
        backend_kwargs={"filter_by_keys": {"typeOfLevel": "isobaricInhPa", "level": [500, 200]}},
    )
    assert list(narrowed) == ["t", "u"]
    for keys, text in ({"shortname": "t"}, "shortName"), ({"level": 7}, "no GRIB field"):
        with pytest.raises(hs.ArgumentError, match=text):
            hs.open(b"".join(messages), filter_by_keys=keys)


def test_two_fields_in_one_cell(tmp_path):
    for name, number in ("a", 1), ("b", 1), ("c", 2):
        (tmp_path / name).write_bytes(message(field(number)))
    assert hs.open(tmp_path / "[ab]")["t"][0, 0] == 1
    with pytest.raises(hs.CombineError, match="byte 0 of .*/a, and that at byte 0 of .*/c"):
        hs.open(tmp_path / "*")
    assert hs.open(tmp_path / "*", overlap="last")["t"][0, 0] == 2


def test_it_is_a_dataset_like_any_other(tmp_path):
    pile = forecast(tmp_path / "pile")
    wanted = hs.load_dataset(pile)
    hs.open(pile).save(tmp_path / "i.slab")
    hs.rechunk(pile, tmp_path / "z")
    hs.extract(pile, tmp_path / "e.nc")
    for other in tmp_path / "i.slab", tmp_path / "z", tmp_path / "e.nc":
        xr.testing.assert_equal(hs.load_dataset(other), wanted)
    xr.testing.assert_equal(pickle.loads(pickle.dumps(hs.open_dataset(pile))).load(), wanted)
    xr.testing.assert_allclose(
        hs.reduce(hs.open_dataset(pile).t, "mean", "step"), wanted.t.mean("step")
    )
    assert [(len(each["sources"]), each["overlaps"]) for each in hs.survey(pile)["datasets"]] == [
        (3, [])
    ]
    forecast(pile, [18])
    run("index", pile, "-o", tmp_path / "i.slab", "--update")
    assert hs.open(tmp_path / "i.slab")["t"].shape[0] == 4


@pytest.mark.parametrize("sidecar", ["idx", "index", "stale", None])
def test_a_sidecar_only_saves_waiting(sidecar):
    messages = [message(field(level, (100, 100)), level=level) for level in range(100, 120)]
    offsets = np.cumsum([0, *map(len, messages[:-1])]).tolist()
    bucket, asked = buckets.S3(), []
    bucket.objects = {"f.grib2": b"".join(messages)}
    if sidecar == "index":
        bucket.objects["f.index"] = "\n".join(
            json.dumps({"_offset": at}) for at in offsets
        ).encode()
    elif sidecar:
        offsets = offsets if sidecar == "idx" else [*offsets[3:9], offsets[10] + 7, 10**9]
        bucket.objects["f.grib2.idx"] = "\n".join(
            f"{n}:{at}:d=2024:TMP:" for n, at in enumerate(offsets)
        ).encode()
    with buckets.serving(bucket) as options:
        context = hs.Context(storage_options=options)
        data = hs.open_dataset("s3://b/f.grib2", context=context)
        assert data.sizes["isobaricInhPa"] == 20 and context.stats()["requests"] < 35
        bucket.intercept = lambda request: asked.append(request.headers["range"])
        assert data.t.sel(isobaricInhPa=110).values[0, 0] == 110
    (first, last) = map(int, *[each.removeprefix("bytes=").split("-") for each in asked])
    assert last - first < len(messages[0])


def test_bad_files_name_the_message_and_the_cause(tmp_path):
    good = message(field(0))
    parts = sections(good)
    huge = parts[3][:6] + (2**31).to_bytes(4) + parts[3][10:]
    cases = {
        "truncated": good[:-20],
        "truncated,": good[:5],
        "wrong length": good[:16] + b"\0\0\1\0" + good[20:],
        "does not end": good[:-1] + b"6",
        r"limit is 2\^28": assembled(parts[1], huge, *(parts[n] for n in (4, 5, 6, 7))),
    }
    for cause, bad in cases.items():
        (tmp_path / "bad.grib2").write_bytes(good + bad)
        with pytest.raises(
            hs.FormatError, match=f"bad.grib2: GRIB message 2, at byte {len(good)}: .*{cause}"
        ):
            hs.open(tmp_path / "bad.grib2")
    with pytest.warns(hs.EngineWarning, match="bad.grib2"):
        assert hs.open(forecast(tmp_path), errors="warn").source_count == 3


def test_a_field_that_cannot_be_decoded_spoils_only_itself():
    def unknown(**keys):
        parts = sections(message(field(0), **keys))
        parts[5] = parts[5][:9] + (77).to_bytes(2) + parts[5][11:]
        return assembled(*parts.values())

    data = hs.open(message(field(1), level=500) + unknown(level=850) + unknown(shortName="u"))
    assert data["t"][1, 0, 0] == 1
    for name, text in (
        ("t", r"field at byte \d+.*template 5.77"),
        ("u", r"message at byte \d+ has an unknown packing"),
    ):
        with pytest.raises(hs.UnsupportedError, match=text):
            data[name][...]


@pytest.mark.memory
def test_a_tiny_message_with_a_huge_grid_stays_in_the_budget(tmp_path):
    parts = sections(message(np.ones((3, 4))))
    side = 16000
    grid = (
        parts[3][:6]
        + (side * side).to_bytes(4)
        + parts[3][10:30]
        + side.to_bytes(4) * 2
        + parts[3][38:]
    )
    (tmp_path / "a").write_bytes(assembled(parts[1], grid, *(parts[n] for n in (4, 5, 6, 7))))
    words = "read", tmp_path / "a", "--isel", "latitude=0,longitude=0", "--memory", "64MB"
    assert "budget" in run(*words, limits=["--data=300000000"], code=1).stderr
