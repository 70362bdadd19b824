"""The client through which `ask` and the bots talk to a proxy in their own process."""

import sys
import traceback
from contextlib import closing

import psutil
import pytest

from afterword import config
from afterword.errors import UserError
from afterword.project import ProjectRegistry
from afterword_acp import agent_selection
from afterword_acp.client import AcpClient
from afterword_acp.mcp.mount import LoopbackMcpServer
from afterword_acp.proxy.agent_connection import AgentConnection
from support.peers import wait_until


@pytest.fixture
def connect(repo, agent, configure):
    with closing(ProjectRegistry(config.load_settings())) as projects:
        scripted = agent_selection.select_agent(list(map(str, agent.command)), projects)
        yield lambda on_update=print: AcpClient(projects, scripted, repo.root, on_update, lambda _: None)


def test_closed_clients_leave_no_handles_and_refuse_requests(connect):
    process = psutil.Process()
    count_handles = getattr(process, "num_fds", None) or process.num_handles
    before, clients = count_handles(), []
    for _ in range(8):
        clients.append(connect())
        clients[-1].close()
    wait_until(lambda: count_handles() < before + 8, 20)
    with pytest.raises(UserError, match="was closed"):
        clients[0].create_session()


def test_a_request_fails_instead_of_hanging_once_updates_cannot_be_shown(connect):
    def fail_update(*_):
        raise BrokenPipeError

    with closing(connect(fail_update)) as client:
        session = client.create_session()
        for _ in range(2):
            with pytest.raises(BrokenPipeError):
                client.send_request("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "hello"}])


def test_a_closed_tool_server_stops_serving():
    def count_server_threads():
        stacks = map(traceback.extract_stack, sys._current_frames().values())
        return sum(any(frame.filename.endswith("mount.py") for frame in stack) for stack in stacks)

    before = count_server_threads()
    mount = LoopbackMcpServer()
    wait_until(lambda: count_server_threads() > before)
    mount.close()
    wait_until(lambda: count_server_threads() <= before, 20)


def test_a_closed_connection_starts_no_agent(repo, agent, configure):
    with closing(ProjectRegistry(config.load_settings())) as projects:
        connection = AgentConnection(
            agent_selection.select_agent(list(map(str, agent.command)), projects), repo.root, print, print
        )
        connection.close()
        with pytest.raises(UserError, match="was closed"):
            connection.start()
