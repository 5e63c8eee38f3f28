"""The `longhold` command. Its modules import the store only inside commands, so that help is quick."""

import io
import json
import os
import re
import sys
from collections.abc import Sequence

import typer

from longhold.actors.runtime.ray.presence import cluster_address
from longhold.cli import consolidation, conversations, memories, operations, serving, tokens, transfer
from longhold.cli.app import app
from longhold.cli.output import note
from longhold.domain.config.urls import without_secrets
from longhold.domain.errors import LongholdError

__all__ = [
    "consolidation",
    "conversations",
    "main",
    "memories",
    "operations",
    "serving",
    "tokens",
    "transfer",
]  # importing them adds their commands

_HIDDEN = "LONGHOLD_ARGUMENTS"
_URL_START = r"[\w+.-]+://"


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits with 1 for a failure, 2 for wrong usage and 130 when interrupted."""
    arguments = _own_arguments() if arguments is None else list(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may lack a memory's letters
    try:
        code = app(arguments or ["--help"], prog_name="longhold", standalone_mode=False)
        sys.stdout.flush()
        return int(code or 0)
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except typer.TyperException as error:
        advice = " (see --help)" if error.exit_code == 2 else ""
        message, code = error.format_message() + advice, error.exit_code
    except LongholdError as error:
        message, code = str(error).replace("partial=True", "--partial"), 1
    except Exception as error:
        if os.environ.get("LONGHOLD_TRACEBACK"):
            raise
        message, code = f"{type(error).__name__}: {error} (LONGHOLD_TRACEBACK=1 shows where)", 1
    note("longhold: " + " ".join(_without_passwords(message, arguments).split("\n")))
    return int(code)


def _own_arguments() -> list[str]:
    """Ray keeps a driver's command line, where no `forget` reaches. So it starts again without one."""
    if hidden := os.environ.pop(_HIDDEN, None):
        return list(json.loads(hidden))
    if cluster_address():
        program = "import sys; from longhold.cli import main; sys.exit(main())"
        os.environ[_HIDDEN] = json.dumps(sys.argv[1:], ensure_ascii=False)
        os.execv(sys.executable, [sys.executable, "-P", "-c", program])
    return sys.argv[1:]


def _without_passwords(message: str, arguments: list[str]) -> str:
    """A usage error quotes the arguments, and a library's error may quote a URL."""
    for url in (found for each in arguments for found in re.findall(_URL_START + ".*", each, re.DOTALL)):
        message = message.replace(url, without_secrets(url))
    return re.sub(_URL_START + r"\S+", lambda found: without_secrets(found[0]), message)
