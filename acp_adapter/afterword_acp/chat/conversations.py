"""A thread's conversation: either started in the chat, or resumed from an editor."""

import threading
from contextlib import suppress
from pathlib import Path

from afterword.errors import UserError
from afterword.memory.store.episodes import ConversationInfo
from afterword.project import ProjectRegistry
from afterword.text import block
from afterword.text.markdown import escape_markdown
from afterword_acp import agent_selection
from afterword_acp.chat.approvals import ApprovalManager
from afterword_acp.chat.client import ChatClient
from afterword_acp.chat.platform import IncomingMessage
from afterword_acp.chat.reply import Reply
from afterword_acp.jsonrpc import Message, RpcError, make_text_block

IDLE_TIMEOUT_SECONDS = 600  # Until an idle resumed conversation is released for the editor.
MAX_HISTORY_CHARACTERS = 12_000


class ChatConversation:
    def __init__(self, chat_client: ChatClient) -> None:
        self._chat_client, self.session = chat_client, chat_client.client.create_session()

    def send_prompt(self, reply: Reply) -> None:
        self._chat_client.send_prompt(self.session, _build_prompt(reply.message), reply)

    def cancel(self) -> bool:
        return self._chat_client.cancel_turn(self.session)

    def close(self) -> None:
        with suppress(UserError):
            self._chat_client.client.send_request("session/close", sessionId=self.session)


class ResumedConversation:
    """Runs its own agent process, which stops when idle: Harness allows one process per conversation."""

    def __init__(self, projects: ProjectRegistry, info: ConversationInfo, approvals: ApprovalManager) -> None:
        self._projects, self._info, self._approvals = projects, info, approvals
        self.session, self._agent_name = info.session, info.agent
        self._chat_client: ChatClient | None = None
        self._history_blocks: list[Message] = []
        self._lock, self._idle_timer = threading.Lock(), threading.Timer(0, self.close)

    def open(self, reply: Reply) -> None:
        with self._lock:
            self._ensure_client(reply)
        self._start_idle_timer()

    def send_prompt(self, reply: Reply) -> None:
        self._idle_timer.cancel()
        try:
            with self._lock:
                chat_client, blocks = self._ensure_client(reply), _build_prompt(reply.message)
                if not reply.message.text.startswith("/"):
                    blocks, self._history_blocks = blocks + self._history_blocks, []
                chat_client.send_prompt(self.session, blocks, reply)
        finally:
            self._start_idle_timer()

    def cancel(self) -> bool:
        return bool(self._chat_client and self._chat_client.cancel_turn(self.session))

    def close(self) -> None:
        self._idle_timer.cancel()
        chat_client, self._chat_client = self._chat_client, None
        if chat_client:
            chat_client.client.close()

    def _ensure_client(self, reply: Reply) -> ChatClient:
        if self._chat_client:
            return self._chat_client
        built_in = agent_selection.create_builtin_agent(self._projects)
        agent = built_in if self._agent_name == built_in.name else agent_selection.select_agent([], self._projects)
        chat_client = ChatClient(self._projects, agent, Path(self._info.directory), self._approvals, shared_only=False)
        try:
            if failure_reason := self._try_resume(chat_client, agent.name):
                self._history_blocks = self._history_blocks or [self._build_history_block()]
                self.session, self._agent_name = chat_client.client.create_session(), agent.name
                reply.add_paragraph(
                    f"{escape_markdown(failure_reason)} "
                    "So this is a new conversation, which is given its last turns.\n\n"
                )
        except BaseException:
            chat_client.client.close()
            raise
        self._chat_client = chat_client
        return chat_client

    def _try_resume(self, chat_client: ChatClient, agent: str) -> str:
        """Returns the reason for a failure, or "" on success."""
        if agent != self._agent_name:
            return f"That conversation was with {self._agent_name}, and the agent here is {agent}."
        try:
            chat_client.client.resume_session(self.session)
        except RpcError:
            return f"{agent} would not resume that conversation; an editor may still have it open."
        except UserError as error:
            return str(error)
        return ""

    def _build_history_block(self) -> Message:
        episodes = self._projects.open_project(Path(self._info.directory)).memory.episodes
        turns = [turn for turn in episodes.get_session_turns(self.session) if not turn.forgotten]
        transcript = [
            f"User:\n{block.quote_lines(t.asked)}\nAgent ({t.outcome}):\n{block.quote_lines(t.answered)}\n"
            for t in turns
        ]
        while len(transcript) > 1 and sum(map(len, transcript)) > MAX_HISTORY_CHARACTERS:
            del transcript[0]
        return _build_resource_block(
            "earlier-turns", "\n".join(["The last turns of the conversation that this carries on:\n", *transcript])
        )

    def _start_idle_timer(self) -> None:
        def release() -> None:
            with self._lock:
                self.close()

        self._idle_timer = threading.Timer(IDLE_TIMEOUT_SECONDS, release)
        self._idle_timer.daemon = True
        self._idle_timer.start()


def _build_prompt(message: IncomingMessage) -> list[Message]:
    return [
        make_text_block(message.text),
        *[_build_resource_block("quoted-message", message.quoted)] * bool(message.quoted),
    ]


def _build_resource_block(name: str, text: str) -> Message:
    """A resource block is not recorded as the user's prompt, nor parsed as a remember request."""
    return {"type": "resource", "resource": {"uri": f"afterword:{name}", "text": block.sanitize_text(text)}}
