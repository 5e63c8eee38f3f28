"""A library with a wide version range is used through its public names only."""

import re
from pathlib import Path

import pytest

import longhold
from longhold import actors, adapters


@pytest.mark.parametrize("library", ["psycopg", "redis", "hnswlib", "huggingface_hub", "ray", "tokenizers"])
def test_no_private_name_is_used(library):
    private = re.compile(rf"\b{library}(\.\w+)*(\.| import .*\b)_[A-Za-z]|_internal_kv")
    packages = longhold, actors, adapters
    sources = [path for each in packages for path in Path(each.__file__).parent.rglob("*.py")]
    assert any(library in path.read_text() for path in sources)
    assert [path.name for path in sources if private.search(path.read_text())] == []
