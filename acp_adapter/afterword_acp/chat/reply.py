"""A reply to one message: streamed as drafts, then sent in full."""

import logging
import re
import threading
from functools import partial

from afterword.errors import UserError
from afterword.memory.team.masking import mask_contacts
from afterword.storage.background import run_in_background
from afterword.text.markdown import escape_markdown
from afterword.text.redaction import redact
from afterword.text.tokenizer import truncate_line
from afterword_acp.chat.platform import IncomingMessage, Platform, TransientError, call_with_retry
from afterword_acp.chat.split import MAX_SIZE, split_markdown

log = logging.getLogger(__name__)

MAX_PARTS = 8
PROGRESS_MARKER = "…"
# Platforms meter calls by the hour (WeCom) or month (Feishu), so the interval between drafts grows exponentially.
UPDATE_BACKOFF_FACTOR, MAX_UPDATE_SECONDS = 1.5, 60

# A mention would notify other users, and an image would make their clients fetch a model-chosen URL.
_ACTIVE_MARKUP = re.compile(r"<(?=\s*(?:at[\s>]|@|img\s))|!(?=\[[^\]]{0,1000}\]\()", re.I)
_PRINTABLE_ASCII = "".join(map(chr, range(0x21, 0x7F)))


class Reply:
    def __init__(self, platform: Platform, message: IncomingMessage, *, to_owner: bool = False) -> None:
        self.message, self.text, self.activity = message, "", ""
        self._platform, self._to_owner = platform, to_owner
        self._outgoing = platform.create_reply(message, first=True)
        self._finished, self._send_lock = threading.Event(), threading.Lock()

    def start(self) -> None:
        """Starts sending drafts. The first is immediate, and shows that the message was received."""
        run_in_background(self._stream_drafts)

    def add_paragraph(self, text: str = "") -> None:
        self.text = f"{self.text.rstrip()}\n\n{text}".lstrip()

    def send_separately(self, text: str) -> None:
        """Sends `text` as a new message, which triggers a notification. An edit does not."""
        for part in split_markdown(self.sanitize_text(text)):
            call_with_retry(partial(self._platform.create_reply(self.message, first=False).show, part, final=True))

    def finish(self) -> None:
        self._finished.set()
        parts = split_markdown(self.sanitize_text(self.text)) or ["The agent gave no answer."]
        if parts[MAX_PARTS:]:
            parts[MAX_PARTS:] = ["The rest is too long for a chat. Ask for a part of it."]
        with self._send_lock:
            for index, part in enumerate(parts):
                show = (self._platform.create_reply(self.message, first=False) if index else self._outgoing).show
                try:
                    call_with_retry(partial(show, part, final=True))
                except TransientError:
                    raise
                except UserError as error:  # A tenant's content filter may reject the text.
                    call_with_retry(
                        partial(show, f"The answer could not be shown. {escape_markdown(str(error))}", final=True)
                    )

    def would_mask(self, text: str) -> bool:
        return not self._to_owner and mask_contacts(text) != text

    def sanitize_text(self, text: str) -> str:
        text = redact(text).encode(errors="replace").decode()
        return _ACTIVE_MARKUP.sub(
            lambda match: f"{match[0]}\u200b", text if self._to_owner else mask_contacts(text)
        ).strip()

    def _stream_drafts(self) -> None:
        last_draft, delay, interval = "", 0.0, self._platform.update_seconds
        while not self._finished.wait(delay):
            draft, delay = self._build_draft(), interval
            try:
                with self._send_lock:
                    if draft != last_draft and not self._finished.is_set():
                        self._outgoing.show(last_draft := draft, final=False)
                        interval = min(interval * UPDATE_BACKOFF_FACTOR, MAX_UPDATE_SECONDS)
            except TransientError as transient:
                last_draft, delay = "", max(transient.retry_after, delay * 2)
            except UserError as error:
                log.warning("A reply will be shown only when it is complete: %s", error)
                return

    def _build_draft(self) -> str:
        # A partial key or phone number would escape redaction, so omit the last, possibly incomplete, token.
        complete_text = self.text[: MAX_SIZE * 2].rstrip(_PRINTABLE_ASCII).rstrip("0123456789 ()+.-")
        activity = escape_markdown(truncate_line(self.sanitize_text(self.activity), 100))
        return "\n\n".join(
            [
                *split_markdown(self.sanitize_text(complete_text), MAX_SIZE - 1000)[:1],
                f"{activity} {PROGRESS_MARKER}".strip(),
            ]
        )
