"""Classifies the occurrences of a name by their position in the syntax tree.

Uses outnumber all other facts, so they are not stored: a query parses the files that contain the name. The rules
depend only on `NodeTypes` and on naming conventions that grammars share, so a new language needs no patterns for them.
"""

import re
from collections.abc import Container, Iterator
from typing import Literal, NamedTuple

from afterword.code.languages.language import Language
from afterword.code.languages.nodes import Node, get_text
from afterword.code.parsing.expressions import ExpressionEncoder
from afterword.code.parsing.facts import UNKNOWN
from afterword.code.parsing.words import iter_occurrences

type Role = Literal[
    "name",  # A variable, function or type: bare, or a member of `receiver`.
    "type",  # A bare name that cannot be a variable.
    "label",  # Names a member or parameter of what `receiver` constructs or calls: `f(name=1)`, `{name: 1}`.
    "key",  # A label if `receiver` has such a member, and otherwise possibly a bare name.
    "parameter",  # Declares a parameter.
    "string",  # A string or symbol that may look up the name at run time.
    "unparsed",  # In text that the parser did not see.
    "prose",  # In a comment, or in a string that is not a name.
]

_MAX_CONTEXT_BYTES = 120
_MAX_LABEL_DEPTH = 4  # Nodes from a label up to its literal or call.
_STRING_TYPE = re.compile(r"string|symbol|heredoc|^(?:jsx_)?text$|regex|^word$")
_QUALIFIED_NAME = re.compile(r"""["'`:]?(?:[\w$]*+(?:\.|::?|[#@\\]))*+([\w$]+[?!]?)(?:\(\))?["'`]?""")
# The text before a name that is code inside a string or a comment: a template expression, or a JSDoc type.
_EMBEDDED_CODE_START = re.compile(rb"(?:\{[{%]|@\w+ +\{)[^{}\n]*\Z")
_EMBEDDED_CALL_START = re.compile(rb"""(?:[\w)]\.|=\\?["'])\Z""")
_MEMBER_ACCESS = re.compile(rb"(?:(?<![\w.)\]>:])\$?([A-Za-z_]\w*+))?(?:(?<!\.)[?&]?\.|->|::)\$?\Z")


class Use(NamedTuple):
    line: int
    offset: int  # A byte offset in the scope that the name is looked up from.
    role: Role
    receiver: str = ""  # An expression.
    is_called: bool = False


class UseFinder:
    def __init__(self, language: Language, text: bytes, repair_count: int) -> None:
        from afterword.code.parsing import tree

        self._text, self._types, self._encoder = text, language.node_types, ExpressionEncoder(language.node_types)
        self._reference_prefix = language.reference_prefix
        self._is_timed_out = tree.start_timer(len(text))
        self._source, self._root = tree.parse_again(language, text, repair_count, self._is_timed_out)
        if self._source.count(b"\n") != text.count(b"\n"):  # A notebook's code has other line numbers than its file.
            self._root = None

    def iter_uses(self, name: str, lines: Container[int]) -> Iterator[Use]:
        """The uses of `name` on `lines`, in source order. Unparsed ones come last."""
        parsed_lines = set()
        for line, offset in iter_occurrences(self._source, name):
            if line in lines and self._root and not self._is_timed_out():
                parsed_lines.add(line)
                yield from self._classify_occurrence(self._root, name, line, offset)
        for line, _ in iter_occurrences(self._text, name):
            if line in lines and line not in parsed_lines:
                yield Use(line, 0, "unparsed")

    def _classify_occurrence(self, root: Node, name: str, line: int, offset: int) -> Iterator[Use]:
        end = offset + len(name.encode())
        node = root.named_descendant_for_byte_range(offset, end) or root
        is_called = self._source[end : end + 1] == b"("
        if "comment" in node.type:
            yield Use(line, offset, "string" if self._is_preceded_by(_EMBEDDED_CODE_START, offset) else "prose")
        elif _STRING_TYPE.search(node.type) and node.type not in self._types.label_names:
            role = _classify_string(node, name)
            yield Use(line, offset, "string" if role == "prose" and self._is_embedded_code(node, offset, end) else role)
        elif node.type not in self._types.names and node.type not in self._types.label_names:
            # Unstructured tokens, such as a macro's body.
            yield Use(line, offset, "name", self._read_receiver(offset), is_called)
        elif node.end_byte == end and self._source[node.start_byte : offset] in (b"", self._reference_prefix):
            for role, receiver, scope_offset in self._classify_name(node):
                yield Use(line, scope_offset, role, receiver, is_called)

    def _is_embedded_code(self, string: Node, start: int, end: int) -> bool:
        """Whether the name from `start` to `end` is in a template expression, a call or a macro's format argument."""
        container, following = string.parent and string.parent.parent, self._source[end : end + 1]
        if container and container.type == "expression_statement":  # A docstring.
            return False
        if container and container.type == "token_tree" and self._source[start - 1 : start] == b"{":
            return following in b"}:"
        return self._is_preceded_by(_EMBEDDED_CODE_START, start) or (
            following == b"(" and self._is_preceded_by(_EMBEDDED_CALL_START, start)
        )

    def _is_preceded_by(self, pattern: re.Pattern[bytes], offset: int) -> bool:
        return bool(pattern.search(self._source, max(0, offset - _MAX_CONTEXT_BYTES), offset))

    def _classify_name(self, name: Node) -> Iterator[tuple[Role, str, int]]:
        types, offset, node, parent = self._types, name.start_byte, name, name.parent or name
        while parent.type in types.wrappers and parent.named_child(0) == node and parent.parent:
            node, parent = parent, parent.parent
        kind, is_first = parent.type, parent.named_child(0) == node
        receiver_field, name_field = types.invocations.get(kind, ("", ""))
        if "package" in kind:
            return
        if kind in types.members and not is_first and parent.named_child(parent.named_child_count - 1) == node:
            yield "name", self._encoder.encode_expression(parent.named_child(0)) or UNKNOWN, offset
        elif name_field and parent.child_by_field_name(name_field) == node:
            yield "name", self._encoder.encode_expression(parent.child_by_field_name(receiver_field)), offset
        elif kind in types.labels and is_first and parent.named_child_count > 1:
            yield "label", self._encode_labelled(parent), offset
        elif kind in types.keys and is_first:
            yield "key", self._encode_labelled(parent), offset
        elif receiver := self._read_receiver(offset):
            yield "name", receiver, offset
        elif name.type in types.label_names:
            yield "label", UNKNOWN, offset
        elif name.type == "type_identifier":
            yield "type", "", offset
        elif self._declares_parameter(node, parent):
            # Default values may belong to the outer scope, in which case the function's scope starts after the list.
            yield "parameter", "", (parent if kind.endswith("parameters") else parent.parent or parent).end_byte
        else:
            yield "name", "", offset
            if name.type.startswith("shorthand_property") or kind == "shorthand_field_initializer":
                yield "label", UNKNOWN, offset

    def _declares_parameter(self, node: Node, parent: Node) -> bool:
        is_in_parameter = "parameter" in parent.type or parent.type.endswith("splat_pattern")
        preceding_text = self._source[max(0, node.start_byte - _MAX_CONTEXT_BYTES) : node.start_byte].rstrip()
        return (
            is_in_parameter and not preceding_text.endswith((b"=", b":")) and parent.child_by_field_name("type") != node
        )

    def _encode_labelled(self, label: Node) -> str:
        """The expression of the typed literal or the call that directly contains `label`."""
        node: Node | None = label
        for _ in range(_MAX_LABEL_DEPTH):
            node = node and node.parent
            if not node or node.type in self._types.labels or node.type in self._types.keys or node.type == "object":
                break
            if node.type in self._types.typed or node.type in self._types.steps:
                return self._encoder.encode_expression(node)
        return UNKNOWN

    def _read_receiver(self, offset: int) -> str:
        """For a member access that has no node in `NodeTypes.members`. Empty for a bare name."""
        match = _MEMBER_ACCESS.search(self._source, max(0, offset - _MAX_CONTEXT_BYTES), offset)
        return "" if not match else match[1].decode() if match[1] else UNKNOWN


def _classify_string(node: Node, name: str) -> Role:
    if node.end_byte - node.start_byte > _MAX_CONTEXT_BYTES or node.type.endswith("text"):
        return "prose"
    container = node.parent and node.parent.parent
    if container and container.type == "type":  # A quoted annotation.
        return "type"
    if get_text(node) == name:
        return "string"
    match = _QUALIFIED_NAME.fullmatch(get_text(node))
    is_class_in_path = match and name[0].isupper() and name in re.split(r"\W+", match[0])  # As in "Ride.count".
    return "string" if match and (match[1] == name or is_class_in_path) else "prose"
