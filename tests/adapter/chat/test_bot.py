"""Platform-independent bot behaviour: memory visibility, approvals, and resuming an editor's conversation."""

import re
import sqlite3
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterword.errors import UserError
from afterword_acp.chat import approvals, conversations, owner, platform
from afterword_acp.chat.platform import IncomingMessage, TransientError
from afterword_acp.chat.reply import Reply
from afterword_acp.chat.split import measure_size, split_markdown
from afterword_acp.chat.state_store import BotStateStore
from support.chats import InMemoryPlatform, run_in_memory_bot
from support.peers import wait_until

RULE = "Refunds round down to whole cents."


@pytest.fixture
def open_chat(repo, home, configure):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(run_in_memory_bot(repo.root, home))


def test_only_the_owners_direct_messages_see_private_memory(user, open_chat):
    user.run("memory share", user.remember(f"{RULE} Ask ops@example.com."))
    private = user.remember("Refunds to Zanzibarco are never paid.")
    user.run_conversation(("We decided that refunds to Quuxcorp wait a week.", "Noted."))
    user.run("index")
    chat = open_chat().link_owner()
    for origin in ({"sender": "bo"}, {"group": "team"}):
        prompts = ["What about refunds?", "/recall --wide refunds", "/memory list --state all", "/summarize"]
        prompts += [f"/memory show {private}", "/why", "/sessions", "/continue", "/remember Mine now", "/sync"]
        output = "\n".join(chat.send_and_wait(text, **origin) for text in prompts)
        assert f"{RULE} Ask [email]." in output
        assert not re.search("Zanzibarco|Quuxcorp|ops@", output + str(chat.drafts))
    assert len(user.run("memory list").data) == 2
    assert len(user.project.memory.episodes.list_conversations()) == 1

    output = chat.send_and_wait("/recall --wide refunds")
    assert all(word in output for word in ("Zanzibarco", "Quuxcorp", "ops@example.com"))
    chat.send_and_wait("/unlink")
    assert "Zanzibarco" not in chat.send_and_wait("/recall --wide refunds")


def test_a_link_code_works_once_in_a_direct_message_before_it_expires(open_chat, monkeypatch):
    chat = open_chat()
    assert "wrong" in chat.send_and_wait("/link")
    code = chat.bot.link_code.issue()
    assert "direct message" in chat.send_and_wait(f"/link {code}", group="team")
    assert "wrong" in chat.send_and_wait(f"/link {code}")
    code = chat.bot.link_code.issue()
    assert all("wrong" in chat.send_and_wait(f"/link {guess}") for guess in [*"1234密", code])
    code = chat.bot.link_code.issue()
    assert "Linked" in chat.send_and_wait(f"/link {code.upper()}")
    assert "wrong" in chat.send_and_wait(f"/link {code}", "bo")
    monkeypatch.setattr(owner, "CODE_TTL_SECONDS", -1)
    assert "wrong" in chat.send_and_wait(f"/link {chat.bot.link_code.issue()}", "bo")
    assert "No conversation from an editor" in open_chat().send_and_wait("/sessions")


def advertise_resume(agent):
    capabilities = {"sessionCapabilities": {"resume": {}}}
    agent.handlers["initialize"] = lambda _: {"protocolVersion": 1, "agentCapabilities": capabilities}


def test_an_agent_that_cannot_resume_is_given_the_last_turns(agent, configure, open_editor, repo, open_chat):
    configure(agent=list(map(str, agent.command)))
    editor = open_editor(repo.root)
    editor.prompt(editor.new_session(), "Name the release")
    editor.close()
    chat = open_chat().link_owner()
    assert "So this is a new conversation" in chat.send_and_wait("/continue")
    chat.send_and_wait("Go on")
    assert "> Name the release" in agent.prompt
    assert not agent.get_messages("session/resume")


def test_an_idle_conversation_is_closed_and_resumed(agent, configure, open_editor, repo, open_chat, monkeypatch):
    monkeypatch.setattr(conversations, "IDLE_TIMEOUT_SECONDS", 0)
    advertise_resume(agent)
    configure(agent=list(map(str, agent.command)))
    editor = open_editor(repo.root)
    editor.prompt(session := editor.new_session(), "Begin")
    editor.close()
    chat = open_chat().link_owner()
    chat.send_and_wait("/continue")
    wait_until(lambda: chat.send_and_wait("Go on") == "Done." and agent.start_count > 2)
    assert {request["params"]["sessionId"] for request in agent.get_messages("session/prompt")} == {session}


def test_only_a_numbered_yes_from_the_asker_approves(agent, configure, open_editor, repo, open_chat, monkeypatch):
    advertise_resume(agent)
    configure(agent=list(map(str, agent.command)))
    editor = open_editor(repo.root)
    editor.prompt(session := editor.new_session(), "Begin")
    editor.close()
    agent.handlers["session/prompt"] = lambda _: None
    chat = open_chat().link_owner()
    chat.send_and_wait("/continue")
    turn = chat.send_message("Deploy")
    wait_until(lambda: len(agent.get_messages("session/prompt")) == 2)

    def request_permission(index):
        options = [{"optionId": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
        call = {"title": "Run a command", "rawInput": {"command": "make deploy"}}
        params = {"sessionId": session, "toolCall": call, "options": options}
        agent.send(id=f"p{index}", method="session/request_permission", params=params)
        return chat.wait_for_approval_request(turn, index)

    def wait_for_outcome(index):
        answers = wait_until(lambda: [item for item in agent.messages if item.get("id") == f"p{index}"])
        result = answers[0]["result"]["outcome"]
        return result.get("optionId", result["outcome"])

    text, number = request_permission(0)
    assert "make deploy" in text
    assert "No request" in chat.send_and_wait(f"yes {number}", "bo")
    assert "No request" in chat.send_and_wait(f"yes {number}", group="team")
    assert "number too" in chat.send_and_wait("yes")
    assert chat.send_and_wait(f"Yes {number}") == "Allowed."
    assert wait_for_outcome(0) == "allow_once"
    request_permission(1)
    assert chat.send_and_wait("no") == "Refused."
    request_permission(2)
    chat.send_and_wait("/stop")
    wait_until(lambda: agent.get_messages("session/cancel"))
    monkeypatch.setattr(approvals, "APPROVAL_TIMEOUT_SECONDS", 0)
    request_permission(3)
    assert [wait_for_outcome(index) for index in (1, 2, 3)] == ["reject_once", "cancelled", "reject_once"]
    agent.send(id=agent.get_messages("session/prompt")[-1]["id"], result={"stopReason": "cancelled"})
    assert chat.wait_for_answer(turn) == "(Stopped: cancelled.)"


def test_a_guest_cannot_approve_what_would_be_masked():
    chat, options = InMemoryPlatform(), [{"optionId": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
    reply = Reply(chat, IncomingMessage("1", "team", "team", "bo", False, "Deploy"))
    request = {"toolCall": {"title": "Start deploy, target=ops@example.com"}, "options": options}
    assert approvals.ApprovalManager().request_approval(reply, request) == "reject_once"
    assert "cannot be shown here" in chat.separate_messages["1"][0] and "ops@" not in chat.separate_messages["1"][0]


def test_sessions_excludes_chat_conversations_after_a_restart(user, open_chat):
    user.run_conversation(("Invoices are numbered for each country.", "Noted."))
    open_chat().link_owner().send_and_wait("What about parcels?")
    listed = open_chat().send_and_wait("/sessions")
    assert "Invoices" in listed and "parcels" not in listed


def test_a_delivery_failure_is_reported_to_the_sender(open_chat, monkeypatch):
    def reject_message(text):
        if "no such notes" in text:
            raise error

    monkeypatch.setattr(platform, "RETRY_DELAYS", (0,))
    chat, error = open_chat(), UserError("It did not pass the audit.")
    chat.before_send = reject_message
    assert chat.send_and_wait("/memory list") == "The answer could not be shown. It did not pass the audit."
    error = TransientError("There is no connection.")
    lost = chat.send_message("/memory list")
    wait_until(lambda: chat.send_and_wait("/new") and lost in chat.answers)
    assert "Send it again" in chat.answers[lost]


def test_a_message_is_answered_when_the_disk_fails(open_chat, monkeypatch):
    def raise_disk_full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    chat = open_chat()
    monkeypatch.setattr(BotStateStore, "execute", raise_disk_full)
    assert "disk is full" in chat.send_and_wait("/help")


def test_drafts_contain_no_partial_secret_or_active_mention():
    chat = InMemoryPlatform()
    reply = Reply(chat, IncomingMessage("m", "team", "team", "ann", False))
    reply.start()
    for step, chunk in enumerate(
        ["Use sk-a1b2c3", "d4e5f6g7h8i9j0k1 or ring 138 0013", " 8000, <at id=all></at> ![x](u)"]
    ):
        reply.text, reply.activity = reply.text + chunk, f"Step {step}"
        wait_until(lambda step=step: f"Step {step}" in str(chat.drafts["m"]))
    reply.finish()
    assert "Use [redacted] or ring\n\nStep 1 …" in chat.drafts["m"]
    assert not re.search("a1b2|138", str(chat.drafts))
    assert chat.answers["m"] == "Use [redacted] or ring [phone], <\u200bat id=all></at> !\u200b[x](u)"


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from(["```py", "```", "````", "", "word " * 30, '"\\' * 400, "退" * 1200, "😀" * 90]), max_size=40
    )
)
def test_split_parts_fit_the_limit_and_keep_all_text(lines):
    def strip_fences(text):
        return re.sub(r"`+(py)?|\s", "", text)

    parts = split_markdown("\n".join(lines), 2500)
    assert all(measure_size(part) <= 2500 for part in parts)
    assert strip_fences("".join(parts)) == strip_fences("".join(lines))


def test_a_ten_minute_answer_sends_fewer_than_twenty_drafts():
    chat, elapsed = InMemoryPlatform(), []
    chat.update_seconds = 1
    reply = Reply(chat, IncomingMessage("1", "team", "team", "bo", False, "Explain"))

    def advance_clock(seconds):
        elapsed.append(seconds)
        reply.text += "Another sentence.\n"
        return sum(elapsed) > 600

    reply._finished = SimpleNamespace(wait=advance_clock, is_set=lambda: False)
    reply._stream_drafts()
    assert 10 < len(chat.drafts["1"]) < 20
    assert (elapsed[:3], max(elapsed)) == ([0, 1, 1.5], 60)
