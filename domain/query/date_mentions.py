"""Finds where a question mentions a date, and tells a date from the names and numbers that look like one."""

import re
from functools import cache, partial

MAX_MENTIONS = 8
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
COUNTS = ("a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

# Each mention is replaced by a private-use character, which gives its number.
FIRST_MARK = 0xE000
MARK = f"[{chr(FIRST_MARK)}-{chr(FIRST_MARK + MAX_MENTIONS)}]"
BEFORE = "before|prior to|earlier than"
UNTIL = "until|till?|up to|by|no later than"
AFTER = "after|later than"
SINCE = "since|no earlier than"
TO = "to|until|till?|through|thru"

Mention = dict[str, str]  # the words of a date, by the names of the groups that matched them

_MONTH_NAME = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_MONTH = rf"(?P<month>{_MONTH_NAME})\b(?!'s)\.?"
_WEEKDAY_NAME = "|".join(WEEKDAYS)
_WEEKDAY = rf"(?P<weekday>{_WEEKDAY_NAME})\b"
_ORDINAL = r"[0-3]?\d(?:st|nd|rd|th)?\b"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_AND_YEAR = rf"(?:(?:, ?| of | ){_YEAR})"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(COUNTS)})"
_UNIT = "(?P<unit>day|week|month|year)"

# Alone, "may", "march", "June" and "2048" are as likely a verb, a person or a number. A cue must lead.
_WITHIN = r"(?:in|during|throughout|early|late|mid|(?:start|beginning|middle|end|week|weekend) of)[ -]"
_NO_TIME = "named written made sent told said given suggested recommended multiplied divided increased"
_BOUND = "".join(f"(?<!{verb} )" for verb in _NO_TIME.split()) + f"(?:{BEFORE}|{UNTIL}|{AFTER}|{SINCE}) "
_RANGE = rf"(?:between|from) (?:the )?(?:{MARK}|{_MONTH_NAME}|{_WEEKDAY_NAME}|(?:19|20)\d\d) (?:and|{TO}) "
# Those two cues also lead to people and amounts, as in "after June left", so what follows counts too.
_NO_PERSON = (
    r"(?=$|[^\w ]| \W|(?<=\.) | (?:and|but|or|so|to|in|at|on|onwards?|for|with|about|before|after|until|till"
    r"|through|what|when|where|which|who|how|did|do|have|i|we|you|he|she|they|my|our|the|this|last)\b)"
)
_NO_AMOUNT = (
    r"(?![.,]\d|%| (?!(?:was|has|does|is|as|this|his|onwards)\b)"
    r"(?:[a-z]*s|[kmgt]i?b|[kmg]?hz|[kcm]?m|k?g|px|rpm|usd|eur|feet|people)\b)"
)
_ALONE = (rf"{_MONTH}{_NO_PERSON}", rf"{_YEAR}{_NO_AMOUNT}", _WEEKDAY)

# The first form to match a piece of text takes it. Its cue stays in the text.
_FORMS = (
    rf"{_YEAR}[-/](?P<month>[01]\d)(?:[-/](?P<day>[0-3]\d))?(?!\d)",
    rf"{_DAY} (?:of )?{_MONTH}{_AND_YEAR}",
    rf"{_MONTH} (?:the )?{_DAY}{_AND_YEAR}?",
    rf"{_DAY} (?:of )?{_MONTH}(?<!may)",
    rf"(?P<cue>(?:on|the|of|between|from) |{_BOUND}|{_RANGE}){_DAY} (?:of )?{_MONTH}",
    rf"{_MONTH}{_AND_YEAR}",
    rf"{_MONTH} (?:of )?(?P<of_year>last|this) year\b",
    rf"(?P<which>last|this) (?!may ){_MONTH}",
    rf"(?P<which>last) {_MONTH}",
    rf"(?P<cue>{_WITHIN}){_MONTH}",
    rf"(?P<cue>{_WITHIN}|(?:of|year|spring|summer|autumn|fall|winter) ){_YEAR}",
    r"(?P<recent>day before yesterday|yesterday|last night)\b",
    r"(?P<recent>today|tonight|this (?:morning|afternoon|evening))\b",
    rf"{_COUNT} {_UNIT}s? ago\b",
    rf"(?P<within>last|past) {_COUNT} {_UNIT}s?\b(?! of)",
    rf"(?P<within>the last|past) {_UNIT}\b(?! of| (?:before|after) {MARK})",
    r"(?P<unit>weekend|week|month|year) (?P<which>before last)\b(?! (?:week|month|year|\w+day))",
    r"(?P<which>last|this) (?P<unit>weekend|week|month|year)\b(?! of| before)",
    rf"(?:last|on) {_WEEKDAY}(?!,? ?{MARK}| before| after)",
    *(rf"(?P<cue>{_RANGE}){alone}" for alone in (*_ALONE, r"(?P<recent>now)\b")),
    *(rf"(?P<cue>(?:between|from) ){alone}(?= (?:and|{TO}) (?:the )?{MARK})" for alone in _ALONE),
    *(rf"(?P<cue>{_BOUND}){alone}(?!,? {MARK})" for alone in _ALONE),
    rf"(?P<cue>from ){_YEAR}{_NO_AMOUNT}(?! to \d)",
    rf"(?P<cue>from ){_MONTH}(?= on(?:wards?\b|$|[^\w ]))",
)
# A range that names its month once is spelt out, so that each end is a date.
_OPENS = r"(?:(?:between|from) (?:the )?|(?<![\w-])(?=\w+(?: \w+)?-))"
_JOINS = rf"(?: (?:and|{TO}) (?:the )?| ?- ?)"
_SHORT_RANGES = (
    (rf"{_OPENS}({_ORDINAL}){_JOINS}({_ORDINAL}) (?:of )?({_MONTH_NAME})\b", r"from \3 \1 to \3 \2"),
    (
        rf"{_OPENS}({_MONTH_NAME}) ({_ORDINAL}){_JOINS}({_ORDINAL})(?! (?:of )?(?:{_MONTH_NAME})\b)",
        r"from \1 \2 to \1 \3",
    ),
    (
        rf"\b(?:in|during|from|between) (\d{{4}}|{_MONTH_NAME}) ?- ?(\d{{4}}|{_MONTH_NAME})\b",
        r"from \1 to \2",
    ),
)
_PLAIN = str.maketrans(
    {"\u2019": "'", "\u2013": "-"} | {chr(FIRST_MARK + at): "?" for at in range(MAX_MENTIONS + 1)}
)
# Most questions name no time, and this tells so in one pass.
_HINT = re.compile(rf"\d|day|night|week|month|year|\b(?:{_MONTH_NAME})\b")


def find_mentions(question: str) -> tuple[str, list[Mention]]:
    """The question in lower case with a mark in place of each date, and what each mark stands for."""
    text = " ".join(question.lower().split())
    mentions: list[Mention] = []
    if _HINT.search(text):
        text = text.translate(_PLAIN)
        for short, spelt_out in _SHORT_RANGES:
            text = _compiled(short).sub(spelt_out, text)
        for form in _FORMS:
            text = _compiled(form).sub(partial(_mark, mentions), text)
    return text, mentions


def _mark(mentions: list[Mention], match: re.Match[str]) -> str:
    if len(mentions) == MAX_MENTIONS:
        return match[0]
    said = {name: value for name, value in match.groupdict().items() if value}
    mentions.append(said)
    return said.pop("cue", "") + chr(FIRST_MARK + len(mentions) - 1)


@cache
def _compiled(form: str) -> re.Pattern[str]:
    """Compiled at first use, as most processes that import this never read a date."""
    return re.compile(rf"\b{form}", re.ASCII)
