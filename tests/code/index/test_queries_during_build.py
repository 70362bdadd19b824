"""Operations in a long-running process, whose index is built in the background."""

from contextlib import closing

import pytest

from afterword.errors import UserError
from afterword.operations import caller
from support.indexing import write_many_files
from support.peers import wait_until
from support.user import hold_write_lock


@pytest.fixture
def start_indexing(user, repo):
    write_many_files(repo, 100)
    user.project.long_running = True
    with closing(user.project):
        yield user.project.code.start


def test_a_query_waits_for_a_first_index_and_for_a_branch_switch(user, repo, start_indexing, monkeypatch):
    monkeypatch.setattr(caller, "INDEX_TIMEOUT_SECONDS", 120)
    start_indexing()
    assert user.run("remember", "task_99 must stay idempotent.").data["anchors"]
    (repo.root / "many").rename(repo.root / "moved")
    assert [found["path"] for found in user.run("where", "task_99").data] == ["moved/m99.py"]


def test_a_root_that_has_moved_is_an_error(user, repo, start_indexing):
    start_indexing()
    repo.root.rename(repo.root.with_name("elsewhere"))
    with pytest.raises(UserError, match="has been moved or deleted"):
        user.run("where", "task_99")


def test_a_result_from_an_incomplete_index_has_a_warning(user, start_indexing, monkeypatch):
    monkeypatch.setattr(caller, "INDEX_TIMEOUT_SECONDS", 0)
    with hold_write_lock(user.project.workspace.index_directory / "build.lock"):
        start_indexing()
        for argv in (["summarize"], ["decisions", "many/m1.py"]):
            assert "may be incomplete or out of date" in user.run(*argv).text


def test_a_result_from_an_incomplete_history_has_a_warning(user, repo):
    repo.write("pay.py", "def charge(): ...\n")
    repo.commit("Charge in cents")
    memory = user.project.memory
    with closing(user.project):
        with hold_write_lock(memory.catalog.path):
            memory.start_background_tasks()
            for argv in (["summarize"], ["decisions", "pay.py"]):
                assert "Still reading the history" in user.run(*argv).text
        wait_until(lambda: "Still reading" not in user.run("decisions", "pay.py").text)
        assert "Charge in cents" in user.run("decisions", "pay.py").text
