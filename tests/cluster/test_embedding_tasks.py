"""How a load paces its embedding tasks, with a stand-in for Ray. test_nodes.py has real ones."""

import json

import pytest

from longhold import loading
from longhold.actors.runtime.protocol import Gone
from longhold.actors.runtime.ray import tasks
from longhold.adapters.models import DEFAULT_MODEL, OnnxModel
from longhold.loading import Loaded


@pytest.mark.parametrize("failure", [Gone("a node lacks the model"), TimeoutError()])
def test_few_parts_are_under_way_and_a_failed_one_is_embedded_here(
    open_store, tmp_path, monkeypatch, failure
):
    sent, ahead = [], []

    class Task:
        def __init__(self, function, model, probe, texts):
            self.vectors, self.fails = function(model, probe, texts), "note 4" in texts
            sent.extend(texts)
            ahead.append(len(sent) - store.count())

        def result(self, timeout):
            if self.fails:
                raise failure
            return self.vectors

    monkeypatch.setattr(loading, "PART_ROWS", 2)
    monkeypatch.setattr(loading, "is_on_ray", lambda: True)
    monkeypatch.setattr(tasks, "cluster_cpus", lambda: 1)
    monkeypatch.setattr(tasks, "spread", Task)
    store, texts = open_store(embedder=DEFAULT_MODEL), [f"note {number}" for number in range(20)]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    with pytest.warns(UserWarning, match="in this process"):
        assert store.load(tmp_path / "a.jsonl") == Loaded(20, 0)
    assert max(ahead) == 6
    assert len(sent) == (20 if isinstance(failure, Gone) else 10), "a cluster with no CPU free is left alone"
    hits = store.recall_many(vectors=OnnxModel().embed(texts), k=1)
    assert [hit.memory.text for [hit] in hits] == texts
