"""Imports notes and transcripts from another agent or from Markdown files, without modifying the source."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from afterword.errors import UserError
from afterword.memory.catalog.indexer import Progress
from afterword.memory.decisions.anchors import AnchorResolver
from afterword.memory.memory import Memory
from afterword.memory.transfer.agents.base import NoteReader
from afterword.memory.transfer.agents.registry import IMPORTERS
from afterword.memory.transfer.markdown.reader import read_notes
from afterword.memory.transfer.markdown.selection import select_files
from afterword.memory.transfer.markdown_notes import NOTE_FILE_PATTERN, ImportedNote, read_file
from afterword.memory.transfer.merge import NoteMerger
from afterword.memory.transfer.transcripts import TranscriptImporter, WorkTrees
from afterword.workspace.identity import Workspace


@dataclass
class ImportReport:
    counts: dict[str, int] = field(default_factory=dict)
    files: dict[str, int] = field(default_factory=dict)  # Each file of notes that was read, and its note count.
    skipped: list[str] = field(default_factory=list)  # Files that could not be read, each with the cause.
    excluded: dict[str, str] = field(default_factory=dict)  # Paths that were not selected, and the reason.
    warnings: list[str] = field(default_factory=list)


class Importer:
    def __init__(
        self,
        workspace: Workspace,
        memory: Memory,
        resolver: AnchorResolver,
        *,
        dry_run: bool,
        progress: Progress | None,
    ) -> None:
        self._workspace, self._memory, self._resolver, self._progress = workspace, memory, resolver, progress
        self._root, self._dry_run = workspace.root, dry_run
        self._merger = NoteMerger(memory.notes, dry_run=dry_run)
        self._counts, self._report, self._file_count = Counter[str](), ImportReport(), 0

    def run(self, source: str, directory: Path | None, *, is_own_export: bool = False) -> ImportReport:
        # A Markdown import is explicit input, like `remember`. The other sources were written by an agent.
        if source != "markdown" and not self._memory.recording.is_enabled():
            raise UserError(f"Recording is off, so nothing is imported from {source}. `afterword record` says why.")
        if source == "markdown" and not directory:
            raise UserError("Name the directory or file to import.")
        directory = directory or IMPORTERS[source].get_default_directory()
        if not directory.exists():
            raise UserError(f"{directory} does not exist, so there is nothing to import.")
        if source == "markdown":
            self._import_markdown(directory, is_own_export)
        else:
            self._import_agent(source, directory)
        if not self._file_count and not self._report.excluded:
            raise UserError(f"{directory} holds no {source} memory for {self._root}.")
        self._counts["notes withdrawn"] = self._merger.forget_removed()
        if restored := ", ".join(f"{count} {name}" for name, count in self._merger.restored.items()):
            self._report.warnings.append(f"Restored as exported: {restored}")
        for file, names in self._merger.denied_fields.items():
            remedy = "; if it is your own export, add --own-export" * bool(NOTE_FILE_PATTERN.fullmatch(file.name))
            self._report.warnings.append(
                f"{file}: {', '.join(sorted(names))} ignored, since a file cannot pin, share or change scope{remedy}"
            )
        return replace(self._report, counts=dict(+self._counts))

    def _import_markdown(self, path: Path, is_own_export: bool) -> None:
        selection = select_files(self._workspace, path, is_own_export=is_own_export)
        self._report.excluded = {str(file): reason for file, reason in selection.excluded.items()}
        seen: dict[str, Path] = {}

        def read(file: Path, text: str) -> Iterator[ImportedNote]:
            notes, warnings = read_notes(file, text, self._root)
            self._report.warnings += [f"{file}: {warning}" for warning in warnings]
            for note in notes:
                if note.id and seen.setdefault(note.id, file) != file:
                    raise UserError(f"it has the id of {seen[note.id].name}; remove its `id` to make it a new note")
                is_export = bool(note.base) and file.name == f"note-{note.id}.md"
                yield replace(note, is_trusted=is_export and file in selection.own_exports)

        # Import an exported file before any copy of it.
        self._import_files(sorted(selection.files, key=lambda file: not NOTE_FILE_PATTERN.fullmatch(file.name)), read)

    def _import_agent(self, name: str, directory: Path) -> None:
        agent, trees = IMPORTERS[name], WorkTrees(self._workspace)
        for files, read in agent.list_note_files(directory, trees):
            self._import_files(files, read)
        sources = agent.list_repository_transcripts(directory, trees)
        transcripts = TranscriptImporter(self._memory, self._resolver, trees, name, agent.title, dry_run=self._dry_run)
        transcripts.scan_sessions(sources)
        self._import_each({source.location: source for source in sources}, transcripts.import_transcript)
        self._counts["turns added"] = transcripts.added_count

    def _import_files(self, files: list[Path], read: NoteReader) -> None:
        def import_file(file: Path) -> None:
            # Default to the mtime. With today's date, an old note would outrank later decisions.
            notes = [replace(note, at=note.at or file.stat().st_mtime) for note in read(file, read_file(file))]
            self._counts.update(f"notes {effect}" for effect in self._merger.merge_file(file, notes))
            self._report.files[str(file)] = len(notes)

        self._import_each({str(file): file for file in files}, import_file)

    def _import_each[T](self, files: dict[str, T], import_file: Callable[[T], None]) -> None:
        """Reports progress, and records the error of a file that fails without stopping the others."""
        self._file_count += len(files)
        for count, (location, file) in enumerate(files.items(), 1):
            try:
                import_file(file)
            except (UserError, OSError) as error:
                self._report.skipped.append(f"{location}: {error}")
            if self._progress:
                self._progress(count, len(files))
