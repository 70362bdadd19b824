"""Synchronizes the memory file with the server, note by note. Every step can be interrupted and repeated."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import batched
from typing import TYPE_CHECKING

from afterword.errors import UserError
from afterword.extras import require_extra
from afterword.memory.catalog.scrub import scrub_ref
from afterword.memory.store.notes import Note, NoteStore
from afterword.memory.team import incoming, outgoing
from afterword.memory.team.masking import ContactMasker
from afterword.memory.team.rows import RevisionRow, compute_version

if TYPE_CHECKING:
    from afterword.memory.team.server import TeamServer

NOTE_BATCH_SIZE = 200


@dataclass
class SyncReport:
    sent: int = 0  # `sent` and `received` count revisions.
    received: int = 0
    refused: list[str] = field(default_factory=list)


def sync_notes(notes: NoteStore, repository: str, url: str) -> SyncReport:
    with connect_linked_repository(notes, repository, url) as server:
        return _Synchronizer(notes, server).run()


def connect_linked_repository(notes: NoteStore, repository: str, url: str) -> AbstractContextManager[TeamServer]:
    if not notes.file.get_option("linked"):
        raise UserError("This repository is not linked. Run `afterword memory link`, and give your team the id.")
    with require_extra("team"):
        from afterword.memory.team.server import connect_to_server
    return connect_to_server(url, repository)


class _Synchronizer:
    def __init__(self, notes: NoteStore, server: TeamServer) -> None:
        self._notes, self._file, self._server = notes, notes.file, server
        self._masker, self._report = ContactMasker(notes.file.get_option("masking") or ""), SyncReport()

    def run(self) -> SyncReport:
        self._exchange_all()
        if self._report.received and not self._report.refused:  # A received purge may have copied a local note.
            self._exchange_all()
        self._scrub_purged()
        return self._report

    def _exchange_all(self) -> None:
        for note_ids in batched(self._find_changed_notes(), NOTE_BATCH_SIZE, strict=False):
            self._exchange_batch(list(note_ids))

    def _find_changed_notes(self) -> list[str]:
        """Returns the ids of notes that changed on either side since the last sync, except never-shared ones."""
        remote = self._server.get_versions()
        synced = {note: (version, count) for note, version, count in self._file.execute("SELECT * FROM team_notes")}
        local = self._file.execute(
            "SELECT note, count(*), max(json_extract(body, '$.shared')) FROM revisions GROUP BY note"
        )
        counts = {note: count for note, count, _ in local}
        candidates = dict.fromkeys([*remote, *(note for note, _, shared in local if shared)])
        return [note for note in candidates if synced.get(note) != (str(remote.get(note, 0)), counts.get(note, 0))]

    def _exchange_batch(self, ids: list[str]) -> None:
        local = {note.id: note for note_id in ids if (note := self._notes.get_note(note_id))}
        remote = self._server.get_rows(ids)
        if self._build_unsent_rows(local, remote):
            with self._server.lock_for_writing():
                self._server.insert_rows(sent := self._build_unsent_rows(local, self._server.get_rows(ids)))
            self._report.sent += len(sent)
            remote = self._server.get_rows(ids)
        with self._file.transaction():
            for note_id in ids:
                self._receive_note(note_id, local.get(note_id), remote[note_id])

    def _build_unsent_rows(self, local: dict[str, Note], remote: dict[str, list[RevisionRow]]) -> list[RevisionRow]:
        return [
            row for note in local.values() for row in outgoing.build_unsent_rows(note, remote[note.id], self._masker)
        ]

    def _receive_note(self, note_id: str, snapshot: Note | None, rows: list[RevisionRow]) -> None:
        received, refused = incoming.receive_revisions(self._notes, note_id, rows, self._masker)
        self._report.received += received
        self._report.refused += refused
        # Revisions are append-only, so a missing or changed one indicates a purge.
        if (
            snapshot
            and (current := self._notes.get_note(note_id))
            and not set(snapshot.revisions) <= set(current.revisions)
        ):
            self._file.set_option(f"scrub {snapshot.ref}", snapshot.ref)
        # Count from `snapshot`, so that a revision written during the sync is sent by the next one.
        count = received + (len(snapshot.revisions) if snapshot else 0)
        self._file.execute(
            "INSERT OR REPLACE INTO team_notes VALUES (?, ?, ?)", note_id, str(compute_version(rows)), count
        )

    def _scrub_purged(self) -> None:
        """Processes the stored scrub queue. An entry is deleted last, so that an interrupted scrub is repeated."""
        for name, ref in self._file.execute("SELECT name, value FROM options WHERE name LIKE 'scrub %'"):
            scrub_ref(ref)
            self._file.execute("DELETE FROM options WHERE name = ?", name)
