"""Reviews a diff against the record: the decisions that it touches, the code that it affects and what it leaves out."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from afterword.code.languages import get_family, get_language
from afterword.code.model import Affected, Definition
from afterword.code.parsing.extraction import extract_facts
from afterword.code.parsing.facts import get_last_name, is_test_path
from afterword.code.parsing.words import iter_occurrences
from afterword.errors import NotFound, UserError
from afterword.memory.catalog.cochange import CoChange, find_cochanged_files
from afterword.memory.catalog.store import CatalogView
from afterword.memory.decisions.reversals import MAX_STATEMENT_LENGTH
from afterword.memory.items import format_date
from afterword.project import Project
from afterword.recall.file_memories import FileMemory, list_file_decisions, select_overlapping
from afterword.recall.standing_lines import render_standing
from afterword.text.block import escape_line, quote_lines
from afterword.text.tokenizer import truncate_line
from afterword.workspace.git import read_committed_text, read_head, run_git
from afterword.workspace.working_state import find_branch_base, read_changed_lines

MIN_COCHANGE_COUNT, MIN_COCHANGE_SHARE = 2, 0.5  # Commits with both files, and their share of the changed file's.
MAX_DELETED_NAMES, MAX_MENTIONING_FILES = 10, 10  # Per changed file, and per name.

LineRanges = list[tuple[int, int]]


@dataclass(frozen=True)
class Limits:
    files: int  # Files to analyze.
    definitions: int  # Definitions whose dependents are searched.
    depth: int
    searched_files: int  # For the dependents of each definition.
    lines: int  # Items to print in each section.


COMMAND_LIMITS = Limits(files=300, definitions=60, depth=2, searched_files=150, lines=30)
PROMPT_LIMITS = Limits(files=30, definitions=6, depth=1, searched_files=30, lines=6)


@dataclass(frozen=True)
class ChangedFile:
    path: str
    lines: LineRanges  # Empty for a deleted or binary file.
    definitions: list[Definition]  # The innermost ones that contain a changed line.
    is_deleted: bool


@dataclass(frozen=True)
class TouchedDecision:
    memory: FileMemory
    path: str
    lines: LineRanges  # The changed lines of its definition, or else of its file.


@dataclass(frozen=True)
class DanglingName:
    """The first occurrence in a file of a name whose only definition the diff deleted or renamed."""

    path: str
    line: int
    name: str


@dataclass(frozen=True)
class Review:
    base: str  # A commit id. Empty before the first commit.
    files: list[ChangedFile]
    decisions: list[TouchedDecision]
    affected: list[tuple[Affected, Definition]]  # Each unchanged dependent, with the changed definition that it uses.
    dangling: list[DanglingName]
    missing: dict[str, CoChange]  # Unchanged files that usually change with the changed ones, likeliest first.
    warnings: list[str]


def build_review(project: Project, view: CatalogView, base: str = "", limits: Limits = COMMAND_LIMITS) -> Review:
    """Compares the work tree with the point at which it left `base`, which defaults to the default branch or HEAD."""
    root, commit = project.workspace.root, _resolve_base(project, base)
    changed = read_changed_lines(root, commit)
    paths = sorted(changed, key=lambda path: (not changed[path], is_test_path(path), path))  # Edited source first.
    files = [_describe_file(project, path, changed[path]) for path in paths[: limits.files]]
    definitions = [each for file in files if not is_test_path(file.path) for each in file.definitions]
    warnings = [f"Only {limits.files} of {len(paths):,} changed files were analyzed."] * (len(paths) > limits.files)
    if len(definitions) > limits.definitions:
        warnings.append(f"Dependents were searched for {limits.definitions} of {len(definitions)} changed definitions.")
    relations = find_cochanged_files(view, [file.path for file in files]).items()
    missing = {
        path: relation
        for path, relation in sorted(relations, key=lambda pair: -pair[1].probability)
        if relation.commit_count >= max(MIN_COCHANGE_COUNT, MIN_COCHANGE_SHARE * relation.source_commit_count)
        and path not in changed
        and (root / path).is_file()
    }
    decisions = [decision for file in files for decision in _find_decisions(project, view, file, commit)]
    decisions.sort(key=lambda decision: not decision.memory.status.anchor.symbol)
    affected = _find_affected(project, files, definitions[: limits.definitions], limits)
    dangling = [
        each for file in files[: limits.definitions] for each in _find_dangling_names(project, file.path, commit)
    ]
    return Review(commit, files, decisions, affected, dangling, missing, warnings)


def render_review(review: Review, max_lines: int) -> list[str]:
    """Returns one text for each section, most important first."""
    base = review.base[:10] or "the start"
    if not review.files:
        return [f"Nothing has changed since {base}."]
    decisions: dict[str, list[TouchedDecision]] = {}
    for decision in review.decisions:
        decisions.setdefault(decision.memory.item.ref, []).append(decision)
    sections = {
        f"Changed since {base}:": [escape_line(_format_file(file)) for file in review.files],
        "Decisions that the diff touches:": list(map(_format_decision, decisions.values())),
        "No longer defined, but still mentioned:": [
            escape_line(f"{each.path}:{each.line} {each.name}") for each in review.dangling
        ],
        "Usually changed with these files, but not in the diff:": [
            escape_line(f"{path} (with {source} in {count} of {total} commits{', test' * is_test_path(path)})")
            for path, (source, count, total) in review.missing.items()
        ],
        "Unchanged code that the diff affects:": [
            escape_line(
                f"{each.path}:{each.line} {each.name or 'the top level'} ({'indirectly ' * (each.depth > 1)}uses "
                f"{cause.name}{', test' * each.is_test}{', possible' * (not each.certain)})"
            )
            for each, cause in review.affected
        ],
    }
    texts = [
        "\n".join([heading, *items[:max_lines], *[f"… and {len(items) - max_lines} more."] * (len(items) > max_lines)])
        for heading, items in sections.items()
        if items
    ]
    return texts + ["No recorded decision concerns the changed code."] * (not decisions) + review.warnings


def _resolve_base(project: Project, base: str) -> str:
    root = project.workspace.root
    if not project.workspace.common_dir:
        raise UserError(f"{root} is not a git repository, so it has no diff to review.")
    if not base:
        return find_branch_base(root) or read_head(root)[0]
    if not (commit := run_git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}")):
        raise UserError(f"base must be a branch, a tag or a commit of this repository, not {base!r}.")
    return (run_git(root, "merge-base", commit.strip(), "HEAD") or commit).strip()


def _describe_file(project: Project, path: str, lines: LineRanges) -> ChangedFile:
    if not lines and (text := project.code.read_text(path)):  # Untracked.
        lines = [(1, text.rstrip("\n").count("\n") + 1)]
    definitions = project.code.list_definitions(path)
    touched = [each for each in definitions if each.kind not in ("heading", "key") and select_overlapping(lines, each)]
    parents = {definition.name.rpartition(".")[0] for definition in touched}
    innermost = [definition for definition in touched if definition.name not in parents]
    return ChangedFile(path, lines, innermost, not (project.workspace.root / path).exists(follow_symlinks=False))


def _find_decisions(project: Project, view: CatalogView, file: ChangedFile, base: str) -> list[TouchedDecision]:
    decisions, read_base_text = [], cache(lambda: read_committed_text(project.workspace.root, file.path, base))
    for memory in list_file_decisions(project, view, file.path, file.lines, read_base_text):
        symbol = memory.status.anchor.symbol
        if memory.definition:
            decisions.append(TouchedDecision(memory, file.path, select_overlapping(file.lines, memory.definition)))
        # A definition that is gone counts only if this diff deleted it.
        elif not symbol or get_last_name(symbol) in read_base_text():
            decisions.append(TouchedDecision(memory, file.path, file.lines))
    return decisions


def _find_affected(
    project: Project, files: list[ChangedFile], definitions: list[Definition], limits: Limits
) -> list[tuple[Affected, Definition]]:
    graph, found = project.code.create_graph(), dict[tuple[str, str], tuple[Affected, Definition]]()
    changed = {(definition.path, definition.name) for file in files for definition in file.definitions}
    for definition in definitions:
        with suppress(NotFound):
            for each in graph.find_impact(definition.symbol, limits.depth, limits.searched_files):
                if (key := (each.path, each.name)) not in changed and (
                    key not in found or each.depth < found[key][0].depth
                ):
                    found[key] = each, definition
    return sorted(found.values(), key=lambda pair: (not pair[0].certain, pair[0].depth, pair[0].is_test, pair[0].path))


def _find_dangling_names(project: Project, path: str, base: str) -> Iterator[DanglingName]:
    """Searches as text, since the graph cannot resolve a name that has no definition. A method's name is too common."""
    code, language = project.code, get_language(path)
    if not language or language.is_prose or not (old_text := read_committed_text(project.workspace.root, path, base)):
        return
    with suppress(TimeoutError):
        facts = extract_facts(path, old_text).definitions
        names = dict.fromkeys(fact.name for fact in facts if "." not in fact.name and fact.kind != "variable")
        for name in [name for name in names if not code.find_defining_files(name)][:MAX_DELETED_NAMES]:
            paths = sorted(other for other in code.find_word_paths(name) if get_family(other) == get_family(path))
            for other in paths[:MAX_MENTIONING_FILES]:
                occurrences = iter_occurrences((code.read_text(other) or "").encode(errors="replace"), name)
                yield from (DanglingName(other, line, name) for line, _ in itertools.islice(occurrences, 1))


def _format_file(file: ChangedFile) -> str:
    names = [definition.name for definition in file.definitions]
    summary = ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6)
    location = f"{file.path}:{file.lines[0][0]}" if file.lines else file.path
    return f"{location} {'(deleted)' if file.is_deleted else summary}".rstrip()


def _format_decision(matches: list[TouchedDecision]) -> str:
    """`matches` has one decision's locations in the diff."""
    memory, locations = matches[0].memory, []
    for match in matches[:3]:
        status, line = match.memory.status, f":{match.lines[0][0]}" if match.lines else ""
        name = status.definition.name if status.definition else status.anchor.symbol
        locations.append(f"{match.path}{line} {name}".rstrip() + " (deleted)" * (status.state == "gone"))
    item = memory.item
    heading = f"[{item.short_ref}] {format_date(item.at)}{' (by an agent)' * item.by_agent}, on {', '.join(locations)}"
    parts = [part for part in item.parts if part.speaker not in ("Context", "Tags", "Agent")]
    texts = (f"{f'{speaker}: ' * bool(speaker)}{truncate_line(text, MAX_STATEMENT_LENGTH)}" for speaker, text in parts)
    return "\n".join([escape_line(heading), *map(quote_lines, texts), *render_standing(memory.standing)])
