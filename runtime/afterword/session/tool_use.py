"""A finished tool call, as the files that it read or edited.

A hook process imports this module on its fast path, so the records are plain classes: importing `dataclasses` or
`typing` costs about as much as starting Python.
"""

import os

from afterword.session.shell_reads import LAST_LINE, list_shell_reads

LineRange = tuple[int, int]  # 1-based and inclusive.


class FileAccess:
    def __init__(self, path: str, lines: LineRange | None = None, is_edit: bool = False, new_text: str = "") -> None:
        """`new_text` is the text that an edit inserted. Without it or `lines`, the whole file is accessed."""
        self.path, self.lines, self.is_edit, self.new_text = path, lines, is_edit, new_text


class ToolUse:
    def __init__(
        self,
        call_id: str,
        directory: str,
        accesses: list[FileAccess] | tuple[FileAccess, ...] = (),
        command: str = "",
        subagent: str = "",
    ) -> None:
        """`directory` is the base of relative paths, and `command` the shell command that the call ran, if any.

        `subagent` identifies the caller if it has a context of its own.
        """
        self.call_id, self.directory, self.accesses = call_id, directory, accesses
        self.command, self.subagent = command, subagent

    def resolve_accesses(self, root: str) -> list[FileAccess]:
        """Returns `accesses` and those of `command`, with paths relative to `root`. Omits files outside it."""
        accesses, prefix = list(self.accesses), os.path.join(root, "")
        if self.command:
            accesses += [FileAccess(*read) for read in list_shell_reads(self.command, self.directory)]
        return [
            FileAccess(path.removeprefix(prefix).replace(os.sep, "/"), access.lines, access.is_edit, access.new_text)
            for access in accesses
            if "\0" not in access.path
            and (path := os.path.realpath(os.path.join(self.directory, access.path))).startswith(prefix)
        ]

    def list_writes(
        self, accesses: list[FileAccess], started_at: float, ended_at: float
    ) -> list[tuple[float, float, tuple[str, ...], bool]]:
        """The fields of the `ToolCall` that this amounts to. Empty if it only reads. `accesses` are resolved."""
        paths = tuple(dict.fromkeys(access.path for access in accesses if access.is_edit))
        return [(started_at, ended_at, paths, bool(self.command))] if paths or self.command else []


def get_line_range(offset: object, limit: object) -> LineRange | None:
    """The range of a read tool's arguments: `limit` lines from the 1-based `offset`. Ignores other types than int."""
    first = offset if type(offset) is int and offset > 0 else 1
    last = first + limit - 1 if type(limit) is int and limit > 0 else LAST_LINE
    return None if (first, last) == (1, LAST_LINE) else (first, last)
