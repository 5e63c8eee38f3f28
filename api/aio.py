"""A store for asyncio: each call is `Store`'s own, on a thread."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial, wraps
from inspect import isawaitable
from itertools import islice
from pathlib import Path
from typing import Any, Concatenate, Self

from longhold import opening, reembedding, restoring
from longhold.cancelling import Cancellation
from longhold.domain.consolidation.report import Consolidation
from longhold.domain.model.memory import Memory
from longhold.store import Store

_AT_ONCE = 256
_LAST_BATCH_SECONDS = 5.0  # a store that hangs must not hold up a cancellation for long
_POLL_SECONDS = 0.005


@cache
def _threads() -> ThreadPoolExecutor:
    """Not the loop's own few threads: calls that wait for a store must not hold up its name lookups."""
    return ThreadPoolExecutor(64, "longhold")


os.register_at_fork(after_in_child=_threads.cache_clear)  # the pool would wait for threads that are gone


async def in_thread[**P, T](function: Callable[P, T], /, *arguments: P.args, **options: P.kwargs) -> T:
    call, cancellation = partial(function, *arguments, **options), Cancellation()
    loop = asyncio.get_running_loop()
    try:
        return await loop.run_in_executor(_threads(), copy_context().run, partial(cancellation.run, call))
    except asyncio.CancelledError:
        cancellation.is_asked = True
        # A batch that is on its way lands before the caller goes on, and perhaps cleans up.
        deadline = loop.time() + _LAST_BATCH_SECONDS
        while cancellation.writing.locked() and loop.time() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        raise


def _awaited[**P, T](
    method: Callable[Concatenate[Store, P], T],
) -> Callable[Concatenate[AsyncStore, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: AsyncStore, /, *arguments: P.args, **options: P.kwargs) -> T:
        return await in_thread(method, self.blocking, *arguments, **options)

    return call


def _iterated[**P](
    method: Callable[Concatenate[Store, P], Any],
) -> Callable[Concatenate[AsyncStore, P], AsyncIterator[Memory]]:
    @wraps(method)
    async def call(self: AsyncStore, /, *arguments: P.args, **options: P.kwargs) -> AsyncIterator[Memory]:
        found = await in_thread(method, self.blocking, *arguments, **options)
        while some := await in_thread(lambda: list(islice(found, _AT_ONCE))):
            for each in some:
                yield each

    return call


class AsyncStore:
    """A cancelled bulk call stops between two batches. A single write that has begun may still land."""

    def __init__(self, store: Store) -> None:
        self.blocking = store

    @property
    def path(self) -> Path:
        return self.blocking.path

    # mypy objects that `self=` could be among the fields of these.
    remember = _awaited(Store.remember)  # type: ignore[arg-type]
    update = _awaited(Store.update)  # type: ignore[arg-type]
    remember_messages = _awaited(Store.remember_messages)  # type: ignore[arg-type]
    remember_many = _awaited(Store.remember_many)
    load = _awaited(Store.load)
    reinforce = _awaited(Store.reinforce)
    forget = _awaited(Store.forget)
    forget_all = _awaited(Store.forget_all)
    recall = _awaited(Store.recall)
    recall_many = _awaited(Store.recall_many)
    context = _awaited(Store.context)
    similar = _awaited(Store.similar)
    get = _awaited(Store.get)
    browse = _iterated(Store.browse)
    count = _awaited(Store.count)
    namespaces = _awaited(Store.namespaces)
    history = _awaited(Store.history)
    inspect = _awaited(Store.inspect)
    status = _awaited(Store.status)
    conflicts = _awaited(Store.conflicts)
    sync = _awaited(Store.sync)
    verify = _awaited(Store.verify)
    compact = _awaited(Store.compact)
    attach = _awaited(Store.attach)
    detach = _awaited(Store.detach)
    unload = _awaited(Store.unload)
    converge = _awaited(Store.converge)
    import_file = _awaited(Store.import_file)
    export_file = _awaited(Store.export_file)
    shutdown = _awaited(Store.shutdown)
    close = _awaited(Store.close)

    async def consolidate(self, llm: Callable[[str], str | Awaitable[str]], **options: Any) -> Consolidation:
        """As `Store.consolidate`. An async `llm` runs on this loop, and is cancelled with the call."""
        loop = asyncio.get_running_loop()
        ended = loop.create_future()

        async def until_ended(reply: Awaitable[str]) -> str:
            task = asyncio.ensure_future(reply)
            ended.add_done_callback(lambda _: task.cancel())  # also if the call has ended already
            return await task

        def ask(prompt: str) -> str:
            if not isawaitable(reply := llm(prompt)):
                return reply
            return asyncio.run_coroutine_threadsafe(until_ended(reply), loop).result()

        try:
            return await in_thread(self.blocking.consolidate, ask if callable(llm) else llm, **options)
        finally:
            ended.set_result(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _opening[**P](function: Callable[P, Store]) -> Callable[P, Coroutine[Any, Any, AsyncStore]]:
    @wraps(function)
    async def call(*arguments: P.args, **options: P.kwargs) -> AsyncStore:
        return AsyncStore(await in_thread(function, *arguments, **options))

    return call


open = _opening(opening.open)
restore = _opening(restoring.restore)
reembed = _opening(reembedding.reembed)
