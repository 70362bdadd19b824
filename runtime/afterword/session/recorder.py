"""Writes a turn to memory: its remember request, its prompt, and its answer with anchors."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from afterword.errors import UserError
from afterword.memory.decisions import extraction, remember_parser
from afterword.memory.items import Anchor, sanitize_text
from afterword.memory.store.episodes import Outcome
from afterword.memory.store.notes import Note, NoteBody
from afterword.memory.store.readers import mark_sources
from afterword.recall import repositories
from afterword.recall.model import RecallResult, Request
from afterword.recall.router import parse_question
from afterword.recall.trace import build_trace
from afterword.session.changes import build_evidence, find_changed_paths
from afterword.session.decision_notice import build_decision_notice, build_note_notice
from afterword.session.model import OpenTurn, SessionScope
from afterword.session.reporting import Notice, describe_error
from afterword.session.repository import SessionRepository
from afterword.workspace.git import read_head

MAX_CHANGED_PATHS = 500
FOCUS_ANSWER_LENGTH = 2000  # Characters from the end of an answer whose terms enter the focus.


class TurnRecorder:
    """Each method blocks until its writes are on disk."""

    def __init__(self, scope: SessionScope, repository: SessionRepository, notify: Callable[[Notice], None]) -> None:
        self._scope, self._project, self._repository, self._notify = scope, scope.project, repository, notify

    def save_remember_request(self, turn: OpenTurn) -> None:
        """Saves a note if the prompt says "remember that…"."""
        try:
            if parsed := remember_parser.parse_remember_request(turn.request.search_text):
                # Recall may not have updated the index yet. If indexing fails, the note is saved without anchors.
                with suppress(UserError, sqlite3.Error):
                    self._project.catch_up()
            self._stop_recording_for(turn, self._list_request_paths(turn.request))
            if parsed and not self._scope.shared_only:
                note, turn.has_note = self._add_note(parsed.statement, turn.request), True
                self._notify(build_note_notice(note))
        except Exception as error:
            reason = str(error) if isinstance(error, UserError) else f"The note was not saved: {describe_error(error)}"
            self._notify(Notice(reason, True, error))

    def record_start(self, turn: OpenTurn) -> None:
        """Writes the prompt at once, so that a crash during the turn does not lose it."""
        scope, workspace, is_recorded = self._scope, self._project.workspace, False
        turn.is_duplicate = not self._repository.claim_turn(turn)  # First, since the agent's hooks will look for it.
        self._repository.invalidate_watch_list()  # Code may have moved since the last prompt.
        symbols = (entry.ref for entry in turn.recall.entries if entry.section == "answer" and "::" in entry.ref)
        turn.answer_symbols = list(symbols)[:3]
        turn.commit, branch = read_head(workspace.root) if workspace.common_dir else ("", "")
        try:
            self._stop_recording_for(turn, self._list_request_paths(turn.request))
            is_recorded = scope.is_recording
        finally:  # The agent has the block even if the memory file is unreadable.
            with self._repository.update_state(is_recorded=is_recorded) as state:
                state.add_injection(turn.recall)
                state.last_turn_id = turn.id
        if turn.is_duplicate or scope.shared_only:
            return
        self._mark_sources()
        if is_recorded:
            self._record_prompt(turn, branch)
        else:
            self._repository.save_turn(turn)
            self._project.memory.recording.exclude_from_import(scope.session_id)

    def record_delivery(self, delivered: RecallResult) -> None:
        """Appends a mid-turn delivery to the trace of the last prompt."""
        with suppress(UserError, sqlite3.Error):
            if self._scope.is_recording:
                self._mark_sources()
                catalog, name, added = self._project.memory.catalog, self._get_trace_name(), build_trace(delivered)
                with catalog.transaction():
                    if trace := catalog.get_state(name):
                        added = trace | {key: trace[key] + added[key] for key in ("entries", "left_out", "characters")}
                    catalog.set_state(name, added)

    def record_end(self, turn: OpenTurn, answer: str, outcome: Outcome) -> None:
        project, session_id = self._project, self._scope.session_id
        reported, detected = find_changed_paths(project, turn)
        changed = reported + detected
        with suppress(UserError):  # A directory that is too large to index still has its turns recorded.
            project.catch_up()
        anchors, edits = build_evidence(project, turn, answer, reported, changed)
        self._stop_recording_for(turn, [*changed, *(anchor.path for anchor in anchors)])
        is_recorded = bool(turn.episode) and self._scope.is_recording  # The switch may have changed during the turn.
        self._update_focus(turn, answer, anchors, is_recorded)
        if turn.unrecorded_root:
            if turn.episode:
                repositories.erase_turn(project.memory, session_id, turn.episode[1])
            raise UserError(f"Recording is off in {turn.unrecorded_root}, so it is now off for this conversation.")
        if not turn.episode or not is_recorded:
            return
        # "What did we decide about…" matches any text after it, and that text may be a new decision.
        question = parse_question(turn.request.text)
        if outcome == "done" and question and question.kind != "decided" and not changed:
            outcome = "question"
        episodes, row = turn.episode
        episodes.finish_turn(
            row, answer, outcome, anchors, changed[:MAX_CHANGED_PATHS], noted=turn.has_note, edits=edits
        )
        if turn.checkpoint and turn.changes:
            project.undo_history.link_episode(turn.checkpoint, row)
        project.memory.wake_background_tasks()
        repositories.copy_episode(project, row)
        external = all(each.is_external for each in anchors) and project.find_owner(each.path for each in anchors)
        owner = external.project if external else project
        with suppress(sqlite3.Error):  # The turn is stored, and the catalog is derived.
            if outcome == "done" and (notice := build_decision_notice(project.memory, row, owner.memory)):
                self._notify(notice)

    def _record_prompt(self, turn: OpenTurn, branch: str) -> None:
        scope, memory = self._scope, self._project.memory
        directory = os.fsencode(scope.directory).decode(errors="replace")
        row = memory.episodes.begin_turn(
            scope.session_id, turn.request.text, directory=directory, agent=scope.agent, branch=branch
        )
        turn.episode = memory.episodes, row
        self._repository.save_turn(turn)
        with suppress(sqlite3.Error):  # Only `why` in a terminal reads it.
            memory.catalog.set_state(self._get_trace_name(), build_trace(turn.recall))

    def _mark_sources(self) -> None:
        mark_sources(self._project.memory.file, self._project.list_other_memory_ids())

    def _get_trace_name(self) -> str:
        return f"trace {self._project.workspace.tree_id}"

    def _update_focus(self, turn: OpenTurn, answer: str, anchors: list[Anchor], is_recorded: bool) -> None:
        """The focus is stored, so its terms come from redacted text."""
        prompt = Request(sanitize_text(turn.request.text)).search_text
        answer = sanitize_text(answer)[-FOCUS_ANSWER_LENGTH:]
        locations = [f"{each.path}::{each.symbol}" if each.symbol else each.path for each in reversed(anchors)]
        with self._repository.update_state(is_recorded=is_recorded) as state:
            state.focus.record_turn(prompt, answer, [*turn.answer_symbols, *locations])
            state.add_opened_paths([path for paths in turn.opened_paths.values() for path in paths])

    def _add_note(self, text: str, request: Request) -> Note:
        if not self._scope.is_recording:
            raise UserError("Recording is off, so no note was saved. /remember saves one regardless.")
        project, anchors = self._project, list[Anchor]()
        if (note_scope := extraction.infer_scope(text)) == "repository":
            project, request = repositories.route_request(project, request)
            attached = [Anchor(attachment.path) for attachment in request.attachments]
            anchors = project.create_anchor_resolver().extract_anchors(text)
            project, routed_anchors = repositories.route_anchors(project, anchors or attached)
            anchors = routed_anchors if anchors else []
        body = NoteBody(text, extraction.infer_kind(text), author=project.memory.author, anchors=tuple(anchors))
        return project.memory.notes.add_note(body, note_scope)

    def _list_request_paths(self, request: Request) -> Iterator[str]:
        """The files that `request` attaches or names. Lazy, since it queries the index."""
        yield from (attachment.path for attachment in (*request.attachments, *request.external_attachments))
        if self._project.list_nested_repositories():
            yield from (
                each.path for each in self._project.create_anchor_resolver().extract_anchors(request.search_text)
            )

    def _stop_recording_for(self, turn: OpenTurn, paths: Iterable[str]) -> None:
        """Turns this conversation's recording off if one of `paths` is in a repository whose recording is off."""
        repository = not self._scope.shared_only and repositories.find_unrecorded_repository(self._project, paths)
        if repository and self._scope.is_recording:
            self._scope.set_recording(False)
            turn.unrecorded_root = repository.project.workspace.root
