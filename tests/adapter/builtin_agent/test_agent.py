"""The built-in agent behind the real proxy, with a scripted model."""

import threading
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from afterword import config
from afterword.errors import UserError
from afterword.project import ProjectRegistry
from afterword.text import block
from afterword_acp import agent_selection
from afterword_acp.builtin_agent import loop, model
from afterword_acp.builtin_agent.history import INPUT_SHARE
from afterword_acp.client import AcpClient
from afterword_acp.mcp.tools import TOOLS
from support.peers import TIMEOUT_SECONDS, run_afterword, wait_until
from support.repository import Repository
from support.services import DONE, KEY, HarnessIo, ModelApi, build_tool_call_stream, format_chunk
from support.user import User

RULE = "Finance insists that refunds round down to whole cents, never up."
SYMPTOM = "Should refunds round up or down to whole cents?"
START = ("pipeline_start", {"pipeline": "deploy", "branch": "main", "inputs": ["target=prod"]})


class ChatSession:
    """One conversation, through the client that `ask` and the bots use."""

    def __init__(self, projects, directory, guest, resume):
        self.updates, self.permission_requests, self.select_option = [], [], lambda: None
        agent = agent_selection.create_builtin_agent(projects, shared_only=guest)
        self.client = AcpClient(
            projects, agent, directory, self._handle_update, self._handle_permission_request, shared_only=guest
        )
        self.session = self.client.resume_session(resume) if resume else self.client.create_session()

    def send_prompt(self, text, *blocks):
        self.updates.clear()
        prompt = [{"type": "text", "text": text}, *blocks]
        return self.client.send_request("session/prompt", sessionId=self.session, prompt=prompt)["stopReason"]

    def get_chunks(self, kind="agent_message_chunk"):
        return [update["content"]["text"] for update in list(self.updates) if update["sessionUpdate"] == kind]

    def run_when(self, condition, action):
        threading.Thread(target=lambda: wait_until(condition) and action(), daemon=True).start()

    def cancel_turn(self):
        self.client.cancel_turn(self.session)

    def _handle_update(self, _, update):
        self.updates.append(update)

    def _handle_permission_request(self, params):
        self.permission_requests.append(params)
        return self.select_option()


@pytest.fixture
def api(repo, monkeypatch):
    repo.write("money.py", "def prorate(total, days):\n    return total * days // 30\n")
    repo.commit("Add prorate")
    monkeypatch.setattr(model, "RETRY_DELAYS_SECONDS", (0, 0))
    for name in ("HARNESS_API_KEY", "HARNESS_ACCOUNT_ID", "AFTERWORD_MODEL_KEY"):
        monkeypatch.delenv(name, raising=False)
    with ModelApi() as mock_api:
        yield mock_api


@pytest.fixture
def open_chat(api, repo, configure):
    with ExitStack() as stack:

        def create_chat(guest=False, resume=None, **values):
            configure(**{"model_url": api.url, "model": "m"} | values)
            projects = stack.enter_context(closing(ProjectRegistry(config.load_settings())))
            chat = ChatSession(projects, repo.root, guest, resume)
            stack.callback(chat.client.close)
            return chat

        yield create_chat


@pytest.fixture
def service(monkeypatch, api):
    monkeypatch.setenv("HARNESS_API_KEY", KEY)
    with HarnessIo() as mock_service:
        mock_service.settings = {"pipelines_url": mock_service.url, "pipelines_project": "acme/shop"}
        yield mock_service


def stub_tool(monkeypatch, name, run):
    monkeypatch.setitem(TOOLS, name, replace(TOOLS[name], run=run))


def test_ask_runs_a_tool_loop_and_the_next_process_recalls_it(api, repo, configure, monkeypatch):
    configure(model_url=f"{api.url}/v1/", model="m", agent=["builtin"])
    monkeypatch.setenv("AFTERWORD_MODEL_KEY", "model-key")
    where_call = ("code", {"question": "where", "target": "prorate"})
    api.enqueue(
        build_tool_call_stream(where_call, ("read_file", {"path": "money.py"}), ("git_log", {})), "It already floors."
    )

    process = run_afterword(repo.root, "ask", RULE)

    assert process.stdout.strip() == "It already floors."
    assert "· read file money.py" in process.stderr
    assert (api.calls[0].path, api.calls[0].headers["authorization"]) == ("/v1/chat/completions", "Bearer model-key")
    definition, read, log = api.results
    assert "money.py:1" in definition and "2\t    return total * days // 30" in read and "Add prorate" in log
    run_afterword(repo.root, "ask", SYMPTOM)
    assert RULE in api.messages[-1]["content"]


def test_without_a_model_it_answers_from_the_index(api, open_chat):
    chat = open_chat(model_url="")
    wait_until(lambda: chat.send_prompt("prorate total days") and "money.py:1" in chat.get_chunks()[0])
    assert "No model was used" in chat.get_chunks()[0]
    assert not api.calls


def test_text_and_thought_chunks_are_streamed(api, open_chat):
    chat, resume_stream = open_chat(), threading.Event()
    api.enqueue(
        [
            format_chunk(reasoning="Hm."),
            format_chunk(content="First"),
            resume_stream,
            format_chunk(content=" 然后"),
            format_chunk("stop"),
            DONE,
        ]
    )
    chat.run_when(chat.get_chunks, resume_stream.set)
    assert chat.send_prompt("Go") == "end_turn"
    assert (chat.get_chunks(), chat.get_chunks("agent_thought_chunk")) == (["First", " 然后"], ["Hm."])


def test_reasoning_content_is_resent_on_every_assistant_message(api, open_chat):
    chat = open_chat()
    api.enqueue(
        build_tool_call_stream(("git_status", {}), reasoning_content="Look first."),
        build_tool_call_stream(("git_status", {})),
        "Clean.",
    )
    chat.send_prompt("Is it clean?")
    chat.send_prompt("Sure?")
    assert [message["reasoning_content"] for message in api.messages if message["role"] == "assistant"] == [
        "Look first.",
        "",
        "",
    ]
    previous_body = api.calls[-2].body
    assert api.messages[: len(previous_body["messages"])] == previous_body["messages"]
    assert api.calls[-1].body["tools"] == previous_body["tools"]


@pytest.mark.parametrize(("name", "reasoning"), [("deepseek-flash", {"reasoning_content": ""}), ("llama", {})])
def test_a_resumed_conversation_has_its_earlier_turns(api, open_chat, name, reasoning):
    first = open_chat(model=name)
    api.enqueue("Noted.")
    first.send_prompt("Call me Ishmael")
    open_chat(resume=first.session, model=name).send_prompt("Hello")
    prompt, answer = {"role": "user", "content": "Call me Ishmael"}, {"role": "assistant", "content": "Noted."}
    assert api.messages[1:3] == [prompt, answer | reasoning]


def test_reads_run_concurrently_and_writes_serially(api, open_chat, monkeypatch):
    barrier, order = threading.Barrier(2), []
    stub_tool(monkeypatch, "recall", lambda *_: barrier.wait(TIMEOUT_SECONDS) * 0 or order.append("read") or "found")
    stub_tool(monkeypatch, "remember", lambda *_: order.append("write") or "saved")
    api.enqueue(build_tool_call_stream(*[(name, {}) for name in ("recall", "recall", "remember", "recall", "recall")]))
    open_chat().send_prompt("Go")
    assert order == ["read", "read", "write", "read", "read"]
    assert api.results == ["found", "found", "saved", "found", "found"]


def test_a_timeout_or_invalid_call_does_not_end_the_turn(api, open_chat, monkeypatch):
    release = threading.Event()
    stub_tool(monkeypatch, "recall", lambda *_: release.wait(TIMEOUT_SECONDS) and "late")
    monkeypatch.setattr(loop, "TOOL_TIMEOUT_SECONDS", 0.5)
    chat = open_chat()
    api.enqueue(build_tool_call_stream(("recall", {})), "Sorry.")
    assert chat.send_prompt("Go") == "end_turn"
    release.set()
    monkeypatch.setattr(loop, "TOOL_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    api.enqueue(build_tool_call_stream(("edit", {}), ("read_file", '{"path": '), ("read_file", {"path": 3})))
    assert chat.send_prompt("Again") == "end_turn"
    expected = ["timed out after 0.5 s", "There is no tool edit", "not a JSON object", "path must be text"]
    assert all(part in result for part, result in zip(expected, api.results, strict=True))


def test_the_loop_stops_at_the_step_limit(api, open_chat):
    api.enqueue(*[build_tool_call_stream(("git_status", {}))] * 5)
    assert open_chat(model_steps=3).send_prompt("Go") == "max_turn_requests"
    assert len(api.calls) == 3


def test_cancel_closes_the_model_stream_and_keeps_the_session_usable(api, open_chat):
    chat = open_chat()
    api.enqueue([format_chunk(content="Half"), threading.Event()])
    chat.run_when(chat.get_chunks, chat.cancel_turn)
    assert chat.send_prompt("Go") == "cancelled"
    wait_until(lambda: api.calls[0].disconnected)
    assert chat.send_prompt("Again") == "end_turn"
    assert [message["content"] for message in api.messages[1:]] == ["Go", "Half (Interrupted.)", "Again"]


def test_cancel_leaves_no_call_without_a_result(api, open_chat, monkeypatch):
    chat, release = open_chat(), threading.Event()
    stub_tool(monkeypatch, "recall", lambda *_: chat.cancel_turn() or (release.wait(TIMEOUT_SECONDS) and "late"))
    api.enqueue(build_tool_call_stream(("recall", {}), ("remember", {"notes": [{"text": RULE}]})))
    assert chat.send_prompt("Go") == "cancelled"
    release.set()
    chat.send_prompt("Again")
    assert [message["role"] for message in api.messages] == [
        "system",
        "user",
        "assistant",
        "tool",
        "tool",
        "assistant",
        "user",
    ]
    chat.send_prompt("/memory list")
    assert "no such notes" in chat.get_chunks()[0]


@pytest.mark.parametrize(
    ("steps", "error_pattern"),
    [
        ([(401, {"error": {"message": "Bad key"}})], "401: Bad key. Check AFTERWORD_MODEL_KEY"),
        ([(400, {"error": {"message": "Context size exceeded"}})], "Set `model_context`"),
        ([(503, {"error": "Loading"})] * 3, "503: Loading"),
        ([(200, {"error": "Unexpected endpoint"})], "200: Unexpected endpoint. The response is not an event stream"),
        ([[format_chunk(content="Ha")]], "incomplete answer: the stream ended"),
        (
            [[format_chunk(content="Ha"), format_chunk("insufficient_system_resource"), DONE]],
            "incomplete answer: insufficient",
        ),
        ([[format_chunk(content="Ha"), format_chunk("aborted"), DONE]], "incomplete answer: aborted"),
        ([[format_chunk(reasoning_content="Hm."), format_chunk("stop"), DONE]], "without an answer"),
        ([['data: {"error": {"message": "Out of memory"}}\n\n']], "Out of memory"),
        ([(None, None)], "failed"),
    ],
)
def test_a_failing_model_names_the_cause_and_the_next_prompt_works(api, open_chat, steps, error_pattern):
    chat = open_chat()
    api.enqueue(*steps)
    with pytest.raises(UserError, match=error_pattern):
        chat.send_prompt("Go")
    api.enqueue((429, {}), "Here.")
    assert (chat.send_prompt("Again"), "".join(chat.get_chunks())) == ("end_turn", "Here.")


@pytest.mark.parametrize(("finish", "stop"), [("stop", "end_turn"), ("length", "max_tokens")])
def test_an_empty_answer_is_never_sent_back(api, open_chat, finish, stop):
    chat = open_chat()
    api.enqueue(build_tool_call_stream(("git_status", {}), content="It is clean."), [format_chunk(finish), DONE])
    assert chat.send_prompt("Go") == stop
    chat.send_prompt("Again")
    assert all(message["content"] for message in api.messages)


def test_the_block_is_dropped_if_the_context_window_is_too_small(api, open_chat, user):
    user.remember(RULE + " The auditors have asked for that every year." * 10)
    chat = open_chat()
    chat.send_prompt(SYMPTOM)
    assert RULE in api.messages[-1]["content"]
    used = next(update["used"] for update in chat.updates if update["sessionUpdate"] == "usage_update")
    assert open_chat(model_context=int((used - 100) / INPUT_SHARE)).send_prompt(SYMPTOM) == "end_turn"
    assert api.messages[-1]["content"] == SYMPTOM


def test_a_memory_is_injected_again_after_compaction(api, open_chat, user):
    user.remember(RULE)
    chat = open_chat(model_context=8000)
    chat.send_prompt(SYMPTOM)
    assert RULE in api.messages[-1]["content"]
    api.enqueue(*["word " * 1000] * 3)
    while any(block.OPEN_TAG in message["content"] for message in api.messages[1:]):
        chat.send_prompt("More")
    chat.send_prompt(SYMPTOM)
    assert RULE in api.messages[-1]["content"]
    with pytest.raises(UserError, match=r"The prompt is about .* tokens"):
        chat.send_prompt("word " * 10_000)
    assert chat.send_prompt("Less") == "end_turn"


def test_attachments_reach_the_model(api, open_chat, repo):
    uri = (repo.root / "money.py").as_uri()
    link = {"type": "resource_link", "name": "money.py", "uri": f"{uri}#L1:2"}
    open_chat().send_prompt("Look", link, {"type": "resource", "resource": {"uri": uri, "text": "unsaved = 1"}})
    assert "Attached: money.py, lines 1 to 2" in api.messages[-1]["content"]
    assert "unsaved = 1" in api.messages[-1]["content"]


def test_a_guest_sees_only_what_is_shared_and_writes_nothing(api, open_chat, user):
    owner_conversation = user.run_conversation(
        ("Refunds round down to whole cents because of the Zanzibar audit.", "Agreed.")
    )
    private = user.remember("Refunds in whole cents are my Quokka project.")
    user.run("memory share", user.remember(RULE))
    reads = [("recall", {"text": SYMPTOM}), ("list", {}), ("read", {"ref": private}), ("summarize", {})]
    api.enqueue(build_tool_call_stream(*reads, ("remember", {"notes": [{"text": "Guests rule."}]})))

    open_chat(guest=True, resume=owner_conversation.session_id).send_prompt(SYMPTOM)

    request_body = api.calls[-1].raw.decode()
    assert RULE in api.results[1] and "Zanzibar" not in request_body and "Quokka" not in request_body
    assert not api.tools & {"remember", "update", "forget"}
    assert "Guests rule" not in user.run("memory list").text
    assert len(user.project.memory.episodes.get_session_turns(owner_conversation.session_id)) == 1


def test_notes_are_attributed_to_the_agent_and_require_recording(api, open_chat, user):
    chat = open_chat()
    api.enqueue(build_tool_call_stream(("remember", {"notes": [{"text": RULE}]})))
    chat.send_prompt("Go")
    assert "by an agent" in user.run("memory list").text
    chat.send_prompt("/record off")
    chat.send_prompt("Go")
    assert "remember" not in api.tools


def test_only_available_tools_are_offered(api, open_chat, service, repo, monkeypatch):
    open_chat(**service.settings).send_prompt("Go")
    assert {"pipeline_runs", "pipeline_status", "pipeline_start", "git_blame"} <= api.tools
    monkeypatch.setenv("HARNESS_API_KEY", "pat.acct1.revoked.key")
    (repo.root / ".git").rename(repo.root.parent / "moved")
    open_chat(**service.settings).send_prompt("Go")
    assert api.tools == {*TOOLS, "read_file", "list_files"}


@pytest.mark.parametrize("guest", [False, True])
def test_a_pipeline_start_requests_permission_once(api, open_chat, service, guest):
    chat = open_chat(guest=guest, **service.settings)
    chat.select_option = lambda: "allow"
    api.enqueue(build_tool_call_stream(START), build_tool_call_stream(START))
    chat.send_prompt("Deploy")
    (request,) = chat.permission_requests
    assert request["toolCall"]["title"] == "Start pipeline deploy in acme/shop with branch main, target=prod"
    assert [option["kind"] for option in request["options"]] == ["allow_once", "reject_once"]
    assert len(service.starts) == 1 and "run-new" in api.results[0]


@pytest.mark.parametrize("answer", ["reject", None, "allow too late"])
def test_nothing_starts_without_approval(api, open_chat, service, answer):
    chat, turn_ended = open_chat(**service.settings), threading.Event()
    is_late = answer == "allow too late"
    chat.select_option = lambda: (
        (chat.cancel_turn() or (turn_ended.wait(TIMEOUT_SECONDS) and "allow")) if is_late else answer
    )
    api.enqueue(build_tool_call_stream((START[0], START[1] | {"yes": True})), build_tool_call_stream(START))
    assert chat.send_prompt("Deploy") == ("cancelled" if is_late else "end_turn")
    turn_ended.set()
    chat.send_prompt("Well?")
    assert len(chat.permission_requests) == 1 and not service.starts


@pytest.mark.parametrize("is_nested", [False, True])
def test_purged_text_is_not_sent_to_the_model_again(api, open_chat, user, repo, is_nested):
    if is_nested:
        user = User(Repository(repo.root / "site").write("app.py", "TOTAL = 1\n").parent)
    ref, chat = user.remember(RULE), open_chat()
    api.enqueue(f"Down. {RULE}")
    chat.send_prompt(f"{SYMPTOM} See site/app.py." if is_nested else SYMPTOM)
    assert RULE in api.calls[-1].raw.decode()
    user.run("memory purge", ref, yes=True)
    chat.send_prompt("Thanks.")
    request_body = api.calls[-1].raw.decode()
    assert RULE not in request_body and "Down. [purged]" in request_body
