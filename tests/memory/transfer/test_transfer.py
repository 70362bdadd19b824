"""Import and export."""

import json
import os
import re
from datetime import datetime

import pytest

from afterword.errors import UserError
from support.repository import Repository
from support.user import User

TEXT_WITH_YAML_SYNTAX = 'no\n\n---\n"Key: value" # 007 记住\n\n    indented'


def list_notes(user, *fields):
    return sorted(tuple(note[field] for field in fields) for note in user.run("memory list").data)


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def import_twice(user, source, directory):
    """Asserts that a dry run writes nothing, the source is unchanged, and a second import adds nothing."""
    before = read_files(directory)
    preview = user.run("memory import", source, str(directory), dry_run=True).data
    assert list_notes(user) == [] and user.project.memory.episodes.list_conversations() == []
    assert user.run("memory import", source, str(directory)).data == preview
    second_counts = user.run("memory import", source, str(directory)).data["counts"]
    assert not [effect for effect, count in second_counts.items() if count and effect != "notes unchanged"]
    assert read_files(directory) == before and preview["skipped"] == []


@pytest.fixture
def export_directory(user, repo, tmp_path):
    repo.write("pay.py", "def charge_card(): ...\n")
    user.remember(TEXT_WITH_YAML_SYNTAX, reason="yes", tags=["007", "a b"], key="null", expires="2099-01-02", pin=True)
    user.remember("charge_card takes cents.")
    user.run("memory export", str(tmp_path / "out"))
    return tmp_path / "out"


def test_export_round_trips_with_bom_and_crlf(user, export_directory, tmp_path):
    assert len(re.findall(r"^- \[.*\]\(note-\w+\.md\)", (export_directory / "MEMORY.md").read_text(), re.M)) == 2
    for file in export_directory.iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n").replace(b"true", b"True"))
    assert user.run("memory import", "markdown", str(export_directory)).data["counts"] == {"notes unchanged": 2}
    fresh = User(Repository(tmp_path / "fresh").root)
    import_twice(fresh, "markdown", export_directory)
    fields = ("ref", "text", "kind", "reason", "tags", "key", "expires", "pinned", "author", "anchors")
    assert list_notes(fresh, *fields) == list_notes(user, *fields)


def test_export_is_idempotent_with_a_large_index(user, export_directory):
    before = read_files(export_directory)
    with (export_directory / "MEMORY.md").open("a") as index:
        index.write("- [An earlier note](note-0123456789.md)\n" * 30_000)
    user.run("memory export", str(export_directory))
    assert read_files(export_directory) == before


def test_an_edited_file_is_a_revision_and_is_never_overwritten_by_an_export(user, export_directory):
    (file,) = (file for file in export_directory.glob("note-*") if "cents" in file.read_text())
    file.write_text(file.read_text().replace("takes cents", "takes euros"))
    with pytest.raises(UserError, match="was edited"):
        user.run("memory export", str(export_directory))
    assert user.run("memory import", "markdown", str(export_directory)).data["counts"]["notes updated"] == 1
    assert ("charge_card takes euros.",) in list_notes(user, "text")
    user.run("memory forget", file.stem.removeprefix("note-"))
    user.run("memory import", "markdown", str(export_directory))
    assert list_notes(user, "text") == [(TEXT_WITH_YAML_SYNTAX,)]


def test_invalid_file_is_reported_and_the_others_are_imported(user, tmp_path):
    write_files(
        tmp_path / "in",
        {"good.md": "Exports are zipped.", "yaml.md": "---\na: [\n---\nx", "flag.md": "---\npinned: maybe\n---\nx"},
    )
    (tmp_path / "in/utf16.md").write_text("Logs are in UTC.", encoding="utf-16")
    result = user.run("memory import", "markdown", str(tmp_path / "in"))
    assert list_notes(user, "text") == [("Exports are zipped.",)] and result.failed
    for cause in ("yaml.md: the front matter is not valid YAML", "flag.md: a field", "utf16.md is not UTF-8"):
        assert cause in result.text


def test_files_of_one_name_or_one_id_do_not_overwrite_each_other(user, export_directory):
    original = next(export_directory.glob("note-*"))
    write_files(
        export_directory,
        {"api/README.md": "Use gRPC.", "web/README.md": "Use REST.", "a.md": original.read_text() + "More."},
    )
    result = user.run("memory import", "markdown", str(export_directory))
    assert result.data["counts"] == {"notes added": 2, "notes unchanged": 2} and "a.md: it has the id of" in result.text


def test_file_can_be_edited_and_reimported_repeatedly(user, export_directory):
    (file,) = (file for file in export_directory.glob("note-*") if "cents" in file.read_text())
    for old, new in (("cents", "euros"), ("euros", "yen"), ("yen", "cents")):
        file.write_text(file.read_text().replace(f"takes {old}", f"takes {new}"))
        user.run("memory import", "markdown", str(export_directory))
        assert (f"charge_card takes {new}.",) in list_notes(user, "text") and not user.run("memory conflicts").data
    user.run("memory edit", file.stem.removeprefix("note-"), "charge_card takes pence.")
    file.write_text(file.read_text().replace("takes cents", "takes fen"))
    user.run("memory import", "markdown", str(export_directory))
    assert re.search("takes pence.*takes fen", user.run("memory conflicts").text, re.S)


def test_stale_export_neither_shares_nor_reactivates_a_note(user, tmp_path):
    shared, replaced = user.remember("Plan A is on."), user.remember("Retries are on.")
    user.run("memory share", shared)
    user.run("memory export", str(output_directory := tmp_path / "out"))
    user.run("memory share", shared, off=True)
    user.remember("Never retry.", replaces=replaced)
    for file in output_directory.glob("note-*"):
        file.write_text(file.read_text().replace(" on.", " off."))
    user.run("memory import", "markdown", str(output_directory))
    assert list_notes(user, "text", "shared") == [("Never retry.", False), ("Plan A is off.", False)]


def test_note_with_crlf_round_trips(user, tmp_path):
    user.remember("First line.\r\nSecond line.")
    for _ in range(2):
        user.run("memory export", str(tmp_path / "out"))
    assert user.run("memory import", "markdown", str(tmp_path / "out")).data["counts"] == {"notes unchanged": 1}


def test_export_deletes_purged_notes_and_reports_an_invalid_file(user, export_directory):
    first, second = export_directory.glob("note-*")
    user.run("memory purge", first.stem.removeprefix("note-"), yes=True)
    user.run("memory export", str(export_directory))
    assert list(export_directory.glob("note-*")) == [second]
    second.write_text("---\na: [\n---\nx")
    with pytest.raises(UserError, match=f"{second.name}.*not valid YAML"):
        user.run("memory export", str(export_directory))
    with pytest.raises(UserError, match="needs a directory"):
        user.run("memory export", str(second))


def test_an_export_inside_the_workspace_stays_private(user, repo):
    user.remember("# Zanzibarco\nis never paid.")
    repo.write("notes/.gitignore", "drafts")
    user.run("memory export", "notes")
    user.run("memory export", "notes")
    assert repo.git("ls-files", "--others", "--exclude-standard", "notes").split() == ["notes/.gitignore"]
    assert (repo.root / "notes/.gitignore").read_text().split() == ["drafts", "/MEMORY.md", "/note-*.md"]
    assert "Zanzibarco" not in user.run("recall", "Zanzibarco", wide=True, role="guest").text
    assert {file.stat().st_mode & 0o077 for file in (repo.root / "notes").glob("*.md")} == {0}


def get_claude_project(config, directory):
    return config / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(directory))


def test_claude_code_memory(user, repo, tmp_path):
    index = "# Memory\n- [Tests](tests.md) - how we test\n\n## Never\n\n- Deploy on Fridays\n```\n# not this\n```\n"
    files = {
        "MEMORY.md": index,
        "tests.md": "---\ndescription: >\n  How we test\nmetadata:\n  type: feedback\n---\nNo mocks.",
        "loose.md": "---\ndescription: Style: terse\ntype: user\n---\nShort answers.",
        "web/loose.md": "---\ndescription: Why PR #12 was undone\n---\nIt leaked.",
        "long.md": "A long paragraph of notes. " * 200,
    }
    write_files(get_claude_project(tmp_path / "claude", repo.root) / "memory", files)
    import_twice(user, "claude-code", tmp_path / "claude")
    imported = list_notes(user, "text", "kind")
    assert imported[:1] + imported[3:] == [
        ("## Never\n\n- Deploy on Fridays\n```\n# not this\n```", "decision"),
        ("How we test\n\nNo mocks.", "convention"),
        ("Style: terse\n\nShort answers.", "preference"),
        ("Why PR #12 was undone\n\nIt leaked.", "decision"),
    ]
    assert (imported[1][0] + imported[2][0]).count("A long paragraph of notes.") == 200


@pytest.fixture
def import_claude_files(user, repo, tmp_path):
    """Writes files into Claude Code's memory, imports it, and returns the counts."""

    def import_files(files):
        write_files(get_claude_project(tmp_path / "claude", repo.root) / "memory", files)
        return user.run("memory import", "claude-code", str(tmp_path / "claude")).data["counts"]

    return import_files


def test_reimport_applies_source_changes(user, import_claude_files):
    import_claude_files({"MEMORY.md": "## Retries\nThree.\n## Logs\nIn UTC.", "long.md": "A long paragraph. " * 300})
    counts = import_claude_files({"MEMORY.md": "## Retries\nFive.", "long.md": "Short now."})
    assert counts == {"notes updated": 2, "notes withdrawn": 2}
    assert list_notes(user, "text") == [("## Retries\nFive.",), ("Short now.",)]
    import_claude_files({"MEMORY.md": "## Retries\nThree.\n## Logs\nIn UTC."})
    import_claude_files({"MEMORY.md": "## Retries\nThree.", "logs.md": "## Logs\nIn UTC."})
    assert list_notes(user, "text") == [("## Logs\nIn UTC.",), ("## Retries\nThree.",), ("Short now.",)]


@pytest.mark.parametrize("change", [("memory edit", "Mine."), ("memory pin",), ("memory share",), ("memory forget",)])
def test_reimport_preserves_user_changes(user, import_claude_files, change):
    import_claude_files({"MEMORY.md": "Three retries."})
    user.run(change[0], list_notes(user, "ref")[0][0], *change[1:])
    before = user.run("memory list", state="all").data
    assert import_claude_files({"MEMORY.md": "Five retries."}) == {"notes left as you changed them": 1}
    import_claude_files({"MEMORY.md": ""})
    assert user.run("memory list", state="all").data == before


def test_reimport_does_not_restore_purged_text(user, import_claude_files):
    secret = "We are buying Zanzibarco in May"
    import_claude_files({"deal.md": secret, "schema.md": f"{secret}, so freeze the schema."})
    user.run("memory purge", min(list_notes(user, "text", "ref"))[1], yes=True)
    import_claude_files({})
    assert list_notes(user, "text") == [("[purged], so freeze the schema.",)]


def test_files_of_one_name_in_two_repositories_are_two_notes(user, import_claude_files, tmp_path):
    import_claude_files({"testing.md": "No mocks."})
    other = User(Repository(tmp_path / "other").root)
    write_files(get_claude_project(tmp_path / "claude", other.directory), {"memory/testing.md": "Mock the bank."})
    other.run("memory import", "claude-code", str(tmp_path / "claude"))
    other.run("memory purge", list_notes(other, "ref")[0][0], yes=True)
    assert list_notes(user, "text") == [("No mocks.",)]


def test_a_note_is_dated_by_its_file_and_never_in_the_future(user, tmp_path):
    write_files(tmp_path / "in", {"old.md": "Old.", "odd.md": "---\ndate: 9999-01-01\n---\nOdd."})
    for file in (tmp_path / "in").iterdir():
        os.utime(file, (mtime := datetime(2025, 3, 1).timestamp(), mtime))
    user.run("memory import", "markdown", str(tmp_path / "in"))
    assert list_notes(user, "text", "at") == [("Odd.", mtime), ("Old.", mtime)]


def test_a_copy_in_another_tool_is_not_a_second_note(user, repo, import_claude_files, tmp_path):
    note = '---\ndescription: "Tests: how"\n{}---\nNo mocks.'
    import_claude_files({"tests.md": note.format("")})
    registry = json.dumps({"version": 1, "paths": {str(repo.root).lower(): "shop"}})
    write_files(tmp_path / "dsh", {".projects.json": registry, "shop/tests.md": note.format("source: claude: shop\n")})
    user.run("memory import", "dsh", str(tmp_path / "dsh"))
    assert list_notes(user, "text") == [("Tests: how\n\nNo mocks.",)]


@pytest.mark.parametrize("source", ["markdown", "claude-code", "dsh", "hermes"])
def test_directory_without_memory_is_an_error(user, tmp_path, source):
    write_files(tmp_path / "wrong", {"settings.json": '{"autoMemoryDirectory": 7}', ".projects.json": '{"paths": 7}'})
    with pytest.raises(UserError, match="wrong holds no"):
        user.run("memory import", source, str(tmp_path / "wrong"))


def test_default_source_directories(user, tmp_path, monkeypatch):
    write_files(tmp_path, {"me/.dsh/memory/通用/a.md": "Likes tea.", "profile/memories/USER.md": "Uses fish."})
    for name, directory in {"HOME": "me", "DSH_HOME": "elsewhere", "HERMES_HOME": "profile"}.items():
        monkeypatch.setenv(name, str(tmp_path / directory))
    user.run("memory import", "dsh")
    user.run("memory import", "hermes")
    assert list_notes(user, "text") == [("Likes tea.",), ("Uses fish.",)]


def test_dsh_import_reads_this_project_and_the_global_scope(user, repo, tmp_path):
    note = '---\nname: {0}\ndescription: Rule: "{0}\ntype: {1}\nupdated: 2026-05-04\ntags: ["a", "b c"]\n---\nBody'
    files = {
        ".projects.json": json.dumps(
            {"version": 1, "paths": {str(repo.root).lower(): "shop-1a2b3c4d", "/x/shop": "shop"}}
        ),
        "shop-1a2b3c4d/nested/ours.md": note.format("ours", "project"),
        "shop-1a2b3c4d/old.md": note.format("old", "archive"),
        "shop-1a2b3c4d/.history/ours.md": note.format("history", "project"),
        "shop/theirs.md": note.format("theirs", "project"),
        "通用/global.md": note.format("global", "user"),
        "通用/IMPORTED.md": "x",
    }
    write_files(tmp_path / "dsh", files)
    import_twice(user, "dsh", tmp_path / "dsh")
    assert list_notes(user, "text", "scope", "tags") == [
        ('Rule: "global\n\nBody', "user", ("a", "b c")),
        ('Rule: "ours\n\nBody', "repository", ("a", "b c")),
    ]


def test_hermes_entries(user, tmp_path):
    write_files(
        tmp_path / "hermes",
        {"MEMORY.md": "Costs § 5 a month.\nPaid yearly.\r\n§\r\nUses fish.\n§\n", "USER.md": "Likes tea."},
    )
    import_twice(user, "hermes", tmp_path / "hermes")
    assert list_notes(user, "text", "kind", "scope") == [
        ("Costs § 5 a month.\nPaid yearly.", "decision", "user"),
        ("Likes tea.", "preference", "user"),
        ("Uses fish.", "decision", "user"),
    ]
    write_files(tmp_path / "hermes", {"USER.md": "Likes coffee."})
    user.run("memory import", "hermes", str(tmp_path / "hermes"))
    assert [text for (text,) in list_notes(user, "text") if "Likes" in text] == ["Likes coffee."]


def test_purge_skips_a_reworded_imported_copy(user, export_directory, tmp_path):
    (ref,) = (ref for ref, text in list_notes(user, "ref", "text") if "cents" in text)
    same, reworded = (User(Repository(tmp_path / name).root) for name in ("same", "reworded"))
    for other in (same, reworded):
        other.run("memory import", "markdown", str(export_directory))
    reworded.run("memory edit", ref, "Here, refunds round half up.")
    user.run("memory purge", ref, yes=True, everywhere=True)
    assert (ref,) not in list_notes(same, "ref")
    assert (ref, "Here, refunds round half up.") in list_notes(reworded, "ref", "text")
    assert "takes cents" not in reworded.run("memory history", ref).text


def test_notes_keep_their_ids_when_the_source_directory_moves(user, tmp_path):
    write_files(tmp_path / "old", {"retries.md": "Retry twice."})
    user.run("memory import", "markdown", str(tmp_path / "old"))
    moved = (tmp_path / "old").rename(tmp_path / "new")
    for text in ("Retry twice.", "Retry three times.", "Retry four times."):
        write_files(moved, {"retries.md": text})
        user.run("memory import", "markdown", str(moved))
        assert list_notes(user, "text") == [(text,)]


def test_non_string_field_is_reported(user, tmp_path):
    write_files(directory := tmp_path / "in", {"a.md": "---\nreason: [a]\n---\nRetry twice."})
    assert "`reason` in the front matter must be text" in user.run("memory import", "markdown", str(directory)).text
