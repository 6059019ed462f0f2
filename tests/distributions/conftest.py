"""HEADROOM_DISTRIBUTION_DRIVER names the program built from driver.cpp."""

import os

import pytest
from harness import Driver


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    running = Driver(os.environ["HEADROOM_DISTRIBUTION_DRIVER"], tmp_path_factory.mktemp("driver"))
    yield running
    running.close()
