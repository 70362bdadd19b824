"""Path-based search signals: the files that a prompt cites, and which files are auxiliary."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import filterfalse, islice
from posixpath import splitext

from afterword.code.index.terms import tokenize_code
from afterword.code.languages import get_language, is_text_file
from afterword.code.parsing.facts import is_test_path

LARGE_WORKSPACE_FILES = 100  # Below this, the vocabulary is smaller and accidental matches are rarer.
_MODULE_WEIGHT = 0.3  # Module names occur incidentally, as in imports, far more often than file paths do.
_INDEX_FILES = ("__init__", "index", "mod")
_QUALIFIED_NAME = re.compile(r"(?<![\w@-])[\w@-]++(?:(?:[./\\]|::)[\w@-]++)+", re.ASCII)
_LINE_NUMBER = re.compile(r'", line \d|:\d|\(\d')
_AUXILIARY_PATH = re.compile(
    r"(?:^|/)(?:docs?|examples?|samples?|bench(?:marks?)?|dist|generated)/(?!.*\.(?:java|kt)$)"  # Not `com/example`.
    r"|(?:^|/)(?:_?vendor(?:ed)?|third[_-]?party)/|(?:\.(?:pyi|d\.ts|pb\.go)|_pb2\.py)$"
)


class PathIndex:
    def __init__(self, paths: frozenset[str]) -> None:
        self.paths = paths
        self.primary_count = len(list(islice(filterfalse(is_auxiliary_file, paths), LARGE_WORKSPACE_FILES)))  # Capped.

    def find_cited_files(self, text: str) -> tuple[dict[str, float], dict[str, float]]:
        """Weights of the files that `text` names by path or module, and of those in its stack frames.

        An ambiguous reference divides its weight between the matching files.
        """
        named_weights: dict[str, float] = {}
        frames: list[list[str]] = []
        for match in _QUALIFIED_NAME.finditer(text):
            parts = re.split(r"[./\\]|::", match[0].partition("::")[0] if "." in match[0] else match[0])[-16:]
            if not (files := self._match_files(parts)):
                _update_max_weights(named_weights, self._match_modules(parts), _MODULE_WEIGHT)
            elif _LINE_NUMBER.match(text, match.end()):
                frames.append(files)
            else:
                _update_max_weights(named_weights, files, 1)
        if frames and (language := get_language(frames[0][0])) and language.prints_innermost_frame_last:
            frames.reverse()
        frame_weights: dict[str, float] = {}
        for depth, files in enumerate(frames, 1):
            _update_max_weights(frame_weights, files, 1 / depth)
        return named_weights, frame_weights

    @cached_property
    def _paths_by_stem(self) -> dict[str, list[str]]:
        """An index file such as `__init__.py` is also listed under its directory's name."""
        paths_by_stem = defaultdict(list)
        for path in self.paths:
            directory, _, name = path.rpartition("/")
            paths_by_stem[stem := name.split(".")[-2:][0]].append(path)
            if stem in _INDEX_FILES:
                paths_by_stem[directory.rpartition("/")[2]].append(path)
        return paths_by_stem

    def _match_files(self, parts: list[str]) -> list[str]:
        """The files that best match the path `parts`, which may be from another machine or be only a suffix."""
        suffix_lengths = {}
        for path in self._paths_by_stem.get(parts[-2], ()) if len(parts) > 1 else ():
            if not path.endswith(parts[-1]):  # Most dotted names are attribute accesses or modules.
                continue
            path_parts = path.replace(".", "/").split("/")
            # `other/utils.py` does not match `app/utils.py`, but `utils.py` matches both.
            min_length = min(3, len(path_parts), len(parts))
            if path_parts[-min_length:] == parts[-min_length:]:
                suffix_lengths[path] = _count_common_suffix(path_parts, parts)
        return _select_longest_matches(suffix_lengths)

    def _match_modules(self, parts: list[str]) -> list[str]:
        """The files of the deepest module in a dotted name such as `shop.billing.charge`."""
        for end in range(len(parts), 1, -1):
            suffix_lengths = {
                path: _count_common_suffix(_split_module_path(path), parts[:end])
                for path in self._paths_by_stem.get(parts[end - 1], ())
            }
            if max(suffix_lengths.values(), default=0) > 1:
                return _select_longest_matches(suffix_lengths)
        return []


get_path_index = lru_cache(4)(PathIndex)


@lru_cache(1 << 14)
def is_auxiliary_file(path: str) -> bool:
    """Whether `path` is a test, document, example, or vendored or generated code. These rank lower."""
    return is_test_path(path) or is_text_file(path) or bool(_AUXILIARY_PATH.search(path))


@lru_cache(1 << 12)
def tokenize_path(path: str) -> frozenset[str]:
    return frozenset(tokenize_code(" ".join(_split_module_path(path))))


def _split_module_path(path: str) -> list[str]:
    """`a/b.py` and `a/b/__init__.py` are both `a`, `b`."""
    parts = splitext(path)[0].split("/")
    return parts[:-1] if len(parts) > 1 and parts[-1] in _INDEX_FILES else parts


def _count_common_suffix(left: list[str], right: list[str]) -> int:
    pairs = enumerate(zip(reversed(left), reversed(right), strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(left), len(right)))


def _select_longest_matches(suffix_lengths: dict[str, int]) -> list[str]:
    longest = max(suffix_lengths.values(), default=0)
    return [path for path, count in suffix_lengths.items() if count == longest]


def _update_max_weights(weights: dict[str, float], files: Sequence[str], weight: float) -> None:
    for path in files:
        weights[path] = max(weights.get(path, 0), weight / len(files))
