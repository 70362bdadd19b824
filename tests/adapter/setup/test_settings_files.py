"""`afterword setup` on settings files with comments, BOMs, CRLF, symbolic links and existing entries."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from afterword_acp.arguments import Parser
from afterword_acp.setup import command
from afterword_acp.setup.check import check_editors
from afterword_acp.setup.editors import EDITORS, VS_CODE_SETTING, get_executable_path
from afterword_acp.setup.jsonc import get_value
from support.peers import run_afterword

ZED = """\
// Zed settings
{
    "theme": "One Dark", // easier at night
    "agent_servers": {
        /* mine */
        "Other": { "command": "https://not//a/comment", "args": [], },
    },
    "api_key": "sk-0123456789abcdefghijklmnopqrstuv",
}
"""
PATCH = """\
# Mine.
- id: tools
  config:
    mode: !!js process.env.MODE  # from the shell
"""
EXISTING = {
    ".config/zed/settings.json": ZED,
    ".config/Code/User/settings.json": '{\n\t"editor.tabSize": 2 // small\n}',
    ".config/Code/User/profiles/1a/settings.json": "",
    ".vscode/extensions/afterword.afterword-0.1.0/package.json": "{}",
    ".config/nvim/init.lua": "-- mine\n",
    ".config/JetBrains/PyCharm2026.2/options/editor.xml": "<application/>",
    ".jetbrains/acp.json": '{"default_mcp_settings":{"use_idea_mcp":true}}',
    ".dsh/profiles/web/cordis.patch.yml": PATCH,
}


@pytest.fixture
def run_setup(desktop, monkeypatch, capsys):
    """Runs the command in this process, on a Linux machine with no editor on its PATH."""
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("PATH", str(desktop))

    def run(*argv, status=0):
        assert command.main(Parser(), list(map(str, argv))) == status
        return capsys.readouterr().out

    return run


def write_file(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def read_all_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_dry_run_set_up_repeat_and_undo(desktop, home, run_setup, bom, newline):
    for path, text in EXISTING.items():
        write_file(desktop / path, bom + text.replace("\n", newline))
    before = read_all_files(desktop)

    planned = run_setup("--dry-run")
    assert f'+            "command": {json.dumps(get_executable_path())}' in planned
    assert "sk-0123" not in planned
    assert read_all_files(desktop) == before and not (home / "backups").exists()

    outcomes = json.loads(run_setup("--json"))
    assert {item["editor"] for item in outcomes} == set(EDITORS) - {"harness"}
    outcomes += json.loads(run_setup("harness", "--json"))
    after = read_all_files(desktop)
    assert {item["editor"] for item in outcomes} == set(EDITORS)
    for item in outcomes:
        path = Path(item["path"])
        assert (Path(item["backup"]).read_bytes() if item["backup"] else None) == before.get(path)
        assert after[path].startswith(bom.encode()) or path not in before
    zed = after[desktop / ".config/zed/settings.json"].decode("utf-8-sig")
    assert set(ZED.splitlines()) < set(zed.split(newline))
    assert get_value(zed, ["agent_servers", "Afterword"]) == {
        "type": "custom",
        "command": get_executable_path(),
        "args": ["acp"],
    }
    assert {status for status, _ in check_editors(None)} == {"ok"}

    assert (run_setup() + run_setup("harness")).count("Already set up") == len(outcomes)
    assert "Would delete" in run_setup("--undo", "--dry-run")
    assert read_all_files(desktop) == after

    run_setup("--undo")
    assert read_all_files(desktop) == before
    assert run_setup("--undo").count("Nothing to undo") == len(outcomes)


def test_undo_keeps_what_the_user_changed_since(desktop, run_setup):
    zed, patch = write_file(desktop / ".config/zed/settings.json", ZED), desktop / ".dsh/profiles/web/cordis.patch.yml"
    write_file(patch, PATCH)
    run_setup()
    run_setup("harness")
    zed.write_text(zed.read_text().replace("One Dark", "Ayu"))
    patch.write_text(patch.read_text() + "# Later.\n- id: hmr\n")
    run_setup("--undo")
    assert zed.read_text() == ZED.replace("One Dark", "Ayu")
    assert patch.read_text() == PATCH + "# Later.\n- id: hmr\n"


def test_an_existing_entry_keeps_its_key_and_agent_and_is_restored_on_undo(desktop, run_setup):
    user_entry = {
        "command": "/old/afterword",
        "args": ["acp", "--", "opencode", "acp"],
        "env": {"DEEPSEEK_API_KEY": "k"},
    }
    file = write_file(
        desktop / ".config/zed/settings.json", text := json.dumps({"agent_servers": {"Afterword": user_entry}})
    )
    run_setup("ZED")
    assert json.loads(file.read_text())["agent_servers"]["Afterword"] == user_entry | {
        "command": get_executable_path(),
        "type": "custom",
    }
    run_setup("zed", "--undo")
    assert file.read_text() == text
    assert "Nothing to undo" in run_setup("zed", "--undo")

    run_setup("zed")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"theme": "Ayu"}))
    run_setup("zed", "--undo")
    assert json.loads(file.read_text()) == {
        "agent_servers": {"Afterword": user_entry | {"type": "custom"}},
        "theme": "Ayu",
    }


def test_undo_reverts_the_last_setup_and_works_without_backups(desktop, run_setup, home):
    file = write_file(desktop / ".config/Code/User/settings.json", json.dumps({VS_CODE_SETTING: "/mine/afterword"}))
    run_setup()
    file.write_text('{"a":1}')
    run_setup()
    run_setup("--undo")
    assert file.read_text() == '{"a":1}'

    run_setup()
    shutil.rmtree(home / "backups")
    run_setup("--undo")
    assert json.loads(file.read_text()) == {"a": 1}


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        (".config/zed/settings.json", '{\n  "a": 1\n  "b": 2\n}', "not valid JSON at line 3"),
        (".config/zed/settings.json", "{} /* never closed", "not valid JSON at line 1"),
        (".config/zed/settings.json", "{,}", "not valid JSON at line 1"),
        (".config/zed/settings.json", "[]", "not a JSON object"),
        (".config/zed/settings.json", '{"agent_servers": []}', "`agent_servers` is not an object"),
        (".config/zed/settings.json", "{}".encode("utf-16"), "not UTF-8"),
        (".dsh/profiles/web/cordis.patch.yml", "- a: [\n", "not valid YAML at line 2"),
        (".dsh/profiles/web/cordis.patch.yml", "id: tools\n", "not a YAML list"),
        (".config/JetBrains/GoLand2026.1/tools/Afterword.xml", "<toolSet>", "not valid XML"),
        (".config/nvim/plugin/afterword.lua", "print('mine')", "did not write it"),
    ],
)
def test_an_unparsable_file_is_untouched_and_the_others_are_updated(desktop, run_setup, path, content, cause):
    before = write_file(desktop / path, content).read_bytes()
    other = write_file(desktop / ".config/Code/User/settings.json", "{}")
    output = run_setup() + run_setup("harness", status=1) if path.startswith(".dsh") else run_setup(status=1)
    (line,) = [line for line in output.splitlines() if "untouched" in line]
    assert str(desktop / path) in line and cause in line
    assert json.loads(other.read_text()) == {VS_CODE_SETTING: get_executable_path()}
    run_setup("--undo", status=0 if path.endswith(".lua") else 1)
    assert (desktop / path).read_bytes() == before


def test_a_linked_private_file_stays_linked_and_private(desktop, run_setup, home):
    target = write_file(desktop / "dotfiles/zed.json", "{}")
    target.chmod(0o600)
    (link := desktop / "elsewhere/settings.json").parent.mkdir()
    link.symlink_to(target)
    run_setup("zed", "--folder", link.parent)
    assert link.is_symlink() and "Afterword" in target.read_text()
    assert (target.stat().st_mode & 0o777, (home / "backups").stat().st_mode & 0o777) == (0o600, 0o700)
    assert os.listdir(target.parent) == ["zed.json"]


@pytest.mark.parametrize(
    ("system", "applications", "zed", "neovim"),
    [
        ("linux", ".config", ".config/zed", ".config/nvim"),
        ("darwin", "Library/Application Support", ".config/zed", ".config/nvim"),
        ("win32", "AppData/Roaming", "AppData/Roaming/Zed", "AppData/Local/nvim"),
    ],
)
def test_editors_are_found_on_each_system(desktop, monkeypatch, system, applications, zed, neovim):
    ides = ["Google/AndroidStudio2026.1.2", "JetBrains/IntelliJIdea2026.3", "JetBrains/PyCharmCE2025.1"]
    others = ["JetBrains/Toolbox", "JetBrains/JetBrainsClient2026.1", "JetBrains/PyCharm2025.1-backup", "Google/Chrome"]
    expected = {
        "jetbrains": [desktop / applications / ide for ide in ides],
        "vscode": [desktop / applications / "Code/User", desktop / ".vscode-server/data/Machine"],
        "zed": [desktop / zed],
        "neovim": [desktop / neovim],
        "harness": [desktop / ".dsh/profiles/web"],
    }
    for directory in [
        *(desktop / applications / other for other in others),
        *(f for fs in expected.values() for f in fs),
    ]:
        directory.mkdir(parents=True)
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", system)
        found = {name: editor.find_directories() for name, editor in EDITORS.items()}
    assert found == expected


def test_the_setting_is_the_one_that_the_extension_reads():
    manifest = json.loads((Path(__file__).parents[3] / "vscode-extension/package.json").read_text(encoding="utf-8"))
    assert manifest["contributes"]["configuration"]["properties"][VS_CODE_SETTING]["type"] == "string"


@pytest.mark.parametrize(
    ("argv", "expected_error"),
    [
        (["jetbrains"], "No settings of JetBrains were found"),
        (["emacs"], "invalid choice"),
        (["--folder", "."], "Name the editor"),
        (["zed", "--folder", "missing"], "is not a directory"),
    ],
)
def test_invalid_arguments_are_reported(desktop, argv, expected_error):
    result = run_afterword(desktop, "setup", *argv, check=False)
    assert result.returncode == 1 and expected_error in result.stderr


def test_doctor_gives_a_remedy_that_works(desktop, repo):
    def get_zed_finding():
        findings = json.loads(run_afterword(repo.root, "doctor", "--json", check=False).stdout)
        (found,) = [item for item in findings if item["text"].startswith("Zed")]
        return found["status"], found["text"]

    file = write_file(desktop / ".config/zed/settings.json", "{}")
    assert get_zed_finding() == ("note", "Zed: not set up. Run `afterword setup zed`.")
    run_afterword(desktop, "setup", "zed")
    write_file(file, '{"agent_servers": {"Afterword": {"command": "/moved/afterword"}}}')
    assert get_zed_finding() == (
        "fault",
        f"Zed: {file} starts /moved/afterword, which is not there. Run `afterword setup zed`.",
    )
    run_afterword(desktop, "setup", "zed")
    assert get_zed_finding() == ("ok", "Zed: set up")


def test_doctor_reports_another_install_an_outdated_entry_and_an_invalid_file(desktop, run_setup):
    other = shutil.copy(get_executable_path(), desktop / "afterword")
    write_file(desktop / ".config/Code/User/settings.json", json.dumps({VS_CODE_SETTING: str(other)}))
    write_file(desktop / ".config/zed/settings.json", "{")
    run_setup("zed", status=1)  # Installs only the extension.
    write_file(
        desktop / ".config/nvim/plugin/afterword.lua", f"local afterword = {json.dumps(get_executable_path())}\n"
    )
    code, extension, zed, neovim = (text for _, text in check_editors(None))
    assert "The extension was not found" in extension
    assert "starts another Afterword" in code and "not valid JSON" in zed and "out of date" in neovim


def test_undo_restores_original_arguments_and_keeps_a_user_written_entry(desktop, run_setup):
    user_entry = {"type": "custom", "command": "uvx", "args": ["--from", "./afterword", "afterword", "acp"]}
    file = write_file(desktop / ".config/zed/settings.json", json.dumps({"agent_servers": {"Afterword": user_entry}}))
    run_setup("zed")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"theme": "Ayu"}))
    run_setup("zed", "--undo")
    assert json.loads(file.read_text())["agent_servers"]["Afterword"] == user_entry

    user_entry |= {"command": get_executable_path(), "args": ["acp"]}
    server = {"binary": {"path": get_executable_path(), "arguments": ["lsp", "--git-only"]}}
    settings = {"lsp": {"afterword": server}, "auto_update_extensions": {"afterword": False}}
    file = write_file(
        desktop / "elsewhere/settings.json", text := json.dumps(settings | {"agent_servers": {"Afterword": user_entry}})
    )
    assert "Already set up" in run_setup("zed", "--folder", str(file.parent))
    assert "Nothing to undo" in run_setup("zed", "--folder", str(file.parent), "--undo") and file.read_text() == text
