"""Newline-delimited JSON-RPC over blocking streams."""

import json
import os
import select
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

from afterword.errors import UserError
from afterword.session.reporting import describe_error

Message = dict[str, Any]

MAX_LINE_BYTES = 256 << 20
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603


class RpcError(UserError):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def get_result(response: Message) -> Message:
    """Raises RpcError for an error response. The ACP SDK reports "Internal error", with the cause in `details`."""
    if error := as_object(response.get("error")):
        details = as_object(error.get("data")).get("details")
        message = f"{error.get('message')}: {details}" if details else str(error.get("message"))
        raise RpcError(error.get("code", INTERNAL_ERROR), message)
    return as_object(response.get("result"))


def read_lines(stream: IO[bytes]) -> Iterator[bytes]:
    """Yields the non-blank lines until end of stream. A line longer than MAX_LINE_BYTES is truncated."""
    with suppress(OSError, ValueError):
        while line := stream.readline(MAX_LINE_BYTES + 1):
            rest = line
            while len(rest) > MAX_LINE_BYTES and not rest.endswith(b"\n"):
                rest = stream.readline(MAX_LINE_BYTES + 1)
            if not line.isspace():
                yield line


def is_writer_closed(stream: IO[bytes]) -> bool:
    """Whether the write end of the pipe is closed, even if unread data remains. Always False on Windows."""
    if sys.platform == "win32":
        return False
    poller = select.poll()
    poller.register(stream, select.POLLHUP)
    return bool(poller.poll(0))


def parse_message(line: bytes) -> Message:
    """Uses the standard library, which unlike faster parsers accepts lone surrogates and very large integers."""
    if len(line) > MAX_LINE_BYTES:
        raise RpcError(INVALID_REQUEST, f"A message may be at most {MAX_LINE_BYTES >> 20} MB.")
    try:
        message = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise RpcError(PARSE_ERROR, f"The line is not JSON: {error}") from None
    if not isinstance(message, dict) or not isinstance(message.get("id"), str | int | float | None):
        raise RpcError(INVALID_REQUEST, "A message must be one JSON object, with a string or a number as its id.")
    if not isinstance(message.get("method", "" if "id" in message else None), str):
        raise RpcError(INVALID_REQUEST, "A message needs a method, or the id of the request that it answers.")
    return message


def as_object(value: Any) -> Message:
    """Returns `value` if it is a JSON object, else an empty one. A peer's field may be null or of another type."""
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Message]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def make_text_block(text: str) -> Message:
    return {"type": "text", "text": text}


def find_permission_option(request: Message, *, is_allowed: bool) -> str | None:
    """The id of the option that allows or rejects a `session/request_permission` once. None if it is not offered."""
    kind = "allow_once" if is_allowed else "reject_once"
    return next(
        (option["optionId"] for option in as_objects(request.get("options")) if option.get("kind") == kind), None
    )


def get_meta(message: Message, namespace: str) -> Message:
    """The object under `namespace` in the `_meta` of `message`."""
    return as_object(as_object(message.get("_meta")).get(namespace))


class MessageWriter:
    """Writes whole lines from any thread. A slow reader blocks the writer, which bounds memory use."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._lock = stream, threading.Lock()

    def write_line(self, line: bytes) -> None:
        # A disconnected peer is detected and handled by the reader of the opposite direction.
        with self._lock, suppress(OSError, ValueError):
            self._stream.write(line if line.endswith(b"\n") else line + b"\n")
            self._stream.flush()

    def send(self, message: Message) -> None:
        self.write_line(json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode())

    def send_result(self, request_id: Any, result: Any) -> None:
        self.send({"id": request_id, "result": result})

    def send_error(self, request_id: Any, error: BaseException) -> None:
        code = error.code if isinstance(error, RpcError) else INTERNAL_ERROR
        self.send({"id": request_id, "error": {"code": code, "message": describe_error(error)}})

    def send_response(self, request_id: Any, compute_result: Callable[[], Message]) -> None:
        """Sends the return value of `compute_result`, or the error that it raises."""
        try:
            self.send_result(request_id, compute_result())
        except Exception as error:
            self.send_error(request_id, error)

    def send_update(self, session_id: str, kind: str, /, **fields: Any) -> None:
        update = {"sessionUpdate": kind, **fields}
        self.send({"method": "session/update", "params": {"sessionId": session_id, "update": update}})

    def close(self) -> None:
        with suppress(OSError):
            self._stream.close()


def open_pipe() -> tuple[IO[bytes], IO[bytes]]:
    """Returns the read end and the write end, for a peer that runs on a thread of this process."""
    read_fd, write_fd = os.pipe()
    return open(read_fd, "rb"), open(write_fd, "wb")


def claim_stdio() -> tuple[IO[bytes], IO[bytes]]:
    """Reserves stdin and stdout for the protocol, out of reach of a stray `print` or a child process."""
    streams = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return streams
