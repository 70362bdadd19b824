"""Gemini CLI's chat logs: a header, then messages. A later record with the same id replaces the earlier one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from afterword.errors import UserError
from afterword.memory.transfer.agents.base import AgentImporter
from afterword.memory.transfer.agents.json_entries import (
    Entry,
    get_blocks,
    get_object,
    join_text,
    read_entries,
    read_first_entry,
    read_json_object,
)
from afterword.memory.transfer.markdown_notes import parse_timestamp
from afterword.memory.transfer.transcripts import Transcript, TranscriptSource, TranscriptTurn
from afterword.text.block import strip_blocks
from afterword.text.typed_text import GEMINI_SUMMARY_REPLY, clean_gemini_prompt


class GeminiImporter(AgentImporter):
    title = "Gemini CLI"

    def get_default_directory(self) -> Path:
        return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"

    def list_transcripts(self, directory: Path) -> Iterator[TranscriptSource]:
        for marker in sorted(directory.glob("tmp/*/.project_root")):
            for file in sorted(marker.parent.glob("chats/session-*.json*")):
                with suppress(UserError, OSError):
                    root = Path(os.fsdecode(marker.read_bytes().strip())).resolve()
                    header = read_json_object(file) if file.suffix == ".json" else read_first_entry(file)
                    if (session_id := header.get("sessionId")) and header.get("kind") != "subagent":
                        yield TranscriptSource(str(file), str(session_id), root, partial(_read_transcript, file))


def _read_transcript(file: Path) -> Transcript:
    transcript = Transcript()
    if file.suffix == ".json":  # Older releases write one document.
        entries: Iterable[Entry] = get_blocks(read_json_object(file).get("messages"))
    else:
        entries = read_entries(file, transcript.invalid_lines)
    messages, rewound_ids = _collect_messages(entries)
    for message_id, message in messages.items():
        text = join_text([part for part in get_blocks(message.get("content")) if not part.get("thought")])
        if message.get("type") == "user" and (prompt := clean_gemini_prompt(strip_blocks(text))):
            transcript.turns.append(TranscriptTurn(message_id, parse_timestamp(message.get("timestamp")), [prompt]))
        elif message.get("type") == "gemini" and transcript.turns:
            _add_response(transcript.turns[-1], text, get_blocks(message.get("toolCalls")))
    for turn in transcript.turns:
        if turn.key in rewound_ids:
            turn.outcome = "undone"
    return transcript


def _collect_messages(entries: Iterable[Entry]) -> tuple[dict[str, Entry], set[str]]:
    """Returns the messages by id, and the ids of those that the user rewound."""
    messages, rewound_ids, is_copying = dict[str, Entry](), set[str](), False
    for entry in entries:
        if (target := str(entry.get("$rewindTo"))) in messages:
            rewound_ids.update(list(messages)[list(messages).index(target) :])
        elif "id" not in entry:
            is_copying = False
        elif messages and entry.get("content") == [{"text": GEMINI_SUMMARY_REPLY}]:
            # Compaction writes its summary as a user message, then this reply, then copies of the recent messages.
            messages.popitem()
            is_copying = True
        elif not is_copying:
            messages[str(entry["id"])] = entry
    return messages, rewound_ids


def _add_response(turn: TranscriptTurn, text: str, calls: list[Entry]) -> None:
    turn.answers += filter(None, [text])
    is_cancelled = any(call.get("status") == "cancelled" for call in calls)
    turn.outcome, turn.is_running = "cancelled" if is_cancelled else "done", bool(calls) and not is_cancelled
    for call in calls:
        path = get_object(call, "args").get("file_path")
        if call.get("name") in ("replace", "write_file") and call.get("status") == "success" and path:
            turn.edits[str(call.get("id"))] = str(path)
