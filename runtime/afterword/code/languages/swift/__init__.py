"""Swift. The files of a module see each other, and a file's module is derived from its path."""

import re

from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import COMMON_NODE_TYPES, get_text
from afterword.code.languages.outline import Outline

# A Swift package has a directory for each target under `Sources` or `Tests`. An Xcode project has them at its root.
_MODULE_DIRECTORY = re.compile(r"(?:.*/)?(?:Sources|Tests)/([^/]+)/|([^/]+)/")


def _read_module_name(path: str, text: str) -> Outline:
    match = _MODULE_DIRECTORY.match(path)
    return Outline(package=match[1] or match[2] if match else "")


LANGUAGE = Language(
    family="swift",
    grammar="swift",
    queries=(get_query_path(__file__),),
    node_types=COMMON_NODE_TYPES.extend(
        names={"simple_identifier", "self_expression", "init"},
        wrappers={"navigation_suffix", "user_type", "postfix_expression", "directly_assignable_expression"},
        steps={"constructor_expression": "call"},
        literals={"line_string_literal", "integer_literal", "array_literal", "dictionary_literal"},
    ),
    read_outline=_read_module_name,
    is_file_private=lambda definition: definition.signature.startswith(("private ", "fileprivate ")),
    parse_import=lambda node: [(get_text(node).partition(".")[0], "*", "")],
    resolve_module=lambda module, importer, file_tree: file_tree.list_package(module),
    package_scope="name",
    global_class_kinds=("class", "type"),
    imports_whole_files=True,
    has_first_class_modules=False,
    self_names=("this", "self", "Self"),
    has_implicit_self=True,
    constructor="init",
    own_class_names=("Self",),
    has_overloads=True,
    has_impl_blocks=True,
)
