"""The user's work in progress: uncommitted changes, and the changes of the current branch."""

import codecs
import os
import re
import threading
from pathlib import Path

from afterword.workspace.changes import ChangeCursor, ChangeTracker
from afterword.workspace.git import read_head, run_git

_DEFAULT_BRANCH_REFS = ("refs/heads/main", "refs/heads/master", "refs/remotes/origin/HEAD")
_DIFF_OPTIONS = ("--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=all")
_HUNK_HEADER = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.M)
_NEW_FILE_HEADER = re.compile(r'^\+\+\+ (?:b/(.*?)|"b/(.*)")\t?$', re.M)


class WorkingState:
    """The paths with work in progress. Git runs once for each HEAD, and `tracker` supplies later changes."""

    def __init__(self, root: Path, tracker: ChangeTracker) -> None:
        self._root, self._tracker, self._lock = root, tracker, threading.Lock()
        self._head: tuple[str, str] | None = None
        self._cursor = ChangeCursor()
        self._paths: list[str] = []

    @property
    def branch(self) -> str:
        """The feature branch as of the last `list_paths`. Empty on the default branch."""
        branch = self._head[1] if self._head else ""
        return "" if f"refs/heads/{branch}" in _DEFAULT_BRANCH_REFS else branch

    def list_paths(self) -> list[str]:
        """Paths changed since the previous call come first, then uncommitted ones, then those of the branch."""
        with self._lock:
            if (head := read_head(self._root)) != self._head:
                self._head, self._cursor = head, self._tracker.create_cursor()
                # Before the first commit every file is uncommitted, which distinguishes none.
                paths = [*list_uncommitted_paths(self._root), *list_branch_paths(self._root)] if head[0] else []
            else:
                paths = [*self._tracker.advance_cursor(self._cursor), *self._paths]
            self._paths = list(dict.fromkeys(paths))
            return self._paths


def list_uncommitted_paths(root: Path) -> list[str]:
    """Staged, modified, deleted and untracked files. Empty outside a repository."""
    status = _run_without_filters(root, "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules")
    return [entry[3:] for entry in (status or "").split("\0") if entry]


def find_branch_base(root: Path) -> str:
    """The commit at which the current branch left the default branch. Empty on that branch, or with a detached HEAD."""
    branch = read_head(root)[1]
    if not branch or f"refs/heads/{branch}" in _DEFAULT_BRANCH_REFS:
        return ""
    refs = (run_git(root, "for-each-ref", "--format=%(refname)", *_DEFAULT_BRANCH_REFS) or "").split()
    # With several refs, this is the newest common ancestor with any of them.
    return (run_git(root, "merge-base", "HEAD", *refs) or "").strip() if refs else ""


def list_branch_paths(root: Path) -> list[str]:
    """Files changed by the commits since `find_branch_base`."""
    base = find_branch_base(root)
    names = run_git(root, "diff", "--name-only", "-z", "--no-renames", base, "HEAD", "--") if base else ""
    return [path for path in (names or "").split("\0") if path]


def read_changed_lines(root: Path, base: str = "") -> dict[str, list[tuple[int, int]]]:
    """The files that differ from the commit `base` (default HEAD), each with its changed ranges in the work tree.

    A range is inclusive, and a deletion is the line before it. Untracked, deleted and binary files have no ranges.
    """
    command = ("diff", *_DIFF_OPTIONS, "--no-renames")
    revision = ("--end-of-options", base or "HEAD", "--")
    names = _run_without_filters(root, *command, "--name-only", "-z", *revision)
    others = run_git(root, "ls-files", "-z", "--others", "--exclude-standard", *["--cached"] * (not read_head(root)[0]))
    ranges: dict[str, list[tuple[int, int]]] = {path: [] for path in f"{names or ''}{others or ''}".split("\0") if path}
    options = ("-U0", "--inter-hunk-context=0", "--src-prefix=a/", "--dst-prefix=b/")
    for patch in re.split(r"^diff --git ", _run_without_filters(root, *command, *options, *revision) or "", flags=re.M):
        if header := _NEW_FILE_HEADER.search(patch.partition("\n@@ ")[0]):
            path = header[1] or os.fsdecode(codecs.escape_decode(os.fsencode(header[2]))[0])
            hunks = [(max(int(first), 1), int(count or 1)) for first, count in _HUNK_HEADER.findall(patch)]
            ranges[path] = [(first, first + max(count, 1) - 1) for first, count in hunks]
    return ranges


def _run_without_filters(root: Path, *arguments: str) -> str | None:
    """Git runs a repository's clean filters when it compares the work tree, so this disables each of them."""
    keys = (run_git(root, "config", "-z", "--name-only", "--get-regexp", r"^filter\.") or "").split("\0")
    drivers = {key.rpartition(".")[0] for key in keys if key}
    if any("=" in driver for driver in drivers):  # `-c` cannot name such a driver.
        return None
    overrides = [f"{driver}.{setting}" for driver in drivers for setting in ("clean=", "process=", "required=false")]
    return run_git(root, *(argument for override in overrides for argument in ("-c", override)), *arguments)
