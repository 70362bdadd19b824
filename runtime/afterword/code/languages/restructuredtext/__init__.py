"""reStructuredText. Its section titles are indexed as definitions."""

import re

from afterword.code.languages.language import Language

_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1+[ \t]*")
_MAX_LEVEL = 6


def _find_headings(text: str) -> list[tuple[int, int, str]]:
    """A title's level is the order in which its adornment style first occurs."""
    lines, headings = ["", *text.split("\n")], []
    levels: dict[tuple[str, bool], int] = {}
    for number in range(1, len(lines) - 1):
        overline, title, underline = lines[number - 1 : number + 2]
        if not _ADORNMENT.fullmatch(underline) or not title.strip() or _ADORNMENT.fullmatch(title):
            continue
        has_overline = overline.rstrip() == underline.rstrip()
        is_long_enough = len(underline.rstrip()) >= min(len(title.strip()), 4)
        if is_long_enough and (has_overline or not (overline.strip() or title[0].isspace())):
            level = levels.setdefault((underline[0], has_overline), len(levels) + 1)
            headings.append((number, min(level, _MAX_LEVEL), title.strip()))
    return headings


LANGUAGE = Language(find_headings=_find_headings)
