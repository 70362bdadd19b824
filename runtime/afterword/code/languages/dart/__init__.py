"""Dart. Its grammar's maintainers publish no wheel, so `scanner` reads declarations and calls from tokens."""

import re
from posixpath import join

from afterword.code.languages.dart.scanner import read_outline
from afterword.code.languages.file_tree import FileTree, find_nearest, get_directory, iter_parent_directories
from afterword.code.languages.language import Language


def _resolve_module(module: str, importer: str, file_tree: FileTree) -> list[str]:
    if not module.startswith("package:"):
        return file_tree.find_first(join(get_directory(importer), module))
    package, _, path = module.removeprefix("package:").partition("/")
    candidates = file_tree.find_by_suffix(f"lib/{path}")
    return find_nearest([each for each in candidates if _find_package_name(file_tree, each) in (package, "")], importer)


def _find_package_name(file_tree: FileTree, path: str) -> str:
    names = (file_tree.get_cached(_read_package_name, directory) for directory in iter_parent_directories(path))
    return next(filter(None, names), "")


def _read_package_name(file_tree: FileTree, directory: str) -> str:
    match = re.search(r"""(?m)^name: *["']?(\w+)""", file_tree.read_file(join(directory, "pubspec.yaml")) or "")
    return match[1] if match else ""


LANGUAGE = Language(
    family="dart",
    read_outline=read_outline,
    resolve_module=_resolve_module,
    global_class_kinds=("class", "type"),
    imports_whole_files=True,
    has_first_class_modules=False,
    has_implicit_self=True,
    mixins_override_base=True,
)
