"""Finds an anchored definition that is no longer in its file under its name."""

from collections.abc import Callable, Iterable

from afterword.code.code_index import CodeIndex
from afterword.code.model import Definition
from afterword.code.parsing.facts import get_last_name
from afterword.memory.decisions.fingerprints import Fingerprint, hash_name
from afterword.memory.decisions.source_files import MIN_SIMILARITY, SourceFile
from afterword.memory.items import Anchor

MAX_SAME_NAME_CANDIDATES = 40
MIN_MARGIN = 0.1  # By which the most similar definition must lead the next.
# With a new name in a new file, only the body is evidence, so it must be longer and closer.
MIN_FOREIGN_SIMILARITY, MIN_FOREIGN_SKETCH_SIZE = 0.6, 3
_IDENTICAL_ONLY = 2.0  # No similarity reaches it.


def find_relocated_definition(
    anchor: Anchor,
    code: CodeIndex,
    get_file: Callable[[str], SourceFile],
    list_destinations: Callable[[], Iterable[str]],
) -> Definition | None:
    """Tries a move, then a rename, then both, each with or without an edit. Returns None rather than guess.

    `list_destinations` returns the files that changed together with `anchor.path`.
    """
    fingerprint, name = Fingerprint.parse(anchor.fingerprint), get_last_name(anchor.symbol)

    def select_match(candidates: list[Definition], min_similarity: float) -> Definition | None:
        identical = [each for each in candidates if get_file(each.path).compute_digest(each) == fingerprint.digest]
        if identical:
            return identical[0] if len(identical) == 1 else None
        scores = {each: get_file(each.path).compute_similarity(fingerprint.sketch, each) for each in candidates}
        if not (best := max(scores, key=scores.__getitem__, default=None)) or scores[best] < min_similarity:
            return None
        # A class is as similar as its only method, and has the same location.
        rivals = (each for each in scores if not _is_nested(each, best) and not _is_nested(best, each))
        if any(scores[each] > scores[best] - MIN_MARGIN for each in rivals):
            return None
        nested = [each for each in scores if scores[each] > scores[best] - MIN_MARGIN]
        return min(nested, key=lambda each: (abs(each.name.count(".") - anchor.symbol.count(".")), -scores[each]))

    def is_new(definition: Definition) -> bool:
        return definition.path != anchor.path or hash_name(definition.name) not in fingerprint.lookalikes

    same_name = list(filter(is_new, code.find_definitions(name)[:MAX_SAME_NAME_CANDIDATES]))
    siblings = list(filter(is_new, get_file(anchor.path).definitions))
    had_unique_name = hash_name(name) not in fingerprint.lookalikes
    if match := select_match(same_name + [each for each in siblings if each not in same_name], _IDENTICAL_ONLY):
        return match
    # An anchor from release 0.1.0 does not record whether its name was unique.
    is_unique = had_unique_name and len({each.symbol for each in same_name}) == 1
    if is_unique and (fingerprint.sketch or same_name[0].name == anchor.symbol):
        return same_name[0]
    if match := select_match(siblings, MIN_SIMILARITY):
        return match
    destinations = [get_file(path) for path in list_destinations() if path != anchor.path]
    # A namesake that already existed elsewhere is another definition, so only changed files are considered.
    paths = {file.path for file in destinations}
    if match := select_match([each for each in same_name if each.path in paths], MIN_SIMILARITY):
        return match
    sketch = fingerprint.sketch
    files = [file for file in destinations if not sketch or len(sketch & file.token_hashes) * 2 >= len(sketch)]
    min_similarity = MIN_FOREIGN_SIMILARITY if len(sketch) >= MIN_FOREIGN_SKETCH_SIZE else _IDENTICAL_ONLY
    return select_match([each for file in files for each in file.definitions], min_similarity)


def _is_nested(inner: Definition, outer: Definition) -> bool:
    return inner.path == outer.path and outer.line <= inner.line and inner.end_line <= outer.end_line
