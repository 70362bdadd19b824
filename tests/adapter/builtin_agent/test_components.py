"""The built-in agent's workspace tools, history compaction and API key selection."""

import copy
import os
import shutil
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterword.config import Settings
from afterword.errors import UserError
from afterword.operations import Caller
from afterword.text.redaction import redact
from afterword.workspace.git import run_git
from afterword_acp import http_client
from afterword_acp.builtin_agent import workspace
from afterword_acp.builtin_agent.history import OMITTED_RESULT, History, estimate_tokens
from afterword_acp.builtin_agent.model import Reply


@pytest.fixture
def caller(repo, user):
    repo.write("src/money.py", "def prorate():\n    return 1\n")
    repo.write("local.cfg", "HIDDEN=1\n")
    repo.write("deploy/.env.production", "HIDDEN=2\n")
    repo.write(".env.example", "NAME=\n")
    repo.commit("Start\n\nWith a reason.")
    repo.git("rm", "-q", "--cached", "local.cfg")
    repo.write(".gitignore", "local.cfg\nout/\n")
    repo.write("src/money.py", "def prorate():\n    return 2\n")
    repo.write("deploy/.env.production", "HIDDEN=3\n")
    repo.commit("Ignore the local settings")
    repo.write(".env", "HIDDEN=4\n")
    repo.write("out/log.txt", "HIDDEN\n")
    (repo.root.parent / "outside.txt").write_text("HIDDEN\n")
    os.symlink(repo.root.parent / "outside.txt", repo.root / "way-out")
    os.symlink(".env", repo.root / "way-in")
    return Caller(user.project, repo.root, "agent")


def test_nothing_outside_or_ignored_can_be_read(caller, repo):
    hidden = ["../outside.txt", str(repo.root.parent / "outside.txt"), "way-out", "way-in", "src/../.env", ".ENV"]
    for path in [*hidden, "local.cfg", "out/log.txt", "deploy/.env.production", ".git/config", "src", "a\0b"]:
        for tool in (workspace.read_file, workspace.git_blame):
            with pytest.raises(UserError):
                tool(caller, path)
    assert workspace.read_file(caller, ".env.example").text == "1\tNAME="
    assert workspace.list_files(caller, "src").text == "src/money.py"
    entries = set(workspace.list_files(caller).text.split())
    assert "src/" in entries and not entries & {"out/", ".git/", "local.cfg", "src/money.py"}


def test_git_history_tools_hide_ignored_files(caller, repo):
    diff = workspace.git_diff(caller, revision="HEAD^..HEAD").text
    assert "+    return 2" in diff and "HIDDEN" not in diff
    assert workspace.git_diff(caller, "local.cfg", "HEAD^").text == "Nothing."
    for revision in ("HEAD^:local.cfg", "HEAD^:local.cfg..HEAD:.gitignore", f"--output={repo.root}/written"):
        for tool in (workspace.git_diff, workspace.git_log):
            with pytest.raises(UserError, match="not a commit"):
                tool(caller, revision=revision)


def test_env_files_are_hidden_under_their_common_names(caller, repo):
    for name in ("prod.env", ".env-local", ".env_old", ".env~", ".envrc.private", "example/.env"):
        repo.write(name, "HIDDEN=5\n")
        with pytest.raises(UserError):
            workspace.read_file(caller, name)
    for name in ("example.env", "src/vite.env.d.ts", ".environment.md"):
        repo.write(name, "shown\n")
        assert workspace.read_file(caller, name).text == "1\tshown"
    repo.commit()
    assert "HIDDEN" not in workspace.git_diff(caller, revision="HEAD^").text


def test_a_diff_hides_ignored_files_when_a_directory_becomes_a_symlink_or_a_file(caller, repo):
    (repo.root / "src").rename(repo.root / "lib")
    os.symlink("lib", repo.root / "src")
    shutil.rmtree(repo.root / "deploy")
    repo.write("deploy", "a file now\n")
    repo.git("add", "src", "deploy")
    diff = workspace.git_diff(caller, revision="HEAD^").text
    assert "+a file now" in diff and "HIDDEN" not in diff


def test_a_diff_can_exclude_more_files_than_fit_in_argv(caller, repo):
    blob = repo.git("rev-parse", "HEAD^:local.cfg")
    entries = "".join(f"100644 {blob}\tout/{'long' * 50}/{number}\n" for number in range(12_000))
    run_git(repo.root, "update-index", "--index-info", stdin=entries.encode())
    repo.git("commit", "-qm", "Add the output by mistake")
    repo.write("src/money.py", "changed = 1\n")
    repo.commit("Take it out")
    diff = workspace.git_diff(caller, revision="HEAD^..HEAD").text
    assert "+changed = 1" in diff and "out/" not in diff


def test_paths_are_relative_to_the_root_in_any_working_directory(caller, repo):
    subdirectory_caller = Caller(caller.project, repo.root / "deploy", "agent")
    assert "src/" in workspace.list_files(subdirectory_caller).text
    assert "return 2" in workspace.git_diff(subdirectory_caller, revision="HEAD^..HEAD").text


def test_an_env_file_with_a_source_extension_is_not_indexed(user, repo):
    for name in (".env.js", ".env.example.js", "env.js"):
        repo.write(name, 'export const PIN = "zebra"\n')
    repo.commit()
    assert sorted(definition["path"] for definition in user.run("where", "PIN").data) == [".env.example.js", "env.js"]


def test_git_tools_run_no_program_that_the_repository_configures(caller, repo):
    program = f"\"{sys.executable}\" -c \"open('ran', 'w')\""
    for name in ("filter.x.clean", "filter.x.process", "diff.x.textconv", "diff.x.command", "diff.external"):
        repo.git("config", name, program)
    repo.git("config", "filter.x.required", "true")
    repo.git("config", "color.ui", "always")
    repo.write(".gitattributes", "*.py filter=x diff=x\n")
    repo.write("src/money.py", "def prorate():\n    return 3\n")

    assert " M src/money.py" in workspace.git_status(caller).text
    assert "+    return 3" in workspace.git_diff(caller).text
    assert "(dev" in workspace.git_blame(caller, "src/money.py", 1, 1).text
    assert "dev: Start\n    With a reason." in workspace.git_log(caller, "src").text
    assert not (repo.root / "ran").exists()


def test_a_file_with_bom_and_crlf_is_paginated(caller, repo):
    repo.write("long.txt", b"\xef\xbb\xbf" + "".join(f"line {number}\r\n" for number in range(1, 3001)).encode())
    first = workspace.read_file(caller, "long.txt").text.split("\n")
    assert first[0] == "1\tline 1"
    assert first[-1] == f"… 3,000 lines in all. Continue with start={len(first)}."
    assert workspace.read_file(caller, "long.txt", 2999, 4000).text == "2999\tline 2999\n3000\tline 3000"
    with pytest.raises(UserError, match="lines 1 to 3000"):
        workspace.read_file(caller, "long.txt", 3001)


def test_a_private_key_cannot_be_read_a_line_at_a_time(caller, repo):
    repo.write("id.pem", "-----BEGIN RSA PRIVATE KEY-----\nMIIBOgIBAAJB\n-----END RSA PRIVATE KEY-----\nafter\n")
    assert workspace.read_file(caller, "id.pem", 2).text == "2\t\n3\t\n4\tafter"


@pytest.mark.parametrize("after", ["", "{key}name: new\n"])
def test_a_diff_redacts_a_private_key_in_removed_and_context_lines(caller, repo, after):
    key = "-----BEGIN PRIVATE KEY-----\n" + ("MIIB" * 16 + "\n") * 6 + "-----END PRIVATE KEY-----\n"
    repo.write("server.yml", f"{key}name: old\n")
    repo.commit()
    repo.write("server.yml", after.format(key=key))
    diff = redact(workspace.git_diff(caller).text)
    assert "-name: old" in diff and "MIIB" not in diff


_SIZES = st.integers(1, 900)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.tuples(_SIZES, st.lists(_SIZES, max_size=4), _SIZES), min_size=1, max_size=8), st.integers(700, 3000)
)
def test_compaction_drops_whole_messages(turns, token_budget):
    history = History()
    for number, (prompt_size, results, answer_size) in enumerate(turns, 1):
        history.begin_turn(f"{number}" + "问" * (prompt_size // 3))
        for index, size in enumerate(results):
            history.add_reply(Reply(calls=[{"id": f"{number}.{index}"}]))
            history.add_result(f"{number}.{index}", "r" * size)
        if number < len(turns):
            history.add_reply(Reply("a" * answer_size))
    before = copy.deepcopy(history.build_messages(requires_reasoning=False))

    compacted = history.fit_to_budget(token_budget)

    after = history.build_messages(requires_reasoning=False)
    assert estimate_tokens(history.turns) <= token_budget and compacted == (after != before)
    assert {message["content"] for message in after} <= {message["content"] for message in before} | {OMITTED_RESULT}
    call_ids = [call["id"] for message in after for call in message.get("tool_calls", ())]
    assert call_ids == [message["tool_call_id"] for message in after if message["role"] == "tool"]
    assert after[0]["role"] == "user" and history.turns[-1][0]["content"].startswith(str(len(turns)))


def test_tool_calls_with_the_same_index_are_distinguished_by_id():
    reply = Reply()
    for name in "ab":
        call = {"index": 0, "id": name, "function": {"name": name, "arguments": {"n": 1}}}
        reply.add_chunk({"choices": [{"delta": {"tool_calls": [call]}}]}, print)
    assert [call["function"] for call in reply.calls] == [{"name": name, "arguments": '{"n": 1}'} for name in "ab"]


def test_an_api_key_is_sent_only_to_its_own_origin(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "deepseek")
    monkeypatch.setenv("AFTERWORD_MODEL_KEY", " own\n")
    configured = Settings(model_url="https://models.example/v1")
    urls = ["https://models.example", "https://api.deepseek.com/anthropic", "https://api.deepseek.com.example"]
    assert [http_client.get_model_key(url, configured) for url in urls] == ["own", "deepseek", ""]


@pytest.mark.parametrize(
    ("base", "path"), [("", "/v1"), ("/api/paas/v4", "/api/paas/v4"), ("/api/chat/completions", "/api")]
)
def test_v1_is_appended_only_to_a_url_without_a_version_or_endpoint(base, path):
    assert http_client.build_api_url(f"http://h{base}", "chat/completions") == f"http://h{path}/chat/completions"


@pytest.mark.parametrize(
    "url", ["localhost:11434", "ftp://h", "http://", "http://h:port", "http://u:p@h", "http://h?k=1"]
)
def test_an_invalid_url_is_rejected(url):
    with pytest.raises(UserError, match="`model_url` must be"):
        http_client.validate_url(url, "`model_url`")
