"""The real Harness behind the proxy: its own logs under `/record off` and purge, and its options after a restart."""

import base64
import json
import struct
import zlib

import psutil
import pytest

from support.peers import find_descendants, is_running, run_afterword, wait_until
from support.real import build_harness_environment, build_home_environment
from support.stored_text import find_files_containing
from support.user import User

RULE = "Refunds for Quokkasoft round down to whole cents."


@pytest.fixture
def start_harness(repo, model, open_editor, home, tmp_path):
    """Harness with its home in our data directory."""
    environment = (
        build_harness_environment(model, home / "harness")
        | build_home_environment(tmp_path / "user")
        | {"DSH_HOME": ""}
    )
    return lambda: open_editor(repo.root, env=environment)


def get_resumed_history(editor, session, model):
    editor.request("session/load", sessionId=session, cwd=str(editor.directory), mcpServers=[])
    editor.prompt(session, "hello")
    return json.dumps(model.requests[-1]["messages"])


def build_image_block():
    def build_chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    chunks = {b"IHDR": struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0), b"IDAT": zlib.compress(bytes(4)), b"IEND": b""}
    png = b"\x89PNG\r\n\x1a\n" + b"".join(map(build_chunk, chunks, chunks.values(), strict=True))
    return {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png).decode()}


@pytest.mark.parametrize("is_killed", [False, True])
def test_harness_keeps_no_unrecorded_turn_and_resumes_from_the_recorded_ones(start_harness, model, home, is_killed):
    editor = start_harness()
    editor.prompt(session := editor.new_session(), "A recorded prompt.")
    editor.prompt(session, "/record off")
    editor.prompt(session, RULE, build_image_block())
    assert find_files_containing(home, "quokkasoft") == [] and list(home.glob("harness/attachments/*/objects/*/*"))
    model.enqueue({"tool": "subagent", "args": {"description": "Check", "prompt": RULE}}, "Checked.", "Checked.")
    editor.prompt(session, "Delegate it.")
    assert RULE in json.dumps(model.requests[-1]["messages"])
    if is_killed:
        children = psutil.Process(editor.process.pid).children(recursive=True)
        editor.process.kill()
        wait_until(lambda: not any(map(is_running, children)))
        editor = start_harness()
    editor.close()

    assert find_files_containing(home, "quokkasoft") == [] and not list(home.glob("harness/attachments/*/objects/*/*"))
    history = get_resumed_history(start_harness(), session, model)
    assert "A recorded prompt." in history and "Quokkasoft" not in history


@pytest.mark.parametrize("kind", ["note", "chat"])
def test_a_purge_reaches_the_harness_logs_and_leaves_them_resumable(start_harness, model, repo, home, kind):
    user, editor = User(repo.root), start_harness()
    ref = user.remember(RULE) if kind == "note" else None
    editor.prompt(first := editor.new_session(), RULE)
    ref = ref or user.run("memory chats").data[0]["ref"]
    model.enqueue({"tool": "grep", "args": {"pattern": RULE.replace(" ", "\n")}}, f"As decided: {RULE}")
    editor.prompt(second := editor.new_session(), "How do refunds round?")
    editor.close()

    run_afterword(repo.root, "memory", "purge", ref, "--yes")

    assert find_files_containing(home, "quokkasoft") == []
    editor = start_harness()
    assert "Quokkasoft" not in get_resumed_history(editor, first, model)
    assert "As decided: [purged]" in get_resumed_history(editor, second, model)


def test_a_restarted_harness_keeps_the_effort_set_after_the_model(repo, model, open_editor, tmp_path):
    editor = open_editor(repo.root, env=build_harness_environment(model, tmp_path / "dsh"))
    state = editor.request("session/new", cwd=str(repo.root), mcpServers=[])
    session = state["sessionId"]
    editor.prompt(session, "Hello")
    for category in ("thought_level", "model", "thought_level"):
        option = next(option for option in state["configOptions"] if option["category"] == category)
        values = [choice["value"] for group in option["options"] for choice in group.get("options", [group])]
        value = next(value for value in reversed(values) if value != option["currentValue"])
        state = editor.request("session/set_config_option", sessionId=session, configId=option["id"], value=value)
    (harness,) = find_descendants("deepseek-harness", psutil.Process(editor.process.pid))
    harness.kill()
    wait_until(lambda: "error" in editor.start_request("_acme/unknown")() and not harness.is_running())
    editor.prompt(session, "Go on.")
    restored = editor.request("session/load", sessionId=session, cwd=str(repo.root), mcpServers=[])
    assert any("was restarted" in line for line in editor.get_notices(session))
    assert restored["configOptions"] == state["configOptions"]
