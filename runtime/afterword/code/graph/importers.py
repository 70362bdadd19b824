"""Finds the imports of a file, module or symbol."""

from afterword.code.graph.files import File
from afterword.code.graph.mentions import find_mentions
from afterword.code.graph.module_names import get_file_module_key, get_module_name
from afterword.code.graph.resolver import Resolver
from afterword.code.graph.symbols import find_definitions
from afterword.code.graph.values import Module, get_defining_scope, refers_to
from afterword.code.languages import get_family
from afterword.code.model import Definition, Importer
from afterword.code.parsing.facts import IMPORTS, ImportFact, get_module_key
from afterword.errors import NotFound


def find_importers(resolver: Resolver, path_or_symbol: str) -> set[Importer]:
    source = resolver.files.source
    if source.get_facts(path_or_symbol) is not None:
        return _find_file_importers(resolver, path_or_symbol)
    try:
        definitions = find_definitions(resolver, path_or_symbol)
        if all(definition.kind == "key" for definition in definitions):  # A module may be named like a key.
            raise NotFound(path_or_symbol, [])
        return set().union(*(_find_symbol_importers(resolver, definition) for definition in definitions))
    except NotFound:
        suffix = f".{path_or_symbol.replace('::', '.')}"
        if not (paths := [path for path in source.list_paths() if f".{get_module_name(path)}".endswith(suffix)]):
            raise
        return set().union(*(_find_file_importers(resolver, path) for path in paths))


def find_unresolved_importers(resolver: Resolver, path: str) -> list[Importer]:
    """The imports that end in the module name of `path` and resolve to no file. An unknown alias may lead there."""
    key = get_file_module_key(path)
    return [
        Importer(file.path, fact.line)
        for file in resolver.files.iter_files(IMPORTS + key, get_family(path))
        for fact in file.facts.imports
        if get_module_key(fact.module) == key and not file.language.is_standard_module(fact.module)
        if not resolver.files.resolve_module(file, fact.module)
    ]


def resolve_import_paths(resolver: Resolver, file: File, fact: ImportFact) -> list[str]:
    """The workspace files that the import `fact` of `file` loads."""
    has_packages = file.language.package_scope == "name"
    # A name from a package is in one of its files, which the loop below finds.
    paths = [] if has_packages and fact.name not in ("", "*") else [*resolver.files.resolve_module(file, fact.module)]
    if fact.name and (has_packages or file.language.imports_submodules):
        for value in resolver.names.resolve_import(file, fact):
            if isinstance(value, Module):
                paths += value.paths
            elif has_packages and (scope := get_defining_scope(value)):
                paths.append(scope.file.path)
    return [path for path in paths if not path.endswith("/")]


def _find_file_importers(resolver: Resolver, path: str) -> set[Importer]:
    files = resolver.files
    if not (target := files.get_file(path)):
        return set()
    language, directory = target.language, path.rpartition("/")[0]
    file_key, stem_key = get_file_module_key(path), get_module_key(path.rpartition(".")[0])
    keys = {file_key, stem_key, *map(get_module_key, language.list_module_aliases(path, files.file_tree))}
    if language.package_scope:
        keys |= {get_module_key(directory), get_module_key(target.facts.package)}
    if language.package_scope == "name":
        keys.update(definition.name for definition in target.facts.definitions)
    paths = {other for key in keys for other in files.find_paths(IMPORTS + key)}
    for key in language.relative_module_keys if file_key != stem_key else ():  # The file represents its directory.
        keys.add(key)
        paths.update(other for other in files.find_paths(IMPORTS + key) if other.startswith(directory))
    return {
        Importer(file.path, fact.line)
        for file in map(files.get_file, paths - {path})
        if file and file.language.family == language.family
        for fact in file.facts.imports
        if keys & {fact.name, fact.local, get_module_key(fact.module)}
        and path in resolve_import_paths(resolver, file, fact)
    }


def _find_symbol_importers(resolver: Resolver, definition: Definition) -> set[Importer]:
    target = resolver.files.get_file(definition.path)
    if not target or target.language.imports_whole_files:
        return _find_file_importers(resolver, definition.path)
    return {
        Importer(path, fact.line)
        for path, name in find_mentions(resolver.files, IMPORTS, target.language.family, definition.name, target)
        if (file := resolver.files.get_file(path))
        for fact in file.facts.imports
        if name in (fact.name, fact.local)
        for value in resolver.expand_variables(resolver.names.resolve_import(file, fact))
        if refers_to(value, definition)
    }
