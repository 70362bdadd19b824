"""Files and earlier work that come from the working state, and the noise that is left out."""

import pytest

from afterword.recall.model import Request
from afterword.session.tool_use import FileAccess, ToolUse

CHECKOUT_TURN = (
    "Show the delivery estimate on the checkout page",
    "Let me look at the page.\n\nThe checkout page now shows the delivery estimate under the total.",
)


@pytest.fixture
def shop(user, repo):
    repo.write("checkout.py", "def render_checkout(cart): ...\n")
    repo.write("invoice.py", "def archive_invoice(year): ...\n")
    repo.write("parcel.py", "def track_parcel(number): ...\n")
    repo.commit()
    user.run_conversation(
        CHECKOUT_TURN,
        ("commit this", "Committed successfully."),
        during=lambda: repo.write("checkout.py", "def render_checkout(cart, estimate): ...\n"),
    )
    repo.commit()
    return user


def list_cited_paths(result):
    return list(dict.fromkeys(entry.path for entry in result.entries if entry.section == "code"))


def test_a_prompt_that_names_nothing_gets_the_previous_conversation_in_two_lines(shop):
    result = shop.preview_recall("fix the failing tests")
    (work,) = [entry.text.splitlines() for entry in result.entries if entry.section == "work"]
    assert work[0].endswith("changed checkout.py")
    assert work[1:] == [
        "> User: Show the delivery estimate on the checkout page",
        "> Agent: The checkout page now shows the delivery estimate under the total.",
    ]
    assert list_cited_paths(result) == ["checkout.py"] and "decisions" not in result.block


def test_an_uncommitted_file_is_cited(shop, repo):
    repo.write("parcel.py", "def track_parcel(number, carrier): ...\n")
    assert "parcel.py" in list_cited_paths(shop.preview_recall("fix the failing tests"))


def test_a_follow_up_gets_only_new_files_that_it_names(shop):
    conversation = shop.open_conversation()
    turn = conversation.begin_turn(Request("hello"))
    turn.confirm()
    conversation.add_opened_files(ToolUse("read", str(shop.directory), [FileAccess("invoice.py")]), turn)
    conversation.end_turn("Hello.", "done", turn)
    shop.wait_for_writes(conversation)
    assert list_cited_paths(conversation.recall(Request("archive each invoice by year"))) == []
    assert list_cited_paths(conversation.recall(Request("do the same in invoice.py and parcel.py"))) == ["parcel.py"]


def test_an_exact_answer_comes_first_and_without_conversations(shop):
    shop.run("remember", "Depots close on Sundays", pin=True)
    result = shop.preview_recall("Where is render_checkout defined?", attach="checkout.py")
    assert result.block.split("\n\n")[1].startswith("From the index:\ncheckout.py:1 render_checkout")
    assert "chat:" not in result.block and "Code that may matter" not in result.block


def test_an_agents_guess_is_found_only_by_a_search(user):
    user.run_conversation(("Why is the newsletter slow?", "Probably one SMTP connection for each subscriber."))
    assert user.preview_recall("Speed up the slow newsletter").block == ""
    assert "SMTP" in user.run("recall", "slow newsletter", wide=True).text


def test_the_matching_line_of_a_pasted_log_is_quoted(user):
    noise = [f"INFO worker {number} started in region north" for number in range(60)]
    log = "\n".join([*noise, "ERROR ledger checksum mismatch in quarterly rollover", *noise])
    user.run_conversation((f"Repair this:\n{log}", "The rollover now locks the ledger first."))
    injected = user.recall_memory_text("The ledger checksum mismatch in the quarterly rollover is back")
    assert "> User: ERROR ledger checksum mismatch" in injected and len(injected) < 400


def test_a_restated_rule_is_given_once(user):
    for number in range(10):
        user.run_conversation(("Never log customer email addresses", f"Understood, for request {number + 10}."))
    assert user.preview_recall("log the customer email addresses").block.count("Never log customer") == 1


def test_a_routine_prompt_gets_the_note_on_that_step(user):
    user.remember("Push with --force-with-lease, since the mirror rejects plain force")
    conversation = user.run_conversation(("hello", "Hello."))
    assert "mirror rejects" in conversation.recall(Request("looks good, push")).block
    assert conversation.recall(Request("looks good, rebase")).block == ""


@pytest.mark.parametrize(
    ("subject", "author", "is_recalled"),
    [
        ("Pin the barcode scanner", "dev", True),
        ("Pin the barcode scanner", "dependabot[bot]", False),
        ("Merge pull request #7 from shop/scanner", "dev", False),
    ],
)
def test_merge_and_bot_commits_are_not_recalled(user, repo, subject, author, is_recalled):
    body = "The barcode scanner library stays at version four, because version five drops serial support for old tills."
    repo.write("requirements.txt", "scanner==4\n")
    repo.commit(f"{subject}\n\n{body}", f"--author={author} <a@example.invalid>")
    assert ("commit:" in user.preview_recall("upgrade the barcode scanner library version").block) == is_recalled


def test_another_ticket_of_the_same_project_is_no_match(user):
    user.remember("SHOP-204 waits for the carrier contract")
    assert "carrier" in user.recall_memory_text("look at SHOP-204")
    assert user.recall_memory_text("look at SHOP-731") == ""
