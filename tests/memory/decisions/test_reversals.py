"""A reversal travels with the decision that it reverses, and only a certain one replaces it."""

import pytest

from afterword.memory.decisions.standing import get_standing
from afterword.recall.standing_lines import render_standing

REVERSALS = {
    "Dates are stored in local time.": "ops wants UTC everywhere in the database going forward",
    "Uploads are capped at 10 MB.": "customers keep hitting the cap, let them send files up to 50",
    "Emails go out through SendGrid.": "contract ended, Postmark handles all mail now",
    "Always squash commits when merging.": "scratch that, keep full history, plain merge commits",
    "We deploy with Heroku.": "we moved everything to Fly.io last week",
    "Search is case sensitive.": "people hate that, ignore case when searching",
    "Receipts are sent synchronously.": "checkout is too slow, the worker sends the receipts",
    "日志保留三十天。": "合规要求变了，日志改成保留一年",
}


def read_standing(user, ref):
    user.project.memory.refresh()
    view = user.project.memory.get_view()
    return get_standing(view.find_by_ref(ref)[0], view, user.project.create_anchor_resolver())


def test_each_reversal_travels_with_its_own_decision(user):
    refs = {text: user.remember(text) for text in REVERSALS}
    for reversal in REVERSALS.values():
        user.run_conversation((reversal, "Understood."))
    standings = {text: read_standing(user, ref) for text, ref in refs.items()}
    assert {text: [each.text for each in standing.amendments] for text, standing in standings.items()} == {
        text: [reversal] for text, reversal in REVERSALS.items()
    }
    assert all(standing.is_in_force for standing in standings.values())


@pytest.mark.parametrize(
    ("others", "retraction", "expected"),
    [
        ([], "forget what I said about the export timeout, there is none", "replaced"),
        ([], "forget what I said about the search timeout, there is none", "in force"),
        (["The search timeout is 2 seconds."], "forget what I said about the timeout, there is none", "in force"),
    ],
)
def test_only_an_unambiguous_retraction_replaces(user, others, retraction, expected):
    ref, *_ = map(user.remember, ["The export timeout is 90 seconds.", *others])
    user.run_conversation((retraction, "Understood."))
    standing = read_standing(user, ref)
    assert standing.status == expected
    label, quotation = render_standing(standing)
    assert label.startswith("Standing: replaced on " if expected == "replaced" else "Said later")
    assert quotation == f"> {retraction}"


def test_a_statement_that_resembles_many_memories_reverses_none(user):
    refs = [
        user.remember(f"The {name} page shows a spinner while it loads.") for name in ("cart", "order", "help", "tax")
    ]
    user.run_conversation(("slow screens feel broken without a progress indicator", "Understood."))
    quoted = [each.text for ref in refs for each in read_standing(user, ref).amendments]
    assert "slow screens feel broken without a progress indicator" not in quoted


def test_a_bare_retraction_travels_with_the_previous_prompt(user):
    user.run_conversation(("always indent with tabs", "Understood."), ("actually, scrap that", "Understood."))
    [ref] = [row["ref"] for row in user.run("memory decisions").data if "tabs" in row["text"]]
    assert [each.text for each in read_standing(user, ref).amendments] == ["actually, scrap that"]


def test_earlier_statement_of_a_resumed_conversation_is_not_a_reversal(user):
    conversation = user.run_conversation(("we moved everything to Fly.io last week", "Understood."))
    ref = user.remember("We deploy with Heroku.")
    user.run_turn(conversation, "tidy the footer")
    assert read_standing(user, ref).amendments == ()


def test_forgotten_or_private_reversal_is_not_quoted(user):
    ref = user.remember("We deploy with Heroku.")
    user.run("memory share", ref)
    user.run_conversation(("we moved everything to Fly.io last week", "Understood."))
    assert read_standing(user, ref).amendments
    shared_view = user.project.memory.get_view(shared_only=True)
    assert get_standing(shared_view.find_by_ref(ref)[0], shared_view).amendments == ()
    user.run("memory forget", user.run("memory chats").data[0]["ref"])
    assert read_standing(user, ref).amendments == ()


def test_reversal_follows_the_note_in_a_block_and_on_a_page(user, repo):
    repo.write("deploy.py", "def deploy(): ...\n")
    user.remember("We deploy with Heroku.")
    user.run_conversation(("we moved everything to Fly.io last week", "Understood."))
    assert "> we moved everything to Fly.io last week" in user.preview_recall("set up the Heroku dyno").block
    line = next(line for line in user.run("summarize").text.splitlines() if "Heroku" in line)
    assert "Said later" in line
    assert "we moved everything" in line
