"""A non-empty answer also names the occurrences in files that the graph does not read."""

import pytest

RIDES = "class Ride:\n    def minutes_left(self): ...\n    def close(self): ...\n"
USE = "from rides import Ride\nRide().minutes_left(), Ride().close()\n"


@pytest.fixture(autouse=True)
def rides(repo):
    repo.write("rides.py", RIDES)


@pytest.mark.parametrize("question", ["callers", "references", "impact"])
@pytest.mark.parametrize("path", ["page.html", "jobs.yml", "guide.mdx"])
def test_a_use_in_a_template_or_configuration_is_reported(user, repo, question, path):
    repo.write("jobs.py", USE)
    repo.write(path, "a: 1\nb: ride.minutes_left\n")
    repo.write("README.md", "Call ride.minutes_left().\n")
    result = user.run(question, "minutes_left")
    assert [row["path"] for row in result.data] == ["jobs.py"]
    assert list(result.warnings) == [f"The name also occurs as text at {path}:2."]


def test_a_plain_word_is_reported_only_where_it_is_written_as_code(user, repo):
    repo.write("jobs.py", USE)
    repo.write("page.html", "<p>Please close the door.</p>\n{{ ride.close }}\n")
    assert list(user.run("references", "close").warnings) == ["The name also occurs as text at page.html:2."]


def test_references_searches_unindexed_files_but_not_other_languages(user, repo):
    repo.write("jobs.py", USE)
    repo.write("beans.xml", '<bean init="minutes_left"/>\n')
    repo.write("client.js", "ride.minutes_left();\n")
    assert list(user.run("references", "minutes_left").warnings) == ["The name also occurs as text at beans.xml:1."]


@pytest.mark.parametrize(
    ("path", "content"),
    [("tests/test_rides.py", USE), ("rides.py", "def minutes_left(n):\n    return minutes_left(n - 1)\n")],
    ids=["test", "recursion"],
)
def test_a_name_that_looks_unused_is_searched_in_every_file(user, repo, path, content):
    repo.write(path, content)
    repo.write("Makefile", "all:\n\trun minutes_left\n")
    repo.write("client.js", "call('minutes_left');\n")
    assert "also occurs as text at Makefile:2, client.js:1." in user.run("callers", "minutes_left").text


def test_a_table_is_searched_in_strings_and_in_other_letter_cases(user, repo):
    repo.write("schema.sql", "CREATE TABLE fares (id int);\nCREATE VIEW v AS SELECT * FROM fares;\n")
    repo.write("report.sql", "SELECT * FROM FARES;\n")
    repo.write("jobs.py", 'run("SELECT id FROM fares")\n')
    assert "also occurs as text at jobs.py:1, report.sql:1." in user.run("references", "fares").text


def test_a_variant_of_the_name_is_reported_beside_other_uses(user, repo):
    repo.write("A.cs", "class LogAttribute {}\nclass Audit : LogAttribute {}\n")
    repo.write("B.cs", "[Log] class B {}\n")
    assert "as Log, which occurs at B.cs:1." in user.run("references", "LogAttribute").text


def test_a_page_that_loads_an_imported_file_is_reported(user, repo):
    repo.write("src/chart.js", "export const a = 1;\n")
    repo.write("src/app.js", "import './chart.js';\n")
    repo.write("index.html", '<p>A chart.</p>\n<script src="src/chart.js"></script>\n')
    assert list(user.run("importers", "src/chart.js").warnings) == ["The name also occurs as text at index.html:2."]


def test_callers_reports_a_line_that_could_not_be_parsed(user, repo):
    repo.write("jobs.py", USE)
    repo.write("draft.py", "import rides\ndef f(:\n    ride.minutes_left(\n")
    assert list(user.run("callers", "minutes_left").warnings) == ["The name also occurs as text at draft.py:3."]
