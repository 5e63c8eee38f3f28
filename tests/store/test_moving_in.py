"""Imports of other programs' chats, memories and notes."""

import io
import json
import zipfile
from datetime import UTC, datetime
from itertools import count

import pytest
from app_exports import CHATGPT, CLAUDE, FILES, MEM0, NOTE, TRANSCRIPT, chatgpt, lines, said

import longhold
from longhold import InvalidInput, bulk, importing, moving_in
from longhold.adapters.transfer import json_values, parts, tally

NAMES = map("test {}".format, count())


class Counting:
    name = "counting"
    texts = 0

    def embed(self, texts):
        self.texts += len(texts)
        return [[1.0, len(text)] for text in texts]


MODEL = Counting()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with longhold.open(tmp_path_factory.mktemp("moving"), embedder=MODEL, runtime="in-process") as store:
        yield store


class Mover:
    """Imports into a namespace of its own."""

    def __init__(self, store, folder):
        self.store, self.folder, self.namespace = store, folder, next(NAMES)

    def __call__(self, name, content=None, **options):
        if content is not None:
            (self.folder / name).parent.mkdir(exist_ok=True, parents=True)
            (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.store.import_file(self.folder / name, namespace=self.namespace, **options)

    def got(self, *fields, namespace=None):
        memories = self.store.browse(namespace=namespace or self.namespace)
        return [tuple(getattr(each, name) for name in fields) if fields else each.text for each in memories]


@pytest.fixture
def move(shared, tmp_path):
    return Mover(shared, tmp_path)


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_chatgpt(move):
    done = move(*FILES["chatgpt"])
    assert move.got("session", "speaker", "text", "created_at", "metadata") == [
        ("trip", "user", "Where is this?", at(1741000000.5), {"title": "Café"}),
        ("trip", "assistant", "In Porto. 【Note】 Go.", at(1741000060), {"title": "Café"}),
        ("trip", "user", "Thanks", at(1741000060), {"title": "Café"}),
        ("tea", "user", "Thanks", at(1742000000), {}),
    ]
    assert done.left_out == {
        "hidden messages": 2,
        "messages to or from a tool": 2,
        "messages on branches that were edited away": 1,
        "system messages": 1,
        "messages of the model's reasoning": 1,
        "messages without text": 1,
    }


def test_what_is_broken_in_an_export_costs_only_itself(move):
    circle = chatgpt("circle", said("user", "half an emoji \ud83d"), said("user", "x" * (2 << 20)))
    circle["mapping"]["root"]["parent"] = "1"
    done = move("a.json", json.dumps([{"mapping": None}, circle, None]))
    assert move.got() == ["half an emoji \ufffd"] and sorted(done.left_out.values()) == [1, 2]


def test_claude(move):
    done = move(*FILES["claude"])
    assert move.got("session", "speaker", "text", "created_at") == [
        ("food", "user", "What, for the café?", datetime(2025, 3, 1, 8, tzinfo=UTC)),
        ("food", "assistant", "Oats.\nOr rice.", datetime(2025, 3, 2, 9, tzinfo=UTC)),
    ]
    assert done.left_out == {"messages without text": 2, "attached files": 1}


def test_a_null_in_a_claude_conversation_costs_only_itself(move):
    messages = [None, {"sender": "human", "content": [None, {"type": "text", "text": "Tea"}]}]
    done = move("a.json", json.dumps([{"uuid": "a", "chat_messages": messages}]))
    assert move.got() == ["Tea"] and done.left_out == {"messages without text": 1}


def test_a_transcript_may_have_lines_that_are_no_messages(move):
    done = move("a.jsonl", lines([{"_type": "metadata", "key": "cli"}, *TRANSCRIPT, {"usage": 3}]))
    assert done.stored == 3 and done.left_out["items that are not of the format transcript"] == 2
    with pytest.raises(InvalidInput, match="line 2: it needs a role"):
        move("a.jsonl", lines([TRANSCRIPT[1], {"content": "Tea"}]))


def test_a_transcript_is_the_session_that_remember_messages_would_store(move, monkeypatch):
    monkeypatch.setattr(moving_in, "_MESSAGES_AT_ONCE", 1)
    monkeypatch.setattr(tally, "_IN_MEMORY", 1)
    move(*FILES["transcript"], session="s")
    assert move.got("speaker", "text") == [("user", "yes"), ("Ada", "Café?"), ("user", "yes")]
    assert move.store.remember_messages(TRANSCRIPT, session="s", namespace=move.namespace) == []


def test_a_transcript_is_known_when_it_has_grown_under_another_name(move):
    move(*FILES["transcript"])
    assert move("chat (1).jsonl", lines([*TRANSCRIPT, {"role": "user", "content": "yes"}])).stored == 1
    assert move("chat.jsonl", lines([TRANSCRIPT[1], {"role": "assistant", "content": "Tea?"}])).stored == 2
    assert len(set(move.got("session"))) == 2


def test_conversations_that_number_their_messages_alike_are_all_kept(move):
    chats = [
        {"id": text, "messages": [{"id": 1, "role": "user", "content": text, "timestamp": 1741000000}]}
        for text in "ab"
    ]
    assert [move("a.jsonl", lines(chats)).stored for _ in "12"] == [2, 0]
    assert move.got("session", "text", "created_at") == [(text, text, at(1741000000)) for text in "ab"]


def test_mem0_and_its_later_wordings(move):
    done = move(*FILES["mem0"])
    assert (done.namespaces, sum(done.left_out.values())) == ({"dana": 1, "7": 1}, 2)
    assert move.got("id", "tags", "created_at", "metadata", namespace="dana") == [
        ("m1", ["food"], datetime(2025, 3, 1, 9, tzinfo=UTC), {"agent_id": "cook", "sure": True})
    ]
    newer = json.dumps([MEM0["results"][0] | {"memory": "Likes tea", "updated_at": "2025-04-01T00:00:00Z"}])
    assert [move("b.json", newer).stored, move("b.json").stored, move("all.json").stored] == [1, 0, 0]
    assert move.got("text", "version", namespace="dana") == [("Likes tea", 2)]
    move.store.forget("m1", namespace="dana")
    assert move("b.json", newer.replace("tea", "milk").replace("-04-", "-05-")).stored == 0


def test_mem0_as_its_javascript_library_spells_it(move):
    item = {"id": "m", "memory": "Tea", "userId": "ada", "runId": "r", "createdAt": "2025-03-03T11:06:40Z"}
    move("a.json", json.dumps({"results": [item]}))
    assert move.got("session", "created_at", "metadata", namespace="ada") == [("r", at(1741000000), {})]
    move("a.json", json.dumps([item | {"memory": "Milk", "updatedAt": "2025-04-01T00:00:00Z"}]))
    assert move.got(namespace="ada") == ["Milk"]


def test_the_export_of_mem0s_migration_script(move):
    record = {"id": "m", "memory": "Tea", "user_id": "bo", "source_payload": {"data": "Tea"}}
    move("a.json", json.dumps({"kind": "mem0_oss_qdrant_export", "records": [record]}))
    assert move.got("text", "metadata", namespace="bo") == [("Tea", {})]


def test_headings_that_are_in_no_memory_are_reported(move):
    done = move("a.md", "# Plans\n## Call Ada\n## Trip\n### Porto\nIn May\n## Buy oats\n")
    assert done.stored == 1 and done.left_out == {"headings without text": 2}


def test_the_mcp_servers(move):
    assert move(*FILES["mcp-memory"]).left_out == {"entities without observations": 1}
    assert move.got() == ["Dana: Likes café", "Dana: Is 40", "Dana works at Acme"]
    move(*FILES["mcp-memory-service"])
    assert move.got("text", "tags", "created_at", "metadata")[:2] == [
        ("Café at 9", ["a", "b"], at(1741000000.25), {"memory_type": "note"}),
        ("Tea at 5", ["c", "d"], at(1741000060), {}),
    ]


def test_a_folder_of_notes(move, tmp_path_factory):
    files = {
        "a/people.md": NOTE,
        "b.txt": "---\nno: [yaml\n---\nTea",
        "c.md": "",
        "d.png": "",
        ".trash/e.md": "Gone",
    }
    for name, content in files.items():
        (move.folder / name).parent.mkdir(exist_ok=True)
        (move.folder / name).write_text(content)
    (outside := tmp_path_factory.mktemp("outside") / "f.md").write_text("Private")
    (move.folder / "f.md").symlink_to(outside)
    assert move("").left_out == {"other files": 1, "notes without text": 1}
    assert move.got() == [
        "people\n\nBefore any heading.",
        "Dana > Café\n\nBlack, no sugar.\n\n```sh\n# not a heading\n```",
        "Dana > Music\n\nCello.",
        "b\n\n---\nno: [yaml\n---\nTea",
    ]
    metadata = {"zip": "007", "file": "a/people.md", "headings": ["Dana", "Music"]}
    assert move.got("tags", "created_at", "metadata")[2] == (["food", "home"], at(1740960000), metadata)
    assert move("a/people.md", NOTE + "## Work\nAcme").stored == 1


@pytest.mark.parametrize("source", FILES)
def test_again_adds_nothing_and_revives_nothing_and_a_dry_run_says_so(move, monkeypatch, source):
    monkeypatch.setattr(json_values, "CHUNK", 7)
    monkeypatch.setattr(bulk, "BATCH_EVENTS", 2)
    name, content = FILES[source]
    embedded = MODEL.texts
    planned = move(name, content.replace("user_id", "app_id"), dry_run=True)
    assert (move.got(), MODEL.texts) == ([], embedded)
    done = move(name, format=source)
    assert (planned.source, planned.stored, planned.left_out) == (source, done.rows, done.left_out)
    assert sorted(planned.sample) == sorted(move.got()) and done.stored == done.rows > 1
    move.store.forget(move.got("id")[0][0], namespace=move.namespace)
    embedded = MODEL.texts
    assert move(name).stored == move(name, dry_run=True).stored == 0
    assert (len(move.got()), MODEL.texts) == (done.rows - 1, embedded)


def test_a_zip_in_numbered_parts_and_then_a_newer_one(move):
    files = {f"x/conversations-00{n}.json": json.dumps([each]) for n, each in enumerate(CHATGPT)}
    files |= {
        "x/shared_conversations.json": "[1]",
        "x/file-1.md": "upload",
        "__MACOSX/conversations.json": "?",
    }
    assert move("a.zip", zipped(files)).stored == 4
    newer = [chatgpt("tea", said("user", "Thanks"), said("assistant", "Welcome")), CHATGPT[0], CHATGPT[0]]
    stream = io.BytesIO(zipped({"conversations.json": json.dumps(newer)}))
    assert move.store.import_file(stream, namespace=move.namespace).stored == 1


def test_the_names_in_a_zip_are_only_labels(move):
    move("in/a.zip", zipped({"../out.md": "Tea"}))
    assert move.got("metadata") == [({"file": "../out.md", "headings": []},)]
    assert [each.name for each in move.folder.rglob("*.*")] == ["a.zip"]


ZIP = zipped({"conversations.json": json.dumps(CLAUDE)})
REFUSED = [
    ("a.zip", zipped({"conversations.json": " " * 10**6}), {}, "unpacks to 1,000,000 bytes, which is over"),
    ("a.zip", zipped({"a.md": "Tea"}, zipfile.ZIP_BZIP2), {}, "rare packing method"),
    ("a.zip", ZIP[:-30], {}, "damaged or cut short"),
    ("a.zip", ZIP[:90] + b"\xff" * 9 + ZIP[99:], {}, "damaged|not valid JSON|not UTF-8"),
    ("a.zip", zipped({"a/Conversations_1.zip": ZIP}), {}, "zips of their own"),
    ("a.zip", zipped({"a.png": ""}), {}, "no conversations.json"),
    ("a.json", json.dumps(CHATGPT)[:-9], {}, "line 1: not valid JSON"),
    ("a.json", json.dumps(CLAUDE), {"format": "chatgpt"}, "not of the format chatgpt"),
    ("a.json", json.dumps(CLAUDE), {"format": "json"}, "no text"),
    ("a.json", json.dumps(CLAUDE), {"skip": 1}, "skip is for tables"),
    ("a.json", json.dumps(CLAUDE).replace("2025-03-02", "soon"), {}, "item 2: created_at"),
    ("a.md", "Café".encode("cp1252"), {}, "a.md is not UTF-8"),
]


@pytest.mark.parametrize(("name", "content", "options", "cause"), REFUSED, ids=[each[-1] for each in REFUSED])
def test_a_refusal_names_the_cause(move, monkeypatch, name, content, options, cause):
    monkeypatch.setattr(parts, "_SMALL_BYTES", 10**5)
    with pytest.raises(InvalidInput, match=cause):
        move(name, content, **options)
    assert move.got() == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "text\ttags\r\nOats\tfood\r\n".encode("utf-16")),
        ("a.json", '{"memories": [{"text": "Oats", "tags": ["food"]}]}'),
        ("a.jsonl", '{"results": [1], "role": "cook", "content": "", "Text": "Oats", "tags": ["food"]}'),
    ],
)
def test_tables_stay_tables(move, name, content):
    assert move(name, content).source is None and move.got("text", "tags") == [("Oats", ["food"])]


@pytest.mark.parametrize("source", ["chatgpt", "mem0"])
def test_the_caller_may_refuse_a_namespace(move, source):
    def refuse(namespace):
        raise PermissionError(namespace)

    with pytest.raises(PermissionError, match="dana" if source == "mem0" else move.namespace):
        move(*FILES[source], check_namespace=refuse)
    assert move.got() == []


def test_progress_is_in_bytes(move, monkeypatch):
    monkeypatch.setattr(importing, "_SECONDS_A_STEP", -1)
    monkeypatch.setattr(move.store._connection, "show", (steps := []).append)
    move("a.md", "# A\nb\n" * 20_000, dry_run=True)
    assert steps[-1] is None and 0 < steps[0].done < steps[-2].done == steps[-2].total == 120_000


def test_the_command(run, tmp_path):
    for number, each in enumerate(CHATGPT):
        (tmp_path / f"conversations-00{number}.json").write_text(json.dumps([each]))
    shown = run("import", "conversations-000.json", "conversations-001.json", "--dry-run").out
    assert "Would store 4 of 4" in shown and "system messages: 1" in shown and "Where is this?" in shown
    assert not (tmp_path / "store").exists()


def test_an_export_without_vectors_is_embedded_anew(move, open_store):
    move(*FILES["claude"])
    copy = open_store(embedder=MODEL)
    for file in (move.folder / "a.jsonl", move.folder / "a.parquet"):
        move.store.export_file(file, namespace=move.namespace, vectors=False)
        assert b"vectors" not in file.read_bytes()
        planned = copy.import_file(file, dry_run=True).stored
        assert copy.import_file(file).stored == planned == (2 if file.suffix == ".jsonl" else 0)
    assert list(copy.browse(namespace=move.namespace)) == list(move.store.browse(namespace=move.namespace))
    assert all(each.vector is not None for each in copy.browse(namespace=move.namespace))
