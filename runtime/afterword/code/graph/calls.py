"""Resolves call sites to definitions, and decides whether each call is certain or only possible."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from afterword.code.caching import cached_method
from afterword.code.graph.files import File, Scope
from afterword.code.graph.functions import accepts_arguments
from afterword.code.graph.resolver import Resolver
from afterword.code.graph.same_name_index import SameNameIndex
from afterword.code.graph.values import (
    ClassValue,
    External,
    Function,
    Module,
    Unknown,
    Value,
    Variable,
    get_defining_scope,
)
from afterword.code.languages import get_family
from afterword.code.model import Definition, Reference
from afterword.code.parsing.facts import UNKNOWN, CallFact, get_last_name, is_test_path

_TYPE_NAME = re.compile(r"(?!T[A-Z])[A-Z]\w*[a-z]\w*")  # Excludes type parameters such as `T` and `TKey`.
SELF_RECEIVERS = ("self", "cls", "this", "super", "super.()", "")
_COMMON_NAME_FILES = 30
CONSTRUCTOR_KEYWORDS = ("super", "this", "cls")

type Targets = Iterator[tuple[Definition, bool]]  # Each definition that a call reaches, and whether that is certain.


class CallResolver:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver, self._files, self._classes = resolver, resolver.files, resolver.classes
        self._accepts_arguments = cache(accepts_arguments)

    def find_calls_within(self, caller: Definition) -> list[Reference]:
        """One call for each line of `caller` and each definition that the line may call."""
        if not (file := self._files.get_file(caller.path)):
            return []
        calls: dict[tuple[int, str], Reference] = {}
        get_index = partial(self._get_same_name_index, file.language.family)
        for name, facts in file.facts.calls.items():
            for call in (call for call in facts if caller.line <= call.line <= caller.end_line):
                for target, certain in self.resolve_call(file, name, call, get_index):
                    calls.setdefault((call.line, target.symbol), create_call(file, call, target, certain))
        return list(calls.values())

    @cached_method
    def _get_same_name_index(self, family: str, name: str) -> SameNameIndex:
        definitions = [d for d in self._files.find_definitions(name) if get_family(d.path) == family]
        return SameNameIndex(self._files, self._classes, definitions)

    def resolve_call(
        self, file: File, name: str, call: CallFact, get_index: Callable[[str], SameNameIndex | None]
    ) -> Targets:
        """Yields what `name` refers to, then the overrides and name matches in the indexes from `get_index`."""
        scope, language = file.get_scope(call.scope), file.language
        if name == "super" and language.super_calls_same_method:
            name = next((get_last_name(outer.name) for outer in scope.iter_enclosing() if outer.kind == "method"), "")
            call = call._replace(receiver="super")
        elif not call.receiver and name in language.base_constructor_names:
            name = "super"
        elif language.macro_modifier and self._duplicates_macro_call(file, name, call):
            return
        receivers, referents, values = self.resolve_callee(scope, name, call)
        is_on_self = call.receiver in SELF_RECEIVERS and not any(isinstance(value, Variable) for value in referents)
        for value in values:
            if isinstance(value, Variable) and (definition := self._find_variable_definition(value)):
                yield definition, len(referents) == 1 or value not in referents
        yield from self._iter_direct_targets(values, name, call, is_on_self)

        # The run-time class of the receiver may be a subclass, or unknown.
        lookups = [(value, name) for value in receivers if isinstance(value, ClassValue | External)]
        lookups += [(v.receiver, get_last_name(v.scope.name)) for v in values if isinstance(v, Function) and v.receiver]
        for receiver, method_name in dict.fromkeys(lookups):
            if (index := get_index(method_name)) and not (isinstance(receiver, ClassValue) and receiver.is_exact):
                for target, method in index.overrides.find_overrides(receiver):
                    if self._may_run(receiver, method, call):
                        yield target, is_on_self and self._is_caller_inherited(scope, method)
        external_type = "" if language.has_explicit_imports else self._get_external_type(scope, receivers)
        for value in values:
            if isinstance(value, Unknown) and (index := get_index(value.name)):
                yield from ((target, False) for target in index.iter_candidates(value, language, call, external_type))

    def _duplicates_macro_call(self, file: File, name: str, call: CallFact) -> bool:
        """Inside the tokens of a macro, `name!(…)` also matches as a function call."""
        return not call.receiver and call.positional_count >= 0 and call.line in self._find_macro_lines(file, name)

    @cached_method
    def _find_macro_lines(self, file: File, name: str) -> set[int]:
        return {call.line for call in file.facts.calls[name] if call.positional_count < 0}

    def _get_external_type(self, scope: Scope, receivers: list[Value]) -> str:
        """The receiver's name, if it is spelled like a type and has no definition in the workspace: `Vec::new`."""
        match receivers:
            case [Unknown(name, True)] if _TYPE_NAME.fullmatch(name) and not self._files.find_defining_paths(name):
                may_be_inherited_property = scope.file.language.has_capitalized_members and any(
                    self._classes.get_external_bases(outer) for outer in scope.iter_enclosing() if outer.is_class
                )
                return "" if may_be_inherited_property else name
        return ""

    def resolve_callee(self, scope: Scope, name: str, call: CallFact) -> tuple[list[Value], list[Value], list[Value]]:
        """Returns the values of the receiver, the referents of `name`, and those referents with variables expanded."""
        resolver, language = self._resolver, scope.file.language
        receivers = resolver.evaluate_expression(scope, call.receiver, call.line)
        if call.receiver == UNKNOWN and (referents := resolver.names.resolve_qualified_name(scope, name, call.line)):
            receivers = []
        elif call.receiver:
            referents = [
                v for receiver in receivers for v in resolver.resolve_attribute(receiver, name, scope.file, True)
            ]
        elif name in ("super", "this") and language.has_constructor_delegation:
            referents = [value for value in resolver.evaluate_expression(scope, name) if isinstance(value, ClassValue)]
        elif name in language.own_class_names:
            instances = resolver.evaluate_expression(scope, name)
            referents = [ClassValue(v.cls, "class", is_exact=True) for v in instances if isinstance(v, ClassValue)]
        else:
            referents = resolver.names.resolve_name(scope, name, call.line, True)
            if language.has_bare_calls and name[:1].islower() and any(isinstance(v, Variable) for v in referents):
                return [], [], []
        values = resolver.expand_variables(referents)
        for module in [value for value in values if isinstance(value, Module) and value.language.has_default_exports]:
            values.remove(module)  # Calling a module calls its default export.
            values += resolver.expand_variables(resolver.names.get_export(module, "default"))
        return receivers, referents, values

    def _iter_direct_targets(self, values: list[Value], name: str, call: CallFact, is_on_self: bool) -> Targets:
        candidates = [
            value
            for value in values
            if not isinstance(value, Variable)
            and (
                not isinstance(value, Function) or self._accepts_arguments(value, call.positional_count, call.keywords)
            )
        ]
        is_unique = len(set(map(_get_identity, candidates))) == 1
        for value in candidates:
            if isinstance(value, Function) and (definition := value.scope.definition):
                yield definition, is_unique and (is_on_self or not self._is_overridden(value))
                language = value.scope.file.language
                if language.has_prototypes and "abstract" in value.scope.modifiers and not value.receiver:
                    bodies = self._find_implementations(definition, language.family)
                    yield from ((body, is_unique and len({d.path for d in bodies}) == 1) for body in bodies)
            elif isinstance(value, ClassValue) and (value.role == "class" or name in CONSTRUCTOR_KEYWORDS):
                certain = is_unique and (value.is_exact or name in ("super", "this"))
                yield from ((target, certain) for target in self._iter_constructor_targets(value, call))

    def _find_implementations(self, prototype: Definition, family: str) -> list[Definition]:
        return [
            d
            for d in self._files.find_definitions(get_last_name(prototype.name))
            if d.name == prototype.name and get_family(d.path) == family and not d.signature.startswith("static")
            if (scope := self._files.get_scope(d)) and "abstract" not in scope.modifiers
        ]

    def _iter_constructor_targets(self, callee: ClassValue, call: CallFact) -> Iterator[Definition]:
        """The class that `call` instantiates, then the constructors that accept its arguments."""
        if callee.role == "class" and (definition := callee.cls.definition):
            yield definition
        for cls in self._classes.get_mro(callee.cls)[1:2] if callee.role == "super" else [callee.cls]:
            for constructor in self.get_constructors(cls):
                function = Function(constructor, ClassValue(cls))
                if constructor.definition and self._accepts_arguments(function, call.positional_count, call.keywords):
                    yield constructor.definition

    @cached_method
    def get_constructors(self, cls: Scope) -> list[Scope]:
        if not (name := cls.file.language.constructor):
            return cls.get_children(get_last_name(cls.name))
        return [v.scope for v in self._classes.find_member(ClassValue(cls), name, True) if isinstance(v, Function)]

    def _find_variable_definition(self, variable: Variable) -> Definition | None:
        """None for a local variable."""
        scope = variable.scope
        if scope.index and not variable.is_member:
            return None
        name = f"{scope.name}.{variable.name}" if scope.index else variable.name
        definitions = self._files.find_definitions(variable.name)
        return next((d for d in definitions if d.path == scope.file.path and d.name == name), None)

    @cached_method
    def _is_overridden(self, function: Function) -> bool:
        """Ignores test doubles. False for an abstract method, since a call can name nothing more specific."""
        receiver, scope, language = function.receiver, function.scope, function.scope.file.language
        if not receiver or receiver.is_exact or "abstract" in scope.modifiers:
            return False
        return any(
            not is_test_path(definition.path)
            and (other.file, other.name) != (scope.file, scope.name)
            and (not language.has_overloads or len(other.parameters) == len(scope.parameters))
            for definition, other in self._iter_overrides(receiver, get_last_name(scope.name))
        )

    def _iter_overrides(self, receiver: ClassValue, name: str) -> Iterator[tuple[Definition, Scope]]:
        """May repeat a method. For a common name, searches the relatives of `receiver` before all its definitions."""
        classes, cls = self._classes, receiver.cls
        if len(self._files.find_defining_paths(name)) > _COMMON_NAME_FILES and not classes.is_structural(cls):
            relatives, is_complete = classes.find_nearest_relatives(cls)
            for member in (member for other in relatives for member in classes.get_own_members(other, name, True)):
                if (
                    isinstance(member, Function)
                    and (definition := member.scope.definition)
                    and classes.may_dispatch(receiver, member.scope)
                ):
                    yield definition, member.scope
            if is_complete:
                return
        yield from self._get_same_name_index(cls.file.language.family, name).overrides.find_overrides(receiver)

    def _is_caller_inherited(self, call_scope: Scope, target: Scope) -> bool:
        """Whether the method around `call_scope` runs for instances of the class that defines `target`.

        If so, its call on `self` certainly reaches `target` for those instances: the template method pattern.
        """
        caller = next((scope for scope in call_scope.iter_enclosing() if scope.kind == "method"), None)
        if not (owner := self._classes.get_owner(target)) or not caller:
            return False
        name = get_last_name(caller.name)
        for cls in self._classes.get_mro(owner):
            overrides = [v.scope for v in self._classes.get_own_members(cls, name, True) if isinstance(v, Function)]
            if caller in overrides:
                return True
            calls = cls.file.facts.calls.get(name, ()) if overrides else ()
            super_callers = {call.scope for call in calls if call.receiver.startswith("super")}
            if overrides and not any(override.index in super_callers for override in overrides):
                break
        return False

    def _may_run(self, receiver: ClassValue | External, method: Scope, call: CallFact) -> bool:
        if "abstract" in method.modifiers and method.file.language.has_explicit_imports:
            return False
        function = Function(method, receiver if isinstance(receiver, ClassValue) else None)
        return self._accepts_arguments(function, call.positional_count, call.keywords, function.receiver is None)


def create_call(file: File, call: CallFact, target: Definition, certain: bool) -> Reference:
    return Reference(file.path, call.line, certain, file.get_scope(call.scope).enclosing_name, target)


def _get_identity(value: Value) -> object:
    """Equal for the overloads of a function, a method's prototype and body, and the parts of an open class."""
    if not (scope := get_defining_scope(value)):
        return value
    language = scope.file.language
    spans_files = language.has_open_classes or (language.has_prototypes and scope.kind == "method")
    return scope.file.facts.package if spans_files else scope.file, scope.name
