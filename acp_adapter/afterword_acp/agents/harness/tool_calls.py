"""Harness sends tool calls with only a name and arguments. This adds kinds, titles, locations, diffs and plans."""

import os
import re
from pathlib import Path

from afterword.text.tokenizer import truncate_line
from afterword.workspace.files import MAX_FILE_BYTES
from afterword_acp.jsonrpc import Message, as_object, as_objects, make_text_block

MAX_CACHED_FILES = 200
COMPARED_LINE_LENGTH = 900  # Harness truncates a line of `read` output at 2,000 UTF-16 code units.

# Each tool's ACP kind, the verb for its title, and the name of the argument that follows the verb.
_TOOLS = {
    "read": ("read", "Read", "file_path"),
    "read_image": ("read", "View", "file_path"),
    "edit": ("edit", "Edit", "file_path"),
    "write": ("edit", "Write", "file_path"),
    "bash": ("execute", "Run", "command"),
    "pwsh": ("execute", "Run", "command"),
    "grep": ("search", "Search for", "pattern"),
    "glob": ("search", "Find", "pattern"),
    "web_search": ("fetch", "Search the web for", "queries"),
    "web_fetch": ("fetch", "Fetch", "url"),
    "working_directory": ("other", "Working directory", "cd"),
    "subagent": ("other", "Delegate:", "description"),
    "subagent_fork": ("other", "Delegate:", "description"),
    "todo_write": ("think", "Update the plan", ""),
}


def _read_exact_text(file: Path) -> str | None:
    """Keeps the BOM and line endings. None unless `file` is UTF-8 of at most MAX_FILE_BYTES."""
    try:
        return file.read_bytes().decode() if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES else None
    except OSError, ValueError:
        return None


def _normalize_newlines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _matches_read_output(text: str, output: str) -> bool:
    """Whether `text` matches the numbered lines and the total line count in a `read` call's `output`."""
    lines = _normalize_newlines(text).removesuffix("\n").split("\n") if _normalize_newlines(text) else []
    total = re.search(r"^\((?:End of file - total|Showing lines \S+ of) (\d+)", output, re.M)
    numbered_lines = re.findall(r"^(\d+): (.*)$", output, re.M)
    return (not total or int(total[1]) == len(lines)) and all(
        int(number) <= len(lines)
        and lines[int(number) - 1][:COMPARED_LINE_LENGTH].rstrip("\r") == line[:COMPARED_LINE_LENGTH].rstrip("\r")
        for number, line in numbered_lines
    )


class HarnessToolCallEnricher:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        # The base of relative paths. The model can change it, and Harness restores it on resume.
        self._working_directory = directory
        self._pending_calls: dict[str, tuple[str, Message]] = {}  # Call id to (tool name, enriched call).
        # Harness edits only what it has read, so the text cached at the last read is the text before an edit.
        self._text_cache: dict[Path, str | None] = {}
        self._read_this_turn: set[Path] = set()

    def begin_turn(self) -> None:
        self._read_this_turn.clear()

    def enrich_update(self, update: Message) -> list[Message]:
        call_id, kind = str(update.get("toolCallId")), update.get("sessionUpdate")
        if kind == "tool_call" and update.get("kind", "other") == "other":
            name = str(update.get("title"))
            self._pending_calls[call_id] = (
                name,
                call := update | self._describe_call(name, as_object(update.get("rawInput"))),
            )
            return [call]
        if (
            kind == "tool_call_update"
            and update.get("status") in ("completed", "failed")
            and call_id in self._pending_calls
        ):
            name, call = self._pending_calls.pop(call_id)
            if update["status"] == "completed":
                return self._finish_call(name, as_object(call.get("rawInput")), update)
        return [update]

    def enrich_permission_request(self, tool_call: Message) -> Message:
        """Harness's `tool_call` has only an id, which does not tell the user what they would allow."""
        _, call = self._pending_calls.get(str(tool_call.get("toolCallId")), ("", {}))
        arguments = as_object(call.get("rawInput"))
        fields = {name: call[name] for name in ("title", "kind", "locations", "rawInput", "content") if name in call}
        if requested_access := arguments.get("sandbox_permissions"):
            details = f"{arguments.get('justification', '')}\n{arguments.get('command', '')}"
            reason = f"Asks for {requested_access} access. {details}".strip()
            fields["title"] = f"{call['title']} (needs {requested_access})"
            fields["content"] = [{"type": "content", "content": make_text_block(reason)}, *call.get("content", [])]
        return fields | tool_call

    def _describe_call(self, name: str, arguments: Message) -> Message:
        if name.startswith("mcp__"):
            return {"title": " ".join(name.split("__")[1:])}
        if name not in _TOOLS:
            return {}
        kind, verb, title_argument = _TOOLS[name]
        subject = (
            "; ".join(map(str, value)) if isinstance(value := arguments.get(title_argument, ""), list) else str(value)
        )
        fields: Message = {"kind": kind, "title": f"{verb} {truncate_line(subject, 120)}".strip()}
        if file := self._resolve_path(arguments.get("file_path") or arguments.get("path")):
            line = (
                {"line": arguments["offset"]}
                if type(arguments.get("offset")) is int and arguments["offset"] > 0
                else {}
            )
            fields["locations"] = [{"path": str(file), **line}]
            if title_argument == "file_path" and file.is_relative_to(self._directory):
                fields["title"] = f"{verb} {file.relative_to(self._directory).as_posix()}"
            if name == "read":
                self._cache_text(file)
            elif kind == "edit":
                fields["content"] = [self._build_diff(name, arguments, file)]
        return fields

    def _finish_call(self, name: str, arguments: Message, update: Message) -> list[Message]:
        if name == "todo_write":
            entries = [
                {"content": todo.get("content"), "status": todo.get("status"), "priority": "medium"}
                for todo in as_objects(arguments.get("todos"))
            ]
            return [update, {"sessionUpdate": "plan", "entries": entries}]
        output = "".join(
            str(as_object(part.get("content")).get("text", "")) for part in as_objects(update.get("content"))
        )
        if name == "working_directory" and os.path.isabs(output):
            self._working_directory = Path(output)
        if name not in ("read", "edit", "write") or not (
            file := self._resolve_reported_path(arguments.get("file_path"), output)
        ):
            return [update]
        if name == "read":
            if file not in self._text_cache:
                self._cache_text(file)
            # A slow editor delays this update, so the cached text may already include the next edit.
            if not _matches_read_output(self._text_cache[file] or "", output):
                self._text_cache[file] = None
            self._read_this_turn.add(file)
            return [update]
        before, diff = self._text_cache.get(file), self._build_diff(name, arguments, file)
        if name == "edit" and before is not None:
            # Harness drops a BOM and normalizes line endings. Its next edit to this file may have started already,
            # so `disk_text` is used only if it equals the expected result of this edit.
            normalized, old, new = map(_normalize_newlines, (before, diff["oldText"], diff["newText"]))
            if old and old in normalized:
                expected, disk_text = normalized.replace(old, new), _read_exact_text(file) or ""
                diff |= {
                    "oldText": before,
                    "newText": disk_text if _normalize_newlines(disk_text) == expected else expected,
                }
        elif name == "write" and "Created file" in output and file not in self._read_this_turn:
            diff["oldText"] = None
        elif name == "write" and before is None:
            return [update]  # An empty `oldText` would claim that the file is new.
        self._text_cache[file] = diff["newText"] if name == "write" or diff["oldText"] is before else None
        return [update | {"content": [diff]}]

    def _build_diff(self, name: str, arguments: Message, file: Path) -> Message:
        old = str(arguments.get("old_string", "")) if name == "edit" else self._text_cache.get(file)
        new = str(arguments.get("new_string" if name == "edit" else "content", ""))
        return {"type": "diff", "path": str(file), "oldText": old, "newText": new}

    def _cache_text(self, file: Path) -> None:
        previous_text = self._text_cache.pop(file, None)
        # If a shell removes a file and the model recreates it, the diff still starts from the old text.
        self._text_cache[file] = (
            previous_text if file in self._read_this_turn and not os.path.exists(file) else _read_exact_text(file)
        )
        if len(self._text_cache) > MAX_CACHED_FILES:
            del self._text_cache[next(iter(self._text_cache))]

    def _resolve_reported_path(self, path: object, output: str) -> Path | None:
        """Prefers the absolute path in `output`, which reveals a change of directory made before a resume."""
        file, match = self._resolve_path(path), re.match(r"<path>(.+)</path>|The file (.+) has been updated", output)
        if file and match and os.path.realpath(reported_path := match[1] or match[2]) != os.path.realpath(file):
            if reported_path.endswith(relative := os.sep + os.path.normpath(str(path))):
                self._working_directory = Path(reported_path.removesuffix(relative))
            return self._resolve_path(reported_path)
        return file

    def _resolve_path(self, path: object) -> Path | None:
        return Path(os.path.normpath(self._working_directory / path)) if isinstance(path, str) and path else None
