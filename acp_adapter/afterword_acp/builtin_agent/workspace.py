"""Read-only file and git tools. Function names, parameters and docstrings become the tool definitions."""

import os
import re
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Annotated

from afterword.errors import UserError
from afterword.operations import Caller, Result
from afterword.text.block import escape_line
from afterword.text.redaction import MARK, redact_preserving_lines
from afterword.workspace.files import (
    FileWalker,
    UnreadableFileError,
    get_parent,
    is_dotenv_file,
    is_listed,
    read_regular_file,
)
from afterword.workspace.git import run_git
from afterword.workspace.ignore import IgnoreRules
from afterword_acp.mcp.tools import MAX_RESULT_LENGTH

MAX_COMMITS = 100
MAX_DIFF_FILES = MAX_RESULT_LENGTH // 50  # The diff headers of this many files fill a result.
_KEY_LINE = re.compile(r"(?<=[ \t+-])[A-Za-z0-9+/=]{64,}(?=\r?$)", re.M)
_NO_PROGRAMS = ("--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty")

File = Annotated[str, "a file of the workspace"]
PathFilter = Annotated[str, "only this file or directory"]
StartLine = Annotated[int, "the first line, counted from 1"]
EndLine = Annotated[int | None, "the last line"]


def read_file(caller: Caller, path: File, start: StartLine = 1, end: EndLine = None) -> Result:
    """Read a file of the workspace, with line numbers."""
    path = _resolve_readable_path(caller, path)
    try:
        text = read_regular_file(str(caller.project.workspace.root / path))
    except UnreadableFileError as reason:
        raise UserError(f"{path} cannot be read: {reason}.") from None
    return _paginate([f"{number}\t{line}" for number, line in enumerate(_split_redacted_lines(text), 1)], start, end)


def list_files(caller: Caller, folder: Annotated[str, "a directory; the root by default"] = ".") -> Result:
    """List the files and subdirectories in a directory of the workspace."""
    path = _resolve_path(caller, folder)
    directory = "" if path == "." else path

    def should_visit(candidate: str) -> bool:
        return get_parent(candidate) == directory or f"{directory}/".startswith(f"{candidate}/")

    listing = FileWalker(caller.project.workspace).walk([""], path_filter=should_visit)
    names = [f"{entry}/" for entry in listing.directories if entry and get_parent(entry) == directory]
    names += [entry for entry in listing.files if get_parent(entry) == directory]
    return Result(
        "\n".join(map(escape_line, sorted(names))) or f"{path} is not a directory, or contains only ignored files."
    )


def git_status(caller: Caller) -> Result:
    """Show the branch, and the files that are changed or new."""
    return _build_git_result(caller, "status", "--porcelain", "--branch", "--ignore-submodules=dirty")


def git_log(
    caller: Caller,
    path: PathFilter = ".",
    revision: Annotated[str, "a commit or a branch, or a range A..B"] = "HEAD",
    limit: Annotated[int, "at most this many"] = 15,
) -> Result:
    """List commits with their messages, newest first."""
    count, log_format = f"--max-count={min(max(limit, 1), MAX_COMMITS)}", "--format=%h %as %an: %s%n%w(0,4,4)%b"
    return _build_git_result(
        caller, "log", count, log_format, _resolve_revision(caller, revision), "--", _build_pathspec(caller, path)
    )


def git_diff(
    caller: Caller,
    path: PathFilter = ".",
    revision: Annotated[str, "a commit to compare the files with, or a range A..B; X^..X shows commit X"] = "HEAD",
) -> Result:
    """Show a diff: by default, of all uncommitted changes to tracked files."""
    diff = ("diff", *_NO_PROGRAMS, "--no-renames", _resolve_revision(caller, revision))
    names = _run_git(caller, *diff, "--name-only", "-z", "--", _build_pathspec(caller, path)).split("\0")[:-1]
    hidden = _find_hidden_files(caller.project.workspace.root, names)
    if not (visible := [name for name in names if name not in hidden][:MAX_DIFF_FILES]):
        return Result("Nothing.")
    directories = tuple(f"{name}/" for name in visible)  # A file may be a directory on the other side.
    paths = [f":(literal){name}" for name in visible]
    paths += [f":(exclude,literal){name}" for name in hidden if name.startswith(directories)]
    # A hunk may show some lines of a private key without its BEGIN line.
    return Result(
        _KEY_LINE.sub(
            MARK, "\n".join(_split_redacted_lines(_run_git(caller, *diff, "--submodule=short", "--", *paths)))
        )
    )


def git_blame(caller: Caller, path: File, start: StartLine = 1, end: EndLine = None) -> Result:
    """Show the commit that last changed each line of a file."""
    output = _run_git(caller, "blame", "--no-textconv", "--date=short", "--", _resolve_readable_path(caller, path))
    return _paginate(_split_redacted_lines(output), start, end)


def _find_hidden_files(root: Path, names: list[str]) -> set[str]:
    """Returns the `names` that are secret or ignored. A file that is ignored now may be in an earlier commit."""
    rules = IgnoreRules(root, "")
    untracked = set(names) - rules.tracked_paths
    # git fails the whole ignore query if one path is below a symlink.
    links = {
        directory
        for directory in set(map(get_parent, untracked))
        if Path(os.path.realpath(root / directory)) != root / directory
    }
    hidden = {name for name in names if is_dotenv_file(name) or get_parent(name) in links}
    return hidden | rules.find_ignored((name, False) for name in untracked - hidden)


def _split_redacted_lines(text: str) -> list[str]:
    """Redacts before pagination, since a page may begin inside a private key. Line numbers are preserved."""
    return redact_preserving_lines(text).removesuffix("\n").split("\n")


def _paginate(lines: list[str], start: int, end: int | None) -> Result:
    if not 1 <= start <= min(len(lines), end or start):
        raise UserError(f"The file has lines 1 to {len(lines)}. start must be in that range and at most end.")
    selected = lines[start - 1 : end or None]
    count = max(1, bisect_right(list(accumulate(len(line) + 1 for line in selected)), MAX_RESULT_LENGTH - 200))
    footer = [f"… {len(lines):,} lines in all. Continue with start={start + count}."] if selected[count:] else []
    return Result("\n".join(selected[:count] + footer))


def _resolve_path(caller: Caller, requested_path: str) -> str:
    if "\0" in requested_path or len(requested_path) > 1000:
        raise UserError("The path contains a NUL character or is longer than 1,000 characters.")
    # Relative to the workspace root, like the paths in an injected block.
    return replace(caller, directory=caller.project.workspace.root).resolve_path(requested_path)


def _resolve_readable_path(caller: Caller, requested_path: str) -> str:
    path = _resolve_path(caller, requested_path)
    if is_dotenv_file(path) or not is_listed(caller.project.workspace, path):
        raise UserError(f"{requested_path} is not a file of the workspace, or is ignored.")
    return path


def _build_pathspec(caller: Caller, requested_path: str) -> str:
    return f":(literal){_resolve_path(caller, requested_path)}"


def _resolve_revision(caller: Caller, revision: str) -> str:
    """Converts `revision` to commit ids, so that it can be neither an option nor a blob such as `HEAD:.env`."""
    parts = re.split(r"(\.\.\.?)", revision.replace("\0", ""), maxsplit=1)
    for index in range(0, len(parts), 2):
        name = f"{parts[index] or 'HEAD'}^{{commit}}"
        if not (commit := run_git(caller.project.workspace.root, "rev-parse", "--verify", "--end-of-options", name)):
            raise UserError(f"{parts[index] or 'HEAD'!r} is not a commit of this repository.")
        parts[index] = commit.strip()
    return "".join(parts)


def _build_git_result(caller: Caller, *arguments: str) -> Result:
    return Result(_run_git(caller, *arguments).rstrip() or "Nothing.")


def _run_git(caller: Caller, *arguments: str) -> str:
    """Disables the filter programs in the repository's own configuration, which git would run to compare files."""
    root = caller.project.workspace.root
    config_entries = (
        run_git(root, "config", "-z", "--show-scope", "--name-only", "--get-regexp", r"^filter\.") or ""
    ).split("\0")
    local_filters = [
        name
        for scope, name in zip(config_entries[::2], config_entries[1::2], strict=False)
        if scope in ("local", "worktree")
    ]
    if any("=" in name for name in local_filters):
        raise UserError("This repository configures a git filter that cannot be turned off.")
    output = run_git(root, *(argument for name in local_filters for argument in ("-c", f"{name}=")), *arguments)
    if output is None:
        raise UserError(f"git {arguments[0]} failed. Is the file committed?")
    return output
