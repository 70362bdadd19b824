"""Builds the rows that are sent to the server. No other module creates a row from local text."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace

from afterword.memory.items import Anchor
from afterword.memory.store.notes import MAX_NOTE_LENGTH, Note, NoteBody, Revision
from afterword.memory.team.masking import ContactMasker, mask_contacts
from afterword.memory.team.rows import RevisionRow, is_purged

ANONYMOUS = "a teammate"


def is_private(revision: Revision) -> bool:
    return revision.body is not None and not revision.body.shared


def build_unsent_rows(note: Note, remote_rows: list[RevisionRow], masker: ContactMasker) -> list[RevisionRow]:
    """Returns the rows of `note` that are missing from `remote_rows`, parents first."""
    remote, local = {row.id: row for row in remote_rows}, {revision.id: revision for revision in note.revisions}
    current = note.current
    if is_purged(remote_rows):
        return []
    if note.state == "purged":
        # Two imports of one file share a note id. Without a common revision, the remote note is a different one.
        return (
            [RevisionRow(current.id, note.id, [], "", current.at, "purged", None)]
            if remote.keys() & local.keys()
            else []
        )
    if is_private(current):
        # Send the last shared body as forgotten, and none of the private text.
        last = [
            revision_id
            for revision_id in _find_nearest([current.id], local, remote.__contains__)
            if not is_private(local[revision_id])
        ]
        return (
            [RevisionRow(current.id, note.id, last, "", current.at, "forgotten", remote[last[-1]].body)] if last else []
        )
    # Ancestors of a private revision are never sent, even if the note is shared again.
    withheld = _collect_ancestors([revision.id for revision in note.revisions if is_private(revision)], local)
    outgoing = {
        revision_id: local[revision_id]
        for revision_id in local
        if revision_id not in remote and revision_id not in withheld and revision_id not in note.pin_revisions
    }
    known = remote.keys() | outgoing.keys()
    return [
        RevisionRow(
            revision.id,
            note.id,
            _find_nearest(revision.parents, local, known.__contains__),
            revision.restores if revision.restores in known else "",
            revision.at,
            revision.state,
            json.dumps(asdict(build_public_body(revision.body, masker)), ensure_ascii=False),
        )
        for revision in outgoing.values()
        if revision.body
    ]


def build_public_body(body: NoteBody, masker: ContactMasker) -> NoteBody:
    """Returns `body` without contacts, the personal pin, or a `source` that could name a local file or conversation."""
    text = masker.mask(body.text)[:MAX_NOTE_LENGTH]  # A mask may be longer than the value that it replaces.
    return replace(
        body,
        text=text,
        reason=masker.mask(body.reason)[: MAX_NOTE_LENGTH - len(text)],
        tags=tuple(map(masker.mask, body.tags)),
        key=masker.mask(body.key),
        author=masker.mask(body.author) or ANONYMOUS,
        anchors=tuple(anchor for anchor in body.anchors if not contains_contact(anchor)),
        source="agent" if body.source == "agent" else "user",
        pinned=False,
        shared=True,
    )


def contains_contact(anchor: Anchor) -> bool:
    """An anchor that contains a contact is not sent, because a masked path or symbol would not resolve."""
    return any(mask_contacts(name) != name for name in (anchor.path, anchor.symbol))


def _find_nearest(start: Iterable[str], revisions: dict[str, Revision], predicate: Callable[[str], bool]) -> list[str]:
    """Returns the ids in `start` that satisfy `predicate`, and for the others their nearest ancestors that do."""
    return [revision_id for revision_id in _collect_ancestors(start, revisions, predicate) if predicate(revision_id)]


def _collect_ancestors(
    start: Iterable[str], revisions: dict[str, Revision], stop_at: Callable[[str], bool] = lambda _: False
) -> dict[str, None]:
    visited: dict[str, None] = {}
    for revision_id in (queue := list(start)):
        if revision_id in revisions and revision_id not in visited:
            visited[revision_id] = None
            queue += () if stop_at(revision_id) else revisions[revision_id].parents
    return visited
