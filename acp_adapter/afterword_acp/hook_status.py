"""When each agent's hooks last ran, and their last error, for `afterword doctor`.

These are plain files, since the error may be that the databases are locked. A hook imports this on its fast path.
"""

import os


def mark_fired(data_directory: str, agent: str) -> None:
    write_marker(data_directory, f"{agent}.fired")


def save_error(data_directory: str, agent: str, message: str) -> None:
    from afterword.text.redaction import redact

    write_marker(data_directory, f"{agent}.error", redact(message))


def read_fired_time(data_directory: str, agent: str) -> float | None:
    marker = read_marker(data_directory, f"{agent}.fired")
    return marker[0] if marker else None


def read_error(data_directory: str, agent: str) -> tuple[float, str] | None:
    return read_marker(data_directory, f"{agent}.error")


def get_marker_path(data_directory: str, name: str) -> str:
    return os.path.join(data_directory, "hooks", name)


def write_marker(data_directory: str, name: str, text: str = "") -> None:
    """Ignores a file system error, which must not fail the hook."""
    try:
        os.makedirs(get_marker_path(data_directory, ""), mode=0o700, exist_ok=True)
        with open(get_marker_path(data_directory, name), "wb") as file:
            file.write(f"{text}\n".encode(errors="replace"))
    except OSError:
        pass


def read_marker(data_directory: str, name: str) -> tuple[float, str] | None:
    """Returns the marker's modification time and text, or None if it is missing."""
    try:
        with open(get_marker_path(data_directory, name), "rb") as file:
            return os.fstat(file.fileno()).st_mtime, file.read().decode(errors="replace").strip()
    except OSError:
        return None
