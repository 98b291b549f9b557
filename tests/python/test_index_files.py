"""Index files, and what datasets carry when they are serialised."""

import json
import os
import pickle
import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr

import hyperslab as hs
from series import references_to, weather, write_series

FIXTURES = Path(__file__).parents[1] / "fixtures"
WEATHER = weather(24)
KINDS = ["netcdf", "zarr", "json"]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def indexed(root, kind="netcdf", data="data", index="data/all.slab"):
    """Writes a series into root/data and its index to root/index, which it returns."""
    (root / data).mkdir(parents=True, exist_ok=True)
    hs.open(write_series(root / data, WEATHER, kind, steps=8)).save(root / index)
    return root / index


def assert_reads(source, **options):
    dataset = hs.open(source, context=hs.Context(cache=0, **options))
    for name in ("temperature", "pressure", "orography", "lat"):
        np.testing.assert_array_equal(dataset[name][...], WEATHER[name])


def assert_alike(got, expected):
    assert list(got) == list(expected)
    np.testing.assert_equal(got.attrs, expected.attrs)
    for name, array in expected.items():
        assert (got[name].dims, got[name].dtype) == (array.dims, array.dtype)
        np.testing.assert_equal(got[name].attrs, array.attrs)
        for decode in (False, True):
            np.testing.assert_equal(
                got[name].read(..., decode=decode), array.read(..., decode=decode)
            )


@pytest.mark.parametrize("kind", KINDS)
def test_an_index_opens_without_its_sources(tmp_path, kind):
    index = indexed(tmp_path, kind, index="all.slab")
    (tmp_path / "data").rename(tmp_path / "away")
    context = hs.Context()
    dataset = xr.open_dataset(index, engine="hyperslab", context=context)
    xr.testing.assert_equal(dataset.coords.to_dataset(), WEATHER.coords.to_dataset())
    assert context.stats()["requests"] <= 2
    with pytest.raises(hs.NotFoundError, match="part0000"):
        dataset.pressure[0].load()
    (tmp_path / "away").rename(tmp_path / "data")
    xr.testing.assert_identical(dataset.load(), WEATHER)


def odd_netcdf(path, number):
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({"list": ["a", "é"], "numbers": np.arange(3.0), "empty": ""})
        file.createDimension("time", None)
        file.createDimension("station", 3)
        file.createVariable("time", "f8", "time").units = f"days since 200{number}-01-01"
        file["time"][:] = np.arange(6)
        file.createVariable("station", str, "station")[:] = np.array(["Ås", "", "Bergen"], object)
        file.createVariable("note", str, "time")[:] = np.array(list("abcdef"), object)
        packed = file.createVariable("packed", "i2", ("time", "station"), fill_value=-9, zlib=True)
        packed.scale_factor = 0.5 + number
        packed[:5] = np.arange(15).reshape(5, 3)
        file.createGroup("deep").createVariable("scalar", ">i4", endian="big")[...] = 7


def odd_zarr(path):
    group = zarr.open_group(path, mode="w")
    sharded = group.create_array(
        "sharded",
        shape=(6, 10),
        shards=(4, 6),
        chunks=(2, 3),
        dtype="i4",
        fill_value=-1,
        filters=[zarr.codecs.TransposeCodec(order=(1, 0))],
        dimension_names=["y", "x"],
        attributes={"nested": {"a": [1, None]}},
    )
    sharded[:5] = np.arange(50).reshape(5, 10)
    scaled = zarr.codecs.numcodecs.FixedScaleOffset(offset=1, scale=4, dtype="f8", astype="i2")
    group.create_array("scaled", data=np.arange(6) / 4, filters=[scaled], dimension_names=["y"])
    group.create_array("words", shape=(6,), dtype=str, fill_value="-", dimension_names=["y"])[0] = (
        "a"
    )


def test_every_kind_of_array_survives(tmp_path):
    for number in range(2):
        odd_netcdf(tmp_path / f"{number}.nc", number)
    odd_zarr(tmp_path / "odd.zarr")
    xr.Dataset({"a": ("t", np.arange(9.0))}).to_netcdf(
        tmp_path / "classic", format="NETCDF3_CLASSIC", unlimited_dims=["t"]
    )
    for source in ("*.nc", "odd.zarr", "classic"):
        original = hs.open(tmp_path / source)
        original.save(tmp_path / "all.slab")
        for copy in (hs.open(tmp_path / "all.slab"), original):
            assert_alike(copy, original)
            restored = pickle.loads(pickle.dumps(copy))
            assert_alike(restored, original)
            assert restored._handle.digest() == copy._handle.digest()


def test_an_array_that_cannot_be_read_stays_so(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", name="a", shape=(2,), dtype="i1", zarr_format=2)
    metadata = tmp_path / "a.zarr/a/.zarray"
    metadata.write_text(
        json.dumps(json.loads(metadata.read_text()) | {"compressor": {"id": "odd"}})
    )
    hs.open(tmp_path / "a.zarr").save(tmp_path / "a.slab")
    with pytest.raises(hs.Error, match="odd"):
        hs.open(tmp_path / "a.slab")["a"][:]


@pytest.mark.parametrize(("kind", "name"), [("netcdf", "part0001.nc"), ("json", "part0001.bin")])
def test_a_changed_source_is_an_error(tmp_path, kind, name):
    dataset = hs.open(indexed(tmp_path, kind))
    os.utime(tmp_path / "data" / name, (1, 1))
    np.testing.assert_array_equal(dataset["pressure"][:8], WEATHER.pressure[:8])
    with pytest.raises(hs.Error, match=f"{name} has changed"):
        dataset["pressure"][8]


@pytest.mark.parametrize("remote", [False, True])
def test_a_rewritten_zarr_array_is_an_error(tmp_path, serve, remote):
    paths = write_series(tmp_path, WEATHER, "zarr", steps=8)
    (tmp_path / "part0002.zarr/pressure/.zarray").unlink()  # the consolidated copy will do
    root = serve(tmp_path).url if remote else tmp_path
    hs.open([f"{root}/{Path(path).name}" for path in paths]).save(tmp_path / "all.slab")
    context = hs.Context(cache=0)
    before = hs.open(tmp_path / "all.slab", context=context)["pressure"]
    np.testing.assert_array_equal(before[...], WEATHER.pressure)
    requests = context.stats()["requests"]
    before[0]
    assert context.stats()["requests"] == requests + 1
    zarr.create_array(
        paths[1], name="pressure", shape=(8, 6, 8), dtype="i4", zarr_format=2, overwrite=True
    )
    with pytest.raises(hs.Error, match=r"part0001\.zarr/pressure/\.zarray has changed"):
        hs.open(tmp_path / "all.slab", context=context)["pressure"][8]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("index", ["data/all.slab", "all.slab", "indexes/deep/all.slab"])
def test_an_index_moves_with_or_without_its_sources(tmp_path, kind, index):
    saved = indexed(tmp_path / "old", kind, index=index)
    alone = tmp_path / "some/where/else/renamed.slab"
    alone.parent.mkdir(parents=True)
    shutil.copy(saved, alone)
    assert_reads(alone)
    shutil.copytree(tmp_path / "old", tmp_path / "new/place")
    for path in (tmp_path / "old").rglob("*"):
        os.utime(path, (1, 1))  # so that reading the old copies would fail
    assert_reads(tmp_path / "new/place" / index)
    shutil.rmtree(tmp_path / "old")
    assert_reads(tmp_path / "new/place" / index)


@pytest.mark.parametrize("kind", KINDS)
def test_an_index_is_served_with_its_sources(tmp_path, serve, kind):
    indexed(tmp_path / "www", kind, index="indexes/all.slab")
    server = serve(tmp_path / "www")
    hs.open(f"{server.url}/indexes/all.slab")
    assert list(server.traffic()) == ["/indexes/all.slab"]
    assert_reads(f"{server.url}/indexes/all.slab")
    if kind == "netcdf":
        with open(tmp_path / "www/data/part0002.nc", "ab") as file:
            file.write(b"more")
        with pytest.raises(hs.Error, match="changed"):
            assert_reads(f"{server.url}/indexes/all.slab")


def test_an_index_from_the_network_cannot_name_local_files(tmp_path, serve):
    index = indexed(tmp_path, index="www/all.slab")
    with pytest.raises(hs.Error, match="may not point at a local file"):
        hs.open(f"{serve(index.parent).url}/all.slab")


def test_saving_to_a_bucket(tmp_path, cloud):
    paths = write_series(tmp_path, WEATHER, steps=8)
    urls = [cloud.upload(Path(path)) for path in paths]
    context = hs.Context(storage_options=cloud.storage_options)
    for _ in range(2):
        hs.open(urls, context=context).save(f"{cloud.url}/all.slab")
    assert_reads(f"{cloud.url}/all.slab", storage_options=cloud.storage_options)
    with pytest.raises(FileExistsError, match="not an index file"):
        hs.open(urls, context=context).save(urls[0])
    with pytest.raises(ValueError, match="local file"):
        hs.open(paths, context=context).save(f"{cloud.url}/all.slab")


def test_queries_reach_pickles_but_not_index_files(tmp_path, serve):
    (tmp_path / "a.bin").write_bytes(b"abc")
    url = f"{serve(tmp_path).url}/a.bin"
    array = {"zarr_format": 2, "shape": [3], "chunks": [3], "dtype": "|u1", "order": "C"}
    array |= {"compressor": None, "filters": None, "fill_value": None}
    plain, signed = (
        hs.open({".zarray": json.dumps(array), "0": [url + query, 0, 3]})
        for query in ("", "?sig=secret")
    )
    assert plain._handle.digest() == signed._handle.digest()
    assert b"secret" in signed._handle.serialize()
    assert b"secret" in signed[""]._handle.excerpt((0,), (1,)).serialize()
    plain.save(tmp_path / "plain.slab")
    signed.save(tmp_path / "signed.slab")
    assert (tmp_path / "plain.slab").read_bytes() == (tmp_path / "signed.slab").read_bytes()


@pytest.mark.parametrize("kind", ["netcdf", "json"])
def test_an_index_can_be_saved_again(tmp_path, kind):
    index = indexed(tmp_path, kind)
    before, dataset = index.read_bytes(), hs.open(index)
    dataset.save(index)
    assert index.read_bytes() == before
    np.testing.assert_array_equal(dataset["pressure"][...], WEATHER.pressure)
    stale = hs.open(index, context=hs.Context())
    dataset.save(tmp_path / "second.slab")
    hs.open(index, drop_variables="temperature").save(index)
    with pytest.raises(hs.Error, match=r"all\.slab"):
        stale["temperature"][...]
    index.unlink()
    assert_reads(tmp_path / "second.slab")


def test_only_an_index_file_is_overwritten(tmp_path):
    dataset = hs.open(indexed(tmp_path))
    (tmp_path / "notes.slab").write_text("notes")
    for target in (tmp_path / "notes.slab", tmp_path / "data/part0000.nc"):
        before = target.read_bytes()
        with pytest.raises(FileExistsError, match="not an index file"):
            dataset.save(target)
        assert target.read_bytes() == before
    with pytest.raises(FileExistsError):
        dataset.save(tmp_path / "data")
    (tmp_path / "empty").touch()
    dataset.save(tmp_path / "empty")
    assert_reads(tmp_path / "empty")


def test_any_damage_is_noticed(tmp_path):
    index = indexed(tmp_path)
    good = index.read_bytes()
    records = range(good.index(b"\x89SLABREC"), int.from_bytes(good[16:24], "little"))
    for at in records[::97]:  # only an update reads these, and it then opens the files again
        index.write_bytes(good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :])
        hs.open(index.parent, reuse_index=index).save(index)
        assert_reads(index)
    for at in [*range(60), *range(60, records.start, 11), *range(records.stop, len(good), 11)]:
        for bad in (good[:at], good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]):
            index.write_bytes(bad)
            with pytest.raises(hs.FormatError, match=r"all\.slab"):
                assert_reads(index)
    index.write_bytes(good[:8] + b"\3" + good[9:])
    with pytest.raises(hs.FormatError, match=r"version 3.*upgrade"):
        hs.open(index)


def test_tasks_stay_small_when_one_table_spans_many_files(tmp_path):
    def largest_task(count):
        whole = weather(count)[["pressure"]].drop_vars("area")
        refs = references_to(tmp_path / f"{count}.bin", whole)
        for step in range(count):
            path = tmp_path / f"{count}-{os.urandom(8).hex()}"
            path.write_bytes(whole.pressure.values[step].tobytes())
            refs[f"pressure/{step}.0.0"] = [str(path)]
        hs.open(refs).save(tmp_path / f"{count}.slab")
        sizes = []
        for dataset in (hs.open(refs), hs.open(tmp_path / f"{count}.slab")):
            for name, step in [("pressure", 0), ("pressure", count - 20), ("time", 30)]:
                array = dataset[name]
                handle = array._handle.excerpt(
                    (step, 0, 0)[: array.ndim], (step + 2, *array.shape[1:])
                )
                excerpt = pickle.loads(pickle.dumps(hs.Dataset(handle, dataset.context)))
                np.testing.assert_equal(excerpt[name][step : step + 2], array[step : step + 2])
                sizes.append(len(handle.serialize()))
        return max(sizes)

    assert largest_task(1024) < largest_task(64) + 64


def test_the_stored_index_of_version_1_opens(tmp_path):
    shutil.copytree(FIXTURES / "index-1", tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob("*"):
        os.utime(path, (1e9, 1e9))  # as when it was saved
    dataset = hs.open(tmp_path / "odd.slab")
    assert_alike(dataset, hs.open([tmp_path / "*.nc", tmp_path / "odd.zarr"]))
    assert dataset["packed"][7].tolist() == [3.0, 4.5, 4.5]
