"""Collects the answer and the tool calls of one turn from the agent's session updates."""

import math
import re
import shlex
import time
from dataclasses import dataclass, field
from pathlib import Path

from afterword.memory.items import MAX_TEXT_LENGTH
from afterword.memory.store.episodes import Outcome
from afterword.session.model import OpenTurn
from afterword.session.tool_use import FileAccess, ToolUse
from afterword.workspace.undo.model import ToolCall
from afterword_acp.agents.claude_code.updates import is_from_subagent
from afterword_acp.jsonrpc import Message, as_object, as_objects, get_meta

_WRITE_KINDS = ("edit", "delete", "move")
_READ_ONLY_KINDS = ("read", "search", "fetch", "think", "switch_mode")
_AFTERWORD_TOOL_TITLE = re.compile(r"(?:mcp__)?afterword[ _]")  # The titles that agents give our MCP tools.
_BACKGROUND_JOB = re.compile(r"(?<![&>|])&(?![&>])")  # A shell's `&`, but not `&&`, `2>&1` or `&>`.


@dataclass(eq=False)
class PendingTurn:
    """A prompt that the agent has not yet answered."""

    open_turn: OpenTurn | None  # None if the workspace could not be opened.
    is_queued: bool  # It was sent during another turn.
    is_cancelled: bool = False
    calls: dict[str, Message] = field(default_factory=dict)  # By id. No diff or output, which may hold secrets.
    _started_at: float = field(default_factory=time.time)
    _chunks: list[str] = field(default_factory=list)
    _answer_length: int = 0
    _message_id: object = None

    @property
    def answer(self) -> str:
        return "".join(self._chunks)

    def apply_update(self, update: Message) -> dict[str, list[ToolCall]]:
        """If `update` changes what a tool call may have written, returns its new writes by its id."""
        kind = update.get("sessionUpdate")
        if kind == "agent_message_chunk" and not is_from_subagent(update):
            if update.get("messageId") != self._message_id:
                self._append_text("\n\n")
                self._message_id = update.get("messageId")
            self._append_text(str(as_object(update.get("content")).get("text", "")))
        elif kind in ("tool_call", "tool_call_update"):
            self._append_text("\n\n" * (kind == "tool_call" and not is_from_subagent(update)))
            call = self._merge_call(call_id := str(update.get("toolCallId")), update)
            if (writes := _list_writes(call)) != call.get("writes", []):
                call["writes"] = writes
                return {call_id: writes}
        return {}

    def build_tool_use(self, update: Message, directory: Path) -> ToolUse | None:
        """The files that a call has read or edited, if `update` completes one. Call it after `apply_update`."""
        call = self.calls.get(call_id := str(update.get("toolCallId")))
        if not call or update.get("status") != "completed" or is_from_subagent(update):
            return None
        paths = call["paths"] + (call["locations"] if call.get("kind") in ("read", "edit") else [])
        return ToolUse(call_id, str(directory), list(map(FileAccess, paths)), call.pop("command", ""))

    def get_outcome(self, response: Message) -> Outcome:
        result = as_object(response.get("result"))
        if self.is_cancelled or result.get("stopReason") == "cancelled":
            return "cancelled"
        if "error" in response:
            return "failed"
        if result.get("stopReason") == "refusal":
            return "refused"
        return "lookup" if get_meta(result, "afterword").get("lookup") else "done"

    def _merge_call(self, call_id: str, update: Message) -> Message:
        has_ended = update.get("status") in ("completed", "failed")
        # A call that is first reported when it has ended may have started at any time in the turn.
        started_at = self._started_at if has_ended else time.time()
        call = self.calls.setdefault(call_id, {"started_at": started_at, "paths": [], "locations": []})
        call |= {name: update[name] for name in ("kind", "title", "status") if update.get(name)}
        diffs = [part for part in as_objects(update.get("content")) if part.get("type") == "diff"]
        call["paths"] += [str(diff.get("path")) for diff in diffs]
        call["locations"] += [str(location.get("path")) for location in as_objects(update.get("locations"))]
        arguments = as_object(update.get("rawInput"))
        if isinstance(command := arguments.get("command"), str | list):
            call["command"] = command if isinstance(command, str) else shlex.join(map(str, command))
        has_flag = any(value is True for name, value in arguments.items() if "background" in name.lower())
        if has_flag or _BACKGROUND_JOB.search(str(arguments.get("command"))):
            call["is_background"] = True
        if has_ended:
            call["ended_at"] = time.time()
        return call

    def _append_text(self, text: str) -> None:
        if text.strip() or (self._chunks and text and not (text == "\n\n" and self._chunks[-1] == text)):
            self._chunks.append(text)
            self._answer_length += len(text)
        if self._answer_length > 8 * MAX_TEXT_LENGTH:  # Only the start and the end will be stored.
            self._chunks = [self.answer[: 2 * MAX_TEXT_LENGTH], self.answer[-2 * MAX_TEXT_LENGTH :]]
            self._answer_length = 4 * MAX_TEXT_LENGTH


def _list_writes(call: Message) -> list[ToolCall]:
    """The edit and the command that an ACP tool call amounts to. Empty for a call that only reads."""
    kind, started_at, ended_at, writes = call.get("kind"), call["started_at"], call.get("ended_at", math.inf), []
    paths = call["paths"] + (call["locations"] if kind in _WRITE_KINDS else [])
    if paths and call.get("status") in ("completed", "in_progress"):
        writes.append(ToolCall(started_at, ended_at, tuple(dict.fromkeys(paths))))
    is_edit = kind in _WRITE_KINDS and paths
    if not is_edit and kind not in _READ_ONLY_KINDS and not _AFTERWORD_TOOL_TITLE.match(str(call.get("title"))):
        # A subagent or a background job may go on writing after its call has ended.
        is_bounded = kind == "execute" and not call.get("is_background")
        writes.append(ToolCall(started_at, ended_at if is_bounded else math.inf, is_command=True))
    return writes
