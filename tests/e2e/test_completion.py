"""Tab completion, in the real shells."""

import os
import pty
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from afterword_acp.setup.editors import get_executable_path
from support.real import PATH, find_program

SHELLS = {
    "bash": (["--norc"], 'eval "$(afterword completion bash)"'),
    "zsh": (["-f"], 'eval "$(afterword completion zsh)"'),
    "fish": (["--no-config"], "afterword completion fish | source"),
}
COMPLETED = {
    "memory conf\t": "memory conflicts",
    "setup --dr\tjet\t": "setup --dry-run jetbrains",
    "remember --kind pre\t": "remember --kind preference",
    "ask --file car\t": "ask --file cart.py",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_terminal(desktop, shop, shell):
    """Each line is completed, and then Ctrl-A prefixes it with `echo`."""
    options, load_command = SHELLS[shell]
    lines = [load_command, *(f"afterword {typed} >>~/lines\x01echo " for typed in COMPLETED), "exit"]
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(get_executable_path()).parent), PATH]),
        "TERM": "dumb",
    }
    environment |= {"EDITOR": "emacs", "VISUAL": "emacs", "fish_features": "no-query-term"}
    master_fd, slave_fd = pty.openpty()
    command, attach_terminal = [find_program(shell), *options, "-i"], partial(os.login_tty, slave_fd)
    with (
        subprocess.Popen(command, cwd=shop.root, env=environment, preexec_fn=attach_terminal),
        open(master_fd, "r+b", 0) as terminal,
    ):
        os.close(slave_fd)
        terminal.write("".join(f"{line}\n" for line in lines).encode())
        with suppress(OSError):  # Linux raises EIO when the shell has exited.
            terminal.read()
    assert (desktop / "lines").read_text().splitlines() == [f"afterword {line}" for line in COMPLETED.values()]
