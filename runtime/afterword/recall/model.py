"""The input and output records of a recall."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from afterword.code.index.builder import ProgressCallback
from afterword.code.model import Focus
from afterword.text import block
from afterword.text.markdown import format_inline_code

# A bug report has its subject at the start and its stack trace at the end. The middle of a pasted log adds little.
MAX_CHARACTERS_PER_END = 6000

Section = Literal["answer", "record", "pinned", "rules", "notes", "memory", "work", "pointer", "code"]
SPECULATIVE_SECTIONS = ("work", "pointer", "code")  # They share a part of the budget, so that decisions always fit.
_SUMMARY_LABELS = (
    (("record", "memory", "work"), "memory", "memories"),
    (("rules",), "rule", "rules"),
    (("pinned", "notes"), "note", "notes"),
    (("pointer",), "pointer", "pointers"),
    (("answer",), "exact result", "exact results"),
    (("code",), "signature", "signatures"),
)


@dataclass(frozen=True)
class Attachment:
    path: str
    lines: tuple[int, int] | None = None


@dataclass(frozen=True)
class Request:
    text: str
    attachments: tuple[Attachment, ...] = ()
    external_attachments: tuple[Attachment, ...] = ()  # Files outside the workspace. Each path starts with `../`.

    @property
    def search_text(self) -> str:
        """`text` without injected blocks, and without the middle of a long prompt."""
        text = block.strip_blocks(self.text)
        if len(text) > 2 * MAX_CHARACTERS_PER_END:
            text = f"{text[:MAX_CHARACTERS_PER_END]}\n{text[-MAX_CHARACTERS_PER_END:]}"
        return text.encode(errors="replace").decode()


@dataclass(frozen=True)
class RecallContext:
    """The conversation state and the options that a recall depends on."""

    budget: int  # Maximum length of the block, in characters.
    reserved: int = 0  # The part of `budget` that only decisions and exact answers may use.
    focus: Focus = field(default_factory=Focus)
    injected_keys: Collection[str] = ()  # The `Entry.key`s that the agent already has.
    opened_paths: frozenset[str] = frozenset()  # The files that the agent has read or edited.
    is_opening: bool = False  # The first prompt of a conversation, which also gets pinned notes and note titles.
    excluded_session: str = ""  # The id of a session whose turns are still in the agent's context.
    shared_only: bool = False  # For someone other than the owner: excludes episodes and private notes.
    is_search: bool = False  # An explicit search, which also accepts weaker matches.
    directory: Path | None = None  # The agent's working directory.
    notices: tuple[str, ...] = ()  # Lines that are injected even if nothing is recalled.
    progress: ProgressCallback | None = None  # Reports indexing progress, in a process that waits for the index.


@dataclass(frozen=True)
class Entry:
    """One item of the block."""

    ref: str  # A memory's ref, or a definition's symbol.
    section: Section
    text: str
    title: str
    why: str
    path: str = ""
    line: int = 0
    at: float = 0
    scores: dict[str, float] = field(default_factory=dict)
    version: str = ""  # The item's full content, for `key`, when `text` is truncated or redacted.

    @property
    def key(self) -> str:
        """Content hash, used to avoid injecting the same item twice in a conversation."""
        content = f"{self.ref} {self.version or self.text}"
        return hashlib.blake2b(content.encode(errors="replace"), digest_size=8).hexdigest()


@dataclass
class RecallResult:
    entries: list[Entry] = field(default_factory=list)
    block: str = ""
    omitted: list[tuple[str, str]] = field(default_factory=list)  # Each ref with the reason.
    warnings: list[str] = field(default_factory=list)  # For the user.
    failed_stages: list[str] = field(default_factory=list)  # The recall continued without them.
    terms: list[str] = field(default_factory=list)
    milliseconds: dict[str, float] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        """One line for the user. Empty if there are no entries and no warnings."""
        parts = [
            f"{count} {singular if count == 1 else plural}"
            for sections, singular, plural in _SUMMARY_LABELS
            if (count := sum(entry.section in sections for entry in self.entries))
        ]
        titles = (entry.title for entry in self.entries if entry.section in ("record", "memory", "work"))
        paths = (entry.path for entry in self.entries if entry.section in ("answer", "code") and entry.path)
        # Editors render this line as Markdown or as plain text. Inline code is safe in both.
        first = "".join(f": {format_inline_code(name)}" for name in [*titles, *paths][:1])
        return " · ".join(self.warnings + [f"Recalled {', '.join(parts)}{first}"] * bool(parts))
