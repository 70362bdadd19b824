"""The module names that a file's path implies."""

from afterword.code.languages import get_language
from afterword.code.parsing.facts import get_module_key


def get_file_module_key(path: str) -> str:
    """The `get_module_key` of the imports that name the file at `path`."""
    language, (directory, _, name) = get_language(path), path.rpartition("/")
    base_name = name.removesuffix(language.compound_extension) if language else name
    stem = base_name.rpartition(".")[0] or base_name
    is_index_file = stem in ("__init__", "index") or (language and name in language.index_files)
    return get_module_key(directory if is_index_file else stem)


def get_module_name(path: str) -> str:
    """The dotted module name of `path`: `a.b` for `a/b.py`, and `a` for `a/b.go`."""
    if (language := get_language(path)) and path.endswith(language.directory_module_suffixes):
        return path.rpartition("/")[0].replace("/", ".")
    return path.rpartition(".")[0].removesuffix("/__init__").removesuffix("/index").replace("/", ".")
