"""The interface that each chat platform's adapter implements."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from afterword.errors import UserError

RETRY_DELAYS = (1, 2, 4, 8, 16, 32, 60)  # Seconds. Their sum exceeds a per-minute rate limit's window.


@dataclass(frozen=True)
class IncomingMessage:
    """A direct message, or one in a group that mentions the bot. BotStateStore stores it by these field names."""

    id: str  # Unchanged on redelivery.
    chat: str
    thread: str  # Messages of one thread are one conversation.
    sender: str
    direct: bool
    text: str = ""  # Without the mention. Empty for a picture or a file.
    quoted: str = ""  # The text of the quoted message, if any.
    ticket: str = ""  # The platform's request id, which a reply must include.


class OutgoingMessage(Protocol):
    def show(self, text: str, *, final: bool) -> None:
        """Sends the message, or replaces all its text. Safe to retry after TransientError."""


class Platform(Protocol):
    account: str  # The bot's own id.
    update_seconds: float  # The minimum interval between drafts of a reply.

    def run(self, on_message: Callable[[IncomingMessage], None], on_connected: Callable[[], None]) -> None:
        """Blocks, and reconnects automatically. A message is acknowledged when `on_message` returns."""

    def create_reply(self, message: IncomingMessage, *, first: bool) -> OutgoingMessage:
        """Creates an unsent reply to `message`. Only the `first` reply may show drafts."""

    def publish(self, message: IncomingMessage, title: str, markdown: str) -> str:
        """Creates a document that the chat of `message` can read, and returns its URL."""


class TransientError(UserError):
    """The platform is rate-limiting or unreachable. `retry_after` is in seconds, and 0 if unknown."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


def call_with_retry[T](call: Callable[[], T]) -> T:
    for delay in RETRY_DELAYS:
        try:
            return call()
        except TransientError as error:
            time.sleep(min(error.retry_after or delay, RETRY_DELAYS[-1]))
    return call()


def pop_credential(name: str) -> str:
    """Removes `name` from the environment, so that the owner's agent and its shell do not inherit it."""
    if not (value := os.environ.pop(name, "").strip()):
        raise UserError(f"Set {name}. docs/bots.md says where to find it.")
    return value
