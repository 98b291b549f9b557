"""Writes the seeds of the zarr, netcdf3 and references fuzz targets."""

import base64
import json
import warnings
from pathlib import Path

import netCDF4
import numcodecs
import numpy as np
import zarr
from zarr import codecs

INPUTS = Path(__file__).parent / "inputs"


def save(target, name, text):
    (INPUTS / target).mkdir(exist_ok=True)
    (INPUTS / target / name).write_text(json.dumps(text, separators=(",", ":")) + "\n")


def netcdf3_seeds():
    (INPUTS / "netcdf3").mkdir(exist_ok=True)
    for name, kind in {"1": "CLASSIC", "2": "64BIT_OFFSET", "5": "64BIT_DATA"}.items():
        with netCDF4.Dataset(INPUTS / f"netcdf3/cdf{name}", "w", format=f"NETCDF3_{kind}") as file:
            file.title = "Zürich"
            file.createDimension("t", None)
            file.createDimension("x", 3)
            file.createVariable("x", "f8", ["x"])[:] = [1, 2, 3]
            packed = file.createVariable("a", "i2", ["t", "x"], fill_value=-1)
            packed[:] = np.arange(6).reshape(2, 3)
            packed.scale_factor = 0.5
            if name != "1":
                file.createVariable("c", "S1", ["t"], fill_value=b"x")


def zarr_seeds():
    inner = codecs.ShardingCodec(chunk_shape=(1, 2), index_location="start")
    turned = [codecs.TransposeCodec(order=(1, 0)), codecs.BytesCodec(endian="big")]
    scaled = numcodecs.FixedScaleOffset(offset=1, scale=2, dtype="<f4", astype="<i2")
    arrays = {
        "v2-filters": (2, "f4", {"filters": [scaled, numcodecs.Shuffle(2)], "order": "F"}),
        "v2-delta": (2, ">i4", {"filters": [numcodecs.Delta(">i4"), numcodecs.CRC32()]}),
        "v2-utf32": (2, "U2", {"fill_value": "é"}),
        "v2-bytes": (2, "S2", {"fill_value": b"x"}),
        "v2-string": (2, str, {}),
        "v3-time": (3, "M8[6h]", {}),
        "v3-complex": (3, "c8", {"fill_value": complex(np.nan, 1)}),
        "v3-string": (3, str, {"shards": (4, 4)}),
        "v3-nested": (3, "i2", {"serializer": inner, "shards": (4, 4)}),
        "v3-whole-shard": (
            3,
            "f2",
            {
                "serializer": codecs.ShardingCodec(chunk_shape=(1, 2), codecs=turned),
                "compressors": [codecs.Crc32cCodec()],
            },
        ),
    }
    for name, (version, dtype, options) in arrays.items():
        store = {}
        group = zarr.open_group(store, mode="w", zarr_format=version, attributes={"n": [np.nan]})
        names = {"_ARRAY_DIMENSIONS": ["y", "x"], "_FillValue": "AAAAAAAA+H8="}
        settings = {"compressors": None, "attributes": names, **options}
        array = group.create_array("a", shape=(3, 4), chunks=(2, 4), dtype=dtype, **settings)
        array[:] = np.arange(12).reshape(3, 4).astype(dtype)
        refs = {}
        for key, value in store.items():
            data = value.to_bytes()
            is_document = key.rpartition("/")[2].startswith((".z", "zarr"))
            refs[key] = (
                json.loads(data) if is_document else f"base64:{base64.b64encode(data).decode()}"
            )
        save("references", name, refs)
        zarr.consolidate_metadata(store)
        root = json.loads(store["zarr.json" if version == 3 else ".zmetadata"].to_bytes())
        save("zarr", name, root)
    grid = {"kind": "inline", "chunk_shapes": [[1, [2, 3]], 4]}
    uneven = refs["a/zarr.json"] | {"codecs": ["bytes"], "fill_value": "0x7e00"}
    uneven["chunk_grid"] = {"name": "rectilinear", "configuration": grid}
    save("zarr", "v3-rectilinear", uneven)
    save("references", "v3-rectilinear", {"zarr.json": uneven, "c/0/0": "abcdefgh"})


def template_seed():
    array = {"zarr_format": 2, "shape": [40, 2], "chunks": [1, 1], "dtype": "|u1", "order": "C"}
    generator = {
        "key": "a/{{i}}.{{ j|int }}",
        "url": "{{ f(n='%02d' % (i // 2), m=j ~ 'x') }}{{ '%s%3d'|format(u, -i ** 2) }}",
        "offset": "{{ ((i + 1) * 3 / 2)|int - i % 2 }}",
        "length": 1,
        "dimensions": {"i": {"start": 39, "stop": 0, "step": -1}, "j": [0, "1"]},
    }
    refs = {"a/.zarray": json.dumps(array), "a/0.0": ["{{u}}/whole"], "a/0.1": [None, 0, 1]}
    templates = {"u": "../part", "f": "{{n}}-{{m}}"}
    save(
        "references",
        "gen",
        {"version": 1, "gen": [generator], "refs": refs, "templates": templates},
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    netcdf3_seeds()
    zarr_seeds()
    template_seed()
