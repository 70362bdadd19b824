"""Parses Claude Code's transcripts."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from afterword.memory.transfer.agents.json_entries import (
    Entry,
    get_blocks,
    get_directory,
    get_object,
    join_text,
    read_entries,
)
from afterword.memory.transfer.markdown_notes import parse_timestamp
from afterword.memory.transfer.transcripts import Transcript, TranscriptSource, TranscriptTurn
from afterword.text.block import strip_blocks
from afterword.text.typed_text import clean_claude_code_prompt

_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
# The ACP adapter sends each attached file as a text block of its own.
_ATTACHMENT = re.compile(r'\s*<context ref="')
_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.S)
_REFUSAL = re.compile(r"The user doesn't want to proceed.*?the user said:(.*?)(?:\n\nNote: The user's next|$)", re.S)


def open_transcript(file: Path) -> TranscriptSource:
    directory = None
    with suppress(OSError):  # Reported when the transcript is read.
        directory = next(filter(None, (get_directory(entry, "cwd") for entry in read_entries(file))), None)
    return TranscriptSource(str(file), file.stem, directory, partial(_read_transcript, file))


def _read_transcript(file: Path) -> Transcript:
    invalid_lines: list[int] = []
    entries = list(read_entries(file, invalid_lines))
    sessions = (fields.get("sessionId") for entry in entries for fields in (entry, get_object(entry, "forkedFrom")))
    parent_ids = {session for session in sessions if session and isinstance(session, str)} - {file.stem}
    return Transcript(_parse_turns(entries, file.stem), parent_ids, invalid_lines)


def _parse_turns(entries: Iterable[Entry], session: str) -> list[TranscriptTurn]:
    turns: list[TranscriptTurn] = []
    index_by_parent: dict[str, int] = {}
    for index, entry in enumerate(entries):
        if any(map(entry.get, ("isMeta", "isSidechain", "isCompactSummary"))):
            continue
        text = (
            _extract_user_text(entry, get_object(entry, "message").get("content"))
            if entry.get("type") == "user"
            else ""
        )
        if text and not text.startswith("[Request interrupted"):
            # Rewinding writes a second prompt after the same entry.
            if parent := entry.get("parentUuid"):
                for earlier in turns[index_by_parent.setdefault(str(parent), len(turns)) :]:
                    earlier.outcome = "undone"
            key = get_object(entry, "forkedFrom").get("messageUuid") or entry.get("uuid") or f"{session} {index}"
            at, branch = parse_timestamp(entry.get("timestamp")), str(entry.get("gitBranch") or "")
            turns.append(TranscriptTurn(str(key), at, [text], branch))
        elif turns and text:
            turns[-1].outcome, turns[-1].is_running = "cancelled", False
        elif turns:
            _add_entry(entry, turns[-1])
    return turns


def _add_entry(entry: Entry, turn: TranscriptTurn) -> None:
    message, queued = get_object(entry, "message"), get_object(entry, "attachment")
    blocks = get_blocks(message.get("content"))
    if entry.get("isApiErrorMessage"):
        turn.outcome, turn.is_running = "failed", False
    elif entry.get("type") == "assistant" and message.get("model") != "<synthetic>":
        turn.answers += filter(None, [join_text(blocks)])
        turn.outcome = "done"
        turn.is_running = message.get("stop_reason") == "tool_use" or not (blocks and "text" in blocks[-1])
        for call in blocks:
            arguments = get_object(call, "input")
            path = arguments.get("file_path") or arguments.get("notebook_path") or arguments.get("path")
            if call.get("name") in _EDIT_TOOLS and path:
                turn.edits[str(call.get("id"))] = str(path)
    elif queued.get("type") == "queued_command" and queued.get("commandMode", "prompt") == "prompt":
        # Typed while the agent was working.
        turn.prompts += filter(None, [_extract_user_text(queued, queued.get("prompt"))])
    for result in (block for block in blocks if block.get("is_error")):
        turn.edits.pop(str(result.get("tool_use_id")), None)
        if refusal := _REFUSAL.match(join_text(get_blocks(result.get("content")))):
            turn.prompts.append(refusal[1].strip())


def _extract_user_text(entry: Entry, content: object) -> str:
    """Returns the text that the user typed. Other sessions and background tasks also send "user" messages."""
    if entry.get("isMeta") or get_object(entry, "origin").get("kind", "human") != "human":
        return ""
    blocks = [part for part in get_blocks(content) if not _ATTACHMENT.match(str(part.get("text")))]
    text = strip_blocks(join_text(blocks))
    return clean_claude_code_prompt(text) or " ".join(_COMMAND.findall(text)).strip()
