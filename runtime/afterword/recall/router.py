"""Recognizes exact questions, in English or Chinese."""

import re
from dataclasses import dataclass
from typing import Literal

from afterword.code.model import Definition, Focus

Kind = Literal["where", "callers", "references", "callees", "subclasses", "importers", "impact", "changed", "decided"]

MAX_QUESTION_LENGTH = 300

_NOUN = r"(?:function|method|class|constant|variable|type|interface|module|file|symbol)"
_CHINESE_NOUN = r"(?:函数|方法|类|常量|变量|接口|模块|文件)"
_PRONOUN = rf"(?:(?:this|that)(?: {_NOUN}| one)?|it|(?:这个|那个|该|此){_CHINESE_NOUN}?|它)"
# Chinese text has no word delimiters, so a name in Chinese characters must be in backticks.
_NAME = r"(?<=`)[\w./:]+(?=[`(])|[A-Za-z_$\u00c0-\u052f][A-Za-z0-9_$./:#\u00c0-\u052f-]*"
_SUBJECT = (
    rf"\s*(?:(?P<pronoun>{_PRONOUN})|(?:the )?(?:{_NOUN} |{_CHINESE_NOUN}\s*)?"
    rf"[`'\"“]?(?P<subject>{_NAME})(?:\(\))?[`'\"”]?(?: {_NOUN}|\s*(?:这个)?{_CHINESE_NOUN})?)\s*"
)
_WHO = r"(?:who|what|which (?:\w+ )?\w+)"
_SHOW = r"(?:(?:find|show|list)(?: me)? |(?:what|who|where) (?:are|is) )?(?:all )?(?:the )?"
_CHINESE_WHERE = r"(?:哪里|哪儿|什么地方|哪些地方|哪个文件[里中]?|哪)"
_CHINESE_WHO = r"(?:都?有?谁|有?哪些(?:地方|函数|方法|代码|文件|模块|类)|哪里|哪儿|什么地方)"

_RULES: list[tuple[Kind, list[str]]] = [
    (
        "callers",
        [
            rf"{_WHO} (?:calls?|invokes?|is calling) ~",
            r"where (?:is|are) ~ (?:called|invoked)(?: from)?",
            rf"{_SHOW}(?:callers|call sites) (?:of|for) ~",
            rf"{_CHINESE_WHO}在?调用了?~",
            rf"~(?:是|都)?被?在?(?:{_CHINESE_WHO}|{_CHINESE_WHERE})被?调用[了的过]?",
            r"~的调用[方者](?:有哪些|是谁)?",
        ],
    ),
    (
        "references",
        [
            rf"{_WHO} (?:uses?|references?|reads?|refers? to|is using) ~",
            r"where (?:is|are) ~ (?:used|referenced|read)(?: from)?",
            r"is ~ (?:still )?used(?: anywhere)?",
            rf"{_SHOW}(?:usages|uses|references) (?:of|for|to) ~",
            rf"{_CHINESE_WHO}在?(?:使用|用到|引用)了?~",
            rf"~(?:是|都)?被?在?(?:{_CHINESE_WHO}|{_CHINESE_WHERE})被?(?:使用|用到|引用)[了的过]?",
        ],
    ),
    ("callees", [r"what does ~ call", rf"{_SHOW}callees of ~", r"~调用了(?:什么|谁|哪些\w{0,2})"]),
    (
        "subclasses",
        [
            rf"{_WHO} (?:subclass(?:es)?|extends?|implements?|(?:inherits?|derives?) from) ~",
            rf"{_SHOW}(?:subclasses|implementations) of ~",
            rf"{_CHINESE_WHO}(?:继承|实现)[了自]?~",
            r"~(?:的子类(?:有哪些)?|有哪些子类)",
        ],
    ),
    ("importers", [rf"{_WHO} imports? ~", r"where is ~ imported", rf"{_CHINESE_WHO}(?:导入|引入)了?~"]),
    (
        "impact",
        [
            r"what (?:breaks|would break|is affected) if (?:i|we) change ~",
            r"(?:修改|改动|改)~会影响(?:什么|哪些\w{0,2})",
        ],
    ),
    (
        "changed",
        [
            r"who (?:last )?(?:changed|modified|edited|touched|wrote) ~(?: last)?",
            r"when was ~ last (?:changed|modified|edited)",
            r"(?:最后|最近|上次)?是?谁(?:最后|最近)?(?:修改|改动|改)[了的过]?~",
            r"~(?:最后|最近|上次)?是?谁(?:最后)?(?:修改|改|写)的",
        ],
    ),
    (
        "where",
        [
            r"where(?: is|'s| are) ~(?: (?:defined|declared|implemented))?",
            r"where (?:can|do) i find ~",
            rf"{_SHOW}definition of ~",
            rf"~(?:的定义|定义|是)?在{_CHINESE_WHERE}(?:定义|实现)?的?",
            rf"在?{_CHINESE_WHERE}定义[了的]~",
        ],
    ),
    (
        "decided",
        [
            r"what (?:did|have) we (?:decided?|agreed?|settled?) (?:about|on|for|regarding) (?P<subject>.+)",
            r"what was (?:decided|agreed|the decision) (?:about|on|for|regarding) (?P<subject>.+)",
            r"(?:关于|对于)(?P<subject>.+?)[,，]?\s*(?:我们)?(?:之前|当时)?(?:是怎么(?:决定|定)的|(?:做了|有)什么决定|决定了什么)",
            r"我们(?:之前|当时)?(?:关于|对)(?P<subject>.+?)(?:是怎么(?:决定|定)的|(?:做了|有)什么决定|决定了什么)",
        ],
    ),
]


@dataclass(frozen=True)
class Question:
    kind: Kind
    subject: str  # Empty for a pronoun, as in "who calls this?".


def parse_question(text: str) -> Question | None:
    if len(text) > MAX_QUESTION_LENGTH:
        return None
    text = re.sub(r"^(?:please,? |请问|请)|[\s?？!！.。呢]+$", "", " ".join(text.split()), flags=re.I)
    for kind, patterns in _RULES:
        for pattern in patterns:
            # _SUBJECT is slow to compile, so each pattern is first tried with a wildcard for `~`.
            loose = re.fullmatch(pattern.replace("~", ".+"), text, re.I)
            if loose and (match := re.fullmatch(pattern.replace("~", _SUBJECT), text, re.I)):
                return Question(kind, (match["subject"] or "").strip())
    return None


def resolve_subject(question: Question, selected: list[Definition], focus: Focus) -> str:
    """Returns the question's subject. A pronoun resolves to the selection, else to the highest weight in `focus`."""
    if question.subject:
        return question.subject
    if selected:
        return selected[0].symbol
    candidates = focus.symbols or (focus.paths if question.kind in ("importers", "changed") else {})
    return max(candidates, key=lambda key: candidates[key], default="")


def looks_like_code(subject: str) -> bool:
    """Whether `subject` has the form of an identifier or path. "Where is authentication?" is a search instead."""
    return bool(re.search(r"[_.:/]|[a-z][A-Z]", subject))
