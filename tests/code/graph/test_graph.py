"""The graph queries other than `find_callers`."""

import pytest

from afterword.errors import NotFound
from support.marked import index_project

SHOP = """
    #- shop/__init__.py
    from .billing import charge
    #- shop/billing.py
    class Card:
        def charge(self): ...
    class Debit(Card): ...
    class Prepaid(Debit): ...
    def charge(card: Card):
        card.charge()
        print(card)
    #- shop/checkout.py
    import os
    from shop import charge
    def pay(card): charge(card)
    def checkout(card): pay(card)
    def guess(thing): thing.charge()
    def above_a_guess(): guess(1)
    #- shop/report.py
    from . import billing
    #- tests/test_checkout.py
    from shop.checkout import checkout
    def charge(): ...
    def test_checkout(): checkout(1)
    #- README.md
    # Install 1.2
"""


@pytest.fixture
def graph():
    with index_project(SHOP) as (graph, _):
        yield graph


def list_symbols(definitions):
    return [definition.symbol for definition in definitions]


def test_definitions_sort_full_names_first_and_tests_last(graph):
    assert list_symbols(graph.find_definitions("charge")) == [
        "shop/billing.py::charge",
        "shop/billing.py::Card.charge",
        "tests/test_checkout.py::charge",
    ]


def test_every_symbol_syntax_finds_the_definition(graph):
    for symbol in "Card.charge", "billing.py::Card.charge", "Card::charge", "Prepaid.charge", "billing.Card.charge()":
        assert list_symbols(graph.find_definitions(symbol)) == ["shop/billing.py::Card.charge"]
    assert list_symbols(graph.find_definitions("shop/billing.py::charge")) == ["shop/billing.py::charge"]
    assert list_symbols(graph.find_definitions("Install 1.2")) == ["README.md::Install 1.2"]


def test_an_unknown_name_raises_not_found_with_suggestions(graph):
    for symbol, suggestion in [
        ("chekout", "checkout"),
        ("Checkout", "checkout"),
        ("Cart.pay", "shop/checkout.py::pay"),
        ("shop/billing.py::pay", "shop/checkout.py::pay"),
    ]:
        with pytest.raises(NotFound) as raised:
            graph.find_callers(symbol)
        assert raised.value.suggestions[0] == suggestion
    for symbol in "", "::", ".", "a.py::":
        with pytest.raises(NotFound):
            graph.find_definitions(symbol)


def test_outline_is_in_source_order(graph):
    assert [d.name for d in graph.get_outline("shop/billing.py")] == [
        "Card",
        "Card.charge",
        "Debit",
        "Prepaid",
        "charge",
    ]
    with pytest.raises(NotFound, match=r"shop/billing\.py"):
        graph.get_outline("billing.py")


def test_callees_exclude_libraries(graph):
    actual = [(call.target.name, call.certain) for call in graph.find_callees("shop/billing.py::charge")]
    assert actual == [("Card.charge", True)]
    assert [(call.target.name, call.certain) for call in graph.find_callees("guess")] == [("Card.charge", False)]


def test_subclasses_are_transitive(graph):
    assert [item.name for item in graph.find_subclasses("Card")] == ["Debit", "Prepaid"]


def test_importers_of_a_file_and_of_a_re_exported_symbol(graph):
    assert [(i.path, i.line) for i in graph.find_importers("shop/billing.py")] == [
        ("shop/__init__.py", 1),
        ("shop/report.py", 1),
    ]
    assert graph.find_importers("shop.billing") == graph.find_importers("shop/billing.py")
    assert [(i.path, i.line) for i in graph.find_importers("shop/billing.py::charge")] == [
        ("shop/__init__.py", 1),
        ("shop/checkout.py", 2),
    ]
    assert graph.list_imported_paths("shop/checkout.py") == ["shop/__init__.py"]


def test_impact_follows_certain_calls_to_a_depth_and_marks_tests(graph):
    actual = [
        (affected.name, affected.depth, affected.certain, affected.is_test)
        for affected in graph.find_impact("Card.charge", depth=4)
    ]
    assert actual == [
        ("charge", 1, True, False),
        ("guess", 1, False, False),
        ("pay", 2, True, False),
        ("checkout", 3, True, False),
        ("test_checkout", 4, True, True),
    ]
    assert [affected.name for affected in graph.find_impact("Card.charge", depth=2)] == ["charge", "guess", "pay"]
    assert [affected.name for affected in graph.find_impact("Card", depth=2)] == ["Debit", "charge", "Prepaid", "pay"]


def test_long_chains_do_not_overflow_the_stack():
    lines = ["class C0:\n    def run(self): ...", "v0 = C0()"]
    lines += [f"class C{n + 1}(C{n}): ...\nv{n + 1} = v{n}.other()" for n in range(1500)]
    with index_project("#- a.py\n" + "\n".join([*lines, "v1500.run()", "C1500().run()\n"])) as (graph, _):
        assert len(graph.find_callers("run")) == 2
        assert len(graph.find_subclasses("C0")) == 1500
