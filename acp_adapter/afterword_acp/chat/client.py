"""An in-process ACP client that routes each session's updates to its current reply."""

from pathlib import Path

from afterword.project import ProjectRegistry
from afterword.text.markdown import escape_markdown
from afterword_acp.agents.base import Agent
from afterword_acp.chat.approvals import ApprovalManager
from afterword_acp.chat.reply import Reply
from afterword_acp.client import AcpClient
from afterword_acp.jsonrpc import Message, as_object


class ChatClient:
    def __init__(
        self, projects: ProjectRegistry, agent: Agent, directory: Path, approvals: ApprovalManager, *, shared_only: bool
    ) -> None:
        self._approvals, self._replies = approvals, dict[str, Reply]()
        self.client = AcpClient(
            projects, agent, directory, self._on_update, self._on_permission, shared_only=shared_only
        )

    def send_prompt(self, session: str, blocks: list[Message], reply: Reply) -> None:
        self._replies[session] = reply
        try:
            stop_reason = self.client.send_request("session/prompt", sessionId=session, prompt=blocks).get("stopReason")
        finally:
            del self._replies[session]
            self._approvals.cancel_pending(reply.message)
        if stop_reason != "end_turn":
            reply.add_paragraph(f"(Stopped: {stop_reason}.)")

    def cancel_turn(self, session: str) -> bool:
        """Returns whether a turn was running."""
        if reply := self._replies.get(session):
            self.client.cancel_turn(session)
            self._approvals.cancel_pending(reply.message)
        return reply is not None

    def _on_update(self, session: str, update: Message) -> None:
        if not (reply := self._replies.get(session)):
            return
        kind = update.get("sessionUpdate")
        if kind == "agent_message_chunk":
            reply.text += str(as_object(update.get("content")).get("text", ""))
            reply.activity = ""
        elif kind == "tool_call":
            reply.add_paragraph()
            reply.activity = str(update.get("title", ""))
        elif kind == "notice":
            reply.add_paragraph(f"({escape_markdown(str(update.get('title')))})\n\n")

    def _on_permission(self, request: Message) -> str | None:
        reply = self._replies.get(str(request.get("sessionId")))
        return self._approvals.request_approval(reply, request) if reply else None
