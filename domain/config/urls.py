"""Backend URLs, and keeping their secrets out of files and messages."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from longhold.domain.errors import InvalidInput

_VARIABLE = re.compile(r"\$\{(\w+)\}")
# Greedy up to the last @, so that a password with an unescaped @ or / is hidden whole.
_USER_PASSWORD = re.compile(r"(?P<before>^[\w+.-]+://[^:/@]*):(?P<secret>.*)(?=@)", re.DOTALL)
_OPTION_PASSWORD = re.compile(
    r"(?P<before>[?&]\w*(?:password|secret|token)\w*)=(?P<secret>[^&]*)", re.IGNORECASE
)


def without_secrets(url: str) -> str:
    """The URL as it is saved and shown. A ${VARIABLE} is no secret, and stays."""
    url = str.__str__(url)  # an enum's member must not reach an actor
    if "://" not in url:
        return url
    url = _OPTION_PASSWORD.sub(lambda found: found[0] if _is_variable(found) else found["before"] + "=", url)
    return _USER_PASSWORD.sub(lambda found: found[0] if _is_variable(found) else found["before"], url)


def with_variables(url: str, environment: Mapping[str, str]) -> str:
    """Fills in each ${VARIABLE}. A password is escaped, so that it may hold any character."""

    def value(found: re.Match[str]) -> str:
        if found[1] not in environment:
            raise InvalidInput(
                f"the environment variable {found[1]} is not set, and a backend's URL names it"
            )
        return quote(environment[found[1]], safe="") if found.start() in passwords else environment[found[1]]

    patterns = _USER_PASSWORD, _OPTION_PASSWORD
    passwords = {
        found.start("secret") for each in patterns for found in each.finditer(url) if _is_variable(found)
    }
    return _VARIABLE.sub(value, str.__str__(url))


def _is_variable(found: re.Match[str]) -> bool:
    return bool(_VARIABLE.fullmatch(found["secret"]))
