"""Parts of ACP that the proxy must translate: sign-in, session lists, titles, modes and options."""

import json
import sys
from contextlib import closing
from pathlib import Path

import pytest

from afterword.text import block
from afterword_acp.agents.harness.tool_calls import HarnessToolCallEnricher
from support.peers import ScriptedAgent, run_afterword, wait_until

LOGIN_AGENT = """
import json, os, sys
if sys.argv[2:]:
    print(json.dumps([sys.argv[1:], os.environ.get("HARNESS_API_KEY")]))
    sys.exit(7)
methods = [{"id": "t", "name": "T", "type": "terminal", "args": ["--cli", "login"]}, {"id": "k", "name": "K"}]
result = {"protocolVersion": 1, "authMethods": methods}
print(json.dumps({"id": json.loads(input())["id"], "result": result}), flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("is_configured", [True, False])
def test_terminal_sign_in_runs_the_agent_and_returns_its_status(
    repo, open_editor, configure, monkeypatch, is_configured
):
    monkeypatch.setenv("HARNESS_API_KEY", "pat.x")
    command = [sys.executable, "-c", LOGIN_AGENT, "acp"]
    configure(agent=command if is_configured else [])
    terminal, other = open_editor(repo.root, [] if is_configured else command).initialized["result"]["authMethods"]
    assert other == {"id": "k", "name": "K"}
    login = run_afterword(
        repo.root, "acp", *([] if is_configured else ["--", *command]), *terminal["args"], check=False
    )
    assert (login.returncode, json.loads(login.stdout)) == (7, [["acp", "--cli", "login"], None])


def test_a_missing_lsp_socket_is_reported(repo, configure):
    result = run_afterword(repo.root, "acp", "--lsp", "missing.sock", "--", "builtin", check=False)
    assert result.returncode == 1
    assert "cannot connect to --lsp missing.sock" in result.stderr


def test_continue_uses_load_when_resume_is_not_offered(repo, configure):
    with closing(ScriptedAgent(loadSession=True)) as agent:
        configure(agent=list(map(str, agent.command)))

        def replay_session(request):
            content = {"type": "text", "text": "An earlier answer."}
            agent.send_update(request["params"]["sessionId"], sessionUpdate="agent_message_chunk", content=content)
            return {}

        agent.handlers["session/load"] = replay_session
        assert "session/list" in run_afterword(repo.root, "ask", "--continue", "Go on", check=False).stderr
        run_afterword(repo.root, "ask", "Hello")
        assert run_afterword(repo.root, "ask", "--continue", "Go on").stdout.strip() == "Done."
        first, second = (prompt["params"]["sessionId"] for prompt in agent.get_messages("session/prompt"))
        assert first == second
        assert not agent.get_messages("session/list") + agent.get_messages("session/resume")


def test_continue_names_the_missing_capabilities(repo, agent, configure):
    configure(agent=list(map(str, agent.command)))
    run_afterword(repo.root, "ask", "Hello")
    result = run_afterword(repo.root, "ask", "--continue", "Go on", check=False)
    assert "supports neither session/resume nor session/load" in result.stderr


def serve_pages(agent, *pages):
    def list_sessions(request):
        index = int(request["params"].get("cursor", 0))
        return {"sessions": pages[index]} | ({"nextCursor": str(index + 1)} if pages[index + 1 :] else {})

    agent.handlers["session/list"] = list_sessions


def test_continue_finds_the_newest_session_on_a_later_page(repo, configure):
    with closing(ScriptedAgent(sessionCapabilities={"resume": {}, "list": {}})) as agent:
        configure(agent=list(map(str, agent.command)))
        years = ("2025", "2026", "2024")
        serve_pages(agent, *([{"sessionId": year, "cwd": str(repo.root), "updatedAt": year}] for year in years))
        run_afterword(repo.root, "ask", "--continue", "Go on")
        assert agent.get_messages("session/prompt")[0]["params"]["sessionId"] == "2026"

        serve_pages(agent, [{"sessionId": "unrelated", "cwd": str(repo.root)}])
        result = run_afterword(repo.root, "ask", "--continue", "Go on", check=False)
        assert "does not have the last `ask`'s conversation" in result.stderr
        assert len(agent.get_messages("session/prompt")) == 1


def test_an_open_session_is_listed_once_and_not_as_archived(repo, agent, open_editor):
    editor = open_editor(repo.root, agent.command)
    session = editor.new_session()
    serve_pages(agent, *([{"sessionId": name, "cwd": str(repo.root)}] for name in ("a", "b", session)))

    def list_ids(**params):
        return [entry["sessionId"] for entry in editor.request("session/list", **params)["sessions"]]

    assert [*list_ids(), *list_ids(cursor="1"), *list_ids(cursor="2")] == ["a", session, "b"]
    assert [*list_ids(archived=True), *list_ids(archived=True, cursor="1")] == ["a", "b"]
    assert list_ids(archived=True, cursor="2") == [session]


@pytest.mark.parametrize("title_length", [30, 1000])
def test_the_injected_block_is_not_shown_as_a_title(repo, agent, open_editor, title_length):
    editor, prompt = open_editor(repo.root, agent.command), "When do tickets expire?"
    session = editor.new_session()
    editor.prompt(session, prompt)
    title = (block.wrap_block("Tickets expire after 90 minutes.") + prompt)[:title_length]
    agent.send_update(session, sessionUpdate="session_info_update", title=title, updatedAt="2026-01-01T00:00:00Z")
    serve_pages(agent, [{"sessionId": session, "cwd": str(repo.root), "title": title}])
    assert editor.request("session/list")["sessions"][0]["title"] == prompt
    updates = wait_until(lambda: editor.get_updates(session, "session_info_update")[1:])
    assert (updates[0].get("title", prompt), updates[0]["updatedAt"]) == (prompt, "2026-01-01T00:00:00Z")


@pytest.mark.parametrize("accepts_mode", [True, False])
def test_a_restart_restores_the_mode_that_the_agent_last_reported(repo, open_editor, accepts_mode):
    with closing(ScriptedAgent(sessionCapabilities={"resume": {}})) as agent:
        state = {"modes": {"currentModeId": "default", "availableModes": []}}
        agent.handlers |= {"session/new": lambda _: state | {"sessionId": "s"}, "session/resume": lambda _: state}
        agent.handlers["session/set_mode"] = lambda _: {}
        editor = open_editor(repo.root, agent.command)
        editor.request("session/set_mode", sessionId=editor.new_session(), modeId="bypass")
        agent.send_update("s", sessionUpdate="current_mode_update", currentModeId="plan")
        if not accepts_mode:
            error = {"code": -32602, "message": "Unknown mode"}
            agent.handlers["session/set_mode"] = lambda request: agent.send(id=request["id"], error=error)
        pending = editor.start_request("_acme/slow")
        wait_until(lambda: agent.get_messages("_acme/slow"))
        agent.disconnect()
        pending()
        editor.prompt("s", "Hello")
        assert [request["params"]["modeId"] for request in agent.get_messages("session/set_mode")] == ["bypass", "plan"]
        shown_mode = editor.get_updates("s", "current_mode_update")[-1]["currentModeId"]
        assert shown_mode == ("plan" if accepts_mode else "default")


def test_a_web_search_title_shows_its_queries():
    call = {"sessionUpdate": "tool_call", "toolCallId": "1", "title": "web_search"}
    (completed,) = HarnessToolCallEnricher(Path("/")).enrich_update(
        call | {"rawInput": {"queries": ["sqlite wal", "fts5 rank"]}}
    )
    assert completed["title"] == "Search the web for sqlite wal; fts5 rank"
