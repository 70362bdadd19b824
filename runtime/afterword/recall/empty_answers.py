"""Checks an empty answer against a text search, because "no callers" is read as "safe to delete"."""

import re
from collections.abc import Container

from afterword.code.graph.module_names import get_file_module_key
from afterword.code.languages import get_family, get_language
from afterword.code.model import Definition
from afterword.code.parsing.facts import get_last_name, split_symbol
from afterword.errors import NotFound
from afterword.project import Project
from afterword.recall.text_search import TextMatches, search_case_variants, search_paths, search_text

_MAX_LISTED = 8
USE_KINDS = ("callers", "references", "impact")  # Any use of the name contradicts an empty answer to these.
_SEARCHED_KINDS = (*USE_KINDS, "subclasses", "importers")


def check_empty_answer(project: Project, kind: str, subject: str) -> list[str]:
    """Sentences on where `subject` still occurs, or may be used from. Empty if the empty answer to `kind` stands."""
    if kind not in _SEARCHED_KINDS:
        return []
    graph = project.code.create_graph()
    if subject in project.code.list_paths():
        matches = search_text(project, get_file_module_key(subject), {get_family(subject)} - {""})
        matches.locations[:0] = dict.fromkeys(
            (each.path, each.line) for each in graph.find_unresolved_importers(subject)
        )
        matches.locations += _find_path_mentions(project, subject, matches.locations)
        return describe_matches(matches) + _describe_implicit_use(graph.find_implicit_use(subject) * (kind == "impact"))
    try:
        definitions = graph.find_definitions(subject)
    except NotFound:  # The subject of `importers` may be a module.
        return []
    references = graph.find_references(subject, limit=200, includes_text=True) if kind in USE_KINDS else []
    uses = [(each.path, each.line) for each in references if each.kind not in ("text", "import") and kind == "callers"]
    families = {get_family(definition.path) for definition in definitions} - {""}
    name, language = get_last_name(definitions[0].name), get_language(definitions[0].path)
    matches = search_text(project, get_file_module_key(definitions[0].path) if name == "default" else name, families)
    matches.locations[:0] = [(each.path, each.line) for each in references if each.kind == "text"]
    if language and language.ignores_case:
        matches.locations += search_case_variants(project, name, language.family)
    own_locations = {(definition.path, definition.line) for definition in definitions}
    matches.locations = [each for each in matches.locations if each not in own_locations]
    sentences = [f"It is used without a call at {_format_locations(uses)}; `references` lists every use."] * bool(uses)
    sentences += describe_matches(matches)
    if kind in USE_KINDS:
        sentences += describe_variants(project, definitions[0], own_locations)
        sentences += _describe_computed_names(project, name, families)
    if kind in USE_KINDS and not uses:
        sentences += _describe_implicit_use(graph.find_implicit_use(subject))
    return sentences


def _describe_implicit_use(reason: str) -> list[str]:
    return [f"It may be used without its name, because {reason}."] if reason else []


def check_missing_definition(project: Project, subject: str) -> list[str]:
    """Sentences on where a name with no definition occurs. A macro, a generator or a library may define it."""
    name = get_last_name(split_symbol(subject)[1].removesuffix("()").replace("::", "."))
    if not name.isidentifier() or "/" in subject.rpartition("::")[2] or project.code.find_defining_files(name):
        return []
    return describe_matches(search_text(project, name))


def describe_variants(project: Project, definition: Definition, reported: Container[tuple[str, int]]) -> list[str]:
    """Sentences on the conventional variants of the name that occur outside `reported` and are not defined."""
    language, sentences = get_language(definition.path), []
    for variant in language.list_name_variants(definition) if language else ():
        paths = [] if project.code.find_defining_files(variant) else project.code.find_word_paths(variant)
        if locations := [each for each in search_paths(project, variant, paths).locations if each not in reported]:
            sentences.append(f"It may be used as {variant}, which occurs at {_format_locations(locations)}.")
    return sentences


def _describe_computed_names(project: Project, name: str, families: Container[str]) -> list[str]:
    """Code may build `visit_name` at run time, as in `"visit_" + kind` or `f"visit_{kind}"`."""
    for prefix in [name[: match.end()] for match in re.finditer(r"(?<=[^\W_])_(?=.)", name)][::-1]:
        paths = [path for path in project.code.find_word_paths(prefix) if get_family(path) in families]
        if locations := search_paths(project, prefix, paths, rb"""\w+["'`{%#$]""").locations:
            return [f"Its name may be computed from {prefix}, which occurs at {_format_locations(locations)}."]
    return []


def _find_path_mentions(project: Project, path: str, known: Container[tuple[str, int]]) -> list[tuple[str, int]]:
    """Source lines that may load `path` without an import: by its path or module in a string, or by a glob."""
    *directories, file_name = path.split("/")
    stem, locations = file_name.partition(".")[0] or file_name, list[tuple[str, int]]()
    searches = [(file_name, b""), (stem, rb"""(?<=/)[^/\s]+?["'`]""")]
    if stem.startswith("_"):  # The partial template `_row` is rendered as "row".
        searches.append((stem[1:], rb"""(?<=["'/])\w+["']"""))
    for directory in directories[-1:]:
        searches += [(f"{directory}.{stem}", b""), (directory, rb"""[^/\s]+/(?:\*|[$#]?\{|["'] ?\+)""")]
    for name, pattern in searches:
        paths = [other for other in project.code.find_word_paths(name) if get_family(other) == get_family(path)]
        locations += search_paths(project, name, [other for other in paths if other != path], pattern).locations
    return [location for location in dict.fromkeys(locations) if location not in known]


def describe_matches(matches: TextMatches, introduction: str = "The name occurs") -> list[str]:
    sentences = [f"{introduction} as text at {_format_locations(matches.locations)}."] * bool(matches.locations)
    if matches.unread_paths:
        sentences.append(f"The text search could not read {_format_list(matches.unread_paths)}.")
    return sentences


def _format_locations(locations: list[tuple[str, int]]) -> str:
    return _format_list([f"{path}:{line}" for path, line in locations])


def _format_list(items: list[str]) -> str:
    return ", ".join(items[:_MAX_LISTED]) + ", and elsewhere" * (len(items) > _MAX_LISTED)
