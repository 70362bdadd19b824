"""The real Harness as a client of `afterword serve`, alone and behind the proxy."""

import os
import subprocess
from contextlib import closing

import pytest
from deepseek_harness_runtime import bundled_runtime_path

from afterword.text import block
from support.gateway import RULE, SYMPTOM, TOKEN, GatewayProcess, list_recorded_turns
from support.peers import wait_until
from support.real import build_harness_environment


@pytest.fixture
def server(repo, configure, model):
    repo.write("money.py", "def prorate(total, days):\n    return total * days // 30\n")
    repo.commit()
    with closing(GatewayProcess(repo.root, model.url)) as process:
        yield process


def test_the_real_harness_gets_memory_and_only_the_users_text_are_recorded(server, model, repo, user, tmp_path):
    user.remember(RULE)
    repo.write("AGENTS.md", "Be brief.\n")
    environment = build_harness_environment(server, tmp_path / "dsh") | {"DEEPSEEK_API_KEY": TOKEN}
    model.enqueue({"tool": "read", "args": {"file_path": "money.py"}}, "Down.")
    command = [bundled_runtime_path(), "--profile", "headless", SYMPTOM]

    completed = subprocess.run(command, cwd=repo.root, env=os.environ | environment, capture_output=True, text=True)

    assert completed.stdout.strip() == "Down.", completed.stderr
    first, second = (request["messages"][0] for request in model.requests)
    assert RULE in first["content"][0]["text"] and first == second
    assert list_recorded_turns(user) == [[(SYMPTOM, "Down.", "done")]]


def test_a_prompt_from_our_proxy_is_neither_injected_nor_recorded_again(
    server, model, repo, user, open_editor, tmp_path
):
    editor = open_editor(
        repo.root, env=build_harness_environment(server, tmp_path / "dsh") | {"DEEPSEEK_API_KEY": TOKEN}
    )
    session = editor.new_session()
    link = {"type": "resource_link", "name": "outside", "uri": (tmp_path / "outside").as_uri()}
    editor.request("session/prompt", sessionId=session, prompt=[link, {"type": "text", "text": "Hi"}, link])
    assert block.OPEN_TAG not in model.newest_user_text
    user.remember(RULE)
    editor.prompt(session, SYMPTOM)
    assert model.newest_user_text.count(block.OPEN_TAG) == 1
    model.enqueue({"tool": "subagent", "args": {"description": "Look", "prompt": "Find how refunds round."}})
    editor.prompt(session, "Delegate")
    wait_until(lambda: [sent for sent in model.requests if "delegated subagent" in str(sent["messages"][0])])
    editor.close()

    assert [[turn[0] for turn in turns] for turns in list_recorded_turns(user)] == [["Hi", SYMPTOM, "Delegate"]]
    assert server.get_metric("afterword_layer_calls_total", layer="total") == 0
