"""Questions about recent work, and prompts that name a ref."""

import time
from datetime import date

import pytest

from afterword.errors import UserError
from afterword.recall.time_questions import parse_time_question

THURSDAY = date(2027, 1, 7)
WORDINGS = {
    "resume": [
        "Continue where we left off", "pick up where you left off", "where were we?", "what was I working on?",
        "ok, let's carry on", "resume", "finish what we started", "what did we do last time?",
        "continue from yesterday", "remind me what we were doing", "继续", "上次做到哪了？", "接着昨天的继续做",
    ],
    "unfinished": [
        "what's unfinished?", "whats left", "anything still open?", "what remains to do", "what's left from yesterday?",
        "what didn't we finish?", "any loose ends?", "what do we still need to do?", "还有什么没做完？", "还剩哪些",
        "what's the status?",
    ],
    "activity": [
        "what did we do yesterday?", "what have I been working on this week", "what happened on Monday?",
        "summarize today's work", "write my standup for yesterday",
        "昨天做了什么？", "上周我们改了哪些", "总结一下今天的工作",
    ],
    None: [
        "continue the loop when a row is empty", "what's left of the colon in this regex?", "show today's orders",
        "add a resume upload form", "what did you change?", "the build broke yesterday", "继续支持旧版接口",
        "users should be able to continue a previous session",
    ],
}  # fmt: skip


@pytest.mark.parametrize("kind", WORDINGS)
def test_wordings(kind):
    actual = {text: (question := parse_time_question(text)) and question.kind for text in WORDINGS[kind]}
    assert actual == dict.fromkeys(WORDINGS[kind], kind)


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("what did we do this morning", "2027-01-07", "2027-01-07"),
        ("what did we do the day before yesterday", "2027-01-05", "2027-01-05"),
        ("what did we do last week", "2026-12-28", "2027-01-03"),
        ("what did we do last Thursday", "2026-12-31", "2026-12-31"),
        ("what changed since Monday", "2027-01-04", "2027-01-07"),
        ("what did I ship in the past two weeks", "2026-12-24", "2027-01-07"),
        ("what did we do last month", "2026-12-01", "2026-12-31"),
        ("上周五做了什么", "2027-01-01", "2027-01-01"),
        ("三天前干了啥", "2027-01-04", "2027-01-04"),
    ],
)
def test_periods(text, first, last):
    assert tuple(map(str, parse_time_question(text, THURSDAY).period)) == (first, last)


def record_turn(user, session, prompt, answer, days_ago=0, outcome="done"):
    episodes, at = user.project.memory.episodes, time.time() - days_ago * 86400
    episodes.finish_turn(
        episodes.begin_turn(session, prompt, directory="", agent="", branch="", at=at), answer, outcome
    )


def recall_record(user, text):
    return "\n".join(entry.text for entry in user.preview_recall(text).entries if entry.section == "record")


@pytest.fixture
def history(user):
    record_turn(user, "old", "add a CSV export for invoices", "The export works. Still to do: quote the commas.", 9)
    record_turn(user, "yesterday", "speed up the product search", "Search now uses a trigram index.", 1)
    record_turn(user, "today", "move the mailer to a worker", "The worker runs, but retries are not wired yet.")
    record_turn(user, "greeting", "hello", "Hello! How can I help?")
    record_turn(user, "question", "what did we do today?", "You moved the mailer, and that was all of it.")
    return user


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("continue where we left off", ["retries"]),
        ("continue the invoice export from last time", ["commas"]),
        ("what's unfinished?", ["commas", "retries"]),
        ("what did we do yesterday?", ["trigram"]),
        ("昨天做了什么？", ["trigram"]),
        ("what did we do 3 days ago?", ["retries", "Nothing"]),
    ],
)
def test_answer_comes_from_the_right_conversations(history, text, expected):
    record = recall_record(history, text)
    assert [
        word for word in ("commas", "trigram", "retries", "Nothing", "Hello", "all of it") if word in record
    ] == expected


def test_continue_within_a_conversation_means_that_conversation(history):
    conversation = history.open_conversation()
    history.run_turn(conversation, "rename the coupon table", "Renamed it in three migrations so far.")
    assert "retries" not in history.run_turn(conversation, "keep going")
    assert "trigram" in history.run_turn(conversation, "what did we do yesterday?")


def test_interrupted_turn_is_unfinished_and_a_forgotten_one_is_absent(history):
    record_turn(history, "crash", "migrate the coupons", "", outcome="interrupted")
    assert "its last turn was interrupted\n> User: migrate the coupons" in recall_record(history, "where were we?")
    history.run("memory forget", history.run("memory chats").data[0]["ref"])
    assert "coupons" not in recall_record(history, "where were we?")


def test_period_lists_commits_and_a_guest_gets_only_those(history, repo):
    repo.commit("Cap the retries")
    text = history.run("recall", "what did we do today?", role="guest", wide=True).text
    assert "Cap the retries" in text
    assert "mailer" not in text


def test_prompt_or_search_gets_the_item_that_it_names(history, repo):
    merged = repo.commit("Cap the retries")
    repo.git("switch", "-c", "spike")
    unmerged = repo.commit("Try a faster queue")
    repo.git("switch", "main")
    old = history.remember("Send mail at noon.")
    history.remember("Send mail at nine.", replaces=old)
    chat = history.run("memory chats").data[-1]["ref"]
    assert "> Cap the retries" in recall_record(history, f"why {merged[:7]}?")
    assert "Standing: not on this branch" in recall_record(history, f"看看{unmerged[:9]}")
    assert "quote the commas" in history.run("recall", f"[{chat}]", role="agent", wide=True).text
    assert "> Send mail at nine." in recall_record(history, f"is {old} right?")
    assert "Cap the retries" in history.run("memory show", merged[:7]).text
    assert recall_record(history, "the colour #deadbeef and order 12345678") == ""
    assert "faster queue" not in history.run("recall", unmerged, role="guest").text


def test_agent_pages_through_a_long_conversation(user):
    record_turn(user, "long", "list the steps", "\n".join(f"Step {number} is done." for number in range(1200)))
    ref = user.run("memory chats").data[0]["ref"]
    assert recall_record(user, f"open {ref}").endswith("`read` tool has the rest.")
    pages = [user.run("memory show", ref, role="agent", page=page).text.rpartition("\nPage ") for page in (1, 2, 3)]
    assert [footer[:7] for _, _, footer in pages] == ["1 of 3.", "2 of 3.", "3 of 3."]
    assert "\n".join(text for text, _, _ in pages) == user.run("memory show", ref).text
    with pytest.raises(UserError, match="page must be at most 3"):
        user.run("memory show", ref, role="agent", page=4)
