"""The JetBrains External Tools with the real Harness."""

import json
import re

from support.jetbrains import FakeIde
from support.real import build_harness_environment


def test_a_selection_and_a_follow_up_reach_the_real_harness(desktop, shop, model, tmp_path, monkeypatch):
    ide = FakeIde(desktop, shop)
    for name, value in build_harness_environment(model, tmp_path / "dsh").items():
        monkeypatch.setenv(name, value)
    answer = "See `cart.py:5`, 并且在billing/money.py:1。Not gone.py:3, nor at 10:30."
    model.enqueue(answer, "Yes.")
    assert answer in ide.run("Ask about Selection", "Is this right?", "billing/money.py", (1, 1, 3, 1))
    assert ide.links == [(str(ide.project / "cart.py"), 5), (str(ide.project / "billing/money.py"), 1)]
    assert re.search(r"billing/money\.py(#L1:2|, lines 1 to 2)", model.newest_user_text)

    assert "Yes." in ide.run("Follow Up", "Are you sure?")
    assert "Is this right?" in json.dumps(model.requests[-1]["messages"][0])
