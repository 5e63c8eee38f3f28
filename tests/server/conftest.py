"""These tests share one real server, and each keeps to a namespace of its own."""

from functools import partial
from uuid import uuid4

import pytest
from serving import serving, without_embedder

import longhold


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = without_embedder(tmp_path_factory.mktemp("served") / "store")
    with longhold.open(folder, runtime="in-process") as store:
        store.remember("It fixes the vectors' length, before a generated request can.", vector=[1, 1])
        store.shutdown()
    options = "--allow-host", "memory.test", "--allow-origin", "https://app.test"
    with serving(folder, *options) as server:
        yield server


@pytest.fixture
def namespace():
    return uuid4().hex


@pytest.fixture
def token(server, namespace):
    """For that namespace alone."""
    return server.tokens.create(namespace, namespaces=[namespace])[0]


@pytest.fixture
def call(server, token):
    return partial(server.call, token=token)


@pytest.fixture(scope="session")
def document(server):
    return server.request("GET", "/openapi.json", token=None).json
