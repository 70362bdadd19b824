"""Reports a project's indexing as LSP work-done progress."""

import asyncio
import os
from contextlib import suppress

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.progress import Progress

from afterword.project import Project

REPORT_INTERVAL_SECONDS, POLL_INTERVAL_SECONDS = 0.25, 1.0
MIN_PENDING_FILES = 20  # Fewer pending files are indexed before a progress bar would be visible.


async def report_indexing(project: Project, progress: Progress) -> None:
    """Runs until it is cancelled."""
    while True:
        if not (status := project.code.get_freshness()).complete or status.pending > MIN_PENDING_FILES:
            with suppress(JsonRpcException):
                await _report_build(project, progress)
        await asyncio.sleep(POLL_INTERVAL_SECONDS)


async def _report_build(project: Project, progress: Progress) -> None:
    await progress.create_async(token := f"afterword-{os.urandom(4).hex()}")
    progress.begin(token, lsp.WorkDoneProgressBegin(f"Indexing {project.workspace.root.name}", percentage=0))
    try:
        while not (status := project.code.get_freshness()).complete or status.pending:
            total = status.done + status.pending
            message, percentage = f"{status.done:,} of {total:,} files", 100 * status.done // (total or 1)
            progress.report(token, lsp.WorkDoneProgressReport(message=message, percentage=percentage))
            await asyncio.sleep(REPORT_INTERVAL_SECONDS)
    finally:
        progress.end(token, lsp.WorkDoneProgressEnd())
