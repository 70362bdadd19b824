"""`memory link` carries the data that is stored beside notes and turns."""

from afterword.recall.model import Request
from afterword.session import transcripts
from afterword.session.short_lived import open_conversation
from support.user import User

TARGET_ID = "0123456789abcdef"


def test_link_keeps_the_branch_of_a_note(repo, user):
    repo.commit()
    repo.git("checkout", "-qb", "feature")
    note_id = user.remember("Refunds round down.").removeprefix("note:")
    user.run("memory link", TARGET_ID)
    assert User(repo.root).project.memory.notes.scopes["repository"].get_branch(note_id) == "feature"


def test_link_keeps_turn_details_and_a_purge_still_deletes_them(repo, user):
    conversation = user.open_conversation("s")
    (turn := conversation.begin_turn(Request("Explain the export."))).confirm()
    conversation.end_turn("Done.", "done", turn)
    user.wait_for_writes(conversation)
    transcripts.save_turn_details(conversation, turn, {"updates": ["output"]})
    user.run("memory link", TARGET_ID)
    linked = User(repo.root)
    assert [details for _, details in transcripts.load_turns(linked.project, "s")] == [{"updates": ["output"]}]
    linked.run("memory purge", linked.remember("Refunds round down."), yes=True)
    assert [details for _, details in transcripts.load_turns(linked.project, "s")] == [None]


def test_a_link_during_a_hooks_turn_stores_the_answer_with_its_own_prompt(repo, user):
    def run_hook(handle_event):
        handle_event(conversation := open_conversation("s", repo.root, "an agent", lambda notice: None))
        conversation.wait_for_writes()

    # Two conversations alternate, so the link assigns other row ids.
    run_hook(lambda conversation: conversation.begin_turn(Request("First prompt.")).confirm())
    run_hook(lambda conversation: conversation.end_turn("First answer.", "done"))
    user.run_conversation(("Another conversation.", "Done."))
    run_hook(lambda conversation: conversation.begin_turn(Request("Second prompt.")).confirm())
    user.run("memory link", TARGET_ID)
    run_hook(lambda conversation: conversation.end_turn("Second answer.", "done"))
    turns = User(repo.root).project.memory.episodes.get_session_turns("s")
    assert [turn.answered for turn in turns] == ["First answer.", "Second answer."]
