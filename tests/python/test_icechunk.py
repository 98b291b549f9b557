"""Icechunk repositories, against the package that writes them."""

import asyncio
import datetime
import hashlib
import json
import os
import pickle
import sys

import gribberish
import icechunk
import numpy as np
import pytest
import xarray as xr
import zarr

import gribs
import hyperslab as hs

NEW = icechunk.__version__ >= "2"
pytestmark = pytest.mark.parametrize("version", [1, 2] if NEW else [1])


def create(storage, version, *, split=None, container=None):
    config = icechunk.RepositoryConfig.default()
    if split:
        sizes = {icechunk.ManifestSplitDimCondition.Any(): split}
        rules = {icechunk.ManifestSplitCondition.AnyArray(): sizes}
        splitting = icechunk.ManifestSplittingConfig.from_dict(rules)
        config.manifest = icechunk.ManifestConfig(splitting=splitting)
    if container:
        config.set_virtual_chunk_container(container)
    if not isinstance(storage, icechunk.Storage):
        storage = icechunk.local_filesystem_storage(str(storage))
    return icechunk.Repository.create(storage, config, **({"spec_version": version} if NEW else {}))


def write_history(repository, rng):
    """Returns each way to name a snapshot."""
    names = [{}]
    for commit in range(6):
        branch = str(rng.choice(sorted(repository.list_branches())))
        session = repository.writable_session(branch)
        root = zarr.open_group(session.store, mode="a")
        name = str(rng.choice(["a", "b", "g/c"]))
        if name not in root or rng.random() < 0.2:
            chunks = [(2, 3), (3, 100)][rng.integers(2)]
            shards = tuple(2 * n for n in chunks) if rng.random() < 0.3 else None
            options = {"chunks": chunks, "shards": shards, "fill_value": -1, "overwrite": True}
            root.create_array(name, shape=(12, 4 * chunks[1]), dtype="f8", **options)
        array = root[name]
        array.resize((int(rng.integers(7, 16)), array.shape[1]))
        first = int(rng.integers(6))
        array[first : first + 5, 2:] = rng.random(array[first : first + 5, 2:].shape)
        snapshot = session.commit(f"commit {commit}")
        kind = str(rng.choice(["tag", "branch"]))
        getattr(repository, f"create_{kind}")(f"n{commit}", snapshot)
        names += [{kind: f"n{commit}"}, {"snapshot": snapshot}]
    return names


def assert_history_matches(repository, url, names, context=None):
    for name in names:
        theirs = {key.replace("snapshot", "snapshot_id"): value for key, value in name.items()}
        store = repository.readonly_session(**(theirs or {"branch": "main"})).store
        members = zarr.open_group(store, mode="r").members(max_depth=None)
        opened = hs.open(url, context=context, **name)
        for path, array in members:
            if isinstance(array, zarr.Array):
                np.testing.assert_array_equal(opened[path][:], array[:])
                np.testing.assert_array_equal(opened[path][5, 3:7], array[5, 3:7])


@pytest.mark.parametrize("seed", range(4))
def test_random_histories(tmp_path, version, seed):
    repository = create(tmp_path, version, split=2 if seed % 2 else None)
    names = write_history(repository, np.random.default_rng(seed))
    assert_history_matches(repository, tmp_path, names)


def s3_storage(bucket):
    options = bucket.storage_options
    return icechunk.s3_storage(
        bucket=bucket.url.split("/")[2],
        prefix=f"{bucket.prefix}/r",
        endpoint_url=bucket.endpoint,
        region="us-east-1",
        access_key_id=options["key"],
        secret_access_key=options["secret"],
        allow_http=True,
        force_path_style=True,
    )


def test_a_random_history_in_a_bucket(s3, version):
    repository = create(s3_storage(s3), version, split=2)
    names = write_history(repository, np.random.default_rng(9))
    context = hs.Context(storage_options=s3.storage_options)
    assert_history_matches(repository, f"{s3.url}/r", names[::3], context)


def test_an_etag_is_checked_and_a_bucket_names_no_local_file(s3, tmp_path, version):
    stored = np.arange(4.0).tobytes()
    place = [(s3.write("a", stored), 0, 32)]
    path = virtual(tmp_path, version, place, checksum=hashlib.md5(stored).hexdigest())
    options = {"context": hs.Context(storage_options=s3.storage_options), "virtual": s3.url}
    assert hs.open(path, **options)["v"][0].tolist() == [0, 1, 2, 3]
    s3.write("a", stored[::-1])
    with pytest.raises(hs.ChangedError, match="since the reference"):
        hs.open(path, **options)["v"][0]
    (tmp_path / "own").mkdir()
    url = s3.upload(virtual(tmp_path / "own", version, [(f"file://{tmp_path}/own/a", 0, 32)]))
    with pytest.raises(hs.DeniedError, match="may not point at the local file"):
        hs.open(url, **options | {"virtual": str(tmp_path)})["v"][0]


def series(repository, value, count=8):
    session = repository.writable_session("main")
    data = xr.Dataset({"t": (("time", "x"), np.arange(count * 200.0).reshape(count, -1) + value)})
    data.to_zarr(session.store, mode="w", consolidated=False, encoding={"t": {"chunks": (1, 200)}})
    session.commit("written")
    return data


def test_a_dataset_and_its_pickle_stay_on_their_snapshot(tmp_path, version):
    repository = create(tmp_path / "r", version)
    first = series(repository, 0)
    opened = hs.open_dataset(tmp_path / "r")
    pickled = pickle.dumps(opened)
    hs.open(tmp_path / "r").save(tmp_path / "r.slab")
    second = series(repository, 1)
    for kept in opened, pickle.loads(pickled), hs.open_dataset(tmp_path / "r.slab"):
        xr.testing.assert_identical(kept.load(), first)
    xr.testing.assert_identical(hs.load_dataset(tmp_path / "r"), second)
    hs.rechunk(tmp_path / "r", tmp_path / "out.zarr", chunks={"time": -1})
    np.testing.assert_array_equal(xr.open_zarr(tmp_path / "out.zarr").t, second.t)


def test_one_chunk_needs_one_manifest(tmp_path, version):
    data = series(create(tmp_path, version, split=2), 0)
    array = hs.open(tmp_path, context=hs.Context())["t"]
    np.testing.assert_array_equal(array[5], data.t[5])
    for manifest in (tmp_path / "manifests").iterdir():
        manifest.unlink()
    np.testing.assert_array_equal(array[4], data.t[4])
    with pytest.raises(hs.NotFoundError, match="manifests"):
        array[0]


def test_unknown_names_are_refused(tmp_path, version):
    repository = create(tmp_path, version)
    series(repository, 0)
    repository.create_tag("gone", repository.lookup_branch("main"))
    repository.delete_tag("gone")
    for name in {"tag": "gone"}, {"branch": "../x"}, {"snapshot": "0" * 20}, {"snapshot": ".."}:
        with pytest.raises(hs.ArgumentError, match=next(iter(name))):
            hs.open(tmp_path, **name)


def virtual(folder, version, locations, codecs=None, shape=None, **checks):
    store = icechunk.local_filesystem_store(str(folder))
    named = {"name": "files"} if NEW else {}
    container = icechunk.VirtualChunkContainer(f"file://{folder}/", store, **named)
    session = create(folder / "r", version, container=container).writable_session("main")
    chunk = shape or (4,)
    root = zarr.create_group(session.store)
    options = {"chunks": (1, *chunk), "dtype": "f8", "compressors": None}
    root.create_array("v", shape=(len(locations), *chunk), **options)
    for n, (location, offset, length) in enumerate(locations):
        key = "/".join(["v/c", str(n), *"0" * len(chunk)])
        where = {"offset": offset, "length": length, "validate_container": False}
        session.store.set_virtual_ref(key, location, **where, **checks)
    if codecs:
        document = json.dumps(root["v"].metadata.to_dict() | {"codecs": codecs}).encode()
        buffer = zarr.core.buffer.cpu.Buffer.from_bytes(document)
        asyncio.run(session.store.set("v/zarr.json", buffer))
    session.commit("referenced")
    return folder / "r"


def test_virtual_chunks_are_followed_only_where_allowed(tmp_path, version):
    for name in "in/a b", "inner/a":
        (tmp_path / name).parent.mkdir()
        np.arange(8000.0).tofile(tmp_path / name)
    places = [(f"file://{tmp_path}/in/a%20b", 32 * n, 32) for n in range(1500)]
    if NEW:
        places[7] = ("vcc://files/in/a%20b", 32 * 7, 32)
    places.append((f"file://{tmp_path}/inner/a", 0, 32))
    path = virtual(tmp_path, version, places)
    array = hs.open(path, virtual=[f"file://{tmp_path}/in"])["v"]
    np.testing.assert_array_equal(array[:1500].ravel(), np.arange(6000))
    for refused in array, hs.open(path)["v"]:
        with pytest.raises(hs.DeniedError, match="inner/a.*virtual"):
            refused[1500]


def test_a_virtual_chunk_that_was_modified_is_refused(tmp_path, version):
    np.arange(4.0).tofile(tmp_path / "a")
    noted = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=2)
    path = virtual(tmp_path, version, [(f"file://{tmp_path}/a", 0, 32)], checksum=noted)
    assert hs.open(path, virtual=str(tmp_path))["v"][0].tolist() == [0, 1, 2, 3]
    os.utime(tmp_path / "a", (0, noted.timestamp() + 5))
    with pytest.raises(hs.ChangedError, match="since the reference"):
        hs.open(path, virtual=str(tmp_path))["v"][0]


# gribberish has these options in its releases for Python 3.12.
SWITCH = [False, True] if sys.version_info >= (3, 12) else [False]


@pytest.mark.parametrize("north_up", SWITCH)
@pytest.mark.parametrize("from_date_line", SWITCH)
@pytest.mark.parametrize(
    "packing", ["grid_simple", "grid_ccsds", "grid_complex_spatial_differencing"]
)
def test_a_virtual_chunk_may_be_a_grib_message(
    tmp_path, version, packing, north_up, from_date_line
):
    values = np.random.default_rng(0).normal(101_325, 90, (5, 12))
    values[1, 2] = np.nan
    grid = {"jScansPositively": 1, "iDirectionIncrementInDegrees": 30}
    grid |= {"longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 330}
    written = gribs.message(values, packing=(packing, {}), bits=20, **grid)
    size = (tmp_path / "a.grib2").write_bytes(written)
    options = {"var": "t", "north_up": north_up, "adjust_longitude_range": from_date_line}
    codecs = [{"name": "gribberish", "configuration": options}]
    path = virtual(tmp_path, version, [(f"file://{tmp_path}/a.grib2", 0, size)], codecs, (5, 12))
    if from_date_line or north_up:
        right = gribberish.parse_grib_array(written, 0, from_date_line, north_up).reshape(5, 12)
    else:
        right = gribs.decoded(written).reshape(5, 12)
    np.testing.assert_allclose(hs.open(path, virtual=str(tmp_path))["v"][0], right, rtol=1e-15)


def test_a_grib_chunk_of_32_bits_keeps_values_near_zero(tmp_path, version):
    values = np.linspace(-1024, 1023, 60).reshape(5, 12)
    values[2, :3] = 5e-5, -3e-4, 1e-3
    written = gribs.message(values, packing=("grid_simple", {}), bits=32)
    size = (tmp_path / "a.grib2").write_bytes(written)
    codecs = [{"name": "gribberish", "configuration": {"var": "t"}}]
    path = virtual(tmp_path, version, [(f"file://{tmp_path}/a.grib2", 0, size)], codecs, (5, 12))
    found = hs.open(path, virtual=str(tmp_path))["v"][0]
    np.testing.assert_allclose(found, gribs.decoded(written).reshape(5, 12), rtol=1e-7)
