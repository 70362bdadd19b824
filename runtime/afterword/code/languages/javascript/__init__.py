"""JavaScript, and the import syntax that TypeScript shares: ES modules and CommonJS."""

import re
from collections.abc import Iterator

from afterword.code.languages.javascript import modules
from afterword.code.languages.javascript.standard_library import GLOBAL_NAMES, NODE_MODULES
from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import Node, get_field_text, get_first_field, get_text, get_unquoted_text
from afterword.code.model import Definition

ECMASCRIPT_QUERY = get_query_path(__file__, "ecmascript.scm")
JSX_QUERY = get_query_path(__file__, "jsx.scm")
# The directories and file names that file-based routers and test or story runners collect.
_ROUTE_FILE = re.compile(
    r"(?:^|/)(?:(?:pages|routes|functions|migrations)/|(?:\+\w+|route|page|layout|middleware|hooks|gatsby-\w+)\.[^/]*$)"
    r"|\.(?:astro|(?:stories|config)\.\w+)$"
)


def _parse_import(node: Node) -> Iterator[tuple[str, str, str]]:
    if node.type == "call_expression":
        yield from _parse_require(node)
        return
    if node.type == "variable_declarator":  # A lazy loader, as in `Row = lazy(() => import("./Row"))`.
        if specifier := re.search(r"""import\([^"']*["']([^"']+)""", get_text(node)):
            yield specifier[1], "default", get_field_text(node, "name")
        return
    module = get_unquoted_text(node.child_by_field_name("source"))
    results = []
    pending = node.named_children
    for child in pending:
        if child.type in ("import_clause", "named_imports", "export_clause"):
            pending += child.named_children
        elif child.type in ("import_specifier", "export_specifier"):
            results.append((module, get_field_text(child, "name"), get_text(get_first_field(child, "alias", "name"))))
        elif child.type in ("namespace_import", "namespace_export"):
            results.append((module, "", get_text(child.children[-1])))
        elif child.type == "import_require_clause":
            results.append((get_unquoted_text(child.child_by_field_name("source")), "", get_text(child.children[0])))
        elif child.type == "identifier":
            results.append((module, "default", get_text(child)))
    yield from results or [(module, "*" if any(child.type == "*" for child in node.children) else "", "")]


def _parse_require(call: Node) -> Iterator[tuple[str, str, str]]:
    arguments = call.child_by_field_name("arguments")
    if not arguments or [child.type for child in arguments.named_children[:1]] != ["string"]:
        return
    module, name, container = get_unquoted_text(arguments.named_children[0]), "", call.parent
    if container and container.type in ("await_expression", "member_expression"):
        name, container = get_field_text(container, "property"), container.parent
    target = container.child_by_field_name("name") if container and container.type == "variable_declarator" else None
    if target and target.type == "object_pattern" and not name:
        for part in target.named_children:
            if get_text(local := get_first_field(part, "value") or part).isidentifier():
                yield module, get_text(get_first_field(part, "key") or part), get_text(local)
    elif (
        container
        and container.type == "assignment_expression"
        and get_field_text(container, "left") == "module.exports"
    ):
        yield module, "*", ""
    else:
        yield module, name, get_text(target) if target and target.type == "identifier" else ""


def _list_tag_names(definition: Definition) -> list[str]:
    """A template may write the component `FareTable` as `fare-table`, and the directive `vFocus` as `v-focus`."""
    tag = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", definition.name).lower()
    return [tag] if "-" in tag and re.fullmatch(r"v?[A-Z]\w*", definition.name) else []


def _describe_implicit_use(definition: Definition, line: str) -> str:
    is_route_export = line.lstrip().startswith(("export ", "exports.")) and _ROUTE_FILE.search(definition.path)
    return "a framework may load the exports of its file by that file's path" * bool(is_route_export)


LANGUAGE = Language(
    family="javascript",
    grammar="javascript",
    queries=(ECMASCRIPT_QUERY, get_query_path(__file__), JSX_QUERY),
    parse_import=_parse_import,
    resolve_module=modules.resolve_module,
    list_module_aliases=modules.list_module_aliases,
    has_explicit_imports=True,
    has_default_exports=True,
    has_global_scripts=True,
    constructor="constructor",
    has_structural_types=True,
    functions_are_objects=True,
    is_standard_module=lambda module: module.startswith("node:") or module.partition("/")[0] in NODE_MODULES,
    list_name_variants=_list_tag_names,
    describe_implicit_use=_describe_implicit_use,
    is_builtin=GLOBAL_NAMES.__contains__,
)
