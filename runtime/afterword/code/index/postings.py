"""Posting lists for a set of terms: the files that contain each term, and its weight in each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from afterword.code.index.store import WEIGHT_SLOTS, IndexStore


class Postings:
    """Resolves file IDs to paths as late as possible, since a common term can have tens of thousands of postings."""

    def __init__(self, store: IndexStore, terms: Sequence[str], overlay: Mapping[str, Mapping[str, int]]) -> None:
        """`overlay` maps paths to term weights that replace the stored ones."""
        self._posting_lists = dict(zip(terms, store.load_postings(terms), strict=True))
        self._paths = store.load_paths()
        if overlay:
            overlaid_ids = set(map(store.get_file_id, overlay))
            overlay_paths = {-number: path for number, path in enumerate(overlay, 1)}
            self._paths = self._paths | overlay_paths
            for term, postings in self._posting_lists.items():
                postings[:] = [posting for posting in postings if posting // WEIGHT_SLOTS not in overlaid_ids]
                postings += [
                    file_id * WEIGHT_SLOTS + overlay[path][term]
                    for file_id, path in overlay_paths.items()
                    if term in overlay[path]
                ]

    def count_files(self, term: str) -> int:
        return len(self._posting_lists[term])

    def get_file_weights(self, term: str) -> dict[str, int]:
        weights = {
            self._paths.get(posting // WEIGHT_SLOTS, ""): posting % WEIGHT_SLOTS
            for posting in self._posting_lists[term]
        }
        weights.pop("", None)  # Files deleted between the postings query and the paths query.
        return weights

    def iterate_by_weight(self, term: str) -> Iterator[tuple[str, int]]:
        """Yields each file that contains `term`, and its weight there, highest first."""
        for posting in sorted(self._posting_lists[term], key=WEIGHT_SLOTS.__rmod__, reverse=True):
            if path := self._paths.get(posting // WEIGHT_SLOTS):
                yield path, posting % WEIGHT_SLOTS

    def sum_weights(self, factors: Mapping[str, float]) -> dict[str, float]:
        """For each file, the sum over `factors` of each term's factor times its weight in that file."""
        sums: dict[int, float] = defaultdict(float)
        for term, factor in factors.items():
            for posting in self._posting_lists[term]:
                sums[posting // WEIGHT_SLOTS] += factor * (posting % WEIGHT_SLOTS)
        return {self._paths[file_id]: total for file_id, total in sums.items() if file_id in self._paths}
