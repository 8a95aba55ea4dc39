import pytest

from tests.pad.kinds.networks.made_up import one_thread


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    with one_thread():
        yield
