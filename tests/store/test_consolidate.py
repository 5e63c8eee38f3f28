"""`consolidate`, with scripted models."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import stores
from scripted_llm import never, records, reply, restating, summarising
from traces import contents, places_with, texts

import longhold
from longhold import InvalidInput, aio

FACTS = {"kind": "semantic"}


def say(store, *words, **fields):
    store.remember_many({"id": word, "text": word, **fields} for word in words)


def facts(store, **options):
    return sorted(texts(store, where=FACTS, **options).values())


def test_facts_are_added_superseded_and_reinforced_once(open_store):
    store, prompts = open_store(timezone="Asia/Tokyo"), []

    def scripted(*entries):
        return lambda prompt: prompts.append(prompt) or reply(*entries)

    say(store, "I fly tomorrow", "I live in Leeds", "hello", speaker="Dana", created_at="2026-03-03T20:00")
    say(store, "zqsecret", namespace="other")
    say(store, "zqsecret fact", namespace="other", kind="semantic")
    llm = scripted(
        {"text": "Dana flies tomorrow", "sources": ["E1"]}, {"text": "Dana lives in Leeds", "sources": ["E2"]}
    )
    before = contents(store)
    tried = store.consolidate(llm, dry_run=True, instructions="Keep travel plans.")
    assert contents(store) == before and "Keep travel plans." in prompts[0]
    flight, leeds = (report := store.consolidate(llm)).added
    assert [each.text for each in tried.added] == ["Dana flies on 5 March 2026", leeds.text]
    assert (flight.text, flight.sources, flight.kind) == (tried.added[0].text, ["I fly tomorrow"], "semantic")
    assert report.episodes == 3 and store.get(flight.id) == flight
    assert store.consolidate(never) == longhold.Consolidation()

    say(store, "I moved to Ghent", "My flight is on the 5th")
    report = store.consolidate(
        scripted(
            {"text": "Dana lives in Ghent", "sources": ["E1"], "supersedes": ["F1"]},
            {"reinforces": "F2", "sources": ["E2"]},
        )
    )
    [ghent], [old], [stronger] = report.added, report.superseded, report.reinforced
    assert (old.id, old.superseded_by, ghent.sources) == (leeds.id, ghent.id, ["I moved to Ghent", leeds.id])
    assert store.get(flight.id) == stronger and (stronger.reinforcements, len(stronger.sources)) == (1, 2)
    assert facts(store) == [flight.text, ghent.text] and "zqsecret" not in "".join(prompts)
    assert report.to_dict()["added"] == [ghent.to_dict()] and store.status().unerased == 0

    store.forget(ghent.id)  # and it is not made again
    store.reinforce("hello")
    store.compact()
    stores.put_away(store)
    (store := open_store()).consolidate(never)
    store.update("hello", text="goodbye")
    assert [each.text for each in store.consolidate(restating).added] == ["fact: goodbye"]


def test_a_bad_reply_changes_nothing_and_the_others_count(store):
    say(store, *"abcde")
    half_good = reply({"text": "x", "sources": ["E1"]}, {"text": "y", "sources": ["E1"], "supersedes": "a"})
    replies = iter([restating, lambda _: half_good, lambda _: None, lambda it: restating(it)[:-3], restating])
    report = store.consolidate(lambda prompt: next(replies)(prompt), batch_size=1)
    assert [each.episodes for each in report.failures] == [["b"], ["c"], ["d"]]
    assert "supersedes names 'a'" in report.failures[0].reason and report.failures[0].reply == half_good
    assert facts(store) == ["fact: a", "fact: e"] and store.count() == 7
    with pytest.raises(ZeroDivisionError):
        store.consolidate(lambda _: 1 / 0)
    assert store.consolidate(restating, where={"id": {"$ne": "b"}}, limit=1).added[0].text == "fact: c"
    assert store.consolidate(restating, where={}).episodes == 2
    for wrong in ({"llm": "gpt"}, {"llm": asyncio.sleep}, {"batch_size": 0}, {"limit": -1}, {"where": "x"}):
        with pytest.raises(InvalidInput):
            store.consolidate(**{"llm": never, **wrong})


def test_a_prompt_is_bounded_and_has_the_facts_that_bear_on_it(open_store):
    store, prompts = open_store(partition_capacity=32), []
    say(store, "Dana plays the cello", *(f"filler {n}" for n in range(60)), "long " * 101, **FACTS)
    long = "".join(f"{n} " for n in range(4000))
    store.remember_many([{"text": "I sold my cello"}, {"text": long}, {"text": "", "vector": [1]}])
    assert store.consolidate(lambda prompt: prompts.append(prompt) or reply()).episodes == 3
    shown = [each["text"] for each in records(prompts[0], "F")]
    assert shown[:2] == ["Dana plays the cello", "filler 59"] and max(map(len, prompts)) < 10_000
    assert "".join(each["text"] for it in prompts for each in records(it, "E")) == "I sold my cello" + long


def test_no_file_or_backend_holds_a_fact_after_its_episode_is_forgotten(on_redis, redis):
    say(store := on_redis(), "zqleeds", "b")
    store.consolidate(summarising)
    say(store, "c")
    store.consolidate(
        lambda _: reply({"text": "zqfact left zqleeds", "sources": ["E1"], "supersedes": ["F1"]})
    )
    store.sync()
    assert "redis" in places_with("zqfact left", store.path, redis)
    store.forget("zqleeds")
    store.compact()
    assert places_with("zqfact", store.path, redis) == places_with("zqleeds", store.path, redis) == []
    assert [each.text for each in store.consolidate(summarising).added] == ["zqfact b and c"]
    assert store.verify().ok


@pytest.mark.parametrize("going", ["zqnew", "zqold"])
def test_a_forget_while_the_model_answers_reaches_its_reply(going, store):
    say(store, "zqold")
    store.consolidate(restating)
    say(store, "zqnew", "kept")

    def llm(prompt):
        store.forget(going)
        shown = records(prompt, "F") + records(prompt, "E")  # it repeats all, and names only the last
        return reply({"text": ", ".join(each["text"] for each in shown), "sources": [shown[-1]["id"]]})

    report = store.consolidate(llm)
    assert [each.sources for each in report.added] == [["kept"]] and not report.failures
    store.compact()
    assert places_with(going, store.path) == []


def test_a_batch_that_keeps_changing_is_left_for_the_next_run(store):
    say(store, "a")
    [failure] = store.consolidate(lambda prompt: store.reinforce("a") and restating(prompt)).failures
    assert "changed" in failure.reason and facts(store) == []


def test_two_workers_make_each_fact_once(store, open_store):
    say(store, *map(str, range(12)))
    both_asked, first = threading.Barrier(2), threading.local()

    def llm(prompt):
        if not vars(first):
            first.asked = both_asked.wait(60)
        return restating(prompt)

    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(lambda size: open_store().consolidate(llm, batch_size=size), (2, 3)))
    assert sum(each.episodes for each in reports) == 12 and not any(each.failures for each in reports)
    assert facts(store) == sorted(f"fact: {n}" for n in range(12))
    assert store.count({"reinforcements": {"$gt": 0}}) == 0


def test_asyncio_takes_either_kind_of_model_and_cancels_it(store):
    async def use(store):
        asked, cancelled = asyncio.Event(), asyncio.Event()

        async def llm(prompt):
            if records(prompt, "F"):
                asked.set()
                try:
                    await asyncio.Future()
                finally:
                    cancelled.set()
            return restating(prompt)

        run = asyncio.create_task(store.consolidate(llm, batch_size=1))
        await asked.wait()
        run.cancel()
        await cancelled.wait()
        assert facts(store.blocking) == ["fact: a"]
        assert (await store.consolidate(restating)).episodes == 1

    say(store, "a", "b")
    asyncio.run(asyncio.wait_for(use(aio.AsyncStore(store)), 60))


def test_a_question_that_is_put_just_after_a_cancel_is_cancelled_too(store):
    async def use(store):
        loop, asked, go_on = asyncio.get_running_loop(), asyncio.Event(), threading.Event()
        answer = loop.create_future()

        def llm(_):
            loop.call_soon_threadsafe(asked.set)
            go_on.wait()
            return answer

        run = asyncio.create_task(store.consolidate(llm))
        await asked.wait()
        run.cancel()
        await asyncio.wait([run])
        go_on.set()
        await asyncio.wait([answer], timeout=60)
        assert answer.cancelled()

    say(store, "a")
    asyncio.run(use(aio.AsyncStore(store)))


def test_a_restore_knows_what_was_seen_and_an_import_knows_the_sources(store, open_store, tmp_path):
    say(store, "a", "small talk")
    store.consolidate(lambda _: reply({"text": "fact", "sources": ["E1"]}))
    store.compact()
    store.export_file(tmp_path / "all.jsonl")
    stores.put_away(store)
    with longhold.restore(tmp_path / "restored", f"parquet:{store.path}/cold") as restored:
        assert restored.consolidate(never).episodes == 0
    (copy := open_store("copy")).import_file(tmp_path / "all.jsonl")
    assert [each.sources for each in copy.consolidate(restating).added] == [["small talk"]]
