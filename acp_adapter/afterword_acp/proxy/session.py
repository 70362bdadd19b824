"""One ACP session: its protocol state, and the translation of its messages into calls of the turn pipeline."""

import sqlite3
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterword.errors import UserError
from afterword.project import Project
from afterword.recall.model import RecallResult
from afterword.session.model import Interface, build_failed_recall
from afterword.session.reporting import Notice, describe_error
from afterword.storage.background import run_in_background
from afterword.text import block
from afterword_acp import content
from afterword_acp.agents.base import Agent, AgentProfile
from afterword_acp.agents.compaction import CompactionDetector
from afterword_acp.jsonrpc import Message, as_object
from afterword_acp.proxy.editor import EditorConnection
from afterword_acp.proxy.hook_session import ProxyHookSession
from afterword_acp.proxy.session_queue import SessionQueue
from afterword_acp.proxy.turn import PendingTurn

if TYPE_CHECKING:
    from afterword.session.conversation import Conversation

RECORD_TIMEOUT_SECONDS = 3  # How long a response waits for its turn to be on disk.
CANCEL_TIMEOUT_SECONDS = 5  # How long a prompt waits for the cancelled turn before it to end.


class ProxySession:
    def __init__(
        self,
        editor: EditorConnection,
        request: Message,
        project: Future[Project],
        agent: Agent,
        profile: AgentProfile,
        shared_only: bool,
    ) -> None:
        """`request` opens the session. For a new one, `id` is set when the agent has responded."""
        self.setup_params: Message = request["params"]  # As sent to the agent, to repeat after a restart.
        self.id, self.directory = str(self.setup_params.get("sessionId", "")), Path(self.setup_params["cwd"])
        self.profile, self.enricher = profile, profile.create_tool_call_enricher(self.directory)
        self.generation = 0  # Of the agent process that has it open.
        self.agent_commands: list[Message] = []
        self.config_state: Message = {}  # The modes and options that the agent last reported.
        self.is_muted = False  # While a restarted agent replays what the editor already shows.
        self.has_title = "sessionId" in self.setup_params
        self.pending_turns: list[PendingTurn] = []  # The one that the agent is working on comes first.
        self.pending_commands: dict[Any, bool] = {}  # Our unanswered slash commands, by request id.
        self.response_sent = threading.Event()  # The editor has the last turn's response.
        self.response_sent.set()
        self.to_agent, self.to_editor = SessionQueue(), SessionQueue()
        self._editor, self._project, self._agent, self._shared_only = editor, project, agent, shared_only
        # An agent may reuse a session id, and the built-in agent resumes from the recorded turns, which have no blocks.
        self._keeps_context = request["method"] in ("session/load", "session/resume") and not agent.is_builtin
        self._conversations: list[Conversation] = []
        self._compaction = CompactionDetector()
        self.hooks = ProxyHookSession(editor, lambda: self.conversation, self._compaction)
        if not shared_only:
            run_in_background(lambda: self.project.undo_history.prepare(persistent=self.project.memory.is_recording))

    @property
    def project(self) -> Project:
        return self._project.result()

    @property
    def conversation(self) -> Conversation:
        if not self._conversations:
            from afterword.session.conversation import Conversation

            interface = Interface("acp", self._show_notice, takes_snapshots=True)
            created = Conversation(
                self.project, self.id, self.directory, self._agent.name, interface, shared_only=self._shared_only
            )
            if not self._keeps_context:
                created.repository.reset_state()
            self._conversations.append(created)  # If two threads get here, the first one's is used.
        return self._conversations[0]

    def is_mid_turn(self) -> bool:
        """An editor may send the next prompt directly after a cancel, so this waits for a turn that is ending."""
        if all(turn.is_queued or turn.is_cancelled for turn in list(self.pending_turns)):
            self.response_sent.wait(CANCEL_TIMEOUT_SECONDS)
        return any(not (turn.is_queued and turn.is_cancelled) for turn in list(self.pending_turns))

    def check_operation_allowed(self, operation: str) -> None:
        if (verb := {"undo": "undone", "redo": "redone"}.get(operation)) and self.pending_turns:
            raise UserError(f"Nothing was {verb}: the agent is still working. Stop it, or wait for it to finish.")

    def begin_turn(
        self, blocks: list[Message], recall: RecallResult | None, *, is_queued: bool
    ) -> tuple[PendingTurn, str]:
        """Returns the turn and the block to inject. Never raises, since the prompt must reach the agent regardless."""
        try:
            request = content.build_recall_request(blocks, self.project.workspace)
            open_turn = self.conversation.begin_turn(request, recall, tentative=is_queued)
            recall = open_turn.recall
        except Exception as error:
            open_turn, recall = None, build_failed_recall(error)
            recall.warnings.append("This turn is not recorded")
        self.pending_turns.insert(len(self.pending_turns) * is_queued, turn := PendingTurn(open_turn, is_queued))
        if self.enricher and not is_queued:
            self.enricher.begin_turn()
        self._editor.show_recall(self.id, recall)
        return turn, recall.block

    def end_turn(self, turn: PendingTurn, response: Message, *, is_lookup: bool) -> int | None:
        """Returns once the turn is on disk, or the user is told why not. Returns its undo number, if it has one."""
        outcome = turn.get_outcome(response)
        self.hooks.end_turn()
        if open_turn := turn.open_turn:
            if "error" not in response or turn.answer:  # Otherwise the agent refused a queued prompt.
                open_turn.confirm()
            self.conversation.end_turn(turn.answer, "lookup" if is_lookup and outcome == "done" else outcome, open_turn)
        self.pending_turns.remove(turn)  # Only now, so that whoever sees the turn ended also waits for its record.
        if not self.wait_for_recording():
            self._show_notice(Notice("Memory is busy, so this turn is still being saved.", is_warning=True))
        return open_turn.undo_number if open_turn else None

    def save_turn_details(self, turn: PendingTurn, response: Message) -> None:
        """Stores what the editor was sent during `turn`, if it was collected. Call it after `end_turn`."""
        if not turn.is_queued and (details := self._editor.turn_details.pop(self.id, None)) and turn.open_turn:
            from afterword.session.transcripts import save_turn_details

            if self._editor.has_disconnected and "error" in response:  # The agent's exit is only the consequence.
                message = "The editor was closed or reloaded during this turn."
                response = {"error": {"message": message, "data": {"afterword": {"remedy": "retry"}}}}
            try:
                save_turn_details(self.conversation, turn.open_turn, details.serialize(response))
            except (UserError, OSError, sqlite3.Error) as error:
                self._show_notice(Notice(f"This turn's details were not saved: {describe_error(error)}", True))

    def wait_for_recording(self) -> bool:
        """Returns False after RECORD_TIMEOUT_SECONDS."""
        return all(conversation.wait_for_writes(RECORD_TIMEOUT_SECONDS) for conversation in self._conversations[:1])

    def handle_update(self, update: Message) -> list[Message]:
        """Processes a session update from the agent, and returns the updates to forward in its place."""
        kind, text = update.get("sessionUpdate"), as_object(update.get("content")).get("text")
        if kind == "user_message_chunk" and block.OPEN_TAG in str(text):
            user_text = block.strip_blocks(str(text))
            return [update | {"content": update["content"] | {"text": user_text}}] if user_text else []
        self.has_title |= kind == "session_info_update" and isinstance(update.get("title"), str)
        if self._compaction.detect_compaction(update):
            self.handle_compaction()
        updates = self.enricher.enrich_update(update) if self.enricher else [update]
        for turn in self.pending_turns[:1]:
            for call_id, writes in (item for each in updates for item in turn.apply_update(each).items()):
                if turn.open_turn:
                    self.conversation.handle_tool_call(call_id, writes, turn.open_turn)
            for use in filter(None, (turn.build_tool_use(each, self.directory) for each in updates)):
                if turn.open_turn:
                    self.conversation.add_opened_files(use, turn.open_turn)
        return updates

    def handle_compaction(self) -> None:
        if not self._project.exception():  # `begin_turn` reports a workspace that could not be opened.
            self.conversation.handle_compaction()

    def _show_notice(self, notice: Notice) -> None:
        self._editor.show_notice(self.id, notice.text, warning=notice.is_warning, data=notice.data)
