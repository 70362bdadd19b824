"""A string that a prompt quotes is cited by its file and line."""

import pytest

from afterword.code.code_index import CodeIndex
from afterword.workspace.identity import find_workspace

FILES = {
    "billing.py": 'def charge(card):\n    if card:\n        raise Error(f"Card {card} was declined by the bank")\n',
    "templates/cart.html": "<main>\n  <p>Your basket\n     is empty</p>\n</main>\n",
    "locales/en.json": '{"trip": {"late": "The tram is running late", "seat": "No seats left"}}',
    "locales/zh.yml": "trip:\n  seat: 没有剩余座位\n",
    "locale/de/app.po": 'msgid "Ticket expired"\nmsgstr "Fahrkarte abgelaufen"\n',
    "settings.py": 'BANNER = "Service closed today"; password = "hunter2hunter2"\n',
    "app.yaml": "password: open sesame please\n",
}


@pytest.fixture
def index(tmp_path):
    for path, text in FILES.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text, encoding="utf-8")
    index = CodeIndex(find_workspace(tmp_path))
    index.refresh()
    yield index
    index.close()


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ('I get "Card 4242 was declined by the bank" at checkout', ("billing.py", 3, "charge")),
        ("Why does it say “your basket is empty”?", ("templates/cart.html", 2, "(text)")),
        ("It's showing 'No seats left' and I don't know why", ("locales/en.json", 1, "trip.seat")),
        ("The tram is running late", ("locales/en.json", 1, "trip.late")),
        ("The app says: the tram is running late", ("locales/en.json", 1, "trip.late")),
        ("页面显示「没有剩余座位」", ("locales/zh.yml", 2, "trip.seat")),
        ('Users see "Fahrkarte abgelaufen"', ("locale/de/app.po", 2, "(text)")),
    ],
)
def test_a_quoted_string_is_cited_first(index, prompt, expected):
    citation = index.search(prompt)[0].definitions[0]
    assert (citation.path, citation.line, citation.name) == expected


def test_a_citation_has_no_secret(index):
    assert index.search('"Service closed today"')[0].definitions[0].signature.endswith('password = "[redacted]"')
    assert "sesame" not in repr(index.search('Where is "open sesame please"?'))


def test_locale_files_do_not_displace_the_source_file(index, tmp_path):
    for number in range(30):
        (tmp_path / f"locales/l{number}.json").write_text('{"charge_card": {"declined": "Declined by the bank"}}')
    index.refresh()
    assert index.search("charging a card that the bank declined raises the wrong error")[0].path == "billing.py"


def test_a_message_of_stop_words_reaches_the_block(user, repo):
    repo.write("List.vue", "<template>\n  <p>No articles are here... yet.</p>\n</template>\n")
    assert (
        "List.vue:2 List <p>No articles" in user.run("recall", 'Why does it show "No articles are here... yet."').text
    )
