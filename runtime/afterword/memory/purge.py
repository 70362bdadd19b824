"""Irreversibly removes a note or an episode, and its quotations, from all stored files."""

import json
import re
from contextlib import closing
from dataclasses import dataclass, field

from afterword.config import get_data_directory
from afterword.memory.catalog.scrub import scrub_file
from afterword.memory.decisions.overrides import replace_echoes
from afterword.memory.memory import Memory
from afterword.memory.store import harness_logs
from afterword.memory.store.episodes import EpisodeStore, StoredTurn, make_title
from afterword.memory.store.file import MemoryFile, open_memory_files
from afterword.memory.store.notes import Note, NoteStore, Scope
from afterword.memory.store.purge_log import PurgeLog
from afterword.memory.store.quotations import (
    MIN_QUOTATION_LENGTH,
    PURGE_MARKER,
    QuotationMatcher,
    normalize_text,
    split_quotable,
)
from afterword.memory.store.readers import list_readers
from afterword.storage.transcript_store import TranscriptStore
from afterword.workspace.registry import open_registry
from afterword.workspace.undo.store import delete_copies


@dataclass
class Matches:
    """The rows of one memory file that a purge would change."""

    file: MemoryFile
    has_target: bool  # True for the target's own file, and for a copy that `memory link` left behind.
    note_ids: list[str] = field(default_factory=list)  # Notes that are purged entirely.
    turn_refs: dict[int, str] = field(default_factory=dict)  # By turn id.
    revision_refs: dict[str, str] = field(default_factory=dict)  # By revision id.

    @property
    def memory_id(self) -> str:
        return self.file.path.parent.name

    @property
    def refs(self) -> list[str]:
        return sorted(
            {*self.turn_refs.values(), *self.revision_refs.values(), *(f"note:{note_id}" for note_id in self.note_ids)}
        )

    @property
    def description(self) -> str:
        """The paths of the repositories that use this memory."""
        if self.memory_id == "user":
            return "your notes for all repositories"
        with open_registry() as registry:
            paths = [str(row.path) for row in registry.get_rows("repository = ? AND current", self.memory_id)]
        return ", ".join(paths) or f"memory {self.memory_id}"


class Purge:
    """Searches in the constructor and writes only in `apply`, so that the matches can be shown first."""

    def __init__(self, memory: Memory, target: Note | str) -> None:
        """`target` is a note, or the id of an episode."""
        self._memory, self._note = memory, target if isinstance(target, Note) else None
        self._turns: list[StoredTurn] = [] if isinstance(target, Note) else memory.episodes.get_episode_turns(target)
        self._ref = target.ref if isinstance(target, Note) else f"chat:{target}"
        self.is_global = bool(self._note and self._note.scope == "user")
        bodies = [revision.body for revision in self._note.revisions if revision.body] if self._note else []
        texts = [*(turn.asked for turn in self._turns), *(text for body in bodies for text in (body.text, body.reason))]
        # Turns are searched even for a short note, unless it is a single short word. Other notes are not: "Use pnpm"
        # would match unrelated rules.
        short_texts = [body.text for body in bodies if not re.fullmatch(r"[A-Za-z]{0,8}\W*", body.text)]
        self._logged_texts = [*split_quotable(texts), *(body.text for body in bodies)]
        self._note_texts = {body.text for body in bodies if len(body.text) >= MIN_QUOTATION_LENGTH}
        self._note_matcher = QuotationMatcher(texts)
        self._turn_matcher = QuotationMatcher(texts, short_texts=short_texts) if short_texts else self._note_matcher
        files, self.errors = open_memory_files()  # Why any memory file could not be searched.
        self._matches = [self._search_file(file) for file in files]

    def get_other_matches(self) -> list[Matches]:
        """Returns the quotations in other repositories' memories and in user-scope notes."""
        return [matches for matches in self._matches if not matches.has_target and matches.refs]

    def apply(self, *, everywhere: bool) -> None:
        """Changes the files of `get_other_matches` only if `everywhere` is true, or the target is a global note."""
        selected = [matches for matches in self._matches if matches.has_target or everywhere or self.is_global]
        PurgeLog(self._memory.notes).add(self._logged_texts, "user" if self.is_global else "repository")
        # Delete the target last, so that an interrupted purge can be repeated.
        for session in {turn.session for turn in self._turns}:
            self._memory.recording.exclude_from_import(session)
            harness_logs.erase_session(session)
        files = [each.file for each in selected]
        files += [reader for each in selected if each.has_target for reader in list_readers(each.memory_id)]
        sessions = [session for file in files for session in file.fetch_column("SELECT session FROM conversations")]
        harness_logs.blank_quotations(sessions, self._turn_matcher.blank)
        with closing(TranscriptStore(get_data_directory())) as store:
            for repository_id in [""] if everywhere or self.is_global else (each.memory_id for each in selected):
                store.rewrite_drafts(repository_id, self._turn_matcher.blank)
        for matches in sorted(selected, key=lambda matches: matches.has_target):
            if refs := {*matches.refs, *[self._ref] * matches.has_target}:
                delete_copies(matches.memory_id)  # Undo records have file contents and prompts.
                with matches.file.transaction():
                    self._blank_turns(matches)
                    self._blank_revisions(matches)
                    self._delete_targets(matches)
                scrub_file(matches.file, refs)

    def _search_file(self, file: MemoryFile) -> Matches:
        matches = Matches(file, self._has_target(file))
        own_ref = self._ref if matches.has_target else ""
        rows = file.connection.execute("SELECT id, CAST(asked || answered AS BLOB) FROM turns")
        for turn_id in [turn_id for turn_id, text in rows if self._turn_matcher.may_occur_in(text)]:
            for ref, *texts in file.execute(
                "SELECT 'chat:' || episode, asked, answered FROM turns WHERE id = ?", turn_id
            ):
                if ref != own_ref and any(self._turn_matcher.blank(text) != text for text in texts):
                    matches.turn_refs[turn_id] = ref
        if not self._note:
            matches.note_ids = self._find_proposals(file)
            return matches
        if matches.has_target or self._has_imported_copy(file, self._note):
            matches.note_ids, own_ref = [self._note.id], self._ref
        sql = """SELECT id, 'note:' || note AS ref, body ->> 'text', body ->> 'reason' FROM revisions
                 WHERE body IS NOT NULL AND ref != ?"""
        for revision_id, ref, *texts in file.connection.execute(sql, [own_ref]):
            if any(self._note_matcher.blank(text) != text for text in texts):
                matches.revision_refs[revision_id] = ref
        return matches

    def _find_proposals(self, file: MemoryFile) -> list[str]:
        """Returns the ids of notes that were proposed from the episode's prompts and never accepted."""
        prompts = b"\n".join(normalize_text(turn.asked) for turn in self._turns)
        sql = """SELECT note, body ->> 'text' FROM revisions r WHERE state = 'proposed' AND body IS NOT NULL
                 AND NOT EXISTS (SELECT 1 FROM revisions WHERE note = r.note AND state = 'active')"""
        return list({note_id for note_id, text in file.execute(sql) if normalize_text(text) in prompts})

    def _has_imported_copy(self, file: MemoryFile, note: Note) -> bool:
        """Whether `file` has a note with the id and a text of `note`. A reworded import counts as a different note."""
        other = NoteStore(file, note.scope).get_note(note.id)
        return (
            other is not None
            and other.state != "purged"
            and any(revision.body and revision.body.text == other.body.text for revision in note.revisions)
        )

    def _has_target(self, file: MemoryFile) -> bool:
        """An equal id is not enough: an export keeps a note's id, and two agents may use one session id."""
        if self._note:
            sql = "SELECT id FROM revisions WHERE note = ? AND body IS NOT NULL"
            return not {revision.id for revision in self._note.revisions}.isdisjoint(
                file.fetch_column(sql, self._note.id)
            )
        times = {turn.at for turn in EpisodeStore(file).get_episode_turns(self._turns[0].episode)}
        return any(turn.at in times for turn in self._turns)

    def _blank_turns(self, matches: Matches) -> None:
        file = matches.file
        for turn_id, ref in matches.turn_refs.items():
            for session, *texts in file.execute("SELECT session, asked, answered FROM turns WHERE id = ?", turn_id):
                asked, answered = map(self._turn_matcher.blank, texts)
                # The reply to a prompt that states the note usually repeats it in other words.
                for note_text in self._note_texts if asked != texts[0] else ():
                    answered = replace_echoes(answered, note_text, PURGE_MARKER)
                file.execute("UPDATE turns SET asked = ?, answered = ? WHERE id = ?", asked, answered, turn_id)
                first = file.fetch_value("SELECT asked FROM turns WHERE session = ? ORDER BY id LIMIT 1", session)
                file.execute("UPDATE conversations SET title = ? WHERE session = ?", make_title(first), session)
                file.log_change(ref)

    def _blank_revisions(self, matches: Matches) -> None:
        file = matches.file
        for revision_id, ref in matches.revision_refs.items():
            if body := json.loads(file.fetch_value("SELECT body FROM revisions WHERE id = ?", revision_id) or "{}"):
                body |= {name: self._note_matcher.blank(body[name]) for name in ("text", "reason")}
                file.execute(
                    "UPDATE revisions SET body = ? WHERE id = ?", json.dumps(body, ensure_ascii=False), revision_id
                )
                file.log_change(ref)

    def _delete_targets(self, matches: Matches) -> None:
        file = matches.file
        for note_id in matches.note_ids:
            scope: Scope = "user" if matches.memory_id == "user" else "repository"
            NoteStore(file, scope).write_revision(note_id, None, "purged")
        if self._turns and matches.has_target:
            file.execute("DELETE FROM turns WHERE episode = ?", self._turns[0].episode)
            file.execute("UPDATE conversations SET title = ? WHERE session = ?", PURGE_MARKER, self._turns[0].session)
            file.log_change(self._ref)
