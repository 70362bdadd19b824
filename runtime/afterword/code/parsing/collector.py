"""Converts the matches of a language's query to facts. docs/code-graph.md lists the captures."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container
from operator import itemgetter

from afterword.code.caching import group_pairs
from afterword.code.languages.language import Language
from afterword.code.languages.nodes import Node, get_first_field, get_text
from afterword.code.parsing import signatures
from afterword.code.parsing.expressions import ExpressionEncoder, encode_type, get_type_text
from afterword.code.parsing.facts import (
    AWAIT,
    CALL,
    EACH,
    INDEX,
    UNKNOWN,
    BindingFact,
    CallFact,
    DefinitionFact,
    FileFacts,
    ImportFact,
    ScopeFact,
)
from afterword.text.redaction import redact

type Match = dict[str, list[Node]]

_MAX_NAME_LENGTH = 400  # Without it, the total length of qualified names is quadratic in the nesting depth.
_DEFINITION_CAPTURES = {f"definition.{kind}" for kind in ("class", "function", "method", "type", "module")}
_MAX_FAST_PATH_BYTES = 300
_DOTTED_NAME = re.compile(rb"[A-Za-z_]\w*+(?:\.[A-Za-z_]\w*+)*+")
# An argument list with no keyword, spread, comment or generator.
_PLAIN_ARGUMENTS = re.compile(rb"\((?:[^=*#/.f]++|\.(?!\.)|f(?!or\b))*+")
_TOKEN_CALL = re.compile(r'"(?:[^"\\]|\\.)*+"|(?P<member>\.|->|::)?\b(?P<name>[A-Za-z_]\w*+)\s*+\(')
_NAME_NOISE = re.compile(r"^:(?!:)|\s+|<.*>(?=::|$)")
_OWNER_NOISE = re.compile(r"^(?:module\.)?(?:exports\.)?|(?<=\.)prototype\.$")


def _get_role(match: Match) -> str:
    if "callee" in match:
        return "call"
    return "scope" if "name" in match or "scope" in match else "binding" if "bind" in match else "detail"


def _get_last_node(node: Node, body: Node | None) -> Node:
    """A grammar that misparses a head makes the body its sibling."""
    return body if body and body.end_byte > node.end_byte else node


class FactCollector:
    def __init__(self, language: Language, source: bytes) -> None:
        self.language, self.source, self.encoder = language, source, ExpressionEncoder(language.node_types)
        self.calls: dict[str, list[CallFact]] = defaultdict(list)
        self.bindings: dict[str, list[BindingFact]] = defaultdict(list)
        self.facts = FileFacts()
        # From byte `scope_starts[n]` on, the innermost scope is `scope_indexes[n]`.
        self.scope_starts, self.scope_indexes = [0], [0]
        self.prefixes, self.kinds = [""], ["module"]  # By scope index.
        self.parameters_by_text: dict[str, list[str]] = {}
        self.classes_by_prefix: dict[str, int] = {}
        self.scopes_by_node_id: dict[int, int] = {}
        self.definition_name_ids: Container[int] = ()  # The ids of the nodes that name definitions.
        # Sets of (scope index, name).
        self.defined_variables: set[tuple[int, str]] = set()
        self.nonlocal_names: set[tuple[int, str]] = set()
        self.imported_names: set[tuple[int, str]] = set()

    def collect_facts(self, matches: list[Match]) -> FileFacts:
        by_role = group_pairs((_get_role(match), match) for match in matches)
        self._add_scopes(by_role.get("scope", []))
        self._add_calls(by_role.get("call", []))
        for match in by_role.get("detail", []):
            self._add_detail(match)
        for match in by_role.get("binding", []):
            self._add_binding(match)
        self.facts.definitions = signatures.redact_and_truncate(self.facts.definitions)
        self.facts.calls, self.facts.bindings = (
            dict(self.calls),
            {key: facts for key, facts in self.bindings.items() if facts},
        )
        return self.facts

    def _get_text(self, node: Node) -> str:
        """Several times faster than `node.text`."""
        return self.source[node.start_byte : node.end_byte].decode("utf-8", "replace")

    def _find_scope(self, offset: int) -> int:
        return self.scope_indexes[bisect_right(self.scope_starts, offset) - 1]

    def _add_scopes(self, matches: list[Match]) -> None:
        # If several patterns match one name, the match with the most captures wins.
        best = {(match.get("name") or match["scope"])[0].id: match for match in sorted(matches, key=len)}
        for match in matches:
            for macro in match.get("macro", ()):  # Another pattern may take the macro for the name.
                best.pop(macro.id, None)
        self.definition_name_ids = best.keys()
        named_function_ids = {match["function"][0].id for match in matches if "function" in match}
        spans = []
        for match in best.values():
            capture = "scope" if "scope" in match else min(match.keys() & _DEFINITION_CAPTURES)
            node = match[capture][0]
            is_unnamed = "name" in match and match["name"][0].start_byte == match["name"][0].end_byte
            if node.id not in named_function_ids and not is_unnamed:  # A named function uses its definition's scope.
                skips_parameters = self.language.evaluates_defaults_outside and "parameters" in match
                start = match["parameters"][0].end_byte if skips_parameters else node.start_byte
                spans.append(
                    (
                        start,
                        -_get_last_node(node, match.get("body", [node])[0]).end_byte,
                        capture.partition(".")[2],
                        node,
                        match,
                    )
                )

        open_scopes = [(len(self.source) + 1, 0)]  # A stack of (end offset, scope index).

        def close_scopes_before(offset: int) -> None:
            while open_scopes[-1][0] <= offset:
                self.scope_starts.append(open_scopes.pop()[0])
                self.scope_indexes.append(open_scopes[-1][1])

        for start, negative_end, kind, node, match in sorted(spans, key=itemgetter(0, 1)):
            close_scopes_before(start)
            scope = self.scopes_by_node_id[node.id] = len(self.kinds)
            self.scope_starts.append(start)
            self.scope_indexes.append(scope)
            self._add_scope(open_scopes[-1][1], kind, node, match, start, -negative_end)
            open_scopes.append((-negative_end, scope))
        close_scopes_before(len(self.source))

    def _add_scope(self, parent: int, kind: str, node: Node, match: Match, start: int, end: int) -> None:
        """`kind` is empty for a scope that is not a definition."""
        function = match["function"][0] if "function" in match else node
        body = match["body"][0] if "body" in match else function.child_by_field_name("body")
        owner = (
            _OWNER_NOISE.sub("", self.encoder.encode_expression(match["owner"][0]) + ".") if "owner" in match else ""
        )
        prefix, definition_index = self.prefixes[parent] + owner, len(self.facts.definitions) if kind else -1
        if "field" in match:  # Assigned to `this`, so it belongs to the class of the enclosing method.
            prefix = self.prefixes[self.facts.scopes[parent].parent if self.kinds[parent] == "method" else parent]
        if kind:
            name = self._get_text(name_node := match["name"][0])
            if name.startswith("`"):  # A quoted identifier may contain spaces.
                name = name.strip("`")[:_MAX_NAME_LENGTH]
            elif not name.isidentifier():  # Such as `Stack<T>::push`, or a symbol.
                name = _NAME_NOISE.sub("", name).replace("::", ".")[:_MAX_NAME_LENGTH]
            if kind == "function" and (owner or "." in name or self.kinds[parent] in ("class", "type", "members")):
                kind = "method"
            is_alias = kind == "type" and "type" in match
            extract_signature = signatures.extract_variable_signature if is_alias else signatures.extract_signature
            signature = extract_signature(self.source, match.get("signature", [node])[0], body)
            self._add_definition(prefix + name, kind, name_node, node, body, signature)
            prefix += name + "." if len(prefix) < _MAX_NAME_LENGTH else ""
        parameter_list = (
            match["parameters"][0] if "parameters" in match else get_first_field(function, "parameters", "parameter")
        )
        scope = ScopeFact(
            parent,
            definition_index,
            self._encode_parameters(parameter_list) if parameter_list else [],
            get_type_text(match["type"][0] if "type" in match else function.child_by_field_name("return_type")),
            bases=[self.encoder.encode_expression(match["base"][0])] if "base" in match else [],
            modifiers=["members"] if "members" in match else ["abstract"] if kind and not body else [],
            start=start,
            end=end,
        )
        self.facts.scopes.append(scope)
        if kind == "class":
            self.classes_by_prefix[prefix] = len(self.prefixes)
        self.prefixes.append(prefix)
        self.kinds.append(kind or ("members" if owner or scope.modifiers else "block"))

    def _add_definition(
        self, name: str, kind: str, name_node: Node, node: Node, body: Node | None, signature: str
    ) -> None:
        doc = signatures.extract_doc(self.language, self.source, node, body)
        end_row, end_column = _get_last_node(node, body).end_point
        self.facts.definitions.append(
            DefinitionFact(name, kind, name_node.start_point[0] + 1, end_row + bool(end_column), signature, doc)
        )

    def _encode_parameters(self, parameter_list: Node) -> list[str]:
        if (text := self._get_text(parameter_list)) not in self.parameters_by_text:
            self.parameters_by_text[text] = self.encoder.encode_parameters(parameter_list)
        return self.parameters_by_text[text]

    def _add_calls(self, matches: list[Match]) -> None:
        """The hottest loop of indexing. Most callees and arguments are read from the text, without visiting nodes."""
        source, encoder = self.source, self.encoder
        dotted_names: dict[bytes, tuple[str, str]] = {}
        for match in matches:
            callee = match["callee"][0]
            start, end = callee.byte_range
            text = source[start:end] if end - start < _MAX_FAST_PATH_BYTES else b""
            if text in dotted_names:
                receiver, name = dotted_names[text]
            elif _DOTTED_NAME.fullmatch(text):
                receiver, _, name = text.decode().rpartition(".")
                dotted_names[text] = receiver, name
            else:
                receiver, _, name = encoder.encode_expression(callee).replace("::", ".").rpartition(".")
                # Grammars misparse type arguments: `await f<T>()` as a call of `await f`, and `f[T]()` as indexing.
                if name == AWAIT or (name == INDEX and self.language.parses_type_arguments_as_index):
                    receiver, _, name = receiver.rpartition(".")
                if not name.rstrip("?!").replace("-", "_").isidentifier() and not name.startswith(("$", "#")):
                    continue
            if "receiver" in match:
                receiver = encoder.encode_expression(match["receiver"][0]) or UNKNOWN

            count, keywords = -1, ""
            if "arguments" in match:
                arguments = match["arguments"][0]
                call_end = arguments.end_byte
                if call_end - end < _MAX_FAST_PATH_BYTES and _PLAIN_ARGUMENTS.fullmatch(source, end, call_end):
                    count = arguments.named_child_count
                else:
                    count, keywords = encoder.count_arguments(arguments)
            if name in ("call", "apply") and self.language.functions_are_objects:
                owner, _, function_name = receiver.rpartition(".")
                if function_name.isidentifier():
                    self.calls[function_name].append(
                        CallFact(callee.end_point[0] + 1, self._find_scope(start), owner, -1, "")
                    )
            self.calls[name].append(
                CallFact(callee.end_point[0] + 1, self._find_scope(start), receiver, count, keywords)
            )

    def _add_token_calls(self, node: Node, scope: int) -> None:
        """In text that the grammar does not parse, such as a macro's body, a name before a bracket is a call."""
        for line, text in enumerate(self._get_text(node).split("\n"), node.start_point[0] + 1):
            for call in _TOKEN_CALL.finditer(text):
                if name := call["name"]:
                    self.calls[name].append(CallFact(line, scope, UNKNOWN if call["member"] else "", -1, ""))

    def _add_binding(self, match: Match) -> None:
        pattern = match["bind"][0]
        if pattern.id in self.definition_name_ids:
            return
        variable = match["variable"][0] if "variable" in match else None
        assigned = match["value"][0] if "value" in match else variable and get_first_field(variable, "right", "value")
        scope = self._find_scope(pattern.start_byte)
        for name, value in self._list_bound_values(match, variable, assigned):
            is_require = (scope, name) in self.imported_names and value.startswith(("require.", UNKNOWN))
            if not name or (name == "_" and self.language.has_blank_identifier) or is_require:
                continue  # `const name = require(...)` is already recorded as an import.
            is_nonlocal = "again" in match or (scope, name) in self.nonlocal_names
            key = "=" + name if is_nonlocal else "." * ("field" in match) + name
            self.bindings[key].append(BindingFact(pattern.start_point[0] + 1, scope, value))
            if not scope and value.endswith(CALL):
                line = pattern.start_point[0] + 1
                self.bindings["^" + name] += [
                    BindingFact(line, 0, argument) for argument in self.encoder.list_named_arguments(assigned)
                ]
            is_listed = self.kinds[scope] in ("module", "class", "type")
            if variable and is_listed and (scope, name) not in self.defined_variables:
                self.defined_variables.add((scope, name))
                kind = "constant" if name.isupper() else "variable"
                signature = signatures.extract_variable_signature(self.source, variable, assigned)
                self._add_definition(self.prefixes[scope] + name.lstrip("."), kind, pattern, variable, None, signature)

    def _list_bound_values(self, match: Match, variable: Node | None, assigned: Node | None) -> list[tuple[str, str]]:
        """Each (name, expression) that the `@bind` pattern of `match` binds."""
        pattern, encoder = match["bind"][0], self.encoder
        declared_type = match["type"][0] if "type" in match else variable and variable.child_by_field_name("type")
        if declared_type and get_text(declared_type) not in ("var", "auto"):
            value = encode_type(declared_type)
        elif "each" in match:
            value = f"{encoder.encode_expression(match['each'][0]) or UNKNOWN}.{EACH}"
        elif "entered" in match:
            value = f"{encoder.encode_expression(match['entered'][0]) or UNKNOWN}.__enter__.{CALL}"
        elif "default" in match:
            return [("default", encoder.encode_expression(assigned))]
        elif assigned and pattern.type == "identifier" and assigned.type != "expression_list":
            return [(self._get_text(pattern), encoder.encode_expression(assigned))]
        elif assigned:
            return encoder.destructure_assignment(pattern, assigned)
        else:
            value = "" if variable else UNKNOWN
        return encoder.destructure_pattern(pattern, value)

    def _add_detail(self, match: Match) -> None:
        scopes, encode_expression = self.facts.scopes, self.encoder.encode_expression
        for capture, (node, *_) in match.items():
            scope = self._find_scope(node.start_byte)
            if capture == "import":
                for module, name, local in self.language.parse_import(node):
                    module = redact(module) if ":" in module else module  # A URL may contain credentials.
                    self.facts.imports.append(ImportFact(node.start_point[0] + 1, scope, module, name, local))
                    self.imported_names.add((scope, local))
            elif capture == "base":
                if self.kinds[scope] == "members":  # A block such as `impl Trait for Type` adds a base to `Type`.
                    scope = self.classes_by_prefix.get(self.prefixes[scope], scope)
                scopes[scope].bases.append(encode_expression(node).removesuffix(".[]"))
            elif capture == "decorator" and (decorated := self.scopes_by_node_id.get(match["decorated"][0].id)):
                scopes[decorated].modifiers.append(encode_expression(node))
            elif capture == "stored":
                key = ":" + get_text(match.get("key", [node])[0])
                self.bindings[key].append(BindingFact(node.start_point[0] + 1, scope, encode_expression(node)))
            elif capture == "tokens":
                self._add_token_calls(node, scope)
            elif capture == "outer":
                self.nonlocal_names.add((scope, get_text(node)))
            elif capture == "mark" and get_text(node) not in scopes[scope].modifiers:
                scopes[scope].modifiers.append(get_text(node))
            elif capture in ("return", "yield"):
                self.bindings[capture].append(BindingFact(node.start_point[0] + 1, scope, encode_expression(node)))
            elif capture == "package":
                self.facts.package = self.facts.package or get_text(node).replace("\\", ".")
