"""The C# code of Razor views and components. The file is a partial class, whose members are in `@code` blocks."""

import re
from collections.abc import Iterator
from dataclasses import replace

from afterword.code.languages import csharp
from afterword.code.languages.embedded import BracketMatcher, Fragment, join_fragments, read_component_outline
from afterword.code.languages.outline import COMPONENT_PLACEHOLDER

_CLASS_HEADER = b"partial class %s " % COMPONENT_PLACEHOLDER.encode()
_TRANSITION = re.compile(
    rb"""
    @\*(?s:.*?)(?:\*@|\Z) | @@
    | ^[ \t]*+@(?P<directive>using|inject|model|page|namespace|inherits|implements|layout|attribute|typeparam|
        rendermode|addTagHelper|section)[ \t]++(?P<argument>[^(\n].*+)
    | @(?:code|functions)\s*+(?P<members>\{)
    | @(?P<block>\{)
    | (?:@|\belse\ )(?P<keyword>if|foreach|for|while|switch|using|lock)\s*+\(
    | <(?P<tag>[A-Z][\w.]*+)
    | (?<=\s)@(?P<attribute>(?:on|bind|key|ref)[\w:-]*+)="(?P<value>(?!@)[^"]*+)"
    | (?<=\s)@[a-z][\w:-]*+="
    | (?<!\w)@(?:await\ ++)?(?P<expression>(?=[A-Za-z_(]))(?!(?:try|do|media|import|keyframes)\b)
    | ^[ \t]*+(?P<statement>[A-Za-z_][^@{}\n&]*?[=(][^@{}\n]*+(?<=;))$
    | <(?P<raw>script|style)\b
    """,
    re.VERBOSE | re.MULTILINE,
)
_MEMBER_ACCESS = re.compile(rb"[?!]?\.[A-Za-z_]\w*+")
_NAME = re.compile(rb"\w*+")
_MARKUP_LINE = re.compile(rb"^[ \t]*+(?:<[\w/]|@)", re.MULTILINE)
_DIRECTIVES = {b"using": b"using %s;", b"inject": b"%s;", b"model": b"%s Model;", b"namespace": b"namespace %s;"}


def _iter_fragments(source: bytes) -> Iterator[Fragment]:
    brackets, offset, raw_end = BracketMatcher(source), 0, 0
    while match := _TRANSITION.search(source, offset):
        start, offset = match.span()
        if match["directive"] in _DIRECTIVES:
            yield start, _DIRECTIVES[match["directive"]] % match["argument"].rstrip(b"; ")
        elif match["members"]:
            offset = brackets.find_end(offset - 1) or len(source)
            yield match.start("members"), _CLASS_HEADER + source[match.start("members") : offset]
        elif match["block"]:  # A block with markup inside is read line by line instead.
            if (end := brackets.find_end(offset - 1)) and not _MARKUP_LINE.search(source, offset, end):
                yield offset, source[offset : end - 1]
                offset = end
        elif match["keyword"] and (end := brackets.find_end(offset - 1)):
            yield start, source[match.start("keyword") : end] + b"{}"
            offset = end
        elif match["tag"]:
            yield start, b"new %s();" % match["tag"]
        elif match["attribute"] and match["value"]:
            is_method_group = match["attribute"].startswith(b"on") and match["value"].replace(b".", b"").isalnum()
            yield start, b"_ = %s%s;" % (match["value"], b"()" * is_method_group)
        elif match["expression"] is not None and (end := _find_expression_end(source, offset, brackets)) > offset:
            yield offset, b"_ = %s;" % source[offset:end]
            offset = end
        elif match["statement"] and start >= raw_end:
            yield start, match["statement"]
        elif match["raw"] and start >= raw_end:  # Its statements are not C#, but it may contain `@` expressions.
            raw_end = source.find(b"</" + match["raw"], offset) % (len(source) + 1)


def _find_expression_end(source: bytes, offset: int, brackets: BracketMatcher) -> int:
    """An implicit expression is a chain of member accesses, calls and subscripts, with no spaces between them."""
    offset = name.end() if (name := _NAME.match(source, offset)) else offset
    while True:
        if source[offset : offset + 1] in (b"(", b"[") and (end := brackets.find_end(offset)):
            offset = end
        elif member := _MEMBER_ACCESS.match(source, offset):
            offset = member.end()
        else:
            return offset


def _extract_code(source: bytes) -> bytes:
    code = join_fragments(source, _iter_fragments(source))
    return code if _CLASS_HEADER in code else code + _CLASS_HEADER + b"{}"


LANGUAGE = replace(csharp.LANGUAGE, preprocess=_extract_code, read_outline=read_component_outline)
