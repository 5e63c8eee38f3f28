"""The store from asyncio."""

import asyncio
import threading

import pytest

import longhold
from longhold import aio


def test_every_call_of_a_store_can_be_awaited():
    public = {name for name in vars(longhold.Store) if not name.startswith("_")}
    assert public - set(vars(aio.AsyncStore)) == {"read_events"}


def test_calls_run_side_by_side_and_errors_arrive(in_threads, tmp_path):
    async def use():
        async with await aio.open(tmp_path, embedder=None) as store:
            await asyncio.gather(*(store.remember(f"note {n}", id=str(n)) for n in range(20)))
            await store.remember_many([{"text": "filler"}] * 600)
            assert len({memory.id async for memory in store.browse()}) == 620
            assert (await store.recall("note 7", k=1))[0].memory.id == "7"
            with pytest.raises(longhold.NotFound):
                await store.update("absent", text="x")
        with pytest.raises(longhold.Closed):
            await store.count()

    asyncio.run(use())


def test_the_loop_goes_on_while_a_call_waits_and_can_cancel_it(open_store):
    entered, released = threading.Event(), threading.Event()

    class Slow:
        name = "slow"

        def embed(self, texts):
            entered.set()
            assert released.wait(60)
            return [[1.0, 0.0]] * len(texts)

    async def use(store):
        write = asyncio.create_task(store.remember("slow"))
        while not entered.is_set():
            await asyncio.sleep(0.01)
        assert await store.count() == 0 and not write.done()
        write.cancel()
        with pytest.raises(asyncio.CancelledError):
            await write
        released.set()
        while not await store.count():
            await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(use(aio.AsyncStore(open_store(embedder=Slow()))), 60))
