"""Translates Claude Code's hook payloads."""

import os
from types import MappingProxyType

from afterword.session.tool_use import FileAccess, get_line_range
from afterword.text.typed_text import clean_claude_code_prompt
from afterword_acp.agents.hook_events import CANCELLED, DONE, FAILED, PROMPT, TOOL, HookTranslator, Payload, get_text


class ClaudeCodeTranslator(HookTranslator):
    title = "Claude Code"
    event_kinds = MappingProxyType(
        {
            "UserPromptSubmit": PROMPT,
            "PostToolUse": TOOL,
            "PostToolUseFailure": TOOL,  # A command that fails may still have changed files.
            "Stop": DONE,
            "StopFailure": FAILED,
            "SessionEnd": CANCELLED,
        }
    )
    shell_tools = ("Bash", "PowerShell")
    file_tools = ("Read", "Edit", "MultiEdit", "Write", "NotebookEdit")

    def clean_prompt(self, text: str) -> str:
        return clean_claude_code_prompt(text)

    def list_accesses(self, tool: str, arguments: Payload, payload: Payload) -> list[FileAccess]:
        if payload.get("hook_event_name") == "PostToolUseFailure":
            return []
        path = get_text(arguments, "file_path", "notebook_path", "path")
        if tool == "Read":
            return [FileAccess(path, get_line_range(arguments.get("offset"), arguments.get("limit")))]
        return [FileAccess(path, is_edit=True, new_text=get_text(arguments, "new_string"))]

    def list_possible_parents(self, payload: Payload) -> list[str]:
        """Neither the payload nor the transcript names the parent, so this is every session of the project."""
        directory = os.path.dirname(get_text(payload, "transcript_path"))
        return [name.removesuffix(".jsonl") for name in os.listdir(directory)] if os.path.isdir(directory) else []
