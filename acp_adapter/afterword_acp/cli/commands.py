"""The table of subcommands."""

from afterword_acp import arguments

# Commands that are not operations. Each module has `main(parser, argv) -> int`.
SUBCOMMANDS = {
    "ask": ("afterword_acp.ask.command", "Ask one question, from the terminal."),
    "acp": ("afterword_acp.cli.acp", "Run the proxy on stdio, for an editor."),
    "lsp": ("afterword_acp.lsp.server", "Receive an editor's file events, and show decisions in the code."),
    "mcp": ("afterword_acp.mcp.stdio", "Serve the index and memory as MCP tools on stdio."),
    "serve": ("afterword_acp.http.server", "Add memory to a model's HTTP API, for clients without ACP."),
    "setup": ("afterword_acp.setup.command", "Add Afterword to your editors or to a terminal agent, or remove it."),
    "hook": ("afterword_acp.cli.hook", "Handle one event from an agent's hooks. `setup` installs these calls."),
    "jetbrains": ("afterword_jetbrains.run", "Run one of the External Tools, for a JetBrains IDE."),
    "completion": ("afterword_acp.cli.completion", "Print the Tab completion script for bash, zsh or fish."),
    "bot": ("afterword_acp.chat.main", "Answer the team in Feishu or WeCom."),
    "doctor": ("afterword_acp.cli.doctor", "Check the set-up, and give the remedy for each fault."),
}
CONVERSATION_ONLY_OPERATIONS = ("undo", "redo")


def get_commands(group: str) -> dict[str, str]:
    subcommands = {} if group else {name: summary for name, (_, summary) in SUBCOMMANDS.items()}
    operations = arguments.get_summaries(group)
    return subcommands | {
        name: summary for name, summary in operations.items() if group or name not in CONVERSATION_ONLY_OPERATIONS
    }
