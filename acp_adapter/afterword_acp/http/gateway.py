"""The HTTP layer of `serve`: authorizes each request, and relays it and its response."""

import asyncio
import hmac
import json
import logging
import re
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

import httpx2
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from afterword.session.reporting import describe_error
from afterword_acp import http_client
from afterword_acp.http import dialects
from afterword_acp.http.metrics import Metrics
from afterword_acp.http.turns import Exchange, TurnTracker

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 64 << 20
RECORD_TIMEOUT_SECONDS = 3  # How long the end of a response waits for its turn to be on disk.
CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS = 10, 900

_INJECTED_ROUTES = ("chat/completions", "messages")
_ROUTES = {"chat/completions": "POST", "messages": "POST", "messages/count_tokens": "POST", "models": "GET"}
_HOP_BY_HOP_HEADERS = {
    "connection",
    "keep-alive",
    "transfer-encoding",
    "te",
    "upgrade",
    "content-length",
    "content-encoding",
}
_DROPPED_REQUEST_HEADERS = _HOP_BY_HOP_HEADERS | {
    "host",
    "authorization",
    "x-api-key",
    "proxy-authorization",
    "cookie",
    "expect",
}
_DROPPED_RESPONSE_HEADERS = _HOP_BY_HOP_HEADERS | {"date", "server", "set-cookie"}
_STREAM_END = re.compile(rb"^(?:data: ?\[DONE\]|event: ?message_stop)", re.M)


class HttpError(Exception):
    def __init__(self, status: int, kind: str, message: str) -> None:
        """The body has a form that the clients of both APIs display."""
        self.response = JSONResponse({"type": "error", "error": {"type": kind, "message": message}}, status)


class Gateway:
    """An ASGI application."""

    def __init__(
        self, turns: TurnTracker, metrics: Metrics, *, upstream: str, key: str, token: str, is_local: bool
    ) -> None:
        self._turns, self._metrics = turns, metrics
        self._upstream, self._key, self._token, self._is_local = upstream, key, token, is_local
        self._client = httpx2.AsyncClient(
            timeout=httpx2.Timeout(READ_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS),
            limits=httpx2.Limits(max_connections=None),
            trust_env=http_client.may_use_proxy(upstream),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        route = scope["path"].strip("/").removeprefix("v1/")
        try:
            self._authorize_request(request, route)
            response = await self._handle_request(request, route, send)
        except HttpError as error:
            response = error.response
        except ClientDisconnect:
            return
        if response:
            if route not in ("healthz", "metrics"):
                self._metrics.requests.labels(route if route in _ROUTES else "other", response.status_code).inc()
            await response(scope, receive, send)

    def _authorize_request(self, request: Request, route: str) -> None:
        headers = request.headers
        # After DNS rebinding, a page sends no Origin on a GET, but its Host header is still foreign.
        is_foreign_host = self._is_local and not http_client.is_loopback(_parse_hostname(headers.get("host", "")))
        if is_foreign_host or "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise HttpError(403, "permission_error", "Requests from web pages, or for another Host, are refused.")
        credentials = (headers.get("authorization", "").partition(" ")[2].strip(), headers.get("x-api-key", ""))
        if route != "healthz" and not any(
            hmac.compare_digest(each.encode(), self._token.encode()) for each in credentials
        ):
            raise HttpError(401, "authentication_error", "Give the token of `afterword serve` as the API key.")

    async def _handle_request(self, request: Request, route: str, send: Send) -> Response | None:
        """Returns None if the upstream's response was already streamed to the client."""
        if route == "healthz":
            return JSONResponse({"status": "ok"})
        if route == "metrics":
            return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)
        if _ROUTES.get(route) != request.method:
            routes = ", ".join(f"{method} /v1/{name}" for name, method in _ROUTES.items())
            raise HttpError(404, "not_found_error", f"Afterword serves {routes}.")
        relay_task = asyncio.create_task(self._relay_request(request, route, await _read_body(request), send))
        # The only ASGI message left is the client's disconnect. Closing the upstream request then stops the model.
        disconnect_task = asyncio.ensure_future(request.receive())
        with suppress(asyncio.CancelledError):  # The server is stopping, which ends the request in the same way.
            await asyncio.wait([relay_task, disconnect_task], return_when=asyncio.FIRST_COMPLETED)
        disconnect_task.cancel()
        relay_task.cancel()
        with suppress(asyncio.CancelledError):
            await relay_task
        return None

    async def _relay_request(self, request: Request, route: str, raw: bytes, send: Send) -> None:
        exchange = await self._prepare_exchange(request, raw) if route in _INJECTED_ROUTES else Exchange()
        headers = [
            (name, value) for name, value in request.headers.raw if name.decode() not in _DROPPED_REQUEST_HEADERS
        ]
        upstream_request = httpx2.Request(
            request.method,
            http_client.build_api_url(self._upstream, route),
            params=request.url.query or None,
            headers=headers,
            content=json.dumps(exchange.body).encode() if exchange.body else raw,
            extensions={"timeout": self._client.timeout.as_dict()},
        )
        upstream_request.headers["accept-encoding"] = "identity"
        if self._key:
            upstream_request.headers["authorization"] = f"Bearer {self._key}"
            if route.startswith("messages") or "anthropic-version" in request.headers:
                upstream_request.headers["x-api-key"] = self._key
        try:
            upstream = await self._client.send(upstream_request, stream=True)
        except httpx2.HTTPError as error:
            raise HttpError(502, "api_error", f"The upstream {self._upstream} failed: {error!r}") from None
        async with aclosing(upstream):
            self._metrics.requests.labels(route, upstream.status_code).inc()
            await self._stream_response(upstream, exchange if upstream.is_success else Exchange(), send)

    async def _prepare_exchange(self, request: Request, raw: bytes) -> Exchange:
        if not (body := http_client.parse_json_object(raw)):
            raise HttpError(400, "invalid_request_error", "The body must be a JSON object with `messages`.")
        try:
            return await asyncio.to_thread(self._turns.prepare_exchange, body, request.headers)
        except Exception as error:
            self._metrics.observe_recall_failure(error)
            log.warning("A request went without memory: %s", describe_error(error))
            return Exchange()

    async def _stream_response(self, upstream: httpx2.Response, exchange: Exchange, send: Send) -> None:
        headers = [
            (name, value)
            for name, value in upstream.headers.raw
            if name.decode().lower() not in _DROPPED_RESPONSE_HEADERS
            and not name.lower().startswith(b"access-control-")
        ]
        received, is_pending = bytearray(), exchange.turn is not None

        def record_response(*, cancelled: bool = False) -> asyncio.Future[None]:
            nonlocal is_pending
            is_pending = False
            answer = _parse_upstream_response(bytes(received), upstream)
            return asyncio.wrap_future(self._turns.handle_response(exchange, answer, cancelled=cancelled))

        self._turns.handle_accepted(exchange)
        try:
            await send({"type": "http.response.start", "status": upstream.status_code, "headers": headers})
            async for chunk in upstream.aiter_bytes():
                received += chunk
                # A client sends its next request as soon as it has the last event, and must find this turn recorded.
                if is_pending and _STREAM_END.search(received, max(0, len(received) - len(chunk) - 20)):
                    await asyncio.wait([record_response()], timeout=RECORD_TIMEOUT_SECONDS)
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            if is_pending:
                await asyncio.wait([record_response()], timeout=RECORD_TIMEOUT_SECONDS)
            await send({"type": "http.response.body"})
        except httpx2.HTTPError as error:  # Leaving the response unfinished passes the truncation on to the client.
            log.warning("The upstream's response was truncated: %r", error)
            if is_pending:
                record_response()
        finally:
            if is_pending:
                record_response(cancelled=True)


def _parse_hostname(header: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{header}").hostname
    return None


async def _read_body(request: Request) -> bytes:
    too_large = HttpError(413, "request_too_large", f"A request may be at most {MAX_BODY_BYTES >> 20} MB.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _parse_upstream_response(body: bytes, upstream: httpx2.Response) -> dialects.ModelResponse:
    if not http_client.is_event_stream(upstream.headers):
        return dialects.parse_response([http_client.parse_json_object(body)])
    stream = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=body, request=upstream.request)
    return dialects.parse_response(
        http_client.parse_json_object(event.data) for event in httpx2.EventSource(stream, None)
    )
