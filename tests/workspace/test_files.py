import os
import sys

import pytest

from afterword.workspace import files
from afterword.workspace.files import FileWalker, TooManyFilesError, is_listed, read_text
from afterword.workspace.identity import find_workspace
from support.repository import Repository


def list_files(root):
    return set(FileWalker(find_workspace(root)).walk([""]).files)


@pytest.fixture(params=["git", "no git", "git rejects"])
def tree(request, repo):
    """The same ignore rules must apply whether or not git is usable."""
    if request.param == "no git":
        (repo.root / ".git").rename(repo.root.with_name("moved.git"))
    elif request.param == "git rejects":
        repo.git("config", "core.repositoryFormatVersion", "99")
    return repo


@pytest.mark.parametrize(
    ("saved", "text"),
    [
        (b"\xef\xbb\xbfa = 1\r\nb = 2\r\n", "a = 1\nb = 2\n"),
        (b"# caf\xe9\nx = 1\n", "# caf\ufffd\nx = 1\n"),
        ("x = 1".encode("utf-16"), None),
        (b"\x89PNG\0\0", None),
        (b"x" * (files.MAX_FILE_BYTES + 1), None),
    ],
    ids=["bom and crlf", "latin-1", "utf-16", "binary", "too large"],
)
def test_read_text_handles_encodings_newlines_and_size(repo, saved, text):
    repo.write("a.py", saved)
    assert read_text(repo.root, "a.py") == text


def test_nothing_outside_the_root_is_read(repo, tmp_path):
    (tmp_path / "private.py").write_text("outside")
    repo.write("own.py", "inside")
    (repo.root / "out.py").symlink_to(tmp_path / "private.py")
    (repo.root / "up").symlink_to(tmp_path)
    (repo.root / "in.py").symlink_to("own.py")
    (repo.root / "loop.py").symlink_to("loop.py")
    unreadable_paths = [
        "out.py",
        "up/private.py",
        "../private.py",
        str(tmp_path / "private.py"),
        "loop.py",
        "no.py",
        "",
        "\0",
    ]
    assert [read_text(repo.root, path) for path in unreadable_paths] == [None] * len(unreadable_paths)
    assert read_text(repo.root, "in.py") == "inside"
    assert not any(is_listed(find_workspace(repo.root), path) for path in ["up/private.py", "../private.py", ""])


def test_ignore_files_at_every_level(tree):
    tree.write(".gitignore", "*.log\n/out/\n!keep.log\n!\n")
    tree.write("app/.gitignore", b"\xef\xbb\xbflocal.py\r\n!trace.log\r\n")
    expected = {"keep.log", "app/trace.log", "app/out/a.py", "local.py", "app/:odd name[1].py", "应用/订单.py"}
    ignored = {"a.log", "out/a.py", "out/keep.log", "app/local.py", "app/deep/local.py", "app/deep/b.log"}
    if sys.platform == "win32":
        expected.remove("app/:odd name[1].py")
    for path in expected | ignored:
        tree.write(path, "x = 1")
    assert list_files(tree.root) == expected | {".gitignore", "app/.gitignore"}
    workspace = find_workspace(tree.root)
    assert {path for path in [*expected, *ignored, "app", "missing.py"] if is_listed(workspace, path)} == expected


def test_dependencies_and_caches_need_no_ignore_file(tree):
    for path in ["node_modules/left-pad/index.js", "env3/pyvenv.cfg", "env3/lib/six.py", "app/__pycache__/a.pyc"]:
        tree.write(path, "x")
    for path in ["build/steps.py", "vendor/models.py"]:
        tree.write(path, "x = 1")
    assert list_files(tree.root) == {"build/steps.py", "vendor/models.py"}


def test_the_data_directory_is_never_listed(tree, monkeypatch):
    monkeypatch.setenv("AFTERWORD_HOME", str(tree.root / "data"))
    tree.write("a.py", "x = 1")
    assert list_files(tree.root) == {"a.py"}


def test_a_committed_file_is_listed_though_ignored(repo):
    repo.write(".gitignore", "build/\n")
    repo.write("build/steps.py", "x = 1")
    repo.write("build/output.py", "x = 1")
    repo.git("add", "-f", "build/steps.py")
    assert list_files(repo.root) == {".gitignore", "build/steps.py"}


def test_a_submodule_and_a_nested_clone_follow_their_own_rules(repo, tmp_path):
    library = Repository(tmp_path / "library")
    library.write(".gitignore", "scratch.py\n")
    library.write("core.py", "x = 1")
    library.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library.root, "libs/sub")
    repo.git("clone", "-q", library.root, "clone")
    for directory in ("libs/sub", "clone", "libs"):
        repo.write(f"{directory}/scratch.py", "x = 1")
    assert {path for path in list_files(repo.root) if path.endswith(".py")} == {
        "libs/sub/core.py",
        "clone/core.py",
        "libs/scratch.py",
    }


def test_a_work_tree_inside_the_workspace_is_not_listed_twice(repo):
    repo.write("a.py", "x = 1")
    repo.commit()
    repo.git("worktree", "add", "-q", "trees/fix")
    listing = FileWalker(find_workspace(repo.root)).walk([""])
    assert (listing.files, list(listing.skipped)) == (["a.py"], ["trees/fix"])
    assert list_files(repo.root / "trees/fix") == {"a.py"}


def test_symlinks_are_not_followed(tree, tmp_path):
    tree.write("app/a.py", "x = 1")
    (tree.root / "app/loop").symlink_to(tree.root)
    (tree.root / "outside").symlink_to(tmp_path)
    assert list_files(tree.root) == {"app/a.py", "app/loop", "outside"}


if sys.platform == "linux":  # Other platforms reject such a file name.

    def test_a_name_that_is_not_utf8_is_reported(repo):
        repo.write(os.fsdecode(b"caf\xe9.py"), "x = 1")
        listing = FileWalker(find_workspace(repo.root)).walk([""])
        assert (listing.files, listing.skipped) == ([], {"caf\ufffd.py": "its name is not UTF-8"})


def test_the_walk_of_a_huge_directory_stops_at_the_entry_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ENTRIES_WITHOUT_GIT", 30)
    for number in range(400):
        (tmp_path / f"all/{number // 20}/{number}").mkdir(parents=True)
    entered = []
    with pytest.raises(TooManyFilesError, match="more than 30 files"):
        FileWalker(find_workspace(tmp_path / "all")).walk([""], entered.append)
    assert len(entered) < 5
