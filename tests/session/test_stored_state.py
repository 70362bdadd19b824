"""Conversation state on disk: other processes join it, and it obeys the recording switch, redaction and purge."""

import json
import subprocess
import sys
import time

import pytest

from afterword.recall.model import Request
from afterword.session.conversation import Conversation
from afterword.session.model import Interface
from afterword.storage import session_store
from afterword.storage.file_names import SESSION_FILE_NAME
from afterword.storage.session_store import SessionStore
from afterword.workspace.undo.model import ToolCall
from support.user import User, hold_write_lock

RULE = "Refunds round down to whole cents."
QUESTION = "How do refunds round to whole cents?"

PROCESS_TEMPLATE = """
import time
from pathlib import Path
from afterword.config import load_settings
from afterword.project import Project
from afterword.recall.model import Attachment, Request
from afterword.session.conversation import Conversation
from afterword.session.model import Interface
from afterword.workspace.identity import find_workspace
from afterword.workspace.undo.model import ToolCall

project = Project(find_workspace(Path.cwd()), load_settings())
conversation = Conversation(project, "s", Path.cwd(), "an agent", Interface("short-lived", print, True))
{statements}
conversation.wait_for_writes()
"""


def run_in_new_process(repo, statements):
    command = [sys.executable, "-c", PROCESS_TEMPLATE.format(statements=statements)]
    return subprocess.check_output(command, cwd=repo.root, text=True)


def open_conversation(user, interface_name):
    return Conversation(user.project, "s", user.directory, "an agent", Interface(interface_name, takes_snapshots=True))


def read_store_bytes(home):
    # In another process, since closing a descriptor here would drop this process's SQLite locks.
    script = "import sys; [sys.stdout.buffer.write(open(path, 'rb').read()) for path in sys.argv[1:]]"
    return subprocess.check_output([sys.executable, "-S", "-c", script, *home.glob("sessions-*")]).lower()


def test_a_turn_spans_three_processes(repo, user):
    file = repo.write("pay.py", "def refund(): ...\n\ndef charge(): ...\n")
    repo.commit()
    user.remember(RULE)
    begin = f"""turn = conversation.begin_turn(Request({QUESTION!r}, (Attachment("pay.py", (3, 3)),)))
print(turn.recall.block)
turn.confirm()"""
    assert RULE in run_in_new_process(repo, begin)
    edit = """started_at = time.time()
Path("pay.py").write_text("def refund(cents): ...\\n\\ndef charge(): ...\\n")
conversation.handle_tool_call("1", [ToolCall(started_at, time.time(), (str(Path("pay.py").absolute()),))])"""
    assert run_in_new_process(repo, edit) == ""
    assert run_in_new_process(repo, "conversation.end_turn('Down.', 'done')") == ""

    (turn,) = user.project.memory.episodes.get_session_turns("s")
    assert (turn.asked, turn.answered, turn.outcome, turn.changed) == (QUESTION, "Down.", "done", ["pay.py"])
    assert {"refund", "charge"} <= {anchor.symbol for anchor in turn.anchors}
    conversation = user.open_conversation("s")
    assert conversation.build_recall_context("and that").focus.symbols["pay.py::refund"] > 0.9
    assert conversation.undo().restored_paths == ["pay.py"]
    assert "cents" not in file.read_text()
    block = user.run_turn(user.open_conversation("s"), QUESTION)
    assert "took back your edits to pay.py" in block and RULE not in block


def test_injected_items_and_the_budget_survive_a_restart_until_compaction(user):
    user.remember(RULE)
    block = user.run_turn(user.open_conversation("s"), QUESTION)
    restarted = User(user.directory).open_conversation("s")
    assert restarted.repository.load_state().spent_characters == len(block)
    assert RULE in block and RULE not in restarted.recall(Request(QUESTION)).block
    restarted.handle_compaction()
    restarted.wait_for_writes()
    assert RULE in user.open_conversation("s").recall(Request(QUESTION)).block


def test_the_state_is_readable_with_sqlite3_alone(user, home):
    note = user.remember(RULE)
    user.run_turn(conversation := user.open_conversation("s"), QUESTION)
    sql = "SELECT state ->> 'injected_keys' FROM sessions WHERE id = 's'"
    script = f"import sqlite3, sys; print(sqlite3.connect(sys.argv[1]).execute({sql!r}).fetchone()[0])"
    output = subprocess.check_output([sys.executable, "-I", "-S", "-c", script, home / SESSION_FILE_NAME])
    assert json.loads(output) == [entry.key for entry in conversation.last_recall.entries if entry.ref == note] != []


def test_nothing_is_written_before_the_turn_is_confirmed(user, home):
    conversation = user.open_conversation("s")
    turn = conversation.begin_turn(Request(f"Remember that {RULE}"), tentative=True)
    conversation.end_turn("", "failed", turn)
    user.wait_for_writes(conversation)
    assert not user.project.memory.episodes.get_session_turns("s") and not user.run("memory list").data
    assert SessionStore(home).execute("SELECT id FROM sessions UNION SELECT id FROM open_turns") == []


def test_a_locked_store_does_not_delay_a_prompt(user, home):
    user.remember(RULE)
    with hold_write_lock(SessionStore(home).path):
        turn = user.open_conversation().begin_turn(Request(QUESTION))
        assert RULE in turn.recall.block


@pytest.mark.parametrize("begins_before_the_first_write", [False, True])
def test_a_turn_seen_through_two_interfaces_is_recorded_once(repo, user, begins_before_the_first_write):
    user.remember(RULE)
    first, second = open_conversation(user, "acp"), open_conversation(user, "hook")
    first_turn = first.begin_turn(Request(QUESTION))
    second_turn = second.begin_turn(Request(QUESTION)) if begins_before_the_first_write else None
    first_turn.confirm()
    first.wait_for_writes()
    second_turn = second_turn or second.begin_turn(Request(QUESTION))
    second_turn.confirm()
    second.wait_for_writes()
    repo.write("a.py", "x = 1\n")
    first.handle_tool_call("1", [ToolCall(time.time(), time.time(), ("a.py",))], first_turn)
    for conversation, turn, answer in (
        (second, second_turn, "Second."),
        (second, None, "Second."),
        (first, None, "First."),
    ):
        first.wait_for_writes()
        conversation.end_turn(answer, "done", turn)
        conversation.wait_for_writes()

    turns = user.project.memory.episodes.get_session_turns("s")
    assert [(turn.answered, turn.changed) for turn in turns] == [("First.", ["a.py"])]
    assert begins_before_the_first_write or second_turn.recall.block == ""


def test_an_unrecorded_turn_leaves_no_text_even_after_recording_resumes(user, home):
    user.remember(RULE)
    conversation = user.open_conversation("s")
    user.run_turn(conversation, "Describe the wombat.")
    assert b"wombat" in read_store_bytes(home)
    conversation.set_recording(False)
    assert RULE in user.run_turn(conversation, f"{QUESTION} For the quokka.", "A quokka.")
    assert RULE not in user.run_turn(conversation, f"{QUESTION} For the quokka.")
    assert b"quokka" not in read_store_bytes(home)
    assert RULE not in user.open_conversation("s").recall(Request(QUESTION)).block
    user.run_turn(conversation, "More on the quokka.", during=lambda: conversation.set_recording(True))
    user.run_turn(conversation, "Describe the numbat.")
    assert b"numbat" in read_store_bytes(home) and b"quokka" not in read_store_bytes(home)


def test_the_stored_focus_is_redacted(user, home):
    user.run_turn(
        user.open_conversation(), "Connect the wombat to postgres://app:zanzibarq@db/shop", "password=quokkaq9"
    )
    stored = read_store_bytes(home)
    assert b"wombat" in stored and b"zanzibarq" not in stored and b"quokkaq" not in stored


def test_a_purge_clears_the_stored_focus_and_an_open_conversation_does_not_restore_it(user, home):
    user.run_turn(conversation := user.open_conversation("s"), "Describe the quokka.")
    assert b"quokka" in read_store_bytes(home)
    user.run("memory purge", user.run("memory chats").data[0]["ref"], yes=True)
    assert b"quokka" not in read_store_bytes(home)
    user.run_turn(conversation, "Go on.")
    assert b"quokka" not in read_store_bytes(home)


def test_old_state_is_deleted(user, home):
    user.run_turn(old := user.open_conversation("old"), QUESTION)
    old.begin_turn(Request("Never answered.")).confirm()
    user.wait_for_writes(old)
    store, expired_at = SessionStore(home), time.time() - (session_store.MAX_AGE_DAYS + 1) * 86_400
    assert store.execute("UPDATE sessions SET updated_at = ? RETURNING id", expired_at)
    assert store.execute("UPDATE open_turns SET started_at = ? RETURNING id", expired_at)
    user.run_turn(user.open_conversation("new"), QUESTION)
    assert store.fetch_column("SELECT id FROM sessions UNION SELECT session FROM open_turns") == ["new"]


def test_a_corrupt_store_is_replaced(user, home):
    (home / SESSION_FILE_NAME).write_bytes(b"not a database " * 500)
    user.run_turn(user.open_conversation("s"), QUESTION)
    assert user.open_conversation("s").repository.load_state().has_opened
