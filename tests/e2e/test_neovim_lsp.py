"""The language server, with Neovim as its client."""

import json
import os
import subprocess
from pathlib import Path

from support.peers import AFTERWORD, wait_until
from support.real import build_home_environment, find_program
from support.repository import Repository
from support.user import User, hold_write_lock


def test_neovim_sees_progress_lenses_and_hovers_that_follow_its_edits(repo, user, tmp_path):
    repo.write("pay é.py", "def charge_card(amount):\n    return bank.debit(amount)\n")
    user.remember("charge_card takes <b>cents</b>, see [this](command:x).")
    other = Repository(tmp_path / "other")
    other.write("ship.py", "import os\ndef print_label(): ...\n")
    User(other.root).remember("print_label uses A6.")
    for number in range(300):
        repo.write(f"m{number}.py", "x = 1\n")

    result = tmp_path / "result.json"
    variables = {"ROOT": repo.root, "OTHER": other.root, "RESULT": result, "COMMAND": json.dumps([*AFTERWORD, "lsp"])}
    command = [find_program("nvim"), "--headless", "--clean", "-n", "-l", Path(__file__).with_name("lsp_client.lua")]
    with hold_write_lock(
        user.project.workspace.index_directory / "build.lock"
    ):  # Blocks the build until progress is reported.
        nvim = subprocess.Popen(
            command, env=os.environ | build_home_environment(tmp_path / "nvim") | variables, stderr=subprocess.PIPE
        )
        wait_until(lambda: Path(f"{result}.indexing").exists() or nvim.poll() is not None)
    stderr = nvim.communicate(timeout=120)[1].decode()
    assert result.exists(), stderr

    observed, title = (
        json.loads(result.read_text()),
        "1 decision: charge_card takes <b>cents</b>, see [this](command:x).",
    )
    assert (observed["progress"][0], observed["progress"][-1], observed["navigates"]) == ("begin", "end", False)
    assert observed["opened"] == [[0, title]]
    assert observed["unsaved"] == observed["saved"] == observed["renamed"] == [[2, title]]
    assert r"charge\_card takes \<b\>cents\</b\>, see \[this\](command:x)." in observed["hover"]
    assert observed["other_root"] == [[1, "1 decision: print_label uses A6."]]
