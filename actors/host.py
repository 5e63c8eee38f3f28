"""The host: a process that runs one store's actors on threads, for all the programs of a machine.

Whoever starts it has taken the folder's lock, and hands that over. So of many programs that open a folder at
once, only one starts a host. A background host exits when its router stops. A foreground host restarts with
`exec`, and so keeps its process id and the lock.
"""

import fcntl
import gc
import json
import math
import os
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NoReturn

from longhold.actors.handshake import last_shutdown
from longhold.actors.protocols import RouterCalls, router_plan
from longhold.actors.runtime.calls import Actor
from longhold.actors.runtime.hold import idle_seconds
from longhold.actors.runtime.local.server import await_answers
from longhold.actors.runtime.local.wire import BACKGROUND_HOST
from longhold.actors.runtime.protocol import Gone
from longhold.actors.runtime.threads import NODE, ThreadRuntime
from longhold.actors.runtime.tuning import ONE_HEAP, tune_process
from longhold.adapters.forks import no_fork
from longhold.adapters.locks import is_still_at
from longhold.domain import errors
from longhold.domain.errors import LongholdError, Unavailable

_FOREGROUND = "longhold-host"
_STUCK_SECONDS = 60.0  # a killed actor that is still in its last call after this long ends the host
_LOOK_SECONDS = 5.0
_SWITCH_SECONDS = 0.0005  # how long a call waits for the GIL beside background work
_NO_HOST_ADVICE = 'a program that cannot start Python needs runtime="in-process"'
_PROGRAM = f"""import json, os, sys
if sys.argv[1] == "{BACKGROUND_HOST}" and os.fork(): os._exit(0)
sys.path[:] = json.loads(sys.argv[4])
from longhold.actors.host import main; main()"""


def start_router(runtime: ThreadRuntime, folder: Path, lock: BinaryIO) -> Actor[RouterCalls]:
    """Starts a router on threads of this process, and returns once it listens."""
    router = Actor[RouterCalls](runtime.start(router_plan(runtime, folder, NODE, lock)))
    router.submit(RouterCalls.take_folder, runtime.owns_process).result(None)
    return router


def start_in_background(folder: Path, lock: BinaryIO, timeout: float) -> None:
    """Returns once the host listens. It is no child of this process, and outlives it."""
    idle_seconds()  # a bad value is this program's error
    try:
        # A program without standard streams may have the lock in the place of one.
        with no_fork, lock, os.fdopen(fcntl.fcntl(lock, fcntl.F_DUPFD_CLOEXEC, 3), "rb", 0) as passed:
            starting = subprocess.Popen(
                _command(BACKGROUND_HOST, folder, passed.fileno()), pass_fds=[passed.fileno()],
                stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, cwd="/",
                start_new_session=True, env=_environment(),
            )  # fmt: skip
        with starting:
            said = starting.communicate(timeout=timeout)[1].decode(errors="replace").strip()
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    except OSError as error:
        raise Unavailable(
            f"cannot start a host for the store in {folder}: {error} ({_NO_HOST_ADVICE})"
        ) from error
    if BACKGROUND_HOST not in said.splitlines():
        raise _failure(said.rpartition("\n")[2])


def become_host(folder: Path, lock: BinaryIO) -> NoReturn:
    """Replaces this process with a host that stays until a signal or `shutdown()`."""
    os.set_inheritable(lock.fileno(), True)
    os.execve(sys.executable, _command(_FOREGROUND, folder, lock.fileno()), _environment())


def main() -> NoReturn:
    """The host's whole life. `_command` makes its arguments."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # the thread that started it may have blocked SIGTERM
    is_foreground, folder = sys.argv[1] == _FOREGROUND, Path(sys.argv[2])
    lock = os.fdopen(int(sys.argv[3]), "r+b", 0)  # kept, so that the lock goes last
    os.set_inheritable(lock.fileno(), False)
    with suppress(ValueError, OSError):  # each call in flight, of each program, takes a descriptor
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    tune_process(has_many_threads=True)
    sys.setswitchinterval(_SWITCH_SECONDS)
    runtime = ThreadRuntime(math.inf if is_foreground else idle_seconds(), owns_process=True)
    shutdown = last_shutdown(folder)
    try:
        router = start_router(runtime, folder, os.fdopen(os.dup(lock.fileno()), "r+b", 0))
    except (LongholdError, Gone) as error:
        sys.exit(f"{'longhold' if is_foreground else type(error).__name__}: {error}")
    if not is_foreground:
        with suppress(OSError):  # its starter has gone, but others may be using it already
            os.write(sys.stderr.fileno(), f"\n{BACKGROUND_HOST}\n".encode())
        os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # closes the pipe that its starter waits on
    gc.freeze()  # else each full collection walks the modules' objects, and holds up every call
    was_signalled = _run(runtime, router)
    await_answers(1.0)
    if is_foreground and not was_signalled and last_shutdown(folder) == shutdown:
        if is_still_at(folder / "lock", os.fstat(lock.fileno())):
            become_host(folder, lock)
        print(f"longhold: {folder} was moved or removed", file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)


def _run(runtime: ThreadRuntime, router: Actor[RouterCalls]) -> bool:
    """Waits until the router stops or an actor is stuck. Returns whether a signal stopped it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        while not runtime.retired.wait(_LOOK_SECONDS) and runtime.longest_closing() < _STUCK_SECONDS:
            pass
    except KeyboardInterrupt:
        with suppress(Gone, LongholdError, KeyboardInterrupt):  # a second signal ends it at once
            router.submit(RouterCalls.stop).result(None)
        return True
    return False


def _failure(last_words: str) -> Exception:
    """Turns the last line that a failed host printed into an error, of the same type if it is Longhold's."""
    name, _, message = last_words.partition(": ")
    if not last_words:
        return Gone("its host was killed")
    if isinstance(kind := getattr(errors, name, None), type) and issubclass(kind, LongholdError):
        return kind(message)
    return Unavailable(f"the store's host did not start: {last_words} ({_NO_HOST_ADVICE})")


def _command(mode: str, folder: Path, lock: int) -> list[str]:
    path = json.dumps([str(Path(entry).absolute()) for entry in sys.path])
    return [sys.executable or "", "-P", "-c", _PROGRAM, mode, str(folder), str(lock), path]


def _environment() -> dict[str, str]:
    return {"OMP_NUM_THREADS": "1", **ONE_HEAP, **os.environ}
