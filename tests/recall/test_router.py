import pytest

from afterword.recall.router import Question, parse_question


@pytest.mark.parametrize(
    ("text", "kind", "subject"),
    [
        ("Where is get_user defined?", "where", "get_user"),
        ("where's the function `Cart.total()`", "where", "Cart.total"),
        ("Show me the definition of the Cart class.", "where", "Cart"),
        ("Who calls shop/cart.py::Cart.total?", "callers", "shop/cart.py::Cart.total"),
        ("Where is get_user used?", "references", "get_user"),
        ("Is MAX_STOPS still used?", "references", "MAX_STOPS"),
        ("哪里用到了 get_user", "references", "get_user"),
        ("who calls this function?", "callers", ""),
        ("What does checkout call?", "callees", "checkout"),
        ("Which classes implement Store?", "subclasses", "Store"),
        ("who imports cart.py", "importers", "cart.py"),
        ("What breaks if I change get_user?", "impact", "get_user"),
        ("Who last changed get_user?", "changed", "get_user"),
        ("What did we decide about retry limits?", "decided", "retry limits"),
        ("get_user在哪里定义？", "where", "get_user"),
        ("请问 Cart 类定义在哪", "where", "Cart"),
        ("谁调用了get_user？", "callers", "get_user"),
        ("get_user 函数被哪些地方调用了", "callers", "get_user"),
        ("哪里调用了这个函数", "callers", ""),
        ("Store有哪些子类", "subclasses", "Store"),
        ("谁最后修改了 get_user", "changed", "get_user"),
        ("关于重试次数，我们是怎么决定的？", "decided", "重试次数"),
    ],
)
def test_an_exact_question_is_parsed(text, kind, subject):
    assert parse_question(text) == Question(kind, subject)


@pytest.mark.parametrize(
    "text",
    [
        "Where is the configuration loaded?",
        "Who calls get_user, and can you remove those calls?",
        "重试在哪些情况下会失败",
        "",
    ],
)
def test_other_text_is_not_an_exact_question(text):
    assert parse_question(text) is None
