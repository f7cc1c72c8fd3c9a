import os
import time
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    deadline = float(os.environ.get("C3NN_TEST_DEADLINE", "inf"))
    if item.get_closest_marker("slow") and time.time() > deadline:
        pytest.skip("out of time: C3NN_TEST_DEADLINE has passed")


@pytest.fixture(scope="session")
def outside_data():
    """The folder of data files that the project may not ship."""
    if "C3NN_TEST_DATA" not in os.environ:
        pytest.skip("C3NN_TEST_DATA does not name a folder of outside data")
    return Path(os.environ["C3NN_TEST_DATA"])
