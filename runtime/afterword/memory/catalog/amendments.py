"""Stores the statements that may change an earlier decision, and finds those that concern a given one."""

import json
import math
from collections.abc import Callable, Iterable
from itertools import pairwise

from afterword.memory.decisions import reversals
from afterword.memory.decisions.reversals import Amendment, Evidence
from afterword.memory.items import Item, hash_passage, split_sentences
from afterword.storage.database import Database

SCHEMA = [
    # `background` is the cosine of a typical near memory. It is NULL until `link_amendments` has seen the row.
    """CREATE TABLE amendments (
        id INTEGER PRIMARY KEY, item INTEGER REFERENCES items ON DELETE CASCADE, at REAL, text TEXT, passage TEXT,
        form TEXT, background REAL)""",
    "CREATE INDEX amendments_by_item ON amendments (item)",
    "CREATE INDEX amendments_unlinked ON amendments (item) WHERE background IS NULL",
    # A key is a term of the statement, the ref of a memory that is near it, or the time of the prompt that it retracts.
    """CREATE TABLE amendment_keys (
        key TEXT, amendment INTEGER REFERENCES amendments ON DELETE CASCADE, PRIMARY KEY (key, amendment))
        WITHOUT ROWID""",
    "CREATE INDEX amendment_keys_by_amendment ON amendment_keys (amendment)",
]
MAX_CANDIDATES = 20  # For each key, the newest.
# A term identifies a subject if it is in at most this many items, or this share of them. Each statement may be in two.
MAX_TERM_COUNT, MAX_TERM_SHARE = 8, 0.01
MAX_AMENDMENTS = 2
BACKGROUND_RANK = 3  # Among the earlier conversations and notes. The first two may both be on the statement's subject.
MAX_GAP_TO_NEAREST = 0.25
MAX_NEIGHBORS = 60

_VECTOR_JOIN = """amendments a JOIN items ON items.id = a.item
    LEFT JOIN vectors v ON v.item = a.item AND model = embedded AND v.passage = a.passage"""


def store_amendments(catalog: Database, row: int, item: Item) -> None:
    """Call it in the transaction that stores `item` as `row`. An unchanged statement keeps its links."""
    rows = catalog.execute("SELECT at, text, id FROM amendments WHERE item = ?", row)
    outdated = {(at, text): amendment_id for at, text, amendment_id in rows}
    previous_times = {later: earlier for earlier, later in pairwise(item.prompt_times)}
    for _, at, text in reversals.extract_amendments(item):
        if not outdated.pop((at, text), None):
            sql = "INSERT INTO amendments VALUES (NULL, ?, ?, ?, ?, ?, NULL) RETURNING id"
            form = reversals.classify_form(text)
            amendment_id = catalog.fetch_value(sql, row, at, text, _hash_statement(text), form)
            # Most statements are plain prompts, and those count only for the memories that they are linked to.
            keys = set() if form == "none" and item.kind == "chat" else reversals.extract_subject_terms(text)
            if at in previous_times and reversals.retracts_previous_prompt(text):
                keys.add(_format_time_key(previous_times[at]))
            _add_keys(catalog, amendment_id, keys)
    for amendment_id in outdated.values():
        catalog.execute("DELETE FROM amendments WHERE id = ?", amendment_id)


def link_amendments(
    catalog: Database,
    find_nearest: Callable[[bytes], dict[int, float]],
    progress: Callable[[int, int], None] | None,
    limit: int | None,
) -> None:
    """Links each new statement to the earlier memories that are nearer than the rest. Call it once all are embedded.

    Within one project everything resembles everything, so a cosine alone does not show that a subject is the same.
    """
    pending = catalog.execute(
        f"""SELECT a.id, a.at, ref, json ->> 'session', vector FROM {_VECTOR_JOIN}
            WHERE background IS NULL AND embedded != '' ORDER BY a.at DESC LIMIT ?""",
        limit or -1,
    )
    sql = """SELECT items.id, ref, coalesce(nullif(items.json ->> 'session', ''), ref) FROM json_each(?) j
             CROSS JOIN items WHERE items.id = j.value AND kind != 'commit' AND (at < ? OR ref = ?)"""
    for count, (amendment_id, at, own_ref, session, vector) in enumerate(pending, 1):
        cosines = find_nearest(vector) if vector else {}
        neighbors = catalog.execute(sql, json.dumps(list(cosines)), at, own_ref)
        by_source = {source: cosines[row] for row, _, source in reversed(neighbors) if source != (session or own_ref)}
        floor = min(cosines.values()) if len(cosines) == MAX_NEIGHBORS else 0  # Later memories may fill the list.
        ranked = [*sorted(by_source.values(), reverse=True), *[floor] * BACKGROUND_RANK]
        background = max(ranked[BACKGROUND_RANK - 1], ranked[0] - MAX_GAP_TO_NEAREST)
        threshold = max(background, min(reversals.MIN_SIMILARITIES["explicit"]))
        refs = [ref for row, ref, _ in neighbors if cosines[row] > threshold]
        with catalog.transaction():
            if catalog.execute(
                "UPDATE amendments SET background = ? WHERE id = ? RETURNING 1", background, amendment_id
            ):
                _add_keys(catalog, amendment_id, refs)
        if progress:
            progress(count, len(pending))


def find_amendments(
    catalog: Database,
    statement: Amendment,
    count_items: Callable[[Iterable[str]], dict[str, int]],
    *,
    shared_only: bool,
) -> list[Amendment]:
    """Returns the later statements on the subject of `statement`, oldest first. Each text is returned once.

    `count_items` returns the number of items that contain each term.
    """
    max_count = max(MAX_TERM_COUNT, MAX_TERM_SHARE * (catalog.fetch_value("SELECT max(id) FROM items") or 0))
    counts = count_items(reversals.extract_subject_terms(statement.text))
    rare_terms = {term for term, count in counts.items() if count <= max_count}
    time_key = _format_time_key(statement.at)
    keys = [*rare_terms, *reversals.list_alternative_terms(statement.text), statement.ref, time_key]
    if not (postings := _read_postings(catalog, keys, statement.at)):
        return []
    ids = {amendment_id for each in postings.values() for amendment_id in sorted(each)[-MAX_CANDIDATES:]}
    rows = catalog.execute(
        f"""SELECT a.id, ref, a.at, text, form, background, vector FROM {_VECTOR_JOIN}
            WHERE a.id IN (SELECT value FROM json_each(?)) AND NOT (private AND ?)
            AND coalesce(expires > unixepoch(), 1) ORDER BY kind = 'chat', a.at""",
        *(json.dumps(list(ids)), shared_only),
    )
    own_vector = catalog.fetch_value(
        """SELECT vector FROM items JOIN vectors ON item = items.id AND model = embedded
           WHERE ref = ? AND passage = ?""",
        *(statement.ref, _hash_statement(statement.text)),
    )
    own_components, found = _unpack_vector(own_vector), dict[Amendment, float]()  # With the strength of the evidence.
    for amendment_id, *fields, form, background, vector in rows:
        amendment = Amendment(*fields)
        shared_term_count = len(rare_terms & reversals.extract_subject_terms(amendment.text))
        evidence = Evidence(
            form, shared_term_count, _compute_cosine(own_components, _unpack_vector(vector)), background
        )
        is_retraction = amendment_id in postings.get(time_key, ())
        if (is_retraction or reversals.may_amend(amendment, statement, evidence)) and not any(
            _is_duplicate(amendment, other) for other in [statement, *found]
        ):
            found[amendment] = is_retraction + (evidence.similarity or 0) + shared_term_count / 5 + (form != "none") / 5
    strongest = sorted(found, key=lambda amendment: (-found[amendment], -amendment.at))[:MAX_AMENDMENTS]
    return sorted(strongest, key=lambda amendment: amendment.at)


def _add_keys(catalog: Database, amendment_id: int, keys: Iterable[str]) -> None:
    sql = "INSERT OR IGNORE INTO amendment_keys SELECT value, ? FROM json_each(?)"
    catalog.execute(sql, amendment_id, json.dumps(list(keys)))


def _format_time_key(at: float) -> str:
    return f"at:{at}"


def _read_postings(catalog: Database, keys: Iterable[str], after: float) -> dict[str, set[int]]:
    """Maps each key to the ids of the later amendments that have it."""
    sql = """SELECT k.key, json_group_array(amendment) FROM json_each(?) j
             CROSS JOIN amendment_keys k ON k.key = j.value CROSS JOIN amendments ON amendments.id = amendment
             WHERE at > ? GROUP BY k.key"""
    return {key: set(json.loads(ids)) for key, ids in catalog.execute(sql, json.dumps(list(keys)), after)}


def _is_duplicate(first: Amendment, second: Amendment) -> bool:
    """A decision or a note is a span of a prompt, and a note is saved while its turn starts."""
    is_same_turn = abs(first.at - second.at) < 60
    first_text, second_text = " ".join(first.text.split()), " ".join(second.text.split())
    return first_text == second_text or (is_same_turn and second_text in first_text and first.ref.startswith("chat:"))


def _hash_statement(text: str) -> str:
    """Equals the hash of the statement's passage if the statement is a whole part that fits in one."""
    return hash_passage(" ".join(split_sentences(text)))


def _unpack_vector(vector: bytes | None) -> list[int]:
    return memoryview(vector or b"").cast("b").tolist()


def _compute_cosine(left: list[int], right: list[int]) -> float | None:
    """Avoids NumPy, which a short-lived process would have to import."""
    if not left or len(left) != len(right):
        return None
    return math.sumprod(left, right) / (math.sqrt(math.sumprod(left, left) * math.sumprod(right, right)) or 1)
