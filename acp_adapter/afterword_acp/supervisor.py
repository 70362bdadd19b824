"""A parent process that runs one command and kills all its descendants when it exits or Afterword dies.

Killing a process group is not enough: Harness starts each shell command in a session of its own, and a proxy that
gets SIGKILL runs no cleanup. This file runs as a script, and imports nothing from Afterword.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    import psutil

POLL_SECONDS = 0.5
_REQUEST_VARIABLE = "AFTERWORD_SUPERVISED_COMMAND"
_PR_SET_CHILD_SUBREAPER = 36


def build_supervised_command(command: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The argv and the extra environment that run `command` under a supervisor tied to this process."""
    # Not in argv, where killing the agent by a command-line pattern would also kill its supervisor.
    return [sys.executable, "-P", __file__], {_REQUEST_VARIABLE: json.dumps([os.getpid(), list(command)])}


def main() -> NoReturn:
    owner_pid, command = json.loads(os.environ.pop(_REQUEST_VARIABLE))
    # Linux reparents orphaned descendants to a subreaper. Elsewhere they must be recorded before they are orphaned.
    is_subreaper = sys.platform == "linux" and ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        child = subprocess.Popen(command, stdin=0, stdout=1, stderr=2)
    except OSError as error:
        sys.exit(f"{command[0]} could not be started: {error.strerror}")
    with open(os.devnull, "r+b") as null:  # The pipes must close when the child closes them.
        os.dup2(null.fileno(), 0)
        os.dup2(null.fileno(), 1)
    reaper = threading.Thread(target=_reap_children, args=[child, stop], daemon=True)
    reaper.start()

    import psutil  # After the spawn, so that the import overlaps the child's start-up.

    descendants: set[psutil.Process] = set()
    with suppress(psutil.NoSuchProcess):
        owner = psutil.Process(owner_pid)
        while not stop.wait(POLL_SECONDS) and owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
            if not is_subreaper:
                descendants = _find_descendants(descendants)
    killed: set[psutil.Process] = set()
    while remaining := _find_descendants(descendants) - killed:  # A process may fork before the signal arrives.
        for process in remaining:
            with suppress(psutil.Error):
                process.kill()
        killed |= remaining
    reaper.join(POLL_SECONDS)
    _exit_with(1 if child.returncode is None else child.returncode)


def _reap_children(child: subprocess.Popen[bytes], stop: threading.Event) -> None:
    """Sets `stop` when `child` has exited. Adopted orphans are reaped too, or they would remain as zombies."""
    if sys.platform != "win32":
        while (exited := os.wait())[0] != child.pid:
            pass
        child.returncode = os.waitstatus_to_exitcode(exited[1])
    child.wait()
    stop.set()


def _find_descendants(known: set[psutil.Process]) -> set[psutil.Process]:
    """The processes in `known` that still run, their descendants, and those of this process."""
    import psutil

    found: set[psutil.Process] = set()
    for root in (psutil.Process(), *known):
        with suppress(psutil.Error):
            if root not in found and root.is_running():
                found |= {root, *root.children(recursive=True)}
    return found - {psutil.Process()}


def _exit_with(returncode: int) -> NoReturn:
    """Exits as the child did: a negative `returncode` is the signal that killed it."""
    if returncode < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-returncode, signal.SIG_DFL)
        signal.raise_signal(-returncode)
    os._exit(returncode)


if __name__ == "__main__":
    main()
