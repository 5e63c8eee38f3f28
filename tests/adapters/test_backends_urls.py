import random
import sys
from pathlib import Path

import pytest

from longhold.adapters.backends.registry import check_url, make_backend
from longhold.domain.errors import InvalidInput
from longhold.domain.ports import Location


def made(url):
    return make_backend(Location(url, Path("unused"), "store"))


@pytest.mark.parametrize("url", ["", "memories.db", "mongodb://user:hunter2@127.0.0.1", None])
def test_an_unknown_scheme_lists_the_known_ones(url):
    with pytest.raises(InvalidInput, match="postgresql:, redis:, rediss:, sqlite:") as caught:
        check_url(url)
    assert "hunter2" not in str(caught.value)


def test_a_missing_driver_names_the_extra(monkeypatch):
    for module in ("postgresql", "postgresql_session"):
        monkeypatch.delitem(sys.modules, f"longhold.adapters.backends.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InvalidInput, match=r"longhold\[postgresql\]"):
        made("postgresql://127.0.0.1/db")


@pytest.mark.parametrize("scheme", ["redis", "rediss", "postgresql", "parquet+s3"])
def test_a_mangled_url_is_taken_or_refused_without_its_password(scheme):
    """Making a backend connects to nothing."""
    rng, refused = random.Random(scheme), 0
    for _ in range(300):
        pieces = ["//", "user", ":", "hunter2", "@", "127.0.0.1", "/0", "?timeout=2"]
        pieces.insert(rng.choice([1, 3, 4, 6, 7, 8]), "".join(rng.choices("/?#@[]%:&= \0é\udc80", k=2)))
        try:
            made(f"{scheme}:{''.join(pieces)}").close()
        except InvalidInput as error:
            refused += 1
            assert "hunter2" not in str(error)
    assert 0 < refused < 300
