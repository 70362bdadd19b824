"""Times standing, anchors and review on a copy of a git work tree of Python code, relative to one git process."""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from afterword.config import Settings
from afterword.memory.decisions.edits import create_edit
from afterword.memory.decisions.standing import get_standing
from afterword.project import Project
from afterword.recall.file_memories import list_file_decisions
from afterword.recall.review import PROMPT_LIMITS, build_review
from afterword.workspace.identity import find_workspace
from timing import run_program, time_call

TURN_COUNT = 20


def record_edit(project, path):
    """Records a turn that appends a function to `path`. Returns its time."""
    file, at, episodes = project.workspace.root / path, time.time(), project.memory.episodes
    before = file.read_text()
    file.write_text(after := f"{before}\n\ndef count_retries(attempts):\n    return len(attempts) - 1\n")
    project.code.refresh()
    start = time.perf_counter()
    anchors = project.create_anchor_resolver().create_change_anchors(path, before)
    edits = [create_edit(path, before, after, at)]
    milliseconds = (time.perf_counter() - start) * 1000
    turn = episodes.begin_turn(path, f"never retry twice in {path}, it bills again", directory="", agent="", branch="")
    episodes.finish_turn(turn, "Added count_retries.", "done", anchors, [path], edits=edits)
    return milliseconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_tree", type=Path)
    with tempfile.TemporaryDirectory() as directory:
        os.environ["AFTERWORD_HOME"] = f"{directory}/home"
        root = Path(shutil.copytree(parser.parse_args().work_tree, f"{directory}/tree", symlinks=True)).resolve()
        project = Project(find_workspace(root), Settings(embedding_model=""))
        project.code.refresh()
        project.code.tracker.start_watching()
        paths = sorted(path for path in project.code.list_paths() if path.endswith(".py"))
        paths = sorted(paths, key=lambda path: -(root / path).stat().st_size)[:TURN_COUNT]
        git_time = statistics.median(time_call(run_program, root, "git", "rev-parse", "HEAD") for _ in range(20))

        def report_ratio(name, times):
            median = statistics.median(times)
            print(f"{name:48} {median:8.2f} ms {median / git_time:7.2f} x git", flush=True)

        def time_standings():
            return [time_call(get_standing, item, view, project.create_anchor_resolver()) for item in items]

        report_ratio("evidence at a turn's end, per file", [record_edit(project, path) for path in paths])
        project.memory.index_pending()
        view = project.memory.get_view()
        items = view.list_newest("chat", TURN_COUNT)
        report_ratio("standing in force, first time", time_standings())
        report_ratio("standing in force", time_standings())
        report_ratio("decisions of a file", [time_call(list_file_decisions, project, view, path) for path in paths])
        report_ratio("review for a prompt", [time_call(build_review, project, view, "", PROMPT_LIMITS)])
        run_program(root, "git", "checkout", "--", ".")
        project.code.refresh()
        report_ratio("standing undone, first time", time_standings())
        report_ratio("standing undone", time_standings())


if __name__ == "__main__":
    main()
