"""Publishes a diagnostic on each definition whose uncommitted change touches a decision."""

import asyncio
import logging
import re
import sqlite3
from collections.abc import Callable

from lsprotocol import types as lsp

from afterword.code.parsing.facts import get_last_name
from afterword.errors import UserError
from afterword.project import Project
from afterword.recall.change_marks import ChangeMark, ChangeMarkTracker
from afterword_acp.lsp.rendering import format_message

POLL_INTERVAL_SECONDS = 1.0
MAX_CPU_SHARE = 0.02


class DiagnosticPublisher:
    """Polls, because an editor reports neither an agent's writes to unopened files nor a commit."""

    def __init__(self, project: Project, publish: Callable[[lsp.PublishDiagnosticsParams], None]) -> None:
        self._root, self._publish = project.workspace.root, publish
        self._tracker = ChangeMarkTracker(project)
        self._published: dict[str, list[lsp.Diagnostic]] = {}  # By path.
        self._task = asyncio.ensure_future(self._poll_marks(project))

    def invalidate_path(self, path: str) -> None:
        self._tracker.invalidate_path(path)

    def close(self) -> None:
        self._task.cancel()
        for path in list(self._published):
            self._set_diagnostics(path, [])

    async def _poll_marks(self, project: Project) -> None:
        def compute_diagnostics() -> dict[str, list[lsp.Diagnostic]]:
            return {
                path: list(map(_build_diagnostic, marks)) for path, marks in self._tracker.compute_updates().items()
            }

        while True:
            # Without a file watcher each poll scans the tree, so the interval grows with its cost.
            await asyncio.sleep(max(POLL_INTERVAL_SECONDS, project.code.tracker.scan_seconds / MAX_CPU_SHARE))
            try:
                for path, diagnostics in (await asyncio.to_thread(compute_diagnostics)).items():
                    self._set_diagnostics(path, diagnostics)
            except (UserError, OSError, sqlite3.Error) as error:  # Every prompt already reports these errors.
                logging.getLogger(__name__).debug("Change marks were not updated: %s", error)

    def _set_diagnostics(self, path: str, diagnostics: list[lsp.Diagnostic]) -> None:
        if diagnostics != self._published.get(path, []):
            self._published[path] = diagnostics
            self._publish(lsp.PublishDiagnosticsParams((self._root / path).as_uri(), diagnostics))


def _build_diagnostic(mark: ChangeMark) -> lsp.Diagnostic:
    """Covers only the definition's name, in UTF-16 code units."""
    name = re.search(rf"(?<!\w){re.escape(get_last_name(mark.symbol))}(?!\w)", mark.line_text)
    start, end = (
        lsp.Position(mark.line - 1, len(mark.line_text[:offset].encode("utf-16-le", "replace")) // 2)
        for offset in (name.span() if name else (0, 0))
    )
    count = "a decision" if len(mark.memories) == 1 else f"{len(mark.memories)} decisions"
    message = f"{mark.symbol} {'was deleted' if mark.is_deleted else 'changed'}, and has {count}:"
    return lsp.Diagnostic(
        lsp.Range(start, end),
        f"{message}\n{format_message(mark.memories)}",
        lsp.DiagnosticSeverity.Information,
        source="Afterword",
    )
