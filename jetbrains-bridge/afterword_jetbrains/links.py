"""Rewrites output for the IDE's console, which links one `path:line` per line, and only an absolute path."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

MAX_PATH = 260

_LINE_NUMBER = re.compile(r":\d+")
_PATH_START = re.compile(r"(?<![A-Za-z0-9_./\\-])\S")


class LinkingWriter(io.StringIO):
    """Makes a location at the start of a line absolute. Other locations are unchanged, and listed on `close`."""

    def __init__(self, console: TextIO, project: Path, root: Path) -> None:
        """`project` is the IDE's unresolved project path, and `root` is the workspace root."""
        super().__init__()
        self._console, self._project, self._root = console, project, root
        self._partial_line, self._cited = "", dict[str, None]()

    def write(self, text: str) -> int:
        *lines, self._partial_line = (self._partial_line + text).split("\n")
        for line in lines:
            print(self._link_line(line), file=self._console, flush=True)
        return len(text)

    def close(self) -> None:
        if self._partial_line:
            self.write("\n")
        if self._cited and not self.closed:
            print("", *self._cited, sep="\n", file=self._console, flush=True)
        super().close()

    def _link_line(self, line: str) -> str:
        locations = list(self._find_locations(line))
        self._cited |= dict.fromkeys(location for start, _, location in locations if start)
        return next((location + line[end:] for start, end, location in reversed(locations) if not start), line)

    def _find_locations(self, line: str) -> Iterator[tuple[int, int, str]]:
        """Yields (start, end, absolute location). Paths have no delimiter, so the longest existing one is used."""
        for number in _LINE_NUMBER.finditer(line):
            for first in _PATH_START.finditer(line, max(0, number.start() - MAX_PATH), number.start()):
                if file := self._resolve_file(line[first.start() : number.start()]):
                    yield first.start(), number.end(), f"{file}{number[0]}"
                    break

    def _resolve_file(self, path: str) -> Path | None:
        project = self._project.resolve()
        for directory in (self._root, project):
            # Check containment before any I/O: on Windows, a stat of \\host\share would connect to that host.
            file = Path(os.path.normpath(directory / path))
            if (file.is_relative_to(self._root) or file.is_relative_to(self._project)) and os.path.isfile(file):
                # The IDE recognizes files only under the path that it opened, which may contain a symbolic link.
                return self._project / file.relative_to(project) if file.is_relative_to(project) else file
        return None
