"""The main scenario: a rule agreed in one process reaches the model in the next, with the current signature."""

import os
import shlex
import subprocess

import pytest

from support.peers import AFTERWORD
from support.real import build_harness_environment, build_home_environment, build_opencode_environment, find_program

RULE = (
    "Finance insists that refunds round down to whole cents, never up. The customer must not get more than they paid."
)
SYMPTOM = "A customer was refunded a cent more than they paid. Why?"
OLD, NEW = "def prorate(total, days):", "def prorate(total: int, days: int, period: int = 30) -> int:"
CURRENT = "def prorate(total: int, days: int, period: int = 31) -> int"


@pytest.fixture
def shop(repo):
    repo.write("billing/money.py", f"{OLD}\n    return round(total * days / 30)\n\n\ndef tax(total):\n    return 0\n")
    repo.write("shipping.py", "def label(order):\n    return str(order)\n")
    repo.commit("Start the shop")
    return repo


def enqueue_edit(model, shop, path_key="file_path", old_key="old_string", new_key="new_string"):
    file = {path_key: str(shop.root / "billing/money.py")}
    edit = {"tool": "edit", "args": {**file, old_key: OLD, new_key: NEW}}
    model.enqueue({"tool": "read", "args": file}, edit, "Agreed: it now floors.")


def change_signature(shop):
    file = shop.root / "billing/money.py"
    assert NEW in file.read_text()
    file.write_text("import math\n\n\n" + file.read_text().replace("= 30", "= 31"))


def assert_rule_and_signature_injected(model):
    sent = model.newest_user_text
    assert RULE in sent
    assert f"billing/money.py:4 {CURRENT}" in sent
    assert "prorate in billing/money.py has changed since" in sent
    assert sent.count(SYMPTOM) == 1


def test_with_the_real_harness(shop, model, open_editor, tmp_path):
    environment = build_harness_environment(model, tmp_path / "dsh")
    first = open_editor(shop.root, env=environment)
    enqueue_edit(model, shop)
    first.prompt(first.new_session(), RULE)
    assert first.close() == 0
    change_signature(shop)

    second = open_editor(shop.root, env=environment)
    session = second.new_session()
    second.prompt(session, SYMPTOM)

    assert_rule_and_signature_injected(model)
    assert [line for line in second.get_notices(session) if "Recalled 1 memory" in line and "`Finance insists" in line]
    assert not {"dsh_session_log", "dsh_plugin_packages"} & {name for sent in model.requests for name in sent}


def test_with_acpx_as_the_client(shop, model, configure, tmp_path):
    environment = (
        os.environ | build_harness_environment(model, tmp_path / "dsh") | build_home_environment(tmp_path / "acpx")
    )

    def run_acpx(prompt):
        command = [
            find_program("acpx"),
            "--agent",
            shlex.join([*AFTERWORD, "acp"]),
            "--cwd",
            shop.root,
            "--approve-all",
        ]
        process = subprocess.run(
            [*command, "exec", prompt], env=environment, capture_output=True, text=True, timeout=120
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    enqueue_edit(model, shop)
    assert "it now floors" in run_acpx(RULE)
    change_signature(shop)
    assert "Afterword: Recalled" in run_acpx(SYMPTOM)
    assert_rule_and_signature_injected(model)


def test_with_opencode_as_the_agent(shop, model, open_editor, tmp_path):
    environment, agent = build_opencode_environment(model, tmp_path / "opencode"), [find_program("opencode"), "acp"]
    first = open_editor(shop.root, agent, env=environment)
    first.auto_answer_permissions("allow_once")
    enqueue_edit(model, shop, "filePath", "oldString", "newString")
    first_session = first.new_session()
    first.prompt(first_session, RULE)
    first.close()
    change_signature(shop)

    second = open_editor(shop.root, agent, env=environment)
    session = second.new_session()
    second.prompt(session, SYMPTOM)
    assert_rule_and_signature_injected(model)
    assert "afterword_recall" in {tool["function"]["name"] for tool in model.requests[-1]["tools"]}

    # opencode replays a conversation itself, with our block as part of the user's message.
    second.request("session/load", sessionId=session, cwd=str(shop.root), mcpServers=[])
    assert [update["content"]["text"] for update in second.get_updates(session, "user_message_chunk")] == [SYMPTOM]
