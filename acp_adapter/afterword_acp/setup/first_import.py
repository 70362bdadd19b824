"""Set-up's offer to import an agent's existing conversations, each into the memory of its own repository."""

import sqlite3
from contextlib import closing
from pathlib import Path

from afterword.config import load_settings
from afterword.errors import UserError
from afterword.memory.transfer.agents.registry import IMPORTERS
from afterword.operations import OPERATIONS, Caller
from afterword.project import Project
from afterword.session.reporting import describe_error
from afterword.workspace.identity import find_workspace
from afterword_acp import terminal


def offer_import(agent: str, directory: Path | None, *, is_accepted: bool, is_interactive: bool) -> list[str]:
    """Returns the lines to print. `directory` replaces the agent's default data directory."""
    importer = IMPORTERS[agent]
    directory = directory or importer.get_default_directory()
    try:
        sources = [each for each in importer.list_transcripts(directory) if each.directory and each.directory.is_dir()]
    except (UserError, OSError) as error:
        return [f"Its conversations can't be imported: {error}"]
    working_directories = sorted({source.directory for source in sources if source.directory})
    if not sources:
        return ["It has no conversation to import."] * is_accepted
    found = (
        f"{importer.title} has conversations to import: {len(sources)}. Their directories: {len(working_directories)}."
    )
    confirm = terminal.get_confirmation_prompt() if is_interactive else None
    if not is_accepted and not (confirm and confirm(f"{found} Each goes to its own repository's memory.")):
        return [f"{found} To import them: `afterword setup {agent} --import`."]
    lines, roots = [], set[Path]()
    for working_directory in working_directories:
        try:
            if (workspace := find_workspace(working_directory)).root not in roots:
                roots.add(workspace.root)
                with closing(Project(workspace, load_settings())) as project:
                    caller = Caller(project, workspace.root, progress=terminal.create_progress_bar)
                    result = OPERATIONS["memory import"].run(caller, {"source": agent, "path": str(directory)})
                lines.append(f"{workspace.root}: {result.text}")
        except (UserError, OSError, sqlite3.Error) as error:
            lines.append(f"{working_directory}: {describe_error(error)}")
    return lines
