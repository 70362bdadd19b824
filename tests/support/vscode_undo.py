"""The undo steps of the working session in tests/e2e/vscode/test_chat.py."""

import json

from playwright.sync_api import expect

from support.peers import wait_until


def check_undo_command_updates_the_button(window, model, shop, tmp_path):
    button = window.chat.get_by_role("button", name="Undo this turn's edits")

    def write_through_agent(file, access):
        permission = {"sandbox_permissions": access, "justification": "To keep a list."}
        model.enqueue(
            {"tool": "write", "args": {"file_path": str(file), "content": "milk", **permission}}, f"In {file.name}."
        )
        window.send_message("Keep a list")
        window.chat.get_by_role("alert").locator("button.primary").click()
        window.expect_answer(f"In {file.name}.")

    write_through_agent(shop.root / "list.txt", "workspace-write")
    expect(button).to_be_visible()
    window.send_message("/undo ")
    window.expect_answer("Deleted list.txt")
    expect(button).to_have_count(0)
    write_through_agent(tmp_path / "outside.txt", "danger-full-access")
    expect(button).to_have_count(0)


def undo_a_failed_turn_and_its_retry(window, model, shop):
    def write_file(path):
        access = {"sandbox_permissions": "workspace-write", "justification": "To write the report."}
        return {"tool": "write", "args": {"file_path": path, "content": "draft", **access}}

    model.enqueue(write_file("reports/first.txt"), {"status": 400, "text": "Invalid Format"})
    model.enqueue(write_file("second.txt"), "Both written.")
    window.send_message("Write the reports")
    window.chat.get_by_role("alert").locator("button.primary").press("Enter")
    window.expect_answer("rejected the request")
    expect(window.last_turn.locator(".undo")).to_be_enabled()
    window.last_turn.get_by_role("button", name="Try again").press("Enter")
    expect(window.message_box).to_be_focused()
    window.chat.get_by_role("alert").locator("button.primary").press("Enter")
    window.expect_answer("Both written.")

    window.open_file("second.txt")
    window.page.keyboard.type("mine ")
    window.last_turn.locator(".undo").click()
    window.expect_answer("second.txt has unsaved changes")
    window.send_message("/undo ")
    window.expect_answer("second.txt has unsaved changes")
    window.run_command("View: Revert and Close Editor")
    window.chat.locator(".undo").last.dblclick()
    expect(window.chat.locator(".undo").last).to_have_text("Redo this turn's edits")
    assert not (shop.root / "reports").exists() and not (shop.root / "second.txt").exists()


def check_undo_keeps_saves_during_a_command(window, model, shop):
    cell = {"cell_type": "code", "metadata": {}, "source": ["x = 1"], "outputs": [], "execution_count": None}
    notebook = shop.write("sums.ipynb", json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4}))
    command = {"command": "touch log.txt; until [ -e .git/saved ]; do sleep 0.1; done", "description": "Wait"}
    access = {"sandbox_permissions": "danger-full-access", "justification": "To write the log."}
    model.enqueue({"tool": "bash", "args": command | access}, "Logged.")
    window.send_message("Write the log")
    window.chat.get_by_role("alert").locator("button.primary").press("Enter")
    wait_until((shop.root / "log.txt").exists)
    window.open_file("billing/ledger.py")
    save_text(window, shop.root / "billing/ledger.py")
    window.run_command("Go to File...")
    window.page.keyboard.insert_text(notebook.name)
    window.pick_item(notebook.name)
    window.page.locator(".notebook-editor .view-lines").first.click()
    save_text(window, notebook)
    expect(window.chat.get_by_title("Send what is in the editor")).to_have_text(notebook.name)
    (shop.root / ".git/saved").touch()
    window.expect_answer("Logged.")
    window.last_turn.locator(".undo").click()
    window.expect_answer("not known to be the agent's: billing/ledger.py, sums.ipynb")
    assert not (shop.root / "log.txt").exists() and "mine" in notebook.read_text()
    window.run_command("View: Close Editor")


def save_text(window, file):
    window.page.keyboard.insert_text("# mine\n")
    expect(window.editor.locator(".tab.active.dirty")).to_be_visible()
    window.page.keyboard.press("ControlOrMeta+S")
    wait_until(lambda: "mine" in file.read_text())
