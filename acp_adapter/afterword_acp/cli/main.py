"""The `afterword` command. A hook runs after every tool call, so it is dispatched before anything else is imported."""

import gc
import sys

HOOK_AGENTS = ("claude-code", "codex", "gemini", "opencode")


def main() -> None:
    gc.set_threshold(50_000, 2, 2)  # A query allocates many objects, which the default would rescan often.
    if len(sys.argv) == 3 and sys.argv[1] == "hook" and sys.argv[2] in HOOK_AGENTS:
        from afterword_acp.hooks.process import run_hook

        run_hook(sys.argv[2])
    gc.disable()  # The objects that imports create live until exit.
    from afterword_acp.cli.dispatch import run_command_line

    gc.freeze()
    gc.enable()
    run_command_line()
