"""Packs the answer to an exact question, and signatures."""

import re

from afterword.code.code_index import CodeIndex
from afterword.code.model import Definition, Hit
from afterword.recall.answers import Answer
from afterword.recall.file_ranking import RankedFile, is_document
from afterword.recall.model import Entry
from afterword.recall.packing.packer import Packer
from afterword.text.tokenizer import tokenize

MAX_ANSWER_LINES = 40
# Definitions for each file, by rank. There are fewer for a short prompt, and when a memory or the working set also
# identifies the code.
SEARCH_QUOTAS = (14, 8, 5, 4, 3, 2, 2, 2)
REDUCED_QUOTAS = (6, 3, 2, 1, 1)
RANKED_QUOTAS = (3, 2, 1, 1, 1, 1)
AVERAGE_SIGNATURE_LENGTH = 110
MAX_NAME_OFFSET = 80  # In a signature that replaces the name.
DOC_RANK_LIMIT = 3  # Only the first definitions of the first files, the likeliest to be reused, include their doc.


def pack_answer(packer: Packer, answer: Answer) -> None:
    lines, why, packed_count = answer.lines, answer.why, 0
    for warning in answer.warnings:  # First, so that the results cannot exhaust the budget before them.
        packer.add_entry(Entry("answer", "answer", warning, warning, why))
    for line in sorted(lines, key=lambda line: not line.data.get("certain", True))[:MAX_ANSWER_LINES]:
        if packer.get_capacity("answer") - len(line.text) < 100:
            break
        path, number = line.data.get("path", ""), line.data.get("line", 0)
        ref = line.data.get("symbol") or line.data.get("ref") or (f"{path}:{number}" if path else "answer")
        packed_count += packer.add_entry(Entry(ref, "answer", line.text, line.text, why, path, number))
    if packed_count < len(lines) or not lines:
        text = f"… and {len(lines) - packed_count} more." if lines else "There are none."
        packer.add_entry(Entry("answer", "answer", text, text, why))


def pack_hits(packer: Packer, hits: list[Hit], *, is_detailed: bool) -> None:
    """Packs `hits` in search order, for a query that has no other evidence."""
    has_memory = any(entry.section == "memory" for entry in packer.entries)
    quotas = SEARCH_QUOTAS if is_detailed and not has_memory else REDUCED_QUOTAS
    # Scale all quotas to a small budget, so that the first file does not use all of it.
    expected_length = sum(quotas[: len(hits)]) * AVERAGE_SIGNATURE_LENGTH
    scale = min(1.0, packer.get_capacity("code") / (expected_length or 1))
    for rank, (hit, quota) in enumerate(zip(hits, quotas, strict=False)):
        definitions, why = hit.definitions[: max(1, int(quota * scale))], f"search ranked its file {rank + 1}"
        pack_definitions(packer, definitions, why, doc_count=DOC_RANK_LIMIT - rank, score=round(hit.score, 2))


def pack_files(packer: Packer, code: CodeIndex, files: list[RankedFile], hits: list[Hit], terms: set[str]) -> None:
    """Packs the best definitions of each of `files`. Skips a file whose best definition the agent already has."""
    searched = {hit.path: hit.definitions for hit in hits}
    for rank, (file, quota) in enumerate(zip(files, RANKED_QUOTAS, strict=False)):
        count = 1 if is_document(file.path) else quota
        definitions = searched.get(file.path, [])[:count] or _find_best_definition(code, file.path, terms)
        scores = {"score": round(file.probability, 2)}
        if not definitions:
            packer.add_entry(Entry(file.path, "code", f"{file.path}:1", file.path, file.why, file.path, 1, 0, scores))
        elif not packer.was_injected(_create_entry(definitions[0], file.why, scores)):
            pack_definitions(packer, definitions, file.why, doc_count=int(not rank), **scores)


def pack_definitions(
    packer: Packer, definitions: list[Definition], why: str, *, doc_count: int | None = None, **scores: float
) -> None:
    """With `doc_count`, only that many of `definitions` include their doc."""
    for index, definition in enumerate(definitions):
        if not packer.has_ref(definition.symbol):
            packer.add_entry(_create_entry(definition, why, scores, doc=doc_count is None or index < doc_count))


def _create_entry(definition: Definition, why: str, scores: dict[str, float], *, doc: bool = False) -> Entry:
    text, version = _format_signature(definition, doc=doc), f"{definition.signature} {definition.unsaved}"
    return Entry(
        definition.symbol, "code", text, definition.name, why, definition.path, definition.line, 0, scores, version
    )


def _format_signature(definition: Definition, *, doc: bool) -> str:
    """Gives the name only if the signature lacks a part of it, and omits a doc comment's repetition of it."""
    name_words, signature = re.findall(r"\w+", definition.name), definition.signature
    has_name = definition.name == "(text)" or set(name_words) <= set(re.findall(r"\w+", signature[:MAX_NAME_OFFSET]))
    comment = definition.doc.removeprefix(f"{definition.name.rpartition('.')[2]} ") if doc else ""
    return (
        f"{definition.path}:{definition.line} {'' if has_name else f'{definition.name} '}{signature}"
        + f"  # {comment}" * bool(comment)
        + " (unsaved in the editor)" * definition.unsaved
    )


def _find_best_definition(code: CodeIndex, path: str, terms: set[str]) -> list[Definition]:
    """The definition whose name has the most of `terms`, and of those the longest. Empty if `path` has none."""
    return sorted(
        code.list_definitions(path),
        key=lambda each: (-len(terms.intersection(tokenize(each.name))), each.line - each.end_line),
    )[:1]
