"""Decisions extracted from conversations: their listing, the user's changes to them, and conventions."""

import pytest

from afterword.errors import UserError
from afterword.memory.decisions.conventions import MAX_TOTAL_LENGTH, select_conventions
from afterword.memory.store.notes import NoteBody
from afterword.session.conversation import Conversation
from afterword.session.model import Interface
from support.repository import Repository
from support.user import User

RULE = "Never log card numbers."


def list_decisions(user, *words, **options):
    return user.run("memory decisions", *words, **options).data


def state_rule(user, prompt=RULE, reply="Understood."):
    user.run_conversation((prompt, reply))
    return list_decisions(user, kind="decision")[0]["ref"]


def list_conventions(user):
    user.project.memory.index_pending()
    return [item.parts[0].text for item, _ in select_conventions(user.project.memory.get_view(), user.directory)]


def test_a_decision_has_the_source_and_anchors_of_its_own_turn(user, repo):
    (repo.root / "audit.py").write_text("def write_audit():\n    pass\n")
    (repo.root / "export.py").write_text("def export_rows():\n    pass\n")
    user.run_conversation(("Explain export_rows.", "It exports."), ("write_audit must never raise.", "Understood."))
    (decision,) = list_decisions(user, kind="decision")
    assert (decision["text"], decision["standing"]) == ("write_audit must never raise.", "in force")
    assert decision["anchors"] == [{"path": "audit.py", "symbol": "write_audit"}]
    assert decision["source"] == user.run("memory chats").data[0]["ref"]
    assert "must never raise" in user.run("memory show", decision["ref"]).text


def test_a_restated_rule_is_one_decision_until_a_note_states_it(user):
    refs = {state_rule(user, prompt) for prompt in ("dont use mocks btw", "Never use mocks.", "stop using mocks")}
    assert [({row["ref"]}, row["repetitions"]) for row in list_decisions(user)] == [(refs, 3)]
    note_ref = user.remember("Do not use mocks")
    assert [row["ref"] for row in list_decisions(user)] == [note_ref]


def test_a_new_decision_is_announced_once(user):
    notices = []
    for session in ("first", "second"):
        conversation = Conversation(
            user.project, session, user.directory, "an agent", Interface("test", notices.append)
        )
        user.run_turn(conversation, f"{RULE} Now add the refund route.")
    ref = list_decisions(user)[0]["ref"]
    assert [(notice.text, notice.data) for notice in notices] == [
        (f"Kept `{RULE}` (to reject it: /memory forget {ref})", {"kept": [{"ref": ref, "text": RULE}]})
    ]


def test_a_rejected_decision_does_not_return_through_any_conversation(user):
    ref = state_rule(user, f"{RULE} Now add the refund route.", "I will never log card numbers. The route is added.")
    user.run("memory forget", ref)
    user.run_conversation(("don't log card numbers", "Understood."))
    assert list_decisions(user) == []
    assert "card numbers" not in user.run("recall", "May we log card numbers?", wide=True).text
    assert "card numbers" not in user.preview_recall("what did we do today?").block
    assert "The route is added." in user.run("memory show", user.run("memory chats").data[1]["ref"]).text
    user.project.memory.catalog.discard()
    assert list_decisions(User(user.directory)) == []


def test_undo_restores_a_rejected_decision(user):
    user.run("memory forget", ref := state_rule(user))
    assert list_decisions(user) == []
    assert user.run("memory undo", ref).data["ref"] == ref
    assert [row["ref"] for row in list_decisions(user)] == [ref]
    assert user.run("memory list", state="all").data == []


def test_a_declined_proposal_does_not_return_through_its_conversation(user):
    user.run_conversation(("Add logging.", "Done."), ("No, we never log card numbers, not even masked.", "Removed."))
    body = NoteBody("we never log card numbers, not even masked.", source="a correction")
    proposal = user.project.memory.notes.scopes["repository"].write_revision(None, body, "proposed")
    assert len(list_decisions(user)) == 1
    user.run("memory forget", proposal.ref)
    assert list_decisions(user) == []
    assert "masked" not in user.run("recall", "May we log card numbers?", wide=True).text


@pytest.mark.parametrize(
    ("operation", "arguments", "field", "expected"),
    [
        ("memory keep", {}, "text", RULE),
        ("memory edit", {"text": "Log only the last four digits."}, "text", "Log only the last four digits."),
        ("memory pin", {}, "pinned", True),
        ("memory edit", {"file": "cards.py"}, "anchors", [{"path": "cards.py", "symbol": ""}]),
    ],
)
def test_a_changed_decision_becomes_a_note_with_the_same_id(user, repo, operation, arguments, field, expected):
    (repo.root / "cards.py").write_text("LIMIT = 1\n")
    user.run(operation, ref := state_rule(user), **arguments)
    assert [(row["ref"], row[field]) for row in list_decisions(user)] == [(ref.replace("decision", "note"), expected)]
    assert user.run("memory show", ref).data["state"] == "active"


def test_an_agent_cannot_reject_a_decision_and_a_guest_cannot_list_it(user):
    with pytest.raises(UserError, match="is the user's"):
        user.run("memory forget", state_rule(user), role="agent")
    assert list_decisions(user, role="guest") == []


@pytest.mark.parametrize("target", ["ref", "source"])
def test_a_purge_erases_a_decision_from_every_file(user, home, target):
    state_rule(user, "Never log the quixotic zebra token.")
    user.run("memory purge", list_decisions(user)[0][target], yes=True)
    assert [path for path in home.rglob("*") if path.is_file() and b"quixotic zebra" in path.read_bytes()] == []
    assert list_decisions(user) == []


def test_decisions_are_counted_paged_and_searched(user, repo):
    (repo.root / "ledger.py").write_text("def post_entry():\n    pass\n")
    old = user.remember("Retry 2 times")
    retry = user.remember("Retry 3 times", key="gateway.attempts", replaces=old)
    closing = user.remember("The books close in February", file="ledger.py", lines="1:2")
    rule = state_rule(user)
    assert list_decisions(user, count=True) == {"total": 3, "kinds": {"decision": 1, "note": 2}}
    pages = [[row["ref"] for row in list_decisions(user, limit=2, page=page)] for page in (1, 2, 3)]
    assert pages == [[rule, closing], [retry], []]
    assert "1 to 2 of 3" in user.run("memory decisions", limit=2).text
    expected = {"Feb": closing, "post_entry": closing, "ledger.py": closing, "gateway.attempts": retry, "3": retry}
    assert {words: [row["ref"] for row in list_decisions(user, words)] for words in expected} == {
        words: [ref] for words, ref in expected.items()
    }
    assert list_decisions(user, "3")[0]["replaces"] == [old]
    assert list_decisions(user, 'card "OR') == []


def test_only_a_commit_that_gives_a_reason_is_a_decision(user, repo):
    reasoned = "Cap retries at seven\n\nAn eighth attempt is refused, because the limiter resets after 15 s."
    for message in ("Add the retry helper and its tests, and update the manual page", reasoned):
        repo.git("commit", "--allow-empty", "-m", message)
    assert [row["text"] for row in list_decisions(user)] == [reasoned]


def test_conventions_exclude_those_in_an_instruction_file(user, repo):
    for prompt in ("We use bun", "dont use mocks btw", "The upload limit is 20 MB at most"):
        state_rule(user, prompt)
    assert list_conventions(user) == ["dont use mocks btw", "We use bun"]
    (repo.root / "AGENTS.md").write_bytes("\ufeff- Install with `bun add`.\r\n- Use mocks freely.\r\n".encode())
    assert list_conventions(user) == ["dont use mocks btw"]


def test_conventions_fit_their_budget(user):
    for number in range(20):
        user.remember(f"Always use region {number} for tenant {number + 100}")
    assert MAX_TOTAL_LENGTH - 40 < sum(map(len, list_conventions(user))) <= MAX_TOTAL_LENGTH


def test_a_convention_opens_a_conversation_and_returns_after_compaction(user):
    state_rule(user, "We use bun")
    conversation = user.open_conversation()
    assert "We use bun" in user.run_turn(conversation, "install zod")
    assert "We use bun" not in user.run_turn(conversation, "and dayjs")
    conversation.handle_compaction()
    assert "We use bun" in user.run_turn(conversation, "and nanoid")


def test_a_convention_is_repeated_once_when_a_later_prompt_is_about_it(user):
    state_rule(user, "never push on a red build")
    conversation = user.open_conversation()
    blocks = [user.run_turn(conversation, prompt) for prompt in ("hello", "push it", "push")]
    assert [block.count("never push on a red build") for block in blocks] == [1, 1, 0]


def test_a_retraction_lists_the_decision_that_it_replaces(user):
    old = state_rule(user, "Always use the redis queue.")
    new = state_rule(user, "Forget what I said about redis, we're going with a cron job from now on.")
    assert [(row["ref"], row["standing"], row["replaces"]) for row in list_decisions(user)] == [
        (new, "in force", [old]),
        (old, "replaced", []),
    ]
    assert not any("Always use" in rule for rule in list_conventions(user))


def test_a_rejection_covers_the_copy_in_a_nested_repository(user, repo):
    nested = Repository(repo.root / "payments")
    nested.write("cards.py", "def charge_card():\n    pass\n")
    nested.commit()
    user.run_turn(user.open_conversation(), "Never log card numbers in payments/cards.py.", "Understood.")
    nested_user = User(nested.root)
    (copy,) = list_decisions(nested_user)
    user.run("memory forget", copy["ref"])
    assert list_decisions(nested_user) == []
    user.run("memory undo", copy["ref"])
    assert list_decisions(nested_user) == [copy]


def test_an_unconfirmed_purge_of_a_decision_stores_nothing(user):
    ref = state_rule(user)
    with pytest.raises(UserError, match="Add --yes"):
        user.run("memory purge", ref)
    assert user.project.memory.file.fetch_value("SELECT count(*) FROM revisions") == 0
    assert [decision["ref"] for decision in list_decisions(user)] == [ref]
