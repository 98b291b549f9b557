"""References that only Python can hand over: dicts, fsspec mappers and Parquet."""

import json
import pickle
from collections.abc import Mapping

import fsspec
import numpy as np
import pytest
import xarray as xr
from fsspec.implementations.reference import LazyReferenceMapper

import hyperslab as hs
from series import references_to, weather

pytestmark = pytest.mark.filterwarnings("ignore:The .*(fastparquet|infer_string)")
TRUTH = weather(8).reset_coords()


def half(folder, number):
    piece = TRUTH.isel(time=slice(4 * number, 4 * number + 4))
    refs = references_to(folder / f"{number}.bin", piece)
    refs["level/0"] = piece.level.values.tobytes()
    (folder / f"lat{number}.bin").write_bytes(piece.lat.values.tobytes())
    refs["lat/0"] = [str(folder / f"lat{number}.bin")]
    return refs


def parquet(refs, path, engine="fastparquet"):
    out = LazyReferenceMapper.create(str(path), record_size=3, engine=engine)
    for key in sorted(refs):
        out[key] = refs[key].encode() if isinstance(refs[key], str) else refs[key]
    out.flush()
    return str(path)


def mapper(references):
    options = {"remote_protocol": "file", "skip_instance_cache": True}
    return fsspec.filesystem("reference", fo=references, **options).get_mapper()


FORMS = {
    "version 0": lambda refs, path: refs,
    "version 1": lambda refs, path: {"version": 1, "refs": refs},
    "mapper": lambda refs, path: mapper(refs),
    "fastparquet": parquet,
    "pyarrow": lambda refs, path: parquet(refs, path, "pyarrow"),
    "lazy mapper": lambda refs, path: LazyReferenceMapper(parquet(refs, path)),
    "mapper of parquet": lambda refs, path: mapper(parquet(refs, path)),
}


@pytest.mark.parametrize("form", FORMS)
def test_alone_and_in_lists(tmp_path, form):
    first, second = (FORMS[form](half(tmp_path, n), tmp_path / f"{n}.parq") for n in range(2))
    xr.testing.assert_identical(xr.open_dataset(first, engine="hyperslab"), TRUTH.head(time=4))
    joined = hs.open_mfdataset([second, first], concat_dim="time")
    xr.testing.assert_identical(pickle.loads(pickle.dumps(joined)), TRUTH)


def test_a_lazy_mapper_whose_chunks_are_all_inlined(tmp_path):
    refs = half(tmp_path, 0)
    whole = mapper(refs)
    inlined = {key: whole[key] for key in refs}
    unused = LazyReferenceMapper(parquet(inlined, tmp_path / "r.parq"))
    xr.testing.assert_identical(hs.open_dataset(unused), TRUTH.head(time=4))


def test_edits_to_a_lazy_mapper_are_seen_before_they_are_flushed(tmp_path):
    refs = half(tmp_path, 0)
    folder = parquet(refs, tmp_path / "r.parq")
    edited = LazyReferenceMapper(folder)
    edited["pressure/0.0.0"] = refs["pressure/2.0.0"]
    np.testing.assert_array_equal(hs.open(edited)["pressure"], TRUTH.pressure[[2, 1, 2, 3]])
    edited = LazyReferenceMapper(folder)
    edited["pressure/.zattrs"] = json.dumps(json.loads(edited["pressure/.zattrs"]) | {"note": "x"})
    assert hs.open(edited)["pressure"].attrs["note"] == "x"


class Fetching(Mapping):
    """A mapping that is no dict, with its keys in the order given."""

    def __init__(self, items):
        self.held = dict(items)

    def __getitem__(self, key):
        return self.held[key]

    def __iter__(self):
        return iter(self.held)

    def __len__(self):
        return len(self.held)


def test_references_are_told_from_a_store_in_any_order_of_keys(tmp_path):
    items = [(k, v.encode() if isinstance(v, str) else v) for k, v in half(tmp_path, 0).items()]
    for first in range(len(items)):
        turned = Fetching(items[first:] + items[:first])
        xr.testing.assert_identical(hs.open_dataset(turned), TRUTH.head(time=4))


def test_a_glob_of_parquet_folders_and_a_mixed_list(tmp_path):
    folders = [parquet(half(tmp_path, n), tmp_path / f"{n}.parq") for n in range(2)]
    xr.testing.assert_identical(hs.open_mfdataset(tmp_path / "*.parq"), TRUTH)
    TRUTH.tail(time=4).to_netcdf(tmp_path / "late.nc")
    mixed = hs.open_mfdataset([tmp_path / "late.nc", folders[0]], drop_variables="pressure")
    xr.testing.assert_equal(mixed, TRUTH.drop_vars("pressure"))


def test_absent_parquet_rows_and_records_are_fill(tmp_path):
    refs = half(tmp_path, 0)
    del refs["pressure/1.0.0"], refs["pressure/3.0.0"]
    wanted = TRUTH.pressure.values[:4] * np.float32([1, 0, 1, 0])[:, None, None]
    np.testing.assert_array_equal(hs.open(parquet(refs, tmp_path / "r.parq"))["pressure"], wanted)


def test_remote_parquet_cannot_point_at_local_files(tmp_path, serve):
    url = serve(tmp_path).url
    refs = half(tmp_path, 0)
    parquet(refs, tmp_path / "local.parq")
    for value in refs.values():
        if isinstance(value, list):
            value[0] = value[0].replace(str(tmp_path), url)
    parquet(refs, tmp_path / "remote.parq")
    xr.testing.assert_identical(hs.open_mfdataset(f"{url}/remote.parq"), TRUTH.head(time=4))
    with pytest.raises(hs.Error, match="local"):
        hs.open(f"{url}/local.parq")["pressure"].read()


def test_damaged_parquet_is_named(tmp_path):
    folder = tmp_path / "r.parq"
    parquet(half(tmp_path, 0), folder)
    (folder / "pressure/refs.1.parq").write_bytes(b"PAR1 cut short")
    with pytest.raises(hs.FormatError, match="pressure/refs.1.parq"):
        hs.open(folder)
    header = json.loads((folder / ".zmetadata").read_text())
    (folder / ".zmetadata").write_text(json.dumps(header | {"record_size": 0}))
    with pytest.raises(hs.FormatError, match=".zmetadata"):
        hs.open(folder)


def test_a_dict_of_something_else_is_refused():
    with pytest.raises(hs.FormatError, match="cannot hold a set"):
        hs.open({".zgroup": {1, 2}})
