"""Typed calls to actors, and how they are pickled.

A call names a method of a Protocol, as in `actor.submit(BackendCalls.probe)`, so mypy checks its arguments
and its result.
"""

import copyreg
import importlib
import io
import os
import pickle
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, Protocol, TypeVar

import numpy as np

from longhold.actors.runtime.protocol import Endpoint, Gone, Reply
from longhold.adapters.forks import no_fork
from longhold.domain.errors import LongholdError

# No field of a request has these types, so their variance cannot be inferred.
_Callee = TypeVar("_Callee", contravariant=True)
_Result = TypeVar("_Result", covariant=True)
_urgent: set[object] = set()
BEAT_SECONDS = 1.0


class ProcessCalls(Protocol):
    """What every actor answers."""

    def pid(self) -> int:
        return os.getpid()


def urgent[T](method: T) -> T:
    """Marks a call that must not queue behind long ones, since those may be waiting for it."""
    _urgent.add(method)
    return method


class HeartbeatCalls(Protocol):
    """How an actor with a process of its own tells its router that the process still runs."""

    @urgent
    def heartbeat(self, address: str, /) -> None: ...


@dataclass(frozen=True, slots=True)
class Request(Generic[_Callee, _Result]):  # noqa: UP046
    """A call that has not been sent yet, to an actor of one Protocol."""

    method: str
    arguments: tuple[Any, ...]
    urgent: bool


def request[A, **P, T](
    method: Callable[Concatenate[A, P], T], /, *arguments: P.args, **_: P.kwargs
) -> Request[A, T]:
    """Describes a call without sending it. It takes no keywords: the Protocols have none."""
    return Request(method.__name__, arguments, method in _urgent)


class Call[T]:
    """A call that has been sent."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply

    def result(self, timeout: float | None) -> T:
        """Raises what the method raised, or `Gone`, or `TimeoutError`, after which one may wait again."""
        succeeded, value = pickle.loads(self._reply.wait(timeout))
        if not succeeded:
            raise value
        result: T = value
        return result


class Actor[A]:
    """The proxy for any actor, on any runtime."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def send[T](self, call: Request[A, T]) -> Call[T]:
        return Call(self._endpoint.send(pack(call.method, call.arguments), call.urgent))

    def submit[**P, T](
        self, method: Callable[Concatenate[A, P], T], /, *arguments: P.args, **named: P.kwargs
    ) -> Call[T]:
        return self.send(request(method, *arguments, **named))


class Shell:
    """Holds an actor's object, and turns requests into calls of its methods."""

    def __init__(self, kind: str, arguments: tuple[Any, ...]) -> None:
        module, _, name = kind.partition(":")
        with no_fork:
            make = getattr(importlib.import_module(module), name)
        self.object = make(*arguments)

    def call(self, request: bytes) -> bytes:
        try:
            return pack(True, self._run(*pickle.loads(request)))
        except Exception as error:
            return failure(error)

    def _run(self, method: str, arguments: tuple[Any, ...]) -> Any:
        return getattr(self.object, method)(*arguments)


def failure(error: Exception) -> bytes:
    """The answer that makes a caller raise this error."""
    if not isinstance(error, LongholdError | Gone):
        error = LongholdError(f"an actor of the store failed:\n{''.join(traceback.format_exception(error))}")
    return pack(False, error)


def _reduce_array(array: Any) -> Any:
    """Pickles an array of numbers. Numpy's own way takes several times as long for a small one."""
    if array.dtype.kind not in "biuf" or not array.size:
        return array.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    return np.ndarray, (array.shape, array.dtype.str, bytearray(np.ascontiguousarray(array).data))


class _Packer(pickle.Pickler):
    dispatch_table = copyreg.dispatch_table | {np.ndarray: _reduce_array}


def pack(*values: Any) -> bytes:
    _Packer(packed := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(values)
    return packed.getvalue()
