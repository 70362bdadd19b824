"""An undo does not revert what a terminal agent, or a conversation whose process was killed, may have written."""

import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from afterword.errors import UserError
from afterword.recall.model import Request
from afterword.session import fast_path
from afterword.session.short_lived import open_conversation
from afterword.session.tool_use import FileAccess, ToolUse
from afterword.workspace.undo.model import ToolCall

KILLED_TURN = """
import os, pathlib, time
from afterword import config, project
from afterword.workspace import identity
from afterword.workspace.undo.model import ToolCall
history = project.Project(identity.find_workspace(pathlib.Path.cwd()), config.load_settings()).undo_history
history.report_tool_call(history.begin_turn("killed", persistent=True), ToolCall(time.time(), 1e18, (), True))
os._exit(0)
"""


@pytest.fixture
def history(repo, user):
    repo.write("own.py", "old\n")
    repo.write("other.py", "old\n")
    repo.commit()
    return user.project.undo_history


@contextmanager
def run_command_turn(repo, history):
    checkpoint = history.begin_turn("editor", persistent=True)
    repo.write("own.py", "new\n")
    yield
    history.end_turn(checkpoint, [ToolCall(checkpoint.turn.started_at, time.time(), (), True)])


@pytest.fixture(params=["fast path", "pipeline", "unrecorded"])
def report_tool_use(request, repo, history, home):
    """Opens a terminal agent's turn, and returns the hook for its tool calls."""
    conversation = open_conversation("terminal", repo.root, "an agent", lambda notice: None)
    conversation.set_recording(request.param != "unrecorded")
    conversation.begin_turn(Request("Go on.")).confirm()
    conversation.wait_for_writes()

    def report(*accesses, command=""):
        use = ToolUse("call", str(repo.root), accesses, command)
        if request.param == "pipeline":
            conversation.handle_tool_use(use)
            conversation.wait_for_writes()
        else:
            assert fast_path.try_handle_tool_use(str(home), "terminal", use)

    return report


def test_undo_skips_a_file_that_a_terminal_agent_edited(repo, history, report_tool_use):
    with run_command_turn(repo, history):
        repo.write("other.py", "the terminal agent's\n")
        report_tool_use(FileAccess("other.py", is_edit=True))
    plan = history.undo("editor", None)
    assert (plan.restored_paths, plan.foreign_paths) == (["own.py"], ["other.py"])


def test_a_terminal_agents_command_conflicts_only_with_an_overlapping_turn(repo, history, report_tool_use):
    report_tool_use(command="make")
    with run_command_turn(repo, history):
        pass
    assert history.undo("editor", None).restored_paths == ["own.py"]
    with run_command_turn(repo, history):
        report_tool_use(command="make")
    with pytest.raises(UserError, match=r"another conversation's command may have changed own\.py"):
        history.undo("editor", None)


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_killed_conversations_command_conflicts_only_with_an_overlapping_turn(repo, history, is_resumed):
    with run_command_turn(repo, history):
        subprocess.run([sys.executable, "-c", KILLED_TURN], cwd=repo.root, check=True)
    if is_resumed:
        history.end_turn(history.begin_turn("killed", persistent=True), [])
    with pytest.raises(UserError, match=r"another conversation's command may have changed own\.py"):
        history.undo("editor", None)
    history.undo("editor", None, force=True)
    subprocess.run([sys.executable, "-c", KILLED_TURN], cwd=repo.root, check=True)
    with run_command_turn(repo, history):
        pass
    assert history.undo("editor", None).restored_paths == ["own.py"]
