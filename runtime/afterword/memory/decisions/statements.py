"""Extracts the decisions that a prompt states, as verbatim spans."""

import hashlib
import re
from typing import NamedTuple

from afterword.memory.decisions.cues import (
    compute_probability,
    find_prompt_cues,
    find_sentence_cues,
    has_convention_form,
)
from afterword.memory.decisions.remember_parser import parse_remember_request
from afterword.memory.decisions.sentences import Sentence, split_typed_sentences
from afterword.memory.items import split_sentences
from afterword.text.tokenizer import find_tokens, split_token, tokenize, truncate_line

MIN_PROBABILITY = 0.62  # Decisions are far more frequent in the training examples than in real prompts.
MAX_RULE_LENGTH = 140
MAX_SPAN_LENGTH = 500
MAX_CONTEXT_LENGTH = 240
MAX_STATEMENTS = 4  # Per prompt.
MIN_TERM_COUNT = 4  # A sentence with fewer terms usually depends on the exchange before it.

_WEAKENING_CUES = {"pronoun", "question", "hedge", "observation", "transient"}
_OBJECTION_CUES = {"correction", "modal", "negation", "obligation", "restriction"}
_PLAN = re.compile(r"I(?:['’]ll| will) ")
_NEW_TOPIC = re.compile(r"(?i)(?:also|btw|by the way|unrelated|other thing|anyway|separately|next)\b|另外|顺便|还有")
_AGREEMENT = re.compile(
    r"(?i)(?:(?:yes|yeah|yep|ok(?:ay)?|sure|agreed|right|exactly|sounds good|do (?:it|that)|go ahead|please|let's)\b\W*"
    r"|(?:好的?|对|可以|行|是的|同意|就这样)\W*)+"
)
# An offer to do the next step, whose answer is procedure.
_OFFER = re.compile(
    r"(?i)\b(?:want me|you like|you prefer|you want|ready|anything else|look (?:right|good)|make sense|proceed|"
    r"(?:shall|should) i (?:commit|push|continue|start|implement|run|fix|go))\b|要我|需要我"
)
_NEGATION = re.compile(
    r"(?i)\b(?:\w+n['’]t|dont|cannot|never|no|avoid|stop|without|instead of|rather than)\b|不要|不许|不能|禁止|别"
    r"|而不是"
)
_FILLER = re.compile(
    r"(?i)^\W*(?:no|nope)\s*[,.!:—-]|\b(?:btw|pls|plz|actually|remember|reminder|i (?:said|told you)|us(?:e|ing)|"
    r"going forward|make sure)\b|记住|记得|以后|一律|使?用|请"
)
_CODE_NAME = re.compile(r"[a-z][A-Z]|\w_\w|\w\(\w*\)|\w/\w+\.\w")


class Statement(NamedTuple):
    id: str  # Equal for restatements.
    text: str
    context: str  # The question or proposal that `text` answers, if it needs one.
    is_rule: bool


def extract_statements(prompt: str, previous_prompt: str = "", previous_reply: str = "") -> list[Statement]:
    if request := parse_remember_request(prompt[:4000]):
        return [Statement(compute_statement_id(request.statement), request.statement, "", is_rule(request.statement))]
    question = _find_question(previous_reply)
    if _AGREEMENT.fullmatch(prompt[:80]):
        probability = compute_probability(find_sentence_cues(question) - {"question"})
        is_proposal = probability >= MIN_PROBABILITY and not _OFFER.search(question)
        return [Statement(compute_statement_id(question), prompt, question, False)] if is_proposal else []
    sentences = split_typed_sentences(prompt)
    features = compute_features(sentences, prompt, previous_reply)
    probabilities = list(map(compute_probability, features))
    statements, available = {}, set(range(len(sentences)))
    for index in sorted(available, key=lambda index: -probabilities[index]):
        if index not in available or probabilities[index] < MIN_PROBABILITY:
            continue
        first, last = _extend_span(prompt, sentences, features, index, available)
        available -= set(range(first, last + 1))
        text, core = prompt[sentences[first].start : sentences[last].end], sentences[index].text
        is_standalone = is_rule(text) and "answer" not in features[index]
        context = "" if is_standalone else _build_context(text, question, previous_prompt)
        is_elliptical = context and len(tokenize(core)) < MIN_TERM_COUNT
        statement_id = compute_statement_id(f"{context} {text}" if is_elliptical else core)
        statements[first] = Statement(statement_id, text, context, is_standalone)
    return [statements[first] for first in sorted(list(statements)[:MAX_STATEMENTS])]


def compute_features(sentences: list[Sentence], prompt: str, previous_reply: str) -> list[set[str]]:
    """Returns the names of the model's features that are true of each of `sentences`."""
    shared = find_prompt_cues(prompt)
    cues = [find_sentence_cues(sentence.text) for sentence in sentences]
    question = _find_question(previous_reply)
    features = []
    for index, sentence in enumerate(sentences):
        neighbors = {cue for other in cues[max(index - 1, 0) : index] + cues[index + 1 : index + 2] for cue in other}
        is_answer = index < 2 and question and not _OFFER.search(question) and "option" not in cues[0]
        conditions = {
            "answer": is_answer,
            "answer_with_value": is_answer and re.search(r"(?<![\w#./-])\d+\b", sentence.text),
            "objection": is_answer and _PLAN.match(question) and (shared | cues[index]) & _OBJECTION_CUES,
            "adjacent_reason": "reason" in neighbors,
            "adjacent_observation": "observation" in neighbors,
            "no_subject": len(tokenize(_FILLER.sub("", sentence.text))) < 1,
            "rule": is_rule(sentence.text),
            "bound": cues[index] >= {"limit", "quantity"},
            "plain": len(prompt) <= MAX_RULE_LENGTH and not cues[index] & {*_WEAKENING_CUES, "no_stance", "task"},
            "last_is_question": "question" in cues[-1] and not cues[index] & {"directive", "duration", "remember"},
        }
        features.append(shared | cues[index] | {name for name, is_true in conditions.items() if is_true})
    return features


def is_rule(text: str) -> bool:
    """Whether `text` is a short convention for the whole project, which is understood without its conversation."""
    if len(text) > MAX_RULE_LENGTH or _CODE_NAME.search(text) or not has_convention_form(text):
        return False
    # A rule that the user asks to add to AGENTS.md reaches the agent from there.
    return not find_sentence_cues(text) & {*_WEAKENING_CUES, "instruction_file"}


def compute_statement_id(text: str) -> str:
    return hashlib.sha256(" ".join(list_meaningful_terms(text) or [text]).encode()).hexdigest()[:10]


def list_meaningful_terms(text: str) -> list[str]:
    """Drops case, inflection and filler words. Keeps word order, negation and numbers, which change the meaning."""
    tokens = find_tokens(_NEGATION.sub(" not ", _FILLER.sub(" ", text)).lower())
    return [
        term for token in tokens for term in ((token,) if token == "not" or token.isdigit() else split_token(token))
    ]


def _extend_span(
    prompt: str, sentences: list[Sentence], features: list[set[str]], index: int, available: set[int]
) -> tuple[int, int]:
    """Returns the first and last index of the sentences on the same line that explain `sentences[index]`."""

    def can_join(other: int, first: int, last: int) -> bool:
        if other not in available or features[other] & {"task", "question", "procedure"}:
            return False
        span = prompt[sentences[first].start : sentences[last].end]
        is_new_topic = _NEW_TOPIC.match(sentences[other if other > index else other + 1].text)
        return len(span) <= MAX_SPAN_LENGTH and "\n" not in span and not is_new_topic

    first = last = index
    while can_join(last + 1, first, last + 1):
        last += 1
    while not is_rule(sentences[index].text) and can_join(first - 1, first - 1, last):
        first -= 1
    if first and "reversal" in features[first - 1] and can_join(first - 1, first - 1, last):
        first -= 1
    return first, last


def _find_question(reply: str) -> str:
    """Returns the question or plan that ends `reply`, or "". A short question comes with the sentence before it."""
    ending = split_sentences(reply[-600:])[-2:]
    if not ending or not (ending[-1].rstrip("*_ ").endswith(("?", "？")) or _PLAN.match(ending[-1])):
        return ""
    is_short = len(tokenize(ending[-1])) < MIN_TERM_COUNT and not _PLAN.match(ending[-1])
    return truncate_line(" ".join(ending if is_short else ending[-1:]), MAX_CONTEXT_LENGTH)


def _build_context(text: str, question: str, previous_prompt: str) -> str:
    """The agent's question, after the user's preceding prompt if neither it nor `text` names the subject."""
    question = "" if _OFFER.search(question) and len(tokenize(text)) >= MIN_TERM_COUNT else question
    needs_subject = len(tokenize(text)) < MIN_TERM_COUNT and len(tokenize(question)) < 2 * MIN_TERM_COUNT
    subject = truncate_line(previous_prompt, MAX_CONTEXT_LENGTH // 2) if needs_subject else ""
    return " ".join(filter(None, [subject, question]))
