"""Prints cases for search.py and locate.py that are derived from the newest bug fixes in a repository's history.

A case's report is the commit message, followed by the lines that the commit added to its changelog and its tests.
Those stand in for the symptom and the reproduction of an issue report.
"""

import argparse
import json
import re
from itertools import batched, islice
from pathlib import Path

from afterword.code.languages import get_language
from afterword.code.parsing.facts import is_test_path
from afterword.code.search.paths import is_auxiliary_file
from workspace import run_git

MAX_SOURCE_FILES, MAX_FILES = 2, 8
MAX_MESSAGE_LENGTH, MAX_CHANGELOG_LINES, MAX_TEST_LINES = 1500, 8, 25
CASES_PER_CHECKOUT = 50  # These are searched in the parent of the oldest, so that one index serves them all.

FIX_MESSAGE = re.compile(r"(?i)\b(?:fix|bug|regr)")
MAINTENANCE_SUBJECT = re.compile(r"(?i)typo|\b(?:docs?|lint|tests?|tst|ci|typ|maint|refactor|revert|bump|release)\b")
CHANGELOG_PATH = re.compile(r"(?i)change|whatsnew|news|release")
# Trailers, and subject prefixes such as `BUG: parser:`, which name the component as a reporter could not.
METADATA = re.compile(r"\A(?:\S+: )+|\A\[.*?\] |^(?:[\w-]+-(?:[Bb]y|Id): |\* ).*", re.M)


def read_git(clone, *arguments):
    return run_git(clone, *arguments).stdout.decode(errors="replace")


def read_added_lines(clone, commit, paths):
    diff = read_git(clone, "show", "--format=", "--unified=0", commit, "--", *paths) if paths else ""
    return re.findall(r"^\+(?!\+\+)(.*\S.*)", diff, re.M)


def iter_fixes(clone):
    """Yields the commit, report and source files of each small fix that has a test, newest first."""
    log = read_git(clone, "log", "-12000", "--no-merges", "--no-renames", "--name-only", "--format=%x01%H%x02%B%x02")
    for entry in log.split("\x01")[1:]:
        commit, message, names = entry.split("\x02")
        paths = names.split()
        sources = [path for path in paths if get_language(path) and not is_auxiliary_file(path)]
        if (
            not (1 <= len(sources) <= MAX_SOURCE_FILES and len(paths) <= MAX_FILES and FIX_MESSAGE.search(message))
            or MAINTENANCE_SUBJECT.search(message.partition("\n")[0])
            or not (test_lines := read_added_lines(clone, commit, list(filter(is_test_path, paths))))
        ):
            continue
        changelogs = [path for path in paths if CHANGELOG_PATH.search(path) and path not in sources]
        lines = [
            METADATA.sub("", message).strip()[:MAX_MESSAGE_LENGTH],
            *read_added_lines(clone, commit, changelogs)[:MAX_CHANGELOG_LINES],
            *test_lines[:MAX_TEST_LINES],
        ]
        yield commit, "\n".join(lines), sources


def iter_cases(name, clone, count):
    for fixes in batched(islice(iter_fixes(clone), count), CASES_PER_CHECKOUT, strict=False):
        base = read_git(clone, "rev-parse", f"{fixes[-1][0]}^").strip()
        base_paths = set(read_git(clone, "ls-tree", "-r", "--name-only", base).split("\n"))
        base_history = set(read_git(clone, "rev-list", base).split())
        for commit, report, sources in fixes:
            if base_paths.issuperset(sources) and commit not in base_history:
                changed = {path: [] for path in sources}
                yield {
                    "id": commit,
                    "kind": "commit",
                    "repo": name,
                    "commit": base,
                    "report": report,
                    "changed": changed,
                }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", metavar="OWNER/NAME=GIT_DIR")
    parser.add_argument("--count", type=int, default=150, help="the maximum number of cases for each repository")
    options = parser.parse_args()
    clones = dict(each.split("=", 1) for each in options.clones)
    print(json.dumps([case for name, clone in clones.items() for case in iter_cases(name, Path(clone), options.count)]))


if __name__ == "__main__":
    main()
