"""Recalls by vector that wait for one another go to the store together, which costs half as much."""

import asyncio
from functools import partial
from typing import Any

from pydantic_core import to_json

from longhold.domain.errors import InvalidInput
from longhold.http.calls import replies
from longhold.http.service import Service

_MOST_HITS = 50  # of one that may be batched
_Waiting = list[tuple[list[float], asyncio.Future[replies.Hits]]]


class VectorRecalls:
    """Only those with the same namespace and options share a batch. None waits for a batch to fill."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._waiting: dict[bytes, _Waiting] = {}  # by options, while a batch with them runs
        self._tasks = set[asyncio.Task[None]]()

    @staticmethod
    def takes(given: dict[str, Any]) -> bool:
        return bool(given.get("vector")) and "query" not in given and given.get("k", 0) <= _MOST_HITS

    async def recall(self, vector: list[float], **options: Any) -> replies.Hits:
        if (key := to_json(options)) not in self._waiting:
            self._waiting[key] = []
            self._tasks.add(task := asyncio.create_task(self._drain(key, options)))
            task.add_done_callback(self._tasks.discard)
        reply: asyncio.Future[replies.Hits] = asyncio.Future()
        self._waiting[key].append((vector, reply))
        return await reply

    async def _drain(self, key: bytes, options: dict[str, Any]) -> None:
        try:
            while batch := self._waiting[key]:
                self._waiting[key] = []
                await self._answer(batch, options)
        finally:
            del self._waiting[key]

    async def _answer(self, batch: _Waiting, options: dict[str, Any]) -> None:
        try:
            found = await self._service.in_thread(partial(self._search, [it for it, _ in batch], options))
        except Exception as error:
            for vector, reply in batch:
                if isinstance(error, InvalidInput) and len(batch) > 1:  # a bad vector fails only its own
                    await self._answer([(vector, reply)], options)
                elif not reply.cancelled():
                    reply.set_exception(error)
        else:
            for (_, reply), hits in zip(batch, found, strict=True):
                if not reply.cancelled():
                    reply.set_result(hits)

    def _search(self, vectors: list[list[float]], options: dict[str, Any]) -> list[replies.Hits]:
        found = self._service.handle().recall_many(vectors=vectors, **options)
        return [{"hits": replies.hits(hits)} for hits in found]
