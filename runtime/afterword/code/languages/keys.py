"""The keys of a configuration or locale file, as definitions. A value that may be secret is omitted.

Only the signatures of these definitions are indexed, so the limits here bound what a data file adds to the store.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

from afterword.code.languages.language import Language
from afterword.code.languages.nodes import Node, get_text
from afterword.code.languages.outline import Entry, Outline
from afterword.text.redaction import redact

type Pair = tuple[str, int, int, str]  # The qualified key, its first and last line, and its scalar values.
type PairSplitter = Callable[[Node], tuple[str, list[Node]] | None]  # A pair's key and value nodes, or None.

MAX_FILE_LENGTH = 512 << 10
_MAX_KEYS = 4000
_MAX_PAIRS = 10_000
_MAX_REPETITIONS = 20  # Of one key, in the items of a list.
_MAX_NAME_LENGTH = 200
_MAX_VALUE_LENGTH = 8000  # Exceeds the redactor's longest match.
_MAX_LIST_ITEMS = 40

_SECRET_WORD = re.compile(
    r"(?i:passw|passphrase|passcode|secret|credential|private|token(?!iz)|keys?(?![a-z])|kennwort|密[码钥]"
    r"|(?<![a-z])(?:pass|pwd?|psk|pin|creds?|auths?|authorization|salt|pepper|dsn|cookie|cert|users|seed)(?![a-z]))"
    r"|[a-z](?:Pass|Pwd|Pin|Auth|Salt|Dsn)(?![a-z])|(?i:key)[A-Z]"
)
_SECRET_FILE = re.compile(r"(?i:secret|credential|password|vault|token|keys?\.|auth\.)[^/]*$|(?:^|/)\.?secrets?/")
_SECRET_DOCUMENT = re.compile(r"""\bkind["']?: ?["']?\w*Secret\b""")
_LOCALE_FILE = re.compile(
    r"(?i)(?:^|/)(?:_?locales?|i18n|l10n|lang(?:uage)?s?|translations?|messages|en|zh)[/._-]|\.(?:arb|strings)$"
)
_SENTENCE = re.compile(r"\w+ \w|[^\x00-\x7f]")
_BOOLEAN = re.compile(r"(?i)true|false|null")


def create_outline(path: str, text: str, pairs: Iterable[Pair]) -> Outline:
    has_only_secrets = bool(_SECRET_FILE.search(path) or _SECRET_DOCUMENT.search(text))
    is_locale = bool(_LOCALE_FILE.search(path)) and not has_only_secrets
    entries: list[Entry] = []
    counts: Counter[str] = Counter()
    pairs = list(islice(pairs, _MAX_PAIRS))
    for index, (name, line, end_line, value) in enumerate(pairs):
        context = name
        if name.lower().endswith("value"):  # In `{name: DB_PASSWORD, value: …}`, an adjacent value names this one.
            context = " ".join([name, *(pair[3] for pair in pairs[max(0, index - 1) : index + 2])])
        counts[name] += 1
        if counts[name] > _MAX_REPETITIONS or len(name) > _MAX_NAME_LENGTH:
            continue
        is_secret = has_only_secrets or (_SECRET_WORD.search(context) and not (is_locale and _SENTENCE.search(value)))
        if value and is_secret and not _BOOLEAN.fullmatch(value):
            value = "…"
        # Redacted first, because the redactor uses line breaks.
        value = " ".join(redact(value[:_MAX_VALUE_LENGTH]).split())
        entries.append(Entry(name, "key", line, end_line, f"{name.rpartition('.')[2]}: {value}".rstrip()))
        if len(entries) == _MAX_KEYS:
            break
    return Outline(entries)


def unquote_text(node: Node | None) -> str:
    text = get_text(node)
    return text.strip(text[0]) if text.startswith(("'", '"')) else text


def create_language(
    grammar: str, split_pair: PairSplitter, scalar_types: set[str], decode: Callable[[Node], str] = unquote_text
) -> Language:
    def list_scalars(nodes: list[Node]) -> Iterator[str]:
        """The scalars among `nodes` and inside their lists, but not inside their mappings."""
        for node in nodes:
            if node.type in scalar_types:
                yield decode(node)
            elif len(nodes) < 4 * _MAX_LIST_ITEMS and not split_pair(node):
                nodes += node.named_children[:_MAX_LIST_ITEMS]

    def iter_pairs(root: Node) -> Iterator[Pair]:
        pending = [("", root)]
        while pending:
            prefix, node = pending.pop()
            if pair := split_pair(node):
                name, children = prefix + pair[0], pair[1]
                last_line = node.start_point[0] + 1 + get_text(node).rstrip().count("\n")
                yield name, node.start_point[0] + 1, last_line, ", ".join(list_scalars(list(children)))
                prefix = name + "."
            else:
                children = [] if node.type in scalar_types else node.named_children
            if len(prefix) < _MAX_NAME_LENGTH:
                pending += [(prefix, child) for child in reversed(children)]

    return KEYS_LANGUAGE(
        grammar=grammar, read_tree=lambda path, text, root: create_outline(path, text, iter_pairs(root))
    )


KEYS_LANGUAGE = partial(Language, indexes_only_signatures=True, max_length=MAX_FILE_LENGTH)
