"""Detects uncommitted renames. Git detects one only if both paths are staged."""

import os
from pathlib import Path, PurePosixPath

from afterword.workspace.files import read_text
from afterword.workspace.git import read_committed_text, run_git
from afterword.workspace.working_state import list_uncommitted_paths

_MAX_CANDIDATES = 30  # Each costs a git process.
_MIN_SIMILARITY = 0.5  # Git's default threshold.


def find_committed_path(root: Path, path: str) -> str:
    """The path of the file `path` in HEAD. It differs only if `path` is new and similar to a deleted file."""
    if run_git(root, "cat-file", "-e", f"HEAD:{path}") is not None or not (text := read_text(root, path)):
        return path
    deleted_paths = [other for other in list_uncommitted_paths(root) if not os.path.lexists(root / other)]
    deleted_paths.sort(key=lambda other: PurePosixPath(other).name != PurePosixPath(path).name)
    similarities = {
        other: _compute_similarity(text, read_committed_text(root, other)) for other in deleted_paths[:_MAX_CANDIDATES]
    }
    best = max(similarities, key=similarities.__getitem__, default=path)
    return best if similarities.get(best, 0) >= _MIN_SIMILARITY else path


def _compute_similarity(left: str, right: str) -> float:
    """The length of the distinct lines that both texts contain, as a fraction of that of the longer text's."""
    left_lines, right_lines = set(left.splitlines()), set(right.splitlines())
    return sum(map(len, left_lines & right_lines)) / max(sum(map(len, left_lines)), sum(map(len, right_lines)), 1)
