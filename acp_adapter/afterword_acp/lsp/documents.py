"""Passes an editor's unsaved buffers and writes to the code index and to undo."""

from collections.abc import Callable, Iterable
from pathlib import Path

from afterword.project import Project
from afterword_acp.content import parse_file_uri

Location = tuple[Project, str]  # The path is relative to the project's root.


class DocumentTracker:
    """Each project that contains a file gets its events, since a conversation in any of them may change that file."""

    def __init__(self, on_change: Callable[[Project, str], None]) -> None:
        self.projects: set[Project] = set()
        self._on_change = on_change
        self._unsaved: dict[str, list[Location]] = {}  # Keyed by URI. Outlives a removed workspace folder.

    def list_locations(self, uri: str) -> list[Location]:
        """The innermost project comes first."""
        if not (file := parse_file_uri(uri)[0]):
            return []
        projects = sorted(self.projects, key=lambda project: -len(project.workspace.root.parts))
        return [(project, path) for project in projects if (path := project.workspace.get_relative_path(file))]

    def handle_edit(self, uri: str, text: str) -> None:
        """Overlays the buffer only if it differs from the file. Otherwise it would mask the agent's next edit."""
        unsaved_locations = self._unsaved.get(uri, [])
        if not (locations := list(dict.fromkeys([*self.list_locations(uri), *unsaved_locations]))):
            return
        disk_text = _read_disk_text(locations[0][0].workspace.root / locations[0][1])
        is_saved = _is_same_text(text, disk_text or "")
        for project, path in locations:
            if is_saved == ((project, path) in unsaved_locations):
                # An undo in any process refuses to write a file that is reported as unsaved.
                # Without `disk_text`, a modified buffer cannot be told from a saved one.
                project.undo_history.activity.set_unsaved(path, not is_saved and disk_text is not None)
            project.code.set_buffer(path, None if is_saved else text)
            self._on_change(project, path)
        if is_saved:
            self._unsaved.pop(uri, None)
        else:
            self._unsaved[uri] = locations

    def handle_writes(self, uris: Iterable[str]) -> None:
        """Logs the user's own writes, so that an undo does not attribute them to an agent."""
        for uri in uris:
            for project, path in self.list_locations(uri):
                project.undo_history.activity.add_editor_write(path)
            self.discard_buffers(uri)

    def discard_buffers(self, uri: str) -> None:
        """Reverts `uri`, and every file below it, to the content on disk."""
        keys = [key for key in self._unsaved if f"{key}/".startswith(f"{uri}/")]
        for project, path in {*self.list_locations(uri), *(each for key in keys for each in self._unsaved.pop(key))}:
            project.code.set_buffer(path, None)
            project.undo_history.activity.set_unsaved(path, False)
            project.code.invalidate_paths([path])
            self._on_change(project, path)

    def close(self) -> None:
        for uri in list(self._unsaved):
            self.discard_buffers(uri)


def _read_disk_text(file: Path) -> str | None:
    """None for a missing or binary file. The index's size limit does not apply, since undo covers larger files."""
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else None
    except OSError:
        return None
    return None if text and "\0" in text else text


def _is_same_text(buffer_text: str, disk_text: str) -> bool:
    if "\ufffd" in disk_text:  # The file is not UTF-8, so only its ASCII characters can be compared.
        buffer_text, disk_text = (text.encode("ascii", "ignore").decode() for text in (buffer_text, disk_text))
    return buffer_text.rstrip("\n") == disk_text.rstrip("\n")
