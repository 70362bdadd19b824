"""The memory file: migrations, recovery, purging and concurrent access."""

import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from afterword.errors import UserError
from afterword.memory.store import file as memory_file
from afterword.memory.store.file import MemoryFile
from support.peers import KILL_COUNT
from support.repository import Repository
from support.user import User


def find_files_containing(home, text):
    return [file.name for file in home.rglob("*") if file.is_file() and text.encode() in file.read_bytes().lower()]


def test_a_migration_keeps_the_rows_and_backs_up_first(user, monkeypatch):
    user.remember("Totals are in cents.")
    user.run_conversation(("Why cents?", "Floats drift."))
    released_version = len(memory_file.MIGRATIONS)
    monkeypatch.setattr(
        memory_file, "MIGRATIONS", [*memory_file.MIGRATIONS, ["ALTER TABLE turns ADD COLUMN model TEXT"]]
    )
    upgraded = User(user.directory)
    assert [note["text"] for note in upgraded.run("memory list").data] == ["Totals are in cents."]
    assert upgraded.project.memory.file.execute("SELECT asked, model FROM turns") == [("Why cents?", None)]
    (backup,) = upgraded.project.memory.file.list_backups()
    assert backup.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(backup)) as old:
        assert old.execute("PRAGMA user_version").fetchone() == (released_version,)
        assert old.execute("SELECT asked FROM turns").fetchall() == [("Why cents?",)]


def test_a_failed_migration_changes_nothing(user, monkeypatch):
    user.remember("Totals are in cents.")
    with monkeypatch.context() as patch:
        patch.setattr(memory_file, "MIGRATIONS", [*memory_file.MIGRATIONS, ["DELETE FROM revisions", "NOT SQL"]])
        with pytest.raises(sqlite3.OperationalError):
            MemoryFile(user.project.workspace.memory_directory)
    assert len(User(user.directory).run("memory list").data) == 1


def test_a_newer_format_is_refused(user):
    user.project.memory.file.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match=r"has format 99.*Upgrade Afterword"):
        User(user.directory).run("memory list")


def test_a_damaged_catalog_is_rebuilt_from_the_memory_file(user):
    user.remember("Refunds go back to the original card.")
    user.project.memory.refresh()
    catalog = user.project.memory.catalog
    catalog.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    catalog.close()
    content = catalog.path.read_bytes()
    for damaged in (b"junk" * 2000, content[:12288] + b"\xff" * (len(content) - 12288)):
        catalog.path.write_bytes(damaged)
        reopened = User(user.directory)
        assert "original card" in reopened.run("recall", "Where do refunds go, to which card?").text
        reopened.project.memory.catalog.close()


def test_restored_memory_file_is_reindexed(user, tmp_path):
    user.remember("Refunds go back to the original card.")
    with closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
        user.project.memory.file.connection.backup(copy)
        user.remember("Refunds over 100 need a second card check.")
        assert "second card" in user.preview_recall("refunds card").block
        copy.backup(user.project.memory.file.connection)
    user.remember("Exports are zipped.")
    block = user.preview_recall("refunds card").block
    assert "original card" in block and "zipped" in block and "second card" not in block


@pytest.mark.parametrize("everywhere", [False, True])
def test_purge_removes_the_text_from_every_file(user, home, tmp_path, monkeypatch, everywhere):
    secret = "Project Zanzibar acquires Quokkasoft in May."
    other = User(Repository(tmp_path / "other").root)
    ref = user.remember("Project Xylophonia is the first codename.", everywhere=everywhere)
    user.run("memory edit", ref, secret)
    user.remember(f"Keep quiet: {secret}")
    for member in (user, other):
        member.run_conversation(
            (f"Is it true that {secret.upper()}", "Yes:\n**Project Zanzibar**  acquires\nQuokkasoft in May")
        )
        member.run_conversation(("What happens with the project in May?", "I cannot say."))
    monkeypatch.setattr(memory_file, "MIGRATIONS", [*memory_file.MIGRATIONS, []])
    upgraded = User(user.directory)
    assert upgraded.project.memory.file.list_backups()

    with pytest.raises(UserError, match="cannot be undone"):
        upgraded.run("memory purge", ref)
    upgraded.run("memory purge", ref, yes=True, everywhere=not everywhere)  # A global note implies it.

    assert [find_files_containing(home, word) for word in ("zanzibar", "quokkasoft", "xylophonia")] == [[], [], []]
    assert "Is it true that [purged]" in upgraded.run("summarize").text.replace("\\", "")
    with pytest.raises(UserError, match="not found"):
        upgraded.run("memory undo", ref)


def test_a_conversation_can_be_forgotten_restored_and_purged(user, home):
    user.run_conversation(("Invoices for Quokkasoft are numbered separately.", "Agreed, with the prefix Zanzibar."))
    prompt = "How are invoices for Quokkasoft numbered?"
    (ref,) = (entry.ref for entry in user.preview_recall(prompt).entries)
    user.run("memory forget", ref)
    assert user.preview_recall(prompt).block == ""
    user.run("memory undo", ref)
    assert "Zanzibar" in user.recall_memory_text(prompt)
    user.run("memory purge", ref, yes=True)
    assert find_files_containing(home, "zanzibar") == find_files_containing(home, "quokkasoft") == []


def test_purge_keeps_common_words_and_erases_the_copy_left_by_a_link(user, home, tmp_path):
    other = User(Repository(tmp_path / "other").root)
    other.remember("Run the security scan before each release.")
    ref = user.remember("The staging database is called Zanzibar.", reason="security")
    user.run("memory link", other.run("memory link").data["id"])
    User(user.directory).run("memory purge", ref, yes=True)
    assert find_files_containing(home, "zanzibar") == []
    assert [note["text"] for note in other.run("memory list").data] == ["Run the security scan before each release."]


def test_a_cancelled_conversation_can_be_found_and_purged(user, home):
    user.run_turn(user.open_conversation(), "Pasted by mistake: Zanzibar", outcome="cancelled")
    (chat,) = user.run("memory chats").data
    user.run("memory purge", chat["ref"], yes=True)
    assert chat["outcome"] == "cancelled" and find_files_containing(home, "zanzibar") == []


WRITER = """
import itertools, sys
from pathlib import Path
from support.user import User
user, name = User(Path(sys.argv[1])), sys.argv[2]
episodes = user.project.memory.episodes
for number in itertools.islice(itertools.count(), int(sys.argv[3])):
    user.remember(f"Rule {name}x{number}")
    turn_id = episodes.begin_turn(name, f"Rule {name}x{number}", directory="", agent="", branch="")
    episodes.finish_turn(turn_id, "Done.", "done")
    print(f"Rule {name}x{number}", flush=True)
    user.project.memory.index_pending()
"""


def start_writer(repo, name, count):
    command = [sys.executable, "-c", WRITER, repo.root, name, str(count)]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True)


def assert_all_stored(repo, acknowledged):
    memory = User(repo.root).project.memory
    assert acknowledged <= {note.body.text for note in memory.notes.list_notes()}
    assert acknowledged <= set(memory.file.fetch_column("SELECT asked FROM turns WHERE outcome = 'done'"))
    assert memory.file.fetch_value("PRAGMA integrity_check") == "ok"
    memory.index_pending()
    assert memory.get_view().count_items("note") == len(memory.notes.list_notes())


def test_eight_processes_write_to_one_new_workspace(repo, configure):
    configure(embedding_model="")
    writers = [start_writer(repo, f"w{index}", 10) for index in range(8)]
    acknowledged = {line for writer in writers for line in writer.communicate()[0].splitlines()}
    assert len(acknowledged) == 80
    assert_all_stored(repo, acknowledged)


@pytest.mark.timeout(1200)
def test_sigkill_at_any_moment_loses_nothing_that_was_acknowledged(repo, configure):
    configure(embedding_model="")
    rng, acknowledged = random.Random(7), set()
    for index in range(KILL_COUNT):
        with start_writer(repo, f"w{index}", 10**6) as writer:
            acknowledged.add(writer.stdout.readline().strip())
            time.sleep(rng.random() / 20)
            writer.kill()
            acknowledged.update(line.strip() for line in writer.stdout if line.endswith("\n"))
    assert_all_stored(repo, acknowledged)


MIGRATOR = """
import sys
from pathlib import Path
from afterword.memory.store import file
print(flush=True)
while True:
    file.MIGRATIONS += [["UPDATE turns SET at = at + 1", "UPDATE revisions SET at = at + 1"]]
    if len(file.MIGRATIONS) > int(sys.argv[2]):
        file.MemoryFile(Path(sys.argv[1])).close()
"""


@pytest.mark.timeout(1200)
def test_sigkill_during_a_migration_leaves_one_format_or_the_other(user):
    user.remember("Totals are in cents.")
    user.run_conversation(("Why cents?", "Floats drift."))
    file, rng = user.project.memory.file, random.Random(8)
    state = "SELECT t.at - user_version, r.at - user_version FROM turns t, revisions r, pragma_user_version"
    before = file.execute(state)
    for _ in range(KILL_COUNT):
        command = [sys.executable, "-c", MIGRATOR, file.path.parent, str(file.fetch_value("PRAGMA user_version"))]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as migrator:
            migrator.stdout.readline()
            time.sleep(rng.random() / 20)
            migrator.kill()
        assert file.execute(state) == before
    assert file.fetch_value("PRAGMA user_version") > len(memory_file.MIGRATIONS)
    for backup in file.path.parent.glob("*.backup"):
        with closing(sqlite3.connect(backup)) as old:
            assert old.execute(state).fetchall() == before


def test_full_disk_fails_the_write_and_keeps_existing_notes(user):
    user.remember("Totals are in cents.")
    file = user.project.memory.file
    file.execute(f"PRAGMA max_page_count = {file.fetch_value('PRAGMA page_count')}")  # Simulates a full disk.
    with pytest.raises(sqlite3.OperationalError, match="full"):
        user.remember("记" * 3900)
    file.execute("PRAGMA max_page_count = 1000000")
    user.remember("Exports are zipped.")
    assert [note["text"] for note in user.run("memory list").data] == ["Exports are zipped.", "Totals are in cents."]
