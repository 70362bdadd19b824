"""Collects the session updates that the editor is sent during one turn, and reduces them to a bounded size."""

import json
from itertools import takewhile

from afterword.memory.items import MAX_TEXT_LENGTH, sanitize_text
from afterword.text.redaction import redact
from afterword_acp.jsonrpc import Message, as_object, as_objects, get_meta, make_text_block

MAX_TURN_LENGTH = 1 << 20  # Characters of JSON. Beyond it, tool calls lose their output and diffs.
MAX_UPDATES, MAX_OUTPUT_LENGTH, DIFF_CONTEXT_LINES = 2000, 6000, 20
_CHUNK_KINDS = ("agent_message_chunk", "agent_thought_chunk")
_CALL_FIELDS = ("toolCallId", "title", "kind", "status", "locations", "content")


class TurnDetails:
    def __init__(self, attachments: list[Message]) -> None:
        self._attachments = attachments
        self._updates: list[Message] = []
        self._calls: dict[str, Message] = {}  # By id. The values are also in `_updates`.

    def add_update(self, update: Message) -> None:
        """Joins a message's chunks, so that a secret that spans two is redacted, and merges a call's updates."""
        kind, last = update.get("sessionUpdate"), self._updates[-1] if self._updates else {}
        if kind in _CHUNK_KINDS:
            text, message_id = str(as_object(update.get("content")).get("text", "")), update.get("messageId")
            if (last.get("sessionUpdate"), last.get("messageId")) == (kind, message_id):
                last["content"].append(text)
            else:
                self._updates.append({"sessionUpdate": kind, "messageId": message_id, "content": [text]})
        elif kind in ("tool_call", "tool_call_update"):
            if (call_id := str(update.get("toolCallId"))) not in self._calls:
                meta = {"_meta": {"afterword": data}} if (data := get_meta(update, "afterword")) else {}
                self._calls[call_id] = {"sessionUpdate": "tool_call"} | meta
                self._updates.append(self._calls[call_id])
            self._calls[call_id] |= {name: update[name] for name in _CALL_FIELDS if update.get(name) is not None}
        elif kind in ("plan", "notice"):
            self._updates.append(update)

    def serialize(self, response: Message) -> Message:
        """`response` ends the turn. Of more than MAX_UPDATES updates, the last are kept, which have the answer."""
        updates, length = [], 0
        for update in map(_shorten_update, self._updates[-MAX_UPDATES:]):
            if length + len(json.dumps(update)) > MAX_TURN_LENGTH and update["sessionUpdate"] == "tool_call":
                update["content"] = [_make_output("Not kept, because the turn exceeds the size limit.")]
            length += len(json.dumps(update))
            updates.append(update)
        stop_reason = as_object(response.get("result")).get("stopReason")
        ending = {"error": response["error"]} if "error" in response else {"stopReason": stop_reason}
        return {"attachments": self._attachments, "updates": updates} | ending


def _shorten_update(update: Message) -> Message:
    if update["sessionUpdate"] in _CHUNK_KINDS:
        return update | {"content": make_text_block(sanitize_text("".join(update["content"])))}
    if update["sessionUpdate"] != "tool_call":
        return update
    parts = as_objects(update.get("content"))
    output = "\n".join(str(as_object(part.get("content")).get("text", "")) for part in parts)
    outputs = [_make_output(text)] if (text := sanitize_text(output, MAX_OUTPUT_LENGTH)) else []
    return update | {"content": outputs + [_shorten_diff(part) for part in parts if part.get("type") == "diff"]}


def _shorten_diff(diff: Message) -> Message:
    """Of a long file, keeps the lines from the first change to the last, with DIFF_CONTEXT_LINES around them."""
    texts = [str(diff.get(name) or "") for name in ("oldText", "newText")]
    if not MAX_TEXT_LENGTH < max(map(len, texts)) < 4 * MAX_TURN_LENGTH:
        return diff
    # Redacted first, because no pattern matches a private key without its first line.
    old, new = (redact(text).splitlines(keepends=True) for text in texts)
    prefix_length = _count_common_lines(old, new)
    suffix_length = _count_common_lines(old[prefix_length:][::-1], new[prefix_length:][::-1])
    start, end = max(prefix_length - DIFF_CONTEXT_LINES, 0), min(DIFF_CONTEXT_LINES - suffix_length, 0) or None
    return diff | {"oldText": "".join(old[start:end]), "newText": "".join(new[start:end])}


def _count_common_lines(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new, strict=False)))


def _make_output(text: str) -> Message:
    return {"type": "content", "content": make_text_block(text)}
