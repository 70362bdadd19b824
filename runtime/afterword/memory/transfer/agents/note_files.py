"""Converts the Markdown files in which agents keep their memory to notes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from afterword.errors import UserError
from afterword.memory.items import split_sentences
from afterword.memory.store.notes import MAX_NOTE_LENGTH, Kind, NoteBody, Scope
from afterword.memory.transfer.markdown_notes import (
    ImportedNote,
    parse_timestamp,
    split_front_matter,
    split_raw_front_matter,
)

_KINDS: dict[str, Kind] = {"user": "preference", "feedback": "convention"}


def list_markdown_files(directory: Path) -> list[Path]:
    files = [file for file in directory.rglob("*") if file.suffix.lower() == ".md" and file.is_file()]
    visible = [file for file in files if not any(part.startswith(".") for part in file.relative_to(directory).parts)]
    return sorted(file for file in visible if file.name.upper() not in ("MEMORY.MD", "IMPORTED.MD"))


def split_into_notes(
    part: str, content: str, front_matter: dict[str, Any], source: str, scope: Scope
) -> Iterator[ImportedNote]:
    """Yields one note, or several if `content` exceeds `MAX_NOTE_LENGTH`."""
    title = str(front_matter.get("description") or front_matter.get("name") or "")[:1000].strip()
    texts, max_length = [""], MAX_NOTE_LENGTH - len(title) - 100
    for paragraph in re.split(r"\n\s*\n", content.strip()):
        for chunk in [paragraph] if len(paragraph) <= max_length else split_sentences(paragraph):
            for start in range(0, len(chunk), max_length):
                if len(texts[-1]) + len(chunk) > max_length and texts[-1]:
                    texts.append("")
                texts[-1] = f"{texts[-1]}\n\n{chunk[start : start + max_length]}".strip()
    tags = tuple(re.findall(r"[^\s\[\],'\"][^\[\],'\"]*", str(front_matter.get("tags", ""))))
    at = parse_timestamp(front_matter.get("updated") or front_matter.get("modified") or front_matter.get("created"))
    for index, segment in enumerate(texts):
        if text := (segment if title in segment else f"{title}\n\n{segment}").strip():
            body = NoteBody(
                text, _KINDS.get(str(front_matter.get("type")), "decision"), tags=tags, source=source, author=source
            )
            yield ImportedNote(body, scope, at=at, part=f"{part} {index}")


def parse_lenient_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Models and dsh write unescaped values, which YAML would reject at a `:` or truncate at a `#`."""
    raw, content = split_raw_front_matter(text)
    pairs = (line.partition(":") for line in raw.splitlines())
    front_matter: dict[str, Any] = {
        name.strip().lower(): re.sub(r'^"(.*)"$', r"\1", value.strip()) for name, _, value in pairs
    }
    if " #" not in raw:
        with suppress(UserError):
            front_matter |= split_front_matter(text)[0]
    return front_matter, content
