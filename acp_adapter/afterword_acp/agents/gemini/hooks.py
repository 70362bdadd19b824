"""Translates Gemini CLI's hook payloads."""

import json
from types import MappingProxyType

from afterword.session.tool_use import FileAccess, get_line_range
from afterword.text.typed_text import GEMINI_SUMMARY_REPLY, clean_gemini_prompt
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


class GeminiTranslator(HookTranslator):
    title = "Gemini CLI"
    event_kinds = MappingProxyType(
        {"BeforeAgent": PROMPT, "AfterTool": TOOL, "AfterAgent": DONE, "SessionEnd": CANCELLED}
    )
    shell_tools = ("run_shell_command",)
    file_tools = ("read_file", "replace", "write_file")
    answer_field = "prompt_response"

    def clean_prompt(self, text: str) -> str:
        return clean_gemini_prompt(text)

    def list_accesses(self, tool: str, arguments: Payload, payload: Payload) -> list[FileAccess]:
        if get_object(payload, "tool_response").get("error"):
            return []
        path = get_text(arguments, "file_path")
        if tool != "read_file":
            return [FileAccess(path, is_edit=True, new_text=get_text(arguments, "new_string"))]
        first, last = arguments.get("start_line") or 1, arguments.get("end_line")
        line_count = last - first + 1 if isinstance(first, int) and isinstance(last, int) else None
        return [FileAccess(path, get_line_range(first, line_count))]

    def find_compaction_id(self, payload: Payload) -> str:
        """Reads the chat log. `PreCompress` fires before every model request, whether or not anything is compacted."""
        try:
            with open(get_text(payload, "transcript_path"), "rb") as transcript:
                content = transcript.read()
        except OSError:
            return ""
        # Quotes inside a JSON string are escaped, so no message text or file content can match this.
        end = content.rfind(f'"type":"gemini","content":[{{"text":"{GEMINI_SUMMARY_REPLY}"}}]'.encode())
        if end < 0:
            return ""
        return get_text(json.loads(content[content.rfind(b"\n", 0, end) + 1 : end].rstrip(b",") + b"}"), "id")
