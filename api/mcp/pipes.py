"""Standard input and output on the event loop. The SDK's own take three trips to a thread for each call."""

import asyncio
import os
import stat
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from anyio import wait_writable

_LONGEST_MESSAGE = 1 << 30


def _are_pipes() -> bool:
    """Files and terminals cannot be read on the loop, nor can one socket that serves both ways."""
    ends = os.fstat(0), os.fstat(1)
    is_shared = any(os.path.samestat(ends[1], other) for other in (ends[0], os.fstat(2)))
    return not is_shared and all(stat.S_ISFIFO(end.st_mode) or stat.S_ISSOCK(end.st_mode) for end in ends)


def streams() -> tuple[Any, ...]:
    """For the SDK's `stdio_server`. None, so that it makes its own, unless a client's pipes are there."""
    if not _are_pipes():
        return ()
    with Path(os.devnull).open("rb") as nothing:
        return _lines(_take(0, nothing.fileno())), _Output(_take(1, 2))


async def _lines(descriptor: int) -> AsyncIterator[str]:
    reader, pipe = asyncio.StreamReader(_LONGEST_MESSAGE), os.fdopen(descriptor, "rb", 0)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
    async for line in reader:
        yield line.decode(errors="replace")


class _Output:
    def __init__(self, descriptor: int) -> None:
        self._pipe = descriptor
        os.set_blocking(self._pipe, False)

    async def write(self, text: str) -> None:
        left = memoryview(text.encode())
        while left:
            try:
                left = left[os.write(self._pipe, left) :]
            except BlockingIOError:
                await wait_writable(self._pipe)

    async def flush(self) -> None:
        """Nothing is held back."""


def _take(descriptor: int, stand_in: int) -> int:
    """Moves the protocol out of reach of libraries that print and of child processes."""
    private = os.dup(descriptor)
    os.dup2(stand_in, descriptor)
    return private
