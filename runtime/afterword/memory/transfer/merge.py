"""Merges imported notes into a `NoteRepository`, without duplicating notes or overwriting the user's changes."""

import hashlib
import os
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Literal

from afterword.errors import UserError
from afterword.memory.decisions.note_repository import NoteRepository
from afterword.memory.store.notes import Note, NoteBody, Scope
from afterword.memory.store.purge_log import PurgeLog
from afterword.memory.store.quotations import PURGE_MARKER
from afterword.memory.transfer.markdown_notes import ImportedNote

Effect = Literal["added", "updated", "unchanged", "left as you changed them", "left out as purged"]

_BATCH_SIZE = 100  # Notes in one transaction. Each commit waits for the disk, and blocks other writers.


class NoteMerger:
    def __init__(self, repository: NoteRepository, *, dry_run: bool) -> None:
        self._repository, self._dry_run = repository, dry_run
        # `memory link` replaces the repository's memory file, but not the user-scope one.
        self._state_file = repository.scopes["user"].file
        self._salt = self._state_file.get_option("masking")
        self._notes_by_text: dict[tuple[Scope, str], Note | None] = {
            (note.scope, revision.body.text): note
            for note in repository.list_notes()
            for revision in note.revisions
            if revision.body
        }
        self._purge_log = PurgeLog(repository)
        self._origins, self._ids, self._copies = set[str](), set[str](), set[str]()
        self.denied_fields: dict[Path, set[str]] = {}  # Front matter fields that each file may not set.
        self.restored = Counter[str]()  # How many notes an export added as pinned, shared or in the user's scope.

    def merge_file(self, file: Path, imported_notes: list[ImportedNote]) -> list[Effect]:
        """Returns the effect of each of `imported_notes`, which must be all the notes in `file`."""
        origin, effects = self._derive_id(str(file.resolve())), []
        if not all(imported.id for imported in imported_notes):  # Store no file name, which may quote a note.
            self._save_state(f"source {origin}", os.fsencode(file.resolve().parent).hex())
        validated = [replace(imported, body=imported.body.validate()) for imported in imported_notes]
        for batch in batched(validated, _BATCH_SIZE, strict=False):
            with ExitStack() as transactions:
                if len(batch) > 1 and not self._dry_run:
                    for notes in self._repository.scopes.values():
                        transactions.enter_context(notes.file.transaction())
                for imported in batch:
                    new_id = self._derive_id(f"{origin} {imported.part}")
                    self._ids.add(note_id := imported.id or self._resolve_moved_id(new_id, imported, origin))
                    effects.append(self._merge_note(file, note_id, imported, origin + imported.base))
        self._origins.add(origin)
        return effects

    def forget_removed(self) -> int:
        """Forgets the notes that were removed from the merged files and not found in another. Returns their count."""
        unseen = [note for note in self._repository.list_notes() if note.id not in self._ids and note.state == "active"]
        removed = [
            (note, origin)
            for note in unseen
            if (origin := self._get_origin(note.current.id)) in self._origins and note.body.text not in self._copies
        ]
        for note, origin in removed:
            self._write_note(note.id, ImportedNote(note.body, note.scope, "forgotten"), origin)
        return len(removed)

    def _resolve_moved_id(self, note_id: str, imported: ImportedNote, origin: str) -> str:
        """Returns the existing note's id if its source directory has moved, and otherwise `note_id`."""
        if known := self._state_file.get_option(f"moved {note_id}"):
            return known
        note = self._notes_by_text.get((imported.scope, imported.body.text))
        revision_ids = [revision.id for revision in note.revisions if self._get_origin(revision.id)] if note else []
        source_directory = revision_ids and self._state_file.get_option(f"source {self._get_origin(revision_ids[-1])}")
        if not (note and source_directory) or os.path.exists(bytes.fromhex(source_directory)):
            return note_id
        self._save_state(f"moved {note_id}", note.id)
        self._save_state(f"imported {revision_ids[-1]}", origin)
        return note.id

    def _save_state(self, name: str, value: str) -> None:
        if not self._dry_run and self._state_file.get_option(name) != value:
            self._state_file.set_option(name, value)

    def _merge_note(self, file: Path, note_id: str, imported: ImportedNote, origin: str) -> Effect:
        if note := next(filter(None, (notes.get_note(note_id) for notes in self._repository.scopes.values())), None):
            return self._update_note(file, note, imported, origin)
        if not (imported := self._blank_purged(imported)).body.text:
            return "left out as purged"
        if not imported.is_trusted:
            imported = self._restrict_privileges(file, imported, NoteBody(""), "repository")
        if imported.base:
            is_set = {"pinned": imported.body.pinned, "shared": imported.body.shared}
            self.restored += Counter(is_set | {"for all your repositories": imported.scope == "user"})
        # dsh-cc-haha-memory copies Claude Code's files, and a directory may have been moved.
        if not imported.id and (imported.scope, imported.body.text) in self._notes_by_text:
            self._copies.add(imported.body.text)
            return "unchanged"
        self._notes_by_text[imported.scope, imported.body.text] = None
        self._write_note(note_id, imported, origin)
        return "added"

    def _restrict_privileges(self, file: Path, imported: ImportedNote, stored: NoteBody, scope: Scope) -> ImportedNote:
        """Keeps `imported` in `scope`, and pinned or shared only if `stored` already is."""
        denied = {name for name in ("pinned", "shared") if getattr(imported.body, name) > getattr(stored, name)}
        if denied := denied | ({"scope"} if imported.scope != scope else set()):
            self.denied_fields.setdefault(file, set()).update(denied)
        pinned, shared = imported.body.pinned and stored.pinned, imported.body.shared and stored.shared
        return replace(imported, body=replace(imported.body, pinned=pinned, shared=shared), scope=scope)

    def _update_note(self, file: Path, note: Note, imported: ImportedNote, origin: str) -> Effect:
        # `base` is the last common revision. Text from an earlier revision counts as a deliberate revert.
        common_revisions = [
            revision
            for revision in note.revisions
            if revision.id == imported.base or self._get_origin(revision.id) == origin
        ]
        base = (common_revisions or note.revisions[:1])[-1]
        revisions = note.revisions[note.revisions.index(base) :]
        if note.state == "purged" or (imported.scope == note.scope and any(map(imported.matches, revisions))):
            return "unchanged"
        imported = self._restrict_privileges(file, imported, note.body, note.scope)
        if any(map(imported.matches, revisions)):
            return "unchanged"
        if not (common_revisions or imported.is_trusted):
            raise UserError(f"it has the id of {note.ref} but is no export of it; remove its `id` to make a new note")
        if note.body.text.count(PURGE_MARKER) > imported.body.text.count(PURGE_MARKER):
            return "left as you changed them"
        # If the note changed too, an edited export becomes a concurrent revision. Another tool's edit is ignored.
        if base != note.current and (not imported.base or note.state not in ("active", "proposed")):
            return "left as you changed them"
        if not (imported := self._blank_purged(imported)).body.text:
            return "left out as purged"
        self._write_note(note.id, replace(imported, base=base.id, at=None if imported.base else imported.at), origin)
        return "updated"

    def _blank_purged(self, imported: ImportedNote) -> ImportedNote:
        text, reason = map(self._purge_log.blank, (imported.body.text, imported.body.reason))
        return replace(imported, body=replace(imported.body, text=text, reason=reason))

    def _write_note(self, note_id: str, imported: ImportedNote, origin: str) -> None:
        if not self._dry_run:
            body = replace(imported.body, shared=imported.body.shared and imported.scope == "repository")
            at = imported.at and min(imported.at, time.time())
            note = self._repository.scopes[imported.scope].write_revision(
                note_id, body, imported.state, base=imported.base, at=at
            )
            self._state_file.set_option(f"imported {note.revisions[-1].id}", origin)

    def _get_origin(self, revision: str) -> str:
        return self._state_file.get_option(f"imported {revision}") or ""

    def _derive_id(self, location: str) -> str:
        """The hash is salted: a teammate's file at the same path must get another id, since sync and purge use ids."""
        return hashlib.sha256(f"{self._salt} {location}".encode(errors="replace")).hexdigest()[:10]
