"""Recognizes definitions that a runtime or a framework may use without naming them."""

import re

from afterword.code.graph.functions import is_wrapped
from afterword.code.graph.resolver import Resolver
from afterword.code.graph.values import ClassValue, External, Unknown, Value
from afterword.code.model import Definition
from afterword.code.parsing.facts import get_last_name, is_test_path

_SPECIAL_NAME = re.compile(
    r"__\w+|main|Main|operator\W.*|~\w+|[^\w$]+|(?:un)?apply|to_[ahs]|to(?:String|JSON|Json)|valueOf|method_missing"
    r"|GetEnumerator|Deconstruct|Dispose|pytest_\w+"
)
_IMPLICIT_MODIFIER = re.compile(r"\s*(?:[\w@]+ +)*?(operator|implicit|given|override) +\w")
_TEST_NAME = re.compile(r"(?i)test|setup|teardown|benchmark")
_ANNOTATION = re.compile(r"\s*(?:@|#\[|\[|.*?__attribute__\(\(|//(?=export ))([\w.]+)")


def describe_implicit_use(resolver: Resolver, definition: Definition) -> str:
    """A clause such as "it is decorated with route". Empty if nothing suggests an implicit use."""
    files, classes, name = resolver.files, resolver.classes, get_last_name(definition.name)
    if _SPECIAL_NAME.fullmatch(name):
        return "the language's runtime uses that name"
    if is_test_path(definition.path) and (_TEST_NAME.match(name) or name.endswith(("Test", "Tests", "Spec", "Suite"))):
        return "a test runner collects it"
    file, scope = files.get_file(definition.path), files.get_scope(definition)
    exports = file.get_scope(0).get_bindings("default") if file and file.language.has_default_exports else []
    if definition.name in ("default", *(binding.value for binding in exports)):
        return "it is a default export, which a framework may load by its file's path"
    if scope and is_wrapped(scope):
        return f"it is decorated with {scope.modifiers[0].removesuffix('.()')}"
    lines = (files.source.read_file(definition.path) or "").split("\n")[max(0, definition.line - 2) : definition.line]
    has_parsed_decorators = scope and scope.modifiers and scope.file.language.transparent_decorators
    annotation = next(filter(None, map(_ANNOTATION.match, lines)), None)
    if annotation and definition.kind != "heading" and not has_parsed_decorators:
        return f"it is annotated with {annotation[1]}"
    if lines and (modifier := _IMPLICIT_MODIFIER.match(lines[-1])) and definition.kind != "heading":
        return f"it is declared with `{modifier[1]}`"
    if file and lines and (reason := file.language.describe_implicit_use(definition, lines[-1])):
        return reason
    if scope and scope.is_class:  # A framework may discover its subclasses. The standard library does not.
        bases = [
            base for base in classes.get_external_bases(scope) if isinstance(base, Unknown) or _is_third_party(base)
        ]
        if bases:
            return f"it inherits from {_describe_base(bases[0])}"
    if owner := classes.find_member_owner(definition):
        if definition.kind == "method" and name == (owner.file.language.constructor or get_last_name(owner.name)):
            return "a subclass or a framework can run a constructor"
        if definition.kind != "method" and owner.definition and "enum" in owner.definition.signature.split():
            return "its enum may be iterated, or converted from a value"
        if classes.find_member(ClassValue(owner, "super"), name, definition.kind == "method"):
            return "it overrides a member of a base class"
        if bases := classes.get_external_bases(owner):
            return f"its class inherits from {_describe_base(bases[0])}"
    elif definition.kind == "method":
        return "it is a member of an object that may be passed to a library"
    return ""


def _is_third_party(value: Value) -> bool:
    return isinstance(value, External) and value.is_third_party


def _describe_base(base: Value) -> str:
    return f"{base.name if isinstance(base, External) else 'a base'}, which is outside the workspace"
