"""Reads JSON that another program wrote. A field of an unexpected type counts as missing."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from afterword.errors import UserError
from afterword.memory.transfer.markdown_notes import read_file

Entry = dict[str, Any]


def join_text(blocks: list[Entry]) -> str:
    return "\n".join(str(block.get("text", "")) for block in blocks).strip()


def get_blocks(content: object) -> list[Entry]:
    if isinstance(content, str):
        return [{"text": content}]
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def get_object(entry: Entry, name: str) -> Entry:
    return value if isinstance(value := entry.get(name), dict) else {}


def get_directory(entry: Entry, name: str) -> Path | None:
    return Path(value).resolve() if isinstance(value := entry.get(name), str) and "\0" not in value else None


def read_entries(file: Path, invalid_lines: list[int] | None = None) -> Iterator[Entry]:
    """Appends the number of each line that is not a JSON object to `invalid_lines`."""
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        for line_number, line in enumerate(lines, 1):
            try:
                entry = json.loads(line)
            except ValueError:
                # The last line may be half written.
                if not line.strip() or (line_number > 1 and not line.endswith("\n")):
                    continue
                entry = None
            if isinstance(entry, dict):
                yield entry
            elif invalid_lines is not None:
                invalid_lines.append(line_number)


def read_first_entry(file: Path) -> Entry:
    """Empty if `file` is unreadable, which must not stop the import of the others."""
    with suppress(OSError):
        return next(read_entries(file), {})
    return {}


def read_json_object(file: Path) -> Entry:
    try:
        return dict(json.loads(read_file(file))) if file.is_file() else {}
    except (ValueError, TypeError) as error:
        raise UserError(f"{file} is not a JSON object: {error}") from None
