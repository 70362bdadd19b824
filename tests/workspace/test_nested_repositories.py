"""In a workspace with several repositories, each file's memory is its own repository's."""

import pytest

from afterword.errors import UserError
from afterword.recall.file_memories import list_file_memories
from afterword.recall.model import Attachment, Request
from support.repository import Repository
from support.user import User

RULE = "Retry a failed payment seven times."
QUESTION = "How often do we retry a failed payment?"


def create_repository(root):
    repository = Repository(root)
    repository.write("pay.py", f"def charge_{root.name}():\n    return 1\n")
    repository.commit(f"Add {root.name} payments")
    return repository.root


def list_texts(directory):
    return [note["text"] for note in User(directory).run("memory list").data]


def find_files_containing(home, text):
    return [file.name for file in home.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


@pytest.fixture
def acme(tmp_path):
    return create_repository(tmp_path / "clients/acme")


@pytest.fixture
def globex(tmp_path):
    return create_repository(tmp_path / "clients/globex")


@pytest.fixture
def workspace(configure, acme, globex):
    return User(acme.parent)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [(RULE, {"file": "acme/pay.py"}), (f"{RULE} See charge_acme.", {}), (f"{RULE} See acme/pay.py.", {})],
)
def test_a_note_belongs_to_the_repository_of_its_code(workspace, acme, globex, text, arguments):
    ref = workspace.remember(text, **arguments)
    assert (list_texts(acme), list_texts(globex), list_texts(workspace.directory)) == ([text], [], [text])
    assert [row["path"] for row in User(acme).run("decisions", "pay.py").data if row["ref"] == ref] == ["pay.py"]
    assert ref in workspace.run("decisions", "acme/pay.py").text
    assert ref in [
        tie.item.ref
        for tie in list_file_memories(workspace.project, workspace.project.memory.get_view(), "acme/pay.py")
    ]
    recalled = workspace.recall_memory_text(QUESTION, attach="acme/pay.py")
    assert "seven" in recalled and "acme/pay.py" in recalled and "gone" not in recalled
    assert "seven" not in workspace.preview_recall(QUESTION, attach="globex/pay.py").block
    assert "seven" not in workspace.preview_recall("How often does charge_globex retry a failed payment?").block
    assert "seven" in workspace.run("recall", QUESTION, wide=True).text
    workspace.run("memory forget", ref)
    assert list_texts(acme) == []


def test_a_remember_request_is_saved_in_the_repository_that_it_names(workspace, acme):
    workspace.run_conversation(("Remember that charge_acme retries seven times.", "Noted."))
    (note,) = User(acme).run("memory list").data
    assert [anchor[:2] for anchor in note["anchors"]] == [("pay.py", "charge_acme")]


def test_history_and_decision_records_come_from_the_files_repository(workspace, acme):
    (acme / "docs/adr").mkdir(parents=True)
    (acme / "docs/adr/0001-retry.md").write_text(f"# Retries\n\n## Decision\n\n{RULE} See `pay.py`.\n")
    assert "Add acme payments" in workspace.run("changed", "acme/pay.py").text
    assert "[adr:acme/docs/adr/0001-retry.md]" in workspace.recall_memory_text(QUESTION, attach="acme/pay.py")
    assert RULE in workspace.run("memory show", "adr:acme/docs/adr/0001-retry.md").text


def test_a_conversation_is_recalled_in_the_repository_that_it_changed(workspace, acme, globex, home):
    workspace.run_conversation(
        (QUESTION, "Three times."),
        ("Retry a failed payment seven times, the wombat auditors insist.", "Changed."),
        during=lambda: (acme / "pay.py").write_text("def charge_acme():\n    return 7\n"),
    )
    assert "Three times" in User(acme).recall_memory_text(QUESTION) and "charge_acme in pay.py" in User(
        acme
    ).recall_memory_text(QUESTION)
    assert workspace.recall_memory_text(QUESTION, attach="acme/pay.py").count("wombat") == 1
    assert "wombat" not in workspace.preview_recall(QUESTION, attach="globex/pay.py").block
    assert "wombat" not in User(globex).preview_recall(QUESTION).block
    ref = workspace.run("memory chats").data[0]["ref"]
    workspace.run("memory forget", ref)
    assert "wombat" not in User(acme).preview_recall(QUESTION).block
    User(acme).run("memory purge", ref, yes=True)
    assert find_files_containing(home, "wombat") == []


@pytest.mark.parametrize("contact", ["attached", "named", "changed"])
def test_a_repositorys_record_off_holds_in_the_workspace(workspace, acme, home, contact):
    User(acme).run("record", "off")
    conversation = workspace.open_conversation()
    workspace.run_turn(conversation, "Explain charge_globex to the quokka team.")
    with pytest.raises(UserError, match=r"Recording is off in .*acme"):
        workspace.run_turn(
            conversation,
            "The wombat contract doubles the fee" + " in charge_acme" * (contact == "named"),
            attach="acme/pay.py" if contact == "attached" else None,
            during=lambda: contact == "changed" and (acme / "pay.py").write_text("FEE = 2\n"),
        )
    workspace.run_turn(conversation, "And the wombat discount?")
    assert find_files_containing(home, "wombat") == [] and find_files_containing(home, "quokka")
    with pytest.raises(UserError, match="recording off"):
        workspace.run("remember", RULE, file="acme/pay.py", role="agent")


def test_an_agent_cannot_save_to_a_repository_while_the_workspace_is_off(workspace, acme):
    workspace.run("record", "off")
    with pytest.raises(UserError, match="recording off"):
        workspace.run("remember", RULE, file="acme/pay.py", role="agent")
    assert list_texts(acme) == []


def test_a_submodules_notes_are_its_own_and_visible_from_the_superproject(user, repo, acme):
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", acme, "lib")
    user.remember(RULE, file="lib/pay.py")
    assert list_texts(repo.root / "lib") == list_texts(repo.root) == [RULE]
    assert user.project.memory.notes.list_notes() == []


def test_only_the_user_reaches_a_repository_outside_the_workspace(configure, acme, globex):
    user = User(globex)
    user.remember(RULE, file=str(acme / "pay.py"))
    assert (list_texts(acme), list_texts(globex)) == ([RULE], [])
    assert RULE in user.run("decisions", str(acme / "pay.py")).text
    with pytest.raises(UserError, match="outside the workspace"):
        user.run("decisions", str(acme / "pay.py"), role="agent")
    conversation = user.open_conversation()
    request = Request(f"{QUESTION} The wombat team asks.", (), (Attachment("../acme/pay.py"),))
    assert "seven" in conversation.recall(request).block
    (turn := conversation.begin_turn(request)).confirm()
    conversation.end_turn("Seven times.", "done", turn)
    user.wait_for_writes(conversation)
    assert "wombat" in User(acme).preview_recall(request.text).block
    assert "wombat" not in User(globex).preview_recall(request.text).block


def test_only_the_user_can_use_a_ref_that_was_recalled_from_outside_the_workspace(configure, acme, globex):
    ref, user = User(acme).remember(RULE, file="pay.py"), User(globex)
    assert ref in user.open_conversation().recall(Request(QUESTION, (), (Attachment("../acme/pay.py"),))).block
    with pytest.raises(UserError, match="not found"):
        user.run("memory show", ref, role="agent")
    assert user.run("memory show", ref).root == acme
    user.run("memory forget", ref)
    assert list_texts(acme) == []
