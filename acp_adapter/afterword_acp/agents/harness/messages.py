"""Separates the user's text from what Harness itself writes in user-role messages of a model request."""

import re

# A reminder is one text block beside the user's. A notification is a whole message.
_REMINDER = re.compile(r"\s*(?:<system-reminder>|<skill_content |Current runtime context\b|Time sampled while )")
_NOTIFICATION = re.compile(
    r"\s*(?:[Bb]ackground (?:subagent|job) \w+-[\w-]*\d|Agent \S+ sent a message: |<goal_round>)"
)
_SUMMARY_END = "</compacted-summary>"


def extract_user_text(texts: list[str]) -> str:
    """`texts` are the text blocks of one user-role message."""
    if texts and _NOTIFICATION.match(texts[0]):
        return ""
    user_text = "\n".join(text for text in texts if text.strip() and not _REMINDER.match(text))
    return user_text.rpartition(_SUMMARY_END)[2].strip() if _SUMMARY_END in user_text else user_text


def is_subagent_reminder(text: str) -> bool:
    return bool(_REMINDER.match(text)) and "You are a delegated subagent" in text
