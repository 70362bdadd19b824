"""The trace of a recall: each entry's reason, scores and matched terms, and the omitted refs."""

import sqlite3
from contextlib import closing
from typing import Any

from afterword.recall.model import RecallResult
from afterword.text.tokenizer import tokenize

MAX_TERMS = 200


def build_trace(result: RecallResult) -> dict[str, Any]:
    """Returns JSON data. Of the prompt, it contains only the terms that also occur in an entry."""
    hits = _count_term_matches(result.terms[:MAX_TERMS], [entry.text for entry in result.entries])
    entries = [
        {name: getattr(entry, name) for name in ("ref", "section", "title", "why", "path", "line", "scores")}
        | {"characters": len(entry.text), "terms": matched}
        for entry, matched in zip(result.entries, hits, strict=True)
    ]
    return {
        "entries": entries,
        "left_out": [{"ref": ref, "why": why} for ref, why in result.omitted],
        "warnings": result.warnings,
        "characters": len(result.block),
        "milliseconds": result.milliseconds,
    }


def format_trace(trace: dict[str, Any]) -> str:
    times = ", ".join(f"{name} {value} ms" for name, value in reversed(trace["milliseconds"].items()))
    lines = [f"{len(trace['entries'])} items, {trace['characters']:,} characters ({times})", *trace["warnings"]]
    for entry in trace["entries"]:
        lines.append(f"{entry['section']}: {entry['ref']}: {entry['why']}")
        scores = ", ".join(f"{name} {value}" for name, value in entry["scores"].items())
        matched = " ".join(f"{term}×{count}" if count > 1 else term for term, count in entry["terms"].items())
        if details := "; ".join(filter(None, [scores, matched and f"matched {matched}"])):
            lines.append(f"    {details}")
    return "\n".join(lines + [f"left out: {omitted['ref']}: {omitted['why']}" for omitted in trace["left_out"]])


def _count_term_matches(query_terms: list[str], texts: list[str]) -> list[dict[str, int]]:
    """Counts each query term in each text. FTS5 does not report this, but FTS4's `matchinfo` does."""
    from sqlite_fts4 import decode_matchinfo

    hits: list[dict[str, int]] = [{} for _ in texts]
    if query_terms and texts:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute("CREATE VIRTUAL TABLE entries USING fts4 (terms)")
            rows = [(row, " ".join(tokenize(text))) for row, text in enumerate(texts)]
            connection.executemany("INSERT INTO entries (rowid, terms) VALUES (?, ?)", rows)
            for row, info in connection.execute(
                "SELECT rowid, matchinfo(entries, 'y') FROM entries WHERE terms MATCH ?",
                [" OR ".join(f'"{term}"' for term in query_terms)],
            ):
                hits[row] = {
                    term: count for term, count in zip(query_terms, decode_matchinfo(info), strict=False) if count
                }
    return hits
