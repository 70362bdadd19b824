"""SQL. A use of a table or view is reported as a call.

The grammar has no procedural dialect (PL/pgSQL, T-SQL, PL/SQL, MySQL), and fails on the nested joins of dumped views.
Routines and views are therefore removed before parsing, and read with regular expressions.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.outline import Entry, Outline, create_line_finder

_NAME = r"(?:\w++ ?\. ?)*+(?P<name>[A-Za-z_]\w*+)"
_NOT_CODE = re.compile(r"--[^\n]*+|/\*.*?(?:\*/|\Z)|'[^']*+'|(?i:\bFROM stdin;).*?(?:\n\\\.|\Z)", re.DOTALL)
_QUOTED_NAME = re.compile(r'["`\[]([A-Za-z_]\w*+)["`\]]')
_ROUTINE = re.compile(
    rf"^[ \t]*+CREATE\s++(?:OR\s++\w++\s++)?(?:DEFINER\s*+=\s*+\S++\s++)?(?:CONSTRAINT\s++|MATERIALIZED\s++)?"
    rf"(?:FUNCTION|PROC(?:EDURE)?|TRIGGER|(?P<view>VIEW))\s++(?:IF NOT EXISTS\s++)?{_NAME}",
    re.IGNORECASE | re.MULTILINE,
)
_BODY_START = re.compile(r"\b(?:AS|IS|BEGIN|LANGUAGE)\b|[;$]", re.IGNORECASE)
_BLOCK_TOKEN = re.compile(
    r"(?P<quoted>(\$\w*+\$).*?(?:\2|\Z))|\bEND\s++(?:IF|LOOP|WHILE|REPEAT)\b|(?P<close>\bEND\b(?:\s++CASE\b)?)"
    r"|(?P<open>\b(?:BEGIN(?!\s++TRAN)|CASE)\b)|(?P<semicolon>;)|(?P<batch>^(?:GO|/|DELIMITER ;)[ \t]*+$)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_USE = re.compile(
    rf"\b(?:(?:FROM|JOIN|INTO|UPDATE(?!\s++(?:ON|OF|OR)\b)|CALL|EXEC(?:UTE)?(?!\s++(?:FUNCTION|PROCEDURE)\b)|"
    rf"(?:INSERT|UPDATE|DELETE)\s++ON)\s[\s(]*+|(?=[\w.]++\()){_NAME}",
    re.IGNORECASE,
)
_PROCEDURE_CALL = re.compile(rf"^[ \t]*+(?:CALL|EXEC(?:UTE)?)\s++{_NAME}[^;\n]*+;?", re.IGNORECASE | re.MULTILINE)
_ADDED_COLUMN = re.compile(
    rf"\bALTER\s++TABLE\s++(?:IF EXISTS\s++|ONLY\s++)*+{_NAME}\s++ADD\s++(?:COLUMN\s++)?+(?:IF NOT EXISTS\s++)?+"
    r"(?!(?:CONSTRAINT|PRIMARY|FOREIGN|UNIQUE|INDEX|KEY|CHECK)\b)(?P<column>\w++)[^;\n]*+",
    re.IGNORECASE,
)
_ROW_VALUES = re.compile(r"(?<=\bVALUES)(?:[\s,]*+\([^()]*+\))++", re.IGNORECASE)


def _blank_match(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def _unquote_names(text: str) -> str:
    return _QUOTED_NAME.sub(r"\1", text)


def _iter_routines(code: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each routine's header, and the offset of its end. `code` has no comments or strings."""
    for header, following in pairwise([*_ROUTINE.finditer(code), None]):
        assert header
        limit, depth = following.start() if following else len(code), 0
        for token in _BLOCK_TOKEN.finditer(code, header.end(), limit):
            depth += bool(token["open"]) - bool(token["close"])
            if token["batch"] or (token["semicolon"] and depth <= 0):
                limit = token.end()
                break
        yield header, header.start() + len(code[header.start() : limit].rstrip())


def _remove_routines(source: bytes) -> bytes:
    """Also removes literal rows, which are most of a database dump."""
    text = _unquote_names(source.decode())
    parts, offset = [], 0
    for header, end in _iter_routines(_NOT_CODE.sub(_blank_match, text)):
        parts += [text[offset : header.start()], "\n" * text.count("\n", header.start(), end)]
        offset = end
    return _PROCEDURE_CALL.sub(_blank_match, _remove_rows("".join([*parts, text[offset:]]))).encode()


def _remove_rows(text: str) -> str:
    """Rows may hold personal data and password hashes."""
    text = _NOT_CODE.sub(lambda match: _get_row_placeholder(match[0]), text)
    return _ROW_VALUES.sub(lambda match: " (0)" + "\n" * match[0].count("\n"), text)


def _get_row_placeholder(text: str) -> str:
    if text[0] == "'":
        return text if re.fullmatch(r"'[^();]*'", text) else "''" + "\n" * text.count("\n")
    return text if text[0] in "-/" else ";" + "\n" * text.count("\n")


def _read_outline(path: str, text: str) -> Outline:
    text = _unquote_names(text)
    code, find_line, outline = _NOT_CODE.sub(_blank_match, text), create_line_finder(text), Outline()
    for header, end in _iter_routines(code):
        body = _BODY_START.search(code, header.end(), end)
        signature = " ".join(code[header.start() : body.start() if body else end].split())
        kind = "class" if header["view"] else "function"
        entry = Entry(header["name"], kind, find_line(header.start("name")), find_line(end - 1), signature)
        outline.entries.append(entry)
        uses = _USE.finditer(code, header.end(), end)
        outline.calls += [(entry, find_line(use.start("name")), "", use["name"]) for use in uses]
    lines_with_calls = {line for _, line, _, _ in outline.calls}
    for call in _PROCEDURE_CALL.finditer(code):
        if (line := find_line(call.start("name"))) not in lines_with_calls:
            outline.calls.append((None, line, "", call["name"]))
    for match in _ADDED_COLUMN.finditer(code):  # Its table is defined elsewhere, which a query cannot express.
        name, line = f"{match['name']}.{match['column']}", find_line(match.start("column"))
        outline.entries.append(Entry(name, "variable", line, line, " ".join(match[0].split())))
    return outline


LANGUAGE = Language(
    family="sql",
    grammar="sql",
    queries=(get_query_path(__file__),),
    preprocess=_remove_routines,
    read_outline=_read_outline,
    select_text=_remove_rows,
    line_comment="--",
    global_class_kinds=("class",),
    has_first_class_modules=False,
    ignores_case=True,
    is_used_in_strings=True,
    has_separate_namespaces=True,
)
