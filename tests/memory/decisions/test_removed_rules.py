"""A rule that the user has removed is not recalled from the conversation that stated it."""

import pytest

RULE = "Always round refund amounts with the ibex rule."


def list_texts(user):
    return [row["text"] for row in user.run("memory decisions").data]


@pytest.mark.parametrize("everywhere", [False, True])
def test_forgetting_a_note_does_not_restore_the_decision_that_it_restated(user, everywhere):
    user.run_conversation((RULE, "Done."))
    ref = user.remember(RULE, everywhere=everywhere)
    assert list_texts(user) == [RULE]
    user.run("memory forget", ref)
    assert list_texts(user) == []
    assert "ibex" not in user.preview_recall("How do we round refund amounts?").block
    assert "ibex" not in user.preview_recall("What did we do today?").block
    user.run("memory undo", ref)
    assert list_texts(user) == [RULE]


def test_rewording_a_note_does_not_restore_the_decision_that_it_restated(user):
    user.run_conversation((RULE, "Done."))
    user.run("memory edit", user.remember(RULE), "Always round refund amounts half to even.")
    assert list_texts(user) == ["Always round refund amounts half to even."]


def test_a_rule_stated_after_its_note_was_forgotten_is_a_decision(user):
    user.run("memory forget", user.remember(RULE))
    user.run_conversation((RULE, "Done."))
    assert list_texts(user) == [RULE]


@pytest.mark.parametrize("is_rejected_first", [False, True])
def test_purging_a_decision_erases_its_restatement_in_the_reply(user, is_rejected_first):
    answer = "Understood, refunds will be rounded by the ibex rule. The export runs at midnight."
    conversation = user.run_conversation((f"{RULE} Now explain the export schedule.", answer))
    (row,) = user.run("memory decisions").data
    if is_rejected_first:
        user.run("memory forget", row["ref"])
    user.run("memory purge", row["ref"], yes=True)
    (turn,) = user.project.memory.episodes.get_session_turns(conversation.session_id)
    assert turn.answered == "[purged] The export runs at midnight."
    assert "ibex" not in user.preview_recall("What did we do today?").block
