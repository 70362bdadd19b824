"""Parses "remember that…" requests, and rejects other uses of the word."""

import re
from itertools import pairwise
from typing import NamedTuple

from afterword.memory.items import split_sentences
from afterword.text.tokenizer import tokenize

QUESTION = re.compile(r"(?:[?？]|[吗么呢][。]?)$")

_REQUEST = re.compile(
    r"(?:^|(?<=[.!] )|(?<=[。！]))(?:(?:ok|okay|also|and|so|now|please|pls|plz|btw)[, ]+){0,3}"
    r"(?:remember(?: this| for later| from now on)?(?: that\b[:,]?|:)"
    # 记住密码 and 记住我 are also the labels of login form checkboxes.
    r"|(?:请你?|帮我)?记住(?:(?:这一?点)?[:：,，]|(?![了的]|(?:我|密码)的?(?:功能|按钮|选项|框))"
    r"(?:(?=[^。！？，\n]{0,40}(?:必须|一律|都用|都要|禁止|永远|统一))|(?!密码|.{0,8}(?:功能|按钮|选项|不生效|失效)))))",
    re.I | re.M,
)
_PAST = r"(?:\w+ed|had|saw|hit|found|wrote|did|made|was|were|went|broke|blew|took|ran|lost|got)\b"
# In "remember that time when…" or "remember that bug we fixed", `that` is a determiner and no rule follows.
_REMINISCENCE = re.compile(
    r"(?:one |first |last )?(?:time|day|night|week)\b"
    rf"(?:\s*(?:[,.!?]|$)| (?:when|where|that|the|we|you|i)\b|(?: (?!(?:is|are|be)\b)[\w'-]+){{0,4}} {_PAST})"
    r"|(?:(?!(?:the|a|an|our|my|we|you|i|in|on|for|if|when|whenever|every|all)\b)[\w-]+ ){1,3}"
    r"(?<![^sui]s )"  # A determiner would be "those" before a plural.
    rf"(?:from (?:last|yesterday)|(?:that |when |where )?(?:we|you|i) {_PAST})"
    r"(?![^.!?,\n]{0,60} (?:are|must|should)\b)",  # Unless a rule follows.
    re.I,
)
# A list belongs to the paragraph that introduces it.
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n(?![ \t]*(?:[-*•]|\d+[.)]) )|\Z")
_ACTION = (
    r"(?:add|build|bump|change|check|clean|commit|continue|convert|create|debug|delete|deploy|drop|explain|find|"
    r"finish|fix|generate|implement|investigate|list|look|make|merge|migrate|move|open|optimi[sz]e|port|push|read|"
    r"refactor|remove|rename|replace|revert|review|rewrite|run|set up|show|split|start|summari[sz]e|switch|tell|test|"
    r"try|update|upgrade|write)"
)
_SENTENCE_START = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\d\.)\s+|(?<=\d\.) +(?=[A-Z])|(?<=[。！？])|\n")
_TASK_CLAUSE = re.compile(
    rf"[,;] (?=(?:and |so )?(?:now|please) {_ACTION}\b|can you|could you)|[，；](?=帮我|现在[请把帮])"
)
_TASK = re.compile(
    r"(?:(?:ok|okay|so|and|also|then|first)[, ]+)*"
    r"(?:(?:now|next)\b,? (?!(?:we|i|it|the|all|every|that|there|release|week|year)\b)|(?:can|could|would) you\b|"
    r"let's\b|go ahead\b|i (?:need|want) you to\b|with that in mind\b|help me\b|"
    rf"(?:please )?{_ACTION} "
    r"(?:the|a|an|this|that|these|those|it|them|me|my|our|all|up|at|why|how|what|[\w/]+[._(]\w*)\b|"
    rf"(?:please )?{_ACTION}[.!]?$|(?<=then ){_ACTION}\b|please {_ACTION}\b)"
    r"|(?:现在|接下来|然后|下面)[，,]?(?:[请把帮去给]|开始|[修删写加改实重])|请?帮我|请?把|麻烦|.{0,20}一下",
    re.I,
)
# Marks an imperative as a permanent rule, which belongs to the note.
_PERMANENT_RULE = re.compile(
    r"\b(?:always|never|whenever|before|after|every|each|only|when|if|unless|from now on)\b"
    r"|总是|一律|每次|以后|必须|不要",
    re.I,
)


class RememberRequest(NamedTuple):
    statement: str
    start: int
    end: int


def parse_remember_request(text: str, *, anywhere: bool = False) -> RememberRequest | None:
    """Searches only the first line unless `anywhere` is true, because later lines may be pasted text."""
    first_line_end = len(text) - len(text.lstrip()) + len(text.lstrip().partition("\n")[0])
    for match in _REQUEST.finditer(text, 0, len(text) if anywhere else first_line_end):
        start = len(text) - len(text[match.end() :].lstrip())
        end = _find_task(text, start, next(_PARAGRAPH_END.finditer(text, start)).start())
        statement = text[start:end].strip().replace("\r\n", "\n")
        if (
            tokenize(statement)
            and not QUESTION.search(split_sentences(statement)[0])
            and not _REMINISCENCE.match(statement)
        ):
            return RememberRequest(statement, match.start(), end)
    return None


def _find_task(text: str, start: int, end: int) -> int:
    """Returns the offset of a one-time request after the statement in `text[start:end]`, or `end` if there is none."""
    if clause := _TASK_CLAUSE.search(text, start, end):
        end = clause.start()
    offsets = [boundary.end() for boundary in _SENTENCE_START.finditer(text, start, end)]
    for offset, next_offset in pairwise([*offsets, end]):
        sentence = text[offset:next_offset].strip()
        is_list_item = re.search(r"(?:^|\n) *\d+\. $", text[max(start, offset - 10) : offset])
        is_rule = _PERMANENT_RULE.search(sentence) and not re.match(
            r"(?i)now\b|(?:can|could) you|现在|请?帮我", sentence
        )
        if not is_list_item and (QUESTION.search(sentence) or (_TASK.match(sentence) and not is_rule)):
            return offset
    return end


def strip_remember_request(text: str) -> str:
    request = parse_remember_request(text)
    return f"{text[: request.start]} {text[request.end :]}".strip() if request else text
