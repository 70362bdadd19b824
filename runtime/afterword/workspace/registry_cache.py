"""Caches the registry's rows, which each prompt reads, until the database's files change."""

from functools import lru_cache

from afterword.workspace.files import read_stamp
from afterword.workspace.registry import Registration, get_registry_path, open_registry


def list_registrations() -> list[Registration]:
    """All rows, newest first."""
    path = get_registry_path()
    stamps = read_stamp(str(path)), read_stamp(f"{path}-wal")
    read_rows = _read_rows if all(is_trusted for _, is_trusted in stamps) else _read_rows.__wrapped__
    return read_rows((path, stamps))


@lru_cache(1)
def _read_rows(_cache_key: object) -> list[Registration]:
    with open_registry() as registry:
        return registry.get_rows()
