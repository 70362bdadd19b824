"""C, and the rules that C++ shares with it."""

import re
from collections.abc import Iterator
from posixpath import join

from afterword.code.languages.file_tree import FileTree, find_nearest, get_directory
from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import Node, get_unquoted_text
from afterword.code.model import Definition

_ANNOTATION_MACRO = re.compile(
    # `struct tag name {…}` can declare a variable, so there the macro must contain a run of capitals.
    rb"(?:(?<=\bclass )|(?<=\bstruct )(?=\w*[A-Z]{2}))\w++(?:\([^()\n]*\))?(?= +(?!final\b)\w+\s*(?:final\b|:(?!:)|\{))"
    rb"|(?<!define )\b(?:[A-Z]+_)*(?:GUARDED_BY|LOCKS_REQUIRED|LOCKS_EXCLUDED)\([^()\n]*\)"
)
_RETURN_TYPE_MACRO = re.compile(rb"(?m)^[A-Z][A-Z0-9_]++\(([\w *]++)\)(?=\s++(?![A-Z0-9_]++\()\**+\w++ ?\()")
_STATEMENT_MACRO = re.compile(rb"(?m)(?<![,(=\\]\n)^[ \t]*[A-Z][A-Z0-9]*_[A-Z0-9_]+[ \t]*$(?!\s*+[,=)};])")


def _parse_import(node: Node) -> Iterator[tuple[str, str, str]]:
    yield get_unquoted_text(node.child_by_field_name("path")), "*", ""


def _resolve_module(module: str, importer: str, file_tree: FileTree) -> list[str]:
    return file_tree.find_first(join(get_directory(importer), module)) or find_nearest(
        file_tree.find_by_suffix(module), importer
    )


def _blank_annotation_macros(source: bytes) -> bytes:
    """The grammar misparses `class API_EXPORT Name`, `int size GUARDED_BY(lock)` and `PUBLIC(int) name(…)`."""
    source = _RETURN_TYPE_MACRO.sub(rb"\1", source)
    return _ANNOTATION_MACRO.sub(lambda match: b" " * len(match[0]), source)


def remove_conditional_directives(source: bytes) -> bytes:
    """The grammar cannot parse an `#if` inside a declaration."""
    return re.sub(rb"(?m)^[ \t]*#[ \t]*(?:if|el|endif).*(?<!\\)$", b"", source)


def _remove_unparsable_macros(source: bytes) -> bytes:
    """Also removes a macro that has a line to itself and no semicolon, such as `Q_OBJECT` or `BEGIN_NAMESPACE`."""
    return _STATEMENT_MACRO.sub(b"", remove_conditional_directives(source))


def _is_file_private(definition: Definition) -> bool:
    is_source_file = definition.path.endswith((".c", ".cc", ".cpp", ".cxx"))
    return is_source_file and definition.kind == "function" and definition.signature.startswith(("static ", "#"))


LANGUAGE = Language(
    family="c",
    grammar="c",
    queries=(get_query_path(__file__),),
    preprocess=_blank_annotation_macros,
    rewrite_on_error=_remove_unparsable_macros,
    is_file_private=_is_file_private,
    parse_import=_parse_import,
    resolve_module=_resolve_module,
    global_class_kinds=("class", "module"),
    imports_whole_files=True,
    has_prototypes=True,
)
