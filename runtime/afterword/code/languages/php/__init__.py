"""PHP. A namespace consists of the files that declare it."""

import re
from collections.abc import Iterator
from posixpath import join

from afterword.code.languages.file_tree import FileTree, get_directory
from afterword.code.languages.language import QUALIFIED_PREFIX, Language, get_query_path
from afterword.code.languages.nodes import Node, get_text


def _parse_import(node: Node) -> Iterator[tuple[str, str, str]]:
    source_text = get_text(node)
    if node.type == "qualified_name":
        # Expressions encode it as `?.Name`. A leading dot makes `module` relative to the file's namespace.
        module, _, name = source_text.replace("\\", ".").rpartition(".")
        if module:
            yield module[1:] if module[0] == "." else f".{module}", name, QUALIFIED_PREFIX + name
        return
    if node.type != "namespace_use_declaration":
        if match := re.search(r"""["']/?([\w./-]+\.php)["']""", source_text):
            yield match[1], "", ""
        return
    prefix, _, clauses = re.sub(r"^use\s+|\b(?:function|const)\s+", "", source_text).rpartition("{")
    for path, alias in re.findall(r"([\w\\]+)(?:\s+as\s+(\w+))?", clauses):
        module, _, name = (prefix.strip() + path).strip("\\").replace("\\", ".").rpartition(".")
        yield module, name, alias or name


def _resolve_module(module: str, importer: str, file_tree: FileTree) -> list[str]:
    if module.endswith(".php"):
        return file_tree.find_first(join(get_directory(importer), module), module)
    return file_tree.list_package(module)


LANGUAGE = Language(
    family="php",
    grammar="php.php",
    queries=(get_query_path(__file__),),
    parse_import=_parse_import,
    resolve_module=_resolve_module,
    is_relative_namespace=lambda module: module.startswith(".") and not module.endswith(".php"),
    package_scope="name",
    has_qualified_name_imports=True,
    self_names=("this", "self", "static"),
    super_names=("super", "parent"),
    has_separate_namespaces=True,
    constructor="__construct",
    own_class_names=("self", "static"),
    mixins_override_base=True,
)
