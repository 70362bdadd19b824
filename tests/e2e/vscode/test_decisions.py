"""Decisions in the Memory view and in the code, in a directory that holds two repositories."""

import pytest
from playwright.sync_api import expect

from support.peers import wait_until
from support.real import build_harness_environment
from support.repository import Repository
from support.user import User
from support.vscode import RUNTIME

RULE, REWORDED = "Never round refunds up, because the bank rejects the batch.", "Refunds round down."
PRORATE = "def prorate(total, days):\n    return round(total * days / 30)\n"
TAX = "\n\ndef tax(total):\n    return prorate(total, 6)\n"


@pytest.mark.timeout(600)  # The first test to run also builds the VSIX.
def test_decisions_in_two_repositories(model, open_window, tmp_path):
    acme, globex = (Repository(tmp_path / "clients" / name) for name in ("acme", "globex"))
    acme.write("money.py", PRORATE.replace("round", "int") + TAX)
    acme.write("CLAUDE.md", "# Rules\n\n- Serve fonts from our own domain.\n")
    acme.commit("Start")
    globex.write("ship.py", "def print_label(): ...\n")
    user, other_user = User(acme.root), User(globex.root)
    user.run_conversation(
        ("Explain the layout", "It is one file."),
        (RULE, "Changed prorate."),
        during=lambda: acme.write("money.py", PRORATE + TAX),
    )
    acme.commit("Round")
    for number in range(25):
        other_user.remember(f"Label rule {number}.", file="ship.py", lines="1")
    environment = build_harness_environment(model, tmp_path / "dsh")
    del environment["DEEPSEEK_API_KEY"]
    window = open_window(acme.root.parent, {"afterword.path": RUNTIME}, environment)

    check_walkthrough_import(window, user)
    check_source_and_code(window)
    check_paging_and_grouping(window)
    check_change_mark_and_review(window, acme)
    check_inline_actions(window, user)
    check_note_tab_messages(window, user)


def check_walkthrough_import(window, user):
    expect(window.status).to_be_visible()
    window.run_command("Afterword: Get Started")
    window.editor.get_by_text("Import what you already have").click()
    window.editor.get_by_role("button", name="Import", exact=True).press("Enter")
    for label in ("acme", "CLAUDE.md"):
        expect(window.get_pick_item(label)).to_be_visible()
        window.page.wait_for_timeout(500)  # Long enough for the walkthrough to take the focus, if it still could.
        window.page.keyboard.type(label)
        window.page.keyboard.press("Enter")
    window.page.get_by_role("dialog").get_by_role("button", name="Import").click()
    expect(window.notifications).to_contain_text("Imported")
    assert [note["text"] for note in user.run("memory list").data] == ["Serve fonts from our own domain."]
    window.run_command("Notifications: Clear All Notifications")


def check_source_and_code(window):
    window.status.click()
    window.page.locator(".pane-header h3", has_text="Chat").click()  # Leaves the side bar to the Memory view.
    expect(window.get_row("Never round")).to_contain_text("conversation · prorate")
    window.click_row_action("Never round", "Go to Code")
    window.expect_tab("money.py")
    window.get_row("Never round").click(position={"x": 80, "y": 10})
    expect(window.chat.locator("article", has_text="Changed prorate.")).to_be_in_viewport()
    window.page.locator(".pane-header h3", has_text="Chat").click()


def check_paging_and_grouping(window):
    expect(window.get_row("Show more")).to_contain_text("20 of 25")
    window.get_row("Show more").click()
    expect(window.get_row("Label rule 4.")).to_be_visible()
    window.run_command("Afterword: Group Decisions by File")
    expect(window.get_row("ship.py")).to_contain_text("25")
    window.run_command("Afterword: List Decisions by Date")
    window.open_file("ship.py")
    window.editor.locator(".codelens-decoration a", has_text="25 decisions").click()
    window.page.locator(".quick-input-box input").fill("rule 0.")
    expect(window.get_pick_item("Label rule 0.")).to_be_visible()
    window.page.keyboard.press("Escape")


def check_change_mark_and_review(window, acme):
    window.open_file("money.py", "1:7")
    window.run_command("Afterword: Find References")
    expect(window.get_pick_item("money.py:6")).to_contain_text("tax")
    window.page.keyboard.press("Escape")
    acme.write("money.py", PRORATE.replace("round", "ceil") + TAX)
    expect(mark := window.editor.locator(".squiggly-info")).to_have_count(1)
    window.run_command("Afterword: Review Changes")
    expect(window.editor.locator(".view-lines")).to_contain_text("Never round refunds up")
    link = window.editor.locator(".detected-link", has_text="money.py:2").first
    link.click(modifiers=["ControlOrMeta"], force=True)  # The modifier re-renders the link, which fails the hit test.
    window.expect_tab("money.py")
    expect(mark).to_have_count(1)
    acme.commit("Round up")
    expect(mark).to_have_count(0)


def check_inline_actions(window, user):
    window.click_row_action("Never round", "Not a Decision")
    expect(lens := window.editor.locator(".codelens-decoration", has_text="decision")).to_have_count(0)
    window.notifications.get_by_role("button", name="Undo").click()
    window.click_row_action("Never round", "Confirm")
    expect(window.get_row("Never round")).to_contain_text("note · prorate")
    window.click_row_action("Never round", "Reword")
    window.submit_input("The new wording", REWORDED)
    expect(lens).to_contain_text(REWORDED)
    window.click_row_action(REWORDED, "Re-anchor")
    window.pick_item("tax")
    expect(window.get_row(REWORDED)).to_contain_text("note · tax")
    wait_until(lambda: user.run("decisions", "money.py::tax").data[0]["title"] == REWORDED)


def check_note_tab_messages(window, user):
    window.get_row("Serve fonts").click(position={"x": 80, "y": 10})
    window.expect_tab("note-")
    window.click_row_action("Serve fonts", "Forget")
    for text, message in ((" ", "A note cannot be empty"), ("Serve nothing.", "this note is forgotten")):
        window.editor.locator(".view-lines").click()
        window.page.keyboard.press("ControlOrMeta+A")
        window.page.keyboard.insert_text(text)
        window.page.keyboard.press("ControlOrMeta+S")
        expect(window.notifications).to_contain_text(message)
    window.notifications.get_by_role("button", name="Restore").click()
    expect(window.get_row("Serve nothing.")).to_be_visible()
