"""Terminal input and output, shared by the subcommands."""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from afterword import config
from afterword.errors import UserError
from afterword.operations import Caller, Result
from afterword.project import Project
from afterword.workspace.identity import find_workspace

PROGRESS_DELAY_SECONDS = 0.5  # A task that finishes sooner shows no progress bar.

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def strip_control_characters(text: str) -> str:
    """`text` may come from a commit or an agent, and its escape sequences would control the terminal."""
    return _CONTROL.sub("", text)


def get_confirmation_prompt() -> Callable[[str], bool] | None:
    """None if any standard stream is redirected, since a script must never wait for an answer."""

    def confirm(preview: str) -> bool:
        print(f"{strip_control_characters(preview)}\nContinue? [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    return confirm if all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)) else None


def create_progress_bar(name: str) -> Callable[[int, int], None] | None:
    if not sys.stderr.isatty():
        return None
    started = time.monotonic()
    bar: Any = None

    def report_progress(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and done < total and time.monotonic() - started > PROGRESS_DELAY_SECONDS:
            from tqdm import tqdm

            bar = tqdm(desc=name, total=total, initial=done, leave=False, unit="")
        if bar is not None:
            bar.total = total
            bar.update(done - bar.n)
            if done >= total:
                bar.close()
                bar = None  # The task may have another phase.

    return report_progress


def check_encoding(argv: list[str]) -> None:
    """Raises UserError if `argv` has undecodable bytes, which would be stored as question marks."""
    try:
        " ".join(argv).encode()
    except UnicodeEncodeError:
        raise UserError(
            f"the text is not valid {sys.getfilesystemencoding()}. Set LC_ALL to a locale with the terminal's encoding."
        ) from None


def get_current_directory() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise UserError("the current directory has been deleted. Change to one that exists.") from None


def create_caller() -> Caller:
    directory = get_current_directory()
    project = Project(find_workspace(directory), config.load_settings())
    return Caller(project, directory, progress=create_progress_bar, confirm=get_confirmation_prompt())


def print_result(result: Result, *, as_json: bool) -> int:
    print(json.dumps(result.data, ensure_ascii=False) if as_json else strip_control_characters(result.text))
    for warning in result.warnings if as_json else ():
        print(strip_control_characters(warning), file=sys.stderr)
    return int(result.failed)
