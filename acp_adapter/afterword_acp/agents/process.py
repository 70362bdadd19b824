"""A running agent: a child process, or the built-in one on a thread."""

import os
import shutil
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from typing import IO, Protocol

from afterword.errors import UserError
from afterword.session.reporting import describe_error
from afterword.storage.background import run_in_background
from afterword.text.redaction import redact
from afterword_acp import jsonrpc
from afterword_acp.supervisor import build_supervised_command

STDERR_LINES = 12
GRACE_SECONDS = 2
# Removed from the agent's environment. Its shell could use them to write team memory or start a pipeline unapproved.
SECRET_VARIABLES = (
    "AFTERWORD_TEAM_URL",
    "AFTERWORD_TOKEN",
    "AFTERWORD_MODEL_KEY",
    "AFTERWORD_UPSTREAM_KEY",
    "HARNESS_API_KEY",
    "FEISHU_APP_SECRET",
    "WECOM_BOT_SECRET",
)


def resolve_command(command: Sequence[str]) -> list[str]:
    """Returns `command` with the absolute path of its program."""
    # Windows would search the current directory first, which is the untrusted workspace.
    os.environ.setdefault("NoDefaultCurrentDirectoryInExePath", "1")
    if not (program := shutil.which(command[0])):
        raise UserError(f"The agent `{command[0]}` was not found. Install it, or give its full path.")
    return [os.path.abspath(program), *command[1:]]


def build_agent_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in SECRET_VARIABLES}


class AgentProcess(Protocol):
    reader: IO[bytes]
    writer: jsonrpc.MessageWriter

    def stop(self) -> str:
        """Terminates the agent and its descendants. Returns a description of its exit, with the tail of its stderr."""


class AgentSubprocess:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], directory: Path) -> None:
        argv, supervisor_environment = build_supervised_command(resolve_command(command))
        self._process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=directory,
            env={**build_agent_environment(), **environment, **supervisor_environment},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self._process.stdin and self._process.stdout
        self.reader, self.writer = self._process.stdout, jsonrpc.MessageWriter(self._process.stdin)
        self._stderr_tail: deque[str] = deque(maxlen=STDERR_LINES)
        self._stderr_task = run_in_background(self._forward_stderr)
        self._reaper_task = run_in_background(self._reap_process)

    def stop(self) -> str:
        run_in_background(self.writer.close)  # `close` blocks on a write that a stalled agent never reads.
        try:
            self._reaper_task.result(GRACE_SECONDS)
        except TimeoutError:
            if sys.platform != "win32":
                self._process.terminate()  # The supervisor then kills every descendant.
                wait([self._reaper_task], GRACE_SECONDS)
            self._kill_tree()
        with suppress(TimeoutError):
            self._stderr_task.result(GRACE_SECONDS)
        status = self._process.wait()
        exit_description = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return "\n".join([exit_description + (". Its last output:" if self._stderr_tail else "."), *self._stderr_tail])

    def _reap_process(self) -> None:
        """If the supervisor itself is killed, the agent must not keep running."""
        self._process.wait()
        self._kill_tree()

    def _kill_tree(self) -> None:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        elif self._process.poll() is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self._process.pid)], capture_output=True)

    def _forward_stderr(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            while line := stream.readline(1 << 16):
                text = redact(line.decode(errors="replace").rstrip())
                self._stderr_tail.append(text[:500])
                with suppress(OSError):
                    print(text, file=sys.stderr)


class AgentThread:
    def __init__(self, serve: Callable[[IO[bytes], jsonrpc.MessageWriter], None]) -> None:
        (requests, to_agent), (self.reader, from_agent) = jsonrpc.open_pipe(), jsonrpc.open_pipe()
        self.writer, responses = jsonrpc.MessageWriter(to_agent), jsonrpc.MessageWriter(from_agent)
        self._server_task = run_in_background(lambda: serve(requests, responses))
        self._server_task.add_done_callback(lambda _: responses.close())

    def stop(self) -> str:
        self.writer.close()
        error = self._server_task.exception() if self._server_task.done() else None
        return f"failed: {describe_error(error)}" if error else "stopped."
