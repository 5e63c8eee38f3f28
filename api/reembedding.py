"""Moves a store to another embedding model. It goes on after a crash."""

from contextlib import closing

import numpy as np

from longhold import cancelling, embedders
from longhold.actors.client.connection import Connection
from longhold.actors.client.discovery import RuntimeName
from longhold.actors.protocols import RouterCalls
from longhold.adapters.storage import settings_file
from longhold.adapters.zones import zone_of
from longhold.domain.errors import Closed, InvalidInput
from longhold.domain.history.events import Events
from longhold.domain.model.drafts import Draft
from longhold.domain.ragged import Ragged
from longhold.domain.reports import Progress
from longhold.embedders import AnyEmbedder
from longhold.embedding import Embedding
from longhold.opening import StrPath, connect, folder_at
from longhold.progress import Listener
from longhold.store import Store


def reembed(
    path: StrPath,
    embedder: AnyEmbedder,
    *,
    progress: Listener | None = None,
    runtime: RuntimeName | None = None,
) -> Store:
    """Moves a store to another model, and returns it open. Until the last step it serves with the old one."""
    if not ((folder := folder_at(path)) / settings_file.NAME).exists():
        raise InvalidInput(f"there is no store in {folder}")
    # A local model's files are read again: a store of Longhold 0.1 gains its prompts that way.
    saved = embedders.saved_name(folder)
    is_same_endpoint = isinstance(embedder, str) and embedder == saved and embedders.is_endpoint(embedder)
    if (name := saved if is_same_endpoint else embedders.name_of(embedder)) is None:
        raise InvalidInput("reembed needs a model")
    embedding = Embedding(name, embedder, None)
    with closing(connect(folder, progress=progress, runtime=runtime)[0]) as connection:
        try:
            _stage_and_switch(connection, embedding, name)
        except Closed:  # as when the router has switched, and died before it could say so
            if embedders.saved_name(folder) != name:
                raise
    # The settings file names the old model until the store has started again.
    connection, embedding = connect(
        folder, embedder=embedder, defaults={"embedder": name}, progress=progress, runtime=runtime
    )
    try:
        embedding.check_model()  # saves its probe, or finds that only the name was the same
    except BaseException:
        connection.close()
        raise
    return Store(connection, embedding, zone_of(None))


def _stage_and_switch(connection: Connection, embedding: Embedding, name: str) -> None:
    switched = connection.admission.settings.embedder == name
    while not switched:
        cancelling.check()
        events, total = connection.ask(RouterCalls.unstaged, name)
        if len(events):
            connection.show(Progress("embedding", int(events.numbers[0]), total))
            connection.ask(RouterCalls.stage, name, _embedded(events, embedding))
        else:
            switched = connection.switch_model(name)


def _embedded(events: Events, embedding: Embedding) -> Events:
    """A memory without words keeps no vector: the old one means nothing to the new model."""
    drafts: list[Draft] = [{"text": str(text, "utf-8")} for text in events.text.values()]
    embedding.fill([draft for draft in drafts if draft["text"].strip()])
    vectors = [draft.get("vector", np.zeros(0, "<f4")) for draft in drafts]
    head = events.editable().head
    head["passages"] = list(map(len, vectors))
    return Events(head, events.labels, events.text, Ragged.of([each.tobytes() for each in vectors])).sealed()
