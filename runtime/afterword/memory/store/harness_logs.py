"""Erases text from Harness's session logs, if its home is inside the Afterword data directory.

A log is a sequence of Zstandard frames of JSON lines, and its first frame is the header. Harness opens it by path for
each append, and resumes from any prefix that ends at a frame boundary.
"""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import suppress
from pathlib import Path
from typing import Any

from afterword.config import create_private_directory, get_data_directory

_SHA256 = re.compile(rb"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")
# A short purged text, such as "read only", could match one of these values and make the log unreadable.
_STRUCTURAL_FIELDS = {"type", "kind", "role", "id", "name", "cwd", "mode", "preset", "policy", "provider", "model"}


def get_managed_home() -> Path:
    return get_data_directory() / "harness"


def mark_unrecorded(session: str) -> None:
    """Marks the log of `session`, so that `truncate_marked` erases whatever is appended until Harness closes it."""
    for log in _find_logs(session):
        if not _get_marker(log).exists():
            _write_marker(log, log.stat().st_size)


def truncate_marked(session: str | None = None) -> bool:
    """Truncates the marked log of `session`, or every marked log. Returns whether there was one."""
    markers = [path for path in _get_marker_directory().glob("*.json") if session in (None, path.stem)]
    for marker in markers:
        with suppress(FileNotFoundError):  # Another process has finished with this marker.
            logs = _find_logs(marker.stem)
            for log in logs:
                _truncate(log)
            if not any(map(_is_open, logs)):
                for log in logs:
                    _delete_subagent_logs(log)
                _delete_attachments(json.loads(marker.read_bytes())["digests"])
                marker.unlink()
    return bool(markers)


def erase_session(session: str) -> None:
    """Truncates the log of `session` to its header, which keeps the session resumable."""
    for log in _find_logs(session):
        _write_marker(log, len(next(_read_frames(log), (b"", b""))[0]))
        truncate_marked(session)
        _delete_subagent_logs(log)


def blank_quotations(sessions: Iterable[str], blank: Callable[[str], str]) -> None:
    """Applies `blank` to every string in the logs of the working directories that `sessions` ran in."""
    truncate_marked()
    shutil.rmtree(get_managed_home() / "storages/session_projcache", ignore_errors=True)  # Has each first prompt.
    known, logs = set(sessions), _find_logs()
    directories = {log.parent.parent for log in logs if log.parent.name in known}
    for log in logs:
        while log.parent.parent in directories and not _try_rewrite(log, blank):
            pass


def _try_rewrite(log: Path, blank: Callable[[str], str]) -> bool:
    """Returns False if Harness appended to `log` in the meantime."""
    size, frames, is_changed = log.stat().st_size, [], False
    for index, (frame, text) in enumerate(_read_frames(log)):
        events = [json.loads(line) for line in text.splitlines()]
        if index and (blanked := _blank_json(events, blank)) != events:
            lines = "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in blanked)
            frame = zstd.compress(lines.encode(), options={zstd.CompressionParameter.checksum_flag: 1})
            is_changed = True
        frames.append(frame)
    if not is_changed:
        return True
    temporary = log.with_name("rewrite.tmp")
    temporary.touch(0o600)
    temporary.write_bytes(b"".join(frames))
    if log.stat().st_size != size:
        return False
    temporary.replace(log)
    if _get_marker(log).exists():
        _write_marker(log, sum(map(len, frames)))
    return True


def _blank_json(value: Any, blank: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {
            name: item if name in _STRUCTURAL_FIELDS and isinstance(item, str) else _blank_json(item, blank)
            for name, item in value.items()
        }
    if isinstance(value, list) and all(isinstance(item, str) for item in value):  # The chunks of a streamed answer.
        blanked = _blank_json(joined := "".join(value), blank)
        return value if blanked == joined else [blanked, *[""] * (len(value) - 1)]
    if isinstance(value, list):
        return [_blank_json(item, blank) for item in value]
    if isinstance(value, str) and value.startswith('{"'):  # A tool call's arguments, whose escapes would hide a match.
        with suppress(ValueError):
            decoded = json.loads(value)
            blanked_arguments = _blank_json(decoded, blank)
            return value if blanked_arguments == decoded else json.dumps(blanked_arguments)
    return blank(value) if isinstance(value, str) else value


def _truncate(log: Path) -> None:
    size = json.loads(_get_marker(log).read_bytes())["size"]
    if log.stat().st_size > size:
        _write_marker(log, size, {digest for _, text in _read_frames(log, size) for digest in _SHA256.findall(text)})
        os.truncate(log, size)
    _delete_cache(log)


def _delete_subagent_logs(log: Path) -> None:
    for other in list(log.parent.parent.glob("*/*.jsonl.zstd")):
        with suppress(FileNotFoundError):  # A descendant that the recursion has deleted.
            if json.loads(next(_read_frames(other), (b"", b"{}"))[1]).get("parentSession") == log.parent.name:
                _delete_subagent_logs(other)
                _delete_cache(other)
                shutil.rmtree(other.parent)


def _delete_cache(log: Path) -> None:
    (get_managed_home() / f"storages/session_projcache/sessions/{log.parent.name}.json").unlink(missing_ok=True)


def _delete_attachments(digests: list[str]) -> None:
    """Deletes the content-addressed attachments in `digests` that no remaining log references."""
    root = get_managed_home() / "attachments/v1"
    if files := [file for digest in digests if (file := root / "objects" / digest[:2] / digest).exists()]:
        referenced = {
            digest for log in _find_logs() for _, text in _read_frames(log) for digest in _SHA256.findall(text)
        }
        for file in files:
            if file.name.encode() not in referenced:
                file.unlink()
        for cache in get_managed_home().glob("**/request-images"):  # Resized copies.
            shutil.rmtree(cache)


def _is_open(log: Path) -> bool:
    """Harness holds `flock` on a file beside the log. On Windows it uses a semaphore, which is not checked."""
    if sys.platform != "win32":
        import fcntl

        try:
            with suppress(FileNotFoundError), log.with_name("session.lock").open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _read_frames(log: Path, offset: int = 0) -> Iterator[tuple[bytes, bytes]]:
    """Yields (compressed, decompressed) for each frame from `offset`. Skips a partial last frame left by a crash."""
    data = memoryview(log.read_bytes())[offset:]
    with suppress(zstd.ZstdError):
        while data:
            size = zstd.get_frame_size(data)
            frame, data = bytes(data[:size]), data[size:]
            yield frame, zstd.decompress(frame)


def _find_logs(session: str | None = None) -> list[Path]:
    if session is not None and not re.fullmatch(r"[\w-]+", session):  # Another agent's id must not act as a pattern.
        return []
    return list(get_managed_home().glob(f"sessions/*/{session or '*'}/*.jsonl.zstd"))


def _get_marker_directory() -> Path:
    return get_data_directory() / "harness-unrecorded"


def _get_marker(log: Path) -> Path:
    return _get_marker_directory() / f"{log.parent.name}.json"


def _write_marker(log: Path, size: int, digests: Iterable[bytes] = ()) -> None:
    """`size` is the number of bytes of `log` to keep. `digests` may name attachments of the erased part."""
    marker = _get_marker(log)
    earlier = json.loads(marker.read_bytes())["digests"] if marker.exists() else []
    temporary = create_private_directory(marker.parent) / f"{os.urandom(8).hex()}.tmp"
    temporary.write_text(json.dumps({"size": size, "digests": sorted({*earlier, *map(bytes.decode, digests)})}))
    temporary.replace(marker)
