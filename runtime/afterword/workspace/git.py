"""The only module that starts git. The directory that it runs in is untrusted."""

import io
import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

# A repository's configuration can name programs for git to run. These settings override it.
_SAFE_CONFIG = {
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    "log.showSignature": "false",
    "protocol.allow": "never",
    "i18n.logOutputEncoding": "UTF-8",
}
_SAFE_ENVIRONMENT = {
    "GIT_CONFIG_PARAMETERS": " ".join(f"'{name}={value}'" for name, value in _SAFE_CONFIG.items()),
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
}
# Git sets these for hooks. If inherited, they would redirect every call to the hook's repository.
_REPOSITORY_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}
    | {"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"}
    | {"GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_CONFIG"}
)


def run_git(
    directory: Path, *arguments: str, stdin: bytes = b"", environment: Mapping[str, str] | None = None
) -> str | None:
    """Git's stdout, or None if git failed, rejected `directory` or is not installed."""
    output = _run_git_binary(directory, arguments, stdin, environment)
    return None if output is None else os.fsdecode(output)


def _run_git_binary(
    directory: Path, arguments: Sequence[str], stdin: bytes, overrides: Mapping[str, str] | None = None
) -> bytes | None:
    inherited = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    environment = {**inherited, **_SAFE_ENVIRONMENT, **(overrides or {})}
    try:
        result = subprocess.run(
            ["git", "-C", str(directory), *arguments], input=stdin, capture_output=True, env=environment
        )
    except OSError:
        return None
    return None if result.returncode else result.stdout


def read_head(directory: Path) -> tuple[str, str]:
    """The checked-out commit and branch. Each is empty if there is none."""
    # Fast path, since this runs before every prompt: reading a few files is 100 times faster than starting git.
    with suppress(OSError, ValueError):
        if head := _read_head_files(f"{directory}/.git"):
            return head
    commit, _, name = (run_git(directory, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--") or "").partition(
        "\n"
    )
    branch = name.partition("\n")[0]
    return commit, branch.removeprefix("refs/heads/") if branch.startswith("refs/heads/") else ""


def _read_head_files(git_dir: str) -> tuple[str, str] | None:
    common_dir = git_dir
    if os.path.isfile(git_dir):  # A linked work tree or a submodule.
        git_dir = common_dir = os.path.join(os.path.dirname(git_dir), _read_line(git_dir).removeprefix("gitdir: "))
        if os.path.exists(f"{git_dir}/commondir"):
            common_dir = os.path.join(git_dir, _read_line(f"{git_dir}/commondir"))
    commit, branch = _read_line(f"{git_dir}/HEAD"), ""
    if match := re.fullmatch(r"ref: refs/heads/(\w+(?:[-./+#@]\w+)*)", commit):
        branch = match[1]
        if os.path.exists(loose_ref := f"{common_dir}/refs/heads/{branch}"):
            commit = _read_line(loose_ref)
        else:
            with open(f"{common_dir}/packed-refs", "rb") as packed_refs:
                before, found, _ = packed_refs.read().partition(os.fsencode(f" refs/heads/{branch}\n"))
            commit = before.rpartition(b"\n")[2].decode() if found else ""
    return (commit, branch) if re.fullmatch(r"[0-9a-f]{40,64}", commit) else None


def _read_line(file: str) -> str:
    with open(file, "rb") as stream:
        return os.fsdecode(stream.readline(4096)).removesuffix("\n")


def read_shallow_commits(common_dir: Path | None) -> list[str]:
    """The commits at which a shallow clone's history is cut off. Does not start git."""
    with suppress(OSError):
        return (common_dir / "shallow").read_text("ascii", "replace").split() if common_dir else []
    return []


def find_boundary_commits(directory: Path, common_dir: Path | None) -> set[str]:
    """Commits whose parents a shallow clone lacks. Git reports each as having added every file."""
    if not (shallow := read_shallow_commits(common_dir)):
        return set()
    # A root commit can be listed too, and its diff is correct. The raw format shows the stored parents.
    log = (
        run_git(directory, "rev-list", "--no-walk", "--format=raw", "--stdin", stdin="\n".join(shallow).encode()) or ""
    )
    return set(shallow) - set(re.findall(r"^commit (\w+)\ntree \w+\nauthor ", log, re.M))


def list_blob_ids(directory: Path, commit: str) -> set[str]:
    """The IDs of the blobs in `commit`. Empty if `commit` is empty."""
    listing = run_git(directory, "ls-tree", "-r", "-z", commit) if commit else None
    return set(re.findall(r"(?:^|\0)\d+ blob (\w+)\t", listing or ""))


def read_blobs(directory: Path, blob_ids: Sequence[str]) -> Iterator[bytes]:
    """The raw content of each of `blob_ids` that exists. No git filter runs."""
    output = io.BytesIO(_run_git_binary(directory, ["cat-file", "--batch"], "\n".join(blob_ids).encode()) or b"")
    while header := output.readline().split():
        if header[1] == b"blob":
            yield output.read(int(header[2]))
            output.readline()


def read_committed_text(directory: Path, path: str, commit: str = "") -> str:
    """The text of `path` in `commit` (default HEAD), with normalized newlines. Empty if it does not exist there."""
    blob = os.fsencode(run_git(directory, "cat-file", "blob", f"{commit or 'HEAD'}:{path}") or "")
    return blob.decode("utf-8-sig", "replace").replace("\r\n", "\n")
