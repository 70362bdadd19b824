"""The scope of a purge, and the log that blocks reimporting purged text."""

import json
from compression import zstd

import pytest

from afterword.errors import UserError
from afterword.memory.store.harness_logs import get_managed_home
from afterword.memory.store.notes import NoteBody
from afterword.memory.store.quotations import QuotationMatcher
from support.repository import Repository
from support.user import User

RULE = "Never log card numbers in any service."


def get_stored_text(user):
    file = user.project.memory.file
    return " ".join(file.fetch_column("SELECT asked FROM turns UNION ALL SELECT coalesce(body, '') FROM revisions"))


@pytest.mark.parametrize("kind", ["note", "chat"])
def test_another_repository_is_named_and_unchanged(user, tmp_path, kind):
    other, refs = User(Repository(tmp_path / "other").root), {}
    for owner in (other, user):
        owner.run_turn(owner.open_conversation("same-id"), RULE)
        refs[owner] = {"note": owner.remember(RULE), "chat": owner.run("memory chats").data[0]["ref"]}
    expected = get_stored_text(other)

    with pytest.raises(UserError, match="--everywhere") as preview:
        user.run("memory purge", refs[user][kind])
    result = user.run("memory purge", refs[user][kind], yes=True)

    assert refs[other][kind] in str(preview.value) and refs[other][kind] in result.text
    assert str(other.directory) in str(preview.value) and get_stored_text(other) == expected
    assert get_stored_text(user).count(RULE) == (kind == "chat")  # A note that the user saved outlives the episode.


def test_the_agent_log_of_a_workspace_that_recalled_the_note_is_blanked(user, repo):
    site = User(Repository(repo.root / "site").write("app.py", "def pay(): ...\n").parent)
    ref = site.remember(RULE)
    block = user.run_turn(user.open_conversation("first"), "May a service log card numbers?", attach="site/app.py")
    assert RULE in block
    log = get_managed_home() / "sessions/shop/first/session.jsonl.zstd"
    log.parent.mkdir(parents=True)
    log.write_bytes(zstd.compress(b"{}\n") + zstd.compress(json.dumps({"text": block}).encode()))

    site.run("memory purge", ref, yes=True)
    text = zstd.decompress(log.read_bytes()).decode()
    assert RULE not in text and "[purged]" in text


def test_purging_an_episode_erases_a_declined_proposal_made_from_it(user):
    user.run_conversation(("Add logging.", "Added."), ("No, never log card numbers in any service.", "Removed."))
    body = NoteBody("never log card numbers in any service.", source="a correction")
    user.run("memory forget", user.project.memory.notes.scopes["repository"].write_revision(None, body, "proposed").ref)
    user.run("memory purge", user.run("memory chats").data[0]["ref"], yes=True)
    assert "card numbers" not in get_stored_text(user)


def test_a_purged_note_is_not_imported_from_another_file(user, tmp_path):
    user.run("memory purge", user.remember(RULE), yes=True)
    (directory := tmp_path / "notes").mkdir()
    (directory / "same.md").write_text(RULE.upper())
    (directory / "longer.md").write_text(f"{RULE} Mask them instead.")
    counts = user.run("memory import", "markdown", str(directory)).data["counts"]
    assert counts == {"notes added": 1, "notes left out as purged": 1}
    assert [note["text"] for note in user.run("memory list").data] == ["[purged] Mask them instead."]


@pytest.mark.parametrize(
    ("quotation", "text", "expected"),
    [
        ("use pnpm", "Misuse pnpm, USE  pnpm!", "Misuse pnpm, [purged]!"),
        ("Straße — große", "Die STRASSE (grosse).", "Die [purged])."),
        ("退款向下取整", "规则：退款，向下取整。好", "规则：[purged]。好"),
        ("a b a", "x a b a b a y", "x [purged] y"),
    ],
)
def test_a_quotation_matches_whole_words_in_any_case_and_punctuation(quotation, text, expected):
    assert QuotationMatcher((), short_texts=[quotation]).blank(text) == expected
