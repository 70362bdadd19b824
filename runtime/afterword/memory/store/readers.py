"""Records which other repositories a workspace's prompts recalled from, so that a purge there finds the blocks."""

from collections.abc import Iterable

from afterword.memory.store.file import MemoryFile, open_memory_files


def mark_sources(file: MemoryFile, memory_ids: Iterable[str]) -> None:
    for name in map(_format_option_name, memory_ids):
        if not file.get_option(name):
            file.set_option(name, "yes")


def list_readers(memory_id: str) -> list[MemoryFile]:
    """The memory files of the workspaces whose traces and agent logs may quote the memory `memory_id`."""
    return [file for file in open_memory_files()[0] if file.get_option(_format_option_name(memory_id))]


def _format_option_name(memory_id: str) -> str:
    return f"recalled from {memory_id}"
