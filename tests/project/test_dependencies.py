"""A library with a wide version range is used through its public names only."""

import re
from pathlib import Path

import pytest

import longhold
from longhold import adapters


@pytest.mark.parametrize("library", ["psycopg", "redis", "hnswlib", "huggingface_hub"])
def test_no_private_name_is_used(library):
    private = re.compile(rf"\b{library}(\.\w+)*(\.| import .*\b)_[A-Za-z]")
    sources = [path for each in (longhold, adapters) for path in Path(each.__file__).parent.rglob("*.py")]
    assert any(library in path.read_text() for path in sources)
    assert [path.name for path in sources if private.search(path.read_text())] == []
