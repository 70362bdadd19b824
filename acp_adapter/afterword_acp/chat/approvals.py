"""Permission requests in a chat. Only an explicit, numbered yes from the prompt's sender approves one."""

import json
import re
import secrets
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

from afterword.text.markdown import format_code_block
from afterword_acp.chat.platform import IncomingMessage
from afterword_acp.chat.reply import Reply
from afterword_acp.jsonrpc import Message, as_object, as_objects, find_permission_option

APPROVAL_TIMEOUT_SECONDS = 300

_ANSWER = re.compile(r"(?:(yes|同意)|no|拒绝)\s*(\d{4})?[.!。！]?", re.I)


class ApprovalManager:
    def __init__(self) -> None:
        # Keyed by a number that the approval must quote, so that a late one cannot approve a different request.
        self._pending: dict[int, tuple[IncomingMessage, Future[bool | None]]] = {}

    def request_approval(self, reply: Reply, request: Message) -> str | None:
        """Blocks, and returns the id of the chosen option, or None if the request was cancelled."""
        pending = (reply.message, Future[bool | None]())
        allowed: bool | None = False
        while self._pending.setdefault(number := 1000 + secrets.randbelow(9000), pending) is not pending:
            pass
        instructions = (
            f"To allow it once, {'reply' if reply.message.direct else 'mention me with'} `yes {number}`. Else `no`."
        )
        try:
            if reply.would_mask(description := _describe_tool_call(as_object(request.get("toolCall")))):
                reply.send_separately(
                    f"This was refused, since a part of it cannot be shown here:\n\n{format_code_block(description)}"
                )
            else:
                reply.send_separately(f"The agent asks:\n\n{format_code_block(description)}\n\n{instructions}")
                allowed = pending[1].result(APPROVAL_TIMEOUT_SECONDS)
        except TimeoutError:
            reply.send_separately(f"Request {number} got no answer, so it was refused.")
        finally:
            del self._pending[number]
        return None if allowed is None else find_permission_option(request, is_allowed=allowed)

    def handle_answer(self, message: IncomingMessage) -> str | None:
        """Returns the response text if `message` answers a request, and None otherwise."""
        if not (answer := _ANSWER.fullmatch(message.text)):
            return None
        pending_numbers, number = self._list_pending(message), answer[2] and int(answer[2])
        if number and number not in pending_numbers:
            return f"No request {number} is waiting for you."
        if not pending_numbers:
            return None
        if answer[1] and not number:
            return f"Give the request's number too, as in `yes {pending_numbers[0]}`."
        self._resolve_requests([number] if number else pending_numbers, bool(answer[1]))
        return "Allowed." if answer[1] else "Refused."

    def cancel_pending(self, message: IncomingMessage) -> None:
        """Cancels the requests of the turn that `message` began. ACP forbids reporting them as rejected."""
        self._resolve_requests(
            [number for number, (origin, _) in list(self._pending.items()) if origin == message], None
        )

    def _list_pending(self, message: IncomingMessage) -> list[int]:
        return [
            number
            for number, (origin, _) in list(self._pending.items())
            if (origin.sender, origin.chat) == (message.sender, message.chat)
        ]

    def _resolve_requests(self, numbers: list[int], allowed: bool | None) -> None:
        for number in numbers:
            with suppress(KeyError, InvalidStateError):
                self._pending[number][1].set_result(allowed)


def _describe_tool_call(call: Message) -> str:
    """Never truncated, so that the user sees everything that they approve."""
    raw_input = json.dumps(call["rawInput"], ensure_ascii=False, indent=1) if call.get("rawInput") else ""
    texts = [as_object(part.get("content")).get("text") or part.get("path") for part in as_objects(call.get("content"))]
    return "\n".join(map(str, filter(None, [call.get("title") or "to use a tool", *texts, raw_input])))
