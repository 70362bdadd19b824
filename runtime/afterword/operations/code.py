"""Operations that query the code index."""

import os
from typing import Annotated

from afterword.code.languages import detect_language
from afterword.code.parsing.facts import split_symbol
from afterword.errors import NotFound, UserError
from afterword.operations.caller import Caller, Result
from afterword.operations.registry import EVERYONE, operation
from afterword.project import Project
from afterword.recall import answers
from afterword.recall.empty_answers import check_missing_definition
from afterword.recall.skipped_files import describe_skipped_files
from afterword.text.block import escape_line

_LONG_ANSWER_LINES = 20

Symbol = Annotated[str, "name, Class.name or path::Class.name"]
Limit = Annotated[int | None, "stop after this many results"]
PathOrSymbol = Annotated[str, "a file, or a symbol"]


@operation("where", EVERYONE)
def find_definitions(caller: Caller, symbol: Symbol) -> Result:
    """Show where a name is defined."""
    return _answer_question(caller, "where", symbol, "")


@operation("outline", EVERYONE)
def list_definitions(caller: Caller, path: Annotated[str, "a file of the workspace"]) -> Result:
    """List a file's definitions."""
    return _answer_question(caller, "outline", path, "defines nothing")


@operation("callers", EVERYONE)
def list_callers(caller: Caller, symbol: Symbol, *, limit: Limit = None) -> Result:
    """List the calls to a function. Those that may go elsewhere are marked possible."""
    return _answer_question(caller, "callers", symbol, "has no callers in the workspace", limit)


@operation("references", EVERYONE)
def list_references(caller: Caller, symbol: Symbol, *, limit: Limit = None) -> Result:
    """List every use of a name: calls, imports, values and types. Those that may mean another are marked possible."""
    return _answer_question(caller, "references", symbol, "is used nowhere in the workspace", limit)


@operation("callees", EVERYONE)
def list_callees(caller: Caller, symbol: Symbol) -> Result:
    """List what a function calls within the workspace."""
    return _answer_question(caller, "callees", symbol, "calls nothing in the workspace")


@operation("subclasses", EVERYONE)
def list_subclasses(caller: Caller, symbol: Symbol) -> Result:
    """List the classes that extend or implement a type."""
    return _answer_question(caller, "subclasses", symbol, "has no subclasses")


@operation("importers", EVERYONE)
def list_importers(caller: Caller, symbol: PathOrSymbol) -> Result:
    """List the files that import a file or a symbol."""
    return _answer_question(caller, "importers", symbol, "is imported nowhere")


@operation("impact", EVERYONE)
def list_impact(
    caller: Caller, symbol: Symbol, *, depth: Annotated[int, "how many uses away to look"] = 3, limit: Limit = None
) -> Result:
    """List what may break when a symbol changes, and the tests to run."""
    return _answer_question(caller, "impact", symbol, "affects nothing else", limit, depth=depth)


@operation("changed", EVERYONE)
def list_changes(caller: Caller, symbol: PathOrSymbol) -> Result:
    """Show who last changed a file or a definition."""
    # A file's history needs no index, whose update takes most of a single command's time.
    is_file = not caller.project.long_running and os.path.isfile(caller.directory / symbol)
    if is_file and (lines := answers.run_question(caller.project, "changed", caller.resolve_path(symbol), None)[0]):
        return Result("\n".join(escape_line(line.text) for line in lines), [line.data for line in lines])
    return _answer_question(caller, "changed", symbol, "has no commits")


def _resolve_target(caller: Caller, kind: str, target: str) -> tuple[str, str]:
    """Returns the workspace-relative path in `target`, or "" if it has none, and `target` with that path."""
    is_path = "::" not in target and ("/" in target or os.path.isfile(caller.directory / target))
    is_file = kind == "outline" or (is_path and kind in ("importers", "changed", "callers", "references", "impact"))
    path, name = (target, "") if is_file else split_symbol(target)
    path = path and caller.resolve_path(path)
    return path, path if is_file else f"{path}::{name}" if path else target


def _answer_question(
    caller: Caller, kind: str, target: str, empty_message: str, limit: int | None = None, **options: int
) -> Result:
    index_warnings = caller.wait_for_index()
    path, symbol = _resolve_target(caller, kind, target)
    if limit is None and (caller.role != "user" or caller.conversation):  # A program gets every result.
        limit = answers.PAGE_SIZE
    try:
        if kind in ("callers", "references", "impact"):
            kind, symbol = answers.resolve_question(caller.project, kind, symbol)
        lines, caveats = answers.run_question(caller.project, kind, symbol, limit, **options)
    except NotFound as error:
        if path and not index_warnings and (reason := _explain_not_indexed(caller.project, path)):
            raise UserError(f"{path} {reason}.") from error
        sentences = [str(error), *index_warnings, *describe_skipped_files(caller.project, kind, symbol)]
        sentences += check_missing_definition(caller.project, symbol)
        error.args = (escape_line(" ".join(sentences)),)
        raise
    warnings = index_warnings + caveats + describe_skipped_files(caller.project, kind, symbol)
    texts = [line.text for line in lines] or [
        f"The index has no result for `{kind} {symbol}`." if warnings else f"{symbol} {empty_message}."
    ]
    # Interfaces truncate a long answer at its end.
    texts = warnings + texts if len(texts) > _LONG_ANSWER_LINES else texts + warnings
    return Result("\n".join(map(escape_line, texts)), [line.data for line in lines if line.data], warnings=warnings)


def _explain_not_indexed(project: Project, path: str) -> str:
    """Returns the reason, or "" if `path` is indexed or does not exist."""
    file = project.workspace.root / path
    if path in project.code.list_paths() or not os.path.exists(file):
        return ""
    if file.is_dir():
        return "is a directory. Name a file, or use `summarize`"
    if reason := dict(project.code.list_skipped_files()).get(path):
        return f"is not indexed: {reason}"
    return "is not indexed: " + (
        "it is ignored" if detect_language(path) else "no language of the index has such files"
    )
