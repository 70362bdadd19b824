"""What the proxy knows of an agent: how to start it, and how it departs from plain ACP."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from afterword.config import Settings
from afterword.session.tool_use import ToolUse
from afterword_acp.agents.process import AgentProcess
from afterword_acp.jsonrpc import Message


class HookSession(Protocol):
    """Answers one session's hooks. A returned string is text for the model, and may be empty."""

    def handle_tool_use(self, use: ToolUse) -> str: ...

    def handle_compaction(self, subagent: str = "") -> None: ...

    def recall_opening(self) -> str: ...


HookSessionFinder = Callable[[str], HookSession | None]  # Takes the agent's id of the session.


@dataclass(frozen=True)
class Agent:
    name: str
    start: Callable[[Path, HookSessionFinder], AgentProcess]  # Takes the working directory.
    notice: str = ""  # A warning for the user, such as the reason for a fallback to the built-in agent.
    is_builtin: bool = False
    is_patched: bool = False  # Afterword added its own configuration to the agent's command line.
    command: Sequence[str] = ()  # Set only for a command that is run unchanged.
    remedy: str = ""  # What resolves `notice`, for an editor that has a button for it.


class ToolCallEnricher(Protocol):
    """Adds the ACP fields that an agent omits from one session's tool calls."""

    def begin_turn(self) -> None: ...

    def enrich_update(self, update: Message) -> list[Message]:
        """Returns the session updates to send in place of `update`."""

    def enrich_permission_request(self, tool_call: Message) -> Message:
        """Returns the `toolCall` to send in place of `tool_call`."""


class AgentProfile:
    """One agent's special handling. The defaults suit any agent that follows ACP."""

    has_erasable_log = False  # It keeps its own log of each session, from which unrecorded turns are erased.

    def find_launch_error(self, agent: Agent, settings: Settings) -> str:
        """Returns the reason to refuse `agent` because of how it was started, or an empty string."""
        return ""

    def translate_error(self, response: Message) -> Message:
        """Returns `response` to a set-up request or a prompt, or a copy whose error names the cause or remedy."""
        return response

    def prepare_prompt(self, blocks: list[Message], config_state: Message) -> list[Message]:
        """Returns the blocks to send in place of `blocks`. Raises RpcError if the agent cannot take them."""
        return blocks

    def create_tool_call_enricher(self, directory: Path) -> ToolCallEnricher | None:
        return None
