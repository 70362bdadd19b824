"""Translates Codex's hook payloads. Codex has no read tool: it reads files with shell commands."""

import json
from types import MappingProxyType

from afterword.session.tool_use import FileAccess
from afterword.text.typed_text import clean_codex_prompt
from afterword_acp.agents.hook_events import (
    CANCELLED,
    DONE,
    PROMPT,
    TOOL,
    HookTranslator,
    Payload,
    get_object,
    get_text,
)
from afterword_acp.agents.patches import list_patch_edits


class CodexTranslator(HookTranslator):
    title = "Codex"
    event_kinds = MappingProxyType(
        {
            "UserPromptSubmit": PROMPT,
            "PostToolUse": TOOL,
            "Stop": DONE,
            "Interrupt": CANCELLED,
            "SessionEnd": CANCELLED,
        }
    )
    shell_tools = ("Bash",)
    file_tools = ("apply_patch",)

    def clean_prompt(self, text: str) -> str:
        return clean_codex_prompt(text)

    def list_accesses(self, tool: str, arguments: Payload, payload: Payload) -> list[FileAccess]:
        return list_patch_edits(get_text(arguments, "command"))

    def list_possible_parents(self, payload: Payload) -> list[str]:
        if not (path := get_text(payload, "transcript_path")):  # Null for an ephemeral session.
            return []
        with open(path, "rb") as transcript:
            parent_id = get_text(get_object(json.loads(transcript.readline()), "payload"), "forked_from_id")
        return [parent_id] if parent_id else []
