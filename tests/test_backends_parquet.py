import pytest

from longhold.adapters.backends.contract import BackendContract


@pytest.fixture
def url():
    return "parquet:cold"


class TestContract(BackendContract):
    pass
