"""Finds the files that may use a definition, under its own name or an alias."""

from collections.abc import Callable

from afterword.code.graph.files import File, FileCache
from afterword.code.graph.module_names import get_file_module_key
from afterword.code.parsing.facts import ALIASES, IMPORTS, WORDS, get_last_name

_MAX_NAMES = 8


def find_mentions(
    files: FileCache,
    key_prefix: str,
    family: str,
    name: str,
    defining_file: File | None,
    is_alias: Callable[[File, str], bool] = lambda file, alias: True,
) -> list[tuple[str, str]]:
    """Each (path, local name) under which `name` may be used. `key_prefix` selects the kind of use, such as CALLS.

    `defining_file` is needed only to follow a default export. `is_alias` can reject an alias that a file declares.
    """
    names, mentions = [get_last_name(name)], []
    for current in names:  # Grows with the aliases that other files can import in turn.
        paths = files.find_paths(key_prefix + current) if (key_prefix, current) != (WORDS, "default") else []
        mentions += [(path, current) for path in paths if files.get_family(path) == family]
        for file in files.iter_files(ALIASES + current, family):
            for alias in (alias for alias in file.aliases.get(current, ()) if is_alias(file, alias)):
                mentions.append((file.path, alias))
                if alias not in names and len(names) < _MAX_NAMES and _is_exported_alias(file, alias):
                    names.append(alias)
        if current == "default" and defining_file:  # An import of the whole module binds its default export.
            for file in files.iter_files(IMPORTS + get_file_module_key(defining_file.path), family):
                mentions += [(file.path, fact.local) for fact in file.facts.imports if not fact.name]
    return list(dict.fromkeys(mentions))


def _is_exported_alias(file: File, alias: str) -> bool:
    """Whether another file may use `alias`. An import alias that `file` itself calls is treated as private."""
    bindings = file.get_bindings(alias)
    if 0 in bindings or any(file.get_scope(index).is_class for index in bindings) or file.get_bindings("." + alias):
        return True
    return (0, alias) in file.imports and alias not in file.facts.calls and not file.language.package_scope
