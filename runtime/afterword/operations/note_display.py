"""Formats notes and conversations for operations: in full, as one line, and as JSON data."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from afterword.errors import NotFound
from afterword.memory.items import Anchor, deduplicate_anchors, format_date
from afterword.operations.caller import Caller, Result
from afterword.text.block import quote_lines
from afterword.text.tokenizer import truncate_line

if TYPE_CHECKING:
    from afterword.memory.decisions.anchors import AnchorResolver
    from afterword.memory.store.notes import Note


def describe_note(caller: Caller, note: Note) -> Result:
    from afterword.memory.transfer.markdown_notes import render_note

    caller.try_wait_for_index()
    resolver, body = caller.project.create_anchor_resolver(), note.body
    distinct_anchors = deduplicate_anchors(body.anchors)
    remarks = [remark for anchor in distinct_anchors if (remark := resolver.locate(anchor).change_description)]
    summary = ", ".join(f"{anchor.path}::{anchor.symbol}".removesuffix("::") for anchor in distinct_anchors)
    details = {
        "Reason": body.reason,
        "About": summary,
        "Check": "; ".join(remarks),
        "From": ", ".join(filter(None, dict.fromkeys([body.author, body.source]))),
    }
    lines = [format_note_line(note, 0), body.text, *(f"{name}: {value}" for name, value in details.items() if value)]
    data = {"remarks": remarks, "markdown": render_note(note), "locations": locate_anchors(resolver, body.anchors)}
    return Result("\n".join(lines), serialize_note(note) | data | _find_source_turn(caller, note))


def locate_anchors(resolver: AnchorResolver, anchors: Iterable[Anchor]) -> list[dict[str, Any]]:
    """Returns where the anchored code is now. A file is listed only if none of its definitions is."""
    statuses = [each for each in map(resolver.locate, deduplicate_anchors(anchors)) if each.state != "gone"]
    definitions = [status.definition for status in statuses if status.definition]
    paths = {status.path for status in statuses} - {definition.path for definition in definitions}
    locations = [(each.path, each.line, each.name) for each in definitions] + [(path, 1, "") for path in sorted(paths)]
    return [{"path": path, "line": line, "symbol": symbol} for path, line, symbol in dict.fromkeys(locations)]


def _find_source_turn(caller: Caller, note: Note) -> dict[str, Any]:
    """Returns the `session` and `turn` that stated the decision which `note` started as, if there is one."""
    memory, original = caller.project.memory, note.revisions[0].body
    for source in memory.catalog.fetch_column("SELECT source FROM statements WHERE ref = ?", f"decision:{note.id}"):
        if turns := memory.episodes.get_episode_turns(source.removeprefix("chat:")):
            turn = next((turn for turn in turns if original and original.text in turn.asked), turns[0])
            return {"session": turn.session, "turn": turn.id}
    return {"session": "", "turn": 0}


def describe_unrecalled(caller: Caller, ref: str) -> Result:
    """Shows an episode that is not in the catalog, such as a forgotten one, so that it can be read before a purge."""
    turns = caller.project.memory.episodes.get_episode_turns(episode := find_episode(caller, ref))
    lines = [
        f"chat:{episode} is not recalled: {'forgotten' if turns[-1].forgotten else turns[-1].outcome}.",
        *(f"User:\n{quote_lines(turn.asked)}\nAgent:\n{quote_lines(turn.answered)}" for turn in turns),
    ]
    return Result("\n".join(lines), {"ref": f"chat:{episode}", "turns": [asdict(turn) for turn in turns]})


def find_episode(caller: Caller, ref: str) -> str:
    prefix = ref.removeprefix("chat:")
    episodes = caller.project.memory.episodes.find_episode_ids(prefix) if prefix else []
    if len(episodes) != 1:
        raise NotFound(ref, [f"chat:{episode}" for episode in episodes[:5]])
    return episodes[0]


def get_display_state(note: Note) -> str:
    from afterword.memory.decisions.standing import get_standing

    return "expired" if get_standing(note).status == "expired" else note.state


def format_note_line(note: Note, width: int = 160, *, prefix: str = "") -> str:
    """`prefix` is the directory of the nested repository that has the note, as in `serialize_note`."""
    body = note.body
    labels = {
        get_display_state(note): get_display_state(note) != "active",
        f"in {prefix}": prefix,
        "pinned": body.pinned,
        "shared": body.shared,
        "everywhere": note.scope == "user",
        "by an agent": body.source == "agent",
        f"key {body.key}": body.key,
        f"until {body.expires}": body.expires,
    }
    summary = ", ".join(
        [body.kind, *(label for label, applies in labels.items() if applies), *(f"#{tag}" for tag in body.tags)]
    )
    return f"{note.ref} {format_date(note.text_changed_at)} ({summary})" + (
        f": {truncate_line(body.text, width)}" if width else ""
    )


def serialize_note(note: Note, prefix: str = "") -> dict[str, Any]:
    rivals = [{"revision": rival.id, **asdict(rival.body)} for rival in note.concurrent_revisions if rival.body]
    header = {"ref": note.ref, "revision": note.current.id, "state": get_display_state(note), "scope": note.scope}
    anchors = tuple(anchor._replace(path=prefix + anchor.path) for anchor in note.body.anchors)
    return header | {"at": note.text_changed_at, **asdict(note.body), "anchors": anchors, "rivals": rivals}
