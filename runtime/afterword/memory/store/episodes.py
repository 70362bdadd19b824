"""Stores conversations turn by turn. An episode is a sequence of turns that is recalled as one item."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from afterword.memory.items import Anchor, Edit, sanitize_text
from afterword.memory.store.file import MemoryFile
from afterword.text.tokenizer import truncate_line

# A long conversation covers many subjects and exceeds the recall budget, so it is split into episodes.
MAX_EPISODE_TURNS = 24

# "interrupted": the end of the turn was never recorded.
# "lookup": the answer only repeats the index and memory, so it must not be recalled as a new memory.
# "question": the agent answered a question such as "where is X?". `get_standing` interprets each outcome.
Outcome = Literal["done", "cancelled", "failed", "refused", "interrupted", "undone", "lookup", "question"]

_SELECT_TURNS = """SELECT id, session, episode, at, branch, asked, answered, outcome, anchors, changed, noted,
    forgotten, edits FROM turns"""


@dataclass(frozen=True)
class StoredTurn:
    """A row of `turns`. The field names are column names and the JSON keys of `memory show`."""

    id: int
    session: str
    episode: str
    at: float
    branch: str
    asked: str
    answered: str
    outcome: Outcome
    anchors: list[Anchor]  # The code that the turn named or changed.
    changed: list[str]
    noted: bool  # The prompt contained a remember request, which was saved as a note.
    forgotten: bool
    edits: list[Edit]


@dataclass(frozen=True)
class ConversationInfo:
    session: str
    directory: str
    agent: str
    title: str
    updated: float


class EpisodeStore:
    def __init__(self, file: MemoryFile) -> None:
        self._file = file

    def begin_turn(
        self, session: str, prompt: str, *, directory: str, agent: str, branch: str, at: float | None = None
    ) -> int:
        """Stores `prompt` as a turn with the outcome "interrupted", and returns the turn's id."""
        prompt = sanitize_text(prompt)
        with self._file.transaction():
            row = (session, directory, agent, make_title(prompt))
            self._file.execute("INSERT OR IGNORE INTO conversations VALUES (?, ?, ?, ?)", *row)
            turn: int = self._file.fetch_value(
                """INSERT INTO turns (session, episode, at, branch, asked, answered, outcome, anchors)
                   VALUES (?, ?, ?, ?, ?, '', 'interrupted', '[]') RETURNING id""",
                *(session, self._get_open_episode(session), at or time.time(), branch, prompt),
            )
        return turn

    def finish_turn(
        self,
        turn: int,
        answer: str,
        outcome: Outcome,
        anchors: Sequence[Anchor] = (),
        changed: Sequence[str] = (),
        *,
        noted: bool = False,
        edits: Sequence[Edit] = (),
    ) -> None:
        self._update_turns(
            "id",
            turn,
            answered=sanitize_text(answer),
            outcome=outcome,
            anchors=json.dumps(anchors),
            changed=json.dumps(changed),
            noted=noted,
            edits=json.dumps(edits),
        )

    def copy_turn(self, turn: StoredTurn, *, directory: str, agent: str) -> None:
        """Inserts a copy of `turn`, which comes from another memory file."""
        row = self.begin_turn(
            turn.session, turn.asked, directory=directory, agent=agent, branch=turn.branch, at=turn.at
        )
        self._update_turns("id", row, episode=turn.episode, forgotten=turn.forgotten)
        self.finish_turn(
            row, turn.answered, turn.outcome, turn.anchors, turn.changed, noted=turn.noted, edits=turn.edits
        )

    def set_outcome(self, turn: int, outcome: str) -> None:
        self._update_turns("id", turn, outcome=outcome)

    def set_forgotten(self, episode: str, forgotten: bool) -> None:
        self._update_turns("episode", episode, forgotten=forgotten)

    def mark_deleted(self, session: str) -> None:
        """Forgets each turn of `session`, and omits it from `list_conversations` while they all stay forgotten."""
        if self._file.execute("SELECT 1 FROM turns WHERE session = ? LIMIT 1", session):
            self._file.set_option(f"deleted {session}", "yes")
            self._update_turns("session", session, forgotten=True)

    def set_title(self, session: str, title: str) -> None:
        self._file.execute(
            "UPDATE conversations SET title = ? WHERE session = ?", make_title(sanitize_text(title)), session
        )

    def get_session_turns(self, session: str) -> list[StoredTurn]:
        return self._select_turns("session", session)

    def get_episode_turns(self, episode: str) -> list[StoredTurn]:
        return self._select_turns("episode", episode)

    def find_episode_ids(self, prefix: str) -> list[str]:
        return self._file.fetch_column("SELECT DISTINCT episode FROM turns WHERE instr(episode, ?) = 1", prefix)

    def list_newest(self, limit: int) -> list[list[StoredTurn]]:
        """Returns the turns of the newest `limit` episodes, regardless of their standing."""
        ids = self._file.fetch_column("SELECT episode FROM turns GROUP BY episode ORDER BY max(at) DESC LIMIT ?", limit)
        return list(map(self.get_episode_turns, ids))

    def list_active_episodes(self, start: float, end: float, limit: int) -> list[str]:
        """Returns the ids of up to `limit` episodes with a turn in the time range, most recently active first."""
        sql = """SELECT episode FROM turns WHERE at >= ? AND at < ? AND NOT forgotten
                 GROUP BY episode ORDER BY max(at) DESC LIMIT ?"""
        return self._file.fetch_column(sql, start, end, limit)

    def list_conversations(self, *, include_deleted: bool = False) -> list[ConversationInfo]:
        """Returns the conversations that have turns, most recently updated first."""
        rows = self._file.execute(
            """SELECT session, folder, agent, title,
                      (SELECT at FROM turns WHERE session = c.session ORDER BY id DESC LIMIT 1) AS updated
               FROM conversations c WHERE updated IS NOT NULL AND (
                   ? OR NOT EXISTS (SELECT 1 FROM options WHERE name = 'deleted ' || c.session)
                   OR EXISTS (SELECT 1 FROM turns WHERE session = c.session AND NOT forgotten))
               ORDER BY updated DESC""",
            include_deleted,
        )
        return [ConversationInfo(*row) for row in rows]

    def _get_open_episode(self, session: str) -> str:
        """Returns the id of the last episode of `session`, or a new id if that episode is full or forgotten."""
        last = (
            self._file.fetch_value("SELECT episode FROM turns WHERE session = ? ORDER BY id DESC LIMIT 1", session)
            or ""
        )
        forgotten = self._file.fetch_column("SELECT forgotten FROM turns WHERE episode = ?", last)
        if last and len(forgotten) < MAX_EPISODE_TURNS and not any(forgotten):
            return last
        return hashlib.sha256(f"{session} {last}".encode()).hexdigest()[:10]

    def _select_turns(self, column: str, value: str) -> list[StoredTurn]:
        return [
            _parse_turn(row) for row in self._file.execute(f"{_SELECT_TURNS} WHERE {column} = ? ORDER BY id", value)
        ]

    def _update_turns(self, column: str, value: str | int, **changes: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in changes)
        with self._file.transaction():
            sql = f"UPDATE turns SET {assignments} WHERE {column} = ? RETURNING episode"
            for episode in set(self._file.fetch_column(sql, *changes.values(), value)):
                self._file.log_change(f"chat:{episode}")


def _parse_turn(row: Sequence[Any]) -> StoredTurn:
    *fields, anchors, changed, noted, forgotten, edits = row
    fields += [[Anchor(*anchor) for anchor in json.loads(anchors)], json.loads(changed), bool(noted), bool(forgotten)]
    fields.append([Edit.from_json(edit) for edit in json.loads(edits)])
    return StoredTurn(*fields)


def make_title(prompt: str) -> str:
    return truncate_line(prompt, 80)
