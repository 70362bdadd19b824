"""The proxy as a relay: messages pass unchanged and in order."""

import json
import random

import pytest

from support.peers import ScriptedAgent, wait_until
from support.user import User, hold_write_lock


@pytest.fixture
def editor(repo, agent, open_editor):
    repo.write("pay.py", "def charge_card(amount): ...\n")
    return open_editor(repo.root, agent.command)


def make_random_value(rng, depth=0):
    scalars = [None, True, 0, -1.5, 2**70, "", "a\nb", "é记\u2028", "\ud83d", "x" * rng.randrange(90_000)]
    if depth > 1 or rng.random() < 0.5:
        return rng.choice(scalars)
    values = [make_random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return values if rng.random() < 0.5 else {f"k{index}": value for index, value in enumerate(values)}


def make_random_line(rng, number, session):
    update = {
        "sessionUpdate": rng.choice(["agent_message_chunk", "tool_call", "future"]),
        "content": make_random_value(rng),
    }
    message = rng.choice(
        [
            {"method": f"_acme/{number}", "params": make_random_value(rng)},
            {
                "method": "_acme/ask",
                "id": rng.choice([1000 + number, f"id-{number}"]),
                "future": make_random_value(rng),
            },
            {"method": "session/update", "params": {"sessionId": session, "update": update, "_meta": {"n": number}}},
        ]
    )
    return json.dumps({"jsonrpc": "2.0", **message}, separators=rng.choice([(",", ":"), (" , ", " : ")])).encode()


@pytest.mark.parametrize("seed", [1, 2])
def test_any_messages_pass_both_ways_in_order_and_byte_for_byte(editor, agent, seed):
    session, rng = editor.new_session(), random.Random(seed)
    wait_until(lambda: editor.get_updates(session, "available_commands_update"))
    editor_lines, agent_lines = ([make_random_line(rng, number, session) for number in range(300)] for _ in range(2))
    agent_line_count, editor_line_count = len(agent.lines), len(editor.lines)
    for to_agent, to_editor in zip(editor_lines, agent_lines, strict=True):
        editor.write(to_agent)
        agent.write(to_editor)
    wait_until(lambda: len(agent.lines) == agent_line_count + 300 and len(editor.lines) == editor_line_count + 300)
    assert [line[:-1] for line in agent.lines[agent_line_count:]] == editor_lines
    assert [line[:-1] for line in editor.lines[editor_line_count:]] == agent_lines


def test_a_30_mb_line_goes_both_ways(editor, agent):
    session, large_text = editor.new_session(), "stack frame 17 " * 2_000_000
    agent.answer = large_text
    assert editor.prompt(session, large_text) == large_text
    assert agent.prompt.endswith(large_text)


def test_the_users_blocks_and_unknown_fields_survive_injection(editor, agent):
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png", "future": [1]}
    prompt = [{"type": "text", "text": "Where is charge_card defined?"}, image]
    session = editor.new_session()
    editor.request("_afterword/run", operation="index", sessionId=session)
    editor.request("session/prompt", sessionId=session, prompt=prompt, _meta={"traceparent": "t"})
    params = agent.get_messages("session/prompt")[0]["params"]
    assert "pay.py:1 charge_card def charge_card(amount)" in params["prompt"][0]["text"]
    assert params["prompt"][1:] == prompt
    assert params["_meta"] == {"traceparent": "t"}
    assert editor.get_notices(session) == ["Afterword: Recalled 1 exact result: `pay.py`"]


def test_agent_capabilities_are_forwarded_and_the_version_is_capped_at_1(repo, open_editor):
    agent = ScriptedAgent(future={"x": 1}, promptCapabilities={"image": True})
    editor = open_editor(repo.root, agent.command)
    capabilities = editor.request("initialize", protocolVersion=2, clientCapabilities={"terminal": True})[
        "agentCapabilities"
    ]
    assert capabilities["future"] == {"x": 1}
    assert capabilities["promptCapabilities"] == {"image": True, "embeddedContext": True}
    assert "loadSession" not in capabilities
    assert agent.get_messages("initialize")[-1]["params"] == {
        "protocolVersion": 1,
        "clientCapabilities": {"terminal": True},
    }


def test_conversations_in_two_workspaces_run_concurrently_and_are_isolated(editor, agent, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "ship.py").write_text("def charge_card(token, currency): ...\n")
    agent.handlers["session/prompt"] = lambda _: None
    sessions = [editor.new_session(), editor.new_session(other)]
    for session in sessions:
        editor.request("_afterword/run", operation="index", sessionId=session)
    answers = [editor.start_prompt(session, "Where is charge_card defined?") for session in sessions]
    wait_until(lambda: len(agent.get_messages("session/prompt")) == 2)
    first, second = sorted(agent.get_messages("session/prompt"), key=lambda prompt: prompt["id"])
    assert "pay.py:1" in str(first) and "ship.py" not in str(first)
    assert "ship.py:1" in str(second) and "pay.py" not in str(second)
    agent.send(id=second["id"], result={"stopReason": "max_tokens"})
    assert answers[1]()["result"] == {"stopReason": "max_tokens"}
    agent.send(id=first["id"], result={"stopReason": "end_turn"})
    assert answers[0]()["result"] == {"stopReason": "end_turn"}


def test_a_cancel_never_overtakes_its_prompt_and_the_turn_decides_nothing(editor, agent):
    session = editor.new_session()
    agent.handlers["session/prompt"] = lambda _: None
    answer = editor.start_prompt(session, "Invoices must always be numbered without gaps, per country.")
    editor.send(method="session/cancel", params={"sessionId": session})
    wait_until(lambda: agent.get_messages("session/cancel"))
    assert [message["method"] for message in agent.messages[-2:]] == ["session/prompt", "session/cancel"]
    agent.send(id=agent.get_messages("session/prompt")[0]["id"], result={"stopReason": "cancelled"})
    assert answer()["result"]["stopReason"] == "cancelled"

    agent.handlers["session/prompt"] = agent.send_answer
    editor.prompt(editor.new_session(), "How are invoices numbered per country?")
    assert "without gaps" not in agent.prompt


def test_a_prompt_directly_after_a_cancel_gets_recall_and_is_recorded(editor, agent, repo):
    session = editor.new_session()
    editor.prompt(session, "/index")
    agent.handlers["session/prompt"] = lambda _: None
    editor.start_prompt(session, "hello")
    (first,) = wait_until(lambda: agent.get_messages("session/prompt"))
    agent.handlers |= {"session/prompt": agent.send_answer, "_acme/ping": lambda _: {}}
    editor.send(method="session/cancel", params={"sessionId": session})
    answer = editor.start_prompt(session, "Where is charge_card defined?")
    editor.request("_acme/ping")
    agent.send(id=first["id"], result={"stopReason": "cancelled"})
    answer()
    assert "pay.py:1" in agent.injected
    turns = User(repo.root).project.memory.episodes.get_session_turns(session)
    assert [turn.outcome for turn in turns] == ["cancelled", "question"]


def test_a_slow_recall_blocks_only_its_own_conversation(repo, agent, open_editor):
    user = User(repo.root)
    user.remember("Handlers must always be idempotent.")
    with hold_write_lock(user.project.memory.catalog.path):
        editor = open_editor(repo.root, agent.command)
        slow, other = editor.new_session(), editor.new_session()
        answer = editor.start_prompt(slow, "Must handlers be idempotent?")
        for session in (slow, other):
            editor.send(method="session/cancel", params={"sessionId": session})
        assert wait_until(lambda: agent.get_messages("session/cancel"))[0]["params"]["sessionId"] == other
    answer()
    wait_until(lambda: len(agent.get_messages("session/cancel")) == 2)
    assert [message["method"] for message in agent.messages[-2:]] == ["session/prompt", "session/cancel"]


def test_a_slow_record_blocks_only_its_own_conversation(editor, agent, repo):
    slow, other = editor.new_session(), editor.new_session()
    agent.handlers["session/prompt"] = lambda _: None
    memory = User(repo.root).project.memory
    editor.start_prompt(slow, "hello")
    wait_until(lambda: agent.get_messages("session/prompt") and memory.episodes.get_session_turns(slow))
    with hold_write_lock(memory.file.path):
        agent.send(id=(turn := agent.get_messages("session/prompt")[0]["id"]), result={"stopReason": "end_turn"})
        for session in (slow, other):
            agent.send_update(session, sessionUpdate="future")
        wait_until(lambda: editor.get_updates(other, "future"))
    wait_until(lambda: editor.get_updates(slow, "future"))
    order = [each.get("id") or each["params"]["sessionId"] for each in editor.messages if "Memory is" not in str(each)]
    assert order[-3:] == [other, turn, slow]


def test_a_permission_request_and_its_answer_pass_through(editor, agent):
    editor.auto_answer_permissions("reject_once")
    options = [
        {"optionId": "y", "name": "Yes", "kind": "allow_once"},
        {"optionId": "n", "name": "No", "kind": "reject_once"},
    ]
    params = {"sessionId": editor.new_session(), "toolCall": {"toolCallId": "t"}, "options": options}
    agent.send(id=1, method="session/request_permission", params=params)
    answer = wait_until(lambda: [message for message in agent.messages if "result" in message])[0]
    assert answer == {"jsonrpc": "2.0", "id": 1, "result": {"outcome": {"outcome": "selected", "optionId": "n"}}}


def test_a_malformed_line_gets_an_error_and_the_proxy_continues(editor, agent):
    bad = [b"{oops", b"\xff\xfe\xfd", b"[" * 100_000, b"[1]", b"7", b'{"id":{},"method":"x"}', b'{"method":3}', b"{}"]
    for line in [b"", *bad]:
        editor.write(line)
    agent.write(b"Starting up, please wait")
    assert editor.prompt(editor.new_session(), "hello") == "Done."
    errors = [(message["id"], message["error"]["code"]) for message in editor.messages if "error" in message]
    assert errors == [(None, -32700)] * 3 + [(None, -32600)] * 5


def test_an_attached_selection_becomes_text_for_an_agent_that_refuses_resources(editor, agent, repo):
    resource = {"uri": (repo.root / "pay.py").as_uri() + "#L1:1", "text": "```\ndef charge_card(amount): ..."}
    editor.prompt(editor.new_session(), "Explain.", {"type": "resource", "resource": resource})
    assert {block["type"] for block in agent.get_messages("session/prompt")[0]["params"]["prompt"]} == {"text"}
    assert "pay.py, lines 1 to 1:\n````\n```\ndef charge_card(amount): ...\n````" in agent.prompt

    session = editor.new_session()
    agent.send_update(session, sessionUpdate="available_commands_update", availableCommands=[{"name": "review"}])
    wait_until(lambda: len(editor.get_updates(session, "available_commands_update")) == 2)
    editor.prompt(session, "/review", {"type": "resource", "resource": resource})
    assert agent.prompt.startswith("/review\n\nAttached from")
