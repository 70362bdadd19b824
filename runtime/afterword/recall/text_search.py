"""Searches the workspace's files for a name as plain text, whether or not the index could parse them."""

import codecs
import os
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from afterword.code.index.record import INSTALLED_PACKAGE
from afterword.code.languages import get_family, is_text_file
from afterword.code.parsing.facts import is_test_path
from afterword.code.parsing.words import iter_occurrences
from afterword.project import Project
from afterword.workspace.files import is_dotenv_file

_MAX_SEARCHED_BYTES = 128 << 20
_MAX_FILE_BYTES = 32 << 20
_HEADER_BYTES = 8000  # A file with a NUL among these is binary.
_MAX_MATCHES = 1000
# Most unindexed files are of these types, so they are skipped without being opened.
_BINARY_EXTENSIONS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".woff", ".woff2", ".ttf", ".eot", ".mo")


@dataclass
class TextMatches:
    """Where a name occurs, and the files that could not be searched."""

    locations: list[tuple[str, int]] = field(default_factory=list)  # (path, line), with prose and tests last.
    unread_paths: list[str] = field(default_factory=list)


def search_text(project: Project, name: str, excluded_families: Container[str] = ()) -> TextMatches:
    return search_paths(project, name, list_searched_paths(project, name, excluded_families))


def list_searched_paths(project: Project, name: str, excluded_families: Container[str]) -> list[str]:
    """The files that may contain `name`, except the indexed files of `excluded_families`."""
    # The word hashes of a configuration file omit some values, so they can rule out only source code.
    candidates = {*project.code.find_word_paths(name), *filter(is_text_file, project.code.list_paths())}
    return [path for path in candidates if get_family(path) not in excluded_families] + list_unindexed_paths(project)


def list_unindexed_paths(project: Project) -> list[str]:
    """Omits ignored, dotenv, image and font files, and installed packages."""
    indexed_paths, skipped = project.code.list_paths(), dict(project.code.list_skipped_files())
    return [
        path
        for path in project.code.tracker.list_paths()
        if path not in indexed_paths and skipped.get(path) != INSTALLED_PACKAGE and not is_dotenv_file(path)
        if not path.endswith(_BINARY_EXTENSIONS)
    ]


def search_paths(project: Project, name: str, paths: Iterable[str], pattern: bytes = b"") -> TextMatches:
    """Finds the occurrences of `name` at whose offset the regex `pattern` matches. Skips binary files."""
    code, matches, regex = project.code, TextMatches(), re.compile(pattern)
    indexed_paths, remaining_bytes = code.list_paths(), _MAX_SEARCHED_BYTES
    for path in sorted(paths, key=lambda path: (is_prose(path), is_text_file(path), is_test_path(path), path)):
        if len(matches.locations) >= _MAX_MATCHES:
            break
        if path in indexed_paths:  # It may have an unsaved buffer.
            data: bytes | None = (code.read_text(path) or "").encode(errors="replace")
        else:
            data = _read_as_utf8(project.workspace.root / path, min(remaining_bytes, _MAX_FILE_BYTES))
        if data is None:
            matches.unread_paths.append(path)
        else:
            remaining_bytes -= len(data)
            matches.locations += dict.fromkeys(
                (path, line) for line, offset in iter_occurrences(data, name) if regex.match(data, offset)
            )
    return matches


def search_case_variants(project: Project, name: str, family: str) -> list[tuple[str, int]]:
    """The (path, line) of each line that has `name` only in another letter case, in the indexed files of `family`."""
    locations = []
    for path in sorted(path for path in project.code.list_paths() if get_family(path) == family):
        data = (project.code.read_text(path) or "").encode(errors="replace")
        lines = {line for line, _ in iter_occurrences(data.lower(), name.lower())}
        locations += [(path, line) for line in sorted(lines - {line for line, _ in iter_occurrences(data, name)})]
    return locations


def is_prose(path: str) -> bool:
    """MDX is not prose, because it imports and renders components."""
    return path.endswith((".md", ".markdown", ".txt", ".rst", ".adoc", ".asciidoc", ".po", ".pot"))


def _read_as_utf8(file: Path, max_bytes: int) -> bytes | None:
    """Empty for a binary or special file. None if `file` is unreadable or has more than `max_bytes` of text."""
    if os.path.islink(file) or not os.path.isfile(file):
        return b""
    try:
        with open(file, "rb") as stream:
            data = stream.read(_HEADER_BYTES)
            is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            if b"\0" in data and not is_utf16:
                return b""
            if os.fstat(stream.fileno()).st_size > max_bytes:
                return None
            data += stream.read()
    except OSError:
        return None
    return data.decode("utf-16", "replace").encode() if is_utf16 else data
