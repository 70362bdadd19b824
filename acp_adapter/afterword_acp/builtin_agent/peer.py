"""One turn's channel to the ACP client: session updates, permission requests and cancellation."""

import os
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from typing import Any

from afterword_acp.jsonrpc import Message, MessageWriter, as_object

_PERMISSION_OPTIONS = [
    {"optionId": "allow", "name": "Allow once", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]


class Peer:
    def __init__(self, writer: MessageWriter, session: str) -> None:
        self._writer, self._session = writer, session
        self._pending_requests: dict[Any, Future[Any]] = {}
        self.cancelled: Future[Any] = Future()

    def send_update(self, kind: str, /, **fields: Any) -> None:
        self._writer.send_update(self._session, kind, **fields)

    def report_usage(self, used_tokens: int, context_tokens: int, *, compacted: bool) -> None:
        """If `compacted` is set, the proxy may inject memories again that it has already injected."""
        meta = {"_meta": {"afterword": {"compacted": True}}} if compacted else {}
        self.send_update("usage_update", used=used_tokens, size=context_tokens, **meta)

    def report_failure(self, message: str) -> None:
        """Sends `message` as a failed tool call, which every client displays. Not every client displays a notice."""
        self.send_update(
            "tool_call", toolCallId=f"call-{os.urandom(6).hex()}", kind="other", status="failed", title=message
        )

    def request_approval(self, call: Message) -> bool:
        """Blocks until the user responds. True only if they select "allow" before the turn is cancelled."""
        if self.cancelled.done():
            return False
        response = self._pending_requests[request_id := f"permission-{os.urandom(6).hex()}"] = Future()
        params = {"sessionId": self._session, "toolCall": call, "options": _PERMISSION_OPTIONS}
        self._writer.send({"id": request_id, "method": "session/request_permission", "params": params})
        wait([response, self.cancelled], return_when=FIRST_COMPLETED)
        if self.cancelled.done():
            return False
        outcome = as_object(as_object(response.result().get("result")).get("outcome"))
        return outcome.get("outcome") == "selected" and outcome.get("optionId") == "allow"

    def handle_response(self, response: Message) -> None:
        if future := self._pending_requests.pop(response["id"], None):
            future.set_result(response)

    def cancel(self) -> None:
        with suppress(InvalidStateError):
            self.cancelled.set_result(None)
