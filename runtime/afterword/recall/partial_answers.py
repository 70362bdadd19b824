"""Checks a non-empty answer against the files that the graph does not read, such as templates and configuration."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from afterword.code.graph.module_names import get_file_module_key
from afterword.code.languages import detect_language, get_family, get_language, is_text_file
from afterword.code.model import Definition
from afterword.code.parsing.facts import get_last_name, is_test_path
from afterword.errors import NotFound
from afterword.project import Project
from afterword.recall.empty_answers import USE_KINDS, describe_matches, describe_variants
from afterword.recall.text_search import (
    is_prose,
    list_searched_paths,
    list_unindexed_paths,
    search_case_variants,
    search_paths,
)

_MAX_CHECKED_FILES = 200  # For syntax errors. Each costs a read of its facts.
_COMPOUND_NAME = re.compile(r".*(?:_|[a-z\d][A-Z])")


def check_partial_answer(project: Project, kind: str, subject: str, rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Sentences on where else `subject` occurs as code. `rows` are the data of the answer's results."""
    if kind not in (*USE_KINDS, "importers"):
        return []
    if subject in project.code.list_paths():
        return _check_file(project, subject)
    try:
        definitions = project.code.create_graph().find_definitions(subject) if kind in USE_KINDS else []
    except NotFound:
        return []
    if not definitions or not (language := get_language(definitions[0].path)) or language.is_prose:
        return []
    name = get_last_name(definitions[0].name)
    reported = {(row["path"], row["line"]) for row in rows} | {(each.path, each.line) for each in definitions}
    word_paths = project.code.find_word_paths(name)
    looks_unused = all(_is_incidental(row, definitions) for row in rows)
    if looks_unused or language.is_used_in_strings:
        paths = list_searched_paths(project, name, {get_family(each.path) for each in definitions} - {""})
    else:  # Source in another language probably has its own definition. Unindexed files must all be read.
        paths = [*filter(is_text_file, word_paths)]
        paths += list_unindexed_paths(project) if kind != "callers" else []
    pattern = b"" if _COMPOUND_NAME.match(name) or language.is_used_in_strings else _build_code_pattern(name)
    matches = search_paths(project, name, [path for path in paths if not is_prose(path)], pattern)
    if not looks_unused:
        matches.unread_paths.clear()
    if kind == "callers":  # The other questions list such lines as results.
        source_paths = [path for path in word_paths if detect_language(path) == detect_language(definitions[0].path)]
        matches.locations[:0] = project.code.create_graph().find_unparsed_lines(name, source_paths[:_MAX_CHECKED_FILES])
    if language.ignores_case:
        matches.locations += search_case_variants(project, name, language.family)
    matches.locations = [location for location in matches.locations if location not in reported]
    return describe_matches(matches, "The name also occurs") + describe_variants(project, definitions[0], reported)


def _check_file(project: Project, path: str) -> list[str]:
    """A page, a manifest or an MDX document may load the file by its path."""
    key, extension = get_file_module_key(path), path.rpartition(".")[2]
    pattern = rb"""(?<=/)%(key)s["']|%(key)s\.%(extension)s\b""" % {
        b"key": re.escape(key.encode()),
        b"extension": re.escape(extension.encode()),
    }
    paths = [other for other in project.code.find_word_paths(key) if is_text_file(other) and not is_prose(other)]
    return describe_matches(search_paths(project, key, paths, pattern), "The name also occurs")


def _is_incidental(row: Mapping[str, Any], definitions: list[Definition]) -> bool:
    """Whether the result `row` is an import, a test of other code, or a definition's use of itself."""
    return (
        row.get("kind") == "import"
        or (is_test_path(row["path"]) and not is_test_path(definitions[0].path))
        or any(
            row["path"] == each.path and each.line <= row["line"] <= each.end_line
            for each in definitions
            if row.get("target", each.symbol) == each.symbol
        )
    )


def _build_code_pattern(name: str) -> bytes:
    """Matches `name` as a member, a filter, a component tag or a call, but not as a word of a sentence."""
    word = re.escape(name.encode(errors="replace"))
    return rb"(?<=[\w)\]][.|:#])%s|(?<=<)(?=[A-Z])%s|%s\(" % (word, word, word)
