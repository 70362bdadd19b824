"""The index on realistic workspaces: clones, unusual files, branch switches and random edits."""

import random
import shutil
from contextlib import closing

import pytest

from afterword.code.code_index import CodeIndex
from afterword.code.model import Freshness
from afterword.errors import NotFound, UserError
from afterword.workspace import files
from afterword.workspace.identity import find_workspace
from support.indexing import build_index, find_locations, list_definition_names, write_many_files


def test_an_empty_repository_has_a_complete_empty_index(repo):
    index = build_index(repo.root)
    assert (index.update_inline(), index.search("anything at all"), index.list_skipped_files()) == (
        Freshness(True),
        [],
        [],
    )


def test_a_shallow_clone_a_work_tree_and_a_plain_copy_are_indexed(repo, tmp_path):
    repo.write("订单/结算 ü.py", "def 结算(): ...\n")
    repo.commit()
    repo.commit()
    repo.git("clone", "-q", "--depth", "1", repo.root.as_uri(), tmp_path / "shallow")
    repo.git("worktree", "add", "-q", tmp_path / "tree")
    shutil.copytree(repo.root, tmp_path / "plain", ignore=shutil.ignore_patterns(".git"))
    repo.write("only_here.py", "def 结算(): ...\n")
    assert len(find_locations(build_index(repo.root), "结算")) == 2
    for directory in ("shallow", "tree", "plain"):
        assert find_locations(build_index(tmp_path / directory), "结算") == [("订单/结算 ü.py", 1)]


def test_commits_pulled_while_stopped_are_indexed_though_the_tree_is_clean(repo):
    repo.write("a.py", "def before(): ...\n")
    repo.write("gone.py", "def gone(): ...\n")
    repo.commit()
    build_index(repo.root).close()
    repo.write("a.py", "def after_(): ...\n")
    repo.git("rm", "-q", "gone.py")
    repo.commit()
    index = build_index(repo.root)
    assert (find_locations(index, "after_"), find_locations(index, "before"), set(index.list_paths())) == (
        [("a.py", 1)],
        [],
        {"a.py"},
    )


def test_unusual_files_are_indexed_or_reported(repo, tmp_path):
    repo.write("bom.py", b"\xef\xbb\xbfdef first(): ...\r\n\r\ndef third(): ...\r\n")
    repo.write("latin.py", "# café\ndef latin(): ...\n".encode("latin-1"))
    repo.write("korean.py", 'def korean():\n    "주문"\n'.encode("cp949"))
    repo.write("nul.py", "def nul(): ...\n".encode("utf-16-le"))
    repo.write("deep.py", "x = " + "[" * 5000 + "\n" * 50 + "]" * 5000 + "\ndef below(): ...\n")
    repo.write("half.py", "def above(): ...\nx = call(1,\n\ndef beneath(): ...\n")
    repo.write("build/steps.py", "def step(): ...\n")
    repo.write(
        "many.py", "".join(f"def f{number}(a, b):\n    return f{number - 1}(a, b)\n" for number in range(20_000))
    )
    repo.write("wide.py", "def wide(): ...\n".encode("utf-16"))
    repo.write("huge.py", "x = 1\n" * 400_000)
    repo.write("app.min.js", "function a(){};" * 1000)
    repo.write("node_modules/left-pad/index.js", "function pad() {}\n")
    (tmp_path / "outside.py").write_text("def outside(): ...\n")
    (repo.root / "link.py").symlink_to(tmp_path / "outside.py")
    (repo.root / "loop").symlink_to(repo.root)
    repo.git("add", "-A")
    index = build_index(repo.root)
    found = {
        name: find_locations(index, name) for name in ("third", "latin", "korean", "below", "beneath", "step", "f19999")
    }
    assert {name: [line for _, line in where] for name, where in found.items()} == {
        "third": [3],
        "latin": [],
        "korean": [],
        "below": [52],
        "beneath": [4],
        "step": [1],
        "f19999": [39_999],
    }
    assert find_locations(index, "outside") == []
    assert dict(index.list_skipped_files()) == {
        **dict.fromkeys(["latin.py", "korean.py", "wide.py"], "not UTF-8; save it as UTF-8"),
        "nul.py": "binary, or UTF-16 (save it as UTF-8)",
        "huge.py": "larger than 2 MB",
        "app.min.js": "minified or generated (very long lines)",
        "node_modules/left-pad/index.js": "an installed package",
        "link.py": "a symbolic link",
    }
    repo.write("huge.py", "def small_again(): ...\n")
    assert (list_definition_names(index, "huge.py"), len(index.list_skipped_files())) == (["small_again"], 7)


def test_a_directory_over_the_entry_limit_is_rejected_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ENTRIES_WITHOUT_GIT", 10)
    (tmp_path / "home").mkdir()
    for number in range(20):
        (tmp_path / f"home/{number}.py").write_text("x = 1")
    index = CodeIndex(find_workspace(tmp_path / "home"))
    for update in (index.refresh, index.update_inline):
        with pytest.raises(UserError, match="more than 10 files"):
            update()
    assert [path for path, _ in index.list_skipped_files()] == ["."]
    assert index.list_changes_since(index.create_cursor()) == set()


def test_the_index_follows_branch_switches(repo):
    write_many_files(repo, word="plan")
    repo.commit()
    repo.git("switch", "-qc", "other")
    write_many_files(repo, 120, word="work")
    repo.commit()
    with closing(build_index(repo.root)) as index:
        index.start()
        for branch, count, found in (("main", 100, "plan_5"), ("other", 120, "work_5")):
            repo.git("switch", "-q", branch)
            index.refresh()
            assert (len(index.list_paths()), list_definition_names(index, "many/m5.py")) == (count, [found])


WORDS = ["charge", "refund", "ship", "cart"]
DIRECTORIES = ["", "app/", "app/deep/", "lib/", "tests/"]


def generate_source(rng):
    lines = [f"from {rng.choice(['', 'app.', 'lib.'])}{rng.choice(WORDS)} import {rng.choice(WORDS)}"]
    for name in rng.sample(WORDS, rng.randint(0, 3)):
        call = f"{rng.choice(['', 'self.'])}{rng.choice(WORDS)}()"
        lines += rng.choice(
            [
                [f"def {name}():", f"    {call}  # {rng.choice(WORDS)}"],
                [f"class {name.title()}({rng.choice(WORDS).title()}):", f"    def {name}(self): {call}"],
                [f"def {name}(:"],
            ]
        )
    return "\n".join(lines) + "\n"


def apply_random_edit(repo, rng):
    def generate_path():
        return f"{rng.choice(DIRECTORIES)}{rng.choice(WORDS)}.py"

    file, other = repo.root / generate_path(), repo.root / generate_path()
    directory, destination = (repo.root / name for name in rng.sample(DIRECTORIES[1:], 2))
    action = rng.choice(["write"] * 6 + ["delete", "rename", "move", "clear", "ignore", "binary", "commit", "revert"])
    if action == "write":
        repo.write(generate_path(), generate_source(rng))
    elif action == "delete":
        file.unlink(missing_ok=True)
    elif action == "rename" and file.exists() and other.parent.exists():
        file.replace(other)
    elif action == "move" and directory.exists() and not destination.exists() and destination.parent.exists():
        if directory not in destination.parents:
            directory.rename(destination)
    elif action == "clear":
        shutil.rmtree(directory, ignore_errors=True)
    elif action == "ignore":
        repo.write(
            f"{rng.choice(DIRECTORIES)}.gitignore",
            rng.choice(["", "deep/", "lib/", "cart.py", "!cart.py"]),
        )
    elif action == "binary":
        repo.write(generate_path(), b"\0")
    elif action == "commit":
        repo.commit()
    elif action == "revert":
        repo.git("reset", "-q", "--hard")


def collect_query_results(index):
    graph, results = index.create_graph(), [sorted(index.list_paths()), index.list_skipped_files()]
    results += [index.list_definitions(path) for path in sorted(index.list_paths())]
    for word in WORDS:
        results += [index.find_definitions(word), index.search(f"{word}() in the cart")]
        for query, symbol in (
            (graph.find_callers, word),
            (graph.find_references, word),
            (graph.find_subclasses, word.title()),
            (graph.find_definitions, word + "s"),
        ):
            try:
                results.append(query(symbol))
            except NotFound as error:
                results.append(str(error))
    return results


@pytest.mark.parametrize("seed", range(6))
def test_an_incrementally_updated_index_equals_a_fresh_one(repo, seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    repo.commit()
    with closing(build_index(repo.root)) as index:
        if seed % 2:
            index.start()
        for attempt in range(6):
            for _ in range(15):
                apply_random_edit(repo, rng)
                if rng.random() < 0.4:
                    index.update_inline()
                if rng.random() < 0.05:
                    build_index(repo.root).close()
            assert index.update_inline().pending == 0
            with monkeypatch.context() as patch:
                patch.setenv("AFTERWORD_HOME", str(tmp_path / f"fresh-{attempt}"))
                expected = collect_query_results(build_index(repo.root))
            assert collect_query_results(index) == expected
