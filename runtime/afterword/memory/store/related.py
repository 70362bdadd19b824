"""Reports other memories that may belong to this workspace, and inherits their `record off` setting."""

from contextlib import closing
from pathlib import Path

from afterword.config import get_data_directory
from afterword.errors import UserError
from afterword.memory.store.file import MEMORY_FILE_NAME, MemoryFile
from afterword.memory.store.recording import RecordingPolicy
from afterword.workspace.identity import Workspace, find_workspace
from afterword.workspace.related import find_relations

MAX_NOTICES = 3
_DISMISSED, _INHERITED = "dismissed", "inherited"


def review_related_memories(workspace: Workspace, file: MemoryFile) -> list[str]:
    """Returns a notice per non-empty related memory. Inherits `record off` only once, so `record on` persists."""
    notices, recording = [], RecordingPolicy(file, is_enabled_for_process=True)
    for relation in find_relations(workspace):
        key = _get_key(relation.repository_id)
        if (state := file.get_option(key)) == _DISMISSED:
            continue
        has_content, is_off = _inspect_memory(relation.repository_id)
        if is_off and relation.inherits_recording_off and state != _INHERITED:
            with file.transaction():
                recording.set_enabled(False)
                file.set_option(key, state := _INHERITED)
        is_off_here = state == _INHERITED and not recording.is_enabled()
        if has_content or is_off_here:
            notices.append(
                f"{workspace.root} has a separate memory, but {relation.description}. To join the two, run"
                f" `afterword memory link {relation.repository_id}` in it. To keep them apart, run"
                " `afterword memory link --separate`." + " Recording was off there, so it is off here." * is_off_here
            )
    return notices[:MAX_NOTICES]


def dismiss_related_memories(workspace: Workspace, file: MemoryFile) -> list[str]:
    """Suppresses the notices for all related memories, and returns their ids."""
    repository_ids = [relation.repository_id for relation in find_relations(workspace)]
    for repository_id in repository_ids:
        dismiss_memory(file, repository_id)
    return repository_ids


def dismiss_memory(file: MemoryFile, repository_id: str) -> None:
    file.set_option(_get_key(repository_id), _DISMISSED)


def is_recording_off(directory: Path) -> bool:
    """Checks the repository that contains `directory`, without opening its catalog."""
    return _inspect_memory(find_workspace(directory).repository_id)[1]


def _inspect_memory(repository_id: str) -> tuple[bool, bool]:
    """Returns (has notes or turns, recording is off). Assumes both for an unreadable memory."""
    if not ((directory := get_data_directory() / "memory" / repository_id) / MEMORY_FILE_NAME).exists():
        return False, False
    try:
        with closing(MemoryFile(directory)) as file:
            has_content = file.fetch_value("SELECT EXISTS (SELECT 1 FROM revisions) OR EXISTS (SELECT 1 FROM turns)")
            return bool(has_content), not RecordingPolicy(file, is_enabled_for_process=True).is_enabled()
    except UserError:
        return True, True


def _get_key(repository_id: str) -> str:
    return f"related {repository_id}"
