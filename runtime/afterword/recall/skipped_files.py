"""Reports the source files that the index skipped and that could change an exact answer."""

import os
from collections.abc import Iterable

from afterword.code.index.record import INSTALLED_PACKAGE
from afterword.code.languages import detect_language, get_family
from afterword.code.parsing.facts import get_last_name, split_symbol
from afterword.errors import NotFound
from afterword.project import Project

_MAX_LISTED = 5
_MAX_SCANNED_BYTES = 16 << 20  # For one answer. A file beyond it is reported without being searched.
_DEFINITION_KINDS = ("where", "changed")  # Only a file that defines the name can change these.


def describe_skipped_files(project: Project, kind: str, subject: str) -> list[str]:
    """Returns one warning, or none if no skipped file could change the answer to question `kind` about `subject`."""
    skipped = {path: reason for path, reason in project.code.list_skipped_files() if _is_source(project, path, reason)}
    path, name = split_symbol(subject)
    if subject in project.code.list_paths() or os.path.isfile(project.workspace.root / subject):
        path, name = subject, ""
    if not skipped or kind == "outline" or (path and kind in _DEFINITION_KINDS):
        return []
    # An alias or a chain of calls can reach a symbol without its name, but only within its language family.
    families = set() if kind in _DEFINITION_KINDS else set(map(get_family, _find_paths(project, path, subject)))
    related = {other for other in skipped if get_family(other) in families - {""} or not detect_language(other)}
    if not path:  # A bare name also means its definitions in other languages.
        related.update(_find_mentions(project, sorted(skipped.keys() - related), get_last_name(name)))
    if not related:
        return []
    listed = ", ".join(f"{other} ({skipped[other]})" for other in sorted(related)[:_MAX_LISTED])
    remainder = f", and {len(related) - _MAX_LISTED} more that `afterword doctor` lists" * (len(related) > _MAX_LISTED)
    return [f"This may be incomplete, because the index skipped {listed}{remainder}."]


def _is_source(project: Project, path: str, reason: str) -> bool:
    """Returns False for third-party code, and for a symlink or a work tree that duplicates indexed files."""
    if reason == INSTALLED_PACKAGE:
        return False
    file = project.workspace.root / path
    if not detect_language(path):
        return os.path.isdir(file) and not os.path.exists(file / ".git")
    return not (os.path.islink(file) and project.workspace.get_relative_path(path) in project.code.list_paths())


def _find_paths(project: Project, path: str, symbol: str) -> list[str]:
    if not path and (paths := project.code.find_defining_files(symbol)):  # A bare name needs no decoding.
        return paths
    try:
        return (
            [path] if path else [definition.path for definition in project.code.create_graph().find_definitions(symbol)]
        )
    except NotFound:
        return []


def _find_mentions(project: Project, paths: list[str], name: str) -> Iterable[str]:
    """Yields the files that contain `name`, and those that a byte search cannot rule out."""
    remaining_bytes = _MAX_SCANNED_BYTES
    for path in filter(get_family, paths):
        file = project.workspace.root / path
        try:
            if name.isascii() and not file.is_symlink() and file.is_file() and file.stat().st_size <= remaining_bytes:
                remaining_bytes -= len(data := file.read_bytes())
                if name.encode() not in data and b"\0" not in data:
                    continue
        except OSError:
            pass
        yield path
