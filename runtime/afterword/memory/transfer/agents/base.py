"""The interface of an agent's importer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path

from afterword.memory.transfer.markdown_notes import ImportedNote
from afterword.memory.transfer.transcripts import TranscriptSource, WorkTrees

NoteReader = Callable[[Path, str], Iterable[ImportedNote]]  # Takes a file's path and its text.


class AgentImporter(ABC):
    """`directory` is the agent's data directory, which is only read."""

    title: str

    @abstractmethod
    def get_default_directory(self) -> Path: ...

    def list_note_files(self, directory: Path, trees: WorkTrees) -> Iterable[tuple[list[Path], NoteReader]]:
        return ()

    def list_transcripts(self, directory: Path) -> Iterable[TranscriptSource]:
        """The conversations of all repositories, without those of subagents."""
        return ()

    def list_repository_transcripts(self, directory: Path, trees: WorkTrees) -> list[TranscriptSource]:
        return [each for each in self.list_transcripts(directory) if each.directory and trees.find_tree(each.directory)]
