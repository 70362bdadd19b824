"""Recovers the text that the user typed from a prompt as an agent reports it, to a hook or in a transcript."""

import re

# Gemini CLI writes this to its chat log as the reply to a compaction summary. It has no other signal.
GEMINI_SUMMARY_REPLY = "Got it. Thanks for the additional context!"

# Switches a conversation's recording at the start of a prompt. The group matches only if it turns recording off.
RECORD_PHRASE = r"(?i)\W*(?:(off)|back on)[ -]the[ -]record\b"

_CLAUDE_CODE_MARKUP = r"(?s)<(system-reminder|task-notification|(?:local-)?command-[\w-]+|bash-\w+|ide_\w+)>.*?</\1>"
_GEMINI_MARKUP = r"(?s)<(hook_context|session_context)>.*?</\1>|--- Content from referenced files ---.*"


def clean_claude_code_prompt(text: str) -> str:
    return re.sub(_CLAUDE_CODE_MARKUP, "", text).strip()


def clean_codex_prompt(text: str) -> str:
    """The IDE extension puts the open files and the selection before the request."""
    return text.rpartition("## My request for Codex:")[2].strip()


def clean_gemini_prompt(text: str) -> str:
    return re.sub(_GEMINI_MARKUP, "", text).strip()


def clean_opencode_prompt(text: str) -> str:
    """`opencode run` puts quotes around an argument that contains a space."""
    quoted = re.fullmatch(r'"((?:\\"|[^"])*+)"', text := text.strip())
    return quoted[1].replace('\\"', '"') if quoted else text
