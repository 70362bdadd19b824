"""Markdown. Its headings are indexed as definitions."""

import re

from afterword.code.languages.language import Language

_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
_ATX_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_SETEXT_UNDERLINE = re.compile(r" {0,3}(?:(=+)|-{2,})[ \t]*$")
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---$", re.DOTALL | re.MULTILINE)


def _find_headings(text: str) -> list[tuple[int, int, str]]:
    lines = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text).rstrip().split("\n")
    headings: list[tuple[int, int, str]] = []
    fence = paragraph = ""
    for number, line in enumerate(lines, 1):
        previous, paragraph = paragraph, ""
        if fence:
            fence = "" if line.lstrip().startswith(fence) else fence
        elif match := _FENCE.match(line):
            fence = match[1]
        elif match := _ATX_HEADING.match(line):
            headings.append((number, len(match[1]), re.sub(r"[ \t]#+$", "", match[2].rstrip()).rstrip()))
        elif previous and (match := _SETEXT_UNDERLINE.match(line)):
            headings.append((number - 1, 1 if match[1] else 2, previous))
        elif line[:1].isalnum():
            paragraph = line.strip()
    return headings


LANGUAGE = Language(find_headings=_find_headings)
