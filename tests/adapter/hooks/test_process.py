"""`afterword hook` as a process, with and without its agent's `afterword mcp`. The test is the agent."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

from afterword.config import get_data_directory
from afterword_acp import hook_status
from afterword_acp.hooks.process import find_data_directory
from afterword_acp.loopback.server import LoopbackServer
from support.stored_text import find_files_containing
from support.terminal_agents import AFTERWORD
from support.user import hold_write_lock

RULE, REASON = "prorate in billing/money.py must never round up", "finance insists"
KEY = "sk-ant-api03-" + "aB3dE5fG7h" * 5


def run_hook(payload, *python_options, **environment):
    """Returns the output and stderr."""
    process = subprocess.run(
        [sys.executable, *python_options, AFTERWORD, "hook", "claude-code"],
        input=payload if isinstance(payload, bytes) else json.dumps(payload).encode(),
        capture_output=True,
        env=os.environ | environment,
    )
    output = json.loads(process.stdout)
    assert process.returncode == 0 and output.keys() <= {"systemMessage", "hookSpecificOutput"}
    return output, process.stderr.decode()


class Session:
    def __init__(self, root, **environment):
        self._fields, self._environment = {"session_id": "session-1", "cwd": str(root)}, environment
        self.message, self.imported_modules = "", set()

    def send_event(self, name, **fields):
        """Returns the text for the model."""
        output, log = run_hook(self._fields | {"hook_event_name": name} | fields, "-Ximporttime", **self._environment)
        self.message = output.get("systemMessage", "")
        self.imported_modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")

    def send_prompt(self, prompt):
        return self.send_event("UserPromptSubmit", prompt=prompt)

    def send_read(self, path):
        return self.send_event("PostToolUse", tool_name="Read", tool_input={"file_path": path})


@contextmanager
def run_mcp_server(root, home):
    with subprocess.Popen([AFTERWORD, "mcp"], cwd=root, stdin=subprocess.PIPE) as server:
        while not any(file.read_text() for file in home.glob("endpoints/*")):
            assert server.poll() is None
            time.sleep(0.05)
        yield server


def list_turns(user):
    return [
        (turn.asked, turn.outcome, turn.changed) for turn in user.project.memory.episodes.get_session_turns("session-1")
    ]


def test_the_usual_tool_call_imports_no_slow_module(shop, user):
    user.remember(RULE, reason=REASON)
    session = Session(shop.root)
    session.send_prompt("Hello")

    assert not session.send_read("cart.py") and not session.message
    assert not session.imported_modules & {"typing", "dataclasses", "pathlib", "logging", "afterword.config"}
    assert REASON in session.send_read("billing/money.py") and "1 decision on `billing/money.py`" in session.message


def test_the_mcp_server_answers_while_it_runs_and_a_turn_survives_its_death(shop, user, home):
    user.remember(RULE, reason=REASON)
    session = Session(shop.root)
    with run_mcp_server(shop.root, home) as server:
        session.send_prompt("Hello")
        assert "sqlite3" not in session.imported_modules
        assert REASON in session.send_read("billing/money.py") and "sqlite3" not in session.imported_modules
        server.kill()

    assert not session.send_read("billing/money.py")
    shop.write("cart.py", "X = 1\n")
    session.send_event("PostToolUse", tool_name="Bash", tool_input={"command": "echo 'X = 1' > cart.py"})
    session.send_event("Stop", last_assistant_message="Done.")
    assert list_turns(user) == [("Hello", "done", ["cart.py"])]


def test_a_tool_call_is_handled_by_the_hook_if_the_server_drops_it(shop, user):
    user.remember(RULE, reason=REASON)
    with closing(LoopbackServer(lambda request: request["missing"])) as server:
        server.publish(str(os.getpid()))
        assert REASON in Session(shop.root).send_read("billing/money.py")


def test_recording_off_in_the_agents_environment_holds_although_the_server_records(shop, user, home):
    with run_mcp_server(shop.root, home):
        Session(shop.root, AFTERWORD_RECORD="0").send_prompt("Remember that the codename is kumquat")
    assert not list_turns(user) and not find_files_containing(home, "kumquat")


def test_recording_is_switched_for_one_conversation_by_a_phrase(shop, user, home):
    session = Session(shop.root)
    session.send_prompt("Off the record: kumquat")
    assert "Recording is off for this conversation" in session.message
    session.send_prompt("More about the kumquat")
    session.send_prompt("Back on the record. Why is the log off the record?")
    session.send_event("SessionEnd")

    assert list_turns(user) == [("Back on the record. Why is the log off the record?", "cancelled", [])]
    assert user.project.memory.is_recording and not find_files_containing(home, "kumquat")


def test_a_mentioned_file_gets_its_decision_with_the_prompt(shop, user):
    user.remember(RULE, reason=REASON)
    assert REASON in Session(shop.root).send_prompt("Tidy @billing/money.py#L1-2, and ask @nobody.")


def test_the_block_stays_below_the_length_at_which_claude_code_replaces_it(shop, user, configure):
    configure(prompt_budget=40_000)
    for number in range(40):
        user.remember(
            f"Rule {number} for prorate in billing/money.py: " + f"keep ledger{number} stable. " * 25, pin=number < 4
        )
    assert 1000 < len(Session(shop.root).send_prompt("Which rules apply to prorate in billing/money.py?")) <= 10_000


def test_a_large_cold_index_is_not_built(repo, user):
    for number in range(600):
        repo.write(f"module{number}.py", f"def function{number}():\n    pass\n")
    session = Session(repo.root)
    session.send_prompt("Where is function599 defined?")
    assert "Still indexing" in session.message and len(user.project.code.list_paths()) < 600


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff[", "not JSON"),
        (b"[]", "not a JSON object"),
        ({"hook_event_name": "Stop"}, "no `session_id`"),
        ({"hook_event_name": "Stop", "session_id": "s", "cwd": f"/missing/{KEY}"}, "is not a directory"),
    ],
)
def test_a_failure_is_shown_and_kept_for_doctor_and_the_agent_goes_on(payload, cause, home, configure):
    output, _ = run_hook(payload)
    _, error = hook_status.read_error(str(home), "claude-code")
    assert list(output) == ["systemMessage"] and cause in error and error in output["systemMessage"]
    assert KEY not in error


def test_a_locked_memory_costs_the_record_but_not_the_block(shop, user, home):
    user.remember(RULE, pin=True)
    session = Session(shop.root)
    with hold_write_lock(user.project.memory.file.path):
        assert RULE in session.send_prompt("Hello")
    assert "recorded" in session.message and "recorded" in hook_status.read_error(str(home), "claude-code")[1]


def test_a_hook_that_hangs_exits_at_its_timeout(home, configure):
    script = "from afterword_acp.hooks import process; process.TIMEOUT_SECONDS = 0.1; process.run_hook('codex')"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert "took over 0.1 s" in json.load(process.stdout)["systemMessage"] and process.wait() == 0
    assert "took over" in hook_status.read_error(str(home), "codex")[1]


@pytest.mark.parametrize("variables", [{}, {"XDG_DATA_HOME": "{}/data"}, {"AFTERWORD_HOME": "~/memory"}])
def test_the_hook_finds_the_same_data_directory_as_the_runtime(variables, desktop, monkeypatch):
    monkeypatch.delenv("AFTERWORD_HOME")
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(desktop))
    assert find_data_directory() == str(get_data_directory()) == find_data_directory()
