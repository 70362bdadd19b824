"""Vue single-file components."""

import re
from collections.abc import Iterator
from dataclasses import replace

from afterword.code.languages.embedded import Fragment, blank_text, join_fragments, to_pascal_case
from afterword.code.languages.tsx import components

_MARKUP_CODE = re.compile(
    rb"<(?P<tag>[A-Z][\w.]*+|[a-z]\w*+(?:-\w++)++)"
    rb"|\{\{(?P<interpolation>(?:(?!\{\{|\}\}(?!\})).)*+)\}\}"
    rb"""|(?<=\s)(?P<directive>(?:v-|[:@])[\w:.\[\]-]++)\s*+=\s*+(?P<quote>["'])(?P<value>.*?)(?P=quote)""",
    re.DOTALL,
)
_LOOP_VARIABLES = re.compile(rb"\A.*?\s(?:in|of)\s", re.DOTALL)
_DOTTED_NAME = re.compile(rb"[\w$.]+")


def _extract_code(source: bytes) -> bytes:
    scripts, markup = components.split_scripts(source)
    return join_fragments(source, [*scripts, *_iter_template_fragments(markup)])


def _iter_template_fragments(markup: bytes) -> Iterator[Fragment]:
    for match in _MARKUP_CODE.finditer(markup):
        directive, value = match["directive"], match["value"]
        if match["tag"]:
            yield match.start(), components.format_tag(to_pascal_case(match["tag"].decode()).encode())
        elif not directive:
            yield match.start(), components.format_expression(match["interpolation"])
        elif directive.startswith((b"@", b"v-on:")):  # A handler is the name of a function, or statements.
            yield match.start("value"), b";%s%s;" % (value, b"(...[])" * bool(_DOTTED_NAME.fullmatch(value)))
        elif not directive.startswith(b"v-slot"):
            if directive == b"v-for":
                value = _LOOP_VARIABLES.sub(lambda variables: blank_text(variables[0]), value)
            yield match.start("value"), components.format_expression(value)


LANGUAGE = replace(
    components.COMPONENT_LANGUAGE,
    preprocess=_extract_code,
    # A template sees the methods of the options API, and globally registered components, without an import.
    has_explicit_imports=False,
    has_implicit_self=True,
)
