"""Finds which methods of one name a call on a given receiver may dispatch to."""

from collections.abc import Iterable
from functools import cached_property

from afterword.code.caching import group_pairs
from afterword.code.graph.classes import ClassHierarchy
from afterword.code.graph.files import FileCache, Scope
from afterword.code.graph.values import ClassValue, External
from afterword.code.languages import get_language
from afterword.code.model import Definition
from afterword.code.parsing.facts import get_last_name

type Method = tuple[Definition, Scope]


class OverrideIndex:
    """Indexed by class, so that the cost is linear in calls plus methods and not in their product."""

    def __init__(self, files: FileCache, classes: ClassHierarchy, definitions: list[Definition]) -> None:
        self._classes = classes
        self._methods: list[Method] = []
        self._indexes_by_owner: dict[Scope, list[int]] = {}
        self._owners_by_ancestor: dict[Scope, list[Scope]] = {}
        self._cache: dict[ClassValue | str, list[Method]] = {}
        for definition in definitions:
            language = get_language(definition.path)
            may_be_method = definition.kind == "method" or (language and language.modules_are_mixins)
            if may_be_method and (scope := files.get_scope(definition)) and (owner := classes.get_owner(scope)):
                for ancestor in classes.get_mro(owner):
                    self._owners_by_ancestor.setdefault(ancestor, []).append(owner)
                self._indexes_by_owner.setdefault(owner, []).append(len(self._methods))
                self._methods.append((definition, scope))

    def find_overrides(self, receiver: ClassValue | External) -> list[Method]:
        """The methods that run if the run-time class of `receiver` is not its declared class, in definition order."""
        if not self._methods or (isinstance(receiver, External) and receiver.role != "value"):
            return []
        key = receiver if isinstance(receiver, ClassValue) else receiver.name
        if key not in self._cache:
            if isinstance(receiver, ClassValue):
                methods = self._list_methods(self._find_related_classes(receiver.cls))
                self._cache[key] = [(d, scope) for d, scope in methods if self._classes.may_dispatch(receiver, scope)]
            else:
                self._cache[key] = self._list_methods(self._find_external_subtypes(receiver.name))
        return self._cache[key]

    def _list_methods(self, owners: Iterable[Scope]) -> list[Method]:
        indexes = {index for owner in owners for index in self._indexes_by_owner.get(owner, ())}
        return [self._methods[index] for index in sorted(indexes)]

    def _find_related_classes(self, cls: Scope) -> Iterable[Scope]:
        """A superset of the owners for which `ClassHierarchy.may_dispatch` can be true."""
        if self._indexes_by_owner.keys() == {cls}:
            return []
        if self._classes.is_structural(cls):
            return self._indexes_by_owner
        has_mixins = cls.file.language.has_multiple_inheritance
        relatives, is_complete = self._classes.find_nearest_relatives(cls) if has_mixins else ([], True)
        return [*self._owners_by_ancestor.get(cls, ()), *relatives] if is_complete else self._indexes_by_owner

    def _find_external_subtypes(self, type_name: str) -> list[Scope]:
        """The owners that extend the library type `type_name`, or satisfy it as an abstract collection."""
        return self._owners_by_external_base.get(type_name, []) + [
            owner
            for owner in self._indexes_by_owner
            if type_name in owner.file.language.abstract_collections
            and any(
                self._classes.find_member(ClassValue(owner), name) for name in owner.file.language.collection_methods
            )
        ]

    @cached_property
    def _owners_by_external_base(self) -> dict[str, list[Scope]]:
        return group_pairs(
            (get_last_name(base.name), owner)
            for owner in self._indexes_by_owner
            for base in self._classes.get_external_bases(owner)
            if isinstance(base, External)
        )
