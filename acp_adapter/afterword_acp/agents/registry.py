"""Selects a profile by the name that an agent reports, since a wrapper script can hide the program."""

from afterword_acp.agents.base import AgentProfile
from afterword_acp.agents.harness.profile import HarnessProfile
from afterword_acp.jsonrpc import Message, as_object

_PROFILES = {"deepseek-harness": HarnessProfile()}  # Keyed by a substring of `agentInfo.name`.


def find_profile(initialize_result: Message) -> AgentProfile:
    name = str(as_object(initialize_result.get("agentInfo")).get("name"))
    return next((profile for substring, profile in _PROFILES.items() if substring in name), AgentProfile())
