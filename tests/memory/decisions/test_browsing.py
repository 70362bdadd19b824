"""What an editor's list of decisions reads: counts by file, current locations and source turns."""

from support.repository import Repository
from support.user import User

CHARGE = "def charge_card(amount):\n    return bank.debit(amount, currency, retries=3)\n"


def test_decisions_are_counted_under_the_file_that_their_code_moved_to(repo, user):
    repo.write("pay.py", CHARGE)
    repo.commit("Add payments, because the old provider closed and we must keep taking orders")
    anchored, unanchored = user.remember("Use cents.", file="pay.py", lines="1"), user.remember("Release on Tuesdays.")
    repo.write("pay.py", "")
    repo.write("cards.py", f"import bank\n\n{CHARGE}")
    listed = {row["ref"]: row["anchors"] for row in user.run("memory decisions").data}
    assert listed[anchored] == [{"path": "cards.py", "symbol": "charge_card"}]
    assert [row["ref"] for row in user.run("memory decisions", "cards.py").data] == [anchored]
    assert user.run("memory show", anchored).data["locations"] == [
        {"path": "cards.py", "line": 3, "symbol": "charge_card"}
    ]
    counts = user.run("memory decisions", by_file=True, no_commits=True).data
    assert counts == [{"path": "", "count": 1}, {"path": "cards.py", "count": 1}]
    for file, expected in {"": [unanchored], "cards.py": [anchored], "pay.py": []}.items():
        assert [row["ref"] for row in user.run("memory decisions", file=file, no_commits=True).data] == expected
    assert user.run("memory decisions", file="pay.py", count=True).data == {"total": 1, "kinds": {"commit": 1}}


def test_a_reworded_decision_keeps_its_source_turn(user):
    user.run_conversation(("Add a log file", "Added."), ("Never log card numbers.", "Understood."))
    ref = user.run("memory decisions").data[0]["ref"]
    before = user.run("memory show", ref).data
    user.run("memory edit", ref, "Mask card numbers.")
    after = user.run("memory show", ref).data
    assert before["turn"] and (after["session"], after["turn"]) == (before["session"], before["turn"])


def test_the_data_of_a_file_has_every_decision(repo, user):
    repo.write("pay.py", CHARGE)
    refs = {user.remember(f"Rule {number}.", file="pay.py", lines="1") for number in range(25)}
    result = user.run("decisions", "pay.py::charge_card")
    assert {row["ref"] for row in result.data} == refs and "and older ones" in result.text


def test_repositories_inside_the_workspace_are_listed(tmp_path):
    nested = Repository(tmp_path / "clients/acme")
    User(nested.root).remember("Use cents.")
    assert User(nested.root.parent).run("memory repositories").data == [str(nested.root.parent), str(nested.root)]
