"""Uncommitted and branch changes, and files that change together."""

import pytest

from afterword.memory.catalog.cochange import CoChange, find_cochanged_files
from afterword.workspace import working_state
from afterword.workspace.changes import ChangeTracker
from afterword.workspace.identity import find_workspace


@pytest.fixture
def committed(repo):
    for name in ("a.py", "b.py", "c.py"):
        repo.write(name, "one\ntwo\nthree\nfour\n")
    repo.commit()
    return repo


def test_branch_paths_exclude_later_commits_of_the_default_branch(committed):
    committed.git("checkout", "-qb", "topic")
    committed.write("a.py", "topic\n")
    committed.commit()
    committed.git("checkout", "-q", "main")
    committed.write("b.py", "main\n")
    committed.commit()
    assert working_state.list_branch_paths(committed.root) == []
    committed.git("checkout", "-q", "topic")
    assert working_state.list_branch_paths(committed.root) == ["a.py"]


@pytest.mark.parametrize("name", ["plain.py", "with space.py", "价格.py", 'quo"te.py'])
def test_changed_lines_are_numbered_as_in_the_work_tree(committed, name):
    committed.write(name, "one\ntwo\nthree\nfour\n")
    committed.commit()
    committed.write(name, "++ b/a.py\nnew\none\ntwo\nfour\n")
    committed.write("new/file.py", "x\n")
    (committed.root / "b.py").unlink()
    expected = {name: [(1, 2), (4, 4)], "new/file.py": [], "b.py": []}
    assert working_state.read_changed_lines(committed.root) == expected
    assert sorted(working_state.list_uncommitted_paths(committed.root)) == sorted(expected)


def test_clean_filters_do_not_run(committed, tmp_path):
    committed.write(".gitattributes", "*.py filter=mark\n")
    committed.git("config", "filter.mark.clean", f"touch '{tmp_path}/ran'; cat")
    committed.git("config", "filter.mark.required", "true")
    committed.write("a.py", "one\nTWO\nthree\nfour\n")
    assert "a.py" in working_state.list_uncommitted_paths(committed.root)
    assert working_state.read_changed_lines(committed.root)["a.py"] == [(2, 2)]
    assert not (tmp_path / "ran").exists()


def test_the_working_state_follows_edits_and_commits(committed):
    state = working_state.WorkingState(committed.root, ChangeTracker(find_workspace(committed.root)))
    committed.write("a.py", "changed\n")
    assert state.list_paths() == ["a.py"]
    committed.write("c.py", "changed\n")
    assert state.list_paths() == ["c.py", "a.py"]
    committed.commit()
    assert state.list_paths() == []


def test_cochanged_files_come_with_their_counts(committed, user):
    for number in range(3):
        committed.write("a.py", f"{number}\n")
        committed.write("b.py", f"{number}\n")
        committed.commit()
    user.project.memory.index_pending()
    assert find_cochanged_files(user.project.memory.get_view(), ["a.py"]) == {
        "b.py": CoChange("a.py", 4, 4),
        "c.py": CoChange("a.py", 1, 4),
    }
