"""Undo and redo on real files and a real git repository, without the protocol layer."""

import math
import os
import random
import resource
import shutil
import stat
import subprocess
import time
import zlib
from contextlib import contextmanager

import pytest

from afterword.errors import UserError
from afterword.workspace.changes import ChangeTracker
from afterword.workspace.identity import find_workspace
from afterword.workspace.undo import attribution, snapshots, store
from afterword.workspace.undo.activity import EDITOR
from afterword.workspace.undo.history import UndoHistory
from afterword.workspace.undo.model import ToolCall

SHELL = ToolCall(0, math.inf, is_command=True)


def open_history(root, *, watch=False):
    """A new instance shares only what is on disk, as another process would."""
    tracker = ChangeTracker(workspace := find_workspace(root))
    if watch:
        tracker.start_watching()
    return UndoHistory(workspace, tracker)


def make_edit_call(*paths):
    return ToolCall(time.time(), time.time(), paths)


@contextmanager
def run_turn(history, *calls, session="s", persistent=True, outcome="done"):
    checkpoint = history.begin_turn(session, persistent=persistent)
    for call in calls:
        history.report_tool_call(checkpoint, call)
    yield checkpoint
    checkpoint.turn.outcome = outcome
    history.end_turn(checkpoint, calls)


def run_shell_turn(history, command, **options):
    with run_turn(history, SHELL, **options):
        subprocess.run(command, shell=True, check=True, cwd=history.workspace.root)


def read_tree(root):
    tree = {}
    for directory, names, files in root.walk():
        names[:] = set(names) - {".git"}
        for path in (directory / name for name in names + files):
            mode = path.lstat().st_mode
            content = path.readlink() if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            tree[path.relative_to(root).as_posix()] = mode, content
    return tree


def read_stored_contents(history):
    database = store.open_store(history.workspace).database
    return [zlib.decompress(data) for data in database.fetch_column("SELECT data FROM blobs")]


@pytest.fixture(params=[False, True], ids=["polled", "watched"])
def history(repo, request):
    repo.write(".gitignore", ".env\nlocal/\n*.log\n")
    repo.write("a.py", "a = 1\n")
    repo.write("src/b.go", b"\xef\xbb\xbffunc b() {\r\n\treturn\r\n}")
    repo.write("run.sh", "true\n").chmod(0o755)
    (repo.root / "link").symlink_to("a.py")
    repo.commit()
    repo.write(".env", "KEY=mine\n").chmod(0o600)
    repo.write("local/settings.json", "{}")
    repo.write("draft.bin", bytes(range(256)) * 12_000)
    return open_history(repo.root, watch=request.param)


@pytest.mark.parametrize(
    "command",
    [
        "echo x > src/b.go; echo x >> draft.bin",
        "echo KEY=agent > .env; rm -r local",
        "chmod 644 run.sh; ln -sf run.sh link",
        "mv draft.bin renamed.bin; mv src lib",
        "mkdir -p new/deep new/empty; echo x > new/deep/c.py",
        "rm -r src a.py; echo x > src; mkdir a.py; echo y > a.py/inner",
        "mv src lib; ln -s lib src",
        "git clean -qfdx",
        "echo > .gitignore; echo KEY=agent > .env",
        "echo src >> .gitignore; echo draft.bin >> .gitignore; echo x > draft.bin",
    ],
)
def test_undo_and_redo_are_exact_after_a_restart(repo, history, command):
    before, git_files = read_tree(repo.root), read_tree(repo.root / ".git")
    run_shell_turn(history, command)
    after = read_tree(repo.root)
    assert after != before
    open_history(repo.root).undo("s", None)
    assert read_tree(repo.root) == before
    open_history(repo.root).redo("s", None)
    assert read_tree(repo.root) == after
    assert read_tree(repo.root / ".git") == git_files


@pytest.mark.parametrize("seed", range(3))
def test_random_turns_are_undone_and_redone_in_order(repo, history, seed):
    rng, trees = random.Random(seed), [read_tree(repo.root)]
    for number in range(6):
        with run_turn(history, SHELL):
            repo.write(f"d{rng.randrange(3)}/turn{number}", rng.randbytes(20))
            path = repo.root / rng.choice(sorted(trees[-1].keys() - {".gitignore", "link"}))
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink() if rng.random() < 0.3 else path.write_bytes(rng.randbytes(6))
            repo.write("counter", str(number))
        trees.append(read_tree(repo.root))
    for tree in reversed(trees[:-1]):
        history.undo("s", None)
        assert read_tree(repo.root) == tree
    for tree in trees[1:]:
        history.redo("s", None)
        assert read_tree(repo.root) == tree


def test_git_supplies_only_bytes_that_it_has_exactly(repo):
    repo.write(".gitattributes", "*.bat text eol=crlf\n")
    repo.write("build.bat", b"one\r\ntwo\r\n")
    repo.write("a.py", "a = 1\n")
    repo.commit()
    history, before = open_history(repo.root), read_tree(repo.root)
    run_shell_turn(history, "true")
    assert read_stored_contents(history) == [b"one\r\ntwo\r\n"]
    run_shell_turn(history, "rm build.bat a.py")
    shutil.rmtree(repo.root / ".git")
    history.undo("s", None)
    assert read_tree(repo.root) == before


def test_a_rename_that_changes_only_the_case_keeps_the_file(repo, history, monkeypatch):
    """Simulates a case-insensitive file system for `lstat`, through which the snapshots see a path."""
    before, lstat = read_tree(repo.root), os.lstat

    def lstat_ignoring_case(path, **options):
        directory, name = os.path.split(path)
        names = os.listdir(directory) if directory == str(repo.root) else []
        return lstat(os.path.join(directory, next((n for n in names if n.lower() == name.lower()), name)), **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "lstat", lstat_ignoring_case)
        run_shell_turn(history, "mv a.py A.py")
        plan = history.undo("s", None)
    assert (plan.restored_paths, plan.deleted_paths) == (["a.py"], ["A.py"])
    assert read_tree(repo.root) == before


def test_a_directory_without_git_is_covered(tmp_path):
    (root := tmp_path / "plain").mkdir()
    (root / "a.txt").write_text("mine")
    run_shell_turn(history := open_history(root), "rm a.txt")
    history.undo("s", None)
    assert (root / "a.txt").read_text() == "mine"


def test_a_chosen_turn_is_undone_unless_a_later_edit_would_be_lost(repo, history):
    for command in ("echo 2 > a.py", "echo 2 > run.sh", "echo 3 > a.py"):
        run_shell_turn(history, command)
    with pytest.raises(UserError, match=r"a\.py changed after that turn"):
        history.undo("s", 1)
    assert history.undo("s", 2).restored_paths == ["run.sh"]
    with pytest.raises(UserError, match="already undone"):
        history.undo("s", 2)
    history.undo("s", 1, force=True)
    assert (repo.root / "a.py").read_text() == "a = 1\n"
    history.redo("s", None)
    assert (repo.root / "a.py").read_text() == "3\n"


def test_redo_refuses_to_overwrite_a_later_edit(repo, history):
    run_shell_turn(history, "echo 2 > a.py")
    history.undo("s", None)
    repo.write("a.py", "mine")
    with pytest.raises(UserError, match=r"Nothing was redone: a\.py changed"):
        history.redo("s", None)


def test_editor_saves_during_a_turn_are_kept(repo, history):
    with run_turn(history, SHELL, make_edit_call("a.py")):
        repo.write("a.py", "agent")
        repo.write("run.sh", "mine")
        open_history(repo.root).activity.add_edits(EDITOR, ["run.sh"])
    plan = history.undo("s", None)
    assert (plan.restored_paths, plan.foreign_paths) == (["a.py"], ["run.sh"])
    with run_turn(history, make_edit_call("a.py")):
        repo.write("a.py", "agent, then mine")
        history.activity.add_edits(EDITOR, ["a.py"])
    with pytest.raises(UserError, match=r"also edited a\.py during that turn"):
        history.undo("s", None)


def test_a_write_while_no_command_ran_is_not_the_agents(repo, history, monkeypatch):
    monkeypatch.setattr(attribution, "COMMAND_MARGIN_SECONDS", 0)
    earlier = time.time() - 1
    with run_turn(history, ToolCall(0, earlier, is_command=True), ToolCall(0, earlier, ("a.py",))):
        repo.write("a.py", "mine")
        repo.write("run.sh", "mine")
    with pytest.raises(UserError, match=r"also edited a\.py"):
        history.undo("s", None)
    assert history.undo("s", None, force=True).foreign_paths == ["run.sh"]


def test_another_conversations_writes_are_kept(repo, history):
    other = open_history(repo.root)
    with run_turn(history, SHELL):
        repo.write("a.py", "first")
        with run_turn(other, make_edit_call("run.sh"), session="other"):
            repo.write("run.sh", "second")
    assert history.undo("s", None).foreign_paths == ["run.sh"]
    assert (repo.root / "run.sh").read_text() == "second"
    with run_turn(other, SHELL, session="other"):
        run_shell_turn(history, "echo either > a.py")
        with pytest.raises(UserError, match=r"another conversation's command may have changed a\.py"):
            history.undo("s", None)
    with pytest.raises(UserError, match=r"another conversation's command may have changed a\.py"):
        history.undo("s", None)


@pytest.mark.parametrize("command", ["echo either > a.py", "rm a.py"])
@pytest.mark.parametrize("timestamp_lag", [0, 1])
def test_overlapping_commands_conflict_regardless_of_file_timestamps(
    repo, history, monkeypatch, command, timestamp_lag
):
    """File timestamps lag behind `time.time()` by up to one tick, and a deleted file has none."""
    monkeypatch.setattr(time, "time", lambda get_time=time.time: get_time() + timestamp_lag)
    other = open_history(repo.root)
    with run_turn(other, SHELL, session="other"):
        run_shell_turn(history, command)
    for each, session in ((history, "s"), (other, "other")):
        with pytest.raises(UserError, match=r"another conversation's command may have changed a\.py"):
            each.undo(session, None)


def test_consecutive_commands_of_two_conversations_do_not_conflict(repo, history):
    run_shell_turn(open_history(repo.root), "echo first > a.py", session="other")
    run_shell_turn(history, "echo second > a.py")
    history.undo("s", None)
    assert (repo.root / "a.py").read_text() == "first\n"


def test_an_unsaved_buffer_blocks_undo_until_its_editor_exits(repo, history):
    run_shell_turn(history, "echo 2 > a.py")
    editor = open_history(repo.root).activity
    editor.set_unsaved("a.py", True)
    with pytest.raises(UserError, match=r"a\.py has unsaved changes"):
        history.undo("s", None, force=True)
    del editor
    assert history.undo("s", None).restored_paths == ["a.py"]


def test_a_failed_write_changes_nothing_and_can_be_retried(repo, history, monkeypatch):
    before = read_tree(repo.root)
    run_shell_turn(history, "echo 2 > a.py; mkdir new; echo x > new/c; rm -r src")
    after, replace = read_tree(repo.root), os.replace

    def fail_on_last_file(source, target):
        if target.name == "b.go":
            raise OSError(28, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"Nothing was undone.*No space"):
        patch.setattr(os, "replace", fail_on_last_file)
        history.undo("s", None)
    assert read_tree(repo.root) == after
    history.undo("s", None)
    assert read_tree(repo.root) == before


def test_a_file_size_limit_truncates_nothing(repo, history):
    run_shell_turn(history, "echo 2 > a.py; echo x >> draft.bin", persistent=False)
    after, limits = read_tree(repo.root), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(UserError, match="File too large"):
            history.undo("s", None)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_tree(repo.root) == after


def test_a_turn_whose_process_died_can_be_undone_on_request(repo, history):
    history.begin_turn("s", persistent=True)
    repo.write("a.py", "half")
    restarted = open_history(repo.root)
    with pytest.raises(UserError, match="/undo 1 --all"):
        restarted.undo("s", None)
    assert restarted.undo("s", 1, include_all=True).restored_paths == ["a.py"]


def test_a_retry_is_undone_with_its_failed_attempt(repo, history):
    before = read_tree(repo.root)
    with run_turn(history, make_edit_call("a.py"), outcome="failed"):
        repo.write("a.py", "first")
    run_shell_turn(history, "echo second >> a.py; echo second > run.sh")
    history.undo("s", None)
    assert read_tree(repo.root) == before


def test_a_file_without_a_copy_is_never_deleted_or_overwritten(repo, history, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_COPY_BYTES", 1 << 20)
    repo.write("node_modules/x/index.js", "theirs")
    with run_turn(history, SHELL, make_edit_call("node_modules/x/index.js")):
        (repo.root / "draft.bin").rename(repo.root / "moved.bin")
        repo.write("node_modules/x/index.js", "patched")
        repo.write("a.py", "2")
        repo.write("server.log", "started")
    with pytest.raises(UserError, match=r"no copy of draft\.bin, moved\.bin\."):
        history.undo("s", None)
    plan = history.undo("s", None, force=True)
    assert (plan.restored_paths, plan.deleted_paths) == (["a.py"], [])
    assert sorted(plan.uncopied_paths) == ["draft.bin", "moved.bin", "node_modules/x/index.js"]


def test_files_of_a_directory_that_was_too_large_are_not_treated_as_created(repo, history):
    for number in range(250):
        repo.write(f"local/{number}.txt", "mine")
    run_shell_turn(history, "echo .env > .gitignore")
    assert history.undo("s", None).deleted_paths == []
    assert len(list((repo.root / "local").iterdir())) == 251


def test_secrets_reach_the_disk_only_when_a_turn_changes_them(history):
    run_shell_turn(history, "echo 2 > a.py")
    assert b"KEY=mine\n" not in read_stored_contents(history)
    run_shell_turn(history, "echo KEY=agent > .env")
    contents = read_stored_contents(history)
    assert b"KEY=mine\n" in contents and b"KEY=agent\n" not in contents


def test_an_unrecorded_turn_is_undone_from_memory(repo, history, home):
    before = read_tree(repo.root)
    run_shell_turn(history, "rm .env draft.bin a.py", persistent=False)
    history.undo("s", None)
    assert read_tree(repo.root) == before
    assert not (home / "undo").exists()


def test_a_turn_during_which_recording_is_turned_off_moves_to_memory(repo, history):
    before = read_tree(repo.root)
    history.prepare(persistent=True)
    assert read_stored_contents(history) == []
    checkpoint = history.begin_turn("s", persistent=True)
    for path in (".env", "a.py", "draft.bin"):
        repo.write(path, "private")
    history.end_turn(checkpoint, [SHELL], persistent=False)
    assert (open_history(repo.root).list_turns("s"), read_stored_contents(history)) == ([], [])
    history.undo("s", None)
    assert read_tree(repo.root) == before


def test_copies_are_deleted_by_purge_age_and_size(repo, history, monkeypatch):
    run_shell_turn(history, "echo 2 > draft.bin")
    store.delete_copies(history.workspace.repository_id)
    assert (history.list_turns("s"), read_stored_contents(history)) == ([], [])
    assert sum(file.stat().st_size for file in store.get_store_path(history.workspace).parent.iterdir()) < 100_000

    monkeypatch.setattr(store, "MAX_STORE_BYTES", 25_000)
    for _ in range(4):
        run_shell_turn(history, "head -c 10000 /dev/urandom > draft.bin")
    assert [turn.number for turn in history.list_turns("s")] == [4]

    monkeypatch.setattr(store, "MAX_AGE_DAYS", 0)
    store.delete_expired_copies()
    assert read_stored_contents(history) == []


def test_a_turn_without_a_snapshot_is_not_credited_with_a_logged_edit(repo, user):
    def edit_files():
        repo.write("agent.py", "x = 1\n")
        repo.write("mine.py", "y = 1\n")
        open_history(repo.root).activity.add_edits(EDITOR, ["mine.py"])

    conversation = user.run_conversation(("Set x.", "Done."), during=edit_files)
    assert user.project.memory.episodes.get_session_turns(conversation.session_id)[0].changed == ["agent.py"]
