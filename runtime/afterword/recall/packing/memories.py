"""Packs pinned notes, standing rules, matching memories, earlier work and note titles."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from afterword.code.model import Definition
from afterword.memory.catalog.store import CatalogView
from afterword.memory.decisions.anchors import AnchorResolver
from afterword.memory.decisions.conventions import select_conventions
from afterword.memory.decisions.standing import find_competing_notes, get_standing
from afterword.memory.items import Item, format_date
from afterword.recall import excerpts, rendering, summaries
from afterword.recall.model import Entry, Section
from afterword.recall.packing.packer import Packer
from afterword.recall.ranking import Match, RankingResult
from afterword.recall.standing_lines import render_standing
from afterword.recall.work_ranking import RankedEpisode, select_episodes
from afterword.text.block import escape_line
from afterword.text.tokenizer import truncate_line

MAX_NOTE_TITLES = 8
MAX_BRIEF_MATCHES = 3
MAX_WORK_ENTRIES = 2  # Episodes that the working set selects.
MAX_EPISODES = 3  # Those, and the ones that match the prompt.
MIN_EXTRA_EPISODE_PROBABILITY = 0.3
MAX_ANCHORED_DEFINITIONS = 6
PINNED_SHARE = 0.4  # Of the budget, so that the first prompt has capacity left for its own subject.
MEMORY_SHARE = 0.85  # Of the remaining capacity. The rest is reserved for signatures.
PREFERRED_LENGTH = 4200  # An episode is truncated to this even if more would fit: the rest is mostly agent narration.
MAX_FOLLOW_UP_EPISODE_LENGTH = 900  # In a conversation that has its own context, a longer episode is summarized.


class _Selection(NamedTuple):
    item: Item
    why: str
    scores: Mapping[str, float] = {}


@dataclass
class MemoryPacker:
    """Packs the memories of one repository."""

    packer: Packer
    view: CatalogView
    resolver: AnchorResolver
    term_weights: Mapping[str, float]  # Of the query.
    warnings: list[str]  # For the user. Appended to.
    is_opening: bool
    is_search: bool
    anchored_definitions: list[Definition] = field(default_factory=list)  # Of the memories that were packed whole.
    _oversized_pinned: list[Item] = field(default_factory=list, init=False)
    _brief: list[_Selection] = field(default_factory=list, init=False)
    _has_work: bool = field(default=False, init=False)

    def pack_opening(self, root: Path) -> None:
        """Packs what opens every conversation: pinned notes and standing rules."""
        self._pack_pinned()
        for item, standing in select_conventions(self.view, root, self.resolver):
            labels = render_standing(standing, lambda each: self._is_packed(each.text))
            text = "\n".join([rendering.render_rule(item), *labels])
            # With a version of its own, it is given once more when a prompt is first about it.
            self.packer.add_entry(
                _create_entry(_Selection(item, "a standing rule"), "rules", text, f"rule {item.text}")
            )

    def pack_matches(self, view: CatalogView, ranking: RankingResult) -> None:
        """Packs `ranking.whole`, and defers `ranking.brief`. A nested repository's `view` adds its pinned notes."""
        if view is not self.view:
            nested = replace(self, view=view)
            nested._pack_pinned()
            nested.pack_matches(view, ranking)
            nested.pack_brief_matches()
            return
        self._brief = list(map(_select_match, ranking.brief))
        self.pack_whole_items(map(_select_match, ranking.whole))
        self.packer.omitted += [
            (match.candidate.item.short_ref, f"too weak a match (probability {match.probability:.2f})")
            for match in ranking.rejected[:5]
        ]

    def pack_notes(self, notes: Iterable[tuple[Item, str]]) -> None:
        """`notes` pairs each item with the reason for selecting it."""
        self.pack_whole_items(_Selection(item, why) for item, why in notes)

    def pack_whole_items(self, selections: Iterable[_Selection]) -> None:
        by_ref = {selection.item.ref: selection for selection in selections}
        for item, *_ in list(by_ref.values()):
            self.packer.remove_rule(item.short_ref)  # The prompt is about it, so it is given with its anchors instead.
            for note in find_competing_notes(item, self.view):
                by_ref.setdefault(note.ref, _Selection(note, f"has the same key as {item.ref}"))
        # Decisions are short, so they go first, and an episode that only repeats one is then left out.
        whole = sorted(self._filter_selections(by_ref.values()), key=lambda each: not each.item.is_decision)
        for episode in [each.item.ref for each in whole if each.item.kind == "chat"]:
            extracted = [each for each in whole if each.item.source == episode]
            whole = [each for each in whole if each not in extracted[1:]]  # The episode has the same words.
        reserved = int(self.packer.get_capacity("memory") * (1 - MEMORY_SHARE))
        for index, selection in enumerate(whole):
            item = selection.item
            section: Section = "memory" if item.is_decision else "work"
            capacity = self.packer.get_capacity(section) - reserved
            if item.kind == "chat" and not (self.is_opening or self.is_search):
                capacity = min(capacity, MAX_FOLLOW_UP_EPISODE_LENGTH)
            # Reserve up to half of the capacity for the later items, one of which may be the amendment.
            share = capacity - min(sum(len(later.item.text) + 300 for later in whole[index + 1 :]), capacity // 2)
            if item.kind == "decision" and self._is_packed(item.text) and not self._list_standing_lines(item):
                continue  # An earlier decision quotes it as its successor.
            if item.kind == "chat" and not self._has_quotable_turns(item):
                self._brief.insert(0, selection)
            elif self._pack_whole(selection, section, [min(share, PREFERRED_LENGTH), capacity]):
                anchors = [anchor for anchor in item.anchors if anchor.symbol][-MAX_ANCHORED_DEFINITIONS:]
                self.anchored_definitions += filter(None, (self.resolver.locate(each).definition for each in anchors))
            else:
                self._brief.insert(0, selection._replace(why=f"{selection.why}, but too long to give whole"))

    def pack_work(self, episodes: list[RankedEpisode]) -> None:
        count = 0
        for episode in select_episodes(episodes, is_opening=self.is_opening):
            selection = _Selection(episode.item, episode.why, {"probability": round(episode.probability, 2)})
            if count < MAX_WORK_ENTRIES:
                is_match = any(each.item.ref == episode.item.ref for each in self._brief)
                count += self.packer.has_ref(episode.item.ref) or self._pack_summary(selection, is_match=is_match)
        self._has_work = count > 0

    def pack_brief_matches(self) -> None:
        count = 0
        for selection in self._filter_selections(self._brief):
            if count >= MAX_BRIEF_MATCHES:
                break
            if selection.item.kind != "chat":
                count += self._pack_pointer(selection)
            elif self.is_search or self._admit_episode(selection):
                count += self._pack_summary(selection)

    def pack_note_titles(self) -> None:
        recent = [item for item in self.view.list_newest("note", MAX_NOTE_TITLES * 4) if not item.pinned]
        for item in [*self._oversized_pinned[:MAX_NOTE_TITLES], *recent[:MAX_NOTE_TITLES]]:
            if not self.packer.has_ref(item.ref) and not self._is_overridden(item):
                is_disputed = len(find_competing_notes(item, self.view)) > 1
                labels = " (an agent's)" * item.by_agent + " (disputed)" * is_disputed
                title = escape_line(f"[{item.ref}] {format_date(item.at)}{labels}: {item.title}")
                text = "\n".join([title, *self._list_standing_lines(item)])
                self.packer.add_entry(_create_entry(_Selection(item, "opens each conversation"), "notes", text))

    def _pack_pinned(self) -> None:
        reserved = int(self.packer.get_capacity("pinned") * (1 - PINNED_SHARE))
        for item in filter(self._admit_item, self.view.list_pinned()):
            capacity = self.packer.get_capacity("pinned") - reserved
            if not self._pack_whole(_Selection(item, "pinned by the user"), "pinned", [capacity]):
                self._oversized_pinned.append(item)
        if count := len(self._oversized_pinned):
            self.warnings.append(f"{count} pinned notes did not fit the budget and went by title only")

    def _admit_episode(self, selection: _Selection) -> bool:
        """A weak match is worth giving only if the working set has selected nothing."""
        is_weak = self._has_work and selection.scores.get("probability", 1) < MIN_EXTRA_EPISODE_PROBABILITY
        return not is_weak and sum(entry.ref.startswith("chat:") for entry in self.packer.entries) < MAX_EPISODES

    def _has_quotable_turns(self, item: Item) -> bool:
        """False if the user only asked questions, or if the match is a pasted plan or log or is already packed."""
        if not (turns := self._list_turns(item)):
            return False
        prompt = excerpts.find_best_turn(turns, self.term_weights).prompt
        # If its prompt is quoted only as a reversal, what it changed is not yet in the block.
        is_acted_on = item.changed and any(f"[{item.ref}]" in entry.text for entry in self.packer.entries)
        is_repetition = not is_acted_on and all(self._is_packed(turn.prompt) for turn in turns)
        return len(prompt) <= excerpts.MAX_TYPED_LENGTH and not is_repetition

    def _list_turns(self, item: Item) -> list[excerpts.Turn]:
        return excerpts.split_turns(item) if self.is_search else excerpts.list_work_turns(item)

    def _pack_summary(self, selection: _Selection, *, is_match: bool = True) -> bool:
        """Packs what an episode asked for and what came of it. Returns False if it has nothing to add."""
        item = selection.item
        # The version ignores the excerpt, so that a conversation is summarized once.
        if self.packer.was_injected(_create_entry(selection, "work", "", "summary")):
            return True
        if not (turns := self._list_turns(item)):
            return False
        term_weights = self.term_weights if is_match else {}
        summary = summaries.summarize_turn(summaries.select_turn(turns, term_weights), term_weights)
        if self._is_packed(summary.prompt):
            return False
        text = "\n".join([rendering.render_summary(item, summary), *self._list_standing_lines(item, summary.prompt)])
        return self.packer.add_entry(_create_entry(selection, "work", text, "summary"))

    def _pack_pointer(self, selection: _Selection) -> bool:
        item = selection.item
        is_quoted = item.kind == "decision" and self._is_packed(item.parts[0].text)
        if is_quoted or self.packer.was_injected(_create_entry(selection, "memory", "", item.text)):
            return False
        text = "\n".join([rendering.render_pointer(item, self.term_weights), *self._list_standing_lines(item)])
        return self.packer.add_entry(_create_entry(selection, "pointer", text, f"pointer {item.text}"))

    def _pack_whole(self, selection: _Selection, section: Section, capacities: list[int]) -> bool:
        """Packs the item within the first of `capacities` that it can be truncated to. Returns False if none."""
        item = selection.item
        remarks = rendering.list_remarks(item, self.resolver)
        standing = get_standing(item, self.view, self.resolver)
        labels = render_standing(standing, lambda each: self._is_packed(each.text))
        competing_notes = find_competing_notes(item, self.view)
        conflicts = []
        if len(competing_notes) > 1:
            newest = [note for note in competing_notes if not self._is_overridden(note)][-1]
            conflicts = [
                f"Check: notes on this key disagree. The newest that counts, {newest.ref}, wins until settled."
            ]
        sizes = (capacity - sum(len(label) + 1 for label in labels) for capacity in capacities)
        texts = (rendering.render_within(item, remarks + conflicts, size, self.term_weights) for size in sizes)
        if (text := next(filter(None, texts), None)) is None:
            return False
        warning = f"Notes conflict on {item.key or item.ref}: see /memory conflicts"
        if (item.contested or conflicts) and warning not in self.warnings:
            self.warnings.append(warning)
        if item.kind == "chat":  # Its own later turns may be among those quoted.
            labels = render_standing(standing, lambda each: each.text in text or self._is_packed(each.text))
        version = "\n".join([item.text, *render_standing(standing), *conflicts])
        entry = _create_entry(selection, section, "\n".join([text, *labels]), version)
        if item.kind != "adr" and item.anchors and (status := self.resolver.locate(item.anchors[-1])).state != "gone":
            entry = replace(entry, path=status.path, line=status.definition.line if status.definition else 0)
        return self.packer.add_entry(entry)

    def _list_standing_lines(self, item: Item, excerpt: str = "") -> list[str]:
        return render_standing(
            get_standing(item, self.view, self.resolver, excerpt), lambda each: self._is_packed(each.text)
        )

    def _is_packed(self, text: str) -> bool:
        """Whether an entry already quotes `text`, as when a rule was restated in several conversations."""
        words = _join_words(text)
        entries = [*self.packer.entries, *self.packer.repeated]
        return len(words) > 10 and any(words in _join_words(entry.text) for entry in entries)

    def _filter_selections(self, selections: Iterable[_Selection]) -> list[_Selection]:
        return [
            each for each in selections if not self.packer.has_ref(each.item.short_ref) and self._admit_item(each.item)
        ]

    def _admit_item(self, item: Item) -> bool:
        """Returns False for an overridden note, and records it as omitted."""
        if is_overridden := self._is_overridden(item):
            why = "an agent's note that contradicts the user's" if item.by_agent else "this repository has its own rule"
            self.packer.omitted.append((item.ref, why))
        return not is_overridden

    def _is_overridden(self, item: Item) -> bool:
        """Whether a note with the same key replaces `item`. Any other replaced item is packed with its successor."""
        successor = get_standing(item, self.view).by if item.key else None
        return successor is not None and successor.key == item.key


def _select_match(match: Match) -> _Selection:
    """The keys of the scores appear in the JSON of `why` and `recall`."""
    candidate = match.candidate
    scores = {
        "probability": match.probability,
        "score": candidate.relevance,
        "words": candidate.term_score,
        "coverage": candidate.coverage,
        "meaning": candidate.similarity or 0,
        "anchor": candidate.anchor_weight,
    }
    return _Selection(candidate.item, match.why, {name: round(value, 2) for name, value in scores.items()})


def _create_entry(selection: _Selection, section: Section, text: str, version: str = "") -> Entry:
    item, why, scores = selection
    path = item.ref.removeprefix("adr:") if item.kind == "adr" else item.anchors[-1].path if item.anchors else ""
    at = 0 if item.by_agent else item.at  # The last entry takes precedence, so an agent's note must sort first.
    return Entry(item.short_ref, section, text, truncate_line(item.title, 60), why, path, 0, at, {**scores}, version)


def _join_words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))
