"""Helpers for the caches and lookup tables that last for one graph query."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property, partial
from typing import Any, cast


def cached_method[Method: Callable[..., Any]](method: Method) -> Method:
    """Like `functools.cache`, but the cache is an instance attribute and is freed with the instance."""
    return cast(Method, cached_property(lambda self: cache(partial(method, self))))


def group_pairs[Key, Item](pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups
