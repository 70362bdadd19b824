"""Times hooks as whole processes, against a bare Python and codegraph's prompt hook. See docs/terminal-agents.md.

This process stands in for the agent: it is the parent of each hook and of `afterword mcp`.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil

from afterword.config import get_config_path, load_settings
from afterword.operations import OPERATIONS, Caller
from afterword.project import Project
from afterword.workspace.identity import find_workspace
from timing import AFTERWORD, run_program
from workspace import run_git

NOTE_COUNT = 100
BARE, CODEGRAPH = "python -c pass", "codegraph prompt-hook"
CODEGRAPH_SWITCHES = ("DO_NOT_TRACK", "CODEGRAPH_NO_UPDATE_CHECK", "CODEGRAPH_NO_DOWNLOAD", "CODEGRAPH_NO_DAEMON")


def build_workspace(source, root, copy_count, codegraph):
    for index in range(copy_count):
        shutil.copytree(source, root / f"copy{index}" if index else root, ignore=shutil.ignore_patterns(".git"))
    for arguments in ("init -qb main", "add -A", "commit -qm Start"):
        run_git(root, *arguments.split())
    run_program(root, AFTERWORD, "index")
    if codegraph:
        run_program(root, codegraph, "init")


def select_definitions(root):
    """Returns one top-level definition from each of evenly spaced files. Every second one gets a decision."""
    project = Project(find_workspace(root), load_settings())
    project.catch_up()
    paths = sorted(path for path in project.code.list_paths() if "test" not in path and not path.endswith(".md"))
    candidates = (project.code.list_definitions(path) for path in paths[:: max(1, len(paths) // (4 * NOTE_COUNT))])
    symbols = [each[0].symbol.split("::") for each in candidates if each and len(each[0].symbol.split("::")[1]) > 8]
    if not project.memory.get_view().count_items("note"):
        for path, name in symbols[: 2 * NOTE_COUNT : 2]:
            OPERATIONS["remember"].run(Caller(project, root), {"text": f"`{name}` in {path} must keep its signature"})
        run_program(root, AFTERWORD, "index")
    project.close()
    return symbols


class HookTimer:
    def __init__(self, root, server):
        self._root, self._server = root, server and psutil.Process(server.pid)
        self.samples = defaultdict(list)  # Wall and CPU milliseconds, by name.

    def time_process(self, name, command, **payload):
        """CPU time includes the server's."""
        server_seconds, start = self._get_server_seconds(), time.perf_counter()
        process = subprocess.Popen(command, cwd=self._root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with process.stdin, process.stdout:
            if payload:
                process.stdin.write(json.dumps(payload | {"cwd": str(self._root)}).encode())
            process.stdin.close()
            output = process.stdout.read().decode()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - start
        cpu_seconds = usage.ru_utime + usage.ru_stime + (self._get_server_seconds() - server_seconds) * (name != BARE)
        assert not process.returncode and "hook failed" not in output and "took over" not in output, output
        self.samples[name].append((wall_seconds * 1000, cpu_seconds * 1000))
        return output

    def time_turn(self, decided, plain, codegraph):
        session_id, prompt = os.urandom(8).hex(), f"How does {plain[1]} work, and what calls it?"

        def time_hook(name, event, **fields):
            command = [AFTERWORD, "hook", "claude-code"]
            return self.time_process(name, command, session_id=session_id, hook_event_name=event, **fields)

        assert "afterword-context" in time_hook("prompt hook", "UserPromptSubmit", prompt=prompt)
        for name, (path, _) in (("tool hook", plain), ("tool hook, with a decision", decided)):
            self.time_process(BARE, [sys.executable, "-c", "pass"])
            output = time_hook(name, "PostToolUse", tool_name="Read", tool_input={"file_path": path})
            if (path == decided[0]) != ("Decisions about" in output):  # The prompt's block had it already.
                self.samples[name].pop()
        time_hook("end of turn", "Stop", last_assistant_message="It is called in two modules.")
        if codegraph:
            self.time_process(CODEGRAPH, [codegraph, "prompt-hook"], prompt=prompt)

    def print_report(self):
        medians = {name: list(map(statistics.median, zip(*each, strict=True))) for name, each in self.samples.items()}
        for name, times in medians.items():
            line = "  {:28} wall {:7.1f} ms, CPU {:7.1f} ms".format(name, *times)
            if name.startswith("tool"):
                ratios = (ours / bare for ours, bare in zip(times, medians[BARE], strict=True))
                line += "   {:.1f} and {:.1f} times a bare Python".format(*ratios)
            elif name == "prompt hook" and CODEGRAPH in medians:
                ratios = (theirs / ours for ours, theirs in zip(times, medians[CODEGRAPH], strict=True))
                line += "   {:.1f} and {:.1f} times faster than codegraph".format(*ratios)
            print(line, flush=True)

    def _get_server_seconds(self):
        return sum(self._server.cpu_times()[:4]) if self._server else 0


def time_turns(title, root, symbols, options, server=None):
    timer = HookTimer(root, server)
    for index in range(options.turns + 1):
        timer.time_turn(symbols[2 * index], symbols[2 * index + 1], options.codegraph)
        if not index:  # The first turn fills the caches.
            timer.samples.clear()
    print(title)
    timer.print_report()


def wait_until_idle(server):
    process = psutil.Process(server.pid)
    while process.cpu_percent(1) > 2 or process.children():
        pass


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a source tree, such as Django's; it is only read")
    parser.add_argument("--copies", type=int, default=1, help="the number of copies of it in the workspace")
    parser.add_argument("--codegraph", help="the path of codegraph's command, to compare with")
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--directory", type=Path, help="keeps the workspace here, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = (options.directory or Path(temporary_directory)).resolve()
        os.environ |= dict.fromkeys(CODEGRAPH_SWITCHES, "1")
        os.environ |= {"CODEGRAPH_TELEMETRY": "0", "AFTERWORD_HOME": str(directory / "home")}
        if not (root := directory / "workspace").exists():
            build_workspace(options.source, root, options.copies, options.codegraph)
        get_config_path().write_text("recall_deadline_ms = 60000\n")  # A missed deadline would pass for speed.
        symbols = select_definitions(root)
        with subprocess.Popen([AFTERWORD, "mcp"], cwd=root, stdin=subprocess.PIPE) as server:
            wait_until_idle(server)
            time_turns("With the agent's `afterword mcp` running", root, symbols, options, server)
        options.turns = max(1, options.turns // 3)
        time_turns("Without it", root, symbols, options)


if __name__ == "__main__":
    main()
