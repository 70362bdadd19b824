"""Freshness, unsaved buffers, and sharing one index."""

import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from afterword.code.code_index import CodeIndex
from afterword.code.index import record, workers
from afterword.code.model import Freshness
from afterword.workspace.files import read_stamp
from afterword.workspace.identity import find_workspace
from support.indexing import build_index, find_locations, list_definition_names, start_index_process, write_many_files
from support.peers import wait_until


@pytest.fixture
def index(repo):
    repo.write("billing.py", "def charge(card):\n    return card\n")
    repo.write("shop.py", "from billing import charge\n\ndef checkout():\n    charge(1)\n")
    with closing(build_index(repo.root)) as index:
        yield index


@pytest.fixture
def release_workers(monkeypatch):
    """Blocks worker builds until the returned event is set."""
    released, read_records = threading.Event(), workers.read_records

    def read_after_release(root, jobs, worker_count, stop):
        wait_until(lambda: released.is_set() or stop.is_set())
        yield from read_records(root, jobs, worker_count, stop)

    monkeypatch.setattr(workers, "read_records", read_after_release)
    return released


def find_callers(index, symbol):
    return [(call.path, call.line) for call in index.create_graph().find_callers(symbol)]


@pytest.mark.parametrize("started", [False, True])
def test_an_inline_update_indexes_the_preceding_write(index, repo, started):
    if started:
        index.start()
    file = repo.root / "billing.py"
    before = file.stat()
    for number in range(10, 30):
        file.write_text(f"def charge_{number}(): ...\n")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert index.update_inline() == Freshness(True, 2, 0)
        assert find_locations(index, f"charge_{number}") == [("billing.py", 1)]


def test_definitions_are_current_without_an_explicit_update(index, repo):
    repo.write("billing.py", "def refund(): ...\n")
    (repo.root / "shop.py").unlink()
    assert (
        list_definition_names(index, "billing.py"),
        list_definition_names(index, "shop.py"),
        list_definition_names(index, "never.py"),
    ) == (["refund"], [], [])


def test_changes_are_indexed_while_idle(index, repo):
    index.start()
    write_many_files(repo)
    wait_until(lambda: len(index.list_paths()) == 102)
    assert find_locations(index, "task_99") == [("many/m99.py", 1)]


def test_an_idle_or_unchanged_workspace_is_not_read_again(index, repo, monkeypatch):
    index.start()
    index.update_inline()
    monkeypatch.setattr(record, "build_content", lambda path, *_: pytest.fail(f"{path} was parsed again"))
    cursor = index.create_cursor()
    repo.git("status")
    for _ in range(3):
        assert index.update_inline().pending == 0
    assert index.list_changes_since(cursor) == set()
    repo.write("billing.py", (repo.root / "billing.py").read_bytes())
    assert list_definition_names(build_index(repo.root), "billing.py") == ["charge"]


def test_the_first_build_does_not_block_a_prompt(repo, release_workers):
    write_many_files(repo)
    with closing(CodeIndex(find_workspace(repo.root))) as index:
        index.start()
        cursor = index.create_cursor()
        assert index.update_inline() == Freshness(complete=False, done=0, pending=100)
        repo.write("fresh.py", "def just_saved(): ...\n")
        repo.write("style.css", "a {}")
        assert not index.update_inline().complete
        assert find_locations(index, "just_saved") == [("fresh.py", 1)]
        assert index.list_changes_since(cursor) == {"fresh.py", "style.css"}
        release_workers.set()
        wait_until(lambda: index.update_inline() == Freshness(True, 101, 0))


def test_results_are_current_while_many_files_are_pending(index, repo, release_workers):
    index.start()
    index.update_inline()
    with index._builder._lock:  # Atomically, as in a branch switch.
        write_many_files(repo)
        repo.write("billing.py", "#\n\ndef charge(card, currency):\n    return card\n")
        (repo.root / "shop.py").unlink()
    assert index.update_inline().pending == 102
    (hit,) = index.search("charge the card at checkout")
    assert [(definition.line, definition.signature) for definition in hit.definitions] == [
        (3, "def charge(card, currency)")
    ]
    assert find_locations(index, "checkout") == []


def test_a_buffer_affects_every_query_in_this_process_only(index, repo):
    text = "from billing import charge\r\n\r\ndef renew_subscription():\r\n    pass\r\n    charge(2)\r\n"
    index.set_buffer("shop.py", text)
    (renew,) = index.find_definitions("renew_subscription")
    assert renew.unsaved
    assert index.search("renew a subscription")[0].definitions[0] == renew
    assert (find_callers(index, "charge"), find_locations(index, "checkout")) == ([("shop.py", 5)], [])
    assert "renew_subscription" in index.read_text("shop.py")
    assert list_definition_names(build_index(repo.root), "shop.py") == ["checkout"]
    index.set_buffer("shop.py", None)
    assert (find_callers(index, "charge"), list_definition_names(index, "shop.py")) == ([("shop.py", 4)], ["checkout"])


def test_a_buffer_is_unsaved_only_while_the_disk_differs(index, repo):
    index.set_buffer("billing.py", "\ufeffdef refund(): ...\r\n")
    assert [definition.unsaved for definition in index.list_definitions("billing.py")] == [True]
    repo.write("billing.py", "def refund(): ...\n")
    index.update_inline()
    assert [definition.unsaved for definition in index.list_definitions("billing.py")] == [False]


def test_buffers_are_indexed_for_new_files_but_not_for_ignored_files(index, repo):
    repo.write(".gitignore", "local.py\n")
    repo.write("local.py", "")
    for path in ("new.py", "local.py", "../outside.py", "notes.md"):
        index.set_buffer(path, "def draft(): ...\n# half a pair \ud83d\n")
    assert find_locations(index, "draft") == [("new.py", 1)]
    assert set(index.list_paths()) == {"billing.py", "shop.py", "new.py", "notes.md"}


def test_invalidate_paths_rereads_a_file_with_an_unchanged_stamp(index, repo):
    # A file with an untrusted stamp is compared by content anyway.
    wait_until(lambda: read_stamp(str(repo.root / "billing.py"))[1])
    index.start()
    index.update_inline()
    cursor = index.create_cursor()
    index.invalidate_paths(["billing.py"])
    assert index.list_changes_since(cursor) == {"billing.py"}


def test_a_rebuild_by_another_process_is_detected(index, repo):
    assert find_callers(index, "charge") == [("shop.py", 4)]
    repo.write("gift.py", "from billing import charge\ncharge(3)\n")
    with start_index_process(repo.root, "index.rebuild()") as other:
        assert other.wait() == 0
    assert index.update_inline() == Freshness(True, 3, 0)
    assert find_callers(index, "charge") == [("gift.py", 2), ("shop.py", 4)]
    repo.write("late.py", "def late(): ...\n")
    index.update_inline()
    assert find_locations(CodeIndex(index.workspace), "late") == [("late.py", 1)]


def test_a_transient_file_indexed_by_another_process_is_removed(index, repo):
    transient_file = repo.write("passing.py", "def passing(): ...\n")
    build_index(repo.root).close()
    transient_file.unlink()
    index.update_inline()
    assert find_locations(index, "passing") == []


def test_a_locked_store_neither_blocks_a_prompt_nor_returns_stale_results(index, repo):
    (file,) = index.workspace.index_directory.glob("*.db")
    with closing(sqlite3.connect(file, isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        repo.write("billing.py", "#\ndef charge(card): ...\n")
        late = CodeIndex(index.workspace)
        assert late.update_inline().pending
        assert (find_locations(late, "charge"), list_definition_names(late, "billing.py")) == ([], [])
    assert late.update_inline().pending == 0
    assert find_locations(late, "charge") == [("billing.py", 2)]


def test_concurrent_processes_each_get_a_complete_index(repo):
    write_many_files(repo)
    find_workspace(repo.root)
    others = [start_index_process(repo.root, "index.refresh(); print(len(index.list_paths()))") for _ in range(4)]
    assert [other.communicate()[0] for other in others] == ["100\n"] * 4


def test_threads_each_see_their_own_writes(index, repo):
    index.start()

    def write_and_search(name):
        for number in range(8):
            repo.write(f"{name}.py", f"def {name}_{number}(): ...\n")
            index.update_inline()
            assert index.search(f"{name}_{number}")[0].definitions[0].name == f"{name}_{number}"

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_and_search, ["north", "south", "east", "west"]))


def test_progress_ends_at_the_total(repo):
    write_many_files(repo)
    reports = []
    CodeIndex(find_workspace(repo.root)).refresh(lambda done, total: reports.append((done, total)))
    assert (reports[0], reports[-1], sorted(reports)) == ((0, 100), (100, 100), reports)


def test_a_cursor_covers_files_that_are_not_source(repo):
    repo.write("old.css", "a {}")
    repo.write("kept.css", "a {}")
    index = build_index(repo.root)
    cursor = index.create_cursor()
    repo.write("old.css", "b {}")
    assert index.list_changes_since(cursor) == {"old.css"}
