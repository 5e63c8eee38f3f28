"""The `Idempotency-Key` header. The store's log knows a repeated write: see `keyed.py`."""

import hmac
import json
from collections import OrderedDict
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from longhold.domain.errors import InvalidInput
from longhold.http import limits
from longhold.http.tokens import Token


class Key(NamedTuple):
    """Both are keyed hashes, so they tell nothing of a text, and no two tokens share one."""

    name: bytes
    request: bytes  # of the name, the call and its arguments

    @classmethod
    def of(cls, header: str, token: Token, *request: object) -> Key:
        if not 0 < len(header) <= limits.KEY_BYTES:
            raise InvalidInput(f"an Idempotency-Key must have 1 to {limits.KEY_BYTES} characters")
        name = hmac.digest(token.salt.encode(), b"key" + header.encode(), "sha256")
        return cls(name, hmac.digest(name, json.dumps(request, sort_keys=True).encode(), "sha256"))


class RecentKeys:
    """The keys of this process's last writes, to catch a client that uses one for two requests."""

    def __init__(self) -> None:
        self._known = OrderedDict[bytes, tuple[bytes, Any]]()

    def check(self, key: Key) -> Any:
        """The reply that was kept for it, if any."""
        request, reply = self._known.get(key.name, (key.request, None))
        if request != key.request:
            raise HTTPException(422, "this Idempotency-Key was used for another request. Nothing was written")
        return reply

    def add(self, key: Key, reply: Any) -> None:
        """A forget's reply is kept, since its repeat must not take what was stored after it."""
        self._known[key.name] = key.request, reply if "forgotten" in reply else None
        if len(self._known) > limits.RECENT_KEYS:
            self._known.popitem(last=False)
