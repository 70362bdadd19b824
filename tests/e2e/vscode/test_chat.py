"""A working session in real VS Code with the real Harness. It is one test because a window takes long to open."""

import base64
import json
import re
from contextlib import closing
from threading import Event

import pytest
from playwright.sync_api import expect

from afterword.storage.transcript_store import TranscriptStore
from support import vscode_undo
from support.peers import is_running, run_afterword, wait_until
from support.real import build_harness_environment
from support.vscode import RUNTIME

RULE = "Refunds round down to whole cents, so a customer never gets back more than they paid."
QUESTION = "A customer was refunded a cent more than they paid. Can you fix the rounding?"
LOOKUP = "Where is refund defined?"
OLD, NEW = "round(total * days / 30)", "total * days // 30"
MARKUP = "<img src=x onerror=alert(1)> [run](command:workbench.action.quit) ![pixel](http://127.0.0.1:9/p.png)"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="


@pytest.mark.timeout(600)  # The first test to run also builds the VSIX.
def test_a_working_session(shop, model, open_window, home, tmp_path):
    environment = build_harness_environment(model, tmp_path / "dsh") | {"DSH_PERMISSION_MODE": "read-only"}
    del environment["DEEPSEEK_API_KEY"]
    window = open_window(shop.root, {"afterword.path": RUNTIME, "security.workspace.trust.enabled": True}, environment)

    check_workspace_trust(window, home)
    remember_a_rule_about_a_function(window)
    ask_without_a_key_and_set_one(window)
    ask_and_approve_an_edit(window, model, shop)
    check_and_forget_what_was_recalled(window)
    review_and_undo_the_edit(window, shop)
    check_unsaved_edit_is_recalled(window, model, shop, home)
    check_attachments_and_options(window, model, shop)
    queue_and_stop(window, model)
    check_markup_is_escaped(window, model)
    vscode_undo.check_undo_command_updates_the_button(window, model, shop, tmp_path)
    open_path_with_spaces(window, model, shop)
    check_location_links(window, model)
    check_mentions_and_images(window, model, shop)
    check_delivered_and_kept_decisions(window, model, shop)
    vscode_undo.undo_a_failed_turn_and_its_retry(window, model, shop)
    vscode_undo.check_undo_keeps_saves_during_a_command(window, model, shop)
    recover_from_a_wrong_key(window, model)
    check_conversation_after_reload(window, model)
    check_history_across_agents(window)


def check_workspace_trust(window, home):
    window.page.get_by_role("button", name="No, I don't trust").click()
    window.open_file("billing/money.py")
    window.run_command("Extensions: Show Installed Extensions")
    expect(window.page.locator(".extensions-list .disabled", has_text="Afterword")).to_be_visible()
    assert not window.find_runtimes() and [file.name for file in home.iterdir()] == ["config.toml"]
    window.run_command("Workspaces: Manage Workspace Trust")
    window.page.locator(".workspace-trust-editor").get_by_role("button", name=re.compile("^Trust")).first.click()
    expect(window.status).to_be_visible()
    window.close_dialog()


def remember_a_rule_about_a_function(window):
    window.open_file("billing/money.py", "5")
    window.run_command("Afterword: Remember This")
    window.submit_input("A decision", RULE)
    expect(window.editor.locator(".codelens-decoration")).to_contain_text("1 decision: Refunds round down")


def ask_without_a_key_and_set_one(window):
    window.run_command("Afterword: Ask about Workspace")
    window.expect_answer("There is no API key")
    window.send_message(LOOKUP)
    window.expect_answer("billing/refunds.py:4")
    expect(window.last_turn.locator(".markdown")).to_have_text(re.compile(r"^From the index:[^>]*refunds.py:4"))
    window.chat.locator("article").get_by_role("button", name="Set API key").click()
    window.submit_input("API key", "test-key")
    window.expect_answer("starts afresh")
    expect(window.chat.get_by_role("button", name="Set API key")).to_have_count(0)
    window.run_command("Afterword: New Conversation")
    expect(window.chat.locator(".welcome")).to_be_visible()


def ask_and_approve_an_edit(window, model, shop):
    file = {"file_path": "billing/money.py"}
    access = {"sandbox_permissions": "workspace-write", "justification": "To round refunds down."}
    model.enqueue(
        {"tool": "todo_write", "args": {"todos": [{"content": "Round refunds down", "status": "in_progress"}]}},
        {"tool": "read", "args": file},
        {"tool": "edit", "args": {**file, "old_string": OLD, "new_string": NEW, **access}},
        "`prorate` rounded to the nearest cent, which breaks your rule that refunds **round down**. "
        "It now floors, so `billing/refunds.py:5` gives:\n\n```python\nassert prorate(1000, 20) == 666  # was 667\n```",
    )
    window.run_command("Afterword: Ask about Workspace")
    window.send_message(QUESTION)
    approval = window.chat.get_by_role("alert")
    expect(approval).to_contain_text("Edit billing/money.py (needs workspace-write)")
    expect(approval.locator("ins")).to_contain_text(NEW)
    assert OLD in (shop.root / "billing/money.py").read_text()
    approval.locator("button.primary").press("Enter")

    window.expect_answer("It now floors")
    assert NEW in (shop.root / "billing/money.py").read_text()
    assert RULE in json.dumps(model.requests[0]["messages"])
    expect(window.last_turn.locator(".tool").last).to_contain_text("Read billing/money.py")
    expect(window.last_turn.get_by_label("Plan")).to_have_text("Round refunds down")
    expect(window.last_turn.locator("pre .hljs-keyword")).to_have_text("assert")
    expect(window.chat.get_by_role("meter")).to_be_visible()
    window.last_turn.get_by_role("link", name="billing/refunds.py:5").click()
    window.expect_tab("refunds.py")


def check_and_forget_what_was_recalled(window):
    window.chat.locator(".recalled summary").press("Enter")
    item = window.chat.locator(".recalled li", has_text="Refunds round down")
    item.get_by_role("button", name="Why").click()
    expect(item.locator(".explanation")).to_contain_text(RULE)
    item.get_by_role("button", name="Why").click()
    item.get_by_role("button", name="billing/money.py").click()
    window.expect_tab("money.py")

    item.get_by_role("button", name="Forget").click()
    expect(window.get_row("No decisions yet")).to_be_visible()
    expect(window.editor.locator(".codelens-decoration", has_text="Refunds round down")).to_have_count(0)
    item.get_by_role("button", name="Restore").click()
    window.click_row_action(RULE, "Forget")
    expect(item.get_by_role("button", name="Restore")).to_be_visible()
    window.notifications.get_by_role("button", name="Undo").click()
    expect(item.get_by_role("button", name="Forget")).to_be_visible()
    expect(window.get_row(RULE)).to_be_visible()


def review_and_undo_the_edit(window, shop):
    window.click_button("Open the diff of billing/money.py")
    expect(window.editor.locator(".monaco-diff-editor")).to_contain_text(OLD)
    expect(window.editor.locator(".monaco-diff-editor .editor.modified")).to_contain_text(NEW)
    window.run_command("View: Revert and Close Editor")
    expect(window.editor.locator(".monaco-diff-editor")).to_have_count(0)
    button = window.chat.get_by_role("button", name="Undo this turn's edits")
    button.evaluate("button => { button.click(); button.click(); }")
    window.expect_answer("Restored billing/money.py")
    expect(window.last_turn).not_to_contain_text("already undone")
    assert shop.git("status", "--porcelain") == ""


def check_unsaved_edit_is_recalled(window, model, shop, home):
    window.open_file("billing/refunds.py", "6")
    window.page.keyboard.insert_text("def waive_restocking_fee(order, reason): pass")
    window.send_message("Where is waive_restocking_fee defined?")
    expect(window.chat.get_by_role("alert")).to_contain_text("Save billing/refunds.py first?")
    with closing(TranscriptStore(home)) as store:  # The waiting message would survive a reload.
        sql = "SELECT 1 FROM entries WHERE name = 'drafts' AND body ->> '$[1].text' LIKE 'Where is waive%'"
        wait_until(lambda: store.execute(sql))
    window.click_button("Send without saving")
    window.expect_answer("Done.")
    assert "def waive_restocking_fee(order, reason) (unsaved in the editor)" in model.newest_user_text
    assert shop.git("status", "--porcelain") == ""


def check_attachments_and_options(window, model, shop):
    window.open_file("billing/money.py", "9")
    window.page.keyboard.type("  ")
    window.page.keyboard.press("Shift+End")
    window.run_command("Afterword: Ask about Selection")
    expect(window.chat.get_by_title("Remove money.py:9")).to_be_visible()
    expect(window.message_box).to_be_focused()
    window.message_box.press_sequentially("Compare with @REFU")
    expect(window.chat.get_by_role("listbox")).to_have_text("@billing/refunds.py")
    window.message_box.press("Enter")
    paste_image(window)
    window.chat.get_by_label("Reasoning effort").select_option("low")
    model.enqueue("They differ.")
    window.message_box.press("Enter")
    window.click_button("Save and send")

    window.expect_answer("They differ.")
    assert "waive_restocking_fee" in (shop.root / "billing/refunds.py").read_text()
    assert "money.py, lines 9 to 9" in model.newest_user_text
    assert "return prorate(order.total, order.days_left)" in model.newest_user_text
    assert '"type": "image"' in json.dumps(model.requests[-1]["messages"])
    assert model.requests[-1]["output_config"]["effort"] == "low"


def paste_image(window):
    paste = """(box, bytes) => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png", {type: "image/png"}));
        box.dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
    }"""
    window.message_box.evaluate(paste, list(base64.b64decode(PIXEL)))
    expect(window.chat.get_by_title("Remove image.png")).to_be_visible()


def queue_and_stop(window, model):
    first_gate, second_gate, request_count = Event(), Event(), len(model.requests)
    model.enqueue(
        {"text": "First done.", "wait": first_gate},
        {"text": "Too late.", "wait": second_gate},
        "Corrected.",
        "Third done.",
    )
    for text in ("First", "Second", "Third"):
        window.send_message(text)
    expect(window.chat.get_by_role("status")).to_contain_text("Working")
    expect(window.chat.locator(".queue .truncated")).to_have_text(["Second", "Third"])
    first_gate.set()
    expect(window.chat.locator(".queue .truncated")).to_have_text(["Third"])
    wait_until(lambda: len(model.requests) == request_count + 2)
    window.chat.get_by_label("Conversation").press("Escape")
    window.expect_answer("Stopped.")
    second_gate.set()
    window.send_message("A correction")
    window.expect_answer("Corrected.")
    expect(window.chat.locator(".queue li")).to_have_text(["PausedThird"])
    window.click_button("Send now")
    window.expect_answer("Third done.")
    assert "Attached from" not in model.newest_user_text, "the same selection was sent again"


def check_markup_is_escaped(window, model):
    model.enqueue(MARKUP)
    window.send_message("Show me some markup")
    window.expect_answer("<img src=x onerror=alert(1)> [run](command:workbench.action.quit)")
    expect(window.last_turn.locator("img, a[href^='command']")).to_have_count(0)


def open_path_with_spaces(window, model, shop):
    shop.write("old billing/money.py", "SPACED = 1\n")
    model.enqueue("```\nbilling/refunds.py:5 calls prorate at old billing/money.py:1\n```")
    window.send_message("Cite the old one")
    window.last_turn.get_by_role("link", name="money.py:1").click()
    expect(window.editor).to_contain_text("SPACED")
    window.run_command("View: Close Editor")
    (shop.root / "old billing/money.py").unlink()


def check_location_links(window, model):
    locations = ["订单/till.py:5", "données/a.py:3", "app/(shop)/[id]/page.tsx:1", "C:\\src\\a.py:2"]
    model.enqueue(
        f"[`money.py:4`](billing/money.py#L4)\n\n```\n({locations[0]}), [{locations[1]}] {' '.join(locations[2:])}\n```"
    )
    window.send_message("Cite some places")
    window.expect_answer("money.py:4")
    expect(window.last_turn.locator(".markdown a")).to_have_text(["money.py:4", *locations])
    window.open_file("billing/refunds.py")
    window.last_turn.get_by_role("link", name="money.py:4").click()
    window.expect_tab("money.py")


def check_mentions_and_images(window, model, shop):
    shop.write("money.py", "IN_THE_ROOT = 1\n")
    (shop.root / "shot.png").write_bytes(base64.b64decode(PIXEL))
    window.send_message("Compare @money.py and @shot.png.")
    window.expect_answer("Done.")
    assert "IN_THE_ROOT" in model.newest_user_text and "billing/money.py" in model.newest_user_text
    expect(window.last_turn.locator(".attachments button")).to_have_text(["money.py", "money.py", "shot.png"])
    assert '"type": "image"' in json.dumps(model.requests[-1]["messages"][-1])

    window.chat.get_by_label("Model").select_option(label="DeepSeek-V4-Pro")
    paste_image(window)
    window.message_box.press("Enter")
    expect(window.chat.get_by_role("alert")).to_contain_text("This model takes no images.")
    window.chat.get_by_label("Model").select_option(index=0)
    model.enqueue("One pixel.")
    window.message_box.press("Enter")
    window.expect_answer("One pixel.")


def check_delivered_and_kept_decisions(window, model, shop):
    shop.write("billing/ledger.py", "def post_entry(entry):\n    return entry\n")
    run_afterword(shop.root, "remember", "Entries are append-only.", "--file", "billing/ledger.py")
    model.enqueue({"tool": "read", "args": {"file_path": "billing/ledger.py"}}, "Understood.")
    window.send_message("From now on, always write dates in ISO 8601 format.")
    window.expect_answer("Understood.")
    delivered, kept = window.last_turn.locator(".delivered"), window.last_turn.locator(".kept")
    expect(delivered).to_have_text("Delivered 1 decision after “Read billing/ledger.py”")
    delivered.locator("summary").press("Enter")
    delivered.get_by_role("button", name="Why").press("Enter")
    expect(delivered).to_contain_text("the agent read billing/ledger.py")
    assert "ISO 8601" in run_afterword(shop.root, "memory", "decisions").stdout
    kept.get_by_role("button", name="Not a decision").press("Enter")
    expect(kept.get_by_role("button", name="Restore")).to_be_visible()
    assert "ISO 8601" not in run_afterword(shop.root, "memory", "decisions").stdout

    model.enqueue(
        {"tool": "mcp__afterword__remember", "args": {"notes": [{"text": "Invoices are numbered by year."}]}}, "Saved."
    )
    window.send_message("Go on")
    window.expect_answer("Saved.")
    kept.get_by_role("button", name="Why").press("Enter")
    expect(kept).to_contain_text("The agent saved it")


def recover_from_a_wrong_key(window, model):
    """The key is changed during the retry, which completes before the restart. The queued message follows that."""
    (runtime,), gate = window.find_runtimes(), Event()
    model.enqueue({"status": 401, "text": "Authentication Fails"}, {"text": "After the key change.", "wait": gate})
    window.send_message("Hello")
    window.expect_answer("The model service rejected the API key")
    expect(window.last_turn.get_by_role("button", name="Set API key")).to_be_visible()
    window.click_button("Try again")
    model.enqueue("From the new process.")
    window.send_message("Queued before the key change")
    window.run_command("Afterword: Set API Key")
    window.submit_input("API key", "other-key")
    window.page.wait_for_timeout(500)  # Long enough for a restart that is not deferred to begin.
    gate.set()
    wait_until(lambda: not is_running(runtime) and window.find_runtimes())
    window.expect_answer("From the new process.")
    expect(window.chat.locator("article", has_text="After the key change.")).to_have_count(1)


def check_conversation_after_reload(window, model):
    window.get_row("Knowledge pages").click()
    window.get_row("Whole repository").click()
    page = window.page.frame_locator("iframe.webview:not([src*='webviewView'])").frame_locator("#active-frame")
    expect(page.locator("body")).to_contain_text("Key signatures")
    model.enqueue({"text": "Too late.", "wait": (gate := Event())})
    request_count = len(model.requests)
    window.send_message("Still running at the reload")
    wait_until(lambda: len(model.requests) > request_count)
    window.send_message("Queued before the reload")
    window.message_box.fill("An unsent draft")
    paste_image(window)
    with window.page.expect_navigation():
        window.run_command("Developer: Reload Window")  # Unlike the browser's reload, it saves the open tabs first.
    gate.set()
    first_turn = window.chat.locator("article").first
    expect(first_turn).to_contain_text(QUESTION)
    window.expect_answer("closed or reloaded during this turn")
    expect(first_turn.locator(".recalled, .plan, .file-change ins, .undo")).to_have_count(4)
    expect(first_turn.locator(".undo")).to_have_text("Redo this turn's edits")
    expect(window.chat.locator(".attachments", has_text="money.py:9").first).to_contain_text("image.png")
    expect(window.chat.locator(".notice.error", has_text="rejected the API key")).to_be_visible()
    expect(window.chat.locator(".delivered", has_text="ledger.py")).to_be_visible()
    expect(window.chat.locator(".kept", has_text="ISO 8601")).to_contain_text("Restore")
    expect(window.chat.get_by_label("Reasoning effort")).to_have_value("low")
    expect(window.chat.locator(".queue li")).to_have_text(["PausedQueued before the reload"])
    expect(window.message_box).to_have_value("An unsent draft")
    expect(window.chat.get_by_title("Remove image.png")).to_be_visible()
    expect(page.locator("body")).to_contain_text("Key signatures")
    expect(window.page.locator(".pane-header", has_text="Chat")).to_contain_text(QUESTION[:30])
    stored = json.dumps(window.page.context.storage_state(indexed_db=True))
    assert "agentName" in stored and QUESTION[:30] not in stored and "unsent draft" not in stored, (
        "VS Code stores conversation text, which a purge cannot delete"
    )
    model.enqueue("Still here.")
    window.send_message("Are you there?")
    window.expect_answer("Still here.")
    assert QUESTION in json.dumps(model.requests[-1]["messages"])


def check_history_across_agents(window):
    window.run_command("Afterword: Show Conversations")
    expect(window.get_pick_item(QUESTION[:30])).to_contain_text("Harness")
    window.pick_item(LOOKUP)
    expect(window.chat.locator("article").first).to_contain_text("billing/refunds.py:4")
