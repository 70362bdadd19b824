"""`/record off` on the paths that leave the proxy: forks and MCP on stdio."""

import json
import subprocess

import pytest

from support.peers import ScriptedAgent
from support.stored_text import find_files_containing
from support.user import User

RULE = "Refunds for Quokkasoft round down to whole cents."


@pytest.mark.parametrize("switch", ["off", "on"])
def test_a_fork_inherits_the_switch(repo, open_editor, agent, home, switch):
    agent.handlers["session/fork"] = lambda _: {"sessionId": "fork"}
    editor = open_editor(repo.root, agent.command)
    editor.prompt(parent := editor.new_session(), f"/record {switch}")
    editor.request("session/fork", sessionId=parent, cwd=str(repo.root), mcpServers=[])
    editor.prompt("fork", RULE)
    assert bool(find_files_containing(home, "quokkasoft")) == (switch == "on")


def test_an_answer_is_not_stored_if_recording_was_turned_off_during_its_turn(user, home):
    user.run_turn(user.open_conversation(), "Which customer?", "Quokkasoft.", during=lambda: user.run("record", "off"))
    assert find_files_containing(home, "quokkasoft") == []


def test_tools_on_stdio_obey_their_own_conversations_switch(repo, open_editor):
    agent = ScriptedAgent()
    editor = open_editor(repo.root, agent.command)
    editor.prompt(editor.new_session(), "/record off")
    editor.new_session()

    def call_remember(index):
        (server,) = agent.get_messages("session/new")[index]["params"]["mcpServers"]
        params = {"name": "remember", "arguments": {"notes": [{"text": f"{RULE} ({index})"}]}}
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        environment = {each["name"]: each["value"] for each in server["env"]}
        command = [server["command"], *server["args"]]
        return json.loads(subprocess.check_output(command, input=request, text=True, env=environment))

    assert "recording off" in call_remember(0)["result"]["content"][0]["text"]
    assert not call_remember(1)["result"]["isError"]
    assert [note["text"] for note in User(repo.root).run("memory list").data] == [f"{RULE} (1)"]
    editor.close()
    assert "did not accept" in call_remember(1)["error"]["message"]
