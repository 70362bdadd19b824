"""One turn in real Zed, set up by `afterword setup zed`, with the real Harness and a scripted model behind it.

The turn changes a function that has a note, so the screenshot must show a mark on its name, and a hover.

Zed takes 2 GB, so the test suite excludes it. Run it on Linux with Xvfb, xdotool, openbox, ImageMagick and Mesa:

    .venv/bin/python scripts/conda_install.py .tools/zed "zed 0.226.*"
    PYTHONPATH=tests .venv/bin/python tests/e2e/zed_turn.py .tools/zed/lib/zed/zed-editor zed.png
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from support.model import ScriptedModel
from support.peers import find_descendants, run_afterword, wait_until
from support.real import build_harness_environment, build_home_environment
from support.repository import Repository

RULE = "Refunds round down to whole cents, never up: see `prorate`."
QUESTION = "A customer was refunded a cent too much. Fix how refunds round."
SETTINGS = """\
// Nothing here may reach the network.
{
  "auto_update": false,
  "telemetry": { "diagnostics": false, "metrics": false },
  "auto_install_extensions": { "html": false },
  "languages": { "Python": { "language_servers": ["!basedpyright", "!pylsp", "!pyright", "!ruff", "!ty", "..."] } },
  "server_url": "http://127.0.0.1:9",
  "session": { "trust_all_worktrees": true },
}
"""
NEW_THREAD = ["agent::NewExternalAgentThread", {"agent": {"custom": {"name": "Afterword"}}}]
# Software Vulkan draws a black window, so Zed is made to fall back on OpenGL.
RENDERING_ENVIRONMENT = {"ZED_ALLOW_EMULATED_GPU": "1", "LIBGL_ALWAYS_SOFTWARE": "1", "VK_ICD_FILENAMES": "/none"}


def main(zed, screenshot):
    with ExitStack() as stack:
        directory, model = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(ScriptedModel()),
        )
        os.environ |= (
            build_home_environment(directory / "home")
            | build_harness_environment(model, directory / "dsh")
            | RENDERING_ENVIRONMENT
        )
        os.environ |= {"AFTERWORD_HOME": str(directory / "afterword"), "ZED_ALLOW_ROOT": "true", "HF_HUB_OFFLINE": "1"}
        os.environ.pop("WAYLAND_DISPLAY", None)
        money = prepare_workspace(Repository(directory / "shop"), model)

        screen = start_process(stack, "Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp")
        os.environ["DISPLAY"] = f":{screen.stdout.readline().strip()}"
        start_process(stack, "openbox")
        editor = start_process(stack, zed, money.parent, money)
        try:
            run_turn(model, directory)
            assert find_descendants("--git-only", editor), "Zed did not start the language server"
        finally:
            subprocess.run(["import", "-window", "root", screenshot], check=True)
        assert RULE in json.dumps(model.requests[0]["messages"]), "the note did not reach the model"
        assert "//" in money.read_text(), "the edit was not made"
        print(f"The note reached the model and the edit was made. Look at {screenshot}.")


def prepare_workspace(shop, model):
    money = shop.write("money.py", "def prorate(total, days):\n    return round(total * days / 30)\n")
    shop.commit("Start the shop")
    run_afterword(shop.root, "remember", RULE)
    (settings := Path(os.environ["XDG_CONFIG_HOME"]) / "zed").mkdir(parents=True)
    (settings / "settings.json").write_text(SETTINGS)
    (settings / "keymap.json").write_text(json.dumps([{"bindings": {"f6": NEW_THREAD, "f7": "editor::Hover"}}]))
    run_afterword(shop.root, "setup", "zed")
    file = {"file_path": str(money)}
    edit = file | {"old_string": "round(total * days / 30)", "new_string": "total * days // 30"}
    model.enqueue(
        {"tool": "read", "args": file}, {"tool": "edit", "args": edit}, "`prorate` now rounds down, as agreed."
    )
    return money


def run_turn(model, directory):
    """Zed does not signal when it accepts input, so this sleeps between steps."""
    run_xdotool("search", "--sync", "--onlyvisible", "--class", "zed", "windowactivate")

    def try_start_harness():
        run_xdotool("key", "F6")
        time.sleep(15)
        return (directory / "dsh/profiles/acp").exists()

    wait_until(try_start_harness)
    time.sleep(15)
    run_xdotool("type", "--delay", "40", QUESTION)
    run_xdotool("key", "Return")
    wait_until(lambda: len(model.requests) == 3)
    time.sleep(30)  # Drawn in software on a busy machine, the window lags far behind.
    run_xdotool("mousemove", "410", "145", "click", "1", "sleep", "3", "key", "F7")  # On the function's name.
    time.sleep(10)


def run_xdotool(*argv):
    subprocess.run(["xdotool", *argv], check=True, timeout=90, stdout=subprocess.DEVNULL)


def start_process(stack, *command):
    process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    stack.callback(stop_process_tree, process)
    return process


def stop_process_tree(process):
    processes = [process, *process.children(recursive=True)]
    for descendant in processes:
        with suppress(psutil.NoSuchProcess):
            descendant.terminate()
    psutil.wait_procs(processes, 10)


if __name__ == "__main__":
    main(*sys.argv[1:])
