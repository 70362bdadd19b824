"""Decides which targets a use that is not a call refers to, and whether that is certain."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from afterword.code.caching import cached_method
from afterword.code.graph.files import File, Scope
from afterword.code.graph.module_names import get_file_module_key
from afterword.code.graph.resolver import Resolver
from afterword.code.graph.targets import TargetSet
from afterword.code.graph.use_resolver import are_functions, resolve_member_or_name, resolve_use
from afterword.code.graph.values import (
    UNKNOWN,
    ClassValue,
    External,
    Function,
    Module,
    Unknown,
    Value,
    Variable,
    get_symbol,
)
from afterword.code.model import Definition
from afterword.code.parsing import facts
from afterword.code.parsing.facts import CALL, CallFact, ImportFact, get_last_name, get_module_key

if TYPE_CHECKING:
    from afterword.code.parsing.uses import Use

type Matches = Iterator[tuple[Definition, bool]]  # Each target, and whether it is certain.


class UseMatcher:
    def __init__(self, resolver: Resolver, targets: TargetSet) -> None:
        self._resolver, self._files, self._classes, self._targets = resolver, resolver.files, resolver.classes, targets

    def match_use(self, scope: Scope, name: str, use: Use) -> Matches:
        if use.role == "prose":
            return
        if use.role in ("string", "unparsed"):
            yield from self._match_unknown(scope.file, Unknown(name, is_unscoped=True), facts.UNKNOWN)
            return
        receivers, referents = resolve_use(self._resolver, scope, name, use)
        if use.role == "label" and not any(get_symbol(value) for value in referents):
            members = (d for d in self._list_targets(scope.file, name) if _is_member(d))
            yield from ((d, False) for d in islice(members, any(isinstance(value, Unknown) for value in referents)))
            return
        if use.role in ("label", "key") and use.receiver.endswith(CALL):
            referents = [*referents, *UNKNOWN]  # The callee may use the argument for something else.
        yield from self._match_referents(scope.file, name, use.receiver, receivers, referents)

    def match_called_name(self, scope: Scope, name: str, call: CallFact) -> Matches:
        """The variables and properties that `call` reads. `CallResolver` finds the functions that it reaches."""
        if self._has_data_targets(scope.file.language.family, name):
            receivers, referents = resolve_member_or_name(self._resolver, scope, name, call.receiver, call.line, True)
            if all(isinstance(value, External) for value in referents):  # Such as a generated accessor.
                receivers, referents = resolve_member_or_name(
                    self._resolver, scope, name, call.receiver, call.line, False
                )
            for target, certain in self._match_referents(scope.file, name, call.receiver, receivers, referents):
                if target.kind in ("variable", "constant") and not are_functions(referents):
                    yield target, certain

    def match_implementation(self, file: File, method: Definition) -> Definition | None:
        """A member of a structural type that `method` may implement, if `method` is in an object with no class."""
        if not file.language.has_structural_types or self._classes.find_member_owner(method):
            return None
        members = (
            (d, self._classes.find_member_owner(d)) for d in self._list_targets(file, get_last_name(method.name))
        )
        return next((member for member, owner in members if owner and self._classes.is_structural(owner)), None)

    def match_import(self, file: File, fact: ImportFact) -> Matches:
        yield from self.match_values(values := self._resolver.names.resolve_import(file, fact))
        for value in values:
            if isinstance(value, Unknown):
                yield from self._match_unknown(file, value, "")

    def match_values(self, referents: list[Value]) -> Matches:
        """Looks through exports and local variables that hold a function or class."""
        is_unique = len({get_symbol(value) or value for value in referents}) == 1
        for value in referents:
            if target := self._targets.by_symbol.get(get_symbol(value) or ("", "")):
                yield target, is_unique
            elif isinstance(value, Module) and value.language.has_default_exports:
                yield from self.match_values(
                    [v for v in self._resolver.names.get_export(value, "default") if not isinstance(v, Module)]
                )
            elif isinstance(value, Variable) and not value.is_member and not self._is_definition(value):
                held = self._resolver.expand_variables([value])[1:]
                is_export = not value.scope.index
                is_direct = is_export and is_unique and bool(held) and self._is_single_value(held)
                for other in held:
                    target = self._targets.by_symbol.get(get_symbol(other) or ("", ""))
                    if target and (is_export or not isinstance(other, Variable)):
                        yield target, is_direct

    def is_unresolved(self, scope: Scope, name: str, use: Use | CallFact) -> bool:
        """Whether nothing shows that `use` refers to a particular definition, in the workspace or a library."""
        if isinstance(use, CallFact):
            referents = resolve_member_or_name(self._resolver, scope, name, use.receiver, use.line, True)[1]
            referents = self._resolver.expand_variables(referents)
        elif use.role in ("prose", "string", "unparsed"):
            return True
        else:
            referents = resolve_use(self._resolver, scope, name, use)[1]
        return any(
            isinstance(value, Unknown)
            or (isinstance(value, External) and (value.role == "member" or value.name == name))
            for value in referents
        )

    def _match_referents(
        self, file: File, name: str, receiver: str, receivers: list[Value], referents: list[Value]
    ) -> Matches:
        matches = list(self.match_values(referents))
        yield from matches
        if matches:
            return
        for value in referents:
            if isinstance(value, Unknown):
                yield from self._match_unknown(file, value, receiver)
            elif isinstance(value, External) and value.is_third_party and receiver and name.isupper():
                # A library may expose the constants of a workspace module, as in `settings.DEBUG`.
                yield from ((d, False) for d in self._list_targets(file, name) if d.name == name)
            elif isinstance(value, Variable) and value.is_member:
                receivers = [*receivers, ClassValue(value.scope)] if not receiver else receivers
            elif isinstance(value, Function) and value.receiver and not receiver:
                receivers = [*receivers, value.receiver]
            if file.language.has_prototypes and (symbol := get_symbol(value)):  # It may be declared in a header.
                yield from (
                    (d, False)
                    for d in self._list_targets(file, name)
                    if d.name == symbol[1] and not file.language.is_file_private(d) and symbol[0] != file.path
                )
        is_field = any(isinstance(value, Variable) for value in referents)
        for value in receivers:
            if isinstance(value, ClassValue) and (target := self._find_related_member(value, name, is_field)):
                yield target, False

    def _match_unknown(self, file: File, value: Unknown, receiver: str) -> Matches:
        if target := self._find_name_match(file, value, bool(receiver)):
            yield target, False

    @cached_method
    def _find_name_match(self, file: File, value: Unknown, has_receiver: bool) -> Definition | None:
        """The first target that a name with no known referent may mean."""
        language = file.language
        reaches_members = (
            has_receiver or not value.is_unscoped or (language.has_implicit_self and not language.has_explicit_imports)
        )
        modules = {get_module_key(fact.module) for fact in file.facts.imports if not fact.name}
        for target in self._list_targets(file, value.name):
            scope = self._files.get_scope(target)
            if _is_member(target):
                # Where imports do not account for every name, a bare one may be an enumerator.
                is_reachable = reaches_members or (target.kind != "method" and not language.has_explicit_imports)
            elif target.path != file.path and (language.is_file_private(target) or (scope and scope.is_local)):
                is_reachable = False
            else:
                is_reachable = (
                    value.is_unscoped
                    or language.has_extension_functions
                    or (language.has_first_class_modules and get_file_module_key(target.path) in modules)
                )
            if is_reachable:
                return target
        stored = self._targets.stored_functions.get((language.family, value.name), [])
        return stored[0] if stored and has_receiver else None

    @cached_method
    def _find_related_member(self, receiver: ClassValue, name: str, is_field: bool) -> Definition | None:
        """A target that overrides the member `name` of `receiver`, or a field that `receiver` assigns again."""
        classes, cls = self._classes, receiver.cls
        for target in self._list_targets(cls.file, name):
            if (owner := classes.find_member_owner(target)) and owner != cls:
                may_be_subclass = not receiver.is_exact and receiver.role != "super"
                if may_be_subclass and (cls in classes.get_mro(owner) or classes.satisfies(owner, cls)):
                    return target
                if is_field and target.kind != "method" and owner in classes.get_mro(cls):
                    return target
        return None

    def _list_targets(self, file: File, name: str) -> list[Definition]:
        return index.definitions if (index := self._targets.get_index(file.language.family, name)) else []

    @cached_method
    def _has_data_targets(self, family: str, name: str) -> bool:
        index = self._targets.get_index(family, name)
        return any(target.kind in ("variable", "constant") for target in (index.definitions if index else ()))

    def _is_definition(self, variable: Variable) -> bool:
        return not variable.scope.index and any(d.name == variable.name for d in variable.scope.file.facts.definitions)

    def _is_single_value(self, held: list[Value]) -> bool:
        return isinstance(held[0], Variable) or len({get_symbol(value) or value for value in held}) == 1


def _is_member(definition: Definition) -> bool:
    return definition.kind == "method" or ("." in definition.name and definition.kind != "function")
