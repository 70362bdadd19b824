"""Whether a turn's edits are in force, undone or on another branch, after real git operations."""

import subprocess

import pytest

from afterword.memory.decisions import edits
from afterword.memory.decisions.standing import get_standing
from afterword.recall.standing_lines import render_standing
from support import format_1

SOURCE = "import os\n\n\ndef ship(order):\n    label = print_label(order)\n    return send(label)\n\n\nLIMIT = 3\n"
EDITS = {
    "replacement": ("ship.py", SOURCE.replace("send(label)", "send_later(label, queue=SLOW)")),
    "insertion": ("ship.py", SOURCE.replace("    return", "    audit(order, label)\n    return")),
    "deletion": ("ship.py", SOURCE.replace("    label = print_label(order)\n", "")),
    "new file": ("audit.py", "def audit(order):\n    journal.append(order)\n"),
}
COMMIT = "git add -A && git commit -qm Work"
OTHER_COMMIT = "echo 'OTHER = 1' >> other.py && git add other.py && git commit -qm Other"
SCENARIOS = {
    "uncommitted": ("true", "in force"),
    "committed": (COMMIT, "in force"),
    "stash and pop": ("git stash -u && git stash pop", "in force"),
    "squash merge": (f"{COMMIT} && git switch main && git merge --squash spike && {COMMIT}", "in force"),
    "rebase": (f"{COMMIT} && git switch main && {OTHER_COMMIT} && git rebase main spike", "in force"),
    "discarded": ("git stash -u", "undone"),
    "discarded, then other work": (f"git stash -u && echo 'EXTRA = 2' >> ship.py && {COMMIT}", "undone"),
    "reverted, then a new branch": (f"{COMMIT} && git revert --no-edit HEAD && git switch -c next", "undone"),
    "reset": (f"{COMMIT} && git reset --hard HEAD~", "undone"),
    "unmerged": (f"{COMMIT} && git switch main && {OTHER_COMMIT}", "not on this branch"),
    "committed on a new branch": (f"git switch -c next && {COMMIT} && git switch spike", "not on this branch"),
    "detached": (f"{COMMIT} && git switch --detach HEAD~", "not on this branch"),
}


@pytest.fixture(autouse=True)
def start_branch(repo):
    repo.write("ship.py", SOURCE)
    repo.commit("Start")
    repo.git("config", "user.name", "dev")
    repo.git("config", "user.email", "dev@example.invalid")
    repo.git("switch", "-c", "spike")


def run_shell(repo, command):
    subprocess.run(command, shell=True, cwd=repo.root, check=True, capture_output=True)


def run_edit(user, repo, path, text):
    user.run_conversation(("shipping is slow, fix it", "Labels are now queued."), during=lambda: repo.write(path, text))


def read_standing(user, kind="chat"):
    user.project.catch_up()
    user.project.memory.index_pending()
    view = user.project.memory.get_view()
    return get_standing(view.list_newest(kind, 1)[0], view, user.project.create_anchor_resolver())


@pytest.mark.parametrize("edit", EDITS)
def test_standing_follows_git(user, repo, edit):
    run_edit(user, repo, *EDITS[edit])
    actual = {}
    for name, (command, _) in SCENARIOS.items():
        run_shell(repo, command)
        actual[name] = read_standing(user).status
        run_shell(
            repo, "git reset --hard && git switch --detach && git branch -f main $(git rev-list --max-parents=0 @)"
        )
        run_shell(repo, "git switch -C spike main && git clean -fd; git branch -D next; true")
        repo.write(*EDITS[edit])
    assert actual == {name: expected for name, (_, expected) in SCENARIOS.items()}


@pytest.mark.parametrize(
    "command",
    [
        "sed -i 's/queue=SLOW/queue=FAST/' ship.py",
        f"sed -i 's/queue=SLOW/queue=FAST/' ship.py && {COMMIT}",
        f"{COMMIT} && git mv ship.py post.py && {COMMIT}",
        "mv ship.py post.py",
        f"{COMMIT} && sed -n 4,6p ship.py > post.py && sed -i 4,6d ship.py && {COMMIT}",
        "sed -i 's/$/\\r/; s/    /\\t/' ship.py",
    ],
)
@pytest.mark.parametrize("edit", ["replacement", "insertion"])
def test_edited_moved_or_reformatted_work_stays_in_force(user, repo, edit, command):
    run_edit(user, repo, *EDITS[edit])
    run_shell(repo, command)
    assert read_standing(user).is_in_force


def test_renamed_new_file_stays_in_force(user, repo):
    run_edit(user, repo, *EDITS["new file"])
    run_shell(repo, "mkdir log && mv audit.py log/journal.py")
    assert read_standing(user).is_in_force


def test_edit_to_code_that_only_a_deleted_branch_had_is_undone(user, repo):
    repo.write(*EDITS["replacement"])
    repo.commit()
    run_shell(repo, "sleep 1")  # Commit times have a resolution of one second.
    run_edit(user, repo, "ship.py", EDITS["replacement"][1].replace("SLOW", "FAST"))
    run_shell(repo, f"{COMMIT} && git switch main")
    assert render_standing(read_standing(user)) == [
        "Standing: not on this branch: its edits to ship.py are only on spike."
    ]
    run_shell(repo, "git branch -D spike && git switch -c next")
    assert render_standing(read_standing(user)) == [
        "Standing: undone: its edits to ship.py are not in the working tree."
    ]


def test_discarded_last_turn_is_undone_in_part(user, repo):
    conversation = user.open_conversation()
    user.run_turn(conversation, "queue the labels", during=lambda: repo.write(*EDITS["replacement"]))
    repo.commit()
    user.run_turn(conversation, "audit each order", during=lambda: repo.write(*EDITS["new file"]))
    run_shell(repo, "git clean -f")
    assert render_standing(read_standing(user))[0].startswith("Standing: undone in part: its edits to audit.py ")


def test_present_edit_starts_no_git_process(user, repo, monkeypatch):
    run_edit(user, repo, *EDITS["replacement"])
    read_standing(user)
    view, resolver = user.project.memory.get_view(), user.project.create_anchor_resolver()
    monkeypatch.delattr(subprocess, "run")
    assert get_standing(view.list_newest("chat", 1)[0], view, resolver).is_in_force


def test_note_names_its_branch_until_that_is_merged(user, repo):
    user.remember("Labels are printed as ZPL.")
    run_edit(user, repo, *EDITS["replacement"])
    assert render_standing(read_standing(user, "note")) == []
    run_shell(repo, f"{COMMIT} && git switch main")
    assert render_standing(read_standing(user, "note")) == ["Check: said on branch spike."]
    run_shell(repo, "git merge --squash spike")
    assert render_standing(read_standing(user, "note")) == []


def test_purge_erases_the_branch_of_a_note(user):
    user.run("memory purge", user.remember("Labels are printed as ZPL."), yes=True)
    assert user.project.memory.file.execute("SELECT * FROM note_branches") == []


def test_secret_is_not_hashed():
    assert edits.create_edit("settings.py", "", 'DB_PASSWORD = "x9!kQ2mz7Lw"\n', 0).added == ()
    assert edits.create_edit(".env", "", "PIN=1234\n", 0) is None


def test_turns_of_format_1_stay_in_force(repo, configure):
    user = format_1.open_linked_user(repo, with_memory=True)
    turns = [turn for turns in user.project.memory.episodes.list_newest(100) for turn in turns]
    assert turns
    assert all(turn.edits == [] for turn in turns)
    assert read_standing(user).is_in_force
