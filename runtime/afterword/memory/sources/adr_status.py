"""Parses the free-form status of an architecture decision record (ADR)."""

import re

_INACTIVE = (
    r"super[sc]e+ded|deprecated|rejected|declined|withdrawn|obsoleted?|abandoned|retired|revoked|reverted|rescinded"
    r"|cancell?ed|discarded|dropped|outdated|overruled|overturned|replaced(?= by| with|\W*$)"
    r"|not (?:accepted|approved|adopted)|no longer (?:valid|relevant|applies|applicable|used|in \w+)|won['’]?t do"
)
_ACTIVE = r"accepted|approved|adopted|reinstated|active"
_SUBJECT = (
    r"(?:(?:(?:this|the) (?:decision|adr|record|proposal|approach)|this|it|status|is|was|has|been|and|but|later|then"
    r"|now|since|subsequently|currently|fully|finally|eventually)\W+)*+"
)
_PREFIX = r"(?::[a-z_]+:|[\W\d_])*+"  # Emoji, bullets, emphasis and dates.
_FIRST_CLAUSE = re.compile(rf"{_PREFIX}{_SUBJECT}(?:{_INACTIVE})(?![a-z])", re.I)
# After the first clause the word may describe something else: "Rejected alternatives", "Superseded ADR-3".
_LATER_CLAUSE = re.compile(
    rf"{_PREFIX}{_SUBJECT}(?:{_INACTIVE})[*_]*(?:\W*$|\s*[-–—:\d]| (?:by|in|on|as|with|after|since|due|because|see)\b)",
    re.I,
)
_CHINESE_CLAUSE = re.compile(
    rf"{_PREFIX}(?:后来?|现)?(?:已?被?(?:废弃|弃用|作废|废止|拒绝|否决|撤回|过时|取代|替代)(?! ?\w)"
    r"|已?被(?!.*部分).{0,40}(?:取代|替代)|未(?:通过|采纳))"
)
_SUPERSEDED = re.compile(r"(?<!not )(?<!be )super[sc]e+ded by (?!this\b)", re.I)
_PARTIAL = re.compile(r"\b(?:partly|partially|in part)\b|^\W*(?:parts? of|section|which)\b", re.I)
_REINSTATED = re.compile(rf"\W*(?:(?:and|but) )?(?:(?:later|then|now|finally) (?:{_ACTIVE})|reinstated)\b", re.I)
_CLAUSE_END = re.compile(r"[\n,;(，；。（]|\.\s|\s[-–—/]\s|\s(?=(?:and|but) )")
_ARROW = re.compile(r"→|⇒|[-=]+>")
_EMPTY_VALUE = r"[ *_`|:]*+(?:n/?a|none|nothing|null|tbd|[-–—~]|\[\]|\"\"|''|无)?[ *_`|.]*+"
_NOISE = re.compile(
    r"<!--.*?-->|~~[^~]*~~|<(del|s)>.*?</\1>"
    r"|\[ \][^\n[]*|☐[^\n☐☑☒]*"  # An unchecked box.
    rf"|^[-*|> ]*+(?:super[sc]e+ded|replaced|deprecated)(?:[ _-](?:by|on))?[*_ ]*+[:|]{_EMPTY_VALUE}$",
    re.I | re.S | re.M,
)
_DATED_LINE = re.compile(r"^(?:[-*| ]*+|[-*| ]*+\w+[*:| ]++(?:on )?\(?)(\d{4}-\d\d-\d\d).*", re.M)
_MENU = re.compile(
    r"^(?=.*proposed)(?=.*accepted)(?=.*(?:rejected|deprecated|super[sc]eded))(?=.* ?[|/] ?).*", re.I | re.M
)


def normalize_status(status: str) -> str:
    """Removes template boilerplate from `status`, and keeps only the latest entry of a status history."""
    status = re.sub(r"!\[[^]]*\]\([^()]*/badge/\w+-(\w+)-[^()]*\)", r"\1", status)  # A shields.io badge.
    status = re.sub(r"\[([^][]*)\]\([^()]*\)", r"\1", status)
    status = re.sub(r"\[[xX]\] *", "", _NOISE.sub("", status))
    if len(entries := list(_DATED_LINE.finditer(status))) > 1:
        status = max(reversed(entries), key=lambda entry: entry[1])[0]
    first_line = status.strip().partition("\n")[0]
    if re.match(rf"\W*(?:{_INACTIVE}|{_ACTIVE})", latest := _ARROW.split(first_line)[-1], re.I):
        status = status.replace(first_line, latest)
    # Of the template's list of choices, only an emphasized one counts.
    return _MENU.sub(lambda menu: " ".join(re.findall(r"\*\*([^*]+)\*\*", menu[0])), status).strip(" \n-*")


def is_inactive_status(status: str) -> bool:
    """Whether the normalized `status` withdraws the whole ADR. "Proposed" and "partly superseded" do not."""
    is_inactive = False
    clauses = [clause.strip() for clause in _CLAUSE_END.split(status) if re.search(r"[^\W\d_]", clause)]
    for index, clause in enumerate(clauses):
        if _REINSTATED.match(clause):
            is_inactive = False
        elif not _PARTIAL.search(clause):
            pattern = _LATER_CLAUSE if index else _FIRST_CLAUSE
            is_inactive |= bool(pattern.match(clause) or _CHINESE_CLAUSE.match(clause) or _SUPERSEDED.search(clause))
    return is_inactive


def is_empty_value(value: str) -> bool:
    return bool(re.fullmatch(_EMPTY_VALUE, value, re.I))
