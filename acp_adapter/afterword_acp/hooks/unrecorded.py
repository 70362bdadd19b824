"""Marker files by which a hook tells its agent's `afterword mcp` that the running turn is not recorded.

An MCP call does not name its conversation, and the `remember` tool must save nothing from an unrecorded one.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from afterword_acp import hook_status

MAX_UNPAIRED_TURN_SECONDS = 3600  # After this, another agent's marker is assumed to be that of a killed one.


def set_turn_marker(data_directory: str, agent_key: str, session_id: str, *, is_present: bool) -> None:
    name = f"unrecorded-{agent_key}-{hashlib.sha256(session_id.encode(errors='replace')).hexdigest()[:16]}"
    if is_present:
        hook_status.write_marker(data_directory, name, session_id)
    else:
        with suppress(OSError):
            Path(hook_status.get_marker_path(data_directory, name)).unlink()


def list_unrecorded_sessions(data_directory: str, agent_key: str, since: float) -> list[str]:
    """`agent_key` may be "*". Ignores a marker from before the time `since`, which a killed agent has left."""
    files = Path(hook_status.get_marker_path(data_directory, "")).glob(f"unrecorded-{agent_key}-*")
    markers = filter(None, (hook_status.read_marker(data_directory, file.name) for file in files))
    return [session_id for written_at, session_id in markers if written_at >= since]
