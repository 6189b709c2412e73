"""A read-only HTTP server that shares the event loop with diagnosis, and so paces its work."""

import asyncio
import ipaddress
import re
import socket
import time
from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl

from bayesd.door import Door

MAX_REQUEST_BYTES = 8192
REST_RATIO = 4  # after rendering a page, rest this many times as long before the next
# Nothing from elsewhere, no inline script, and no way for the page's own scripts to parse text as markup.
POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"

_HOST = re.compile(r"\r\nhost: *([^\r]*)", re.IGNORECASE)
_NEEDS_NO_LOOKUP = re.compile(r"(localhost|[\d.]+|\[[\da-f:.]+\])(:\d+)? *", re.IGNORECASE)

Query = Mapping[str, str]


class Response(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


class Page(NamedTuple):
    render: Callable[[Query], Response]
    prepare: Callable[[Query], Awaitable[None]] | None = None  # long work, which paces itself
    # On loopback, it is not for a web site that has pointed its own name at this machine.
    private: bool = False
    paced: bool = True  # a health check costs nothing, and must not wait behind pages that do


class HttpServer:
    """Answers one GET or HEAD per connection."""

    def __init__(self, listener: socket.socket, pages: Mapping[str, Page]) -> None:
        self._listener = listener
        self._pages = pages
        self._turn = asyncio.Lock()
        self._rested_at = 0.0

    async def serve(self) -> None:
        await Door(self._listener, self._exchange, MAX_REQUEST_BYTES).serve()

    async def _exchange(self, reader: asyncio.StreamReader, _: asyncio.StreamWriter) -> bytes:
        request = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
        response = await self._respond(request)
        return _head(response) + (b"" if request.startswith("HEAD ") else response.body)

    async def _respond(self, request: str) -> Response:
        request_line = request.partition("\r\n")[0].split(" ")
        if len(request_line) != 3 or not request_line[2].startswith("HTTP/1."):
            return Response(HTTPStatus.BAD_REQUEST, b"not an HTTP/1 request\n")
        method, target, _ = request_line
        if method not in ("GET", "HEAD"):
            return Response(HTTPStatus.METHOD_NOT_ALLOWED, b"use GET or HEAD\n")
        path, _, query = target.partition("?")
        if (page := self._pages.get(path)) is None:
            return Response(HTTPStatus.NOT_FOUND, b"try /, /api/fleet, /metrics, /healthz or /readyz\n")
        if page.private and self._is_by_another_name(request):
            return Response(HTTPStatus.FORBIDDEN, b"ask for this as localhost, or by its IP address\n")
        asked = dict(parse_qsl(query, keep_blank_values=True))
        if not page.paced:
            return page.render(asked)
        if page.prepare:
            await page.prepare(asked)
        async with self._turn:
            await asyncio.sleep(self._rested_at - time.monotonic())
            began = time.thread_time()
            response = page.render(asked)
            self._rested_at = time.monotonic() + REST_RATIO * (time.thread_time() - began)
        return response

    def _is_by_another_name(self, request: str) -> bool:
        host = _HOST.search(request)
        on_loopback = ipaddress.ip_address(self._listener.getsockname()[0]).is_loopback
        return bool(on_loopback and host and not _NEEDS_NO_LOOKUP.fullmatch(host[1]))


def _head(response: Response) -> bytes:
    return (
        f"HTTP/1.1 {response.status.value} {response.status.phrase}\r\n"
        f"Content-Type: {response.content_type}\r\n"
        f"Content-Length: {len(response.body)}\r\n"
        f"Content-Security-Policy: {POLICY}\r\n"
        "Referrer-Policy: no-referrer\r\n"
        "X-Content-Type-Options: nosniff\r\n"
        "Cache-Control: no-store\r\n"
        "Allow: GET, HEAD\r\n"
        "Connection: close\r\n\r\n"
    ).encode()
