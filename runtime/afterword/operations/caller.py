"""The caller of an operation, and the result that it returns."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from afterword.code.model import Freshness
from afterword.errors import UserError
from afterword.project import HISTORY_INCOMPLETE_WARNING, Project

if TYPE_CHECKING:
    from afterword.session.conversation import Conversation

# A guest is a member of a team chat, who can read code, commits and shared notes, and cannot write.
Role = Literal["user", "agent", "guest"]
INDEX_TIMEOUT_SECONDS = 3.0  # Enough for a branch switch, and for the first index of most repositories.


@dataclass(frozen=True)
class Caller:
    """Who runs an operation, where, and through which interface."""

    project: Project
    directory: Path  # The base of relative paths.
    role: Role = "user"
    conversation: Conversation | None = None
    progress: Callable[[str], Callable[[int, int], None] | None] = lambda _: None  # Takes the label of a task.
    confirm: Callable[[str], bool] | None = None  # Shows a preview and asks for confirmation. CLI only.
    editor_file: Path | None = None  # The file that is open in the user's editor. It selects the default repository.

    @property
    def shared_only(self) -> bool:
        return self.role == "guest"

    def wait_for_index(self) -> list[str]:
        """Waits up to INDEX_TIMEOUT_SECONDS for background indexing. Returns a warning on timeout."""
        if not (root := self.project.workspace.root).is_dir():
            raise UserError(f"{root} has been moved or deleted. Open the directory again where it is now.")
        freshness = self.project.catch_up() if self.project.long_running else self._freshness
        while freshness.pending or not freshness.complete:
            if time.monotonic() > self._deadline:
                return ["The index is still being built, so this may be incomplete or out of date. Ask again shortly."]
            time.sleep(0.05)
            freshness = self.project.code.get_freshness()
        return []

    @cached_property
    def _freshness(self) -> Freshness:
        """Cached because, without a file watcher, each update walks the whole directory tree."""
        return self.project.catch_up(self.progress("Indexing"))

    @cached_property
    def _deadline(self) -> float:
        """Cached so that all of one caller's requests, such as a batch of notes, share one timeout."""
        return time.monotonic() + INDEX_TIMEOUT_SECONDS

    def try_wait_for_index(self) -> list[str]:
        """Ignores indexing errors: memory operations must work even in a directory that is too large to index."""
        with suppress(UserError):
            return self.wait_for_index()
        return []

    def wait_for_code_and_memory(self) -> list[str]:
        """Returns a warning for each of the code index and the history that is still being built."""
        return self.try_wait_for_index() + (
            [] if self.project.memory.index_pending() else [f"{HISTORY_INCOMPLETE_WARNING}. Ask again shortly."]
        )

    def resolve_path(self, argument: str) -> str:
        """Returns a workspace-relative path. `argument` starts at `directory` if it exists there, else at the root."""
        workspace = self.project.workspace
        path = workspace.get_relative_path(
            argument, self.directory if os.path.exists(self.directory / argument) else None
        )
        if path is None:
            raise UserError(f"{argument} is outside the workspace {workspace.root}.")
        return path


@dataclass(frozen=True)
class Result:
    """What an operation returns to any interface."""

    text: str
    data: Any = None  # What `--json` prints.
    failed: bool = False  # Wholly or partly, as `text` describes. The exit status is 1.
    root: Path | None = None  # The base of the paths in `data`, if another repository answered.
    warnings: Sequence[str] = ()  # Lines of the text that qualify `data` and have no field in it.
