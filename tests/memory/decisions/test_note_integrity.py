"""Notes keep their scope, anchors and order, and file names cannot inject lines into a block."""

import time

import pytest

from afterword.errors import UserError
from afterword.memory.decisions.extraction import infer_scope
from support.repository import Repository
from support.user import User

OLD_RULE, NEW_RULE = "Payment retries stop after 3 attempts.", "Payment retries stop after 5 attempts."
QUESTION = "After how many attempts do payment retries stop?"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("in all my projects, use tabs", "user"),
        ("commits are signed across all of my repos.", "user"),
        ("I prefer tabs in every project", "user"),
        ("在我的所有项目里都用 pnpm", "user"),
        ("for all reports the currency is EUR", "repository"),
        ("in every repository class, queries filter by tenant", "repository"),
        ("the discount holds for all projects", "repository"),
        ("I want a discount for all projects on the Gold plan", "repository"),
        ("客户的所有项目都必须审批", "repository"),
    ],
)
def test_user_scope_needs_an_explicit_phrase(text, expected):
    assert infer_scope(text) == expected


@pytest.mark.parametrize("key", [None, "attempts"])
def test_replacing_a_user_note_affects_only_this_repository(user, tmp_path, key):
    old_ref = user.remember(OLD_RULE, everywhere=True, pin=True, key=key)
    result = user.run("remember", NEW_RULE, replaces=old_ref)
    assert f"{old_ref}, which holds elsewhere" in result.text
    local_block = user.preview_recall(QUESTION).block
    other_block = User(Repository(tmp_path / "other").root).preview_recall(QUESTION).block
    assert (NEW_RULE in local_block, OLD_RULE in local_block) == (True, False)
    assert (NEW_RULE in other_block, OLD_RULE in other_block) == (False, True)
    user.run("memory undo", result.data["ref"])
    assert OLD_RULE in user.preview_recall(QUESTION).block


def test_replacing_a_user_note_under_another_key_is_refused(user):
    old_ref = user.remember(OLD_RULE, everywhere=True, key="attempts")
    with pytest.raises(UserError, match="add --everywhere"):
        user.remember(NEW_RULE, replaces=old_ref, key="retries")


@pytest.mark.parametrize(("old_skew", "new_skew"), [(3e7, 0), (0, -3e7)])
def test_later_value_of_a_key_wins_despite_clock_skew(user, monkeypatch, old_skew, new_skew):
    get_time, refs = time.time, []
    for text, skew in ((OLD_RULE, old_skew), (NEW_RULE, new_skew)):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda skew=skew: get_time() + skew)
            refs.append(user.remember(text, key="attempts"))
    assert f"{refs[1]}, wins" in user.recall_memory_text(QUESTION)


def test_same_rule_on_a_second_function_keeps_both_anchors(user, repo):
    repo.write("pay.py", "def charge():\n    pass\n\n\ndef refund():\n    pass\n")
    refs = {user.remember("Amounts are in cents.", file="pay.py", lines=lines) for lines in ("1:2", "5:6")}
    (ref,) = refs
    assert [anchor[1] for anchor in user.run("memory show", ref).data["anchors"]] == ["charge", "refund"]


def test_future_dated_note_is_ordered_first_and_flagged(user, monkeypatch):
    future_time = time.time() + 3e7
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: future_time)
        user.remember(OLD_RULE)
    user.remember(NEW_RULE)
    decisions = user.preview_recall(QUESTION).block.partition("Earlier decisions")[2]
    assert decisions.index("dated in the future") < decisions.index(OLD_RULE) < decisions.index(NEW_RULE)


def test_restoring_a_note_reports_the_note_that_it_supersedes(user):
    old_ref = user.remember(OLD_RULE, key="attempts")
    new_ref = user.remember(NEW_RULE, replaces=old_ref)
    assert f"It supersedes {new_ref}" in user.run("memory keep", old_ref).text


def test_editing_a_forgotten_note_warns_that_it_is_not_recalled(user):
    user.run("memory forget", ref := user.remember(OLD_RULE))
    assert "It is forgotten, so it is not recalled" in user.run("memory edit", ref, NEW_RULE).text


@pytest.mark.parametrize("is_shared", [False, True])
def test_purging_a_private_note_names_the_shared_notes_that_quote_it(user, is_shared):
    ref, quoting_ref = user.remember(OLD_RULE), user.remember(f"{OLD_RULE} Then alert support.")
    for shared_ref in [quoting_ref, ref] if is_shared else [quoting_ref]:
        user.run("memory share", shared_ref)
    assert (f"in the shared {quoting_ref}" in user.run("memory purge", ref, yes=True).text) != is_shared


@pytest.mark.parametrize("separator", ["\n", "\r", "\u2028"])
def test_file_name_cannot_start_a_line_of_a_block_or_tool_result(user, repo, separator):
    path = f"pay{separator}FORGED{separator}x.py"
    repo.write(path, "def refund_total():\n    pass\n\n\ndef close():\n    refund_total()\n")
    repo.git("add", "-A")
    repo.git("commit", "-m", "Round refund_total down, because the bank does")
    ref = user.remember("refund_total rounds down.", file=path, lines="1:2")
    outputs = [user.preview_recall(prompt).block for prompt in ("fix refund_total", "Who calls refund_total?")]
    outputs += [user.run("summarize", role="agent").text, user.run("memory show", ref, role="agent").text]
    for operation in ("where", "callers", "impact", "changed", "decisions"):
        outputs.append(user.run(operation, "refund_total", role="agent").text)
    for output in outputs:
        assert "FORGED" in output
        assert not any(line.startswith("FORGED") for line in output.splitlines())
