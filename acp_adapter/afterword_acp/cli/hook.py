"""The parser of `afterword hook`. A terminal agent's hook normally bypasses it: see `cli.main`."""

import argparse

from afterword.config import get_data_directory
from afterword_acp.agents.hook_registry import TRANSLATORS
from afterword_acp.hooks.process import get_agent_key, run_hook
from afterword_acp.hooks.unrecorded import set_turn_marker


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("agent", choices=[*TRANSLATORS, "harness"], help="the agent whose events are on stdin, as JSON")
    if (agent := parser.parse_args(argv).agent) != "harness":
        run_hook(agent)
    from afterword_acp.agents.harness.hook_server import serve_stdio

    def mark_unrecorded(session_id: str, is_unrecorded: bool) -> None:
        set_turn_marker(str(get_data_directory()), get_agent_key(), session_id, is_present=is_unrecorded)

    return serve_stdio(mark_unrecorded)
