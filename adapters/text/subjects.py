"""Finds who or what a statement is about. The cues are English, but for a leading name."""

import re
from typing import NamedTuple

from longhold.adapters.text.english import STOP_WORDS

SELF = "i"  # the one who speaks, or "the user"

_KIN = """
    mother mum mom father dad parents sister brother son daughter grandmother grandma grandfather grandpa aunt
    uncle cousin niece nephew friend neighbour neighbor
""".split()  # noqa: SIM905
# What is said of one of these may well be news of the user: "my wife and I have separated".
_RELATIVES = (*_KIN, "wife", "husband", "partner", "girlfriend", "boyfriend", "roommate")
_SAME_RELATIVE = {"mum": "mother", "mom": "mother", "dad": "father", "grandma": "grandmother"}
_SAME_RELATIVE |= {"grandpa": "grandfather", "neighbour": "neighbor"}
_SUBJECT = re.compile(
    r"(?:(?i:user|assistant): )?"
    r"(?:(?:(?P<self>(?i:(?:the )?user|i|we|my|our|s?he|his|her))|(?P<name>[^\W\d_]+(?: [A-Z][a-z]+)?))"
    r"(?:(?P<ending>['\u2019]\w{1,2})|:)? )"
    rf"(?:(?P<relative>{'|'.join(_RELATIVES)})(?:['\u2019]s)? )?(?=\S)"
)
_VERB = re.compile(r"(?:\w+(?:[^s]s|ed|ly)|is|had|now|no|just|got|went|took|left|quit|sold|bought|became)\b")
_NO_NAME = re.compile(r"[A-Z]+|.*(?:s|ed|ing|ion|ment)")  # "CI", "Likes", "Production"
# After "Jonas" or "James", these show that the word is no plural and no verb.
_SINGULAR = re.compile(r"(?:is|was|has|lives|works)\b")
# One person may take another's place in a role: "Marcus is the lead".
_ROLE = re.compile(r"\b(?:(?:is|as|became)(?: now)? (?:the|our|my|their)|took over|replace[sd])\b")
_CHANGE = re.compile(
    r"\b(?:now(?:adays)?|these days|any ?more|no longer|instead|again|new|from now|at the moment|became|left"
    r"|(?:mov|relocat|switch|chang|replac|migrat|upgrad|downgrad|renam|reschedul|postpon|promot|transferr"
    r"|join|retir|resign|start|stopp|dropp|cancell?|rais|lower|increas|reduc)ed|quit|sold|bought|began"
    r"|(?:gave|given|took|taken) up|(?:up|down) to)\b",
    re.IGNORECASE,
)


class Statement(NamedTuple):
    """A text, and its subject apart from what is said of it."""

    text: str
    subject: str  # in lower case; empty if none was found
    rest: str
    is_sure: bool  # whether the subject is someone, and not only the first word


def read_statement(text: str) -> Statement:
    if not (lead := _SUBJECT.match(text)):
        return Statement(text, "", text, False)
    rest, name = text[lead.end() :], (lead["name"] or "").lower()
    if relative := lead["relative"] or (name in _RELATIVES and name):
        return Statement(text, _SAME_RELATIVE.get(relative, relative), rest, True)
    if lead["self"]:
        return Statement(text, SELF, rest, False)
    if not lead["name"][0].isupper() or name.split()[0] in STOP_WORDS:
        return Statement(text, "", text, False)
    is_name = not _NO_NAME.fullmatch(lead["name"]) or (name.endswith("s") and _SINGULAR.match(rest))
    is_sure = lead["ending"] or (_VERB.match(rest) and is_name)
    return Statement(text, name, rest, bool(is_sure))


def tells_a_change(statement: Statement) -> bool:
    return _CHANGE.search(statement.text) is not None


def comparable(new: Statement, old: Statement) -> tuple[str, str]:
    """Both without their subject, if it may be the same. A shared name makes any two texts look alike."""
    if new.subject == old.subject:
        return new.rest, old.rest
    if SELF in (new.subject, old.subject):
        first, second = (
            each.rest if each.is_sure or each.subject == SELF else each.text for each in (new, old)
        )
        return first, second
    return new.text, old.text


def are_of_others(new: Statement, old: Statement) -> bool:
    """Whether they are about two different people or things."""
    subjects = {new.subject, old.subject}
    if len(subjects) == 1 or _ROLE.search(new.rest):
        return False
    if SELF in subjects:  # the user may go by a name, and is not their own sister
        return not subjects.isdisjoint(_KIN)
    is_mentioned = new.subject in old.rest.lower() or old.subject in new.rest.lower()
    return new.is_sure and old.is_sure and not is_mentioned
