import gc
import sqlite3
import threading

import pytest

from afterword.storage.database import Database


def test_a_connection_closes_with_its_thread_without_a_garbage_collection(tmp_path):
    database, connections = Database(tmp_path / "a.db"), []
    gc.disable()
    try:
        thread = threading.Thread(target=lambda: connections.append(database.connection))
        thread.start()
        thread.join()
        with pytest.raises(sqlite3.ProgrammingError, match="closed database"):
            connections[0].execute("SELECT 1")
    finally:
        gc.enable()
    assert database.fetch_value("SELECT 1") == 1
