"""What all the Python tests share."""

import pytest
import xarray as xr
from hypothesis import settings

pytest_plugins = ["servers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# What xarray gives, and how soon, must not depend on which accelerators are installed.
xr.set_options(use_numbagg=False, use_bottleneck=False, use_flox=False)
SERVER_FIXTURES = {"cloud", *(f"{s}_server" for s in ("moto", "minio", "azurite", "gcs", "nginx"))}


@pytest.fixture(scope="session", autouse=True)
def own_hdf5_plugins():
    """h5py may have found netCDF4's plug-ins first, which are linked to another libhdf5."""
    import hdf5plugin

    assert hdf5plugin.register(force=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVER_FIXTURES.intersection(item.fixturenames) or "memcached" in item.name:
            item.add_marker("servers")
