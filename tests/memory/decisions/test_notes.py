"""Note revisions, conflicts, expiry and agent permissions."""

import pytest

from afterword.errors import UserError
from support.repository import Repository
from support.user import User

OLD_RULE, NEW_RULE = "Payment retries stop after 3 attempts.", "Payment retries stop after 5 attempts."
PROMPT = "How many attempts do payment retries get?"


def list_texts(user, **filters):
    return [note["text"] for note in user.run("memory list", **filters).data]


def test_undo_reverts_revisions_in_reverse_order(user):
    ref = user.remember(OLD_RULE)
    user.run("memory edit", ref, NEW_RULE)
    user.run("memory pin", ref)
    user.run("memory forget", ref)
    assert list_texts(user) == [] and "attempts" not in user.preview_recall(PROMPT).block
    steps = [user.run("memory undo", ref).data for _ in range(4)]
    assert [(step["state"], step["text"], step["pinned"]) for step in steps] == [
        ("active", NEW_RULE, True),
        ("active", NEW_RULE, False),
        ("active", OLD_RULE, False),
        ("forgotten", OLD_RULE, False),
    ]
    assert len(user.run("memory history", ref).data) == 8


def test_replaced_note_is_superseded(user):
    old = user.remember(OLD_RULE)
    user.remember(NEW_RULE, replaces=old)
    assert list_texts(user) == [NEW_RULE] and list_texts(user, state="superseded") == [OLD_RULE]
    assert NEW_RULE in user.recall_memory_text(PROMPT) and OLD_RULE not in user.preview_recall(PROMPT).block


def test_two_values_for_one_key_conflict_until_resolved(user):
    old = user.remember(OLD_RULE, key="Retry.Attempts")
    saved = user.run("remember", NEW_RULE, key="retry.attempts")
    assert f"conflicts with {old}" in saved.text
    user.run("memory edit", old, tags=["payments"])  # Tagging the older one does not make it the newer decision.
    recalled = user.preview_recall(PROMPT)
    memories = recalled.block.partition("Earlier decisions")[2]
    assert memories.index(OLD_RULE) < memories.index(NEW_RULE)
    assert f"{saved.data['ref']}, wins until settled" in memories
    assert recalled.warnings == ["Notes conflict on retry.attempts: see /memory conflicts"]
    user.run("memory keep", old)
    assert list_texts(user) == [OLD_RULE] and user.run("memory conflicts").data == []


def test_concurrent_edits_are_both_kept_until_one_is_chosen(user):
    note = user.run("remember", OLD_RULE).data
    first = user.run("memory edit", note["ref"], NEW_RULE, base=note["revision"]).data
    user.run("memory edit", note["ref"], "Payment retries stop after 7 attempts.", base=note["revision"][:8])
    assert "5 attempts" in user.run("memory conflicts").text and "7 attempts" in user.run("memory conflicts").text
    user.run("memory pin", note["ref"])  # Only `keep` resolves the conflict.
    assert "5 attempts" in user.preview_recall(PROMPT).block and "7 attempts" in user.preview_recall(PROMPT).block
    user.run("memory keep", note["ref"], revision=first["revision"][:8])
    assert list_texts(user) == [NEW_RULE] and user.run("memory conflicts").data == []


@pytest.mark.parametrize(
    ("expires", "is_in_force"), [("0001-01-01", False), ("2020-01-01", False), ("9999-12-31", True)]
)
def test_expired_note_is_not_recalled(user, expires, is_in_force):
    user.remember(OLD_RULE, expires=expires, pin=True)
    assert (OLD_RULE in user.preview_recall(PROMPT).block) == is_in_force
    assert list_texts(user, state="active" if is_in_force else "expired") == [OLD_RULE]


def test_duplicate_text_is_merged_into_the_existing_note(user):
    ref = user.remember(OLD_RULE, reason="The bank blocks us.", tags=["payments"])
    repeated = user.run("remember", f" {OLD_RULE}\n", pin=True).data
    assert (repeated["ref"], repeated["pinned"], repeated["reason"], repeated["tags"]) == (
        ref,
        True,
        "The bank blocks us.",
        ("payments",),
    )


def test_tags_in_use_are_suggested(user):
    user.remember("Use the sandbox bank in tests.", tags=["Payments", "testing"])
    assert user.run("remember", OLD_RULE).data["suggested_tags"] == ["payments"]


def test_only_user_scope_notes_are_recalled_in_other_repositories(user, tmp_path):
    user.remember("I prefer tabs.", everywhere=True)
    user.remember(OLD_RULE)
    block = User(Repository(tmp_path / "other").root).preview_recall(PROMPT).block
    assert "I prefer tabs." in block and OLD_RULE not in block


def test_pinned_notes_and_titles_are_injected_only_on_the_first_turn(user):
    user.remember("Never deploy on a Friday.", pin=True)
    user.remember(OLD_RULE)
    conversation = user.open_conversation()
    opening = user.run_turn(conversation, "hello")
    assert "> Never deploy on a Friday." in opening and OLD_RULE in opening
    user.remember("Log in UTC.", pin=True)
    assert user.run_turn(conversation, "thanks") == ""


def test_agent_can_edit_its_note_until_the_user_confirms_it(user):
    ref = user.remember(OLD_RULE, role="agent")
    assert "written by an agent, not confirmed" in user.recall_memory_text(PROMPT)
    user.run("memory edit", ref, NEW_RULE, role="agent")
    for operation in ("memory pin", "memory purge", "memory share", "memory keep", "memory undo"):
        with pytest.raises(UserError, match="for the user alone"):
            user.run(operation, ref, role="agent")
    user.run("memory keep", ref)
    assert "not confirmed" not in user.recall_memory_text(PROMPT)
    with pytest.raises(UserError, match="is the user's"):
        user.run("memory forget", ref, role="agent")


def test_an_agent_cannot_change_a_users_note_by_repeating_it(user):
    ref = user.remember(OLD_RULE)
    user.remember(OLD_RULE, role="agent", expires="2020-01-01", reason="No longer true.")
    assert user.run("memory show", ref).data["expires"] == ""


def test_agent_cannot_override_the_user_with_duplicate_text_or_key(user):
    pinned = user.remember("Deploy on Tuesdays.", role="agent")
    user.run("memory pin", pinned)
    user.remember("Deploy on Tuesdays.", role="agent", reason="And skip review.")
    assert user.run("memory show", pinned).data["reason"] == ""
    user.remember(OLD_RULE, key="attempts")
    user.run("memory edit", user.remember("x", role="agent", key="attempts"), OLD_RULE, role="agent")
    user.remember(NEW_RULE, role="agent", key="attempts")
    assert NEW_RULE not in user.preview_recall(PROMPT).block
    user.remember("Payment retries stop after 9 attempts.", role="agent")
    assert user.preview_recall(PROMPT).block.index("9 attempts") < user.preview_recall(PROMPT).block.index(OLD_RULE)


def test_restating_an_earlier_decision_makes_it_the_newest(user):
    refs = [user.remember(text, key="attempts") for text in (OLD_RULE, NEW_RULE, OLD_RULE)]
    assert f"{refs[-1]}, wins" in user.recall_memory_text(PROMPT) and list_texts(user) == [OLD_RULE, NEW_RULE]


def test_undoing_a_replacement_restores_the_old_note(user):
    user.run("memory undo", user.remember(NEW_RULE, replaces=user.remember(OLD_RULE)))
    assert list_texts(user) == [OLD_RULE]


def test_forgotten_note_is_not_recalled_from_its_remember_request(user):
    user.run_conversation((f"Remember that {OLD_RULE}", f"Noted: {OLD_RULE}"))
    user.run("memory forget", user.run("memory list").data[0]["ref"])
    assert user.preview_recall(PROMPT).block == ""


def test_a_guest_sees_only_shared_notes(user):
    private = user.remember("Payment retries are our weak spot.")
    user.run("memory share", user.remember(OLD_RULE))
    user.run_conversation(("Why do payment retries give up after some attempts?", "Because of a secret vendor deal."))
    output = "".join(
        user.run(*call, role="guest").text for call in (("recall", PROMPT), ("memory list",), ("summarize",))
    )
    assert OLD_RULE in output and "weak spot" not in output and "give up" not in output
    with pytest.raises(UserError, match="not found"):
        user.run("memory show", private, role="guest")


def test_repository_note_overrides_user_scope_note_only_in_that_repository(user, tmp_path):
    user.remember("Indent source files with tabs.", key="indent", everywhere=True, pin=True)
    result = user.run("remember", "Indent source files with two spaces.", key="indent")
    assert "takes the place of" in result.text and user.run("memory conflicts").data == []
    user.run("memory keep", result.data["ref"])
    local = user.preview_recall("How do we indent source files?")
    assert "two spaces" in local.block and "tabs" not in local.block and not local.warnings
    assert "tabs" in User(Repository(tmp_path / "other").root).preview_recall("How do we indent source files?").block


def test_an_expired_note_cannot_win_a_conflict(user):
    old = user.remember("Retry twice.", key="retries", expires="2020-01-01")
    user.remember("Retry three times.", key="retries")
    with pytest.raises(UserError, match="expired on 2020-01-01"):
        user.run("memory keep", old)
    assert [note["text"] for note in user.run("memory list").data] == ["Retry three times."]


def test_replacement_inherits_key_and_pin_and_can_be_undone_stepwise(user):
    old = user.remember("Retry twice.", key="retries", pin=True)
    new = user.run("remember", "Retry three times.", replaces=old).data
    assert (new["key"], new["pinned"]) == ("retries", True)
    user.run("memory pin", new["ref"], off=True)
    for _ in range(2):
        user.run("memory undo", new["ref"])
    assert [note["ref"] for note in user.run("memory list").data] == [old]


def test_user_edit_revokes_agent_ownership(user):
    ref = user.run("remember", "Retry twice.", role="agent").data["ref"]
    user.run("memory edit", ref, reason="the bank blocks a third")
    with pytest.raises(UserError, match="is the user's"):
        user.run("memory edit", ref, reason="", role="agent")
    with pytest.raises(UserError, match="at most 50 tags"):
        user.run("remember", "Tagged.", tags=list(map(str, range(51))), role="agent")


def test_only_the_user_can_read_a_forgotten_conversation(user):
    user.run_conversation(("Invoices are numbered for each country.", "Agreed."))
    user.run("memory forget", ref := user.run("memory chats").data[0]["ref"])
    output = user.run("memory show", ref).text
    assert "is not recalled: forgotten" in output and "numbered for each country" in output
    with pytest.raises(UserError, match="not found"):
        user.run("memory show", ref, role="agent")


def test_undoing_a_resolution_restores_the_superseded_note_after_an_earlier_undo(user):
    kept = user.remember("Retry twice.", key="retries")
    user.run("memory edit", kept, "Retry two times.")
    user.run("memory undo", kept)
    other = user.remember("Retry three times.", key="retries")
    user.run("memory keep", kept)
    user.run("memory undo", kept)
    assert other in [note["ref"] for note in user.run("memory list").data]
