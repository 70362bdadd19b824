"""Recall, recording and slash commands, through the proxy."""

import asyncio
import json
from contextlib import closing

import psutil
import pytest

from support.peers import AFTERWORD, IS_LONG_RUN, ScriptedAgent, wait_until
from support.user import User, hold_write_lock

RULE = "Invoices must always be numbered without gaps, separately for each country."
QUESTION = "How are invoices numbered for each country?"


@pytest.fixture
def editor(repo, agent, open_editor):
    repo.write("pay.py", "def charge_card(amount): ...\n\ndef checkout():\n    charge_card(1)\n")
    return open_editor(repo.root, agent.command)


def test_slash_commands_are_answered_without_the_agent(editor, agent):
    session = editor.new_session()
    editor.prompt(session, "/index")
    assert "pay.py:4 in checkout" in editor.prompt(session, "/callers charge_card")
    text = """Don't pass "--force" to C:\\tools\\push, it's -1"""
    assert "Remembered note:" in editor.prompt(session, f'/remember --pin {text} --reason "it lost work"')
    (note,) = editor.request("_afterword/run", operation="memory list", sessionId=session)["data"]
    assert (note["text"], note["reason"], note["pinned"]) == (text, "it lost work", True)
    assert "Forgot" in editor.prompt(session, f"/memory forget {note['ref']}")
    assert "charge_crad: not found. Did you mean charge_card" in editor.prompt(session, "/where charge_crad")
    assert "usage: /where" in editor.prompt(session, "/where")
    assert "conflicts" in editor.prompt(session, "/memory")
    assert not agent.get_messages("session/prompt")


def test_a_slow_slash_command_can_be_cancelled_and_still_reports_its_result(editor, repo):
    session = editor.new_session()
    editor.prompt(session, "/remember Totals are in cents.")
    with hold_write_lock(User(repo.root).project.memory.file.path):
        answer = editor.start_prompt(session, f"/remember {RULE}")
        editor.send(method="session/cancel", params={"sessionId": session})
        assert (response := answer())["result"] == {"stopReason": "cancelled"}
    wait_until(lambda: len(editor.get_updates(session, "agent_message_chunk")) == 2)
    editor.close()
    assert [each for each in editor.messages if each.get("id") == response["id"]] == [response]


def test_the_agents_own_commands_take_precedence_and_get_no_block(editor, agent):
    session = editor.new_session()
    editor.prompt(session, f"/remember --pin {RULE}")
    agent_commands = [{"name": "undo", "description": "The agent's"}]
    agent.send_update(session, sessionUpdate="available_commands_update", availableCommands=agent_commands)
    wait_until(lambda: len(editor.get_updates(session, "available_commands_update")) == 2)
    available = editor.get_updates(session, "available_commands_update")[-1]["availableCommands"]
    assert [each for each in available if each["name"] == "undo"] == agent_commands
    assert {"remember", "why", "reflect"} <= {each["name"] for each in available}
    editor.prompt(session, "/undo")
    assert agent.prompt == "/undo"
    assert "no edits to undo" in editor.prompt(session, "/afterword undo")


def test_remember_that_is_confirmed_only_once_it_is_on_disk(editor, agent, repo):
    session = editor.new_session()
    agent.handlers["session/prompt"] = lambda _: None
    editor.start_prompt(session, "Remember that charge_card takes cents.")
    wait_until(lambda: any("Remembered as note:" in line for line in editor.get_notices(session)))
    editor.process.kill()
    assert [note["text"] for note in User(repo.root).run("memory list").data] == ["charge_card takes cents."]


def test_a_kept_decision_is_shown_with_its_ref_and_rejected_in_one_step(editor, repo):
    editor.prompt(session := editor.new_session(), "dont use mocks btw")
    (kept,) = editor.get_updates(session, "tool_call")[-1]["_meta"]["afterword"]["kept"]
    command = f"/memory forget {kept['ref']}"
    assert kept["text"] == "dont use mocks btw" and command in editor.get_notices(session)[-1]
    editor.prompt(session, command)
    assert User(repo.root).run("memory decisions", kind="decision").data == []


def test_an_item_is_injected_once_and_again_after_compaction(editor, agent):
    editor.prompt(editor.new_session(), RULE)
    session, was_injected = editor.new_session(), []
    for used in (9000, 9500, 2000, 2500):
        agent.send_update(session, sessionUpdate="usage_update", used=used, size=10_000)
        wait_until(
            lambda used=used: [each["used"] for each in editor.get_updates(session, "usage_update")][-1:] == [used]
        )
        editor.prompt(session, QUESTION)
        was_injected.append("without gaps" in agent.injected)
    assert was_injected == [True, False, True, False]
    assert "given earlier in this conversation" in editor.prompt(session, "/why")


def test_an_agent_that_echoes_its_prompt_adds_nothing_to_memory(editor, agent, repo):
    def echo_prompt(request):
        agent.answer = agent.prompt
        return agent.send_answer(request)

    editor.prompt(editor.new_session(), f"/remember {RULE}")
    agent.handlers["session/prompt"] = echo_prompt
    for _ in range(20):
        editor.prompt(editor.new_session(), QUESTION)
    assert RULE in agent.injected
    memory = User(repo.root).project.memory
    assert set(memory.file.fetch_column("SELECT answered FROM turns")) == {QUESTION}
    assert len(memory.notes.list_notes()) == 1


def test_recording_can_be_off_for_a_conversation_a_repository_or_a_process(editor, agent, repo, open_editor):
    private, other = editor.new_session(), editor.new_session()
    assert "off for this conversation" in editor.prompt(private, "/record off")
    editor.prompt(private, "Remember that the acquisition closes in May.")
    assert any("no note was saved" in line for line in editor.get_notices(private))
    editor.prompt(other, "kept")
    editor.prompt(other, "/record off --repository")
    editor.prompt(other, "dropped")
    editor.prompt(other, "/record on --repository")
    editor.close()
    unrecorded = open_editor(repo.root, agent.command, env={"AFTERWORD_RECORD": "0"})
    unrecorded.prompt(unrecorded.new_session(), "dropped too")
    memory = User(repo.root).project.memory
    assert memory.file.fetch_column("SELECT asked FROM turns") == ["kept"]
    assert not memory.notes.list_notes()


def test_no_secret_reaches_a_file_or_the_next_prompt(editor, agent, repo, home):
    secrets = ["ghp_" + "a1B2" * 9, "sk-" + "9f8e7d6c" * 4, "hunter2hunter2", "AKIA" + "Q7" * 8, "xoxb-" + "12ab" * 6]
    repo.write("deploy.py", f"def deploy_service(token='{secrets[3]}'): ...\n")
    repo.commit(f"Deploy the service with {secrets[4]} because the older deploy token was revoked last week")

    def leak_secret(request):
        output = [{"type": "content", "content": {"type": "text", "text": secrets[1]}}]
        agent.send_update(
            request["params"]["sessionId"], sessionUpdate="tool_call", toolCallId="t", title=secrets[1], content=output
        )
        return agent.send_answer(request)

    agent.handlers["session/prompt"], agent.answer = leak_secret, f"Deploy to postgres://app:{secrets[2]}@db/shop"
    editor.prompt(editor.new_session(), f"Remember that deploy_service uses the token {secrets[0]} to deploy.")
    editor.prompt(editor.new_session(), "Which token does deploy_service use to deploy?")
    assert "[redacted]" in agent.injected
    files = [file for file in home.rglob("*") if file.is_file() and file.name != "config.toml"]
    stored = b"".join(file.read_bytes() for file in files).lower() + (editor.log + agent.injected).lower().encode()
    assert [secret for secret in secrets if secret.lower().encode() in stored] == []
    assert [path for path in home.rglob("*.db*") if path.stat().st_mode & 0o077] == []
    assert home.stat().st_mode & 0o077 == 0
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_reflect_sends_a_wider_recall_and_distilling_is_opt_in_and_capped(editor, agent, repo, configure, open_editor):
    editor.prompt(editor.new_session(), RULE)
    session = editor.new_session()
    editor.prompt(session, "/reflect what about invoices?")
    assert RULE in agent.injected and "Cite the [ref]" in agent.prompt
    assert "Set `distill_per_day`" in editor.prompt(session, "/distill")
    assert len(agent.get_messages("session/prompt")) == 2
    editor.close()
    configure(distill_per_day=1)
    editor = open_editor(repo.root, agent.command)
    session = editor.new_session()
    editor.prompt(session, "/distill")
    assert RULE in agent.injected and "what about invoices" not in agent.injected
    assert "allowance of 1 conversations is used up" in editor.prompt(session, "/distill")


def test_a_deleted_conversation_is_no_longer_recalled(editor, agent):
    agent.handlers["session/delete"] = lambda _: {}
    editor.prompt(session := editor.new_session(), RULE)
    editor.request("session/delete", sessionId=session)
    editor.prompt(editor.new_session(), QUESTION)
    assert agent.prompt == QUESTION


@pytest.mark.timeout(3600)
def test_many_turns_do_not_grow_memory_handles_or_the_wal(editor, agent, home):
    turns, process = 10_000 if IS_LONG_RUN else 150, psutil.Process(editor.process.pid)
    session, sizes = editor.new_session(), []
    for number in range(turns):
        editor.request(
            "session/prompt", sessionId=session, prompt=[{"type": "text", "text": f"{QUESTION} Case {number}."}]
        )
        if number in (turns // 3, turns - 1):
            sizes.append((process.memory_info().rss, len(process.open_files()), process.num_threads()))
    (memory, files, threads), (later_memory, later_files, later_threads) = sizes
    assert later_memory < memory + 40e6 and later_files < files + 25 and later_threads < threads + 6
    assert max(log.stat().st_size for log in home.rglob("*-wal")) < 16e6


def test_our_tools_failing_to_load_does_not_fail_the_conversation(editor, agent):
    def refuse_servers(request):
        if not request["params"]["mcpServers"]:
            return {"sessionId": "s"}
        return agent.send(id=request["id"], error={"code": -32603, "message": "MCP server failed to start"})

    agent.handlers["session/new"] = refuse_servers
    assert editor.new_session() == "s"
    assert "could not load the memory tools" in wait_until(lambda: editor.get_notices("s"))[0]


def test_notices_are_used_if_the_editor_supports_them(repo, open_editor):
    editor = open_editor(repo.root, ScriptedAgent().command, capabilities={"session": {"notices": {}}})
    session = editor.new_session()
    editor.prompt(session, "Remember that totals are in cents.")
    assert editor.get_updates(session, "notice")[0]["title"].startswith("Remembered as note:")


def test_the_acp_sdk_accepts_all_that_we_send(repo, configure, home):
    import acp
    from acp.schema import TextContentBlock

    repo.write("pay.py", "def charge_card(amount): ...\n")
    updates = []

    class Client:
        async def session_update(self, session_id, update, **_):
            updates.append(update)

    async def run_conversation():
        command = [*AFTERWORD, "acp", "--", "builtin"]
        async with acp.spawn_agent_process(Client(), *command, env={"AFTERWORD_HOME": str(home)}) as (proxy, _):
            await proxy.initialize(protocol_version=1)
            session = (await proxy.new_session(cwd=str(repo.root), mcp_servers=[])).session_id
            for text in ("/index", "Where is charge_card defined?"):
                await proxy.prompt(session_id=session, prompt=[TextContentBlock(type="text", text=text)])
            await proxy.load_session(cwd=str(repo.root), session_id=session, mcp_servers=[])
            return await proxy.list_sessions(cwd=str(repo.root))

    assert [session.title for session in asyncio.run(run_conversation()).sessions] == ["Where is charge_card defined?"]
    kinds = {
        "available_commands_update",
        "session_info_update",
        "tool_call",
        "agent_message_chunk",
        "user_message_chunk",
    }
    assert {update.session_update for update in updates} == kinds
    assert "No model was used" in json.dumps([update.model_dump() for update in updates])


@pytest.mark.parametrize("agent_behavior", ["queue", "work in", "refuse"])
def test_a_prompt_sent_during_a_turn_is_recorded_unless_refused(editor, agent, repo, agent_behavior):
    agent.handlers["session/prompt"] = lambda _: None
    session = editor.new_session()
    responses = [editor.start_prompt(session, text) for text in ("Number the invoices.", RULE)]
    wait_until(lambda: len(agent.get_messages("session/prompt")) == 2)
    first, second = agent.get_messages("session/prompt")

    def answer(request, text):
        agent.answer = text
        agent.send(id=request["id"], result=agent.send_answer(request))

    if agent_behavior == "refuse":
        agent.send(id=second["id"], error={"code": -32600, "message": "A turn is running."})
    elif agent_behavior == "work in":
        agent.send(id=second["id"], result={"stopReason": "end_turn"})
    answer(first, "Numbered.")
    if agent_behavior == "queue":
        answer(second, "No gaps now.")
    assert ["error" in response() for response in responses] == [False, agent_behavior == "refuse"]
    turns = [(turn.asked, turn.answered) for turn in User(repo.root).project.memory.episodes.get_session_turns(session)]
    later = {"queue": [(RULE, "No gaps now.")], "work in": [(RULE, "")], "refuse": []}[agent_behavior]
    assert turns == [("Number the invoices.", "Numbered."), *later]


def test_a_mention_keeps_its_position_in_a_rule_or_a_command(editor, repo):
    session = editor.new_session()
    pay = {"type": "resource_link", "name": "pay.py", "uri": (repo.root / "pay.py").as_uri()}
    editor.prompt(session, "Remember that we never import ", pay, {"type": "text", "text": " from views."})
    editor.prompt(session, "Remember that totals are in cents. ", pay)
    editor.prompt(session, "记住：不要在", pay, {"type": "text", "text": "里写日志"})
    listed = editor.request("_afterword/run", operation="memory list", sessionId=session)["data"]
    rules = {"we never import pay.py from views.", "totals are in cents.", "不要在pay.py里写日志"}
    assert {note["text"] for note in listed} == rules
    assert "in checkout" in editor.prompt(session, "/callers charge_card ", pay)
    assert "we never import pay.py" in editor.prompt(session, "/decisions ", pay)
    assert "no edits to undo" in editor.prompt(session, "/undo ", pay)


def test_an_open_editor_follows_a_link_to_another_memory(editor, repo):
    session = editor.new_session()
    editor.prompt(session, "/remember Totals are in cents.")
    User(repo.root).run("memory link", "0123456789abcdef")
    editor.prompt(session, "/remember Dates are in UTC.")
    editor.prompt(session, RULE)
    linked = User(repo.root)
    assert {note["text"] for note in linked.run("memory list").data} == {"Totals are in cents.", "Dates are in UTC."}
    assert [turn.asked for turn in linked.project.memory.episodes.get_session_turns(session)] == [RULE]


@pytest.mark.parametrize("method", ["session/resume", "session/new"])
def test_a_restarted_proxy_injects_an_item_again_only_in_a_new_session(repo, open_editor, method):
    with closing(ScriptedAgent(sessionCapabilities={"resume": {}})) as agent:
        agent.handlers["session/new"] = lambda _: {"sessionId": "reused"}
        editor = open_editor(repo.root, agent.command)
        editor.prompt(editor.new_session(), f"/remember {RULE}")
        editor.prompt("reused", QUESTION)
        assert RULE in agent.injected
        editor.process.kill()
        editor = open_editor(repo.root, agent.command)
        editor.request(method, sessionId="reused", cwd=str(repo.root), mcpServers=[])
        editor.prompt("reused", QUESTION)
        assert (RULE in agent.injected) == (method == "session/new")
