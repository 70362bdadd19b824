"""A private git commit-graph with changed-path Bloom filters, which speeds up `git log` for one path."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

from afterword.workspace.git import read_head, read_shallow_commits, run_git
from afterword.workspace.identity import Workspace

MIN_UNINDEXED_COMMITS = 2000  # `git log` reads this many commits in under 50 ms without Bloom filters.
_GRAPH_FILE = "info/commit-graph"


class CommitGraph:
    """Stored in an object directory that has the repository's as its alternate, so the repository is not modified."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._checked_head = ""

    def update(self) -> None:
        """Rewrites the graph if it lacks MIN_UNINDEXED_COMMITS commits. Git ignores it in a shallow clone."""
        root, common_dir = self._workspace.root, self._workspace.common_dir
        if not common_dir or read_shallow_commits(common_dir) or (head := read_head(root)[0]) == self._checked_head:
            return
        self._checked_head, directory = head, self._get_directory()
        head_file = directory / "head"
        exclusions = [f"^{head_file.read_text('ascii', 'replace')}"] if head_file.exists() else []
        count_options = ("--count", "--ignore-missing", f"--max-count={MIN_UNINDEXED_COMMITS}")
        if int(run_git(root, "rev-list", *count_options, head, *exclusions, "--") or 0) < MIN_UNINDEXED_COMMITS:
            return
        # In a new directory, because the lock file of a killed writer would block all later ones.
        with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
            output_directory = Path(temporary_directory)
            command = ("commit-graph", "write", "--stdin-commits", "--changed-paths", "--no-progress")
            run_git(root, *command, stdin=head.encode(), environment=self._build_environment(output_directory))
            (directory / _GRAPH_FILE).parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):  # Git failed, or the old file is open on Windows.
                (output_directory / _GRAPH_FILE).replace(directory / _GRAPH_FILE)
        head_file.write_text(head)  # Also after a failure, which is then not repeated at each start.

    def run_git(self, *arguments: str) -> str | None:
        """Runs git with the graph, or without it if there is none or it is corrupt."""
        root, directory = self._workspace.root, self._get_directory()
        if (directory / _GRAPH_FILE).exists():
            output = run_git(root, *arguments, environment=self._build_environment(directory))
            if output is not None:
                return output
        return run_git(root, *arguments)

    def _get_directory(self) -> Path:
        return self._workspace.index_directory / "objects"

    def _build_environment(self, directory: Path) -> dict[str, str]:
        # Quoted, because the variable is a list with `:` or `;` as its separator.
        alternate = json.dumps(f"{self._workspace.common_dir}/objects", ensure_ascii=False)
        return {"GIT_OBJECT_DIRECTORY": str(directory), "GIT_ALTERNATE_OBJECT_DIRECTORIES": alternate}
