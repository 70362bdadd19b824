"""Shell commands of the real Harness do not outlive it, whichever process dies."""

import shlex
import sys
from contextlib import suppress

import psutil
import pytest

from support.peers import find_descendants, is_running, wait_until
from support.real import build_harness_environment

# Starts one child in the shell's process group, one in its own group, and an orphan in its own session.
COMMAND_SCRIPT = """
import subprocess, sys, time
sleep = [sys.executable, "-c", "import time; time.sleep(120)"]
subprocess.Popen(sleep)
subprocess.Popen(sleep, process_group=0)
daemonize = f"import subprocess; subprocess.Popen({sleep}, start_new_session=True, env={{}})"
subprocess.run([sys.executable, "-c", daemonize])
open("started", "w").close()
time.sleep(120)
"""


@pytest.mark.parametrize("event", ["agent killed", "proxy killed", "editor disconnected"])
def test_shell_commands_are_killed_with_the_agent(repo, model, open_editor, tmp_path, event):
    repo.write("command.py", COMMAND_SCRIPT)
    environment = build_harness_environment(model, tmp_path / "dsh") | {"DSH_PERMISSION_MODE": "danger-full-access"}
    editor = open_editor(repo.root, env=environment)
    session, proxy = editor.new_session(), psutil.Process(editor.process.pid)
    (harness, *_) = find_descendants("deepseek-harness", proxy)
    model.enqueue(
        {"tool": "bash", "args": {"command": f"{shlex.quote(sys.executable)} command.py", "description": "Run"}}
    )
    editor.start_prompt(session, "Run the command.")
    wait_until((repo.root / "started").exists, 30)
    descendants = harness.parent().children(recursive=True)
    try:
        assert sum("import time; time.sleep(120)" in process.cmdline() for process in descendants) == 3
        {"agent killed": harness.kill, "proxy killed": proxy.kill, "editor disconnected": editor.close}[event]()
        wait_until(lambda: not any(map(is_running, descendants)), 20)
    finally:
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def test_a_program_that_cannot_be_executed_is_reported(repo, open_editor):
    (program := repo.root / "agent").write_bytes(b"\0 not a program")
    program.chmod(0o755)
    assert (
        "could not be started: Exec format error" in open_editor(repo.root, [program]).initialized["error"]["message"]
    )
