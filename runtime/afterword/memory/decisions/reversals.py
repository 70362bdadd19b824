"""Recognizes statements that change an earlier decision, and decides which decision each one concerns."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from afterword.memory.decisions.cues import find_prompt_cues, find_sentence_cues
from afterword.memory.items import Item, split_sentences
from afterword.text.tokenizer import tokenize, truncate_line

MAX_STATEMENT_LENGTH = 300
MAX_IMPLICIT_LENGTH = 160  # A longer text has words such as "instead" whatever it is about.
# Minimum cosine of two statements by the later one's form, without and with a distinctive term in common.
MIN_SIMILARITIES = {"explicit": (0.28, 0.25), "implicit": (0.33, 0.28), "none": (0.33, 0.28)}
# By how much it must exceed the later statement's cosine with other memories, if they share no distinctive term.
MIN_LEADS = {"explicit": 0.05, "implicit": 0.1, "none": 0.12}
# Without embeddings, the share of the later statement's terms that the earlier one must have.
MIN_OVERLAP, MIN_EXPLICIT_OVERLAP = 0.2, 0.1

# Phrases that refer to an earlier decision or state of affairs.
_EXPLICIT = re.compile(
    r"\b(?:change of (?:plans?|heart|mind)|changed? (?:my|our|their) minds?|(?:on )?second thoughts?|new (?:plan|rule)"
    r"|(?:scratch|scrap|strike|disregard) (?:that|what|the|my)"
    r"|(?:forget|ignore) (?:about )?(?:what|that|my|the \w+ rule)"
    r"|never ?mind (?:what|the|that)|take (?:that|it) back|i was wrong|no longer|any ?more|after all|from here on"
    r"|(?:the )?(?:old|previous|earlier) (?:one|way|rule|limit|decision|approach|policy|convention)"
    r"|(?:we|team|they)(?:'ve|'re| have| are| has)?(?: \w+)? "
    r"(?:migrat|switch|mov|dropp|ditch|abandon|retir|replac)(?:ed|ing)"
    r"|(?:go|going|went|switch\w*|revert\w*|roll\w*|chang\w+) back to|put (?:\w+ ){1,3}back|overrul\w+|supersed\w+"
    r"|(?:is|are|was|were|been|got) (?:now )?(?:retired|lifted|dropped|obsolete|relaxed|scrapped|reversed|banned))\b"
    r"|不算了|不算数|作废|收回|改主意|计划有变|不再|改回|换回|恢复成|迁移到|废弃|弃用|(?:之前|刚才|上次|原来|先前)(?:说|定)的",
    re.I,
)
# Phrases that change something, which may be a decision.
_IMPLICIT = re.compile(
    r"\b(?:(?:^|(?<=[,.] ))actually|instead|from now on|going forward|these days|turns out"
    r"|stop (?:using|doing)|update:|correction"
    r"|(?:bump|raise|lower|increase|decrease|reduce|cut|drop|change|switch|move|extend|shorten)\w* (?:[\w'-]+ ){0,5}"
    r"(?:to|from)|make (?:it|that) \d+|(?<!this )(?<!that )(?<!it )(?:is|are) (?:fine|allowed|ok(?:ay)?)"
    r"|(?:as of|from|starting) (?:today|this)"
    r"|replaced|swap(?:ped)?|deprecated|relaxed|exempt\w*|raised|lowered|up to \d+|\w+ (?<!right )(?<!for )(?<!and )"
    r"(?<!ok )(?<!just )(?<!but )now)\b"
    r"|改成|改为|改用|换成|换用|调整为|调到|改到|提高到|降到|其实|以后|从现在|现在(?:都|每|改|要|用|可以|允许)|别再|不要再|取消",
    re.I,
)
_BARE_RETRACTION = re.compile(
    r"(?:\w+\W+){0,2}(?:(?:scratch|scrap|strike|disregard|forget|ignore|never ?mind|i take) that(?: back)?"
    r"(?:\W*$|[,.:;!])"
    r"|on second thoughts?|change of plans?)|刚才那[个条句]不算",
    re.I,
)
# A retraction that names its subject.
_RETRACTION = re.compile(
    r"\b(?:forget|ignore|scratch|scrap|disregard) (?:what|everything) (?:i|we) (?:said|told you|decided|agreed)"
    r"(?: earlier| before)? (?:about|on|regarding) ([^,.;:!?\n—]+)"
    r"|(?:之前|刚才|上次|先前)(?:说|定)的([^，。；,.!！\n]+?)(?:那个|那条)?(?:不算|作废)",
    re.I,
)
# Tools of which a project uses one. Their names carry no meaning for an embedding model.
_ALTERNATIVES = [
    "npm yarn pnpm bun", "pip poetry uv pipenv conda pdm", "maven gradle", "webpack vite rollup esbuild parcel",
    "jest vitest mocha jasmine", "pytest unittest", "cypress playwright selenium puppeteer", "eslint biome oxlint",
    "prettier biome", "flake8 pylint ruff", "black ruff yapf", "mypy pyright", "tabs spaces",
    "mysql postgres postgresql sqlite mariadb mongodb mongo dynamodb", "redis memcached valkey",
    "kafka rabbitmq sqs nats pulsar", "prisma drizzle typeorm sequelize knex", "httpx aiohttp",
    "moment dayjs luxon date-fns", "winston pino bunyan", "logrus zap slog zerolog", "react vue svelte angular",
    "redux zustand mobx jotai", "tailwind bootstrap sass styled-components", "express fastify koa hono",
    "django flask fastapi", "aws gcp azure heroku vercel netlify fly.io", "docker podman", "terraform pulumi opentofu",
    "jenkins circleci travis buildkite", "sendgrid postmark mailgun", "stripe paypal adyen braintree",
    "md5 sha-1 sha1 sha-256 sha256 blake2 blake3", "bcrypt scrypt argon2 argon2id pbkdf2", "graphql grpc",
]  # fmt: skip
_TOOL_GROUPS = [frozenset(group.split()) for group in _ALTERNATIVES]
_TOOLS = frozenset[str]().union(*_TOOL_GROUPS)
_INCONCLUSIVE_CUES = {"question", "hedge", "procedure"}
_INCIDENTAL_CUES = {"task", "observation", "pasted"}
_REQUEST = re.compile(r"(?i)(?:\w+\W+)?(?:can|could|would) (?:you|we)\b|q(?:uestion)?:|what\b")
_FENCE = re.compile(r"```.*?(?:```|$)", re.S)
_GENERIC_TERMS = frozenset(
    tokenize(
        "use using used make new old change plan actually said say want need go going get put keep set add back thing "
        "way work code file time remember forget rule never fine right now last first everywhere anywhere "
        "之前 现在 以后 不要 使用 改成 改为 改用 不算 记住"
    )
)


Form = Literal["explicit", "implicit", "none"]  # How a statement announces a change.


class Amendment(NamedTuple):
    """A statement of the user's that may change an earlier decision."""

    ref: str
    at: float
    text: str


class Evidence(NamedTuple):
    """That a later statement has the subject of an earlier one."""

    form: Form  # Of the later one.
    shared_term_count: int  # Distinctive terms only.
    similarity: float | None  # None if either has no embedding.
    background: float | None  # The later one's similarity to other memories. None until it is known.


def extract_amendments(item: Item) -> list[Amendment]:
    if item.kind == "chat":
        # A reversal in a longer prompt is found only as an extracted decision.
        prompts = (each for each in item.list_prompts() if len(each[1]) <= MAX_STATEMENT_LENGTH)
        spans = ((at, _find_change(text) or text * _is_plain_statement(text)) for at, text in prompts)
        return [Amendment(item.ref, at, span) for at, span in spans if span]
    if item.kind not in ("note", "decision") or item.by_agent or item.everywhere:
        return []
    text = item.parts[0].text
    span = _find_change(text) or (text if len(text) <= MAX_STATEMENT_LENGTH and _find_tools(text) else "")
    return [Amendment(item.ref, item.at, span)] if span else []


def classify_form(text: str) -> Form:
    return "explicit" if _EXPLICIT.search(text) else "implicit" if _IMPLICIT.search(text) else "none"


def retracts_previous_prompt(text: str) -> bool:
    return bool(_BARE_RETRACTION.match(text))


def is_assertion(sentence: str) -> bool:
    """False for a question, a guess or a routine step, which neither reverses a decision nor can be reversed."""
    return not _REQUEST.match(sentence) and not find_sentence_cues(sentence) & _INCONCLUSIVE_CUES


def extract_subject_terms(text: str) -> set[str]:
    return {term for term in tokenize(text) if term not in _GENERIC_TERMS and not term.isdigit()}


def extract_retracted_terms(text: str) -> set[str]:
    """Returns the terms of X in "forget what I said about X". Empty if `text` retracts nothing by name."""
    match = _RETRACTION.search(text)
    return extract_subject_terms(match[1] or match[2]) if match else set()


def list_alternative_terms(text: str) -> set[str]:
    """Returns the terms of the tools that could replace one that `text` names."""
    return extract_subject_terms(" ".join(_find_alternatives(text)))


def may_amend(amendment: Amendment, statement: Amendment, evidence: Evidence) -> bool:
    """Whether `amendment` has the subject of the earlier `statement`."""
    form, shared_term_count, similarity, background = evidence
    is_deliberate = form != "none" or not amendment.ref.startswith("chat:")
    if is_deliberate and (tools := _find_alternatives(statement.text)) and tools & _find_tools(amendment.text):
        return True
    if similarity is None:
        overlap = MIN_EXPLICIT_OVERLAP if form == "explicit" else MIN_OVERLAP
        return form != "none" and shared_term_count >= max(1, len(extract_subject_terms(amendment.text)) * overlap)
    if similarity < MIN_SIMILARITIES[form][bool(shared_term_count)]:
        return False
    if form != "none" and shared_term_count:
        return True
    if background is None or similarity < background + MIN_LEADS[form] * (not shared_term_count):
        return False
    return form != "none" or not statement.ref.startswith("chat:") or _is_plain_statement(statement.text)


def _is_plain_statement(text: str) -> bool:
    """Whether the prompt `text` is short and only states something. A reversal need not announce itself."""
    if len(text) > MAX_IMPLICIT_LENGTH or len(extract_subject_terms(text)) < 2 or _REQUEST.match(text):
        return False
    cues = find_prompt_cues(text).union(*map(find_sentence_cues, split_sentences(text)))
    return not cues & (_INCONCLUSIVE_CUES | _INCIDENTAL_CUES)


def _find_change(text: str) -> str:
    """Returns all of a short `text`, or the sentence that announces the change and the next one. Empty if none."""
    text = _FENCE.sub("", text).replace("’", "'")
    sentences = split_sentences(text)
    if classify_form(text) == "none" or "pasted" in find_prompt_cues(text):
        return ""
    for index, sentence in enumerate(sentences):
        is_implicit = len(text) <= MAX_IMPLICIT_LENGTH and _IMPLICIT.search(sentence)
        is_change = _EXPLICIT.search(sentence) or (is_implicit and "observation" not in find_sentence_cues(sentence))
        if is_change and is_assertion(sentence):
            span = sentences if len(text) <= MAX_STATEMENT_LENGTH else sentences[index : index + 2]
            return truncate_line(" ".join(span), MAX_STATEMENT_LENGTH)
    return ""


def _find_tools(text: str) -> set[str]:
    words = {word.rstrip(".") for word in re.findall(r"[a-z][a-z\d.-]*", text.lower())}
    return words & _TOOLS


@lru_cache(maxsize=16)
def _find_alternatives(text: str) -> set[str]:
    tools = _find_tools(text)
    return {name for group in _TOOL_GROUPS if tools & group for name in group} - tools
