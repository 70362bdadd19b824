"""Loads and saves one conversation's state and open turn, so that any process can continue it."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple
from functools import cache
from typing import Any

from afterword.config import get_data_directory
from afterword.recall.focus import RecentFocus
from afterword.recall.model import Attachment, RecallResult, Request
from afterword.session.fast_path import SAVE_TOOL_CALL_SQL
from afterword.session.model import Interface, OpenTurn, SessionScope
from afterword.session.state import SessionState
from afterword.storage.file_names import ACTIVITY_FILE_NAME
from afterword.storage.session_store import SessionStore
from afterword.workspace.undo.model import ToolCall

CLOCK_ERROR_SECONDS = 2  # Linux derives a start time from the boot time, which it gives in whole seconds.

_STORED_TURN_FIELDS = ("id", "started_at", "commit", "answer_symbols", "has_note")
_create_store = cache(SessionStore)


def open_store() -> SessionStore:
    return _create_store(get_data_directory())


class SessionRepository:
    """Writes only hashes and counters unless the conversation is recorded.

    The rest of the state is then in this process, as is all of it if a write fails.
    """

    def __init__(self, scope: SessionScope, interface: Interface) -> None:
        self._scope, self._interface = scope, interface.name
        self._process_id = 0 if interface.is_stateless else os.getpid()
        self._key = scope.session_id, os.fsencode(scope.project.workspace.root)
        self._state, self._lock = SessionState(), threading.Lock()
        self._is_unsaved = scope.shared_only  # `_state` supersedes the stored row.
        self._has_unrecorded_text = False

    def load_state(self) -> SessionState:
        sql = "SELECT state FROM sessions WHERE id = ? AND root = ?"
        if not self._is_unsaved and (rows := self._try_execute(sql, *self._key)):
            fields = json.loads(rows[0][0])
            stored = SessionState(**fields | {"focus": RecentFocus(**fields.get("focus", {}))})
            return stored.replace_text(self._state) if self._has_unrecorded_text else stored
        return self._state

    def reset_state(self, injected: Iterable[RecallResult] = ()) -> None:
        """Ignores the stored state, for an agent whose context holds only `injected`. The next update replaces it."""
        self._state, self._is_unsaved = SessionState(), True
        for result in injected:
            self._state.add_injection(result)

    @contextmanager
    def update_state(self, *, is_recorded: bool) -> Iterator[SessionState]:
        """One read-modify-write transaction."""
        with self._lock, self._try_transaction(not self._scope.shared_only) as is_writable:
            self._state, self._is_unsaved = self.load_state(), True
            yield self._state
            if is_recorded and self._has_unrecorded_text:  # Recording is on again.
                self._state = self._state.replace_text(SessionState(notices=self._state.notices))
            self._has_unrecorded_text = not is_recorded
            if is_writable:
                stored = self._state if is_recorded else self._state.replace_text(SessionState())
                repository_id, text = self._scope.project.workspace.repository_id, json.dumps(stored, default=vars)
                sql = "REPLACE INTO sessions VALUES (?, ?, ?, ?, ?) RETURNING 1"
                self._is_unsaved = not self._try_execute(sql, *self._key, repository_id, time.time(), text)

    def is_open_elsewhere(self) -> bool:
        """Whether a running process of another interface has an open turn of this conversation."""
        sql = "SELECT process, started_at FROM open_turns WHERE session = ? AND root = ? AND interface != ? AND process"
        return any(_is_running(*row) for row in self._try_execute(sql, *self._key, self._interface))

    def claim_turn(self, turn: OpenTurn) -> bool:
        """Adds `turn` to the conversation's open turns. False if another interface has claimed it first."""
        with self._try_transaction(not self._scope.shared_only) as is_writable:
            if is_writable and not (is_taken := self.is_open_elsewhere()):
                sql = "DELETE FROM open_turns WHERE session = ? AND root = ? AND interface = ? AND process != ?"
                self._try_execute(sql, *self._key, self._interface, self._process_id)
                row = turn.id, *self._key, self._interface, turn.started_at, self._process_id
                self._try_execute("INSERT INTO open_turns VALUES (?, ?, ?, ?, ?, ?, FALSE, NULL)", *row)
        return not (is_writable and is_taken)

    def save_turn(self, turn: OpenTurn) -> None:
        """Of a turn without an episode, stores no path or symbol."""
        request = turn.request if turn.episode else Request("")
        record = {name: getattr(turn, name) for name in _STORED_TURN_FIELDS} | {
            "answer_symbols": turn.answer_symbols if turn.episode else [],
            "attachments": [request.attachments, request.external_attachments],
            "episode_row": turn.episode[1] if turn.episode else None,
            "checkpoint_id": turn.checkpoint.turn.id if turn.checkpoint else "",
            "activity_file": str(self._scope.project.workspace.index_directory / ACTIVITY_FILE_NAME),
        }
        sql = "UPDATE open_turns SET record = ?, is_recorded = ? WHERE id = ?"
        self._try_execute(sql, json.dumps(record, default=vars), bool(turn.episode), turn.id)

    def save_tool_call(self, turn: OpenTurn, call_id: str) -> None:
        """Does nothing if `turn` is not recorded, or if recording has been turned off since."""
        if self._scope.is_certainly_recording:
            calls, opened = map(astuple, turn.tool_calls.get(call_id, [])), turn.opened_paths.get(call_id, [])
            self._try_execute(SAVE_TOOL_CALL_SQL, call_id, json.dumps(list(calls)), json.dumps(opened), turn.id)

    def invalidate_watch_list(self) -> None:
        self._try_execute("DELETE FROM watch_lists WHERE root = ?", self._key[1])

    def load_turn(self) -> OpenTurn | None:
        """The newest open turn of this interface. Its prompt is read from the memory file, as redacted and purged."""
        sql = """SELECT record FROM open_turns WHERE session = ? AND root = ? AND interface = ? AND record IS NOT NULL
                 ORDER BY started_at DESC"""
        if not (rows := self._try_execute(sql, *self._key, self._interface)):
            return None
        record, project, session_id = json.loads(rows[0][0]), self._scope.project, self._scope.session_id
        episodes, row, checkpoint_id = project.memory.episodes, record["episode_row"], record["checkpoint_id"]
        # `memory link` changes row ids, so the row is identified by its time if `row` is not among these.
        prompts = {
            each.id: each.asked for each in episodes.get_session_turns(session_id) if each.at >= record["started_at"]
        }
        if row is not None and row not in prompts:
            row = next(iter(prompts), None)
        prompt = prompts.get(row)
        attachments = (
            tuple(Attachment(each["path"], each["lines"] and tuple(each["lines"])) for each in group)
            for group in record["attachments"]
        )
        call_rows = self._try_execute(
            "SELECT id, calls, opened FROM tool_calls WHERE turn = ? ORDER BY rowid", record["id"]
        )
        return OpenTurn(
            Request(prompt or "", *attachments),
            **{name: record[name] for name in _STORED_TURN_FIELDS},
            tool_calls={
                call_id: [
                    ToolCall(start, end, tuple(paths), is_command)
                    for start, end, paths, is_command in json.loads(calls)
                ]
                for call_id, calls, _ in call_rows
            },
            opened_paths={call_id: json.loads(opened) for call_id, _, opened in call_rows},
            episode=None if prompt is None else (episodes, row),
            checkpoint=project.undo_history.find_open_checkpoint(session_id, checkpoint_id) if checkpoint_id else None,
        )

    def delete_turn(self, turn: OpenTurn) -> None:
        self._try_execute("DELETE FROM open_turns WHERE id = ?", turn.id)
        with suppress(sqlite3.Error, OSError):
            open_store().delete_expired()

    def _try_execute(self, sql: str, *parameters: object) -> list[Any]:
        """Returns no rows if the store is unusable, since that must not cost a turn its recall or its record."""
        with suppress(sqlite3.Error, OSError, UnicodeError):
            return open_store().execute(sql, *parameters)
        return []

    @contextmanager
    def _try_transaction(self, is_needed: bool) -> Iterator[bool]:
        """Yields whether the write lock is held."""
        with suppress(sqlite3.Error), ExitStack() as stack:
            connection = None
            with suppress(sqlite3.Error, OSError):
                connection = stack.enter_context(open_store().transaction()) if is_needed else None
            yield connection is not None


def _is_running(process_id: int, started_before: float) -> bool:
    """The time rules out a later process that has reused `process_id`."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(process_id)
        return (
            process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= started_before + CLOCK_ERROR_SECONDS
        )
    return False
