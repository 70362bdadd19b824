"""AsciiDoc. Its section titles are indexed as definitions."""

import re

from afterword.code.languages.language import Language

_TITLE = re.compile(r"(={1,6})[ \t]+(\S.*)")
_BLOCK_DELIMITER = re.compile(r"([-./+])\1{3,}|```")  # Of a listing, literal, comment or passthrough block.


def _find_headings(text: str) -> list[tuple[int, int, str]]:
    headings, delimiter = [], ""
    for number, line in enumerate(map(str.rstrip, text.split("\n")), 1):
        if delimiter:
            delimiter = "" if line == delimiter else delimiter
        elif (match := _BLOCK_DELIMITER.match(line)) and (match[0] in (line, "```")):
            delimiter = match[0]
        elif match := _TITLE.match(line):
            headings.append((number, len(match[1]), match[2].rstrip("= ")))
    return headings


LANGUAGE = Language(find_headings=_find_headings)
