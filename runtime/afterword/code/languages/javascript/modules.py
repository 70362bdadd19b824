"""Resolves an import specifier to a file: by relative path, by an alias, or through a package of the workspace."""

import re
from collections.abc import Iterable
from posixpath import join
from typing import Any

from afterword.code.languages.file_tree import FileTree, get_directory, iter_parent_directories
from afterword.code.languages.javascript.aliases import Alias, apply_aliases, iter_targets, list_aliases
from afterword.code.languages.javascript.manifests import collect_strings, read_json

_EXTENSIONS = (".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".d.ts", ".vue", ".svelte")
_BUILD_DIRECTORY = re.compile(r"(?<![^/])(?:dist|lib|build|out)(?:/(?:esm|cjs|types))?/")
_MAX_SEARCHED_PACKAGES = 100


def resolve_module(module: str, importer: str, file_tree: FileTree) -> list[str]:
    if module.startswith("."):
        return _resolve_file(join(get_directory(importer), module), file_tree)
    for parent in iter_parent_directories(importer):
        stems = [*apply_aliases(module, file_tree.get_cached(list_aliases, parent))]
        if results := _resolve_first(_add_sources(stems) if module.startswith("#") else stems, file_tree):
            return results
    parts = module.split("/")
    name_length = 2 if module.startswith("@") else 1
    directory = file_tree.get_cached(_find_packages).get("/".join(parts[:name_length]))
    if directory is None:
        return []
    subpath, manifest = "/".join(parts[name_length:]), _read_manifest(file_tree, directory)
    entries = [*apply_aliases(f"./{subpath}".rstrip("/"), _list_exports(manifest, directory))]
    fields = [manifest.get(key) for key in ("source", "module", "main", "types") if not subpath]
    entries += [join(directory, entry) for entry in collect_strings(fields)]
    return _resolve_first(
        [*_add_sources(entries), join(directory, "src", subpath), join(directory, subpath)], file_tree
    )


def list_module_aliases(path: str, file_tree: FileTree) -> list[str]:
    """The specifiers that may name `path` without its file name: packages, their exports, and exact aliases."""
    directories, names = [*iter_parent_directories(path)], []
    for directory in directories:
        manifest = _read_manifest(file_tree, directory)
        names += [*collect_strings(manifest.get("name")), *(name for name, _ in _list_exports(manifest, directory))]
    # A package may have an alias for a file outside its directory.
    directories += map(get_directory, file_tree.find_by_suffix("package.json")[:_MAX_SEARCHED_PACKAGES])
    for directory in dict.fromkeys(directories):
        aliases = (alias for alias in file_tree.get_cached(list_aliases, directory) if "*" not in alias[0])
        names += [name for name, target in aliases if path in _resolve_first(_add_sources([target]), file_tree)]
    return [name for name in names if name != "."]


def _list_exports(manifest: dict[str, Any], directory: str) -> list[Alias]:
    exports = manifest.get("exports")
    has_subpaths = isinstance(exports, dict) and any(key.startswith(".") for key in exports)
    aliases = iter_targets(exports if has_subpaths and exports else {".": exports}, directory)
    return sorted(aliases, key=lambda alias: -len(alias[0].partition("*")[0]))


def _add_sources(stems: list[str]) -> list[str]:
    """An entry point usually names build output, which is not indexed, so its source is tried too."""
    matches = (match for stem in stems for match in _BUILD_DIRECTORY.finditer(stem))
    return [*stems, *(f"{match.string[: match.start()]}src/{match.string[match.end() :]}" for match in matches)]


def _resolve_first(stems: Iterable[str], file_tree: FileTree) -> list[str]:
    return next((results for stem in stems if (results := _resolve_file(stem, file_tree))), [])


def _resolve_file(stem: str, file_tree: FileTree) -> list[str]:
    """A TypeScript import may name the `.js` file that its source compiles to."""
    base_name = re.sub(r"(\.d\.ts|\.[cm]?jsx?)$", "", stem.rstrip("/") or ".")
    candidates = [
        *([stem] if "." in stem.rpartition("/")[2] else []),
        *(base_name + extension for extension in _EXTENSIONS),
        *(f"{base_name}/index{extension}" for extension in _EXTENSIONS),
    ]
    return file_tree.find_first(*candidates)


def _read_manifest(file_tree: FileTree, directory: str) -> dict[str, Any]:
    deno_paths = file_tree.find_first(join(directory, "deno.json"), join(directory, "deno.jsonc"))
    manifests = (file_tree.get_cached(read_json, path) for path in (join(directory, "package.json"), *deno_paths))
    return next(filter(None, manifests), {})


def _find_packages(file_tree: FileTree) -> dict[str, str]:
    """The directory of each package of a monorepo, by name."""
    scripts = (
        paths[0] for paths in file_tree.paths_by_directory.values() if any(path.endswith(_EXTENSIONS) for path in paths)
    )
    directories = sorted(
        {directory for path in scripts for directory in iter_parent_directories(path) if directory.count("/") < 4},
        reverse=True,
    )
    names = {directory: _read_manifest(file_tree, directory).get("name") for directory in directories}
    return {name: directory for directory, name in names.items() if isinstance(name, str)}
