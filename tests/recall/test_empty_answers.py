"""An empty answer is given only if a text search finds nothing either."""

import pytest

from afterword.errors import NotFound
from afterword.recall import answers, text_search

QUESTIONS = ["callers", "references", "impact"]


@pytest.fixture(autouse=True)
def rides(repo):
    repo.write("rides.py", "def clean_rides(rows):\n    return rows\n")


@pytest.mark.parametrize("question", QUESTIONS)
def test_an_unused_name_gets_a_plain_empty_answer(user, repo, question):
    repo.write("other.py", "class Other:\n    def clean_rides(self): ...\nOther().clean_rides()\n")
    repo.write("image.bin", b"\0clean_rides")
    repo.write(".env", "clean_rides=1\n")
    result = user.run(question, "rides.py::clean_rides")
    assert (result.data, list(result.warnings)) == ([], [])


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("page.jinja", "<p>\n{{ clean_rides(rows) }}"),
        ("jobs.yml", "jobs:\n  - secret_loader: rides.clean_rides\n"),
        ("job.xyz", "\nclean_rides".encode("utf-16")),
        ("seed.py", "import rides\nclean_rides([])\nDATA = '" + "ab " * 1_000_000 + "'"),
    ],
    ids=["template", "configuration", "utf16", "large"],
)
def test_a_name_in_an_unparsed_file_is_reported(user, repo, question, path, content):
    repo.write(path, content)
    result = user.run(question, "clean_rides")
    assert f"occurs as text at {path}:2." in result.text and "no result" in result.text and result.data == []


def test_a_file_that_is_too_large_to_search_is_named(user, repo, monkeypatch):
    monkeypatch.setattr(text_search, "_MAX_FILE_BYTES", 10)
    repo.write("dump.xyz", "nothing of interest")
    assert "could not read dump.xyz" in user.run("references", "clean_rides").text


def test_callers_stays_calls_only_and_points_to_other_uses(user, repo):
    repo.write("jobs.py", "from rides import clean_rides\nSTEPS = [clean_rides]\n")
    result = user.run("callers", "clean_rides")
    assert result.data == [] and "used without a call at jobs.py:2" in result.text
    assert [(row["line"], row["kind"]) for row in user.run("references", "clean_rides").data] == [
        (1, "import"),
        (2, "reference"),
    ]
    assert "jobs.py:2" in user.preview_recall("Where is clean_rides used?").block
    block = user.preview_recall("Who calls clean_rides?").block
    assert "jobs.py:2" in block and "There are none" not in block


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("@app.route('/')\ndef home(): ...", "decorated with app.route"),
        ("from web import View\nclass Page(View):\n    home = 1", "inherits from web.View"),
    ],
)
def test_a_definition_that_a_framework_may_use_is_not_called_unused(user, repo, source, reason):
    repo.write("pages.py", source)
    assert reason in user.run("references", "home").text


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("zone", {"A.java": "class A { int zone; }", "B.java": "class B { int z = a.getZone(); }"}, "B.java:1"),
        ("LogAttribute", {"A.cs": "class LogAttribute {}", "B.cs": "[Log] class B {}"}, "B.cs:1"),
        ("FareTable", {"a.ts": "export class FareTable {}", "b.html": "<fare-table/>"}, "b.html:1"),
    ],
)
def test_a_conventional_variant_of_the_name_is_searched(user, repo, name, files, expected):
    for path, content in files.items():
        repo.write(path, content)
    assert f"which occurs at {expected}" in user.run("references", name).text


def test_a_default_export_is_not_called_unused(user, repo):
    repo.write("pages/home.tsx", "export default function Home() {}")
    assert "default export" in user.run("callers", "Home").text


def test_a_name_with_no_definition_is_searched_as_text(user, repo):
    repo.write("Bill.java", "class Bill {\n  String read(Stop stop) { return stop.getZone(); }\n}\n")
    with pytest.raises(NotFound, match=r"occurs as text at Bill\.java:2"):
        user.run("callers", "Stop.getZone")


def test_an_import_through_an_unknown_alias_is_reported(user, repo):
    repo.write("src/fare.ts", "export const FARE = 1;\n")
    repo.write("src/page.ts", "import { FARE } from 'unknown/fare';\n")
    assert "src/page.ts:1" in user.run("importers", "src/fare.ts").text


def test_impact_lists_the_tests_to_run(user, repo):
    repo.write("tests/test_rides.py", "from rides import clean_rides\ndef test_clean():\n    clean_rides([])\n")
    for subject in ("clean_rides", "rides.py"):
        result = user.run("impact", subject)
        assert result.text.startswith("Tests to run: tests/test_rides.py (test_clean)\n")
        assert [row["name"] for row in result.data] == ["test_clean"]


def test_an_agent_gets_one_page_and_a_program_gets_everything(user, repo):
    repo.write("jobs.py", "from rides import clean_rides\n" + "clean_rides([])\n" * 200)
    page = user.run("callers", "clean_rides", role="agent")
    assert len(page.data) == answers.PAGE_SIZE and page.text.startswith("These are the first")
    assert len(user.run("callers", "clean_rides").data) == 200


def test_a_use_in_another_letter_case_is_reported_where_the_language_ignores_case(user, repo):
    repo.write("schema.sql", "CREATE TABLE RideFares (id int);\n")
    repo.write("report.sql", "select * from ridefares;\n")
    assert "occurs as text at report.sql:1." in user.run("callers", "RideFares").text


@pytest.mark.parametrize(
    ("name", "path", "source", "expected"),
    [
        (
            "on_open",
            "a.py",
            "def on_open(): ...\nglobals()[f'on_{kind}']()",
            "computed from on_, which occurs at a.py:2",
        ),
        ("init", "a.go", "package a\nfunc init() {}", "runtime"),
        ("String", "a.go", "package a\ntype T int\nfunc (T) String() string {}", "interface of a library"),
        ("getZone", "A.java", "class A { public int getZone() {} }", "as the property zone"),
        ("GET", "app/api/route.ts", "export function GET() {}", "by that file's path"),
        ("fare=", "a.rb", "class A\n  def fare=(v); end\nend\na.fare = 1", "as fare, which occurs at a.rb:4"),
        ("vFocus", "A.vue", "<script setup>const vFocus = {}</script>\n<template><a v-focus/></template>", "A.vue:2"),
    ],
)
def test_a_use_without_the_exact_name_is_reported(user, repo, name, path, source, expected):
    repo.write(path, source)
    assert expected in user.run("references", name).text


def test_an_unexported_function_of_a_route_file_gets_a_plain_empty_answer(user, repo):
    repo.write("app/api/route.ts", "function parse() {}\nexport function GET() {}")
    assert not user.run("callers", "parse").warnings


@pytest.mark.parametrize(
    "source", ["new Worker(new URL('./jobs/sync.ts', base))", "mock('./jobs/sync')", "glob('./jobs/*.ts')"]
)
def test_a_file_that_is_loaded_by_its_path_is_not_called_unused(user, repo, source):
    repo.write("jobs/sync.ts", "export {}")
    repo.write("main.ts", f"const sync = 1;\n{source}")
    assert "occurs as text at main.ts:2." in user.run("importers", "jobs/sync.ts").text


@pytest.mark.parametrize(
    ("path", "user_path", "source"),
    [
        ("jobs/sync.py", "main.py", "load('jobs.sync')"),
        ("views/_row.html.erb", "views/a.html.erb", "<%= render 'row' %>"),
    ],
)
def test_a_file_that_is_named_in_a_string_is_not_called_unused(user, repo, path, user_path, source):
    repo.write(path, "")
    repo.write(user_path, source)
    assert f"occurs as text at {user_path}:1." in user.run("impact", path).text


@pytest.mark.parametrize(
    ("name", "path", "source"),
    [
        ("plus", "a.kt", "class P {\n  operator fun plus(o: P) = o\n}\n"),
        ("convert", "a.scala", "object A {\n  implicit def convert(x: Int): String = ???\n}\n"),
        ("ordering", "a.scala", "given ordering: Ordering[Int] = ???\n"),
        ("apply", "a.scala", "object A { def apply() = 1 }\n"),
        ("reader", "a.scala", "object A {\n  implicit val reader: Read = ???\n}\n"),
        ("beforeEnter", "a.ts", "createRouter({ beforeEnter: () => 1 })\n"),
        ("RidesController", "a.rb", "class RidesController < ActionController::Base\nend\n"),
        ("FareTest", "Tests/FareTest.swift", "struct FareTest {}\n"),
        ("OUT", "Zone.java", "enum Zone { IN, OUT }\n"),
        ("Name", "a.go", 'package a\ntype T struct {\n  Name string `json:"name"`\n}\n'),
        ("boot", "a.c", "__attribute__((constructor)) static void boot(void) {}\n"),
        ("Fare.Fare", "Fare.java", "class Fare {\n  Fare() {}\n}\n"),
        ("pytest_addoption", "conftest.py", "def pytest_addoption(parser): ...\n"),
    ],
)
def test_a_function_that_the_compiler_or_runner_calls_is_not_called_unused(user, repo, name, path, source):
    repo.write(path, source)
    assert "may be used without its name" in user.run("callers", name).text


def test_a_subclass_of_a_standard_class_gets_a_plain_empty_answer(user, repo):
    repo.write("errors.py", "class FareError(ValueError): ...\n")
    assert not user.run("references", "FareError").warnings


def test_a_symbol_may_name_a_root_file_without_an_extension(user, repo):
    repo.write("Rakefile", "def seed; end\nseed\n")
    assert [row["line"] for row in user.run("callers", "Rakefile::seed").data] == [2]


def test_a_component_file_is_not_said_to_affect_nothing(user, repo):
    repo.write("components/StopList.vue", "<template><b/></template>\n")
    assert "default export" in user.run("impact", "components/StopList.vue").text
