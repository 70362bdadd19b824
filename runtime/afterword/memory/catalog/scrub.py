"""Removes purged text from catalogs, session state, transcripts, backups, free pages and write-ahead logs."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from afterword.config import get_data_directory
from afterword.errors import UserError
from afterword.memory.catalog.decision_indexer import put_decisions
from afterword.memory.catalog.store import CATALOG_FILE_NAME, Catalog
from afterword.memory.store.file import MemoryFile, list_memory_directories, open_memory_files
from afterword.memory.store.readers import list_readers
from afterword.storage.database import Database
from afterword.storage.session_store import SessionStore
from afterword.storage.transcript_store import TranscriptStore

_MAX_VACUUM_IN_MEMORY_BYTES = 256 << 20


def scrub_ref(ref: str) -> None:
    """Calls `scrub_file` on each memory file whose change log contains `ref`."""
    for file in open_memory_files()[0]:
        if file.execute("SELECT 1 FROM changes WHERE ref = ?", ref):
            scrub_file(file, {ref})


def scrub_file(file: MemoryFile, refs: set[str]) -> None:
    """Deletes the backups of `file` and the catalog rows of `refs`, and compacts the databases."""
    directory = file.path.parent
    for backup in file.list_backups():
        backup.unlink()
    sessions = SessionStore(get_data_directory())
    stores = sessions, TranscriptStore(get_data_directory())
    with ThreadPoolExecutor(1) as executor:  # SQLite releases the GIL.
        compaction = executor.submit(_compact_database, file)
        # User-scope notes are indexed in every repository's catalog.
        for catalog_directory in list_memory_directories() if directory.name == "user" else [directory]:
            _scrub_catalog(catalog_directory, refs)
            for store in stores:
                store.purge_repository(catalog_directory.name)
        for reader in list_readers(directory.name):
            _scrub_catalog(reader.path.parent, set())
            sessions.purge_repository(reader.path.parent.name)
        for store in stores:
            _compact_database(store)
        compaction.result()
    with file.transaction():
        for ref in refs:  # Logged after the deletion, so that each catalog reindexes the remaining text.
            file.log_change(ref)


def _scrub_catalog(directory: Path, refs: set[str]) -> None:
    for path in directory.glob("catalog-*.db*"):
        if not path.name.startswith(CATALOG_FILE_NAME):
            path.unlink()
    if (directory / CATALOG_FILE_NAME).exists():
        catalog = Catalog(directory)
        with catalog.transaction():
            for ref in refs:
                catalog.delete_item(ref)
                put_decisions(catalog, ref, {})
            catalog.execute("DELETE FROM state WHERE name LIKE 'trace%'")
            catalog.execute("INSERT INTO words (words) VALUES ('optimize')")
        _compact_database(catalog)


def _compact_database(database: Database) -> None:
    if database.path.stat().st_size < _MAX_VACUUM_IN_MEMORY_BYTES:
        database.execute("PRAGMA temp_store = MEMORY")
    database.execute(f"PRAGMA mmap_size = {database.path.stat().st_size}")  # Reads without a system call per page.
    # `secure_delete` would be faster, but leaves copies of the cells that a page split has moved.
    database.execute("VACUUM")
    is_busy = database.fetch_value("PRAGMA wal_checkpoint(TRUNCATE)")
    database.close()
    if is_busy:
        raise UserError(f"Another program is reading {database.path}, so old pages remain. Close it and purge again.")
