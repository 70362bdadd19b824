"""Support for the mutual recursion between resolving names, classes, annotations and expressions."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Protocol, cast

from afterword.code.graph.files import File, FileCache, Scope
from afterword.code.graph.values import Value

MAX_DEPTH = 36  # Nested lookups. Each uses several of Python's 1,000 stack frames.


class Evaluator(Protocol):
    """The part of `Resolver` that its components call back, declared here so that they need not import it."""

    files: FileCache
    depth: int  # The number of `recursive_method` calls in progress.

    def evaluate_expression(self, scope: Scope, expression: str, line: int = 0) -> list[Value]: ...

    def resolve_annotation(self, scope: Scope, annotation: str) -> list[Value]: ...

    def resolve_attribute(self, value: Value, name: str, file: File, is_call: bool = False) -> list[Value]: ...

    def find_in_scope(self, scope: Scope, name: str, is_call: bool) -> list[Value]: ...


def recursive_method[Method: Callable[..., Any]](fallback: list[Any]) -> Callable[[Method], Method]:
    """Like `cached_method`, but returns `fallback` on a cycle or beyond the depth limit.

    The instance needs an `evaluator` attribute. Arguments must be positional.
    """
    # Abandoning a value only loses certainty. Abandoning a name or class (empty `fallback`) loses calls.
    max_depth = MAX_DEPTH if fallback else 2 * MAX_DEPTH

    def bind_method(method: Method, instance: Any) -> Callable[..., Any]:
        results: dict[Hashable, Any] = {}
        evaluator: Evaluator = instance.evaluator

        def call_cached(*arguments: Hashable) -> Any:
            if arguments not in results:
                if evaluator.depth > max_depth:
                    return fallback
                results[arguments] = fallback
                evaluator.depth += 1
                results[arguments] = method(instance, *arguments)
                evaluator.depth -= 1
            return results[arguments]

        return call_cached

    return lambda method: cast(Any, cached_property(lambda instance: bind_method(method, instance)))
