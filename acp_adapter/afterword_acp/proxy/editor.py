"""The connection to the editor, and the notices and recall summaries that Afterword shows in it."""

import os
from typing import IO, TYPE_CHECKING, override

from afterword.recall.model import Entry, RecallResult
from afterword.session.tool_use import ToolUse
from afterword.text.markdown import format_code_block
from afterword_acp.jsonrpc import Message, MessageWriter, as_object, make_text_block
from afterword_acp.proxy.turn_details import TurnDetails

if TYPE_CHECKING:
    from afterword.session.delivery import Delivery


class EditorConnection(MessageWriter):
    supports_notices = False  # Set from the editor's `initialize` request.
    loads_transcripts = False  # Likewise. Turn details are stored only for an editor that can show them.
    has_disconnected = False

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.turn_details: dict[str, TurnDetails] = {}  # Of the running turns, by session id.

    def forward(self, message: Message, line: bytes | None) -> None:
        if line:
            self._collect_update(message)
        self.write_line(line) if line else self.send(message)

    @override
    def send(self, message: Message) -> None:
        self._collect_update(message)
        super().send(message)

    def show_notice(self, session_id: str, text: str, *, warning: bool = False, data: Message | None = None) -> None:
        """`data` is sent as `_meta.afterword`."""
        if self.supports_notices:
            meta = {"_meta": {"afterword": data}} if data else {}
            self.send_update(session_id, "notice", severity="warning" if warning else "info", title=text, **meta)
        else:
            self._show_status_line(session_id, text, [], {"severity": "warning" if warning else "info"} | (data or {}))

    def show_recall(self, session_id: str, recall: RecallResult) -> None:
        """Shows a summary line that expands to the items. `_meta` has the same as data, for our own clients."""
        if summary := recall.summary:
            items = _serialize_entries(recall.entries)
            listing = "\n".join(_format_item(item) for item in items)
            details = [{"type": "content", "content": make_text_block(format_code_block(listing))}] if items else []
            self._show_status_line(session_id, summary, details, {"recalled": items, "warnings": recall.warnings})

    def show_delivery(self, session_id: str, delivery: Delivery, use: ToolUse) -> None:
        """Like `show_recall`. `trigger` names the tool call that the decisions follow."""
        trigger = {"toolCallId": use.call_id, "kind": "edit" if delivery.is_edit else "read", "subagent": use.subagent}
        data = {"recalled": _serialize_entries(delivery.entries), "warnings": [], "trigger": trigger}
        details = [{"type": "content", "content": make_text_block(format_code_block(delivery.text))}]
        self._show_status_line(session_id, delivery.summary, details, data)

    def _collect_update(self, message: Message) -> None:
        if self.turn_details and message.get("method") == "session/update":
            params = as_object(message.get("params"))
            if details := self.turn_details.get(str(params.get("sessionId"))):
                details.add_update(as_object(params.get("update")))

    def _show_status_line(self, session_id: str, text: str, details: list[Message], data: Message) -> None:
        """Uses a completed tool call, which every editor shows on one line, apart from the agent's text."""
        call = {"toolCallId": f"afterword-{os.urandom(6).hex()}", "kind": "think", "status": "completed"}
        title = " ".join(f"Afterword: {text}".split())
        self.send_update(session_id, "tool_call", **call, title=title, content=details, _meta={"afterword": data})


def _serialize_entries(entries: list[Entry]) -> list[Message]:
    fields = ("ref", "section", "title", "why", "path", "line", "scores", "text")
    return [{name: getattr(entry, name) for name in fields} for entry in entries]


def _format_item(item: Message) -> str:
    if item["section"] == "code":
        return f"{item['path']}:{item['line']} {item['title']}"
    return str(item["text"]) if item["section"] == "answer" else f"[{item['ref']}] {item['title']}"
