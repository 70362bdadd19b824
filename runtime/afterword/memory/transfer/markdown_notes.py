"""Exports and parses notes as Markdown files with a `MEMORY.md` index, the layout that Claude Code also uses."""

import os
import re
import tempfile
import time
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from afterword.errors import UserError
from afterword.memory.catalog.indexer import Progress
from afterword.memory.decisions.note_repository import NoteRepository
from afterword.memory.items import Anchor, format_date
from afterword.memory.store.notes import Note, NoteBody, Revision, Scope, State
from afterword.text.markdown import escape_markdown
from afterword.text.tokenizer import truncate_line

INDEX_FILE_NAME = "MEMORY.md"
MAX_FILE_BYTES = 1 << 20
NOTE_FILE_PATTERN = re.compile(r"note-[0-9a-f]{10}\.md")
FIELDS = frozenset({"id", "revision", "date", "scope", "state", *(field.name for field in fields(NoteBody))}) - {"text"}

_HEADING = "# Afterword notes\n"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.S | re.M)
_FLAGS = {"true": True, "yes": True, "false": False, "no": False, "": False}


@dataclass(frozen=True)
class ImportedNote:
    """A note as parsed from a file."""

    body: NoteBody
    scope: Scope = "repository"
    state: State = "active"
    at: float | None = None
    part: str = ""  # Distinguishes the notes of one file.
    id: str = ""  # Set only for an exported note.
    base: str = ""  # The id of the revision that was exported.
    is_trusted: bool = True  # Whether a new note takes its `pinned`, `shared` and `scope` from the file.

    def matches(self, revision: Revision) -> bool:
        """Compares with normalized line endings, because reading a file normalizes them."""
        body = revision.body and replace(revision.body, text=re.sub(r"\r\n?", "\n", revision.body.text))
        return (self.body, self.state) == (body, revision.state)


def export_notes(repository: NoteRepository, directory: Path, progress: Progress | None = None) -> list[Note]:
    """Writes a file per active or proposed note, deletes the files of other notes, and returns the former."""
    index = directory / INDEX_FILE_NAME
    if index.exists() and not _is_export_index(index):
        raise UserError(f"{index} was not written by Afterword and would be overwritten. Choose another directory.")
    notes = sorted(
        (note for scope in repository.scopes.values() for note in scope.list_notes()), key=lambda note: -note.current.at
    )
    lines, written, outdated = [_HEADING], [], {}
    for count, note in enumerate(notes, 1):
        file, text = directory / f"note-{note.id}.md", None
        if note.state in ("active", "proposed"):
            text, title = render_note(note), escape_markdown(truncate_line(note.body.text, 100))
            lines.append(f"- [{title}]({file.name}) ({note.body.kind}, {format_date(note.text_changed_at)})")
            written.append(note)
        if (file.read_bytes() if file.exists() else None) != (text and text.encode()):
            outdated[file] = text
            if file.exists() and note.state != "purged":
                _check_unedited(file, note)
        if progress:
            progress(count, len(notes))
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for file, text in (outdated | {index: "\n".join(lines) + "\n"}).items():
        try:
            _write_atomically(file, text) if text else file.unlink()
        except OSError as error:
            raise UserError(f"Cannot write {file}: {error.strerror}. No file is truncated; export again.") from error
    return written


def write_gitignore(directory: Path) -> None:
    """Ignores the exported files. Otherwise private notes could be committed, or indexed and shown by a bot."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (directory / ".gitignore").open("a", encoding="utf-8") as rules:
        rules.write(f"\n/{INDEX_FILE_NAME}\n/note-*.md\n")


def render_note(note: Note) -> str:
    body = asdict(note.body) | {"tags": list(note.body.tags), "anchors": list(map(list, note.body.anchors))}
    text = body.pop("text")
    date = datetime.fromtimestamp(note.text_changed_at).astimezone().isoformat(timespec="seconds")
    front_matter = {
        "id": note.id,
        "revision": note.current.id,
        "date": date,
        "scope": note.scope,
        "state": note.state,
        **body,
    }
    serialized = yaml.safe_dump(front_matter, allow_unicode=True, sort_keys=False, default_flow_style=None)
    return f"---\n{serialized}---\n\n{text}\n"


def build_imported_note(front_matter: dict[str, Any], content: str) -> ImportedNote:
    """Raises `UserError` if `front_matter` or the note text `content` is invalid."""
    values = {field.name: front_matter[field.name] for field in fields(NoteBody) if field.name in front_matter}
    if invalid := [
        name for name, value in values.items() if name not in ("tags", "anchors") and type(value) is not str
    ]:
        raise UserError(f"`{invalid[0]}` in the front matter must be text; put it in quotes")
    try:
        for flag in {"pinned", "shared"} & values.keys():
            values[flag] = _FLAGS[values[flag].lower()]
        tags = values.get("tags", [])
        values["tags"] = tuple(tags.split(",") if isinstance(tags, str) else tags)
        values["anchors"] = tuple(Anchor(*map(str, anchor)) for anchor in values.get("anchors", []))
        values["kind"] = (values.get("kind") or "decision").lower()
        values.setdefault("source", "an imported file")
        values["text"] = content
        body = NoteBody(**values).validate()
        scope, state = front_matter.get("scope", "repository").lower(), front_matter.get("state", "active").lower()
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise UserError(f"a field of the front matter has the wrong form ({error})") from None
    if scope not in ("repository", "user") or state not in ("active", "proposed", "superseded", "forgotten"):
        raise UserError(f"`scope: {scope}` or `state: {state}` is not one that Afterword knows")
    imported = ImportedNote(body, scope, state, parse_timestamp(front_matter.get("date")))
    if re.fullmatch("[0-9a-f]{10}", note_id := str(front_matter.get("id", ""))):
        return replace(imported, id=note_id, base=str(front_matter.get("revision", "")))
    return imported


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Returns (front matter, content). All scalars are strings, so that `no`, `007` and dates stay unchanged."""
    front_matter, content = split_raw_front_matter(text)
    try:
        parsed = yaml.load(front_matter, yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise UserError(f"the front matter is not valid YAML: {truncate_line(str(error), 200)}") from None
    if not isinstance(parsed, dict):
        raise UserError("the front matter must be `name: value` lines")
    return {str(name).lower(): value for name, value in parsed.items()}, content


def split_raw_front_matter(text: str) -> tuple[str, str]:
    """A leading block without a `name:` line is treated as content between two horizontal rules."""
    match = _FRONT_MATTER.match(text)
    is_front_matter = match and (not match[1].strip() or re.search(r"^[\w\"'-]+ *:", match[1], re.M))
    return (match[1], match[2].strip()) if match and is_front_matter else ("", text.strip())


def read_file(file: Path) -> str:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{file.name} is larger than {MAX_FILE_BYTES >> 20} MB")
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{file.name} is not UTF-8 (byte {error.start}); save it as UTF-8") from None
    if "\0" in text and not NOTE_FILE_PATTERN.fullmatch(file.name):
        raise UserError(f"{file.name} is not UTF-8 (it holds a NUL byte); save it as UTF-8")
    return text


def parse_timestamp(value: object) -> float | None:
    """Returns None for an invalid date, and for a future date, which would outrank every later decision."""
    try:
        at = datetime.fromisoformat(str(value)).timestamp()
    except ValueError, OSError, OverflowError:
        return None
    return at if 0 < at <= time.time() else None


def read_indexed_names(directory: Path) -> set[str]:
    """Returns the file names in the export index of `directory`, or an empty set if it has none."""
    if not (index := directory / INDEX_FILE_NAME).is_file() or not _is_export_index(index):
        return set()
    return set(NOTE_FILE_PATTERN.findall(index.read_text(encoding="utf-8", errors="replace")))


def _is_export_index(file: Path) -> bool:
    """Reads only the first line, because an index has no size limit."""
    with file.open(encoding="utf-8-sig", errors="replace") as index:
        return index.readline(100) == _HEADING


def _check_unedited(file: Path, note: Note) -> None:
    try:
        imported = build_imported_note(*split_front_matter(read_file(file)))
    except UserError as error:
        raise UserError(f"{file} was edited, and cannot be read: {error}") from None
    if not any(map(imported.matches, note.revisions)):
        raise UserError(f"{file} was edited. Import it first, or delete it.")


def _write_atomically(file: Path, text: str) -> None:
    """Replaces `file` atomically, with owner-only permissions."""
    with tempfile.NamedTemporaryFile(dir=file.parent, prefix=".note-", delete_on_close=False) as temporary:
        temporary.write(text.encode())
        temporary.flush()
        os.fsync(temporary.fileno())
        temporary.close()
        os.replace(temporary.name, file)
