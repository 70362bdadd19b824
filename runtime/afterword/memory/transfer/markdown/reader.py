"""Parses a Markdown file: an export or a short file as one note, and an instruction file as one note per rule."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from afterword.errors import UserError
from afterword.memory.store.notes import MAX_NOTE_LENGTH
from afterword.memory.transfer.markdown.selection import match_instruction_file
from afterword.memory.transfer.markdown_notes import (
    FIELDS,
    INDEX_FILE_NAME,
    ImportedNote,
    build_imported_note,
    split_front_matter,
)
from afterword.text.tokenizer import truncate_line

_TITLE_FIELDS = ("title", "description")
_PATH_FIELDS = ("paths", "globs", "applyto")  # Claude Code's, Cursor's and Copilot's name for where rules apply.
_MAX_QUOTED = 3


def read_notes(file: Path, text: str, root: Path) -> tuple[list[ImportedNote], list[str]]:
    """Returns the notes in `file`, and a warning for each kind of omitted text."""
    front_matter, content = split_front_matter(text)
    if "id" in front_matter and "revision" in front_matter:
        return [build_imported_note(front_matter, content)], []
    unknown = front_matter.keys() - {*FIELDS, *_TITLE_FIELDS, *_PATH_FIELDS}
    warnings = [f"unknown front matter was omitted: {', '.join(sorted(unknown))}"] if unknown else []
    front_matter.pop("source", None)  # A file cannot attribute its text to the user.
    context = [title for name in _TITLE_FIELDS if (title := _join_values(front_matter.get(name))) not in content]
    context += [f"For {paths}" for name in _PATH_FIELDS if (paths := _join_values(front_matter.get(name)))]
    path = file.relative_to(root).as_posix() if file.is_relative_to(root) else file.as_posix()
    instructions = match_instruction_file(path)
    full_text = "\n\n".join([*context, content])
    if not instructions and file.name.upper() != INDEX_FILE_NAME.upper() and len(full_text) <= MAX_NOTE_LENGTH:
        return [build_imported_note(front_matter, full_text)] if full_text.strip() else [], warnings

    from afterword.memory.transfer.markdown.rules import split_rules

    if instructions and file.is_relative_to(root) and (directory := path[: instructions.start()]):
        context.insert(0, f"In {directory}/")
    result = split_rules(content, context)
    if result.omitted:
        quoted = "; ".join(truncate_line(omitted, 60) for omitted in result.omitted[:_MAX_QUOTED])
        warnings.append(f"comments, includes and index entries were omitted ({len(result.omitted)}): {quoted}")
    if front_matter.pop("key", None):  # Rules with one key would all conflict.
        warnings.append("`key` was omitted, because the file holds several notes")
    front_matter.pop("id", None)
    front_matter = {"kind": "convention" if instructions else "decision", "author": file.name} | front_matter
    notes, occurrences = [], Counter[str]()
    for rule in result.rules:
        # Identified by its own text, so that adding, moving or renumbering other rules does not change it.
        identity = " ".join(rule.text.lstrip("0123456789. ").split())
        occurrences[identity] += 1
        notes.append(replace(build_imported_note(front_matter, str(rule)), part=f"{occurrences[identity]} {identity}"))
    return notes, warnings


def _join_values(value: Any) -> str:
    if isinstance(value, dict):
        raise UserError("a title or a path in the front matter must be text; put it in quotes")
    return ", ".join(map(str, value)) if isinstance(value, list) else value or ""
