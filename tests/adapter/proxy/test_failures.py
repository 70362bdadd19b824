"""Failures of the agent, the editor, recall and the disk."""

import json
import os
import signal
import subprocess
import sys
from select import select

import psutil

from support.peers import AFTERWORD, ScriptedAgent, is_running, run_afterword, wait_until
from support.user import User, hold_write_lock


def test_a_dead_agent_fails_its_requests_and_the_next_prompt_resumes(repo, open_editor):
    agent = ScriptedAgent(sessionCapabilities={"resume": {}})
    agent.handlers["session/set_mode"] = lambda _: {}
    editor = open_editor(repo.root, agent.command)
    session = editor.new_session()
    editor.request("session/set_mode", sessionId=session, modeId="careful")
    agent.handlers["session/prompt"] = lambda _: None
    pending = [editor.start_prompt(session, "hello"), editor.start_request("_acme/slow")]
    wait_until(lambda: agent.get_messages("_acme/slow"))
    agent.disconnect()
    for answer in pending:
        assert "exited with status 3. Its last output:\nfatal: the heap is exhausted" in answer()["error"]["message"]

    agent.handlers["session/prompt"] = agent.send_answer
    assert editor.prompt(session, "again") == "Done."
    replayed = [message["method"] for message in agent.messages[-4:]]
    assert replayed == ["initialize", "session/resume", "session/set_mode", "session/prompt"]
    assert any("restarted, and this conversation was resumed" in line for line in editor.get_notices(session))


def test_an_agent_that_cannot_resume_gets_a_new_session_under_the_same_id(repo, agent, open_editor):
    editor = open_editor(repo.root, agent.command)
    session = editor.new_session()
    editor.prompt(session, "Invoices must always be numbered without gaps, per country.")
    pending = editor.start_request("_acme/slow")
    wait_until(lambda: agent.get_messages("_acme/slow"))
    agent.disconnect()
    pending()
    assert editor.prompt(session, "How are invoices numbered per country?") == "Done."
    assert agent.get_messages("session/prompt")[-1]["params"]["sessionId"] != session
    assert "without gaps" in agent.injected
    assert any("lost this conversation's earlier turns" in line for line in editor.get_notices(session))


def test_a_late_approval_for_a_dead_agent_behavior_not_reach_its_successor(repo, agent, open_editor):
    editor = open_editor(repo.root, agent.command)
    session = editor.new_session()

    def get_permission_requests():
        return [message for message in editor.messages if message.get("method") == "session/request_permission"]

    agent.send(id=0, method="session/request_permission", params={"sessionId": session})
    wait_until(get_permission_requests)
    agent.disconnect()
    wait_until(lambda: any(message.get("method") == "$/cancel_request" for message in editor.messages))
    editor.prompt(session, "hello")
    agent.send(id=0, method="session/request_permission", params={"sessionId": session})
    wait_until(lambda: len(get_permission_requests()) == 2)
    editor.send(id=get_permission_requests()[0]["id"], result={"outcome": "allow the old one"})
    editor.send(id=get_permission_requests()[1]["id"], result={"outcome": "reject the new one"})
    answers = wait_until(lambda: [message for message in agent.messages if "result" in message])
    assert answers == [{"jsonrpc": "2.0", "id": 0, "result": {"outcome": "reject the new one"}}]


def test_an_agent_that_is_not_installed_is_named(repo, open_editor):
    editor = open_editor(repo.root, ["no-such-agent"])
    assert "`no-such-agent` was not found" in editor.initialized["error"]["message"]


STUBBORN_AGENT = """
import json, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
for result in ({"protocolVersion": 1}, {"sessionId": "s"}):
    print(json.dumps({"id": json.loads(sys.stdin.readline())["id"], "result": result}), flush=True)
time.sleep(300)
"""
KILLABLE_EDITOR = """
import json, os, subprocess, sys, time
proxy = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
for method in ("initialize", "session/new"):
    print(json.dumps({"id": 1, "method": method, "params": {"cwd": os.getcwd()}}), file=proxy.stdin)
    proxy.stdout.readline()
print(json.dumps({"method": "_flood", "params": "x" * 1_000_000}), file=proxy.stdin)
print("ready", flush=True)
time.sleep(300)
"""


def test_nothing_is_left_running_when_the_editor_is_killed(repo, configure):
    for number in range(400):  # Enough for the index to start its workers.
        repo.write(f"m{number}.py", "def f(): g()\n" * 300)
    command = [sys.executable, "-c", KILLABLE_EDITOR, *AFTERWORD, "acp", "--", sys.executable, "-c", STUBBORN_AGENT]
    with subprocess.Popen(command, cwd=repo.root, stdout=subprocess.PIPE) as editor:
        assert editor.stdout.readline().strip() == b"ready"
        descendants = psutil.Process(editor.pid).children(recursive=True)
        editor.kill()
    assert len(descendants) >= 3
    wait_until(lambda: not any(map(is_running, descendants)), 30)


def test_the_agent_exits_when_the_proxy_is_terminated(repo, open_editor):
    editor = open_editor(repo.root, [sys.executable, "-c", STUBBORN_AGENT])
    descendants = psutil.Process(editor.process.pid).children(recursive=True)
    editor.process.send_signal(signal.SIGTERM)
    assert len(descendants) == 3  # The supervisor, the agent and its child.
    wait_until(lambda: not any(map(is_running, descendants)), 30)


def test_the_agent_behavior_not_inherit_our_own_secrets(repo, agent, open_editor):
    secrets = dict.fromkeys(["HARNESS_API_KEY", "FEISHU_APP_SECRET", "WECOM_BOT_SECRET"], "value")
    editor = open_editor(repo.root, agent.command, env=secrets | {"OPENAI_API_KEY": "theirs"})
    _, child = psutil.Process(editor.process.pid).children(recursive=True)
    assert not secrets.keys() & child.environ().keys() and child.environ()["OPENAI_API_KEY"] == "theirs"


def test_a_prompt_during_the_first_index_gets_what_is_ready_with_a_notice(repo, agent, open_editor):
    user = User(repo.root)
    user.remember("Handlers must always be idempotent, because the queue redelivers.")
    for number in range(300):
        repo.write(f"m{number}.py", f"def handler_{number}(): ...\n")
    with hold_write_lock(user.project.workspace.index_directory / "build.lock"):  # As when another process is building.
        editor = open_editor(repo.root, agent.command)
        session = editor.new_session()
        editor.prompt(session, "Why do handlers have to be idempotent when the queue redelivers?")
    assert "must always be idempotent" in agent.injected
    assert "so this is from what is ready" in editor.get_notices(session)[0]


def test_past_its_deadline_recall_is_dropped_with_a_notice(repo, agent, open_editor, configure):
    configure(recall_deadline_ms=300)
    user = User(repo.root)
    user.remember("Handlers must always be idempotent.")
    with hold_write_lock(user.project.memory.catalog.path):
        editor = open_editor(repo.root, agent.command)
        agent.handlers["session/prompt"] = lambda _: None
        session = editor.new_session()
        editor.start_prompt(session, "Must handlers be idempotent?")
        wait_until(lambda: agent.get_messages("session/prompt") and editor.get_notices(session))
    assert agent.prompt == "Must handlers be idempotent?"
    assert editor.get_notices(session)[0] == "Afterword: Recall took over 0.3 s, so the prompt went without it"


def test_a_corrupt_memory_file_is_reported_and_kept_and_code_is_still_recalled(repo, agent, open_editor):
    repo.write("pay.py", "def charge_card(amount): ...\n")
    run_afterword(repo.root, "index")
    file = User(repo.root).project.workspace.memory_directory / "memory.db"
    for stale in file.parent.glob("memory.db-*"):
        stale.unlink()
    file.write_bytes(damaged := b"not a database " * 500)
    editor = open_editor(repo.root, agent.command)
    session = editor.new_session()
    assert editor.prompt(session, "Where is charge_card defined?") == "Done."
    assert "pay.py:1" in agent.injected
    assert "is damaged" in editor.get_notices(session)[0]
    assert file.read_bytes() == damaged


def test_a_turn_is_saved_once_the_memory_lock_is_released(repo, agent, open_editor):
    user, editor = User(repo.root), open_editor(repo.root, agent.command)
    session = editor.new_session()
    editor.prompt(session, "hello")
    with hold_write_lock(user.project.memory.file.path):
        editor.prompt(session, "Invoices are numbered per country.")
        assert any("still being saved" in line for line in editor.get_notices(session))
    editor.close()
    assert [turn.outcome for turn in user.project.memory.episodes.get_session_turns(session)] == ["done", "done"]


def test_an_answered_turn_survives_sigkill_and_an_open_one_keeps_its_prompt(repo, agent, open_editor):
    episodes, editor = User(repo.root).project.memory.episodes, open_editor(repo.root, agent.command)
    session = editor.new_session()
    editor.prompt(session, "first")
    agent.handlers["session/prompt"] = lambda _: None
    editor.start_prompt(session, "second")
    wait_until(lambda: len(episodes.get_session_turns(session)) == 2)
    editor.process.kill()
    turns = [(turn.asked, turn.answered, turn.outcome) for turn in episodes.get_session_turns(session)]
    assert turns == [("first", "Done.", "done"), ("second", "", "interrupted")]


def test_a_stalled_agent_blocks_the_editor_instead_of_filling_memory(repo, open_editor):
    editor = open_editor(repo.root, [sys.executable, "-c", STUBBORN_AGENT])
    editor.new_session()
    line, pipe = json.dumps({"method": "_flood", "params": "x" * 500_000}).encode() + b"\n", editor.process.stdin
    os.set_blocking(pipe.fileno(), False)
    sent = 0
    while select([], [pipe], [], 2)[1] and sent < 100_000_000:
        sent += os.write(pipe.fileno(), line[sent % len(line) :])
    assert sent < 15_000_000


def test_a_missing_directory_does_not_fail_the_prompt(repo, agent, open_editor):
    editor = open_editor(repo.root, agent.command)
    session = editor.new_session(repo.root / "gone")
    assert editor.prompt(session, "hello there") == "Done."
    assert "is not a directory" in editor.get_notices(session)[0]
