"""Extraction of decisions from one prompt. None of these prompts is in the model's training examples."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterword.memory.decisions.statements import compute_statement_id, extract_statements, is_rule


def extract_texts(prompt, *previous_turn):
    return [statement.text for statement in extract_statements(prompt, *previous_turn)]


@pytest.mark.parametrize(
    "prompt",
    [
        "dont use globals btw",
        "from now on log in JSON",
        "always use the query builder",
        "pls remember we deploy on Tuesdays",
        "We use deno",
        "please always sort the imports",
        "make sure to never skip the review",
        "in this project we deploy with make",
        "spaces not tabs in this repo",
        "don't push to main",
        "don’t use barrel files",
        "以后注释都写中文",
        "不要用全局变量",
    ],
)
def test_a_convention_is_extracted_as_typed(prompt):
    assert [(each.text, each.is_rule) for each in extract_statements(prompt)] == [(prompt, True)]


@pytest.mark.parametrize(
    "prompt",
    [
        "never mind, we can look at that later",
        "should we always squash?",
        "commit this and push",
        "add a dark theme",
        "the preview always crashes",
        "never got an answer",
        "there are no docs in this repo",
        "maybe we should cache it, not sure",
        "为什么不要用全局变量？",
        "look at this:\n\nYou must never call close twice.",
        "what is wrong here?\n```\n# never call this twice\n```",
        "> always use the staging key\nwho wrote that?",
        "Implement this plan\n\n# Plan\n\nAlways use transactions.",
        "why is it slow\n\n" + "worker: tasks must never block\n\n" * 200 + "any idea",
    ],
)
def test_other_text_is_not_extracted(prompt):
    assert extract_texts(prompt) == []


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Never log emails. Now add the signup route.", "Never log emails."),
        ("Add the signup route. Always use bcrypt for passwords.", "Always use bcrypt for passwords."),
        ("dont use sleep in tests, now fix the flaky one", "dont use sleep in tests"),
        (
            "Never trim names. Some start with a space. Can you add a test?",
            "Never trim names. Some start with a space.",
        ),
        ("以后金额都用整数，帮我改一下订单模块", "以后金额都用整数"),
    ],
)
def test_the_task_is_not_part_of_the_span(prompt, expected):
    assert extract_texts(prompt) == [expected]


def test_a_short_answer_has_its_question():
    (statement,) = extract_statements("ten, legal insists", "how long do we keep invoices?", "Five years, or ten?")
    assert (statement.context, statement.is_rule) == ("how long do we keep invoices? Five years, or ten?", False)


def test_agreement_is_a_decision_only_if_the_proposal_is_one():
    proposal = "Should we always store times in UTC, since the depots span three zones?"
    assert [(each.text, each.context) for each in extract_statements("yes", "", proposal)] == [("yes", proposal)]
    assert extract_texts("yes", "", "Want me to commit this?") == []
    assert extract_texts("thanks", "", "We should always store times in UTC.") == []


def test_restatements_share_an_id_and_different_rules_do_not():
    restatements = ["dont use mocks btw", "Never use mocks!", "No, do not use mocks", "pls stop using mocks"]
    assert len(set(map(compute_statement_id, restatements))) == 1
    different = ["use mocks", "no mocks", "retry 3 times", "retry 5 times", "use bun, not npm", "use npm, not bun"]
    assert len(set(map(compute_statement_id, different))) == len(different)


@pytest.mark.parametrize(
    "text",
    [
        "never log inside parse_header",
        "on failure, always call exit(2)",
        "the discount rounds down, never up",
        "make the change, do not commit",
        "note how we use locks in the worker",
        "put in AGENTS.md that we should always squash",
    ],
)
def test_a_local_instruction_is_not_a_convention(text):
    assert not is_rule(text)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(["never use x", "fix this:", "\r\n", "\n\n", ". ", "```", "- ", "1.", "以后不要", "，", " "])
    )
)
def test_a_span_is_verbatim(fragments):
    prompt = "".join(fragments)
    assert all(text and text in prompt for text in extract_texts(prompt))
