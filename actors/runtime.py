"""What the store needs from whatever runs its actors. An actor is an object of a plain class."""

import copyreg
import importlib
import io
import os
import pickle
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from longhold.domain.errors import LongholdError

BEAT_SECONDS = 1.0


class Gone(Exception):
    """The actor has died or is stopping. The call may have run, so only repeat it if that is harmless."""


class Repairing(Gone):
    """The actor has found damage, and has told the router to start again. No other actor would do better."""


class Plan(NamedTuple):
    """How to start an actor. The class goes by name, so that only the actor imports it."""

    name: str
    kind: str  # module:class
    arguments: tuple[Any, ...]
    node: str
    folder: Path  # its store's
    leads: bool = False  # it takes many calls at once and outlives its starter; else it dies with it


class Call(Protocol):
    def result(self, timeout: float | None) -> Any:
        """Raises what the method raised, or `Gone`, or `TimeoutError`, after which one may wait again."""


class Actor(Protocol):
    def submit(self, method: str, *arguments: Any, urgent: bool = False) -> Call:
        """An urgent call to a leading actor has threads of its own, so it never queues behind the others."""

    def kill(self) -> None: ...


class Hold(Protocol):
    def is_current(self) -> bool: ...
    def release(self) -> None: ...


class Runtime(Protocol):
    def join(self, folder: Path) -> None:
        """Readies a client's process for the store in this folder."""

    def is_joined(self) -> bool: ...

    def start(self, plan: Plan) -> Actor:
        """The living actor of that name, or a new one."""

    def find(self, name: str) -> Actor:
        """Raises `Gone` if there is none."""

    def hold(self, folder: Path) -> Hold: ...

    def this_node(self) -> str: ...

    def router_node(self, folder: Path) -> str:
        """Where to start the router. Never a node on which an empty store would take another's place."""

    def nodes_sharing(self, folder: Path) -> Sequence[str]:
        """For the router: its own node, then the others that see the folder that it holds."""


class Shell:
    """Holds an actor's object. Calls and answers are bytes, which Ray moves fastest."""

    def __init__(self, kind: str, arguments: bytes) -> None:
        module, _, name = kind.partition(":")
        self._object = getattr(importlib.import_module(module), name)(*pickle.loads(arguments))

    def call(self, request: bytes) -> bytes:
        try:
            return pack(True, self._run(*pickle.loads(request)))
        except (LongholdError, Gone) as error:
            return pack(False, error)
        except Exception:
            return pack(False, LongholdError(f"an actor of the store failed:\n{traceback.format_exc()}"))

    def _run(self, method: str, arguments: tuple[Any, ...]) -> Any:
        if method == "start_heartbeat":
            threading.Thread(target=_beat, args=arguments, daemon=True).start()
            return os.getpid()
        return getattr(self._object, method)(*arguments)


def _beat(runtime: Runtime, router: str, address: str) -> None:
    """Tells the router that this actor's process runs, however busy the actor is, until the actor dies."""
    with suppress(Gone):
        leader = runtime.find(router)
        while runtime.find(address):
            with suppress(Gone):  # the router may not be serving yet
                while leader.submit("ask", "heartbeat", (address,), urgent=True).result(None):
                    time.sleep(BEAT_SECONDS)
            time.sleep(BEAT_SECONDS)


def _reduce_array(array: Any) -> Any:
    """Numpy's own way takes several times as long, which shows in a small call."""
    if array.dtype.kind not in "biuf" or not array.size:
        return array.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    return np.ndarray, (array.shape, array.dtype.str, bytearray(np.ascontiguousarray(array).data))


class _Packer(pickle.Pickler):
    dispatch_table = copyreg.dispatch_table | {np.ndarray: _reduce_array}


def pack(*values: Any) -> bytes:
    _Packer(packed := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(values)
    return packed.getvalue()


def unpack_answer(answer: bytes) -> Any:
    succeeded, value = pickle.loads(answer)
    if succeeded:
        return value
    raise value
