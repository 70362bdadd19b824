"""What `session/load` replays from our own record."""


def test_replay_sends_the_title_the_changed_files_and_a_notice_if_recording_is_off(user, open_editor):
    episodes, session = user.project.memory.episodes, "earlier"
    prompt = "Use sk-0123456789abcdefghijklmnopqrstuv everywhere"
    turn = episodes.begin_turn(session, prompt, directory=str(user.directory), agent="any", branch="main")
    episodes.finish_turn(turn, "Done.", "done", changed=["__init__.py", *(f"{number}.py" for number in range(22))])

    editor = open_editor(user.directory, ["builtin"])
    editor.request("session/load", sessionId=session, cwd=str(user.directory), mcpServers=[])
    assert [each["title"] for each in editor.get_updates(session, "session_info_update")] == [
        "Use [redacted] everywhere"
    ]
    (files,) = editor.get_updates(session, "tool_call")
    assert files["title"].startswith("Changed `__init__.py`, `0.py`") and files["title"].endswith("`18.py` and 3 more")

    editor.prompt(session, "/record off")
    editor.request("session/load", sessionId=session, cwd=str(user.directory), mcpServers=[])
    assert "Recording is off" in editor.get_updates(session, "tool_call")[-1]["title"]
