"""Matters in which one state takes the place of another, such as where someone lives.

"I live in Chicago" and "We moved to Austin" are far apart for a model, but both are near the first of these.
"""

from typing import NamedTuple

import numpy as np

from longhold.domain.context.scale import Scale, units
from longhold.domain.ragged import Array

_SOFTNESS = 0.13  # on the `Scale`: a matter that is this much further off counts a third as much
_CHANGE = 0.25  # a text that says "now" or "switched" needs this much less likeness
_NO_MATTER = 0.66  # a text that is not this near to any is mostly about none

MATTERS = (
    "lives in London; moved to Denver; is based in Mumbai",
    "rents an apartment; bought a house; moved in with roommates",
    "works as a teacher; is an engineer; new job as a nurse; got promoted",
    "works at Google; joined a company; employer; was fired, retired or unemployed",
    "works remotely; in the office; part time; night shifts; on leave",
    "reports to a manager; the boss; team lead; is in charge",
    "is on the marketing team; transferred to another department; works on a project",
    "earns a salary; pay raise; income per year",
    "studies at university; is a student; graduated with a degree",
    "goes to school; is in third grade; started kindergarten",
    "drives a Toyota; bought a new car, a Ford truck or a BMW",
    "commutes by bus; takes the subway; walks or bikes to work",
    "has an iPhone; new phone is an Android Pixel",
    "laptop is a MacBook; new computer, a Lenovo PC",
    "runs Linux; operating system is Windows or macOS",
    "code editor is Emacs; IDE is IntelliJ or Visual Studio Code",
    "programs in Java; codes in Go, Python or C++",
    "built with Django; framework is React or Vue",
    "database is PostgreSQL; data stored in MongoDB or SQLite",
    "hosted on Azure; deployed to Google Cloud; servers run on Kubernetes",
    "CI pipeline; builds and tests run on CircleCI or GitLab",
    "team uses Slack; tasks and notes are in Trello or Notion; switched app",
    "is single; has a girlfriend or boyfriend; got married; divorced; split up",
    "has no children; is expecting a baby; has two kids",
    "has a dog; adopted a cat; the pet died",
    "is vegetarian or vegan; eats meat; on a low-carb diet",
    "favourite food is pizza; loves sushi; favourite restaurant",
    "drinks coffee; switched to tea; decaf latte",
    "drinks beer; gave up alcohol; is sober",
    "is a smoker; stopped smoking; vapes",
    "is allergic to peanuts; has an intolerance",
    "takes medication; prescribed metformin; dose of 20 mg",
    "was diagnosed with diabetes; is injured; has recovered",
    "sees a doctor; new dentist or therapist",
    "weighs 160 pounds; lost weight",
    "is 28 years old; turned 40",
    "has short blond hair; grew a beard; shaved",
    "goes running; lifts weights at the gym; took up swimming for exercise",
    "plays football; plays basketball or golf; is a fan of a sports team",
    "plays the piano; is learning an instrument",
    "listens to rock music; favourite singer or band",
    "is reading a novel; favourite book or author",
    "is watching a TV series; favourite movie; streams on Hulu",
    "plays video games; Minecraft on PlayStation or Xbox",
    "hobby is painting; took up pottery in spare time",
    "speaks English; is learning Spanish or Japanese",
    "favourite colour is blue; is painted red",
    "gets up at 7 am; goes to bed late; sleeps; is a night owl",
    "the meeting is on Monday at 2 pm; appointment was rescheduled",
    "the deadline is June 1; release date was postponed",
    "is planning a trip to Italy; holiday; flight and hotel booked",
    "name is Alex; call me by my nickname; pronouns",
    "email address; phone number; contact by text",
    "is on the free plan; premium subscription; cancelled membership",
    "bank account at Barclays; pays by card or PayPal",
    "the budget is $500; price went up; costs per month",
    "provider is Verizon; changed supplier or insurer",
    "prefers concise answers; wants detailed explanations; tone of replies",
    "time zone is UTC or CET",
    "is Catholic; became an atheist; votes for a party",
)


class Matters(NamedTuple):
    """Where the `MATTERS` lie for one model."""

    scale: Scale
    directions: Array

    @classmethod
    def of(cls, scale: Scale, vectors: Array) -> Matters:
        return cls(scale, units(units(vectors) - units(vectors).mean(axis=0)))

    def likeness(self, new: Array, old: Array) -> Array:
        """Of statements, row by row: their closeness on the `Scale`, and up to 1 for sharing a matter."""
        new, old = self.scale.centred(new), self.scale.centred(old)
        shared = np.sqrt(self._shares(new) * self._shares(old)).sum(axis=-1)
        likeness: Array = np.vecdot(new, old) / self.scale.related + shared
        return likeness

    def widened(self, vector: Array) -> Array:
        """A vector between a statement and its matter, which finds the other states of that matter."""
        centred = self.scale.centred(vector)
        between = units(centred / 2 + self._shares(centred) @ self.directions)
        return units(
            self.scale.statement_centre + between * np.linalg.norm(vector - self.scale.statement_centre)
        )

    def _shares(self, centred: Array) -> Array:
        closeness = centred @ self.directions.T / self.scale.related
        odds = np.exp((closeness - _NO_MATTER) / _SOFTNESS)
        shares: Array = odds / (1 + odds.sum(axis=-1, keepdims=True))
        return shares


def least_likeness(among: float, tells_a_change: bool) -> float:
    """What a memory needs to be named. The more there are, the likelier one is alike by chance."""
    least = float(np.interp(np.log(max(among, 1)), np.log([3, 60, 200]), [0.86, 1.3, 1.38]))
    return least - _CHANGE * tells_a_change
