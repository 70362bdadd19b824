"""Adding and removing an entry changes nothing else, however the file is laid out."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from afterword_acp.setup import jsonc
from afterword_acp.setup.harness_patch import McpRow

TRIVIA = st.sampled_from(
    ["", " ", "\n", "\n\t", "\r\n  ", ' // kept, "}\n', "/* kept, {\n */"]
)  # Whitespace and comments.
KEYS = st.sampled_from(["a", "b", "//", '"', "名"])
LEAVES = st.sampled_from([1, True, "/* x */", "\\", ",}", [1, {"a": 2}]])
OBJECTS = st.dictionaries(KEYS, st.recursive(LEAVES, lambda inner: st.dictionaries(KEYS, inner), max_leaves=4))


def format_randomly(value, draw):
    if not isinstance(value, dict):
        return json.dumps(value)
    members = [
        f"{draw(TRIVIA)}{json.dumps(key)}{draw(TRIVIA)}:{draw(TRIVIA)}{format_randomly(inner, draw)}{draw(TRIVIA)}"
        for key, inner in value.items()
    ]
    return "{" + ",".join(members) + "," * bool(members and draw(st.booleans())) + draw(TRIVIA) + "}"


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(OBJECTS, OBJECTS, st.data())
def test_json_keeps_every_value_and_comment(outer, servers, data):
    value = outer | {"servers": servers}
    text = data.draw(TRIVIA) + format_randomly(value, data.draw) + data.draw(TRIVIA)
    added = jsonc.set_value(text, ["servers", "ours", "command"], "C:\\名")
    assert jsonc.get_value(added, []) == outer | {"servers": servers | {"ours": {"command": "C:\\名"}}}
    removed = jsonc.remove_key(added, ["servers", "ours"])
    assert jsonc.get_value(removed, []) == value
    assert text.count("kept") == added.count("kept") == removed.count("kept")
    for key in value:
        assert jsonc.get_value(jsonc.remove_key(text, [key]), []) == {
            name: value[name] for name in value if name != key
        }


@pytest.mark.parametrize("text", ["", "{}", '{"a":1}', '{\n  "a": 1\n}\n', '{"ours": 1, "ours": 2}'])
def test_strict_json_stays_strict(text):
    added = jsonc.set_value(text, ["ours"], 3)
    assert json.loads(added)["ours"] == 3
    assert "ours" not in json.loads(jsonc.remove_key(added, ["ours"]))


@pytest.mark.parametrize(
    "text",
    [
        "# As Harness writes it.\n[]\n",
        "- id: a\n# The end.\n",
        "---\n  - id: a\n    config: {b: 1}\n...\n",
        '[{"id": "a", "disabled": true}]',
        "- insert:\n    - id: a\n      config:\n        text: |\n          two\n          lines\n",
    ],
)
def test_adding_and_removing_the_row_restores_the_patch(text):
    row = McpRow()
    added = row.add(row.add(text, "/old/afterword"), "C:\\A b: #c\\afterword.exe")
    (added_patch,) = [patch for patch in yaml.safe_load(added) if patch not in yaml.safe_load(text)]
    assert added_patch["insert"][0]["config"]["command"] == "C:\\A b: #c\\afterword.exe"
    assert row.remove(added) == text


def test_removing_the_row_keeps_a_sibling_row():
    added = McpRow().add("", "/bin/afterword") + "  # Mine.\n  - id: mine\n"
    assert McpRow().remove(added) == "- insert:\n  # Mine.\n  - id: mine\n"
