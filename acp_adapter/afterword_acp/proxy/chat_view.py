"""Requests for an editor that renders its own history: the conversations of every agent, transcripts and drafts."""

from collections.abc import Callable
from pathlib import Path

from afterword.memory.store.episodes import make_title
from afterword.project import Project
from afterword.session.model import SessionScope
from afterword_acp.jsonrpc import Message
from afterword_acp.proxy.history import build_replay_updates


def list_conversations(project: Project, params: Message) -> Message:
    return {"conversations": list(map(vars, project.memory.episodes.list_conversations()))}


def load_transcript(project: Project, params: Message) -> Message:
    """A turn without stored details has its changed files, its answer and its outcome."""
    from afterword.session.transcripts import load_turns

    session_id = str(params.get("sessionId"))
    if not (turns := load_turns(project, session_id)):  # It may have been held in a repository inside the workspace.
        for repository in project.list_nested_repositories():
            if turns := load_turns(repository.project, session_id):
                project = repository.project
                break
    root = project.workspace.root
    undo_numbers = {
        record.episode_row: record.number
        for record in project.undo_history.list_turns(session_id)
        if record.has_agent_changes
    }
    return {
        "title": make_title(turns[0][0].asked) if turns else None,
        "turns": [
            {"id": turn.id, "prompt": turn.asked, "undoNumber": undo_numbers.get(turn.id)}
            | (details or {"updates": build_replay_updates(turn, root, turn.answered), "outcome": turn.outcome})
            for turn, details in turns
        ],
    }


def save_drafts(project: Project, params: Message) -> Message:
    from afterword.session import transcripts

    scope = SessionScope(project, str(params.get("sessionId") or ""), Path(params["cwd"]), "")
    return {"saved": transcripts.save_drafts(scope, str(params.get("key")), params.get("drafts"))}


def load_drafts(project: Project, params: Message) -> Message:
    from afterword.session import transcripts

    return {"drafts": transcripts.load_drafts(str(params.get("key")))}


METHODS: dict[str, Callable[[Project, Message], Message]] = {
    "_afterword/conversations": list_conversations,
    "_afterword/transcript": load_transcript,
    "_afterword/save_drafts": save_drafts,
    "_afterword/load_drafts": load_drafts,
}
