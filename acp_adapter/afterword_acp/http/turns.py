"""Maps stateless model requests to conversations and turns, and drives the turn pipeline for them."""

import logging
import os
import sqlite3
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from afterword.errors import UserError
from afterword.memory.store.episodes import Outcome
from afterword.project import Project
from afterword.recall.model import Request
from afterword.session.conversation import Conversation
from afterword.session.model import Interface, OpenTurn
from afterword.session.reporting import Notice
from afterword.text import block
from afterword_acp import relayed_prompts
from afterword_acp.agents.harness.headers import get_session_id, is_auxiliary_request
from afterword_acp.http.dialects import (
    ModelResponse,
    UserPrompt,
    extract_prompts,
    get_last_call_ids,
    get_reply_fingerprints,
    insert_block,
    is_from_subagent,
)
from afterword_acp.http.injection_cache import Injection, InjectionCache, hash_histories
from afterword_acp.http.metrics import MeasuredExecutor, Metrics
from afterword_acp.http.unrecorded import UnrecordedMessages, find_switch
from afterword_acp.http_client import BYPASS_HEADER
from afterword_acp.jsonrpc import Message, as_objects

log = logging.getLogger(__name__)

AGENT_NAME = "a client of `afterword serve`"
MAX_TRACKED_TURNS = 500


@dataclass
class HttpTurn:
    """One prompt, through all the requests of its tool loop."""

    conversation: Conversation
    open_turn: OpenTurn
    injection: Injection
    client_session: str  # From Harness's header. Empty for other clients.
    switch: bool | None = None  # The value of the last `/record` in the request.
    answer_parts: list[str] = field(default_factory=list)
    call_ids: list[str] = field(default_factory=list)  # Of the model's latest tool calls.
    has_ended: bool = False


@dataclass(frozen=True)
class Exchange:
    """One request, as it is sent upstream."""

    body: Message | None = None  # None if the original bytes are sent.
    turn: HttpTurn | None = None
    history_hash: str = ""  # Set only for a request that begins a turn.


class TurnTracker:
    def __init__(self, project: Project, directory: Path, metrics: Metrics) -> None:
        self._project, self._directory, self._metrics = project, directory, metrics
        self._injections, self._unrecorded = InjectionCache(project), UnrecordedMessages(project)
        self._lock = threading.Lock()
        self._latest_turns: dict[str, HttpTurn] = {}  # The last turn of each conversation, by turn id.
        self._relayed_sessions: set[str] = set()  # Harness sessions behind our proxy. Harness also prompts itself.
        self.executor = MeasuredExecutor(metrics)
        self.executor.submit(self._injections.delete_expired)
        relayed_prompts.enable_markers()

    def prepare_exchange(self, body: Message, headers: Mapping[str, str]) -> Exchange:
        """Writes nothing, since the upstream may still refuse the request and the client send it again."""
        messages, client_session = as_objects(body.get("messages")), get_session_id(headers)
        if BYPASS_HEADER in headers or messages != body.get("messages"):
            return Exchange()
        hashes = hash_histories(client_session, prompts := extract_prompts(messages))
        is_new = bool(prompts) and self._is_unanswered(prompts[-1], hashes[-1], len(messages))
        earlier = self._injections.find_injections(prompts[: len(prompts) - is_new], hashes)
        blocks = {prompt.message_index: each.block for prompt, each in zip(prompts, earlier, strict=False) if each}
        if self._is_excluded(body, prompts[-1].text if is_new else "", headers):
            turn = None
        elif is_new:
            turn = self._begin_turn(messages, prompts, earlier, client_session)
            blocks[prompts[-1].message_index] = turn.injection.block
        else:
            turn = self._find_running_turn(messages, earlier[-1] if earlier else None, client_session)
        injected = [insert_block(each, blocks.get(index, "")) for index, each in enumerate(messages)]
        return Exchange(
            body | {"messages": injected} if any(blocks.values()) else None, turn, hashes[-1] if is_new else ""
        )

    def handle_accepted(self, exchange: Exchange) -> None:
        """Call it when the upstream has accepted the request."""
        if not (turn := exchange.turn):
            return
        with self._lock:
            self._latest_turns[turn.injection.id] = turn
            self._latest_turns = dict(list(self._latest_turns.items())[-MAX_TRACKED_TURNS:])
        if exchange.history_hash:
            self._metrics.prompts.labels("block" if turn.injection.block else "nothing").inc()
            self.executor.submit(lambda: self._apply_switch(turn))
            self.executor.submit(lambda: self._injections.store_injection(exchange.history_hash, turn.injection))
            turn.open_turn.confirm()

    def handle_response(self, exchange: Exchange, response: ModelResponse, *, cancelled: bool) -> Future[None]:
        """The future is done once `response` is on disk."""
        if turn := exchange.turn:
            self.executor.submit(lambda: self._mark_if_unrecorded(turn, response.fingerprint))
            if not turn.has_ended:
                _add_response(turn, response, cancelled)
            if history_hash := exchange.history_hash:
                self.executor.submit(
                    lambda: self._injections.store_reply(history_hash, response.fingerprint, turn.injection)
                )
        return self.executor.last_future

    def _is_excluded(self, body: Message, prompt: str, headers: Mapping[str, str]) -> bool:
        """Whether the request is an agent's own, or its turn is already handled by the ACP proxy."""
        if is_auxiliary_request(headers, body):
            return True
        session = get_session_id(headers)
        if (
            session in self._relayed_sessions
            or block.strip_blocks(prompt) != prompt
            or relayed_prompts.is_relayed(prompt)
        ):
            self._relayed_sessions |= {session} - {""}
            return True
        return is_from_subagent(body["messages"])

    def _is_unanswered(self, prompt: UserPrompt, history_hash: str, message_count: int) -> bool:
        """A final assistant message is either a prefill written by the client, or a known answer to continue."""
        is_last_reply = prompt.message_index == message_count - 2
        return prompt.reply is None or (is_last_reply and not self._injections.has_reply(history_hash, prompt.reply))

    def _find_running_turn(
        self, messages: list[Message], injection: Injection | None, client_session: str
    ) -> HttpTurn | None:
        """If the client compacted the prompt away mid-turn, the tool calls that it answers identify the turn."""
        call_ids = get_last_call_ids(messages)
        with self._lock:
            if not injection:
                return next(
                    (turn for turn in reversed(self._latest_turns.values()) if call_ids and turn.call_ids == call_ids),
                    None,
                )
            if turn := self._latest_turns.get(injection.id):
                return turn
        conversation = self._create_conversation(injection.session)  # The server restarted during the turn.
        stored = conversation.repository.load_turn()
        return (
            HttpTurn(conversation, stored, injection, client_session) if stored and stored.id == injection.id else None
        )

    def _begin_turn(
        self, messages: list[Message], prompts: list[UserPrompt], earlier: list[Injection | None], client_session: str
    ) -> HttpTurn:
        unrecorded_session, switch, text = None, find_switch(prompts), prompts[-1].text
        if not (earlier and earlier[-1]):  # The previous turn is unknown, so the client may have altered the history.
            with suppress(UserError, sqlite3.Error):  # Nothing can be recorded in a damaged memory either.
                replies = get_reply_fingerprints(messages)
                unrecorded_session = self._unrecorded.find_session(client_session, prompts[:-1], replies)
        if switch is None and not (unrecorded_session or any(earlier)) and self._unrecorded.is_embedded_in(text):
            switch = False
        conversation = self._find_conversation(list(filter(None, earlier)), unrecorded_session)
        turn = conversation.begin_turn(Request(text), tentative=True)
        if turn.recall_error:
            self._metrics.observe_recall_failure(turn.recall_error)
        self._metrics.observe_recall(turn.recall)
        for warning in turn.recall.warnings:
            log.warning("%s.", warning)
        return HttpTurn(
            conversation, turn, Injection.create(conversation.session_id, turn, earlier), client_session, switch
        )

    def _find_conversation(self, earlier: list[Injection], session_id: str | None) -> Conversation:
        """After a retry or an edited message the stored state is another branch's, and is rebuilt from `earlier`."""
        with self._lock:
            if earlier and not session_id and (last := self._latest_turns.pop(earlier[-1].id, None)):
                return last.conversation
        conversation = self._create_conversation(
            session_id or (earlier[-1].session if earlier else f"http-{os.urandom(8).hex()}")
        )
        if not earlier or conversation.repository.load_state().last_turn_id != earlier[-1].id:
            conversation.repository.reset_state(injection.recall for injection in earlier)
        return conversation

    def _create_conversation(self, session_id: str) -> Conversation:
        interface = Interface("http", _log_warning, executor=self.executor)
        return Conversation(self._project, session_id, self._directory, AGENT_NAME, interface)

    def _apply_switch(self, turn: HttpTurn) -> None:
        """An earlier `/record off` counts too: the upstream may have refused that request. An earlier "on" does not."""
        if turn.switch is False or find_switch([UserPrompt(0, turn.open_turn.request.text)]):
            turn.conversation.set_recording(bool(turn.switch))
        self._mark_if_unrecorded(turn, None)

    def _mark_if_unrecorded(self, turn: HttpTurn, reply: str | None) -> None:
        if self._project.memory.recording.is_session_disabled(session_id := turn.conversation.session_id):
            self._unrecorded.add_prompt(
                session_id, turn.client_session, UserPrompt(0, turn.open_turn.request.text, reply)
            )


def _add_response(turn: HttpTurn, response: ModelResponse, cancelled: bool) -> None:
    turn.answer_parts += filter(None, [response.text.strip()])
    turn.call_ids = response.call_ids or turn.call_ids
    if not response.continues_turn:
        outcome: Outcome = "done" if response.stop_reason else "cancelled" if cancelled else "failed"
        if response.stop_reason in ("content_filter", "refusal"):
            outcome = "refused"
        turn.has_ended = bool(response.stop_reason)  # A client may retry a response that was truncated.
        turn.conversation.end_turn("\n\n".join(turn.answer_parts), outcome, turn.open_turn)


def _log_warning(notice: Notice) -> None:
    """Other notices quote notes, which do not belong in a log."""
    if notice.is_warning:
        log.warning("%s", notice.text)
