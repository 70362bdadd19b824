"""Embeds catalog passages, and searches them for the nearest neighbors of a query vector."""

import json
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from afterword.memory.catalog import amendments, embedder
from afterword.memory.catalog.store import Catalog
from afterword.memory.items import Item, hash_passage, split_sentences
from afterword.text.languages import is_english
from afterword.text.tokenizer import has_han

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

PASSAGE_LENGTH = 300  # Characters. In a longer passage, the surrounding text would dominate a rule's embedding.
MAX_PASSAGES_PER_PART = 4
MAX_EMBEDDED_COMMITS = 3000  # Older commits are found by full-text search only.
MIN_PASSAGE_LENGTH = 20
MIN_COMMIT_LENGTH = 50  # A shorter message is only a subject line, for which full-text search suffices.
_SCALE = 400  # Quantization factor for int8. The components of a sentence embedding are well below 127 / 400.
# The first search stage compares sign bits, which take an eighth of the memory. This many candidates are then rescored
# with their int8 vectors.
RESCORE_COUNT = 600
_READ_BATCH_SIZE = 2048


class VectorIndex:
    def __init__(self, catalog: Catalog, model: str) -> None:
        self._catalog, self.model = catalog, model
        self.error_message = "" if model else "`embedding_model` is empty"
        self._embedder: embedder.Embedder | None = None
        self._model_lock, self._signs_lock = threading.Lock(), threading.Lock()
        self._cached_signs: tuple[NDArray[np.int64], NDArray[np.uint64]] | None = None

    def load_model(self) -> embedder.Embedder | None:
        """Returns the embedder if the model is available locally. Never downloads it."""
        with self._model_lock:
            if (
                not self._embedder
                and not self.error_message
                and (directory := embedder.find_model_directory(self.model))
            ):
                try:
                    self._embedder = embedder.load_embedder(directory)
                except Exception as error:  # Both libraries raise bare exceptions for a bad file.
                    self.error_message = f"{self.model} could not be loaded: {error}"
            return self._embedder

    def download_model(self) -> None:
        if not self.error_message and not embedder.find_model_directory(self.model):
            self.error_message = embedder.download_model(self.model) or self.error_message

    def has_vectors(self) -> bool:
        return bool(self._catalog.fetch_value("SELECT 1 FROM vectors WHERE model = ? LIMIT 1", self.model))

    def list_pending(self) -> list[int]:
        """Returns the ids of items that this model has not embedded, newest first, with commits last."""
        is_pending = "(embedded < ?1 OR embedded > ?1)"
        non_commits = self._catalog.fetch_column(
            f"SELECT id FROM items WHERE {is_pending} AND kind != 'commit' ORDER BY at DESC", self.model
        )
        newest = f"SELECT id, embedded FROM items WHERE kind = 'commit' ORDER BY at DESC LIMIT {MAX_EMBEDDED_COMMITS}"
        return non_commits + self._catalog.fetch_column(f"SELECT id FROM ({newest}) WHERE {is_pending}", self.model)

    def embed_pending(self, progress: Callable[[int, int], None] | None = None, *, limit: int | None = None) -> None:
        """Embeds pending items.

        With `limit` the caller is interactive, so a recently failed download is not retried.
        """
        if self.error_message:
            return
        pending = self.list_pending()[:limit]
        for count, row in enumerate(pending, 1):
            text = self._catalog.fetch_value("SELECT json FROM items WHERE id = ? AND embedded != ?", row, self.model)
            if text and not self._embed_item(
                row, text, may_download=limit is None or not embedder.has_failed_recently(self.model)
            ):
                return
            if progress:
                progress(count, len(pending))
        sql = "SELECT 1 FROM items WHERE embedded = '' AND kind != 'commit' LIMIT 1"
        if not self._catalog.fetch_value(sql):
            amendments.link_amendments(self._catalog, self._find_nearest_to_stored, progress, limit)

    def embed_query(self, text: str) -> NDArray[np.float32] | None:
        """Returns None if there is no model, no stored vector, or no support for the language of `text`."""
        model = self.load_model() if self.has_vectors() else None
        return model.embed(text) if model and _is_supported_language(text, model) else None

    def find_nearest(self, vector: NDArray[np.float32] | None, limit: int) -> dict[int, float]:
        """Returns up to `limit` item ids with the cosine similarity of their nearest passage, best first."""
        if vector is None:
            return {}
        import numpy as np

        ids, signs = self._load_signs()
        distances = np.bitwise_count(signs ^ _pack_signs(vector[None])).sum(axis=1, dtype=np.int16)
        candidate_ids = (
            ids[np.argpartition(distances, RESCORE_COUNT)[:RESCORE_COUNT]] if len(ids) > RESCORE_COUNT else ids
        )
        sql = "SELECT item, vector FROM json_each(?) CROSS JOIN vectors ON vectors.id = value"
        if not (stored := self._catalog.execute(sql, json.dumps(np.sort(candidate_ids).tolist()))):
            return {}
        cosines = _build_matrix(stored) @ (vector / _SCALE)
        scores: dict[int, float] = {}
        for index in np.argsort(-cosines).tolist():
            scores.setdefault(stored[index][0], float(cosines[index]))
        return dict(list(scores.items())[:limit])

    def _find_nearest_to_stored(self, vector: bytes) -> dict[int, float]:
        return self.find_nearest(_build_matrix([(0, vector)])[0].astype("float32") / _SCALE, amendments.MAX_NEIGHBORS)

    def _embed_item(self, row: int, text: str, *, may_download: bool) -> bool:
        passages = {hash_passage(passage): passage for passage in split_passages(Item.from_json(json.loads(text)))}
        stored_digests = set(
            self._catalog.fetch_column("SELECT passage FROM vectors WHERE item = ? AND model = ?", row, self.model)
        )
        new_rows = []
        if missing := passages.keys() - stored_digests:
            if may_download and not self._embedder:
                self.download_model()
            if not (model := self.load_model()):
                return False
            for digest in missing:
                if _is_supported_language(passages[digest], model):
                    vector = (model.embed(passages[digest]) * _SCALE).round().clip(-127, 127).astype("int8")
                    new_rows.append((row, self.model, digest, vector.tobytes()))
        with self._catalog.transaction() as connection:
            # The item may have been updated or deleted during embedding.
            if self._catalog.execute(
                "UPDATE items SET embedded = ? WHERE id = ? AND json = ? RETURNING id", self.model, row, text
            ):
                outdated = "model != ? OR passage NOT IN (SELECT value FROM json_each(?))"
                sql = f"DELETE FROM vectors WHERE item = ? AND ({outdated})"
                self._catalog.execute(sql, row, self.model, json.dumps(list(passages)))
                connection.executemany("INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, ?, ?)", new_rows)
        return True

    def _load_signs(self) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
        """Returns all vector ids and sign bits. Reads only new rows; deleted rows are dropped during rescoring."""
        import numpy as np

        with self._signs_lock:
            parts = [self._cached_signs] if self._cached_signs else []
            sql = "SELECT id, vector FROM vectors WHERE id > ? AND +model = ? ORDER BY id LIMIT ?"
            while new := self._catalog.execute(
                sql, int(parts[-1][0][-1]) if parts else 0, self.model, _READ_BATCH_SIZE
            ):
                parts.append((np.array([id_ for id_, _ in new], np.int64), _pack_signs(_build_matrix(new))))
            if not parts:
                return np.zeros(0, np.int64), np.zeros((0, 1), np.uint64)
            ids, signs = zip(*parts, strict=True)
            self._cached_signs = (np.concatenate(ids), np.concatenate(signs)) if parts[1:] else parts[0]
            return self._cached_signs


def _build_matrix(rows: list[tuple[int, bytes]]) -> NDArray[np.int8]:
    import numpy as np

    return np.frombuffer(b"".join(vector for _, vector in rows), np.int8).reshape(len(rows), -1)


def _pack_signs(vectors: NDArray[np.int8] | NDArray[np.float32]) -> NDArray[np.uint64]:
    import numpy as np

    bits = np.packbits(vectors > 0, axis=1)
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64)


def split_passages(item: Item) -> list[str]:
    """Joins sentences into passages of up to `PASSAGE_LENGTH`. Keeps only the first and last ones of a long part."""
    passages: list[str] = []
    if item.kind == "commit" and len(item.text) < MIN_COMMIT_LENGTH:
        return passages
    for part in item.parts:
        joined = [""]
        for sentence in split_sentences(part.text):
            if joined[-1] and len(joined[-1]) + len(sentence) > PASSAGE_LENGTH:
                joined.append("")
            joined[-1] = f"{joined[-1]} {sentence}".strip()
        half = 1 if part.speaker == "Agent" else MAX_PASSAGES_PER_PART // 2
        passages += joined if len(joined) <= 2 * half else joined[:half] + joined[-half:]
    return [passage for passage in passages if len(passage) >= MIN_PASSAGE_LENGTH or has_han(passage)]


def _is_supported_language(text: str, model: embedder.Embedder) -> bool:
    """To an English model all texts in one other language are alike, so they would all match."""
    return model.supports_chinese or is_english(text)
