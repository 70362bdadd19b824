"""Scala. It shares Java's packages."""

import re
from collections.abc import Iterator

from afterword.code.languages import java
from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import COMMON_NODE_TYPES, Node, get_text

_IMPORT_CLAUSE = re.compile(r"(?<![\w.])([\w.]+)\.(?:\{([^}]*)\}|([\w*]+(?: as \w+)?))")


def _parse_import(node: Node) -> Iterator[tuple[str, str, str]]:
    for module, selectors, selector in _IMPORT_CLAUSE.findall(get_text(node)):
        for words in filter(None, (part.replace("=>", " ").split() for part in (selectors or selector).split(","))):
            if words[0] in ("_", "*", "given"):
                yield module, "*", ""
            elif words[-1] != "_":  # `Name => _` hides the name.
                yield module, words[0], words[-1]


LANGUAGE = Language(
    family=java.LANGUAGE.family,
    grammar="scala",
    queries=(get_query_path(__file__),),
    node_types=COMMON_NODE_TYPES.extend(
        members={"stable_type_identifier", "stable_identifier"},
        wrappers={"generic_function", "generic_type"},
        steps={"instance_expression": "call"},
    ),
    directory_module_suffixes=(".scala",),
    parse_import=_parse_import,
    resolve_module=java.LANGUAGE.resolve_module,
    package_scope="name",
    global_class_kinds=("class", "type"),  # Chained package clauses make enclosing packages visible.
    has_implicit_self=True,
    has_overloads=True,
    has_open_classes=True,  # A class and its companion object are one symbol.
    mixins_override_base=True,
    has_extension_functions=True,
    hides_library_fields=True,
)
