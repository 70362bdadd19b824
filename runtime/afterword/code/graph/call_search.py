"""Finds the calls to a set of definitions: the names that they may be called by, and the calls of those names."""

from collections.abc import Iterator
from functools import partial

from afterword.code.caching import cached_method, group_pairs
from afterword.code.graph.calls import CONSTRUCTOR_KEYWORDS, SELF_RECEIVERS, CallResolver, create_call
from afterword.code.graph.files import File, Scope
from afterword.code.graph.mentions import find_mentions
from afterword.code.graph.resolver import Resolver
from afterword.code.graph.targets import TargetSet
from afterword.code.graph.values import Unknown, Value, get_symbol
from afterword.code.model import Definition, Reference
from afterword.code.parsing.facts import CALLS, STORES, BindingFact, CallFact, get_last_name


class CallSearch:
    def __init__(self, resolver: Resolver, calls: CallResolver, targets: TargetSet) -> None:
        self._files, self._classes, self._calls, self._targets = resolver.files, resolver.classes, calls, targets

    def iter_mentions(self, definitions: list[Definition]) -> Iterator[tuple[str, str]]:
        """Each (path, called name) at which one of `definitions` may be called. Records the stored functions."""
        visited: set[tuple[str, File | None]] = set()

        def iter_new_mentions(file: File, name: str) -> Iterator[tuple[str, str]]:
            if (key := (get_last_name(name), file if file.language.has_default_exports else None)) not in visited:
                visited.add(key)
                yield from find_mentions(self._files, CALLS, file.language.family, *key)

        for target in definitions:
            if not (file := self._files.get_file(target.path)):
                continue
            yield from iter_new_mentions(file, target.name)
            scope, language = self._files.get_scope(target), file.language
            for key in self._find_stored_members(language.family, get_last_name(target.name)).get(
                (target.path, target.name), ()
            ):
                self._targets.stored_functions.setdefault((language.family, key), []).append(target)
                yield from iter_new_mentions(file, key)
            if language.super_calls_same_method:
                yield from iter_new_mentions(file, "super")
            if scope and scope.is_class:
                yield from ((file.path, name) for name in ("cls", *language.own_class_names))
            elif scope and _is_constructor(scope) and (owner := self._classes.get_owner(scope)):
                keywords = (*CONSTRUCTOR_KEYWORDS, *language.own_class_names, *language.base_constructor_names)
                for cls in (owner, *self._classes.iter_descendants(owner)):
                    yield from ((cls.file.path, name) for name in keywords)
                    if cls.name and any(
                        constructor.name == target.name for constructor in self._calls.get_constructors(cls)
                    ):
                        yield from iter_new_mentions(cls.file, cls.name)

    @cached_method
    def _find_stored_members(self, family: str, name: str) -> dict[tuple[str, str], list[str]]:
        """For each function called `name`, by symbol: the keys under which objects store it, as in `{ key: name }`."""
        return group_pairs(
            (symbol, key)
            for file in self._files.iter_files(STORES + name, family)
            for key, binding in file.facts.list_stored_members()
            if get_last_name(binding.value) == name
            for value in self._resolve_stored_value(file.get_scope(binding.scope), binding)
            if (symbol := get_symbol(value))
        )

    def _resolve_stored_value(self, scope: Scope, binding: BindingFact) -> list[Value]:
        receiver, _, name = binding.value.rpartition(".")
        return self._calls.resolve_callee(scope, name, CallFact(binding.line, scope.index, receiver, -1, ""))[2]

    def _list_unresolved_members(self, scope: Scope, name: str, call: CallFact) -> list[str]:
        """The names of the members with unknown values that `call` may invoke, directly or through a variable."""
        values = self._calls.resolve_callee(scope, name, call)[2]
        return [name if call.receiver else value.name for value in values if isinstance(value, Unknown)]

    def find_in_file(self, file: File, names: list[str]) -> list[Reference]:
        """One call for each line of `file` that may reach a target under one of `names`."""
        calls, family = [], file.language.family
        get_index = partial(self._targets.get_index, family)
        for name in names:
            for call in file.facts.calls.get(name, ()):
                if (caller := file.get_scope(call.scope).name) and (file.path, caller) in self._targets.excluded_users:
                    continue
                for target, certain in self._calls.resolve_call(file, name, call, get_index):
                    if (target.path, target.name) in self._targets.by_symbol:
                        calls.append(create_call(file, call, target, certain))
                        # A later target can be certain only for a call on `self`.
                        if certain or call.receiver not in SELF_RECEIVERS:
                            break
                if self._targets.stored_functions:
                    keys = self._list_unresolved_members(file.get_scope(call.scope), name, call)
                    stored = [d for key in keys for d in self._targets.stored_functions.get((family, key), ())]
                    calls += [create_call(file, call, target, False) for target in stored[:1]]
        calls.sort(key=lambda call: not call.certain)
        return list({call.line: call for call in reversed(calls)}.values())


def _is_constructor(method: Scope) -> bool:
    qualifier, _, name = method.name.rpartition(".")
    return name == (method.file.language.constructor or get_last_name(qualifier))
