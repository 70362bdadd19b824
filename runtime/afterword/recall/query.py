"""Stage 1: parses a request into a `Query`, and resolves the code that it refers to into a `CodeScope`."""

import re
from dataclasses import dataclass

from afterword.code.model import Definition, Focus
from afterword.code.search.quotes import list_quoted_phrases
from afterword.memory.decisions.anchors import AnchorResolver
from afterword.recall.model import Attachment, RecallContext, Request
from afterword.recall.router import Question, parse_question
from afterword.text.tokenizer import tokenize

MAX_NAMED_DEFINITIONS = 8
MIN_SUBJECT_TERMS = 2
MIN_DETAILED_TERMS = 14

# Neither list counts toward MIN_SUBJECT_TERMS, but both remain search terms in a prompt that has a subject.
_FILLER_WORDS = """
good great nice fine perfect cool awesome excellent right correct wrong sure sorry hello hi hey bye hmm wow lgtm
agree sound look seem think guess wait hold mean know understand see tell say explain summarize summarise show
go ahead continue proceed carry keep stop start finish try redo undo repeat back next last first
previous step thing stuff way bit little lot simple simply better best second minute hour today tomorrow morning
work job make get give take put use need want help check find fix change update add write read open close tidy clean
code file 好 好的 不错 很好 没错 谢谢 感谢 辛苦 继续 开始 下一 一步 再试 试试 代码 文件 看看 修改 帮 请
"""
# Routine steps. A prompt that has nothing else gets only the notes that mention them all.
_ROUTINE_WORDS = """
run rerun retry revert test build lint linter format commit push pull merge rebase ship request pr branch 运行 测试 提交
"""
FILLER_TERMS = frozenset(tokenize(_FILLER_WORDS))
_GENERIC_TERMS = FILLER_TERMS | frozenset(tokenize(_ROUTINE_WORDS))
_PROCEDURE_TERMS = frozenset(tokenize("commit push pull merge rebase ship pr lint 提交"))
# These name the objects of those steps, but may be the subject of any other prompt.
_VERSION_CONTROL_WORDS = """
git github gitlab main master origin remote upstream conflict resolve stash squash amend message description title draft
date latest bring sync ci green pass lets let please pls yes yeah ok okay everything
"""
_VERSION_CONTROL_TERMS = frozenset(tokenize(_VERSION_CONTROL_WORDS))
# A prompt with one of these is about the work in progress, even if it names no code.
_WORK_WORDS = """
review fix fail failure comment feedback debug finish implement refactor conflict diff branch lint pr test coverage
method function rename 审查 修复 失败
"""
_WORK_TERMS = frozenset(tokenize(_WORK_WORDS))
_INLINE_CODE = re.compile(r"`[^`\n]+`")
_TICKET = re.compile(r"\b[A-Z]{2,}-(\d{2,})\b")


@dataclass(frozen=True)
class Query:
    """The part of a query that needs no index, so that the memory search can start while the index is updated."""

    text: str
    terms: list[str]  # Distinct, in order of appearance.
    attachments: tuple[Attachment, ...]
    code_question: Question | None
    is_search: bool  # An explicit search, which also accepts weaker matches.
    has_subject: bool  # False for a prompt such as "looks good, ship it".

    @property
    def ticket_numbers(self) -> set[str]:
        """The numbers of a prompt whose only subject is tickets. Another ticket of the same project is no match."""
        numbers = set(_TICKET.findall(self.text))
        has_other_subject = not numbers or self.attachments or extract_subject_terms(_TICKET.sub("", self.text))
        return set() if has_other_subject else numbers

    @property
    def is_detailed(self) -> bool:
        """Whether the text is long enough, as an issue report is, to identify many definitions."""
        return self.is_search or len(self.terms) >= MIN_DETAILED_TERMS

    @property
    def refers_to_work(self) -> bool:
        return not _WORK_TERMS.isdisjoint(self.terms) or bool(_INLINE_CODE.search(self.text))


@dataclass(frozen=True)
class CodeScope:
    """The code that a query refers to."""

    selected: list[Definition]  # Overlapping the attachments' line ranges.
    named: list[Definition]  # Named in the text.
    focus: Focus  # The conversation's focus, plus the attachments and `selected` at weight 1.
    needs_search: bool  # Whether the query has a subject, a question, an attachment or a named definition.


def parse_query(request: Request, context: RecallContext) -> Query:
    text, is_search = request.search_text, context.is_search
    terms, question = list(dict.fromkeys(tokenize(text))), parse_question(text)
    if question and question.kind == "decided":
        text, question, is_search = question.subject, None, True
    has_subject = is_search or len(set(terms) - _GENERIC_TERMS) >= MIN_SUBJECT_TERMS
    return Query(text, terms, request.attachments, question, is_search, has_subject)


def extract_subject_terms(text: str) -> set[str]:
    return set(tokenize(text)) - _GENERIC_TERMS


def is_procedure(prompt: str) -> bool:
    """Whether `prompt` only asks for routine steps, as "commit and update the changelog" does."""
    terms = set(tokenize(prompt[:200]))
    subject_terms = terms - _GENERIC_TERMS - _VERSION_CONTROL_TERMS
    return not terms.isdisjoint(_PROCEDURE_TERMS) and len(subject_terms) < MIN_SUBJECT_TERMS


def resolve_scope(query: Query, focus: Focus, resolver: AnchorResolver) -> CodeScope:
    selected = [
        definition
        for attachment in query.attachments
        if attachment.lines
        for definition in resolver.find_selected_definitions(attachment.path, attachment.lines)
    ]
    named = resolver.extract_definitions(query.text)[:MAX_NAMED_DEFINITIONS]
    paths = {**focus.paths, **{attachment.path: 1.0 for attachment in query.attachments}}
    symbols = {**focus.symbols, **{definition.symbol: 1.0 for definition in selected}}
    needs_search = query.has_subject or bool(named or query.code_question or query.attachments)
    needs_search = needs_search or bool(list_quoted_phrases(query.text))  # A message may consist of stop words.
    return CodeScope(selected, named, Focus(paths, symbols), needs_search)
