"""Classifies a candidate value. From strictest to loosest: `is_random`, `is_password_like`, `is_literal`."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

type Span = tuple[int, int]
type Finder = Callable[[str, int], Span | None]  # Takes the text and the offset of a keyword.
type Predicate = Callable[[str], bool]

_SAMPLE_LENGTH = 96

# Algorithms, encodings and products with a version, quantities with a unit, and short forms such as `v2` or `k8s`.
_TERM = (
    r"(?i:(?:hmac|with)?(?:sha|aes|rsa|utf|base|u?int|float|md|crc|[rhep]s|ed|x|curve|secp|prime|nistp|blake|argon|"
    r"pbkdf|chacha|poly|pkcs#?|rfc|iso|cve|fips|tlsv?|ipv|oauth|saml|fido|sm|varchar|char|bytes?|uuidv?|v)\d{1,5}"
    r"(?:[a-z]{1,3}\d?|with\w{1,12}|hmac\w{0,8})?"
    r"|(?:python|postgres(?:ql)?|mysql|sqlite|node|java|log|boto|psycopg|urllib|jinja|route|win(?:dows)?|ubuntu)\d\d?j?"
    r"|\d{1,6}(?:[a-z]{1,3}|bits?|bytes?|chars?|days?|hours?|mins?|password)|[a-z]{1,2}\d\d?[a-z]?|p\d{3})"
)
_UNPRONOUNCEABLE = (
    r"^[^aeiouy]+$|[^aeiouy]{5}|q[^ul]|[jvz][^aeiouyzs]|x[^aeiouyptch]|[^aeioun]x|[^aeioubdnr]j|[cfghkpw][vzq]"
)
_PLACEHOLDER = (
    r"\$(?:[A-Z_][A-Z\d_]*|[a-z_]+(?:[A-Z][a-z]+)*\d?|env:\w+|\d)|[$#]\{[\w. :?-]*?(?<![\w.]:-)\}(?<!\d\w\w\})|\$\(.*"
    r"|\$?\{\{.*|\$?\{[\w.]*\}.*|\{%.*|\{.*\}|<[\w -]+>?|<.*>|\[[\w -]+\]?|%\(?\w*\)?[sr]\b.*|%\w+%|[@:!*&][A-Za-z_]+"
    r"|[A-Z]+\d?(?:_[A-Z]+\d?)+|(?:~|\.{0,2})(?:/[a-z.][a-z_.-]*\d*)+/?|[a-z]+://.*|arn:.*|ENC[(\[].*|\W*"
    r"|(?i:.*(?:x{4}|\*{3}|\.{3}|…|redacted|placeholder|change[_-]?(?:me|this)$|replace[_-]?me|[_-]here$).*|x+"
    r"|your[\w -]*|(?:my|the|new|old|db|user|api|access|auth)?[_ -]?(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key)"
    r"|true|false|none|null|nil|undefined|yes|required|optional|string|text|hidden|empty|unset|disabled|enabled"
    r"|example|dummy|todo|bearer|basic|include|omit|same-origin|inherit|default|bytes|boolean|number|object|env)"
)
_CODE = (
    r"[$@]?[A-Za-z_]\w*(?:(?:\??\.|->|::)[A-Za-z_]\w*)+!?|_*[a-z]+\d{0,2}(?:_+[a-z]+\d{0,2})+|(?i:password)\d"
    r"|[$@]?[A-Za-z_][A-Za-z_.:>-]{2,}\d{0,2}(?:\.\w+)*(?:[(\[](?:[\"'].*|[\w.]*(?:[)\],(\[=].*)?)|<[A-Za-z]+[>,].*)"
    r"|[\w.+-]+@[\w-]+(?:\.[a-z]{2,})+|[A-Za-z]+['’][a-z]{1,2}"
)


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compiles on first use, because most commands need few of the patterns."""
    return re.compile(pattern, re.ASCII)


def is_random(value: str) -> bool:
    """Whether `value` looks generated: at least 12 letters and digits, of which under half form words."""
    return len(value) >= 12 and _is_random_sample(value[:_SAMPLE_LENGTH])


def is_password_like(value: str) -> bool:
    """Whether `value` is random or resembles `Summer2024!`. Words, identifiers and `color-blue-500` do not."""
    if len(value) < 6 or not is_literal(value):
        return False
    if is_random(value):
        return not is_code(value)
    segments = compile_pattern(r"[-_/.:,=+()\[\]{}<>|\\]").split(value.strip("*").rstrip("!?+%"))
    return not is_code(value) and not all(map(_is_plain_segment, segments))


def is_literal(value: str) -> bool:
    """Whether `value` is not a placeholder or a reference, such as `${TOKEN}`, `<your key>` or `DB_PASSWORD`."""
    return len(value) >= 3 and not compile_pattern(_PLACEHOLDER).fullmatch(value[:_SAMPLE_LENGTH])


def is_code(value: str) -> bool:
    """Whether `value` is an expression or an address, such as `request.token` or `getpass()`."""
    sample = value[:_SAMPLE_LENGTH]
    return bool(compile_pattern(_CODE).fullmatch(sample)) and not any(
        map(is_random, compile_pattern(r"[A-Za-z\d]{12,}").findall(sample))
    )


@lru_cache(1024)
def _is_random_sample(sample: str) -> bool:
    segments = compile_pattern(r"[A-Za-z\d]+").findall(sample)
    length = sum(map(len, segments))
    if length < 12 or sum(map(str.isalpha, sample)) < 3 or "xxxx" in sample.lower():
        return False
    return sum(map(_count_word_characters, segments)) * 2 < length


def _count_word_characters(segment: str) -> int:
    is_abbreviation = len(segment) <= 5 and segment.isalpha() and (segment.islower() or segment.isupper())
    if is_abbreviation or (len(segment) <= 4 and segment.isdigit()) or compile_pattern(_TERM).fullmatch(segment):
        return len(segment)
    pattern = r"[A-Z][a-z]{2,}|[a-z]{3,}|[A-Z]{3,}(?![a-z])" if segment.isalpha() else r"[A-Z]?[a-z]{4,}|[A-Z][a-z]{3}"
    words = compile_pattern(pattern).findall(segment)
    return sum(len(word) for word in words if not compile_pattern(_UNPRONOUNCEABLE).search(word.lower()))


def _is_plain_segment(segment: str) -> bool:
    return not segment or segment.isalpha() or segment.isdigit() or bool(compile_pattern(_TERM).fullmatch(segment))
