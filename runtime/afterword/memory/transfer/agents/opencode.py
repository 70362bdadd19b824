"""opencode's SQLite database of sessions, messages and their parts."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from afterword.errors import UserError
from afterword.memory.transfer.agents.base import AgentImporter
from afterword.memory.transfer.agents.json_entries import Entry, get_blocks, get_object, join_text
from afterword.memory.transfer.transcripts import Transcript, TranscriptSource, TranscriptTurn
from afterword.text.block import strip_blocks
from afterword.text.typed_text import clean_opencode_prompt


class OpencodeImporter(AgentImporter):
    title = "opencode"

    def get_default_directory(self) -> Path:
        return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "opencode"

    def list_transcripts(self, directory: Path) -> Iterator[TranscriptSource]:
        if (file := directory / "opencode.db").is_file():
            sql = "SELECT id, directory FROM session WHERE parent_id IS NULL ORDER BY time_created"
            for session_id, root in _query_database(file, sql):
                read = partial(_read_transcript, file, session_id)
                yield TranscriptSource(f"{file}, {session_id}", session_id, Path(root).resolve(), read)


def _read_transcript(file: Path, session_id: str) -> Transcript:
    parts, turns = defaultdict[str, list[Entry]](list), list[TranscriptTurn]()
    sql = "SELECT message_id, data FROM part WHERE session_id = ? AND json_type(data) = 'object' ORDER BY id"
    for message_id, data in _query_database(file, sql, session_id):
        parts[message_id].append(json.loads(data))
    sql = """SELECT id, data, coalesce(json_extract(data, '$.time.created'), time_created) AS created FROM message
             WHERE session_id = ? AND json_type(data) = 'object' ORDER BY created, id"""
    for message_id, data, created_ms in _query_database(file, sql, session_id):
        message = json.loads(data)
        text = join_text(
            [each for each in parts[message_id] if each.get("type") == "text" and not each.get("synthetic")]
        )
        if message.get("role") == "user" and (prompt := clean_opencode_prompt(strip_blocks(text))):
            # A fork's copy of a message has a new id, and the same time.
            turns.append(TranscriptTurn(f"opencode {created_ms}", created_ms / 1000, [prompt]))
        elif message.get("role") == "assistant" and turns and not message.get("summary"):
            _add_response(turns[-1], message, text, parts[message_id])
    return Transcript(turns)


def _add_response(turn: TranscriptTurn, message: Entry, text: str, parts: list[Entry]) -> None:
    turn.answers += filter(None, [text])
    error_name = get_object(message, "error").get("name")
    turn.outcome = "cancelled" if error_name == "MessageAbortedError" else "failed" if error_name else "done"
    turn.is_running = not error_name and message.get("finish") in (None, "tool-calls")
    for part in parts:
        state = get_object(part, "state")
        if part.get("tool") in ("edit", "write", "apply_patch") and state.get("status") == "completed":
            files = [get_object(state, "input"), *get_blocks(get_object(state, "metadata").get("files"))]
            turn.edits |= {str(path): str(path) for each in files if (path := each.get("filePath"))}


def _query_database(file: Path, sql: str, *parameters: str) -> list[Any]:
    try:
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            return connection.execute(sql, parameters).fetchall()
    except sqlite3.Error as error:
        raise UserError(f"{file} cannot be read as opencode's database: {error}") from None
