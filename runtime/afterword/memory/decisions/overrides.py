"""The user's changes to extracted decisions. Each is stored as a note with the decision's id, which replaces it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from afterword.memory.decisions.extraction import infer_kind
from afterword.memory.decisions.statements import Statement, compute_statement_id
from afterword.memory.items import Item, split_sentences
from afterword.memory.store.episodes import StoredTurn
from afterword.memory.store.notes import Note, NoteBody, NoteStore
from afterword.text.tokenizer import tokenize

DECISION_SOURCE = "a conversation"
MIN_ECHO_OVERLAP = 0.5  # The share of a decision's terms in a sentence of the reply that repeats it.


class Overrides:
    """The notes that started as an extracted decision or as a 0.1.0 proposal, and that the user has since changed.

    A note that was forgotten, superseded or reworded also overrides the earlier statements of its former text.
    """

    def __init__(self, notes: NoteStore, all_stores: Iterable[NoteStore]) -> None:
        """`notes` is the repository's store, and `all_stores` has the store of each scope."""
        revised = (note for store in all_stores for note in store.list_conflict_candidates())
        self._retraction_times = dict(sorted(pair for note in revised for pair in _iterate_retractions(note)))
        # Selected by first revision, since rewording changes `source`. A purged note has only its id.
        ids = notes.file.fetch_column(
            """SELECT note FROM revisions WHERE state = 'proposed'
               INTERSECT SELECT note FROM revisions WHERE state != 'proposed'"""
        )
        changed = [note for note in map(notes.get_note, ids) if note and note.state != "proposed"]
        self._texts = {
            body.text for note in changed if (body := note.revisions[0].body) and len(tokenize(body.text)) > 1
        }
        self._ids = {note.id for note in changed} | set(map(compute_statement_id, self._texts))

    def apply(self, turn: StoredTurn, statements: list[Statement]) -> tuple[StoredTurn, list[Statement]]:
        """Removes overridden decisions from `statements` and from the text of `turn`, where they would be recalled."""
        texts = [text for text in self._texts if text in turn.asked]
        removed = [
            each
            for each in statements
            if each.id in self._ids
            or turn.at <= self._retraction_times.get(each.id, 0)
            or any(text in each.text for text in texts)
        ]
        asked, answered = turn.asked, turn.answered
        for text in [*(statement.text for statement in removed), *texts]:
            asked, answered = asked.replace(text, "").strip(), replace_echoes(answered, text)
        if asked != turn.asked:
            turn = (
                replace(turn, asked=asked, answered=answered)
                if tokenize(asked)
                else replace(turn, asked="", answered="")
            )
        return turn, [statement for statement in statements if statement not in removed]


def create_override(notes: NoteStore, decision: Item, author: str) -> Note:
    """Returns a proposed note that copies `decision`. Any later state overrides the decision, and undo restores it."""
    note_id, (text, *others) = decision.ref.removeprefix("decision:"), decision.parts
    reason = "".join(f"{part.speaker}: {part.text}" for part in others if part.speaker != "Agent")
    body = NoteBody(
        text.text, infer_kind(text.text), reason, source=DECISION_SOURCE, author=author, anchors=tuple(decision.anchors)
    )
    return notes.get_note(note_id) or notes.write_revision(note_id, body, "proposed", at=decision.at)


def is_unchanged_decision(note: Note) -> bool:
    """Whether `note` only copies a decision, as it does after the user's change to it is undone."""
    return note.state == "proposed" and note.body.source == DECISION_SOURCE


def is_echo(sentence: str, decision_text: str) -> bool:
    terms = set(tokenize(decision_text))
    return len(terms.intersection(tokenize(sentence))) >= max(MIN_ECHO_OVERLAP * len(terms), 1)


def replace_echoes(reply: str, decision_text: str, replacement: str = "") -> str:
    for sentence in split_sentences(reply):
        if is_echo(sentence, decision_text):
            reply = reply.replace(sentence, replacement)
    return reply.strip()


def _iterate_retractions(note: Note) -> Iterator[tuple[str, float]]:
    """Yields the statement id of each text that the user no longer has in `note`, with the time of that change."""
    current_text = note.body.text if note.state == "active" else ""
    for revision, following in pairwise(note.revisions):
        body = revision.body
        if body and revision.state == "active" and body.text != current_text and body.source != "agent":
            yield compute_statement_id(body.text), following.at
