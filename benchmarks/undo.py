"""Times undo snapshots on a copy of a git work tree, compared with `git status`. See docs/benchmarks.md."""

import argparse
import math
import os
import shutil
import tempfile
import time
from pathlib import Path

from afterword.workspace.changes import ChangeTracker
from afterword.workspace.identity import find_workspace
from afterword.workspace.undo.history import UndoHistory
from afterword.workspace.undo.model import ToolCall
from timing import report_times, run_program, time_call

TURN_COUNT = 30


def open_history(root, *, watch):
    tracker = ChangeTracker(workspace := find_workspace(root))
    if watch:
        tracker.start_watching()
    return UndoHistory(workspace, tracker)


def time_turns(name, history, files):
    begin_times, end_times = [], []
    for file in files[:TURN_COUNT]:
        start = time.perf_counter()
        checkpoint = history.begin_turn(name, persistent=True)
        begin_times.append((time.perf_counter() - start) * 1000)
        file.write_bytes(file.read_bytes() + b"\n")
        end_times.append(time_call(history.end_turn, checkpoint, [ToolCall(0, math.inf, is_command=True)]))
    report_times(f"before a prompt, {name}", begin_times)
    report_times(f"after a one-file turn, {name}", end_times)
    report_times(f"undo, {name}", [time_call(history.undo, name, None) for _ in begin_times])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_tree", type=Path)
    with tempfile.TemporaryDirectory() as directory:
        os.environ["AFTERWORD_HOME"] = f"{directory}/home"
        root = Path(shutil.copytree(parser.parse_args().work_tree, f"{directory}/tree", symlinks=True)).resolve()
        files = [root / path for path in run_program(root, "git", "ls-files", "-z").split("\0") if path]
        print(f"{len(files):,} files")
        run_program(root, "git", "status")
        report_times("git status", [time_call(run_program, root, "git", "status") for _ in range(20)])
        history = open_history(root, watch=True)
        report_times("first hashing, in the background", [time_call(history.prepare, persistent=True)])
        time_turns("with inotify", history, files)
        report_times(
            "first snapshot of a new process",
            [time_call((history := open_history(root, watch=False)).prepare, persistent=True)],
        )
        time_turns("comparing file times", history, files)
        print(f"{sum(file.stat().st_size for file in Path(directory).glob('home/undo/*/*.db')) / 1e6:.1f} MB stored")


if __name__ == "__main__":
    main()
