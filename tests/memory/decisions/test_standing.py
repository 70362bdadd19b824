"""`get_standing` for each kind of memory, and its agreement with the catalog's SQL condition."""

import pytest

from afterword.memory.catalog.item_builders import build_note_item
from afterword.memory.decisions.standing import get_standing
from afterword.memory.sources.adrs import read_adr
from afterword.memory.store.notes import NoteBody


def get_view(user):
    user.project.memory.index_pending()
    return user.project.memory.get_view()


@pytest.mark.parametrize(
    ("state", "expires", "expected"),
    [
        ("active", "", "in force"),
        ("active", "2099-01-01", "in force"),
        ("active", "2020-01-01", "expired"),
        ("proposed", "2020-01-01", "undecided"),
        ("superseded", "", "replaced"),
        ("forgotten", "", "forgotten"),
    ],
)
def test_note_standing(user, state, expires, expected):
    note = user.project.memory.notes.scopes["repository"].write_revision(None, NoteBody("A", expires=expires), state)
    assert get_standing(note).status == expected
    assert bool(get_view(user).find_by_ref(note.ref)) == (expected == "in force")
    if state == "active":
        assert get_standing(build_note_item(note)).status == expected


def test_turn_standing(user):
    episodes = user.project.memory.episodes
    expected = {"done": "in force", "question": "context", "undone": "undone"}
    expected |= dict.fromkeys(["cancelled", "failed", "refused", "interrupted", "lookup"], "undecided")
    for outcome in expected:
        episodes.finish_turn(episodes.begin_turn("one", "Use cents.", directory="", agent="", branch=""), "", outcome)
    turns = episodes.get_session_turns("one")
    assert {turn.outcome: get_standing(turn).status for turn in turns} == expected
    episodes.set_forgotten(turns[0].episode, True)
    assert {get_standing(turn).status for turn in episodes.get_session_turns("one")} == {"forgotten"}


@pytest.mark.parametrize(("status", "expected"), [("Accepted", "in force"), ("Superseded by ADR-2", "replaced")])
def test_adr_standing(user, repo, status, expected):
    repo.write(path := "adr/1-cents.md", f"# Cents\n\nStatus: {status}\n\n## Decision\n\nUse cents.\n")
    assert get_standing(read_adr(user.project.workspace, path)).status == expected


def test_commit_standing(user, repo):
    repo.commit("Start")
    repo.write("pay.py", "ATTEMPTS = 7\n")
    sha = repo.commit("Cap retries")
    (commit,) = get_view(user).find_by_ref(f"commit:{sha}")
    assert get_standing(commit, get_view(user)).is_in_force

    repo.git("revert", "--no-edit", sha)
    status, revert = get_standing(commit, get_view(user))[:2]
    assert (status, revert.reverts) == ("undone", commit.ref)
    repo.git("revert", "--no-edit", "HEAD")
    assert get_standing(commit, get_view(user)).is_in_force

    repo.git("reset", "-q", "--hard", f"{sha}~1")
    assert get_standing(commit, get_view(user)).status == "not on this branch"
    assert get_view(user).find_by_ref(commit.ref) == []


@pytest.mark.parametrize("options", [{"role": "agent"}, {"everywhere": True}])
def test_repository_note_of_the_user_replaces_a_newer_note_with_lower_precedence(user, options):
    refs = user.remember("Retry twice.", key="retries"), user.remember("Retry once.", key="retries", **options)
    view = get_view(user)
    (higher,), (lower,) = map(view.find_by_ref, refs)
    assert get_standing(higher, view).is_in_force
    assert get_standing(lower, view)[:2] == ("replaced", higher)
