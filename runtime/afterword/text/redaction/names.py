"""Finds secrets by the name that precedes them: in an assignment, a call, markup, a flag or a sentence.

The name and the syntax together select the predicate. `password = "…"` holds a secret whatever the value, whereas
`key: …` holds one only if the value is random.
"""

from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from afterword.text.redaction.values import (
    Finder,
    Span,
    compile_pattern,
    is_code,
    is_literal,
    is_password_like,
    is_random,
)


class Sensitivity(IntEnum):
    NONE = 0
    AMBIGUOUS = 1  # key, session, signature
    CREDENTIAL = 2  # token, credentials
    SECRET = 3  # api_key, client_secret, access_token
    PASSWORD = 4


_KEYWORDS = "pass pw psk secret token cred key auth sess sid sig cookie salt pepper login bearer pin jwt _pat"
# From a keyword to the end of its identifier. Rejects early what most keywords in source code are: the start of a
# longer word, or a name before punctuation that starts no value.
_NAME_SUFFIX = (
    r"(?!pass\n)(?i:log in|sign in|pass(?:word|wd|phrase|code)?s?|pwd?|psk|secrets?|tokens?|cred(?:ential)?s?|keys?|"
    r"_pat|auth(?:orization)?|sess(?:ion)?(?:id)?|sig(?:nature)?|sid|cookie|salt|pepper|logins?|bearer|pin|jwt)(?![a-z])"
    r"\w{0,40}+(?:[.-](?i:key|data|base|prod|value)\b)?+"
    r"(?!(?:\.\w+\b|[)\[\]])(?! ?(?:\|\||\?\?))"
    r"""|,(?! [a-z]+ [a-z])|\((?!["'])| ?[:=] ?[A-Za-z_.]{2,40}[,()]\s)"""
)
# Matched against the end of a name in snake case, in this order.
_NAME_PATTERNS = {
    Sensitivity.NONE: (
        r"(?:^|_)(?:(?:public|pub|publishable|site|cache|primary|foreign|sort|partition|idempotency|object|s3|row|host|"
        r"routing|dedupe?|unique|issue|project|lookup|gpg|storage)_?key|(?:page|next|continuation|design|color)_token|"
        r"(?:by|com|sur|tres|over|under)pass|(?:first|second|last|single|render|multi|one|two|next)_pass|old_?pwd|"
        r"(?:existing|pull|tls)_secret)$"
    ),
    Sensitivity.PASSWORD: (
        r"(?:pass_?(?:word|wd|phrase|code)|pwd|(?:^|_)(?:pw|psk)|(?:root|bind)pw|(?:_|store|key|require|ssh|db|bind|root)pass|"
        r"masterauth)$"
    ),
    Sensitivity.SECRET: (
        r"(?:[a-z]_?secret|(?:api|access|secret|private|signing|encryption|account|auth|app|master|license|shared|"
        r"subscription)_?key(?:_base|_data)?|(?:api|access|auth|refresh|bearer|bot|admin|private|deploy)_?token)$"
    ),
    Sensitivity.CREDENTIAL: r"(?:secret|token|(?:^|_)(?:cred(?:ential)?s?|pass|pin|login|logins))$",
    Sensitivity.AMBIGUOUS: (
        r"(?:key(?:_data)?|keys|secrets|tokens|passwords|secret_id|sess(?:ion)?_?id|cookie|"
        r"(?:^|_)(?:auth|authorization|session|sid|sig|signature|salt|pepper|bearer|jwt|pat))$"
    ),
}
_ENVIRONMENT = r"(?:_(?:prod(?:uction)?|stag(?:e|ing)|dev|test|live|local|old|new|value|plain|b64|base64|v?\d+))+$"
# A word that makes the name refer to a property of the secret, or to something else that is random.
_METADATA = (
    r"ids?|names?|file|path|dir|url|uri|hash(?:e[sd])?|digest|checksum|fingerprint|thumbprint|commit|sha|revision|"
    r"type|length|size|header|field|prefix|format|pattern|regex|version|arn|ref|ttl|algorithm|policy|endpoint|label|"
    r"uuid|request|trace|branch|ticket|table|column|bucket|class|function|module|library"
)
_QUOTE = r"""\\?["'`]"""
# Between a name and its value.
_ASSIGNMENT = (
    rf"(?:{_QUOTE}|\*\*)?\]?(?: ?: ?&?[\w\[\]|]{{1,16}}(?= ?= )| string(?= =))?[ \t]{{0,40}}"
    r"(?::=|=>|\?=|===?|:-|[:=：])(?!=)(?:\*\*)?[ \t]{0,40}(?:[|>]-?\r?\n[ \t]{1,40})?"
)
_MARKUP = (
    r"""(?:["']?\s{1,40}(?i:value)(?:=|: {1,3})|["'],\s{0,40}["']?(?i:value)["']?: ?|"""
    r"""" ?\{[^{}]{0,200}?\bdefault {0,20}= ?|"""
    r"""(?:</key>\s{0,40}<string|["'])?>(?:<!\[CDATA\[)?(?=[^<\n]{1,200}(?:</|\]\])))"""
)
_CALL = (
    rf"(?:(?:{_QUOTE})?[)\]]? ?(?:\|\||\?\?|\?:|or) |{_QUOTE}, ?(?:default=)?|\(|[ \t]{{1,20}}(?:<- )?)"
    rf"(?=[a-zA-Z@]?{_QUOTE})"
)
_VALUE = (
    rf"(?:(?:[a-zN@]?(?P<quote>{_QUOTE})(?P<quoted>(?:(?!(?P=quote))[^\n]){{1,200}}+))"
    r"""|(?P<bare>(?:(?![&;,][ \w-]{1,30}=|\\n|</|\]\]>|@[\w-]+\.[\w.-]+[/:])[!#-&(-_a-~]){1,200}+))"""
)
_SYNTAX = (
    rf"(?:(?P<markup>{_MARKUP})|(?P<assignment>{_ASSIGNMENT})|(?P<call>{_CALL})|(?P<space>`? ?\| +|[ \t]+)){_VALUE}"
)
_CUE = r"(?:\b(?:is|was|are|to|be|now|still|as|it's|use|try)|'s|[:=>是为成：用]|[成为]了)\s*$"
_VALUE_BEFORE_NAME = (
    r"""(?<![!#-&(-_a-~])([!#-&(-_a-~]{7,})["'`]? ?"""
    r"(?:(?:as|is|for) (?:the|my|our|your|its) (?:\w+ )?|(?:作为|这个)\S{0,6} ?)$"
)
_CHINESE_NAME = r"密码|口令|密钥|秘钥|私钥|令牌|凭证|凭据|授权码|[账帐]号|SK(?<!\wSK)(?= ?[是为：])"
_SENTENCE_WINDOW = 100


def list_finders() -> Iterator[tuple[str, Finder]]:
    return ((keyword, _find_named_value) for keyword in [*_KEYWORDS.split(), "log in", "sign in"])


def find_chinese_values(text: str) -> Iterator[Span]:
    for name in compile_pattern(_CHINESE_NAME).finditer(text):
        sensitivity = Sensitivity.PASSWORD if name[0] in ("密码", "口令") else Sensitivity.CREDENTIAL
        if name[0].endswith("号"):
            span = _find_login_password(text, name.end())
        else:
            span = _find_value_in_sentence(text, name.start(), name.end(), sensitivity)
        if span:
            yield span


def _find_named_value(text: str, offset: int) -> Span | None:
    if not (suffix := compile_pattern(_NAME_SUFFIX).match(text, offset)):
        return None
    before = text[max(0, offset - 30) : offset]
    prefix = compile_pattern(r"[\w.-]*(?: (?:[a-zA-Z]+))?").match(before[::-1])
    name = (prefix[0][::-1] if prefix else "") + suffix[0]
    if not (sensitivity := _classify_name(name)):
        return None
    end, identifier = suffix.end(), name.rpartition(" ")[2]
    start = end - len(identifier)
    if identifier.lower() in ("in", "login", "creds", "credentials") and (span := _find_login_password(text, end)):
        return span
    if identifier == "in":
        return None
    is_ambiguous = sensitivity is Sensitivity.AMBIGUOUS
    if is_ambiguous and not compile_pattern(r"[\dA-Z][a-z]{0,3}[\dA-Z]").search(text, end, end + _SENTENCE_WINDOW):
        return None  # No random value follows.
    match = compile_pattern(_SYNTAX).match(text, end)
    if match:
        group = "quoted" if match["quote"] else "bare"
        value = match[group] if match["quote"] else _strip_punctuation(match[group])
        is_line_start = not before[: len(before) - (offset - start)].rpartition("\n")[2].strip(" \t-")
        is_whole_line = is_line_start and text[match.end() : match.end() + 1] in "\r\n" and value == match[group]
        syntax = next(kind for kind in ("markup", "assignment", "call", "space") if match[kind] is not None)
        is_environment = match["assignment"] == "=" and (identifier.isupper() or before.endswith((";", "?", "&")))
        is_flag = identifier.startswith("--") and match["assignment"] == "="
        is_setting = syntax == "markup" or is_environment or is_flag or (syntax == "assignment" and is_whole_line)
        if _is_secret(value, identifier, sensitivity, syntax, is_quoted=bool(match["quote"]), is_setting=is_setting):
            return match.start(group), _extend_value(text, match.start(group), value)
        if match["quote"] or is_setting:
            return None
    return _find_value_in_sentence(text, start, end, sensitivity)


@lru_cache(4096)
def _classify_name(name: str) -> Sensitivity:
    """`name` is an identifier, with the word before it if there is one: `dbPassword`, `API key`."""
    if name.lower().endswith(("log in", "sign in")):
        return Sensitivity.AMBIGUOUS
    word, _, identifier = name.rpartition(" ")
    identifier = compile_pattern(r"(?<=[a-z\d])(?=[A-Z])|[.-]+|(?<=[A-Za-z])(?=\d+$)").sub("_", identifier).lower()
    identifier = compile_pattern(_ENVIRONMENT).sub("", identifier)
    if identifier in ("key", "token"):
        identifier = f"{word.lower()}_{identifier}"
    for sensitivity, pattern in _NAME_PATTERNS.items():
        if compile_pattern(pattern).search(identifier):
            return sensitivity
    has_inner_name = compile_pattern(r"(?:^|_)(?:password|passwd|secret|token|api_?key)_").search(identifier)
    is_metadata = compile_pattern(rf"_(?:{_METADATA})$").search(identifier)
    return Sensitivity.AMBIGUOUS if has_inner_name and not is_metadata else Sensitivity.NONE


def _is_secret(
    value: str, name: str, sensitivity: Sensitivity, syntax: str, *, is_quoted: bool, is_setting: bool
) -> bool:
    """`is_setting` means that the syntax is that of a configuration file, where a bare word is not a variable."""
    if len(value) < 4 or not is_literal(value):
        return False
    if sensitivity is Sensitivity.AMBIGUOUS:
        return (
            len(value) >= 16
            and not compile_pattern(r" |=[^=]").search(value)
            and is_random(value)
            and not is_code(value)
        )
    if name.lower().endswith("pin"):
        return value.isdigit() and syntax == "assignment" and len(value) <= 8
    if name.lower().endswith("login"):
        return syntax == "space" and len(value) >= 20 and is_random(value)
    if " " in value:  # A passphrase, unless it is a message.
        is_message = compile_pattern(r"(?i)pass|secret|token|key|[%{:,+]|\.$|^ |\b(?:is|must|the|a|not|your)\b").search
        return (
            syntax == "assignment" and (sensitivity >= Sensitivity.SECRET or name == "secret") and not is_message(value)
        )
    if syntax == "space":
        return len(value) >= 7 and is_password_like(value) and (sensitivity is Sensitivity.PASSWORD or len(value) >= 10)
    if is_password_like(value) or (is_quoted and is_random(value)):
        return sensitivity >= Sensitivity.SECRET or len(value) >= 7
    if sensitivity < Sensitivity.SECRET and not (name.endswith(("SECRET", "_TOKEN")) or name == "pass"):
        return False
    if value.isdigit():
        return len(value) >= 6 or sensitivity is Sensitivity.PASSWORD
    if syntax == "call" and (value.isupper() or not (name.isupper() or name.startswith("set"))):
        return False
    if is_quoted:
        return not compile_pattern(r"[a-z_.-]*(?:[_.-]password|_token|_secret|_key)|[a-z-]+(?:/[\w-]+)+").fullmatch(
            value
        )
    if is_code(value) and not (name.isupper() and is_setting and value.replace("_", "").isalnum()):
        return False
    is_identifier = compile_pattern(r"(?:[A-Z]?[a-z]+)?(?:[A-Z][a-z]+)+|[A-Z]+|.*[(\[{].*").fullmatch(value)
    is_long_word = len(value) >= 16 and (value.isalpha() or value.count("-") >= 3)
    return not is_identifier and (is_setting or is_long_word)


def _find_value_in_sentence(text: str, start: int, end: int, sensitivity: Sensitivity) -> Span | None:
    """Searches the rest of the sentence after the name at `start:end`, then the phrase "VALUE as the NAME"."""
    window = text[end : end + _SENTENCE_WINDOW]
    if compile_pattern(r"""["'`*]{0,2}(?:[-#$&+/<>?@\[\\{|}]|\.\w)""").match(
        window
    ):  # The name is part of an expression.
        return None
    if sensitivity is Sensitivity.PASSWORD or compile_pattern(r"\d").search(window):
        offset = 0
        for token in compile_pattern(r"""'s\b|[!#-&(-_a-~]+""").finditer(window):
            gap, offset = window[offset : token.start()], token.end()
            leading = window[: token.start()].rstrip("\"'`“‘「 \t\r\n")
            if compile_pattern(r"[。；？]|哈希|提交|算法|指纹").search(gap) or (
                "\n" in gap and not leading.endswith((":", "："))
            ):
                break
            value = _strip_punctuation(token[0].lstrip(":=*("))
            has_cue = not leading or token[0][0] in ":=" or bool(compile_pattern(_CUE).search(leading[-8:]))
            is_quoted = gap.endswith(('"', "'", "“", "「")) and window[offset : offset + 1] in "\"'”」"
            # Chinese has no unquoted ASCII predicates, so a clause that ends in an ASCII word states a value.
            is_quoted |= (
                leading[-1:] in ("是", "为") and window[offset : offset + 1] in "，。\n" and "crypt" not in value
            )
            is_stated = bool(compile_pattern(r"(?:\bis:?|[是为：:])$").search(leading[-4:]))
            if _is_stated_secret(value, sensitivity, has_cue=has_cue, is_stated=is_stated, is_quoted=is_quoted):
                value_start = end + token.start() + token[0].index(value)
                return value_start, _extend_value(text, value_start, value, is_cut=offset == _SENTENCE_WINDOW)
            if compile_pattern(rf"(?i:{_METADATA})\W*|.*[.;?(\[{{].?").fullmatch(token[0]) and value != token[0][1:]:
                break
    before = text[max(0, start - _SENTENCE_WINDOW) : start]
    if sensitivity >= Sensitivity.CREDENTIAL and any(
        word in before[-30:] for word in (" as ", " is ", " for ", "作为", "这个")
    ):
        match = compile_pattern(_VALUE_BEFORE_NAME).search(before)
        if match and is_password_like(match[1]) and (sensitivity is Sensitivity.PASSWORD or is_random(match[1])):
            return start - len(before) + match.start(1), start - len(before) + match.end(1)
    return None


def _is_stated_secret(value: str, sensitivity: Sensitivity, *, has_cue: bool, is_stated: bool, is_quoted: bool) -> bool:
    """`has_cue`: the value follows the name, or a word such as "to". `is_stated`: it follows "is" or a colon."""
    if len(value) < 6 or not is_literal(value) or compile_pattern(r"\w+=[^=]").match(value):
        return False
    if is_random(value) and not is_code(value) and len(value) >= 16:
        return has_cue or (not value.islower() and not value.isupper() and value.count("/") < 2)
    if not has_cue or sensitivity is Sensitivity.AMBIGUOUS:
        return False
    if sensitivity is not Sensitivity.PASSWORD:
        return len(value) >= 10 and is_password_like(value) and not compile_pattern(r"[/:=.]").search(value)
    if value.isdigit():
        return True
    is_passphrase = bool(compile_pattern(r"[a-z]{4,}(?:-[a-z]{3,}){3,}").fullmatch(value))
    return is_password_like(value) or (is_stated and (is_passphrase or (is_quoted and not is_code(value))))


def _find_login_password(text: str, offset: int) -> Span | None:
    """Finds the password in "log in with USER / PASSWORD"."""
    pattern = r"""[^\n.]{0,40}?(?<![\w/:.@-])[\w.@-]{2,60}(?: / |[/:])([!#-&(-.0-_a-~]{6,80}+)(?!/)"""
    match = compile_pattern(pattern).match(text, offset)
    value = _strip_punctuation(match[1]) if match else ""
    return (match.start(1), match.start(1) + len(value)) if match and is_password_like(value) else None


def _strip_punctuation(value: str) -> str:
    """Removes the punctuation of the enclosing sentence or expression from the end of `value`."""
    value = value.rstrip(".,;:?|\\").removesuffix("**")
    for opening, closing in ("()", "[]", "{}", "<>"):
        if opening not in value:
            value = value.rstrip(closing)
    return value.rstrip(".,;")


def _extend_value(text: str, start: int, value: str, *, is_cut: bool = False) -> int:
    """The end offset of a value that may be longer than the window that was classified."""
    end = start + len(value)
    rest = compile_pattern(r"[\w+/=.~%-]*").match(text, end) if is_cut or len(value) >= 199 else None
    return rest.end() if rest else end
