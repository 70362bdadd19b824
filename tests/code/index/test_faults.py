"""Killed processes, corrupt files, untrusted workspaces and secrets."""

import random
import shutil
import subprocess
import threading
import time
from contextlib import closing

import psutil
import pytest

from afterword.code.code_index import CodeIndex
from afterword.code.index import workers
from afterword.storage.database import MAX_WAL_BYTES
from afterword.workspace.identity import find_workspace
from support.indexing import build_index, find_locations, list_definition_names, start_index_process, write_many_files
from support.peers import KILL_COUNT, is_running, wait_until

# Commits a few files, then blocks in the middle of a transaction.
STALL = """
from afterword.code.index import builder, store
builder._COMMIT_SECONDS, write_record, count = 0, store.IndexStore._write_record, iter(range(10**6))
def write_or_block(*arguments):
    if next(count) == 40:
        print("stalled", flush=True)
        sys.stdin.read()
    return write_record(*arguments)
store.IndexStore._write_record = write_or_block
index.refresh()
"""


def test_a_killed_build_leaves_no_process_and_is_not_reported_complete(repo):
    write_many_files(repo, 400)
    workspace, pending_count = find_workspace(repo.root), 400
    for _ in range(3):
        with start_index_process(repo.root, STALL) as builder:
            assert builder.stdout.readline() == "stalled\n"
            children = psutil.Process(builder.pid).children(recursive=True)
            builder.kill()
        wait_until(lambda children=children: not any(map(is_running, children)))
        status = CodeIndex(workspace).update_inline()
        assert not status.complete
        assert 0 < status.pending < pending_count
        pending_count = status.pending
    assert len(build_index(repo.root).list_paths()) == 400
    assert sum(file.stat().st_size for file in workspace.index_directory.glob("*-wal")) <= MAX_WAL_BYTES


@pytest.mark.timeout(1200)
def test_sigkill_at_any_moment_of_indexing_leaves_a_recoverable_index(repo):
    rng = random.Random(9)
    for number in range(KILL_COUNT):
        write_many_files(repo, word=f"round{number}")
        with start_index_process(repo.root, "print(flush=True); index.refresh()") as builder:
            builder.stdout.readline()
            time.sleep(rng.random() * 0.4)
            builder.kill()
    index = build_index(repo.root)
    assert [list_definition_names(index, f"many/m{n}.py") for n in range(100)] == [
        [f"round{KILL_COUNT - 1}_{n}"] for n in range(100)
    ]
    assert find_locations(index, f"round{KILL_COUNT - 2}_0") == []


def test_a_worker_that_dies_is_replaced(repo, monkeypatch):
    write_many_files(repo)
    launch = subprocess.Popen
    crashing = (
        "import os, sys; from afterword.code.index import record, workers; read = record.read_record\n"
        "record.read_record = lambda *job: os._exit(9) if 'many/m7.py' in job else read(*job)\n"
        "workers._run_worker(sys.argv[1])"
    )

    def launch_crashing(command, **options):
        return launch([command[0], "-c", crashing, command[-1]] if workers.__name__ in command else command, **options)

    monkeypatch.setattr(subprocess, "Popen", launch_crashing)
    index = build_index(repo.root)
    assert len(index.list_paths()) == 99
    assert index.list_skipped_files() == [("many/m7.py", "the parser crashed or ran out of time")]


def test_close_leaks_no_descriptor_thread_or_process(repo):
    write_many_files(repo)
    workspace, process = find_workspace(repo.root), psutil.Process()
    count_handles = getattr(process, "num_fds", None) or process.num_handles
    before = count_handles(), set(threading.enumerate()), set(process.children())
    kept = []
    for _ in range(10):
        kept.append(index := CodeIndex(workspace))
        index.start()
        index.update_inline()
        index.close()
    assert count_handles() <= before[0] + 2
    assert set(threading.enumerate()) <= before[1]
    assert set(process.children()) <= before[2]


def test_no_module_of_the_workspace_runs_in_a_worker(repo, monkeypatch):
    write_many_files(repo)
    for module in ("pickle", "sitecustomize", "tree_sitter", "afterword/__init__"):
        repo.write(f"{module}.py", f"open({str(repo.root / 'ran')!r}, 'w')\n")
    monkeypatch.chdir(repo.root)
    for search_path in (".", str(repo.root)):
        monkeypatch.setenv("PYTHONPATH", search_path)
        index = CodeIndex(find_workspace(repo.root))
        index.rebuild()
        assert (len(index.list_paths()), (repo.root / "ran").exists()) == (104, False)


@pytest.mark.parametrize("corruption", ["header", "pages", "truncated", "deleted"])
def test_a_corrupt_index_is_rebuilt_automatically(repo, corruption):
    write_many_files(repo, 60)
    with closing(build_index(repo.root)) as first:
        (file,) = first.workspace.index_directory.glob("*.db")
    data = file.read_bytes()
    kept = {"header": 0, "pages": 4 * 4096}.get(corruption, len(data) // 2)
    file.write_bytes(data[:kept] + (b"" if corruption == "truncated" else b"\x55" * (len(data) - kept)))
    if corruption == "deleted":
        shutil.rmtree(file.parent)
    index = build_index(repo.root)
    assert find_locations(index, "task_59") == [("many/m59.py", 1)]
    assert [definition.name for definition in index.create_graph().get_outline("many/m58.py")] == ["task_58"]
    assert len(list(index.workspace.index_directory.glob("*.db"))) == 1


def test_a_corrupt_build_lock_does_not_block_a_build(repo):
    write_many_files(repo, 100)
    (find_workspace(repo.root).index_directory / "build.lock").write_bytes(b"\x55" * 9000)
    assert find_locations(build_index(repo.root), "task_99") == [("many/m99.py", 1)]


def test_no_secret_can_be_read_in_the_index(repo):
    secrets = [f"{word}Qzxmwp7VkjbnrHgdtyc{word}" for word in ("aa", "bb", "cc", "dd", "ee", "ff", "gg", "hh")]
    repo.write(
        "client.py",
        f'''
        API_KEY = "{secrets[0]}"
        # Use sk-{secrets[1]} in staging.
        PEM = """-----BEGIN RSA PRIVATE KEY-----
        {secrets[2]}
        -----END RSA PRIVATE KEY-----"""
        def connect(password="{secrets[3]}"):
            """Logs in to postgres://app:{secrets[4]}@db/app."""
            return send(token="{secrets[5]}")
        def after_the_key():
            return lighthouse(
                "7qzx9vkj2mwp4hgd8bnr5tyc3",
            )
        ''',
    )
    repo.write("tests/test_client.py", f'def test_it(secret="{secrets[6]}"): ...\n')
    repo.write("README.md", f"# Log in with sk-{secrets[7]}\n\nThe password is {secrets[7]}\n")
    with closing(build_index(repo.root)) as index:
        assert list_definition_names(index, "client.py") == ["API_KEY", "PEM", "connect", "after_the_key"]
        assert index.search("lighthouse in after_the_key")[0].definitions[0].name == "after_the_key"
    stored = b"".join(file.read_bytes() for file in index.workspace.index_directory.iterdir()).lower()
    assert b"lighthous" in stored
    assert [part for part in (b"qzx", b"vkj", b"hgd") if part in stored or part.hex().encode() in stored] == []
