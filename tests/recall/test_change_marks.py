"""The marks on uncommitted changes to definitions that have decisions."""

import pytest

from afterword.recall.change_marks import ChangeMarkTracker
from support.repository import Repository
from support.user import User

CHARGE = "def charge(amount):\n    return bank.debit(amount)\n"
REFUND = "\n\ndef refund(order):\n    return order.total\n"
EDITED = CHARGE.replace("(amount)\n", "(amount) / 100\n")


def compute_updates(tracker):
    return {
        path: [(mark.symbol, mark.line, mark.is_deleted) for mark in marks]
        for path, marks in tracker.compute_updates().items()
    }


@pytest.fixture
def ref(repo, user):
    repo.write("pay.py", CHARGE + REFUND)
    repo.commit("Add payments")
    user.remember("Keep this module free of I/O.", file="pay.py")
    return user.remember("Amounts are in cents.", file="pay.py", lines="1")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (EDITED + REFUND, {"pay.py": [("charge", 1, False)]}),
        (REFUND, {"pay.py": [("charge", 1, True)]}),
        (CHARGE + REFUND.replace("total", "net"), {}),
        (REFUND + CHARGE, {}),
        ((CHARGE + REFUND).replace("\n", "\r\n"), {}),
    ],
    ids=["edited", "deleted", "another definition", "moved", "line endings"],
)
def test_only_a_change_to_the_decided_definition_is_marked(repo, user, ref, text, expected):
    repo.write("pay.py", text.encode())
    assert compute_updates(ChangeMarkTracker(user.project)) == expected


def test_a_mark_follows_the_file_memory_and_head(repo, user, ref):
    tracker, marked = ChangeMarkTracker(user.project), {"pay.py": [("charge", 1, False)]}
    assert compute_updates(tracker) == {}
    repo.write("pay.py", EDITED + REFUND)
    assert [compute_updates(tracker), compute_updates(tracker)] == [marked, {}]
    user.run("memory forget", ref)
    assert compute_updates(tracker) == {"pay.py": []}
    user.run("memory undo", ref)
    assert compute_updates(tracker) == marked
    repo.commit("Use dollars")
    assert compute_updates(tracker) == {"pay.py": []}
    repo.write("pay.py", EDITED + REFUND.replace("total", "net"))
    assert compute_updates(tracker) == {}


def test_a_decision_made_after_the_change_is_not_marked(repo, user, ref):
    repo.write("pay.py", CHARGE + REFUND.replace("total", "net"))
    user.remember("Refunds exclude tax.", file="pay.py", lines="5")
    assert compute_updates(ChangeMarkTracker(user.project)) == {}


@pytest.mark.parametrize("is_committed", [True, False])
def test_reverting_a_decisions_edit_is_shown_only_if_that_was_committed(repo, user, is_committed):
    repo.write("pay.py", CHARGE)
    repo.commit("Add payments")
    prompt = "use dollars in charge instead of cents, because the bank rejects cents here"
    user.run_conversation((prompt, "Changed."), during=lambda: repo.write("pay.py", EDITED))
    if is_committed:
        repo.commit("Use dollars")
    repo.write("pay.py", CHARGE)
    assert list(compute_updates(ChangeMarkTracker(user.project))) == ["pay.py"] * is_committed
    assert [row["standing"] for row in user.run("review").data["decisions"]] == ["undone"] * is_committed


def test_a_nested_repository_is_compared_with_its_own_head(tmp_path):
    nested = Repository(tmp_path / "clients/acme")
    nested.write("pay.py", CHARGE)
    nested.commit("Add payments")
    User(nested.root).remember("Amounts are in cents.", file="pay.py", lines="1")
    nested.write("pay.py", EDITED)
    tracker = ChangeMarkTracker(User(nested.root.parent).project)
    assert compute_updates(tracker) == {"acme/pay.py": [("charge", 1, False)]}
    nested.commit("Use dollars")
    assert compute_updates(tracker) == {"acme/pay.py": []}
