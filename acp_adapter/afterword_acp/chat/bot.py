"""The platform-independent bot: sender allowlist, memory visibility, message routing and chat-only commands."""

import logging
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from afterword.errors import UserError
from afterword.memory.items import format_date
from afterword.memory.store.episodes import ConversationInfo
from afterword.operations import OPERATIONS, Caller
from afterword.project import ProjectRegistry
from afterword.session.reporting import describe_error
from afterword.storage.background import run_in_background
from afterword.text.markdown import escape_markdown
from afterword.text.tokenizer import truncate_line
from afterword_acp import agent_selection
from afterword_acp.chat.approvals import ApprovalManager
from afterword_acp.chat.client import ChatClient
from afterword_acp.chat.conversations import ChatConversation, ResumedConversation
from afterword_acp.chat.owner import LinkCode
from afterword_acp.chat.platform import IncomingMessage, Platform, TransientError
from afterword_acp.chat.reply import Reply
from afterword_acp.chat.state_store import BotStateStore

log = logging.getLogger(__name__)

MAX_THREADS, MAX_QUEUED_TURNS, MAX_LISTED_CONVERSATIONS = 500, 10, 10
INTERRUPTED_MESSAGE = (
    "I was restarted or cut off before I had finished with this message. Send it again if you still need it."
)
HELP = """Ask about the code, its history or the team's notes. Also:

- `/where NAME`, `/callers NAME`, `/recall WORDS`, `/memory list`, `/summarize FOLDER`
- `/publish` makes a Feishu document of the last answer, and `/publish FOLDER` of a knowledge page
- `/stop` ends the running answer, and `/new` starts afresh
- The owner, in a direct message: `/link CODE`, `/sessions`, `/continue [NUMBER]`, `/unlink`"""


@dataclass
class ChatThread:
    is_owner: bool  # True for the owner's direct messages, the only ones with access to private memory.
    conversation: ChatConversation | ResumedConversation | None = None
    turns: list[Future[None]] = field(default_factory=list)  # Running or queued, oldest first.
    last_exchange: tuple[str, str] | None = None  # A question and its answer.
    listed_conversations: list[ConversationInfo] = field(default_factory=list)

    def set_conversation(self, conversation: ChatConversation | ResumedConversation | None) -> None:
        if self.conversation:
            self.conversation.close()
        self.conversation = conversation


class Bot:
    def __init__(
        self,
        platform: Platform,
        projects: ProjectRegistry,
        directory: Path,
        state_store: BotStateStore,
        allowed: Iterable[str],
    ) -> None:
        self._platform, self._projects, self._directory, self._state_store = platform, projects, directory, state_store
        self._allowed_senders, self._ignored_senders = {sender.casefold() for sender in allowed}, set[str]()
        self.link_code, self._approvals = LinkCode(), ApprovalManager()
        self._guest_client, self._owner_client = (
            ChatClient(
                projects,
                agent_selection.create_builtin_agent(projects, shared_only=shared_only),
                directory,
                self._approvals,
                shared_only=shared_only,
            )
            for shared_only in (True, False)
        )
        self._threads: dict[tuple[str, bool], ChatThread] = {}
        self._interrupted, self._receive_lock = state_store.list_unanswered(), threading.Lock()

    def report_interrupted(self) -> None:
        """Notifies the senders of unanswered messages. Their turns are not rerun, since they may have side effects."""
        while self._interrupted:
            self._send_text(self._interrupted.pop(0), INTERRUPTED_MESSAGE)

    def handle_message(self, message: IncomingMessage) -> None:
        """Blocks only on disk writes, so that the platform receives its acknowledgement before its timeout."""
        with self._receive_lock:
            if message.sender.casefold() not in self._allowed_senders:
                if message.sender not in self._ignored_senders:
                    log.warning("Ignored a message from %r. To answer them, add that id to --allow.", message.sender)
                self._ignored_senders.add(message.sender)
                return
            self.report_interrupted()
            try:
                if self._state_store.record_if_new(message):
                    self._route_message(message)
            except Exception as error:
                self._send_text(message, describe_error(error))

    def close(self) -> None:
        for thread in list(self._threads.values()):
            if isinstance(thread.conversation, ResumedConversation):
                thread.conversation.close()
        self._guest_client.client.close()
        self._owner_client.client.close()

    def _route_message(self, message: IncomingMessage) -> None:
        command, argument = [*message.text.split(maxsplit=1), "", ""][:2]
        thread, command = self._get_thread(message), command.lower()
        thread.turns = [turn for turn in thread.turns if not turn.done()]
        if command in ("/sessions", "/continue", "/unlink") and not thread.is_owner:
            raise UserError(f"`{command}` is for the bot's linked owner, in a direct message.")
        if response := self._approvals.handle_answer(message) or self._handle_immediate_command(
            message, thread, command, argument
        ):
            self._send_text(message, response)
            return
        if len(thread.turns) > MAX_QUEUED_TURNS:
            raise UserError("Too many messages are waiting here. Send this one again when they are answered.")
        commands = {
            "/new": self._reset_conversation,
            "/sessions": self._list_conversations,
            "/continue": self._continue_conversation,
            "/publish": self._publish_document,
        }
        handler = (
            partial(commands[command], thread, argument) if command in commands else partial(self._run_prompt, thread)
        )
        previous_turns, reply = list(thread.turns), Reply(self._platform, message, to_owner=thread.is_owner)

        def run_in_order() -> None:
            wait(previous_turns)
            handler(reply)

        reply.start()
        thread.turns.append(run_in_background(lambda: self._deliver_reply(reply, run_in_order)))

    def _handle_immediate_command(
        self, message: IncomingMessage, thread: ChatThread, command: str, argument: str
    ) -> str:
        """Handles the commands that bypass the turn queue. Returns the response, or "" for any other message."""
        if not message.text:
            return "I can read only text. `/help` says what to ask."
        if command == "/stop":
            return "Stopping." if thread.conversation and thread.conversation.cancel() else "Nothing is running here."
        if command == "/link":
            self.link_code.redeem(message, argument)
            self._state_store.owner = message.sender
            return "Linked. Here you now see your private memory too, and `/continue` carries on from your editor."
        if command == "/unlink":
            self._state_store.owner = ""
            return "Unlinked."
        return HELP if command == "/help" else ""

    def _get_thread(self, message: IncomingMessage) -> ChatThread:
        key = message.thread, message.direct and message.sender == self._state_store.owner
        self._threads[key] = self._threads.pop(key, ChatThread(is_owner=key[1]))  # LRU order.
        if len(self._threads) > MAX_THREADS:
            run_in_background(partial(self._threads.pop(next(iter(self._threads))).set_conversation, None))
        return self._threads[key]

    def _send_text(self, message: IncomingMessage, text: str) -> None:
        reply = Reply(self._platform, message)
        run_in_background(lambda: self._deliver_reply(reply, lambda: reply.add_paragraph(text)))

    def _deliver_reply(self, reply: Reply, handler: Callable[[], None]) -> None:
        try:
            handler()
        except Exception as error:
            reply.add_paragraph(escape_markdown(describe_error(error)))
        try:
            reply.finish()
        except Exception as error:
            log.warning("A reply could not be delivered: %s", describe_error(error))
            if isinstance(error, TransientError) and reply.text != INTERRUPTED_MESSAGE:
                self._interrupted.append(reply.message)
                return
        self._state_store.mark_answered(reply.message)

    def _run_prompt(self, thread: ChatThread, reply: Reply) -> None:
        if not thread.conversation:
            thread.conversation = ChatConversation(self._owner_client if thread.is_owner else self._guest_client)
            if thread.is_owner:
                self._state_store.add_chat_session(thread.conversation.session)
        thread.conversation.send_prompt(reply)
        thread.last_exchange = reply.message.text, reply.text

    def _reset_conversation(self, thread: ChatThread, _: str, reply: Reply) -> None:
        thread.set_conversation(None)
        reply.add_paragraph("The next message starts a new conversation.")

    def _list_conversations(self, thread: ChatThread, _: str, reply: Reply) -> None:
        thread.listed_conversations = self._find_editor_conversations()
        lines = [
            f"{n}. {format_date(info.updated)} {escape_markdown(info.title)}"
            for n, info in enumerate(thread.listed_conversations, 1)
        ]
        reply.add_paragraph("\n".join([*lines, "", "`/continue NUMBER` carries one on."]))

    def _continue_conversation(self, thread: ChatThread, number: str, reply: Reply) -> None:
        choices = {
            str(n): info
            for n, info in enumerate((number and thread.listed_conversations) or self._find_editor_conversations(), 1)
        }
        if not (selected := choices.get(number or "1")):
            raise UserError(f"Give a number from /sessions, 1 to {len(choices)}.")
        thread.set_conversation(None)
        resumed = ResumedConversation(self._projects, selected, self._approvals)
        resumed.open(reply)
        thread.set_conversation(resumed)
        reply.add_paragraph(
            f"Carrying on “{escape_markdown(selected.title)}”. `/new` leaves it, and frees it for your editor."
        )

    def _find_editor_conversations(self) -> list[ConversationInfo]:
        chat_sessions = self._state_store.get_chat_sessions()
        conversations = [
            info
            for info in self._projects.list_conversations(self._directory)
            if info.session not in chat_sessions and info.directory and Path(info.directory).is_dir()
        ]
        if not conversations:
            raise UserError("No conversation from an editor is recorded for this repository.")
        return conversations[:MAX_LISTED_CONVERSATIONS]

    def _publish_document(self, thread: ChatThread, directory: str, reply: Reply) -> None:
        if directory:
            # Documents get forwarded, so even the owner's page is built from shared memory only.
            guest = Caller(self._projects.open_project(self._directory), self._directory, "guest")
            name, directory = (guest.project.workspace.root.name, "") if directory == "." else (directory, directory)
            title, text = f"Knowledge page: {name}", OPERATIONS["summarize"].run(guest, {"folder": directory}).text
        elif thread.last_exchange:
            title, text = thread.last_exchange
        else:
            raise UserError("There is no answer here yet. For a knowledge page, give a directory: /publish .")
        title, text = truncate_line(reply.sanitize_text(title), 100), reply.sanitize_text(text)
        reply.add_paragraph(f"Published: {self._platform.publish(reply.message, title, text)}")
