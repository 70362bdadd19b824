"""Splits a prompt into the sentences that the user typed, with their offsets. Skips pasted text."""

import re
from typing import NamedTuple

MAX_TYPED_LENGTH = 2000  # Of a longer prompt, only the first and last paragraphs are assumed to be typed.
MAX_SENTENCE_LENGTH = 400
MAX_SENTENCES = 24

_QUOTED_BLOCK = re.compile(r'```.*?(?:```|\Z)|""".*?(?:"""|\Z)|<([\w-]+)>\n.*?(?:</\1>|\Z)|^#{1,6} .*', re.S | re.M)
# Quotations, shell output, diffs, tables, indented code, timestamps and log levels.
_PASTED_LINE = re.compile(
    r"^(?:[ \t]*(?:[>|❯$⎿⏺│+@]|//|\d+[ \t]+[+-]|\[?\d[\d:/-]{7}|\[?(?:ERROR|WARN|INFO|DEBUG|FATAL)|\w*(?:Error"
    r"|error|arning):)"
    r"|(?: {4}|\t)(?![ \t]*[-*])).*",
    re.M,
)
# "Fix this:" and "the reviewer wrote:" introduce another author's text.
_INTRODUCTION = re.compile(
    r"\b(?:this|these|following|below|feedback|comments?|wrote|look at|fix|check|output|error|logs?|plan to follow)"
    r"(?: \w+){0,2} ?:(?=\s)|(?:如下|报错|日志|意见)[:：]",
    re.I,
)
_RULE_INTRODUCTION = re.compile(r"remember|\brules?\b|convention|in mind|from now on|记住|规[则范]|约定", re.I)
_BOUNDARY = re.compile(
    r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\betc\.)(?<!\bvs\.)\s+|(?<=[。！？；])|\s*\n\s*"
    # A clause that switches between a rule and a task.
    r"|(?:[,;]| -) (?:and |so |but )?(?=now (?!we|it|the)|(?:can|could|would) you|btw\b.|from now on\b.{9}|go ahead)"
    r"|[,;] (?:and |so )?(?=(?:then |please |pls )(?:add|fix|write|update|implement|create|commit|rewrite)\b)"
    r"|，(?=帮我|现在[请把帮]|另外|顺便)",
    re.I,
)
_LIST_MARKER = re.compile(r"(?:[-*•]|#?\d+[.)]|[A-Za-z]\))(?:\s+|$)")


class Sentence(NamedTuple):
    text: str
    start: int
    end: int


def split_typed_sentences(prompt: str) -> list[Sentence]:
    """Each result's `text` equals `prompt[start:end]`."""
    text = _blank_pasted_text(prompt)
    sentences, start = [], 0
    for end, next_start in [*(match.span() for match in _BOUNDARY.finditer(text)), (len(text), 0)]:
        start = end - len(text[start:end].lstrip())
        start = marker.end() if (marker := _LIST_MARKER.match(text, start, end)) else start
        if 0 < len(sentence := text[start:end].rstrip()) <= MAX_SENTENCE_LENGTH:
            sentences.append(Sentence(sentence, start, start + len(sentence)))
        start = next_start
    return sentences[:MAX_SENTENCES]


def _blank_pasted_text(prompt: str) -> str:
    """Replaces pasted text with newlines, which preserves offsets."""

    def blank(match: re.Match[str]) -> str:
        return "\n" * len(match[0])

    text = _QUOTED_BLOCK.sub(blank, prompt)
    if len(text) > MAX_TYPED_LENGTH:
        head = text[: MAX_TYPED_LENGTH // 2].partition("\n\n")[0]
        tail = text[-MAX_TYPED_LENGTH // 2 :].partition("\n\n")[2].rpartition("\n\n")[2]
        text = head.ljust(len(text) - len(tail), "\n") + tail
    text = _PASTED_LINE.sub(blank, text)
    introduction = _INTRODUCTION.search(text, 0, 200)
    if introduction and not _RULE_INTRODUCTION.search(text, 0, introduction.end()):
        # The user may add a paragraph after the pasted one.
        pasted = prompt[introduction.end() :].strip()
        tail = text.rstrip().rpartition("\n\n")[2] if "\n\n" in pasted else ""
        text = text[: introduction.end()].ljust(len(text.rstrip()) - len(tail), "\n") + tail
    return text
