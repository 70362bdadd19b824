"""The notes of Hermes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from afterword.memory.transfer.agents.base import AgentImporter, NoteReader
from afterword.memory.transfer.agents.note_files import split_into_notes
from afterword.memory.transfer.markdown_notes import INDEX_FILE_NAME, ImportedNote
from afterword.memory.transfer.transcripts import WorkTrees


class HermesImporter(AgentImporter):
    title = "Hermes"

    def get_default_directory(self) -> Path:
        default = Path.home() / ("AppData/Local/hermes" if os.name == "nt" else ".hermes")
        return Path(os.environ.get("HERMES_HOME") or default) / "memories"

    def list_note_files(self, directory: Path, trees: WorkTrees) -> Iterator[tuple[list[Path], NoteReader]]:
        yield [file for file in (directory / INDEX_FILE_NAME, directory / "USER.md") if file.is_file()], _read_notes


def _read_notes(file: Path, text: str) -> Iterator[ImportedNote]:
    """Hermes entries have no ids, so they are identified by their text. They all have user scope."""
    for entry in re.split(r"^[ \t]*§[ \t]*$", text, flags=re.M):
        front_matter = {"type": "user" if file.name == "USER.md" else ""}
        yield from split_into_notes(" ".join(entry.split()), entry, front_matter, HermesImporter.title, "user")
