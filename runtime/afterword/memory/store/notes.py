"""Stores notes as append-only revision graphs, which provide history, undo and merging by set union."""

import itertools
import json
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, Literal, get_args

import orjson

from afterword.errors import UserError
from afterword.memory.items import Anchor, sanitize_text
from afterword.memory.store.file import MemoryFile
from afterword.text.tokenizer import truncate_line

MAX_NOTE_LENGTH = 4000  # Includes the reason. Any note then fits the default recall budget untruncated.
MAX_TAGS = 50

Kind = Literal["decision", "convention", "preference"]
State = Literal["active", "proposed", "superseded", "forgotten", "purged"]
Scope = Literal["repository", "user"]

_TOMBSTONE_PRECEDENCE = {"superseded": 1, "forgotten": 2, "purged": 3}
_SELECT_REVISIONS = "SELECT id, note, parents, restores, at, state, body FROM revisions"


@dataclass(frozen=True)
class NoteBody:
    text: str
    kind: Kind = "decision"
    reason: str = ""
    tags: tuple[str, ...] = ()
    key: str = ""
    expires: str = ""  # The last day in force, as YYYY-MM-DD.
    pinned: bool = False
    shared: bool = False
    source: str = "user"  # "user", "agent", or where it was proposed or imported from.
    author: str = ""
    anchors: tuple[Anchor, ...] = ()

    def validate(self) -> NoteBody:
        """Returns a sanitized copy. Raises `UserError` if a field is invalid."""
        if (size := len(self.text) + len(self.reason)) > MAX_NOTE_LENGTH:
            raise UserError(
                f"A note and its reason hold at most {MAX_NOTE_LENGTH:,} characters; this one has {size:,}."
            )
        if not (text := sanitize_text(self.text)):
            raise UserError("The note is empty.")
        if self.kind not in get_args(Kind):
            raise UserError(f"A note's kind is one of {', '.join(get_args(Kind))}, not {self.kind!r}.")
        try:
            expires = self.expires and date.fromisoformat(self.expires).isoformat()
        except ValueError:
            raise UserError(f"The expiry must be a date such as 2027-12-31, not {self.expires!r}.") from None
        if len(self.tags) > MAX_TAGS:
            raise UserError(f"A note has at most {MAX_TAGS} tags; this one has {len(self.tags):,}.")
        tags = tuple(dict.fromkeys(filter(None, (_sanitize_label(tag).lower() for tag in self.tags))))
        return replace(
            self,
            text=text,
            reason=sanitize_text(self.reason),
            tags=tags,
            key=_sanitize_label(self.key).lower(),
            expires=expires,
            source=_sanitize_label(self.source),
            author=_sanitize_label(self.author),
        )

    def mark_confirmed(self) -> NoteBody:
        """Returns a copy whose `source` records that the user has kept or edited an agent's note."""
        return replace(self, source="agent, confirmed by the user") if self.source == "agent" else self

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> NoteBody:
        fields |= {"tags": tuple(fields["tags"]), "anchors": tuple(Anchor(*anchor) for anchor in fields["anchors"])}
        return cls(**fields)


@dataclass(frozen=True)
class Revision:
    id: str
    note: str
    parents: tuple[str, ...]
    restores: str  # The revision that an undo restored, or the other note's revision that superseded this note.
    at: float
    state: State
    body: NoteBody | None  # None once purged.


@dataclass(frozen=True)
class Note:
    id: str
    scope: Scope
    revisions: list[Revision]  # Oldest first.

    @property
    def ref(self) -> str:
        return f"note:{self.id}"

    @cached_property
    def heads(self) -> list[Revision]:
        """The revisions with no child, ending with the current one. A tombstone outranks any concurrent edit."""
        parent_ids = {parent for revision in self.revisions for parent in revision.parents}
        heads = [revision for revision in self.revisions if revision.id not in parent_ids]
        if not heads[1:]:
            return heads
        # Pins are not synced, so a pin revision neither conflicts with a concurrent edit nor affects the order.
        changed = {
            self._skip_pin_revisions(parent)
            for revision in self.revisions
            if revision.id not in self.pin_revisions
            for parent in revision.parents
        }
        sort_keys = {revision.id: (revision.at, revision.id) for revision in self.revisions}
        heads = [head for head in heads if self._skip_pin_revisions(head.id) not in changed]
        return sorted(
            heads,
            key=lambda head: (_TOMBSTONE_PRECEDENCE.get(head.state, 0), sort_keys[self._skip_pin_revisions(head.id)]),
        )

    @cached_property
    def pin_revisions(self) -> dict[str, str]:
        """Maps the id of each revision that changes only `pinned` to its parent's id."""
        contents = {
            revision.id: (revision.state, replace(revision.body, pinned=False))
            for revision in self.revisions
            if revision.body
        }
        return {
            revision.id: revision.parents[0]
            for revision in self.revisions
            if revision.body
            and len(revision.parents) == 1
            and contents[revision.id] == contents.get(revision.parents[0])
        }

    def _skip_pin_revisions(self, revision: str) -> str:
        while revision in self.pin_revisions:
            revision = self.pin_revisions[revision]
        return revision

    @property
    def current(self) -> Revision:
        return self.heads[-1]

    @property
    def effective_revision(self) -> Revision:
        """The current revision or, after an undo, the revision that the undo restored."""
        by_id, effective = {revision.id: revision for revision in self.revisions}, self.current
        while effective.restores in by_id:
            effective = by_id[effective.restores]
        return effective

    @property
    def state(self) -> State:
        return self.current.state

    @property
    def body(self) -> NoteBody:
        return self.current.body or NoteBody("")

    @property
    def concurrent_revisions(self) -> list[Revision]:
        """The other heads of an active note whose body differs from the current one."""
        *others, current = self.heads
        differing = [head for head in others if head.body and replace(head.body, pinned=self.body.pinned) != self.body]
        return differing if current.state == "active" else []

    @property
    def expires_at(self) -> float | None:
        if not self.body.expires or self.body.expires >= "2999":  # Later days overflow some platforms' clocks.
            return None
        return (max(datetime.fromisoformat(self.body.expires), datetime(1971, 1, 1)) + timedelta(days=1)).timestamp()

    @property
    def is_agent_owned(self) -> bool:
        """Whether an agent wrote every revision and none is pinned or shared. Only then may an agent change it."""
        bodies = [revision.body for revision in self.revisions]
        return self.state == "active" and all(
            body and body.source == "agent" and not body.pinned and not body.shared for body in bodies
        )

    @property
    def text_changed_at(self) -> float:
        """When the current text was written. Pinning or tagging does not make a note the newer decision."""
        text = self.body.text
        unchanged = itertools.takewhile(
            lambda revision: revision.body and revision.body.text == text, reversed(self.revisions)
        )
        return min((revision.at for revision in unchanged), default=self.current.at)


class NoteStore:
    """The notes of one memory file."""

    def __init__(self, file: MemoryFile, scope: Scope, read_branch: Callable[[], str] = lambda: "") -> None:
        """`read_branch` returns the checked-out branch, which is stored with each new note."""
        self.file, self.scope, self._read_branch = file, scope, read_branch

    def get_branch(self, note_id: str) -> str:
        """Returns the branch on which the note was written, or "" if that is unknown."""
        return str(self.file.fetch_value("SELECT branch FROM note_branches WHERE note = ?", note_id) or "")

    def get_note(self, note_id: str) -> Note | None:
        return next(iter(self._load_notes("WHERE note = ?", note_id)), None)

    def find_by_id_prefix(self, prefix: str) -> list[Note]:
        return self._load_notes("WHERE note >= ? AND note < ?", prefix, prefix + "\U0010ffff")

    def find_by_field(self, field: Literal["text", "key", "shared"], value: str | bool) -> list[Note]:
        candidates = f"SELECT note FROM revisions WHERE json_extract(body, '$.{field}') = ?"
        return [
            note
            for note in self._load_notes(f"WHERE note IN ({candidates})", value)
            if getattr(note.body, field) == value
        ]

    def find_superseded_by(self, revision: Revision) -> list[Note]:
        candidates = self._load_notes("WHERE note IN (SELECT note FROM revisions WHERE restores = ?)", revision.id)
        return [note for note in candidates if note.state == "superseded" and note.current.restores == revision.id]

    def list_tags(self) -> list[str]:
        """Returns each tag once per note that has ever had it."""
        return self.file.fetch_column("SELECT value FROM revisions, json_each(body, '$.tags') GROUP BY note, value")

    def list_notes(self) -> list[Note]:
        return self._load_notes("")

    def list_conflict_candidates(self) -> list[Note]:
        """Returns the notes that have a key or several revisions."""
        candidates = """SELECT note FROM revisions GROUP BY note HAVING count(*) > 1
                        UNION ALL SELECT note FROM revisions WHERE body ->> 'key' != ''"""
        return self._load_notes(f"WHERE note IN ({candidates})")

    def write_revision(
        self,
        note_id: str | None,
        body: NoteBody | None,
        state: State = "active",
        *,
        base: str = "",
        restores: str = "",
        at: float | None = None,
    ) -> Note:
        """Durably adds a revision. If `base` is not the current revision, the new one is concurrent with it."""
        note_id = note_id or os.urandom(5).hex()
        with self.file.transaction():
            note = self.get_note(note_id) or Note(note_id, self.scope, [])
            if note.revisions and note.state == "purged":
                raise UserError(f"{note.ref} was purged and cannot be changed.")
            if not note.revisions and not at and (branch := self._read_branch()):  # An import gives `at`.
                self.file.execute("INSERT OR REPLACE INTO note_branches VALUES (?, ?)", note_id, branch)
            heads = tuple(head.id for head in note.heads)
            is_base_known = any(revision.id == base for revision in note.revisions)
            parents = (base,) if is_base_known and (note.concurrent_revisions or base != note.current.id) else heads
            # Revisions are ordered by time. Even if the clock was set back, date this one after its parents, and after
            # the other notes with the same key.
            earlier = [note, *(self.find_by_field("key", body.key) if body and body.key and not at else ())]
            at = max([at or time.time(), *(revision.at + 0.001 for other in earlier for revision in other.revisions)])
            revision = Revision(os.urandom(8).hex(), note_id, parents, restores, at, state, body and body.validate())
            self.add_revisions([revision])
        return replace(note, revisions=[*note.revisions, revision])

    def add_revisions(self, revisions: Iterable[Revision]) -> None:
        """Inserts `revisions`. Idempotent and independent of their order."""
        with self.file.transaction():
            for new in revisions:
                body = new.body and json.dumps(asdict(new.body), ensure_ascii=False)
                row = (new.id, new.note, json.dumps(new.parents), new.restores, new.at, new.state, body)
                if self.file.execute("INSERT OR IGNORE INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id", *row):
                    self.file.log_change(f"note:{new.note}")
                if self.file.execute("SELECT 1 FROM revisions WHERE note = ? AND state = 'purged'", new.note):
                    self.file.execute("UPDATE revisions SET body = NULL WHERE note = ?", new.note)

    def undo_change(self, note: Note) -> Note:
        """Restores the previous revision of `note`. Undoing its creation forgets it."""
        if not (parents := note.effective_revision.parents):
            return self.write_revision(note.id, note.body, "forgotten")
        earlier = next(revision for revision in note.revisions if revision.id == parents[-1])
        return self.write_revision(note.id, earlier.body, earlier.state, restores=earlier.id)

    def _load_notes(self, where: str, *parameters: object) -> list[Note]:
        notes: dict[str, Note] = {}
        for revision_id, note, parents, restores, at, state, body in self.file.execute(
            f"{_SELECT_REVISIONS} {where} ORDER BY at, id", *parameters
        ):
            parsed_body = body and NoteBody.from_json(orjson.loads(body))
            revision = Revision(revision_id, note, tuple(orjson.loads(parents)), restores, at, state, parsed_body)
            notes.setdefault(note, Note(note, self.scope, [])).revisions.append(revision)
        return list(notes.values())


def _sanitize_label(text: str) -> str:
    return truncate_line(sanitize_text(text, 1000), 120)
