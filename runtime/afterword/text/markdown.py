"""Markdown escaping, so that untrusted text never renders as a link, an image or HTML."""

import re


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&])", r"\\\1", text)


def format_inline_code(text: str) -> str:
    return f"{_create_fence(text, 1)} {text} {_create_fence(text, 1)}" if "`" in text else f"`{text}`"


def format_code_block(text: str) -> str:
    return f"{_create_fence(text, 3)}\n{text}\n{_create_fence(text, 3)}"


def _create_fence(text: str, min_length: int) -> str:
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])
