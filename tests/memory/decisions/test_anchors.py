"""An anchor follows its definition through moves, renames and edits, and never attaches to another."""

import itertools

import pytest

from afterword.memory.items import Anchor
from afterword.recall.file_memories import list_file_decisions

BODY = """
def {name}(invoice, rate):
    subtotal = sum(line.amount for line in invoice.lines)
    {extra}
    return round_cents(subtotal * rate)
"""
NEIGHBOR = "def describe(invoice):\n    return invoice.number\n"


def write_code(repo, steps):
    body = BODY.format(
        name="apply_vat" if "rename" in steps else "add_tax", extra="audit(subtotal)" if "edit" in steps else ""
    )
    repo.write("billing.py", NEIGHBOR + body * ("move" not in steps))
    if "move" in steps:
        repo.write("tax/vat.py", body)


def list_locations(user, path):
    user.project.catch_up()
    user.project.memory.index_pending()
    memories = list_file_decisions(user.project, user.project.memory.get_view(), path)
    return [(memory.definition and memory.definition.name, memory.status.state) for memory in memories]


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize("steps", [*itertools.permutations(["move", "rename", "edit"], 2), ["move", "rename", "edit"]])
def test_anchor_follows_unobserved_changes(user, repo, steps, is_committed):
    write_code(repo, [])
    repo.commit()
    user.remember("`add_tax` rounds once, on the total.")
    for count in range(1, len(steps) + 1):
        write_code(repo, steps[:count])
        if is_committed:
            repo.commit()
    expected = [("apply_vat" if "rename" in steps else "add_tax", "changed" if "edit" in steps else "same")]
    assert list_locations(user, "tax/vat.py") == expected * ("move" in steps)
    assert list_locations(user, "billing.py") == expected * ("move" not in steps)


def test_anchor_follows_a_rewrite_after_an_observed_rename(user, repo):
    write_code(repo, [])
    repo.commit()
    user.remember("`add_tax` rounds once, on the total.")
    write_code(repo, ["rename"])
    assert list_locations(user, "billing.py") == [("apply_vat", "same")]
    repo.write("billing.py", NEIGHBOR + "def apply_vat(order):\n    return gateway.quote(order)\n")
    assert list_locations(user, "billing.py") == [("apply_vat", "changed")]


def test_anchor_follows_a_split_file(user, repo):
    write_code(repo, [])
    repo.commit()
    user.remember("`add_tax` rounds once, on the total.")
    repo.git("rm", "billing.py")
    repo.write("billing/text.py", NEIGHBOR)
    repo.write("billing/tax.py", BODY.format(name="add_tax", extra="audit(subtotal)"))
    repo.commit()
    assert list_locations(user, "billing/tax.py") == [("add_tax", "changed")]
    assert list_locations(user, "billing/text.py") == []


def test_deleted_definition_is_not_confused_with_a_similar_or_same_name_one(user, repo):
    similar = BODY.format(name="add_duty", extra="audit(subtotal)")
    repo.write("billing.py", BODY.format(name="add_tax", extra="") + similar)
    repo.write("legacy.py", "def add_tax(price):\n    return price * 2\n")
    repo.commit()
    user.remember("Round once, on the total.", file="billing.py", lines="1:4")
    repo.write("billing.py", similar)
    assert list_locations(user, "billing.py") == [(None, "gone")]
    assert list_locations(user, "legacy.py") == []


def test_anchor_without_a_sketch_follows_a_move_and_an_edit(user, repo):
    write_code(repo, ["move", "edit"])
    user.project.catch_up()
    status = user.project.create_anchor_resolver().locate(Anchor("billing.py", "add_tax", "0123456789ab"))
    assert status.change_description == "add_tax in billing.py is now add_tax in tax/vat.py and has changed"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("1:14", "Cart"),
        ("2:2", "Cart"),
        ("4:12", "Cart.total"),
        ("5:5", "Cart.total"),
        ("7:12", "Cart.total"),
        ("8:12", "Cart.total"),
        ("9:10", "Cart.total.price"),
        ("12:12", "Cart.total"),
    ],
)
def test_selection_anchors_the_selected_definition(user, repo, lines, expected):
    source = """
    @dataclass
    class Cart:
        "A cart."
        @cached(
            seconds=3,
        )
        def total(self):
            rate = 2
            def price(line):
                return line.amount * rate

            return sum(map(price, self.lines))


    """
    repo.write("cart.py", source)
    anchors = user.run("remember", "Totals exclude tax.", file="cart.py", lines=lines).data["anchors"]
    assert [anchor.symbol for anchor in anchors] == [expected]


def test_turn_without_code_is_anchored_to_what_the_answer_names(user, repo):
    write_code(repo, [])
    user.run_conversation(("never round per line, the auditors object", "Understood. add_tax stays as it is."))
    (turn,) = user.project.memory.episodes.list_newest(1)[0]
    assert [anchor[:2] for anchor in turn.anchors] == [("billing.py", "add_tax")]
