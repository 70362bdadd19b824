"""Converts a single-file component to TSX: its scripts unchanged, and each markup expression as a statement."""

import re
from collections.abc import Iterator
from dataclasses import replace

from afterword.code.languages import tsx
from afterword.code.languages.embedded import BracketMatcher, Fragment, blank_text, read_component_outline

COMPONENT_LANGUAGE = replace(tsx.LANGUAGE, read_outline=read_component_outline, has_global_scripts=False)

_RAW_BLOCK = re.compile(
    rb"""<!--.*?(?:-->|\Z)|<(script|style)(?=[\s>])((?:"[^"]*+"|'[^']*+'|[^<>"'])*+)(?:(?<=/)>|>(.*?)(?:</\1\s*>|\Z))""",
    re.DOTALL,
)
_DATA_SCRIPT = re.compile(rb"""\btype=["']?(?:[\w/+]*json|importmap|text/(?!javascript|typescript))""")
_SCRIPT_SOURCE = re.compile(rb"""\bsrc=("\.[^"\n]*"|'\.[^'\n]*')""")
_TAG_OR_BRACE = re.compile(rb"<([A-Z]\w*+(?:\.\w++)*+|[a-z]\w*+(?:\.\w++)++)|\{")


def split_scripts(source: bytes) -> tuple[list[Fragment], bytes]:
    """The code of the script elements, and `source` with scripts, styles and comments blanked."""
    fragments = []
    for match in _RAW_BLOCK.finditer(source):
        if match[1] == b"script" and not _DATA_SCRIPT.search(match[2]):
            if module := _SCRIPT_SOURCE.search(match[2]):
                fragments.append((match.start(), b";import %s;" % module[1]))
            if match[3]:
                fragments.append((match.start(3), match[3]))
    return fragments, _RAW_BLOCK.sub(lambda match: blank_text(match[0]), source)


def iter_markup_fragments(markup: bytes, block_syntax: re.Pattern[bytes] | None = None) -> Iterator[Fragment]:
    """The component tags and `{expressions}` of `markup`. `block_syntax` matches the parts that are not code."""
    brackets, offset = BracketMatcher(markup), 0
    while match := _TAG_OR_BRACE.search(markup, offset):
        offset = match.end()
        if match[1]:
            yield match.start(), format_tag(match[1])
        elif end := brackets.find_end(match.start()):
            code = markup[offset : end - 1]
            if block_syntax:
                code = block_syntax.sub(lambda syntax: blank_text(syntax[0]), code)
            yield offset, format_expression(code)
            offset = end


def format_tag(name: bytes) -> bytes:
    return b";<%s/>;" % name


def format_expression(code: bytes) -> bytes:
    """An array accepts an empty expression, a spread and a list."""
    return b";[%s];" % code
