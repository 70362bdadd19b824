"""Svelte components."""

import re
from dataclasses import replace

from afterword.code.languages.embedded import join_fragments
from afterword.code.languages.tsx import components

# The keywords and variable patterns of a block, such as all of `#each rows as row` but `rows`.
_BLOCK_SYNTAX = re.compile(
    rb"\A\s*+(?:/\w++\s*+\Z|(?::then|:catch|#snippet)\b.*|[#:@]\w++(?:\s++if\b)?)"
    rb"|\s(?:as\s++[{\[]|then\b|catch\b(?!\s*\()).*|\sas\s++\w++\s*+(?:[,(].*|\Z)",
    re.DOTALL,
)
_DIRECTIVE = re.compile(rb"(?<=\s)(?:use|transition|in|out|animate):([\w$.]+)")  # Svelte calls the named function.


def _extract_code(source: bytes) -> bytes:
    scripts, markup = components.split_scripts(source)
    directives = [(match.start(), b";%s(...[]);" % match[1]) for match in _DIRECTIVE.finditer(markup)]
    return join_fragments(source, [*scripts, *directives, *components.iter_markup_fragments(markup, _BLOCK_SYNTAX)])


LANGUAGE = replace(components.COMPONENT_LANGUAGE, preprocess=_extract_code, reference_prefix=b"$")
