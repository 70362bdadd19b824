"""`afterword bot wecom`, against a loopback fake."""

import json
import re
import threading
from contextlib import ExitStack, closing

import pytest

from afterword.errors import UserError
from afterword.storage.background import run_in_background
from afterword_acp.chat import wecom as adapter
from support.chats import SECRET, FakeWeCom, RunningBot
from support.peers import TIMEOUT_SECONDS, wait_until
from support.services import KEY, HarnessIo


@pytest.fixture
def wecom():
    with closing(FakeWeCom()) as fake:
        yield fake


@pytest.fixture
def start_bot(repo, user, wecom):
    repo.write("money.py", "def prorate(total, days):\n    return total\n")
    user.run("index")
    with ExitStack() as bots:
        yield lambda *options, **environment: bots.enter_context(
            closing(RunningBot(repo.root, wecom, "--allow", "Ann", *options, **environment))
        )


@pytest.fixture
def response_gate(model, configure):
    """The model's first answer waits for this event."""
    configure(model_url=f"{model.url}/v1", model="scripted")
    model.enqueue({"wait": (gate := threading.Event()), "text": "At last."})
    yield gate
    gate.set()


def test_direct_messages_mentions_and_linking(start_bot, wecom, user):
    user.remember("My own plan")
    bot = start_bot("--link")
    stranger = wecom.send_message("Hello", "mallory")
    first = wecom.send_message("@Afterword\u2005/where prorate", group="team")
    assert "money.py:1" in wecom.wait_for_answer(first)
    redelivered = wecom.send_message("@Afterword /where prorate", group="team", msgid=first)
    assert "My own plan" not in wecom.wait_for_answer(wecom.send_message("/memory list"))
    assert "Linked" in wecom.wait_for_answer(wecom.send_message(re.search(r"/link \w+", bot.log)[0]))
    assert "My own plan" in wecom.wait_for_answer(wecom.send_message("/memory list"))
    assert "only in Feishu" in wecom.wait_for_answer(wecom.send_message("/publish"))
    assert not wecom.streams[stranger] + wecom.streams[redelivered] + wecom.sent
    assert bot.close() == 0
    assert SECRET not in bot.log


@pytest.mark.parametrize(
    ("raw_text", "expected"),
    [
        ("@Afterword\u2005who uses @cache", "who uses @cache"),
        ("退款怎么算@Afterword ", "退款怎么算"),
        ("Say, @Afterword, who reads ops@example.com", "Say, @Afterword, who reads ops@example.com"),
        ("Say, @Afterword, who uses @cache", "Say, @Afterword, who uses @cache"),
    ],
)
def test_only_the_mention_is_removed_from_a_group_message(raw_text, expected):
    body = {"msgid": "m", "chatid": "team", "from": {"userid": "ann"}, "text": {"content": raw_text}}
    assert adapter.parse_message(body, "").text == expected


def test_a_long_answer_is_split_and_retried_after_a_rate_limit(start_bot, wecom, model, configure):
    configure(model_url=f"{model.url}/v1", model="scripted")
    model.enqueue(text := "\n".join(f"第{n}行：{'退款' * 20}" for n in range(300)))
    start_bot()
    wecom.refusals.append(45009)
    first = wecom.wait_for_answer(
        wecom.send_message("Explain", quote={"msgtype": "text", "text": {"content": "What Bo said"}})
    )
    wait_until(lambda: len(wecom.sent) == 2)
    assert "\n".join([first, *(part for _, part in wecom.sent)]) == text
    assert "What Bo said" in model.newest_user_text


def test_a_pipeline_starts_only_on_the_askers_yes(start_bot, wecom, model, configure):
    def ask_in_group(text, sender="ann", **fields):
        return wecom.wait_for_answer(wecom.send_message(f"@Afterword {text}", sender, "team", **fields))

    with HarnessIo() as service:
        pipelines = {"pipelines_url": service.url, "pipelines_project": "acme/shop"}
        configure(model_url=f"{model.url}/v1", model="scripted", **pipelines)
        deploy = {"pipeline": "deploy", "branch": "main", "inputs": ["target=prod"]}
        model.enqueue({"tool": "pipeline_start", "args": deploy}, "It is running.")
        start_bot("--allow", "bo", HARNESS_API_KEY=KEY)
        turn = wecom.send_message("@Afterword Deploy main", group="team")
        request = wait_until(lambda: wecom.sent)[0][1]
        assert "Start pipeline deploy in acme/shop with branch main, target=prod" in request
        yes = re.search(r"yes \d+", request)[0]
        wecom.send_message(f"@Afterword {yes}", "mallory", "team")
        assert "No request" in ask_in_group(yes, "bo")
        assert not service.starts
        assert ask_in_group(yes, quote={"msgtype": "text", "text": {"content": request}}) == "Allowed."
        assert wecom.wait_for_answer(turn) == "It is running."
        assert "No request" in ask_in_group(yes)
        assert len(service.starts) == 1


def test_an_answer_is_delivered_after_a_reconnect(response_gate, start_bot, wecom):
    start_bot()
    request_id = wecom.send_message("@Afterword Think hard", group="team")
    assert not wait_until(lambda: wecom.streams[request_id])[0]["finish"]
    wecom.drop_connection()
    response_gate.set()
    assert wait_until(lambda: wecom.sent) == [("team", "At last.")]


def test_a_turn_interrupted_by_a_crash_is_reported_and_not_rerun(response_gate, start_bot, wecom, model):
    bot = start_bot()
    request_id = wecom.send_message("Think hard")
    wait_until(lambda: model.requests)
    bot.process.kill()
    bot.process.wait()
    start_bot()
    assert "I was restarted" in wait_until(lambda: wecom.sent)[0][1]
    redelivered = wecom.send_message("Think hard", msgid=request_id)
    wecom.wait_for_answer(wecom.send_message("/where prorate"))
    assert (len(model.requests), len(wecom.sent), wecom.streams[redelivered]) == (1, 1, [])


def test_only_one_bot_instance_runs(start_bot, wecom):
    first = start_bot()
    wait_until(lambda: wecom.sockets)
    assert (second := start_bot()).process.wait(TIMEOUT_SECONDS) == 1
    assert "already running" in second.log
    wecom.sockets[-1].send(json.dumps(build_disconnected_event()))
    assert first.process.wait(TIMEOUT_SECONDS) == 1
    assert "Another program has connected" in first.log


def test_unanswered_pings_cause_a_reconnect(wecom, monkeypatch):
    monkeypatch.setattr(adapter, "PING_SECONDS", 0.05)
    running = run_in_background(lambda: adapter.WeCom("bot-1", SECRET, wecom.socket_url).run(print, lambda: None))
    wait_until(lambda: wecom.pings > 2)
    monkeypatch.setattr(adapter, "PING_SECONDS", 0.5)
    before, unresponsive = len(wecom.sockets), wecom.sockets[-1]
    unresponsive.send = lambda _: None
    wait_until(lambda: len(wecom.sockets) > before)
    wecom.sockets[-1].send(json.dumps(build_disconnected_event()))
    assert isinstance(running.exception(TIMEOUT_SECONDS), UserError)


@pytest.mark.parametrize(
    ("environment", "expected_error"),
    [
        ({"WECOM_BOT_SECRET": "wrong"}, "Check WECOM_BOT_ID and WECOM_BOT_SECRET"),
        ({"WECOM_BOT_ID": " "}, "Set WECOM_BOT_ID"),
        ({"WECOM_URL": "http://127.0.0.1"}, "must begin with wss://"),
    ],
)
def test_an_invalid_setting_is_reported(start_bot, environment, expected_error):
    assert (bot := start_bot(**environment)).process.wait(TIMEOUT_SECONDS) == 1
    assert expected_error in bot.log


def test_a_refused_subscription_is_retried_until_the_limit(wecom, monkeypatch):
    monkeypatch.setattr(adapter, "RETRY_DELAYS", (0,) * 5)
    wecom.subscription_errors.append(853000)
    running = run_in_background(lambda: adapter.WeCom("bot-1", SECRET, wecom.socket_url).run(print, lambda: None))
    wait_until(lambda: wecom.sockets)
    wecom.subscription_errors.extend([853000] * 5)
    wecom.drop_connection()
    wecom.subscription_errors.extend([853000] * 6)
    wecom.sockets[-1].close()
    assert "code 853000" in str(running.exception(TIMEOUT_SECONDS))


def build_disconnected_event():
    event = {"msgtype": "event", "event": {"eventtype": "disconnected_event"}}
    return {"cmd": "aibot_event_callback", "headers": {"req_id": "e1"}, "body": event}
