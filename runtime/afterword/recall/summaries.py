"""Reduces a turn to one line on what was asked and one on what came of it."""

import re
from collections.abc import Mapping

from afterword.memory.items import split_sentences
from afterword.recall.excerpts import Turn, find_best_turn, find_excerpt, score_text, select_terms
from afterword.recall.query import extract_subject_terms
from afterword.text.tokenizer import truncate_line

MAX_TITLE_LENGTH, MAX_PLAN_EXCERPT_LENGTH = 90, 120
MAX_CONCLUSION_SENTENCES = 12
MIN_OUTCOME_LENGTH = 70  # A shorter sentence is followed by the next one.
MIN_REQUEST_TERMS = 5  # A prompt with fewer subject terms continues an earlier one.
REQUEST_TERM_WEIGHT, OUTCOME_BONUS, POSITION_PENALTY = 0.2, 0.6, 0.06

# A pasted plan starts with its title, perhaps after one line that introduces it.
_TITLE = re.compile(r"\A(?:[^\n]{0,80}:\s+)?#{1,3} +(?:(?:implementation )?plan ?[:—-] *)?(.+)", re.I)
_NON_PROSE = re.compile(r"```.*?(?:```|\Z)|^[ \t]*(?:#{1,6} |\||[-=*_]{3,}$)[^\n]*", re.S | re.M)
_MARKUP = re.compile(r"\*\*|^[ \t]*(?:[-*•✅✓]|\d+[.)]) +", re.M)
_NARRATION = re.compile(r"(?i)^now\b|\b(?:let me(?! know)|let's|i'll|i need to|i'm going to)\b")
# Sentences that fit any turn.
_BOILERPLATE = re.compile(
    r"(?i)^\W*(?:done|perfect|great|excellent|all (?:done|set|good)|you'?re (?:\w+ )?right|good (?:catch|point))\W*$"
    r"|\b(?:tests?|checks?|lint\w*|build|ci)\b.{0,25}\b(?:pass(?:e[sd]|ing)?|green|clean|succe\w+)\b"
    r"|\b(?:here(?:'s| is| are)|summary of|let me know|would you like|want me to)\b|[?？][^\w?？]*$"
)
_OUTCOME = re.compile(
    r"(?i)^(?:i(?:'ve| have)? )?(?:add|chang|convert|creat|delet|extract|fix|implement|merg|mov|refactor|remov|renam"
    r"|replac|simplifi|switch|updat)ed\b|\b(?:now|no longer|root cause|the (?:fix|bug|issue|problem) (?:is|was))\b"
    r"|已经?|改为|改成|原因是"
)


def select_turn(turns: list[Turn], term_weights: Mapping[str, float]) -> Turn:
    """The turn that matches best. Without `term_weights`, the first that states a request in full."""
    complete = (turn for turn in turns if len(extract_subject_terms(turn.prompt[:500])) >= MIN_REQUEST_TERMS)
    return find_best_turn(turns, term_weights) if term_weights else next(complete, turns[0])


def summarize_turn(turn: Turn, term_weights: Mapping[str, float]) -> Turn:
    """If nothing matches `term_weights`, the prompt's line is its start. The answer's line may be empty."""
    if title := _TITLE.match(turn.prompt):
        excerpt = find_excerpt(_extract_prose(turn.prompt[title.end() :]), term_weights, MAX_PLAN_EXCERPT_LENGTH)
        request = f"{truncate_line(title[1], MAX_TITLE_LENGTH).rstrip('.')}. {excerpt}".strip()
    else:
        request = find_excerpt(turn.prompt, term_weights)
    weights = dict.fromkeys(sorted(extract_subject_terms(request)), REQUEST_TERM_WEIGHT) | select_terms(term_weights)
    return Turn(request, _find_outcome(turn.answer, weights))


def _find_outcome(answer: str, weights: Mapping[str, float]) -> str:
    """Searches the text after the agent's last narration of a tool call."""
    paragraphs = answer.split("\n\n")
    start = max((index + 1 for index, each in enumerate(paragraphs[:-1]) if _NARRATION.search(each[:300])), default=0)
    lines = _extract_prose("\n\n".join(paragraphs[start:])).splitlines()[: MAX_CONCLUSION_SENTENCES * 3]
    sentences = [
        sentence
        for line in lines
        for sentence in split_sentences(line)
        if not _BOILERPLATE.search(sentence) and not (start and _NARRATION.search(sentence))
    ][:MAX_CONCLUSION_SENTENCES]
    scores = [
        score_text(sentence, weights) + OUTCOME_BONUS * bool(_OUTCOME.search(sentence)) - POSITION_PENALTY * index
        for index, sentence in enumerate(sentences)
    ]
    outcome = ""
    for sentence in sentences[scores.index(max(scores)) :] if sentences else ():
        if len(outcome) < MIN_OUTCOME_LENGTH or outcome.endswith(":"):
            outcome += f"{';' * outcome[-1:].isalnum()} {sentence}"
    return find_excerpt(outcome.strip(), {})


def _extract_prose(text: str) -> str:
    """Removes headings, code blocks, tables, list markers and emphasis."""
    return re.sub(r"\n\s*\n", "\n", _MARKUP.sub("", _NON_PROSE.sub("", text))).strip()
