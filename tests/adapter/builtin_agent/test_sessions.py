"""The built-in agent's session list, and the MCP servers that an editor gives it."""

import re
import sys
from pathlib import Path

import psutil
import pytest

from support.peers import is_running, wait_until
from support.repository import Repository

SERVER = {
    "name": "tickets",
    "command": sys.executable,
    "args": ["-P", str(Path(__file__).parents[2] / "support/mcp_server.py")],
    "env": [{"name": "TICKET_PREFIX", "value": "SHOP"}],
}


@pytest.fixture
def open_session(repo, model, configure, open_editor):
    def open_with_servers(*servers, **settings):
        configure(model_url=f"{model.url}/v1", model="scripted", **settings)
        editor = open_editor(repo.root, ["builtin"])
        session = editor.request("session/new", cwd=str(repo.root), mcpServers=list(servers))["sessionId"]
        editor.prompt(session, "Hello")
        return editor, session

    return open_with_servers


def get_mcp_tool_names(model):
    return [name for tool in model.requests[-1]["tools"] if (name := tool["function"]["name"]).startswith("mcp__")]


def close_ticket(editor, session, model, number):
    """Returns the tool result that the model received."""
    model.enqueue({"tool": get_mcp_tool_names(model)[0], "args": {"number": number}}, "Done.")
    editor.prompt(session, "Close the ticket.")
    return model.requests[-1]["messages"][-1]["content"]


def get_server_process(tool_result):
    return psutil.Process(int(tool_result.split()[-1]))


def test_an_mcp_tool_runs_only_with_permission(open_session, model, repo):
    editor, session = open_session(SERVER)
    assert [bool(re.fullmatch(r"[\w-]{1,64}", name)) for name in get_mcp_tool_names(model)] == [True, True]
    editor.auto_answer_permissions("reject_once")
    assert "did not approve" in close_ticket(editor, session, model, 1)
    editor.auto_answer_permissions("allow_once")
    result = close_ticket(editor, session, model, 2)
    assert result.startswith("Closed SHOP-2")
    assert close_ticket(editor, session, model, 2) == result  # The same process serves every turn.
    assert [file.name for file in repo.root.glob("closed-*")] == ["closed-2"]
    request = next(message for message in editor.messages if message.get("method") == "session/request_permission")
    call = request["params"]["toolCall"]
    assert (call["title"], call["rawInput"]) == ("Run ticket.close on MCP server tickets", {"number": 1})
    assert "validation error" in close_ticket(editor, session, model, "not a number")
    server = get_server_process(result)
    editor.request("session/close", sessionId=session)
    wait_until(lambda: not is_running(server), 20)


def test_an_mcp_server_is_restarted_after_a_crash_and_dies_with_the_proxy(open_session, model):
    editor, session = open_session(SERVER)
    editor.auto_answer_permissions("allow_once")
    (first := get_server_process(close_ticket(editor, session, model, 1))).kill()
    second = get_server_process(close_ticket(editor, session, model, 2))
    assert second != first
    editor.process.kill()
    wait_until(lambda: not is_running(second), 20)


def test_cancelling_the_turn_cancels_the_mcp_call(open_session, model, repo):
    editor, session = open_session(SERVER)
    editor.auto_answer_permissions("allow_once")
    model.enqueue({"tool": "mcp__tickets__wait_forever", "args": {}})
    response = editor.start_prompt(session, "Wait.")
    wait_until((repo.root / "waiting").exists)
    editor.send(method="session/cancel", params={"sessionId": session})
    assert response()["result"]["stopReason"] == "cancelled"
    wait_until((repo.root / "cancelled").exists, 20)


def test_an_unusable_mcp_server_is_reported_once_and_the_others_work(open_session, model):
    missing = SERVER | {"name": "missing", "command": "/no/such/server"}
    editor, session = open_session(missing, {"type": "http", "name": "remote", "url": model.url}, SERVER)
    editor.prompt(session, "Hello again")
    failures = [call["title"] for call in editor.get_updates(session, "tool_call") if call["status"] == "failed"]
    assert [title.partition(":")[0] for title in failures] == [
        "MCP server missing is not used",
        "MCP server remote is not used",
    ]
    assert "was not found" in failures[0]
    assert len(get_mcp_tool_names(model)) == 2


def test_tool_definitions_over_the_token_budget_are_omitted(open_session, model):
    editor, session = open_session(SERVER | {"env": [{"name": "EXTRA_TOOL_COUNT", "value": "400"}]})
    assert any("Raise `model_context`" in call["title"] for call in editor.get_updates(session, "tool_call"))
    assert not get_mcp_tool_names(model)


def test_sessions_of_every_repository_are_listed_without_cwd(open_session, open_editor, repo, tmp_path):
    editor, first = open_session()
    other = Repository(tmp_path / "blog")
    editor.prompt(second := editor.new_session(other.root), "Describe the blog")
    editor.close()
    sessions = open_editor(repo.root, ["builtin"]).request("session/list")["sessions"]
    assert {(entry["sessionId"], entry["cwd"], entry["title"]) for entry in sessions} == {
        (first, str(repo.root), "Hello"),
        (second, str(other.root), "Describe the blog"),
    }
