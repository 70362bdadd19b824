"""Serves requests on a loopback port.

A client's first line is the token, and the server's is its proof. Each further line is a JSON object, and gets one.
"""

import json
import logging
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from afterword.config import create_private_directory, get_data_directory
from afterword.storage.background import run_in_background
from afterword_acp.jsonrpc import Message, as_object, read_lines
from afterword_acp.loopback.client import HANDSHAKE_TIMEOUT_SECONDS, HOST, get_endpoint_directory

log = logging.getLogger(__name__)

TOKEN_TIMEOUT_SECONDS = 30


class LoopbackServer:
    def __init__(self, handler: Callable[[Message], Message]) -> None:
        """`handler` runs on each connection's own thread. If it raises, that connection is closed."""
        self._handler, self._listener = handler, socket.create_server((HOST, 0))
        self._port, self._token, self._proof = self._listener.getsockname()[1], secrets.token_hex(), secrets.token_hex()
        self._endpoint_file: Path | None = None
        self._is_closed = False
        run_in_background(self._accept_connections)

    @property
    def endpoint(self) -> str:
        """What a client needs. It is a secret."""
        return f"{self._port} {self._token} {self._proof}"

    def publish(self, key: str) -> None:
        """Lets `client.send_request` find this server by `key`, which must be valid in a file name."""
        directory = create_private_directory(Path(get_endpoint_directory(str(get_data_directory()))))
        for file in directory.glob("*.*"):
            _delete_if_stale(file)
        self._endpoint_file = directory / f"{key}.{self._port}"
        self._endpoint_file.touch(0o600)
        self._endpoint_file.write_text(self.endpoint, encoding="ascii")

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        if self._endpoint_file:
            self._endpoint_file.unlink(missing_ok=True)
        with suppress(OSError):  # Wakes the accepting thread, which closes the socket.
            socket.create_connection((HOST, self._port), HANDSHAKE_TIMEOUT_SECONDS).close()

    def _accept_connections(self) -> None:
        with self._listener:
            while not self._is_closed:
                with suppress(ConnectionError):
                    run_in_background(partial(self._serve_connection, self._listener.accept()[0]))

    def _serve_connection(self, connection: socket.socket) -> None:
        with suppress(OSError), connection, connection.makefile("rb") as stream:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.settimeout(TOKEN_TIMEOUT_SECONDS)
            if not secrets.compare_digest(stream.readline(len(self._token) + 1), f"{self._token}\n".encode()):
                return
            connection.settimeout(None)
            connection.sendall(f"{self._proof}\n".encode())
            for line in read_lines(stream):
                try:
                    response = self._handler(as_object(json.loads(line)))
                except Exception:
                    log.exception("A hook's request could not be handled.")
                    return
                connection.sendall(json.dumps(response).encode() + b"\n")


def _delete_if_stale(endpoint_file: Path) -> None:
    """A killed server leaves its file behind. Its port can then be bound, which unlike connecting disturbs nobody."""
    with suppress(OSError, ValueError, OverflowError), socket.socket() as probe:
        probe.bind((HOST, int(endpoint_file.suffix[1:])))
        endpoint_file.unlink()
