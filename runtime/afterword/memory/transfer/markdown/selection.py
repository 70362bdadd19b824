"""Chooses the files that `memory import markdown PATH` reads, and gives the reason for each one that it excludes."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from afterword.code.languages import get_family
from afterword.memory.transfer import markdown_notes
from afterword.workspace.files import FileWalker, Listing, is_listed
from afterword.workspace.git import run_git
from afterword.workspace.identity import Workspace

_INSTRUCTION_FILE = re.compile(
    r"(?:^|/)(?:(?:\.claude/)?(?:claude|agents?|gemini)(?:\.local|\.override)?"
    r"|\.claude/rules/.+|\.github/(?:copilot-instructions|instructions/.+))\.md$",
    re.I,
)
_SUFFIXES = (".md", ".markdown")
_IGNORED = "ignored by git, or a tool's directory"


@dataclass
class Selection:
    files: list[Path] = field(default_factory=list)
    excluded: dict[Path, str] = field(default_factory=dict)  # Path to reason.
    own_exports: set[Path] = field(default_factory=set)  # The files whose pin, sharing and scope are restored.


def match_instruction_file(path: str) -> re.Match[str] | None:
    """Matches the end of `path`. The text before the match is the directory to which the instructions apply."""
    return _INSTRUCTION_FILE.search(path)


def select_files(workspace: Workspace, path: Path, *, is_own_export: bool = False) -> Selection:
    """`path` is a file or a directory. With `is_own_export`, its export files are trusted."""
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    directory = path if path.is_dir() else path.parent
    tree = _find_work_tree(workspace, directory)
    # An export inside a repository has a .gitignore for its own files.
    exports = sorted(directory.glob("note-*.md")) if path.is_dir() else [path]
    exports = [file for file in exports if markdown_notes.NOTE_FILE_PATTERN.fullmatch(file.name) and file.is_file()]
    selection = Selection()
    if path != tree.root and not is_listed(tree, path.relative_to(tree.root).as_posix(), include_directories=True):
        selection.excluded[path] = _IGNORED
    elif path.is_dir():
        _select_in_directory(tree, path, selection, is_workspace=path == workspace.root)
    else:
        selection.files.append(path)
    if exports and (is_own_export or markdown_notes.read_indexed_names(directory)):
        selection.files = sorted({*exports, *selection.files})
        for file in (*exports, path, directory / markdown_notes.INDEX_FILE_NAME):
            selection.excluded.pop(file, None)
    for parent in {file.parent for file in selection.files if markdown_notes.NOTE_FILE_PATTERN.fullmatch(file.name)}:
        names = set(os.listdir(parent)) if is_own_export else _find_untracked_exports(parent)
        selection.own_exports.update(
            parent / name for name in names if markdown_notes.NOTE_FILE_PATTERN.fullmatch(name)
        )
    return selection


def _find_untracked_exports(directory: Path) -> set[str]:
    """An export has no signature. A file that git tracks may have come with a clone, so it is not the user's own."""
    tracked = run_git(directory, "ls-files", "-z") or ""
    return markdown_notes.read_indexed_names(directory) - set(tracked.split("\0"))


def _find_work_tree(workspace: Workspace, directory: Path) -> Workspace:
    """Returns the work tree whose ignore rules apply to `directory`."""
    if directory.is_relative_to(workspace.root):
        return workspace
    top = run_git(directory, "rev-parse", "--show-toplevel")
    # A home directory that is kept in git often ignores everything.
    is_in_repository = top and (root := Path(top.removesuffix("\n")).resolve()) != Path.home().resolve()
    return replace(workspace, root=root if is_in_repository else directory)


def _select_in_directory(tree: Workspace, directory: Path, selection: Selection, *, is_workspace: bool) -> None:
    listing = FileWalker(tree).walk([directory.relative_to(tree.root).as_posix() if directory != tree.root else ""])
    listed = {tree.root / path for path in listing.files if path.lower().endswith(_SUFFIXES)}
    is_root = is_workspace or (directory / ".git").exists()
    is_project = is_workspace or (is_root and any(map(get_family, listing.files)))
    is_in_git = (tree.root / ".git").exists()
    for file in sorted(listed):
        relative = file.relative_to(directory).as_posix()
        # A link in a repository could otherwise lead to an ignored file, or to any file of the user.
        if not file.is_file() or (is_in_git and file.resolve() not in listed):
            selection.excluded[file] = "not a regular file, or a link to one that is not imported"
        elif file.is_symlink() and file.resolve() in listed and match_instruction_file(file.resolve().as_posix()):
            selection.excluded[file] = "a link to another instruction file"
        elif match_instruction_file(relative):
            selection.files.append(file)
        elif (is_project and not markdown_notes.NOTE_FILE_PATTERN.fullmatch(file.name)) or (
            is_root and relative == "README.md"
        ):
            selection.excluded[file] = "not an instruction file; name it or its directory to import it"
        elif "/." in f"/{relative}":
            selection.excluded[file] = "hidden"
        elif not (file.name == markdown_notes.INDEX_FILE_NAME and markdown_notes.read_indexed_names(file.parent)):
            selection.files.append(file)
    selection.excluded |= {tree.root / path: reason for path, reason in listing.skipped.items()}
    selection.excluded = dict.fromkeys(_find_ignored(tree.root, listing, listed), _IGNORED) | selection.excluded


def _find_ignored(root: Path, listing: Listing, listed: set[Path]) -> list[Path]:
    """The Markdown files and the directories that `listing` omits. Does not descend into those directories."""
    directories = {root / path for path in listing.directories}
    return sorted(
        entry
        for path in set(listing.directories) - {"" if key == "." else key for key in listing.skipped}
        for entry in (root / path).iterdir()
        if entry not in listed and entry not in directories and entry.name != ".git"
        if entry.name.lower().endswith(_SUFFIXES) or entry.is_dir()
    )
