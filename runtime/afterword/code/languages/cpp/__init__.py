"""C++, as an extension of C."""

import re
from dataclasses import replace

from afterword.code.languages import c
from afterword.code.languages.language import get_query_path


def _list_namespaces(text: str) -> list[str]:
    return "::".join(re.findall(r"(?<!using )\bnamespace\s+([\w:]+)", text)).split("::")


LANGUAGE = replace(
    c.LANGUAGE,
    grammar="cpp",
    queries=(*c.LANGUAGE.queries, get_query_path(__file__)),
    declaration_suffixes=(".h", ".hh", ".hpp", ".hxx"),
    list_namespaces=_list_namespaces,
    has_implicit_self=True,
    has_overloads=True,
)
