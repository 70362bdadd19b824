"""C#. A namespace consists of the files that declare it."""

import re
from collections.abc import Iterator

from afterword.code.languages.c import remove_conditional_directives
from afterword.code.languages.file_tree import get_directory
from afterword.code.languages.language import GLOBAL_IMPORT, Language, get_query_path
from afterword.code.languages.nodes import Node, get_text


def _parse_import(node: Node) -> Iterator[tuple[str, str, str]]:
    if match := re.search(r"using\s+(?:static\s+)?(?:(\w+)\s*=\s*)?(?:global::)?([\w.]+)", get_text(node)):
        alias, module = match.groups()
        outer, _, name = module.rpartition(".")
        yield (outer, name, alias) if alias else (module, "*", "")
        if get_text(node).startswith("global"):
            yield GLOBAL_IMPORT, "", ""


LANGUAGE = Language(
    family="csharp",
    grammar="c_sharp",
    queries=(get_query_path(__file__),),
    rewrite_on_error=remove_conditional_directives,
    parse_import=_parse_import,
    resolve_module=lambda module, importer, file_tree: file_tree.list_package(module),
    get_project_directory=lambda path: get_directory(path).removesuffix("Properties").rstrip("/"),
    package_scope="name",
    global_class_kinds=("class", "type"),  # The project file, which is not read, may import their namespace.
    imports_whole_files=True,
    super_names=("super", "base"),
    has_implicit_self=True,
    has_capitalized_members=True,
    base_constructor_names=("base",),
    list_name_variants=lambda definition: re.findall(r"(\w+)Attribute$", definition.name),
    has_overloads=True,
    has_open_classes=True,
    partial_modifier="partial ",
)
