"""One-time codes that prove a chat account belongs to the user who started the bot."""

import hmac
import secrets
import time

from afterword.errors import UserError
from afterword_acp.chat.platform import IncomingMessage

CODE_TTL_SECONDS = 600
MAX_ATTEMPTS = 5


class LinkCode:
    def __init__(self) -> None:
        self._code, self._remaining_attempts, self._expires_at = "", 0, 0.0

    def issue(self) -> str:
        self._code, self._remaining_attempts, self._expires_at = (
            secrets.token_hex(5),
            MAX_ATTEMPTS,
            time.time() + CODE_TTL_SECONDS,
        )
        return self._code

    def redeem(self, message: IncomingMessage, code: str) -> None:
        """Raises UserError unless `code` is correct, unexpired and unused, and `message` is direct."""
        is_active = self._remaining_attempts > 0 and time.time() < self._expires_at
        is_correct = is_active and hmac.compare_digest(code.lower().encode(errors="replace"), self._code.encode())
        self._remaining_attempts = 0 if is_correct else self._remaining_attempts - 1
        if not message.direct:
            raise UserError("Link in a direct message. A code that a group has seen no longer works.")
        if not is_correct:
            raise UserError("That code is wrong, used or expired. Start the bot with `--link` for a new one.")
