"""Reads AWS's settings on this machine. Left to find a region, the client may ask a metadata address."""

import configparser
import os

from longhold.domain.errors import Unavailable

_DEFAULT_REGION = "us-east-1"
_FILES = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}


def variable(*names: str) -> str | None:
    """The first of these environment variables that is set."""
    return next(filter(None, map(os.environ.get, names)), None)


def configured_region() -> str:
    """From the environment, or else from the profile in AWS's two files."""
    if region := variable("AWS_REGION", "AWS_DEFAULT_REGION"):
        return region
    profile = variable("AWS_PROFILE", "AWS_DEFAULT_PROFILE") or "default"
    regions = (_region_in(variable(name) or path, profile) for name, path in _FILES.items())
    return next(filter(None, regions), _DEFAULT_REGION)


def _region_in(path: str, profile: str) -> str | None:
    file = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    try:
        file.read(os.path.expanduser(path), "utf-8-sig")  # noqa: PTH111
    except configparser.Error, UnicodeError:  # the message may quote a key
        raise Unavailable(f"{path} cannot be read: mend it, or give ?region= in the URL") from None
    for section in file.sections():
        name = section.strip().removeprefix("profile ").strip(" \"'")
        if name == profile and (region := file[section].get("region")):
            return region.strip("\"'")
    return None
