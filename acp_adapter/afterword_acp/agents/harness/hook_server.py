"""`afterword hook harness`: the child process of the plugin in a Harness that runs without the proxy.

It lives as long as Harness does, so it keeps the index current and the model loaded, as the proxy would.
"""

import json
import signal
import sys
from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from pathlib import Path

from afterword.config import get_data_directory, load_settings
from afterword.memory.store.episodes import Outcome
from afterword.project import Project, ProjectRegistry
from afterword.recall.model import RecallResult, Request
from afterword.session.conversation import Conversation
from afterword.session.model import Interface, OpenTurn
from afterword.session.record_phrases import apply_record_phrase, inherit_record_switch
from afterword.session.reporting import Notice, describe_error
from afterword.session.tool_use import ToolUse
from afterword.storage.background import SerialExecutor
from afterword.text.redaction import redact
from afterword.workspace.identity import find_workspace
from afterword.workspace.roots import is_inside_repository
from afterword_acp import hook_status, jsonrpc, relayed_prompts
from afterword_acp.agents.harness import HOOK_NAME, NAME, plugin_events
from afterword_acp.jsonrpc import Message
from afterword_acp.terminal import strip_control_characters

EXIT_TIMEOUT_SECONDS = 4  # Less than the plugin's, after which it kills this process.
_OUTCOMES: dict[str, Outcome] = {"aborted": "cancelled", "error": "failed"}  # By the kind of a turn's end reason.


def serve_stdio(mark_unrecorded: Callable[[str, bool], None]) -> int:
    """`mark_unrecorded` takes a session id, and whether the session is in a turn that is not recorded."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group. Harness then closes stdin.
    projects, sessions = ProjectRegistry(load_settings()), dict[str, _Session]()
    reader, output = jsonrpc.claim_stdio()
    writer = jsonrpc.MessageWriter(output)

    def respond(session: _Session, event: Message) -> None:
        text = ""
        try:
            text = session.handle_event(event)
        finally:
            writer.send({"id": event["id"], "text": text})

    for event in map(json.loads, jsonrpc.read_lines(reader)):
        if not (session := sessions.get(event["session"])):
            session = sessions[event["session"]] = _Session(projects, event, mark_unrecorded)
        session.executor.submit(partial(respond, session, event))
    wait([session.executor.submit(session.close) for session in sessions.values()], EXIT_TIMEOUT_SECONDS)
    projects.close()
    return 0


class _Session:
    """Its methods run on `executor`, so that a slow workspace delays no other session."""

    def __init__(
        self, projects: ProjectRegistry, first_event: Message, mark_unrecorded: Callable[[str, bool], None]
    ) -> None:
        self.executor = SerialExecutor(lambda error: _show_notice(Notice(describe_error(error), is_warning=True)))
        self._projects, self._session_id, self._directory = projects, first_event["session"], Path(first_event["root"])
        self._parent_id, self._mark_unrecorded = first_event.get("parent"), mark_unrecorded
        self._conversation: Conversation | None = None
        self._turn: OpenTurn | None = None
        self._remove_marker: Callable[[], None] = lambda: None
        self._answers: list[str] = []

    @property
    def conversation(self) -> Conversation:
        if not self._conversation:
            if is_inside_repository(self._directory):
                project = self._projects.open_project(self._directory)
            else:  # It may be the user's home directory, which is not to be indexed or copied.
                project = Project(find_workspace(self._directory), self._projects.settings, is_time_limited=True)
            interface = Interface(HOOK_NAME, _show_notice, takes_snapshots=project.long_running)
            conversation = Conversation(project, self._session_id, self._directory, NAME, interface)
            if self._parent_id and not conversation.repository.load_state().last_turn_id:
                _show_notice(Notice(inherit_record_switch(conversation, [self._parent_id])))
            self._conversation = conversation
        return self._conversation

    def handle_event(self, event: Message) -> str:
        match event["kind"]:
            case "prompt":
                return self._begin_turn(event["text"], None if event["isAwaited"] else RecallResult())
            case "answer":
                self._answers.append(event["text"])
            case "stop":
                self._end_turn(_OUTCOMES.get(event.get("reason", ""), "done"))
        return plugin_events.handle_event(self, event)

    def handle_tool_use(self, use: ToolUse) -> str:
        delivery = self.conversation.handle_tool_use(use, self._turn)
        _show_notice(Notice(delivery.summary))
        return delivery.block

    def handle_compaction(self, subagent: str = "") -> None:
        self.conversation.handle_compaction(subagent)

    def recall_opening(self) -> str:
        return self.conversation.recall_opening().block

    def close(self) -> None:
        if self._conversation:
            self._end_turn("cancelled")
            self._conversation.wait_for_writes()

    def _begin_turn(self, text: str, recall: RecallResult | None) -> str:
        self._end_turn("done")  # A prompt that is sent during a turn ends the part before it.
        hook_status.mark_fired(str(get_data_directory()), HOOK_NAME)
        _show_notice(Notice(apply_record_phrase(self.conversation, text)))
        self._mark_unrecorded(self._session_id, not self.conversation.is_certainly_recording)
        self._turn = turn = self.conversation.begin_turn(Request(text), recall)
        self._remove_marker = relayed_prompts.add_marker(text)
        turn.confirm()
        _show_notice(Notice(turn.recall.summary, is_warning=bool(turn.recall_error or turn.recall.failed_stages)))
        return turn.recall.block

    def _end_turn(self, outcome: Outcome) -> None:
        turn, answers, self._turn, self._answers = self._turn, self._answers, None, []
        if turn:
            self._remove_marker()
            self._mark_unrecorded(self._session_id, False)
            self.conversation.end_turn("\n\n".join(filter(None, answers)), outcome, turn)


def _show_notice(notice: Notice) -> None:
    if notice.is_warning:
        hook_status.save_error(str(get_data_directory()), HOOK_NAME, notice.text)
    if notice.text:
        print(f"afterword: {strip_control_characters(redact(notice.text))}", file=sys.stderr, flush=True)
