"""Budget accounting for the block. An entry is added whole or omitted, never truncated."""

from collections.abc import Collection
from dataclasses import replace

from afterword.recall.model import SPECULATIVE_SECTIONS, Entry, Section
from afterword.recall.rendering import HEADINGS, MULTILINE_SECTIONS, render_block
from afterword.text.block import escape_line
from afterword.text.redaction import redact


class Packer:
    def __init__(
        self, budget: int, injected_keys: Collection[str] = (), notices: Collection[str] = (), reserved: int = 0
    ) -> None:
        """`injected_keys` holds the `Entry.key`s that the agent already has. `notices` are lines for the agent.

        `budget` and `reserved` are in characters. `SPECULATIVE_SECTIONS` may not use the last `reserved` of it.
        """
        self._injected_keys, self._reserved = injected_keys, reserved
        self._remaining = budget - len(render_block([], notices))
        self.entries: list[Entry] = []
        self.repeated: list[Entry] = []  # Selected again, but the agent already has them.
        self.omitted: list[tuple[str, str]] = []  # Each ref with the reason.

    def get_capacity(self, section: Section) -> int:
        """Returns the length of the longest text that still fits into `section`."""
        has_heading = any(entry.section == section for entry in self.entries)
        heading_length = 0 if has_heading else len(HEADINGS[section]) + 2
        return self._remaining - 2 - heading_length - self._reserved * (section in SPECULATIVE_SECTIONS)

    def has_ref(self, ref: str) -> bool:
        return any(entry.ref == ref for entry in self.entries)

    def remove_rule(self, ref: str) -> None:
        for entry in [each for each in self.entries if (each.ref, each.section) == (ref, "rules")]:
            self.entries.remove(entry)
            self._remaining += len(entry.text)

    def was_injected(self, entry: Entry) -> bool:
        return entry.key in self._injected_keys

    def add_entry(self, entry: Entry) -> bool:
        """Returns True if `entry` was added or had been injected earlier, and False if it does not fit."""
        if self.was_injected(entry) and entry.section not in ("answer", "record"):
            self.repeated.append(entry)
            self.omitted.append((entry.ref, "given earlier in this conversation"))
            return True
        text, capacity = redact(entry.text), self.get_capacity(entry.section)
        if entry.section not in MULTILINE_SECTIONS:
            text = escape_line(text)
        if len(text) > capacity:
            self.omitted.append((entry.ref, "over the budget"))
            return False
        self._remaining = capacity - len(text) + self._reserved * (entry.section in SPECULATIVE_SECTIONS)
        self.entries.append(
            entry if text == entry.text else replace(entry, text=text, version=entry.version or entry.text)
        )
        return True
