"""Splits an instruction file, such as CLAUDE.md, into self-contained rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import dedent, wrap

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from afterword.memory.store.notes import MAX_NOTE_LENGTH
from afterword.text.tokenizer import truncate_line

_MAX_CONTEXT_LENGTH = 600
_MAX_RULE_LENGTH = MAX_NOTE_LENGTH - _MAX_CONTEXT_LENGTH - 400  # Redaction can lengthen a text.
_LIST_TYPES = ("bullet_list", "ordered_list")
# A title that only says what kind of file this is.
_GENERIC_TITLE = re.compile(
    r"(?:\S+\.md|project|repository|rules|guidelines|guide|instructions|memory|agents?|claude|code|for|\W)*+", re.I
)
_NOT_A_RULE = re.compile(
    r"(?:@\S+\s*)++"  # Includes another file.
    r"|\[[^]]*\]\((?:#[^)]*\)|[^)]*\.md\)(?: +[-–—(].*)?)"  # An entry of a table of contents or of a memory index.
    r"|This file provides guidance to .{0,80} this repository\."
)
_INTRODUCTION = re.compile(r".*[:：][*_]*|\*\*[^*]*[^*.!]\*\*", re.S)
_BOLD = re.compile(r"\*\*(\w[^*]*)\*\*")
_COMMENT = re.compile(r"\A\s*<!--.*?-->", re.S)


@dataclass(frozen=True)
class Rule:
    context: str  # The enclosing headings and the list's introduction.
    text: str

    def __str__(self) -> str:
        if not self.context:
            return self.text
        return f"{self.context}:{'\n' if self.text.startswith(('```', '~~~', '|', '- ', '* ')) else ' '}{self.text}"


@dataclass
class SplitResult:
    rules: list[Rule] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)  # Comments, includes and index entries.


def split_rules(text: str, context: Sequence[str] = ()) -> SplitResult:
    """One rule for each list item or paragraph. A code block or a table stays with the paragraph before it."""
    # Text pasted from a web page has no-break spaces, which Markdown does not accept after `#` or `-`.
    lines = [re.sub(r"^( *)• ", r"\1- ", line.rstrip()) for line in text.replace("\xa0", " ").split("\n")]
    return _RuleSplitter(lines).split(context)


class _RuleSplitter:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._root = SyntaxTreeNode(
            MarkdownIt(options_update={"inline_definitions": True}).enable("table").parse("\n".join(lines))
        )
        self._result = SplitResult()

    def split(self, context: Sequence[str]) -> SplitResult:
        sections: list[tuple[int, str, list[SyntaxTreeNode]]] = [(0, "", [])]
        for node in self._root.children:
            if node.type == "heading":
                sections.append((int(node.tag[1]), node.children[0].content, []))
            elif node.type != "hr":
                sections[-1][2].append(node)
        headings: dict[int, str] = {}
        for (level, title, nodes), next_level in zip(
            sections, [*(section[0] for section in sections[1:]), 0], strict=True
        ):
            headings = {other: heading for other, heading in headings.items() if other < level}
            if level and not nodes and next_level <= level:  # The heading itself is the rule.
                self._add_rule([*context, *headings.values()], title)
            if level > 1 or not _GENERIC_TITLE.fullmatch(title):
                headings[level] = title
            self._split_blocks(nodes, [*context, *headings.values()])
        return self._result

    def _split_blocks(self, nodes: Sequence[SyntaxTreeNode], context: list[str]) -> None:
        pending = ""
        for node in nodes:
            source = self._get_source(node)
            if node.type == "html_block" and (comment := _COMMENT.match(source)):
                self._result.omitted.append(comment[0])
                if not (source := source[comment.end() :].strip()):
                    continue
            if node.type in _LIST_TYPES and not _is_enumeration(node):
                last_sentence = re.split(r"(?<=[.!?])\s+(?=[A-Z])|(?<=。)", pending)[-1]
                introduction = last_sentence if _is_introduction(last_sentence) else ""
                self._add_rule(context, pending.removesuffix(introduction).rstrip())
                for item in node.children:
                    self._split_item(item, [*context, introduction])
                pending = ""
            elif node.type in ("paragraph", "blockquote") and not _is_introduction(pending):
                self._add_rule(context, pending)
                pending = source
            else:
                pending = f"{pending}\n{source}".strip()
        self._add_rule(context, pending)

    def _split_item(self, item: SyntaxTreeNode, context: list[str]) -> None:
        if not item.children:
            return
        first, *rest = item.children
        text = first.children[0].content if first.type == "paragraph" else self._get_source(first)
        if rest and _is_introduction(text):
            self._split_blocks(rest, [*context, text])
        else:
            number = f"{item.info}. " if item.info else ""  # The steps of a procedure keep their order.
            self._add_rule(context, "\n".join([number + text, *map(self._get_source, rest)]))

    def _get_source(self, node: SyntaxTreeNode) -> str:
        assert node.map
        return dedent("\n".join(self._lines[slice(*node.map)])).strip("\n").rstrip()

    def _add_rule(self, context: list[str], text: str) -> None:
        if _NOT_A_RULE.fullmatch(text):
            self._result.omitted.append(text)
        elif text:
            labels = (_BOLD.sub(r"\1", label).rstrip(":： ") for label in context)
            prefix = truncate_line(" > ".join(filter(None, labels)), _MAX_CONTEXT_LENGTH)
            self._result.rules += [Rule(prefix, chunk) for chunk in _split_to_fit(text)]


def _is_introduction(text: str) -> bool:
    return len(text) <= _MAX_CONTEXT_LENGTH // 2 and bool(_INTRODUCTION.fullmatch(text))


def _is_enumeration(node: SyntaxTreeNode) -> bool:
    """A list of single values, such as the allowed commit types, is one rule."""
    texts = [child.content for child in node.walk() if child.type == "inline"]
    return all(text.isascii() and " " not in text and not _NOT_A_RULE.fullmatch(text) for text in texts)


def _split_to_fit(text: str) -> Iterator[str]:
    """Splits at line ends, and within a line only if it exceeds `_MAX_RULE_LENGTH`."""
    chunk = ""
    for line in text.split("\n"):
        for part in [line] if len(line) <= _MAX_RULE_LENGTH else wrap(line, _MAX_RULE_LENGTH, break_on_hyphens=False):
            if chunk.strip() and len(chunk) + len(part) > _MAX_RULE_LENGTH:
                yield chunk.strip()
                chunk = ""
            chunk += f"{part}\n"
    if chunk.strip():
        yield chunk.strip()
