"""A tracker that starts from a snapshot has the same files as one that lists the workspace."""

import os

import pytest

from afterword.workspace.changes import ChangeTracker
from afterword.workspace.files import FileWalker, read_stamp
from afterword.workspace.identity import find_workspace
from support.peers import wait_until

CHANGES = {
    "modify": lambda repo: repo.write("app/a.py", "a = 2\n"),
    "create": lambda repo: repo.write("app/deep/new.py", ""),
    "delete": lambda repo: (repo.root / "app/a.py").unlink(),
    "rename a directory": lambda repo: (repo.root / "app").rename(repo.root / "moved"),
    "delete an ignored .gitignore": lambda repo: (repo.root / "scratch/.gitignore").unlink(),
    "create an ignored .gitignore": lambda repo: repo.write("env/.gitignore", "*\n"),
    "edit .gitignore": lambda repo: repo.write(".gitignore", "untracked.py\n"),
    "edit an ignored .gitignore": lambda repo: repo.write("scratch/.gitignore", ".gitignore\n"),
    "edit the exclude file": lambda repo: repo.write(".git/info/exclude", "untracked.py\n"),
    "set core.excludesFile": lambda repo: repo.git("config", "core.excludesFile", "excludes"),
    "track an ignored file": lambda repo: repo.git("add", "-f", "out/b.py"),
    "mark a tool directory": lambda repo: repo.write("env/pyvenv.cfg", ""),
}


@pytest.fixture
def start_tracker(repo, tmp_path):
    repo.write(".gitignore", "out/\n")
    repo.write("app/a.py", "a = 1\n")
    repo.write("app/deep/b.css", "")
    repo.write("excludes", "untracked.py\n")
    repo.commit()
    for path in ("untracked.py", "out/b.py", "scratch/c.py", "env/d.py"):
        repo.write(path, "")
    last_file = repo.write("scratch/.gitignore", "*\n")
    wait_until(lambda: read_stamp(str(last_file))[1])

    def start(name="snapshot.json"):
        tracker = ChangeTracker(find_workspace(repo.root), lambda path: path.endswith(".py"), lambda: tmp_path / name)
        tracker.poll()
        return tracker

    return start


def test_unchanged_workspace_is_not_listed_again(start_tracker, monkeypatch):
    expected = start_tracker().stamps
    monkeypatch.delattr(FileWalker, "walk")
    assert start_tracker().stamps == expected
    assert set(expected) == {".gitignore", "app/a.py", "untracked.py", "env/d.py"}


@pytest.mark.parametrize("change", CHANGES)
def test_change_since_the_snapshot_is_detected(start_tracker, repo, change):
    before = start_tracker().stamps
    CHANGES[change](repo)
    assert start_tracker().stamps == start_tracker().stamps == start_tracker("other.json").stamps != before


def test_files_that_the_filter_rejects_are_listed(start_tracker, repo):
    assert {"app/a.py", "app/deep/b.css", "excludes"} <= set(start_tracker().list_paths())
    repo.write("app/deep/c.css", "")
    paths = start_tracker().list_paths()
    assert "app/deep/c.css" in paths and sorted(paths) == sorted(start_tracker("other.json").list_paths())


@pytest.mark.parametrize("name", ["style.css", os.fsdecode(b"caf\xe9.py")])
def test_a_deleted_file_without_a_stamp_is_dropped(start_tracker, repo, name):
    def list_paths(tracker):
        return {*tracker.list_paths(), *tracker.get_skipped_paths()}

    file = repo.write(f"app/{name}", "")
    wait_until(lambda: read_stamp(str(file))[1])
    before = list_paths(start_tracker())
    file.unlink()
    assert list_paths(start_tracker()) == list_paths(start_tracker("other.json")) < before


def test_modified_file_does_not_list_other_directories(start_tracker, repo, monkeypatch):
    start_tracker()
    CHANGES["modify"](repo)
    monkeypatch.delattr(FileWalker, "_enter_directory")
    assert start_tracker().stamps["app/a.py"] == read_stamp(str(repo.root / "app/a.py"))[0]


@pytest.mark.parametrize("change", ["modify", "create", "track an ignored file"])
def test_restored_tracker_detects_later_changes(start_tracker, repo, change):
    before, tracker = start_tracker().stamps, start_tracker()
    CHANGES[change](repo)
    tracker.poll()
    assert tracker.stamps == start_tracker("other.json").stamps != before


@pytest.mark.parametrize("content", ["", "[1]", "[1, 2, 3, 4, 5, 6, 7]"])
def test_corrupt_snapshot_is_ignored(start_tracker, tmp_path, content):
    expected = start_tracker().stamps
    (tmp_path / "snapshot.json").write_text(content)
    assert start_tracker().stamps == expected
