"""The External Tools, run from the generated XML by a fake IDE."""

import json
import subprocess

import pytest

from afterword_jetbrains.tools import ExternalTools
from support.jetbrains import FakeIde, split_parameters


@pytest.fixture
def ide(desktop, shop):
    return FakeIde(desktop, shop)


def test_the_fake_ide_splits_parameters_as_documented():
    assert split_parameters(' a  "" a="1 2" b ') == ["a", "", "a=1 2", "b"]
    assert split_parameters(r'"print("hello world")" "C:\dir\" --next') == ["print(hello", "world)", 'C:\\dir" --next']


def test_who_calls(ide, shop):
    shop.write("订单 (旧)/till.py", "from billing.money import prorate\n\nprorate(1)\n")
    calls = {(str(ide.project / "cart.py"), 5), (str(ide.project / "订单 (旧)/till.py"), 3)}
    caret_in_the_body, name_after_a_tab = ("billing/money.py", (2, 5, 2, 5)), ("cart.py", (5, 9, 5, 16))
    for file, selection in (caret_in_the_body, name_after_a_tab):
        ide.run("Who Calls", file=file, selection=selection)
        assert set(ide.links) == calls
    assert "inside a function" in ide.run("Who Calls", file="cart.py", selection=(2, 1, 2, 1), status=1)
    assert "Open a file" in ide.run("Who Calls", status=1)


def test_find_references_includes_imports(ide):
    assert "References to prorate\n" in ide.run("Find References", file="cart.py", selection=(5, 9, 5, 16))
    assert set(ide.links) == {(str(ide.project / "cart.py"), line) for line in (1, 5)}


def test_review_changes_links_the_changed_definition(ide, shop):
    ide.run("Remember", "Books are exempt", "billing/money.py", (5, 1, 7, 1))
    assert "Nothing has changed" in ide.run("Review Changes")
    file = shop.root / "billing/money.py"
    file.write_text(file.read_text().rstrip() + " + 1\n")
    assert "Books are exempt" in ide.run("Review Changes", file="cart.py")
    assert (str(ide.project / "billing/money.py"), 6) in ide.links


def test_selection_columns_are_utf16_code_units(ide, shop):
    shop.write("label.py", 'from billing.money import tax\n\n\ndef get_label():\n\treturn "🧾", tax(1)\n')
    assert "Calls to tax\n" in ide.run("Who Calls", file="label.py", selection=(5, 15, 5, 18))


def test_a_note_is_anchored_to_a_selection_and_not_to_the_caret(ide):
    ide.run("Remember", '--pin the "half up" rule & $HOME in C:\\tax\\', "billing/money.py", (5, 1, 7, 1))
    ide.run("Remember", "Releases go out on Tuesdays", "billing/money.py", (1, 3, 1, 3))
    ide.run("Remember", "Nothing is open")
    note, commit = ide.run("Decisions for File", file="billing/money.py").splitlines()
    assert note.endswith(": --pin the half up rule & $HOME in C:\\tax\\") and commit.endswith("Start the shop")
    assert ide.links[0] == (str(ide.project / "billing/money.py"), 5)


def test_ask_without_a_key(ide):
    ide.run("Ask", "Where is tax defined?")
    assert ide.links == [(str(ide.project / "billing/money.py"), 5)]
    ide.run("Ask", "How does an order get its refund?")
    assert (str(ide.project / "cart.py"), 4) in ide.links
    ide.run("Ask about Selection", "Where is this defined?", "cart.py", (5, 9, 5, 16))
    assert ide.links == [(str(ide.project / "billing/money.py"), 1)]
    assert "The question is empty" in ide.run("Ask", " ", status=1)


def test_the_native_agent_starts_from_its_entry(ide, desktop):
    agent = json.loads((desktop / ".jetbrains/acp.json").read_text())["agent_servers"]["Afterword"]
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([agent["command"], *agent["args"]], cwd=ide.project, **pipes) as process:
        print(json.dumps(request), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["result"]["protocolVersion"] == 1


def test_user_and_ide_changes_to_the_group_are_kept(desktop):
    tools, program = ExternalTools(), str(desktop / "bin/afterword")
    saved = tools.add("", program).replace(str(desktop), "$USER_HOME$").replace('"Ask"', '"Ask" disabled="true"')
    saved = saved.replace("</toolSet>", '<!-- mine --><tool name="Lint" /></toolSet>')
    assert tools.add(saved, program) == saved
    moved = tools.add(saved, "/opt/afterword")
    assert tools.get_program(moved) == "/opt/afterword" and 'disabled="true"' in moved
    assert tools.remove(moved) == '<toolSet name="Afterword">\n  <!-- mine -->\n  <tool name="Lint" />\n</toolSet>\n'


def test_comments_around_the_group_are_kept():
    before, after = '<?xml version="1.0"?>\n<!-- Not this <toolSet/>. -->\n', "\n<!-- The end. -->\n"
    added = ExternalTools().add(
        f'{before}<toolSet name="Afterword"><!-- Inside. --></toolSet>{after}', "/bin/afterword"
    )
    assert ExternalTools().remove(added) == f'{before}<toolSet name="Afterword">\n  <!-- Inside. -->\n</toolSet>{after}'
