"""Read access to the index: the store, overlaid with this process's unsaved editor buffers."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, wraps
from itertools import chain
from pathlib import Path
from typing import Any, Concatenate

from afterword.code.index import record
from afterword.code.index.passages import Passages
from afterword.code.index.postings import Postings
from afterword.code.index.record import NOT_A_SCRIPT, IndexedContent, decode_definitions, encode_key, select_definitions
from afterword.code.index.store import IndexStore, StoreManager, is_corruption_error
from afterword.code.model import Definition
from afterword.code.parsing.facts import DEFINES, DefinitionFact, EncodedFacts, get_last_name
from afterword.workspace.files import MAX_FILE_BYTES, UnreadableFileError, read_stamp, read_text

_BUFFER_TIMEOUT = 1.0  # Seconds of CPU time. Longer than for a saved file, since no worker takes over.


class EditorBuffer:
    """Parsed lazily, since an editor sends new text on each keystroke."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.skip_reason = ""  # Set when `content` evaluates to None.
        # Normalized like `read_text`: no BOM, and `\n` newlines.
        self.text = io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), "utf-8-sig").read()
        self._last_comparison = (-1, True)  # The file's stamp, and whether the text differed at that stamp.

    def differs_from(self, root: Path) -> bool:
        stamp, is_trusted = read_stamp(str(root / self.path))
        if stamp != self._last_comparison[0]:
            self._last_comparison = (stamp if is_trusted else -1, read_text(root, self.path) != self.text)
        return self._last_comparison[1]

    @cached_property
    def content(self) -> IndexedContent | None:
        try:
            if len(self.text) > MAX_FILE_BYTES:
                raise UnreadableFileError(f"larger than {MAX_FILE_BYTES >> 20} MB")
            return record.build_content(self.path, self.text, _BUFFER_TIMEOUT)
        except UnreadableFileError as error:
            self.skip_reason = f"{error}; unsaved in the editor"
            return None

    @cached_property
    def weights(self) -> dict[str, int]:
        postings = self.content.postings if self.content else []
        return {term: weight for weight, terms in enumerate(postings) for term in terms.split()}


def _recover_from_corruption[**P, T](
    method: Callable[Concatenate[IndexView, P], T],
) -> Callable[Concatenate[IndexView, P], T]:
    @wraps(method)
    def wrapper(view: IndexView, /, *arguments: P.args, **options: P.kwargs) -> T:
        return view.run_with_recovery(lambda: method(view, *arguments, **options))

    return wrapper


class IndexView:
    """Implements the graph's `FactSource`, and provides the postings and passages for search."""

    def __init__(self, root: Path, stores: StoreManager, recover_store: Callable[[IndexStore], None]) -> None:
        self._root, self._stores, self._recover_store = root, stores, recover_store
        self.buffers: dict[str, EditorBuffer] = {}  # Copy-on-write, so that readers need no lock.
        self._paths_cache: tuple[object, object, frozenset[str]] = (None, None, frozenset())
        # The cache keys include the digest, so that a write by any process invalidates an entry.
        self._get_cached_definitions = lru_cache(256)(self._load_definitions)
        self._get_cached_passages = lru_cache(128)(self._load_passages)

    def run_with_recovery[T](self, function: Callable[[], T]) -> T:
        """Calls `function`. If the store is corrupt, replaces it and calls `function` again."""
        store = self._stores.current
        try:
            return function()
        except Exception as error:
            if not is_corruption_error(error):
                raise
        self._recover_store(store)
        return function()

    @_recover_from_corruption
    def list_paths(self) -> frozenset[str]:
        """Returns the same object until the set of paths changes."""
        stored, buffers, cached = self._stores.current.load_paths(), self.buffers, self._paths_cache
        if cached[0] is not stored or cached[1] != buffers.keys():
            cached = self._paths_cache = stored, set(buffers), frozenset(stored.values()).union(buffers)
        return cached[2]

    @_recover_from_corruption
    def get_definition_facts(self, path: str) -> list[DefinitionFact]:
        return self._get_cached_definitions(path, self._get_version(path))

    @_recover_from_corruption
    def get_passages(self, path: str) -> Passages:
        return self._get_cached_passages(path, self._get_version(path))

    @_recover_from_corruption
    def get_facts(self, path: str) -> EncodedFacts | None:
        row = self._load_columns(path, self.buffers.get(path, b""), "facts", "definitions")
        return EncodedFacts(*row) if row else None

    def create_definition(self, path: str, fact: DefinitionFact) -> Definition:
        return replace(fact.to_definition(path), unsaved=True) if path in self.buffers else fact.to_definition(path)

    @_recover_from_corruption
    def load_postings(self, terms: Sequence[str]) -> Postings:
        return Postings(self._stores.current, terms, {path: buffer.weights for path, buffer in self.buffers.items()})

    def find_paths(self, key: str) -> list[str]:
        return sorted(self.load_postings([term := encode_key(key)]).get_file_weights(term))

    @_recover_from_corruption
    def load_word_hashes(self) -> dict[str, bytes]:
        unsaved = {path: buffer.content.word_hashes if buffer.content else b"" for path, buffer in self.buffers.items()}
        return self._stores.current.load_word_hashes() | unsaved

    @_recover_from_corruption
    def find_definitions(self, name: str) -> list[Definition]:
        paths, buffers = self.find_paths(DEFINES + name), self.buffers
        saved = self._stores.current.iter_definitions(path for path in paths if path not in buffers)
        unsaved = [
            (path, content.definitions) for path in paths if path in buffers and (content := buffers[path].content)
        ]
        rows = chain(saved, unsaved) if paths else ()
        definitions = [
            self.create_definition(path, fact) for path, data in rows for fact in select_definitions(data, name)
        ]
        return sorted(definitions, key=lambda definition: definition.path)

    @_recover_from_corruption
    def list_names(self) -> Iterable[str]:
        names = {key.removeprefix(DEFINES) for key in self._stores.current.list_keys(DEFINES)}
        for path in self.buffers:
            saved = {
                get_last_name(fact.name)
                for fact in self._get_cached_definitions(path, self._stores.current.get_digest(path))
            }
            unsaved = {get_last_name(fact.name) for fact in self.get_definition_facts(path)}
            names = names - {name for name in saved - unsaved if not self.find_paths(DEFINES + name)} | unsaved
        return names

    def read_file(self, path: str) -> str | None:
        buffer = self.buffers.get(path)
        return buffer.text if buffer else read_text(self._root, path)

    @_recover_from_corruption
    def get_skip_reasons(self) -> dict[str, str]:
        buffers = self.buffers
        stored = {
            path: reason for path, reason in self._stores.current.load_skip_reasons().items() if path not in buffers
        }
        reasons = stored | {path: buffer.skip_reason for path, buffer in buffers.items() if not buffer.content}
        return {path: reason for path, reason in reasons.items() if reason != NOT_A_SCRIPT}

    def _get_version(self, path: str) -> EditorBuffer | bytes:
        return self.buffers.get(path) or self._stores.current.get_digest(path)

    def _load_columns(self, path: str, version: EditorBuffer | bytes, *names: str) -> Sequence[Any] | None:
        if isinstance(version, EditorBuffer):
            return [getattr(version.content, name) for name in names] if version.content else None
        return self._stores.current.load_columns(path, ", ".join(names))

    def _load_definitions(self, path: str, version: EditorBuffer | bytes) -> list[DefinitionFact]:
        row = self._load_columns(path, version, "definitions")
        return decode_definitions(row[0]) if row else []

    def _load_passages(self, path: str, version: EditorBuffer | bytes) -> Passages:
        from afterword.code.index.terms import build_outline_passages

        row = self._load_columns(path, version, "passages")
        return Passages((row and row[0]) or build_outline_passages(self._get_cached_definitions(path, version)))
