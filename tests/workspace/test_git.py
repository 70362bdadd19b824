from afterword.workspace import git
from afterword.workspace.git import read_head


def test_read_head_handles_loose_packed_linked_and_detached_refs_without_starting_git(repo, tmp_path, monkeypatch):
    assert read_head(repo.root) == ("", "")
    monkeypatch.delattr(git, "run_git")
    first = repo.commit()
    assert read_head(repo.root) == (first, "main")
    repo.git("pack-refs", "--all")
    assert read_head(repo.root) == (first, "main")
    repo.git("switch", "-qc", "fix/1.2-缓存")
    second = repo.commit()
    assert read_head(repo.root) == (second, "fix/1.2-缓存")
    repo.git("worktree", "add", "-q", tmp_path / "linked", "main")
    assert read_head(tmp_path / "linked") == (first, "main")
    repo.git("switch", "-q", "--detach")
    assert read_head(repo.root) == (second, "")
