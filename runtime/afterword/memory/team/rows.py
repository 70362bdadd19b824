"""A row of the server's `afterword_revisions` table."""

from typing import NamedTuple


class RevisionRow(NamedTuple):
    id: str
    note: str
    parents: list[str]
    restores: str
    at: float
    state: str
    body: str | None  # JSON. None once the note is purged.
    stamp: int = 0  # A random number that the server generates on each write.


def compute_version(rows: list[RevisionRow]) -> int:
    """Returns a value that changes whenever one of a note's `rows` changes."""
    return sum(row.stamp for row in rows)


def is_purged(rows: list[RevisionRow]) -> bool:
    return any(row.state == "purged" for row in rows)
