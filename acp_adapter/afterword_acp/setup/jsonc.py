"""In-place edits of JSON with comments and trailing commas, which preserve all other characters."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from afterword.errors import UserError

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?\*/)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_SEPARATORS = re.compile(r"[\s,:]*")

Keys = Sequence[str | int]  # A path of object keys and list indexes.


@dataclass(frozen=True)
class _Member:
    key: str | int
    start: int
    value_start: int
    end: int


def get_value(text: str, keys: Keys) -> Any:
    """The value at the path `keys`, or None if it is missing."""
    strict = _to_strict_json(text)
    try:
        value = json.loads(strict) if strict.strip() else {}
    except json.JSONDecodeError as error:
        raise UserError(f"it is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}.") from None
    for depth, key in enumerate(keys):
        if value is None and depth:
            break
        if isinstance(key, int) and isinstance(value, list):
            value = dict(enumerate(value))
        if not isinstance(value, dict):
            path = ".".join(map(str, keys[:depth]))
            raise UserError(f"`{path}` is not an object." if depth else "it is not a JSON object.")
        value = value.get(key)
    return value


def set_value(text: str, keys: Keys, value: Any) -> str:
    """A list that `keys` indexes must exist. The index after its last item appends."""
    if get_value(text, keys) == value:
        return text
    if not _to_strict_json(text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    strict = _to_strict_json(text)
    opening = strict.index("{")
    indent = match[1] if (match := re.search(r'^([ \t]+)"', text, re.M)) else "  "
    for depth, key in enumerate(keys, 1):
        members, closing = _parse_members(strict, opening)
        member = next(
            (candidate for candidate in reversed(members) if candidate.key == key), None
        )  # The last duplicate.
        if member and depth < len(keys) and strict[member.value_start] in "{[":
            opening = member.value_start
            continue
        for inner_key in reversed(keys[depth:]):
            value = {inner_key: value}
        serialized = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", "\n" + indent * depth)
        if member:
            return text[: member.value_start] + serialized + text[member.end :]
        end = len(text[:closing].rstrip())  # After any comment that closes the object.
        label = f"{json.dumps(key)}: " if isinstance(key, str) else ""
        line = f"\n{indent * depth}{label}{serialized}"
        trailing = members and "," in _blank_matches(_COMMENT, text)[members[-1].end : closing]
        line += "," * bool(trailing) + ("" if "\n" in text[end:closing] else "\n" + indent * (depth - 1))
        last = members[-1].end if members else end
        return text[:last] + "," * bool(members and not trailing) + text[last:end] + line + text[end:]
    return text


def remove_key(text: str, keys: Keys) -> str:
    while get_value(text, keys) is not None:
        strict = _to_strict_json(text)
        opening = strict.index("{")
        for key in keys:
            members, closing = _parse_members(strict, opening)
            index = max(index for index, candidate in enumerate(members) if candidate.key == key)
            opening = members[index].value_start
        member, code = members[index], _blank_matches(_COMMENT, text)
        start, end = member.start, member.end
        comma = code.find(",", end, closing)
        if comma < 0 and index:
            comma = code.find(",", members[index - 1].end)
        if comma >= 0:
            text = text[:comma] + text[comma + 1 :]
            start, end = start - (comma < start), end - (comma < start)
        # Remove the whole line if it contains only this member.
        if (before := re.search(r"\r?\n[ \t]*\Z", text[:start])) and re.match(r"[ \t]*\r?\n", text[end:]):
            start = before.start()
        text = text[:start] + text[end:]
        if isinstance(keys[-1], int):  # Only an object can have duplicates.
            break
    return text


def _to_strict_json(text: str) -> str:
    """Strict JSON, with everything at the same offset as in `text`."""
    return _blank_matches(_TRAILING_COMMA, _blank_matches(_COMMENT, text))


def _blank_matches(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: re.sub(r".", " ", match[1]) if match[1] else match[0], text)


def _parse_members(strict: str, opening: int) -> tuple[list[_Member], int]:
    """Returns the members of the object or list at offset `opening`, and the offset of its closing bracket."""

    def skip_separators(offset: int) -> int:
        return match.end() if (match := _SEPARATORS.match(strict, offset)) else offset

    members, start, decode = list[_Member](), skip_separators(opening + 1), json.JSONDecoder().raw_decode
    while strict[start] not in "}]":
        key, end = decode(strict, start) if strict[opening] == "{" else (len(members), start)
        members.append(_Member(key, start, skip_separators(end), decode(strict, skip_separators(end))[1]))
        start = skip_separators(members[-1].end)
    return members, start
