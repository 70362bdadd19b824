"""The import aliases that apply below a directory: tsconfig `paths`, package `imports`, import maps and bundlers."""

import re
from collections.abc import Iterable, Iterator
from posixpath import join, normpath
from typing import Any

from afterword.code.languages.file_tree import FileTree, get_directory
from afterword.code.languages.javascript.bundlers import iter_script_aliases
from afterword.code.languages.javascript.manifests import collect_strings, parse_json, read_json, to_object

type Alias = tuple[str, str]  # A specifier pattern and a workspace path. A `*` in both stands for the same text.

_CONFIG_SCRIPT = re.compile(r"/(?:[\w-]+\.config|webpack[\w-]*|config-overrides)(?:\.[\w-]+)*\.[cm]?[jt]s$")
_CONFIG_DIRECTORIES = ("build", "config", "webpack", ".config")
_IMPORT_MAP_FILES = ("deno.json", "deno.jsonc", "import_map.json", "import-map.json", "importmap.json")
_INLINE_IMPORT_MAP = re.compile(r"""<script[^<>]*\btype=["']?importmap[^<>]*>([^<]*)""")


def list_aliases(file_tree: FileTree, directory: str) -> list[Alias]:
    """Those that the files of `directory` configure, most specific first."""
    manifest = file_tree.get_cached(read_json, join(directory, "package.json"))
    aliases = [
        *_iter_tsconfig_aliases(file_tree, directory),
        *iter_targets(to_object(manifest.get("imports")), directory),
        *_iter_import_map_aliases(file_tree, directory),
        *_iter_bundler_aliases(file_tree, directory),
    ]
    for option in ("alias", "_moduleAliases"):  # Parcel and module-alias.
        for name, target in iter_targets(to_object(manifest.get(option)), directory):
            aliases += [(name, target), (f"{name}/*", join(target, "*"))]
    return sorted(aliases, key=lambda alias: -len(alias[0].partition("*")[0]))


def apply_aliases(module: str, aliases: Iterable[Alias]) -> Iterator[str]:
    for pattern, target in aliases:
        before, star, after = pattern.partition("*")
        if module.startswith(before) and module.endswith(after) and (star or module == pattern):
            yield target.replace("*", module[len(before) : len(module) - len(after)])


def iter_targets(mapping: dict[str, Any], directory: str) -> Iterator[Alias]:
    """A value of `mapping` is a path, or a list or an object of conditions whose paths are all tried."""
    for pattern, value in mapping.items():
        yield from ((pattern, join(directory, target.lstrip("/"))) for target in collect_strings(value))


def _iter_tsconfig_aliases(file_tree: FileTree, directory: str) -> Iterator[Alias]:
    for name in ("tsconfig.json", "tsconfig.app.json", "jsconfig.json"):
        base, paths_directory, paths = _read_tsconfig(file_tree, join(directory, name))
        yield from iter_targets(paths, paths_directory if base is None else base)
        if base is not None:
            yield "*", join(base, "*")


def _read_tsconfig(file_tree: FileTree, path: str) -> tuple[str | None, str, dict[str, Any]]:
    """The `baseUrl`, the directory of the file that sets `paths`, and `paths`, following `extends`."""
    base, paths_directory, paths = None, "", None
    chain = [path]
    for path in chain:
        config = file_tree.get_cached(read_json, path)
        options = to_object(config.get("compilerOptions"))
        if base is None and isinstance(options.get("baseUrl"), str):
            base = join(get_directory(path), options["baseUrl"])
        if paths is None and isinstance(options.get("paths"), dict):
            paths_directory, paths = get_directory(path), options["paths"]
        for parent in collect_strings(config.get("extends")):
            parent = normpath(join(get_directory(path), parent.removesuffix(".json") + ".json"))
            if parent not in chain and not parent.startswith(("../", "/")):
                chain.append(parent)
    return base, paths_directory, paths or {}


def _iter_import_map_aliases(file_tree: FileTree, directory: str) -> Iterator[Alias]:
    paths = [path for path in file_tree.list_directory(directory) if path.rpartition("/")[2] in _IMPORT_MAP_FILES]
    linked = [target for path in paths for target in collect_strings(read_json(file_tree, path).get("importMap"))]
    paths += file_tree.find_first(*(join(directory, target) for target in linked))
    maps = [(get_directory(path), read_json(file_tree, path)) for path in paths]
    for path in file_tree.find_first(join(directory, "index.html")):
        maps += [(directory, parse_json(text)) for text in _INLINE_IMPORT_MAP.findall(file_tree.read_file(path) or "")]
    for base, import_map in maps:
        for name, target in iter_targets(to_object(import_map.get("imports")), base):
            yield (f"{name}*", f"{target}*") if name.endswith("/") else (name, target)


def _iter_bundler_aliases(file_tree: FileTree, directory: str) -> Iterator[Alias]:
    for name in (".babelrc", ".babelrc.js", ".babelrc.json"):  # The first is not indexed, so it is in no listing.
        aliases = iter_script_aliases(name, file_tree.read_file(join(directory, name)) or "")
        yield from ((pattern, join(directory, target)) for pattern, target in aliases)
    for subdirectory in (directory, *(join(directory, name) for name in _CONFIG_DIRECTORIES)):
        for path in file_tree.list_directory(subdirectory):
            if _CONFIG_SCRIPT.search(f"/{path}"):
                for pattern, target in iter_script_aliases(path.rpartition("/")[2], file_tree.read_file(path) or ""):
                    # A script in a subdirectory names paths from there, or from the project through a helper.
                    yield from ((pattern, join(base, target)) for base in dict.fromkeys([subdirectory, directory]))
