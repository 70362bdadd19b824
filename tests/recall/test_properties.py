"""Property tests of recall on arbitrary text."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from afterword.recall.model import Entry
from afterword.recall.packing.packer import Packer
from afterword.recall.rendering import HEADINGS, render_block
from afterword.text import block
from afterword.text.redaction import redact

SEEDED = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
SPECIAL_STRINGS = [
    '"',
    "'",
    "*",
    "(",
    ")",
    "NEAR",
    "OR",
    "NOT",
    "a:b",
    "^",
    "-",
    "\0",
    "\ud83d",
    "\n",
    " ",
    "记住",
    "İ",
    "ǅ",
    "²",
    "../x.py",
]
SPECIAL_STRINGS += [
    block.OPEN_TAG,
    block.CLOSE_TAG,
    "password=a1b2c3d4",
    "a://b:c@d",
    "who calls ",
    "refund_card",
    "x" * 300,
    "x" * 190 + ".py",
]
texts = st.lists(st.sampled_from(SPECIAL_STRINGS) | st.text(max_size=8), max_size=12).map("".join)


@SEEDED
@given(st.integers(0, 3000), st.lists(st.tuples(st.sampled_from(list(HEADINGS)), texts), max_size=30))
def test_the_packer_respects_the_budget_and_never_truncates_an_entry(budget, sections_and_texts):
    packer = Packer(budget)
    for number, (section, text) in enumerate(sections_and_texts):
        packer.add_entry(Entry(str(number), section, text, "", ""))
    assert len(packer.entries) + len(packer.omitted) == len(sections_and_texts)
    if packer.entries:
        packed = render_block(packer.entries)
        assert len(packed) <= budget and block.strip_blocks(packed) == ""
        assert all(block.sanitize_text(redact(entry.text)) in packed for entry in packer.entries)


def test_any_text_is_a_safe_query_and_a_safe_turn(user, repo):
    repo.write("pay.py", "def refund_card(): ...\n")
    user.remember("refund_card is NOT idempotent.")
    conversation = user.open_conversation()

    @settings(SEEDED, max_examples=60)
    @given(texts)
    def check_text(text):
        assert user.run("recall", text, wide=True).data["warnings"] == []
        assert len(user.run_turn(conversation, text, text)) <= 8000

    check_text()
