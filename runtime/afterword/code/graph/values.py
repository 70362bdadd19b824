"""The abstract values of expressions. An expression evaluates to a list of alternatives.

They are tuples because a query hashes and compares them constantly. No two types have the same field types, so values
of different types are never equal.
"""

from typing import Literal, NamedTuple

from afterword.code.graph.files import Scope
from afterword.code.languages.language import Language
from afterword.code.model import Definition


class Module(NamedTuple):
    name: str
    paths: tuple[str, ...]
    language: Language  # Of the importing file.


class ClassValue(NamedTuple):
    """An instance of a workspace class, the class itself, or `super` inside it."""

    cls: Scope
    role: Literal["instance", "class", "super"] = "instance"
    is_exact: bool = False  # Subclasses are excluded.


class Function(NamedTuple):
    scope: Scope
    receiver: ClassValue | None = None  # The value on which a method was looked up.


class Variable(NamedTuple):
    """Not dereferenced yet, so that a call can be attributed to the variable as well as to its value."""

    scope: Scope
    name: str
    line: int = 0  # The line that reads it, if that line is in `scope`.
    is_member: bool = False


class External(NamedTuple):
    """Defined outside the workspace: an imported or built-in name, a value, or a member of a value."""

    name: str
    role: Literal["name", "value", "member"] = "value"
    items: tuple[tuple[Value, ...], ...] = ()  # Its type arguments.
    is_third_party: bool = False  # A name from outside the standard library.


class Unknown(NamedTuple):
    """May be any member called `name`, or, if `is_unscoped`, any definition called `name`."""

    name: str = ""
    is_unscoped: bool = False


class Uncertainty(NamedTuple):
    """Marks the other values of a list as likely but not certain. It adds no candidates."""


Value = Module | ClassValue | Function | Variable | External | Unknown | Uncertainty

UNKNOWN: list[Value] = [Unknown()]


def get_defining_scope(value: Value) -> Scope | None:
    """None if `value` is not defined in the workspace."""
    return (
        value.cls if isinstance(value, ClassValue) else value.scope if isinstance(value, Function | Variable) else None
    )


def get_symbol(value: Value) -> tuple[str, str] | None:
    """The path and the qualified name of the definition that `value` is. None for an instance or a local variable."""
    if not (scope := get_defining_scope(value)) or (isinstance(value, ClassValue) and value.role != "class"):
        return None
    if not isinstance(value, Variable):
        return scope.file.path, scope.name
    if not scope.index:
        return scope.file.path, value.name
    return (scope.file.path, f"{scope.name}.{value.name}") if value.is_member or scope.kind == "module" else None


def refers_to(value: Value, definition: Definition) -> bool:
    return get_symbol(value) == (definition.path, definition.name)
