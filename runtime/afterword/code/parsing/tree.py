"""Parses source with a language's grammar and runs its query, within a CPU time limit."""

import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from itertools import islice

import tree_sitter

from afterword.code.languages.language import Language
from afterword.code.parsing.collector import FactCollector
from afterword.code.parsing.facts import FileFacts
from afterword.code.parsing.repair import generate_repairs

_CHUNK_BYTES = 4096
# Seconds of CPU time. Ordinary code needs about 0.5 s per megabyte.
_BASE_TIMEOUT = 2.0
_TIMEOUT_PER_BYTE = 4e-6

type Timer = Callable[..., bool]  # Returns whether the timeout has passed.


def start_timer(byte_count: int, timeout: float | None = None) -> Timer:
    """`timeout` is in seconds of CPU time. By default it grows with `byte_count`, the size of the source."""
    timeout = timeout or _BASE_TIMEOUT + byte_count * _TIMEOUT_PER_BYTE
    wall_deadline, cpu_deadline = time.monotonic() + timeout, time.thread_time() + timeout
    # Reading CPU time is a system call, and `cpu_deadline` cannot pass before `wall_deadline`.
    return lambda *_: time.monotonic() > wall_deadline and time.thread_time() > cpu_deadline


def parse_facts(language: Language, source: bytes, timeout: float | None) -> FileFacts:
    """After a syntax error, uses the first repair that parses, or else the attempt with the most definitions."""
    _load_query(language)  # Compiling the query does not count against `timeout`.
    is_timed_out = start_timer(len(source), timeout)
    source = language.preprocess(source)
    facts, has_error = _parse_source(language, source, is_timed_out)
    for repair_count, repaired in enumerate(generate_repairs(source, language) if has_error else (), 1):
        repaired_facts, has_error = _parse_source(language, repaired, is_timed_out)
        repaired_facts.repair_count = repair_count
        if not has_error:
            return repaired_facts
        facts = max(facts, repaired_facts, key=_count_definitions)
    return facts


def parse_root(language: Language, source: bytes, timeout: float | None) -> tree_sitter.Node:
    return _parse_tree(language, language.preprocess(source), start_timer(len(source), timeout)).root_node


def parse_again(
    language: Language, source: bytes, repair_count: int, is_timed_out: Timer
) -> tuple[bytes, tree_sitter.Node | None]:
    """The source that `parse_facts` chose, and its root node, which is None after a timeout or with no query."""
    if not language.queries:
        return source, None
    source = language.preprocess(source)
    source = [source, *islice(generate_repairs(source, language), repair_count)][-1]
    try:
        return source, _parse_tree(language, source, is_timed_out).root_node
    except TimeoutError:
        return source, None


def _count_definitions(facts: FileFacts) -> int:
    return sum(definition.kind not in ("variable", "constant") for definition in facts.definitions)


def _parse_tree(language: Language, source: bytes, is_timed_out: Timer) -> tree_sitter.Tree:
    """Error recovery can take quadratic time."""
    grammar = _load_grammar(language)
    try:
        # The parser ignores `progress_callback` unless it reads through a callback.
        tree = tree_sitter.Parser(grammar).parse(
            lambda offset, _: source[offset : offset + _CHUNK_BYTES], progress_callback=is_timed_out
        )
    except ValueError:
        raise TimeoutError from None
    # Reuses every node. `Node.text` then reads `source` without the callback.
    return tree if tree.root_node.has_error else tree_sitter.Parser(grammar).parse(source, tree)


def _parse_source(language: Language, source: bytes, is_timed_out: Timer) -> tuple[FileFacts, bool]:
    """The query can take quadratic time on a deep tree."""
    root = _parse_tree(language, source, is_timed_out).root_node
    matches = tree_sitter.QueryCursor(_load_query(language)).matches(root, progress_callback=is_timed_out)
    if is_timed_out():
        raise TimeoutError
    return FactCollector(language, source).collect_facts([match for _, match in matches]), root.has_error


@cache
def _load_grammar(language: Language) -> tree_sitter.Language:
    wheel, _, dialect = language.grammar.partition(".")
    return tree_sitter.Language(getattr(import_module(f"tree_sitter_{wheel}"), f"language_{dialect}".rstrip("_"))())


@cache
def _load_query(language: Language) -> tree_sitter.Query:
    return tree_sitter.Query(_load_grammar(language), "\n".join(path.read_text("utf-8") for path in language.queries))
