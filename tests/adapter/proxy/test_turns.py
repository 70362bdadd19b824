"""What the proxy records and undoes of turns whose updates are shaped like those of Claude and Codex."""

import os
import zlib

import pytest

from afterword.workspace.undo.store import open_store
from support.peers import wait_until
from support.user import User

RULE = "Refunds round down to whole cents."
QUESTION = "How do refunds round to whole cents?"


@pytest.fixture
def editor(repo, agent, open_editor):
    repo.write(".gitignore", ".env\n")
    repo.write("Makefile", b"all:\r\n\tcc a.c\r\n")
    repo.commit()
    repo.write(".env", "KEY=mine\n")
    return open_editor(repo.root, agent.command)


def script_turn(agent, *updates, action=lambda: None):
    def handle_prompt(request):
        action()
        for update in updates:
            agent.send_update(request["params"]["sessionId"], **update)
        return agent.send_answer(request)

    agent.handlers["session/prompt"] = handle_prompt


def make_call(kind, **fields):
    return {
        "sessionUpdate": "tool_call",
        "toolCallId": os.urandom(4).hex(),
        "kind": kind,
        "status": "completed",
    } | fields


def make_edit(file, **fields):
    """With the texts of a patch diff, which say nothing about the file."""
    return make_call("edit", content=[{"type": "diff", "path": str(file), "oldText": None, "newText": ""}], **fields)


def list_turns(repo, session):
    return User(repo.root).project.memory.episodes.get_session_turns(session)


def test_undo_ignores_the_texts_of_diffs_and_redo_reverses_it(editor, agent, repo):
    session, env, old, new = editor.new_session(), repo.root / ".env", repo.root / "Makefile", repo.root / "make/all.mk"

    def edit_files():
        env.write_text("KEY=agent\n")
        old.unlink()
        repo.write("make/all.mk", "all:\n")

    script_turn(agent, make_edit(env), make_edit(new, locations=[{"path": str(old)}]), action=edit_files)
    assert editor.start_prompt(session, "Move it.")()["result"]["_meta"] == {"afterword": {"turn": 1}}
    assert "1. “Move it.”: .env, Makefile, make/all.mk" in editor.prompt(session, "/undo --list")
    result = editor.request("_afterword/run", operation="undo", arguments={"turn": 1}, sessionId=session)
    assert result["text"].startswith("Restored .env, Makefile. Deleted make/all.mk.")
    assert (env.read_text(), old.read_bytes(), new.parent.exists()) == ("KEY=mine\n", b"all:\r\n\tcc a.c\r\n", False)
    assert list_turns(repo, session)[0].outcome == "undone"
    assert "counts again" in editor.prompt(session, "/redo")
    assert (env.read_text(), old.exists(), new.exists()) == ("KEY=agent\n", False, True)
    assert list_turns(repo, session)[0].outcome == "done"


def test_with_recording_off_undo_works_and_stores_no_copy(editor, agent, repo):
    session, draft = editor.new_session(), repo.write("draft.txt", "private draft")
    editor.prompt(session, "/record off")
    script_turn(agent, make_call("execute"), action=draft.unlink)
    editor.prompt(session, "Remove the draft.")
    assert "Restored draft.txt." in editor.prompt(session, "/undo")
    assert draft.read_text() == "private draft"
    database = open_store(User(repo.root).project.workspace).database
    assert [zlib.decompress(data) for data in database.fetch_column("SELECT data FROM blobs")] == []
    assert database.execute("SELECT * FROM turns") == []


def test_purge_deletes_the_copies(editor, agent, repo):
    session = editor.new_session()
    script_turn(agent, make_call("execute"), action=(repo.root / ".env").unlink)
    editor.prompt(session, "Remove the keys.")
    user = User(repo.root)
    user.run("memory purge", f"chat:{list_turns(repo, session)[0].episode}", yes=True)
    assert open_store(user.project.workspace).database.execute("SELECT * FROM blobs") == []
    assert "no edits to undo" in editor.prompt(session, "/undo")


def test_a_turn_with_no_tool_call_is_not_credited_with_a_change(editor, agent, repo):
    session = editor.new_session()
    script_turn(agent, action=lambda: repo.write("Makefile", "someone else's"))
    editor.prompt(session, "Name the office penguin.")
    assert list_turns(repo, session)[0].changed == []
    assert "Nothing was undone: Makefile changed during turn 1" in editor.prompt(session, "/undo")
    assert "Restored Makefile." in editor.prompt(session, "/undo --all")


def test_an_agents_own_command_is_recorded_and_undone(editor, agent, repo):
    session = editor.new_session()
    agent.send_update(session, sessionUpdate="available_commands_update", availableCommands=[{"name": "fix"}])
    wait_until(
        lambda: any(
            update["availableCommands"][0]["name"] == "fix"
            for update in editor.get_updates(session, "available_commands_update")
        )
    )
    editor.prompt(session, "/fix nothing")
    script_turn(agent, make_edit(repo.root / "new.py"), action=lambda: repo.write("new.py", "x = 1\n"))
    editor.prompt(session, "/fix the rounding")
    assert agent.prompt == "/fix the rounding"
    turns = [(turn.asked, turn.outcome) for turn in list_turns(repo, session)]
    assert turns == [("/fix nothing", "lookup"), ("/fix the rounding", "done")]
    assert "Deleted new.py." in editor.prompt(session, "/undo")


def test_a_prompt_sent_during_a_turn_gets_recall_and_its_own_undo(editor, agent, repo):
    session = editor.new_session()
    editor.prompt(session, f"/remember {RULE}")
    editor.prompt(session, "/remember Parcels ship on Mondays.")
    agent.handlers["session/prompt"] = lambda _: None
    responses = [editor.start_prompt(session, text) for text in ("thanks", QUESTION)]
    wait_until(lambda: len(agent.get_messages("session/prompt")) == 2)
    assert RULE in agent.injected
    for request, wait_for_response, name in zip(agent.get_messages("session/prompt"), responses, "ab", strict=True):
        agent.send_update(session, **make_edit(repo.write(name, "x")))
        agent.send(id=request["id"], result=agent.send_answer(request))
        wait_for_response()
    assert "Deleted b." in editor.prompt(session, "/undo")
    assert "Deleted a." in editor.prompt(session, "/undo")


@pytest.mark.parametrize("status", ["completed", "failed"])
def test_compaction_reported_as_a_tool_call_resets_the_injected_items(editor, agent, status):
    session = editor.new_session()
    editor.prompt(session, f"/remember {RULE}")
    call = make_call("think", status="in_progress", _meta={"contextCompaction": {"version": 1}})
    script_turn(agent, call, {"sessionUpdate": "tool_call_update", "toolCallId": call["toolCallId"], "status": status})
    editor.prompt(session, QUESTION)
    assert RULE in agent.injected
    editor.prompt(session, QUESTION)
    assert (RULE in agent.injected) == (status == "completed")


def test_a_subagents_text_is_relayed_but_not_recorded_as_the_answer(editor, agent, repo):
    session = editor.new_session()
    chunk = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "A guess. "}}
    script_turn(agent, chunk | {"_meta": {"claudeCode": {"parentToolUseId": "task"}}})
    assert editor.prompt(session, "Investigate the rounding.") == f"A guess. {agent.answer}"
    assert list_turns(repo, session)[0].answered == agent.answer
