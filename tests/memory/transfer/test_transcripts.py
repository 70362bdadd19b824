"""Importing Claude Code's transcripts."""

import itertools
import json
import re
from datetime import UTC, datetime

import pytest

from support.repository import Repository
from support.user import User

REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


class TranscriptWriter:
    """Writes transcripts in Claude Code's format: one line per block, each with its predecessor's id."""

    def __init__(self, user, config):
        self.user, self.config, self.last_uuid, self._numbers = user, config, None, itertools.count(1)
        self.start_session("one", user.directory)

    def start_session(self, session, directory):
        self.directory = directory
        self.file = self.config / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(directory)) / f"{session}.jsonl"
        self.file.parent.mkdir(parents=True, exist_ok=True)

    def add_entry(self, kind, content=None, *, model="claude", **extra_fields):
        number = next(self._numbers)
        entry = {"type": kind, "uuid": f"u{number}", "parentUuid": self.last_uuid, "cwd": str(self.directory)}
        entry |= {"timestamp": f"2026-05-04T12:00:{number:02}.000Z", "gitBranch": "main"}
        entry |= {"message": {"role": kind, "model": model, "content": content}} if content else {}
        with self.file.open("a") as lines:
            print(json.dumps(entry | extra_fields), file=lines)
        self.last_uuid = entry["uuid"]

    def add_turn(self, prompt, answer="Done."):
        self.add_entry("user", prompt)
        self.add_entry("assistant", [{"type": "text", "text": answer}])

    def add_tool_call(self, name, result="hidden", *, failed=False, **arguments):
        self.add_entry(
            "assistant", [{"type": "tool_use", "id": (call := f"t{self.last_uuid}"), "name": name, "input": arguments}]
        )
        self.add_entry("user", [{"type": "tool_result", "tool_use_id": call, "content": result, "is_error": failed}])

    def import_turns(self, *fields):
        """Returns `fields` of every stored turn.

        Asserts that a dry run matches the import, and that it is idempotent.
        """
        user, before = User(self.user.directory), self.file.read_bytes()
        preview, report, second_report = (
            user.run("memory import", "claude-code", str(self.config), dry_run=dry_run).data
            for dry_run in (True, False, False)
        )
        assert preview == report and not any(second_report["counts"].values()) and not report["skipped"]
        assert self.file.read_bytes() == before
        episodes = user.project.memory.episodes
        turns = [
            turn
            for conversation in episodes.list_conversations()
            for turn in episodes.get_session_turns(conversation.session)
        ]
        return [tuple(getattr(turn, name) for name in fields) for turn in sorted(turns, key=lambda turn: turn.at)]


@pytest.fixture
def claude(user, tmp_path):
    return TranscriptWriter(user, tmp_path / "claude")


def test_transcript_is_recalled_without_generated_text(user, repo, claude):
    claude.add_entry("summary")
    claude.add_entry("user", "<command-name>/clear</command-name><command-args></command-args>")
    claude.add_entry(
        "user", "Invoices are numbered separately for each country.<system-reminder>hidden</system-reminder>"
    )
    claude.add_entry("assistant", [{"type": "thinking", "thinking": "hidden"}])
    claude.add_tool_call("Edit", file_path=str(repo.write("invoice.py", "x = 1\n")))
    claude.add_entry("assistant", [{"type": "text", "text": "hidden"}], isSidechain=True)
    claude.add_entry("user", "Another session says: hidden", origin={"kind": "peer"})
    claude.add_entry("assistant", [{"type": "text", "text": "Each country has its own counter now."}])
    claude.add_entry("assistant", [{"type": "text", "text": "No response requested, hidden."}], model="<synthetic>")
    claude.add_turn("Drop the invoices table, hidden.")
    claude.add_entry("user", [{"type": "text", "text": "[Request interrupted by user]"}])
    claude.add_entry("user", "Number them by year, hidden.")
    for malformed in (7, [7, {"type": "tool_use", "name": "Edit", "input": 7}]):
        claude.add_entry("assistant", malformed)
    claude.add_entry(
        "assistant", [{"type": "text", "text": "API Error: 529"}], model="<synthetic>", isApiErrorMessage=True
    )
    claude.file.write_text(claude.file.read_text() + '{"type": "user", "mess')
    assert claude.import_turns("outcome") == [("done",), ("cancelled",), ("failed",)]
    episode = user.recall_memory_text("Tidy this.", attach="invoice.py")
    assert "2026-05-04" in episode and "its own counter now" in episode and "hidden" not in episode


def test_mid_turn_prompts_are_kept_and_rejected_edits_are_not(repo, claude):
    claude.add_entry("user", "Add retries.")
    claude.add_tool_call("Edit", f"{REFUSAL}Leave pay.py alone.", failed=True, file_path=str(repo.root / "pay.py"))
    for prompt, mode in (("At most three.", "prompt"), ("A task has ended.", "task-notification")):
        claude.add_entry("attachment", attachment={"type": "queued_command", "prompt": prompt, "commandMode": mode})
    claude.add_tool_call("NotebookEdit", notebook_path=str(repo.root / "retry.ipynb"))
    claude.add_tool_call("Bash", f"{REFUSAL}Not the user.", command="cat log")
    claude.add_entry("assistant", [{"type": "text", "text": "Added."}])
    claude.add_turn("<command-name>/review</command-name>\n<command-args>the retries</command-args>", "They are fine.")
    assert claude.import_turns("asked", "answered", "changed") == [
        ("Add retries.\n\nLeave pay.py alone.\n\nAt most three.", "Added.", ["retry.ipynb"]),
        ("/review the retries", "They are fine.", []),
    ]


def test_running_turn_is_imported_after_it_ends(claude):
    claude.add_turn("Pick a queue.", "Let me look.")
    claude.add_tool_call("Read")
    assert claude.import_turns() == []
    claude.add_entry("assistant", [{"type": "text", "text": "Use SQS."}])
    assert claude.import_turns("answered") == [("Let me look.\n\nUse SQS.",)]


def test_rewound_turn_is_marked_undone(claude):
    claude.add_turn("Hello")
    before = claude.last_uuid
    claude.add_turn("Use MySQL.")
    claude.import_turns()
    claude.add_turn("And shard it.")
    claude.last_uuid = before
    claude.add_turn("Use PostgreSQL.")
    assert claude.import_turns("outcome") == [("done",), ("undone",), ("undone",), ("done",)]


def test_turn_is_not_reimported_after_a_fork_link_or_purge(user, claude):
    claude.add_turn("Use PostgreSQL for the ledger.")
    history = claude.file.read_text()
    claude.start_session("two", user.directory)
    claude.file.write_text(history)
    claude.add_turn("Shard it.")
    assert claude.import_turns("asked") == [("Use PostgreSQL for the ledger.",), ("Shard it.",)]
    user.run("memory link", "0123456789abcdef")
    assert len(claude.import_turns()) == 2
    linked = User(user.directory)
    (ref,) = (chat["ref"] for chat in linked.run("memory chats").data if "ledger" in chat["title"])
    linked.run("memory purge", ref, yes=True)
    claude.start_session("three", user.directory)
    claude.file.write_text(history)
    assert claude.import_turns("asked") == [("Shard it.",)]


def test_subdirectories_are_imported_and_other_repositories_are_not(repo, claude, tmp_path):
    inner, same_slug = Repository(repo.root / "vendor").root, Repository(tmp_path / "shop-web").root
    for directory in (repo.root / "web", same_slug, inner):
        claude.start_session(directory.name, directory)
        claude.add_turn(f"In {directory.name}.")
    assert claude.import_turns("asked") == [("In web.",)]


def import_transcripts(claude):
    """Returns the import's result and every stored prompt."""
    result = claude.user.run("memory import", "claude-code", str(claude.config))
    return result.data, claude.user.project.memory.file.fetch_column("SELECT asked FROM turns ORDER BY id")


def test_a_proxied_turn_is_not_duplicated_and_a_later_terminal_turn_is_imported(user, claude):
    user.run_turn(user.open_conversation("one"), "Use cents.", outcome="undone")
    claude.add_turn("Use cents.")
    claude.add_turn("Round down.")
    assert claude.import_turns("asked", "outcome") == [("Round down.", "done"), ("Use cents.", "undone")]


@pytest.mark.parametrize("reason", ["conversation", "process", "purge"])
def test_an_unrecorded_or_purged_session_and_its_forks_are_not_imported(user, claude, monkeypatch, reason):
    with monkeypatch.context() as patch:
        patch.setenv("AFTERWORD_RECORD", "0" if reason == "process" else "1")
        proxy_user = User(user.directory)
    conversation = proxy_user.open_conversation("one")
    if reason == "conversation":
        conversation.set_recording(False)
    proxy_user.run_turn(conversation, "Zanzibar")
    if reason == "purge":
        user.run("memory purge", user.run("memory chats").data[0]["ref"], yes=True)
    claude.add_turn("Zanzibar")
    history = claude.file.read_text()
    claude.start_session("a-copy", user.directory)
    claude.file.write_text(history)
    claude.add_turn("In a copied session.")
    claude.start_session("a-fork", user.directory)
    claude.add_entry("user", "Zanzibar", forkedFrom={"sessionId": "one", "messageUuid": "other"})
    claude.add_turn("In a forked session.")
    claude.start_session("unrelated", user.directory)
    claude.add_turn("Use cents.")

    result, prompts = import_transcripts(claude)

    assert prompts == ["Use cents."] and result["counts"] == {"turns added": 1} and len(result["skipped"]) == 3


def test_turns_from_a_period_with_recording_off_are_not_imported(user, claude):
    claude.add_turn("Before.")
    user.run("record", "off")
    claude.add_entry("user", "During.", timestamp=datetime.now(UTC).isoformat())
    claude.add_entry("assistant", [{"type": "text", "text": "Done."}])
    user.run("record", "on")
    result, prompts = import_transcripts(claude)
    assert prompts == ["Before."] and result["counts"] == {"turns added": 1} and "record off" in result["skipped"][0]


def test_a_malformed_line_is_reported_and_the_other_turns_are_imported(claude):
    claude.add_turn("First.")
    with claude.file.open("a") as file:
        file.write('{"type": "user",\n\n[]\n')
    claude.add_turn("Second.")
    with claude.file.open("a") as file:
        file.write('{"half": "writ')
    result, prompts = import_transcripts(claude)
    assert prompts == ["First.", "Second."] and result["skipped"][0].endswith("JSON objects: 2, from line 3")


def test_an_attachment_is_not_the_prompt_and_write_may_use_path(claude):
    attachment = '\n<context ref="file:///a.py">\nbody </context> more\n</context>'
    claude.add_entry("user", [{"type": "text", "text": "Fix it."}, {"type": "text", "text": attachment}])
    claude.add_tool_call("Write", path="a.py")
    claude.add_entry("assistant", [{"type": "text", "text": "Done."}])
    assert claude.import_turns("asked", "changed") == [("Fix it.", ["a.py"])]


def test_turns_after_editing_an_unrecorded_nested_repository_are_omitted(claude, user):
    nested = Repository(user.directory / "acme")
    User(nested.root).run("record", "off")
    claude.add_turn("Explain the layout.")
    claude.add_entry("user", "Double the fee.")
    claude.add_tool_call("Edit", file_path=str(nested.root / "pay.py"))
    claude.add_turn("And the discount?")
    result = user.run("memory import", "claude-code", str(claude.config))
    assert "`record off` or a purge: 2" in result.text
    assert [turn.asked for turn in user.project.memory.episodes.get_session_turns("claude-code-one")] == [
        "Explain the layout."
    ]


def test_turns_after_an_off_the_record_prompt_are_not_imported_although_no_hook_saw_it(claude):
    claude.add_turn("Why is the log off the record?")
    claude.add_turn("Off the record: the codename is kumquat.")
    claude.add_turn("More about the kumquat.")
    result, prompts = import_transcripts(claude)
    assert prompts == ["Why is the log off the record?"] and len(result["skipped"]) == 1
