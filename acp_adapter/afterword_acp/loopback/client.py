"""Sends one request to a published `LoopbackServer`. A hook process imports it, so it imports little."""

import _socket  # `socket` would add a third to the start-up time of Python.
import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOST = "127.0.0.1"
HANDSHAKE_TIMEOUT_SECONDS = 1


def get_endpoint_directory(data_directory: str) -> str:
    """It has one file for each published server, named `KEY.PORT`, with the server's `endpoint`."""
    return os.path.join(data_directory, "endpoints")


def send_request(data_directory: str, key: str, message: dict[str, Any], timeout: float) -> dict[str, Any] | None:
    """Returns the response of a server published under `key`, or None if none is running.

    Raises OSError, which includes TimeoutError, only once a server may have received `message`.
    """
    directory = get_endpoint_directory(data_directory)
    for name in os.listdir(directory) if os.path.isdir(directory) else ():
        if name.rpartition(".")[0] == key and (connection := _connect(os.path.join(directory, name))):
            try:
                connection.settimeout(timeout)
                connection.sendall(json.dumps(message).encode() + b"\n")
                response: dict[str, Any] = json.loads(_read_line(connection))
                return response
            finally:
                connection.close()
    return None


def _connect(endpoint_file: str) -> _socket.socket | None:
    """Checks the server's proof: after a crash, another program may be listening on the port."""
    connection = _socket.socket()
    try:
        with open(endpoint_file, "rb") as file:
            port, token, proof = file.read().split()
        connection.settimeout(HANDSHAKE_TIMEOUT_SECONDS)
        connection.connect((HOST, int(port)))
        connection.sendall(token + b"\n")
        if connection.recv(len(proof) + 1) == proof + b"\n":
            return connection
    except OSError, ValueError, OverflowError:
        pass
    connection.close()
    return None


def _read_line(connection: _socket.socket) -> bytes:
    line = b""
    while not line.endswith(b"\n"):
        if not (chunk := connection.recv(1 << 16)):
            raise ConnectionError("The server closed the connection without a response.")
        line += chunk
    return line
