"""Runs the command line in this process. Tests get it as the fixture `run`."""

import io
import json
import shlex
import sys
from typing import NamedTuple

from longhold.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


def run(monkeypatch, capsys, line, *more, stdin=b""):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
    return Result(main([*shlex.split(line), *more]), *capsys.readouterr())
