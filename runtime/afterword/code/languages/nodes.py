"""Helpers for syntax nodes, and the role of each node type in an expression."""

from collections.abc import Mapping, Set
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import tree_sitter

type Node = tree_sitter.Node  # Evaluated lazily, so that a process that only runs queries never imports the parser.


def get_text(node: Node | None) -> str:
    return (node.text or b"").decode("utf-8", "replace") if node else ""


def get_field_text(node: Node, name: str) -> str:
    return get_text(node.child_by_field_name(name))


def get_first_field(node: Node, *names: str) -> Node | None:
    for name in names:
        if child := node.child_by_field_name(name):
            return child
    return None


def get_unquoted_text(node: Node | None) -> str:
    return get_text(node).strip("\"'`<>")


def split_to_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


class NodeTypes(NamedTuple):
    """Node types by role. An unlisted type evaluates as unknown, which makes a call possible instead of certain."""

    names: Set[str]
    members: Set[str]  # The object is the first named child, and the member is the last.
    wrappers: Set[str]  # Equivalent to the first named child.
    steps: Mapping[str, str]  # A `call`, `index` or `await` that is applied to the first named child.
    typed: Set[str]  # A value of the type in the `type` field.
    invocations: Mapping[str, tuple[str, str]]  # Calls with no member node: the fields of the receiver and the name.
    literals: Set[str]
    nulls: Set[str]
    sequence_patterns: Set[str]
    spread_arguments: Set[str]
    rest_parameters: Set[str]
    labels: Set[str]  # The first named child names a member or a parameter, as in `f(name=1)`.
    keys: Set[str]  # The first named child is a label or an expression, depending on the type of the literal.
    label_names: Set[str]  # Names that never refer to a variable.

    def extend(self, **additions: Any) -> NodeTypes:
        """A copy with more node types. Each keyword is a field name."""
        return self._replace(**{role: getattr(self, role) | types for role, types in additions.items()})


# Grammars seldom give one node type two meanings, so one table serves as the default for all.
COMMON_NODE_TYPES = NodeTypes(
    names=split_to_set("""
        identifier type_identifier field_identifier property_identifier private_property_identifier package_identifier
        shorthand_property_identifier shorthand_property_identifier_pattern namespace_identifier constant name this self
        super base this_expression super_expression relative_scope crate
    """),
    members=split_to_set("""
        attribute member_expression selector_expression field_access field_expression navigation_expression
        member_access_expression nullsafe_member_access_expression scoped_identifier scoped_type_identifier
        qualified_type qualified_identifier qualified_name nested_type_identifier nested_identifier scope_resolution
    """),
    wrappers=split_to_set("""
        parenthesized_expression non_null_expression satisfies_expression generic_type generic_name generic_function
        template_function template_type template_method user_type variable_name try_expression instantiation_expression
        pointer_type literal_element
    """),
    steps={
        **dict.fromkeys(["call", "call_expression", "invocation_expression", "function_call_expression"], "call"),
        "new_expression": "call",
        **dict.fromkeys(["subscript", "subscript_expression", "index_expression", "array_access"], "index"),
        **dict.fromkeys(["await", "await_expression"], "await"),
    },
    typed=split_to_set("""
        object_creation_expression cast_expression as_expression composite_literal type_assertion_expression
        struct_expression
    """),
    invocations={
        "method_invocation": ("object", "name"),
        "member_call_expression": ("object", "name"),
        "scoped_call_expression": ("scope", "name"),
        "call": ("receiver", "method"),
    },
    literals=split_to_set("""
        string concatenated_string template_string string_literal interpreted_string_literal raw_string_literal regex
        integer float number true false list dictionary set tuple array list_comprehension dictionary_comprehension
        set_comprehension generator_expression class_literal int_literal
    """),
    nulls=split_to_set("none null undefined nil null_literal"),
    sequence_patterns=split_to_set("pattern_list tuple_pattern list_pattern array_pattern expression_list tuple"),
    spread_arguments=split_to_set("""
        list_splat dictionary_splat spread_element variadic_argument splat_argument hash_splat_argument
    """),
    rest_parameters=split_to_set("""
        list_splat_pattern rest_pattern spread_parameter variadic_parameter_declaration variadic_parameter
        splat_parameter keyword_separator
    """),
    labels=split_to_set("keyword_argument element_value_pair value_argument argument field_initializer"),
    keys=split_to_set("keyed_element"),
    label_names=split_to_set("property_identifier field_identifier hash_key_symbol shorthand_field_identifier"),
)
