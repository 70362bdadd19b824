"""DeepSeek Harness: its launch command, its ACP profile and its HTTP headers."""

NAME = "DeepSeek Harness"
HOOK_NAME = "harness"  # As in `afterword hook harness`.
