"""Runs the stages of a recall in order: query, candidates, features, ranking, packing and rendering.

A recall updates the index and the catalog, which are derived. It stores no turn or note and marks nothing as injected,
so the caller may discard a result that misses its deadline.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from afterword.code.model import Definition, Focus
from afterword.errors import UserError
from afterword.project import Project
from afterword.recall import rendering
from afterword.recall.candidates import MemoryCandidates, MemoryRetriever, find_code_candidates, search_memory
from afterword.recall.direct_answers import pack_direct_answers
from afterword.recall.excerpts import is_inquiry
from afterword.recall.features import CandidateFeatures, compute_features
from afterword.recall.file_ranking import rank_files, select_files
from afterword.recall.model import RecallContext, RecallResult, Request
from afterword.recall.packing.code import pack_answer, pack_definitions, pack_files, pack_hits
from afterword.recall.packing.memories import MemoryPacker
from afterword.recall.packing.packer import Packer
from afterword.recall.query import Query, parse_query, resolve_scope
from afterword.recall.ranking import score_candidates, select_matches
from afterword.recall.repositories import route_request
from afterword.recall.work_ranking import rank_episodes
from afterword.recall.working_set import build_working_set
from afterword.storage.background import run_in_background


def run_recall(project: Project, request: Request, context: RecallContext) -> RecallResult:
    if not context.shared_only and (routed := route_request(project, request))[0] is not project:
        (project, request), context = routed, replace(context, focus=Focus(), opened_paths=frozenset())
    query, resolver = parse_query(request, context), project.create_anchor_resolver()
    result = RecallResult(terms=query.terms)
    with _time_stage(result, "total"):
        # SQLite and the embedding model release the GIL, so this overlaps the index update and the code search.
        memory_search = run_in_background(
            lambda: search_memory(project, query.text, result.warnings, use_embeddings=query.has_subject)
        )
        with _time_stage(result, "catching up"):
            notices = [*context.notices, *_update_index(project, context, result)]
        is_indexed = "catching up" not in result.failed_stages
        changed_paths = run_in_background(project.working_state.list_paths if is_indexed else list)
        with _time_stage(result, "code"):
            scope = resolve_scope(query, context.focus, resolver)
            code = find_code_candidates(project, query, scope)
        packer = Packer(context.budget, context.injected_keys, notices, context.reserved)
        if code.answer:
            pack_answer(packer, code.answer)
        is_answered = bool(code.answer and code.answer.is_found)
        # Small talk and questions about the world get neither files nor earlier work.
        is_about_code = not is_answered and bool(code.hits or (context.is_opening and query.refers_to_work))
        files, anchored = None, list[Definition]()
        with _time_stage(result, "memory"), _report_memory_errors(project, result):
            view, matches = project.memory.get_view(shared_only=context.shared_only), memory_search.result()
            if pack_direct_answers(packer, project, view, resolver, request.search_text, context):
                is_answered, is_about_code = True, False
            retriever = MemoryRetriever(project, query, scope, context, resolver)
            memory_packer = MemoryPacker(
                packer, view, resolver, matches.found_term_weights, result.warnings, context.is_opening, query.is_search
            )
            anchored = memory_packer.anchored_definitions
            if context.is_opening:
                memory_packer.pack_opening(project.workspace.root)
            candidates = retriever.iterate_candidates(view, matches, code.hits, result.warnings)
            memories = _pack_matches(memory_packer, candidates, query, context, is_answered=is_answered)
            memory_packer.pack_notes(retriever.find_implied_notes(view))
            if is_about_code and not query.is_search:
                working_set = build_working_set(view, context, changed_paths.result(), project.working_state.branch)
                episodes = retriever.select_episodes_in_scope(working_set.episodes, code.hits)
                if not (working_set := replace(working_set, episodes=episodes)).is_empty:
                    files = rank_files(project.code, view, query, scope, code.hits, memories, working_set)
                    if context.is_opening or not is_inquiry(query.text):
                        memory_packer.pack_work(rank_episodes(memories, files, working_set, project.code.list_paths()))
            memory_packer.pack_brief_matches()
            if context.is_opening:
                memory_packer.pack_note_titles()
        hits = [hit for hit in code.hits if query.is_search or hit.path not in context.opened_paths]
        if not is_answered:
            pack_definitions(packer, scope.selected, "it is selected")
            citations = [each for hit in hits for each in hit.definitions if each.kind == "string"]
            pack_definitions(packer, citations, "the prompt quotes it")
            recent = [each for each in code.recent if each.path not in context.opened_paths]
            pack_definitions(packer, recent, "the conversation was just about it")
        if files is not None:
            selected = select_files(files, is_opening=context.is_opening)
            pack_files(packer, project.code, selected, code.hits, set(query.terms))
        elif not is_answered:
            unopened = [each for each in anchored if each.path not in context.opened_paths]
            pack_definitions(packer, unopened, "a recalled memory is about it")
            pack_hits(packer, hits, is_detailed=query.is_detailed)
        result.entries, result.omitted = packer.entries, packer.omitted
        result.block = rendering.render_block(packer.entries, notices) if packer.entries or context.notices else ""
    return result


def _pack_matches(
    memory_packer: MemoryPacker,
    repositories: Iterable[MemoryCandidates],
    query: Query,
    context: RecallContext,
    *,
    is_answered: bool,
) -> list[CandidateFeatures]:
    """Ranks and packs each repository's candidates. Returns those of the last, which is the workspace's own."""
    memories: list[CandidateFeatures] = []
    for candidates in repositories:
        memories = compute_features(candidates)
        # Only a decision can add to an exact answer.
        ranked = [match for match in score_candidates(memories) if match.candidate.item.is_decision or not is_answered]
        is_opening, is_search = context.is_opening and not is_answered, query.is_search and not is_answered
        memory_packer.pack_matches(candidates.view, select_matches(ranked, is_opening=is_opening, is_search=is_search))
    return memories


def _update_index(project: Project, context: RecallContext, result: RecallResult) -> list[str]:
    """Returns notices for the agent, and adds warnings for the user to `result`."""
    notices, root = [], project.workspace.root
    if context.directory and context.directory.resolve() != root:
        notices.append(f"Paths are relative to {root}.")
    try:
        freshness = project.catch_up(context.progress)
    except UserError as error:
        result.warnings.append(str(error))
        result.failed_stages.append("catching up")
        return notices
    if not freshness.complete or freshness.pending:
        state = "Catching up with changed files" if freshness.complete else "Still indexing"
        result.warnings.append(f"{state} ({freshness.pending:,} to go), so this is from what is ready")
        notices.append("The index is still being built. What is listed is current, but other code may be missing.")
    return notices


@contextmanager
def _report_memory_errors(project: Project, result: RecallResult) -> Iterator[None]:
    """Converts a memory error into a warning, so that the code entries are still injected."""
    try:
        yield
    except (UserError, sqlite3.Error) as error:
        is_rebuilding = isinstance(error, sqlite3.Error) and project.memory.recover_catalog(error)
        cause = "its search tables were damaged and are being rebuilt" if is_rebuilding else str(error)
        result.warnings.append(f"Memory was not searched: {cause}")
        result.failed_stages.append("memory")


@contextmanager
def _time_stage(result: RecallResult, stage: str) -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    except Exception as error:
        error.add_note(stage)  # Adapters count failures by this note.
        raise
    result.milliseconds[stage] = round((time.perf_counter() - start) * 1000, 1)
