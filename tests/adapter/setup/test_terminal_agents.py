"""`afterword setup AGENT` on settings that already have the user's own hooks and servers."""

import json
import shlex
import tomllib

import pytest

from afterword.errors import UserError
from afterword_acp import hook_status
from afterword_acp.arguments import Parser
from afterword_acp.setup import command
from afterword_acp.setup.check import check_hooks
from afterword_acp.setup.editors import get_executable_path
from afterword_acp.setup.jsonc import get_value

OWN_HOOK = {"matcher": "Edit", "hooks": [{"type": "command", "command": "it's formatted"}]}
EXISTING = {
    ".claude/settings.json": json.dumps({"model": "opus", "hooks": {"PostToolUse": [OWN_HOOK], "Stop": []}}, indent=4),
    ".claude.json": '{"numStartups":3,"mcpServers":{"other":{"command":"other"}}}',
    ".codex/hooks.json": "\ufeff" + json.dumps({"hooks": {"PostToolUse": [OWN_HOOK]}}, indent=2).replace("\n", "\r\n"),
    ".codex/config.toml": '# Mine.\nmodel = "m"  # fast\n\n[mcp_servers.other]\ncommand = "other"\n\n[tui]\nx = 1\n',
    ".gemini/settings.json": f'{{\n  "hooks": {{"AfterTool": [\n    // Mine.\n    {json.dumps(OWN_HOOK)}\n  ]}}\n}}\n',
    ".config/opencode/opencode.json": "{}",
}
AGENTS = ("claude-code", "codex", "gemini", "opencode")


@pytest.fixture
def settings(desktop):
    for path, text in EXISTING.items():
        (desktop / path).parent.mkdir(parents=True, exist_ok=True)
        (desktop / path).write_bytes(text.encode())
    return desktop


def run_setup(*argv):
    return command.main(Parser(), list(argv))


def read_files(directory):
    files = (file for file in directory.rglob("*") if file.is_file())
    return {file.relative_to(directory).as_posix(): file.read_bytes().decode() for file in files}


def test_setup_keeps_the_users_entries_first_is_idempotent_and_is_undone_exactly(settings, capsys):
    for agent in AGENTS:
        assert run_setup(agent, "--dry-run") == 0 and "+" in capsys.readouterr().out
    assert read_files(settings) == EXISTING

    assert not any(map(run_setup, AGENTS))
    files = read_files(settings)
    for path, event, agent in zip(
        list(EXISTING)[::2], ("PostToolUse", "PostToolUse", "AfterTool"), AGENTS, strict=False
    ):
        own, added = get_value(files[path].lstrip("\ufeff"), ("hooks", event))
        assert own == OWN_HOOK and shlex.split(added["hooks"][0]["command"]) == [
            "exec",
            get_executable_path(),
            "hook",
            agent,
        ]
    assert "// Mine." in files[".gemini/settings.json"] and "# fast" in files[".codex/config.toml"]
    assert list(tomllib.loads(files[".codex/config.toml"])["mcp_servers"]) == ["other", "afterword"]
    assert "trusted_hash" not in files[".codex/config.toml"] and not (settings / ".gemini/trustedFolders.json").exists()
    assert list(json.loads(files[".claude.json"])["mcpServers"]) == ["other", "afterword"]

    assert not any(map(run_setup, AGENTS)) and read_files(settings) == files
    assert run_setup("--undo") == 0 and read_files(settings) == EXISTING


def test_undo_keeps_what_was_added_after_setup(settings):
    for agent in AGENTS:
        run_setup(agent)
    claude, codex, gemini = (
        settings / path for path in (".claude/settings.json", ".codex/config.toml", ".gemini/settings.json")
    )
    edited = json.loads(claude.read_text())
    edited["hooks"]["Stop"][0]["hooks"] += OWN_HOOK["hooks"]
    edited["hooks"]["PostToolUse"].append(OWN_HOOK)
    claude.write_text(json.dumps(edited))
    codex.write_text(codex.read_text() + "\n[projects.shop]\ntrust_level = 'trusted'\n")
    gemini.write_text(gemini.read_text() + "// Later.\n")

    assert not any(run_setup(agent, "--undo") for agent in AGENTS)

    expected_hooks = {"PostToolUse": [OWN_HOOK, OWN_HOOK], "Stop": [{"hooks": OWN_HOOK["hooks"]}]}
    assert json.loads(claude.read_text()) == {"model": "opus", "hooks": expected_hooks}
    expected = tomllib.loads(EXISTING[".codex/config.toml"]) | {"projects": {"shop": {"trust_level": "trusted"}}}
    assert tomllib.loads(codex.read_text()) == expected
    assert (
        get_value(gemini.read_text(), ["hooks"]) == {"AfterTool": [OWN_HOOK]} and "afterword" not in gemini.read_text()
    )
    assert "// Mine." in gemini.read_text() and "// Later." in gemini.read_text()


@pytest.mark.parametrize(
    "text",
    ['mcp_servers = { other = { command = "o" } }\n', 'mcp_servers.other.command = "o"\nmodel = "m"', 'model = "m"'],
)
def test_every_toml_layout_keeps_its_values(settings, text):
    (file := settings / ".codex/config.toml").write_text(text)
    assert run_setup("codex") == 0
    document = tomllib.loads(file.read_text())
    assert document["mcp_servers"].pop("afterword")["args"] == ["mcp"]
    assert document == {"mcp_servers": {}} | tomllib.loads(text)


@pytest.mark.parametrize(
    ("agent", "path", "text", "cause"),
    [
        ("claude-code", ".claude/settings.json", '{"hooks": {"Stop": {}}}', "`hooks.Stop` is not a list"),
        ("codex", ".codex/config.toml", "model = ", "not valid TOML"),
        ("gemini", ".gemini/settings.json", "{", "not valid JSON"),
        ("opencode", ".config/opencode/plugins/afterword.js", "// Mine.", "did not write it"),
    ],
)
def test_a_file_that_cannot_be_edited_is_untouched(settings, capsys, agent, path, text, cause):
    (settings / path).parent.mkdir(exist_ok=True)
    (settings / path).write_text(text)
    assert run_setup(agent) == 1 and cause in capsys.readouterr().out and (settings / path).read_text() == text


def test_plain_setup_changes_no_agent(settings):
    run_setup()
    assert {path: text for path, text in read_files(settings).items() if "nvim" not in path} == EXISTING
    with pytest.raises(UserError, match="--import needs one of"):
        run_setup("--import")


def test_doctor_tells_set_up_from_fired_and_gives_the_last_error(settings, home):
    def list_findings():
        return [text.removeprefix("Codex: ") for _, text in check_hooks(None) if text.startswith("Codex")]

    assert list_findings()[0].startswith("not set up")
    run_setup("codex")
    [finding] = list_findings()
    assert "no hook has fired yet" in finding and "/hooks" in finding
    hook_status.mark_fired(str(home), "codex")
    hook_status.save_error(str(home), "codex", "database is locked")
    fired, error = list_findings()
    assert fired.startswith("a hook last fired at") and error.endswith(": database is locked")
