"""Applies file state transitions, and rolls all of them back if one fails."""

import errno
import os
import stat
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from afterword.workspace.undo.model import FileState
from afterword.workspace.undo.store import UndoStore


class Transition(NamedTuple):
    path: str
    current: FileState
    target: FileState


def apply_transitions(root: Path, transitions: Sequence[Transition], store: UndoStore) -> None:
    """Writes both versions of each file to temporary files first. Commit and rollback then need only renames."""
    ordered = sorted(transitions)  # A directory precedes its content.
    with ExitStack() as temporary_files, ExitStack() as rollback:
        staged = {
            (path, state): _stage_file(root, path, state, store, temporary_files)
            for path, *states in ordered
            for state in states
            if state.has_content
        }
        for path, current, target in reversed(ordered):
            if current.is_directory and not target.is_directory:
                _remove_directory(root / path, current, rollback, must_succeed=bool(target.mode))
            elif current.has_content and not target.has_content:
                os.unlink(root / path)
                rollback.callback(os.replace, staged[path, current], root / path)
        for path, current, target in ordered:
            file = root / path
            if target.is_directory and not current.is_directory:
                _create_directories(root, file, rollback)
                os.chmod(file, stat.S_IMODE(target.mode))
            elif target.has_content:
                _create_directories(root, file.parent, rollback)
                os.replace(staged[path, target], file)
                revert: Callable[[], None] = (
                    partial(os.replace, staged[path, current], file) if current.has_content else file.unlink
                )
                rollback.callback(revert)
        rollback.pop_all()


def _stage_file(root: Path, path: str, state: FileState, store: UndoStore, temporary_files: ExitStack) -> Path:
    """Stages in `root`, which no transition removes, unless `path` is on another file system."""
    if (content := store.read_blob(state.digest)) is None:
        raise OSError(errno.ENOENT, "its copy has been deleted", path)
    nearest = next(each for each in (root / path).parents if each.is_dir() and each.resolve() == each)
    directory = root if nearest.stat().st_dev == root.stat().st_dev else nearest
    temporary = directory / f".afterword-undo-{os.urandom(8).hex()}"
    temporary_files.callback(temporary.unlink, missing_ok=True)
    if stat.S_ISLNK(state.mode):
        os.symlink(os.fsdecode(content), temporary)
        return temporary
    with open(temporary, "xb", opener=partial(os.open, mode=0o600)) as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    if os.name == "posix":
        owner = os.lstat(root / path if os.path.lexists(root / path) else nearest)
        with suppress(PermissionError):
            os.chown(temporary, owner.st_uid, owner.st_gid)
    os.chmod(temporary, stat.S_IMODE(state.mode))
    return temporary


def _remove_directory(directory: Path, state: FileState, rollback: ExitStack, *, must_succeed: bool) -> None:
    """A directory that holds files which are not being removed stays, unless a file has to replace it."""
    if must_succeed or not any(directory.iterdir()):
        directory.rmdir()
        rollback.callback(directory.mkdir, stat.S_IMODE(state.mode))


def _create_directories(root: Path, directory: Path, rollback: ExitStack) -> None:
    for each in reversed([each for each in (directory, *directory.parents) if root in each.parents]):
        if each.is_symlink():
            raise OSError(errno.ELOOP, "it is now a symbolic link", str(each))
        if not each.is_dir():
            each.mkdir()
            rollback.callback(each.rmdir)
