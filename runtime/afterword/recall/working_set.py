"""What the user is working on, apart from the prompt: changed files, recent conversations and opened files."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from afterword.memory.catalog.store import CatalogView
from afterword.memory.items import Item
from afterword.recall.model import RecallContext

MAX_RECENT_EPISODES = 20
MAX_CHANGED_PATHS = 40  # A larger diff is a merge or a reformatting, and says little about any one file.


@dataclass(frozen=True)
class WorkingSet:
    changed_paths: Collection[str] = ()  # Uncommitted, or changed on this branch.
    branch: str = ""  # Empty on the default branch.
    # The last episode of each other conversation, newest first. `changed` covers all its recent episodes.
    episodes: list[Item] = field(default_factory=list)
    opened_paths: Collection[str] = ()  # Read or edited in this conversation.
    edited_paths: Collection[str] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.changed_paths or self.opened_paths or any(episode.changed for episode in self.episodes))


def build_working_set(view: CatalogView, context: RecallContext, changed_paths: list[str], branch: str) -> WorkingSet:
    by_session: dict[str, Item] = {}
    for episode in view.list_newest("chat", MAX_RECENT_EPISODES):
        newest = by_session.get(episode.session, episode)
        by_session[episode.session] = replace(newest, changed=list(dict.fromkeys(newest.changed + episode.changed)))
    current = by_session.pop(context.excluded_session, None) if context.excluded_session else None
    edited_paths = current.changed if current else []
    return WorkingSet(
        changed_paths if len(changed_paths) <= MAX_CHANGED_PATHS else (),
        branch,
        list(by_session.values()),
        {*context.opened_paths, *edited_paths},
        edited_paths,
    )
