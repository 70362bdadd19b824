"""Rust. Modules are located by the conventional layout of a crate."""

import re
from collections.abc import Iterator
from posixpath import join, normpath

from afterword.code.languages.file_tree import FileTree, get_directory, iter_parent_directories
from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import Node, get_field_text, get_text


def _parse_import(node: Node) -> Iterator[tuple[str, str, str]]:
    if node.type == "mod_item":
        yield f"self::{get_field_text(node, 'name')}", "", get_field_text(node, "name")
        return
    pending = [("", node.child_by_field_name("argument"))]
    for prefix, part in pending:
        if part is None or part.is_extra:
            continue
        if part.type == "scoped_use_list":
            pending.append((f"{prefix}{get_field_text(part, 'path')}::", part.child_by_field_name("list")))
        elif part.type == "use_list":
            pending += [(prefix, child) for child in part.named_children]
        else:
            alias = get_field_text(part, "alias")
            path = (prefix + (get_field_text(part, "path") if alias else get_text(part))).removesuffix("::self")
            module, _, name = _rebase_on_file(path, node).rpartition("::")
            yield (module, name, "" if name == "*" else alias or name) if module else (name, "", alias or name)


def _rebase_on_file(path: str, node: Node) -> str:
    """Rewrites `path` relative to the file. Inside `mod tests { … }`, `super` means the file itself."""
    container = node.parent if path.startswith("super::") else None
    while container and path.startswith("super::"):
        if container.type == "mod_item":
            path = path.removeprefix("super::")
            path = path if path.startswith("super::") else f"self::{path}"
        container = container.parent
    return path


def _resolve_module(module: str, importer: str, file_tree: FileTree) -> list[str]:
    own_module = re.sub(r"(^|/)(mod|lib|main)\.rs$|\.rs$", "", importer)
    first, *rest = module.split("::")
    if first == "crate":
        roots = (
            directory
            for directory in iter_parent_directories(importer)
            if file_tree.find_first(*_list_crate_roots(directory))
        )
        start = next(roots, get_directory(importer))
    elif first in ("self", "super"):
        start = own_module if first == "self" else get_directory(own_module)
    elif crates := [
        path for name in (first, first.replace("_", "-")) for path in file_tree.find_by_suffix(f"{name}/src/lib.rs")
    ]:
        start = get_directory(crates[0])
    else:
        start = join(own_module, first)
    if module == "self":
        return [importer]
    stem = normpath(join(start, *(".." if part == "super" else part for part in rest)))
    return file_tree.find_first(f"{stem}.rs", join(stem, "mod.rs"), *_list_crate_roots(stem))


def _list_crate_roots(directory: str) -> list[str]:
    return [join(directory, "lib.rs"), join(directory, "main.rs")]


LANGUAGE = Language(
    family="rust",
    grammar="rust",
    queries=(get_query_path(__file__),),
    index_files=("mod.rs", "lib.rs"),
    directory_module_suffixes=("/mod.rs",),
    parse_import=_parse_import,
    resolve_module=_resolve_module,
    relative_module_keys=(".", "crate", "super"),
    imports_submodules=True,
    paths_start_with_module=True,
    self_names=("this", "self", "Self"),
    has_variable_shadowing=True,
    own_class_names=("Self",),
    has_impl_blocks=True,
    has_callable_fields=False,
    has_strict_type_paths=True,
    is_standard_module=lambda module: module.partition("::")[0] in ("std", "core", "alloc"),
    macro_modifier="macro_rules!",
)
