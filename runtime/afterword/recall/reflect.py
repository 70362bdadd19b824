"""Builds the blocks and prompts of `/reflect` and `/distill`."""

import time

from afterword.errors import UserError
from afterword.memory.items import format_date
from afterword.project import Project
from afterword.recall import rendering
from afterword.recall.model import Entry, RecallContext, RecallResult, Request
from afterword.recall.packing.packer import Packer
from afterword.recall.recall import run_recall

BUDGET_MULTIPLIER = 3  # Applied to `prompt_budget`.
DISTILL_BATCH_SIZE = 5
_MAX_SCANNED_EPISODES = 200

_REFLECT_PROMPT = (
    "Answer this question from the context above. Weigh the dates: a newer decision amends an older one. Cite the "
    "[ref] or path:line behind each claim, say so where the context has no answer, and change no files.\n\n"
)
_DISTILL_PROMPT = (
    "From the conversations above, pick the decisions, conventions and preferences that will still matter next "
    "month. Save each as a short note with Afterword's `remember` tool, with literal values intact and the reason, "
    "citing its [ref]. Skip whatever was only work in progress, and change no files."
)


def build_reflect_prompt(project: Project, question: str) -> tuple[RecallResult, str]:
    if not question:
        raise UserError("Give a question: /reflect why do we round down?")
    context = RecallContext(project.settings.prompt_budget * BUDGET_MULTIPLIER, is_opening=True, is_search=True)
    return run_recall(project, Request(question), context), _REFLECT_PROMPT + question


def build_distill_prompt(project: Project) -> tuple[RecallResult, str]:
    """Packs the newest episodes that are not distilled yet, up to `distill_per_day`, and marks them as distilled."""
    memory, daily_limit = project.memory, project.settings.distill_per_day
    if not daily_limit:
        raise UserError("Distilling spends tokens, so it is off. Set `distill_per_day` in config.toml to allow it.")
    memory.index_pending()
    today, packer = format_date(time.time()), Packer(project.settings.prompt_budget * BUDGET_MULTIPLIER)
    with memory.file.transaction():
        remaining = daily_limit - memory.file.fetch_value(
            "SELECT count(*) FROM options WHERE name LIKE 'distilled %' AND value = ?", today
        )
        if remaining <= 0:
            raise UserError(f"Today's allowance of {daily_limit} conversations is used up.")
        pending = [
            item
            for item in memory.get_view().list_newest("chat", _MAX_SCANNED_EPISODES)
            if not memory.file.get_option(f"distilled {item.ref}")
        ]
        for item in pending[: min(remaining, DISTILL_BATCH_SIZE)]:
            text = rendering.render_within(item, [], packer.get_capacity("work") // 2)
            if text and packer.add_entry(Entry(item.ref, "work", text, item.title, "not distilled yet", at=item.at)):
                memory.file.set_option(f"distilled {item.ref}", today)
    if not packer.entries:
        raise UserError("There are no new conversations to distil.")
    return RecallResult(packer.entries, rendering.render_block(packer.entries)), _DISTILL_PROMPT
