"""Past commits with a similar message raise the rank of the files that they changed."""

from afterword.code.search.history import CommitIndex

FILLER = [(["tidy", "import"], ["other.py"])] * 100


def score_files(commits, **term_weights):
    return CommitIndex(commits).score_files(term_weights, lambda path: path != "CHANGELOG.md")


def test_newer_and_narrower_commits_count_more():
    commits = [(["rounding"], ["new.py", "CHANGELOG.md"]), (["rounding"], ["a.py", "b.py", "c.py", "d.py"])]
    scores = score_files([*commits, *FILLER, (["rounding"], ["old.py", "CHANGELOG.md"])], rounding=1)
    assert set(scores) == {"new.py", "a.py", "b.py", "c.py", "d.py", "old.py"}
    assert scores["new.py"] == 1 > max(scores["a.py"], scores["old.py"])


def test_short_history_is_weak_evidence():
    assert score_files([(["rounding"], ["a.py"])], rounding=1) == {"a.py": 0.01}


def test_commit_breaks_a_tie_after_its_file_is_renamed(user, repo):
    source = "def round_total(amount):\n    return amount{}\n"
    for path in ("alpha.py", "beta.py"):
        repo.write(path, source.format(""))
    repo.commit("Start")
    repo.write("beta.py", source.format(" + 0"))
    repo.commit("Fix the total, which was a cent short")
    repo.git("mv", "beta.py", "gamma.py")
    repo.commit("Rename a module")
    user.run("index")
    memory, text = user.project.memory, "round_total is a cent short"
    commits = memory.recent_commits.load_index(memory.get_view())
    repo.write("gamma.py", source.format(""))
    user.run("index")
    assert [hit.path for hit in user.project.code.search(text)] == ["alpha.py", "gamma.py"]
    assert [hit.path for hit in user.project.code.search(text, commits=commits)] == ["gamma.py", "alpha.py"]
