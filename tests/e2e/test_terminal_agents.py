"""The real Claude Code, Codex, Gemini CLI and opencode, after `afterword setup`. Asserts on the model's requests."""

import json
import os
import sqlite3
import time
from contextlib import closing, suppress

import psutil
import pytest

from support.stored_text import find_files_containing
from support.terminal_agents import ClaudeCode, Codex, Gemini, Opencode

pytestmark = pytest.mark.timeout(600)

OPENING_RULE = "Write commit messages in the imperative"
DECISION = "REASON_PHRASE in status.py must never change"
REASON = "a partner matches on it"  # Unlike DECISION, it is not part of the note's title.
DELIVERY = "Decisions about the code that you opened"


@pytest.fixture
def workspace(shop, user):
    shop.write("status.py", 'REASON_PHRASE = "Unprocessable Entity"\nRETRY_COUNT = 3\n')
    shop.commit("Add a constant")
    user.remember(OPENING_RULE, pin=True)
    return shop


class McpServerStart:
    """Delays a step of the model: an agent may send its first request before its MCP servers have started."""

    def __init__(self, home):
        self._directory, self._old_files = home / "endpoints", set(home.glob("endpoints/*"))

    def wait(self, timeout):
        deadline = time.monotonic() + timeout
        while not set(self._directory.glob("*")) - self._old_files and time.monotonic() < deadline:
            time.sleep(0.05)


def list_turns(user):
    with closing(sqlite3.connect(user.project.memory.file.path)) as memory:
        rows = memory.execute("SELECT asked, answered, outcome, changed FROM turns ORDER BY at").fetchall()
    return [(prompt, answer, outcome, json.loads(changed)) for prompt, answer, outcome, changed in rows]


def list_hook_findings(agent):
    findings = json.loads(agent.run_afterword("doctor", "--json", check=False))
    return [each["text"] for each in findings if each["subject"] == "hooks" and each["text"].startswith(agent.title)]


def count_deliveries(request):
    """The mid-turn blocks of `request` that have the decision."""
    return sum(DECISION in text.partition("afterword-context")[0] for text in request.split(DELIVERY)[1:])


def list_leftover_processes(home):
    """The processes that the test has started, directly or not, and that are still running after a grace period."""
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("AFTERWORD_HOME") == str(home):
                processes.append(process)
    return [process.cmdline() for process in psutil.wait_procs(processes, 20)[1] if process.status() != "zombie"]


@pytest.mark.parametrize("agent_class", [ClaudeCode, Codex, Gemini, Opencode], ids=lambda each: each.name)
def test_one_command_gives_the_agent_all_that_the_proxy_gives(agent_class, workspace, user, model, home, tmp_path):
    agent = agent_class(model, tmp_path / "Zoë's home", workspace.root)
    read_status, read_cart = agent.build_read_step("status.py"), agent.build_read_step("cart.py")

    # A conversation from before set-up is imported from the agent's own transcript.
    edit = agent.build_edit_step("billing/money.py", "    return 0", "    return 1")
    agent.run_turn("Make the tax one", agent.build_read_step("billing/money.py"), edit, "It is one.")
    workspace.commit("Change the tax")
    assert f"afterword setup {agent.name} --import" in agent.run_afterword("setup", agent.name)
    assert not workspace.git("status", "--porcelain", "--ignored") and not list_turns(user)
    assert "turns added: 1" in agent.run_afterword("setup", agent.name, "--import")
    turns = [("Make the tax one", "It is one.", "done", ["billing/money.py"])]
    assert list_turns(user) == turns
    assert "no hook has fired yet" in list_hook_findings(agent)[0]
    agent.trust_hooks()

    # The opening rules and recall come with the prompt, and a decision with the first read of its file.
    user.remember(DECISION, reason=REASON)
    prompt, edit = (
        "Does prorate need more attempts?",
        agent.build_edit_step("status.py", "RETRY_COUNT = 3", "RETRY_COUNT = 5"),
    )
    requests = agent.run_turn(prompt, read_cart, read_status, read_status, edit, "Yes, five.")
    assert requests[0].count(OPENING_RULE) == 1 and "billing/money.py:1 " in requests[0]
    assert list(map(count_deliveries, requests)) == [0, 0, 1, 1, 1] and requests[-1].count(DELIVERY) == 1
    turns.append((prompt, "Yes, five.", "done", ["status.py"]))
    workspace.commit("Retry more")
    assert list_turns(user) == turns

    # The resumed conversation gets nothing twice, until compaction has removed it.
    prompt = "Remember that refunds round down to whole cents"
    if agent.compaction_token_count:
        overflow = read_cart | {"input_tokens": agent.compaction_token_count}
        requests = agent.run_turn(prompt, read_status, overflow, read_status, "Noted.", resume=True)
    else:
        requests = agent.run_turn(prompt, read_status, "Noted.", resume=True)
        agent.run_turn("/compact", resume=True)
        requests += agent.run_turn("Look again", read_status, "Seen.", resume=True)
    assert requests[0].count(OPENING_RULE) == 1 and list(map(count_deliveries, requests[:2])) == [1, 1]
    assert "Yes, five." not in requests[-1] and requests[-1].count(REASON) == 1
    if agent_class in (ClaudeCode, Codex):  # The others get the opening rules again with the next prompt.
        assert requests[-1].count(OPENING_RULE) == 1
    turns += [(prompt, "Noted.", "done", []), *[("Look again", "Seen.", "done", [])] * (agent_class is ClaudeCode)]
    assert list_turns(user) == turns
    assert "efunds round down to whole cents" in user.run("memory list").text

    # Off the record, the agent still gets decisions, but neither the turn nor a note of the agent's is saved.
    remember = agent.build_mcp_step("remember", notes=[{"text": "The codename is kumquat"}])
    agent.require_mcp_server()
    read_status["wait"] = McpServerStart(home)
    requests = agent.run_turn("Off the record: the codename is kumquat", read_status, remember, "Understood.")
    assert requests[1].count(REASON) == 1 and "turned recording off" in requests[2]
    report = json.loads(agent.run_afterword("memory", "import", agent.name, "--json", check=False))
    assert not report["counts"] and ["record off" in cause for cause in report["skipped"]] == [True]
    assert list_turns(user) == turns and not find_files_containing(home, "kumquat")

    [finding] = list_hook_findings(agent)
    assert "a hook last fired at" in finding
    assert not list_leftover_processes(home)


def test_codex_runs_no_hook_until_it_is_trusted_and_then_gets_a_decision_from_claude_code(workspace, model, tmp_path):
    claude, codex = (each(model, tmp_path / "home", workspace.root) for each in (ClaudeCode, Codex))
    for agent in claude, codex:
        agent.run_afterword("setup", agent.name)
    claude.run_turn(f"Remember that {DECISION}", "Noted.")

    assert "afterword-context" not in codex.run_turn("Hello", codex.build_read_step("status.py"), "Hello.")[-1]
    codex.trust_hooks()
    requests = codex.run_turn("Hello", codex.build_read_step("status.py"), "Hello.")
    assert list(map(count_deliveries, requests)) == [0, 1]


@pytest.mark.parametrize("agent_class", [ClaudeCode, Opencode], ids=lambda each: each.name)
def test_a_subagent_gets_a_decision_that_its_parent_has(agent_class, workspace, user, model, tmp_path):
    agent = agent_class(model, tmp_path / "home", workspace.root)
    agent.run_afterword("setup", agent.name)
    user.remember(DECISION)
    read = agent.build_read_step("status.py")

    requests = agent.run_turn("Delegate it", read, agent.build_subagent_step("Inspect it"), read, "Inspected.", "Done.")

    assert list(map(count_deliveries, requests)) == [0, 1, 0, 1, 1]
    assert list_turns(user) == [("Delegate it", "Done.", "done", [])]


def test_a_fork_of_an_unrecorded_conversation_is_not_recorded(workspace, user, model, tmp_path):
    for agent in (each(model, tmp_path / "home", workspace.root) for each in (ClaudeCode, Codex, Opencode)):
        agent.run_afterword("setup", agent.name)
        agent.trust_hooks()
        agent.run_turn("Off the record, hello", "Hello.")
        assert "Off the record, hello" in agent.run_turn("Say it again", "Hello.", fork=True)[0]
        assert not list_turns(user), agent.name


@pytest.mark.parametrize("agent_class", [ClaudeCode, Codex, Gemini, Opencode])
def test_behind_the_proxy_each_item_is_given_once_and_each_turn_is_recorded_once(
    agent_class, workspace, user, model, configure, tmp_path
):
    configure(agent=agent_class.acp_command)
    agent = agent_class(model, tmp_path / "home", workspace.root)
    agent.run_afterword("setup", agent.name)
    agent.trust_hooks()
    user.remember(DECISION)
    model.enqueue(agent.build_read_step("status.py"), "It rounds.")

    agent.run_afterword("ask", "Explain how prorate rounds")

    turns = [("Explain how prorate rounds", "It rounds.", "done", [])]
    if agent_class is Gemini:  # As an ACP agent it fires no tool hook, so the decision comes with the next prompt.
        model.enqueue("Yes.")
        agent.run_afterword("ask", "--continue", "Are you sure")
        turns.append(("Are you sure", "Yes.", "done", []))

    request = json.dumps(model.requests[-1])
    assert request.count(OPENING_RULE) == 1 and count_deliveries(request) == 1
    assert not json.loads(agent.run_afterword("memory", "import", agent.name, "--json"))["counts"]
    assert list_turns(user) == turns
