"""Reads the declarations of a Dart file and of its classes from tokens, and the calls and variables inside them."""

import re
from bisect import bisect_right

from afterword.code.languages.nodes import split_to_set
from afterword.code.languages.outline import Entry, Outline, create_line_finder

_COMMENT_OR_QUOTE = re.compile(r"""//[^\n]*+|/\*.*?(?:\*/|\Z)|(?P<raw>\br)?(?P<quote>'{3}|"{3}|['"])|[{}]""", re.DOTALL)
_STRING_BODIES = {
    (quote, is_raw): re.compile(
        rf"(?:{'' if is_raw else r'\\.|(?!\$\{)'}(?!{quote}){'.' if len(quote) > 1 else r'[^\n]'})*+({quote}|\$\{{)?",
        re.DOTALL,
    )
    for quote in ("'", '"', "'''", '"""')
    for is_raw in (False, True)
}
_TOKEN = re.compile(r"[\w$]++|=>|[=!<>]=|\S")
_DIRECTIVE = re.compile(r"""(import|export|part)\s++(?:of\s++)?['"]([^'"\n]++)['"](?:\s++(?:deferred )?as (\w++))?""")
_TYPE_ARGUMENTS = r"<(?:[\w$.,?\s]|<(?:[\w$.,?\s]|<[\w$.,?\s]*+>)*+>)*+>"
_CALL = re.compile(rf"(?<![\w$])([A-Za-z_$][\w$]*+)(?:{_TYPE_ARGUMENTS})?\(")
_RECEIVER = re.compile(r"(?<![\w$.])((?:[A-Za-z_$][\w$]*+(?:\(\))?[?!]?\s*+\.)++)\Z")
_VARIABLE = re.compile(
    rf"(?<![\w$.])(?:(?P<type>_?[A-Z][\w$]*+)(?:{_TYPE_ARGUMENTS})?\??|final|var|const)\s++(?P<name>[a-z_][\w$]*+)\s*+"
    r"(?:=\s*+(?:new |const )?(?P<value>[\w$.]++)(?:<[^()]*>)?(?P<call>\([^();]*+\))?;|(?=[=;,)}\]]|in\b))"
)
_CLASS_KEYWORDS = {"class": "class", "enum": "class", "mixin": "class", "extension": "class", "typedef": "type"}
_KEYWORDS = split_to_set("""
    if for while switch catch assert return await yield throw in is as when Function extends with implements on static
    final const var late external abstract factory get set operator covariant async sync
""")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MAX_CONTEXT_LENGTH = 200


def read_outline(path: str, text: str) -> Outline:
    return _Scanner(text).scan()


def _mask_literals(text: str) -> str:
    """`text` with comments and strings blanked. Interpolations are kept, in parentheses."""
    parts, offset = [], 0
    stack: list[tuple[str, bool] | None] = []  # For each open brace, the string that it interrupts.
    while match := _COMMENT_OR_QUOTE.search(text, offset):
        parts.append(text[offset : match.start()])
        string = (match["quote"], bool(match["raw"])) if match["quote"] else None
        if match[0] == "{":
            stack.append(None)
        elif match[0] == "}" and stack:
            string = stack.pop()
        body = _STRING_BODIES[string].match(text, match.end()) if string else None
        offset = body.end() if body else match.end()
        masked = re.sub(r"[^\n]", " ", text[match.start() : offset])
        if not body:
            masked = match[0] if match[0] in "{}" else masked
        else:
            masked = (")" if match[0] == "}" else "0") + masked[1:]
            if body[1] == "${":
                stack.append(string)
                masked = masked[:-1] + "("
        parts.append(masked)
    return "".join([*parts, text[offset:]])


class _Scanner:
    def __init__(self, text: str) -> None:
        self.text, self.code, self.outline = text, _mask_literals(text), Outline()
        self.lines, self.find_line = text.split("\n"), create_line_finder(text)
        matches = list(_TOKEN.finditer(self.code))
        self.tokens = [*(match[0] for match in matches), "", ""]
        self.offsets = [*(match.start() for match in matches), len(text), len(text)]
        self.closers: dict[int, int] = {}  # By the token index of the opening bracket.
        stack: list[int] = []
        for index, token in enumerate(self.tokens):
            if token in _CLOSERS:
                stack.append(index)
            elif token in (")", "]", "}"):
                while token == "}" and stack and self.tokens[stack[-1]] != "{":
                    stack.pop()
                if stack and _CLOSERS[self.tokens[stack[-1]]] == token:
                    self.closers[stack.pop()] = index
        self.name_offsets: set[int] = set()
        self.owners: list[tuple[int, Entry | None]] = [(0, None)]  # From each offset on, the enclosing definition.

    def scan(self) -> Outline:
        self._scan_declarations(0, len(self.tokens) - 2, None)
        for match in _CALL.finditer(self.code):
            if match[1] not in _KEYWORDS and match.start() not in self.name_offsets:
                line, receiver = self.find_line(match.start()), self._get_receiver(match.start())
                self.outline.calls.append((self._find_owner(match.start()), line, receiver, match[1]))
        for match in _VARIABLE.finditer(self.code):
            value = f"{{{match['type']}}}" if match["type"] else (match["value"] or "?") + ".()" * bool(match["call"])
            if match.start("name") not in self.name_offsets:
                owner, line = self._find_owner(match.start()), self.find_line(match.start("name"))
                self.outline.bindings.append((owner, line, match["name"], "?" if value[0].isdigit() else value))
        return self.outline

    def _find_owner(self, offset: int) -> Entry | None:
        return self.owners[bisect_right(self.owners, offset, key=lambda pair: pair[0]) - 1][1]

    def _get_receiver(self, offset: int) -> str:
        before = self.code[max(0, offset - _MAX_CONTEXT_LENGTH) : offset]
        if not before.endswith(".") or before.endswith("..."):
            return ""
        match = _RECEIVER.search(before)
        return re.sub(r"[\s?!]", "", match[1]).replace("()", ".()")[:-1] if match else "?"

    def _scan_declarations(self, index: int, limit: int, parent: Entry | None) -> None:
        tokens = self.tokens
        while index < limit:
            if tokens[index] == "@":  # An annotation.
                index += 2
                while tokens[index] == "." and index < limit:
                    index += 2
                index = self.closers.get(index, index - 1) + 1 if tokens[index] == "(" else index
                continue
            header, body, end = self._split_declaration(index, limit)
            if not parent and (directive := _DIRECTIVE.match(self.text, self.offsets[index])):
                line, prefix = self.find_line(directive.start()), directive[3] or ""
                self.outline.imports.append((line, directive[2], "" if prefix else "*", prefix))
            elif tokens[index] not in ("library", "part"):
                self._add_declaration(header, body, end, parent)
            index = end + 1

    def _split_declaration(self, index: int, limit: int) -> tuple[list[int], int, int]:
        """The header's tokens outside brackets, the first token after the header, and the last token."""
        header, body, angle_depth, is_expression, has_initializers = [], 0, 0, False, False
        while index < limit:
            token = self.tokens[index]
            if not body and (token in ("=", "=>", "{", ";", ":")) and not (token == "{" and angle_depth):
                body, is_expression, has_initializers = index, token in ("=", "=>"), token == ":"
            elif not body:
                angle_depth = max(0, angle_depth + (token == "<") - (token == ">"))
                if not angle_depth and token != ">":
                    header.append(index)
                if token == "operator":
                    angle_depth, index = 0, index + 1 + (self.tokens[index + 2] == "=")
            is_literal = has_initializers and self.tokens[index - 1] in ("=", ">", "const", "?", ":")
            index = self.closers.get(index, index)
            if token == ";" or (token == "{" and body and not is_expression and not is_literal):
                break
            index += 1
        return header, body or min(index, limit), min(index, limit)

    def _add_declaration(self, header: list[int], body: int, end: int, parent: Entry | None) -> None:
        words = [self.tokens[index] for index in header]
        names = [position for position, word in enumerate(words) if _is_name(word)]
        keywords = [position for position, word in enumerate(words[:4]) if word in _CLASS_KEYWORDS and not parent]
        calls = [position for position in names if words[position + 1 : position + 2] == ["("]]
        if keywords:
            kind, names = _CLASS_KEYWORDS[words[keywords[-1]]], [each for each in names if each > keywords[-1]]
            position = names[0] if names else None
        elif "operator" in words:
            kind, position = "function", words.index("operator")
        else:
            kind = "function" if calls or "get" in words else "variable"
            position = calls[0] if calls else names[-1] if names else None
        if position is None:
            return
        kind = "method" if parent and kind == "function" else kind
        start, name_offset = self.offsets[header[0]], self.offsets[header[position]]
        signature = " ".join(self.text[start : self.offsets[body]].split())
        line, end_line = self.find_line(name_offset), self.find_line(self.offsets[end])
        entry = Entry(words[position], kind, line, end_line, signature, self._get_doc(self.find_line(start)), parent)
        self.outline.entries.append(entry)
        type_names = [words[each] for each in names if each < position and words[each] != "void"]
        if kind == "variable":
            if not _VARIABLE.search(self.code, start, self.offsets[end] + 1):
                self.outline.bindings.append((parent, line, entry.name, "?"))
            return
        self.name_offsets.add(name_offset)
        self.owners.append((start, entry))
        if kind == "class":
            entry.bases = [words[each] for each in names[1:] if words[each + 1 : each + 2] != ["."]]
            entry.bases *= "extension" not in words
            self._scan_class_body(body, end, entry, "enum" in words)
        else:
            entry.type_name = type_names[-1] if type_names else ""
        self.owners.append((self.offsets[end] + 1, parent))

    def _scan_class_body(self, body: int, end: int, entry: Entry, is_enum: bool) -> None:
        index = body + 1
        while is_enum and index < end and self.tokens[index - 1] != ";":
            if _is_name(name := self.tokens[index]) and self.tokens[index - 1] in ("{", ","):
                line = self.find_line(self.offsets[index])
                self.outline.entries.append(Entry(name, "constant", line, line, name, parent=entry))
                self.outline.bindings.append((entry, line, name, f"{{{entry.name}}}"))
                self.name_offsets.add(self.offsets[index])
            index = self.closers.get(index, index) + 1
        self._scan_declarations(index, end, entry)

    def _get_doc(self, line: int) -> str:
        doc = ""
        for above in reversed(self.lines[max(0, line - _MAX_CONTEXT_LENGTH) : line - 1]):
            if not above.lstrip().startswith(("///", "@")):
                break
            doc = above.strip("/ \t") or doc if above.lstrip().startswith("/") else doc
        return doc


def _is_name(word: str) -> bool:
    return word.replace("$", "_").isidentifier() and word not in _KEYWORDS
