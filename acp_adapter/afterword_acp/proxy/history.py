"""Session titles, dates and replay from recorded turns, for an agent that can resume but not list or load."""

from datetime import UTC, datetime
from pathlib import Path

from afterword.errors import UserError
from afterword.memory.store.episodes import ConversationInfo, StoredTurn, make_title
from afterword.project import ProjectRegistry
from afterword.text import block
from afterword.text.markdown import format_inline_code
from afterword_acp.jsonrpc import Message, as_objects, make_text_block
from afterword_acp.proxy.editor import EditorConnection
from afterword_acp.proxy.session import ProxySession

MAX_REPLAYED_FILES = 20


def replay_session(editor: EditorConnection, session: ProxySession) -> None:
    """Sends the recorded prompts, changed files and answers. Injected blocks are never recorded."""
    try:
        session.wait_for_recording()
        root, turns = session.project.workspace.root, session.project.memory.episodes.get_session_turns(session.id)
    except UserError as error:
        editor.show_notice(session.id, f"The earlier turns cannot be shown: {error}", warning=True)
        return
    if turns:
        editor.send_update(session.id, "session_info_update", title=make_title(turns[0].asked))
    for turn in turns:
        editor.send_update(
            session.id, "user_message_chunk", content=make_text_block(turn.asked), messageId=f"asked-{turn.id}"
        )
        outcome_suffix = "" if turn.outcome in ("done", "lookup", "question") else f"\n\n({turn.outcome})"
        for update in build_replay_updates(turn, root, (turn.answered + outcome_suffix).strip()):
            editor.send_update(session.id, update.pop("sessionUpdate"), **update)
    if not session.conversation.is_recording:  # Otherwise it would look like a new, recorded conversation.
        editor.show_notice(session.id, "Recording is off, so the turns since then cannot be shown.", warning=True)


def build_replay_updates(turn: StoredTurn, root: Path, answer: str) -> list[Message]:
    """The session updates that show the changed files of `turn`, and then `answer`."""
    chunk = {"sessionUpdate": "agent_message_chunk", "content": make_text_block(answer)}
    updates: list[Message] = [chunk | {"messageId": f"answered-{turn.id}"}]
    if paths := turn.changed[:MAX_REPLAYED_FILES]:
        call = {"sessionUpdate": "tool_call", "toolCallId": f"afterword-files-{turn.id}", "kind": "other"}
        locations, omitted_count = [{"path": str(root / path)} for path in paths], len(turn.changed) - len(paths)
        title = f"Changed {', '.join(map(format_inline_code, paths))}"
        title += f" and {omitted_count} more" * bool(omitted_count)
        updates.insert(0, call | {"status": "completed", "title": title, "locations": locations})
    return updates


def forget_session(session_id: str, result: Message) -> Message:
    """Handles the agent's `result` of `session/delete`."""
    from afterword.session.transcripts import delete_conversation

    delete_conversation(session_id)
    return result


def clean_title_update(update: Message) -> Message:
    """Removes the injected block from a `session_info_update`. With no title left, the editor keeps the proxy's."""
    if update.get("sessionUpdate") != "session_info_update" or block.OPEN_TAG not in str(update.get("title")):
        return update
    other_fields = {name: value for name, value in update.items() if name != "title"}
    return other_fields | ({"title": title} if (title := _strip_block(update["title"])) else {})


def _strip_block(title: object) -> str:
    """An agent may truncate its first prompt into a title. One that ends inside the block has no user text."""
    stripped = block.strip_blocks(str(title or "")).strip()
    return "" if block.OPEN_TAG in stripped else stripped


class SessionList:
    """Completes the agent's `session/list` with the titles and dates that it lacks, and the open sessions it omits."""

    def __init__(self, projects: ProjectRegistry, agent: str) -> None:
        self._projects, self._agent = projects, agent
        self._added_by_cursor: dict[str, set[str]] = {}  # The ids added to the first page of the cursor's listing.

    def complete_page(self, params: Message, result: Message, open_sessions: list[ProxySession]) -> Message:
        added_ids = self._added_by_cursor.get(str(params.get("cursor")), set())
        entries = [entry for entry in as_objects(result.get("sessions")) if entry.get("sessionId") not in added_ids]
        # Only on a first page, and only if `cwd` is the sole filter: others, such as `archived`, cannot be evaluated.
        if not any(value for name, value in params.items() if name not in ("cwd", "_meta")):
            listed_ids = {entry.get("sessionId") for entry in entries}
            omitted = {
                session.id: session.setup_params["cwd"]
                for session in open_sessions
                if params.get("cwd") in (None, session.setup_params["cwd"]) and session.id not in listed_ids
            }
            entries += [{"sessionId": session_id, "cwd": cwd} for session_id, cwd in omitted.items()]
            added_ids = set(omitted)
        if cursor := result.get("nextCursor"):
            self._added_by_cursor[str(cursor)] = added_ids
        self._fill_metadata(entries)
        return result | {"sessions": sorted(entries, key=lambda entry: entry.get("updatedAt") or "", reverse=True)}

    def _fill_metadata(self, entries: list[Message]) -> None:
        for entry in entries:
            if block.OPEN_TAG in str(entry.get("title")):
                entry["title"] = _strip_block(entry["title"]) or None
        recorded: dict[str, ConversationInfo] = {}
        for directory in {Path(str(entry.get("cwd"))) for entry in entries if not entry.get("title")}:
            if directory.is_dir():
                conversations = self._projects.list_conversations(directory)
                recorded |= {each.session: each for each in conversations if each.agent == self._agent}
        for entry in entries:
            if info := recorded.get(entry.get("sessionId", "")):
                entry["title"] = entry.get("title") or info.title
                entry["updatedAt"] = entry.get("updatedAt") or datetime.fromtimestamp(info.updated, UTC).isoformat()
