"""The table of routes."""

from functools import cache, partial
from pathlib import Path

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from longhold.http.answering import Answering
from longhold.http.calls import CALLS
from longhold.http.errors import JSON, response_to
from longhold.http.gate import PAGE_HEADERS
from longhold.http.mcp_route import McpRoute
from longhold.http.monitoring import Monitoring
from longhold.http.openapi import document
from longhold.http.service import Guarded, Service

_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def application(service: Service, mcp: McpRoute) -> ASGIApp:
    answering, monitoring = Answering(service), Monitoring(service)
    files = {f"/page/{file.relative_to(_PAGE)}": file for file in _PAGE.rglob("*") if file.suffix in _TYPES}
    routes = [
        *(
            Route(
                f"/v1/{call.name}",
                Guarded(service, call.name, partial(answering.answer, call)),
                methods=["POST"],
            )
            for call in CALLS
        ),
        Route("/mcp", Guarded(service, "mcp", mcp.answer), methods=["GET", "POST", "DELETE"]),
        Route("/metrics", Guarded(service, "metrics", monitoring.metrics), methods=["GET"]),
        # These hold nothing of the store's, and need no token.
        Route("/health", monitoring.health),
        Route("/openapi.json", lambda _: Response(_document(), media_type=JSON)),
        *(Route(path, partial(_file, file)) for path, file in {"/": _PAGE / "index.html", **files}.items()),
    ]
    by_path = {route.path: route for route in routes}

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        if not (route := by_path.get(scope["path"])):
            refusal = HTTPException(404, f"there is no route {scope['path']!r:.80}: /openapi.json lists them")
        elif scope["method"] not in (methods := route.methods or ()):
            allowed = ", ".join(sorted(methods))
            refusal = HTTPException(405, f"{route.path} takes {allowed}", {"Allow": allowed})
        else:
            return await route.app(scope, receive, send)
        await response_to(refusal)(scope, receive, send)

    return dispatch


@cache
def _document() -> bytes:
    return to_json(document(CALLS))


def _file(path: Path, _: Request) -> Response:
    return Response(path.read_bytes(), headers=PAGE_HEADERS, media_type=_TYPES[path.suffix])
