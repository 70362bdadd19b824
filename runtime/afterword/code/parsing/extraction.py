"""Extracts the facts of one file from its text."""

from collections.abc import Sequence

from afterword.code.languages import get_language
from afterword.code.parsing.facts import DefinitionFact, FileFacts
from afterword.text.redaction import redact


def extract_facts(path: str, text: str, timeout: float | None = None) -> FileFacts:
    """A file in an unknown language has no facts. Code with syntax errors gives the facts that could be parsed.

    Raises TimeoutError after `timeout` seconds of CPU time, which by default grows with the length of `text`.
    """
    # Imported here, so that a process that only runs queries never loads tree-sitter.
    from afterword.code.parsing import outline, signatures, tree

    if not (language := get_language(path, text)):
        return FileFacts()
    line_count = text.rstrip().count("\n") + 1
    if language.find_headings:
        sections = _define_sections(language.find_headings(text), line_count)
        return FileFacts(signatures.redact_and_truncate(sections))
    source = text.encode(errors="replace")
    facts = tree.parse_facts(language, source, timeout) if language.queries else FileFacts()
    if language.read_tree:
        outline.add_outline(
            facts, language.read_tree(path, text, tree.parse_root(language, source, timeout)), line_count
        )
    if language.read_outline:
        outline.add_outline(facts, language.read_outline(path, text), line_count)
    return facts


def get_searchable_text(path: str, text: str, definitions: Sequence[DefinitionFact]) -> str:
    """`text` without the data that may not be indexed or quoted, such as secret values. Keeps line numbers."""
    if not (language := get_language(path, text)):
        return text
    if not language.indexes_only_signatures:
        return language.select_text(text)
    lines = text.split("\n")
    selected: list[list[str]] = [[] for _ in lines]
    for definition in definitions:
        selected[definition.line - 1].append(definition.signature)
        if definition.signature.endswith("…") and not definition.signature.endswith(" …"):  # A truncated block.
            for index in range(definition.line, min(definition.end_line, len(lines))):
                selected[index].append(lines[index])
    return "\n".join(map(" ".join, selected))


def _define_sections(headings: list[tuple[int, int, str]], line_count: int) -> list[DefinitionFact]:
    """A section ends before the next heading of the same or a higher level."""
    definitions = []
    next_line_by_level = [line_count + 1] * 7
    for line, level, title in reversed(headings):
        name, end_line = redact(title)[:200], min(next_line_by_level[: level + 1]) - 1
        definitions.append(DefinitionFact(name, "heading", line, end_line, f"{'#' * level} {name}", ""))
        next_line_by_level[level] = line
    return definitions[::-1]
