"""`afterword bot feishu`: the real lark-oapi against a loopback fake. It loads slowly, so the bot is started seldom."""

import json
import threading
from contextlib import closing

import pytest

from afterword.errors import UserError
from afterword_acp.chat.platform import IncomingMessage
from support.chats import SECRET, FakeFeishu, RunningBot
from support.peers import TIMEOUT_SECONDS, wait_until

RULE = "Refunds round down to whole cents."


@pytest.fixture
def feishu():
    with closing(FakeFeishu()) as fake:
        yield fake


@pytest.fixture
def shop(repo, user):
    repo.write("billing/money.py", "def prorate(total, days):\n    return total\n\n\ndef bill():\n    prorate(1, 2)\n")
    repo.write("wide.py", "".join(f'def f{n}(a="\\"{"价" * 30}\\""): ...\n' for n in range(140)))
    repo.commit("Start the shop")
    user.run("memory share", user.remember(RULE))
    user.remember("Refunds to Zanzibarco are never paid.")
    user.run("index")
    return repo


@pytest.fixture
def bot(shop, feishu):
    with closing(RunningBot(shop.root, feishu, "--allow", "ou_ann,ou_bo")) as running:
        yield running


def test_messages_threads_and_redelivery_across_a_restart(shop, feishu, bot):
    ignored = [
        feishu.send_message("Hello", "ou_stranger"),
        feishu.send_message("Hello", group="oc_team", mention="ou_bo"),
    ]
    direct = feishu.send_message("How do refunds round?")
    assert RULE in feishu.wait_for_answer(direct)
    assert "Zanzibarco" not in feishu.wait_for_answer(direct)

    root = feishu.send_message("Where is prorate defined?", group="oc_team")
    assert "billing/money.py:1" in feishu.wait_for_answer(root)
    follow_up = feishu.send_message("Who calls it?", "ou_bo", "oc_team", root_id=root, thread_id="omt_1")
    assert "billing/money.py:6" in feishu.wait_for_answer(follow_up)
    assert "billing/money.py:6" not in feishu.wait_for_answer(feishu.send_message("Who calls it?", group="oc_team"))
    assert {card["to"]: card["in_thread"] for card in feishu.cards.values()}.items() >= {(direct, False), (root, True)}

    rich = {"content": [[{"tag": "at", "user_id": "@_user_1"}, {"tag": "text", "text": " /where bill"}]]}
    assert "money.py:5" in feishu.wait_for_answer(
        feishu.send_message("", group="oc_team", message_type="post", content=json.dumps(rich))
    )
    assert "only text" in feishu.wait_for_answer(feishu.send_message("", message_type="image", content="{}"))

    feishu.drop_connection()
    feishu.send_message("How do refunds round?", message_id=direct)
    assert "/publish" in feishu.wait_for_answer(feishu.send_message("/help"))
    assert bot.close() == 0, bot.log
    assert "ou_stranger" in bot.log
    assert "zebra" not in bot.log

    feishu.sockets.clear()
    with closing(RunningBot(shop.root, feishu, "--allow", "ou_ann")):
        feishu.send_message("How do refunds round?", message_id=direct)
        feishu.wait_for_answer(feishu.send_message("/where bill"))
    assert [len(feishu.get_replies(message)) for message in (direct, *ignored)] == [1, 0, 0]


def test_limits_and_failures_lose_no_reply(feishu, bot):
    long = feishu.send_message("/outline wide.py")
    wait_until(lambda: "f139" in str(feishu.get_replies(long)))
    parts = [texts[-1] for texts in feishu.get_replies(long)]
    assert len(parts) > 1
    assert all(part.startswith("```\n") and part.endswith("\n```") for part in parts)
    assert all(f" f{n}(" in "".join(parts) for n in range(140))

    acknowledged = threading.Event()
    feishu.inject_failure = lambda *_: not acknowledged.wait()
    stalled = feishu.send_message("/help")
    acknowledged.set()
    feishu.wait_for_answer(stalled)

    def lose_response(path, body):
        feishu.build_response(path, body)
        return 502, {}

    failures = [lambda *_: (429, {"code": 99991400}), lose_response]
    feishu.inject_failure = lambda path, body: failures and failures.pop()(path, body)
    assert "money.py:5" in feishu.wait_for_answer(throttled := feishu.send_message("/where bill"))
    assert len(feishu.get_replies(throttled)) == 1

    feishu.inject_failure = lambda _, body: '"markdown"' in body["content"] and (400, {"code": 230099})
    assert "money.py:5" in feishu.wait_for_answer(feishu.send_message("/where bill"))

    feishu.inject_failure = lambda path, _: path.endswith("/endpoint") and (200, {"code": 403, "msg": "app disabled"})
    feishu.sockets[-1].close()
    assert bot.process.wait(TIMEOUT_SECONDS) == 1
    assert "long connection has ended: 403: app disabled" in bot.log


def test_publishing_an_answer_and_a_knowledge_page(feishu, bot):
    def get_request_bodies(path_suffix):
        return [body for path, body in feishu.calls if path.partition("?")[0].endswith(path_suffix)]

    table = {"block_id": "table", "children": ["cell"], "table": {"property": {"row_size": 1, "merge_info": [{}]}}}
    paragraphs = [{"block_id": f"p{n}"} for n in range(999)]
    root_ids = [block["block_id"] for block in (*paragraphs, table)]
    feishu.converted = {"first_level_block_ids": root_ids, "blocks": [{"block_id": "cell"}, table, *paragraphs]}
    assert "no answer here yet" in feishu.wait_for_answer(feishu.send_message("/publish"))

    question = feishu.send_message("How do refunds round?", group="oc_team")
    link = feishu.wait_for_answer(feishu.send_message("/publish", group="oc_team", root_id=question))
    assert link == "Published: https://tenant.example/docx/doc1"
    assert get_request_bodies("/documents") == [{"title": "How do refunds round?"}]
    assert RULE in get_request_bodies("/convert")[0]["content"]
    assert [body["children_id"] for body in get_request_bodies("/descendant")] == [root_ids[:999], ["table"]]
    assert get_request_bodies("/descendant")[1]["descendants"] == [
        table | {"table": {"property": {"row_size": 1}}},
        {"block_id": "cell"},
    ]
    assert [(body["member_id"], body["perm"]) for body in get_request_bodies("/members")] == [
        ("ou_ann", "full_access"),
        ("oc_team", "view"),
    ]

    assert "Published" in feishu.wait_for_answer(feishu.send_message("/publish ."))
    page = get_request_bodies("/convert")[1]["content"]
    assert "def prorate(total, days)" in page
    assert RULE in page
    assert "Zanzibarco" not in page


def test_a_wrong_secret_is_reported(feishu):
    from afterword_acp.chat.feishu.adapter import Feishu

    with pytest.raises(UserError, match="app secret invalid; check FEISHU_APP_ID and FEISHU_APP_SECRET"):
        Feishu("cli_1", "wrong", feishu.environment["FEISHU_DOMAIN"]).run(print, print)


@pytest.mark.parametrize("error_code", [230071, 230072])
def test_a_refused_threaded_reply_is_sent_without_a_thread(feishu, error_code):
    from afterword_acp.chat.feishu.adapter import Feishu

    feishu.inject_failure = lambda _, body: body.get("reply_in_thread") and (400, {"code": error_code})
    platform = Feishu("cli_1", SECRET, feishu.environment["FEISHU_DOMAIN"])
    card = platform.create_reply(IncomingMessage("om_1", "oc_team", "om_1", "ou_ann", False), first=True)
    card.show("Draft", final=False)
    card.show("Answer", final=True)
    assert list(feishu.cards.values()) == [{"to": "om_1", "in_thread": False, "texts": ["Draft", "Answer"]}]


def test_a_rich_text_link_keeps_its_url():
    from afterword_acp.chat.feishu.adapter import parse_message

    url = "https://ci.example/runs/7"
    spans = [[{"tag": "a", "text": label, "href": url}] for label in ("this run", url)]
    message = {"message_id": "om_1", "chat_id": "oc_1", "chat_type": "p2p", "message_type": "post"}
    message["content"] = json.dumps({"content": spans})
    event = {"message": message, "sender": {"sender_type": "user", "sender_id": {"open_id": "ou_ann"}}}
    assert parse_message(event, "ou_bot").text == f"[this run]({url})\n{url}"
