"""Validates and stores revisions from the server. Rows are untrusted: any team member can write any row."""

import json
import re
from dataclasses import asdict, fields, replace
from typing import get_args

from afterword.errors import UserError
from afterword.memory.decisions.anchors import MAX_FILES
from afterword.memory.items import Anchor, sanitize_text
from afterword.memory.store.notes import MAX_TAGS, Note, NoteBody, NoteStore, Revision, State
from afterword.memory.store.quotations import PURGE_MARKER
from afterword.memory.team.masking import ContactMasker
from afterword.memory.team.outgoing import ANONYMOUS, build_public_body, contains_contact, is_private
from afterword.memory.team.rows import RevisionRow, is_purged

MAX_TIMESTAMP = 32e9  # Seconds. Later dates overflow some platforms' clocks.

_INVALID_PATH = re.compile(r"^/|^[A-Za-z]:|\\|(^|/)\.\.(/|$)|[\x00-\x1f]|[^/]{256}")


def receive_revisions(
    notes: NoteStore, note_id: str, rows: list[RevisionRow], masker: ContactMasker
) -> tuple[int, list[str]]:
    """Stores the new revisions among `rows`. Returns their count, and a reason for each rejected row."""
    with notes.file.transaction():
        note = notes.get_note(note_id) or Note(note_id, notes.scope, [])
        if note.revisions and (note.state == "purged" or is_private(note.current)):
            return 0, []  # Teammates cannot change a note that is locally private or purged.
        if is_purged(rows) and _was_rewritten_in_private(note, {row.id for row in rows}):
            notes.write_revision(None, note.body, note.state)
        known, refused = {revision.id: revision for revision in note.revisions}, []
        for row in [row for row in rows if row.state == "purged" or not is_purged(rows)]:
            try:
                if row.id in known:
                    _apply_erasures(notes, note, known[row.id], row, masker)
                else:
                    known[row.id] = _parse_revision(row, note, known, masker)
            except (UserError, ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
                reason = error if isinstance(error, UserError) else "A field has the wrong form."
                refused.append(f"a revision of note {note_id[:10]!r}: {reason}")
        new = list(known.values())[len(note.revisions) :]
        notes.add_revisions(new)
    return len(new), refused


def _was_rewritten_in_private(note: Note, remote_ids: set[str]) -> bool:
    """Whether `note` got new text while it was private. A teammate's purge does not apply to that text."""
    sent = [revision for revision in note.revisions if revision.id in remote_ids and not is_private(revision)]
    is_new = all(revision.body and revision.body.text != note.body.text for revision in sent)
    return (
        bool(sent) and is_new and any(is_private(revision) and revision.at > sent[-1].at for revision in note.revisions)
    )


def _parse_revision(row: RevisionRow, note: Note, known: dict[str, Revision], masker: ContactMasker) -> Revision:
    state = next((state for state in get_args(State) if state == row.state), None)
    has_valid_ids = re.fullmatch("[0-9a-f]{16}", row.id) and re.fullmatch("[0-9a-f]{10}", row.note)
    if not (state and has_valid_ids and 0 < row.at < MAX_TIMESTAMP):
        raise UserError("Its id, state or date is not one that Afterword writes.")
    # Accepting only known revisions as parents prevents cycles.
    parents = tuple(parent for parent in row.parents if parent in known)
    body = None if state == "purged" else _restore_local_fields(_parse_body(row), note, masker)
    return Revision(row.id, row.note, parents, row.restores if row.restores in known else "", row.at, state, body)


def _parse_body(row: RevisionRow) -> NoteBody:
    serialized = json.loads(row.body or "")
    body = NoteBody.from_json({field.name: serialized[field.name] for field in fields(NoteBody)})
    if not isinstance(body.expires, str):
        raise TypeError
    anchors = [Anchor(*(sanitize_text(part, 500) for part in anchor)) for anchor in body.anchors[:MAX_FILES]]
    return replace(
        body,
        tags=body.tags[:MAX_TAGS],
        anchors=tuple(anchor for anchor in anchors if not _INVALID_PATH.search(anchor.path)),
        author=body.author.strip() or ANONYMOUS,  # An empty author would be attributed to the local user.
        source="agent" if body.source == "agent" else "user",
        pinned=False,
        shared=True,
    ).validate()


def _restore_local_fields(body: NoteBody, note: Note, masker: ContactMasker) -> NoteBody:
    """Restores the fields that are never sent: masked contacts, and the pin if the text and reason are unchanged."""
    if not note.revisions:
        return body
    local_bodies = [revision.body for revision in note.revisions if revision.body and revision.body.shared]
    # Restore a known body exactly. Otherwise two members who resolve the same conflict would create a new one.
    if not (
        restored := next((local for local in reversed(local_bodies) if build_public_body(local, masker) == body), None)
    ):
        originals = [text for local in local_bodies for text in (local.text, local.reason, local.key, *local.tags)]
        text, reason, key, *tags = (
            masker.unmask(value, originals) for value in (body.text, body.reason, body.key, *body.tags)
        )
        anchors = dict.fromkeys([*body.anchors, *filter(contains_contact, note.body.anchors)])
        restored = replace(body, text=text, reason=reason, key=key, tags=tuple(tags), anchors=tuple(anchors))
    return replace(
        restored, pinned=note.body.pinned and (restored.text, restored.reason) == (note.body.text, note.body.reason)
    )


def _apply_erasures(notes: NoteStore, note: Note, local: Revision, row: RevisionRow, masker: ContactMasker) -> None:
    """Copies purge markers from `row` to the stored revision `local`. This can only remove text, never add any."""
    if not local.body or is_private(local) or PURGE_MARKER not in (row.body or ""):
        return
    remote = _restore_local_fields(_parse_body(row), note, masker)
    erased = replace(
        local.body,
        text=_merge_erasures(local.body.text, remote.text),
        reason=_merge_erasures(local.body.reason, remote.reason),
    )
    if erased != local.body:
        serialized = json.dumps(asdict(erased), ensure_ascii=False)
        notes.file.execute("UPDATE revisions SET body = ? WHERE id = ?", serialized, local.id)
        notes.file.log_change(note.ref)


def _merge_erasures(local: str, remote: str) -> str:
    if remote.count(PURGE_MARKER) <= local.count(PURGE_MARKER):
        return local
    return PURGE_MARKER.join(fragment if fragment in local else "" for fragment in remote.split(PURGE_MARKER))
