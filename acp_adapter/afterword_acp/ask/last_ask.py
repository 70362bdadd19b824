"""The state that `ask --continue` resumes, for each directory: a session id or a location, never any prompt text."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from afterword.operations import Caller, Result


@dataclass(frozen=True)
class LastAsk:
    session: str = ""  # Empty after an index lookup, which has no session.
    path: str = ""  # The location of a lookup's first result.
    lines: str = ""

    @staticmethod
    def from_lookup(answer: Result) -> LastAsk:
        first = answer.data[0] if answer.data else {}
        lines = f"{first['line']}:{first.get('end_line', first['line'])}" if "line" in first else ""
        return LastAsk(path=first.get("path", ""), lines=lines)


def load_state(caller: Caller) -> LastAsk | None:
    file = _get_state_path(caller)
    return LastAsk(**json.loads(file.read_bytes())) if file.exists() else None


def save_state(caller: Caller, last: LastAsk) -> None:
    file = _get_state_path(caller)
    (temporary_file := file.with_suffix(f".{os.getpid()}")).write_text(json.dumps(asdict(last)), encoding="ascii")
    temporary_file.replace(file)


def _get_state_path(caller: Caller) -> Path:
    name = hashlib.sha256(os.fsencode(caller.directory)).hexdigest()[:16]
    return caller.project.workspace.index_directory / f"ask-{name}.json"
