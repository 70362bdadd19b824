"""Every operation that a user or an agent can run, defined once for the CLI, slash commands and MCP."""

from afterword.operations.caller import Caller, Result, Role
from afterword.operations.registry import OPERATIONS, Operation

__all__ = ["OPERATIONS", "Caller", "Operation", "Result", "Role"]

for _name in ("code", "decisions", "maintenance", "notes", "purge", "recall", "review", "team", "transfer", "undo"):
    OPERATIONS.add_module(f"{__name__}.{_name}")
