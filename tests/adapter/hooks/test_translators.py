"""Each agent's payloads as pipeline events. The shapes are those that the real agents send."""

import json

import pytest

from afterword.session.shell_reads import LAST_LINE
from afterword_acp.agents.hook_registry import TRANSLATORS
from afterword_acp.cli.main import HOOK_AGENTS

PATCH = """\
*** Begin Patch
*** Update File: a.py
@@ def tax():
-    return 0
+    rate = 2
+    return rate
@@
-    log()
     return total
*** Add File: new.py
+X = 1
*** Update File: old.py
*** Move to: moved.py
*** Delete File: gone.py
*** End Patch"""


def parse_event(agent, name, **fields):
    return TRANSLATORS[agent].parse_event({"hook_event_name": name, "session_id": "s", "cwd": "/shop"} | fields)


def list_accesses(agent, tool, arguments, name=None, **fields):
    name = name or ("AfterTool" if agent == "gemini" else "PostToolUse")
    use = parse_event(agent, name, tool_name=tool, tool_input=arguments, **fields).tool_use
    return [(access.path, access.lines, access.is_edit, access.new_text) for access in use.accesses]


def test_the_entry_point_dispatches_every_agent_without_the_parser():
    assert set(HOOK_AGENTS) == set(TRANSLATORS)


@pytest.mark.parametrize(
    ("agent", "tool", "arguments", "lines"),
    [
        ("claude-code", "Read", {"file_path": "a.py", "offset": 10, "limit": 5}, (10, 14)),
        ("claude-code", "Read", {"file_path": "a.py", "offset": "ten"}, None),
        ("gemini", "read_file", {"file_path": "a.py", "start_line": 10, "end_line": 14}, (10, 14)),
        ("gemini", "read_file", {"file_path": "a.py", "end_line": 14}, (1, 14)),
        ("opencode", "read", {"filePath": "a.py", "offset": 10}, (10, LAST_LINE)),
    ],
)
def test_a_read_has_its_line_range(agent, tool, arguments, lines):
    assert list_accesses(agent, tool, arguments) == [("a.py", lines, False, "")]


@pytest.mark.parametrize(("agent", "field"), [("codex", "command"), ("opencode", "patchText")])
def test_a_patch_is_one_edit_for_each_hunk(agent, field):
    assert [(path, text) for path, _, _, text in list_accesses(agent, "apply_patch", {field: PATCH})] == [
        ("a.py", "    rate = 2\n    return rate\n"),
        ("a.py", "    return total"),
        *((path, "") for path in ("new.py", "old.py", "moved.py", "gone.py")),
    ]


def test_a_failed_edit_is_not_an_access():
    assert not list_accesses("claude-code", "Edit", {"file_path": "a.py"}, "PostToolUseFailure")
    assert not list_accesses("gemini", "replace", {"file_path": "a.py"}, tool_response={"error": {"type": "no_match"}})


def test_a_command_runs_in_its_own_directory_and_the_conversation_stays_at_the_root():
    use = parse_event(
        "opencode", "PostToolUse", tool_name="bash", tool_input={"command": "ls", "workdir": "a"}
    ).tool_use
    assert (use.command, use.directory) == ("ls", "/shop/a")
    event = parse_event("claude-code", "PostToolUse", cwd="/other", session_root_dir="/shop")
    assert (event.directory, event.tool_use.directory) == ("/shop", "/other")


@pytest.mark.parametrize(
    ("agent", "prompt"),
    [
        ("claude-code", '<ide_selection>x = 1</ide_selection>Say "hi"'),
        ("codex", '# Context from my IDE setup:\n\n## My request for Codex:\nSay "hi"\n'),
        ("gemini", '<hook_context>x</hook_context>\n\nSay "hi"\n--- Content from referenced files ---\nx = 1'),
        ("opencode", r'"Say \"hi\""'),
    ],
)
def test_a_prompt_is_the_text_that_the_user_typed(agent, prompt):
    name = "BeforeAgent" if agent == "gemini" else "UserPromptSubmit"
    assert parse_event(agent, name, prompt=prompt).text == 'Say "hi"'


def test_text_that_the_user_did_not_type_is_no_event():
    assert not parse_event("claude-code", "UserPromptSubmit", prompt="<task-notification>done</task-notification>")
    assert not parse_event("codex", "UserPromptSubmit", prompt="Inspect it", agent_id="child")
    assert not parse_event("codex", "SessionStart", source="startup")


def test_gemini_compaction_is_not_forged_by_a_file_that_the_agent_has_read(tmp_path):
    reply = {"id": "c1", "type": "gemini", "content": [{"text": "Got it. Thanks for the additional context!"}]}
    line, log = json.dumps(reply, separators=(",", ":")), tmp_path / "chat.jsonl"
    for content, expected in ((json.dumps({"id": "m1", "content": line}), ""), (f"{{}}\n{line}\n{{}}\n", "c1")):
        log.write_text(content)
        assert TRANSLATORS["gemini"].find_compaction_id({"transcript_path": str(log)}) == expected
