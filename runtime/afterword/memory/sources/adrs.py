"""Finds and parses architecture decision records (ADRs) in the Nygard and MADR formats."""

import os
import re
import time
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from afterword.memory.items import UNDATED, sanitize_text
from afterword.memory.sources.adr_status import is_empty_value, is_inactive_status, normalize_status
from afterword.workspace.files import UnreadableFileError, is_listed, read_regular_file, read_text
from afterword.workspace.git import find_boundary_commits, run_git
from afterword.workspace.identity import Workspace

ADR_DIRECTORIES = [
    f"{prefix}{name}"
    for prefix in ("", "doc/", "docs/", "doc/architecture/", "docs/architecture/", "architecture/")
    for name in ("adr", "adrs", "ADR", "decisions")
]

_VERSION = 2  # Increment when parsing changes, so that catalogs reindex their ADRs.
_FILE_NAME = re.compile(
    r"(?:[a-z]++[-_ ]?){0,3}\d+(?![-_](?:adr[-_])?(?:template|index|readme)\.md)(?:[-_. ].*)?\.md", re.I
)
# In order of preference. MADR lists rejected options beside the chosen one, so only its outcome counts.
_DECISION_HEADINGS = (
    r"(?:the |final |our |architectur\w+ )?decisions?(?: outcomes?| made| taken)?",
    r"decisions?\b(?!.*(?:driver|maker|criteria|date|record|log|factor|status|context|matri)).*",
    r".* (?:and|&) decisions?",
    r"chosen (?:option|solution|approach)|(?:proposed )?solution|resolution|outcome|proposal|what",
)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.S)
_FENCE = re.compile(r"^```.*?(?:^```|\Z)", re.S | re.M)
# A table with field names in its first row and values in its second.
_COLUMNS = re.compile(
    r"^((?:\|[* ]*+(?:status|date|deciders?|authors?|owners?|状态|日期)[* ]*+){2,}\|.*)\n\|[-:| ]++\n(\|.*)",
    re.I | re.M,
)
_CHINESE_HEADINGS = {"状态": "status", "决策": "decision", "决定": "decision", "背景": "context", "上下文": "context"}
_DATE_FORMATS = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


class Adr(NamedTuple):
    text: str
    title: str
    status: str  # Normalized.
    has_inactive_status: bool
    context: str
    decision: str
    date: float | None


def get_file_stamps(workspace: Workspace) -> dict[str, tuple[int, int, int]]:
    """Returns (ctime, mtime, parser version) for each ADR path. Fast enough to run before every prompt."""
    stamps, root = {}, workspace.root
    configured = (read_text(root, ".adr-dir") or "").strip() if (root / ".adr-dir").exists() else ""
    for directory in [*ADR_DIRECTORIES, configured] if configured else ADR_DIRECTORIES:
        if os.path.isdir(f"{root}/{directory}") and (relative_path := workspace.get_relative_path(directory)):
            for entry in os.scandir(root / relative_path):
                if _FILE_NAME.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                    stamps[f"{relative_path}/{entry.name}"] = (
                        entry.stat().st_ctime_ns,
                        entry.stat().st_mtime_ns,
                        _VERSION,
                    )
    return stamps


def get_creation_times(workspace: Workspace, directory: str) -> dict[str, float]:
    """Returns the time of the commit that added each file in `directory`.

    Files of one commit are spaced a second apart, in name order. A file that predates a shallow clone's boundary gets a
    timestamp below `UNDATED`.
    """
    log = [
        "log",
        "--diff-filter=A",
        "--no-renames",
        "--name-only",
        "--format=%x00%H%n%at",
        "--",
        f":(literal){directory}",
    ]
    commits = [commit.split("\n") for commit in (run_git(workspace.root, *log) or "").split("\0")[1:]]
    boundary = find_boundary_commits(workspace.root, workspace.common_dir)
    return {
        path: (UNDATED - 1 if sha in boundary else int(timestamp)) - offset
        for sha, timestamp, *paths in commits
        for offset, path in enumerate(reversed(paths))
        if path
    }


def read_adr(workspace: Workspace, path: str) -> Adr:
    """Raises `UnreadableFileError` if git ignores `path` or it cannot be read."""
    if not is_listed(workspace, path):
        raise UnreadableFileError("ignored by git")
    text = sanitize_text(_COMMENT.sub("", read_regular_file(str(workspace.root / path)).replace("\xa0", " ")))
    title, sections = _split_sections(text)
    status_section = next(
        filter(None, (sections.get(name) for name in ("status", "current status", "decision status"))), ""
    )
    status = normalize_status(status_section or _find_field("status|状态", text))
    if not is_empty_value(successor := _find_field("super[sc]eded[ _-]?by", text)) and not is_inactive_status(status):
        status = normalize_status(f"{status}\nSuperseded by {successor}")
    decisions = (
        body for pattern in _DECISION_HEADINGS for name, body in sections.items() if re.fullmatch(pattern, name)
    )
    decision = next(filter(None, decisions), "") or _find_field("decision|决策|决定", text)
    context = next((body for name, body in sections.items() if re.match("context|background|problem|why$", name)), "")
    return Adr(text, title or Path(path).stem, status, is_inactive_status(status), context, decision, _parse_date(text))


def _split_sections(text: str) -> tuple[str, dict[str, str]]:
    """Returns the title, and the text under each heading, including its subsections."""
    from markdown_it import MarkdownIt

    tokens, lines = MarkdownIt().parse(text), text.split("\n")
    headings = [
        (token.tag, inline.content, token.map)
        for token, inline in pairwise(tokens)
        if token.type == "heading_open" and token.map
    ]
    sections: dict[str, str] = {}
    for index, (level, heading, (_, start)) in enumerate(headings):
        name = re.sub(r"^(?::[a-z_]+:|[\W\d_])+|[\W_]+$", "", heading.lower()[:200])  # Numbering, emphasis and emoji.
        name = _CHINESE_HEADINGS.get(name, name)
        # The status section ends at the next heading of any level.
        end = next((span[0] for other, _, span in headings[index + 1 :] if other <= level or name == "status"), None)
        sections.setdefault(name, "\n".join(lines[start:end]).strip())
    return next((heading for level, heading, _ in headings if level == "h1"), ""), sections


def _find_field(name: str, text: str) -> str:
    """Returns the value of the field that matches `name`, from a table column or a `Name: value` line."""
    text = _FENCE.sub("", text)
    if table := _COLUMNS.search(text):
        for heading, cell in zip(table[1].split("|"), table[2].split("|"), strict=False):
            if re.fullmatch(name, heading.strip("* "), re.I):
                return cell.strip("* ")
    match = re.search(rf"^[-*|>#_ ]*+(?:{name})[*_ ]*+[:：|](.*)", text, re.I | re.M)
    return match[1].strip("\"'*_| \t") if match else ""


def _parse_date(text: str) -> float | None:
    """Returns None for a missing date, and for a future date, which would outrank every later decision."""
    parts = re.findall(r"\d+|[A-Z][a-z]{2,}", _find_field("date|日期", text))[:3]
    for date_format in _DATE_FORMATS:
        with suppress(ValueError, OSError):
            timestamp = datetime.strptime(" ".join(parts), date_format).timestamp()
            return timestamp if timestamp < time.time() + 86400 else None
    return None
