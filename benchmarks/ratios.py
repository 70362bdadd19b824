"""Measures speed as ratios in one run: against codegraph, and against release 0.1.0. See docs/benchmarks.md."""

import argparse
import json
import os
import re
import resource
import shutil
import statistics
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from afterword import config
from afterword.project import Project
from afterword.workspace.identity import find_workspace
from interfaces import CODEGRAPH_OFFLINE_VARIABLES
from timing import AFTERWORD, get_symbol, run_program, time_call
from workspace import add_vectors, run_git

CALLED_NAMES = ("make_password", "slugify", "get_object_or_404", "parse_date", "get_random_string")  # In Django.
# What any current answer costs in Python: the three libraries, and the stamp of each indexed file and directory.
FLOOR_PROGRAM = """
import os, re, sqlite3, sys, orjson
for paths in orjson.loads(open(sys.argv[1], "rb").read())[:2]:
    for path in paths:
        os.lstat(path or ".")
os._exit(0)
"""


def measure_command(command):
    """Returns the wall-clock time and the CPU time of `command`'s processes, in milliseconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return time_call(command), (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1000


def report_ratio(name, command_pairs):
    """Each pair is a command of this version and the other program's. They alternate, so that load affects both."""
    times = [(*measure_command(ours), *measure_command(theirs)) for ours, theirs in command_pairs]
    wall, cpu, other_wall, other_cpu = map(statistics.median, zip(*times, strict=True))
    print(
        f"{name:24}{other_wall / wall:5.1f} times ({wall:,.0f} and {other_wall:,.0f} ms);"
        f" CPU {other_cpu / cpu:.1f} times ({cpu:,.0f} and {other_cpu:,.0f} ms)",
        flush=True,
    )


def compare_with_codegraph(django, codegraph, run_count):
    with tempfile.TemporaryDirectory() as directory:
        root, home = Path(directory, "code"), Path(directory, "home")
        shutil.copytree(django, root, ignore=shutil.ignore_patterns(".git", ".codegraph"))
        for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Import"]):
            run_git(root, *step)
        (root / ".git/info/exclude").write_text(".codegraph\n")
        offline = dict.fromkeys(CODEGRAPH_OFFLINE_VARIABLES, "1") | {"CODEGRAPH_TELEMETRY": "0"}
        run_ours = partial(run_program, root, AFTERWORD, AFTERWORD_HOME=str(home))
        run_theirs = partial(run_program, root, codegraph, **offline)

        def iterate_cold_commands():
            for _ in range(run_count):
                for index_directory in (home, root / ".codegraph"):
                    shutil.rmtree(index_directory, ignore_errors=True)
                yield partial(run_ours, "index"), partial(run_theirs, "init", root)

        report_ratio("cold index", iterate_cold_commands())
        pairs = [(partial(run_ours, "callers", name), partial(run_theirs, "callers", name)) for name in CALLED_NAMES]
        report_ratio("callers", pairs * 3)
        run_floor = partial(run_program, root, sys.executable, "-c", FLOOR_PROGRAM, next(home.glob("index/*/files-*")))
        report_ratio("callers, lower bound", [(run_floor, theirs) for _, theirs in pairs] * 3)


def upgrade_data_directory(workspace, questions):
    """Returns a copy of the release's data directory, fully indexed by this version. Later runs reuse it."""
    home = workspace / "home-current"
    if not (home / "ready").exists():
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(workspace / "home", home, ignore=shutil.ignore_patterns("index", "catalog-*"))
        os.environ["AFTERWORD_HOME"] = str(home)
        with closing(Project(find_workspace(workspace / "code"), config.load_settings())) as project:
            project.code.refresh()
            project.memory.index_pending()
            project.memory.history.commit_graph.update()
            add_vectors(project.memory, lambda _: (None, questions[0]["text"]))
        (home / "ready").touch()
    return home


def prepare_homes(workspace, release):
    """Returns the data directory of this version and of `release`, by program, each with a current code index."""
    questions = json.loads((workspace / "questions.json").read_text())
    homes = {AFTERWORD: upgrade_data_directory(workspace, questions), release: workspace / "home"}
    for program, home in homes.items():
        run_program(workspace / "code", program, "where", get_symbol(questions[0]), AFTERWORD_HOME=str(home))
    return homes


def compare_with_release(workspace, release, run_count):
    questions, homes = json.loads((workspace / "questions.json").read_text()), prepare_homes(workspace, release)
    runners = [
        partial(run_program, workspace / "code", program, AFTERWORD_HOME=str(home)) for program, home in homes.items()
    ]
    for name, targets in (("definition", map(get_symbol, questions)), ("file", (each["path"] for each in questions))):
        pairs = [[partial(run, "changed", target) for run in runners] for target in list(targets)[:9]]
        report_ratio(f"changed, a {name}", pairs)

    def create_purge_command(run, kind):
        if kind == "note":
            output = run("remember", f"Load-test the importer before release {os.urandom(3).hex()}")
        else:
            output = run("memory", "chats")
        return partial(run, "memory", "purge", re.search(rf"{kind}:\w+", output)[0], "--yes")

    for kind in ("note", "chat"):
        pairs = ([create_purge_command(run, kind) for run in runners] for _ in range(run_count))
        report_ratio(f"purge, a {kind}", pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--codegraph", nargs=2, type=Path, metavar=("PROGRAM", "DJANGO_SOURCE"))
    parser.add_argument(
        "--release",
        nargs=2,
        type=Path,
        metavar=("PROGRAM", "WORKSPACE"),
        help="`afterword` 0.1.0, and the output of that release's benchmarks/workspace.py with --scale 10",
    )
    parser.add_argument("--runs", type=int, default=3, help="of each cold index and purge")
    options = parser.parse_args()
    if options.codegraph:
        compare_with_codegraph(options.codegraph[1], options.codegraph[0].absolute(), options.runs)
    if options.release:
        compare_with_release(options.release[1].resolve(), options.release[0].absolute(), options.runs)


if __name__ == "__main__":
    main()
