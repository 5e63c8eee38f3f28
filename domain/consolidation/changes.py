"""Turns the entries of a reply into new facts, and new versions of known ones."""

from collections.abc import Iterable

from longhold.domain.consolidation.days import day_of, with_dates
from longhold.domain.consolidation.prompt import Batch
from longhold.domain.consolidation.reply import Entry
from longhold.domain.model.drafts import Draft, new_draft, reinforced
from longhold.domain.model.labels import TIERS

_SOURCES_KEPT = 100  # each version lists them all, so a fact that is often repeated stops gaining them
_CORE = TIERS.index("identity_core")


class Changes:
    """What the replies about one batch come to. A known fact gets one new version at most."""

    def __init__(self, batch: Batch, entries: Iterable[Entry], now: int) -> None:
        self._batch, self._now = batch, now
        self._known = {_wording(fact["text"]): label for label, fact in batch.facts.items()}
        self._added: dict[str, Draft] = {}  # by wording
        self._changed: dict[str, Draft] = {}  # by label
        for entry in entries:
            self._take(entry)

    @property
    def drafts(self) -> list[Draft]:
        return [*self._added.values(), *self._changed.values()]

    def _take(self, entry: Entry) -> None:
        batch = self._batch
        episodes = [batch.episodes[label] for label in entry.sources if label in batch.episodes]
        said = [(each["text"], day_of(each["created_at"], batch.zone)) for each in episodes]
        text = with_dates(entry.text, said)
        if entry.reinforces:
            for label in entry.reinforces:
                self._reinforce(label, episodes)
            return
        if repeated := self._known.get(_wording(text)):
            fact = self._reinforce(repeated, episodes)
        else:
            fact = self._added.setdefault(_wording(text), _new_fact(text, episodes, self._now))
            # A successor may repeat what it replaces, as in "moved from Leeds", and so must go with that.
            drawn_on = [batch.facts[it] for it in entry.sources + entry.supersedes if it in batch.facts]
            fact["sources"] = _with_ids(fact["sources"], episodes + drawn_on)
        for label in entry.supersedes:
            self._supersede(label, fact, max(each["created_at"] for each in episodes))

    def _reinforce(self, label: str, episodes: list[Draft]) -> Draft:
        fact = self._changed.get(label, self._batch.facts[label])
        if all(each["id"] in fact["sources"] for each in episodes):  # one that is read again is no news
            return fact
        if label not in self._changed:
            fact = self._changed[label] = reinforced(fact, self._now)
        # One that the user wrote gains no sources, since it must outlast these episodes.
        if 0 < len(fact["sources"]) < _SOURCES_KEPT:
            fact["sources"] = _with_ids(fact["sources"], episodes)
        return fact

    def _supersede(self, label: str, successor: Draft, said_at: int) -> None:
        """A model retires neither the identity core, nor a fact that is newer than its episodes."""
        old = self._changed.get(label, self._batch.facts[label])
        if old["tier"] == _CORE or old["created_at"] > said_at or old is successor:
            return
        if old["superseded_by"] is None and successor["superseded_by"] is None:
            self._changed[label] = {**old, "superseded_by": successor["id"]}


def _new_fact(text: str, episodes: list[Draft], now: int) -> Draft:
    """It has the tags and metadata that its episodes share, so that the same filters find it."""
    first = episodes[0]
    return new_draft({"text": text, "kind": "semantic"}, first["namespace"], now) | {
        "created_at": max(each["created_at"] for each in episodes),
        "expires_at": min(each["expires_at"] for each in episodes),
        "importance": max(each["importance"] for each in episodes),
        "tags": [tag for tag in first["tags"] if all(tag in each["tags"] for each in episodes)],
        "metadata": dict(
            item
            for item in first["metadata"].items()
            if all(item in it["metadata"].items() for it in episodes)
        ),
    }


def _with_ids(ids: Iterable[str], memories: list[Draft]) -> list[str]:
    return list(dict.fromkeys([*ids, *(each["id"] for each in memories)]))


def _wording(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")
