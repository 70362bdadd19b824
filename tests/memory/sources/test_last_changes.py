"""`changed` follows renames, and gives the same answer with the commit-graph as without it."""

import pytest

from afterword.workspace import commit_graph

SOURCE = (
    "def charge(card):\n    amount = card.total\n    card.debit(amount)\n    return {}\n\n\ndef refund():\n    pass\n"
)


@pytest.fixture(autouse=True)
def history(repo):
    repo.write("pay.py", SOURCE.format(1))
    repo.commit("Add payments")
    repo.write("pay.py", SOURCE.format(2))
    repo.commit("Return two")


def list_subjects(user, target):
    return [row["subject"] for row in user.run("changed", target).data]


@pytest.mark.parametrize("is_staged", [True, False])
def test_uncommitted_rename_keeps_the_history(user, repo, is_staged):
    (repo.root / "pay.py").unlink()
    repo.write("billing.py", "import os\n" + SOURCE.format(2))
    repo.write("unrelated.py", "def ship():\n    pass\n")
    if is_staged:
        repo.git("add", "-A")
    assert list_subjects(user, "billing.py") == list_subjects(user, "charge") == ["Return two", "Add payments"]
    assert {row["path"] for row in user.run("changed", "charge").data} == {"billing.py"}
    assert user.run("changed", "unrelated.py").text == "unrelated.py has no commits."


@pytest.mark.parametrize("graph_state", ["absent", "current", "outdated", "corrupt"])
def test_committed_renames_are_followed(user, repo, monkeypatch, graph_state):
    monkeypatch.setattr(commit_graph, "MIN_UNINDEXED_COMMITS", 1000 if graph_state == "absent" else 2)
    repo.git("mv", "pay.py", "billing.py")
    repo.commit("Rename to billing")
    if graph_state == "outdated":
        user.run("index")
    repo.git("mv", "billing.py", "cards.py")
    repo.commit("Rename to cards")
    user.run("index")
    graph_file = user.project.workspace.index_directory / "objects/info/commit-graph"
    assert graph_file.exists() == (graph_state != "absent")
    assert not list((repo.root / ".git/objects").rglob("commit-graph*"))
    if graph_state == "corrupt":
        graph_file.unlink()
        graph_file.write_bytes(b"CGPH" + bytes(2000))
    assert list_subjects(user, "cards.py") == ["Rename to cards", "Rename to billing", "Return two", "Add payments"]
    assert list_subjects(user, "charge") == ["Return two", "Add payments"]
