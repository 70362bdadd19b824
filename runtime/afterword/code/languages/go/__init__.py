"""Go. A package is a directory, located through go.mod."""

import re
from collections.abc import Iterator
from posixpath import join

from afterword.code.languages.file_tree import FileTree, iter_parent_directories
from afterword.code.languages.language import Language, get_query_path
from afterword.code.languages.nodes import Node, get_field_text, get_unquoted_text
from afterword.code.model import Definition


def _parse_import(node: Node) -> Iterator[tuple[str, str, str]]:
    module, alias = get_unquoted_text(node.child_by_field_name("path")), get_field_text(node, "name")
    if alias == ".":
        yield module, "*", ""
    else:
        yield module, "", alias or re.sub(r"[/.]v\d+$", "", module).rpartition("/")[2]


def _resolve_module(module: str, importer: str, file_tree: FileTree) -> list[str]:
    # Trying the importer's own module first avoids a search for other go.mod files on most imports.
    own_root = next(
        (
            directory
            for directory in iter_parent_directories(importer)
            if file_tree.get_cached(_read_module_name, directory)
        ),
        None,
    )
    if own_root is None:
        directories = [
            directory
            for directory in file_tree.paths_by_directory
            if directory and f"/{module}".endswith(f"/{directory}")
        ]
        return _list_package(max(directories, key=len), file_tree) if directories and "/" in module else []
    if (paths := _resolve_in_module(own_root, module, file_tree)) or "." not in module.partition("/")[0]:
        return paths
    return next(
        (
            paths
            for root in file_tree.get_cached(_find_module_roots)
            if (paths := _resolve_in_module(root, module, file_tree))
        ),
        [],
    )


def _resolve_in_module(root: str, module: str, file_tree: FileTree) -> list[str]:
    name = file_tree.get_cached(_read_module_name, root)
    if not f"{module}/".startswith(f"{name}/"):
        return []
    return _list_package(join(root, module[len(name) + 1 :]).rstrip("/"), file_tree)


def _list_package(directory: str, file_tree: FileTree) -> list[str]:
    return [
        path for path in file_tree.list_directory(directory) if path.endswith(".go") and not path.endswith("_test.go")
    ]


def _find_module_roots(file_tree: FileTree) -> list[str]:
    directories = {
        directory for path in file_tree.paths if path.endswith(".go") for directory in iter_parent_directories(path)
    }
    return [directory for directory in sorted(directories) if file_tree.get_cached(_read_module_name, directory)]


def _read_module_name(file_tree: FileTree, directory: str) -> str:
    match = re.search(r'^module\s+"?([^\s"]+)', file_tree.read_file(join(directory, "go.mod")) or "", re.MULTILINE)
    return match[1] if match else ""


def _get_item_type(annotation: str) -> str:
    """The item type of a slice, array, map or channel."""
    match = re.fullmatch(r"(?:map)?\[[^\]]*\](.+)|(?:<-)?chan\b(?:<-)?(.+)", annotation)
    return match[1] or match[2] if match else ""


def _describe_implicit_use(definition: Definition, line: str) -> str:
    if definition.name == "init":
        return "the language's runtime uses that name"
    if definition.kind != "method" and re.search(r'`\w+:"', line):
        return "it has a struct tag, which is read by reflection"
    is_exported_method = definition.kind == "method" and definition.name.rpartition(".")[2][:1].isupper()
    return "an exported method can satisfy an interface of a library" * is_exported_method


LANGUAGE = Language(
    family="go",
    grammar="go",
    queries=(get_query_path(__file__),),
    unfinished_header=rb"func [^{]*$",
    parses_type_arguments_as_index=True,
    directory_module_suffixes=(".go",),
    describe_implicit_use=_describe_implicit_use,
    parse_import=_parse_import,
    resolve_module=_resolve_module,
    package_scope="directory",
    has_explicit_imports=True,
    has_first_class_modules=False,
    has_static_modules=True,
    imports_whole_files=True,
    imports_bind_package_name=True,
    reserves_this=False,
    declares_before_use=True,
    parameters_keep_declared_type=True,
    has_embedding=True,
    has_structural_types=True,
    has_implicit_interfaces=True,
    checks_arguments=True,
    has_multiple_results=True,
    get_item_type=_get_item_type,
    hides_library_fields=True,
)
