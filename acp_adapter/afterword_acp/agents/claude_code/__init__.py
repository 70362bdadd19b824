"""Claude Code: its hooks, and the updates of its ACP adapter."""
