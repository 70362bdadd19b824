"""The real `afterword serve`, between the official clients and a scripted upstream."""

import json
import os
import signal
import socket
import threading
from contextlib import ExitStack, closing

import anthropic
import openai
import pytest

from afterword.text import block
from afterword_acp import relayed_prompts
from support.gateway import RULE, SYMPTOM, TOKEN, GatewayProcess, build_messages, list_recorded_turns
from support.peers import TIMEOUT_SECONDS, run_afterword, wait_until
from support.services import DONE, ModelApi, build_tool_call_stream, format_chunk


@pytest.fixture
def api():
    with ModelApi() as scripted:
        yield scripted


@pytest.fixture
def serve(repo, configure, api):
    repo.write("money.py", "def prorate(total, days):\n    return total * days // 30\n")
    repo.commit()
    with ExitStack() as servers:
        yield lambda upstream=api.url, **env: servers.enter_context(closing(GatewayProcess(repo.root, upstream, **env)))


def test_the_openai_client_gets_memory_and_its_turns_are_recorded(serve, api, user):
    server = serve(f"{api.url}/v1")
    api.enqueue("Agreed, they will.", "Down.")
    stream = server.send_chat(RULE, stream=True)
    assert "".join(piece.choices[0].delta.content or "" for piece in stream) == "Agreed, they will."

    assert server.send_chat(SYMPTOM).choices[0].message.content == "Down."

    sent = api.messages[0]["content"]
    assert RULE in sent and block.strip_blocks(sent) == SYMPTOM
    assert list_recorded_turns(user) == [[(RULE, "Agreed, they will.", "done")], [(SYMPTOM, "Down.", "done")]]
    assert (api.calls[-1].path, api.calls[-1].headers["authorization"]) == (
        "/v1/chat/completions",
        "Bearer upstream-key",
    )
    assert server.get_metric("afterword_requests_total", route="chat/completions", status="200") == 2
    for layer in ("code", "memory", "total"):
        assert server.get_metric("afterword_layer_calls_total", layer=layer) == 2
        assert server.get_metric("afterword_layer_seconds_count", layer=layer) == 2
        assert server.get_metric("afterword_layer_errors_total", layer=layer) == 0


def test_injections_repeat_byte_for_byte_until_they_are_purged(serve, api, user):
    note, server = user.remember(RULE), serve()
    api.enqueue("Down.")
    server.send_chat(SYMPTOM)
    first = api.messages[0]
    user.remember("Refunds of whole cents round down in the ledger export too.")
    api.enqueue("Still down.")
    server.send_chat(SYMPTOM)  # Another conversation, which begins alike and is given more.
    assert "ledger export" in api.messages[0]["content"] and "ledger export" not in first["content"]

    server.send_chat(SYMPTOM, "Down.", SYMPTOM)
    second = api.messages
    server.close()
    server = serve()
    server.send_chat(SYMPTOM, "Down.", SYMPTOM, "Done.", SYMPTOM)

    assert second[0] == first and api.messages[:3] == second
    assert api.calls[-1].raw.decode().count(f"> {RULE}") == 1
    assert [len(turns) for turns in list_recorded_turns(user)] == [1, 3]
    user.run("memory purge", note, yes=True)
    server.send_chat(SYMPTOM, "Down.", "Thanks")
    assert RULE not in api.calls[-1].raw.decode()


def test_a_conversation_keeps_its_blocks_when_another_has_the_same_prefix(serve, api, user):
    user.remember(RULE)
    server = serve()
    server.send_chat(SYMPTOM)
    server.send_chat(SYMPTOM, "Done.", "Why?")
    sent = api.messages
    user.remember("Refunds of whole cents round down in the ledger export too.")
    server.send_chat(SYMPTOM)
    server.send_chat(SYMPTOM, "Done.", "Why?", "Done.", "Thanks")
    assert api.messages[:3] == sent


def test_two_user_messages_in_a_row_keep_their_block_and_their_conversation(serve, api, user):
    user.remember(RULE)
    server, context = serve(), build_messages("The open file is README.")
    server.chat.create(model="m", messages=context + build_messages(SYMPTOM))
    sent = api.messages
    server.chat.create(model="m", messages=context + build_messages(SYMPTOM, "Done.", "Thanks"))
    assert RULE in sent[1]["content"] and api.messages[:2] == sent
    assert [[turn[0] for turn in turns] for turns in list_recorded_turns(user)] == [[SYMPTOM, "Thanks"]]


def test_a_prefill_is_a_new_turn_and_a_continued_answer_is_not(serve, api, user):
    user.remember(RULE)
    server = serve()
    api.enqueue("down", "Of course")
    server.send_chat(SYMPTOM, "They round")
    assert RULE in api.messages[0]["content"]
    server.send_chat("Sure?")
    server.send_chat("Sure?", "Of course")
    assert list_recorded_turns(user) == [[(SYMPTOM, "down", "done")], [("Sure?", "Of course", "done")]]


def test_a_block_that_could_not_be_stored_is_still_repeated(serve, api, user):
    user.remember(RULE)
    refuse = "SELECT raise(ABORT, 'disk full') WHERE NEW.name LIKE 'trace injection%'"
    user.project.memory.catalog.execute(f"CREATE TRIGGER refuse BEFORE INSERT ON state BEGIN {refuse}; END")
    server = serve()
    server.send_chat(SYMPTOM)
    server.send_chat(SYMPTOM, "Done.", "Thanks")
    assert RULE in api.messages[0]["content"]


def test_a_call_with_no_id_does_not_end_the_turn(serve, api, user):
    server, call = serve(), {"id": "", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    api.enqueue([format_chunk("tool_calls", tool_calls=[call | {"index": 0}]), DONE], "Down.")
    list(server.send_chat(SYMPTOM, stream=True))
    loop = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "", "content": "Seen."}]
    server.chat.create(model="m", messages=build_messages(SYMPTOM) + loop)
    assert list_recorded_turns(user) == [[(SYMPTOM, "Down.", "done")]]


def test_a_short_prompt_in_an_editor_does_not_hide_others_that_begin_with_it(serve, api, user):
    server = serve()
    relayed_prompts.add_marker("y")
    server.send_chat("you should round down")
    server.send_chat("y")
    assert list_recorded_turns(user) == [[("you should round down", "Done.", "done")]]


def test_a_tool_loop_is_one_turn_and_a_refused_request_is_none(serve, api, user):
    user.remember(RULE)
    server, messages = serve(), build_messages(SYMPTOM)
    api.enqueue(
        (429, {"error": {"message": "Slow down"}}),
        build_tool_call_stream(("look", {}), content="Let me look."),
        "Down.",
    )
    with pytest.raises(openai.RateLimitError, match="Slow down"):
        server.send_chat(SYMPTOM, stream=True)
    list(server.send_chat(SYMPTOM, stream=True))
    call = {"id": "c0", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    messages.append({"role": "assistant", "content": "Let me look.", "reasoning_content": "", "tool_calls": [call]})
    messages.append({"role": "tool", "tool_call_id": "c0", "content": "a long output"})
    server.chat.create(model="m", messages=messages)

    assert RULE in api.messages[0]["content"]
    assert api.messages == [api.calls[1].body["messages"][0], *messages[1:]]
    assert list_recorded_turns(user) == [[(SYMPTOM, "Let me look.\n\nDown.", "done")]]


def test_a_turn_outlives_a_compaction_and_the_summary_is_not_the_users(serve, api, user):
    server = serve()
    api.enqueue(build_tool_call_stream(("look", {})), "Down.", "Welcome.")
    list(server.send_chat(SYMPTOM, stream=True))
    messages = build_messages("A checkpoint.\n<compacted-summary>They asked about refunds.</compacted-summary>")
    messages.append({"role": "assistant", "tool_calls": [{"id": "c0"}]})
    server.chat.create(model="m", messages=[*messages, {"role": "tool", "tool_call_id": "c0", "content": "Seen."}])
    server.send_chat(f"{messages[0]['content']}\nThanks")
    assert list_recorded_turns(user) == [[(SYMPTOM, "Down.", "done")], [("Thanks", "Welcome.", "done")]]


def test_streams_and_unknown_fields_pass_untouched(serve, api, user):
    user.remember(RULE)
    server, resume_event = serve(), threading.Event()
    pieces = [
        format_chunk(reasoning_content="嗯", future=[1]),
        'data: {"usage": {"prompt_cache_hit_tokens": 64}}\r\n\r\n',
        DONE,
    ]
    api.enqueue([pieces[0], resume_event, *pieces[1:]])
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    message = {"role": "user", "name": "n", "content": [{"type": "text", "text": SYMPTOM}, image]}
    body = {"model": "m", "stream": True, "thinking": {"type": "enabled"}, "seed": 2**70, "messages": [message]}

    received = b""
    with server.http.stream("POST", "/v1/chat/completions?beta=true", json=body, headers={"x-own": "1"}) as response:
        for part in response.iter_bytes():
            if b": keep-alive" in (received := received + part):
                resume_event.set()

    assert received.decode().replace(": keep-alive\n\n", "") == "".join(pieces)
    assert response.headers["x-request-id"] == "r-1" and "access-control-allow-origin" not in response.headers
    (call,) = api.calls
    sent = call.body
    assert RULE in sent["messages"][0]["content"].pop(0)["text"] and sent == body
    assert (call.query, call.headers["x-own"]) == ({"beta": "true"}, "1") and TOKEN not in str(call.headers)


def test_a_request_without_a_block_is_forwarded_byte_for_byte(serve, api, user):
    server = serve()

    def is_forwarded_unchanged(text, **headers):
        raw = f'{{ "model":"m", "top_p":1.0e0, "messages":[{{"role":"user","content":{json.dumps(text)}}}] }}'.encode()
        server.http.post("/v1/chat/completions", content=raw, headers=headers)
        return api.calls[-1].raw == raw

    assert is_forwarded_unchanged("Hi")
    server.send_chat(f"Remember that {RULE}")
    assert RULE in user.run("memory list").text
    assert is_forwarded_unchanged(block.wrap_block("Old") + SYMPTOM)
    assert is_forwarded_unchanged(SYMPTOM, **{"x-afterword-bypass": "1"})
    assert len(list_recorded_turns(user)) == 2


def test_the_anthropic_client_with_recording_off(serve, api, user):
    user.remember(RULE)
    server = serve(AFTERWORD_RECORD="0")
    messages = anthropic.Anthropic(base_url=server.url, api_key=TOKEN, max_retries=0).messages
    api.enqueue("Down.")
    assert messages.create(model="m", max_tokens=9, messages=build_messages(SYMPTOM)).content[0].text == "Down."
    messages.create(model="m", max_tokens=9, messages=build_messages(SYMPTOM, "Down.", "Thanks"))

    assert RULE in api.messages[0]["content"] and api.messages[0] == api.calls[0].body["messages"][0]
    assert (api.calls[0].path, api.calls[0].headers["x-api-key"]) == ("/v1/messages", "upstream-key")
    assert not list_recorded_turns(user)
    written = user.project.memory.catalog.fetch_column("SELECT json FROM state WHERE name LIKE 'trace%'")
    assert all(json.loads(each).keys() == {"at"} for each in written)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_an_answer_interrupted_by_shutdown_is_recorded(serve, api, user, signal_number):
    server = serve()
    api.enqueue([format_chunk(content="Half"), threading.Event()])
    with server.send_chat("One", stream=True) as stream:
        pieces = iter(stream)
        next(pieces)
        server.process.send_signal(signal_number)
        server.process.wait(TIMEOUT_SECONDS)
    assert list_recorded_turns(user) == [[("One", "Half", "cancelled")]]


def test_a_purge_reaches_the_injections_that_were_never_written(serve, api, user):
    note, server = user.remember(RULE), serve(AFTERWORD_RECORD="0")
    api.enqueue("Down.", "Yes.", "Fine.")
    server.send_chat(SYMPTOM)
    server.send_chat(SYMPTOM, "Down.", "Sure?")
    assert RULE in api.messages[0]["content"]
    user.run("memory purge", note, yes=True)
    server.send_chat(SYMPTOM, "Down.", "Sure?", "Yes.", "Thanks.")
    assert RULE not in json.dumps(api.messages)


def test_one_conversation_can_turn_recording_off(serve, api, user):
    server = serve()
    api.enqueue("Understood.", "Agreed.")
    server.send_chat("/record off")
    server.send_chat("/record off", "Understood.", RULE)
    assert list_recorded_turns(user) == []


def test_either_side_may_disconnect(serve, api, user):
    server = serve()
    api.enqueue([format_chunk(content="Half"), threading.Event()], [format_chunk(content="Cut")], (None, None))
    with server.send_chat("One", stream=True) as stream:
        next(iter(stream))
    wait_until(lambda: api.calls[0].disconnected)
    list(server.send_chat("Two", stream=True))
    with pytest.raises(openai.InternalServerError, match="The upstream"):
        server.send_chat("Three")
    assert list_recorded_turns(user) == [[("One", "Half", "cancelled")], [("Two", "Cut", "failed")]]


def test_ctrl_c_during_a_stream_ends_quietly(serve, api, user, capfd):
    server = serve()
    api.enqueue([format_chunk(content="Half"), threading.Event()])
    with server.send_chat("One", stream=True) as stream:
        next(iter(stream))
        server.process.send_signal(signal.SIGINT)
        server.process.wait(TIMEOUT_SECONDS)
    assert "Traceback" not in capfd.readouterr().err
    assert list_recorded_turns(user)[0][0][0] == "One"


def test_damaged_memory_is_counted_and_the_request_goes_through(serve, api, user):
    file = user.project.memory.file
    file.execute("PRAGMA user_version = 99")
    server = serve()
    assert server.send_chat(SYMPTOM).choices[0].message.content == "Done."
    assert server.get_metric("afterword_layer_errors_total", layer="memory") == 1
    assert server.get_metric("afterword_layer_errors_total", layer="record") >= 1


def test_only_a_program_with_the_token_is_authorized(serve, api, home):
    server = serve(AFTERWORD_TOKEN="")
    file = home / "serve-token"
    authorized = {"authorization": f"Bearer {file.read_text()}"}
    assert os.name == "nt" or file.stat().st_mode & 0o077 == 0

    def get_status(headers, path="/v1/chat/completions", method="POST", content='{"messages": []}'):
        return server.http.request(method, path, headers=headers, content=content).status_code

    assert get_status({}) == get_status({"x-api-key": ""}) == get_status({}, "/metrics", "GET") == 401
    for page in ({"origin": "https://a.example"}, {"origin": "null"}, {"sec-fetch-site": "cross-site"}):
        assert get_status(authorized | page) == get_status(page, method="OPTIONS") == 403
    assert get_status(authorized | {"host": "a.example"}, "/healthz", "GET") == 403
    assert get_status(authorized, content="{") == get_status(authorized, content="[]") == 400
    assert get_status(authorized, "/v1/files") == 404
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as connection:
        head = f"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nx-api-key: {file.read_text()}\r\n"
        connection.sendall(f"{head}Content-Length: 999999999\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert not api.calls
    api.enqueue("Done.", (200, {"data": []}))
    assert (
        get_status({}, "/healthz", "GET")
        == get_status(authorized)
        == get_status(authorized, "/v1/models", "GET", None)
        == 200
    )


def test_a_startup_error_names_its_cause(repo, api, configure):
    assert "Give --upstream" in run_afterword(repo.root, "serve", check=False).stderr
    port_in_use = run_afterword(repo.root, "serve", "--upstream", api.url, "--port", api.server_port, check=False)
    assert "Cannot listen on 127.0.0.1" in port_in_use.stderr
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    looped = run_afterword(repo.root, "serve", "--upstream", f"http://localhost:{port}/v1", "--port", port, check=False)
    assert "is this server itself" in looped.stderr


@pytest.mark.parametrize("interruption", ["none", "restart", "purge"])
@pytest.mark.parametrize(
    "history",
    [("Which one?", "Zanzibar."), (RULE, "A reworded reply."), ("A summary", "The merger with Quokkasoft is off.")],
    ids=["short pair", "long prompt", "long reply"],
)
def test_recording_stays_off_when_the_client_drops_old_messages(serve, api, user, history, interruption):
    server = serve()
    api.enqueue("Understood.", "The merger with Quokkasoft is off.", "Zanzibar.")
    messages = ["/record off", "Understood.", RULE, "The merger with Quokkasoft is off.", "Which one?"]
    for count in (1, 3, 5):
        server.send_chat(*messages[:count])
    if interruption == "restart":
        server.close()
        server = serve()
    elif interruption == "purge":
        user.run("memory purge", user.remember("An unrelated note to purge."), yes=True)
    server.send_chat(*history, "The layoffs start in May.")
    assert list_recorded_turns(user) == []

    server.send_chat(*history, "/record on")
    server.send_chat(*history, "/record on", "Done.", "Use cents.")
    assert list_recorded_turns(user)[0][-1] == ("Use cents.", "Done.", "done")


def test_an_auxiliary_request_about_an_unrecorded_conversation_is_not_recorded(serve, api, user):
    server = serve()
    server.send_chat("/record off", "Understood.", RULE)
    server.send_chat(f"Write a title for this chat.\nUSER: {RULE}")
    server.send_chat("Use cents.")
    assert list_recorded_turns(user) == [[("Use cents.", "Done.", "done")]]


def test_a_tool_loop_is_finished_after_a_restart(serve, api, user):
    server = serve()
    api.enqueue(build_tool_call_stream(("look", {})), "Down.")
    list(server.send_chat(SYMPTOM, stream=True))
    server.close()
    loop = [{"role": "assistant", "tool_calls": [{"id": "c0"}]}, {"role": "tool", "tool_call_id": "c0", "content": "."}]
    serve().chat.create(model="m", messages=build_messages(SYMPTOM) + loop)
    assert list_recorded_turns(user) == [[(SYMPTOM, "Down.", "done")]]
