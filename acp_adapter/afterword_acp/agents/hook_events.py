"""An agent's hook payload as an event of the session pipeline.

Every hook process imports this, so it avoids `dataclasses`, `typing` and `pathlib`, which double Python's start-up.
"""

import os

from afterword.session.tool_use import FileAccess, ToolUse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

type Payload = dict[str, Any]

# The kinds of event. The last three end the open turn, and are named for its outcome.
PROMPT, TOOL, COMPACTION, FORK = "prompt", "tool", "compaction", "fork"
DONE, FAILED, CANCELLED = "done", "failed", "cancelled"


class HookEvent:
    def __init__(self, kind: str, session_id: str, directory: str, subagent: str = "") -> None:
        self.kind, self.session_id, self.directory, self.subagent = kind, session_id, directory, subagent
        self.text = ""  # The prompt as the user typed it, or the answer.
        self.tool_use: ToolUse | None = None
        self.possible_parent_ids: list[str] = []  # Of a fork.
        self.accepts_context = False  # Of a compaction: the agent passes the hook's text to the model.


class HookTranslator:
    """The defaults follow Claude Code's hook protocol, which the other agents have adopted with changes."""

    title = ""
    event_kinds: Mapping[str, str]  # By the agent's event name. `SessionStart` is handled for all.
    shell_tools: tuple[str, ...] = ()
    file_tools: tuple[str, ...] = ()
    answer_field = "last_assistant_message"

    def parse_event(self, payload: Payload) -> HookEvent | None:
        """None if `payload` has no meaning for the pipeline."""
        name, subagent = get_text(payload, "hook_event_name"), get_text(payload, "agent_id")
        source = get_text(payload, "source") if name == "SessionStart" else ""
        kind = {"compact": COMPACTION, "fork": FORK}.get(source) or self.event_kinds.get(name)
        if not kind or (subagent and kind not in (TOOL, COMPACTION)):  # A subagent's prompt is not the user's.
            return None
        if not (session_id := get_text(payload, "session_id")) or not os.path.isabs(cwd := get_text(payload, "cwd")):
            raise ValueError(f"the {name} event has no `session_id`, or no absolute `cwd`")
        # The agent's `cd` into another repository must not move the conversation there.
        event = HookEvent(kind, session_id, get_text(payload, "session_root_dir") or cwd, subagent)
        if kind == PROMPT:
            event.text = self.clean_prompt(get_text(payload, "prompt"))
            return event if event.text else None  # Empty for a message that the agent generated.
        if kind == TOOL:
            event.tool_use = self._parse_tool_use(payload, cwd, subagent)
        elif kind == COMPACTION:
            event.accepts_context = bool(source)
        elif kind == FORK:
            event.possible_parent_ids = self.list_possible_parents(payload)
        elif kind == DONE:
            event.text = get_text(payload, self.answer_field)
        return event

    def clean_prompt(self, text: str) -> str:
        raise NotImplementedError

    def list_accesses(self, tool: str, arguments: Payload, payload: Payload) -> list[FileAccess]:
        """The files that `tool`, one of `file_tools`, has read or edited."""
        raise NotImplementedError

    def list_possible_parents(self, payload: Payload) -> list[str]:
        """Session ids that include the one which this session was forked from."""
        return []

    def find_compaction_id(self, payload: Payload) -> str:
        """Identifies the conversation's latest compaction, for an agent that has no event for one."""
        return ""

    def _parse_tool_use(self, payload: Payload, cwd: str, subagent: str) -> ToolUse:
        tool, arguments = get_text(payload, "tool_name"), get_object(payload, "tool_input")
        accesses = self.list_accesses(tool, arguments, payload) if tool in self.file_tools else []
        command = get_text(arguments, "command") if tool in self.shell_tools else ""
        directory = os.path.join(cwd, get_text(arguments, "workdir", "dir_path")) if command else cwd
        call_id = get_text(payload, "tool_use_id") or os.urandom(8).hex()
        return ToolUse(call_id, directory, [access for access in accesses if access.path], command, subagent)


def get_text(payload: Payload, *names: str) -> str:
    """The first of the fields `names` that is a string, or ""."""
    return next((value for name in names if isinstance(value := payload.get(name), str)), "")


def get_object(payload: Payload, name: str) -> Payload:
    return value if isinstance(value := payload.get(name), dict) else {}
