"""Evaluates an expression to its possible values, using the facts of the files that it passes through."""

from bisect import bisect_left

from afterword.code.graph import library
from afterword.code.graph.annotations import parse_annotation
from afterword.code.graph.classes import ClassHierarchy
from afterword.code.graph.evaluator import MAX_DEPTH, recursive_method
from afterword.code.graph.files import File, FileCache, Scope
from afterword.code.graph.functions import get_parameter_name, is_property, is_wrapped, takes_self
from afterword.code.graph.names import NameResolver
from afterword.code.graph.values import (
    UNKNOWN,
    ClassValue,
    External,
    Function,
    Module,
    Uncertainty,
    Unknown,
    Value,
    Variable,
    get_symbol,
)
from afterword.code.parsing import facts
from afterword.code.parsing.facts import AWAIT, CALL, EACH, INDEX, LITERAL, NTH, BindingFact, get_last_name

_MAX_VALUES = 8


class Resolver:
    """Implements `Evaluator`. A `line` of 0 means that the position within the scope is unknown."""

    def __init__(self, files: FileCache) -> None:
        self.files, self.depth, self.evaluator = files, 0, self
        self.classes = ClassHierarchy(self)
        self.names = NameResolver(self, self.classes)

    def evaluate_expression(self, scope: Scope, expression: str, line: int = 0) -> list[Value]:
        return self._dereference_variables(self._resolve_expression(scope, expression, line))

    @recursive_method(UNKNOWN)
    def resolve_annotation(self, scope: Scope, annotation: str) -> list[Value]:
        return parse_annotation(self, scope, annotation)

    def find_in_scope(self, scope: Scope, name: str, is_call: bool) -> list[Value]:
        return self.names.find_in_scope(scope, name, 0, is_call)

    def expand_variables(self, values: list[Value]) -> list[Value]:
        """`values`, followed by the values of each variable among them, transitively."""
        results = list(dict.fromkeys(values))
        for value in results:
            if isinstance(value, Variable) and len(results) < MAX_DEPTH:
                results += [new for new in self._get_variable_values(value) if new not in results]
        return results + UNKNOWN if all(isinstance(value, Variable) for value in results) else results

    def resolve_attribute(self, value: Value, name: str, file: File, is_call: bool = False) -> list[Value]:
        """The member `name` of `value`, as accessed in `file`."""
        language = file.language
        may_be_subpackage = language.package_scope == "name" and name.islower()
        match value:
            case Module():
                if exports := self.names.get_export(value, name):
                    return exports
                if value.language.has_default_exports:  # In CommonJS, the default export is the module itself.
                    if name == "default":
                        return [value]
                    if exports := self.names.get_export(value, "default"):
                        owners = [owner for owner in self._dereference_variables(exports) if owner != value]
                        return [member for owner in owners for member in self.resolve_attribute(owner, name, file)]
                if may_be_subpackage:
                    return self.names.resolve_module(file, f"{value.name}.{name}")
                return [Unknown(name, is_unscoped=not language.has_static_modules)]
            case ClassValue():
                if name == "__class__":
                    return [value._replace(role="class")]
                if name in ("this", "prototype") and value.role == "class":
                    return [ClassValue(value.cls)]
                members = self.classes.find_member(value, name, is_call)
                return members or self.classes.resolve_undeclared_member(value, name)
            case External(role="name") if may_be_subpackage and not is_call:
                return self.names.resolve_module(file, f"{value.name}.{name}")
            case External():
                return library.resolve_attribute(value, name, language)
            case Function(function) if language.functions_are_objects:
                if name in ("call", "apply", "bind"):
                    return [value] if name != "bind" else UNKNOWN
                siblings = function.file.get_scope(0).get_children(name)  # As in `toast.dismiss = () => …`.
                return [Function(s) for s in siblings if s.name == f"{function.name}.{name}"] or [Unknown(name)]
            case Uncertainty():
                return [value]
            case Unknown(is_unscoped=True) if classes := self.names.find_global_class(file, name):
                return [*classes, Uncertainty()]  # The unknown namespace may belong to a library.
        return [Unknown(name, isinstance(value, Unknown) and value.is_unscoped)]

    def _resolve_expression(self, scope: Scope, expression: str, line: int) -> list[Value]:
        """Like `evaluate_expression`, but does not dereference a variable in the last step."""
        if not expression:
            return []
        if expression[0] == "{":
            annotation, _, rest = expression[1:].rpartition("}")
            values, steps = self.resolve_annotation(scope, annotation), rest.split(".")[1:]
        else:
            head, *steps = expression.split(".")
            values = self.names.resolve_qualified_name(scope, steps[0], line) if head == facts.UNKNOWN and steps else []
            if values or (head == "super" and steps[:1] == [CALL]):
                del steps[0]
            values = values or self._resolve_head(scope, head, line, steps[:1] == [CALL])
        for index, step in enumerate(steps):
            is_call = steps[index + 1 : index + 2] == [CALL]
            operands = self._dereference_variables(values)
            values = [value for operand in operands for value in self._resolve_step(operand, step, scope.file, is_call)]
        return values

    def _dereference_variables(self, values: list[Value]) -> list[Value]:
        results: list[Value] = [value for value in self.expand_variables(values) if not isinstance(value, Variable)]
        return results if len(results) <= _MAX_VALUES else [*results[:_MAX_VALUES], Unknown()]

    def _resolve_head(self, scope: Scope, name: str, line: int, is_call: bool) -> list[Value]:
        language = scope.file.language
        if name == facts.UNKNOWN:
            return UNKNOWN
        if name == LITERAL:
            return [External("")]
        # Even where `this` is an ordinary name, a return annotation of `Self` is evaluated as `this`.
        if name == "this" and not language.reserves_this and not scope.return_type:
            return self.names.resolve_name(scope, name, line)
        if name == "super" and language.paths_start_with_module:
            is_in_inline_module = any(outer.kind == "module" for outer in scope.iter_enclosing())
            return self.names.resolve_module(scope.file, "self" if is_in_inline_module else name)
        if name in language.self_names or name in language.super_names:
            return self._resolve_self(scope, name in language.super_names)
        return self.names.resolve_name(scope, name, line, is_call)

    def _resolve_self(self, start: Scope, is_super: bool) -> list[Value]:
        for scope in start.iter_enclosing():
            if cls := scope if scope.is_class else self.classes.get_owner(scope):
                return [ClassValue(cls, "super" if is_super else "instance")]
            if scope.kind == "method" or "function" in scope.modifiers:  # The `function` keyword rebinds `this`.
                break
        return UNKNOWN

    def _resolve_step(self, value: Value, step: str, file: File, is_call: bool) -> list[Value]:
        if isinstance(value, Uncertainty):
            return [value]
        if step == CALL:
            return self._resolve_call_result(value)
        if step not in (INDEX, EACH, AWAIT) and not (step[:1] == NTH and step[1:].isdigit()):
            members = self.resolve_attribute(value, step, file, is_call)
            return [result for m in members for result in (self._get_return_values(m) if is_property(m) else [m])]
        if isinstance(value, External):
            return library.resolve_step(value, step, file.language)
        has_type_arguments = step == INDEX and isinstance(value, Function)
        if step == AWAIT or has_type_arguments or (step == NTH + "0" and file.language.has_multiple_results):
            return [value]
        if isinstance(value, ClassValue) and value.role == "class":
            return [value] if step == INDEX else UNKNOWN
        if isinstance(value, ClassValue) and value.cls.return_type:  # As in `type Chain []Handler`.
            return [
                result
                for underlying in self.resolve_annotation(value.cls, value.cls.return_type)
                if isinstance(underlying, External)
                for result in library.resolve_step(underlying, step, file.language)
            ]
        return UNKNOWN

    def _resolve_call_result(self, value: Value) -> list[Value]:
        match value:
            case ClassValue(role="class"):
                return UNKNOWN if self.classes.find_member(value, "__new__") else [value._replace(role="instance")]
            case Function():
                return self._get_return_values(value)
            case External():
                return library.resolve_call_result(value)
        return UNKNOWN

    @recursive_method(UNKNOWN)
    def _get_return_values(self, function: Function) -> list[Value]:
        scope, receiver = function.scope, function.receiver
        if is_wrapped(scope):
            return UNKNOWN
        if scope.return_type:
            values = self.resolve_annotation(scope, scope.return_type)
            returns_self = get_last_name(scope.return_type) in ("Self", "this")
        else:
            values, returns = self._evaluate_returns(scope, "return"), scope.get_bindings("return")
            returns_self = bool(returns) and all(binding.value in ("self", "this") for binding in returns)
            if receiver and not receiver.is_exact and self._has_multiple_definitions(get_last_name(scope.name)):
                values.append(Unknown())  # An override may return another type.
        if returns_self and receiver and receiver.role != "super":
            return [receiver._replace(role="instance")]
        return values or UNKNOWN

    def _has_multiple_definitions(self, name: str) -> bool:
        return len(self.files.find_defining_paths(name)) > 1 or len(self.files.find_definitions(name)) > 1

    def _evaluate_returns(self, function: Scope, keyword: str) -> list[Value]:
        """`keyword` is `return` or `yield`."""
        returns = function.get_bindings(keyword)
        values = [
            v for fact in returns[:_MAX_VALUES] for v in self.evaluate_expression(function, fact.value, fact.line)
        ]
        return _make_inexact(values) + UNKNOWN * (len(returns) > _MAX_VALUES)

    @recursive_method(UNKNOWN)
    def _get_variable_values(self, variable: Variable) -> list[Value]:
        scope, name, line, file = variable.scope, variable.name, variable.line, variable.scope.file
        bindings, parameter_values = scope.get_bindings(name), self._resolve_parameter(scope, name)
        split = bisect_left(bindings, line, key=lambda binding: binding.line) if line else len(bindings)
        if not split and not parameter_values:
            split = len(bindings)
        earlier, later = bindings[max(0, split - _MAX_VALUES - 1) : split], bindings[split : split + _MAX_VALUES]
        if variable.is_member:
            earlier += self.classes.get_field_assignments(file, name).get(scope, [])
        for index, assignments in list(file.get_bindings("=" + name).items())[:MAX_DEPTH]:
            earlier += assignments if scope in file.get_scope(index).iter_enclosing() else []

        declarations = [binding for binding in earlier if binding.value[:1] == "{" and binding.value[-1] == "}"]
        is_shadowed = file.language.has_variable_shadowing and declarations[-1:] != earlier[-1:]
        if declarations and not is_shadowed and not parameter_values:
            return self._resolve_bindings(file, declarations[-1:] if line else declarations) or UNKNOWN
        if parameter_values and file.language.parameters_keep_declared_type:
            return parameter_values
        values = parameter_values + self._resolve_bindings(file, earlier[:_MAX_VALUES])
        values += UNKNOWN * (len(earlier) > _MAX_VALUES)
        if variable.is_member:  # A subclass, or code outside the class, can assign another value.
            values = _make_inexact(values)
        if wrapped := self._resolve_wrapped(scope, name, values):
            values = [*values, *wrapped, Uncertainty()]
        if later and values:  # In a loop, a later assignment can run before the read.
            later_values = set(self._dereference_variables(self._resolve_bindings(file, later)))
            values += [] if later_values <= set(self._dereference_variables(values)) else [Uncertainty()]
        return values or UNKNOWN

    def _resolve_wrapped(self, scope: Scope, name: str, results: list[Value]) -> list[Value]:
        """After `name = wrap(target)`, `name` may stand for `target`, unless it is a known class's instance."""
        bindings = [] if scope.index else scope.get_bindings("^" + name)[:_MAX_VALUES]
        if not bindings or all(isinstance(value, ClassValue) and value.role != "class" for value in results):
            return []
        arguments = self._dereference_variables(self._resolve_bindings(scope.file, bindings))
        return [value for value in arguments if get_symbol(value)]

    def _resolve_bindings(self, file: File, bindings: list[BindingFact]) -> list[Value]:
        return [value for binding in bindings for value in self._resolve_binding(file, binding)]

    @recursive_method(UNKNOWN)
    def _resolve_binding(self, file: File, binding: BindingFact) -> list[Value]:
        return self._resolve_expression(file.get_scope(binding.scope), binding.value, binding.line)

    def _resolve_parameter(self, function: Scope, name: str) -> list[Value]:
        """Empty if `function` has no parameter `name`."""
        for index, parameter in enumerate(function.parameters):
            if get_parameter_name(parameter) == name:
                annotation = parameter.partition(":")[2]
                if not index and takes_self(function) and (cls := self.classes.get_owner(function)):
                    is_class = "classmethod" in function.modifiers or name == "cls"
                    return [ClassValue(cls, "class" if is_class else "instance")]
                if not annotation and (fixture := self.names.find_fixture(function, name)):
                    return (
                        self._evaluate_returns(fixture, "yield") or self._evaluate_returns(fixture, "return") or UNKNOWN
                    )
                values = (annotation and self.resolve_annotation(function.parent or function, annotation)) or UNKNOWN
                return [External("list", items=(tuple(values),))] if parameter[0] == "*" else list(values)
        return []


def _make_inexact(values: list[Value]) -> list[Value]:
    return [value._replace(is_exact=False) if isinstance(value, ClassValue) else value for value in values]
