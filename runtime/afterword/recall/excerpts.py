"""Selects the sentences and turns of a memory that concern a query."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from afterword.memory.items import Item, Part, split_sentences
from afterword.recall.query import MIN_SUBJECT_TERMS, extract_subject_terms, is_procedure
from afterword.text.tokenizer import tokenize, truncate_line

MAX_EXCERPT_LENGTH = 150
MAX_TYPED_LENGTH = 1500  # A longer prompt is a pasted plan or log.
MAX_QUERY_TERMS = 12
MIN_SHARED_TERMS = 2  # Between two turns on one topic.
_CONCLUSION_LENGTH = 1500  # The end of an answer. What precedes it narrates tool calls.
# Maximum lengths of each answer, in the order in which they are tried. An answer ends with its conclusion.
_ANSWER_LENGTHS = (400, 250, 120, 0)
_LAST_ANSWER_LENGTH = 700

_REQUEST = re.compile(r"(?i)\b(?:(?:can|could|would|will) (?:you|we)|please|pls|let'?s)\b|请|帮我")


class Turn(NamedTuple):
    prompt: str
    answer: str


def split_turns(item: Item) -> list[Turn]:
    turns: list[Turn] = []
    for speaker, text in item.parts:
        if speaker == "User" or not turns or turns[-1].answer:
            turns.append(Turn(text, "") if speaker == "User" else Turn("", text))
        else:
            turns[-1] = turns[-1]._replace(answer=text)
    return turns


def list_work_turns(item: Item) -> list[Turn]:
    """Returns the turns that asked for or stated something. Excludes procedure, and questions that led to no change."""
    return [
        turn
        for previous, turn in pairwise([Turn("", ""), *split_turns(item)])
        if (item.changed or not is_inquiry(turn.prompt))
        and not is_procedure(turn.prompt)
        and (
            len(extract_subject_terms(turn.prompt[:500])) >= MIN_SUBJECT_TERMS
            or (item.changed and extract_subject_terms(turn.prompt[:500]))
            or _is_question(previous.answer)
        )
    ]


def is_inquiry(prompt: str) -> bool:
    """Whether `prompt` is a question that asks for no work."""
    return _is_question(prompt) and not _REQUEST.search(prompt[:200])


def find_best_turn(turns: list[Turn], term_weights: Mapping[str, float]) -> Turn:
    """Returns the first turn if none matches."""
    weights = select_terms(term_weights)
    return max(turns, key=lambda turn: _score_turn(turn, weights))


def find_excerpt(text: str, term_weights: Mapping[str, float], max_length: int = MAX_EXCERPT_LENGTH) -> str:
    """Returns one line of `text` that starts at its best-matching sentence, or near the match in a long sentence."""
    if len(text) <= max_length:
        return " ".join(text.split())
    weights = select_terms(term_weights)
    best = max(_split_lines(text), key=lambda sentence: score_text(sentence, weights), default="")
    offsets = (best.lower().find(_get_prefix(term)) for term in weights)
    offset = next((offset for offset in offsets if offset >= 0), 0)
    skipped = best.rfind(" ", 0, offset - max_length // 3) + 1 if offset > max_length * 2 // 3 else 0
    start = text.find(best) + skipped
    return truncate_line("… " * bool(skipped) + text[start : start + max_length * 8], max_length)


def iterate_abridgements(item: Item, term_weights: Mapping[str, float]) -> Iterator[list[Part]]:
    """Yields ever shorter versions of `item`. For an episode, they hold only the turns on the query's topic."""
    if item.kind != "chat":
        yield from (item.parts, [part for part in item.parts if part.speaker != "Context"])
        return
    weights, turns = select_terms(term_weights), split_turns(item)
    scores = [_score_turn(turn, weights) for turn in turns]
    kept = _select_topic(turns, scores)
    yield from (_abridge_turns(turns, kept, length, weights) for length in _ANSWER_LENGTHS)
    best_first = sorted(kept, key=lambda index: (-scores[index], -index))
    for count in (4, 3, 2, 1):  # Each with the next turn, which may correct it, and the last, which may sum up.
        subset = kept & {max(kept), *(index + step for index in best_first[:count] for step in (0, 1))}
        yield _abridge_turns(turns, subset, _ANSWER_LENGTHS[-2], weights)


def _select_topic(turns: list[Turn], scores: list[float]) -> set[int]:
    """The indexes of the best-matching turns, of those that share their terms, and of replies to their questions."""
    kept = {index for index, score in enumerate(scores) if score >= max(scores) / 2}
    terms = [extract_subject_terms(f"{turn.prompt[:MAX_TYPED_LENGTH]} {turn.answer[-600:]}") for turn in turns]
    terms = [set() if is_procedure(turn.prompt) else each for turn, each in zip(turns, terms, strict=True)]
    for _ in range(2):
        topic = {term for index in kept for term in terms[index]}
        kept |= {index for index, each in enumerate(terms) if len(each & topic) >= MIN_SHARED_TERMS}
    for index, turn in enumerate(turns[:-1]):
        if _is_question(turn.answer) and kept & {index, index + 1}:
            kept |= {index, index + 1}
    return kept


def _abridge_turns(turns: list[Turn], kept: set[int], answer_length: int, weights: Mapping[str, float]) -> list[Part]:
    """The last substantial answer usually summarizes the outcome, so it gets at least _LAST_ANSWER_LENGTH."""
    last_index, parts = max((index for index in kept if len(turns[index].answer) > 80), default=-1), []
    for index, (prompt, answer) in enumerate(turns):
        if index in kept:
            typed = prompt if len(prompt) <= MAX_TYPED_LENGTH else find_excerpt(prompt, weights, 2 * MAX_EXCERPT_LENGTH)
            length = _LAST_ANSWER_LENGTH if index == last_index else answer_length
            parts += [Part("User", typed), Part("Agent", _truncate_start(answer, length))]
        elif index == 0 or index - 1 in kept:
            parts.append(Part("", "[turns left out]"))
    return [part for part in parts if part.text]


def _truncate_start(text: str, max_length: int) -> str:
    """Returns the last `max_length` characters of `text`, starting at a sentence boundary or else at a word."""
    if len(text) <= max_length or not max_length:
        return text[:max_length]
    end = text[-max_length:]
    end_sentences = split_sentences(end)
    return "… " + (end[end.find(end_sentences[1]) :] if len(end_sentences) > 1 else end.partition(" ")[2] or end)


def select_terms(term_weights: Mapping[str, float]) -> dict[str, float]:
    """Returns the MAX_QUERY_TERMS highest weights, in descending order."""
    return dict(sorted(term_weights.items(), key=lambda pair: -pair[1])[:MAX_QUERY_TERMS])


def _score_turn(turn: Turn, weights: Mapping[str, float]) -> float:
    """Tests substrings only, since tokenizing every turn of a long episode takes milliseconds."""
    prompt, answer = turn.prompt.lower(), turn.answer[-_CONCLUSION_LENGTH:].lower()
    return sum(
        weight * (1 if _get_prefix(term) in prompt else 0.5 * (_get_prefix(term) in answer))
        for term, weight in weights.items()
    )


def score_text(text: str, weights: Mapping[str, float]) -> float:
    lowered = text.lower()
    if not any(_get_prefix(term) in lowered for term in weights):
        return 0
    return sum(weights[term] for term in weights.keys() & tokenize(text))


def _get_prefix(term: str) -> str:
    """A stem is a prefix of its word, except that "retry" becomes "retri"."""
    return term.removesuffix("i") or term


def _split_lines(text: str) -> list[str]:
    return [sentence for line in text.splitlines() for sentence in split_sentences(line)]


def _is_question(text: str) -> bool:
    return text.rstrip("*_ \n").endswith(("?", "？"))
