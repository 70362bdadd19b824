"""Source files that the index skips are named in the answers that they could change."""

import pytest

from afterword.code.code_index import CodeIndex
from afterword.code.index import builder, record
from afterword.code.parsing import extraction
from afterword.errors import NotFound
from afterword.workspace.identity import find_workspace

# Querying this left-deep tree takes quadratic time: minutes at this size.
DEEP_EXPRESSION = 'class Data { String s = "a"\n' + '+ "b"\n' * 60_000 + "; }"


@pytest.fixture
def ledger(repo):
    repo.write("Ledger.cs", "class Ledger { public static void Post() {} }\n")
    repo.write("Billing.cs", "class Billing { void Refund() { Ledger.Post(); } }\n".encode("utf-16"))
    repo.write("sizes.py", "# café\ndef measure(): ...\n".encode("latin-1"))
    repo.write("main.go", "package main\nfunc idle() {}\n")


@pytest.mark.parametrize("operation", ["callers", "impact", "callees", "importers", "subclasses", "where"])
def test_an_answer_names_only_the_skipped_files_that_could_change_it(user, ledger, operation):
    result = user.run(operation, "Post")
    warning = result.warnings[-1]
    assert "skipped Billing.cs" in warning and "sizes.py" not in result.text and result.text.endswith(warning)
    assert all("path" in row for row in result.data)


def test_an_answer_that_no_skipped_file_can_change_has_no_warning(user, ledger):
    assert not user.run("callers", "main.go::idle").warnings
    assert not user.run("outline", "Ledger.cs").warnings


def test_an_unknown_name_may_be_in_a_skipped_file(user, ledger):
    with pytest.raises(NotFound, match=r"skipped .*sizes\.py \(not UTF-8"):
        user.run("where", "measure")


@pytest.mark.parametrize(
    ("prompt", "path"), [("Who calls Ledger.Post?", "Billing.cs"), ("Where is measure()?", "sizes.py")]
)
def test_the_block_names_a_skipped_file(user, ledger, prompt, path):
    assert path in user.preview_recall(prompt).block


def test_extraction_stops_at_its_timeout():
    with pytest.raises(TimeoutError):
        extraction.extract_facts("Data.java", DEEP_EXPRESSION, timeout=0.05)


def test_a_slow_file_is_left_to_a_worker_and_then_reported(repo):
    repo.write("pay.py", "def charge(): ...\n")
    index = CodeIndex(find_workspace(repo.root))
    index.refresh()
    repo.write("Data.java", DEEP_EXPRESSION)
    assert index.update_inline().pending == 1
    repo.write("pay.py", "def refund(): ...\n")
    assert index.update_inline().pending == 1
    assert [definition.name for definition in index.list_definitions("pay.py")] == ["refund"]
    index.refresh()
    assert (index.get_freshness().pending, index.list_skipped_files()) == (0, [("Data.java", record.TOO_SLOW)])


def test_a_file_that_times_out_inline_is_still_indexed(repo, monkeypatch):
    monkeypatch.setattr(builder, "INLINE_TIMEOUT", 1e-9)
    repo.write("pay.py", "def charge(): ...\n")
    index = CodeIndex(find_workspace(repo.root))
    index.refresh()
    assert ([definition.name for definition in index.list_definitions("pay.py")], index.list_skipped_files()) == (
        ["charge"],
        [],
    )


def test_changed_covers_every_definition_and_overload(user, repo):
    source = "class Pay {\n  int refund() {\n    return 1;\n  }\n\n  int refund(int days) {\n    return 2;\n  }\n}\n"
    repo.write("Pay.java", source)
    repo.write("pay.py", "def refund():\n    return 1\n")
    repo.commit("Start")
    repo.write("Pay.java", source.replace("return 2", "return 3"))
    repo.commit("Overload")
    repo.write("pay.py", "def refund():\n    return 2\n")
    repo.commit("Python")
    assert sorted((row["path"], row["subject"]) for row in user.run("changed", "refund").data) == [
        ("Pay.java", "Overload"),
        ("Pay.java", "Start"),
        ("pay.py", "Python"),
        ("pay.py", "Start"),
    ]


def test_a_long_answer_starts_with_its_warning(user, repo, ledger):
    repo.write("Jobs.cs", "class Jobs { void Run() {\n" + "Ledger.Post();\n" * 50 + "} }\n")
    assert "Billing.cs" in user.run("callers", "Post").text.partition("\n")[0]
