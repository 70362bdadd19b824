"""A memory and an export written by release 0.1.0 open whole."""

import shutil

import pytest

from support.format_1 import DIRECTORY, EXPECTED, open_linked_user, select_fields


@pytest.fixture
def upgraded_user(repo, configure):
    return open_linked_user(repo, with_memory=True)


def test_notes_revisions_and_conflicts_are_unchanged(upgraded_user):
    actual = {
        "notes": upgraded_user.run("memory list", state="all").data,
        "history": {ref: upgraded_user.run("memory history", ref).data for ref in EXPECTED["history"]},
        "conflicts": upgraded_user.run("memory conflicts").data,
    }
    expected = {key: EXPECTED[key] for key in actual}
    assert select_fields(actual, expected) == expected
    assert len(actual["notes"]) == 9 and len(actual["conflicts"]) == 1


def test_conversations_keep_their_turns_and_outcomes(upgraded_user):
    # `date` depends on the local time zone.
    expected = [{key: value for key, value in chat.items() if key != "date"} for chat in EXPECTED["chats"]]
    assert select_fields(upgraded_user.run("memory chats").data, expected) == expected
    _, forgotten, undone, done = (upgraded_user.run("memory show", chat["ref"]).text for chat in expected)
    assert "Print shipping labels in landscape orientation." in forgotten and "labels are landscape." in forgotten
    assert "Cache exchange rates for an hour" in undone and "Exchange rates are cached for an hour." in undone
    assert "About: prorate in billing.py" in done and "on branch main" in done and "Check:" not in done
    for text in ("a cent too high.", "Should it round down?", "finance audits every refund.", "floors to whole cents."):
        assert text in done


def test_stored_conversations_yield_their_decisions(upgraded_user):
    (decision,) = upgraded_user.run("memory decisions", kind="decision").data
    assert decision["text"] == "Yes, finance audits every refund."
    assert decision["context"]["In answer to"].endswith("Should it round down?")


@pytest.mark.parametrize(
    ("prompt", "text", "is_recalled"),
    [
        ("Why are prorated refunds a cent too high?", "finance audits every refund", True),
        ("When are invoices due?", "due in 30 days", True),
        ("When are invoices due?", "due in 14 days", False),
        ("How long do sessions last?", "Sessions last one week", True),
        ("How long do sessions last?", "Sessions last one day", False),
        ("Carry on.", "Log timestamps in UTC. 日志一律使用协调世界时。", True),
        ("Are short commit subjects preferred?", "Prefer short commit subjects", True),
        ("Print the shipping labels in landscape orientation", "landscape", False),
        ("Cache exchange rates in the currency converter", "for an hour", False),
    ],
)
def test_only_memories_in_force_are_recalled(upgraded_user, prompt, text, is_recalled):
    assert (text in upgraded_user.preview_recall(prompt).block) == is_recalled


@pytest.mark.parametrize(("session", "turn_count"), [("unrecorded", 1), ("done", 3)])
def test_a_resumed_conversation_keeps_its_recording_setting(upgraded_user, session, turn_count):
    upgraded_user.run_turn(upgraded_user.open_conversation(session), "Add a footer to the receipt.")
    assert len(upgraded_user.project.memory.episodes.get_session_turns(session)) == turn_count


def test_the_export_imports_into_an_empty_memory(repo, configure, tmp_path):
    user = open_linked_user(repo, with_memory=False)
    user.run("memory import", "markdown", str(shutil.copytree(DIRECTORY / "export", tmp_path / "export")))
    fields = ("ref", "scope", "text", "kind", "reason", "tags", "key", "pinned", "shared", "author", "anchors")
    expected = {
        note["ref"]: {field: note[field] for field in fields} for note in EXPECTED["notes"] if note["state"] == "active"
    }
    actual = {note["ref"]: note for note in user.run("memory list", state="all").data}
    assert len(actual) == len(expected) == 8 and select_fields(actual, expected) == expected


def test_the_export_adds_nothing_to_the_memory_that_wrote_it(upgraded_user, tmp_path):
    upgraded_user.run("memory import", "markdown", str(shutil.copytree(DIRECTORY / "export", tmp_path / "export")))
    notes = upgraded_user.run("memory list", state="all").data
    assert select_fields(notes, EXPECTED["notes"]) == EXPECTED["notes"]
