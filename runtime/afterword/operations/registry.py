"""The registry of operations: typed functions from which each interface derives its arguments and help."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from afterword.errors import UserError
from afterword.operations.caller import Caller, Result, Role
from afterword.operations.routing import run_in_owner

EVERYONE: tuple[Role, ...] = ("user", "agent", "guest")
MAX_NAME_LENGTH = 4096  # Characters in a symbol, a path or a ref.
# Their output is misleading if the workspace should be linked to another memory, so they print its notices.
_OPERATIONS_WITH_NOTICES = (
    "remember",
    "recall",
    "decisions",
    "record",
    "index",
    "memory list",
    "memory chats",
    "memory decisions",
)


class Parameter(NamedTuple):
    name: str
    type: Any  # str, int, bool or list.
    help: str
    choices: tuple[str, ...]
    default: Any
    required: bool
    positional: bool


@dataclass(frozen=True)
class Operation:
    """A registered function, with the roles that may call it."""

    name: str
    function: Callable[..., Result]
    roles: tuple[Role, ...]
    has_free_text: bool  # Its last positional argument is free text, and takes all the remaining arguments.

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").partition("\n")[0]

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [_parse_parameter(each) for each in list(inspect.signature(self.function).parameters.values())[1:]]

    @property
    def free_text_parameter(self) -> str | None:
        return [each.name for each in self.parameters if each.positional][-1] if self.has_free_text else None

    def run(self, caller: Caller, arguments: Mapping[str, Any]) -> Result:
        """Validates the caller's role and `arguments`, which may be untrusted, and runs the function."""
        if caller.role not in self.roles:
            raise UserError(f"`{self.name}` is for the user alone.")
        parameters = {parameter.name: parameter for parameter in self.parameters}
        values = {name: value for name, value in arguments.items() if value is not None}
        if unknown := values.keys() - parameters.keys():
            raise UserError(
                f"`{self.name}` takes {', '.join(parameters) or 'no arguments'}, not {', '.join(sorted(unknown))}."
            )
        for parameter in parameters.values():
            if parameter.name in values:
                values[parameter.name] = _validate_argument(parameter, values[parameter.name])
            is_name = parameter.positional and parameter.type is not int and parameter.name != self.free_text_parameter
            value = values.get(parameter.name)
            if parameter.required and (value is None or (is_name and not value.strip())):
                raise UserError(f"`{self.name}` needs {parameter.name}: {parameter.help}")
            if is_name and len(value or "") > MAX_NAME_LENGTH:
                raise UserError(f"{parameter.name} may have at most {MAX_NAME_LENGTH:,} characters.")
        result = run_in_owner(self.name, self.function, caller, values)
        notices = (
            caller.project.get_notices() if caller.role == "user" and self.name in _OPERATIONS_WITH_NOTICES else []
        )
        return replace(result, text="\n".join([result.text, *notices]), warnings=[*result.warnings, *notices])


class OperationRegistry(Mapping[str, Operation]):
    """Imports its modules in order until the requested operation is registered, so that a command loads few of them."""

    def __init__(self) -> None:
        self._operations: dict[str, Operation] = {}
        self._module_names: list[str] = []

    def add_module(self, name: str) -> None:
        self._module_names.append(name)

    def add_operation(self, operation: Operation) -> None:
        self._operations[operation.name] = operation

    def __getitem__(self, name: str) -> Operation:
        for module_name in self._module_names:
            if name not in self._operations:
                import_module(module_name)
        return self._operations[name]

    def __iter__(self) -> Iterator[str]:
        for module_name in self._module_names:
            import_module(module_name)
        return iter(self._operations)

    def __len__(self) -> int:
        return sum(1 for _ in self)


OPERATIONS = OperationRegistry()


def operation[F: Callable[..., Result]](
    name: str, roles: tuple[Role, ...] = ("user",), *, has_free_text: bool = False
) -> Callable[[F], F]:
    """Registers a function. Parameters after `caller` are `Annotated` with their help. The summary is its docstring."""

    def register(function: F) -> F:
        OPERATIONS.add_operation(Operation(name, function, roles, has_free_text))
        return function

    return register


def _parse_parameter(declared: inspect.Parameter) -> Parameter:
    kind, help_text = get_args(declared.annotation)
    if get_origin(kind) is Union:  # Always `X | None`.
        kind = get_args(kind)[0]
    choices = get_args(kind) if get_origin(kind) is Literal else ()
    required = declared.default is declared.empty
    value_type = str if choices else get_origin(kind) or kind
    default = None if required else declared.default
    return Parameter(
        declared.name, value_type, help_text, choices, default, required, declared.kind != declared.KEYWORD_ONLY
    )


def _validate_argument(parameter: Parameter, value: Any) -> Any:
    if type(value) is not parameter.type or (
        isinstance(value, list) and not all(isinstance(each, str) for each in value)
    ):
        expected = {str: "text", int: "a whole number", bool: "true or false", list: "a list of texts"}[parameter.type]
        raise UserError(f"{parameter.name} must be {expected}.")
    if parameter.type is int and not 0 < value < 1 << 31:
        raise UserError(f"{parameter.name} must be a whole number from 1 up, not {value}.")
    if parameter.choices and value not in parameter.choices:
        raise UserError(f"{parameter.name} must be one of {', '.join(parameter.choices)}, not {value!r}.")
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
