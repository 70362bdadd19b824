"""Derives decision items from episodes. All statements of one rule become one item, which quotes the latest."""

import json
from dataclasses import replace

from afterword.memory.catalog.store import Catalog
from afterword.memory.decisions.overrides import Overrides, is_echo
from afterword.memory.decisions.remember_parser import strip_remember_request
from afterword.memory.decisions.standing import get_standing
from afterword.memory.decisions.statements import (
    MAX_CONTEXT_LENGTH,
    Statement,
    compute_statement_id,
    extract_statements,
)
from afterword.memory.items import Item, Part, split_sentences
from afterword.memory.store.episodes import StoredTurn
from afterword.memory.store.notes import Note, NoteStore
from afterword.text.tokenizer import truncate_line

MAX_ANCHORS = 12

Decisions = dict[str, Item | None]  # By ref. None if a note overrides the decision.


def extract_decisions(turns: list[StoredTurn], overrides: Overrides) -> tuple[list[StoredTurn], Decisions]:
    """Returns `turns` without the text that a note replaces, and the decisions that they state."""
    remaining_turns, decisions, previous = [], Decisions(), ("", "")
    for turn in turns:
        # A remember request stays only in its note. Otherwise it would be recalled after the note is edited.
        if turn.noted and not (turn := replace(turn, asked=strip_remember_request(turn.asked))).asked:
            continue
        statements = extract_statements(turn.asked, *previous) if get_standing(turn).is_in_force else []
        turn, kept = overrides.apply(turn, statements)
        # The repositories outside the workspace derive these decisions from their copies of the turn.
        is_external = turn.anchors and all(anchor.is_external for anchor in turn.anchors)
        for statement in [] if is_external else statements:
            decisions[f"decision:{statement.id}"] = _build_decision_item(turn, statement) if statement in kept else None
        remaining_turns += [turn] * bool(turn.asked or turn.answered)
        previous = ("", "") if turn.forgotten else (turn.asked, turn.answered)
    return remaining_turns, decisions


def put_decisions(catalog: Catalog, source: str, decisions: Decisions) -> None:
    """Replaces the statements of the episode whose ref is `source`. Call it in a transaction."""
    new = {ref: item and json.dumps(vars(item), ensure_ascii=False) for ref, item in decisions.items()}
    old = dict(catalog.execute("DELETE FROM statements WHERE source = ? RETURNING ref, json", source))
    catalog.connection.executemany("INSERT INTO statements VALUES (?, ?, ?)", [(source, *row) for row in new.items()])
    for ref in sorted(new.keys() | old.keys()):
        if new.get(ref) != old.get(ref):
            merge_statements(catalog, ref)


def merge_statements(catalog: Catalog, ref: str) -> None:
    """Updates the item `ref` from its statements. There is none while a note states the same rule."""
    rows = catalog.fetch_column("SELECT json FROM statements WHERE ref = ? AND json IS NOT NULL", ref)
    if not rows or catalog.execute("SELECT 1 FROM items WHERE restates = ? AND restates != ''", ref):
        catalog.delete_item(ref)
        return
    items = [Item.from_json(json.loads(row)) for row in rows]
    latest = max(items, key=lambda item: item.at)
    repetitions = len({item.session for item in items})
    catalog.put_item(replace(latest, repetitions=repetitions, is_rule=any(item.is_rule for item in items)))


def find_overridden_episodes(catalog: Catalog, notes: NoteStore, note: Note) -> set[str]:
    """Returns the ids of the episodes that state any text of `note`, or the proposal that it started as."""
    texts = {revision.body.text for revision in note.revisions if revision.body}
    sql = "SELECT substr(source, 6) FROM statements WHERE ref IN (SELECT 'decision:' || value FROM json_each(?))"
    episodes = catalog.fetch_column(sql, json.dumps([note.id, *map(compute_statement_id, texts)]))
    if (first := note.revisions[0]).state == "proposed" and first.body and not episodes:
        episodes = notes.file.fetch_column("SELECT episode FROM turns WHERE instr(asked, ?)", first.body.text)
    return set(episodes)


def _build_decision_item(turn: StoredTurn, statement: Statement) -> Item:
    # The reply's restatement names the subject of an answer such as "seven, the auditors insist".
    sentences = split_sentences(turn.answered[:1000])[:2] if statement.context else []
    echo = next((each for each in sentences if is_echo(each, statement.context) or is_echo(each, statement.text)), "")
    parts = [
        Part("", statement.text),
        Part("In answer to", statement.context),
        Part("Agent", truncate_line(echo, MAX_CONTEXT_LENGTH)),
    ]
    return Item(
        f"decision:{statement.id}",
        turn.at,
        truncate_line(statement.text, 100),
        [part for part in parts if part.text],
        turn.anchors[:MAX_ANCHORS],
        changed=turn.changed[:MAX_ANCHORS],
        origin="said by the user",
        session=turn.session,
        branch=turn.branch,
        private=True,
        source=f"chat:{turn.episode}",
        turn=turn.id,
        is_rule=statement.is_rule,
        edits=[] if statement.is_rule else turn.edits,  # Discarding an edit does not revoke a rule.
    )
