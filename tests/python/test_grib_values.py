"""Each packing and grid of GRIB, against ecCodes."""

import struct

import eccodes
import numpy as np
import pytest

import hyperslab as hs
from gribs import assembled, decoded, field, message, sections

PACKINGS = {
    "edition 1": (None, range(1, 33)),
    "simple": (None, [*range(1, 33), 40, 48]),
    "complex": (("grid_complex", {}), range(2, 24)),
    "first differences": (
        ("grid_complex_spatial_differencing", {"orderOfSpatialDifferencing": 1}),
        range(2, 24),
    ),
    "second differences": (
        ("grid_complex_spatial_differencing", {"orderOfSpatialDifferencing": 2}),
        range(2, 24),
    ),
    "ccsds": (("grid_ccsds", {}), range(1, 33)),
    "ccsds, short blocks": (("grid_ccsds", {"ccsdsBlockSize": 8, "ccsdsRsi": 70}), range(1, 33)),
    "ccsds, long blocks": (("grid_ccsds", {"ccsdsBlockSize": 64, "ccsdsRsi": 1}), range(1, 33)),
    "ccsds, unprocessed": (("grid_ccsds", {"ccsdsFlags": 6}), range(1, 33)),
    "jpeg": (("grid_jpeg", {}), range(1, 24)),
    "png": (("grid_png", {}), [1, 4, 8, 12, 16, 24, 32]),
    "ieee": (("grid_ieee", {}), [32, 64]),
}


def only_field(data):
    dataset = hs.open_dataset(data)
    (variable,) = dataset.data_vars.values()
    return variable


def weather(random, shape):
    """Smooth, noisy and flat stretches, and both ends of the range."""
    values = np.cumsum(random.normal(size=np.prod(shape))) + random.choice([0, 280, -1e3])
    for _ in range(4):
        start, length = random.integers(values.size, size=2)
        part = values[start : start + length // 2]
        part[:] = [
            values[start],
            values.min(),
            random.uniform(values.min(), values.max(), part.size),
        ][random.integers(3)]
    values[:2] += [0, 1]
    return values.reshape(shape)


@pytest.mark.parametrize("name", PACKINGS)
def test_every_width_and_scanning_mode_gives_the_same_bits(name):
    packing, widths = PACKINGS[name]
    random = np.random.default_rng(list(PACKINGS).index(name))
    for bits in [*widths] * 2:
        shape = tuple(map(int, random.integers(5, 120, 2)))
        if name == "png":  # ecCodes cannot write one that does not compress
            shape = shape[0] + 40, shape[1] + 40
        values = weather(random, shape)
        if name == "png":
            values = np.choose(np.digitize(values, np.quantile(values, [0.3, 0.6])), [1, 2.7, 9.1])
        if random.integers(2):
            values[random.random(shape) < random.choice([0.05, 0.6])] = np.nan
        scan = {
            key: int(random.integers(2))
            for key in ("iScansNegatively", "jScansPositively", "jPointsAreConsecutive")
        }
        alternate = name != "edition 1" and random.integers(2)
        written = bytearray(
            message(values, f"regular_ll_pl_grib{1 + (name != 'edition 1')}", packing, bits, **scan)
        )
        wanted = (
            decoded(bytes(written))
            .astype("f4")
            .reshape(shape[:: -1 if scan["jPointsAreConsecutive"] else 1])
        )
        if alternate:
            written[written.index(sections(bytes(written))[3]) + 71] |= 16
            wanted[1::2] = wanted[1::2, ::-1].copy()
        found = only_field(bytes(written))
        np.testing.assert_array_equal(
            found,
            wanted.T if scan["jPointsAreConsecutive"] else wanted,
            strict=True,
            err_msg=f"{bits} bits",
        )
        assert found.longitude[0] == (9 + shape[1] if scan["iScansNegatively"] else 10)
        assert found.latitude[0] == (61 - shape[0] if scan["jScansPositively"] else 60)


@pytest.mark.parametrize("name", ["edition 1", "simple", "ccsds", "jpeg", "png", "complex"])
def test_a_constant_field(name):
    values = np.full((3, 4), 2.5)
    values[1, 1] = np.nan
    written = message(values, f"regular_ll_pl_grib{1 + (name != 'edition 1')}", PACKINGS[name][0])
    np.testing.assert_array_equal(only_field(written), values)


def test_run_lengths():
    parts = sections(message(field(0)))
    settings = struct.pack(">IBIHBHHB3H", 23, 5, 12, 200, 4, 3, 3, 1, 10, 25, 70)
    written = assembled(
        parts[1], parts[3], parts[4], settings, parts[6], b"\0\0\0\x08\7\x16\x02\x3a"
    )
    np.testing.assert_array_equal(
        only_field(written).values.ravel(), np.float32([1, 1, 1, np.nan, 2.5, *[7] * 7])
    )


def test_fields_of_one_message_share_a_bitmap():
    values = field(0)
    values[0, 1] = np.nan
    u, v = (sections(message(values + n, shortName=name)) for n, name in enumerate("uv"))
    dataset = hs.open_dataset(
        assembled(u[1], u[3], u[4], u[5], u[6], u[7], v[4], v[5], b"\0\0\0\6\6\xfe", v[7])
    )
    np.testing.assert_array_equal([dataset.u, dataset.v], [values, values + 1])


def test_an_edition_1_message_of_over_8_mb():
    values = np.random.default_rng(0).random((150, 20000))
    written = message(values, "regular_ll_pl_grib1", bits=32, longitudeOfLastGridPointInDegrees=200)
    np.testing.assert_array_equal(only_field(written).values.ravel(), decoded(written).astype("f4"))


SOUTH_BY_LATITUDE = {"LaDInDegrees": -60, "latitudeOfFirstGridPointInDegrees": -70}
LAMBERT = {
    "gridType": "lambert",
    "Nx": 6,
    "Ny": 5,
    "latitudeOfFirstGridPointInDegrees": 21.1,
    "longitudeOfFirstGridPointInDegrees": 237.3,
    "LaDInDegrees": 38.5,
    "LoVInDegrees": 262.5,
    "Latin1InDegrees": 33,
    "Latin2InDegrees": 45,
    "DxInMetres": 300000,
    "DyInMetres": 200000,
    "jScansPositively": 1,
}


@pytest.mark.parametrize(
    ("sample", "keys"),
    [
        *[
            (f"{grid}_grib{edition}", {})
            for edition in "12"
            for grid in (
                "regular_gg_pl",
                "reduced_gg_pl_32",
                "rotated_ll_pl",
                "polar_stereographic_pl",
            )
        ],
        ("reduced_ll_sfc_grib2", {}),
        (
            "rotated_ll_pl_grib2",
            {"latitudeOfSouthernPoleInDegrees": -40, "longitudeOfSouthernPoleInDegrees": 10},
        ),
        ("reduced_gg_pl_32_grib1", {"longitudeOfLastGridPointInDegrees": -2.812}),
        ("polar_stereographic_pl_grib2", SOUTH_BY_LATITUDE),
        ("GRIB2", LAMBERT),
        ("GRIB2", LAMBERT | {"shapeOfTheEarth": 5}),
    ],
)
def test_points_are_where_eccodes_puts_them(sample, keys):
    handle = eccodes.codes_grib_new_from_samples(sample)
    count = 30 if "Nx" in keys else eccodes.codes_get(handle, "numberOfDataPoints")
    if "polar" in sample:
        keys = keys | {"jScansPositively": 1}
    written = message(np.arange(count), sample, **keys)
    found = only_field(written)
    for axis in "latitude", "longitude":
        error = found[axis].broadcast_like(found).transpose(*found.dims).values.ravel() - decoded(
            written, f"{axis}s"
        )
        off_poles = abs(decoded(written, "latitudes")) < 89.99
        assert abs((error + 180) % 360 - 180)[off_poles].max() < 2e-3
        assert "reduced" not in sample or found.longitude.min() >= 0


def test_fields_that_reuse_one_bitmap_are_cached_apart():
    fields = [np.where(np.eye(3, 4), np.nan, n + np.arange(12.0).reshape(3, 4)) for n in range(3)]
    first, *later = (sections(message(one, step=6 * n)) for n, one in enumerate(fields))
    reuse = b"\0\0\0\6\6\xfe"
    rest = [part for one in later for part in (one[4], one[5], reuse, one[7])]
    found = only_field(assembled(*(first[n] for n in (1, 3, 4, 5, 6, 7)), *rest))
    for n, values in enumerate(fields):
        np.testing.assert_array_equal(found[n], values)
