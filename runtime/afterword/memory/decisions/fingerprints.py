"""An anchor's fingerprint: a digest that detects any change, and a sketch that recognizes edited code."""

import hashlib
import re
import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

SKETCH_SIZE = 12

_TOKEN = re.compile(r"\w+")
# Keywords and built-in types of several languages, which unrelated definitions share.
_KEYWORD_TEXT = """
def fn func function class struct type const let var val return if else elif for while in of is not and or new self
this public private static void async await export default none null nil true false pass end int str string bool err
"""
_KEYWORDS = frozenset(_KEYWORD_TEXT.split())


class Fingerprint(NamedTuple):
    """Release 0.1.0 stored only `digest`, and so does an anchor of a whole file."""

    digest: str
    sketch: frozenset[str] = frozenset()  # The smallest hashes of the definition's tokens (a bottom-k MinHash).
    # Hashed names of other definitions that were already similar or had the same name, and so are not this one.
    lookalikes: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, text: str) -> Fingerprint:
        digest, sketch, lookalikes = [*text.split(";"), "", ""][:3]
        return cls(digest, frozenset(sketch.split()), frozenset(lookalikes.split()))

    def serialize(self) -> str:
        return ";".join([self.digest, " ".join(sorted(self.sketch)), " ".join(sorted(self.lookalikes))]).rstrip(";")


def compute_digest(text: str) -> str:
    """Ignores whitespace, so that reformatting and line endings do not count as changes."""
    return hashlib.blake2b(text.encode(errors="replace").translate(None, b" \t\r\n"), digest_size=6).hexdigest()


def hash_name(name: str) -> str:
    return f"{zlib.crc32(name.encode(errors='replace')) & 0xFFFF:04x}"


def hash_tokens(text: str, excluded: Iterable[str] = ()) -> frozenset[str]:
    return frozenset(filter(None, map(_hash_token, set(_TOKEN.findall(text)).difference(excluded))))


def create_sketch(token_hashes: frozenset[str]) -> frozenset[str]:
    return frozenset(sorted(token_hashes)[:SKETCH_SIZE])


def estimate_similarity(sketch: frozenset[str], token_hashes: frozenset[str]) -> float:
    """Estimates the Dice coefficient of the sketched tokens and `token_hashes`."""
    if not (shared_count := len(sketch & token_hashes)):
        return 0
    # A full sketch has every token up to its largest hash, so the other side is sampled in the same range.
    limit = max(sketch) if len(sketch) >= SKETCH_SIZE else "g"
    return 2 * shared_count / (len(sketch) + sum(each <= limit for each in token_hashes))


@lru_cache(maxsize=1 << 13)
def _hash_token(token: str) -> str:
    return "" if token.lower() in _KEYWORDS else hash_name(token)
