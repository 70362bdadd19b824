"""The operation that reviews the current diff."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from afterword.code.parsing.facts import is_test_path
from afterword.memory.items import format_date
from afterword.operations.caller import Caller, Result
from afterword.operations.registry import operation
from afterword.text.redaction import redact

if TYPE_CHECKING:
    from afterword.code.model import Definition
    from afterword.recall.review import TouchedDecision


@operation("review", ("user", "agent"))
def review_changes(
    caller: Caller,
    base: Annotated[str, "a branch or commit to compare with; else the default branch, or HEAD"] = "",
) -> Result:
    """Review the diff: the decisions that it touches, what it affects, and files that usually change with it."""
    from afterword.recall.review import COMMAND_LIMITS, build_review, render_review

    warnings = caller.wait_for_code_and_memory()
    review = build_review(caller.project, caller.project.memory.get_view(), base)
    data = {
        "base": review.base,
        "files": [
            {
                "path": file.path,
                "lines": file.lines,
                "deleted": file.is_deleted,
                "definitions": list(map(_serialize_definition, file.definitions)),
            }
            for file in review.files
        ],
        "decisions": list(map(_serialize_decision, review.decisions)),
        "affected": [asdict(affected) | {"uses": cause.symbol} for affected, cause in review.affected],
        "dangling": list(map(asdict, review.dangling)),
        "usually_changed": [
            {"path": path, "with": source, "commits": count, "of_commits": total, "is_test": is_test_path(path)}
            for path, (source, count, total) in review.missing.items()
        ],
    }
    text = "\n\n".join([*render_review(review, COMMAND_LIMITS.lines), *warnings])
    return Result(redact(text), data, warnings=[*review.warnings, *warnings])


def _serialize_definition(definition: Definition) -> dict[str, Any]:
    return {"name": definition.name, "line": definition.line, "end_line": definition.end_line}


def _serialize_decision(decision: TouchedDecision) -> dict[str, Any]:
    memory, item = decision.memory, decision.memory.item
    return {
        "ref": item.short_ref,
        "date": format_date(item.at),
        "text": item.parts[0].text,
        "standing": memory.standing.status,
        "said_later": [amendment._asdict() for amendment in memory.standing.amendments],
        "path": decision.path,
        "definition": memory.definition and _serialize_definition(memory.definition),
        "lines": decision.lines,
        "remark": memory.remark,
    }
