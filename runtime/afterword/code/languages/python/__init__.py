"""Python, with pytest's fixtures."""

import builtins
import re
from collections import abc
from collections.abc import Iterator
from posixpath import join
from sys import stdlib_module_names

from afterword.code.languages.file_tree import FileTree, find_nearest, get_directory
from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import Node, get_field_text, get_text, split_to_set


def _parse_import(node: Node) -> Iterator[tuple[str, str, str]]:
    module = get_field_text(node, "module_name")
    name_nodes = node.children_by_field_name("name")
    if module and not name_nodes:
        yield module, "*", ""
    for child in name_nodes:
        alias = get_field_text(child, "alias")
        name = get_field_text(child, "name") if alias else get_text(child)
        if module:
            yield module, name, alias or name
        elif alias or "." not in name:
            yield name, "", alias or name
        else:
            top = name.partition(".")[0]
            yield name, "", ""
            yield top, "", top


def _resolve_module(module: str, importer: str, file_tree: FileTree) -> list[str]:
    """A package with no `__init__.py` is returned as its directory with a trailing slash."""
    stem = module.lstrip(".").replace(".", "/")
    if dots := len(module) - len(module.lstrip(".")):
        for _ in range(dots):
            importer = get_directory(importer)
        stem = join(importer, stem) if stem else importer
        candidates = _list_module_paths(stem) if module.strip(".") else [join(stem, "__init__.py")]
        return file_tree.find_first(*candidates) or [stem + "/"]

    if matches := _resolve_in_source_roots(stem, importer, file_tree):
        return matches
    # The workspace may be the package itself, whose name is then not part of any path.
    inner = stem.partition("/")[2]
    is_inside = inner and "__init__.py" in file_tree.paths and stem.partition("/")[0] not in stdlib_module_names
    return file_tree.find_first(*_list_module_paths(inner)) if is_inside else []


def _resolve_in_source_roots(stem: str, importer: str, file_tree: FileTree) -> list[str]:
    """A source root is a directory that is not itself a package, such as `src/`, `api/` or `tests/`."""
    is_stdlib = stem.partition("/")[0] in stdlib_module_names

    def is_root(root: str, is_distinctive: bool) -> bool:
        if is_stdlib:
            return root in ("", get_directory(importer) + "/") and root + "__init__.py" not in file_tree.paths
        if root and root + "__init__.py" in file_tree.paths:
            return "/" in stem and importer.startswith(root)  # A test runner puts it on sys.path anyway.
        # Outside these roots, `cache/redis.py` is probably not the target of `import redis`.
        return is_distinctive or importer.startswith(root) or root.split("/")[-2] in ("src", "lib")

    for candidate in _list_module_paths(stem):
        matches = [
            path
            for path in file_tree.find_by_suffix(candidate)
            if is_root(path.removesuffix(candidate), "/" in candidate)
        ]
        if matches := [path for path in matches if path != importer]:
            return find_nearest(matches, importer)
    if is_stdlib:
        return []
    roots = {
        directory[:position]
        for directory, paths in file_tree.paths_by_directory.items()
        if (position := f"/{directory}/".find(f"/{stem}/")) >= 0 and any(path.endswith(".py") for path in paths)
    }
    return find_nearest([f"{root}{stem}/" for root in roots if is_root(root, "/" in stem)], importer)


def _list_module_paths(stem: str) -> list[str]:
    return [f"{stem}/__init__.py", f"{stem}.py", f"{stem}/__init__.pyi", f"{stem}.pyi"]


def _resolve_submodule(parent_path: str, name: str, file_tree: FileTree) -> list[str]:
    if not parent_path.endswith(("/", "__init__.py", "__init__.pyi")):
        return []
    stem = join(get_directory(parent_path), name).lstrip("/")
    if paths := file_tree.find_first(f"{stem}/__init__.py", f"{stem}.py", f"{stem}.pyi"):
        return paths
    return [f"{stem}/"] if any(f"{path}/".startswith(f"{stem}/") for path in file_tree.paths_by_directory) else []


def _extract_docstring(body: Node | None) -> str:
    first = body.child(0) if body and body.child_count else None
    if first and first.type == "expression_statement":
        first = first.child(0)
    match = re.search(r"\S.*", get_text(first.child(1))) if first and first.type == "string" else None
    return match[0].rstrip().removesuffix('"""') if match else ""


def _close_docstring(source: bytes) -> bytes:
    """Closes an unterminated docstring: the first whose apparent closing quotes are followed directly by text."""
    quotes = [match.end() for match in re.finditer(b'"""', source)]
    if len(quotes) % 2 == 0:
        return source
    pairs = zip(quotes[::2], quotes[1::2], strict=False)
    start = next((start for start, end in pairs if source[end : end + 1].isalnum()), quotes[-1])
    rest, newline, below = source[start:].partition(b"\n")
    return source[:start] + rest + b' """' + newline + below


def _lacks_member(type_name: str, member: str) -> bool:
    builtin_type = getattr(builtins, type_name, None) or getattr(abc, type_name, None)
    return isinstance(builtin_type, type) and not hasattr(builtin_type, member)


LANGUAGE = Language(
    family="python",
    grammar="python",
    queries=(get_query_path(__file__),),
    rewrite_on_error=_close_docstring,
    line_comment="#",
    unfinished_header=(
        rb"\s*(?:@\s*$|(?:async|def|class|if|elif|for|while|with)\b[^:]*$|from\b(?!.*import\s+\S)|import\s*$)"
    ),
    extract_docstring=_extract_docstring,
    evaluates_defaults_outside=True,
    has_blank_identifier=False,
    declaration_suffixes=(".pyi",),
    prints_innermost_frame_last=True,
    parse_import=_parse_import,
    resolve_module=_resolve_module,
    resolve_submodule=_resolve_submodule,
    private_prefixes=("_",),
    has_explicit_imports=True,
    imports_submodules=True,
    reserves_this=False,
    has_explicit_self=True,
    has_class_body_scope=True,
    fixture_file="conftest.py",
    constructor="__init__",
    has_constructor_delegation=False,
    has_out_of_line_methods=False,
    has_multiple_inheritance=True,
    checks_arguments=True,
    has_keyword_only_marker=True,
    transparent_decorators=split_to_set("""
        property cached_property classproperty get set setter deleter staticmethod classmethod abstractmethod overload
        override final
    """),
    is_standard_module=lambda module: module.partition(".")[0] in stdlib_module_names,
    is_builtin=lambda name: hasattr(builtins, name),
    lacks_member=_lacks_member,
    iterates_mapping_keys=True,
    abstract_collections=abc.__all__,
    collection_methods=("__iter__", "__getitem__"),
)
