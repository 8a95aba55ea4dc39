import gc
import os
import shutil

import pytest
from hypothesis import settings

from tests.serving import Served

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The libraries' millions of objects are spared every search for garbage."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def need():
    """Skip for want of a program, or of whatever `found` stands for; under CI, fail."""

    def need(name, found=None):
        if not (shutil.which(name) if found is None else found):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")

    return need


@pytest.fixture(scope="module")
def module_service(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    with Served(data_dir) as service:
        yield service
    shutil.rmtree(data_dir)  # captures are large


@pytest.fixture
def served(module_service):
    """A simulated station, one for each module: whole, ready, with a bona fide finger on it."""
    module_service.admin.delete("/simulator/faults")
    module_service.present()
    return module_service.ready()
