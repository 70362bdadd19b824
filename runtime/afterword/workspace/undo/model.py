"""The records that the undo modules share."""

import stat
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

UNKNOWN = "?"  # Prefix of the digest of content that was not read.


class FileState(NamedTuple):
    mode: int  # `st_mode`, or 0 if the path does not exist.
    digest: str = ""  # Git blob id of a file's bytes or a symlink's target.

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def has_content(self) -> bool:
        return bool(self.digest) and not self.is_unknown

    @property
    def is_unknown(self) -> bool:
        return self.digest.startswith(UNKNOWN)


ABSENT = FileState(0)
UNKNOWN_FILE = FileState(stat.S_IFREG, UNKNOWN)
UNKNOWN_DIRECTORY = FileState(stat.S_IFDIR, UNKNOWN)


@dataclass(frozen=True)
class ToolCall:
    """A call that can write files: an edit of `paths`, or a command (a shell, a subagent, an unknown tool)."""

    started_at: float
    ended_at: float
    paths: tuple[str, ...] = ()
    is_command: bool = False


# "edit": an edit tool named the path. "command": it changed while a command ran. "other": neither.
Source = Literal["edit", "command", "other"]


@dataclass
class Change:
    path: str
    before: FileState
    after: FileState
    source: Source = "other"
    is_ignored: bool = False
    is_contested: bool = False  # Written again after the agent's last edit, while no command ran.
    overwritten: FileState | None = None  # What the undo replaced, and a redo restores.

    @property
    def is_directory(self) -> bool:
        return all(state.is_directory or state == ABSENT for state in (self.before, self.after))


@dataclass
class TurnRecord:
    id: str
    session: str
    started_at: float
    commit: str
    ended_at: float = 0  # 0 while the turn is open.
    number: int = 0  # Counts the session's turns that changed files, from 1.
    title: str = ""
    outcome: str = "interrupted"
    episode_row: int | None = None
    undone_at: float = 0
    changes: list[Change] = field(default_factory=list)
    edit_intervals: list[tuple[str, float, float]] = field(default_factory=list)  # Path, start and end of each edit.

    @property
    def has_agent_changes(self) -> bool:
        """Ignored files that a command created, such as a test report, are not enough."""
        return any(
            change.source == "edit" or (change.source == "command" and (change.before.mode or not change.is_ignored))
            for change in self.changes
        )

    def is_retry_of(self, earlier: TurnRecord) -> bool:
        """Whether `earlier` failed on the same prompt, and its files did not change between the two turns."""
        after = {change.path: change.after for change in earlier.changes}
        is_contiguous = all(after.get(change.path, change.before) == change.before for change in self.changes)
        return earlier.outcome == "failed" and not earlier.undone_at and earlier.title == self.title and is_contiguous

    def merge_earlier(self, earlier: TurnRecord) -> None:
        """Extends this turn back to the start of `earlier`, whose number it takes."""
        merged = {change.path: change for change in earlier.changes}
        for change in self.changes:
            first = merged.get(change.path, change)
            source = first.source if change.source == "other" else change.source
            merged[change.path] = replace(change, before=first.before, source=source)
        self.number, self.started_at, self.changes = earlier.number, earlier.started_at, list(merged.values())
        self.edit_intervals += earlier.edit_intervals
