"""Recognizes text that is not English, for which the stop words and the default embedding model do not work."""

import re

from afterword.text.tokenizer import STOP_WORDS

MIN_FUNCTION_WORDS = 3  # Distinct ones. A few also occur in English or in code, such as "die" and "os".
_SAMPLE_LENGTH = 300

_FUNCTION_WORDS = """
al con cuando como cómo de del el ella en es esa ese eso esta este esto está favor hacia hay la las le les lo los muy
más para pero por porque qué que se ser siempre sin sobre son su sus también un una unos unas y ya
aber auch auf aus bei bitte das dass dem den der des die ein eine einem einen einer für ich im immer ist kein keine mit
nach nicht noch nur oder sich sie sind um und vom von warum weil wenn werden wie wir wird zu zum zur
au aux avec ce ces cette dans du elle est et il je mais ne nous ou parce pas plaît pour pourquoi qui sont sur toujours
une vous à
ao com da dos e em na nas nos não o os pelo pela sempre são uma é
che della delle di gli non nel per perché sono
alleen dat een het ik niet omdat op van voor wordt zijn
а бы в вы да для же за и из или как к мы на не но о от по пожалуйста с так то у что это я
और का कि की के को क्या कैसे पर में यह से है हैं
"""
_FOREIGN_STOP_WORDS = frozenset(_FUNCTION_WORDS.split()) - STOP_WORDS
_WORD = re.compile(r"[^\s.,;:!?¿¡\"'()।]+")
_NON_LATIN = re.compile(r"[^\W\d\x00-\u024f\u1e00-\u1eff]")


def is_english(text: str) -> bool:
    sample = text[:_SAMPLE_LENGTH]
    return len(_NON_LATIN.findall(sample)) <= len(sample) / 5 and not _has_foreign_stop_words(sample)


def remove_foreign_stop_words(text: str) -> str:
    """Returns English `text` unchanged."""
    if not _has_foreign_stop_words(text[:_SAMPLE_LENGTH]):
        return text
    return _WORD.sub(lambda word: "" if word[0].lower() in _FOREIGN_STOP_WORDS else word[0], text)


def _has_foreign_stop_words(text: str) -> bool:
    words = set(_WORD.findall(text.lower()))
    return len(words & _FOREIGN_STOP_WORDS) >= max(MIN_FUNCTION_WORDS, len(words & STOP_WORDS) + 1)
