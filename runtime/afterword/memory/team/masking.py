"""Masks email addresses and phone numbers in text that is shown to other people."""

import hmac
import re
from collections.abc import Callable, Iterable

from afterword.text.tokenizer import HAN

_LETTER = rf"[^\W_{HAN}]"
_NAME = rf"(?:{_LETTER}|[_.%+-]|\\(?=_))"  # Markdown writes `\_`.
_URL_CHARACTER = r"[A-Za-z0-9_.+-]"  # Local part of a URL-encoded address.
_SEPARATOR = r"[ .\u00a0\u3000\u2010-\u2013-]"
# Excludes git remotes and image names such as `logo@2x.png`.
_EMAIL = (
    rf"(?<!{_NAME})(?!git@[\w.-]+[:/]\S){_NAME}{{1,64}}+(?:'{_NAME}{{1,64}}+)?[@＠](?!\dx\.)"
    rf"(?:(?:{_LETTER}|[_-]){{1,63}}+\.){{1,8}}[A-Za-z]{{2,24}}(?![A-Za-z0-9])"
)
_PHONES = (
    rf"[+＋](?!\d+\.\d+(?!\.?\d))\d(?:{_SEPARATOR}?\(?\d\)?){{7,14}}",  # With a country code, but no signed decimal.
    rf"(?:(?:00)?86{_SEPARATOR}?)?[1１][3-9３-９]\d{_SEPARATOR}?\d{{4}}{_SEPARATOR}?\d{{4}}",  # A mobile in China.
    rf"(?:1{_SEPARATOR})?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{{3}}{_SEPARATOR}\d{{4}}",  # North America.
    r"(?=(?:[ ()（）-]{0,2}\d){10})(?!\d\d-\d\d-\d{4})"  # A trunk prefix, and not a date.
    r"(?:[(（]0[1-9]\d{0,3}[)）][ -]?|0[1-9]\d{0,3}[ -])\d{2,8}(?:[ -]\d{2,8}){0,3}",
)
# These forms may also be quantities or identifiers: see `_is_quantity`.
_AMBIGUOUS_PHONES = (
    r"(?<!\d )(?:1 )?[2-9]\d\d [2-9]\d\d \d{4}(?! \d)",  # North America with spaces, unless in a row of numbers.
    r"1?[2-9]\d\d[2-9]\d{6}|0[1-9]\d{8,10}|00[1-9]\d{9,12}",  # Without separators.
)
_IDENTIFIER_LABEL = re.compile(
    r"(?i:\b(?:id|order|invoice|account|run|build|seed|port|limit|max|size)|[#=/]|单号|编号)[: ]{0,2}$"
)
_UNIT = re.compile(r" ?(?:bytes|[kmg]i?b|[mnµ]s|px|rows|seconds|tokens)\b", re.I)
_CUE = (
    r"(?i:\b(?:tel|(?:tele)?phone|mobile|cell|fax|whatsapp)(?: number)?(?: is)?|\b(?:call|ring) (?:\w+ ){1,2}(?:on|at)"
    r"|(?:电话|手机|座机|传真)(?:号码?)?)"
    r"[.:：是为 ]{0,3}"
)
_CONTACT = re.compile(
    rf"(?P<email>{_EMAIL}|(?<!{_URL_CHARACTER}){_URL_CHARACTER}{{1,64}}+%40(?:[A-Za-z0-9-]{{1,63}}+\.){{1,8}}[A-Za-z]{{2,24}})"
    r"|(?<![\d_+＋])1[3-9]\d{9}(?![\dA-Za-z_@＠])"  # A whole mobile number, also after a list's `1.` or a prefix.
    rf"|(?P<cue>{_CUE})\d(?:[ -]?\d){{6,14}}"
    rf"|(?<!{_LETTER})(?<!{_LETTER}_)(?<!\d[.-])(?:{'|'.join(_PHONES)}|(?P<ambiguous>{'|'.join(_AMBIGUOUS_PHONES)}))"
    rf"(?!_?{_LETTER}|[.-]\d)"
)
_MASK = re.compile(r"\[(?:email|phone) [0-9a-f]{6}\]")


def mask_contacts(text: str, label: Callable[[str, str], str] = lambda kind, _: f"[{kind}]") -> str:
    """Replaces each contact in `text` with `label(kind, value)`, where `kind` is "email" or "phone"."""

    def replace_match(match: re.Match[str]) -> str:
        if match["ambiguous"] and _is_quantity(match):
            return match[0]
        cue = match["cue"] or ""
        return cue + label("email" if match["email"] else "phone", match[0].removeprefix(cue))

    return _CONTACT.sub(replace_match, text)


def _is_quantity(match: re.Match[str]) -> bool:
    """Whether the digits have a label or a unit, or consist only of round numbers, as in `256 512 1024`."""
    text, start = match.string, match.start()
    return bool(_IDENTIFIER_LABEL.search(text, max(0, start - 12), start) or _UNIT.match(text, match.end())) or all(
        map(_is_round_number, match[0].split())
    )


def _is_round_number(digits: str) -> bool:
    number = int(digits)
    if len(digits) > 4:  # A power of two, the integer below one, or a multiple of 100,000.
        return 1 in (number.bit_count(), (number + 1).bit_count()) or number % 100_000 == 0
    return not digits.startswith("0") and (number % 10 == 0 or number % 32 == 0)


class ContactMasker:
    """Reversible masking, so that the author's contacts are restored when a teammate's edit is received."""

    def __init__(self, secret: str) -> None:
        """`secret` is the HMAC key. It is never sent, so that a mask cannot be tested against a guessed value."""
        self._secret = secret.encode()
        self._values_by_label: dict[str, str] = {}

    def mask(self, text: str) -> str:
        return mask_contacts(text, self._create_label)

    def unmask(self, text: str, originals: Iterable[str]) -> str:
        """Restores only contacts that occur in `originals`, so that a mask copied to another note stays masked."""
        self._values_by_label = {}
        for original in originals:
            self.mask(original)
        return _MASK.sub(lambda match: self._values_by_label.get(match[0], match[0]), text)

    def _create_label(self, kind: str, value: str) -> str:
        label = f"[{kind} {hmac.digest(self._secret, value.encode(), 'sha256').hex()[:6]}]"
        self._values_by_label[label] = value
        return label
