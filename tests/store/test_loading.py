"""Bulk loads on one machine. tests/cluster has those that need a cluster."""

import json
import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from longhold import EmbeddingFailed, InvalidInput, loading
from longhold.domain.config.probes import PROBE_TEXT
from longhold.domain.replication.reconciliation import BATCH_EVENTS
from longhold.loading import Loaded


def lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class Lengths:
    name = "lengths"

    def __init__(self, fails_on=None):
        self.fails_on, self.seen = fails_on, []

    def embed(self, texts):
        if self.fails_on in texts:
            raise RuntimeError("out of order")
        self.seen += texts
        return [[1, len(text)] for text in texts]


def test_files_of_each_format_load_once(store, tmp_path):
    (tmp_path / "a.csv").write_text("\ufeffBody,topic\r\nfrom a sheet,food\r\n")
    pq.write_table(pa.table({"body": ["from a table"], "id": [7]}), tmp_path / "b.parquet")
    files = [tmp_path / "a.csv", tmp_path / "b.parquet", lines(tmp_path / "c.jsonl", [{"body": "a line"}])]
    assert store.load(iter(files), text_column="body") == Loaded(3, 0)
    assert [each.text for each in store.browse()] == ["from a sheet", "from a table", "a line"]
    assert store.count({"metadata.topic": "food"}) == 1

    store.update("7", text="edited since")
    assert store.load(files, text_column="body") == Loaded(0, 3)
    assert store.get("7").text == "edited since"
    assert store.load(str(files[0]), text_column="body", namespace="other") == Loaded(1, 0)


@pytest.mark.parametrize("seed", range(3))
def test_any_part_and_then_the_whole_in_any_order_gives_each_row_once(store, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(loading, "PART_ROWS", 7)
    chance = random.Random(seed)
    rows = [{"text": chance.choice("abc"), "n": chance.choice([1, "1", 2])} for _ in range(60)]
    part = chance.sample(rows, chance.randrange(1, 60))
    store.load(lines(tmp_path / "part.jsonl", part))
    chance.shuffle(rows)
    assert store.load(lines(tmp_path / "all.jsonl", rows)) == Loaded(60 - len(part), len(part))
    stored = Counter((each.text, each.metadata["n"]) for each in store.browse())
    assert stored == Counter((row["text"], row["n"]) for row in rows)
    assert store.status().events == 60


def test_of_rows_with_one_id_the_first_counts(store, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "PART_ROWS", 2)
    file = lines(tmp_path / "a.jsonl", [{"id": "x", "text": text} for text in "abc"])
    assert store.load(file) == Loaded(1, 2)
    assert [each.text for each in store.history("x")] == ["a"]


def test_a_rerun_embeds_only_what_the_failed_run_left(open_store, tmp_path):
    texts = [f"note {number}" for number in range(1200)]
    file, embedder = lines(tmp_path / "a.jsonl", [{"text": t} for t in texts]), Lengths(fails_on="note 600")
    store = open_store(embedder=embedder)
    with pytest.raises(EmbeddingFailed, match=r"out of order.*after storing 512 records: run it again"):
        store.load(file)
    embedder.fails_on = None
    assert store.load(file) == Loaded(688, 512)
    assert [text for text in embedder.seen if text != PROBE_TEXT] == texts


def test_a_bad_row_is_named_and_reading_keeps_pace_with_storing(open_store, tmp_path):
    shown = []
    store = open_store(progress=shown.append)
    rows = [{"text": f"note {number}"} for number in range(BATCH_EVENTS + 1)]
    file = lines(tmp_path / "a.jsonl", [*rows, {"text": "bad", "importance": 7}])
    with pytest.raises(InvalidInput, match=r"a\.jsonl, line 4098: importance.*storing 4,096") as refusal:
        store.load(file)
    assert "Nothing was written" not in str(refusal.value)
    assert [each.done for each in shown if "loading" in each.task] == list(range(512, 4097, 512))
    assert store.load(lines(file, [*rows, {"text": "good"}])) == Loaded(2, BATCH_EVENTS)


def test_a_bad_source_is_refused_before_anything_is_stored(store, tmp_path):
    good = lines(tmp_path / "good.jsonl", [{"text": "a"}] * (BATCH_EVENTS + 1))
    (tmp_path / "notes.doc").touch()
    store.remember("exported")
    store.export_file(tmp_path / "export.jsonl")
    for source, cause in [
        ([good, tmp_path / "absent.csv"], "absent.csv: it is missing"),
        ([good, tmp_path / "notes.doc"], "give its format"),
        (tmp_path.glob("*.parquet"), "no file"),
        ([{"text": "a record"}], "must be a path"),
        (None, "must be a path"),
        (tmp_path / "export.jsonl", "import_file"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            store.load(source)
    assert store.count() == 1
