"""Which directories share a memory."""

import shutil

from support.repository import Repository
from support.user import User

RULE = "Totals are in cents."


def has_rule(directory):
    return RULE in User(directory).run("memory list").text


def test_worktrees_and_subdirectories_share_memory_and_same_name_repositories_do_not(user, repo, tmp_path):
    repo.write("src/pay.py", "def charge_card(): ...\n")
    repo.commit()
    repo.git("worktree", "add", "-q", "-b", "topic", tmp_path / "feature")
    User(tmp_path / "feature/src").remember(f"{RULE} See charge_card.")
    assert has_rule(repo.root) and has_rule(repo.root / "src")
    block = user.preview_recall("Are totals in cents in charge_card?").block
    assert "charge_card in src/pay.py" in block and "feature" not in block
    assert not has_rule(Repository(tmp_path / "elsewhere/shop").root)


def test_memory_follows_a_moved_repository_and_not_its_former_path(user, repo, tmp_path):
    repo.commit("First")
    User(repo.root).remember(RULE)
    repo.root.rename(tmp_path / "moved")
    replacement = Repository(repo.root)
    replacement.commit("Another history")
    assert not has_rule(replacement.root)
    assert has_rule(tmp_path / "moved")


def test_a_move_is_recognized_if_the_first_commit_followed_registration(user, repo, tmp_path):
    user.remember(RULE)
    repo.commit("First")
    repo.root.rename(tmp_path / "moved")
    assert has_rule(tmp_path / "moved")


def test_a_new_repository_does_not_inherit_from_a_deleted_empty_one(user, repo):
    user.remember(RULE)
    shutil.rmtree(repo.root)
    assert not has_rule(Repository(repo.root).root)


def test_a_new_clone_does_not_inherit_from_a_deleted_clone_or_directory(configure, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T12:00")
    repo.commit()
    repo.git("clone", "-q", ".", tmp_path / "first")
    (tmp_path / "plain").mkdir()
    for old, new in (("first", "second"), ("plain", "plain")):
        User(tmp_path / old).remember(RULE)
        shutil.rmtree(tmp_path / old)
        repo.git("clone", "-q", ".", tmp_path / new)
        assert not has_rule(tmp_path / new)


def test_a_clone_shares_memory_only_after_a_link_which_merges_its_data(user, repo, tmp_path):
    repo.commit()
    user.remember(RULE)
    repo.git("clone", "-q", ".", tmp_path / "clone")
    clone = User(tmp_path / "clone")
    assert not has_rule(clone.directory)
    clone.remember("Exports are zipped.")
    clone.run_conversation(("Invoices are numbered separately for each country.", "Agreed."))
    clone.run("memory link", user.run("memory link").data["id"])
    assert has_rule(clone.directory)
    assert "Exports are zipped." in user.run("memory list").text
    assert "each country" in user.recall_memory_text("How are invoices numbered for a country?")


def test_a_plain_directory_keeps_its_memory_through_git_init_and_a_rewritten_history(configure, tmp_path):
    directory = tmp_path / "plain"
    directory.mkdir()
    User(directory).remember(RULE)
    repo = Repository.__new__(Repository)
    repo.root = directory
    repo.git("init", "-q")
    repo.commit("First")
    assert has_rule(directory)
    repo.commit("Rewritten", "--amend")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    assert has_rule(directory)


def test_projects_in_an_ignored_directory_have_separate_memories(configure, repo):
    repo.write(".gitignore", "work/\n")
    for name in ("a", "b"):
        repo.write(f"work/{name}/main.py", "")
    User(repo.root / "work/a").remember(RULE)
    assert has_rule(repo.root / "work/a") and not has_rule(repo.root / "work/b") and not has_rule(repo.root)


def test_a_conversations_recording_stays_off_after_a_link(user):
    conversation = user.open_conversation()
    conversation.set_recording(False)
    user.run("memory link", "0123456789abcdef")
    assert not User(user.directory).open_conversation(conversation.session_id).is_recording
