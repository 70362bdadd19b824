"""Ruby. A `require` binds no names, because every constant is global."""

import re
from collections.abc import Iterator
from posixpath import join

from afterword.code.languages.file_tree import FileTree, find_nearest, get_directory
from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import Node, get_field_text


def _parse_import(node: Node) -> Iterator[tuple[str, str, str]]:
    if match := re.search(r"""["']([\w./-]+)["']""", get_field_text(node, "arguments")):
        is_relative = get_field_text(node, "method") == "require_relative" and not match[1].startswith(".")
        yield "./" * is_relative + match[1], "", ""


def _resolve_module(module: str, importer: str, file_tree: FileTree) -> list[str]:
    path = module.removesuffix(".rb") + ".rb"
    if module.startswith("."):
        return file_tree.find_first(join(get_directory(importer), path))
    # These directories are on the load path by convention.
    roots = [results for root in ("lib", "spec", "test") for results in file_tree.find_by_suffix(f"{root}/{path}")]
    return find_nearest(roots, importer) or file_tree.find_first(path)


LANGUAGE = Language(
    family="ruby",
    grammar="ruby",
    queries=(get_query_path(__file__),),
    line_comment="#",
    parse_import=_parse_import,
    resolve_module=_resolve_module,
    global_class_kinds=("class", "module"),
    imports_whole_files=True,
    self_names=("this", "self"),
    has_implicit_self=True,
    inherits_outer_members=False,
    # A call of the setter `fare=` is written `ride.fare = 1`.
    list_name_variants=lambda definition: re.findall(r"(\w+)=$", definition.name),
    constructor="initialize",
    super_calls_same_method=True,
    has_open_classes=True,
    modules_are_mixins=True,
    mixins_override_base=True,
    has_bare_calls=True,
)
