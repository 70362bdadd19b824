"""The catalog database: searchable items, anchors and vectors of a repository. It is derived and can be deleted."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afterword.memory.catalog import amendments
from afterword.memory.decisions.reversals import Amendment
from afterword.memory.decisions.standing import IS_CURRENT_SQL
from afterword.memory.items import Anchor, Edit, Item
from afterword.storage.database import DerivedDatabase
from afterword.text.tokenizer import tokenize

CATALOG_FILE_NAME = "catalog-5.db"

_SCHEMA = [
    # An ADR belongs to one work tree. A commit belongs to the work trees that `reachable` lists.
    """CREATE TABLE items (
        id INTEGER PRIMARY KEY, ref TEXT NOT NULL, tree TEXT NOT NULL, kind TEXT NOT NULL, at REAL,
        key TEXT, expires REAL, pinned INTEGER, private INTEGER, reverts TEXT, embedded TEXT,
        is_decision INTEGER, is_rule INTEGER, restates TEXT, json TEXT, UNIQUE (ref, tree))""",
    # Covers a count of the visible decisions.
    "CREATE INDEX items_decisions ON items (at, id, kind, tree, private, expires, ref, is_decision) WHERE is_decision",
    "CREATE INDEX items_rules ON items (at) WHERE is_rule",
    "CREATE INDEX items_restating ON items (restates) WHERE restates != ''",
    # Each episode's statement of a decision, as an item. `json` is NULL if a note overrides the decision.
    "CREATE TABLE statements (source TEXT, ref TEXT, json TEXT, PRIMARY KEY (source, ref))",
    "CREATE INDEX statements_by_ref ON statements (ref)",
    "CREATE INDEX items_by_kind ON items (kind, at)",
    "CREATE INDEX items_by_key ON items (key) WHERE key != ''",
    "CREATE INDEX items_pinned ON items (pinned) WHERE pinned",
    "CREATE INDEX items_reverting ON items (reverts) WHERE reverts != ''",
    "CREATE INDEX items_embedded ON items (embedded, kind)",
    "CREATE VIRTUAL TABLE words USING fts5 (terms, tokenize = ascii)",
    "CREATE VIRTUAL TABLE vocabulary USING fts5vocab (words, row)",
    # The last two columns repeat the item's, so that the newest items of a file with thousands come from the index.
    """CREATE TABLE anchors (
        item INTEGER REFERENCES items ON DELETE CASCADE, path TEXT, symbol TEXT, fingerprint TEXT,
        is_commit INTEGER, item_at REAL)""",
    "CREATE INDEX anchors_by_item ON anchors (item)",
    "CREATE INDEX anchors_by_path ON anchors (path, is_commit, item_at DESC, item)",
    "CREATE INDEX anchors_by_fingerprint ON anchors (fingerprint) WHERE fingerprint != ''",
    "CREATE INDEX anchors_by_symbol ON anchors (symbol) WHERE symbol != ''",
    # Where each anchor's definition was last seen, if it has moved or changed much.
    """CREATE TABLE moves (
        tree TEXT, path TEXT, symbol TEXT, fingerprint TEXT, new_path TEXT, new_symbol TEXT, new_fingerprint TEXT,
        PRIMARY KEY (tree, path, symbol, fingerprint)) WITHOUT ROWID""",
    "CREATE INDEX moves_by_new_path ON moves (new_path)",
    *amendments.SCHEMA,
    """CREATE TABLE vectors (
        id INTEGER PRIMARY KEY AUTOINCREMENT, item INTEGER REFERENCES items ON DELETE CASCADE, model TEXT,
        passage TEXT, vector BLOB, UNIQUE (item, model, passage))""",
    "CREATE TABLE reachable (tree TEXT, ref TEXT, PRIMARY KEY (tree, ref)) WITHOUT ROWID",
    "CREATE TABLE renames (old TEXT, new TEXT, ref TEXT, at REAL, PRIMARY KEY (old, new, ref)) WITHOUT ROWID",
    "CREATE INDEX renames_by_new ON renames (new)",
    "CREATE TABLE state (name TEXT PRIMARY KEY, json TEXT) WITHOUT ROWID",
]
# The parameters are a path, a work tree's id and a limit.
LAST_COMMITS_SQL = """SELECT id, at FROM anchors CROSS JOIN items ON id = item CROSS JOIN reachable r USING (ref)
    WHERE path = ? AND is_commit = 1 AND r.tree = ? ORDER BY item_at DESC LIMIT ?"""
# The file in which each anchor's code was last seen. The parameter is the work tree's id.
_ANCHORED_FILES_SQL = """SELECT item, ifnull((
    SELECT new_path FROM moves m WHERE (m.tree, m.path, m.symbol, m.fingerprint) = (?, a.path, a.symbol, a.fingerprint)
    ), path) AS file FROM anchors a"""
# The items whose code has moved to a file or a name that contains the parameter.
_MOVED_TO_SQL = """SELECT item FROM moves CROSS JOIN anchors USING (path, symbol, fingerprint)
    WHERE (new_path, new_symbol) != (path, symbol) AND instr(lower(new_path || '::' || new_symbol), lower(?))"""
_MAX_RENAMES = 20
_MAX_RECENT_COMMITS, _MAX_COMMITTED_PATHS = 5, 20
_MAX_QUERY_WORDS = 20
_COMMON_TERM_COUNT, _MAX_CACHED_GROWTH = 30, 1.02


class Catalog(DerivedDatabase):
    page_size = 16384  # Nearly halves the time in which a purge rewrites the file.

    def __init__(self, directory: Path) -> None:
        super().__init__(directory / CATALOG_FILE_NAME, _SCHEMA)
        self._common_terms: dict[str, int] = {}
        self._cached_item_count = 0

    def count_documents(self, terms: Iterable[str], item_count: int) -> dict[str, int]:
        """Counting takes as long as a term is frequent, so high counts are cached until `item_count` has grown."""
        if item_count > self._cached_item_count * _MAX_CACHED_GROWTH:
            self._common_terms, self._cached_item_count = {}, item_count
        counts = {term: self._common_terms.get(term, 0) for term in terms}
        sql = "SELECT value, (SELECT doc FROM vocabulary WHERE term = value) FROM json_each(?)"
        for term, count in self.execute(sql, json.dumps([term for term, count in counts.items() if not count])):
            counts[term] = count or 0
            if counts[term] >= _COMMON_TERM_COUNT:
                self._common_terms[term] = count
        return counts

    def put_item(self, item: Item, tree: str = "") -> None:
        with self.transaction() as connection:
            columns = (item.kind, item.at, item.key, item.expires, item.pinned, item.private, item.reverts)
            decision_columns = (item.is_decision, item.is_rule, item.restates)
            row = self.fetch_value(
                """INSERT INTO items VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, '', ?10, ?11, ?12, ?13)
                   ON CONFLICT DO UPDATE SET at = ?4, key = ?5, expires = ?6, pinned = ?7, private = ?8,
                       embedded = '', is_decision = ?10, is_rule = ?11, restates = ?12, json = ?13 RETURNING id""",
                *(item.ref, tree, *columns, *decision_columns, json.dumps(vars(item), ensure_ascii=False)),
            )
            self.execute(
                "INSERT OR REPLACE INTO words (rowid, terms) VALUES (?, ?)", row, " ".join(get_item_terms(item))
            )
            amendments.store_amendments(self, row, item)
            self.execute("DELETE FROM anchors WHERE item = ?", row)
            anchor_rows = [(row, *anchor, item.kind == "commit", item.at) for anchor in item.anchors]
            connection.executemany("INSERT INTO anchors VALUES (?, ?, ?, ?, ?, ?)", anchor_rows)

    def delete_item(self, ref: str, tree: str = "") -> None:
        with self.transaction():
            for row in self.fetch_column("DELETE FROM items WHERE ref = ? AND tree = ? RETURNING id", ref, tree):
                self.execute("DELETE FROM words WHERE rowid = ?", row)

    def get_state(self, name: str) -> Any:
        return json.loads(self.fetch_value("SELECT json FROM state WHERE name = ?", name) or "null")

    def set_state(self, name: str, value: Any) -> None:
        self.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", name, json.dumps(value))


@dataclass(frozen=True)
class CatalogView:
    """Queries over the items visible in one work tree: its own commits and ADRs, and no expired notes."""

    catalog: Catalog
    tree: str
    shared_only: bool = False

    def find_by_ref(self, ref: str) -> list[Item]:
        """Returns up to six items whose ref starts with `ref`."""
        return list(self._select_items("ref >= ? AND ref < ? LIMIT 6", ref, ref + "\U0010ffff").values())

    def get_visible_items(self, rows: Sequence[int], limit: int) -> dict[int, Item]:
        """Returns the first `limit` visible items among `rows`, in the order of `rows`."""
        condition = "id IN (SELECT value FROM json_each(?))"
        visible = {row for (row,) in self._select("id", condition, json.dumps(rows))}
        selected = [row for row in rows if row in visible][:limit]
        items = self._select_items(condition, json.dumps(selected))
        return {row: items[row] for row in selected if row in items}

    def list_newest(self, kind: str, limit: int) -> list[Item]:
        return list(self._select_items("kind = ? ORDER BY at DESC LIMIT ?", kind, limit).values())

    def list_between(self, kind: str, start: float, end: float, limit: int) -> list[Item]:
        condition = "kind = ? AND at >= ? AND at < ? ORDER BY at DESC LIMIT ?"
        return list(self._select_items(condition, kind, start, end, limit).values())

    def list_pinned(self) -> list[Item]:
        return list(self._select_items("pinned ORDER BY at DESC").values())

    def list_rules(self, limit: int) -> list[Item]:
        """Returns conventions, those stated most often first, and then the newest."""
        condition = "is_rule AND NOT pinned ORDER BY json ->> 'repetitions' DESC, at DESC LIMIT ?"
        return list(self._select_items(condition, limit).values())

    def list_decisions(
        self, limit: int, offset: int = 0, query: str = "", kind: str = "", path: str | None = None
    ) -> list[Item]:
        """Returns a page of the decisions that match `query`, `kind` and `path`, newest first."""
        condition, parameters = _build_decision_filter(query, kind, path, self.tree)
        order = "ORDER BY at DESC, id DESC LIMIT ? OFFSET ?"
        return list(self._select_items(f"{condition} {order}", *parameters, limit, offset).values())

    def count_decisions(self, query: str = "", kind: str = "", path: str | None = None) -> dict[str, int]:
        """Returns the number of matching decisions of each kind."""
        condition, parameters = _build_decision_filter(query, kind, path, self.tree)
        return dict(self._select("kind, count(*)", f"{condition} GROUP BY +kind", *parameters))

    def count_decisions_by_file(self, query: str = "", kind: str = "") -> dict[str, int]:
        """Returns the number of matching decisions on each file, sorted by path. "" counts those with no anchor."""
        condition, parameters = _build_decision_filter(query, kind, None, self.tree)
        rows = [row for (row,) in self._select("id", condition, *parameters)]
        sql = f"""SELECT ifnull(file, ''), count(DISTINCT value) FROM json_each(?)
                  LEFT JOIN ({_ANCHORED_FILES_SQL}) ON item = value GROUP BY 1 ORDER BY 1"""
        return dict(self.catalog.execute(sql, json.dumps(rows), self.tree))

    def find_by_key(self, key: str) -> list[Item]:
        return list(self._select_items("key = ? AND key != '' ORDER BY at", key).values())

    def count_items(self, kind: str) -> int:
        if kind == "commit":  # Avoids one reachability lookup per commit.
            return int(self.catalog.fetch_value("SELECT count(*) FROM reachable WHERE tree = ?", self.tree))
        return int(self._select("count(*)", "kind = ?", kind)[0][0])

    def estimate_item_count(self) -> int:
        """Returns an upper bound on the item count of all work trees."""
        return int(self.catalog.fetch_value("SELECT coalesce(max(id), 0) FROM items"))

    def get_document_frequencies(self, query_terms: Iterable[str]) -> dict[str, int]:
        return self.catalog.count_documents(query_terms, self.estimate_item_count())

    def search_terms(self, query_terms: Sequence[str], limit: int) -> dict[int, float]:
        """Returns the BM25 score of the top `limit` rows that contain any of `query_terms`, best first."""
        sql = "SELECT rowid, -rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
        return (
            dict(self.catalog.execute(sql, " OR ".join(f'"{term}"' for term in query_terms), limit))
            if query_terms
            else {}
        )

    def get_indexed_terms(self, rows: Iterable[int]) -> dict[int, tuple[str, bool]]:
        """Returns each row's indexed terms, and whether it has vectors."""
        sql = """SELECT value, terms, EXISTS (SELECT 1 FROM vectors WHERE item = value)
                 FROM json_each(?) CROSS JOIN words ON words.rowid = value"""
        return {
            row: (indexed_terms, embedded)
            for row, indexed_terms, embedded in self.catalog.execute(sql, json.dumps(list(rows)))
        }

    def find_anchored_to(self, paths: Iterable[str], limit: int, *, decisions_only: bool = False) -> dict[int, Item]:
        """Returns items anchored to `paths`, newest first. Commits come last, since a file can have hundreds."""
        condition = "path = ?" + " AND is_commit = 0 AND kind != 'chat'" * decisions_only
        condition += " ORDER BY is_commit, item_at DESC LIMIT ?"
        source = "anchors CROSS JOIN items ON id = item"
        rows = [row for path in paths for (row,) in self._select("DISTINCT id", condition, path, limit, source=source)]
        condition = "id IN (SELECT value FROM json_each(?)) ORDER BY kind = 'commit', at DESC LIMIT ?"
        return self._select_items(condition, json.dumps(rows), limit) if rows else {}

    def list_decision_anchors(self, limit: int) -> list[tuple[Anchor, str]]:
        """Returns the anchors of notes, ADRs and extracted decisions, newest first, each with its item's version."""
        columns, source = "path, symbol, fingerprint, ref || ' ' || at", "items CROSS JOIN anchors ON item = id"
        condition = "kind IN ('note', 'adr', 'decision') ORDER BY at DESC LIMIT ?"
        return [(Anchor(*row[:3]), row[3]) for row in self._select(columns, condition, limit, source=source)]

    def find_anchored_under(self, directory: str, limit: int) -> list[Item]:
        condition = "id IN (SELECT item FROM anchors WHERE path >= ? AND path < ?) ORDER BY at DESC LIMIT ?"
        return list(self._select_items(condition, directory, directory + "\U0010ffff", limit).values())

    def find_anchors(self, digests: Iterable[str], symbols: Iterable[str], paths: Iterable[str]) -> list[Anchor]:
        """Returns the anchors with one of `digests` or `symbols`, and decisions' anchors to definitions in `paths`."""
        # A fingerprint is a digest, optionally followed by a semicolon. "<" is the next character.
        sql = """SELECT a.path, symbol, fingerprint FROM json_each(?) CROSS JOIN anchors a
                   WHERE fingerprint != '' AND fingerprint >= value AND fingerprint < value || '<'
                 UNION SELECT path, symbol, fingerprint FROM anchors
                   WHERE symbol != '' AND symbol IN (SELECT value FROM json_each(?))
                 UNION SELECT path, symbol, fingerprint FROM anchors CROSS JOIN items ON id = item
                   WHERE path IN (SELECT value FROM json_each(?)) AND +symbol != '' AND is_decision"""
        rows = self.catalog.execute(sql, *(json.dumps(list(values)) for values in (digests, symbols, paths)))
        return [Anchor(*row) for row in rows]

    def list_committed_with(self, path: str) -> list[str]:
        """Returns the files of the last few commits that changed `path`, newest first."""
        sql = f"SELECT path FROM ({LAST_COMMITS_SQL}) CROSS JOIN anchors ON item = id ORDER BY at DESC LIMIT ?"
        return self.catalog.fetch_column(sql, path, self.tree, _MAX_RECENT_COMMITS, _MAX_COMMITTED_PATHS)

    def find_amendments(self, statement: Amendment) -> list[Amendment]:
        return amendments.find_amendments(
            self.catalog, statement, self.get_document_frequencies, shared_only=self.shared_only
        )

    def count_decisions_about(self, terms: set[str], before: float) -> int:
        condition = "id IN (SELECT rowid FROM words WHERE words MATCH ?) AND +kind IN ('note', 'decision') AND +at < ?"
        return int(self._select("count(*)", condition, " ".join(f'"{term}"' for term in terms), before)[0][0])

    def list_branch_edits(self, branch: str, after: float) -> list[Edit]:
        """Returns the edits of the first conversations on `branch` that ended after `after`."""
        sql = """SELECT value FROM (SELECT json AS item FROM items WHERE kind = 'chat' AND at >= ? ORDER BY at LIMIT 5),
                 json_each(item, '$.edits') WHERE item ->> 'branch' = ?"""
        return [Edit.from_json(json.loads(edit)) for edit in self.catalog.fetch_column(sql, after, branch)]

    def find_reverts(self, commit: Item) -> list[Item]:
        """Returns the commits whose message says that they revert `commit`, newest first."""
        condition = "reverts != '' AND reverts BETWEEN ? AND ? AND instr(?, reverts) = 1 ORDER BY at DESC"
        return list(self._select_items(condition, commit.ref[: len("commit:") + 7], commit.ref, commit.ref).values())

    def is_reachable(self, commit: Item) -> bool:
        return bool(self.catalog.execute("SELECT 1 FROM reachable WHERE tree = ? AND ref = ?", self.tree, commit.ref))

    def get_current_path(self, path: str) -> str:
        """Returns `path` after the renames in reachable commits."""
        return self._follow_renames(path, "old", "new")[-1]

    def get_former_paths(self, path: str) -> list[str]:
        return self._follow_renames(path, "new", "old")[1:]

    def _follow_renames(self, path: str, from_column: str, to_column: str) -> list[str]:
        sql = f"""SELECT {to_column} FROM renames JOIN reachable USING (ref)
                  WHERE {from_column} = ? AND tree = ? ORDER BY at DESC LIMIT 1"""
        chain = [path]
        while len(chain) < _MAX_RENAMES and (next_path := self.catalog.fetch_value(sql, chain[-1], self.tree)) not in (
            None,
            *chain,
        ):
            chain.append(next_path)
        return chain

    def _select_items(self, condition: str, *parameters: Any) -> dict[int, Item]:
        return {row: Item.from_json(json.loads(text)) for row, text in self._select("id, json", condition, *parameters)}

    def _select(self, columns: str, condition: str, *parameters: Any, source: str = "items") -> list[Any]:
        return self.catalog.execute(
            f"""SELECT {columns} FROM {source}
                WHERE +tree IN ('', ?) AND NOT (private AND ?) AND {IS_CURRENT_SQL} AND {condition}""",
            *(self.tree, self.shared_only, time.time(), self.tree, *parameters),
        )


def _build_decision_filter(query: str, kind: str, path: str | None, tree: str) -> tuple[str, list[str]]:
    """Each word of `query` must occur in a decision's text, key or anchors: as a term, a term's prefix or verbatim.

    `kind` may list several kinds, separated by commas. An empty `path` selects the decisions with no anchor.
    """
    conditions, parameters = ["is_decision", *["instr(?, kind)"] * bool(kind)], [kind] * bool(kind)
    if path:
        conditions.append(f"id IN (SELECT item FROM ({_ANCHORED_FILES_SQL}) WHERE file = ?)")
        parameters += [tree, path]
    elif path is not None:
        conditions.append("NOT EXISTS (SELECT 1 FROM anchors WHERE item = items.id)")
    for word in query.split()[:_MAX_QUERY_WORDS]:
        terms = tokenize(word)
        if terms and word.isascii() and word.isalpha():
            conditions.append(f"id IN (SELECT rowid FROM words WHERE words MATCH ? UNION {_MOVED_TO_SQL})")
            parameters += [f'"{terms[-1]}"* OR "{word}"*', word]
        else:
            conditions.append(
                f"""(instr(lower(key || (SELECT group_concat(value ->> 1) FROM json_each(items.json, '$.parts')) ||
                   (SELECT ifnull(group_concat(path || '::' || symbol), '') FROM anchors WHERE item = items.id)),
                   lower(?)) OR id IN ({_MOVED_TO_SQL}))"""
            )
            parameters += [word, word]
    return " AND ".join(conditions), parameters


def get_item_terms(item: Item) -> list[str]:
    return tokenize(f"{item.text} {item.key}") + get_anchor_terms(item)


def get_anchor_terms(item: Item) -> list[str]:
    """Returns the terms in the paths and symbols of `item.anchors`."""
    names = {name for anchor in item.anchors[:20] for name in (anchor.path.rpartition(".")[0], anchor.symbol)}
    return tokenize(" ".join(sorted(names)))
