"""Records evidence of a turn's edits, and determines later whether the work tree still contains them.

The evidence is hashes of lines, not commit ids, so it is unaffected by commit, stash, squash and rebase.
"""

import itertools
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from afterword.memory.items import Edit
from afterword.text.redaction import redact
from afterword.workspace.files import is_dotenv_file, read_stamp, read_text
from afterword.workspace.git import read_blobs, read_committed_text, read_head, run_git
from afterword.workspace.identity import Workspace

MAX_EDITED_FILES = 12  # Per turn, and per item.
MAX_HASHES = 8  # Of added lines, and of removed line pairs.
MAX_VERSIONS = 24  # Committed file versions to read for one turn, oldest first.
MIN_RESTORED_SHARE, MAX_REMAINING_SHARE = 0.5, 0.25  # Of removed and of added hashes, for a reverted edit.

_FORMATTING = b" \t\r'\",;"  # Characters that a code formatter adds, removes or swaps.
_RAW_DIFF_ENTRY = re.compile(r":\d+ \d+ \w+ (\w+) \w+\0([^\0]+)\0")

# "rewritten": neither the text before the edit nor the text after it is in the file.
Presence = Literal["present", "reverted", "rewritten"]


class Absence(NamedTuple):
    """Describes a turn whose edits are not in the work tree."""

    paths: tuple[str, ...]
    branch: str = ""  # Another branch that has them. Empty if they were undone.
    is_partial: bool = False  # The edits of the item's other turns are present.


class _FileVersion:
    def __init__(self, text: str) -> None:
        self.lines = list(filter(None, _normalize_text(text).split(b"\n")))

    @cached_property
    def line_hashes(self) -> frozenset[int]:
        return frozenset(map(zlib.crc32, self.lines))

    @cached_property
    def pairs(self) -> list[bytes]:
        """Adjacent lines, including the file's start and end. An insertion removes a pair, though no line."""
        return list(map(b"\n".join, itertools.pairwise([b"", *self.lines, b""])))

    @cached_property
    def pair_hashes(self) -> frozenset[int]:
        return frozenset(map(zlib.crc32, self.pairs))

    def find_edit(self, edit: Edit) -> Presence:
        remaining = _compute_share(edit.added, self.line_hashes)
        if remaining > MAX_REMAINING_SHARE:
            return "present"
        if _compute_share(edit.removed, self.pair_hashes) >= MIN_RESTORED_SHARE:
            return "reverted"
        return "present" if remaining or not edit.added else "rewritten"


def create_edit(path: str, before: str, after: str, at: float) -> Edit | None:
    """Returns None if only formatting changed. No line with a secret is hashed, since a short hash can be inverted."""
    if before == after or is_dotenv_file(path):
        return None
    old, new = _FileVersion(before), _FileVersion(after)
    added, removed = set(new.lines) - set(old.lines), set(old.pairs) - set(new.pairs)
    both = f"{before}\n{after}"
    sources = dict(zip(_normalize_text(both).split(b"\n"), both.split("\n"), strict=True))

    def select_hashes(texts: set[bytes]) -> tuple[int, ...]:
        longest = sorted(texts, key=lambda text: (-len(text), text))[: MAX_HASHES * 2]
        originals = ("\n".join(sources.get(line, "") for line in text.split(b"\n")) for text in longest)
        safe = (text for text, original in zip(longest, originals, strict=True) if redact(original) == original)
        return tuple(map(zlib.crc32, itertools.islice(safe, MAX_HASHES)))

    edit = Edit(path, at, select_hashes(added), select_hashes(removed))
    return edit if edit.added or edit.removed else None


def is_edit_present(edit: Edit, text: str) -> bool:
    return _FileVersion(text).find_edit(edit) == "present"


class EditLocator:
    """Starts git only for a turn of which no added line is in the work tree, and caches that result."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @cached_property
    def head(self) -> tuple[str, str]:
        """The checked-out commit and branch."""
        return read_head(self._workspace.root) if self._workspace.common_dir else ("", "")

    def find_absence(
        self, edits: Sequence[Edit], branch: str, find_moved_paths: Callable[[str], Iterable[str]]
    ) -> Absence | None:
        """Returns the newest turn in `edits` that is absent, or None if each is present or may be.

        `branch` is where they were made. `find_moved_paths` returns the files to which a file's code has moved.
        """
        absence, is_any_present, settled_paths = None, False, set[str]()
        turns = itertools.groupby(sorted(edits, key=lambda edit: -edit.at)[:MAX_EDITED_FILES], lambda edit: edit.at)
        for _, group in turns:
            # A later turn of the same conversation may have replaced an edit deliberately.
            if not (turn := tuple(edit for edit in group if edit.path not in settled_paths)):
                continue
            if any(self._read_file(edit.path).find_edit(edit) == "present" for edit in turn) or any(
                self._has_moved(edit, find_moved_paths(edit.path)) for edit in turn
            ):
                is_any_present = True
            elif found := self._explain_absence(turn, branch):
                absence = absence or found
            else:
                continue
            settled_paths.update(edit.path for edit in turn)
        return absence and absence._replace(is_partial=is_any_present)

    def is_present(self, edits: Iterable[Edit]) -> bool:
        return any(self._read_file(edit.path).find_edit(edit) == "present" for edit in edits)

    def _has_moved(self, edit: Edit, paths: Iterable[str]) -> bool:
        files = (self._read_file(path) for path in paths if path != edit.path)
        return any(_compute_share(edit.added, file.line_hashes) > MAX_REMAINING_SHARE for file in files)

    def _explain_absence(self, turn: tuple[Edit, ...], branch: str) -> Absence | None:
        files = tuple(self._read_file(edit.path) for edit in turn)
        is_reverted = all(file.find_edit(edit) == "reverted" for file, edit in zip(files, turn, strict=True))
        if not self.head[0]:
            return Absence(tuple(edit.path for edit in turn)) if is_reverted else None
        # The reflog changes with each checkout, even one that returns to the same commit.
        version = (*self.head, read_stamp(f"{self._workspace.common_dir}/logs/HEAD")[0])
        return _search_history(self._workspace.root, turn, files, branch, is_reverted, version)

    def _read_file(self, path: str) -> _FileVersion:
        stamp, is_trusted = read_stamp(f"{self._workspace.root}/{path}")
        return (_read_version if is_trusted else _read_version.__wrapped__)(self._workspace.root, path, stamp)


@lru_cache(maxsize=64)
def _read_version(root: Path, path: str, stamp: int) -> _FileVersion:
    """`stamp` is only part of the cache key."""
    return _FileVersion(read_text(root, path) or "")


@lru_cache(maxsize=64)
def _search_history(
    root: Path,
    turn: tuple[Edit, ...],
    files: tuple[_FileVersion, ...],
    branch: str,
    is_reverted: bool,
    version: tuple[str, str, int],
) -> Absence | None:
    """`files` has the work tree's version of each edit in `turn`. `version` starts with HEAD's commit and branch."""
    paths = tuple(edit.path for edit in turn)
    log = ["log", "-z", "--raw", "--no-abbrev", "--no-renames", "--source", f"--max-age={int(turn[0].at)}"]
    log += ["--format=%x01%S"]
    pathspecs = ["--", *(f":(literal){path}" for path in paths)]
    own_versions = _RAW_DIFF_ENTRY.findall(run_git(root, *log, "--reverse", "HEAD", *pathspecs) or "")
    if _contains_edit(root, turn, own_versions):
        return Absence(paths) if is_reverted else None

    # Only the newest version on each branch counts: a squash merge leaves out the intermediate ones.
    tips: dict[str, dict[str, str]] = {}
    for commit in (run_git(root, *log, "--branches", "--remotes", "^HEAD", *pathspecs) or "").split("\1")[1:]:
        for blob_id, path in _RAW_DIFF_ENTRY.findall(commit):
            tips.setdefault(commit.partition("\0")[0], {}).setdefault(path, blob_id)
    for name in sorted(tips, key=lambda name: name != branch)[:3]:
        if _contains_edit(root, turn, [(blob_id, path) for path, blob_id in tips[name].items()]):
            return Absence(paths, name)

    if not is_reverted:  # The edits were rewritten, unless nothing has changed these files since.
        committed = (_FileVersion(read_committed_text(root, path)) for path in paths)
        if own_versions or any(old.lines != new.lines for old, new in zip(committed, files, strict=True)):
            return None
    is_in_other_work_tree = branch not in ("", version[1]) and bool(
        (run_git(root, "for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}") or "").strip()
    )
    return Absence(paths, branch if is_in_other_work_tree else "")


def _contains_edit(root: Path, turn: Sequence[Edit], versions: list[tuple[str, str]]) -> bool:
    """Whether one of `versions`, each a blob id and a path, contains that file's edit."""
    edits, versions = {edit.path: edit for edit in turn}, versions[:MAX_VERSIONS]
    existing = [(blob_id, path) for blob_id, path in versions if blob_id.strip("0")]
    blobs = read_blobs(root, [blob_id for blob_id, _ in existing]) if existing else ()
    texts = [(path, blob.decode("utf-8-sig", "replace")) for (_, path), blob in zip(existing, blobs, strict=False)]
    texts += [(path, "") for blob_id, path in versions if not blob_id.strip("0")]  # Deleted.
    return any(path in edits and is_edit_present(edits[path], text) for path, text in texts)


def _normalize_text(text: str) -> bytes:
    return text.removeprefix("\ufeff").encode(errors="replace").translate(None, _FORMATTING)


def _compute_share(hashes: Sequence[int], present: frozenset[int]) -> float:
    return len(present.intersection(hashes)) / len(hashes) if hashes else 0
