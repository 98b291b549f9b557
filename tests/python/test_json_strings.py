"""Strings stored by numcodecs' json2."""

import json

import numcodecs
import numpy as np
import pytest

import hyperslab as hs


def read(path, chunk):
    array = {"zarr_format": 2, "shape": [2, 2], "chunks": [2, 2], "dtype": "|O", "order": "C"}
    array |= {"fill_value": None, "compressor": None, "filters": [{"id": "json2"}]}
    (path / ".zarray").write_text(json.dumps(array))
    (path / "0.0").write_bytes(chunk)
    return hs.open(path)[""][:].tolist()


def test_nested_lists_escapes_and_null(tmp_path):
    values = np.array([[None, 'é"\0'], ["", "🌧"]], object)
    assert read(tmp_path, numcodecs.JSON().encode(values)) == [["", 'é"\0'], ["", "🌧"]]


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        (b'["a","|O",[4]]', "too few"),
        (b'["a","b","c","d","e","|O",[4]]', "too many"),
        (b'["a","b","c",4,"|O",[4]]', "not a string"),
        (b'["a","b","c","d","|O",[4]] x', "more text"),
        (b'["a","b","c","d"', "JSON"),
        (b"{}", "too few"),
    ],
)
def test_other_json_is_refused(tmp_path, chunk, message):
    with pytest.raises(hs.Error, match=message):
        read(tmp_path, chunk)
