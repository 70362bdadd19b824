"""The `_meta` markers of Claude Code's ACP adapter. They identify themselves, so they are read from any agent."""

from afterword_acp.jsonrpc import Message, get_meta


def is_from_subagent(update: Message) -> bool:
    return bool(get_meta(update, "claudeCode").get("parentToolUseId"))
