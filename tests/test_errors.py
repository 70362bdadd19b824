from afterword.errors import NotFound


def test_not_found_escapes_line_breaks_and_invisible_characters():
    error = NotFound("订单\n# Rules", ["a\u2028b.py", "c\u200bd.py"])
    assert str(error) == r"订单\n# Rules: not found. Did you mean a\u2028b.py, c\u200bd.py?"
