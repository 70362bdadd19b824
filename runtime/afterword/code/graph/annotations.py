"""Evaluates a type annotation, in the syntax of any language, to the values that it allows."""

import re

from afterword.code.graph.evaluator import Evaluator
from afterword.code.graph.files import Scope
from afterword.code.graph.values import UNKNOWN, ClassValue, External, Unknown, Value
from afterword.code.parsing.facts import get_last_name

_QUALIFIERS = re.compile(r"""^(?:[*&'"\s]|\.\.\.|(?:readonly|const|mut|dyn|impl|struct|\? extends)\s)+|[*&?'"\s]+$""")
_NAMED_TYPE = re.compile(r"([\w$]+(?:\.[\w$]+)*)\s*(?:[<\[](.*)[>\]])?")
_TYPE_PARAMETER = re.compile(r"[A-Z]\d?|T[A-Z]\w*")
# These are equivalent to their first type argument.
_TRANSPARENT_GENERICS = frozenset(
    {"Optional", "Annotated", "Final", "ClassVar", "Readonly", "Required", "Partial", "NonNullable", "Omit", "Pick"}
)
# A workspace object can satisfy these types without naming them.
_OPEN_TYPES = frozenset(
    {"Any", "any", "unknown", "object", "Object", "IO", "TextIO", "BinaryIO", "Callable", "TypeAlias", "Final"}
    | {"ReturnType", "InstanceType", "Awaited", "Exclude", "Extract", "Parameters", "error", "type", "Type"}
)


def parse_annotation(evaluator: Evaluator, scope: Scope, annotation: str) -> list[Value]:
    def resolve_inner(inner: str) -> tuple[Value, ...]:
        return tuple(evaluator.resolve_annotation(scope, inner))

    annotation = _QUALIFIERS.sub("", annotation)
    if annotation in ("None", "null", "undefined", "void", "never"):
        return []
    if len(options := _split_outside_brackets(annotation, "|")) > 1:
        return [value for option in options if option for value in resolve_inner(option)]
    if len(parts := _split_outside_brackets(annotation, "&")) > 1:
        return [*resolve_inner(parts[0]), Unknown()]
    if annotation.startswith("(") and annotation.endswith(")") and "=>" not in annotation:
        parts = _split_outside_brackets(annotation[1:-1], ",")
        items = tuple(resolve_inner(re.sub(r"^(?!chan )\w+ (?=[^|&])", "", part)) for part in parts)
        return list(items[0]) if len(items) == 1 else [External("tuple", items=items)]
    if annotation.endswith("[]"):
        return [External("list", items=(resolve_inner(annotation[:-2]),))]
    if item_type := scope.file.language.get_item_type(annotation):
        return [External("list", items=(resolve_inner(item_type),))]
    if not (match := _NAMED_TYPE.fullmatch(annotation.replace("::", "."))):
        return UNKNOWN

    name, arguments = get_last_name(match[1]), _split_outside_brackets(match[2], ",") if match[2] else []
    if name in ("Self", "this"):
        return evaluator.evaluate_expression(scope, "this")
    results: list[Value] = []
    for value in evaluator.evaluate_expression(scope, match[1]):
        if isinstance(value, ClassValue) and value.role == "class":
            is_alias = (cls := value.cls).kind == "type" and cls.return_type[:1] not in ("", "{")
            results += evaluator.resolve_annotation(cls, cls.return_type) if is_alias else [ClassValue(cls)]
        elif not isinstance(value, External) or value.role != "name" or _TYPE_PARAMETER.fullmatch(match[1]):
            results += UNKNOWN
        elif arguments and name in _TRANSPARENT_GENERICS:
            results += resolve_inner(arguments[0])
        elif name == "Union":
            results += [option for argument in arguments for option in resolve_inner(argument)]
        elif arguments and name in ("type", "Type"):
            instances = resolve_inner(arguments[0])
            results += [ClassValue(v.cls, "class") if isinstance(v, ClassValue) else Unknown() for v in instances]
        elif name in _OPEN_TYPES:
            results += UNKNOWN
        else:
            results.append(External(name, items=tuple(resolve_inner(item) for item in arguments if item != "...")))
    return results


def _split_outside_brackets(annotation: str, separator: str) -> list[str]:
    if separator not in annotation:
        return [annotation]
    parts, depth, start = [], 0, 0
    for index, character in enumerate(annotation.replace("=>", "==")):
        depth += (character in "([{<") - (character in ")]}>")
        if character == separator and not depth:
            parts.append(annotation[start:index].strip())
            start = index + 1
    return [*parts, annotation[start:].strip()]
