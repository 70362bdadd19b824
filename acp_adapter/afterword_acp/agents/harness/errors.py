"""Rewrites Harness's errors as one line of cause, with the remedy as data.

Harness passes on the model service's message but not its HTTP status, so the patterns match the message. They follow
the names at https://api-docs.deepseek.com/quick_start/error_codes.
"""

import re

from afterword.text.tokenizer import truncate_line
from afterword_acp.jsonrpc import Message, as_object

_PREFIX = re.compile(r"(?:Internal error|Invalid params)(?:: |$)(?:turn failed: )?")
_CAUSES = (  # (pattern, cause, remedy)
    (r"authentication fail|api.key", "The model service rejected the API key", "set_key"),
    (r"insufficient balance", "The account's balance is used up", "top_up"),
    (r"rate.?limit|too many requests", "The model service is limiting requests", "retry"),
    (r"overloaded|server error|too busy", "The model service is unavailable", "retry"),
    (r"context (?:length|window)", "The conversation is too long for the model", "new_conversation"),
    (r"invalid (?:format|parameter)", "The model service rejected the request", "new_conversation"),
)


def rewrite_error(error: Message) -> Message:
    message, data = str(error.get("message")), as_object(error.get("data"))
    if not (prefix := _PREFIX.match(message)):
        return error
    reason = truncate_line(message[prefix.end() :] or str(data.get("details", message)), 300)
    for pattern, cause, remedy in _CAUSES:
        if re.search(pattern, reason, re.IGNORECASE):
            return error | {"message": f"{cause}: {reason}", "data": {"afterword": {"remedy": remedy}}}
    return {"code": error.get("code"), "message": reason}
