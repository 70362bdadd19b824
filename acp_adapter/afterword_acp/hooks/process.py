"""One hook process: reads a payload on stdin, and prints the text for the model and the message for the user.

It always exits with 0, since an agent takes other statuses as an error or as a refusal. It runs after every tool call,
so it imports little, and leaves the work to the agent's own `afterword mcp` process if that is running.
"""

import _thread
import json
import os
import sys
import time

from afterword_acp import hook_status
from afterword_acp.loopback.client import send_request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

TIMEOUT_SECONDS = 20

_exit_lock = _thread.allocate_lock()


def run_hook(agent: str) -> NoReturn:
    data_directory = ""

    def fail_after_timeout() -> None:
        time.sleep(TIMEOUT_SECONDS)
        _exit_with(_report_failure(data_directory, agent, f"it took over {TIMEOUT_SECONDS} s"))

    _thread.start_new_thread(fail_after_timeout, ())
    try:
        data_directory = find_data_directory()
        output = _build_output(data_directory, agent, sys.stdin.buffer.read())
    except Exception as error:
        output = _report_failure(data_directory, agent, str(error) or repr(error))
    _exit_with(output)


def get_agent_key() -> str:
    """Pairs a hook with the `afterword mcp` of the same agent process, which is the parent of both."""
    return str(os.getppid())


def find_data_directory() -> str:
    """Equals `config.get_data_directory()`, whose imports would take longer than the rest of a tool hook."""
    base = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    default = os.path.join(os.environ.get("XDG_DATA_HOME", "").strip() or base, "afterword")
    directory = os.path.expanduser(os.environ.get("AFTERWORD_HOME") or default)
    if sys.platform != "win32" and os.path.isabs(directory) and os.path.isdir(directory):
        return directory
    from afterword.config import get_data_directory

    return str(get_data_directory())


def _build_output(data_directory: str, agent: str, text: bytes) -> dict[str, Any]:
    try:
        payload = json.loads(text.decode("utf-8-sig", errors="replace"))
    except ValueError as error:
        raise ValueError(f"its input is not JSON: {error}") from None
    if not isinstance(payload, dict):
        raise ValueError("its input is not a JSON object")
    key, reply = get_agent_key(), None
    if "AFTERWORD_RECORD" not in os.environ:  # An agent may withhold the variable from its MCP servers.
        try:
            reply = send_request(data_directory, key, {"agent": agent, "payload": payload}, TIMEOUT_SECONDS)
        except ConnectionError:  # The server has died. Any event but a prompt can be handled twice.
            if "prompt" in payload:
                raise
    if reply is None:
        from afterword_acp.hooks.handler import handle_payload

        reply = handle_payload(data_directory, agent, key, payload)
    if "error" in reply:
        raise RuntimeError(reply["error"])
    output: dict[str, Any] = {"systemMessage": f"Afterword: {reply['message']}"} if reply.get("message") else {}
    if context := reply.get("context"):
        output["hookSpecificOutput"] = {"hookEventName": payload["hook_event_name"], "additionalContext": context}
    return output


def _report_failure(data_directory: str, agent: str, cause: str) -> dict[str, Any]:
    from afterword.text.redaction import redact

    if data_directory:
        hook_status.save_error(data_directory, agent, cause)
    return {"systemMessage": f"Afterword's hook failed, and the agent went on without it: {redact(cause)}"}


def _exit_with(output: dict[str, Any]) -> NoReturn:
    _exit_lock.acquire()  # The timeout's thread must not print a second object.
    try:
        print(json.dumps(output), flush=True)
        if database := sys.modules.get("afterword.storage.database"):
            database.checkpoint_durable_databases()
    finally:
        os._exit(0)
