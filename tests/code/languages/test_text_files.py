"""Configuration keys and document sections are definitions. Secrets and data are not indexed."""

import json

import pytest

from afterword.code.index.record import build_content
from afterword.code.languages import is_indexable
from afterword.code.parsing.extraction import extract_facts
from afterword.code.parsing.words import hash_words
from afterword.workspace.files import UnreadableFileError
from support.marked import index_project


def list_signatures(path, text):
    return [(d.line, d.signature) for d in extract_facts(path, text).definitions]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("app.yaml", "server:\n  port: 80\n  hosts: [a, 'b']\n"),
        ("app.toml", "[server]\nport = 80\nhosts = ['a', \"b\"]\n"),
        ("app.json", '{"server": { // A comment.\n"port": 80,\n"hosts": ["a", "\\u0062"],\n}}'),
    ],
)
def test_keys_are_qualified_and_show_their_values(path, text):
    assert list_signatures(path, text) == [(1, "server:"), (2, "port: 80"), (3, "hosts: a, b")]
    assert [d.name for d in extract_facts(path, text).definitions] == ["server", "server.port", "server.hosts"]


def test_keys_below_template_tags_are_kept():
    text = "{{- if .Values.enabled }}\nname: {{ .Release.Name }}-web\n{{- end }}\nreplicas: 2\n"
    assert list_signatures("deployment.yaml", text) == [(2, "name: …-web"), (4, "replicas: 2")]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("app.yaml", "db:\n  password: marmalade\n"),
        ("app.yaml", "db:\n  password: |\n    first\n    marmalade\n"),
        ("app.yaml", "# old: marmalade\nport: 1\n"),
        ("app.yaml", "credentials:\n  ci:\n    - marmalade\n"),
        ("app.yaml", "url: postgres://app:marmalade@db/app\n"),
        ("pod.yaml", "env:\n- name: DB_PASS\n  value: marmalade\n"),
        ("pod.yaml", "env:\n- value: marmalade\n  name: DB_PASS\n"),
        ("pod.yaml", "kind: Secret\nstringData:\n  db: marmalade\n"),
        ("compose.yaml", "environment:\n  - DB_PASS=marmalade\n"),
        ("config/secrets.yml", "stripe: marmalade\n"),
        ("app.json", '{"port": 1, "apiKey": "marmalade"}'),
        ("app.toml", '[auth]\nadmin = "marmalade"\n'),
        ("app.properties", "spring.datasource.password=marmalade\n"),
        ("config/qa.yml", "password: marmalade on toast\n"),
    ],
)
def test_a_secret_value_reaches_no_part_of_the_index(path, text):
    content = build_content(path, text, None)
    stored = f"{content.definitions} {content.facts} {content.passages} {content.postings}"
    assert content.definitions != b"[]"
    assert "marmalad" not in stored
    assert hash_words("marmalade") not in content.word_hashes


def test_a_message_about_a_password_is_kept():
    text = '{"password": {"short": "That is too short"}}'
    assert list_signatures("locales/en.json", text)[1] == (1, "short: That is too short")


@pytest.mark.parametrize(
    "path",
    ["package-lock.json", "web/pnpm-lock.yaml", "uv.lock", "app/fixtures/users.json", "htmlcov/a.html", ".env.json"],
)
def test_lock_files_and_test_data_are_not_indexed(path):
    assert not is_indexable(path)


def test_a_data_file_adds_a_bounded_amount():
    rows = [{"city": f"city{number}"} for number in range(30_000)]
    assert len(extract_facts("cities.json", json.dumps(rows[:5000], indent=1)).definitions) == 20
    with pytest.raises(UnreadableFileError, match="a data file larger than 512 KB"):
        build_content("cities.json", json.dumps(rows), None)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("guide.rst", "=====\nFares\n=====\n\nZones\n-----\n\n::\n\n  Code\n  ----\n"),
        ("guide.adoc", "\n= Fares\n\n\n== Zones\n----\n== Code\n----\n"),
        ("guide.mdx", "import A from './a'\n# Fares\n\n<A />\n## Zones\n```\n# Code\n```\n"),
    ],
)
def test_sections_of_documents_are_definitions(path, text):
    assert list_signatures(path, text) == [(2, "# Fares"), (5, "## Zones")]


def test_keys_do_not_displace_code_of_the_same_name():
    locales = "".join(f'#- locales/l{number}.json\n{{"refund": "Refund"}}\n' for number in range(9))
    with index_project(f"{locales}#- shop.py\ndef refund(): ...\n") as (graph, _):
        assert [d.kind for d in graph.find_definitions("refund")] == ["function", "key", "key", "key"]
