"""Zarr metadata and references written by hand, for what no library will write."""

import json


def v2(**changes):
    """Four bytes in chunks of two."""
    array = {"zarr_format": 2, "shape": [4], "chunks": [2], "dtype": "|u1", "order": "C"}
    return array | {"compressor": None, "filters": None, "fill_value": None} | changes


def v3(chunks=(2,), **changes):
    array = {"zarr_format": 3, "node_type": "array", "shape": [4], "data_type": "uint8"}
    array |= {"chunk_grid": named("regular", chunk_shape=chunks), "chunk_key_encoding": "default"}
    return array | {"fill_value": 0, "codecs": ["bytes"]} | changes


def named(name, **configuration):
    return {"name": name, "configuration": configuration}


def shard(codecs=("bytes",), chunk_shape=(1,), **changes):
    settings = {"chunk_shape": chunk_shape, "codecs": codecs, "index_codecs": ["bytes"]}
    return named("sharding_indexed", **settings | changes)


GROUP = {2: {"zarr_format": 2}, 3: {"zarr_format": 3, "node_type": "group"}}


def write(folder, files):
    """Writes bytes and text as they are, and anything else as JSON."""
    for name, content in files.items():
        if not isinstance(content, bytes | str):
            content = json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def store(folder, **arrays):
    """A group of these arrays' documents."""
    if "node_type" in next(iter(arrays.values())):
        files = {f"{name}/zarr.json": array for name, array in arrays.items()}
        return write(folder, files | {"zarr.json": GROUP[3]})
    files = {f"{name}/.zarray": array for name, array in arrays.items()}
    return write(folder, files | {".zgroup": GROUP[2]})
