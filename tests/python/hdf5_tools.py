"""Writing HDF5 files with options that h5py does not offer, and comparing with what it reads."""

import ctypes
import struct

import h5py
import numpy as np
from numpy.testing import assert_array_equal

LIBVERS = ["earliest", "v18", "v110", "latest"]
SHARE_EVERYTHING = 1 << 1 | 1 << 3 | 1 << 5 | 1 << 11 | 1 << 12
_LIBRARY = ctypes.CDLL(h5py.h5p.__file__)  # finds the symbols of the libhdf5 that it links


def set_property(name, plist, *numbers):
    arguments = map(ctypes.c_uint64, numbers)
    assert getattr(_LIBRARY, f"H5Pset_{name}")(ctypes.c_int64(plist.id), *arguments) >= 0


def create(path, libver="earliest", *, sizes=None, shared=False, k=None, ordered=False, user=0):
    """A new file. `sizes` are those of addresses and lengths; `k` sizes version 1 B-trees."""
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_obj_track_times(False)
    creation.set_userblock(user)
    if sizes:
        creation.set_sizes(*sizes)
    if shared:
        set_property("shared_mesg_nindexes", creation, 1)
        set_property("shared_mesg_index", creation, 0, SHARE_EVERYTHING, 0)
    if k:
        set_property("istore_k", creation, k)
        set_property("sym_k", creation, k, k)
    if ordered:
        order = h5py.h5p.CRT_ORDER_TRACKED | h5py.h5p.CRT_ORDER_INDEXED
        creation.set_link_creation_order(order)
        creation.set_attr_creation_order(order)
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(getattr(h5py.h5f, f"LIBVER_{libver.upper()}"), h5py.h5f.LIBVER_LATEST)
    return h5py.File(h5py.h5f.create(bytes(path), fcpl=creation, fapl=access))


def open_with_cache_image(path):
    """Opens a file for changes, which are saved only in an image of the metadata cache."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_LATEST, h5py.h5f.LIBVER_LATEST)
    config = struct.pack("i??i", 1, True, False, -1)
    assert _LIBRARY.H5Pset_mdc_image_config(ctypes.c_int64(access.id), config) >= 0
    return h5py.File(h5py.h5f.open(bytes(path), h5py.h5f.ACC_RDWR, access))


def storage(*, compact=False, early=False, raw_edges=None):
    """A `dcpl` for create_dataset. `raw_edges` is a chunk shape whose overhangs skip filters."""
    plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if compact:
        plist.set_layout(h5py.h5d.COMPACT)
    if early:
        plist.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    if raw_edges:
        plist.set_chunk(raw_edges)
        plist.set_deflate(1)
        set_property("chunk_opts", plist, 2)
    return plist


def random_values(rng, dtype, shape):
    dtype = np.dtype(dtype)
    numbers = rng.integers(0, 100, shape)
    if dtype.kind == "O":
        words = ["é水x"[n % 3] * n for n in np.ravel(numbers)]
        return np.array(words, object).reshape(shape)
    if dtype.kind == "b":
        return np.asarray(numbers % 2, dtype)
    return np.asarray(numbers * (1 - 2j) if dtype.kind == "c" else numbers).astype(dtype)


def assert_same_attribute(got, wanted):
    wanted = np.ravel(wanted)
    if wanted.dtype.kind in "OSU":
        wanted = [text.decode() if isinstance(text, bytes) else text for text in wanted]
        assert got == (wanted[0] if len(wanted) == 1 else wanted)
    else:
        assert got.dtype == wanted.dtype.newbyteorder("=")
        assert_array_equal(np.ravel(got), wanted)


def assert_reads_as_h5py(dataset, path):
    """Every array and attribute of a file without links or scales."""
    # To fill strings, libhdf5 wants a file that it may write to.
    with h5py.File(path, "r+", driver="core", backing_store=False) as file:
        names = []
        file.visit(names.append)
        arrays = [name for name in names if isinstance(file[name], h5py.Dataset)]
        groups = ["", *(name for name in names if isinstance(file[name], h5py.Group))]
        assert (sorted(dataset), sorted(dataset.groups)) == (sorted(arrays), sorted(groups))
        for name in arrays + groups:
            got = dataset[name].attrs if name in dataset else dataset.groups[name].attrs
            wanted = file[f"/{name}"].attrs
            assert sorted(got) == sorted(wanted)
            for key, value in wanted.items():
                assert_same_attribute(got[key], value)
        for name in arrays:
            got, wanted = dataset[name], file[name]
            assert got.shape == wanted.shape
            if wanted.dtype.kind == "O":
                assert np.asarray(got[...]).tolist() == np.asarray(wanted.asstr()[()]).tolist()
            else:
                assert got.dtype == wanted.dtype.newbyteorder("=")
                assert_array_equal(got[...], wanted[()], err_msg=name)
