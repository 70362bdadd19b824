"""Marker files by which the ACP proxy tells `serve` that it already handles a prompt, without changing the prompt.

While a turn runs, an empty file is named after a hash of the prompt's prefix.
"""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from afterword.config import create_private_directory, get_data_directory

PREFIX_LENGTH = 200  # Characters. Agents append text to a prompt, so only its prefix is compared.
MIN_PREFIX_LENGTH = 20  # A shorter prefix must match a whole line, since other prompts begin with "y" or "go" too.
STALE_SECONDS = 3600  # A marker this old was left by a killed proxy.


def enable_markers() -> None:
    """Creates the marker directory. Until `serve` has done so once, the proxy writes no markers."""
    create_private_directory(_get_marker_directory())


def add_marker(prompt: str) -> Callable[[], None]:
    """Call it before sending `prompt`. Returns the function that removes the marker when the turn has ended."""
    prefix = "".join(prompt.lstrip()[:PREFIX_LENGTH].splitlines()[:1]).rstrip()
    marker = (
        _get_marker_directory() / f"{max(len(prefix), MIN_PREFIX_LENGTH)}-{_hash_text(prefix)}-{os.urandom(4).hex()}"
    )
    if prefix:
        with suppress(OSError):
            marker.touch()

    def remove_marker() -> None:
        with suppress(OSError):
            marker.unlink()

    return remove_marker


def is_relayed(text: str) -> bool:
    """Whether a line of `text` starts a prompt that a proxy is relaying now."""
    for marker in _get_marker_directory().glob("*-*-*"):
        length, digest, _ = marker.name.split("-", 2)
        with suppress(OSError, ValueError):
            if time.time() - marker.stat().st_mtime > STALE_SECONDS:
                marker.unlink()
            elif any(_hash_text(line.lstrip()[: int(length)].rstrip()) == digest for line in text.splitlines()):
                return True
    return False


def _get_marker_directory() -> Path:
    return get_data_directory() / "relayed"


def _hash_text(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
