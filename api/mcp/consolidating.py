"""Consolidation, with the model that calls the tool as the language model. It keeps nothing between calls."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import Field

from longhold import parameters as p
from longhold.domain.errors import InvalidInput
from longhold.mcp.replies import Reply
from longhold.mcp.tools import Tools

Answers = Annotated[
    dict[str, dict[str, Any]] | None,
    Field(description='Your answer to a prompt, under its task: {"TASK": {"facts": [...]}}.'),
]
_EPISODES = 10


class Consolidating(Tools):
    def consolidate(self, answers: Answers = None, namespace: p.Namespace = None) -> Reply:
        """Turn saved conversations and events into short facts. Use it when asked to tidy the memory.

        Call it with no answers to get a prompt. Call it again with your answer, until it gives no prompt.
        """
        namespace, reply = self.access.to_write(namespace), Reply()
        while True:
            model = _Answered(answers or {})
            report = self.store().consolidate(model, namespace=namespace, limit=_EPISODES)
            if refused := [failure.reason for failure in report.failures if failure.reply]:
                raise InvalidInput(f"{refused[0]}. Mend the answer, and send it again")
            if not report.episodes:
                return reply | model.next_task()
            reply["episodes"], answers = report.episodes, None
            reply |= {name: len(getattr(report, name)) for name in ("added", "superseded", "reinforced")}


class _Answered:
    """Stands in for a language model. A task is its prompt's hash, so an answer fits no other memories."""

    def __init__(self, answers: dict[str, Any]) -> None:
        self._answers, self._open, self._was_used = answers, dict[str, str](), False

    def __call__(self, prompt: str) -> str:
        if (task := hashlib.sha256(prompt.encode()).hexdigest()[:12]) in self._answers:
            self._was_used = True
            return json.dumps(self._answers[task])
        self._open[task] = prompt
        return ""  # a bad reply, which changes nothing

    def next_task(self) -> Reply:
        if not self._open:
            return {"done": True}
        task, prompt = next(iter(self._open.items()))
        more = f'Call consolidate with answers={{"{task}": the JSON object that the prompt asks for}}.'
        if self._was_used:
            more += " This episode is long, so send the answers that you just sent along with it."
        elif self._answers:
            more += " The last answer was not used: its task is wrong, or the memories have changed."
        return {"task": task, "prompt": prompt, "more": more}
