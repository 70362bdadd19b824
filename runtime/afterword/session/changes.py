"""Which files a turn changed, and the anchors and evidence of its edits that follow from them."""

import os
import time
from contextlib import suppress

from afterword.errors import UserError
from afterword.memory.decisions.anchors import MAX_FILES
from afterword.memory.decisions.edits import MAX_EDITED_FILES, create_edit
from afterword.memory.items import Anchor, Edit
from afterword.project import Project
from afterword.session.model import OpenTurn
from afterword.workspace.files import read_text
from afterword.workspace.git import read_committed_text

MAX_ANSWER_FILES = 2  # An answer that names more files is a survey, not a statement about them.
MAX_ANSWER_LENGTH = 1000


def find_changed_paths(project: Project, turn: OpenTurn) -> tuple[list[str], list[str]]:
    """The paths that edit tools reported, and the other paths that the agent changed.

    Without a snapshot, every change counts that no editor or other conversation has logged as its own.
    """
    reported = list(dict.fromkeys(path for call in turn.list_tool_calls() for path in call.paths))
    changes = (each for each in turn.changes or () if each.source != "other")
    detected = {change.path for change in changes if not change.is_ignored and not change.is_directory}
    if turn.changes is None and (detected := _list_changes_without_snapshot(project, turn)):
        detected -= {event.path for event in project.undo_history.activity.list_writes(turn.started_at, time.time())}
    return reported, sorted(detected - set(reported))


def build_evidence(
    project: Project, turn: OpenTurn, answer: str, reported: list[str], changed: list[str]
) -> tuple[list[Anchor], list[Edit]]:
    """The anchors are for the code that the prompt names or attaches, then for the `changed` paths.

    If there is no such code, they are for the code that a short `answer` names.
    """
    resolver, edits = project.create_anchor_resolver(), list[Edit]()
    anchors = resolver.extract_anchors(turn.request.search_text)
    for attachment in turn.request.attachments:
        if attachment.lines:
            selected = resolver.find_selected_definitions(attachment.path, attachment.lines)
            anchors += resolver.create_definition_anchors(selected)
    # A pull or a branch switch changes hundreds of files that are unrelated to the conversation.
    for path in changed if len(changed) <= MAX_FILES else reported[:MAX_FILES]:
        anchors += resolver.create_change_anchors(path, before := _read_original_text(project, turn, path))
        if len(edits) < MAX_EDITED_FILES and (edit := _build_edit(project, turn, path, before)):
            edits.append(edit)
    if not anchors and not changed and len(answer) <= MAX_ANSWER_LENGTH:
        named = resolver.extract_anchors(answer)
        anchors = named if len({anchor.path for anchor in named}) <= MAX_ANSWER_FILES else []
    # `copy_episode` copies the turn to the repository of such a file.
    anchors += [Anchor(each.path) for each in turn.request.external_attachments if project.find_repository(each.path)]
    return list(dict.fromkeys(anchors)), edits


def _build_edit(project: Project, turn: OpenTurn, path: str, before: str) -> Edit | None:
    if turn.changes is not None and all(change.path != path for change in turn.changes):
        return None  # A tool reported an edit that changed nothing.
    after = read_text(project.workspace.root, path)
    is_unreadable = after is None and os.path.lexists(project.workspace.root / path)
    return None if is_unreadable else create_edit(path, before, after or "", turn.started_at)


def _list_changes_without_snapshot(project: Project, turn: OpenTurn) -> set[str]:
    """If another process began `turn`, only modification times are left, and a deleted file is missed."""
    if turn.cursor is not None:
        return project.code.list_changes_since(turn.cursor)
    paths = set()
    if any(call.is_command for call in turn.list_tool_calls()):
        with suppress(UserError):
            for path in project.code.tracker.list_entries().files:
                with suppress(OSError):
                    if os.lstat(f"{project.workspace.root}/{path}").st_mtime >= turn.started_at:
                        paths.add(path)
    return paths


def _read_original_text(project: Project, turn: OpenTurn, path: str) -> str:
    change = next((each for each in turn.changes or () if each.path == path), None)
    content = turn.checkpoint and change and project.undo_history.read_content(turn.checkpoint, change.before)
    if isinstance(content, bytes):
        return content.decode(errors="replace")
    return read_committed_text(project.workspace.root, path, turn.commit)
