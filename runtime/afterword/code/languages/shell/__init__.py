"""Shell scripts, parsed as Bash. `source` imports every name of a file."""

import re
from collections.abc import Iterator
from posixpath import join

from afterword.code.languages.file_tree import FileTree, find_nearest, get_directory
from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import COMMON_NODE_TYPES, Node, get_field_text

_LITERAL_SUFFIX = re.compile(r"(?:^|/)([\w.+/-]+)$")  # The part of a path after its last expansion.


def _parse_import(node: Node) -> Iterator[tuple[str, str, str]]:
    if match := _LITERAL_SUFFIX.search(re.sub(r"""["']""", "", get_field_text(node, "argument"))[-400:]):
        yield match[1], "*", ""


def _resolve_module(module: str, importer: str, file_tree: FileTree) -> list[str]:
    """The working directory is unknown, so the script's directory and the root are tried, then any directory."""
    return file_tree.find_first(join(get_directory(importer), module), module) or find_nearest(
        file_tree.find_by_suffix(re.sub(r"^(?:\.\.?/)+", "", module)), importer
    )


LANGUAGE = Language(
    family="shell",
    grammar="bash",
    queries=(get_query_path(__file__),),
    node_types=COMMON_NODE_TYPES.extend(names={"word", "variable_name"}),
    line_comment="#",
    parse_import=_parse_import,
    resolve_module=_resolve_module,
    imports_whole_files=True,
    has_separate_namespaces=True,
    has_first_class_modules=False,
)
