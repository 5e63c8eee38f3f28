"""Every failure as JSON, with its status and its cause."""

import logging
import traceback
from collections.abc import Mapping
from http import HTTPStatus

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.responses import Response

from longhold.access import Access, Forbidden
from longhold.domain import errors

JSON = "application/json"
_CHARACTERS = 2_000
_STATUSES: dict[type[Exception], int] = {
    errors.InvalidInput: 400,
    Forbidden: 403,
    errors.NotFound: 404,
    errors.VersionMismatch: 409,
    errors.Closed: 503,
    errors.EmbeddingFailed: 503,
    errors.Held: 503,
    errors.Unavailable: 503,
    errors.WriteFailed: 507,
}
_STRANGER = Access((), sees_store=False)
_log = logging.getLogger(__name__)


def response_to(error: Exception, access: Access = _STRANGER) -> Response:
    if isinstance(error, HTTPException):
        kind = HTTPStatus(error.status_code).name.title().replace("_", "")
        return _failure(error.status_code, kind, error.detail, error.headers)
    if isinstance(error, errors.LongholdError):
        status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)
        if status >= 500:
            _log.error("%s: %a", type(error).__name__, str(error))
        headers = {"Retry-After": "1"} if status == 503 else None
        return _failure(status, type(error).__name__, access.explain(error), headers)
    # Not its message, which might quote a memory.
    _log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return _failure(
        500, "InternalError", f"the call failed with {type(error).__name__}: see the server's log"
    )


def _failure(status: int, kind: str, message: str, headers: Mapping[str, str] | None = None) -> Response:
    message = message[:_CHARACTERS].encode(errors="backslashreplace").decode()
    return Response(to_json({"error": {"type": kind, "message": message}}), status, headers, JSON)
