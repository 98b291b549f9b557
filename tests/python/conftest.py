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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVER_FIXTURES.intersection(item.fixturenames) or "memcached" in item.name:
            item.add_marker("servers")
