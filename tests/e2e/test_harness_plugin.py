"""Our plugin in the real Harness, behind the proxy and without it. The tests assert on what the model receives."""

import json
import os
import subprocess
from pathlib import Path

import psutil
import pytest
from deepseek_harness_runtime import bundled_runtime_path

from afterword.text.block import OPEN_TAG
from afterword_acp.agents.harness.plugin_events import PLUGIN_PATH
from support.peers import run_afterword, wait_until
from support.real import build_harness_environment

SOURCE = "def refund(cents):\n    return cents // 1\n\n\ndef charge(cents):\n    return cents + 30\n"
REFUND_RULE, CHARGE_RULE = "`refund` rounds down, as the auditors require.", "`charge` adds a flat fee only."
READ, READ_OTHER = ({"tool": "read", "args": {"file_path": path}} for path in ("pay.py", "other.py"))
READ_CHARGE = {"tool": "read", "args": {"file_path": "pay.py", "offset": 5, "limit": 2}}
EDIT = {"tool": "edit", "args": {"file_path": "pay.py", "old_string": "cents // 1", "new_string": "round(cents)"}}
DELEGATE = {"tool": "subagent", "args": {"description": "Look", "prompt": "Look around."}}


@pytest.fixture
def environment(repo, user, model, tmp_path):
    """The two rules are older than the notes that open a conversation by title."""
    repo.write("pay.py", SOURCE)
    repo.write("other.py", "x = 1\n")
    repo.commit()
    for text in (REFUND_RULE, CHARGE_RULE, *(f"Filler number {number}." for number in range(8))):
        user.remember(text)
    return build_harness_environment(model, tmp_path / "dsh") | {"DSH_PERMISSION_MODE": "danger-full-access"}


def count_in_requests(requests, text):
    """A request holds the whole conversation so far."""
    return [json.dumps(request["messages"]).count(text) for request in requests]


def split_requests(model):
    """Returns the main agent's requests, and its subagents'."""
    is_subagent = ["delegated subagent" in str(request["messages"][0]) for request in model.requests]
    return [
        [request for request, flag in zip(model.requests, is_subagent, strict=True) if flag == side]
        for side in (False, True)
    ]


def install_plugin(repo, environment, monkeypatch):
    monkeypatch.setenv("DSH_HOME", environment["DSH_HOME"])
    run_afterword(repo.root, "setup", "harness")


def run_headless(repo, environment, prompt):
    command = [bundled_runtime_path(), "--profile", "headless", prompt]
    completed = subprocess.run(
        command, cwd=repo.root, env=os.environ | environment, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert completed.returncode == 0, completed.stderr
    return completed


def test_decisions_follow_reads_and_edits_once_and_are_shown(environment, open_editor, repo, model):
    editor = open_editor(repo.root, env=environment)
    session = editor.new_session()
    model.enqueue(READ_OTHER, READ_CHARGE, READ_CHARGE, EDIT, READ, "Changed.")
    editor.prompt(session, "Go ahead.")
    assert count_in_requests(model.requests, CHARGE_RULE) == [0, 0, 1, 1, 1, 1]
    assert count_in_requests(model.requests, REFUND_RULE) == [0, 0, 0, 0, 1, 1]
    assert "round(cents)" in (repo.root / "pay.py").read_text()
    results = [
        part for message in model.requests[-1]["messages"][1:] for part in message["content"] if "tool_use_id" in part
    ]
    assert len(results) == 5 and OPEN_TAG not in json.dumps(results)

    calls = editor.get_updates(session, "tool_call")
    deliveries = [
        (calls[index - 1], call)
        for index, call in enumerate(calls)
        if "trigger" in call.get("_meta", {}).get("afterword", {})
    ]
    assert [(call["_meta"]["afterword"]["trigger"], call["title"].split(": ")[1]) for _, call in deliveries] == [
        ({"toolCallId": previous["toolCallId"], "kind": kind, "subagent": ""}, "Recalled 1 decision on `pay.py`")
        for (previous, _), kind in zip(deliveries, ("read", "edit"), strict=True)
    ]
    explanation = editor.prompt(session, "/why")
    assert "the agent read pay.py, and it is about charge" in explanation
    assert "the agent edited pay.py, and it is about refund" in explanation


def test_a_subagent_and_a_shell_command_get_decisions_and_the_token_stays_private(
    environment, open_editor, repo, model
):
    editor = open_editor(repo.root, env=environment)
    session = editor.new_session()
    model.enqueue({"tool": "bash", "args": {"command": "sed -n 1,2p pay.py; env", "description": "Read"}}, DELEGATE)
    model.subagent_steps.extend([READ, READ])
    editor.prompt(session, "Go ahead.")
    main_requests, subagent_requests = split_requests(model)
    assert count_in_requests(main_requests, REFUND_RULE)[:3] == [0, 1, 1]
    assert count_in_requests(subagent_requests, REFUND_RULE) == [0, 1, 1]
    assert not any(count_in_requests(main_requests, CHARGE_RULE))
    assert "AFTERWORD_PLUGIN_ENDPOINT" not in json.dumps(main_requests) and "PATH=" in json.dumps(main_requests)


def test_plain_harness_recalls_delivers_and_records(environment, repo, user, model, monkeypatch, home):
    install_plugin(repo, environment, monkeypatch)
    user.remember("Commit messages are in Latin.", pin=True)
    model.enqueue(READ, EDIT, "Now it rounds.")
    completed = run_headless(repo, environment, "Remember that invoices are numbered by year.")
    assert count_in_requests(model.requests, "Commit messages are in Latin.") == [1, 1, 1]
    assert count_in_requests(model.requests, REFUND_RULE) == [0, 1, 1]
    assert "mcp__afterword__recall" in [tool["name"] for tool in model.requests[0]["tools"]]
    assert "Remembered as note:" in completed.stderr and "Recalled 2 decisions on `pay.py`" in completed.stderr
    episodes = user.project.memory.episodes
    assert "DeepSeek Harness: a hook last fired" in run_afterword(repo.root, "doctor", check=False).stdout
    (conversation,) = episodes.list_conversations()
    (turn,) = episodes.get_session_turns(conversation.session)
    assert (turn.asked, turn.answered) == ("Remember that invoices are numbered by year.", "Now it rounds.")
    assert (turn.outcome, turn.changed) == ("done", ["pay.py"])

    def list_remaining_processes():
        processes = psutil.process_iter(["environ"])
        return [each for each in processes if (each.info["environ"] or {}).get("DSH_HOME") == environment["DSH_HOME"]]

    wait_until(lambda: not list_remaining_processes())


def test_plain_harness_stores_nothing_off_the_record(environment, repo, user, model, monkeypatch, home):
    install_plugin(repo, environment, monkeypatch)
    model.enqueue(READ, READ, {"tool": "mcp__afterword__remember", "args": {"text": "Quokkas are exempt."}}, "Quokka.")
    assert "Recording is off" in run_headless(repo, environment, "Off the record: look for the quokka.").stderr
    assert count_in_requests(model.requests, REFUND_RULE) == [0, 1, 1, 1]
    assert not user.project.memory.episodes.list_conversations()
    assert not [file for file in home.rglob("*") if file.is_file() and b"uokka" in file.read_bytes()]


def test_an_installed_plugin_adds_nothing_twice_behind_the_proxy(
    environment, open_editor, repo, user, model, monkeypatch
):
    install_plugin(repo, environment, monkeypatch)
    user.remember("Commit messages are in Latin.", pin=True)
    editor = open_editor(repo.root, env=environment)
    session = editor.new_session()
    model.enqueue(READ, "Read it.")
    editor.prompt(session, "Go ahead.")
    assert count_in_requests(model.requests, "Commit messages are in Latin.") == [1, 1]
    assert count_in_requests(model.requests, REFUND_RULE) == [0, 1]
    assert len(user.project.memory.episodes.get_session_turns(session)) == 1


@pytest.mark.parametrize(
    "script", [None, "echo not JSON", "while read -r line; do :; done"], ids=["missing", "broken", "silent"]
)
def test_the_agent_continues_if_the_hook_process_fails(environment, repo, model, tmp_path, script):
    program = tmp_path / "program"
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o700)
    row = {"id": "afterword", "name": str(PLUGIN_PATH), "config": {"command": str(program)}}
    patch = tmp_path / "dsh/cordis.patch.yml"
    patch.write_text(json.dumps([*json.loads(patch.read_text()), {"insert": [row]}]))
    model.enqueue(READ, EDIT, "Changed.")
    assert "Changed." in run_headless(repo, environment, "Go ahead.").stdout
    assert "round(cents)" in (repo.root / "pay.py").read_text()


@pytest.mark.parametrize("is_behind_the_proxy", [True, False])
def test_rules_and_decisions_are_given_again_after_compaction(
    environment, open_editor, repo, user, model, monkeypatch, is_behind_the_proxy
):
    user.remember("Commit messages are in Latin.", pin=True)
    patch = Path(environment["DSH_HOME"], "cordis.patch.yml")
    patch.write_text(
        json.dumps(
            [
                *json.loads(patch.read_text()),
                {"id": "compaction-basic", "config": {"retainTokens": 1, "compactionRetries": 0}},
            ]
        )
    )
    long_step = READ_OTHER | {"text": "Thinking aloud. " * 500}
    model.enqueue(READ, long_step, READ_OTHER | {"input_tokens": 900_000}, "A summary.", READ, READ, "Read it.")
    if is_behind_the_proxy:
        editor = open_editor(repo.root, env=environment)
        editor.prompt(editor.new_session(), "Go ahead.")
    else:
        install_plugin(repo, environment, monkeypatch)
        run_headless(repo, environment, "Go ahead.")
    assert count_in_requests(model.requests, "A summary.") == [0, 0, 0, 0, 1, 1, 1]
    assert count_in_requests(model.requests, REFUND_RULE) == [0, 1, 1, 1, 0, 1, 1]
    assert count_in_requests(model.requests, "Commit messages are in Latin.") == [1] * 7
