"""These tests use real hosts, and real programs beside the test's own."""

import subprocess
import sys
import textwrap

import pytest
from processes import kill, lives
from psutil import NoSuchProcess, Process

import longhold


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def open_local(folder):
    handles = []

    def open(path=folder, **options):
        handles.append(longhold.open(path, **{"embedder": None, "runtime": "local", **options}))
        return handles[-1]

    yield open
    for handle in handles:
        handle.close()


@pytest.fixture
def start(tmp_path):
    """Starts Python with these arguments. It and its children end with the test."""
    started = []

    def start(*arguments, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [sys.executable, *map(str, arguments)]
        started.append(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            try:
                if process.poll() is None and lives(parent := Process(process.pid)):
                    parent.suspend()  # or it might replace a worker
                    kill([*parent.children(recursive=True), parent])
            except NoSuchProcess:
                pass


@pytest.fixture
def program(start, folder):
    """Runs source code that has `longhold` and `folder`, and returns what it printed."""

    def run(source, *arguments):
        preamble = f"import os, sys, longhold\nfolder = {str(folder)!r}\n"
        process = start("-c", preamble + textwrap.dedent(source), *arguments)
        output, errors = process.communicate(timeout=300)
        assert not process.returncode and not errors, output + errors
        return output.strip()

    return run
