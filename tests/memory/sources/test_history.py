"""Recall of git commits and architecture decision records (ADRs)."""

import pytest

from support.user import User

COMMIT_MESSAGE = """Cap webhook retries at seven attempts

The partner's limiter resets after 13 seconds. Seven attempts back off for 12.7 seconds in all,
and an eighth gets our address banned for an hour. Do not round it up.

Signed-off-by: dev <dev@example.invalid>"""
PROMPT = "The partner's limiter banned our address after webhook retries."


@pytest.fixture
def retry_commit(repo):
    repo.commit("Start")
    repo.write("hooks é.py", "ATTEMPTS = 7\n")
    return repo.commit(COMMIT_MESSAGE)


def test_commit_is_recalled_with_renames_but_not_edits_of_its_files(user, repo, retry_commit):
    assert "Do not round it up." in user.recall_memory_text(PROMPT) and "Signed-off-by" not in user.recall_memory_text(
        PROMPT
    )
    repo.write("hooks é.py", "ATTEMPTS = 10\n")
    repo.commit("Simplify", "--date=2030-01-01T12:00")
    assert "Do not round it up." in (text := user.recall_memory_text(PROMPT)) and "changed since" not in text
    repo.git("mv", "hooks é.py", "webhooks.py")
    repo.commit("Rename")
    assert "hooks é.py is now webhooks.py" in user.recall_memory_text("Tidy this.", attach="webhooks.py")


def test_commit_is_marked_reverted_until_the_revert_is_reverted(user, repo, retry_commit):
    repo.git("revert", "--no-edit", retry_commit)
    assert "it was reverted on" in user.recall_memory_text(PROMPT)
    repo.git("revert", "--no-edit", "HEAD")
    assert (
        "Do not round it up." in user.recall_memory_text(PROMPT)
        and "it was reverted" not in user.run("memory show", f"commit:{retry_commit[:7]}").text
    )


def test_only_commits_reachable_from_head_are_recalled(user, repo, retry_commit, tmp_path):
    repo.git("worktree", "add", "-q", tmp_path / "old", "HEAD~1")
    assert "seven" in user.recall_memory_text(PROMPT)
    assert "seven" not in User(tmp_path / "old").preview_recall(PROMPT).block
    repo.git("reset", "-q", "--hard", "HEAD~1")
    assert "seven" not in user.preview_recall(PROMPT).block
    repo.git("reset", "-q", "--hard", retry_commit)
    assert "seven" in user.recall_memory_text(PROMPT)


def test_deepening_a_shallow_clone_indexes_older_commits(user, repo, retry_commit, tmp_path):
    repo.commit("Later")
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), tmp_path / "shallow")
    shallow = User(tmp_path / "shallow")
    assert "seven" not in shallow.preview_recall(PROMPT).block
    repo.git("-C", tmp_path / "shallow", "fetch", "-q", "--unshallow")
    assert "seven" in shallow.recall_memory_text(PROMPT)


def test_shallow_boundary_commit_is_not_attributed_to_files(user, repo, tmp_path):
    repo.write("pay.py", "def charge():\n    return 1\n")
    repo.write("docs/adr/0001-cents.md", "# Cents\n\n## Decision\n\nTotals are integers of cents.\n")
    repo.commit("Add payments", "--date=2019-03-04T12:00")
    repo.write("typo.py", "x = 1\n")
    repo.commit("Fix a typo", "--date=2024-05-06T12:00")
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), tmp_path / "shallow")
    shallow = User(tmp_path / "shallow")
    for target in ("pay.py", "charge"):
        answer = shallow.run("changed", target).text
        assert "git fetch --unshallow" in answer and "typo" not in answer and "2024" not in answer
    assert shallow.run("decisions", "pay.py").data == []
    assert "undated" in shallow.run("memory show", "adr:docs/adr/0001-cents.md").text
    repo.git("-C", tmp_path / "shallow", "fetch", "-q", "--unshallow")
    assert [row["title"] for row in shallow.run("decisions", "pay.py").data] == ["Add payments"]
    assert [row["title"] for row in shallow.run("decisions", "typo.py").data] == ["Fix a typo"]
    assert "2019-03-04" in shallow.run("memory show", "adr:docs/adr/0001-cents.md").text


def test_root_commit_is_not_a_shallow_boundary(user, repo, tmp_path):
    repo.write("pay.py", "x = 1\n")
    repo.commit("Add payments")
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), tmp_path / "shallow")
    assert [row["subject"] for row in User(tmp_path / "shallow").run("changed", "pay.py").data] == ["Add payments"]


@pytest.mark.parametrize("variable", ["GIT_DIR", "GIT_OBJECT_DIRECTORY"])
def test_a_git_hooks_environment_does_not_hide_commits(user, repo, retry_commit, monkeypatch, variable):
    monkeypatch.setenv(variable, ".")
    assert User(repo.root).run("index").data["commits"] == 2


def test_a_git_failure_is_not_recorded_as_an_empty_history(user, repo, retry_commit, monkeypatch):
    user.run("index")
    repo.commit("Third")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        user.project.memory.index_pending()
    repo.commit("Fourth")
    assert user.run("index").data["commits"] == 4


def test_last_change_of_a_function_uses_its_line_range(user, repo):
    repo.write("pay.py", "def charge():\n    return 1\n\n\ndef refund():\n    return 1\n")
    repo.commit("Add both")
    repo.write("pay.py", "def charge():\n    return 1\n\n\ndef refund():\n    return 2\n")
    repo.commit("Double refunds")
    repo.write(
        "pay.py", "\n".join(["import os"] * 4) + "\ndef charge():\n    return 1\n\n\ndef refund():\n    return 2\n"
    )
    assert [row["subject"] for row in user.run("changed", "charge").data] == ["Add both"]
    assert [row["subject"] for row in user.run("changed", "refund").data] == ["Double refunds", "Add both"]
    repo.git("rm", "-qf", "pay.py")
    repo.commit("Drop payments")
    assert user.run("changed", "pay.py").data[0]["subject"] == "Drop payments"


def test_recall_works_without_git(user, repo, retry_commit, monkeypatch):
    user.remember("Refunds round down to whole cents.")
    user.run("index")
    monkeypatch.setenv("PATH", "")
    assert "round down" in User(repo.root).recall_memory_text("How do refunds round cents?")


def test_overloads_are_shown_as_one_anchor(user, repo):
    repo.write("Pay.java", "class Pay {\n  void chargeCard(int a) {}\n  void chargeCard(int a, int b) {}\n}\n")
    note = user.remember("Never call chargeCard twice for one order.")
    assert "About: Pay.java::Pay.chargeCard\n" in user.run("memory show", note).text
    assert "About: Pay.chargeCard in Pay.java\n" in user.recall_memory_text(
        "Who may call chargeCard twice for an order?"
    )


NYGARD = """# 2. Store money as integer cents

Date: 2024-03-05

## Status

{status}

## Context

Floating point totals drifted in `pay.py`.

## Decision

Money amounts are stored as integer cents.
"""
MADR = """---
status: {status}
date: 2024-03-05
---
# Store money as integer cents

## Considered Options

* Floating point totals, which are simplest

## Decision Outcome

Chosen option: money amounts are stored as integer cents.
"""


@pytest.mark.parametrize(
    ("path", "template"), [("doc/adr/0002-cents.md", NYGARD), ("docs/decisions/0002-cents.md", MADR)]
)
def test_adr_is_recalled_with_its_status_while_in_force(user, repo, path, template):
    def recall_with_status(status):
        repo.write(path, ("\ufeff" + template.format(status=status)).replace("\n", "\r\n").encode())
        return user.recall_memory_text("How are money amounts stored?")

    accepted = recall_with_status("Accepted")
    assert f"[adr:{path}] 2024-03-05, status: Accepted" in accepted and "as integer cents." in accepted
    assert "simplest" not in accepted
    assert "status: Partly superseded by 9" in recall_with_status("Partly superseded by [9](0009.md)")
    assert "integer cents" in recall_with_status("Accepted. Supersedes 1, which was rejected")
    assert recall_with_status("Superceded by [9. Decimals](0009-decimals.md)") == recall_with_status("rejected") == ""


@pytest.mark.parametrize("status", ["### Status\n\n{}", "| Status | {} |", "**Status:** ~~Proposed~~ {}"])
def test_adr_is_parsed_as_markdown(user, repo, status):
    record = "# Money\n\n{}\n\n## 3. Decision\n\n```sh\n# convert\n```\n\nMoney amounts are stored as integer cents.\n"
    repo.write("adr/1-cents.md", record.format(status.format("Accepted")))
    assert "integer cents" in user.recall_memory_text("How are money amounts stored?")
    repo.write("adr/1-cents.md", record.format(status.format("Deprecated")))
    assert user.recall_memory_text("How are money amounts stored?") == ""


def test_adr_directory_is_configurable_within_the_workspace(user, repo, tmp_path):
    (tmp_path / "0002-cents.md").write_text(NYGARD.format(status="Accepted"))
    repo.write(".adr-dir", "..\n")
    assert user.recall_memory_text("How are money amounts stored?") == ""
    repo.write(".adr-dir", "design\n")
    repo.write("design/0002-cents.md", NYGARD.format(status="Accepted"))
    assert "integer cents" in user.recall_memory_text("How are money amounts stored?")


@pytest.mark.parametrize(
    "frames",
    [
        '  File "app.py", line 3, in main\n    run()\n  File "hooks.py", line 9, in run\n    send()\n',
        "    app.py:3: in main\n        run()\n    hooks.py:9: in run\n        send()\n",
        "\tat shop.Hooks.run(Hooks.java:9)\n\tat shop.App.main(App.java:3)\n",
    ],
)
def test_commit_message_keeps_the_error_and_drops_stack_frames(user, repo, frames):
    commit = repo.commit(f"Close the socket\n\nIt failed in hooks.py:9 with:\n{frames}OSError: too many files")
    output = user.run("memory show", f"commit:{commit}").text
    assert output.endswith("> It failed in hooks.py:9 with:\n> [stack frames]\n> OSError: too many files")


ADR_TEMPLATE = "# Money\n\n{}\n\n## Decision\n\nMoney amounts are stored as integer cents.\n"


@pytest.mark.parametrize(
    "status",
    [
        *("## Status: {}", "> **Status:** {}", "## Status\n\n2024-03-01: {}", "## Status\n\n:x: {}", "状态：{}"),
        *("| Date | Status |\n|---|---|\n| 2024-03-01 | {} |", "| Status | {} |\n|---|---|\n| Deciders | Ops |"),
    ],
)
def test_adr_status_is_found_in_each_layout(user, repo, status):
    for value in ("Accepted", "Rejected", "Replaced by ADR-9", "已废弃"):
        repo.write("adr/1-cents.md", ADR_TEMPLATE.format(status.format(value)))
        assert ("integer cents" in user.recall_memory_text("How are money amounts stored?")) == (value == "Accepted"), (
            value
        )


@pytest.mark.parametrize(
    "status",
    [
        *("Accepted\n\nReplaced [ADR-2](2.md) on 2024-03-01.", "Accepted. ADR-3 is replaced by this record."),
        *("已接受\n\n废弃 ADR-3 的方案", "- 2023-01-10: Rejected\n- 2024-03-01: Accepted"),
        "\n## Example\n\n```yaml\n# status: rejected\n```",
    ],
)
def test_status_of_other_adrs_and_past_statuses_are_ignored(user, repo, status):
    repo.write("adr/1-cents.md", ADR_TEMPLATE.format(f"## Status\n\n{status}"))
    assert "integer cents" in user.recall_memory_text("How are money amounts stored?")


def test_chinese_adr_is_recalled_and_template_is_ignored(user, repo):
    repo.write("adr/0000-template.md", ADR_TEMPLATE.format(""))
    repo.write("adr/0001-cents.md", "# 金额\n\n## 状态\n\n已接受\n\n## 决策\n\n订单金额一律用整数分存储。\n")
    assert user.recall_memory_text("How are money amounts stored?") == ""
    assert "整数分存储" in user.recall_memory_text("订单金额用什么存储？是整数分吗？")


@pytest.mark.parametrize(
    ("date_text", "expected_date"),
    [
        *((date, "2019-03-12") for date in ("12 March 2019", "Mar 12th, 2019", "2019/3/12", "2019年3月12日")),
        *((date, "2018-06-01") for date in ("", "2262-01-01", "TBD")),
    ],
)
def test_adr_date_defaults_to_its_first_commit(user, repo, date_text, expected_date):
    repo.write("adr/1-cents.md", ADR_TEMPLATE.format(f"Date: {date_text}"))
    repo.commit("Start", "--date=2018-06-01T12:00:00")
    assert f"[adr:adr/1-cents.md] {expected_date}" in user.recall_memory_text("How are money amounts stored?")
