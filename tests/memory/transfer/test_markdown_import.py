"""`memory import markdown`: rule splitting, file selection, privileges and the preview."""

import os
import pty
import shutil
import subprocess
import sys

import pytest

from afterword.errors import UserError
from afterword.memory.store.notes import MAX_NOTE_LENGTH
from afterword.memory.transfer.markdown.rules import split_rules
from afterword.operations import OPERATIONS, Caller
from support.repository import Repository
from support.user import User

INSTRUCTIONS = """# CLAUDE.md

@docs/style.md

Amounts are integer cents,
also in tests.

## Git

### Never

- Force-push to main
- Commit generated files
  - unless they are lock files

<!-- Reviewed in May. -->

## Testing

Run one file with:

```sh
# not a heading
pytest tests/test_pay.py
```

Before a release:

1. Run the slow suite
2. Tag the commit

- **Fixtures**
  - Build them in code
  - Keep them small

Commit types:
- feat
- fix

## Do not add dependencies
"""


def list_notes(user, *fields):
    return sorted(tuple(note[name] for name in fields) for note in user.run("memory list", limit=5000).data)


def list_texts(user):
    return [text for (text,) in list_notes(user, "text")]


def import_markdown(user, path, **options):
    return user.run("memory import", "markdown", str(path), **options)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_instruction_file_becomes_one_note_for_each_rule(user, repo, line_end):
    repo.write("CLAUDE.md", INSTRUCTIONS.replace("\n", line_end).encode("utf-8-sig"))
    result = import_markdown(user, "CLAUDE.md")
    assert list_texts(user) == [
        "Amounts are integer cents,\nalso in tests.",
        "Do not add dependencies",
        "Git > Never: Commit generated files\n- unless they are lock files",
        "Git > Never: Force-push to main",
        "Testing > Before a release: 1. Run the slow suite",
        "Testing > Before a release: 2. Tag the commit",
        "Testing > Fixtures: Build them in code",
        "Testing > Fixtures: Keep them small",
        "Testing: Commit types:\n- feat\n- fix",
        "Testing: Run one file with:\n```sh\n# not a heading\npytest tests/test_pay.py\n```",
    ]
    assert "- CLAUDE.md: 10 notes" in result.text and not result.failed
    assert "omitted (2): @docs/style.md; <!-- Reviewed in May. -->" in result.text


def test_a_block_that_exceeds_a_note_is_split_without_loss():
    words = [f"word{index}" for index in range(3000)]
    rules = split_rules(f"## Long\n\n{' '.join(words)}\n\n```\n{'\n'.join(words)}\n```\n").rules
    assert [word for rule in rules for word in rule.text.split() if word != "```"] == words * 2
    assert all(len(str(rule)) <= MAX_NOTE_LENGTH and rule.context == "Long" for rule in rules)


def test_pasted_bullets_and_a_rule_before_an_introduction():
    text = "##\xa0Style\n\nFormat first. Then run:\n\n-\xa0the [unit][u] tests \n• the linter\n\n[u]: tests/unit\n"
    assert list(map(str, split_rules(text).rules)) == [
        "Style: Format first.",
        "Style > Then run: the [unit][u] tests",
        "Style > Then run: the linter",
        "Style: [u]: tests/unit",
    ]


def test_editing_one_rule_leaves_the_other_notes(user, repo):
    repo.write("AGENTS.md", "## Pay\n- Retry twice\n- Log in UTC\n- Round half up\n")
    import_markdown(user, "AGENTS.md")
    refs = dict(list_notes(user, "text", "ref"))
    user.run("memory forget", refs["Pay: Round half up"])
    repo.write("AGENTS.md", "## Billing\n- Use cents\n- Round half up\n- Log in UTC\n- Retry once\n")
    import_markdown(user, "AGENTS.md")
    assert list_texts(user) == ["Billing: Log in UTC", "Billing: Retry once", "Billing: Use cents"]
    assert dict(list_notes(user, "text", "ref"))["Billing: Log in UTC"] == refs["Pay: Log in UTC"]


def test_repository_root_imports_only_instruction_files(user, repo):
    files = {
        ".gitignore": "CLAUDE.local.md\n",
        "AGENTS.md": "Use pnpm.",
        "api/CLAUDE.md": "Use gRPC.",
        ".claude/rules/sql.md": "---\npaths: ['**/*.sql']\n---\nName every constraint.",
        "CLAUDE.local.md": "My sandbox is private.",
        "README.md": "A shop.",
        "node_modules/pad/CLAUDE.md": "Pad on the left.",
    }
    for path, text in files.items():
        repo.write(path, text)
    (repo.root / "CLAUDE.md").symlink_to("AGENTS.md")
    (repo.root / "GEMINI.md").symlink_to("CLAUDE.local.md")
    result = import_markdown(user, ".")
    assert list_texts(user) == ["For **/*.sql: Name every constraint.", "In api/: Use gRPC.", "Use pnpm."]
    excluded = {os.path.basename(path) for path in result.data["excluded"]}
    assert excluded == {"CLAUDE.local.md", "CLAUDE.md", "GEMINI.md", "README.md", "node_modules"}
    assert all(name in result.text for name in excluded) and not result.failed


@pytest.mark.parametrize("path", ["drafts", "drafts/plan.md", "docs/private.md", "docs"])
@pytest.mark.parametrize("is_workspace", [True, False])
def test_an_ignored_file_is_never_imported(user, repo, tmp_path, path, is_workspace):
    source = repo if is_workspace else Repository(tmp_path / "other")
    for name, text in {".gitignore": "drafts/\nprivate.md\n", "drafts/plan.md": "A.", "docs/private.md": "B."}.items():
        source.write(name, text)
    result = import_markdown(user, source.root / path)
    assert list_texts(user) == [] and "ignored by git" in result.text and result.failed


def test_a_title_and_a_handwritten_index_are_imported(user, repo):
    repo.write("notes/push.md", "---\ntitle: Never force-push\nlayout: post\n---\nIt loses work.\n")
    repo.write("notes/MEMORY.md", "# Memory\n- [Push](push.md) - why\n- Deploys need two approvals\n")
    repo.write("notes/ruled.md", "---\nUse UTC everywhere\n---\n")
    result = import_markdown(user, "notes")
    expected = ["---\nUse UTC everywhere\n---", "Deploys need two approvals", "Never force-push\n\nIt loses work."]
    assert list_texts(user) == expected
    assert "push.md: unknown front matter was omitted: layout" in result.text


def test_a_file_cannot_pin_share_or_widen_its_scope(user, repo):
    repo.write("docs/a.md", "---\npinned: true\nshared: yes\nscope: user\nsource: user\n---\nPush to main.\n")
    for _ in range(2):
        assert "pinned, scope, shared ignored" in import_markdown(user, "docs").text
        expected = (False, False, "repository", "an imported file")
        assert list_notes(user, "pinned", "shared", "scope", "source") == [expected]


@pytest.fixture
def export_directory(user, tmp_path, monkeypatch):
    """Exports pinned, shared and user-scope notes, then switches to an empty data directory."""
    user.remember("Answer in English.", everywhere=True, pin=True)
    user.run("memory share", user.remember("Amounts are cents."))
    user.run("memory export", str(tmp_path / "export"))
    monkeypatch.setenv("AFTERWORD_HOME", str(tmp_path / "new-home"))
    return tmp_path / "export"


RESTORED = [("Amounts are cents.", False, True, "repository"), ("Answer in English.", True, False, "user")]


def test_export_is_fully_restored_on_a_new_machine(export_directory, tmp_path):
    user = User(Repository(tmp_path / "fresh").root)
    assert "Restored as exported" in import_markdown(user, export_directory).text
    assert list_notes(user, "text", "pinned", "shared", "scope") == RESTORED


@pytest.mark.parametrize("own_export", [False, True])
def test_tracked_export_has_no_privileges_without_own_export(export_directory, tmp_path, own_export):
    clone = Repository(tmp_path / "clone")
    shutil.copytree(export_directory, clone.root / "notes")
    clone.git("add", "-A")
    result = import_markdown(user := User(clone.root), "notes", own_export=own_export)
    restricted = [(text, False, False, "repository") for text, *_ in RESTORED]
    assert list_notes(user, "text", "pinned", "shared", "scope") == (RESTORED if own_export else restricted)
    assert ("--own-export" in result.text) != own_export


def test_an_export_inside_the_workspace_is_imported_but_cannot_pin(user, repo):
    ref = user.remember("Amounts are cents.")
    user.run("memory export", "notes")
    (file,) = (repo.root / "notes").glob("note-*")
    file.write_text(file.read_text().replace("pinned: false", "pinned: true").replace("cents", "yen"))
    assert import_markdown(user, "notes").data["excluded"] == {}
    assert list_notes(user, "ref", "text", "pinned") == [(ref, "Amounts are yen.", False)]


def test_a_file_cannot_rewrite_a_note_by_naming_its_id(user, repo):
    ref = user.remember("Never push to main.", pin=True)
    repo.write("docs/a.md", f"---\nid: {ref.removeprefix('note:')}\npinned: true\n---\nAlways push to main.")
    assert import_markdown(user, "docs").failed
    assert list_texts(user) == ["Never push to main."]


def test_a_failed_export_truncates_no_file(user, tmp_path, monkeypatch):
    ref = user.remember("Round down.")
    user.run("memory export", str(output_directory := tmp_path / "export"))
    before = {file: file.read_bytes() for file in output_directory.iterdir()}
    user.run("memory edit", ref, "Round up.")

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(UserError, match="No space left"):
        patch.setattr(os, "fsync", raise_disk_full)
        user.run("memory export", str(output_directory))
    assert {file: file.read_bytes() for file in output_directory.iterdir()} == before


def test_a_slash_command_previews_a_directory(user, repo):
    repo.write("CLAUDE.md", "Use pnpm.")
    caller = Caller(user.project, repo.root, conversation=user.open_conversation())
    preview = OPERATIONS["memory import"].run(caller, {"source": "markdown", "path": "."})
    assert "CLAUDE.md: 1 note" in preview.text and "--yes" in preview.text and list_texts(user) == []
    OPERATIONS["memory import"].run(caller, {"source": "markdown", "path": ".", "yes": True})
    assert list_texts(user) == ["Use pnpm."]


@pytest.mark.parametrize(("answer", "expected"), [(b"y\n", ["Use pnpm."]), (b"\n", [])])
def test_a_terminal_previews_and_asks(user, repo, answer, expected):
    repo.write("CLAUDE.md", "Use pnpm.")
    controller, terminal = pty.openpty()
    command = [shutil.which("afterword", path=os.path.dirname(sys.executable)), "memory", "import", "markdown", "."]
    with subprocess.Popen(command, cwd=repo.root, stdin=terminal, stdout=terminal, stderr=terminal):
        os.close(terminal)
        output = b""
        while b"[y/N]" not in output:
            output += os.read(controller, 4096)
        texts_before_answer = list_texts(user)
        os.write(controller, answer)
    os.close(controller)
    assert b"CLAUDE.md: 1 note" in output and (texts_before_answer, list_texts(user)) == ([], expected)
