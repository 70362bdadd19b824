"""The chat bot resumes conversations that an editor had with the real Harness."""

import re

import pytest

from support.chats import run_in_memory_bot
from support.real import build_harness_environment


@pytest.fixture
def chat(harness, repo, home):
    with run_in_memory_bot(repo.root, home) as platform:
        yield platform.link_owner()


@pytest.fixture
def harness(repo, model, open_editor, tmp_path, monkeypatch):
    """An editor in which the real Harness has had one turn."""
    for name, value in build_harness_environment(model, tmp_path / "dsh").items():
        monkeypatch.setenv(name, value)
    editor = open_editor(repo.root)
    model.enqueue("Call it Bluebird.")
    editor.prompt(session := editor.new_session(), "Name the release")
    return editor, session


def test_the_owner_resumes_a_harness_conversation_and_releases_it(repo, harness, model, chat, open_editor):
    editor, session = harness
    editor.close()
    chat.send_and_wait("Hello")
    assert re.match(r"1\. \S+ Name the release\n\n", chat.send_and_wait("/sessions"))
    assert chat.send_and_wait("/continue 1").startswith("Carrying on “Name the release”")
    model.enqueue("Bluebird 2.")
    assert chat.send_and_wait("And the next one?") == "Bluebird 2."
    assert "Bluebird" in str([each for each in model.requests[-1]["messages"] if each["role"] == "assistant"])

    chat.send_and_wait("/new")
    open_editor(repo.root).request("session/resume", sessionId=session, cwd=str(repo.root), mcpServers=[])


def test_a_conversation_open_in_an_editor_is_copied_into_a_new_session(harness, model, chat, user):
    assert "an editor may still have it open" in chat.send_and_wait("/continue")
    chat.send_and_wait("And the next one?")
    assert "> Call it Bluebird." in model.newest_user_text
    episodes = user.project.memory.episodes
    assert [turn.asked for turn in episodes.get_session_turns(episodes.list_conversations()[0].session)] == [
        "And the next one?"
    ]
