"""GRIB messages, written and decoded by ecCodes."""

import eccodes
import numpy as np


def message(values, sample="regular_ll_pl_grib2", packing=None, bits=16, **keys):
    """`values` are in stored order, and NaN where missing. A 2-D array also sets a regular grid."""
    values = np.asarray(values, float)
    handle = eccodes.codes_grib_new_from_samples(sample)
    grid = {}
    if values.ndim == 2 and "regular_ll" in sample:
        rows, columns = values.shape
        lats = [60, 61 - rows][:: -1 if keys.get("jScansPositively") else 1]
        lons = [10, 9 + columns][:: -1 if keys.get("iScansNegatively") else 1]
        grid = {
            "Ni": columns,
            "Nj": rows,
            "iDirectionIncrementInDegrees": 1,
            "jDirectionIncrementInDegrees": 1,
        }
        for place, lat, lon in zip(("First", "Last"), lats, lons, strict=True):
            grid |= {
                f"latitudeOf{place}GridPointInDegrees": lat,
                f"longitudeOf{place}GridPointInDegrees": lon,
            }
    for key, value in (grid | keys).items():
        eccodes.codes_set(handle, key, value)
    last = packing and packing[0]  # ecCodes cannot set the width of a PNG field afterwards
    if packing:
        packing = ("grid_simple", {}) if last == "grid_png" else packing
        eccodes.codes_set(handle, "bitsPerValue", 16)
        eccodes.codes_set_values(handle, np.arange(values.size, dtype=float))
        eccodes.codes_set(handle, "packingType", packing[0])
        for key, value in packing[1].items():
            eccodes.codes_set(handle, key, value)
    if np.isnan(values).any():
        eccodes.codes_set(handle, "bitmapPresent", 1)
    eccodes.codes_set(handle, "bitsPerValue", bits)
    eccodes.codes_set_values(handle, np.where(np.isnan(values), 9999, values).ravel())
    if last == "grid_png":
        eccodes.codes_set(handle, "packingType", last)
    written = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return written


def decoded(written, key="values"):
    handle = eccodes.codes_new_from_message(written)
    eccodes.codes_set(handle, "missingValue", 1e30)
    values = eccodes.codes_get_array(handle, key)
    eccodes.codes_release(handle)
    return np.where(values == 1e30, np.nan, values)


def sections(written):
    """Of edition 2, by number."""
    found, at = {}, 16
    while at < len(written) - 4:
        size = int.from_bytes(written[at : at + 4])
        found[written[at + 4]] = written[at : at + size]
        at += size
    return found


def assembled(*parts):
    body = b"".join(parts)
    return b"GRIB\0\0\0\2" + (len(body) + 20).to_bytes(8) + body + b"7777"


def field(number, shape=(3, 4)):
    return number + np.arange(np.prod(shape), dtype=float).reshape(shape)


def forecast(folder, steps=(0, 6, 12), shape=(3, 4)):
    """A file for each step, of t on two levels and of t2m. A value's size tells its field."""
    folder.mkdir(exist_ok=True)
    for step in steps:
        levels = [
            message(field(level + step, shape), shortName="t", level=level, step=step)
            for level in (500, 850)
        ]
        near = message(field(step, shape), "regular_ll_sfc_grib2", shortName="2t", step=step)
        (folder / f"run.f{step:03}.grib2").write_bytes(b"".join([*levels, near]))
    return folder
