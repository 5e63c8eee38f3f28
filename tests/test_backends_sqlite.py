import pytest

from longhold.adapters.backends.contract import BackendContract


@pytest.fixture
def url():
    return "sqlite:memories.db"


class TestContract(BackendContract):
    pass
