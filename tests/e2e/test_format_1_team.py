"""The team's PostgreSQL table, as release 0.1.0 wrote it, opens whole."""

from contextlib import closing

import pytest

from support.format_1 import DIRECTORY, EXPECTED, open_linked_user, select_fields
from support.postgres import Postgres

# Private revisions never reach the server, so a teammate dates each of these notes by its last revision.
SHARED_NOTES = {
    note["ref"]: note | {"at": EXPECTED["history"][note["ref"]][-1]["at"]}
    for note in EXPECTED["notes"]
    if note["shared"]
}


@pytest.fixture
def restored_server(monkeypatch):
    with closing(Postgres()) as server:
        with server.connect() as connection:
            connection.execute((DIRECTORY / "team.sql").read_text(encoding="utf-8"))
        monkeypatch.setenv("AFTERWORD_TEAM_URL", server.url)
        yield server


def test_a_new_member_receives_every_revision(restored_server, repo, configure):
    user = open_linked_user(repo, with_memory=False)
    report = user.run("sync").data
    assert (report["sent"], report["received"], report["refused"]) == (0, 3, [])
    notes = {note["ref"]: note for note in user.run("memory list", state="all").data}
    assert len(notes) == 2 and select_fields(notes, SHARED_NOTES) == SHARED_NOTES
    revisions = [revision for ref in notes for revision in user.run("memory history", ref).data]
    assert sorted(revision["body"]["text"] for revision in revisions) == [
        "Deploy on Mondays.",
        "Deploy on Tuesdays.",
        "prorate never returns a negative amount.",
    ]


def test_an_upgraded_member_is_in_sync_and_can_send(restored_server, repo, configure):
    user = open_linked_user(repo, with_memory=True)
    report = user.run("sync").data
    assert (report["sent"], report["received"], report["refused"]) == (0, 0, [])
    user.run("memory edit", next(iter(SHARED_NOTES)), "Deploy on Wednesdays.")
    assert user.run("sync").data["sent"] == 1
    with restored_server.connect() as connection:
        assert connection.execute("SELECT count(*) FROM afterword_revisions").fetchone() == (4,)
