"""An agent without hooks gets the decisions on the files that it opened with its next prompt."""

import pytest

RULE = "`refund` rounds down, as the auditors require."


@pytest.mark.parametrize(
    "call",
    [
        {"kind": "read", "locations": [{"path": "pay.py"}]},
        {"kind": "edit", "content": [{"type": "diff", "path": "pay.py", "oldText": "a", "newText": "b"}]},
        {"kind": "execute", "rawInput": {"command": ["bash", "-lc", "cat pay.py"]}},
    ],
)
def test_an_opened_files_decisions_come_once_with_the_next_prompt(repo, user, agent, open_editor, call):
    repo.write("pay.py", "def refund(cents): ...\n")
    repo.commit()

    def open_file(request):
        session_id = request["params"]["sessionId"]
        agent.send_update(session_id, sessionUpdate="tool_call", toolCallId="1", **call)
        agent.send_update(session_id, sessionUpdate="tool_call_update", toolCallId="1", status="completed")
        return agent.send_answer(request)

    agent.handlers["session/prompt"] = open_file
    editor = open_editor(repo.root, agent.command)
    editor.prompt(session := editor.new_session(), "Go ahead.")
    user.remember(RULE)
    editor.prompt(session, "Thanks.")
    assert agent.injected.count(f"> {RULE}") == agent.prompt.count("<afterword-context>") == 1
    if call["kind"] != "edit":  # Recall itself finds a note on an edited file, and gives its own reason.
        assert "the agent read pay.py, and it is about refund" in editor.prompt(session, "/why")
    editor.prompt(session, "Thanks again.")
    assert RULE not in agent.prompt
