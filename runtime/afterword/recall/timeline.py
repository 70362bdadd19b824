"""Answers questions about recent work from the recorded conversations and the commits."""

import itertools
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from afterword.memory.catalog.decision_indexer import extract_decisions
from afterword.memory.catalog.store import CatalogView
from afterword.memory.decisions.anchors import AnchorResolver
from afterword.memory.decisions.overrides import Overrides
from afterword.memory.decisions.standing import get_standing
from afterword.memory.items import format_date, split_sentences
from afterword.memory.store.episodes import StoredTurn, make_title
from afterword.project import Project
from afterword.recall.model import Entry, RecallContext
from afterword.recall.standing_lines import render_standing
from afterword.recall.time_questions import TimeQuestion, convert_to_timestamps, parse_time_question
from afterword.text.block import escape_line, quote_lines
from afterword.text.tokenizer import tokenize, truncate_line
from afterword.workspace.working_state import list_uncommitted_paths

MAX_SCANNED_EPISODES = 30
MAX_LISTED_EPISODES, MAX_UNFINISHED_EPISODES = 8, 3
MAX_COMMITS, MAX_PATHS = 8, 5
MIN_TURN_TERMS = 5  # A turn with fewer terms that changed no file is a greeting or an acknowledgement.
PROMPT_LENGTH, LONG_ANSWER_LENGTH, SHORT_ANSWER_LENGTH = 160, 600, 200

_OPEN_ITEM = re.compile(
    r"\b(?:still (?:to do|needs?|has to|fails?|missing|open|broken)|to-?do\b|next(?: steps?| up)?[:,]|remaining|"
    r"remains to|left to do|not (?:yet )?(?:done|implemented|finished|tested|wired)|(?:n't|not)\b[^.]{0,60}\byet|"
    r"unfinished|outstanding|follow-?up:|blocked (?:on|by))|\[ \]"
    r"|还没|尚未|还[需要差剩]|未完成|待办|下一步|接下来|剩下|剩余",
    re.I,
)
_UNFINISHED_OUTCOMES = ("interrupted", "cancelled", "failed")
_WHY = "answers a question about recent work"


@dataclass(frozen=True)
class Timeline:
    project: Project
    view: CatalogView
    resolver: AnchorResolver
    context: RecallContext

    def answer_question(self, question: TimeQuestion) -> list[Entry]:
        """Returns the entries in order of importance. Empty if `question` is about the current conversation."""
        session = self.context.excluded_session
        own_turns = self.project.memory.episodes.get_session_turns(session) if session else []
        if not question.names_earlier_work and any(map(_is_substantial, own_turns)):
            return []
        start, end = convert_to_timestamps(question.period) if question.period else (0, float("inf"))
        episodes = self._iterate_episodes(start, end)
        if question.subject_terms:  # Stable, so the newest comes first among equals.
            episodes = iter(sorted(episodes, key=lambda turns: -_count_shared_terms(question, turns)))
        if question.kind == "activity":
            entries = self._describe_period(list(itertools.islice(episodes, MAX_LISTED_EPISODES + 1)), start, end)
        else:
            selected = list(itertools.islice(episodes, 1))
            if question.kind == "unfinished":
                selected += itertools.islice(filter(_is_unfinished, episodes), MAX_UNFINISHED_EPISODES - 1)
            entries = [self._describe_episode(turns, is_detailed=True) for turns in selected]
        if not entries and question.period:
            first, last = question.period
            entries = [_create_line(f"Nothing else is recorded from {first}{f' to {last}' * (first != last)}.")]
            latest = itertools.islice(self._iterate_episodes(0, float("inf")), 1)
            entries += [self._describe_episode(turns, is_detailed=True) for turns in latest]
        is_about_present = entries and question.kind != "activity" and not self.view.shared_only
        if is_about_present and (paths := list_uncommitted_paths(self.project.workspace.root)):
            entries.append(_create_line(f"Uncommitted now: {_format_paths(paths)}"))
        return entries

    def _iterate_episodes(self, start: float, end: float) -> Iterator[list[StoredTurn]]:
        """Yields each other conversation's substantial turns in the time range, most recently active first."""
        if self.view.shared_only:
            return
        store, scopes = self.project.memory.episodes, self.project.memory.notes.scopes
        overrides = Overrides(scopes["repository"], scopes.values())
        for episode in store.list_active_episodes(start, end, MAX_SCANNED_EPISODES):
            turns = store.get_episode_turns(episode)
            if turns and turns[0].session != self.context.excluded_session:
                # This removes the decisions that the user has rejected.
                turns = [turn for turn in extract_decisions(turns, overrides)[0] if start <= turn.at < end]
                if turns := list(filter(_is_substantial, turns)):
                    yield turns

    def _describe_period(self, episodes: list[list[StoredTurn]], start: float, end: float) -> list[Entry]:
        entries = [self._describe_episode(turns, is_detailed=False) for turns in episodes[:MAX_LISTED_EPISODES]]
        if commits := self.view.list_between("commit", start, end, MAX_COMMITS + 1):
            lines = [f"[{item.short_ref}] {format_date(item.at)} {item.origin}: {item.title}" for item in commits]
            lines[MAX_COMMITS:] = ["… and earlier commits."] * (len(lines) > MAX_COMMITS)
            entries.insert(min(len(entries), 3), _create_line(*lines))
        return entries + [_create_line("… and earlier conversations.")] * (len(episodes) > MAX_LISTED_EPISODES)

    def _describe_episode(self, turns: list[StoredTurn], *, is_detailed: bool) -> Entry:
        first, last, ref = turns[0], turns[-1], f"chat:{turns[0].episode}"
        changed = list(dict.fromkeys(path for turn in reversed(turns) for path in turn.changed))
        labels = [
            time.strftime("%Y-%m-%d %H:%M", time.localtime(last.at)),
            *[f"on branch {last.branch}"] * (last.branch not in ("", self.resolver.edits.head[1])),
            *[f"changed {_format_paths(changed)}"] * bool(changed),
            *[f"its last turn was {last.outcome}".replace("was failed", "failed")]
            * (last.outcome in _UNFINISHED_OUTCOMES),
        ]
        lines = [escape_line(f"[{ref}] {', '.join(labels)}")]
        lines.append(quote_lines(f"User: {truncate_line(first.asked, PROMPT_LENGTH)}"))
        answers = [turn.answered for turn in turns if turn.answered]
        if is_detailed and last is not first:
            if not _OPEN_ITEM.search(last.answered) and answers[1:]:  # The last turn may be only "commit this".
                lines.append(quote_lines(f"Agent: {_summarize_answer(answers[-2], SHORT_ANSWER_LENGTH)}"))
            lines.append(quote_lines(f"User, last: {truncate_line(last.asked, PROMPT_LENGTH)}"))
        if answer := last.answered if is_detailed else "".join(answers[-1:]):
            length = LONG_ANSWER_LENGTH if is_detailed else SHORT_ANSWER_LENGTH
            lines.append(quote_lines(f"Agent: {_summarize_answer(answer, length)}"))
        for item in self.view.find_by_ref(ref):
            standing = get_standing(replace(item, prompt_times=[]), self.view, self.resolver)
            lines += render_standing(standing)
        return Entry(ref, "record", "\n".join(lines), make_title(first.asked), _WHY, at=last.at)


def _is_substantial(turn: StoredTurn) -> bool:
    """False for small talk, for a turn that was taken back, and for an answer that only repeated the record."""
    if turn.forgotten or turn.outcome in ("undone", "lookup", "refused"):
        return False
    if turn.changed:
        return True
    if question := parse_time_question(turn.asked):
        return question.kind == "resume" and len(turn.answered) > SHORT_ANSWER_LENGTH
    is_cut_short = turn.outcome in _UNFINISHED_OUTCOMES and bool(tokenize(turn.asked[:200])[1:])
    if is_cut_short or _OPEN_ITEM.search(turn.answered[-LONG_ANSWER_LENGTH:]):
        return True
    return (
        len(tokenize(turn.asked[:200])) > 1
        and len(tokenize(f"{turn.asked[:200]} {turn.answered[:200]}")) >= MIN_TURN_TERMS
    )


def _is_unfinished(turns: list[StoredTurn]) -> bool:
    last = turns[-1]
    return last.outcome in _UNFINISHED_OUTCOMES or bool(_OPEN_ITEM.search(last.answered[-LONG_ANSWER_LENGTH:]))


def _count_shared_terms(question: TimeQuestion, turns: list[StoredTurn]) -> int:
    text = " ".join(f"{turn.asked[:500]} {turn.answered[-500:]} {' '.join(turn.changed[:20])}" for turn in turns)
    return len(question.subject_terms.intersection(tokenize(text)))


def _summarize_answer(answer: str, max_length: int) -> str:
    """Returns the text from the first open item near the end of `answer`, or else its last sentences."""
    if len(answer) <= max_length:
        return " ".join(answer.split())
    sentences = split_sentences(answer[-3 * LONG_ANSWER_LENGTH :])
    start = next((index for index, sentence in enumerate(sentences) if _OPEN_ITEM.search(sentence)), None)
    if start is None:
        start = len(sentences) - 1
        while start and len(" ".join(sentences[start - 1 :])) <= max_length:
            start -= 1
    return "… " * bool(start) + truncate_line(" ".join(sentences[start:]), max_length)


def _format_paths(paths: list[str]) -> str:
    return ", ".join(paths[:MAX_PATHS]) + f" and {len(paths) - MAX_PATHS} more" * (len(paths) > MAX_PATHS)


def _create_line(*lines: str) -> Entry:
    return Entry("answer", "record", "\n".join(map(escape_line, lines)), lines[0], _WHY)
