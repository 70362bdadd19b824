"""A project keeps its memory through moves and re-clones, no other project gets it, and ambiguity is reported."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from afterword import config
from afterword.errors import UserError
from afterword.operations import OPERATIONS, Caller
from afterword.project import ProjectRegistry
from afterword.workspace import fingerprint
from afterword.workspace.identity import find_workspace
from support.user import User

RULE = "Totals are in cents."
COMMIT = "git add -A && git commit -q --allow-empty -m"


@pytest.fixture
def run_shell(tmp_path, configure, monkeypatch):
    """Runs in `tmp_path`, which has the repositories `upstream` and `unrelated`, with two old commits each."""
    (tmp_path / "no-gitconfig").write_text(
        "[user]\nname=dev\nemail=dev@example.invalid\n[init]\ndefaultBranch=main\n[protocol.file]\nallow=always\n"
    )

    def run(script):
        subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, capture_output=True)

    for name in ("upstream", "unrelated"):
        run(
            f"export GIT_COMMITTER_DATE=2020-01-01T12:00; git init -q {name}; cd {name}; echo '# {name}' > {name}.py;"
            f"{COMMIT} first; {COMMIT} second"
        )
    monkeypatch.chdir(tmp_path)
    return run


def save_private_note(directory):
    """Also turns recording off. Returns the memory's ID."""
    user = User(directory)
    user.remember(RULE)
    user.run("record", "off")
    return user.project.workspace.repository_id


def get_outcome(directory, repository_id):
    user = User(directory)
    is_off = not user.run("record").data["recording"]
    if RULE in user.run("memory list").text:
        return "kept" if is_off else "kept, recording on"
    if f"afterword memory link {repository_id}" in " ".join(user.project.get_notices()):
        return "offered" if is_off else "offered, recording on"
    return "separate, recording off" if is_off else "separate"


CLONE, PLAIN = "git clone -q upstream a", "mkdir -p a/src; echo 'x = 1' > a/main.py"
NO_TEMPLATE = "mkdir template; git config --global init.templateDir $PWD/template;"
WORKTREE = f"{CLONE}; git -C a worktree add -q ../tree; mkdir tree/src"
IGNORED = f"{CLONE}; printf 'dist/\\nwork/\\n' > a/.gitignore; mkdir -p a/dist/js a/work/b/dist"
SHALLOW = "git clone -q --depth 1 file://$PWD/upstream a"
# The set-up, a change after a note was saved in `a`, and the expected outcome in each directory, in this order.
SCENARIOS = {
    "plain, renamed": (PLAIN, "mv a b", {"b/src": "kept", "b": "kept"}),
    "plain, subdirectory": (PLAIN, "", {"a/src": "kept"}),
    "plain, subdirectory with a manifest": (PLAIN, "echo {} > a/src/package.json", {"a/src": "offered"}),
    "plain, directory of projects": ("mkdir -p a/one a/two", "", {"a/one": "offered"}),
    "plain, projects beside a script": (PLAIN, "mkdir a/web; echo {} > a/web/package.json", {"a/src": "offered"}),
    "plain, replaced": (PLAIN, "mv a b; mkdir a", {"a": "offered", "b": "kept"}),
    "plain, deleted": (PLAIN, "rm -r a; mkdir a; echo 'y = 22' > a/main.py", {"a": "offered"}),
    "plain, restored": (PLAIN, "cp -a a copy; rm -r a; cp -a copy a", {"a": "kept", "copy": "separate"}),
    "plain, copied and deleted": (PLAIN, "cp -a a b; rm -r a", {"b": "offered"}),
    "plain, emptied for a clone": (PLAIN, "rm -r a/*; git clone -q unrelated a", {"a": "offered"}),
    "plain, init and pull": (PLAIN, "cd a; git init -q; git pull -q ../upstream main", {"a": "kept"}),
    "unrelated elsewhere": (CLONE, "rm -rf a; git clone -q unrelated b", {"b": "separate"}),
    "unrelated at the path": (CLONE, "rm -rf a; git clone -q unrelated a", {"a": "offered"}),
    "unrelated, no template": (NO_TEMPLATE + CLONE, "rm -rf a; git clone -q unrelated a", {"a": "offered"}),
    "moved, no template": (NO_TEMPLATE + CLONE, "mv a b; git clone -q unrelated a", {"a": "offered", "b": "kept"}),
    "cloned again": (CLONE, f"rm -rf a; {CLONE}", {"a": "kept"}),
    "cloned again, shallow": (CLONE, f"rm -rf a; {SHALLOW}", {"a": "kept"}),
    "second clone": (CLONE, "git clone -q upstream b", {"b": "offered, recording on"}),
    "moved, then an empty directory": (CLONE, "mv a b; mkdir a", {"a": "offered", "b": "kept"}),
    "moved, then the template again": (CLONE, f"mv a b; {CLONE}", {"a": "offered", "b": "kept"}),
    "moved to another file system": (CLONE, "cp -a a b; rm -rf a", {"b": "kept"}),
    "moved by tar": (CLONE, "mkdir x; tar cf - --format=ustar a | tar xf - -C x; rm -rf a", {"x/a": "offered"}),
    "history restarted": (CLONE, f"cd a; rm -rf .git; git init -q; {COMMIT} new", {"a": "kept"}),
    "git removed": (CLONE, "rm -rf a/.git", {"a": "kept"}),
    "git fails": (CLONE, "mkdir a/src; echo '[' >> a/.git/config", {"a/src": "kept"}),
    "main checkout moved": (WORKTREE, "mv a b", {"tree/src": "kept", "b": "kept", "tree": "kept"}),
    "main checkout replaced": (WORKTREE, "mv a b; git clone -q unrelated a", {"a": "offered", "tree": "kept"}),
    "submodule": (CLONE, "git -C a submodule add -q $PWD/unrelated lib", {"a/lib": "offered"}),
    "ignored build output": (IGNORED, "", {"a/dist/js": "kept"}),
    "ignored project": (IGNORED, "", {"a/work/b": "offered", "a/work/b/dist": "offered"}),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_outcome_after_a_change(run_shell, tmp_path, name):
    setup, change, expected = SCENARIOS[name]
    run_shell(setup)
    repository_id = save_private_note(tmp_path / "a")
    run_shell(change)
    assert {path: get_outcome(tmp_path / path, repository_id) for path in expected} == expected


@pytest.mark.parametrize("name", ["plain, renamed", "plain, deleted", "unrelated, no template", "cloned again"])
def test_outcome_on_a_file_system_without_birth_times(run_shell, tmp_path, monkeypatch, name):
    monkeypatch.setattr(fingerprint, "_read_statx_birth_time", lambda directory: 0)
    test_outcome_after_a_change(run_shell, tmp_path, name)


def test_a_project_that_moved_far_reclaims_its_memory_from_the_next_clone_of_its_template(run_shell, tmp_path):
    run_shell(CLONE)
    repository_id = save_private_note(tmp_path / "a")
    run_shell(f"git -C a remote set-url origin /srv/acme.git; mkdir -p x/y; mv a x/y/acme; {CLONE}")
    find_workspace(tmp_path / "a")
    assert [get_outcome(tmp_path / path, repository_id) for path in ("x/y/acme", "a")] == ["kept", "offered"]


def test_a_copy_of_a_repository_that_once_moved_is_separate(run_shell, tmp_path):
    run_shell(CLONE)
    repository_id = save_private_note(tmp_path / "a")
    run_shell("mv a b")
    assert get_outcome(tmp_path / "b", repository_id) == "kept"
    run_shell("cp -a b c")
    assert get_outcome(tmp_path / "c", repository_id) == "offered, recording on"


def test_git_init_in_a_parent_offers_each_memory_until_it_is_linked(run_shell, tmp_path):
    run_shell("mkdir -p p/api p/web")
    api_id, web_id = save_private_note(tmp_path / "p/api"), save_private_note(tmp_path / "p/web")
    run_shell("git init -q p")
    assert [get_outcome(tmp_path / "p/api", each) for each in (api_id, web_id)] == ["offered", "offered"]
    for repository_id in (api_id, web_id):
        User(tmp_path / "p").run("memory link", repository_id)
    assert get_outcome(tmp_path / "p", api_id) == "kept" and User(tmp_path / "p").project.find_notices() == []


def test_record_on_overrides_an_inherited_off_and_separate_dismisses_the_notice(run_shell, tmp_path):
    run_shell(PLAIN)
    repository_id = save_private_note(tmp_path / "a")
    run_shell("rm -r a; mkdir a")
    User(tmp_path / "a").run("record", "on")
    assert get_outcome(tmp_path / "a", repository_id) == "offered, recording on"
    User(tmp_path / "a").run("memory link", separate=True)
    assert get_outcome(tmp_path / "a", repository_id) == "separate"
    assert User(tmp_path / "a").project.memory.file.get_option("linked") is None


def test_the_home_directory_does_not_absorb_projects(run_shell, tmp_path, monkeypatch):
    run_shell(PLAIN)
    monkeypatch.setenv("HOME", str(tmp_path / "a"))
    assert get_outcome(tmp_path / "a/src", save_private_note(tmp_path / "a")) == "separate"


def test_a_running_process_follows_git_init_and_a_replaced_directory(run_shell, tmp_path):
    run_shell(PLAIN)
    save_private_note(directory := tmp_path / "a")
    with closing(ProjectRegistry(config.load_settings())) as projects:

        def run_operation(name, **arguments):
            return OPERATIONS[name].run(Caller(projects.open_project(directory), directory), arguments).text

        assert RULE in run_operation("memory list")
        run_shell(f"cd a; git init -q; {COMMIT} 'Add main'")
        assert "Add main" in run_operation("changed", symbol="main.py") and RULE in run_operation("memory list")
        run_shell("mv a b; git clone -q unrelated a")
        assert RULE not in run_operation("memory list")


def test_a_registry_of_release_0_1_0_resolves_to_the_same_memories(run_shell, tmp_path, home):
    run_shell(f"{IGNORED}; git clone -q upstream moved; mkdir -p plain/src; touch plain/main.py; git init -q empty")
    run_shell(f"{NO_TEMPLATE} git clone -q unrelated untemplated; git -C a worktree add -q ../tree")
    names = ["a", "a/dist", "moved", "plain", "plain/src", "empty", "untemplated"]
    with closing(sqlite3.connect(home / "repositories.db")) as registry, registry:
        registry.execute(
            """CREATE TABLE places (id INTEGER PRIMARY KEY, place BLOB NOT NULL, repository TEXT NOT NULL,
               current INTEGER NOT NULL DEFAULT 1, born INTEGER NOT NULL DEFAULT 0, first_commit TEXT,
               seen INTEGER NOT NULL DEFAULT (strftime('%s')))"""
        )
        for name in names:
            git_dir, born, first_commit = tmp_path / name / ".git", 0, None
            if git_dir.exists():
                born = (git_dir / "description").stat().st_mtime_ns if name != "untemplated" else 1
                command = ["git", "-C", name, "rev-list", "--max-parents=0", "HEAD"]
                first_commit = subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
            row = (os.fsencode(tmp_path / name), f"id of {name}", born, first_commit)
            registry.execute("INSERT INTO places (place, repository, born, first_commit) VALUES (?, ?, ?, ?)", row)
    run_shell("mv moved elsewhere")
    expected = {name: name for name in names if name != "moved"} | {"elsewhere": "moved", "tree": "a"}
    for _ in range(2):  # Before and after the rows gain their new columns.
        for directory, name in expected.items():
            assert find_workspace(tmp_path / directory).repository_id == f"id of {name}"


@pytest.mark.parametrize("is_from_0_1_0", [False, True])
def test_an_emptied_memory_file_is_an_error_until_it_is_moved_away(user, is_from_0_1_0):
    user.run("record", "off")
    path = user.project.memory.file.path
    user.project.memory.file.close()
    if is_from_0_1_0:
        path.with_name("initialized").unlink()
    path.write_bytes(b"")
    with pytest.raises(UserError, match="has been emptied"):
        User(user.directory).run("record")
    assert path.stat().st_size == 0
    shutil.move(path, path.with_name("damaged"))
    assert User(user.directory).run("memory list").data == []


def test_an_emptied_registry_is_an_error(user, home):
    user.remember(RULE)
    (home / "repositories.db").write_bytes(b"")
    with pytest.raises(UserError, match=r"has been emptied.*memory link"):
        User(user.directory)
