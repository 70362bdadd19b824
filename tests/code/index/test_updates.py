"""An updated index equals a fresh one, for every kind of file that is not plain source code."""

import json
import random
from contextlib import closing

import pytest

from afterword.code.code_index import CodeIndex
from afterword.code.parsing.facts import get_last_name
from afterword.workspace.identity import find_workspace

NAMES = ["fare", "zone", "stop"]
NOTEBOOK = {"cells": [{"cell_type": "code", "source": ["def NAME(): ...\n", "OTHER()"]}], "nbformat": 4}
TEMPLATES = {
    "src/NAME.ts": "export function NAME() { OTHER() }\n",
    "src/A.vue": "<script setup>import { NAME } from '@/NAME'</script>\n<template>{{ NAME(OTHER) }}</template>\n",
    "src/B.svelte": "<script>import { NAME } from './NAME'\nfunction OTHER() {}</script>\n{NAME()}\n",
    "src/C.astro": "---\nimport { NAME } from './NAME'\n---\n<b>{NAME(OTHER)}</b>\n",
    "vite.config.js": "export default { resolve: { alias: { '@': './src', OTHER: './NAME' } } }\n",
    "study.ipynb": json.dumps(NOTEBOOK, indent=1),
    "bin/run": "#!/usr/bin/env python3\ndef NAME(): OTHER()\n",
    "lib.sh": "NAME() { OTHER; }\n",
    "a.bats": '@test "a" {\n  NAME\n}\n',
    "Sources/A/a.swift": "func NAME() { OTHER() }\n",
    "lib/a.dart": "void NAME() { OTHER(); }\n",
    "a.scala": "object A { def NAME() = OTHER() }\n",
    "a.lua": "function NAME() OTHER() end\n",
    "a.sql": "CREATE TABLE NAME (id int REFERENCES OTHER(id));\n",
    "a.rb": "class A\n  attr_reader :NAME\nend\n",
    "a.html.erb": "<%= ride.NAME %>\n",
    "Page.razor": "<b>@OTHER()</b>\n@code { int NAME() => 1; }\n",
    "a.yml": "NAME:\n  OTHER: 1\n",
    "a.toml": "[NAME]\nOTHER = 1\n",
    "a.json": '{"NAME": {"OTHER": 1}}\n',
    "a.rst": "NAME\n====\n\nOTHER\n",
    "a.html": "<p>{{ NAME }}</p>\n",
}


def change_file(repo, generator, path_template):
    """Writes, truncates, renames or deletes one file. Truncation removes a shebang, or leaves invalid syntax."""
    name, other = generator.sample(NAMES, 2)
    path, text = (
        each.replace("NAME", name).replace("OTHER", other) for each in (path_template, TEMPLATES[path_template])
    )
    action = generator.choice(["write", "write", "truncate", "rename", "delete"])
    file = repo.root / path
    if action == "write" or not file.exists():
        repo.write(path, text)
    elif action == "truncate":
        repo.write(path, text[2 : generator.randrange(len(text))])
    elif action == "rename":
        file.replace(file.with_name(f"moved-{file.name}"))
    else:
        file.unlink()


def dump_index(index):
    paths = sorted(index.list_paths())
    definitions = [definition for path in paths for definition in index.list_definitions(path)]
    symbols = sorted({each.symbol for each in definitions if get_last_name(each.name) in NAMES})
    return {
        "paths": paths,
        "definitions": definitions,
        "skipped": index.list_skipped_files(),
        "words": [index.find_word_paths(name) for name in NAMES],
        "search": [index.search(name, limit=50) for name in NAMES],
        "references": {symbol: index.create_graph().find_references(symbol) for symbol in symbols},
        "importers": {path: index.create_graph().find_importers(path) for path in paths},
    }


@pytest.mark.parametrize("seed", range(3))
def test_updated_index_equals_a_fresh_one(repo, seed):
    generator = random.Random(seed)
    with closing(CodeIndex(find_workspace(repo.root))) as index:
        for _ in range(4):
            for path_template in TEMPLATES:
                change_file(repo, generator, path_template)
            index.refresh()
            updated = dump_index(index)
    with closing(CodeIndex(find_workspace(repo.root))) as index:
        index.rebuild()
        assert dump_index(index) == updated
    assert any(updated["references"].values())
