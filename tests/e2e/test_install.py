"""Afterword as a user installs it: from a wheel and from a git URL, and run outside this checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from support import peers
from support.repository import Repository

ROOT = Path(__file__).parents[2]
SOURCES = ("runtime", "acp_adapter", "jetbrains-bridge")


def run_uv(*argv):
    result = subprocess.run([find_uv_bin(), *map(str, argv)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path):
    """The new environment. Its source is a copy of this checkout's unignored files, and is deleted afterwards.

    Request this fixture before `desktop`, which hides uv's cache and settings.
    """
    source, environment = Repository(tmp_path / "source"), tmp_path / "my venv"
    listing = ["git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for path in subprocess.check_output(listing, text=True).split("\0"):
        if (ROOT / path).is_file():
            source.write(path, (ROOT / path).read_bytes())
    source.commit()
    requirement = f"git+{source.root.as_uri()}"
    if request.param == "wheel":
        run_uv("build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path / "dist", source.root)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    run_uv("venv", "--python", sys.executable, environment)
    run_uv("pip", "install", "--python", environment, "--constraint", ROOT / "constraints.txt", requirement)
    shutil.rmtree(source.root)
    return environment


def test_ask_acp_and_setup_work(installed, desktop, shop, open_editor, monkeypatch):
    command = shutil.which("afterword", path=installed / ("Scripts" if os.name == "nt" else "bin"))
    monkeypatch.setattr(peers, "AFTERWORD", [command])
    (packages,) = installed.rglob("site-packages")
    data = [file.relative_to(ROOT / s) for s in SOURCES for file in (ROOT / s).rglob("*.*") if file.suffix != ".pyc"]
    assert [path for path in data if path.suffix == ".scm"]
    assert not [path for path in data if path.suffix in (".scm", ".lua") and not (packages / path).exists()]

    shop.write("main.go", "package main\n\nfunc serve() {}\n\nfunc main() { serve() }\n")
    assert peers.run_afterword(shop.root, "ask", "Who calls serve?").stdout == "main.go:5 in main\n"
    assert "cart.py:4" in peers.run_afterword(shop.root, "ask", "How does an order get its refund?").stdout

    editor = open_editor(shop.root)
    editor.prompt(session := editor.new_session(), "Who calls prorate?")
    assert "cart.py:5" in "".join(
        update["content"]["text"] for update in editor.get_updates(session, "agent_message_chunk")
    )

    (result,) = json.loads(peers.run_afterword(desktop, "setup", "neovim", "--json").stdout)
    assert json.dumps(command) in Path(result["path"]).read_text()
