import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from afterword.code.index.terms import tokenize_code
from afterword.code.model import Focus
from afterword.code.search.paths import PathIndex
from afterword.code.search.query import SearchQuery
from afterword.text.tokenizer import tokenize
from support.indexing import build_index

SHOP = {
    "shop/billing.py": '''
        def charge_card(card, amount):
            """Take a payment from a card."""
            if card.expired:
                raise ValueError("card is no longer valid")

        def refund(order):
            """Give the money back."""
    ''',
    "shop/cards.py": '''
        def describe(card):
            """A valid card has a longer number. No card is blank."""
    ''',
    "shop/text.py": '''
        def wrap(title):
            return [title, title.strip(), title.lower()]

        def slugify(value):
            """Turn a title into a piece of a URL."""
    ''',
    "shop/orders.py": '''
        # 订单超时后自动取消
        def sweep(orders): ...

        def total(orders):
            """计算购物车的总价"""
    ''',
    "shop/email/export.py": "def run(rows): ...\ndef stop(rows): ...\n",
    "shop/pdf/export.py": "def run(rows): ...\ndef stop(rows): ...\n",
    "vendor/pay/billing.py": 'def charge_card(card, amount):\n    """Take a payment from a card."""\n',
    "tests/test_billing.py": 'def test_charge_card_takes_a_payment():\n    """Take a payment from a card."""\n',
    "README.md": "# Shop\n\nHello.\n\n## Deploying to production\n\nPush a tag.\n\n## 部署说明\n",
}


@pytest.fixture
def index(repo):
    for path, text in SHOP.items():
        repo.write(path, text)
    return build_index(repo.root)


def find_best_symbol(index, text, *arguments):
    hit = index.search(text, *arguments)[0]
    return hit.definitions[0].symbol


@pytest.mark.parametrize(
    ("text", "symbol"),
    [
        ("Customers say that payments are charged twice", "shop/billing.py::charge_card"),
        ("I get: card is no longer valid", "shop/billing.py::charge_card"),
        ("Write a function that turns a title into a URL slug", "shop/text.py::slugify"),
        ("订单超时以后在哪里取消？", "shop/orders.py::sweep"),
        ("购物车总价算错了", "shop/orders.py::total"),
        ("how does deploying to production work?", "README.md::Deploying to production"),
        ("部署说明在哪里", "README.md::部署说明"),
        ("test_charge_card_takes_a_payment fails", "tests/test_billing.py::test_charge_card_takes_a_payment"),
        ("stop() in shop.pdf.export hangs", "shop/pdf/export.py::stop"),
        ('It crashed:\n  File "/srv/app/shop/pdf/export.py", line 9, in stop\nKeyError', "shop/pdf/export.py::stop"),
    ],
)
def test_the_expected_definition_ranks_first(index, text, symbol):
    assert find_best_symbol(index, text) == symbol


@pytest.mark.parametrize("text", ["", "Thanks!", "What is the tallest mountain in Africa?", "今天天气怎么样", "???"])
def test_an_off_topic_query_has_no_results(index, text):
    assert index.search(text) == []
    assert index.search(text, Focus({"shop/billing.py": 1})) == []


def test_scattered_term_matches_in_a_large_workspace_are_off_topic(repo):
    greeting_words = ["good", "morning", "hope", "nice", "weekend"]
    for number in range(60):
        body = "".join(
            f"def route_{number}_{index_in_file}(request):\n    return request.header\n" for index_in_file in range(40)
        )
        repo.write(f"app/m{number}.py", f"{body}# {greeting_words[number % 5]}\n")
    index = build_index(repo.root)
    assert index.search("Good morning! Hope you had a nice weekend.") == []
    assert index.search("which route reads the request header?")


def search_paths(repo, files, text):
    for path, source in files.items():
        repo.write(path, source)
    return [hit.path for hit in build_index(repo.root).search(text)]


def test_a_term_that_is_frequent_in_commit_messages_weighs_less(repo):
    files = {"a.py": "def ship(parcel):\n    return wrong\n", "b.py": "def ship(parcel):\n    return pallet\n"}
    assert search_paths(repo, files, "ship() takes the wrong pallet") == ["b.py", "a.py"]


@pytest.mark.parametrize(("extension", "comment"), [("py", "#"), ("js", "//"), ("lua", "--")])
def test_a_match_in_a_line_comment_adds_to_the_score(repo, extension, comment):
    files = {f"a.{extension}": "ship('fragile pallet')\n", f"b.{extension}": f"ship() {comment} fragile pallet\n"}
    assert search_paths(repo, files, "a fragile pallet breaks when we ship") == [f"b.{extension}", f"a.{extension}"]


def test_an_implementation_ranks_above_a_documented_interface(repo):
    files = {
        "a.py": 'def ship(parcel):\n    """Puts the parcel on the pallet."""\n',
        "b.py": "def ship(parcel):\n    pallet.put(parcel)\n",
    }
    assert search_paths(repo, files, "ship() drops a pallet") == ["b.py", "a.py"]


def test_issue_template_boilerplate_has_no_terms():
    text = (
        "Pallet tilts\n<!-- Describe\nthe bug -->\nnumpy 2.1.0\r\nflask==3.0\nhttps://example.com/parcels at 1.5 tons"
    )
    assert SearchQuery(text).term_weights.keys() == {"pallet", "tilt", "parcel", "ton"}


def test_focus_breaks_ties(index):
    assert find_best_symbol(index, "export the rows") == "shop/email/export.py::run"
    assert find_best_symbol(index, "export the rows", Focus({"shop/pdf/export.py": 0.5})) == "shop/pdf/export.py::run"
    assert (
        find_best_symbol(index, "export the rows", Focus(symbols={"shop/pdf/export.py::stop": 1}))
        == "shop/pdf/export.py::stop"
    )


def test_focus_does_not_outweigh_a_new_subject(index):
    assert (
        find_best_symbol(index, "give the money back for an order", Focus({"shop/text.py": 1}))
        == "shop/billing.py::refund"
    )


@pytest.mark.parametrize(
    ("text", "named", "framed"),
    [
        ("see utils.py", {"a/utils.py": 0.5, "b/utils.py": 0.5}, {}),
        (r"see C:\work\b\utils.py.", {"b/utils.py": 1}, {}),
        ("see /usr/lib/other/utils.py", {}, {}),
        ("a/utils.py::helper", {"a/utils.py": 1}, {}),
        ("b.utils.helper, net::pool::Pool", {"b/utils.py": 0.3, "src/net/pool/mod.rs": 0.3}, {}),
        ('File "/x/a/utils.py", line 1\nFile "/x/b/utils.py", line 2', {}, {"a/utils.py": 0.5, "b/utils.py": 1}),
        ("at f (/x/web/app.test.ts:3:1)\nat g (/x/web/index.ts:9:2)", {}, {"web/app.test.ts": 1, "web/index.ts": 0.5}),
        ("at com.shop.Cart.add(Cart.java:12)", {"com/shop/Cart.java": 0.3}, {"com/shop/Cart.java": 1}),
        ("see index.ts", {"web/index.ts": 1}, {}),
    ],
)
def test_cited_files_are_weighted(text, named, framed):
    paths = ["a/utils.py", "b/utils.py", "src/net/pool/mod.rs", "web/app.test.ts", "web/index.ts", "com/shop/Cart.java"]
    assert PathIndex(frozenset(paths)).find_cited_files(text) == (named, framed)


@pytest.mark.parametrize("filler", ["a", "a.", "a b\n", "at a.", "a/", "_", "订单", "\0"])
def test_the_end_of_a_huge_prompt_is_searched(index, filler):
    assert "shop/text.py" in [hit.path for hit in index.search(filler * 10_000_000 + "\nNow fix slugify() in text.py")]


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text() | st.sampled_from(['"', "*", "NEAR(", " OR ", "card", ".py", "::", "/", "\ud800", "_"])))
def test_any_text_is_a_safe_query(index, pieces):
    text = "".join(pieces)
    assert {hit.path for hit in index.search(text)} <= SHOP.keys()
    assert index.find_definitions(text + "?") == []
    assert tokenize_code(text) == tokenize(text) or any(map(str.isdigit, text))
