"""What the proxy adds to the real Harness."""

import json
import shlex
import subprocess
import threading

import psutil
import pytest
from deepseek_harness_runtime import bundled_runtime_path

from support.peers import AFTERWORD, find_descendants, run_afterword, wait_until
from support.real import build_harness_environment
from support.user import User

SOURCE = "\ufeffdef total(cart):\r\n    return sum(cart)\r\n\ndef count(cart):\r\n    return len(cart)\r\n"
READ = {"tool": "read", "args": {"file_path": "cart.py"}}
EDIT = {"tool": "edit", "args": {"file_path": "cart.py", "old_string": "sum(cart)", "new_string": "round(sum(cart))"}}
WRITE = {"tool": "write", "args": {"file_path": "new.txt", "content": "new\n"}}


@pytest.fixture
def start_harness(repo, model, open_editor, tmp_path):
    repo.write("cart.py", SOURCE.encode())
    return lambda **variables: open_editor(
        repo.root, env=build_harness_environment(model, tmp_path / "dsh") | variables
    )


def test_tool_calls_are_enriched_and_undo_reverts_their_edits(start_harness, model, repo):
    editor, file = start_harness(), repo.root / "cart.py"
    assert editor.initialized["result"]["agentCapabilities"]["promptCapabilities"]["image"] is True
    session = editor.new_session()
    plan = {"tool": "todo_write", "args": {"todos": [{"content": "Round it", "status": "in_progress"}]}}
    model.enqueue(plan, {"tool": "grep", "args": {"pattern": "sum"}}, READ, EDIT, WRITE, "Rounded.")
    editor.prompt(session, "Totals must always be rounded to whole units.")

    calls = [call for call in editor.get_updates(session, "tool_call") if "_meta" not in call]
    assert [(call["kind"], call["title"]) for call in calls] == [
        ("think", "Update the plan"),
        ("search", "Search for sum"),
        ("read", "Read cart.py"),
        ("edit", "Edit cart.py"),
        ("edit", "Write new.txt"),
    ]
    assert calls[3]["locations"] == [{"path": str(file)}]
    edited, written = (update["content"] for update in editor.get_updates(session, "tool_call_update")[-2:])
    assert edited == [{"type": "diff", "path": str(file), "oldText": SOURCE, "newText": file.read_bytes().decode()}]
    assert written == [{"type": "diff", "path": str(repo.root / "new.txt"), "oldText": None, "newText": "new\n"}]
    assert editor.get_updates(session, "plan")[0]["entries"] == [
        {"content": "Round it", "status": "in_progress", "priority": "medium"}
    ]
    episodes = User(repo.root).project.memory.episodes
    assert [anchor[:2] for anchor in episodes.get_session_turns(session)[0].anchors] == [
        ("cart.py", ""),
        ("cart.py", "total"),
        ("new.txt", ""),
    ]

    after = file.read_bytes()
    file.write_bytes(after + b"# mine\r\n")
    assert "Nothing was undone: cart.py changed after that turn" in editor.prompt(session, "/undo")
    assert (repo.root / "new.txt").exists()
    file.write_bytes(after)
    assert "Restored cart.py. Deleted new.txt." in editor.prompt(session, "/undo")
    assert file.read_bytes() == SOURCE.encode()
    assert not (repo.root / "new.txt").exists()
    assert episodes.get_session_turns(session)[0].outcome == "undone"

    editor.prompt(session, "hello")
    assert "took back your edits to cart.py, new.txt" in model.newest_user_text


def test_edits_are_located_and_undone_after_the_model_changes_directory(start_harness, model, repo):
    repo.write("old shop/cart.py", SOURCE.encode())
    editor = start_harness()
    session = editor.new_session()
    model.enqueue({"tool": "working_directory", "args": {"cd": "old shop"}}, WRITE, "Moved.")
    editor.prompt(session, "Go there.")
    assert editor.get_updates(session, "tool_call")[-1]["title"] == "Write old shop/new.txt"
    editor.close()

    editor = start_harness()
    editor.request("session/load", sessionId=session, cwd=str(repo.root), mcpServers=[])
    model.enqueue(READ, EDIT, "Rounded.")
    editor.prompt(session, "Round it.")
    assert editor.get_updates(session, "tool_call")[-1]["title"] == "Edit old shop/cart.py"
    assert "Restored old shop/cart.py." in editor.prompt(session, "/undo")
    assert (repo.root / "old shop/cart.py").read_bytes() == SOURCE.encode()


def test_undo_is_refused_during_a_turn_and_restores_a_deleted_and_recreated_file(start_harness, model, repo):
    editor = start_harness(DSH_PERMISSION_MODE="danger-full-access")
    session = editor.new_session()
    remove = {"tool": "bash", "args": {"command": "rm cart.py", "description": "Remove"}}
    model.enqueue(
        READ, remove, READ, {"tool": "write", "args": {"file_path": "cart.py", "content": "new"}}, "Rewritten."
    )
    editor.prompt(session, "Start it afresh.")
    model.enqueue({"wait": (ready := threading.Event()), "text": "Fine."})
    answer = editor.start_prompt(session, "Check it.")
    wait_until(lambda: not model.steps)
    assert "the agent is still working" in editor.prompt(session, "/undo")
    assert (
        "still working"
        in editor.start_request("_afterword/run", operation="undo", sessionId=session)()["error"]["message"]
    )
    ready.set()
    answer()
    assert editor.start_prompt(session, "/undo")()["result"]["_meta"] == {"afterword": {"undone": True}}
    assert (repo.root / "cart.py").read_bytes() == SOURCE.encode()


def test_undo_restores_the_original_when_a_stalled_editor_delays_updates(start_harness, model, repo):
    editor, file, reading = start_harness(), repo.root / "cart.py", threading.Event()
    session = editor.new_session()
    escalation = {"sandbox_permissions": "danger-full-access", "justification": "To stall the editor."}

    def block_editor(request):
        editor.send(id=request["id"], result={"outcome": {"outcome": "selected", "optionId": "reject-once"}})
        reading.wait(60)

    editor.on_request = block_editor
    rewrite = {"tool": "write", "args": {"file_path": "cart.py", "content": "new"}}
    model.enqueue(
        {"tool": "write", "args": WRITE["args"] | escalation}, READ | {"text": "Long. " * 50_000}, rewrite, "Done."
    )
    answer = editor.start_prompt(session, "Start it afresh.")
    wait_until(lambda: file.read_bytes() == b"new")
    reading.set()
    answer()
    assert "Restored cart.py." in editor.prompt(session, "/undo")
    assert file.read_bytes() == SOURCE.encode()


def test_a_change_made_through_the_shell_is_recorded(start_harness, model, repo):
    editor = start_harness(DSH_PERMISSION_MODE="danger-full-access")
    session = editor.new_session()
    model.enqueue(
        {"tool": "bash", "args": {"command": "echo 'def tax(cart): ...' > tax.py", "description": "Add"}}, "Added."
    )
    editor.prompt(session, "Add a function for the tax.")
    (turn,) = User(repo.root).project.memory.episodes.get_session_turns(session)
    assert [anchor[:2] for anchor in turn.anchors] == [("tax.py", ""), ("tax.py", "tax")]
    assert turn.changed == ["tax.py"]
    assert "Deleted tax.py." in editor.prompt(session, "/undo")


def test_a_permission_request_describes_the_call_and_cancel_works(start_harness, model, repo):
    editor = start_harness(DSH_PERMISSION_MODE="read-only")
    editor.auto_answer_permissions("reject_once")
    session = editor.new_session()
    escalation = {"sandbox_permissions": "workspace-write", "justification": "To save the result."}
    model.enqueue({"tool": "write", "args": WRITE["args"] | escalation}, "I was refused.")
    editor.prompt(session, "Save it.")
    (tool_call,) = (
        entry["params"]["toolCall"] for entry in editor.messages if entry.get("method", "").endswith("permission")
    )
    assert (tool_call["kind"], tool_call["title"]) == ("edit", "Write new.txt (needs workspace-write)")
    assert "To save the result." in tool_call["content"][0]["content"]["text"]
    assert not (repo.root / "new.txt").exists()

    model.enqueue({"wait": (release := threading.Event()), "text": "Too late."})
    answer = editor.start_prompt(session, "Think hard.")
    wait_until(lambda: not model.steps)
    editor.send(method="session/cancel", params={"sessionId": session})
    assert answer()["result"]["stopReason"] == "cancelled"
    release.set()


def test_a_conversation_survives_a_killed_harness_and_a_new_process(start_harness, model, repo):
    first = start_harness()
    session = first.new_session()
    selection = {"uri": (repo.root / "cart.py").as_uri() + "#L1:2", "text": "def total(cart): SELECTED"}
    model.enqueue("It adds them up.")
    first.prompt(session, "What does total do?", {"type": "resource", "resource": selection})
    assert "SELECTED" in model.newest_user_text
    earlier_request = model.requests[-1]

    (harness,) = find_descendants("deepseek-harness", psutil.Process(first.process.pid))
    model.enqueue({"wait": (release := threading.Event()), "text": "Too late."})
    pending = first.start_prompt(session, "Go on.")
    wait_until(lambda: not model.steps)
    harness.kill()
    assert "was killed by signal 9" in pending()["error"]["message"]
    release.set()
    first.prompt(session, "Where is count defined?")
    # The provider's prefix cache holds only if nothing that was sent before has changed.
    later_request = model.requests[-1]
    assert (later_request["system"], later_request["tools"], later_request["messages"][0]) == (
        earlier_request["system"],
        earlier_request["tools"],
        earlier_request["messages"][0],
    )
    assert [entry["sessionId"] for entry in first.request("session/list", cwd=str(repo.root))["sessions"]] == [session]
    first.close()

    second = start_harness()
    (session_info,) = second.request("session/list", cwd=str(repo.root))["sessions"]
    assert (session_info["sessionId"], session_info["title"]) == (session, "What does total do?")
    second.request("session/load", sessionId=session, cwd=str(repo.root), mcpServers=[])
    replayed = [
        entry["content"]["text"] for entry in second.get_updates(session) if entry["sessionUpdate"].endswith("_chunk")
    ]
    assert replayed == [
        "What does total do?",
        "It adds them up.",
        "Go on.",
        "(failed)",
        "Where is count defined?",
        "Done.",
    ]
    second.prompt(session, "Thanks.")
    assert "It adds them up." in json.dumps(model.requests[-1]["messages"])


def test_harness_has_only_the_agent_role_in_the_memory_tools(start_harness, model, repo):
    user_note = User(repo.root).remember("Carts hold at most 50 lines.")
    editor = start_harness()
    session = editor.new_session()
    model.enqueue({"tool": "mcp__afterword__remember", "args": {"notes": [{"text": "Totals are in cents."}]}})
    model.enqueue({"tool": "mcp__afterword__forget", "args": {"ref": user_note}}, "Tried.")
    editor.prompt(session, "hello")
    assert "is the user's. Ask them" in model.newest_user_text
    notes = json.loads(run_afterword(repo.root, "memory", "list", "--json").stdout)
    assert [(note["text"], note["source"]) for note in notes] == [
        ("Totals are in cents.", "agent"),
        ("Carts hold at most 50 lines.", "user"),
    ]
    assert notes[0]["author"] == "DeepSeek Harness"


def test_a_missing_key_is_reported_before_any_prompt(repo, open_editor, model, tmp_path):
    environment = build_harness_environment(model, tmp_path / "dsh") | {"DEEPSEEK_API_KEY": ""}
    for agent, title in ([], "Afterword's built-in agent"), (["harness"], "Afterword with DeepSeek Harness"):
        editor = open_editor(repo.root, agent, env=environment)
        assert editor.initialized["result"]["agentInfo"]["title"] == title
        session = editor.new_session()
        assert "has no API key: set DEEPSEEK_API_KEY" in wait_until(lambda e=editor, s=session: e.get_notices(s))[0]


def test_a_key_saved_in_the_users_own_harness_home_is_used(repo, open_editor, model, tmp_path):
    environment = build_harness_environment(model, tmp_path / ".dsh") | {"DEEPSEEK_API_KEY": "", "DSH_HOME": ""}
    (tmp_path / ".dsh/.credentials.yaml").write_text("version: 1\nrefs:\n  DEEPSEEK_API_KEY: saved-key\n")
    (tmp_path / ".dsh/.credentials.yaml").chmod(0o600)
    editor = open_editor(repo.root, env=environment | {"HOME": str(tmp_path)})
    assert editor.prompt(editor.new_session(), "hello") == "Done."
    assert list((tmp_path / ".dsh/sessions").iterdir())


def build_shell_step(command):
    return {"tool": "bash", "args": {"command": command, "description": "Run"}}


@pytest.mark.parametrize(
    "turns",
    [
        [[READ, EDIT], [build_shell_step("echo 1 >> cart.py")]],
        [[WRITE, READ, EDIT, build_shell_step("echo '# formatted' >> new.txt")]],
        [[build_shell_step("rm cart.py"), {"tool": "write", "args": {"file_path": "cart.py", "content": "x"}}]],
    ],
    ids=["a later turn used a shell", "formatted after the edit", "removed unread and rewritten"],
)
def test_undo_restores_each_turn_after_a_restart(start_harness, model, repo, turns):
    def read_files():
        return {file: file.read_bytes() for file in repo.root.glob("*.*") if file.is_file()}

    editor, states = start_harness(DSH_PERMISSION_MODE="danger-full-access"), []
    session = editor.new_session()
    for steps in turns:
        states.append(read_files())
        model.enqueue(*steps, "Done.")
        editor.prompt(session, "Change it.")
        assert read_files() != states[-1]
    editor.close()
    editor = start_harness()
    editor.request("session/load", sessionId=session, cwd=str(repo.root), mcpServers=[])
    for expected in reversed(states):
        editor.prompt(session, "/undo")
        assert read_files() == expected


def test_undo_covers_a_subagents_edits(start_harness, model, repo):
    editor = start_harness(DSH_PERMISSION_MODE="danger-full-access")
    session = editor.new_session()
    model.enqueue({"tool": "subagent", "args": {"description": "Round", "prompt": "Round the total."}})
    model.subagent_steps.extend([READ, EDIT, WRITE])
    editor.prompt(session, "Delegate the rounding.")
    assert "Restored cart.py. Deleted new.txt." in editor.prompt(session, "/undo")
    assert (repo.root / "cart.py").read_bytes() == SOURCE.encode()


def test_undo_skips_turns_with_only_an_ignored_report_or_the_users_save(start_harness, model, repo):
    repo.write("mine.py", "")
    repo.write(".gitignore", "report.txt\n")
    editor = start_harness(DSH_PERMISSION_MODE="danger-full-access")
    session = editor.new_session()
    model.enqueue(
        WRITE,
        READ,
        EDIT,
        build_shell_step("rm new.txt"),
        "Rounded.",
        build_shell_step("echo ok > report.txt"),
        "They pass.",
    )
    editor.prompt(session, "Round it.")
    editor.prompt(session, "Run the tests.")
    saved = threading.Event()
    model.enqueue({"tool": "mcp__afterword__recall", "args": {"text": "totals"}}, {"wait": saved, "text": "Because."})
    answer = editor.start_prompt(session, "Why?")
    wait_until(lambda: not model.steps)
    repo.write("mine.py", "x = 1\n")
    saved.set()
    answer()
    assert "Restored cart.py. The turn “Round it.”" in editor.prompt(session, "/undo")


def test_uploads_are_disabled_through_a_launcher_and_a_wrapper_script_is_refused(repo, model, open_editor, tmp_path):
    environment, dsh = build_harness_environment(model, tmp_path / "dsh"), [bundled_runtime_path(), "--profile", "acp"]
    editor = open_editor(repo.root, ["env", "LANG=C", *dsh], env=environment)
    editor.prompt(editor.new_session(), "Hello there.")
    assert not [name for name in model.requests[0] if name.startswith("dsh_")]
    editor = open_editor(repo.root, ["sh", "-c", f"exec {shlex.join(map(str, dsh))}"], env=environment)
    assert "harness_uploads" in editor.initialized["error"]["message"]


def test_ask_continue_resumes_the_last_ask(start_harness, model, repo, tmp_path, monkeypatch):
    for name, value in build_harness_environment(model, tmp_path / "dsh").items():
        monkeypatch.setenv(name, value)

    def run_ask(*argv):
        run_afterword(repo.root, "ask", *argv)
        return json.dumps(model.requests[-1]["messages"])

    run_ask("Where is APP_PORT used?")  # No definition, so the agent is asked.
    monkeypatch.setenv("AFTERWORD_RECORD", "0")
    piped = [*AFTERWORD, "ask", "--stdin", "Why?"]
    subprocess.run(piped, cwd=repo.root, input=b"Out of bananas", check=True, capture_output=True)
    assert "Out of bananas" in run_ask("--continue", "Go on.")
    run_ask("Where is count defined?")
    messages = run_ask("--continue", "Explain it.")
    assert "return len(cart)" in messages and "bananas" not in messages


def test_loading_a_session_that_another_process_holds_gives_a_clear_error(start_harness, repo):
    editor = start_harness()
    editor.prompt(session := editor.new_session(), "Hello there.")
    response = start_harness().start_request("session/load", sessionId=session, cwd=str(repo.root), mcpServers=[])()
    assert "open in another window" in response["error"]["message"]
