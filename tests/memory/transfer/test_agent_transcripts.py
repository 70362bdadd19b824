"""Transcript forms that the runs in tests/e2e/test_terminal_agents.py do not write: older formats, rewinds, damage."""

import json

import pytest

from afterword.errors import UserError


def write_entries(file, entries):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries))


def import_turns(user, source, directory, session):
    assert not user.run("memory import", source, str(directory)).failed
    assert not user.run("memory import", source, str(directory)).data["counts"]
    turns = user.project.memory.episodes.get_session_turns(f"{source}-{session}")
    return [(turn.asked, turn.answered, turn.outcome, turn.changed) for turn in turns]


def write_rollout(directory, session, root, events, **metadata):
    entries = [{"type": "session_meta", "payload": {"id": session, "cwd": str(root)} | metadata}]
    entries += [
        {"timestamp": f"2026-05-04T12:{minute:02}:00Z", "type": "event_msg", "payload": event}
        for minute, event in enumerate(events)
    ]
    write_entries(directory / f"sessions/2026/05/04/rollout-{session}.jsonl", entries)


def test_older_codex_events_with_a_steer_a_rollback_an_abort_and_a_running_turn(user, repo, tmp_path):
    def build_task(task_id, prompt, *events):
        return [{"type": "task_started", "turn_id": task_id}, {"type": "user_message", "message": prompt}, *events]

    answer, end = {"type": "agent_message", "message": "Done."}, {"type": "task_complete"}
    patches = [
        {"type": "patch_apply_end", "success": success, "changes": {str(repo.root / name): {}}}
        for name, success in (("a.py", True), ("b.py", False))
    ]
    events = [
        *build_task("1", "Use cents", {"type": "user_message", "message": "Round down"}, *patches, answer, end),
        *build_task("2", "Use floats", answer, end, {"type": "thread_rolled_back", "num_turns": 1}),
        *build_task("3", "Rewrite it", {"type": "turn_aborted"}),
        *build_task("4", "Still running", answer),
    ]
    write_rollout(tmp_path, "main", repo.root, events)
    write_rollout(tmp_path, "child", repo.root, build_task("5", "Inspect", answer, end), source={"subagent": "review"})
    write_rollout(tmp_path, "elsewhere", tmp_path, build_task("6", "Other", answer, end))

    assert import_turns(user, "codex", tmp_path, "main") == [
        ("Use cents\n\nRound down", "Done.", "done", ["a.py"]),
        ("Use floats", "Done.", "undone", []),
        ("Rewrite it", "", "cancelled", []),
    ]
    assert len(user.project.memory.episodes.list_conversations()) == 1


def test_an_imported_decision_is_anchored_to_the_definition_that_it_names(user, repo, tmp_path):
    repo.write("shop/tax.py", "def round_tax(cents):\n    return cents\n")
    events = [
        {"type": "task_started", "turn_id": "1"},
        {"type": "user_message", "message": "round_tax must never round up, because the auditors check it"},
        {"type": "agent_message", "message": "Understood."},
        {"type": "task_complete"},
    ]
    write_rollout(tmp_path, "main", repo.root, events)
    import_turns(user, "codex", tmp_path, "main")
    [decision] = user.run("memory decisions").data
    assert [(anchor["path"], anchor["symbol"]) for anchor in decision["anchors"]] == [("shop/tax.py", "round_tax")]


def test_gemini_logs_of_both_formats_with_a_rewind(user, repo, tmp_path):
    def build_messages(prefix):
        contents = [
            ("user", "Use cents"),
            ("gemini", "Done."),
            ("info", "Update"),
            ("user", "Use floats"),
            ("gemini", "OK"),
        ]
        return [
            {"id": f"{prefix}{index}", "timestamp": f"2026-05-04T12:0{index}:00Z", "type": kind, "content": text}
            for index, (kind, text) in enumerate(contents)
        ]

    project = tmp_path / "tmp/shop"
    write_entries(
        project / "chats/session-new.jsonl", [{"sessionId": "new"}, *build_messages("n"), {"$rewindTo": "n3"}]
    )
    (project / "chats/session-old.json").write_text(
        json.dumps({"sessionId": "old", "messages": build_messages("o")}, indent=2)
    )
    (project / ".project_root").write_text(str(repo.root))

    first = ("Use cents", "Done.", "done", [])
    assert import_turns(user, "gemini", tmp_path, "new") == [first, ("Use floats", "OK", "undone", [])]
    assert import_turns(user, "gemini", tmp_path, "old") == [first, ("Use floats", "OK", "done", [])]


def test_a_damaged_opencode_database_is_named(user, tmp_path):
    (tmp_path / "opencode.db").write_text("not a database")
    with pytest.raises(UserError, match=r"opencode\.db cannot be read"):
        user.run("memory import", "opencode", str(tmp_path))
