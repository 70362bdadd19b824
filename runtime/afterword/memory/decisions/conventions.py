"""Selects the standing rules that open a conversation."""

from contextlib import suppress
from pathlib import Path
from typing import Protocol

from afterword.memory.decisions.anchors import AnchorResolver
from afterword.memory.decisions.standing import RelatedItems, Standing, get_standing
from afterword.memory.decisions.statements import list_meaningful_terms
from afterword.memory.items import Item

MAX_TOTAL_LENGTH = 400
MAX_CANDIDATES = 40
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md")
MIN_DOCUMENTED_SHARE = 0.6  # Of a rule's terms, on one line of an instruction file.
_MAX_FILE_LENGTH = 100_000


class RuleIndex(RelatedItems, Protocol):
    def list_rules(self, limit: int) -> list[Item]: ...


def select_conventions(
    view: RuleIndex, root: Path, resolver: AnchorResolver | None = None
) -> list[tuple[Item, Standing]]:
    """Returns the rules in force that fit `MAX_TOTAL_LENGTH`, and that no instruction file in `root` states."""
    if not (rules := view.list_rules(MAX_CANDIDATES)):
        return []
    lines, selected, length = _read_instruction_lines(root), [], 0
    for rule in rules:
        text = rule.parts[0].text
        if (
            length + len(text) <= MAX_TOTAL_LENGTH
            and not _is_stated(text, lines)
            and (standing := get_standing(rule, view, resolver)).is_in_force
        ):
            selected.append((rule, standing))
            lines.append(text.lower())
            length += len(text)
    return selected


def _is_stated(rule: str, lines: list[str]) -> bool:
    """A line with the opposite polarity contradicts `rule`, so it does not count."""
    terms = set(list_meaningful_terms(rule))
    subject = terms - {"not"}
    required = len(subject) if len(subject) < 3 else MIN_DOCUMENTED_SHARE * len(subject)
    # A stem's first letters are a prefix of its word. Testing them is far faster than tokenizing each line.
    prefixes = [term[:4].removesuffix("i") for term in subject]
    for line in lines:
        if sum(prefix in line for prefix in prefixes) >= required:
            line_terms = set(list_meaningful_terms(line))
            if len(subject & line_terms) >= required and ("not" in terms) == ("not" in line_terms):
                return True
    return False


def _read_instruction_lines(root: Path) -> list[str]:
    lines = []
    for path in filter(Path.is_file, map(root.joinpath, INSTRUCTION_FILES)):
        with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            lines += file.read(_MAX_FILE_LENGTH).lower().splitlines()
    return lines
