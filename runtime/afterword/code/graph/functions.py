"""Predicates on a function's parameters and modifiers, and whether a call's arguments match them."""

from typing import TypeGuard

from afterword.code.graph.files import Scope
from afterword.code.graph.values import Function, Value
from afterword.code.parsing.facts import get_last_name

_PROPERTY_MODIFIERS = frozenset(["property", "cached_property", "classproperty", "get", "setter", "deleter", "set"])


def get_parameter_name(parameter: str) -> str:
    return parameter.partition(":")[0].strip("*=")


def takes_self(function: Scope) -> bool:
    is_method = function.kind == "method" and "staticmethod" not in function.modifiers
    return is_method and function.file.language.has_explicit_self


def is_property(value: Value) -> TypeGuard[Function]:
    return isinstance(value, Function) and any(get_last_name(m) in _PROPERTY_MODIFIERS for m in value.scope.modifiers)


def is_wrapped(function: Scope) -> bool:
    """Whether a decorator may have changed the parameters or the result of `function`."""
    transparent = function.file.language.transparent_decorators
    return transparent is not None and any(
        get_last_name(modifier) not in transparent for modifier in function.modifiers if modifier != "abstract"
    )


def accepts_arguments(function: Function, positional_count: int, keywords: str, is_bound: bool = False) -> bool:
    """Takes the fields of a `CallFact`. `is_bound` assumes a call on an instance, if `function` has no receiver."""
    scope, receiver, language = function.scope, function.receiver, function.scope.file.language
    if language.macro_modifier:
        return (positional_count < 0) == (language.macro_modifier in scope.modifiers)
    if positional_count < 0 or not language.checks_arguments or is_wrapped(scope) or is_property(function):
        return True
    parameters = [parameter.partition(":")[0] for parameter in scope.parameters if not parameter.startswith("this:")]
    is_bound = is_bound or (receiver is not None and (receiver.role != "class" or "classmethod" in scope.modifiers))
    if takes_self(scope) and is_bound and parameters and parameters[0][:1] != "*":
        del parameters[0]
    max_count, star = next(((i, p) for i, p in enumerate(parameters) if p[:1] == "*"), (len(parameters), ""))
    is_variadic = star and star[:2] != "**" and not (star == "*" and language.has_keyword_only_marker)
    if positional_count > max_count and not is_variadic:
        return False
    if language.allows_missing_arguments or (language.has_multiple_results and positional_count == 1 < max_count):
        return True
    unfilled = [parameter for parameter in parameters[min(positional_count, max_count) :] if parameter[:1] != "*"]
    names = set(keywords.split())
    accepts_names = any(p[:2] == "**" for p in parameters) or names <= set(map(get_parameter_name, unfilled))
    return accepts_names and all(parameter.endswith("=") or parameter in names for parameter in unfilled)
