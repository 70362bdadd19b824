"""Delimiters of the injected block, and escaping that keeps untrusted text inside them."""

import re

OPEN_TAG, CLOSE_TAG = "<afterword-context>", "</afterword-context>"

_BLOCK = re.compile(rf"{OPEN_TAG}(?:(?!{OPEN_TAG}).)*?{CLOSE_TAG}\n{{0,2}}", re.S)
# Control, bidirectional and Unicode tag characters: visible to a model but not to the user.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]")
# Afterword's tags, chat-template tokens and role tags. A role tag after a word is a generic type: `List<User>`.
_TAG = re.compile(
    r"<(?=[\s/]*+afterword|[|｜]|/(?:system|user|human|assistant))|(?<!\w)<(?=(?:system|user|human|assistant)[\w-]*>)",
    re.I,
)
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")  # Every separator of `str.splitlines`.


def wrap_block(text: str) -> str:
    """Sanitizes and delimits `text`. Appends a blank line, since Harness joins text blocks with no separator."""
    return f"{OPEN_TAG}\n{sanitize_text(text)}\n{CLOSE_TAG}\n\n"


def sanitize_text(text: str) -> str:
    """Removes invisible characters from `text`, and neutralizes tags that could close the block or start a role."""
    return _TAG.sub("‹", _INVISIBLE.sub("", text))


def escape_line(text: str) -> str:
    """Sanitizes `text` and escapes its line breaks, so that a path, branch or author name cannot forge a heading."""
    return _LINE_BREAK.sub(lambda separator: ascii(separator[0])[1:-1], sanitize_text(text))


def strip_blocks(text: str) -> str:
    """Removes injected blocks from `text`, so that they are never stored or shown as part of a message."""
    return _BLOCK.sub("", text) if CLOSE_TAG in text else text


def quote_lines(text: str) -> str:
    """Prefixes each non-blank line with `>`, so that none is parsed as a heading or a speaker label of the block."""
    return "\n".join(f"> {line.rstrip()}" for line in text.splitlines() if line.strip())
