"""An ACP client that runs the proxy in-process, on threads. `ask` and the chat bots use it."""

import itertools
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import IO, Any

from afterword.errors import UserError
from afterword.project import ProjectRegistry
from afterword.storage.background import run_in_background
from afterword_acp.agents.base import Agent
from afterword_acp.jsonrpc import (
    METHOD_NOT_FOUND,
    Message,
    MessageWriter,
    RpcError,
    as_object,
    get_result,
    open_pipe,
    parse_message,
    read_lines,
)
from afterword_acp.proxy.relay import Proxy


class AcpClient:
    def __init__(
        self,
        projects: ProjectRegistry,
        agent: Agent,
        directory: Path,
        on_update: Callable[[str, Message], None],
        on_permission: Callable[[Message], str | None],
        *,
        shared_only: bool = False,
    ) -> None:
        """`on_update` takes a session id and an update. `on_permission` returns an option id, or None to cancel."""
        self._directory, self._on_update, self._on_permission = directory, on_update, on_permission
        self._agent_name, self._loading_sessions = agent.name, set[str]()
        self._request_ids, self._pending_requests = itertools.count(1), dict[Any, Future[Message]]()
        (proxy_input, client_output), (client_input, proxy_output) = open_pipe(), open_pipe()
        self._writer = MessageWriter(client_output)
        self._proxy = Proxy(projects, agent, proxy_input, proxy_output, directory=directory, shared_only=shared_only)
        self._proxy.start()
        self._proxy_output, self._reader = (
            MessageWriter(proxy_output),
            run_in_background(lambda: self._read_messages(client_input)),
        )
        try:
            result = self.send_request("initialize", protocolVersion=1, clientCapabilities={"session": {"notices": {}}})
        except BaseException:
            self.close()
            raise
        self._capabilities = as_object(result.get("agentCapabilities"))

    def create_session(self) -> str:
        return str(self.send_request("session/new", cwd=str(self._directory), mcpServers=[])["sessionId"])

    def resume_session(self, session: str) -> str:
        if not (self._supports("resume") or self._capabilities.get("loadSession")):
            raise UserError(f"{self._agent_name} supports neither session/resume nor session/load.")
        method = "session/resume" if self._supports("resume") else "session/load"
        self._loading_sessions.add(session)
        try:
            self.send_request(method, sessionId=session, cwd=str(self._directory), mcpServers=[])
        finally:
            self._loading_sessions.discard(session)
        return session

    def find_session(self, expected_id: str) -> str:
        """Returns `expected_id` if the agent lists it. If it is empty, returns the directory's most recent session."""
        if not self._supports("list"):
            if not expected_id:
                raise UserError(f"{self._agent_name} does not support session/list, so there is nothing to continue.")
            return expected_id
        page = self.send_request("session/list", cwd=str(self._directory))
        sessions = page["sessions"]
        while cursor := page.get("nextCursor"):
            page = self.send_request("session/list", cwd=str(self._directory), cursor=cursor)
            sessions += page["sessions"]
        if not sessions:
            raise UserError("There is no earlier conversation in this directory to continue.")
        if not (matches := [session for session in sessions if expected_id in ("", session["sessionId"])]):
            raise UserError(f"{self._agent_name} does not have the last `ask`'s conversation. Ask without --continue.")
        return str(max(matches, key=lambda session: session.get("updatedAt") or "")["sessionId"])

    def send_request(self, method: str, **params: Any) -> Message:
        """Blocks until the response arrives. Thread-safe."""
        request_id = next(self._request_ids)
        response = self._pending_requests[request_id] = Future()
        self._writer.send({"id": request_id, "method": method, "params": params})
        futures: list[Future[Any]] = [response, self._reader]
        wait(futures, return_when=FIRST_COMPLETED)
        if not response.done():
            raise self._reader.exception() or UserError("The conversation was closed.")
        return get_result(response.result())

    def cancel_turn(self, session: str) -> None:
        self._writer.send({"method": "session/cancel", "params": {"sessionId": session}})

    def close(self) -> None:
        self._writer.close()
        self._proxy.close()
        run_in_background(self._proxy_output.close)  # Stops the reader, which may be in `on_update`.

    def _supports(self, session_capability: str) -> bool:
        return as_object(self._capabilities.get("sessionCapabilities")).get(session_capability) is not None

    def _read_messages(self, stream: IO[bytes]) -> None:
        with stream:
            for message in map(parse_message, read_lines(stream)):
                self._handle_message(message)

    def _handle_message(self, message: Message) -> None:
        method, params = message.get("method"), as_object(message.get("params"))
        if method is None:
            self._pending_requests.pop(message["id"], Future()).set_result(message)
        elif method == "session/update":
            # `session/load` replays the earlier turns, which must not be shown as the next answer.
            if params["sessionId"] not in self._loading_sessions or params["update"].get("sessionUpdate") == "notice":
                self._on_update(params["sessionId"], params["update"])
        elif method == "session/request_permission":
            run_in_background(lambda: self._answer_permission_request(message["id"], params))
        elif "id" in message:
            self._writer.send_error(
                message["id"], RpcError(METHOD_NOT_FOUND, f"This client does not implement {method}.")
            )

    def _answer_permission_request(self, request_id: Any, params: Message) -> None:
        outcome = {"outcome": "cancelled"}
        try:
            if option := self._on_permission(params):
                outcome = {"outcome": "selected", "optionId": option}
        finally:
            self._writer.send_result(request_id, {"outcome": outcome})
