"""Lua. A top-level table is treated as a class, and the value that a file returns as its default export."""

import re
from collections.abc import Iterator

from afterword.code.languages.file_tree import FileTree, find_nearest
from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import COMMON_NODE_TYPES, Node, get_field_text, get_text


def _parse_import(call: Node) -> Iterator[tuple[str, str, str]]:
    if not (match := re.fullmatch(r"""\(?\s*["']([\w./-]+)["']\s*\)?""", get_field_text(call, "arguments"))):
        return
    name, container = "", call.parent
    if container and container.type == "dot_index_expression":
        name, container = get_field_text(container, "field"), container.parent
    statement = container.parent if container and container.type == "expression_list" else None
    local = get_text(statement.named_child(0)) if statement and statement.type == "assignment_statement" else ""
    yield match[1], name, local if local.isidentifier() else ""


def _resolve_module(module: str, importer: str, file_tree: FileTree) -> list[str]:
    """`package.path` is unknown, so the module may be under any directory."""
    stem = module.replace(".", "/")
    return find_nearest(
        file_tree.find_by_suffix(f"{stem}.lua") + file_tree.find_by_suffix(f"{stem}/init.lua"), importer
    )


LANGUAGE = Language(
    family="lua",
    grammar="lua",
    queries=(get_query_path(__file__),),
    node_types=COMMON_NODE_TYPES.extend(
        members={"dot_index_expression", "method_index_expression"},
        steps={"function_call": "call", "bracket_index_expression": "index"},
    ),
    line_comment="--",
    index_files=("init.lua",),
    is_file_private=lambda definition: definition.signature.startswith("local function"),
    parse_import=_parse_import,
    resolve_module=_resolve_module,
    has_default_exports=True,
    self_names=("self",),
    reserves_this=False,
)
