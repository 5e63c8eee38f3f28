"""What all routes share: the store, the tokens, the threads, and the count of requests in hand."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from longhold.domain.errors import Closed
from longhold.handle import Handle
from longhold.http import limits
from longhold.http.errors import response_to
from longhold.http.metrics import Metrics
from longhold.http.served import ServedStore
from longhold.http.tokens import Token, Tokens

Answer = Callable[[Request, Token, Send], Awaitable[int]]  # it sends the reply, and returns its status
_SOON = {"Retry-After": "1"}


class Service:
    """Only the event loop's thread calls it."""

    def __init__(self, handle: Handle[ServedStore], tokens: Tokens) -> None:
        self.handle, self.tokens, self.metrics = handle, tokens, Metrics()
        self._threads = ThreadPoolExecutor(limits.THREADS, "longhold-http")
        self._in_hand = Counter[str]()  # by token
        self._transfers = Counter[str]()

    async def in_thread[T](self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except Closed:  # as after `longhold shutdown`: the next call opens the store again
            await asyncio.to_thread(self.handle.close)
            raise

    def token_of(self, request: Request) -> Token:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            cause = "send a token, as the header `Authorization: Bearer TOKEN`"
        elif token := self.tokens.find(secret.strip()):
            return token
        else:
            cause = "this token is unknown, expired or revoked"
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})

    @contextmanager
    def admitting(self, token: Token) -> Iterator[None]:
        yield from _place(self._in_hand, token, limits.REQUESTS_OF_A_TOKEN, limits.REQUESTS, "requests")

    @contextmanager
    def transferring(self, token: Token) -> Iterator[None]:
        yield from _place(self._transfers, token, limits.TRANSFERS_OF_A_TOKEN, limits.TRANSFERS, "transfers")


class Guarded:
    """A route that needs a token. That is checked before the body is read, and again as each part comes."""

    def __init__(self, service: Service, name: str, answer: Answer) -> None:
        self._service, self._name, self._answer = service, name, answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_while_allowed() -> Message:
            message = await receive()
            if message["type"] == "http.request":
                service.token_of(request)
            return message

        service, began, token = self._service, time.perf_counter(), None
        request = Request(scope, receive_while_allowed)
        try:
            token = service.token_of(request)
            with service.admitting(token):
                status = await self._answer(request, token, send)
        except ClientDisconnect:
            return
        except Exception as error:
            status = await sent(
                response_to(error, token.access) if token else response_to(error), request, send
            )
        service.metrics.count(self._name, status, time.perf_counter() - began)


async def sent(response: Response, request: Request, send: Send) -> int:
    await response(request.scope, request.receive, send)
    return response.status_code


def _place(taken: Counter[str], token: Token, each: int, in_all: int, things: str) -> Iterator[None]:
    if taken[token.hash] >= each:
        raise HTTPException(429, f"this token has {each} {things} in hand, which is the limit", _SOON)
    if taken.total() >= in_all:
        raise HTTPException(503, f"the server has {in_all} {things} in hand, which is the limit", _SOON)
    taken[token.hash] += 1
    try:
        yield
    finally:
        taken[token.hash] -= 1
        if not taken[token.hash]:
            del taken[token.hash]
