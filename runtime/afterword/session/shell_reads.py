"""Finds the files, and the line ranges, that a shell command prints. Some agents have no other way to read a file."""

import os
import re

MAX_COMMAND_LENGTH = 4000  # The rest of a longer command is usually the body of a here-document.
MAX_FILES = 20
LAST_LINE = 1 << 30  # The end of a range that extends to the end of its file.

_READERS = {"cat", "bat", "nl", "less", "more", "head", "tail", "sed", "awk", "grep", "rg", "type", "get-content", "gc"}
_SHELLS = {"sh", "bash", "zsh", "pwsh", "powershell"}
_OPERATOR_CHARACTERS = "();<>|&\n"

_Lines = tuple[int, int] | None


def list_shell_reads(command: str, directory: str) -> list[tuple[str, _Lines]]:
    """Returns (path, lines) for each existing file."""
    reads: list[tuple[str, _Lines]] = []
    piped_count = 0  # The number of trailing `reads` whose text is the next program's input.
    for argv, operator in _split_commands(command[:MAX_COMMAND_LENGTH]):
        program, arguments = os.path.basename(argv[0]).lower().removesuffix(".exe"), argv[1:]
        start = len(reads) - piped_count
        if program == "cd" and arguments:
            directory = os.path.join(directory, os.path.expanduser(arguments[-1]))
        elif program in _SHELLS and len(arguments) > 1:
            reads += list_shell_reads(arguments[-1], directory)
        elif program in _READERS:
            ranges = _parse_ranges(program, arguments)
            if paths := _list_files(arguments, directory):
                start = len(reads)
            else:  # A filter, as in `nl FILE | sed -n 5,9p`.
                paths = [path for path, _ in reads[start:]] if ranges else []
            if paths:
                reads[start:] = [(path, lines) for path in paths for lines in list[_Lines](ranges) or [None]]
        piped_count = len(reads) - start if operator == "|" else 0
    return list(dict.fromkeys(reads))[:MAX_FILES]


def _split_commands(text: str) -> list[tuple[list[str], str]]:
    """Returns the argv of each simple command, without output redirections, and the operator that follows it."""
    import shlex

    lexer = shlex.shlex(text.replace("\\\n", " "), posix=True, punctuation_chars=_OPERATOR_CHARACTERS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    lexer.escape = "" if os.sep == "\\" else lexer.escape
    commands, argv = [], list[str]()
    try:
        for token in lexer:
            if token.strip(_OPERATOR_CHARACTERS) or not token:
                argv += [token] if argv or "=" not in token else []  # Skips leading variable assignments.
            elif "<<" in token:  # The body of a here-document is data.
                break
            elif ">" in token:
                lexer.get_token()
            elif token != "<":
                commands.append((argv, token.strip()))
                argv = []
    except ValueError:  # An unclosed quotation. The commands before it are still valid.
        argv = []
    return [command for command in [*commands, (argv, "")] if command[0]]


def _list_files(arguments: list[str], directory: str) -> list[str]:
    paths = []
    for argument in map(os.path.expanduser, arguments):
        if "*" in argument and "\0" not in argument:
            from glob import glob

            paths += sorted(glob(argument, root_dir=directory))[:MAX_FILES]
        else:
            paths.append(argument)
    return [file for path in paths if os.path.isfile(file := os.path.join(directory, path))]


def _parse_ranges(program: str, arguments: list[str]) -> list[tuple[int, int]]:
    """Empty if the program prints the whole file, or lines that its arguments do not give."""
    if program not in ("sed", "head", "tail"):
        return []
    text = " ".join(arguments)
    if program == "sed":
        matches = re.findall(r"(?<![\w/.,])(\d{1,9})(?:,(\d{1,9}|\$))?p\b", text)
        return [(int(first), LAST_LINE if last == "$" else int(last or first)) for first, last in matches]
    count = re.search(r"(?:^| )(?:-n ?|--lines[= ]|-)(\+?)(\d{1,9})\b", text)
    if program == "head":
        return [(1, int(count[2]) if count else 10)]
    return [(int(count[2]), LAST_LINE)] if count and count[1] else []
