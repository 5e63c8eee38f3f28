"""What holds for every backend on a server, beyond the contract. Each one's own test file inherits it."""

import time
import traceback
from urllib.parse import quote

import pytest
from servers import PASSWORD

from longhold.adapters.backends.contract import BackendFixtures, held_by, store
from longhold.adapters.backends.samples import STORE_ID, manifest_at, numbered, sample_events
from longhold.domain.errors import Held, InvalidInput, Unavailable


def with_option(url, option):
    return f"{url}{'&' if '?' in url else '?'}{option}"


def assert_no_password(caught):
    shown = "".join(traceback.format_exception(caught.value))
    assert PASSWORD not in shown
    assert quote(PASSWORD, safe="") not in shown


class OnAServer(BackendFixtures):
    """Needs the fixtures `server` and `url`, and `module`: the one with the backend's LEASE_SECONDS."""

    def test_a_successor_takes_over_at_once_and_shuts_out_the_old_writer(self, backend, connect):
        store(backend, sample_events([1]))
        successor = connect("writer")
        for late in (
            lambda: backend.claim("writer"),
            lambda: store(backend, sample_events([2])),
            lambda: backend.delete(numbered(1)),
            backend.clear,
        ):
            with pytest.raises(Held, match="another writer: writer"):
                late()
        backend.close()
        with pytest.raises(Held):
            connect("rival")
        store(successor, sample_events([3]))
        assert held_by(successor) == [1, 3]

    def test_a_lease_that_ran_out_goes_to_anyone(self, connect, monkeypatch):
        with monkeypatch.context() as patch:
            patch.setattr(self.module, "LEASE_SECONDS", 0.001)
            sleeper = connect("sleeper")
        time.sleep(0.05)
        rival = connect("rival")
        with pytest.raises(Held, match="rival"):
            store(sleeper, sample_events([1]))
        assert rival.manifest() is None

    def test_a_hung_server_is_down_until_it_wakes(self, backend, connect, server, url):
        store(backend, sample_events([1]))
        backend.close()
        hasty = connect("writer", url=with_option(url, "timeout=1"))
        server.pause()
        try:
            with pytest.raises(Unavailable):
                hasty.persist(sample_events([2]), manifest_at(2), manifest_at(1).position)
            hasty.close()
            with pytest.raises(Unavailable):
                connect(url=with_option(url, "timeout=1")).manifest()
        finally:
            server.resume()
        assert held_by(connect("writer")) == [1]

    def test_a_dead_server_is_down_and_its_password_stays_secret(self, backend, connect, server):
        store(backend, sample_events([1]))
        server.kill()
        try:
            for call in (backend.manifest, backend.holds_all, backend.clear, lambda: connect("writer")):
                with pytest.raises(Unavailable) as caught:
                    call()
                assert_no_password(caught)
            backend.close()
        finally:
            server.start()

    @pytest.mark.parametrize("option", ["colour=red", "timeout=0", "timeout=nan", "timeout="])
    def test_a_bad_option_is_refused(self, connect, url, option):
        with pytest.raises(InvalidInput, match="timeout") as caught:
            connect(url=with_option(url, option))
        assert_no_password(caught)

    def test_a_password_that_is_not_escaped_is_refused_unseen(self, connect, url):
        with pytest.raises(InvalidInput, match="percent-encode") as caught:
            connect(url=url.replace(quote(PASSWORD, safe=""), PASSWORD))
        assert_no_password(caught)


class OnASharedServer(OnAServer):
    def test_a_wrong_password_is_named_and_not_shown(self, connect, url):
        with pytest.raises(Unavailable, match="password") as caught:
            connect("writer", url=url.replace("word@", "word2@"))
        assert_no_password(caught)

    @pytest.mark.parametrize("other_id", [STORE_ID + ":events", "it's * [a] %s 记忆"])
    def test_stores_keep_apart(self, backend, connect, url, other_id):
        other = connect("another writer", store_id=other_id)
        store(backend, sample_events([1, 2]))
        store(other, sample_events([2, 3]))
        with pytest.raises(InvalidInput, match=r"\?store=ID") as caught:
            connect(store_id=None).manifest()
        assert f"({STORE_ID}, {other_id})" in str(caught.value)
        for store_id in (None, STORE_ID):
            chosen = connect(store_id=store_id, url=with_option(url, f"store={quote(other_id)}"))
            assert held_by(chosen) == [2, 3]
        other.delete(numbered(2))
        other.clear()
        assert held_by(connect(store_id=None)) == [1, 2]

    def test_where_there_is_no_store_none_is_found_or_claimed(self, connect):
        reader = connect(store_id=None)
        assert reader.manifest() is None
        assert held_by(reader) == []
        assert len(reader.retrieve(numbered(1))) == 0
        with pytest.raises(InvalidInput, match="holds no store"):
            reader.claim("writer")
