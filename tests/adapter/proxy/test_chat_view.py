"""Transcripts and drafts, for an editor that renders its own history."""

import pytest

from afterword.storage import transcript_store
from afterword.storage.transcript_store import TranscriptStore
from afterword_acp.proxy.turn_details import MAX_TURN_LENGTH, TurnDetails
from support.peers import run_afterword, wait_until
from support.repository import Repository
from support.stored_text import find_files_containing
from support.user import User

CAPABILITIES = {"session": {"notices": {}}, "_meta": {"afterword": {"transcripts": True}}}
SECRET = "sk-" + "9f3a7c1e" * 4
DRAFTS = [{"text": f"Deploy the zeppelin with {SECRET}", "attachments": [{"base64": "Qm9vMTIz" * 9}]}]


def make_text(text):
    return {"type": "text", "text": text}


@pytest.fixture
def editor(repo, agent, open_editor):
    """The agent edits a file, reports `walrus` as the tool's output, and answers with a secret in two chunks."""

    def edit_and_answer(request):
        session, file = request["params"]["sessionId"], repo.root / "cart.py"
        diff = {"type": "diff", "path": str(file), "oldText": file.read_text(), "newText": file.read_text() + "#\n"}
        agent.send_update(session, sessionUpdate="tool_call", toolCallId="1", title="Edit", kind="edit")
        file.write_text(diff["newText"])
        content = [{"type": "content", "content": make_text("walrus")}, diff]
        agent.send_update(
            session, sessionUpdate="tool_call_update", toolCallId="1", status="completed", content=content
        )
        for text in (f"Use {SECRET[:9]}", SECRET[9:]):
            agent.send_update(session, sessionUpdate="agent_message_chunk", content=make_text(text))
        return {"stopReason": "end_turn"}

    repo.write("cart.py", "TOTAL = 1\n")
    agent.handlers["session/prompt"] = edit_and_answer
    return open_editor(repo.root, agent.command, capabilities=CAPABILITIES)


def send_request(editor, name, **params):
    return editor.request(f"_afterword/{name}", cwd=str(editor.directory), **params)


def test_another_process_and_agent_load_the_redacted_transcript(editor, open_editor, repo, home):
    session, attachments = editor.new_session(), [{"label": "cart.py:1", "uri": "file:///cart.py#L1:1"}]
    meta = {"afterword": {"attachments": attachments}}
    editor.request("session/prompt", sessionId=session, prompt=[make_text("Add a comment")], _meta=meta)
    editor.close()

    other = open_editor(repo.root, ["builtin"])
    assert [each["session"] for each in send_request(other, "conversations")["conversations"]] == [session]
    (turn,) = send_request(other, "transcript", sessionId=session)["turns"]
    assert (turn["prompt"], turn["attachments"], turn["undoNumber"]) == ("Add a comment", attachments, 1)
    call, answer = turn["updates"][-2:]
    assert (call["title"], call["status"], call["content"][0]["content"]["text"]) == ("Edit", "completed", "walrus")
    assert (call["content"][1]["oldText"], call["content"][1]["newText"]) == ("TOTAL = 1\n", "TOTAL = 1\n#\n")
    assert (answer["content"]["text"], turn["stopReason"]) == ("Use [redacted]", "end_turn")
    assert not find_files_containing(home, SECRET[9:])


def test_no_details_are_stored_for_an_editor_without_the_capability(editor, open_editor, agent, repo, home):
    editor.close()
    plain = open_editor(repo.root, agent.command)
    plain.prompt(session := plain.new_session(), "Add a comment")
    (turn,) = send_request(plain, "transcript", sessionId=session)["turns"]
    assert (turn["updates"][0]["title"], turn["outcome"], turn["undoNumber"]) == ("Changed `cart.py`", "done", 1)
    assert not find_files_containing(home, "walrus")


def test_nothing_is_stored_while_recording_is_off(editor, home):
    session = editor.new_session()
    assert send_request(editor, "save_drafts", sessionId=session, key="k", drafts=[{"text": "early"}])["saved"]
    editor.prompt(session, "/record off")
    editor.prompt(session, "Add a comment")
    assert not send_request(editor, "save_drafts", sessionId=session, key="k", drafts=DRAFTS)["saved"]
    assert send_request(editor, "load_drafts", key="k") == {"drafts": None}
    assert send_request(editor, "transcript", sessionId=session)["turns"] == []
    assert not find_files_containing(home, "walrus") + find_files_containing(home, "zeppelin")


def test_a_purge_deletes_details_blanks_drafts_and_covers_a_running_turn(editor, agent, repo, home):
    session = editor.new_session()
    editor.prompt(session, "Remember that cart totals are always rounded by the narwhal method.")
    (kept,) = next(each for each in editor.get_updates(session, "notice") if "_meta" in each)["_meta"]["afterword"][
        "kept"
    ]
    quotation = {"text": "You said cart totals are always rounded by the narwhal method. Explain."}
    send_request(editor, "save_drafts", key="k", drafts=[*DRAFTS, quotation])
    agent.handlers["session/prompt"] = lambda request: None
    wait_for_response = editor.start_prompt(editor.new_session(), "How are cart totals rounded?")
    wait_until(lambda: len(agent.get_messages("session/prompt")) == 2)
    assert "narwhal" in agent.injected

    run_afterword(repo.root, "memory", "purge", kept["ref"], "--yes")
    agent.send(id=agent.get_messages("session/prompt")[-1]["id"], result={"stopReason": "end_turn"})
    wait_for_response()
    assert not [file for text in ("narwhal", "walrus") for file in find_files_containing(home, text)]
    assert send_request(editor, "load_drafts", key="k")["drafts"] == [
        DRAFTS[0] | {"text": "Deploy the zeppelin with [redacted]"},
        {"text": "You said [purged]. Explain."},
    ]
    assert send_request(editor, "transcript", sessionId=session)["turns"][0]["outcome"] == "done"


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_purge_covers_another_workspace_that_recalled_the_note(editor, agent, repo, home, tmp_path, is_nested):
    site = Repository((repo.root if is_nested else tmp_path) / "site")
    link = {"type": "resource_link", "uri": site.write("app.py", "def render(): ...\n").as_uri(), "name": "app.py"}
    ref = User(site.root).remember("Pages in `render` are escaped by the narwhal method.")
    editor.prompt(editor.new_session(), "How are pages escaped in render?", link)
    assert "narwhal" in agent.injected
    editor.close()
    run_afterword(site.root, "memory", "purge", ref, "--yes")
    assert not find_files_containing(home, "narwhal")


def test_the_oldest_entries_are_deleted_at_each_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(transcript_store, "MAX_SESSION_BYTES", 250)
    monkeypatch.setattr(transcript_store, "MAX_TOTAL_BYTES", 350)
    store = TranscriptStore(tmp_path)
    for session, name in ("a1", "b1", "b2", "b3"):
        assert store.save_entry(session, name, "x" * 98, ["repository"], 0)
    assert [sorted(store.load_entries(session)) for session in "ab"] == [["1"], ["2", "3"]]
    assert store.save_entry("c", "1", "x" * 98, ["repository"], 0)
    assert not store.save_entry("c", "2", "x" * 300, ["repository"], 0)
    assert [sorted(store.load_entries(session)) for session in "abc"] == [[], ["2", "3"], ["1"]]


def test_drafts_outlast_the_total_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(transcript_store, "MAX_TOTAL_BYTES", 250)
    store = TranscriptStore(tmp_path)
    for session, name in (("window", transcript_store.DRAFTS), "a1", "a2", "a3"):
        store.save_entry(session, name, "x" * 98, ["repository"], 0)
    assert [sorted(store.load_entries(session)) for session in ("window", "a")] == [["drafts"], ["2", "3"]]


def test_history_omits_a_deleted_conversation_but_not_a_forgotten_one(editor, agent, repo, home, user):
    def list_sessions():
        return [each["session"] for each in send_request(editor, "conversations")["conversations"]]

    agent.handlers["session/delete"] = lambda _: {}
    editor.prompt(session := editor.new_session(), "Add a comment")
    user.run("memory forget", ref := user.run("memory chats").data[0]["ref"])
    assert list_sessions() == [session]
    editor.request("session/delete", sessionId=session)
    assert list_sessions() == []
    user.run("memory undo", ref)
    assert list_sessions() == [session]
    assert "walrus" not in str(send_request(editor, "transcript", sessionId=session))


def test_a_command_uses_the_repository_of_the_open_file(editor, repo, tmp_path):
    site, session = Repository(tmp_path / "site"), editor.new_session()
    meta = {"afterword": {"editorFile": site.write("app.py", "def render(): ...\n").as_uri()}}
    for text in (
        "/remember Escape names in `render`.",
        "/remember Totals are in cents. --file cart.py",
        "/where render",
    ):
        editor.request("session/prompt", sessionId=session, prompt=[make_text(text)], _meta=meta)
    assert "app.py:1" in editor.get_updates(session, "agent_message_chunk")[-1]["content"]["text"]
    notes = [[note["text"] for note in User(each.root).run("memory list").data] for each in (repo, site)]
    assert notes == [["Totals are in cents."], ["Escape names in `render`."]]


def test_a_decision_on_another_repositorys_file_is_kept_and_rejected_there(editor, open_editor, repo, agent, tmp_path):
    site, session = Repository(tmp_path / "site"), editor.new_session()
    link = {"type": "resource_link", "uri": site.write("app.py", "def render(): ...\n").as_uri(), "name": "app.py"}
    agent.handlers["session/prompt"] = agent.send_answer
    editor.prompt(session, "Always sort items by name, because users scan the list.", link)
    (kept,) = editor.get_updates(session, "notice")[-1]["_meta"]["afterword"]["kept"]
    assert [len(User(each.root).run("memory decisions").data) for each in (repo, site)] == [0, 1]
    editor.close()

    reloaded = open_editor(repo.root, ["builtin"])
    send_request(reloaded, "transcript", sessionId=session)
    send_request(reloaded, "run", operation="memory forget", arguments={"ref": kept["ref"]})
    assert User(site.root).run("memory decisions").data == []


def test_a_long_file_keeps_its_changed_lines_and_an_oversized_diff_is_dropped():
    details, lines = TurnDetails([]), [f"line {number}\n" for number in range(20_000)]
    for call_id, new_line in enumerate(["changed\n", "x" * MAX_TURN_LENGTH]):
        diff = {"type": "diff", "oldText": "".join(lines), "newText": "".join([*lines[:50], new_line, *lines[51:]])}
        details.add_update({"sessionUpdate": "tool_call", "toolCallId": call_id, "content": [diff]})
    (short,), (dropped,) = (update["content"] for update in details.serialize({})["updates"])
    assert short["newText"] == "".join([*lines[30:50], "changed\n", *lines[51:71]])
    assert "size limit" in dropped["content"]["text"]


def test_without_a_model_an_attached_file_does_not_displace_the_exact_answer(repo, open_editor):
    repo.write("cart.py", "def total(cart):\n    return sum(cart)\n")
    repo.write("open.py", "def unrelated():\n    pass\n")
    editor = open_editor(repo.root, ["builtin"])
    link = {"type": "resource_link", "uri": (repo.root / "open.py").as_uri(), "name": "open.py"}
    prompt = [link, make_text("Where is total defined?")]
    editor.request("session/prompt", sessionId=(session := editor.new_session()), prompt=prompt)
    answer = editor.get_updates(session, "agent_message_chunk")[-1]["content"]["text"]
    assert answer.startswith("```\nFrom the index:") and "cart.py:1" in answer.partition("\n\n")[0]


def test_a_session_that_continues_an_unrecorded_one_is_not_recorded(editor, repo, home):
    editor.prompt(earlier := editor.new_session(), "/record off")
    meta = {"afterword": {"continues": earlier}}
    session = editor.request("session/new", cwd=str(repo.root), mcpServers=[], _meta=meta)["sessionId"]
    editor.prompt(session, "Launch the zeppelin")
    assert "Recording is still off" in editor.get_notices(session)[0]
    assert not find_files_containing(home, "zeppelin")
