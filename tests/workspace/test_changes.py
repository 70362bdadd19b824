import errno
import os
import shutil

import pytest

from afterword.storage.background import run_in_background
from afterword.workspace import changes, files, ignore
from afterword.workspace.changes import ChangeTracker, share_scan
from afterword.workspace.identity import find_workspace
from afterword.workspace.watch import DirectoryWatcher
from support.peers import wait_until


@pytest.fixture(params=["watching", "polling"])
def tracker(request, repo):
    repo.write(".gitignore", "*.log\nout/\n")
    repo.write("app/a.py", "a = 1\n")
    repo.write("app/deep/b.css", "b {}\n")
    repo.commit()
    tracker = ChangeTracker(find_workspace(repo.root))
    if request.param == "watching":
        tracker.start_watching()
    yield tracker
    tracker.close()


def test_created_modified_and_deleted_files_of_any_type_are_reported(tracker, repo):
    cursor = tracker.create_cursor()
    assert tracker.list_changes_since(cursor) == set()
    repo.write("app/a.py", "a = 2\n")
    repo.write("new/deep/logo.png", b"\0")
    (repo.root / "app/deep/b.css").unlink()
    repo.write("run.log", "ignored")
    repo.write("out/a.py", "ignored")
    assert tracker.list_changes_since(cursor) == {"app/a.py", "new/deep/logo.png", "app/deep/b.css"}


def test_cursors_are_independent_and_omit_transient_files(tracker, repo):
    first = tracker.create_cursor()
    scratch = repo.write("scratch.py", "x")
    second = tracker.create_cursor()
    scratch.unlink()
    assert (tracker.list_changes_since(first), tracker.list_changes_since(second)) == (set(), {"scratch.py"})


def test_a_write_that_keeps_size_and_mtime_is_detected_immediately(tracker, repo):
    file = repo.root / "app/a.py"
    before = file.stat()
    for number in range(10, 60):
        cursor = tracker.create_cursor()
        file.write_bytes(b"a =%d\n" % number)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert tracker.list_changes_since(cursor) == {"app/a.py"}


def test_a_second_write_within_one_clock_tick_is_detected(tracker, repo, monkeypatch):
    monkeypatch.setattr(changes, "read_stamp", lambda file: (7, False))
    tracker.poll()
    repo.write("app/a.py", "a = 2\n")
    cursor = tracker.create_cursor()
    repo.write("app/a.py", "a = 3\n")
    assert tracker.list_changes_since(cursor) == {"app/a.py"}


def test_a_shared_scan_sees_earlier_changes_and_ends_with_its_block(repo):
    tracker = ChangeTracker(find_workspace(repo.root))
    cursor = tracker.create_cursor()
    repo.write("before.py", "")
    with share_scan():
        assert tracker.list_changes_since(cursor) == {"before.py"}
        repo.write("during.py", "")
        assert run_in_background(lambda: tracker.list_changes_since(cursor)).result() == {"before.py"}
    assert tracker.list_changes_since(cursor) == {"before.py", "during.py"}


def test_a_renamed_directory_is_tracked(tracker, repo):
    cursor = tracker.create_cursor()
    (repo.root / "app").rename(repo.root / "shop")
    assert tracker.list_changes_since(cursor) == {"app/a.py", "app/deep/b.css", "shop/a.py", "shop/deep/b.css"}
    cursor = tracker.create_cursor()
    repo.write("shop/deep/c.py", "c = 1")
    assert tracker.list_changes_since(cursor) == {"shop/deep/c.py"}


def test_a_new_file_in_a_directory_without_listed_files_is_detected(tracker, repo):
    (repo.root / "empty").mkdir()
    repo.write("logs/a.log", "ignored")
    cursor = tracker.create_cursor()
    repo.write("empty/a.py", "x")
    repo.write("logs/a.py", "x")
    assert tracker.list_changes_since(cursor) == {"empty/a.py", "logs/a.py"}


def test_changed_ignore_rules_update_the_listing(tracker, repo):
    repo.write("out/made.py", "x")
    repo.write("notes.py", "x")
    cursor = tracker.create_cursor()
    repo.write(".gitignore", "out/\nnotes.py\n")
    assert tracker.list_changes_since(cursor) == {".gitignore"}
    assert "notes.py" not in tracker.stamps
    repo.git("add", "-f", "out/made.py", "notes.py")
    tracker.poll()
    assert {"out/made.py", "notes.py"} <= tracker.stamps.keys()
    repo.write("mine.py", "x")
    tracker.poll()
    repo.write(".git/info/exclude", "mine.py\n")
    tracker.poll()
    assert "mine.py" not in tracker.stamps


@pytest.mark.parametrize("poll_between", [True, False])
def test_a_deleted_and_recreated_root_is_rescanned(tracker, repo, poll_between):
    cursor = tracker.create_cursor()
    shutil.rmtree(repo.root, onerror=lambda remove, path, _: (os.chmod(path, 0o700), remove(path)))
    if poll_between:
        assert tracker.list_changes_since(cursor) == {".gitignore", "app/a.py", "app/deep/b.css"}
    repo.write("again.py", "x")
    tracker.poll()
    assert list(tracker.stamps) == ["again.py"]


def test_an_inotify_queue_overflow_loses_no_change(tracker, repo):
    cursor = tracker.create_cursor()
    with open(repo.root / "one.log", "wb", buffering=0) as one, open(repo.root / "two.log", "wb", buffering=0) as two:
        for _ in range(9000):
            one.write(b".")
            two.write(b".")
    repo.write("app/a.py", "a = 2\n")
    assert tracker.list_changes_since(cursor) == {"app/a.py"}


def test_the_watch_limit_falls_back_to_polling(tracker, repo, monkeypatch):
    def raise_no_space(watch, directory):
        raise OSError(errno.ENOSPC, "No space left on device")

    cursor = tracker.create_cursor()
    monkeypatch.setattr(DirectoryWatcher, "add_directory", raise_no_space)
    repo.write("new/a.py", "x")
    tracker.poll()
    repo.write("new/b.py", "x")
    repo.write("app/c.py", "x")
    assert tracker.list_changes_since(cursor) == {"new/a.py", "new/b.py", "app/c.py"}


def test_repeated_writes_to_an_ignored_file_do_not_run_git(tracker, repo, monkeypatch):
    # A file with an untrusted stamp is reread at each poll.
    wait_until(lambda: files.read_stamp(str(repo.root / ".gitignore"))[1])
    repo.write("run.log", "0")
    tracker.poll()
    calls = []
    monkeypatch.setattr(ignore, "run_git", lambda *arguments, **_: calls.append(arguments))
    for number in range(5):
        repo.write("run.log", str(number))
        tracker.poll()
    assert calls == []


def test_invalidated_paths_outside_the_root_are_ignored(tracker, tmp_path):
    (tmp_path / "outside.py").write_text("x")
    cursor = tracker.create_cursor()
    tracker.invalidate_paths(["../outside.py", str(tmp_path / "outside.py"), "app/../../outside.py", "missing.py"])
    assert tracker.list_changes_since(cursor) == set()


def test_a_stamp_is_trusted_only_after_one_clock_tick(repo, monkeypatch):
    file = repo.write("a.py", "x")
    status = file.stat()
    monkeypatch.setattr(files.time, "time_ns", lambda: status.st_ctime_ns + 1)
    number, is_trusted = files.read_stamp(str(file))
    assert not is_trusted
    monkeypatch.setattr(files.time, "time_ns", lambda: status.st_ctime_ns + 3_000_000_000)
    assert files.read_stamp(str(file)) == (number, True)


def test_a_change_to_the_global_ignore_file_is_detected(repo, tmp_path):
    repo.git("config", "core.excludesFile", str(ignore_file := tmp_path / "ignore"))
    repo.write("private.py", "x")
    tracker = ChangeTracker(find_workspace(repo.root))
    tracker.poll()
    assert "private.py" in tracker.stamps
    ignore_file.write_text("private.py\n")
    tracker.poll()
    assert "private.py" not in tracker.stamps
