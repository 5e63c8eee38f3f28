"""Takes a store's folder: asks an idle holder to leave, and says why when the holder stays."""

import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from longhold.actors.protocols import RouterCalls
from longhold.actors.runtime.calls import Actor
from longhold.actors.runtime.hold import Notice, holder, lock_folder, wanted_file
from longhold.actors.runtime.local.link import Link
from longhold.actors.runtime.protocol import Gone
from longhold.actors.runtime.software import this_software
from longhold.adapters.files import make_folder
from longhold.adapters.locks import try_lock
from longhold.domain.errors import Held, WriteFailed

_CLAIM = "run/claim"  # locked by the process that is to get the folder next
_PATIENCE_SECONDS = 5.0  # for a holder that cannot be used to let go
_START_SECONDS = 30.0  # for a process that has the lock to post its notice
_POLL_SECONDS = 0.01


def take_folder(folder: Path) -> BinaryIO:
    """Returns the folder's lock, for a host in the foreground. Raises `Held` if the holder stays.

    A background host is stopped even if it is in use, since clients start one whenever a service restarts.
    """
    advice = "stop the programs that have it open, or shut it down"
    with Takeover(folder, _START_SECONDS, advice) as takeover:
        while not (lock := takeover.try_lock(may_create=True)):
            is_leaving = False
            with suppress(Gone, TimeoutError):
                greeting = (link := Link(folder, _PATIENCE_SECONDS)).greeting
                is_leaving = greeting.gives_way
                if greeting.is_background_host and greeting.is_understood and takeover.claim():
                    is_leaving = True
                    Actor[RouterCalls](link.find("")).submit(RouterCalls.stop).result(_START_SECONDS)
            takeover.wait_for(holder(folder), is_leaving)
    return lock


class Takeover:
    """One program's wait for a folder. `advice` ends the error that it raises if the holder stays."""

    def __init__(self, folder: Path, timeout: float, advice: str) -> None:
        self._folder, self._timeout, self._advice = folder, timeout, advice
        self._notice: Notice | None = None
        self._claim: BinaryIO | None = None
        self._since, self._has_asked, self._is_leaving = time.monotonic(), False, False

    def __enter__(self) -> Takeover:
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_asked:
            wanted_file(self._folder).unlink(missing_ok=True)
        if self._claim:
            self._claim.close()

    def claim(self) -> bool:
        """Keeps other programs from taking the folder before this one. False if another has done so."""
        self._claim = self._claim or try_lock(self._folder / _CLAIM)
        return bool(self._claim)

    def try_lock(self, may_create: bool) -> BinaryIO | None:
        """Returns the folder's lock, or None if another process has it or has claimed it."""
        try:
            if may_create:
                make_folder(self._folder)
        except OSError as error:
            raise WriteFailed(f"cannot open a store in {self._folder}: {error}") from error
        return None if self._is_claimed_by_another() else lock_folder(self._folder)

    def wait_for(self, notice: Notice | None, is_leaving: bool) -> None:
        """Asks the holder to leave, and pauses briefly. A holder that has agreed gets the whole timeout."""
        if notice != self._notice:
            self._notice, self._since, self._is_leaving = notice, time.monotonic(), False
        self._is_leaving |= is_leaving  # it closes its socket before its notice, and then cannot say so again
        patience = self._timeout if self._is_leaving else _PATIENCE_SECONDS if notice else _START_SECONDS
        if time.monotonic() - self._since > min(patience, max(self._timeout, _PATIENCE_SECONDS)):
            raise self._refusal()
        if notice:
            self._has_asked = True
            with suppress(OSError):
                wanted_file(self._folder).touch(0o600)  # again each time: another asker may have given up
        time.sleep(_POLL_SECONDS)

    def _is_claimed_by_another(self) -> bool:
        with suppress(OSError):
            if not self._claim and (self._folder / _CLAIM).exists():
                if not (free := try_lock(self._folder / _CLAIM)):
                    return True
                free.close()
        return False

    def _refusal(self) -> Held:
        store, notice = f"the store in {self._folder}", self._notice
        if notice is None:
            return Held(f"{store} is locked by another process")
        if notice.software != this_software():
            return other_version(self._folder, notice.software)
        return Held(f"{store} is in use by process {notice.pid} on {notice.machine}: {self._advice}")


def other_version(folder: Path, theirs: str) -> Held:
    return Held(
        f"the store in {folder} is running on {theirs}, and this program on {this_software()}: "
        "use the same version here, or stop the programs that have it open and any `longhold host`"
    )
