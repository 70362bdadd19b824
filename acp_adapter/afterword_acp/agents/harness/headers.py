"""The headers that Harness adds to its model requests."""

from collections.abc import Mapping

from afterword_acp.jsonrpc import Message


def get_session_id(headers: Mapping[str, str]) -> str:
    """Returns an empty string for any other client."""
    return headers.get("x-deepseek-harness-session-id", "")


def is_auxiliary_request(headers: Mapping[str, str], body: Message) -> bool:
    """Whether Harness requests a summary or a title. Only the requests of a turn have tools."""
    return "x-deepseek-harness-compact" in headers or bool(get_session_id(headers) and not body.get("tools"))
