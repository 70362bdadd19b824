"""Selects the agent behind the proxy."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from afterword.project import ProjectRegistry
from afterword_acp.agents.base import Agent
from afterword_acp.agents.harness.launch import NO_KEY_ERROR, create_harness_agent, is_harness_command
from afterword_acp.agents.process import AgentSubprocess, AgentThread
from afterword_acp.builtin_agent import NAME


def select_agent(command: Sequence[str], projects: ProjectRegistry) -> Agent:
    """Returns `command`, else the `agent` setting, else Harness if it is usable, else the built-in agent."""
    command = list(command or projects.settings.agent)
    if command == ["builtin"]:
        return create_builtin_agent(projects)
    if command and command != ["harness"] and not is_harness_command(command):
        return Agent(
            Path(command[0]).stem, lambda directory, _: AgentSubprocess(command, {}, directory), command=command
        )
    harness = create_harness_agent([] if command == ["harness"] else command, projects.settings)
    if command or not harness.notice:
        return harness
    notice = "" if projects.settings.model_url else f"Answering from the index and memory alone. {harness.notice}"
    remedy = "set_key" if harness.notice == NO_KEY_ERROR else "install"
    return replace(create_builtin_agent(projects, notice), remedy=remedy)


def create_builtin_agent(projects: ProjectRegistry, notice: str = "", *, shared_only: bool = False) -> Agent:
    def start_thread(*_: object) -> AgentThread:
        from afterword_acp.builtin_agent.server import BuiltInAgent

        return AgentThread(lambda requests, writer: BuiltInAgent(projects, writer, shared_only).serve(requests))

    return Agent(NAME, start_thread, notice, is_builtin=True)
