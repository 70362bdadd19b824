"""`Item`, the common representation of each kind of memory in the catalog, and text utilities."""

import hashlib
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from afterword.text import block
from afterword.text.redaction import redact

MAX_TEXT_LENGTH = 100_000
UNDATED = 86_400  # A timestamp below this value is only a sort key for an item whose date is unknown.
_MAX_SECRET_LENGTH = 20_000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？；])|\n\s*\n|\n(?=\s*[-*] )")
_REASON = re.compile(
    r"(?i)\b(?:because|so that|otherwise|in order to|rather than|instead of|to (?:avoid|prevent)|on purpose|deliberate|"
    r"intentional|must|never|do not|since (?:we|it|the|they))|因为|由于|否则|避免|以免|必须|不要"
)
_MIN_REASONED_LENGTH = 60


class Anchor(NamedTuple):
    """A reference to a version of code. An empty `symbol` means the file. Commit anchors have no `fingerprint`."""

    path: str
    symbol: str = ""
    fingerprint: str = ""

    @property
    def is_external(self) -> bool:
        """Whether the file is in a repository outside the workspace."""
        return self.path.startswith("../")


class Edit(NamedTuple):
    """Evidence of one turn's change to one file, as hashes of text."""

    path: str
    at: float  # When the turn started.
    added: tuple[int, ...]  # Lines that the file did not have before.
    removed: tuple[int, ...]  # Pairs of adjacent lines that it does not have after.

    @classmethod
    def from_json(cls, fields: list[Any]) -> Edit:
        path, at, added, removed = fields
        return cls(path, at, tuple(added), tuple(removed))


class Part(NamedTuple):
    speaker: str  # "User" or "Agent" in an episode. Otherwise a label such as "Reason", or empty.
    text: str


@dataclass(frozen=True)
class Item:
    """A recallable memory. The field names are stored in the catalog and are the JSON keys of `memory show`."""

    ref: str  # `note:ID`, `decision:ID`, `chat:ID`, `commit:SHA` or `adr:PATH`.
    at: float
    title: str
    parts: list[Part]
    anchors: list[Anchor] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # The files that an episode changed.
    origin: str = ""  # Author and source, shown in the heading.
    session: str = ""
    branch: str = ""
    key: str = ""
    expires: float | None = None
    pinned: bool = False
    private: bool = False
    by_agent: bool = False
    everywhere: bool = False  # True for a user-scope note.
    contested: bool = False  # True for a note with concurrent revisions.
    reverts: str = ""
    source: str = ""  # The ref of the episode that a decision was extracted from.
    turn: int = 0  # The id of that episode's turn.
    repetitions: int = 1  # The number of conversations that state the decision.
    is_rule: bool = False  # A short convention for the whole project.
    restates: str = ""  # For a note, the ref of the extracted decision that it makes redundant.
    edits: list[Edit] = field(default_factory=list)
    prompt_times: list[float] = field(default_factory=list)  # For an episode, the time of each "User" part.

    @property
    def kind(self) -> str:
        return self.ref.partition(":")[0]

    @property
    def is_decision(self) -> bool:
        """False for an episode, and for a commit whose message gives no reason."""
        if self.kind == "commit":
            return len(self.text) >= _MIN_REASONED_LENGTH and bool(_REASON.search(self.text))
        return self.kind != "chat"

    @property
    def short_ref(self) -> str:
        return self.ref[: len("commit:") + 10] if self.kind == "commit" else self.ref

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts)

    def list_prompts(self) -> list[tuple[float, str]]:
        """Returns the time and text of each prompt of an episode."""
        return list(zip(self.prompt_times, (text for speaker, text in self.parts if speaker == "User"), strict=False))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Item:
        fields["edits"] = list(map(Edit.from_json, fields["edits"]))
        fields["parts"] = [Part(*part) for part in fields["parts"]]
        fields["anchors"] = [Anchor(*anchor) for anchor in fields["anchors"]]
        return cls(**fields)


def deduplicate_anchors(anchors: Iterable[Anchor]) -> list[Anchor]:
    """Keeps the last anchor for each (path, symbol) pair. Overloads share a pair."""
    return list({anchor[:2]: anchor for anchor in anchors}.values())


def sanitize_text(text: str, limit: int = MAX_TEXT_LENGTH) -> str:
    """Removes injected blocks, secrets and lone surrogates from `text`, and truncates its middle to fit `limit`."""
    text, half = block.strip_blocks(text), limit // 2
    if len(text) > limit:
        # Redact before truncating: no pattern would match a secret that was cut in half.
        head, tail = redact(text[: half + _MAX_SECRET_LENGTH]), redact(text[-half - _MAX_SECRET_LENGTH :])
        text = f"{head[:half]}\n[…]\n{tail[-half:]}"
    return redact(text).encode(errors="replace").decode().strip()


def split_sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def hash_passage(passage: str) -> str:
    return hashlib.blake2b(passage.encode(), digest_size=8).hexdigest()


def format_date(timestamp: float) -> str:
    return "undated" if 0 < timestamp < UNDATED else time.strftime("%Y-%m-%d", time.localtime(timestamp))


def is_future(timestamp: float) -> bool:
    """Whether `timestamp` is later than now by more than ordinary clock drift."""
    return timestamp > time.time() + 300
