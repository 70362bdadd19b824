import pytest

from afterword.text.languages import is_english, remove_foreign_stop_words
from afterword.text.tokenizer import tokenize


@pytest.mark.parametrize("text", ["The workers die when os.fork fails on the LA cluster", "fix café menu", ""])
def test_english_is_left_unchanged(text):
    assert is_english(text) and remove_foreign_stop_words(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("¿Por qué se guarda la factura?", ["guarda", "factura"]),
        ("Pourquoi le cache est vide dans la boutique ?", ["cache", "vide", "boutique"]),
        ("Почему это не работает на сервере?", ["Почему", "работает", "сервере"]),
    ],
)
def test_stop_words_of_other_languages_are_removed(text, expected):
    assert not is_english(text) and tokenize(remove_foreign_stop_words(text)) == tokenize(" ".join(expected))


def test_full_width_and_decomposed_text_has_the_same_terms():
    assert tokenize("ＨＴＴＰ４０４ cafe\u0301") == tokenize("HTTP404 café")


def test_vowel_signs_stay_in_their_word():
    assert tokenize("भुगतान विफल।") == ["भुगतान", "विफल"]
