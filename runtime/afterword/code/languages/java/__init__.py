"""Java. A package consists of the files that declare it."""

import re
from collections.abc import Iterator

from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import COMMON_NODE_TYPES, Node, get_text
from afterword.code.model import Definition


def _parse_import(node: Node) -> Iterator[tuple[str, str, str]]:
    if match := re.match(r"import\s+(?:static\s+)?([\w$.]+)\.([\w$]+|\*)(?:\s+as\s+(\w+))?", get_text(node)):
        module, name, alias = match.groups()
        yield module, name, "" if name == "*" else alias or name


def _list_accessor_names(definition: Definition) -> list[str]:
    """An annotation processor or the Kotlin compiler may generate them for a field."""
    name = definition.name.rpartition(".")[2]
    return [prefix + name[:1].upper() + name[1:] for prefix in ("get", "set", "is") if definition.kind == "variable"]


def _describe_implicit_use(definition: Definition, line: str) -> str:
    accessor = re.search(r"\.(?:get|set|is)([A-Z])(\w*)$", definition.name)
    if not accessor or definition.kind != "method" or re.search(r"\b(?:private|static)\b", definition.signature):
        return ""
    return f"Kotlin, a template or a serializer can use it as the property {accessor[1].lower()}{accessor[2]}"


LANGUAGE = Language(
    family="java",
    grammar="java",
    queries=(get_query_path(__file__),),
    directory_module_suffixes=(".java",),
    node_types=COMMON_NODE_TYPES.extend(keys={"switch_label"}),
    parse_import=_parse_import,
    resolve_module=lambda module, importer, file_tree: file_tree.list_package(module),
    package_scope="name",
    has_explicit_imports=True,
    has_static_modules=True,
    has_implicit_self=True,
    has_separate_namespaces=True,
    list_name_variants=_list_accessor_names,
    describe_implicit_use=_describe_implicit_use,
    has_overloads=True,
    has_out_of_line_methods=False,
    has_implicit_root_class=True,
    checks_arguments=True,
    is_standard_module=lambda module: module.partition(".")[0] in ("java", "javax"),
    is_builtin=lambda name: name[:1].isupper(),  # The classes of `java.lang`.
    hides_library_fields=True,
)
