"""Kotlin. It shares Java's packages and import syntax."""

import re

from afterword.code.languages import java
from afterword.code.languages.language import Language, get_query_path

# The grammar cannot parse a primary constructor on the line below the class name.
_WRAPPED_CONSTRUCTOR = re.compile(
    rb"\bclass [^\n{(]*+\n(?:\s*+(?:@\w++(?:\(.*\))?|private|internal|protected|public))*+\s*+constructor\("
)


def _join_constructor_lines(source: bytes) -> bytes:
    return _WRAPPED_CONSTRUCTOR.sub(lambda match: match[0].replace(b"\n", b" ") + b"\n" * match[0].count(b"\n"), source)


LANGUAGE = Language(
    family=java.LANGUAGE.family,
    grammar="kotlin",
    queries=(get_query_path(__file__),),
    rewrite_on_error=_join_constructor_lines,
    directory_module_suffixes=(".kt",),
    parse_import=java.LANGUAGE.parse_import,
    resolve_module=java.LANGUAGE.resolve_module,
    package_scope="name",
    has_implicit_self=True,
    list_name_variants=java.LANGUAGE.list_name_variants,
    has_overloads=True,
    binds_qualified_bases=True,
    has_extension_functions=True,
    hides_library_fields=True,
)
