"""Finds the definitions of a symbol as a user writes it."""

import re
from itertools import islice

from afterword.code.graph.files import FileCache
from afterword.code.graph.module_names import get_module_name
from afterword.code.graph.resolver import Resolver
from afterword.code.graph.values import ClassValue, External, Value, Variable, get_symbol, refers_to
from afterword.code.languages import get_family, get_language
from afterword.code.model import Definition
from afterword.code.parsing.facts import WORDS, get_last_name, is_test_path, split_symbol
from afterword.errors import NotFound

_SEPARATOR = re.compile(r"::|(?<=\w)(?:->|[#\\])(?=\w)")  # As in C++, PHP and Ruby's documentation.
_POSITION = re.compile(r"(\d{1,9}):(.+)")
_KIND_ORDER = ["class", "function", "type", "method", "module", "constant", "variable", "key", "heading"]
_MAX_KEYS_WITH_CODE = 3  # Every locale file may have a key that is named like a function.


def find_definitions(resolver: Resolver, symbol: str) -> list[Definition]:
    """Raises NotFound, with similar names, if `symbol` has no definition."""
    path, name = split_symbol(symbol.strip().removesuffix("()"))
    if path and (position := _POSITION.fullmatch(name)):
        return _find_at_position(resolver, path.removeprefix("./"), int(position[1]), position[2])
    name = _SEPARATOR.sub(".", name)
    path, name = (path.removeprefix("./"), name) if path else ("", name.removeprefix("crate.").removeprefix("\\"))
    results = _find_by_suffix(resolver.files, name)
    if path:
        results = [d for d in results if d.path == path] or [d for d in results if d.path.endswith(f"/{path}")]
        results = [d for d in results if d.name == name] or results
    keys, results = [d for d in results if d.kind == "key"], [d for d in results if d.kind != "key"]
    results = results or _find_qualified(resolver, path, name) or _find_undeclared(resolver, path, name)
    results = list(dict.fromkeys([*results, *(keys[:_MAX_KEYS_WITH_CODE] if results else keys)]))
    if not results and not path and "::" in symbol and resolver.files.get_file(symbol.partition("::")[0]):
        return find_definitions(resolver, f"./{symbol}")  # A file at the root with no extension, such as `Rakefile`.
    if not results:
        raise NotFound(symbol, _suggest_names(resolver.files, name))
    return sorted(
        results,
        key=lambda d: (
            is_test_path(d.path),
            d.kind == "heading",
            d.kind == "key",
            d.name != name,
            _KIND_ORDER.index(d.kind),
            bool((language := get_language(d.path)) and d.path.endswith(language.declaration_suffixes)),
        ),
    )


def _find_by_suffix(files: FileCache, name: str) -> list[Definition]:
    return [d for d in files.find_definitions(get_last_name(name)) if f".{d.name}".endswith(f".{name}")]


def _find_qualified(resolver: Resolver, path: str, name: str) -> list[Definition]:
    """Resolves `module.name`, `package.name` and `Subclass.inherited`."""
    files, (qualifier, _, last_name) = resolver.files, name.rpartition(".")
    if not qualifier or not (candidates := files.find_definitions(last_name)):
        return []
    results = [d for d in candidates if not path and f".{get_module_name(d.path)}.{d.name}".endswith(f".{name}")]
    if not path and not results:
        for dot in re.finditer(r"\.", name):
            package_paths = set(files.file_tree.list_package(name[: dot.start()]))
            results += [d for d in candidates if d.path in package_paths and d.name == name[dot.end() :]]
        results += [d for d in candidates if _is_in_namespaces(files, d, name)]
    members = [
        value
        for cls in files.get_class_scopes(d for d in _find_by_suffix(files, qualifier) if path in ("", d.path))
        for value in resolver.classes.find_member(ClassValue(cls), last_name, True)
    ]
    return results or [d for d in candidates if any(refers_to(value, d) for value in members)]


def _find_undeclared(resolver: Resolver, path: str, name: str) -> list[Definition]:
    """Names that have no definition of their own: fields that only methods assign, and import aliases."""
    files, last_name, results = resolver.files, get_last_name(name), []
    paths = [other for other in files.find_paths(WORDS + last_name) if not path or f"/{other}".endswith(f"/{path}")]
    for file in filter(None, map(files.get_file, paths if last_name.isidentifier() else ())):
        for cls in resolver.classes.get_field_assignments(file, last_name):
            if f".{cls.name}.{last_name}".endswith(f".{name}"):
                results += _list_definitions(resolver, [Variable(cls, last_name, is_member=True)])
        for fact in file.facts.imports:
            if fact.local == name != fact.name and fact.name:
                results += _list_definitions(resolver, resolver.names.resolve_import(file, fact))
    return list(dict.fromkeys(results))


def _find_at_position(resolver: Resolver, path: str, line: int, name: str) -> list[Definition]:
    """What `name` means on `line`. If that is unknown, every definition with that name in the file's language."""
    from afterword.code.graph.use_resolver import resolve_use
    from afterword.code.parsing.uses import UseFinder

    files, values = resolver.files, list[Value]()
    candidates = [d for d in files.find_definitions(name) if get_family(d.path) == get_family(path)]
    if results := [d for d in candidates if (d.path, d.line) == (path, line)]:
        return results
    if file := files.get_file(path):
        text = (files.source.read_file(path) or "").encode(errors="replace")
        for use in islice(UseFinder(file.language, text, file.facts.repair_count).iter_uses(name, {line}), 1):
            values += resolve_use(resolver, file.find_scope(use.offset), name, use)[1]
        for fact in file.facts.imports:
            if fact.name == name and fact.line == line:
                values += resolver.names.resolve_import(file, fact)
    if results := _list_definitions(resolver, values):
        return results
    if not candidates or (values and all(isinstance(value, External) for value in values)):
        raise NotFound(name, [])
    return candidates


def _list_definitions(resolver: Resolver, values: list[Value]) -> list[Definition]:
    """The definitions that `values` are, or else those that they hold."""
    for candidates in (values, resolver.expand_variables(values)):
        symbols = dict.fromkeys(filter(None, map(get_symbol, candidates)))
        results = [
            d
            for path, name in symbols
            for d in resolver.files.find_definitions(get_last_name(name))
            if (d.path, d.name) == (path, name)
        ]
        if results := results or [d for v in candidates if isinstance(v, Variable) for d in _define_field(resolver, v)]:
            return results
    return []


def _define_field(resolver: Resolver, field: Variable) -> list[Definition]:
    """A definition at the first assignment of `field`, or an empty list if no method assigns it."""
    cls = field.scope
    lines = sorted(fact.line for fact in resolver.classes.get_field_assignments(cls.file, field.name).get(cls, ()))
    return [
        Definition(cls.file.path, line, line, f"{cls.name}.{field.name}", "variable", field.name) for line in lines[:1]
    ]


def _is_in_namespaces(files: FileCache, definition: Definition, name: str) -> bool:
    """Whether the file of `definition` opens every namespace that qualifies it in `name`."""
    language = get_language(definition.path)
    if not language or not language.list_namespaces or not name.endswith(f".{definition.name}"):
        return False
    namespaces = language.list_namespaces(files.source.read_file(definition.path) or "")
    return set(name.removesuffix(f".{definition.name}").split(".")) <= set(namespaces)


def _suggest_names(files: FileCache, name: str) -> list[str]:
    from difflib import get_close_matches

    last_name = get_last_name(name)
    if candidates := files.find_definitions(last_name):
        ranked = sorted(candidates, key=lambda d: (not f".{name}".endswith(f".{d.name}"), is_test_path(d.path)))
        return [d.symbol for d in ranked[:3]]
    tolerance = 2 + len(last_name) // 4
    names = {n.lower(): n for n in sorted(files.source.list_names()) if abs(len(n) - len(last_name)) <= tolerance}
    return [names[match] for match in get_close_matches(last_name.lower(), names, 3, 0.75)]
