"""Serves the tools to a session's agent from this process, over loopback HTTP or through the stdio bridge.

The loopback server implements the stateless part of MCP itself. The SDK would add seconds and 60 MB to the relay.
"""

import json
import secrets
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from afterword.operations import Caller
from afterword.storage.background import run_in_background
from afterword_acp.jsonrpc import METHOD_NOT_FOUND, Message, RpcError, as_object, make_text_block, parse_message
from afterword_acp.mcp import bridge, tools

NAME = "afterword"
PROTOCOL_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")
MAX_BODY_BYTES = 1 << 20
CLOSE_TIMEOUT_SECONDS = 1


class LoopbackMcpServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.callers: dict[str, Callable[[], Caller]] = {}  # Keyed by the token, which selects the repository.
        self._tokens: dict[object, str] = {}
        self._closing = False
        self._server_task = run_in_background(self._serve)

    def add_caller(self, owner: object, caller: Callable[[], Caller], *, use_http: bool) -> Message:
        """Issues a token for `caller`. Returns the entry for ACP's `mcpServers`."""
        token = self._tokens[owner] = f"Bearer {secrets.token_urlsafe(24)}"
        self.callers[token] = caller
        if not use_http:
            environment = {bridge.PORT_VARIABLE: str(self.server_address[1]), bridge.AUTHORIZATION_VARIABLE: token}
            variables = [{"name": name, "value": value} for name, value in environment.items()]
            return {"name": NAME, "command": sys.executable, "args": ["-P", "-m", bridge.__name__], "env": variables}
        url = f"http://127.0.0.1:{self.server_address[1]}/mcp"
        return {"type": "http", "name": NAME, "url": url, "headers": [{"name": "Authorization", "value": token}]}

    def remove_caller(self, owner: object) -> None:
        self.callers.pop(self._tokens.pop(owner, ""), None)

    def close(self) -> None:
        """The serving thread closes the socket. If another thread did, it would poll a closed descriptor forever."""
        self.callers.clear()
        self._closing = True
        with suppress(OSError):  # Includes TimeoutError. The connection wakes the serving thread.
            socket.create_connection(("127.0.0.1", self.server_address[1]), CLOSE_TIMEOUT_SECONDS).close()
            self._server_task.result(CLOSE_TIMEOUT_SECONDS)

    def _serve(self) -> None:
        """Unlike `serve_forever`, it does not wake while idle."""
        with self:
            while not self._closing:
                self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    server: LoopbackMcpServer
    timeout = 30

    def do_POST(self) -> None:
        caller, length = self.server.callers.get(self.headers.get("Authorization", "")), self.headers["Content-Length"]
        if not caller or "Origin" in self.headers:  # Only a browser sends an origin.
            self._send_json(403)
        elif not str(length).isdigit() or int(length) > MAX_BODY_BYTES:
            self._send_json(413 if length else 411)
        else:
            request: Message = {"id": None}
            try:
                request = parse_message(self.rfile.read(int(length)))
                response = (
                    {"result": _handle_request(request, caller)} if "id" in request and "method" in request else None
                )
            except RpcError as error:
                response = {"error": {"code": error.code, "message": str(error)}}
            self._send_json(200, {"jsonrpc": "2.0", "id": request["id"], **response}) if response else self._send_json(
                202
            )

    def do_GET(self) -> None:
        self._send_json(405)

    do_DELETE = do_GET

    def log_message(self, *_: Any) -> None:
        """Disables the access log."""

    def _send_json(self, status: int, message: Message | None = None) -> None:
        body = json.dumps(message).encode() if message else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _handle_request(request: Message, caller: Callable[[], Caller]) -> Message:
    method, params = request["method"], as_object(request.get("params"))
    if method == "initialize":
        version = (
            params["protocolVersion"] if params.get("protocolVersion") in PROTOCOL_VERSIONS else PROTOCOL_VERSIONS[0]
        )
        return {
            "protocolVersion": version,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": NAME, "version": "1"},
            "instructions": tools.INSTRUCTIONS,
        }
    if method == "tools/list":
        return {"tools": [tool.definition for tool in tools.TOOLS.values()]}
    if method == "tools/call":
        text, failed = tools.call_tool(str(params.get("name")), caller, as_object(params.get("arguments")))
        return {"content": [make_text_block(text)], "isError": failed}
    if method == "ping":
        return {}
    raise RpcError(METHOD_NOT_FOUND, f"There is no method {method}.")
