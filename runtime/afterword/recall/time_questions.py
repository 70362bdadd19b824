"""Recognizes questions about recent work, in English or Chinese, and the period that they name."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

from afterword.text.tokenizer import tokenize

MAX_QUESTION_LENGTH = 200
RECENT_DAYS = 7

_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_CHINESE_DIGITS = "一二三四五六七八九十"
_NUMBERS = {"a": 1, "couple": 2, "few": 3, "两": 2, "几": 3}
_NUMBERS |= {name: value for value, name in enumerate(_CHINESE_DIGITS, 1)}
_NUMBERS |= {name: value for value, name in enumerate(["one", "two", "three", "four", "five", "six", "seven"], 1)}
_NUMBER = rf"\d{{1,3}}|{'|'.join(_NUMBERS)}"
_PERIOD = (
    r"(?P<since>\bsince )?(?:(?P<date>\b\d{4}-\d\d-\d\d\b)|(?P<day_before>\bday before yesterday|前天)"
    r"|(?P<yesterday>\byesterday|\blast night|昨[天晚日])|(?P<today>\btoday|\btonight|\bthis "
    r"(?:morning|afternoon|evening)"
    rf"|今[天早晚日])|(?:\b(?:last|past) |最近|过去|这)(?P<span>{_NUMBER})(?: of)?(?P<span_unit> days| weeks|天|周)"
    rf"|(?P<ago>{_NUMBER})(?: of)?(?: days? ago|天前)|\b(?P<weekday>{'|'.join(_WEEKDAYS)})"
    r"|(?P<previous>上个?)?(?:周|星期|礼拜)(?P<chinese_weekday>[一二三四五六日天])"
    r"|(?P<last_week>\blast week|上个?(?:周|星期|礼拜))|(?P<this_week>\bthis week|[本这]个?(?:周|星期|礼拜))"
    r"|(?P<last_month>\blast month|上个?月)|(?P<this_month>\bthis month|[本这]个?月)"
    r"|\b(?:recently|lately|the other day|past week)|最近|近期)"
)
_EARLIER_SESSION = (
    r"\b(?:last time|(?:last|previous|earlier|prior) (?:session|conversation|chat))\b|上一?[次回]|上个[会对]话"
)
_ACTIVITY = (
    r"\bwhat(?:'d|'s|'ve| \w+){0,2} (?:we|i|you)(?: \w+)? (?:do|did|done|doing|work(?:ed|ing)? on|up to|chang(?:e|ed)|"
    r"ship(?:ped)?|accomplish(?:ed)?|achieved?|finish(?:ed)?|fix(?:ed)?|buil[dt]|discuss(?:ed)?|talk(?:ed)? about|"
    r"cover(?:ed)?|decided?)\b|\bwhat(?:'s| has| was| got)? (?:been )?(?:happened|done|changed)\b"
    r"|\b(?:recap|stand-?up|catch me up|rundown)\b"
    r"|\bsumm(?:ary|ari[sz]e)\b.{0,30}\b(?:work|progress|changes|sessions?)\b"
    r"|(?:做|干|改|完成|忙|聊|搞|弄|讨论)[了过的]?些?(?:什么|啥|哪些|嘛)|(?:总结|回顾|汇总).{0,10}(?:工作|进[展度]|改动)|[日周]报"
)
_RESUME = (
    r"\bwhere (?:\w+ )?(?:we|i|you)(?: \w+)? (?:le(?:ft|ave) (?:off|it|things)|stop(?:ped)?|g[eo]t (?:up )?to)\b"
    r"|\bwhere (?:were we|was i|we were|i was|are we at)\b|\bwhat (?:were we|was i) (?:doing|working on|up to|in the "
    r"middle of)\b|\bwhat (?:we were|i was) (?:doing|working on)\b|\bcatch me up\b|\bhow far did (?:we|i|you) get\b"
    r"|\bwhat (?:we|i|you) started\b|\blast thing (?:we|i|you)\b"
    r"|(?:做|说|进行|聊|改|写|干|弄|搞)到哪|(?:接着|继续)(?:刚才|之前)"
)
_CONTINUE = (
    # At the start of a clause only. "The user can continue a previous session" describes a program.
    r"(?:^|[,.!?] |\b(?:please|let'?s|let us|(?:can|could|shall) (?:we|you)|(?:like|want) to|now|and|ok(?:ay)?) )"
    r"(?:continue|resume|carry on|keep (?:going|working)|pick\b.{0,12}\bup|finish|(?:get |go )?back to)\b|继续|接着"
)
_BARE_CONTINUE = (
    r"(?:(?:ok(?:ay)?|so|alright|right|hi|hey|morning|please|now|let'?s|lets|let us|can we|shall we"
    r"|(?:i'?m )?back(?: from \w+)?)\W+)*"
    r"(?:continue|resume|carry on|keep (?:going|working|at it)|go on|pick (?:it|this|things) (?:back )?up|"
    r"(?:get )?back to (?:it|work)|finish (?:it |this )?(?:up|off)|where are we)"
    r"(?: (?:please|then|now|again|(?:the |our )?"
    r"work(?:ing)?))*\W*|(?:好的?|那|请|我们|咱们|\W)*(?:继续|接着)(?:做|干|来|写|弄|搞|工作|干活)?吧?\W*"
)
_UNFINISHED = (
    r"\b(?:what|anything|any \w+|which \w+)(?:'?s| is| are| was| else| work| tasks?| still| do we have| have we got)* "
    r"(?:unfinished|left(?: to do| over)?|remain(?:s|ing)|outstanding|pending|open|incomplete|not (?:yet )?(?:done|"
    r"finished)|in progress|half[- ]done|next|to do|needs? (?:doing|finishing|to be done))"
    r"(?=\W*$| (?:from|on|to do|here)\b)"
    r"|\bwhat (?:did|have)(?:n'?t (?:we|i|you)| (?:we|i|you) not)(?: yet)? (?:finish|do|get to)|\bloose ends\b"
    r"|^what(?:'?s| is) (?:the|our) (?:current )?(?:status|progress)\W*$"
    r"|\bwhat do (?:we|i) still (?:need|have) to do\b|\bunfinished (?:work|tasks?|business)\b"
    r"|(?:什么|啥|哪些).{0,4}没(?:有)?(?:做|完成|弄|搞|写)|没(?:做|干|写|弄)完的|未完成的(?:工作|任务|事)|还[剩差]下?(?:什么|啥|哪些)"
    r"|(?:接下来|下一步)[该要]?(?:做|干)(?:什么|啥)"
)
_FILLER = frozenset(
    tokenize(
        "continue resume pick carry keep going work working left finish get got back lets hi hey morning remind tell "
        "give show write quick short list thing stuff task start last far know whats 继续 接着 工作 任务 之前 还有 咱们"
    )
)


@dataclass(frozen=True)
class TimeQuestion:
    kind: Literal["resume", "unfinished", "activity"]
    period: tuple[date, date] | None  # The first and the last day.
    names_earlier_work: bool  # If False, it may be about the current conversation.
    subject_terms: frozenset[str]  # As in "continue the export work from yesterday".


def parse_time_question(text: str, today: date | None = None) -> TimeQuestion | None:
    if len(text) > MAX_QUESTION_LENGTH:
        return None
    text = " ".join(text.lower().replace("’", "'").split())
    if not re.search(r"wh|how|\bany|continu|resum|carry|keep|pick|fini|back|go on|recap|stand|catch|summ|rundown|"
                     r"loose|last thing|[^\x00-\x7f]", text):  # fmt: skip
        return None  # Spares most prompts the compilation of the patterns.
    period_match = re.search(_PERIOD, text)
    period = period_match and _resolve_period(period_match, today or date.today())
    names_earlier_work = bool(period or re.search(_EARLIER_SESSION, text))
    kind: Literal["resume", "unfinished", "activity"]
    if re.search(_UNFINISHED, text):
        kind = "unfinished"
    elif names_earlier_work and re.search(_ACTIVITY, text):
        kind = "activity" if period else "resume"
    elif (
        re.search(_RESUME, text)
        or re.fullmatch(_BARE_CONTINUE, text)
        or (names_earlier_work and re.search(_CONTINUE, text))
    ):
        kind = "resume"
    else:
        return None
    for pattern in (_PERIOD, _EARLIER_SESSION, _UNFINISHED, _ACTIVITY, _RESUME):
        text = re.sub(pattern, " ", text)
    terms = {term for term in tokenize(text) if len(term) > 1} - _FILLER
    return TimeQuestion(kind, period, names_earlier_work, frozenset(terms))


def convert_to_timestamps(period: tuple[date, date]) -> tuple[float, float]:
    """Returns the start of the first day and the end of the last, in local time."""
    start, end = (datetime(day.year, day.month, day.day) for day in period)
    return start.timestamp(), (end + timedelta(days=1)).timestamp()


def _resolve_period(match: re.Match[str], today: date) -> tuple[date, date] | None:
    def go_back(days: int) -> date:
        return today - timedelta(days=days)

    def parse_number(text: str) -> int:
        return _NUMBERS.get(text) or int(text)

    weekday, month_start = today.weekday(), today.replace(day=1)
    if match["date"]:
        try:
            first = last = date.fromisoformat(match["date"])
        except ValueError:
            return None
        if not 1971 < first.year < 3000:
            return None
    elif match["today"] or match["yesterday"] or match["day_before"] or match["ago"]:
        days = parse_number(match["ago"]) if match["ago"] else 2 if match["day_before"] else bool(match["yesterday"])
        first = last = go_back(days)
    elif match["span"]:
        first, last = go_back(parse_number(match["span"]) * (7 if match["span_unit"] in (" weeks", "周") else 1)), today
    elif match["weekday"]:
        first = last = go_back((weekday - _WEEKDAYS.index(match["weekday"])) % 7 or 7)
    elif name := match["chinese_weekday"]:
        days = weekday - (_CHINESE_DIGITS.find(name) if name in _CHINESE_DIGITS else 6)
        first = last = go_back(days + 7 if match["previous"] else days % 7)
    elif match["last_week"]:
        first, last = go_back(weekday + 7), go_back(weekday + 1)
    elif match["last_month"]:
        first = (last := month_start - timedelta(days=1)).replace(day=1)
    else:
        first = month_start if match["this_month"] else go_back(weekday if match["this_week"] else RECENT_DAYS)
        last = today
    return first, today if match["since"] else last
