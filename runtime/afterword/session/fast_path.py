"""Handles the usual tool call, which has no decision to deliver, for a hook process that must exit at once.

It uses the tables of `storage.session_store` and `workspace.undo.activity` directly, and imports little more than
`sqlite3`.
"""

import json
import os
import sqlite3
import time

from afterword.session.tool_use import FileAccess, ToolUse
from afterword.storage.file_names import SESSION_FILE_NAME

BUSY_TIMEOUT_SECONDS = 0.5
MEMORY_VERSION_SQL = "SELECT coalesce(max(sequence), 0) FROM changes"
DIGEST_SQL = "SELECT digest FROM watched_paths WHERE root = ? AND path = ?"
SAVE_TOOL_CALL_SQL = """INSERT INTO tool_calls SELECT id, ?, ?, ? FROM open_turns WHERE id = ? AND is_recorded
                        ON CONFLICT DO UPDATE SET calls = excluded.calls, opened = excluded.opened"""
HOOK_INTERFACE = "hook"


def try_handle_tool_use(data_directory: str, session_id: str, use: ToolUse) -> bool:
    """Logs `use` and returns True if it has nothing to deliver. If not, call `Conversation.handle_tool_use`."""
    try:
        store = _connect(os.path.join(data_directory, SESSION_FILE_NAME))
        try:
            return _handle_tool_use(store, session_id, use)
        finally:
            store.close()
    except sqlite3.Error, OSError, ValueError:
        return False


def format_mark(subagent: str, key: str) -> str:
    """An element of `SessionState.delivery_marks`."""
    return f"{subagent} {key}"


def list_activity_rows(
    actor: str, started_at: float, ended_at: float, paths: tuple[str, ...], is_command: bool
) -> list[tuple[str, str, str, float, float]]:
    """The fields of each `activity.Event` by which other conversations' undo learns of a finished tool call."""
    edits = [(path, actor, "edit", ended_at, ended_at) for path in paths]
    return edits + [("", actor, "ran", started_at, ended_at)] * is_command


def _handle_tool_use(store: sqlite3.Connection, session_id: str, use: ToolUse) -> bool:
    sql = """SELECT root, state, memory_file, memory_version FROM sessions JOIN watch_lists USING (root)
             WHERE id = ? AND instr(?, root) = 1 ORDER BY length(root) DESC"""
    directory = os.path.realpath(use.directory)
    if not (row := store.execute(sql, (session_id, os.fsencode(directory))).fetchone()):
        return False
    root, state, memory_file, memory_version = row
    if not os.path.join(directory, "").startswith(os.path.join(os.fsdecode(root), "")):
        return False
    accesses = use.resolve_accesses(os.fsdecode(root))
    digests = [digest for access in accesses for (digest,) in store.execute(DIGEST_SQL, (root, access.path))]
    if digests and not {format_mark(use.subagent, digest) for digest in digests} <= {
        *json.loads(state).get("delivery_marks", ())
    }:
        return False
    memory = _connect(os.fsdecode(memory_file))
    try:
        if memory.execute(MEMORY_VERSION_SQL).fetchone()[0] != memory_version:
            return False
        sql = "SELECT 1 FROM options WHERE name IN ('record', 'record ' || ?) AND value = 'off'"
        is_recording = not memory.execute(sql, (session_id,)).fetchone()
    finally:
        memory.close()
    if accesses or use.command:
        _save_tool_call(store, (session_id, root, HOOK_INTERFACE), use, accesses, is_recording)
    return True


def _save_tool_call(
    store: sqlite3.Connection, key: tuple[str, bytes, str], use: ToolUse, accesses: list[FileAccess], is_recording: bool
) -> None:
    sql = """SELECT record FROM open_turns WHERE session = ? AND root = ? AND interface = ? AND record IS NOT NULL
             ORDER BY started_at DESC"""
    if not (row := store.execute(sql, key).fetchone()):
        return
    turn = json.loads(row[0])
    writes = use.list_writes(accesses, turn["started_at"], time.time())
    for write in writes if os.path.exists(turn["activity_file"]) else ():  # Any undoable turn has created the file.
        _log_activity(turn["activity_file"], list_activity_rows(turn["checkpoint_id"] or turn["id"], *write))
    if is_recording:
        opened = json.dumps([] if use.subagent else [access.path for access in accesses])
        store.execute("PRAGMA synchronous = OFF")  # The file is derived, and a sync would triple the hook's time.
        store.execute(SAVE_TOOL_CALL_SQL, (use.call_id, json.dumps(writes), opened, turn["id"]))


def _log_activity(file: str, rows: list[tuple[str, str, str, float, float]]) -> None:
    activity = _connect(file)
    try:
        activity.execute("PRAGMA synchronous = OFF")
        activity.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, '')", rows)
    finally:
        activity.close()


def _connect(path: str) -> sqlite3.Connection:
    os.stat(path)  # SQLite would create a missing file, readable by other users.
    return sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
