"""Extracts a definition's signature and the first line of its documentation."""

import re
from collections.abc import Iterator

from afterword.code.languages.language import Language
from afterword.code.languages.nodes import Node
from afterword.code.parsing.facts import DefinitionFact
from afterword.text.redaction import redact

_MAX_LINE_LENGTH = 240
_MAX_READ_LENGTH = 8000  # Exceeds the redactor's longest match, so no secret is truncated before redaction.
_ATTRIBUTES = (b"@", b"#[", b"[", b"template")  # May separate a doc comment from its definition.
_EARLIER_CONSTRUCT = re.compile(rb"[{(;]")  # An earlier construct on the line owns the comment.
_LEADING_ANNOTATIONS = re.compile(r"^(?:(?:@(?!interface)[\w.]+(?:\((?:[^()]|\([^()]*\))*\))?|#?\[[^\]]*\]) )+")
_DOC_LINE = re.compile(r"^[ \t/*#!]*(?:<summary>)?[ \t]*([^\s/*#!<@].*?)(?:</summary>|\*/|$)", re.MULTILINE)
# A block tag ends the summary of a doc comment, unless it introduces the summary.
_SUMMARY_TAG = re.compile(r"[@\\](?:brief|summary|desc|description|classdesc)\b")
_TAG = re.compile(r"^[ \t/*#!]*@\w|@(?:param|returns?|throws|see|example)\b|\{@inheritDoc\}", re.MULTILINE)
_KEYWORDS = re.compile(rb"\b(?:const|let|var|type) \Z")  # Grammars keep these outside the declaration.
_MAX_KEYWORD_LENGTH = 8
_BROKEN_AT_BRACKET = re.compile(r"(?<=[(\[<])[ \t]*+\n\s*+|(?:,|(?<!\s))[ \t]*+\n\s*+(?=[)\]>])")
_COMMENT = re.compile(rb"[#/]")
_ONLY_NAMES = re.compile(r"[\w ]+(?:\([\w ,.*]*\))?")


def extract_signature(source: bytes, node: Node, body: Node | None) -> str:
    start, end = node.start_byte, body.start_byte if body else node.end_byte
    if not body and (last := node.children[-1:]) and last[0].type == "end":  # An empty Ruby method.
        end = last[0].start_byte
    end = min(end, start + _MAX_READ_LENGTH)
    if not _COMMENT.search(source, start, end):
        return _join_lines(source, start, end)
    # Comments are removed: once the lines are joined, a line comment would cover the parameters after it.
    offset = max(0, start - _MAX_KEYWORD_LENGTH)
    head, pending = bytearray(source[offset:end]), [node]
    while pending:
        if (part := pending.pop()).start_byte >= end:
            continue
        if "comment" in part.type:
            span = slice(part.start_byte - offset, min(part.end_byte, end) - offset)
            head[span] = re.sub(rb".", b" ", head[span])
        else:
            pending += part.named_children
    return _join_lines(bytes(head), start - offset, end - offset)


def _join_lines(source: bytes, start: int, end: int) -> str:
    if keywords := _KEYWORDS.search(source, max(0, start - _MAX_KEYWORD_LENGTH), start):
        start = keywords.start()
    head = source[start : min(end, start + _MAX_READ_LENGTH)].decode("utf-8", "replace").rstrip()
    head = " ".join((_BROKEN_AT_BRACKET.sub("", head) if "\n" in head else head).split())
    if head[:1] in "@[#":
        head = _LEADING_ANNOTATIONS.sub("", head)
    return head.rstrip(":;{\\ ")


def extract_variable_signature(source: bytes, node: Node, value: Node | None) -> str:
    """Includes `value` only if it is one line of at most 100 bytes."""
    if value and (value.end_byte - value.start_byte > 100 or b"\n" in source[value.start_byte : value.end_byte]):
        return _join_lines(source, node.start_byte, value.start_byte) + " …"
    return _join_lines(source, node.start_byte, node.end_byte)


def extract_doc(language: Language, source: bytes, node: Node, body: Node | None) -> str:
    if language.extract_docstring:
        return language.extract_docstring(body)[:_MAX_READ_LENGTH]
    return _extract_doc_comment(source, node.start_byte)


def _extract_doc_comment(source: bytes, start: int) -> str:
    """Scans the text above offset `start`, because `Node.parent` and `Node.prev_sibling` are linear in file size."""
    line_start = source.rfind(b"\n", max(0, start - _MAX_LINE_LENGTH), start) + 1
    if not line_start or _EARLIER_CONSTRUCT.search(source, line_start, start):
        return ""
    comment: list[bytes] = []
    in_block = False
    for line in _iter_lines_above(source, line_start):
        if in_block or (line.endswith(b"*/") and not comment and line.startswith((b"/*", b"*"))):
            comment.append(line)
            if not (in_block := b"/*" not in line):
                break
        elif line.startswith((b"//", b"# ")) or line == b"#":
            comment.append(line)
        elif comment or not line.startswith(_ATTRIBUTES):
            break
    if not comment:
        return ""
    sections = _SUMMARY_TAG.split(b"\n".join(reversed(comment)).decode("utf-8", "replace"))
    match = next(filter(None, (_DOC_LINE.search(_TAG.split(section, maxsplit=1)[0]) for section in sections)), None)
    return match[1].strip() if match else ""


def _iter_lines_above(source: bytes, start: int) -> Iterator[bytes]:
    limit = max(0, start - 4 * _MAX_READ_LENGTH)
    while start > limit:
        end, start = start - 1, source.rfind(b"\n", 0, start - 1) + 1
        yield source[start:end].strip()


def redact_and_truncate(definitions: list[DefinitionFact]) -> list[DefinitionFact]:
    """Redacts before truncating. One check of the joined text shows that most files need no redaction."""
    signatures = [d.signature for d in definitions if not _ONLY_NAMES.fullmatch(d.signature)]
    joined_text = "\n".join(signatures + [d.doc for d in definitions if d.doc])
    if redact(joined_text) != joined_text:
        definitions = [d._replace(signature=redact(d.signature), doc=redact(d.doc)) for d in definitions]
    return [
        d._replace(signature=_truncate(d.signature), doc=_truncate(d.doc))
        if len(d.signature) + len(d.doc) > _MAX_LINE_LENGTH
        else d
        for d in definitions
    ]


def _truncate(line: str) -> str:
    return line if len(line) <= _MAX_LINE_LENGTH else line[: _MAX_LINE_LENGTH - 1] + "…"
