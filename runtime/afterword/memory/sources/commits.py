"""Reads git commits as catalog items."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from afterword.memory.items import Anchor, Item, Part, sanitize_text
from afterword.text.tokenizer import truncate_line
from afterword.workspace.commit_graph import CommitGraph
from afterword.workspace.git import find_boundary_commits, run_git
from afterword.workspace.identity import Workspace

MAX_MESSAGE_LENGTH = 6000
MAX_ANCHORED_FILES = 30  # A commit that changes more files gets no anchors, since it is not specific to any.
COMMIT_BATCH_SIZE = 500

_TRAILER = re.compile(r"^(?:[\w-]+-by|Change-Id|git-svn-id|Cc):.*\n?", re.I | re.M)
# Pasted stack frames with their source lines. They match unrelated traces, and their line numbers are stale.
_FRAME = r"""^([ \t]*+)(?:File "[^"\n]*", line \d|\S+:\d+: in |at .*:\d+\)?$).*+\n?+(?:\1[ \t]++(?!at ).*+\n?+)?+"""
_FRAMES = re.compile(f"(?:{_FRAME}){{2,}}", re.M)
_REVERTS = re.compile(r"\breverts commit ([0-9a-f]{7,64})\b", re.I)
_FORMAT = "--format=%H %at %an%n%B"
_SHA_LINE = re.compile(r"^[0-9a-f]{40,64}$", re.M)
_HEADER = re.compile(r"[0-9a-f]{40,64} -?\d* ")


@dataclass(frozen=True)
class Commit:
    item: Item
    renames: list[tuple[str, str]]


class GitHistory:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.commit_graph = CommitGraph(workspace)

    def find_boundary_commits(self) -> set[str]:
        return find_boundary_commits(self._workspace.root, self._workspace.common_dir)

    def diff_reachable(self, head: str, since: str = "") -> tuple[list[str], list[str]] | None:
        """Returns the commits reachable only from `head` and only from `since`, newest first. None if git fails."""
        output = self._run_git("rev-list", "--left-right", f"{since}...{head}" if since else head, "--")
        if output is None:
            return None
        lines = output.split()
        return [line[1:] for line in lines if line[0] == ">"], [line[1:] for line in lines if line[0] == "<"]

    def read_commits(self, shas: Sequence[str]) -> Iterator[Commit]:
        """`shas` must not exceed `COMMIT_BATCH_SIZE`, because of the command-line length limit on Windows."""
        log = ["log", "--no-walk=unsorted", "-z", "--name-status", "--root", _FORMAT, *shas]
        # Inexact rename detection reads blobs, which a partial clone lacks.
        output = self._run_git(*log, "-M", "-l200", "--") or self._run_git(*log, "--no-renames", "--") or ""
        fields = [field.lstrip("\n") for field in reversed(output.split("\0")) if field]
        boundary = self.find_boundary_commits()
        while fields:
            header, paths, renames = fields.pop(), [], []
            while fields and not _HEADER.match(fields[-1]):
                status, path = fields.pop(), fields.pop()
                if status[0] == "R":
                    renames.append((path, path := fields.pop()))
                paths.append(path)
            yield Commit(_build_item(header, [] if header.partition(" ")[0] in boundary else paths), renames)

    def find_last_changes(self, path: str, lines: Sequence[tuple[int, int]], count: int) -> list[str]:
        """Returns the newest `count` commits that changed `path`, or its `lines` ranges as numbered in HEAD.

        Follows renames. `git log --follow` is not used, because it ignores Bloom filters.
        """
        if lines:
            ranges = (f"-L{first},{last}:{path}" for first, last in lines)
            return _SHA_LINE.findall(self._run_log(count, "--no-patch", *ranges))
        return self._find_file_changes(path, "HEAD", count)

    def read_messages(self, shas: Sequence[str]) -> list[Item]:
        """Like `read_commits`, but without anchors, whose diffs are slow for large commits."""
        output = self._run_git("log", "--no-walk=unsorted", "-z", _FORMAT, *shas, "--") if shas else ""
        return [_build_item(header, []) for header in (output or "").split("\0") if header]

    def _find_file_changes(self, path: str, revision: str, count: int) -> list[str]:
        options = ("--full-history", "--no-merges", "--name-status", "--no-renames")
        log = self._run_log(count, *options, revision, "--", f":(literal){path}")
        shas = _SHA_LINE.findall(log)
        for sha in re.findall(r"^(\w+)\n+A\t", log, re.M):  # Only a commit that added `path` can have renamed it.
            position = shas.index(sha) + 1
            if position < count and (old_path := self._find_previous_path(sha, path)):
                return shas[:position] + self._find_file_changes(old_path, f"{sha}^", count - position)
        return shas

    def _find_previous_path(self, sha: str, path: str) -> str:
        """The path that commit `sha` renamed to `path`, or an empty string."""
        output = self._run_git("diff-tree", "-r", "-z", "--no-commit-id", "-M", "-l200", "--diff-filter=R", sha)
        fields = (output or "").split("\0")  # A status, the old path and the new path of each rename.
        return dict(zip(fields[2::3], fields[1::3], strict=False)).get(path, "")

    def _run_log(self, count: int, *scope: str) -> str:
        log = ["log", f"-{count}", "--format=%H", "--no-textconv", "--no-ext-diff"]
        return self.commit_graph.run_git(*log, *scope) or ""

    def _run_git(self, *arguments: str) -> str | None:
        output = run_git(self._workspace.root, *arguments)
        return output and os.fsencode(output).decode("utf-8", "replace")


def _build_item(header: str, paths: list[str]) -> Item:
    first_line, _, message = header.partition("\n")
    sha, timestamp, author = first_line.split(" ", 2)
    message = sanitize_text(_FRAMES.sub("[stack frames]\n", _TRAILER.sub("", message)), MAX_MESSAGE_LENGTH)
    reverted = _REVERTS.search(message)
    return Item(
        f"commit:{sha}",
        min(max(int(timestamp or 0), 0), 2**32),
        truncate_line(message.partition("\n")[0], 100),
        [Part("", message)],
        [Anchor(path) for path in paths] if len(paths) <= MAX_ANCHORED_FILES else [],
        origin=f"by {truncate_line(sanitize_text(author), 60)}",
        reverts=f"commit:{reverted[1].lower()}" if reverted else "",
    )
