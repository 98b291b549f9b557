"""What all the Python tests share."""

from importlib.util import find_spec

from hypothesis import settings

pytest_plugins = ["servers"] if find_spec("servers") else []

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
