"""Answers to exact questions about code, one line for each result. Used by the operations and by the block."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple

from afterword.code.caching import group_pairs
from afterword.code.languages import detect_language
from afterword.code.model import Definition, Focus, Reference
from afterword.code.parsing.facts import DefinitionFact
from afterword.errors import NotFound, UserError
from afterword.project import Project
from afterword.recall.empty_answers import check_empty_answer, check_missing_definition
from afterword.recall.partial_answers import check_partial_answer
from afterword.recall.skipped_files import describe_skipped_files
from afterword.text.block import escape_line

if TYPE_CHECKING:
    from afterword.recall.router import Question

PAGE_SIZE = 150  # Results. About as many as an agent's tool result can hold.
MAX_COMMITS = 5
_MAX_TEST_FILES = 30
_MAX_TESTS_PER_FILE = 3
MAX_CHANGED_FILES = 10  # Each costs a `git log`.


class AnswerLine(NamedTuple):
    text: str
    data: dict[str, Any]  # Empty for a line that is not a result.


class Answer(NamedTuple):
    lines: list[AnswerLine]
    warnings: list[str]
    why: str
    is_found: bool  # If False, `lines` holds the error message.


def answer_question(project: Project, question: Question, selected: list[Definition], focus: Focus) -> Answer | None:
    """Returns None if `question` has no subject, or its subject is not about code, as in "Where is Portugal?"."""
    from afterword.recall.router import looks_like_code, resolve_subject

    if not (subject := resolve_subject(question, selected, focus)):
        return None
    why = f"answers {question.kind} {subject}"
    try:
        kind, target = resolve_question(project, question.kind, subject)
        lines, caveats = run_question(project, kind, target, PAGE_SIZE)
        if caveats and not lines:
            lines, caveats = [AnswerLine(f"The index has no result. {' '.join(caveats)}", {})], []
        return Answer(lines, describe_skipped_files(project, kind, target) + caveats, why, True)
    except UserError as error:
        warnings = describe_skipped_files(project, question.kind, subject)
        if warnings or getattr(error, "suggestions", None) or looks_like_code(subject):
            hint = " The index holds only definitions and source files." * isinstance(error, NotFound)
            warnings += check_missing_definition(project, subject) if hint and looks_like_code(subject) else []
            return Answer([AnswerLine(f"{error}{hint}", {})], warnings, why, False)
    return None


def run_question(
    project: Project, kind: str, symbol: str, limit: int | None, **options: int
) -> tuple[list[AnswerLine], list[str]]:
    """The answer's lines, and sentences that qualify it. Only `_PAGED_KINDS` use `limit`."""
    limit = limit if kind in _PAGED_KINDS else None
    lines = ANSWER_FUNCTIONS[kind](project, symbol, **options, **({"limit": limit} if limit else {}))
    tests = _list_tests_to_run(lines) if kind == "impact" else []
    if limit and len(lines) > limit:
        caveat = f"These are the first {limit} results, and there are more. Narrow the name, or raise `--limit`."
        return tests + lines[:limit], [caveat]
    if all(line.data.get("kind") == "import" for line in lines):
        return tests + lines, check_empty_answer(project, kind, symbol)
    return tests + lines, check_partial_answer(project, kind, symbol, [line.data for line in lines])


def _list_tests_to_run(affected: list[AnswerLine]) -> list[AnswerLine]:
    """One line, or none. It names a file's tests only if they are few."""
    tests = group_pairs((line.data["path"], line.data["name"]) for line in affected if line.data["is_test"])
    files = [
        f"{path} ({', '.join(names)})" if all(names) and len(names) <= _MAX_TESTS_PER_FILE else path
        for path, names in list(tests.items())[:_MAX_TEST_FILES]
    ]
    remainder = f", and {len(tests) - len(files)} more files" * (len(tests) > len(files))
    return [AnswerLine(f"Tests to run: {', '.join(files)}{remainder}", {})] if tests else []


def _list_references(project: Project, symbol: str, limit: int | None = None) -> list[AnswerLine]:
    references = project.code.create_graph().find_references(symbol, limit)
    has_several_targets = len({reference.target.symbol for reference in references}) > 1
    return [
        _create_call_line(
            reference,
            f"{reference.kind} in {reference.caller or 'the top level'}"
            + f", of {reference.target.symbol}" * has_several_targets,
            kind=reference.kind,
        )
        for reference in references
    ]


def _list_callers(project: Project, symbol: str, limit: int | None = None) -> list[AnswerLine]:
    calls = project.code.create_graph().find_callers(symbol, limit)
    has_several_targets = len({call.target.symbol for call in calls}) > 1
    return [
        _create_call_line(
            call,
            f"in {call.caller or 'the top level'}" + (f", calls {call.target.symbol}" if has_several_targets else ""),
        )
        for call in calls
    ]


def _list_callees(project: Project, symbol: str) -> list[AnswerLine]:
    return [
        _create_call_line(call, f"calls {call.target.name} at {call.target.path}:{call.target.line}")
        for call in project.code.create_graph().find_callees(symbol)
    ]


def _list_importers(project: Project, symbol: str) -> list[AnswerLine]:
    return [
        AnswerLine(f"{importer.path}:{importer.line}", importer._asdict())
        for importer in project.code.create_graph().find_importers(symbol)
    ]


def _list_impact(project: Project, symbol: str, depth: int = 3, limit: int | None = None) -> list[AnswerLine]:
    return [
        AnswerLine(
            f"{affected.path}:{affected.line} {affected.name or 'the top level'} "
            f"(depth {affected.depth}{', test' * affected.is_test}{', possible' * (not affected.certain)})",
            asdict(affected),
        )
        for affected in project.code.create_graph().find_impact(symbol, depth, limit)
    ]


def _list_changes(project: Project, symbol: str) -> list[AnswerLine]:
    """Lists the last commits that changed the file `symbol`, or the lines of each definition of `symbol`."""
    from afterword.workspace.renames import find_committed_path

    if not project.workspace.common_dir:
        raise UserError(f"{project.workspace.root} is not a git repository, so it has no history.")
    is_workspace_path = project.workspace.get_relative_path(symbol) == symbol
    if is_workspace_path and (project.workspace.root / symbol).is_file():
        return _list_last_commits(project, symbol, find_committed_path(project.workspace.root, symbol))
    try:
        definitions = project.code.create_graph().find_definitions(symbol)
    except NotFound:
        if is_workspace_path and (commits := _list_last_commits(project, symbol, symbol)):  # A deleted file.
            return commits
        raise
    paths = list(dict.fromkeys(definition.path for definition in definitions))
    if len(paths) > MAX_CHANGED_FILES:
        listed_paths = ", ".join(paths[:MAX_CHANGED_FILES])
        raise UserError(
            f"{symbol} is defined in {len(paths)} files. Name one as PATH::{symbol}: {escape_line(listed_paths)}, …"
        )
    changes = []
    for path in paths:
        file_definitions = [definition for definition in definitions if definition.path == path]
        committed_path = find_committed_path(project.workspace.root, path)
        committed = _find_committed_definitions(
            project, committed_path, {definition.name for definition in file_definitions}
        )
        changes += [
            AnswerLine(f"{format_definition(definition)} (not committed yet)", asdict(definition))
            for definition in file_definitions
            if all(other.name != definition.name for other in committed)
        ]
        if committed:
            changes += _list_last_commits(
                project, path, committed_path, [(other.line, other.end_line) for other in committed]
            )
    return changes


def _list_last_commits(
    project: Project, path: str, committed_path: str, line_ranges: Sequence[tuple[int, int]] = ()
) -> list[AnswerLine]:
    from afterword.memory.items import format_date
    from afterword.memory.sources.commits import GitHistory

    history = GitHistory(project.workspace)
    all_shas, boundary = (
        history.find_last_changes(committed_path, line_ranges, MAX_COMMITS),
        history.find_boundary_commits(),
    )
    shas = [sha for sha in all_shas if sha not in boundary]
    changes = [
        AnswerLine(
            f"{path}: {item.short_ref} on {format_date(item.at)} {item.origin}: {item.title}",
            {
                "path": path,
                "ref": item.ref,
                "date": format_date(item.at),
                "author": item.origin[3:],
                "subject": item.title,
            },
        )
        for item in history.read_messages(shas)
    ]
    if shas != all_shas:
        text = f"{path}: {'earlier' if shas else 'its'} changes are unknown in this shallow clone"
        data = {"path": path, "shallow": True} | dict.fromkeys(("ref", "date", "author", "subject"), "")
        changes.append(AnswerLine(f"{text}. `git fetch --unshallow` gets them.", data))
    return changes


ANSWER_FUNCTIONS: dict[str, Callable[..., list[AnswerLine]]] = {
    "where": lambda project, symbol: _format_definitions(project.code.create_graph().find_definitions(symbol)),
    "outline": lambda project, path: _format_definitions(project.code.create_graph().get_outline(path)),
    "subclasses": lambda project, symbol: _format_definitions(project.code.create_graph().find_subclasses(symbol)),
    "callers": _list_callers,
    "references": _list_references,
    "callees": _list_callees,
    "importers": _list_importers,
    "impact": _list_impact,
    "changed": _list_changes,
}


_PAGED_KINDS = ("callers", "references", "impact")
_FILE_QUESTION_KINDS = {"where": "outline", "changed": "changed", "impact": "impact"} | dict.fromkeys(
    ("callers", "references", "importers"), "importers"
)


def resolve_question(project: Project, kind: str, subject: str) -> tuple[str, str]:
    """If `subject` is a suffix of a source path, returns the equivalent kind for a file, and the full path."""
    if kind not in _FILE_QUESTION_KINDS or not detect_language(subject):
        return kind, subject
    paths, name = project.code.list_paths(), subject.removeprefix("./")
    files = [name] if name in paths else sorted(path for path in paths if path.endswith(f"/{name}"))
    if files[1:]:
        listed_paths = escape_line(", ".join(files[:10]))
        raise UserError(f"{len(files)} files have that name: {listed_paths}{', …' * bool(files[10:])}")
    return (_FILE_QUESTION_KINDS[kind], files[0]) if files else (kind, subject)


def format_definition(definition: Definition) -> str:
    comment = f"  # {definition.doc}" if definition.doc else ""
    return (
        f"{definition.path}:{definition.line} {definition.name} {definition.signature}{comment}"
        + " (unsaved in the editor)" * definition.unsaved
    )


def _format_definitions(definitions: list[Definition]) -> list[AnswerLine]:
    return [AnswerLine(format_definition(each), {**asdict(each), "symbol": each.symbol}) for each in definitions]


def _create_call_line(call: Reference, description: str, **fields: str) -> AnswerLine:
    text = f"{call.path}:{call.line} {description}" + ("" if call.certain else " (possible)")
    return AnswerLine(
        text,
        {
            "path": call.path,
            "line": call.line,
            "certain": call.certain,
            "caller": call.caller,
            "target": call.target.symbol,
            **fields,
        },
    )


def _find_committed_definitions(project: Project, path: str, names: set[str]) -> list[DefinitionFact]:
    """`git log -L` takes line numbers in the committed file, which uncommitted edits may have shifted."""
    from afterword.code.parsing.extraction import extract_facts
    from afterword.workspace.git import read_committed_text

    try:
        facts = extract_facts(path, read_committed_text(project.workspace.root, path))
    except TimeoutError:
        raise UserError(f"The committed version of {path} is too slow to parse. Ask about the whole file.") from None
    return [definition for definition in facts.definitions if definition.name in names]
