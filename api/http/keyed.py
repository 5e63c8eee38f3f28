"""Writes that take effect once for a key, however often and from whichever process they are sent."""

import hashlib
from itertools import count
from typing import Any

from longhold.actors.client.connection import Connection
from longhold.actors.protocols import RouterCalls
from longhold.domain.errors import NotFound
from longhold.domain.history.commands import Command, Forget, Remember
from longhold.domain.history.events import Events


class KeyedConnection:
    """Stands in for a `Connection` during one call, whose commands must be the same at every try.

    Their ids come from the key and their order. The log keeps each event's command id, so it knows a repeat.
    """

    def __init__(self, connection: Connection, key: bytes) -> None:
        self._connection, self._key, self._order = connection, key, count()

    def write(self, command: Command) -> Events:
        events = self._connection.ask(RouterCalls.write, self._next_id(), command, True)
        is_stored = len(events) and not isinstance(command, Forget)
        if is_stored and not len(self._connection.ask(RouterCalls.page, events.numbers[:1])[0]):
            raise NotFound("this write took effect, and its memory has since been forgotten")
        # One that it superseded may have been erased since the first try.
        return events.where(~events.head["forgotten"]) if is_stored else events

    def write_counting(self, command: Command) -> int:
        # An import's other commands hold only what the store lacks: they differ at a retry, and are safe.
        if not isinstance(command, Remember) or command.only_new:
            return self._connection.write_counting(command)
        return self._connection.ask(RouterCalls.write_counting, self._next_id(), command, True)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def _next_id(self) -> int:
        digest = hashlib.sha256(next(self._order).to_bytes(8) + self._key).digest()
        return (int.from_bytes(digest[:8]) >> 2) + 1  # in the range of `new_command_id`


class HeldWrites:
    """Stands in for a `Connection` that only reads. It keeps the commands, for its owner to send."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.commands: list[Command] = []

    def write(self, command: Command) -> Events:
        self.commands.append(command)
        return Events.empty()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)
