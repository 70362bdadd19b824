"""Atomic, backed-up and reversible edits of a user's settings file."""

import codecs
import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol, override

from afterword.config import create_private_directory, get_data_directory
from afterword.errors import UserError

_UNDONE = "undone"  # Stored instead of a backup's name. Marks any entry in the file as user-owned.


class Entry(Protocol):
    """Afterword's entry in one file format. `text` is "" for a missing file. Unparsable text raises UserError."""

    def add(self, text: str, program: str) -> str: ...

    def remove(self, text: str) -> str: ...

    def get_program(self, text: str) -> str | None:
        """The command that the entry starts, or None if `text` has no entry."""

    def restore(self, text: str, original: str) -> str:
        """Reverts the entry in `text` to the one that the user had in `original`."""
        return self.add(text, self.get_program(original) or "")


@dataclass(frozen=True)
class SettingsFile:
    """A `content` of None means that the file does not exist."""

    path: Path
    entry: Entry

    def read(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def get_program(self) -> str | None:
        return self.entry.get_program(self._decode_content(self.read()))

    def add_entry(self, content: bytes | None, program: str) -> bytes | None:
        return self._edit_content(content, lambda text: self.entry.add(text, program))

    def remove_entry(self, content: bytes | None) -> bytes | None:
        """Returns the content from before set-up, or reverts only the entry if the user has edited the file since."""
        program = self.entry.get_program(self._decode_content(content))
        if program is None or (name := self._read_original_name()) == _UNDONE:
            return content
        original = (
            (self._backup_directory / name).read_bytes() if name and (self._backup_directory / name).exists() else None
        )
        if (name == "" or original is not None) and self.add_entry(original, program) == content:
            return original
        if self.entry.get_program(self._decode_content(original)) is not None:  # The user had an entry of their own.
            return self._edit_content(content, lambda text: self.entry.restore(text, self._decode_content(original)))
        return self._edit_content(content, self.entry.remove) or None

    def write(self, content: bytes | None, *, undoing: bool) -> Path | None:
        """Returns the backup's path, or None if the file did not exist."""
        target = self.path.resolve()  # Preserves a symbolic link, such as one into a dotfiles repository.
        if target.exists() and not os.access(target, os.W_OK):
            raise UserError("it is read-only. `--dry-run` shows the change, to make by hand.")
        is_first_write = self._read_original_name() in (None, _UNDONE) or self.get_program() is None
        backup = self._create_backup()
        if content is None:
            target.unlink()
        else:
            _write_atomically(target, content)
        if undoing or is_first_write:
            name = _UNDONE if undoing else backup.name if backup else ""
            (self._backup_directory / "original").write_text(name, encoding="utf-8")
        return backup

    def mark_user_owned(self) -> None:
        """Protects an entry from `--undo` if it is already correct and set-up has never written this file."""
        if self._read_original_name() is None:
            (self._create_backup_directory() / "original").write_text(_UNDONE, encoding="utf-8")

    def _create_backup_directory(self) -> Path:
        return create_private_directory(
            create_private_directory(self._backup_directory.parent) / self._backup_directory.name
        )

    def _read_original_name(self) -> str | None:
        """The name of the backup from before set-up: "" if the file did not exist, None if there is no record."""
        record = self._backup_directory / "original"
        return record.read_text(encoding="utf-8") if record.exists() else None

    @property
    def _backup_directory(self) -> Path:
        return get_data_directory() / "backups" / hashlib.sha256(os.fsencode(self.path)).hexdigest()[:8]

    def _create_backup(self) -> Path | None:
        """Uses a private directory: settings contain API keys, and an editor would load a copy next to the file."""
        backup = self._create_backup_directory() / f"{datetime.now():%Y%m%d-%H%M%S-%f}-{self.path.name}"
        return shutil.copyfile(self.path, backup) if self.path.exists() else None

    def _decode_content(self, content: bytes | None) -> str:
        try:
            return (content or b"").decode("utf-8-sig")
        except UnicodeDecodeError:
            raise UserError("it is not UTF-8 text. Save it as UTF-8.") from None

    def _edit_content(self, content: bytes | None, change: Callable[[str], str]) -> bytes | None:
        """Calls `change` on text with LF line endings and no BOM, then restores both."""
        text = self._decode_content(content)
        newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
        changed = change(text.replace(newline, "\n")).replace("\n", newline)
        if changed == text:
            return content
        return codecs.BOM_UTF8 * bool(changed and content and content.startswith(codecs.BOM_UTF8)) + changed.encode()


class BinaryFile(SettingsFile):
    """The text that its entry gets and returns is the content in hexadecimal."""

    @override
    def _decode_content(self, content: bytes | None) -> str:
        return (content or b"").hex()

    @override
    def _edit_content(self, content: bytes | None, change: Callable[[str], str]) -> bytes | None:
        return bytes.fromhex(change(self._decode_content(content)))


def _write_atomically(file: Path, content: bytes) -> None:
    """A running editor watches `file`, and must never read a partial write."""
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary = file.with_name(f".{file.name}.{os.getpid()}.tmp")
    try:
        temporary.touch()
        if file.exists():
            shutil.copymode(file, temporary)
        temporary.write_bytes(content)
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)
