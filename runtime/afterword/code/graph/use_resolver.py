"""Resolves one occurrence of a name, according to its role in the syntax tree."""

from typing import TYPE_CHECKING

from afterword.code.graph.files import Scope
from afterword.code.graph.functions import get_parameter_name
from afterword.code.graph.resolver import Resolver
from afterword.code.graph.values import UNKNOWN, Function, Unknown, Value, Variable
from afterword.code.parsing import facts
from afterword.code.parsing.facts import CALL

if TYPE_CHECKING:
    from afterword.code.parsing.uses import Use


def resolve_use(resolver: Resolver, scope: Scope, name: str, use: Use) -> tuple[list[Value], list[Value]]:
    """The values of the receiver, and the referents of `name`."""
    names = resolver.names
    if use.role == "label" and _is_parameter_label(resolver, scope, name, use):
        return [], []
    if (
        not use.receiver
        and name in map(get_parameter_name, scope.parameters)
        and (fixture := names.find_fixture(scope, name))
    ):
        return [], [Function(fixture)]
    if use.role == "parameter":
        return [], []
    receivers, referents = resolve_member_or_name(resolver, scope, name, use.receiver, use.line, use.is_called)
    if use.role == "key" and not all(isinstance(value, Variable) for value in referents):
        referents = [*referents, *names.resolve_name(scope, name, use.line), *UNKNOWN]
    elif use.role == "type":
        for outer in scope.iter_enclosing():  # A variable may have the name of its type.
            referents = names.resolve_name(outer, name)
            if not all(isinstance(value, Variable) and value.scope.index for value in referents):
                break
    if scope.file.language.has_separate_namespaces and not use.is_called and are_functions(referents):
        referents = [Unknown(name)]  # The lookup stopped at a method that has the name of a field.
    return receivers, referents


def resolve_member_or_name(
    resolver: Resolver, scope: Scope, name: str, receiver: str, line: int, is_call: bool
) -> tuple[list[Value], list[Value]]:
    if not receiver:
        return [], resolver.names.resolve_name(scope, name, line, is_call)
    if receiver == facts.UNKNOWN and (referents := resolver.names.resolve_qualified_name(scope, name, line)):
        return [], referents
    receivers = resolver.evaluate_expression(scope, receiver, line)
    return receivers, [v for value in receivers for v in resolver.resolve_attribute(value, name, scope.file, is_call)]


def _is_parameter_label(resolver: Resolver, scope: Scope, name: str, use: Use) -> bool:
    """Whether `use` is a keyword argument that the called function declares as a parameter."""
    if not use.receiver.endswith(CALL):
        return False
    callees = resolver.evaluate_expression(scope, use.receiver.removesuffix(f".{CALL}"), use.line)
    return all(
        isinstance(callee, Function) and name in map(get_parameter_name, callee.scope.parameters) for callee in callees
    )


def are_functions(values: list[Value]) -> bool:
    return bool(values) and all(isinstance(value, Function) for value in values)
