"""What all the Python tests share."""

from hypothesis import settings

pytest_plugins = ["servers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
