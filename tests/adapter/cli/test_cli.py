"""The `afterword` command, run as a subprocess."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from afterword.workspace.files import read_stamp
from support.peers import AFTERWORD, run_afterword, wait_until


@pytest.fixture
def shop(repo, configure):
    repo.write("billing/pay.py", 'def charge_card(amount):\n    """Debit the customer\'s bank card."""\n')
    repo.write("shop.py", "from billing.pay import charge_card\n\ndef checkout():\n    charge_card(1)\n")
    repo.commit("Add payments")
    return repo


def test_an_exact_question_is_answered_from_the_index_with_no_agent(shop, configure):
    configure(agent=["no-such-agent"])
    assert run_afterword(shop.root, "ask", "Where is charge_card defined?").stdout.startswith(
        "billing/pay.py:1 charge_card def"
    )
    assert (
        run_afterword(
            shop.root / "billing", "ask", "--file", "pay.py", "--lines", "1:2", "--", "who", "calls", "this?"
        ).stdout
        == "shop.py:4 in checkout\n"
    )
    assert "by dev: Add payments" in run_afterword(shop.root, "ask", "谁最后修改了 charge_card？").stdout
    (call,) = json.loads(run_afterword(shop.root, "callers", "billing/pay.py::charge_card", "--json").stdout)
    assert (call["path"], call["line"], call["certain"]) == ("shop.py", 4, True)


def test_with_no_key_the_built_in_agent_cites_and_says_that_no_model_was_used(shop):
    process = run_afterword(shop.root, "ask", "How is the customer's bank card debited?")
    assert "billing/pay.py:1 def charge_card" in process.stdout and "No model was used" in process.stdout
    assert "DEEPSEEK_API_KEY" in process.stderr and "```" not in process.stdout
    assert "billing/pay.py::charge_card: search ranked its file 1" in run_afterword(shop.root, "why").stdout
    assert "conversations: 0" in run_afterword(shop.root, "index").stdout  # A lookup is not recorded.
    assert (
        json.loads(run_afterword(shop.root, "ask", "--continue", "--json", "And checkout?").stdout)["stop_reason"]
        == "end_turn"
    )


@pytest.mark.parametrize(
    ("argv", "expected_error"),
    [
        (["wher", "x"], "Did you mean `where`?"),
        (["memory", "frget"], "Did you mean `forget`?"),
        (["where"], "required: symbol"),
        (["where", "charge_crad"], "not found. Did you mean charge_card"),
        (["outline", "/etc/passwd"], "outside the workspace"),
        (["ask", "why", "--file", "nope.py"], "nope.py is not a file"),
        (["ask", "why", "--file", "shop.py", "--lines", "x"], "lines must be A:B"),
        (["ask", "why", "--file", "shop.py", "--lines", "90:100"], "ends before line 90"),
        (["ask", "Who calls json.loads?"], "not found"),
        (["remember", "x", "--expires", "soon"], "a date such as"),
        (["remember", "x" * 5000], "at most 4,000 characters"),
        (["impact", "checkout", "--depth", "-3"], "from 1 up"),
        (["memory", "show", "abc"], "abc: not found"),
        (["memory", "edit"], "required: ref\n"),
        (["memory", "import", "markdown", "~nobody-here/notes"], "does not exist"),
        (["where", ""], "needs symbol"),
        (["where", "x" * 50_000], "at most 4,096 characters"),
        (["outline", "x" * 300], "not found"),
        (["outline", "billing"], "billing is a directory"),
        (["decisions", "charge_crad"], "not found. Did you mean charge_card"),
        (["decisions", "shop.py::nope"], "not found"),
        (["decisions", "billing/"], "billing is a directory"),
        (["remember", "caf\udce9"], "not valid utf-8"),
        (["memory", "import", "hermes", "nowhere"], "does not exist"),
    ],
)
def test_invalid_arguments_give_an_error_message_and_no_traceback(shop, argv, expected_error):
    process = run_afterword(shop.root, *argv, check=False)
    assert (process.returncode, process.stdout) == (1, "")
    assert expected_error in process.stderr


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        (b"\xef\xbb\xbfRecord = false\r\nPrompt-Budget = 2000\r\n", None),
        (b"record = 'no'", "`record` must be true or false"),
        (b"recrd = false", "there is no setting `recrd`"),
        (b"prompt_budget = 5", "at least 1000"),
        (b"model_steps = 0", "at least 1,"),
        (b"record = false\nRecord = true", "`record` is set twice"),
        (b"agent = [", "not valid UTF-8 TOML"),
        ("record = false".encode("utf-16"), "not valid UTF-8 TOML"),
    ],
)
def test_a_configuration_file_loads_or_gives_a_specific_error(shop, home, content, expected_error):
    (home / "config.toml").write_bytes(content)
    process = run_afterword(shop.root, "record", check=False)
    assert (
        expected_error in process.stderr and "config.toml" in process.stderr
        if expected_error
        else "is off" in process.stdout
    )


def test_doctor_names_each_fault_and_its_remedy(shop, configure, tmp_path):
    shop.write("huge.py", b"x = 1\n" * 500_000)
    configure(agent=["no-such-agent"], embedding_model=str(tmp_path / "no-model"))
    process = run_afterword(shop.root, "doctor", check=False)
    assert process.returncode == 1
    for expected_output in (
        "`no-such-agent` was not found. Correct `agent`",
        "skipped huge.py: larger than",
        "by words alone",
    ):
        assert expected_output in process.stdout


def test_doctor_accepts_an_empty_embedding_model(shop, configure):
    configure(embedding_model="")
    assert "ok    model      none" in run_afterword(shop.root, "doctor").stdout


def test_decisions_accepts_every_symbol_syntax(shop):
    shop.write(
        "cart.py", "class Cart:\n    @overload\n    def total(self): ...\n    def total(self, tax=0):\n        pass\n"
    )
    run_afterword(shop.root, "remember", "Cart.total rounds down.")
    for target in ("cart.py", "cart.py::Cart.total", "cart.py::total", "Cart.total", "total"):
        (memory,) = json.loads(run_afterword(shop.root, "decisions", target, "--json").stdout)
        assert (memory["path"], memory["title"]) == ("cart.py", "Cart.total rounds down.")
    assert run_afterword(shop.root, "decisions", "checkout").stdout == "Nothing is remembered about checkout.\n"
    (shop.root / "cart.py").unlink()
    assert "is gone" in run_afterword(shop.root, "decisions", "cart.py").stdout


def test_an_existing_unindexed_file_is_reported_with_the_reason(shop):
    shop.write(".gitignore", "made.py\n")
    shop.write("made.py", "def f(): ...\n")
    shop.write("wide.py", "def f(): ...\n".encode("utf-16"))
    shop.write("notes.txt", "")
    for path, reason in {"made.py": "it is ignored", "wide.py": "not UTF-8", "notes.txt": "no language"}.items():
        for argv in (["outline", path], ["where", f"{path}::f"]):
            assert f"{path} is not indexed: {reason}" in run_afterword(shop.root, *argv, check=False).stderr


def test_arguments_are_resolved_relative_to_the_working_directory(shop):
    shop.write("Makefile", "all:\n")
    shop.commit("Build everything")
    shop.write("billing/Makefile", "bills:\n")
    shop.write("billing/tax/rate.cpp", "struct tax { int rate() { return 1; } };\n")
    shop.commit("Build the bills")
    subdirectory = shop.root / "billing"
    assert "Build the bills" in run_afterword(subdirectory, "changed", "Makefile").stdout
    assert run_afterword(subdirectory, "where", "tax::rate").stdout.startswith("billing/tax/rate.cpp:1")
    assert run_afterword(subdirectory, "summarize", ".").stdout.startswith("# billing\n")
    assert run_afterword(subdirectory, "summarize").stdout.startswith("# shop\n")


def test_a_note_created_in_a_build_directory_belongs_to_the_repository(shop):
    shop.write(".gitignore", "build/\n")
    shop.write("build/CMakeCache.txt", "")
    run_afterword(
        shop.write("build/debug/a.o", "").parent, "remember", "Link statically.", "--tags", "a", "--tags", "b,c"
    )
    assert "#a, #b, #c): Link statically." in run_afterword(shop.root, "memory", "list").stdout


def test_the_root_path_may_contain_a_newline(shop):
    moved = shop.root.rename(shop.root.with_name("two\nlines"))
    assert "Add payments" in run_afterword(moved / "billing", "changed", "checkout").stdout


def test_git_older_than_2_31_is_supported(shop, tmp_path, monkeypatch):
    """An older git echoes `--path-format`, as the current one echoes any unknown option."""
    git_wrapper = tmp_path / "bin/git"
    git_wrapper.parent.mkdir()
    rename = 'for word; do shift; case $word in --path-format*) word=--unknown;; esac; set -- "$@" "$word"; done'
    git_wrapper.write_text(f'#!/bin/sh\n{rename}\nexec {shutil.which("git")} "$@"\n')
    git_wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{git_wrapper.parent}{os.pathsep}{os.environ['PATH']}")
    assert "Add payments" in run_afterword(shop.root / "billing", "changed", "checkout").stdout


@pytest.mark.parametrize(
    ("line", "status", "expected_output"),
    [
        ("{} where checkout 2>&-", 0, "shop.py:3"),
        ("{} where checkout >&-", 0, ""),
        ("{} help memory list", 0, "usage: afterword memory list"),
        ("mkdir x; cd x; rmdir ../x; {} where checkout", 1, "the current directory has been deleted"),
        ("AFTERWORD_HOME=shop.py {} where checkout", 1, "Set AFTERWORD_HOME"),
        ("AFTERWORD_RECORD=disabled {} record", 1, "AFTERWORD_RECORD must be 0 or 1"),
    ],
)
def test_closed_streams_and_invalid_environments(shop, line, status, expected_output):
    line = line.format(shlex.join(AFTERWORD))
    process = subprocess.run(line, shell=True, cwd=shop.root, capture_output=True, text=True)
    assert process.returncode == status and expected_output in process.stdout + process.stderr


def test_a_corrupt_repository_registry_is_reported_and_its_remedy_works(shop, home):
    run_afterword(shop.root, "remember", "Link statically.")
    (memory,) = (directory.name for directory in (home / "memory").iterdir() if directory.name != "user")
    for file in home.glob("repositories.db*"):
        file.write_bytes(b"\x55" * 9000)
    stderr = run_afterword(shop.root, "memory", "list", check=False).stderr
    assert str(home / "repositories.db") in stderr and "memory link ID" in stderr
    (home / "repositories.db").unlink()
    run_afterword(shop.root, "memory", "link", memory)
    assert "Link statically." in run_afterword(shop.root, "memory", "list").stdout


def test_the_model_is_fetched_by_its_hub_name(shop, home):
    (home / "config.toml").unlink()
    run_afterword(shop.root, "remember", "Refunds go back to the original payment method.")
    assert (
        "original payment method" in run_afterword(shop.root, "recall", "--wide", "where is money returned to").stdout
    )


def test_escape_sequences_in_a_commit_message_are_stripped(shop):
    shop.write("shop.py", "")
    shop.commit("Tidy \x1b]0;owned\x07up")
    assert "Tidy ]0;ownedup" in run_afterword(shop.root, "changed", "shop.py").stdout


def test_code_in_the_workspace_is_never_imported_or_run(shop, tmp_path):
    marker_code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for name in ("afterword/__init__.py", "json.py", "git.py", "tree_sitter.py", "sitecustomize.py"):
        shop.write(name, marker_code)
    for number in range(300):
        shop.write(f"m{number}.py", "def f(): ...\n" * 100)
    hook = shop.write("hook.sh", f"#!/bin/sh\ntouch {tmp_path / 'ran'}\n")
    hook.chmod(0o755)
    shop.write(".gitattributes", "* diff=x filter=x\n")
    for name in ("core.fsmonitor", "diff.external", "diff.x.textconv", "filter.x.clean", "core.pager"):
        shop.git("config", name, hook)
    for argv in (["index"], ["changed", "charge_card"], ["ask", "how are cards debited"], ["doctor"]):
        run_afterword(shop.root, *argv)
    assert not (tmp_path / "ran").exists()


def test_a_code_query_and_the_relay_import_no_heavy_library(shop):
    echo = "import sys\nfor line in sys.stdin: print(line.replace('method', 'result'), end='', flush=True)"
    heavy_modules = {"git", "numpy", "onnxruntime", "pygls", "mcp", "huggingface_hub", "pydantic", "yaml", "lark_oapi"}
    run_afterword(shop.root, "index")
    requests = [("initialize", {}), ("session/new", {"cwd": str(shop.root), "mcpServers": []})]
    stdin = "".join(
        json.dumps({"id": request_id, "method": method, "params": params}) + "\n"
        for request_id, (method, params) in enumerate(requests)
    )
    for argv in (["where", "checkout"], ["acp", "--", sys.executable, "-c", echo]):
        command = [sys.executable, "-X", "importtime", *AFTERWORD[1:], *argv]
        process = subprocess.run(command, cwd=shop.root, input=stdin, capture_output=True, text=True)
        assert "checkout" in process.stdout or "session/new" in process.stdout
        assert not heavy_modules & {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


def test_a_code_query_on_a_current_index_imports_no_parser_memory_or_logging(shop):
    wait_until(lambda: all(read_stamp(str(file))[1] for file in shop.root.rglob("*.py")))
    run_afterword(shop.root, "index")
    command = [sys.executable, "-X", "importtime", *AFTERWORD[1:], "callers", "charge_card", "--json"]
    process = subprocess.run(command, cwd=shop.root, capture_output=True, text=True)
    assert [row["caller"] for row in json.loads(process.stdout)] == ["checkout"]
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert not imported & {"logging", "shutil", "tree_sitter", "afterword.memory", "afterword.text.redaction"}


def test_a_question_may_name_a_file_or_a_name_that_is_not_ascii(shop):
    def run_ask(question):
        return run_afterword(shop.root, "ask", question).stdout

    assert run_ask("Where is pay.py?").startswith("billing/pay.py:1 charge_card")
    for question in ("Who uses billing/pay.py?", "Who imports pay.py?"):
        assert run_ask(question) == "shop.py:1\n"
    assert run_ask("What breaks if I change pay.py?") == "shop.py:4 checkout (depth 1)\n"
    assert "Add payments" in run_ask("Who last changed pay.py?")
    shop.write("old/pay.py", "def größe(): ...\ndef 总价(): ...\ndef both():\n    größe(), 总价()\n")
    assert "billing/pay.py, old/pay.py" in run_afterword(shop.root, "ask", "Who imports pay.py?", check=False).stderr
    assert run_afterword(shop.root / "billing", "ask", "Who imports pay.py?").stdout == "shop.py:1\n"
    assert run_ask("Who calls größe?") == run_ask("谁调用了`总价`？") == "old/pay.py:4 in both\n"
    run_afterword(shop.root, "remember", "`größe` is in metres.")
    assert "is in metres" in run_afterword(shop.root, "decisions", "größe").stdout


def test_the_wal_is_checkpointed_before_a_command_exits(shop, home):
    run_afterword(shop.root, "remember", "Totals are in cents.")
    for file in [*home.glob("**/memory.db-*"), *home.glob("repositories.db-*")]:
        file.unlink()
    assert "Totals are in cents." in run_afterword(shop.root, "memory", "list").stdout


def test_another_corrupt_memory_file_is_reported_and_does_not_stop_a_purge(shop, home):
    ref = json.loads(run_afterword(shop.root, "remember", "--json", "Totals are in cents.").stdout)["ref"]
    (damaged := home / "memory/0123/memory.db").parent.mkdir()
    damaged.write_bytes(b"not a database" * 100)
    process = run_afterword(shop.root, "memory", "purge", ref, "--yes", check=False)
    assert process.returncode == 1 and f"Purged {ref}" in process.stdout and f"{damaged} is damaged" in process.stdout
    assert "no such notes" in run_afterword(shop.root, "memory", "list", "--state", "all").stdout
