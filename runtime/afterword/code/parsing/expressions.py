"""Encodes syntax nodes as the expressions, parameters and argument counts of `facts`."""

import re
from dataclasses import dataclass
from itertools import islice

from afterword.code.languages.nodes import Node, NodeTypes, get_field_text, get_first_field, get_text
from afterword.code.parsing.facts import AWAIT, CALL, INDEX, LITERAL, NTH, UNKNOWN
from afterword.text.redaction import redact

_MAX_CHAIN_LENGTH = 24
_MAX_TYPE_LENGTH = 200
_MAX_WRAPPED_ARGUMENTS = 3
_PLAIN_NAME = re.compile(r"[\w$]*")
_STEP_TOKENS = {"call": CALL, "index": INDEX, "await": AWAIT}


@dataclass(slots=True)
class ExpressionEncoder:
    types: NodeTypes

    def encode_expression(self, node: Node | None) -> str:
        """Returns an empty string for a null, which gives no information about the type of a variable."""
        steps: list[str] = []
        head = UNKNOWN
        for _ in range(_MAX_CHAIN_LENGTH):
            if node is None:
                break
            kind = node.type
            if kind in self.types.names:
                head = get_text(node)
                break
            if kind in self.types.members and (count := node.named_child_count) > 1:
                steps.append(self._get_member_name(node.named_child(count - 1)))
            elif kind in self.types.invocations and (name := node.child_by_field_name(self.types.invocations[kind][1])):
                steps.append(CALL)
                if not (node := node.child_by_field_name(self.types.invocations[kind][0])):
                    head = self._get_member_name(name)
                elif kind != "call" or get_text(name) != "new":
                    steps.append(self._get_member_name(name))
                continue
            elif kind == "call_expression" and (allocated_type := _get_allocated_type(node)):
                head = encode_type(allocated_type)
                break
            elif kind in self.types.steps:
                steps.append(_STEP_TOKENS[self.types.steps[kind]])
            elif kind in self.types.literals:
                head = LITERAL
                break
            elif kind in self.types.typed and node.named_child_count:
                head = encode_type(node.child_by_field_name("type") or node.named_children[-(kind == "as_expression")])
                break
            elif kind in self.types.nulls and not steps:
                return ""
            elif kind not in self.types.wrappers and not (
                kind == "unary_expression" and get_field_text(node, "operator") in ("&", "*")
            ):
                break
            node = node.named_child(0) if node.named_child_count else None
        if not steps:
            return head
        steps.append(head)
        # The TypeScript grammar parses `await f<T>()` as a call of `await f`.
        return ".".join(reversed(steps)).replace(f"{AWAIT}.{CALL}", f"{CALL}.{AWAIT}")

    def _get_member_name(self, node: Node | None) -> str:
        while node and (kind := node.type) not in self.types.names:
            node = node.named_child(0) if kind in self.types.wrappers and node.named_child_count else None
        return get_text(node) if node else UNKNOWN

    def destructure_assignment(self, pattern: Node, value: Node) -> list[tuple[str, str]]:
        if value.type != "expression_list":
            return self.destructure_pattern(pattern, self.encode_expression(value))
        if value.named_child_count == 1:
            return self.destructure_pattern(pattern, self.encode_expression(value.named_child(0)))
        if value.named_child_count != pattern.named_child_count or pattern.type not in self.types.sequence_patterns:
            return self.destructure_pattern(pattern, UNKNOWN)
        pairs = zip(pattern.named_children, value.named_children, strict=True)
        return [
            binding
            for left, right in pairs
            for binding in self.destructure_pattern(left, self.encode_expression(right))
        ]

    def destructure_pattern(self, pattern: Node, value: str) -> list[tuple[str, str]]:
        """Each name that an assignment to `pattern` binds, with the expression for its part of `value`."""
        results = []
        pending = [(pattern, value)]
        while pending:
            node, value = pending.pop()
            kind = node.type
            if kind in self.types.names:
                results.append((get_text(node), value))
            elif kind in self.types.members:
                owner, _, name = self.encode_expression(node).partition(".")
                if owner in ("self", "this", "cls") and "." not in name:
                    results.append(("." + name, value))
            elif kind in self.types.sequence_patterns:
                parts = node.named_children
                is_single = kind == "expression_list" and len(parts) == 1
                pending += [
                    (part, value if is_single else _append_step(value, f"{NTH}{n}")) for n, part in enumerate(parts)
                ]
            elif kind == "object_pattern":
                for part in node.named_children:
                    key = self._get_member_name(get_first_field(part, "key", "left") or part)
                    pending.append((get_first_field(part, "value", "left") or part, _append_step(value, key)))
            elif (
                kind in self.types.rest_parameters or kind in self.types.wrappers or kind == "assignment_pattern"
            ) and node.named_child_count:
                pending.append((node.named_children[0], UNKNOWN if kind in self.types.rest_parameters else value))
        return results

    def list_named_arguments(self, call: Node | None) -> list[str]:
        """The names among the arguments of `call` and of the calls nested in it: `Row` in `connect(1)(memo(Row))`."""
        names, pending = [], [call] if call else []
        for node in islice(pending, _MAX_CHAIN_LENGTH):
            arguments = node.child_by_field_name("arguments")
            for argument in arguments.named_children[:_MAX_WRAPPED_ARGUMENTS] if arguments else ():
                if argument.type in self.types.names or argument.type in self.types.members:
                    names.append(self.encode_expression(argument))
                elif self.types.steps.get(argument.type) == "call":
                    pending.append(argument)
                elif "function" in argument.type and (name := get_field_text(argument, "name")):
                    names.append(name)
        return names

    def count_arguments(self, node: Node) -> tuple[int, str]:
        """The number of positional arguments (-1 if any is spread) and the keyword names."""
        if node.type in self.types.literals:
            return 1, ""
        count, keywords = 0, ""
        for child in node.named_children:
            kind = child.type
            if kind == "keyword_argument":
                keywords += " " + get_field_text(child, "name")
            elif kind in self.types.spread_arguments:
                return -1, ""
            elif not child.is_extra:
                count += 1
        return count, keywords

    def encode_parameters(self, node: Node) -> list[str]:
        if node.type in self.types.names:
            return [get_text(node)]
        results = []
        for child in node.named_children:
            if child.type == "identifier":
                results.append(get_text(child))
            elif not child.is_extra and child.type != "positional_separator":
                results += self._encode_parameter(child)
        return results

    def _encode_parameter(self, node: Node) -> list[str]:
        annotation = get_type_text(node.child_by_field_name("type"))
        names = node.children_by_field_name("name") or node.children_by_field_name("pattern")
        if not names and node.named_child_count and node.type != "parameter_declaration":
            names = node.named_children[:1]
        kinds = {node.type, *(name.type for name in names)}
        prefix = "**" if "dictionary_splat_pattern" in kinds else "*" if kinds & self.types.rest_parameters else ""
        if node.type == "spread_parameter":
            names, annotation = [node.named_children[-1]], get_type_text(node.named_children[-2])
        is_optional = node.type == "optional_parameter" or get_first_field(node, "value", "default_value", "right")
        suffix = ("=" if is_optional else "") + (f":{annotation}" if annotation else "")
        parameter_names = [
            self._get_member_name(name) if name.type == "variable_name" else get_text(name).lstrip("*.")
            for name in names
        ] or [""]
        return [prefix + (name if _PLAIN_NAME.fullmatch(name) else UNKNOWN) + suffix for name in parameter_names]


def _get_allocated_type(call: Node) -> Node | None:
    """The type in Go's `new(T)` or `make(T)`."""
    function, list_node = call.child(0), call.child_by_field_name("arguments")
    if function and function.end_byte - function.start_byte < 5 and get_text(function) in ("new", "make"):
        return (
            list_node.named_child(0)
            if list_node and list_node.type == "argument_list" and list_node.named_child_count
            else None
        )
    return None


def get_type_text(node: Node | None) -> str:
    if node is None:
        return ""
    source_text = " ".join(get_text(node).split()).lstrip(": ")
    if source_text.startswith("{"):
        return "{}"  # Its members are recorded as separate facts.
    if len(source_text) > _MAX_TYPE_LENGTH:
        return UNKNOWN
    return redact(source_text) if '"' in source_text or "'" in source_text else source_text


def encode_type(node: Node) -> str:
    return "{" + get_type_text(node) + "}"


def _append_step(value: str, step: str) -> str:
    return f"{value}.{step}" if value and value.count(".") < _MAX_CHAIN_LENGTH else UNKNOWN
