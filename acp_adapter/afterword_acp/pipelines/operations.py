"""Pipelines as operations. They are outside the runtime, which imports no HTTP library."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from afterword.errors import UserError
from afterword.operations.caller import Caller, Result
from afterword.operations.registry import EVERYONE, operation
from afterword.workspace.git import read_head, run_git

if TYPE_CHECKING:
    from afterword_acp.pipelines.client import PipelineClient, Run

Pipeline = Annotated[str, "the pipeline's id"]
Branch = Annotated[str, "the branch to build, if the pipeline asks for one"]
Inputs = Annotated[list[str] | None, "values that the pipeline asks for, each as NAME=VALUE"]
InputSet = Annotated[str, "the id of a saved input set"]


@operation("pipeline runs", EVERYONE)
def list_runs(
    caller: Caller,
    branch: Annotated[str, "a branch; the one checked out if left out"] = "",
    *,
    every_branch: Annotated[bool, "list the runs of all branches"] = False,
    pipeline: Annotated[str, "only runs of the pipeline with this id"] = "",
    limit: Annotated[int, "at most this many"] = 10,
) -> Result:
    """List a branch's CI/CD runs on Harness.io, newest first."""
    from afterword_acp.pipelines.client import MAX_RUNS

    if not 0 < limit <= MAX_RUNS:
        raise UserError(f"limit must be from 1 to {MAX_RUNS}, not {limit}.")
    client = _create_client(caller)
    branch = "" if every_branch else branch or read_head(caller.project.workspace.root)[1]
    if not (branch or every_branch):
        raise UserError("No branch is checked out. Name a branch or a run, or list the runs of every branch.")
    project_runs = client.list_runs(branch, pipeline)
    # One Harness.io project builds many repositories, and their branch names collide.
    remote_names = set() if pipeline else _get_remote_names(caller)
    excluded = {run.repository for run in project_runs if remote_names} - remote_names - {""}
    runs = [run for run in project_runs if run.repository not in excluded][:limit]
    empty_message = f"There are no runs of branch {branch}." if branch else "There are no runs."
    lines = list(map(_format_run, runs)) or [empty_message]
    if excluded:
        lines.append(f"Runs of other repositories ({', '.join(sorted(excluded))}) are listed only with --pipeline ID.")
    return Result("\n".join(lines), [asdict(run) for run in runs])


@operation("pipeline status", EVERYONE)
def get_status(caller: Caller, run: Annotated[str, "a run's id; the branch's newest run if left out"] = "") -> Result:
    """Show a CI/CD run's status, and where and why it failed."""
    if not run:
        newest = list_runs(caller, limit=1)
        if not newest.data:
            raise UserError(newest.text)
        run = newest.data[0]["id"]
    details = _create_client(caller).get_run(run)
    failures = [f"Failed at {failure.where}: {failure.message}" for failure in details.failures]
    return Result("\n".join([_format_run(details), *failures, details.url]), asdict(details))


@operation("pipeline start")
def start_pipeline(
    caller: Caller,
    pipeline: Pipeline,
    *,
    branch: Branch = "",
    inputs: Inputs = None,
    input_set: InputSet = "",
    yes: Annotated[bool, "approve the start; without it, you are only shown what would start"] = False,
) -> Result:
    """Start a CI/CD pipeline on Harness.io, once you have approved it."""

    def require_approval(description: str) -> None:
        if not yes:
            raise UserError(f"{description}? Nothing was started. To approve it, repeat the command with --yes.")

    return start_with_approval(require_approval, caller, pipeline, branch, inputs, input_set)


def start_with_approval(
    require_approval: Callable[[str], None],
    caller: Caller,
    pipeline: str,
    branch: str,
    inputs: list[str] | None,
    input_set: str,
) -> Result:
    """Every start goes through here. `require_approval` takes its description, and raises unless approved."""
    client = _create_client(caller)
    plan = client.plan_start(pipeline, branch, inputs or [], input_set)
    require_approval(plan.description)
    run = client.start_run(plan)
    return Result(f"Started {run.pipeline} as run {run.id}.\n{run.url}", asdict(run))


def _create_client(caller: Caller) -> PipelineClient:
    from afterword_acp.pipelines.client import PipelineClient

    return PipelineClient(caller.project.settings)


def _get_remote_names(caller: Caller) -> set[str]:
    """The repository names in the URLs of the workspace's git remotes."""
    from afterword_acp.pipelines.client import parse_repository_name

    entries = run_git(caller.project.workspace.root, "config", "--get-regexp", r"^remote\..*\.url$") or ""
    return {parse_repository_name(entry.partition(" ")[2]) for entry in entries.splitlines()}


def _format_run(run: Run) -> str:
    start_time = run.started and f"{run.started[:16].replace('T', ' ')} UTC"
    name = f"{run.pipeline} #{run.number}" if run.number else run.pipeline
    return "  ".join(filter(None, [run.id, run.status, name, run.branch, start_time]))
