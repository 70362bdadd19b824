"""`review` as a command, a tool, a slash command and a prompt."""

import json

import pytest

from afterword.errors import UserError
from afterword.recall.direct_answers import is_review_request
from support.peers import wait_until

TAX = """
def add_tax(total):
    return round(total * {rate})


def format_tax(amount):
    return f"{{amount}} incl. VAT"
"""


@pytest.fixture
def shop(user, repo):
    repo.write("cart.py", "from tax import add_tax\n\n\ndef checkout(total):\n    return add_tax(total)\n")
    for rate in (1.17, 1.18, 1.19):
        repo.write("tax.py", TAX.format(rate=rate))
        repo.write("tests/test_tax.py", f"from tax import add_tax\n\n\ndef test_rate():\n    assert add_tax({rate})\n")
        repo.commit()
    user.remember("`add_tax` rounds once, the auditors insist.")
    user.remember("`format_tax` keeps the legal wording.")
    return user


def test_review_lists_decisions_dependents_and_missing_files(shop, repo):
    repo.write("tax.py", TAX.format(rate=1.2))
    result = shop.run("review")
    data = json.loads(json.dumps(result.data))
    (decision,) = data["decisions"]
    assert decision["text"] == "`add_tax` rounds once, the auditors insist."
    assert (decision["path"], decision["lines"]) == ("tax.py", [[2, 2]])
    assert decision["definition"] == {"name": "add_tax", "line": 1, "end_line": 2}
    assert [(each["name"], each["is_test"]) for each in data["affected"]] == [("checkout", False), ("test_rate", True)]
    assert data["usually_changed"] == [
        {"path": "tests/test_tax.py", "with": "tax.py", "commits": 3, "of_commits": 3, "is_test": True}
    ]
    assert "on tax.py:2 add_tax\n> `add_tax` rounds once" in result.text


def test_review_reports_the_decision_on_a_deleted_definition_once(shop, repo):
    repo.write("tax.py", TAX.format(rate=1.19).partition("\n\n\n")[0] + "\n")
    assert "format_tax (deleted)\n> `format_tax` keeps the legal wording." in shop.run("review").text
    repo.commit()
    repo.write("tax.py", "def add_tax(total):\n    return round(total * 2)\n")
    assert "legal wording" not in shop.run("review").text


def test_review_finds_the_remaining_uses_of_a_renamed_definition(shop, repo):
    repo.write("tax.py", TAX.format(rate=1.19).replace("add_tax", "apply_vat"))
    repo.write("cart.py", "from tax import apply_vat\n")
    data = shop.run("review").data
    assert data["dangling"] == [{"path": "tests/test_tax.py", "line": 1, "name": "add_tax"}]
    assert [decision["definition"]["name"] for decision in data["decisions"]] == ["apply_vat"]


def test_base_defaults_to_where_the_branch_left_the_default_branch(shop, repo):
    assert shop.run("review").text.startswith("Nothing has changed since ")
    repo.git("switch", "-c", "rates")
    repo.write("tax.py", TAX.format(rate=1.2))
    repo.commit()
    repo.git("switch", "main")
    repo.write("unrelated.py", "LIMIT = 1\n")
    repo.commit()
    repo.git("switch", "rates")
    repo.write("new.py", "def refund():\n    return 0\n")
    for base, expected in [("", ["tax.py", "new.py"]), ("main", ["tax.py", "new.py"]), ("HEAD", ["new.py"])]:
        assert [file["path"] for file in shop.run("review", base).data["files"]] == expected


@pytest.mark.parametrize("base", ["missing", "--output=x"])
def test_unknown_base_is_an_error(shop, base):
    with pytest.raises(UserError, match="base must be a branch"):
        shop.run("review", base)


def test_review_works_before_the_first_commit(user, repo):
    repo.write("tax.py", TAX.format(rate=1))
    assert user.run("review").text.startswith("Changed since the start:\ntax.py:1 add_tax, format_tax")


def test_prompt_gets_the_review_of_the_real_diff(shop, repo):
    repo.write("tax.py", TAX.format(rate=1.2))
    text = "\n".join(entry.text for entry in shop.preview_recall("review my changes").entries if entry.ref == "review")
    assert "the auditors insist" in text
    assert "tests/test_tax.py (with tax.py in 3 of 3 commits, test)" in text
    assert "legal wording" not in text


def test_slash_command_yields_to_the_agents_own(shop, repo, agent, open_editor):
    editor = open_editor(repo.root, agent.command)
    session = editor.new_session()
    assert "Nothing has changed" in editor.prompt(session, "/review")
    agent.send_update(session, sessionUpdate="available_commands_update", availableCommands=[{"name": "review"}])
    wait_until(lambda: len(editor.get_updates(session, "available_commands_update")) == 2)
    editor.prompt(session, "/review")
    assert agent.prompt == "/review"
    assert "Nothing has changed" in editor.prompt(session, "/afterword review")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[
            (text, True)
            for text in ("can you look over my diff?", "Review the uncommitted changes", "code review please")
        ],
        *[(text, True) for text in ("double-check what I've changed", "review this branch", "帮我看一下我的改动")],
        *[(text, False) for text in ("review PR #12", "add a review form", "check the changes endpoint returns 200")],
        ("Implement the plan:\n1. Edit\n2. Review my changes", False),
    ],
)
def test_review_request_is_recognized(text, expected):
    assert is_review_request(text) == expected
