"""Operations that export, import and link memories."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, replace
from os.path import expanduser
from typing import TYPE_CHECKING, Annotated, Literal

from afterword.errors import UserError
from afterword.operations.caller import Caller, Result
from afterword.operations.registry import operation

if TYPE_CHECKING:
    from afterword.memory.transfer.importers import ImportReport

_MAX_EXCLUDED_PATHS = 10  # For each reason. `--json` lists them all.


@operation("memory export")
def export_notes(caller: Caller, folder: Annotated[str, "where to write the files"]) -> Result:
    """Write the notes as Markdown files with a MEMORY.md index."""
    from afterword.memory.transfer import markdown_notes

    target = caller.directory / expanduser(folder)
    if target.is_file():
        raise UserError(f"{target} is a file. An export needs a directory.")
    is_gitignored = (
        caller.project.workspace.get_relative_path(target) is not None
        and not (target / markdown_notes.INDEX_FILE_NAME).exists()
    )
    if is_gitignored:
        markdown_notes.write_gitignore(target)
    notes = markdown_notes.export_notes(caller.project.memory.notes, target, caller.progress("Exporting"))
    return Result(
        f"Wrote {len(notes)} notes to {target}."
        + " They may be private, so its .gitignore names them." * is_gitignored,
        {"folder": str(target), "notes": len(notes)},
    )


@operation("memory import")
def import_memories(
    caller: Caller,
    source: Annotated[
        Literal["markdown", "claude-code", "codex", "gemini", "opencode", "dsh", "hermes"],
        "the format; an export is markdown",
    ],
    path: Annotated[str | None, "the file or directory to read, if it is not that tool's default"] = None,
    *,
    dry_run: Annotated[bool, "list what would be imported, and write nothing"] = False,
    yes: Annotated[bool, "import Markdown files without the preview"] = False,
    own_export: Annotated[bool, "restore pins, sharing and scope from your export, although git tracks it"] = False,
) -> Result:
    """Import notes and transcripts. The source is only read, and a second run adds nothing twice."""
    from afterword.memory.transfer.importers import Importer

    project, target = caller.project, caller.directory / expanduser(path) if path else None

    def run_import(*, dry_run: bool) -> Result:
        if source != "markdown" and not dry_run:  # A turn is anchored to the definitions that its prompt names.
            with suppress(UserError):
                project.code.refresh(caller.progress("Indexing"))
        resolver, progress = project.create_anchor_resolver(), caller.progress("Importing")
        importer = Importer(project.workspace, project.memory, resolver, dry_run=dry_run, progress=progress)
        report = importer.run(source, target, is_own_export=own_export)
        text = _format_report(report, dry_run).replace(f"{caller.directory.resolve()}{os.sep}", "")
        return Result(text, asdict(report), bool(report.skipped) or bool(report.excluded and not report.files))

    if dry_run:
        return run_import(dry_run=True)
    # A slash command cannot ask for confirmation, so it stops at the preview unless the user has named the file.
    if source == "markdown" and not yes and (caller.confirm or (caller.conversation and target and target.is_dir())):
        preview = run_import(dry_run=True)
        if preview.data["counts"].keys() & {"notes added", "notes updated", "notes withdrawn"}:
            if not caller.confirm:
                return replace(preview, text=f"{preview.text}\nNothing is imported yet. Add --yes to import these.")
            if not caller.confirm(preview.text):
                raise UserError("Nothing was imported.")
    result = run_import(dry_run=False)
    project.memory.wake_background_tasks()
    return result


def _format_report(report: ImportReport, dry_run: bool) -> str:
    from afterword.memory.transfer.markdown_notes import NOTE_FILE_PATTERN

    counts = ", ".join(f"{name}: {count}" for name, count in sorted(report.counts.items())) or "nothing new"
    note_counts = Counter[str]()
    for file, count in report.files.items():
        directory, name = os.path.split(file)
        note_counts[os.path.join(directory, "note-*.md") if NOTE_FILE_PATTERN.fullmatch(name) else file] += count
    lines = [
        f"{'Would import' if dry_run else 'Imported'} ({counts}).",
        *(f"- {file}: {count} note{'s' * (count != 1)}" for file, count in note_counts.items()),
        *(f"Skipped {cause}" for cause in report.skipped),
    ]
    for reason in dict.fromkeys(report.excluded.values()):
        paths = [path for path, other in report.excluded.items() if other == reason]
        remainder = f" and {len(paths) - _MAX_EXCLUDED_PATHS} more" * (len(paths) > _MAX_EXCLUDED_PATHS)
        lines.append(f"Excluded ({reason}): {', '.join(paths[:_MAX_EXCLUDED_PATHS])}{remainder}")
    return "\n".join([*lines, *report.warnings])


@operation("memory link")
def link_memory(
    caller: Caller,
    id: Annotated[str | None, "the id that `memory link` printed in the other clone"] = None,
    *,
    separate: Annotated[bool, "keep this memory apart from those that were offered, and stop offering them"] = False,
) -> Result:
    """Share one memory between clones. With no id, print this repository's."""
    from afterword.memory.store.related import dismiss_related_memories
    from afterword.memory.transfer.link import link_repository

    memory, workspace = caller.project.memory, caller.project.workspace
    if separate:
        if id:
            raise UserError(f"Give either an id ({id}) or --separate, not both.")
        dismissed_ids = dismiss_related_memories(workspace, memory.file)
        memory.refresh_notices()
        return Result(f"This memory stays separate from {', '.join(dismissed_ids) or 'all others'}.", dismissed_ids)
    memory_id = (id or workspace.repository_id).strip().lower()
    link_repository(workspace, memory, memory_id)
    memory.refresh_notices()
    if memory_id == workspace.repository_id:
        return Result(f"In the other clone, run: afterword memory link {memory_id}", {"id": memory_id})
    notice = " Recording was off here, so it is now off for every clone that uses that memory." * (
        memory.file.get_option("record") == "off"
    )
    return Result(f"This repository now uses memory {memory_id}.{notice}", {"id": memory_id})
