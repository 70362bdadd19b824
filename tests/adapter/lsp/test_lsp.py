"""The language server, over the socket of `afterword acp --lsp`."""

import json
import socket
import subprocess

import pytest

from afterword.workspace.files import MAX_FILE_BYTES
from afterword_acp.lsp.documents import DocumentTracker
from afterword_acp.setup.editors import get_executable_path
from support.peers import wait_until
from support.repository import Repository
from support.user import User


class LspChannel:
    """The editor's end of `afterword acp --lsp`."""

    def __init__(self, stream, editor, agent):
        self._stream, self._editor, self._agent = stream, editor, agent

    def send(self, method, params, **fields):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
        self._stream.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._stream.flush()

    def request(self, method, params):
        self.send(method, params, id=1)
        return self.read_message()["result"]

    def read_message(self):
        length = int(self._stream.readline().partition(b":")[2])
        while self._stream.readline().strip():
            pass
        return json.loads(self._stream.read(length))

    def open_document(self, file, text):
        self.send("textDocument/didOpen", {"textDocument": build_document_id(file) | {"languageId": "x", "text": text}})

    def request_hover(self, file, line, character):
        position = {"line": line, "character": character}
        hover = self.request("textDocument/hover", {"textDocument": build_document_id(file), "position": position})
        return hover["contents"]["value"] if hover else ""

    def get_injected_block(self):
        self._editor.prompt(self._editor.new_session(), "Where is charge_card defined?")
        return self._agent.injected


def build_document_id(file):
    return {"uri": file.as_uri(), "version": 1}


@pytest.fixture
def capabilities():
    return {}


@pytest.fixture
def channel(repo, agent, open_editor, capabilities):
    with socket.create_server(("127.0.0.1", 0)) as server:
        editor = open_editor(repo.root, agent.command, options=["--lsp", str(server.getsockname()[1])])
        channel = LspChannel(server.accept()[0].makefile("rwb"), editor, agent)
    folders = [{"uri": repo.root.as_uri(), "name": "shop"}]
    channel.request("initialize", {"processId": None, "workspaceFolders": folders, "capabilities": capabilities})
    channel.send("initialized", {})
    return channel


@pytest.mark.parametrize("is_folder_removed_first", [False, True])
def test_an_unsaved_edit_reaches_the_prompt_through_the_second_channel(repo, channel, is_folder_removed_first):
    file = repo.write("pay.py", "def charge_card(amount): ...\n")
    channel.open_document(file, file.read_text())
    changes = [{"text": "def charge_card(a, b): ...\n"}]
    channel.send("textDocument/didChange", {"textDocument": build_document_id(file), "contentChanges": changes})
    wait_until(lambda: "def charge_card(a, b) (unsaved in the editor)" in channel.get_injected_block())
    if is_folder_removed_first:
        event = {"added": [], "removed": [{"uri": repo.root.as_uri(), "name": "shop"}]}
        channel.send("workspace/didChangeWorkspaceFolders", {"event": event})
    channel.send("textDocument/didClose", {"textDocument": build_document_id(file)})
    wait_until(lambda: "def charge_card(amount)\n" in channel.get_injected_block())


def test_an_open_file_that_is_not_utf8_does_not_hide_the_next_edit(repo, channel):
    text = "# Café\ndef charge_card(amount): ...\n"
    file = repo.write("pay.py", text.encode("latin-1"))
    channel.open_document(file, text)
    channel.request_hover(file, 0, 0)  # Its response shows that didOpen has been handled.
    repo.write("pay.py", text.replace("amount", "cents").encode("latin-1"))
    block = channel.get_injected_block()
    assert "skipped pay.py (not UTF-8" in block and "charge_card(amount)" not in block


@pytest.mark.parametrize(
    ("path", "text", "line", "character"),
    [
        ("a.py", "def 计算总价(): ...\n", 0, 5),
        ("a.js", "function $fetchAll() {}\n", 0, 12),
        ("a.py", 'def pay(): ...\n\f\nx = "😀😀😀😀😀"; pay()\n', 2, 19),
        ("a.py", "def pay(a): ...\ndef pay(a, b): ...\npay(1)\n", 2, 1),
    ],
    ids=["not ASCII", "a dollar", "after a form feed and emoji", "overloads"],
)
def test_a_hover_finds_the_name_under_the_cursor(repo, channel, path, text, line, character):
    file = repo.write(path, text)
    User(repo.root).remember("`pay` rounds down.", file=path, lines="1")
    channel.open_document(file, text)
    assert channel.request_hover(file, line, character).count("rounds down") == 1
    assert channel.request_hover(repo.root / "never-opened.py", 0, 0) == ""


def test_undo_keeps_an_editors_save_and_waits_for_an_unsaved_buffer(repo, channel, agent, open_editor):
    user_file, agent_file = repo.write("ours.py", "x = 1\n"), repo.write("theirs.py", "y = 1\n")
    editor = open_editor(repo.root, agent.command)  # Another process than the language server's.
    session = editor.new_session()

    def run_command(request):
        agent_file.write_text("y = 2\n")
        user_file.write_text("x = 2\n")
        channel.send("textDocument/didSave", {"textDocument": build_document_id(user_file)})
        channel.open_document(agent_file, "y = 3\n")
        channel.request_hover(user_file, 0, 0)  # Its response shows that the notifications have been handled.
        agent.send_update(session, sessionUpdate="tool_call", toolCallId="1", kind="execute", status="completed")
        return agent.send_answer(request)

    agent.handlers["session/prompt"] = run_command
    editor.prompt(session, "Set y.")
    assert "Nothing was undone: theirs.py has unsaved changes." in editor.prompt(session, "/undo")
    channel.send("textDocument/didClose", {"textDocument": build_document_id(agent_file)})
    channel.request_hover(user_file, 0, 0)
    assert "not known to be the agent's: ours.py" in editor.prompt(session, "/undo")
    assert (user_file.read_text(), agent_file.read_text()) == ("x = 2\n", "y = 1\n")


@pytest.mark.parametrize("case", ["late notification", "nested workspace folder"])
def test_undo_keeps_a_save_during_a_command(repo, channel, agent, open_editor, case):
    nested = Repository(repo.root / "lib") if case == "nested workspace folder" else None
    user_file, agent_file = repo.write("lib/ours.py", "x = 1\n"), repo.write("theirs.py", "y = 1\n")
    if nested:
        event = {"added": [{"uri": nested.root.as_uri(), "name": "lib"}], "removed": []}
        channel.send("workspace/didChangeWorkspaceFolders", {"event": event})
    editor = open_editor(repo.root, agent.command)
    session = editor.new_session()

    def report_save():
        channel.send("textDocument/didSave", {"textDocument": build_document_id(user_file)})
        channel.request_hover(user_file, 0, 0)

    def run_command(request):
        agent_file.write_text("y = 2\n")
        user_file.write_text("x = 2\n")
        if nested:
            report_save()
        agent.send_update(session, sessionUpdate="tool_call", toolCallId="1", kind="execute", status="completed")
        return agent.send_answer(request)

    agent.handlers["session/prompt"] = run_command
    editor.prompt(session, "Set y.")
    if not nested:
        report_save()
    assert "not known to be the agent's: lib/ours.py" in editor.prompt(session, "/undo")
    assert (user_file.read_text(), agent_file.read_text()) == ("x = 2\n", "y = 1\n")


def test_a_file_too_large_to_index_is_reported_as_unsaved(repo, channel, user):
    file = repo.write("data.csv", text := "1,2\n" * MAX_FILE_BYTES)
    for buffer_text, expected in ((text, []), (f"0{text}", ["data.csv"])):
        channel.open_document(file, buffer_text)
        channel.request_hover(repo.root / "never-opened.py", 0, 0)
        assert [event.path for event in user.project.undo_history.activity.list_unsaved()] == expected


def test_an_unsaved_buffer_follows_added_and_removed_workspace_folders(repo):
    file = Repository(repo.root / "site").write("app.py", "a = 1\n")
    outer, inner = projects = [User(root).project for root in (repo.root, file.parent)]
    documents = DocumentTracker(lambda *_: None)
    for open_projects, text, expected in (
        ({outer}, "a = 2\n", [1, 0]),
        ({inner}, "a = 3\n", [1, 1]),
        ({inner}, "a = 1\n", [0, 0]),
    ):
        documents.projects = open_projects
        documents.handle_edit(file.as_uri(), text)
        assert [len(project.undo_history.activity.list_unsaved()) for project in projects] == expected


def test_git_only_does_not_index_a_directory_outside_git(repo, configure, tmp_path):
    (directory := tmp_path / "downloads").mkdir()
    files = [directory / "pay.py", repo.root / "pay.py"]
    for file in files:
        file.write_text("def pay(): ...\n")
        User(file.parent).remember("Amounts are in cents.", file="pay.py", lines="1")
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        with server.accept()[0] as stdio:
            process = subprocess.Popen([get_executable_path(), "lsp", "--git-only"], stdin=stdio, stdout=stdio)
        channel = LspChannel(client.makefile("rwb"), None, None)
        folders = [{"uri": file.parent.as_uri(), "name": ""} for file in files]
        channel.request("initialize", {"processId": None, "workspaceFolders": folders, "capabilities": {}})
        channel.send("initialized", {})
        lenses = [channel.request("textDocument/codeLens", {"textDocument": build_document_id(each)}) for each in files]
        client.shutdown(socket.SHUT_RDWR)
    process.wait()
    assert list(map(len, lenses)) == [0, 1]


def test_a_hover_ignores_a_library_method_with_the_same_name(repo, channel):
    repo.write("text.js", "export function parse(text) { return text.trim() }\n")
    file = repo.write("app.js", text := 'import * as text from "./text.js"\nJSON.parse(a)\ntext.parse(b)\n')
    User(repo.root).remember("Keep the trailing comma.", file="text.js", lines="1")
    channel.open_document(file, text)
    assert channel.request_hover(file, 1, 6) == ""
    assert "trailing comma" in channel.request_hover(file, 2, 6)


def test_a_hover_omits_conversations(repo, channel, user):
    file = repo.write("pay.py", text := "def charge_card(amount): ...\n")
    user.run_turn(user.open_conversation(), "Rename the parameter of charge_card", attach="pay.py", lines=(1, 1))
    assert [row["symbol"] for row in user.run("decisions", "pay.py").data] == ["charge_card"]
    channel.open_document(file, text)
    assert channel.request_hover(file, 0, 6) == ""


@pytest.mark.parametrize("capabilities", [{"textDocument": {"publishDiagnostics": {}}}])
def test_a_change_to_an_unopened_file_is_a_diagnostic_until_the_commit(repo, channel, user):
    file = repo.write("pay.js", text := "/* 🧾 */ function fun(a) { return a }\n")
    repo.commit("Add payments")
    user.remember("Amounts are in cents.", file="pay.js", lines="1")
    file.write_text(text.replace("return a", "return a / 100"))
    published = channel.read_message()["params"]
    (diagnostic,) = published["diagnostics"]
    assert (published["uri"], diagnostic["severity"]) == (file.as_uri(), 3)
    assert [diagnostic["range"][end]["character"] for end in ("start", "end")] == [18, 21]
    assert diagnostic["message"].startswith("fun changed, and has a decision:") and "in cents" in diagnostic["message"]
    repo.commit("Use dollars")
    assert channel.read_message()["params"]["diagnostics"] == []


@pytest.mark.parametrize("capabilities", [{"textDocument": {"publishDiagnostics": {}}}])
def test_a_buffer_that_is_modified_before_the_first_poll_is_a_diagnostic(repo, user, capabilities, request):
    file = repo.write("pay.js", text := "function charge(a) { return a }\n")
    repo.commit("Add payments")
    user.remember("Amounts are in cents.", file="pay.js", lines="1")
    channel = request.getfixturevalue("channel")
    channel.open_document(file, text.replace("return a", "return a / 100"))
    (diagnostic,) = channel.read_message()["params"]["diagnostics"]
    assert diagnostic["message"].startswith("charge changed")
