"""Detects compaction from session updates. Agents signal it in different ways, and all are checked for any agent."""

from afterword_acp.jsonrpc import Message, as_object, get_meta

# A context that shrinks below this fraction of its size was compacted. Harness gives no other signal.
COMPACTED_SIZE_RATIO = 0.6


class CompactionDetector:
    """One for each session."""

    def __init__(self) -> None:
        self._context_size = 0
        self._running_call_ids: set[str] = set()

    def reset_context_size(self) -> None:
        """Call it when a hook has reported a compaction, so that the fall in size is not counted as another."""
        self._context_size = 0

    def detect_compaction(self, update: Message) -> bool:
        """Whether `update` shows that a compaction has completed. Call it with every update, in order."""
        kind, status, call_id = update.get("sessionUpdate"), update.get("status"), str(update.get("toolCallId"))
        if kind == "usage_update" and type(size := update.get("used")) is int:
            previous_size, self._context_size = self._context_size, size or self._context_size
            is_flagged = bool(get_meta(update, "afterword").get("compacted"))  # By the built-in agent.
            return is_flagged or 0 < size < previous_size * COMPACTED_SIZE_RATIO
        if kind in ("tool_call", "tool_call_update"):
            # Claude Code and Codex report it as a tool call, whose last update need not repeat the marker.
            if as_object(update.get("_meta")).get("contextCompaction") not in (None, False):
                self._running_call_ids.add(call_id)
            if call_id in self._running_call_ids and status in ("completed", "failed"):
                self._running_call_ids.remove(call_id)
                return bool(status == "completed")
        return bool(kind == "compaction_update" and status == "completed")
