"""Answers the hooks of an agent that the proxy started, and shows each delivery to the user."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from afterword.session.reporting import describe_error
from afterword.session.tool_use import ToolUse
from afterword_acp.agents.compaction import CompactionDetector
from afterword_acp.proxy.editor import EditorConnection

if TYPE_CHECKING:
    from afterword.session.conversation import Conversation


class ProxyHookSession:
    """A hook's events arrive on their own thread, and may overtake the session updates of the same tool call."""

    def __init__(
        self,
        editor: EditorConnection,
        get_conversation: Callable[[], Conversation],
        compaction: CompactionDetector,
    ) -> None:
        self._editor, self._get_conversation, self._compaction = editor, get_conversation, compaction
        self._waiting_lines: dict[str, Callable[[], None]] = {}  # By the id of a call that the editor has not seen.
        self._shown_call_ids: set[str] = set()
        self._lock, self._last_failure = threading.Lock(), ""

    def handle_tool_use(self, use: ToolUse) -> str:
        conversation = self._get_conversation()
        try:
            accesses = use.resolve_accesses(str(conversation.project.workspace.root))
            delivery = conversation.deliver_decisions(accesses, use.subagent)
        except Exception as error:
            if (reason := describe_error(error)) != self._last_failure:
                self._last_failure, text = reason, f"A file's decisions were not recalled: {reason}"
                self._editor.show_notice(conversation.session_id, text, warning=True)
            return ""
        if delivery.entries:
            show_line = partial(self._editor.show_delivery, conversation.session_id, delivery, use)
            with self._lock:
                if is_waiting := not use.subagent and use.call_id not in self._shown_call_ids:
                    self._waiting_lines[use.call_id] = show_line
            if not is_waiting:
                show_line()
        return delivery.block

    def handle_compaction(self, subagent: str = "") -> None:
        if not subagent:
            self._compaction.reset_context_size()
        self._get_conversation().handle_compaction(subagent)

    def recall_opening(self) -> str:
        conversation = self._get_conversation()
        self._editor.show_recall(conversation.session_id, recall := conversation.recall_opening())
        return recall.block

    def mark_call_shown(self, call_id: str) -> None:
        """Call it once the editor has been sent an update of the call, which its delivery's line must follow."""
        with self._lock:
            self._shown_call_ids.add(call_id)
            show_line = self._waiting_lines.pop(call_id, None)
        if show_line:
            show_line()

    def end_turn(self) -> None:
        """Shows the deliveries of calls that the agent never reported."""
        for call_id in list(self._waiting_lines):
            self.mark_call_shown(call_id)
        self._shown_call_ids.clear()
