"""Measures whether the block for an issue report cites the code that its fix changed. See docs/benchmarks.md.

CASES is a JSON list. Each case has `report`, `changed` (each path, with the qualified names changed in it), and either
`release` (`name==version`) or `repo` and `commit`.
"""

import argparse
import itertools
import json
import re
from pathlib import Path
from statistics import mean, median

from driver import CACHE, download_release, start_proxy, use_empty_data_directory
from support.peers import run_afterword
from workspace import run_git


def check_out_commit(clone, name, commit):
    """Returns a work tree with no refs, so that the commit with the fix is unreachable."""
    root = CACHE / name.replace("/", "-")
    root.mkdir(parents=True, exist_ok=True)
    run_git(root, "init", "-q")
    objects = run_git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects").stdout
    (root / ".git/objects/info/alternates").write_bytes(objects)
    run_git(root, "checkout", "-qf", "--detach", commit)
    return root


def score_case(case, root, injected):
    """Returns the best rank of a changed file, and whether a changed definition is cited (None if all are new)."""
    cited = re.findall(r"^([\w./-]+):\d+ (\S+)", injected, re.M)
    files = list(dict.fromkeys(path for path, _ in cited))
    existing = [
        (path, name)
        for path, names in case["changed"].items()
        for name in names
        if re.search(rf"(def|class) {name.split('.')[-1]}\b", (root / path).read_text(errors="replace"))
    ]
    is_definition_cited = any(
        path == cited_path and f".{name}." in f".{cited_name}."
        for path, name in existing
        for cited_path, cited_name in cited
    )
    return min(
        (files.index(path) + 1 for path in case["changed"] if path in files), default=99
    ), is_definition_cited if existing else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--clone", action="append", default=[], metavar="OWNER/NAME=GIT_DIR")
    options = parser.parse_args()
    clones, scores, times = dict(each.split("=", 1) for each in options.clone), [], []
    cases = [case for case in json.loads(options.cases.read_text()) if "release" in case or case["repo"] in clones]
    with use_empty_data_directory():
        for source, group in itertools.groupby(
            cases, lambda case: case.get("release") or (case["repo"], case["commit"])
        ):
            root = download_release(source) if isinstance(source, str) else check_out_commit(clones[source[0]], *source)
            run_afterword(root, "index")
            with start_proxy(root) as proxy:
                proxy.prompt("Where is the configuration loaded?")  # Start-up is timed elsewhere.
                scores += [score_case(case, root, proxy.prompt(case["report"])) for case in group]
                times += proxy.milliseconds[1:]
    metrics = {f"file@{top}": mean(rank <= top for rank, _ in scores) for top in (1, 5)} | {
        "definition": mean(shown for _, shown in scores if shown is not None),
        "p50_ms": median(times),
    }
    print(json.dumps({"cases": len(scores)} | {name: round(value, 3) for name, value in metrics.items()}))


if __name__ == "__main__":
    main()
