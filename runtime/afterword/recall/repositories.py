"""Routes requests, anchors and turns to the repository that contains their files."""

from collections.abc import Iterable
from dataclasses import replace

from afterword.memory.items import Anchor, Item
from afterword.memory.memory import Memory
from afterword.memory.store.episodes import StoredTurn
from afterword.project import OtherRepository, Project
from afterword.recall.model import Request
from afterword.workspace.git import read_head


def route_request(project: Project, request: Request) -> tuple[Project, Request]:
    """If one repository outside the workspace has all the attachments, returns it, with paths relative to its root."""
    paths = [attachment.path for attachment in request.external_attachments]
    if request.attachments or not (repository := project.find_owner(paths)):
        return project, request
    attachments = (replace(each, path=repository.strip_prefix(each.path)) for each in request.external_attachments)
    return repository.project, Request(request.text, tuple(attachments))


def route_anchors(project: Project, anchors: list[Anchor]) -> tuple[Project, list[Anchor]]:
    """Returns the project that contains all the anchored files, with `anchors` relative to its root."""
    repository = project.find_owner(anchor.path for anchor in anchors)
    return (repository.project, _select_anchors(project, repository, anchors)) if repository else (project, anchors)


def find_unrecorded_repository(project: Project, paths: Iterable[str]) -> OtherRepository | None:
    """Returns a repository that contains one of `paths` and has recording off."""
    return next(
        (each for each in project.find_repositories(paths) if not each.project.memory.recording.is_enabled()), None
    )


def erase_turn(memory: Memory, session: str, turn_id: int) -> None:
    """Erases the stored prompt of a turn that went on to change a repository whose recording is off."""
    from afterword.memory.catalog.scrub import scrub_ref
    from afterword.memory.store import harness_logs

    with memory.file.transaction():
        refs = memory.file.fetch_column("DELETE FROM turns WHERE id = ? RETURNING 'chat:' || episode", turn_id)
        if not memory.episodes.get_session_turns(session):
            memory.file.execute("DELETE FROM conversations WHERE session = ?", session)
        memory.recording.exclude_from_import(session)
    harness_logs.erase_session(session)
    for ref in refs:
        memory.file.log_change(ref)
        scrub_ref(ref)


def copy_episode(project: Project, turn_id: int) -> None:
    """Copies each turn in the episode of `turn_id` to the repositories of its files, or updates the copy.

    A turn without files uses those of the previous turn that has any, or else of the first such turn.
    """
    turns = project.memory.episodes.get_episode_turns(
        project.memory.file.fetch_value("SELECT episode FROM turns WHERE id = ?", turn_id)
    )
    paths = next(filter(None, map(_list_paths, turns)), [])
    for turn in turns:
        for repository in project.find_repositories(paths := _list_paths(turn) or paths):
            _copy_turn(project, repository, turn)


def is_recalled_elsewhere(project: Project, item: Item, in_scope: list[OtherRepository]) -> bool:
    """Whether `item`, from the workspace's memory, is anchored only to other repositories and must be excluded.

    A conversation was copied to them. A note from release 0.1.0 was not, and is kept if one of them is `in_scope`.
    """
    paths = dict.fromkeys(anchor.path for anchor in item.anchors)
    if item.kind not in ("chat", "note") or not paths or not all(map(project.find_repository, paths)):
        return False
    repositories = project.find_repositories(paths)
    episode = item.ref.removeprefix("chat:")
    has_copy = item.kind == "chat" and any(
        each.project.memory.episodes.find_episode_ids(episode) for each in repositories
    )
    return has_copy or not any(each in in_scope for each in repositories)


def _copy_turn(project: Project, repository: OtherRepository, turn: StoredTurn) -> None:
    memory = repository.project.memory
    with memory.file.transaction():
        if copy := next((each for each in memory.episodes.get_episode_turns(turn.episode) if each.at == turn.at), None):
            if copy.outcome != turn.outcome:
                memory.episodes.set_outcome(copy.id, turn.outcome)
        elif memory.recording.is_enabled(turn.session):
            changed = _select_anchors(project, repository, map(Anchor, turn.changed))
            anchors = _select_anchors(project, repository, turn.anchors)
            branch = read_head(repository.project.workspace.root)[1]
            edits = [
                edit._replace(path=repository.strip_prefix(edit.path))
                for edit in turn.edits
                if project.find_repository(edit.path) == repository
            ]
            copy = replace(turn, edits=edits, anchors=anchors, changed=[each.path for each in changed], branch=branch)
            sql = "SELECT folder, agent FROM conversations WHERE session = ?"
            directory, agent = project.memory.file.execute(sql, turn.session)[0]
            memory.episodes.copy_turn(copy, directory=directory, agent=agent)
    memory.wake_background_tasks()


def _select_anchors(project: Project, repository: OtherRepository, anchors: Iterable[Anchor]) -> list[Anchor]:
    own_anchors = (anchor for anchor in anchors if project.find_repository(anchor.path) == repository)
    return [anchor._replace(path=repository.strip_prefix(anchor.path)) for anchor in own_anchors]


def _list_paths(turn: StoredTurn) -> list[str]:
    return [*(anchor.path for anchor in turn.anchors), *turn.changed]
