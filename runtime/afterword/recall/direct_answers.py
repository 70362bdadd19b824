"""Answers the prompts that need a lookup and no ranking: a named ref, a question about time, or a review request."""

import re

from afterword.memory.catalog.store import CatalogView
from afterword.memory.decisions.anchors import AnchorResolver
from afterword.memory.items import Item
from afterword.project import Project
from afterword.recall.model import Entry, RecallContext
from afterword.recall.packing.packer import Packer
from afterword.recall.refs import find_named_items, split_pages
from afterword.recall.rendering import render_full
from afterword.recall.time_questions import MAX_QUESTION_LENGTH, parse_time_question

MAX_ITEM_LENGTH = 2500
MAX_TIMELINE_LENGTH = 3000

_CONTINUATION = "\n… Afterword's `read` tool has the rest."
_DIFF = r"(?:changes?|diff|edits|patch|branch|pr|pull request|work|commits?)\b(?! ?#?\d| (?:of|to make|you|needed))"
_STATE = r"(?:current|local|latest|recent|pending|staged|unstaged|uncommitted|working[- ](?:tree|copy)|git|code) "
_REVIEW_REQUEST = (
    rf"\b(?:review|audit|critique|(?:double[- ]?|sanity[- ])?check(?: over)?"
    r"|look (?:over|at|through)|go (?:over|through))"
    rf" (?:of )?(?:all )?(?:(?:my|our|these) (?:{_STATE})*{_DIFF}"
    rf"|(?:the |this )?(?:{_STATE})+(?:changes|diff)\b"
    r"|(?:the|this) diff\b|what (?:i|we)(?:'ve| have)?(?: just)? (?:changed|did|done|wrote|written|staged))"
    rf"|\breview (?:the |this )?{_DIFF}|^(?:please |do an? |can you do an? )?(?:code )?review\W*(?:please\W*)?$"
    r"|\bwhat (?:does|do|will|would|could) (?:my|this|these) (?:changes?|diff) (?:affect|break|touch)"
    r"|\bdid i (?:miss|forget|break) anything\b|\b(?:am i|is this|are we) ready to (?:commit|merge|push)"
    r"|(?:审查|评审|审核|检查|看看|看一?下|review).{0,12}(?:改动|的修改|变更|diff|改的)|代码(?:审查|评审)"
)


def pack_direct_answers(
    packer: Packer, project: Project, view: CatalogView, resolver: AnchorResolver, text: str, context: RecallContext
) -> bool:
    """Returns True if the packed entries answer all of `text`, so that earlier work and signatures would be noise."""
    for item in find_named_items(project, view, text):
        _pack_item(packer, item, render_full(item, view, resolver)[0])
    if is_review_request(text) and project.workspace.common_dir and not view.shared_only:
        return _pack_review(packer, project, view)
    if not (question := parse_time_question(text)):
        return False
    from afterword.recall.timeline import Timeline

    remaining, entries = MAX_TIMELINE_LENGTH, Timeline(project, view, resolver, context).answer_question(question)
    for entry in entries:
        if len(entry.text) > remaining:
            packer.omitted.append((entry.ref, "over the budget"))
        elif packer.add_entry(entry):
            remaining -= len(entry.text)
    return bool(entries) and not question.subject_terms


def is_review_request(text: str) -> bool:
    """Only the start counts: further down, a prompt may list a review as a later step."""
    start = text.strip()[:MAX_QUESTION_LENGTH].partition("\n")[0].lower().replace("’", "'")
    return bool(re.search(_REVIEW_REQUEST, start))


def _pack_item(packer: Packer, item: Item, text: str) -> None:
    length = min(packer.get_capacity("record"), MAX_ITEM_LENGTH) - len(_CONTINUATION)
    first_page, *others = split_pages(text[: MAX_ITEM_LENGTH * 2], max(length, 200))
    why = "the prompt names it"
    packer.add_entry(Entry(item.short_ref, "record", first_page + _CONTINUATION * bool(others), item.title, why))


def _pack_review(packer: Packer, project: Project, view: CatalogView) -> bool:
    from afterword.recall.review import PROMPT_LIMITS, build_review, render_review

    review = build_review(project, view, limits=PROMPT_LIMITS)
    for text in render_review(review, PROMPT_LIMITS.lines) if review.files else ():
        packer.add_entry(Entry("review", "record", text, text.partition("\n")[0], "the prompt asks for a review"))
    return bool(review.files)
