"""Scores `callers` or `references` against a compiler's answers or a traced test run. See docs/code-graph.md.

ANSWERS has a row for each use, with tabs between: its `path:line`, its target's `path:line`, and the target's name.
The programs in callers_oracles/ write it.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import mean

from afterword.code.code_index import CodeIndex
from afterword.code.parsing.facts import get_last_name
from afterword.workspace.identity import find_workspace


def score_answers(index, answers, is_static, scores_references, verbose):
    definitions = {
        f"{path}:{definition.line}\t{get_last_name(definition.name)}": definition
        for path in index.list_paths()
        for definition in index.list_definitions(path)
        if definition.kind in ("function", "method") or scores_references
    }
    true_sites, targets_by_site = defaultdict(set), defaultdict(set)
    for row in filter(None, answers.splitlines()):
        site, target = row.split("\t", 1)
        # Every line has names, so a line counts against `references` only if it binds the same name.
        targets_by_site[site, target.partition("\t")[2] if scores_references else ""].add(definitions.get(target))
        if target in definitions and not target.startswith(f"{site}\t"):
            true_sites[definitions[target].symbol].add(site)

    @cache
    def find_overrides(method):
        """Returns the symbols that an override of `method` would have."""
        owner, dot, name = method.symbol.rpartition(".")
        owners = (
            index.find_definitions(get_last_name(method.name.rpartition(".")[0])) if method.kind == "method" else []
        )
        subclasses = (
            index.create_graph().find_subclasses(owner)
            if any(definition.symbol == owner for definition in owners)
            else []
        )
        return {subclass.symbol + dot + name for subclass in subclasses}

    metrics = defaultdict(list)
    for symbol, expected in sorted(true_sites.items()):
        graph, name = index.create_graph(), get_last_name(symbol.partition("::")[2]) if scores_references else ""
        uses = graph.find_references(symbol) if scores_references else graph.find_callers(symbol)
        reported = {f"{use.path}:{use.line}": use.certain for use in uses}
        false_positives = {site for site in reported.keys() - expected if (site, name) in targets_by_site}
        if is_static:  # A compiler resolves a call to the declaration, not to the override that runs.
            false_positives = {
                site
                for site in false_positives
                if not any(other and symbol in find_overrides(other) for other in targets_by_site[site, name])
            }
        for prefix, sites in ("", reported.keys()), ("certain_", {site for site in reported if reported[site]}):
            metrics[prefix + "recall"].append(len(sites & expected) / len(expected))
            if sites & (expected | false_positives):
                metrics[prefix + "precision"].append(len(sites & expected) / len(sites & (expected | false_positives)))
        if verbose:
            wrong = {site for site in false_positives if reported[site]}
            for error_kind, sites in (
                ("missed", expected - reported.keys()),
                ("wrong", wrong),
                ("extra", false_positives - wrong),
            ):
                if sites:
                    print(error_kind, len(sites), symbol, min(sites), file=sys.stderr)
    return {
        "definitions": len(true_sites),
        **{name: round(mean(values), 3) for name, values in sorted(metrics.items())},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--traced", action="store_true", help="the answers come from a run, not from a compiler")
    parser.add_argument("--references", action="store_true", help="score every use of every kind of definition")
    parser.add_argument("--verbose", action="store_true", help="list one site for each kind of error of each function")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ["AFTERWORD_HOME"] = data_directory
        index = CodeIndex(find_workspace(options.root.resolve()))
        index.refresh()
        answers = options.answers.read_text()
        print(json.dumps(score_answers(index, answers, not options.traced, options.references, options.verbose)))
        index.close()


if __name__ == "__main__":
    main()
