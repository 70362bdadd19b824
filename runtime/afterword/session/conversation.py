"""The turn pipeline. Every interface drives a conversation through `begin_turn`, `handle_tool_call`, `end_turn` and
`handle_compaction`. One that can add text to a tool's result calls `handle_tool_use`.

Only `begin_turn` and `handle_tool_use` block. Writes run in order on a background thread, and report failures through
`Interface.notify`.
"""

import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from afterword.config import MIN_PROMPT_BUDGET
from afterword.errors import UserError
from afterword.memory.store.episodes import Outcome
from afterword.memory.store.notes import Note
from afterword.project import Project
from afterword.recall.model import RecallContext, RecallResult, Request
from afterword.recall.recall import run_recall
from afterword.recall.repositories import copy_episode
from afterword.session.checkpoints import CheckpointQueue
from afterword.session.decision_notice import build_note_notice
from afterword.session.delivery import Delivery, add_missed_decisions, deliver_decisions
from afterword.session.model import Interface, OpenTurn, SessionScope, build_failed_recall
from afterword.session.recorder import TurnRecorder
from afterword.session.reporting import Notice, describe_error
from afterword.session.repository import SessionRepository
from afterword.session.tool_use import FileAccess, ToolUse
from afterword.session.watch_list import update_if_stale
from afterword.storage.background import SerialExecutor, run_in_background
from afterword.workspace.changes import share_scan
from afterword.workspace.undo.model import ToolCall
from afterword.workspace.undo.plan import RestorePlan, format_paths


class Conversation(SessionScope):
    """Continues from the stored state of `session_id`, if there is one."""

    def __init__(
        self,
        project: Project,
        session_id: str,
        directory: Path,
        agent: str,
        interface: Interface | None = None,
        *,
        shared_only: bool = False,
    ) -> None:
        super().__init__(project, session_id, directory, agent, shared_only)
        self._interface = interface = interface or Interface()
        self.repository, self.last_recall = SessionRepository(self, interface), RecallResult()
        self._checkpoints = CheckpointQueue(self, interface)
        self._recorder = TurnRecorder(self, self.repository, interface.notify)
        self._executor = interface.executor or SerialExecutor(self._report_write_failure)
        self._last_writes: list[Future[None]] = []  # At most one: a shared executor also runs other conversations'.
        self._state_writes: list[Future[None]] = []  # Those that change what the agent is known to have.
        self._open_turns: list[OpenTurn] = []  # Those begun in this process, in the order that the agent takes them.
        self._unconfirmed: dict[OpenTurn, bool] = {}  # The value is whether the turn is tentative.
        self._has_tool_hooks = False
        self._lock = threading.RLock()

    def begin_turn(self, request: Request, recall: RecallResult | None = None, *, tentative: bool = False) -> OpenTurn:
        """Recalls within `recall_deadline_ms`, and snapshots the files meanwhile. A given `recall` is used instead.

        The caller sends `turn.recall.block` with the prompt and then calls `turn.confirm()`, which keeps the writes
        off the prompt's path. A `tentative` prompt may yet be refused, so even its remember request waits for that.
        """
        turn = OpenTurn(request, is_duplicate=self.repository.is_open_elsewhere())
        if turn.is_duplicate:
            return turn
        if self._interface.is_stateless:
            self.end_turn("", "done")  # The previous turn was interrupted, or this prompt was sent during it.
            self.wait_for_writes(self._get_timeout())
        elif not self._interface.takes_snapshots:
            turn.cursor = self.project.code.create_cursor()
        with share_scan():
            if not tentative:
                self._checkpoints.open_checkpoint(turn)
            turn.recall = recall or self._recall_within_deadline(turn, saves_note=not tentative)
        with self._lock:
            if not self._open_turns:  # Otherwise a tentative turn's snapshot waits for the end of the turn before it.
                self._checkpoints.open_checkpoint(turn)
            self._open_turns += [turn] * self._interface.takes_snapshots
            self._unconfirmed[turn], turn.confirm = tentative, lambda: self._confirm_turn(turn)
        self._checkpoints.wait_until_open(turn)
        return turn

    def handle_tool_call(self, call_id: str, calls: list[ToolCall], turn: OpenTurn | None = None) -> None:
        """Sets what the agent's call `call_id` may write. `turn` defaults to the stored open turn.

        The paths in `calls` are absolute, or relative to `directory`.
        """
        if turn := turn or self.repository.load_turn():
            self._confirm_delivered_turns()
            added = self._checkpoints.submit(lambda: self._checkpoints.add_tool_call(turn, call_id, calls))
            self._submit_write(lambda: self.repository.save_tool_call(turn, call_id), after=added)

    def handle_tool_use(self, use: ToolUse, turn: OpenTurn | None = None) -> Delivery:
        """Logs a call that a hook reports, and returns the decisions that follow its result."""
        accesses = use.resolve_accesses(str(self.project.workspace.root))
        if (accesses or use.command) and (turn := turn or self.repository.load_turn()):
            # A hook reports only the end of a call, which may have started at any time in the turn.
            writes = use.list_writes(accesses, turn.started_at, time.time())
            root = self.project.workspace.root
            calls = [
                ToolCall(start, end, tuple(str(root / path) for path in paths), is_command)
                for start, end, paths, is_command in writes
            ]
            turn.opened_paths[use.call_id] = [] if use.subagent else [access.path for access in accesses]
            self.handle_tool_call(use.call_id, calls, turn)
        return self.deliver_decisions(accesses, use.subagent)

    def add_opened_files(self, use: ToolUse, turn: OpenTurn) -> None:
        """For a call that the interface only observes. The files' decisions follow with the next prompt."""
        if accesses := use.resolve_accesses(str(self.project.workspace.root)):
            turn.opened_paths[use.call_id] = [access.path for access in accesses]

    def deliver_decisions(self, accesses: list[FileAccess], subagent: str = "") -> Delivery:
        """Returns the decisions that the agent lacks on `accesses`, whose paths are workspace-relative."""
        if not accesses or self.shared_only:
            return Delivery()
        self._has_tool_hooks = True
        self._confirm_delivered_turns()
        if self._state_writes:
            wait(self._state_writes, self._get_timeout())
            self._state_writes = []
        with share_scan():
            delivery = deliver_decisions(self, self.repository, accesses, subagent)
        if delivery.entries:
            self.last_recall = delivery.merge_into(self.last_recall)
            delivered = RecallResult(delivery.entries, delivery.block, delivery.omitted)
            self._submit_write(lambda: self._recorder.record_delivery(delivered))
        return delivery

    def end_turn(self, answer: str, outcome: Outcome, turn: OpenTurn | None = None) -> None:
        """`turn` defaults to the stored open turn. A tentative turn that was never confirmed is not recorded."""

        def record_end(turn: OpenTurn) -> None:
            try:
                if not turn.is_duplicate:
                    self._recorder.record_end(turn, answer, outcome)
            finally:
                self.repository.delete_turn(turn)

        if not (ended := turn or self.repository.load_turn()):
            return
        with self._lock:
            self._confirm_delivered_turns()
            self._checkpoints.close_checkpoint(ended, outcome)
            if not self._unconfirmed.pop(ended, False):
                self._submit_write(lambda: record_end(ended), after=ended.snapshot_task)
            self._open_turns = [each for each in self._open_turns if each.id != ended.id]
            for following in self._open_turns[:1]:
                self._checkpoints.open_checkpoint(following)

    def handle_compaction(self, subagent: str = "") -> None:
        """The agent, or `subagent`, has lost earlier turns, and with them the injected blocks."""

        def apply_compaction() -> None:
            with self.repository.update_state(is_recorded=self.is_certainly_recording) as state:
                state.apply_compaction(subagent)

        self._confirm_delivered_turns()
        self._state_writes = [self._submit_write(apply_compaction)]

    def report_agent_note(self, note: Note) -> None:
        """Tells the user that the agent has saved `note`."""
        self._interface.notify(build_note_notice(note, is_by_agent=True))

    def recall_opening(self) -> RecallResult:
        """Returns what opens a conversation, and marks it as given. For a hook that can add text after compaction."""
        self.wait_for_writes(self._get_timeout())
        if self.repository.load_state().has_opened or self.repository.is_open_elsewhere():
            return RecallResult()
        result = self.recall(Request(""))
        with self.repository.update_state(is_recorded=self.is_certainly_recording) as state:
            state.add_injection(result)
        return result

    def wait_for_writes(self, timeout: float | None = None) -> bool:
        """Returns whether all writes so far have finished. A short-lived process calls it before it exits."""
        return not wait(self._last_writes, timeout).not_done

    def build_recall_context(self, text: str) -> RecallContext:
        return self.repository.load_state().build_recall_context(self, text)

    def recall(self, request: Request) -> RecallResult:
        """What `request` would get as the next prompt. Does not change the conversation's state."""
        context = self.build_recall_context(request.search_text)
        result = run_recall(self.project, request, context)
        if not self.shared_only:
            with suppress(UserError, sqlite3.Error):  # `run_recall` has reported a damaged memory.
                result = add_missed_decisions(self, self.repository, result, context.budget)
        if context.budget - context.reserved < MIN_PROMPT_BUDGET and result.omitted:
            kind = " for signatures" * (context.budget >= MIN_PROMPT_BUDGET)
            result.warnings.append(f"This conversation has used up its recall budget{kind}; a new one starts afresh")
        if context.is_opening and not self.shared_only:
            result.warnings += self.project.find_notices()
        return result

    def undo(self, number: int | None = None, *, force: bool = False, include_all: bool = False) -> RestorePlan:
        self._checkpoints.last_future.result()
        plan = self.project.undo_history.undo(self.session_id, number, force=force, include_all=include_all)
        return self._record_restore(plan, "took back", "undone")

    def redo(self, number: int | None = None) -> RestorePlan:
        self._checkpoints.last_future.result()
        plan = self.project.undo_history.redo(self.session_id, number)
        return self._record_restore(plan, "reapplied", plan.turn.outcome)

    def _record_restore(self, plan: RestorePlan, verb: str, outcome: str) -> RestorePlan:
        """Adds a notice for the agent's next prompt, and sets the stored turn's outcome."""
        if paths := sorted(plan.restored_paths + plan.deleted_paths):
            with self.repository.update_state(is_recorded=self.is_certainly_recording) as state:
                state.notices.append(f"The user {verb} your edits to {format_paths(paths)}. Read them again.")
        if plan.turn.episode_row:
            self.project.memory.episodes.set_outcome(plan.turn.episode_row, outcome)
            copy_episode(self.project, plan.turn.episode_row)
        return plan

    def _recall_within_deadline(self, turn: OpenTurn, *, saves_note: bool) -> RecallResult:
        """Never raises. Waits for the remember request to be saved, within the same deadline."""
        earlier_writes, timeout = self._last_writes, self._get_timeout()

        def recall_after_writes() -> RecallResult:
            wait(earlier_writes)
            return self.recall(turn.request)

        task = run_in_background(recall_after_writes)
        if saves_note:
            # The note's anchors need a current index, which in a short-lived process only recall provides.
            index_task = None if self.project.long_running else task
            self._submit_write(lambda: self._recorder.save_remember_request(turn), after=index_task)
        try:
            wait(list[Future[Any]]([task, *self._last_writes]), timeout)
            return task.result(0)
        except Exception as error:
            turn.recall_error = error
            if isinstance(error, TimeoutError):
                return RecallResult(warnings=[f"Recall took over {timeout:g} s, so the prompt went without it"])
            return build_failed_recall(error)

    def _confirm_turn(self, turn: OpenTurn) -> None:
        def record_start() -> None:
            self._recorder.record_start(turn)
            if turn.is_duplicate:
                self._checkpoints.submit(lambda: self._checkpoints.discard_checkpoint(turn)).result()

        with self._lock:
            if (tentative := self._unconfirmed.pop(turn, None)) is None:
                return
            self.last_recall = turn.recall
            if tentative:
                self._submit_write(lambda: self._recorder.save_remember_request(turn))
            self._state_writes = [self._submit_write(record_start)]
            if self._interface.is_stateless or self._has_tool_hooks:  # Otherwise the first tool call updates it.
                self._submit_write(self._prepare_watch_list)

    def _prepare_watch_list(self) -> None:
        """A long-running process updates it while the model thinks, and so does not count it among its writes."""

        def update_watch_list() -> None:
            with suppress(UserError, sqlite3.Error):  # The first tool call tries again, and reports the error.
                update_if_stale(self.project, is_index_current=True)

        run_in_background(update_watch_list) if self.project.long_running else update_watch_list()

    def _get_timeout(self) -> float:
        return self.project.settings.recall_deadline_ms / 1000

    def _confirm_delivered_turns(self) -> None:
        """The agent's first event can arrive on another thread before the sender has called `confirm`."""
        with self._lock:
            for turn in [turn for turn, tentative in self._unconfirmed.items() if not tentative]:
                turn.confirm()

    def _submit_write(self, write: Callable[[], None], after: Future[Any] | None = None) -> Future[None]:
        def run_write() -> None:
            wait([after] if after else [])
            write()

        with self._lock:
            self._last_writes = [future := self._executor.submit(run_write)]
        return future

    def _report_write_failure(self, error: Exception) -> None:
        self._interface.notify(Notice(f"This turn was not recorded: {describe_error(error)}", True, error))
