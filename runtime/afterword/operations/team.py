"""Operations that share notes with a team."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Literal

from afterword.errors import UserError
from afterword.memory.team import URL_VARIABLE, get_team_url
from afterword.operations.caller import Caller, Result
from afterword.operations.registry import operation


@operation("sync")
def sync_team(caller: Caller) -> Result:
    """Exchange shared notes with the team's PostgreSQL now. Editors and bots do it by themselves."""
    from afterword.memory.team.sync import sync_notes

    if not (url := get_team_url()):
        raise UserError(f"Set {URL_VARIABLE} to the team's server, as postgresql://USER:PASSWORD@HOST/DATABASE.")
    notes = caller.project.memory.notes
    report = sync_notes(notes.scopes["repository"], caller.project.workspace.repository_id, url)
    conflicts = len(notes.list_conflicts())
    lines = [
        f"In sync. Revisions sent: {report.sent}, received: {report.received}.",
        *(f"Refused {reason}" for reason in report.refused),
        *[f"Conflicts to settle: {conflicts}. See `afterword memory conflicts`."] * bool(conflicts),
    ]
    return Result("\n".join(lines), asdict(report) | {"conflicts": conflicts}, bool(report.refused))


def check_team(caller: Caller) -> Iterator[tuple[Literal["ok", "note"], str]]:
    """Yields the findings of `doctor`. Transfers no notes."""
    from afterword.memory.team.sync import connect_linked_repository

    if not (url := get_team_url()):
        return
    notes, repository = caller.project.memory.notes.scopes["repository"], caller.project.workspace.repository_id
    if not notes.file.get_option("linked"):
        yield "note", "this repository is not synced. To sync it, run `afterword memory link`."
        return
    with connect_linked_repository(notes, repository, url) as server:
        yield "ok", f"the server answers, and knows {len(server.get_versions()):,} notes of memory {repository}"
