"""Astro components."""

import re
from dataclasses import replace

from afterword.code.languages.embedded import blank_text, join_fragments
from afterword.code.languages.tsx import components

_FRONT_MATTER = re.compile(rb"\s*+---(.*?\n)---", re.DOTALL)
_VOID_ELEMENT = re.compile(rb"(<(?:br|hr|img|input|link|meta|source)\b[^<>]*+(?<![/=]))>")  # JSX requires `/>`.


def _extract_code(source: bytes) -> bytes:
    fragments, body = [], source
    if match := _FRONT_MATTER.match(source):
        fragments, body = [(match.start(1), match[1])], blank_text(match[0]) + source[match.end() :]
    scripts, markup = components.split_scripts(body)
    expressions = [(at, _VOID_ELEMENT.sub(rb"\1/>", code)) for at, code in components.iter_markup_fragments(markup)]
    return join_fragments(source, [*fragments, *scripts, *expressions])


LANGUAGE = replace(components.COMPONENT_LANGUAGE, preprocess=_extract_code)
