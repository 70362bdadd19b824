"""A first run with no key, in a workspace of two folders, of which one lies inside its repository."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest
from playwright.sync_api import expect

from afterword.memory.store.notes import NoteBody
from support.peers import wait_until
from support.real import build_harness_environment
from support.repository import Repository
from support.user import User
from support.vscode import RUNTIME, write_settings

RULE, REWORDED = "Call money.prorate with cents, never with dollars.", "Give money.prorate whole cents."


@pytest.fixture
def unresponsive_url():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/"


@pytest.mark.timeout(600)  # The first test to run also builds the VSIX.
def test_first_run_and_memory_view(shop, user, model, open_window, unresponsive_url, tmp_path):
    site = Repository(tmp_path / "site")
    site.write("index.js", "export function render() {}\n")
    (workspace := tmp_path / "both.code-workspace").write_text(
        json.dumps(
            {
                "folders": [{"path": str(shop.root / "billing")}, {"path": str(site.root)}],
                "settings": {"afterword.path": RUNTIME},  # A workspace may not choose the program.
            }
        )
    )
    path_without_runtime = [
        directory for directory in os.get_exec_path() if not shutil.which("afterword", path=directory)
    ]
    environment = build_harness_environment(model, tmp_path / "dsh") | {"PATH": os.pathsep.join(path_without_runtime)}
    environment |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": unresponsive_url}  # The install waits to be cancelled.
    del environment["DEEPSEEK_API_KEY"]
    window = open_window(workspace, {}, environment)
    ref = user.remember(RULE)

    check_runtime_discovery(window)
    ask_without_api_key(window)
    check_callers_and_decisions(window)
    edit_note_in_tab(window, user, ref)
    resolve_proposals_and_conflicts(window, user, ref)
    search_and_import_memory(window, User(site.root), tmp_path)
    check_chat_uses_the_open_files_repository(window, User(site.root))
    check_long_conversation_pagination(window, user)
    kill_and_restart_runtime(window)
    enable_harness_with_api_key(window, model)


def check_runtime_discovery(window):
    expect(window.notifications).to_contain_text("Afterword needs its runtime")
    window.run_command("Notifications: Clear All Notifications")
    window.status.click()
    window.click_button("Install")
    window.notifications.get_by_role("button", name="Cancel").click()
    window.click_button("Use my own copy")
    expect(window.page.locator(".settings-editor")).to_contain_text("The full path of the afterword command")
    window.close_dialog()
    write_settings(window.directory, {"afterword.path": RUNTIME, "afterword.agent": "opencode acp"})
    expect(window.chat.get_by_role("alert")).to_contain_text("afterword.agent must be a list")
    write_settings(window.directory, {"afterword.path": RUNTIME})
    expect(window.chat.get_by_role("button", name="Set API key").first).to_be_visible()


def ask_without_api_key(window):
    window.send_message("Where is refund defined?")
    window.expect_answer("No model was used")
    window.last_turn.get_by_role("link", name="billing/refunds.py:4").click()
    window.expect_tab("refunds.py")


def check_callers_and_decisions(window):
    window.open_file("money.py", "4:7")
    window.run_command("Show or Focus Hover")
    expect(window.page.locator(".monaco-hover", has_text=RULE)).to_be_visible()
    window.run_command("Afterword: Who Calls This")
    window.pick_item("billing/refunds.py:5")
    window.expect_tab("refunds.py")
    window.open_file("money.py")
    window.editor.locator(".codelens-decoration a", has_text="decision").first.click()
    window.pick_item(RULE)
    window.expect_tab("note-")


def replace_editor_text(window, text):
    window.editor.locator(".view-lines").click()
    window.page.keyboard.press("ControlOrMeta+A")
    window.page.keyboard.insert_text(text)
    expect(window.editor.locator(".tab.dirty")).to_be_visible()


def edit_note_in_tab(window, user, ref):
    window.page.locator(".pane-header h3", has_text="Chat").click()  # Leaves the side bar to the Memory view.
    window.click_row_action(RULE, "Pin")
    wait_until(lambda: user.run("memory show", ref).data["pinned"])
    replace_editor_text(window, REWORDED)
    window.page.keyboard.press("ControlOrMeta+S")
    expect(window.get_row(REWORDED)).to_be_visible()
    saved = user.run("memory show", ref).data
    assert (saved["text"], saved["pinned"], saved["rivals"]) == (REWORDED, True, [])

    window.click_row_action(REWORDED, "Forget")
    expect(window.get_row(REWORDED)).to_be_hidden()
    window.notifications.get_by_role("button", name="Undo").click()
    expect(window.get_row(REWORDED)).to_be_visible()


def resolve_proposals_and_conflicts(window, user, ref):
    proposal = NoteBody("always store fees as integers.", "convention", source="a correction")  # As 0.1.0 stored it.
    user.project.memory.notes.scopes["repository"].write_revision(None, proposal, "proposed")
    for attempts in (3, 5):
        user.remember(f"Retry {attempts} times.", key="retry.attempts")
    replace_editor_text(window, "My wording.")
    user.run("memory edit", ref, "One wording, from a terminal.")
    window.page.keyboard.press("ControlOrMeta+S")
    window.notifications.get_by_role("button", name="Overwrite").click()

    for kept_text, group_label in (("Retry 3", "retry.attempts"), ("One wording", "two places")):
        expect(window.get_row(group_label)).to_be_visible()
        window.click_row_action(kept_text, "Keep")
        expect(window.get_row(group_label)).to_be_hidden()
    expect(window.notifications).to_contain_text("“Retry 3 times.” now replaces “Retry 5 times.”")
    window.run_command("Afterword: Filter Notes")
    window.pick_item("proposed")
    window.click_row_action("store fees", "Confirm")
    expect(window.get_row("store fees")).to_be_hidden()
    window.run_command("Afterword: Clear Search and Filter")
    kept = {note["text"] for note in user.run("memory list").data}
    assert kept == {"Retry 3 times.", "One wording, from a terminal.", "always store fees as integers."}


def search_and_import_memory(window, other, tmp_path):
    window.run_command("Afterword: Search Memory")
    window.submit_input("Search decisions", "fees")
    expect(window.get_row("store fees")).to_be_visible()
    expect(window.get_row("Retry 3")).to_be_hidden()
    window.get_row("store fees").click(position={"x": 80, "y": 10})
    expect(window.editor.locator(".view-lines")).to_contain_text("always store fees")
    window.run_command("Afterword: Clear Search and Filter")
    window.run_command("Afterword: Filter Notes")
    window.pick_item("superseded")
    expect(window.get_row("Retry 5")).to_be_visible()
    window.run_command("Afterword: Clear Search and Filter")

    directory = tmp_path / "notes"
    (directory / "empty").mkdir(parents=True)  # Its row shows that the dialog has listed the directory.
    (directory / "fonts.md").write_text("Serve fonts from our own domain.\n")
    window.run_command("Afterword: Import Memory")
    window.pick_item("site")
    window.pick_item("Markdown directory")
    expect(window.page.locator(".quick-input-list").get_by_text("..", exact=True)).to_be_visible()
    window.page.locator(".quick-input-box input").fill(f"{directory}/")
    expect(window.get_pick_item("empty")).to_be_visible()
    window.page.locator(".quick-input-widget").get_by_role("button", name="Import").click()
    window.page.get_by_role("dialog").get_by_role("button", name="Import").click()
    expect(window.get_row("Serve fonts")).to_be_visible()
    assert len(other.run("memory list").data) == 1

    window.get_row("Knowledge pages").click()
    window.get_row("Whole repository").click()
    window.expect_tab("Preview shop.md")
    window.run_command("Afterword: Rebuild Index")
    window.pick_item("billing")
    expect(window.notifications).to_contain_text("Up to date. Files: 2")


def check_chat_uses_the_open_files_repository(window, other):
    window.open_file("index.js")
    window.run_command("Afterword: Ask about Workspace")
    window.send_message("/remember Escape every name.")
    window.expect_answer("Remembered")
    assert len(other.run("memory list", "Escape").data) == 1
    window.send_message("Where is render defined?")
    window.expect_answer("index.js:1")
    window.open_file("refunds.py")
    window.last_turn.get_by_role("link", name="index.js:1").first.click()
    window.expect_tab("index.js")
    window.open_file("refunds.py")


def check_long_conversation_pagination(window, user):
    episodes = user.project.memory.episodes
    session_fields = {
        "directory": str(user.directory / "billing"),
        "agent": "Afterword's built-in agent",
        "branch": "main",
    }
    with user.project.memory.file.transaction():
        for number in range(1, 501):
            turn = episodes.begin_turn("builtin-long", f"Question {number}", **session_fields)
            episodes.finish_turn(turn, f"Answer {number}\n\n```python\n" + "print(1)\n" * 40 + "```", "lookup")
    window.run_command("Afterword: Show Conversations")
    window.pick_item("Question 1")
    expect(window.chat.locator("article", has_text="Answer 500")).to_be_in_viewport()
    window.expect_answer("There is no API key")
    expect(window.last_turn).to_be_in_viewport()
    expect(window.chat.locator("article")).to_have_count(30)
    first_prompt = window.chat.locator("article").first.get_by_text("Question").inner_text()
    window.chat.get_by_role("button", name="Show earlier turns").click()
    expect(window.chat.locator("article")).to_have_count(60)
    expect(window.chat.get_by_text(first_prompt)).to_be_in_viewport()


def kill_and_restart_runtime(window):
    [runtime] = window.find_runtimes()
    runtime.kill()
    expect(window.chat.get_by_role("alert")).to_contain_text("Afterword was ended by SIGKILL")

    config = Path(os.environ["AFTERWORD_HOME"]) / "config.toml"
    config.write_text((valid_config := config.read_text()) + "colour = 1\n")
    window.click_button("Restart")
    expect(window.chat.get_by_role("alert")).to_contain_text("there is no setting colour")
    config.write_text(valid_config)
    window.click_button("Restart")
    expect(window.chat.get_by_role("alert")).to_have_count(0)
    window.send_message("Where is tax defined?")
    window.expect_answer("billing/money.py:8")


def enable_harness_with_api_key(window, model):
    window.click_button("Set API key")
    window.submit_input("DeepSeek API key", "test-key")
    expect(window.chat.get_by_label("Model")).to_be_visible()
    model.enqueue("Hello from the model.")
    window.send_message("Hello")
    window.expect_answer("Hello from the model.")
    assert len(window.find_runtimes()) == 1
