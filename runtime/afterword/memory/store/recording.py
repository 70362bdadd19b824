"""The recording policy, which decides whether any data from a conversation may be stored."""

import time

from afterword.memory.store.file import MemoryFile
from afterword.memory.store.quotations import PURGE_MARKER

_PAUSE_PREFIX = "recording paused "  # Followed by the start time. The value is the end time, or "off" until then.


class RecordingPolicy:
    """Reads the settings from disk on every call, because another process may have changed them."""

    def __init__(self, file: MemoryFile, *, is_enabled_for_process: bool) -> None:
        self._file, self._is_enabled_for_process = file, is_enabled_for_process

    def is_enabled(self, session: str = "") -> bool:
        """False if recording is off for the process, for the repository, or for `session` if one is given."""
        return self._is_enabled_for_process and "off" not in map(self._file.get_option, {"record", _get_key(session)})

    def set_enabled(self, is_enabled: bool, session: str = "") -> None:
        """Turns recording on or off for `session`, or for the repository if `session` is empty."""
        with self._file.transaction():
            if not session and is_enabled == (self._file.get_option("record") == "off"):
                self._end_pause() if is_enabled else self._file.set_option(f"{_PAUSE_PREFIX}{time.time()}", "off")
            self._file.set_option(_get_key(session), "on" if is_enabled else "off")

    def is_session_disabled(self, session: str) -> bool:
        """Whether recording is off for `session` itself. A fork inherits this setting."""
        return self._file.get_option(_get_key(session)) == "off"

    def exclude_from_import(self, session: str) -> None:
        """Marks `session` as having an unrecorded or purged turn, which its agent's own transcript still contains."""
        if not self._file.get_option(key := f"excluded {session}"):
            self._file.set_option(key, "yes")

    def is_excluded_from_import(self, session: str) -> bool:
        # In release 0.1.0 data, the only evidence is a purged title, or a session setting with any value.
        title = self._file.fetch_value("SELECT title FROM conversations WHERE session = ?", session)
        return title == PURGE_MARKER or any(map(self._file.get_option, (f"excluded {session}", _get_key(session))))

    def get_pauses(self) -> list[tuple[float, float]]:
        """The (start, end) timestamps of each period in which recording was off for the repository."""
        rows = self._file.execute("SELECT name, value FROM options WHERE name GLOB ?", f"{_PAUSE_PREFIX}*")
        return [(float(name.removeprefix(_PAUSE_PREFIX)), float("inf" if end == "off" else end)) for name, end in rows]

    def _end_pause(self) -> None:
        sql = "UPDATE options SET value = ? WHERE name GLOB ? AND value = 'off' RETURNING name"
        if not self._file.execute(sql, str(time.time()), f"{_PAUSE_PREFIX}*"):
            # Release 0.1.0 stored no start time. The pause began no earlier than the last recorded turn.
            start = self._file.fetch_value("SELECT coalesce(max(at), 0) FROM turns")
            self._file.set_option(f"{_PAUSE_PREFIX}{start}", str(time.time()))


def _get_key(session: str) -> str:
    return f"record {session}" if session else "record"
