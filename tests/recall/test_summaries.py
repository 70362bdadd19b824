import pytest

from afterword.memory.decisions.reversals import is_assertion
from afterword.recall.excerpts import Turn
from afterword.recall.query import is_procedure
from afterword.recall.summaries import select_turn, summarize_turn

PLAN = """Implement the following plan:

# Plan: Export invoices as CSV

## Context

Accountants copy each invoice by hand. The exporter must stream its rows.
"""
REPLY = """Let me read the exporter first.

All 48 tests pass, and lint is clean. Here's a summary of the changes:

## Backend

1. **Added** `write_csv`, which streams one row for each invoice line and quotes every field.
2. Updated the route.

Would you like me to commit?
"""


def test_a_plan_is_given_by_its_title_and_an_answer_by_its_outcome():
    assert summarize_turn(Turn(PLAN, REPLY), {}) == Turn(
        "Export invoices as CSV. Accountants copy each invoice by hand. The exporter must stream its rows.",
        "Added `write_csv`, which streams one row for each invoice line and quotes every field.",
    )


@pytest.mark.parametrize("answer", ["Done.", "All tests pass. Let me know if you need more.", ""])
def test_an_answer_that_fits_any_turn_is_left_out(answer):
    assert summarize_turn(Turn("quote each field", answer), {}).answer == ""


def test_without_a_match_the_first_complete_request_is_selected():
    turns = [Turn("add one more test", ""), Turn("stream the invoice export to the browser as CSV rows", "")]
    assert select_turn(turns, {}) == turns[1]
    assert select_turn(turns, {"test": 1}) == turns[0]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [("rebase on main and resolve the conflicts", True), ("merge the invoice and receipt templates", False)],
)
def test_version_control_steps_are_procedure(prompt, expected):
    assert is_procedure(prompt) == expected


@pytest.mark.parametrize("character", ["?", "1"])
def test_a_long_run_of_one_character_is_summarized_and_checked_for_a_reversal(character):
    """A pattern that backtracks over the run would take many minutes."""
    text = f"We no longer use {character * 300_000}x as a separator."
    assert summarize_turn(Turn("Change the separator", text), {}).answer.startswith("We no longer use")
    assert is_assertion(text)
