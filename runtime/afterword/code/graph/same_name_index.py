"""The definitions that share a name, indexed to find those that an unresolved or virtual call may reach."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from afterword.code.graph.classes import ClassHierarchy
from afterword.code.graph.files import FileCache, Scope
from afterword.code.graph.functions import accepts_arguments, is_property
from afterword.code.graph.module_names import get_file_module_key
from afterword.code.graph.overrides import OverrideIndex
from afterword.code.graph.values import Function, Unknown
from afterword.code.languages import get_language
from afterword.code.languages.language import Language
from afterword.code.model import Definition
from afterword.code.parsing.facts import CallFact, get_last_name


@dataclass
class SameNameIndex:
    """Each lookup table is built on first use."""

    files: FileCache
    classes: ClassHierarchy
    definitions: list[Definition]
    _by_arguments: dict[tuple[int, str], list[tuple[Definition, str | None]]] = field(default_factory=dict)

    @cached_property
    def overrides(self) -> OverrideIndex:
        return OverrideIndex(self.files, self.classes, self.definitions)

    def iter_candidates(
        self, callee: Unknown, language: Language, call: CallFact, external_type: str
    ) -> Iterator[Definition]:
        """The definitions that `call` may reach when only the name of `callee` is known.

        If the receiver is the library type `external_type`, only extensions of that type match.
        """
        if (arguments := (call.positional_count, call.keywords)) not in self._by_arguments:
            self._by_arguments[arguments] = [
                (definition, module_key)
                for definition, scope, module_key in self._reachable_definitions
                if scope is None or accepts_arguments(Function(scope), *arguments, is_bound=True)
            ]
        receiver_name = get_last_name(call.receiver.removesuffix(".()")).lower()
        may_be_inherited = language.has_implicit_self and not language.has_explicit_imports
        can_reach_members = call.receiver or not callee.is_unscoped or may_be_inherited
        can_reach_functions = language.has_extension_functions or (
            callee.is_unscoped and not (external_type and language.has_strict_type_paths)
        )
        for definition, module_key in self._by_arguments[arguments]:
            if module_key is not None:
                # An unknown receiver is taken for the function's module only if it is named like that module.
                if can_reach_functions or (
                    language.has_first_class_modules and receiver_name.endswith(("module", module_key))
                ):
                    yield definition
            elif can_reach_members and (
                not external_type or f".{external_type}." in f".{definition.name}" or "(this " in definition.signature
            ):
                yield definition

    @cached_property
    def _reachable_definitions(self) -> list[tuple[Definition, Scope | None, str | None]]:
        """Each callable definition, its scope if it is a function, and its module key unless it is a member."""
        results: list[tuple[Definition, Scope | None, str | None]] = []
        for definition in self.definitions:
            scope, language = self.files.get_scope(definition), get_language(definition.path)
            function = scope if scope and not scope.is_class else None
            if not language or language.is_file_private(definition) or (function and is_property(Function(function))):
                continue
            if function.kind == "method" if function else "." in definition.name:
                if scope or language.has_callable_fields or not get_last_name(definition.name).islower():
                    results.append((definition, function, None))
            elif not scope or not scope.is_local:
                results.append((definition, function, get_file_module_key(definition.path).lower()))
        return results
