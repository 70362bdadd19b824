"""Cites the line that holds a string which a prompt quotes, such as a message from the screen."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from afterword.code.index.terms import tokenize_code
from afterword.code.index.view import IndexView
from afterword.code.model import Definition, Hit
from afterword.code.parsing.extraction import get_searchable_text
from afterword.code.parsing.facts import is_test_path
from afterword.code.parsing.words import hash_words
from afterword.text.redaction import redact_preserving_lines
from afterword.text.tokenizer import has_han

_QUOTED_TEXT = re.compile(
    r"""(?<![A-Za-z\d])(["'`])(\w[^\n]{1,200}?)\1(?![A-Za-z\d])|[“‘「『«„]([^\n]{2,200}?)[”’」』»“]"""
)
_COMMAND = re.compile(r"`[a-z][\w.-]* [a-z][\w:.-]*(?: -[^`]*)?`")  # Such as `git commit`, which many comments mention.
_WORD = re.compile(r"[^\W_]+")
_MAX_PROMPT_LENGTH = 400  # A longer prompt quotes pasted code and output, so its quotes do not change the ranking.
_MAX_PHRASES = 3
_MAX_CANDIDATES = 12  # Files that are read for one phrase.
_MAX_CITED_FILES = 3
_MIN_LITERAL_WORDS = 3  # Of a phrase with interpolated values, or without quotation marks.
_MAX_CATALOG_CHARACTERS = 16 << 20
_MAX_LINE_LENGTH = 200
_VALUE_PATTERN = r"[^\n]{1,60}?"


def cite_quoted_strings(
    view: IndexView, text: str, hits: list[Hit], list_catalogs: Callable[[], Iterable[str]]
) -> list[Hit]:
    """`hits`, after those of the files that contain a string which `text` quotes.

    `list_catalogs` returns the translation catalogs, which are too large to index.
    """
    if len(text) > _MAX_PROMPT_LENGTH:
        return hits
    phrases = list_quoted_phrases(text)
    citations = [each for phrase in phrases for each in _find_phrase(view, phrase, list_catalogs)]
    if not phrases and (words := _find_unquoted_words(text)):
        # Only hits are read, because small talk also occurs in comments.
        paths = _filter_by_words(view, [hit.path for hit in hits if not is_test_path(hit.path)], words)
        citations = [*islice(_iter_citations(view, paths, _compile_pattern(words)), _MAX_CITED_FILES)] if paths else []
    score = hits[0].score if hits else 1.0
    hits_by_path = {hit.path: hit for hit in hits}
    for citation in reversed(citations):
        hit = hits_by_path.pop(citation.path, Hit(citation.path, score, []))
        definitions = [citation, *(each for each in hit.definitions if each.name != citation.name)]
        hits_by_path = {hit.path: replace(hit, score=score, definitions=definitions), **hits_by_path}
    return list(hits_by_path.values())


def list_quoted_phrases(text: str) -> list[str]:
    matches = _QUOTED_TEXT.finditer(text) if len(text) <= _MAX_PROMPT_LENGTH else ()
    phrases = (match[2] or match[3] for match in matches if not _COMMAND.fullmatch(match[0]))
    return [*filter(_is_phrase, phrases)][:_MAX_PHRASES]


def _find_unquoted_words(text: str) -> list[str]:
    """The words that may be a pasted string: those after a lead-in such as `I get:`, or else all of `text`."""
    if len(words := _WORD.findall(text.partition(": ")[2])) >= _MIN_LITERAL_WORDS:
        return words
    return words if len(words := _WORD.findall(text)) >= _MIN_LITERAL_WORDS or has_han(text) else []


def _is_phrase(text: str) -> bool:
    return (" " in text.strip() and len(_WORD.findall(text)) > 1) or has_han(text)


def _find_phrase(view: IndexView, phrase: str, list_catalogs: Callable[[], Iterable[str]]) -> list[Definition]:
    """A word with a digit, or that occurs in no file, may be a value that the program interpolated."""
    words = _WORD.findall(phrase)
    terms = {word: tokenize_code(word) for word in words}
    postings = view.load_postings([*{term for word_terms in terms.values() for term in word_terms}])
    values = {word for word in words if re.search(r"\d", word) or not all(map(postings.count_files, terms[word]))}
    literal_terms = {term for word in words if word not in values for term in terms[word]}
    citations = []
    if literal_terms and (not values or sum(word not in values for word in words) >= _MIN_LITERAL_WORDS):
        weights = [postings.get_file_weights(term) for term in literal_terms]
        paths = [path for path in min(weights, key=len) if all(path in each for each in weights)]
        paths.sort(key=lambda path: (-sum(each[path] for each in weights), path))
        if len(paths) > _MAX_CANDIDATES:  # Terms omit stop words, which may be most of a short message.
            hashes, word_hashes = view.load_word_hashes(), [*map(hash_words, words)]
            paths.sort(key=lambda path: -sum(each in hashes.get(path, b"") for each in word_hashes))
        pattern = _compile_pattern(["" if word in values else word for word in words])
        citations = [*islice(_iter_citations(view, paths[:_MAX_CANDIDATES], pattern), _MAX_CITED_FILES)]
    if not citations and (not phrase.isascii() or any(word.isalpha() for word in values)):
        citations = [*islice(_iter_catalog_citations(view, list_catalogs(), phrase), 1)]
    return citations


def _filter_by_words(view: IndexView, paths: list[str], words: list[str]) -> list[str]:
    """Rules out most of `paths` without the cost of a case-insensitive pattern."""
    terms = {term for word in words for term in tokenize_code(word)}
    paths = [path for path in paths if view.get_passages(path).has_terms(terms)]
    texts = ((path, (view.read_file(path) or "").lower()) for path in paths)
    return [path for path, text in texts if all(word.lower() in text for word in words)]


def _compile_pattern(words: list[str]) -> re.Pattern[str]:
    """An empty word stands for an interpolated value. Punctuation and line breaks between words are ignored."""
    runs = [run.split() for run in " ".join(word or "\0" for word in words).split("\0") if run.strip()]
    pattern = _VALUE_PATTERN.join(r"[^\w]{1,80}+".join(map(re.escape, run)) for run in runs)
    return re.compile(rf"(?<![A-Za-z]){pattern}(?![A-Za-z])", re.IGNORECASE)


def _iter_citations(view: IndexView, paths: list[str], pattern: re.Pattern[str]) -> Iterator[Definition]:
    for path in (path for path in paths if not is_test_path(path)):
        facts = view.get_definition_facts(path)
        if keys := [fact for fact in facts if fact.kind == "key"]:  # One line of a JSON file may hold every key.
            matching_keys = (fact for fact in keys if pattern.search(fact.signature.partition(": ")[2]))
            yield from (replace(view.create_definition(path, fact), kind="string") for fact in islice(matching_keys, 1))
            continue
        text = get_searchable_text(path, view.read_file(path) or "", facts)
        if pattern.search(text) and (match := pattern.search(text := redact_preserving_lines(text))):
            citation = _create_citation(path, text, match.start())
            owners = [fact for fact in facts if fact.line <= citation.line <= fact.end_line]
            name = max(owners, key=lambda fact: fact.line).name if owners else citation.name
            yield replace(citation, name=name, unsaved=path in view.buffers)


def _iter_catalog_citations(view: IndexView, paths: Iterable[str], phrase: str) -> Iterator[Definition]:
    """The citation's doc is the message's `msgid`, which is the string in the source code."""
    remaining_characters = _MAX_CATALOG_CHARACTERS
    for path in sorted(paths):
        if (remaining_characters := remaining_characters - len(text := view.read_file(path) or "")) < 0:
            return
        if phrase in text and (offset := (text := redact_preserving_lines(text)).find(phrase)) >= 0:
            message = text[max(0, text.rfind("\nmsgid ", 0, offset)) : offset].partition("\nmsgstr")[0]
            yield replace(_create_citation(path, text, offset), doc=" ".join(message.split())[:_MAX_LINE_LENGTH])


def _create_citation(path: str, text: str, offset: int) -> Definition:
    line, start = text.count("\n", 0, offset) + 1, max(text.rfind("\n", 0, offset) + 1, offset - _MAX_LINE_LENGTH // 2)
    excerpt = text[start : start + _MAX_LINE_LENGTH].partition("\n")[0].strip()
    return Definition(path, line, line, "(text)", "string", excerpt)
