"""The tokens of a store. Its folder keeps their rights and hashes, and never the tokens."""

import hashlib
import json
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from longhold.access import Access
from longhold.adapters.files import make_folder, replacing
from longhold.adapters.locks import try_lock
from longhold.domain.errors import Damaged, InvalidInput, WriteFailed, check_format
from longhold.domain.model import checks, times

FILE = "tokens.json"
_FORMAT = 1


@dataclass(frozen=True)
class Token:
    """What is kept of a token. Times are in microseconds."""

    name: str
    hash: str
    salt: str  # known to the server alone: it seals this token's cursors
    namespaces: list[str] | None
    read_only: bool
    admin: bool
    created_at: int
    expires_at: int | None

    @cached_property
    def access(self) -> Access:
        names = None if self.namespaces is None else tuple(self.namespaces)
        return Access(names, read_only=self.read_only, sees_store=names is None)

    def describe(self) -> dict[str, Any]:
        rights = {name: getattr(self, name) for name in ("name", "namespaces", "read_only", "admin")}
        expiry = None if self.expires_at is None else times.to_datetime(self.expires_at)
        return rights | {"created_at": times.to_datetime(self.created_at), "expires_at": expiry}


class Tokens:
    """Any number of processes may share the file. Each look-up sees the latest change."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        # The file stays open, so that no later one can have its inode and pass for it.
        self._known: tuple[BinaryIO | None, object, dict[str, Token]] = None, None, {}

    @property
    def were_made(self) -> bool:
        return self._path.exists()

    def find(self, secret: str) -> Token | None:
        """None if it is unknown, revoked or expired."""
        token = self._by_hash().get(_hash_of(secret))
        return token if token and (token.expires_at is None or times.now() < token.expires_at) else None

    def listed(self) -> list[Token]:
        return list(self._by_hash().values())

    def create(
        self, name: str, *, namespaces: Sequence[str] | None = None, read_only: bool = False,
        admin: bool = False, expires_at: object = None,
    ) -> tuple[str, Token]:  # fmt: skip
        """The token itself, which cannot be had again, and what is kept of it."""
        if not checks.check_string(name, "name").strip():
            raise InvalidInput("a token's name must not be blank")
        if namespaces is not None:
            namespaces = list(dict.fromkeys(checks.check_name(each, "namespace") for each in namespaces))
            if not (namespaces and all(map(str.strip, namespaces))):
                raise InvalidInput("a token's namespaces must not be empty: leave them out to allow all")
        if admin and (namespaces or read_only):
            raise InvalidInput(
                "an admin can make any token, so it cannot be limited to namespaces or reading"
            )
        expiry = None if expires_at is None else times.to_microseconds(expires_at, "expires_at")
        if expiry is not None and expiry <= times.now():
            raise InvalidInput("the token would have expired already")
        secret, salt = f"lh_{secrets.token_urlsafe(32)}", secrets.token_hex(16)
        token = Token(name, _hash_of(secret), salt, namespaces, read_only, admin, times.now(), expiry)
        with self._changing() as tokens:
            if name in tokens:
                raise InvalidInput(
                    f"there is already a token named {name!r}: revoke it, or choose another name"
                )
            tokens[name] = token
        return secret, token

    def revoke(self, name: str) -> bool:
        """Returns whether it existed."""
        if not self.were_made:
            return False
        with self._changing() as tokens:
            return tokens.pop(name, None) is not None

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Token]]:
        try:
            make_folder(self._path.parent)
            while not (lock := try_lock(self._path.with_suffix(".lock"))):
                time.sleep(0.005)
            with lock:
                yield (tokens := {token.name: token for token in self.listed()})
                with replacing(self._path) as file:
                    kept = list(map(asdict, tokens.values()))
                    file.write(json.dumps({"format": _FORMAT, "tokens": kept}).encode())
        except OSError as error:
            raise WriteFailed(f"cannot write {self._path}: {error.strerror}") from error

    def _by_hash(self) -> dict[str, Token]:
        _, stamp, tokens = self._known
        try:
            if _stamp_of(self._path.stat()) != stamp:
                file = self._path.open("rb")
                stamp, tokens = _stamp_of(os.fstat(file.fileno())), self._parsed(file.read())
                self._known = file, stamp, tokens
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise Damaged(f"cannot read {self._path}: {error.strerror}") from error
        return tokens

    def _parsed(self, data: bytes) -> dict[str, Token]:
        try:
            saved = json.loads(data)
            check_format(str(self._path), saved["format"], _FORMAT)
            return {each["hash"]: Token(**each) for each in saved["tokens"]}
        except ValueError, TypeError, LookupError, RecursionError:
            raise Damaged(
                f"{self._path} is damaged: put back a copy, or delete it and make new tokens"
            ) from None


def _hash_of(secret: str) -> str:
    """A token has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _stamp_of(stat: os.stat_result) -> object:
    return stat.st_ino, stat.st_mtime_ns, stat.st_size
