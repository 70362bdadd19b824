"""Operations across the repository and user scopes: deduplication, replacement and conflict resolution."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import date
from operator import attrgetter

from afterword.errors import NotFound, UserError
from afterword.memory.decisions.overrides import is_unchanged_decision
from afterword.memory.decisions.standing import get_standing
from afterword.memory.store.notes import Note, NoteBody, NoteStore, Revision, Scope, State
from afterword.text.tokenizer import tokenize

_get_user_fields = attrgetter("reason", "tags", "key", "expires")


@dataclass(frozen=True)
class Conflict:
    """Notes with the same `key` and different text. If `key` is empty, one note with concurrent revisions."""

    key: str
    notes: list[Note]


class NoteRepository:
    def __init__(self, repository: NoteStore, user: NoteStore) -> None:
        self.scopes: dict[Scope, NoteStore] = {"repository": repository, "user": user}

    def list_notes(self) -> list[Note]:
        """Returns the notes that are neither purged nor copies of extracted decisions, newest first."""
        notes = [note for notes in self.scopes.values() for note in notes.list_notes() if note.state != "purged"]
        notes = [note for note in notes if not is_unchanged_decision(note)]
        return sorted(notes, key=lambda note: -note.current.at)

    def find_note(self, ref: str) -> Note:
        """Returns the note whose id starts with `ref`, which may have a `note:` prefix.

        Raises `NotFound` unless unique.
        """
        prefix = ref.strip().lower().removeprefix("note:")
        matches = [
            note
            for notes in self.scopes.values()
            if prefix
            for note in notes.find_by_id_prefix(prefix)
            if note.state != "purged"
        ]
        if len(matches) != 1:
            raise NotFound(ref, [note.ref for note in matches[:5]])
        return matches[0]

    def add_note(self, body: NoteBody, scope: Scope = "repository", replaces: Note | None = None) -> Note:
        """Saves `body` and supersedes `replaces`. If a note has the same text, merges `body` into it instead."""
        body, notes = body.validate(), self.scopes[scope]
        if replaces and (replaces.scope, scope) == ("user", "repository"):
            body, replaces = replace(body, key=self._get_override_key(replaces, body.key)), None
        with notes.file.transaction():
            same_text = notes.find_by_field("text", body.text)
            note = next((note for note in same_text if get_standing(note).status in ("in force", "undecided")), None)
            if note is None or (body.source == "agent" and not get_standing(note).is_in_force):
                note = notes.write_revision(None, body)
            elif body.source != "agent" or note.is_agent_owned:
                note = self._merge_into(note, body)
            return self._supersede(replaces, note) if replaces and replaces.id != note.id else note

    def revise_note(self, note: Note, body: NoteBody | None = None, state: State | None = None, base: str = "") -> Note:
        """Adds a revision. Concurrent revisions stay unresolved unless `state` is not "active"; see `keep_note`."""
        body, state = (body or note.body).validate(), state or ("active" if is_unchanged_decision(note) else note.state)
        if body.shared and note.scope == "user":
            raise UserError(f"{note.ref} applies to all your repositories. Only a repository's note can be shared.")
        if (body, state) == (note.body, note.state):
            return note
        if base:
            base = _find_revision(note, base).id
        elif state == "active" and note.concurrent_revisions:
            base = note.current.id
        return self.scopes[note.scope].write_revision(note.id, body, state, base=base)

    def undo_change(self, note: Note) -> Note:
        """Reverts the last change of `note`, and reactivates any note that the change superseded."""
        for notes in self.scopes.values():
            for other in notes.find_superseded_by(note.current) or notes.find_superseded_by(note.effective_revision):
                notes.undo_change(other)
        return self.scopes[note.scope].undo_change(note)

    def keep_note(self, note: Note, revision: str = "") -> Note:
        """Resolves conflicts in favor of `note` or its `revision`. Also activates a proposed or forgotten note."""
        body = (_find_revision(note, revision or note.current.id).body or note.body).mark_confirmed()
        if body.expires and body.expires < date.today().isoformat():
            raise UserError(f"{note.ref} expired on {body.expires}. Change that first, with `memory edit --expires`.")
        kept = (
            self.scopes[note.scope].write_revision(note.id, body)
            if note.concurrent_revisions
            else self.revise_note(note, body, "active")
        )
        for conflicting in self.find_conflicting(kept):
            self._supersede(conflicting, kept)
        return kept

    def find_conflicting(self, note: Note) -> list[Note]:
        return [other for other in self._find_same_key(note) if _is_conflict(note, other)]

    def find_overridden(self, note: Note) -> list[Note]:
        """Returns the user-scope notes that `note` overrides in this repository."""
        others = self._find_same_key(note) if get_standing(note).is_in_force and note.scope == "repository" else []
        return [other for other in others if other.body.text != note.body.text and not _is_conflict(note, other)]

    def map_superseded_refs(self) -> dict[str, list[str]]:
        """Maps the ref of each note to the refs of the notes that it superseded."""
        refs = defaultdict(list)
        sql = """SELECT new.note, old.note FROM revisions old JOIN revisions new ON new.id = old.restores
                 WHERE old.state = 'superseded' AND new.note != old.note"""
        for notes in self.scopes.values():
            for new_id, old_id in dict.fromkeys(notes.file.execute(sql)):
                if (old := notes.get_note(old_id)) and old.state == "superseded":
                    refs[f"note:{new_id}"].append(old.ref)
        return refs

    def list_conflicts(self) -> list[Conflict]:
        candidates = [note for notes in self.scopes.values() for note in notes.list_conflict_candidates()]
        active = [note for note in candidates if note.state == "active" and get_standing(note).is_in_force]
        active.sort(key=lambda note: -note.current.at)
        by_key = defaultdict(list)
        for note in active:
            by_key[note.body.key].append(note)
        conflicting = {
            key: [note for note in notes if any(_is_conflict(note, other) for other in notes)]
            for key, notes in by_key.items()
            if key
        }
        return [
            *(Conflict(key, notes) for key, notes in conflicting.items() if notes),
            *(Conflict("", [note]) for note in active if note.concurrent_revisions),
        ]

    def suggest_tags(self, note: Note) -> list[str]:
        """Returns up to five existing tags that share a term with the text, reason or tags of `note`."""
        used = Counter(tag for notes in self.scopes.values() for tag in notes.list_tags())
        note_terms = set(tokenize(" ".join([note.body.text, note.body.reason, *note.body.tags])))
        tags = [tag for tag, _ in used.most_common() if tag not in note.body.tags and note_terms & set(tokenize(tag))]
        return tags[:5]

    def _merge_into(self, note: Note, body: NoteBody) -> Note:
        """Adds the anchors and non-default fields of `body` to `note`, which has the same text."""
        changes = {name: value for name, value in vars(body).items() if value != getattr(NoteBody, name, None)}
        old_targets, new_targets = ({anchor[:2] for anchor in source.anchors} for source in (note.body, body))
        kept_anchors = [anchor for anchor in note.body.anchors if anchor[:2] not in new_targets]
        changes |= {"source": body.source, "anchors": (*kept_anchors, *body.anchors)}
        merged = replace(note.body, **changes)
        if note.body.shared:  # New notes are private, but any field except `pinned` would be sent to the team.
            if new_targets - old_targets or _get_user_fields(merged) != _get_user_fields(note.body):
                raise UserError(f"The shared {note.ref} says that already. `memory edit` changes it for all.")
            merged = replace(note.body, pinned=merged.pinned)
        if any(other.text_changed_at > note.text_changed_at for other in self.find_conflicting(note)):
            # Returning to an older value is a new decision, so it gets a new note and date.
            return self._supersede(note, self.scopes[note.scope].write_revision(None, merged))
        return self.revise_note(note, merged, "active")

    def _get_override_key(self, note: Note, requested_key: str) -> str:
        """Returns the key that overrides the user-scope `note` in this repository. Assigns one if `note` has none."""
        if requested_key not in ("", note.body.key):
            raise UserError(
                f"{note.ref} applies to all your repositories. To replace it in this one, omit --key. "
                "To replace it in all of them, add --everywhere."
            )
        return note.body.key or self.revise_note(note, replace(note.body, key=f"note-{note.id}")).body.key

    def _find_same_key(self, note: Note) -> list[Note]:
        return [
            other
            for notes in self.scopes.values()
            if note.body.key
            for other in notes.find_by_field("key", note.body.key)
            if get_standing(other).is_in_force
        ]

    def _supersede(self, old: Note, new: Note) -> Note:
        self.scopes[old.scope].write_revision(old.id, old.body, "superseded", restores=new.current.id)
        return new


def _is_conflict(note: Note, other: Note) -> bool:
    """For notes with one key. Across scopes a difference is an override, unless an agent wrote either note."""
    has_equal_precedence = note.scope == other.scope or "agent" in (note.body.source, other.body.source)
    return has_equal_precedence and note.body.text != other.body.text


def _find_revision(note: Note, prefix: str) -> Revision:
    if matches := [revision for revision in note.revisions if revision.id.startswith(prefix)]:
        return matches[-1]
    raise NotFound(f"revision {prefix}", [head.id for head in note.heads])
