"""Finds the files that usually change together, from the commits in the catalog."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from afterword.memory.catalog.store import LAST_COMMITS_SQL, CatalogView

MAX_COMMITS_PER_PATH = 40  # The newest. Older commits describe an older design.
_SMOOTHING = 2  # Commits added to the denominator, so that one shared commit is weak evidence.


class CoChange(NamedTuple):
    source: str
    commit_count: int  # The commits that changed both files.
    source_commit_count: int

    @property
    def probability(self) -> float:
        """The estimated probability that a change to `source` also changes the other file."""
        return self.commit_count / (self.source_commit_count + _SMOOTHING)


def find_cochanged_files(view: CatalogView, paths: Collection[str]) -> dict[str, CoChange]:
    """Returns each file that was committed with one of `paths`, and its strongest relation. It may no longer exist."""
    sql = f"SELECT path FROM ({LAST_COMMITS_SQL}) CROSS JOIN anchors ON item = id"
    relations: dict[str, list[CoChange]] = defaultdict(list)
    for source in paths:
        counts = Counter(view.catalog.fetch_column(sql, source, view.tree, MAX_COMMITS_PER_PATH))
        for path in counts.keys() - {source}:
            relations[path].append(CoChange(source, counts[path], counts[source]))
    return {path: max(each, key=lambda relation: relation.probability) for path, each in sorted(relations.items())}
