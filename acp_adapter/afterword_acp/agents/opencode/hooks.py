"""Translates the payloads of `plugin.js`, which have Claude Code's event names and opencode's tools."""

from types import MappingProxyType

from afterword.session.tool_use import FileAccess, get_line_range
from afterword.text.typed_text import clean_opencode_prompt
from afterword_acp.agents.hook_events import (
    CANCELLED,
    COMPACTION,
    DONE,
    FAILED,
    PROMPT,
    TOOL,
    HookTranslator,
    Payload,
    get_text,
)
from afterword_acp.agents.patches import list_patch_edits


class OpencodeTranslator(HookTranslator):
    title = "opencode"
    event_kinds = MappingProxyType(
        {
            "UserPromptSubmit": PROMPT,
            "PostToolUse": TOOL,
            "PostCompact": COMPACTION,
            "Stop": DONE,
            "StopFailure": FAILED,
            "Interrupt": CANCELLED,
        }
    )
    shell_tools = ("bash",)
    file_tools = ("read", "edit", "write", "apply_patch")

    def clean_prompt(self, text: str) -> str:
        return clean_opencode_prompt(text)

    def list_accesses(self, tool: str, arguments: Payload, payload: Payload) -> list[FileAccess]:
        if tool == "apply_patch":
            return list_patch_edits(get_text(arguments, "patchText"))
        path = get_text(arguments, "filePath")
        if tool == "read":
            return [FileAccess(path, get_line_range(arguments.get("offset"), arguments.get("limit")))]
        return [FileAccess(path, is_edit=True, new_text=get_text(arguments, "newString"))]

    def list_possible_parents(self, payload: Payload) -> list[str]:
        return list(map(str, payload.get("possible_parent_ids") or ()))
