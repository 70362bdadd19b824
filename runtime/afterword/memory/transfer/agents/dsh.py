"""The notes of the Harness plugin dsh-cc-haha-memory."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from afterword.memory.store.notes import Scope
from afterword.memory.transfer.agents.base import AgentImporter, NoteReader
from afterword.memory.transfer.agents.json_entries import get_object, read_json_object
from afterword.memory.transfer.agents.note_files import (
    list_markdown_files,
    parse_lenient_front_matter,
    split_into_notes,
)
from afterword.memory.transfer.markdown_notes import ImportedNote
from afterword.memory.transfer.transcripts import WorkTrees

_GLOBAL_DIRECTORY = "通用"


class DshImporter(AgentImporter):
    title = "dsh-cc-haha-memory"

    def get_default_directory(self) -> Path:
        return Path.home() / ".dsh" / "memory"  # The plugin does not follow DSH_HOME.

    def list_note_files(self, directory: Path, trees: WorkTrees) -> Iterator[tuple[list[Path], NoteReader]]:
        paths = get_object(read_json_object(directory / ".projects.json"), "paths")
        yield list_markdown_files(directory / _GLOBAL_DIRECTORY), partial(_read_notes, "user")
        for scope in sorted({str(scope) for root in trees.roots if (scope := paths.get(str(root).lower()))}):
            yield list_markdown_files(directory / scope), partial(_read_notes, "repository")


def _read_notes(scope: Scope, _: Path, text: str) -> Iterator[ImportedNote]:
    front_matter, content = parse_lenient_front_matter(text)
    if front_matter.get("type") != "archive":
        yield from split_into_notes("", content, front_matter, DshImporter.title, scope)
