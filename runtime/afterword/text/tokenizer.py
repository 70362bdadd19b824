"""Converts text to search terms: splits identifiers, stems English words and splits CJK text into bigrams."""

import re
import threading
import unicodedata
from functools import lru_cache

from Stemmer import Stemmer

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\u3040-\u30ff\uac00-\ud7af"  # Includes kana and Hangul.
MAX_TOKEN_LENGTH = 64

_INDIC = "\u0900-\u0963\u0970-\u0dff"  # Their vowel signs are combining marks, which `\w` does not match.
_TOKEN = rf"[{HAN}]+|[{_INDIC}]+|[^\W{HAN}]+"  # Compiled on first use: each pattern with HAN takes 2 ms.
_PART = re.compile(rf"[{_INDIC}]+|[A-Z]{{2,}}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")

_FUNCTION_WORDS = """
a about above after again against all almost already also although always am an and another any anyone anything are
aren around as at be because been before being below between both but by can cannot could couldn d did didn do does
doesn doing don done down during each either else even ever every few for from further had hadn has hasn have haven
having he her here hers him his how however i if in instead into is isn it its itself just let like ll m many may
maybe me might more most much must my myself neither no nor not now of off often oh ok okay on once one only onto or
other others our ours out over own per perhaps please quite rather re really s same shall she should shouldn since so
some someone something sometimes still such t than thank thanks that the their theirs them then there these they this
those though through thus to too under until up upon us ve very via was wasn we well were weren what whatever when
where whether which while who whom whose why will with within without won would wouldn yeah yes yet you your yours
"""
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())
# Chinese stop words: particles, pronouns and question words. No bigram spans one.
_HAN_BREAK = re.compile(
    "为什么|是不是|怎么样|怎么|怎样|什么|如何|哪里|哪个|哪些|多少|我们|你们|他们|这个|那个|这些|那些|一下|一个"
    "|应该|可以|需要|是否|[的了吗呢吧啊呀我你他她它是和把]"
)

_thread_local = threading.local()


def tokenize(text: str) -> list[str]:
    """The terms of `text` in order, with duplicates. Terms are alphanumeric, so an FTS query needs no escaping."""
    return [term for token in find_tokens(unicodedata.normalize("NFKC", text)) for term in split_token(token)]


def find_tokens(text: str) -> list[str]:
    return re.findall(r"\w+" if text.isascii() else _TOKEN, text)


@lru_cache(maxsize=1 << 16)
def split_token(token: str) -> tuple[str, ...]:
    """`parseHTTPDate` yields its stemmed parts and `parsehttpdate`, so that an exact match ranks higher."""
    if has_han(token[:1]):
        runs = filter(None, _HAN_BREAK.split(token))
        return tuple(run[index : index + 2] for run in runs for index in range(max(len(run) - 1, 1)))
    if len(token) > MAX_TOKEN_LENGTH:
        return ()
    parts = [part.lower() for part in _PART.findall(token)]
    stems = [stem_word(part) for part in parts if part not in STOP_WORDS and len(part) > 1]
    return (*stems, "".join(parts)) if len(parts) > 1 else tuple(stems)


@lru_cache(maxsize=1 << 14)
def stem_word(word: str) -> str:
    if not hasattr(_thread_local, "stemmer"):  # A Stemmer is not thread-safe.
        _thread_local.stemmer = Stemmer("english", 0)
    stemmed: str = _thread_local.stemmer.stemWord(word)
    return stemmed


def has_han(text: str) -> bool:
    return not text.isascii() and bool(re.search(f"[{HAN}]", text))


def truncate_line(text: str, limit: int) -> str:
    """Collapses whitespace in `text`, and truncates it at a word boundary to `limit` characters, with an ellipsis."""
    line = " ".join(text[: limit * 8].split())
    if len(line) <= limit:
        return line
    space_index = line.rfind(" ", limit // 2, limit)
    return line[: space_index if space_index > 0 else limit - 1] + "…"
