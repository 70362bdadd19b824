"""ACP terminal authentication. The editor reruns its configured command, which is ours, with a method's `args`."""

import signal
import subprocess
from collections.abc import Sequence

from afterword.errors import UserError
from afterword_acp.agents.process import build_agent_environment, resolve_command
from afterword_acp.jsonrpc import Message

# Precedes the method's `args`, so that they can be told from the agent's command after `--`.
SEPARATOR = "--afterword-terminal-auth"


def rewrite_methods(methods: list[Message]) -> list[Message]:
    return [
        method | {"args": [SEPARATOR, *(method.get("args") or [])]} if method.get("type") == "terminal" else method
        for method in methods
    ]


def run_login(agent_command: Sequence[str], method_args: list[str]) -> int:
    """Runs the agent on the user's terminal, and returns its exit status."""
    if not agent_command:
        raise UserError("The configured agent has no terminal sign-in.")
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C also reaches the agent, which decides whether to exit.
    status = subprocess.call([*resolve_command(agent_command), *method_args], env=build_agent_environment())
    return status if status >= 0 else 128 - status
