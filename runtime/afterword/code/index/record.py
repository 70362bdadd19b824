"""Converts one file to the record that the store writes. A record depends only on the file's path and content."""

import hashlib
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass, field, replace

import orjson

from afterword.code.languages import get_language, may_be_script
from afterword.code.parsing.facts import DefinitionFact, get_last_name
from afterword.code.parsing.words import hash_words
from afterword.logs import get_logger
from afterword.workspace.files import UnreadableFileError, read_regular_file, read_stamp

INSTALLED_PACKAGE = "an installed package"
NOT_A_SCRIPT = "no shebang of a known interpreter"  # Not reported, like a file with an unknown extension.
TOO_SLOW = "too slow to parse, probably generated"
INLINE_TIMEOUT = 0.3  # Seconds of CPU time for one file, in a process that also serves prompts.
_MINIFIED_LINE_LENGTH = 500  # Mean characters in a line.
_JSON_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_DEFINITION_RECORD = re.compile(rb'\[%s,"\w+",\d+,\d+,%s,%s\]' % ((_JSON_STRING,) * 3))
_PACKAGE_DIRECTORIES = ("/node_modules/", "/bower_components/", "/site-packages/")


@dataclass(slots=True)
class IndexedContent:
    """The encoded columns and postings of one file."""

    definitions: bytes
    facts: bytes  # Without the definitions, which are loaded far more often.
    passages: str
    postings: list[str]  # Space-separated terms, indexed by weight. Weight 0 holds the keys.
    word_hashes: bytes


@dataclass(slots=True)
class FileRecord:
    """If `content` and `skip_reason` are both empty, the stored content still matches `digest`."""

    path: str
    stamp: int
    is_stamp_trusted: bool = True  # Whether an equal stamp proves that the file is unchanged.
    digest: bytes = b""
    content: IndexedContent | None = field(default=None, repr=False)
    skip_reason: str = ""


def read_record(root: str, path: str, known_digest: bytes = b"", timeout: float | None = None) -> FileRecord:
    file = os.path.join(root, path)
    record = FileRecord(path, *read_stamp(file))  # First, so that a concurrent write makes the stamp stale.
    try:
        if may_be_script(path) and not get_language(path, _read_first_line(file)):
            raise UnreadableFileError(NOT_A_SCRIPT)
        if any(directory in f"/{path}" for directory in _PACKAGE_DIRECTORIES):
            raise UnreadableFileError(INSTALLED_PACKAGE)
        text = read_regular_file(file, errors="strict")
        record.digest = hashlib.sha256(text.encode()).digest()[:12]
        if record.digest != known_digest:
            record.content = build_content(path, text, timeout)
    except UnreadableFileError as error:
        record.skip_reason, record.digest = str(error), b""
    return record


def build_content(path: str, text: str, timeout: float | None) -> IndexedContent:
    from afterword.code.index import terms  # A query that parses nothing needs no tokenizer or redactor.
    from afterword.code.parsing.extraction import extract_facts, get_searchable_text

    language = get_language(path, text)
    if language and 0 < language.max_length < len(text):
        raise UnreadableFileError(f"a data file larger than {language.max_length >> 10} KB")
    try:
        if language and language.family and _is_minified(text) and _is_minified(language.select_text(text)):
            raise UnreadableFileError("minified or generated (very long lines)")
        facts = extract_facts(path, text, timeout)
        text = get_searchable_text(path, text, facts.definitions)
    except UnreadableFileError:
        raise
    except TimeoutError:
        raise UnreadableFileError(TOO_SLOW) from None
    except Exception as error:  # A parser bug on one file must not abort the build.
        get_logger(__name__).debug("Cannot parse %s", path, exc_info=True)
        raise UnreadableFileError(f"the parser failed ({type(error).__name__})") from error
    definitions = facts.definitions
    passages, levels = terms.compute_term_weights(path, text, definitions)
    return IndexedContent(
        orjson.dumps(list(map(tuple, definitions))),
        replace(facts, definitions=[]).encode(),
        passages,
        [" ".join(map(encode_key, facts.get_keys())), *levels],
        hash_words(text),
    )


def _is_minified(text: str) -> bool:
    return len(text) > max(_MINIFIED_LINE_LENGTH * text.count("\n"), 5000)


def _read_first_line(file: str) -> str:
    """Empty unless `file` is a readable regular file."""
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(file).st_mode):
            with open(file, encoding="utf-8-sig", errors="replace") as stream:
                return stream.readline(256)
    return ""


def decode_definitions(data: bytes) -> list[DefinitionFact]:
    return list(map(DefinitionFact._make, orjson.loads(data)))


def select_definitions(data: bytes, last_name: str) -> list[DefinitionFact]:
    """The definitions in `data` that have `last_name`. Decodes only the records in which a string ends with it."""
    hits = re.finditer(re.escape(orjson.dumps(last_name)[1:] + b',"'), data)
    starts = dict.fromkeys(data.rfind(b'["', 0, hit.start()) for hit in hits)
    records = (match[0] for start in starts if (match := _DEFINITION_RECORD.match(data, start)))
    facts = decode_definitions(b"[%s]" % b",".join(records))
    return [fact for fact in facts if get_last_name(fact.name) == last_name]


def encode_key(key: str) -> str:
    """Encodes `key` as one case-sensitive FTS token that cannot collide with a search term."""
    return "_" + key.encode(errors="replace").hex()


def decode_key(term: str) -> str:
    return bytes.fromhex(term[1:]).decode()
