"""Harness.io's REST API. No call is ever retried."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import httpx2

from afterword.config import Settings, get_config_path
from afterword.errors import UserError
from afterword.text.redaction import redact
from afterword.text.tokenizer import truncate_line
from afterword_acp import http_client
from afterword_acp.jsonrpc import Message, as_object, as_objects
from afterword_acp.pipelines.inputs import PipelineInputs

API_KEY_VARIABLE, ACCOUNT_VARIABLE = "HARNESS_API_KEY", "HARNESS_ACCOUNT_ID"
TIMEOUT_SECONDS = 12
MAX_RUNS = 100
_FAILURE_STATUSES = ("Failed", "Errored", "Expired", "Aborted", "AbortedByFreeze", "ApprovalRejected")


class _UnknownOutcomeError(UserError):
    """The service may or may not have executed the request."""


@dataclass(frozen=True)
class Failure:
    where: str
    message: str


@dataclass(frozen=True)
class Run:
    id: str
    pipeline: str
    number: int | None
    status: str
    branch: str
    started: str
    url: str
    repository: str  # The name of the repository that it built, if any.
    failures: list[Failure] = field(default_factory=list)


@dataclass(frozen=True)
class StartPlan:
    """A validated request to start a pipeline, which the user has not yet approved."""

    pipeline: str
    inputs: str
    description: str


class PipelineClient:
    def __init__(self, settings: Settings) -> None:
        self._key, self._project = http_client.read_secret(API_KEY_VARIABLE), settings.pipelines_project.strip()
        if not self._key or not re.fullmatch(r"[\w$-]+/[\w$-]+", self._project):
            raise UserError(
                f'Harness.io is not set up. Put `pipelines_project = "ORG/PROJECT"` in {get_config_path()}, '
                f"and an API key in {API_KEY_VARIABLE}."
            )
        account_match = re.match(r"[ps]at\.([^.]+)\.", self._key)
        if not (account := http_client.read_secret(ACCOUNT_VARIABLE) or (account_match[1] if account_match else "")):
            raise UserError(
                f"{API_KEY_VARIABLE} does not name its account, as `pat.…` and `sat.…` keys do. Set {ACCOUNT_VARIABLE}."
            )
        self._url = http_client.validate_url(settings.pipelines_url, "`pipelines_url`")
        org, project = self._project.split("/")
        self._scope = {"accountIdentifier": account, "orgIdentifier": org, "projectIdentifier": project}
        self._web_url = f"{self._url}/ng/account/{account}/all/orgs/{org}/projects/{project}/pipelines"

    def check_access(self, timeout: float = TIMEOUT_SECONDS) -> None:
        """Raises UserError unless the service accepts the API key within `timeout` seconds."""
        self._send_request("POST", "pipelines/list", {"size": 1}, json={"filterType": "PipelineSetup"}, timeout=timeout)

    def list_runs(self, branch: str, pipeline: str) -> list[Run]:
        """Returns runs, newest first. An empty `branch` or `pipeline` matches all."""
        query: Message = {"page": 0, "size": MAX_RUNS}
        query |= {"pipelineIdentifier": _validate_identifier(pipeline)} if pipeline else {}
        # The `branch` parameter filters by the branch of the pipeline's YAML. The built branch is a module property.
        searches: list[tuple[Message, Message]] = [
            ({}, {"moduleProperties": {"ci": {"branch": branch}}}),
            ({}, {"moduleProperties": {"ci": {"ciExecutionInfoDTO": {"pullRequest": {"sourceBranch": branch}}}}}),
            ({"branch": branch}, {}),
        ]
        runs_by_id: dict[str, Run] = {}
        for parameters, conditions in searches if branch else [({}, {})]:
            body = {"filterType": "PipelineExecution", **conditions}
            page = self._send_request("POST", "pipelines/execution/summary", query | parameters, json=body)
            runs_by_id |= {run.id: run for run in map(self._parse_run, as_objects(page.get("content")))}
        matching = [run for run in runs_by_id.values() if branch in ("", run.branch)]
        return sorted(matching, key=lambda run: run.started or "queued", reverse=True)

    def get_run(self, run_id: str) -> Run:
        data = self._send_request(
            "GET", f"pipelines/execution/v2/{_validate_identifier(run_id)}", {"renderFullBottomGraph": "true"}
        )
        summary = as_object(data.get("pipelineExecutionSummary"))
        run = self._parse_run(summary)
        nodes = as_objects(list(as_object(_get_nested(data, "executionGraph", "nodeMap")).values()))
        steps = [node for node in nodes if ".steps." in str(node.get("baseFqn"))]
        stages = as_objects(list(as_object(summary.get("layoutNodeMap")).values()))
        # A failure is repeated at every level above it, so only the deepest level that has one is kept.
        run.failures.extend(_extract_failures(steps) or _extract_failures(stages) or _extract_failures([summary]))
        return run

    def plan_start(self, pipeline: str, branch: str, values: list[str], input_set: str) -> StartPlan:
        """Fetches the pipeline's input template and fills it in. Does not start the pipeline."""
        query = {"pipelineIdentifier": _validate_identifier(pipeline)}
        if input_set:
            self._require_input_set(input_set, query)
            # Merged into the template, the set also shows which inputs it leaves open.
            merged = self._send_request("POST", "inputSets/merge", query, json={"inputSetReferences": [input_set]})
            if not (template := merged.get("pipelineYaml")):
                raise UserError(f"The input set {input_set} does not fit the pipeline. Update it on Harness.io.")
        else:
            template = self._send_request("POST", "inputSets/template", query, json={}).get("inputSetTemplateYaml")
        inputs = PipelineInputs(str(template or ""), branch, values, is_input_set=bool(input_set))
        details = [f"input set {input_set}"] * bool(input_set) + inputs.descriptions
        message = f"Start pipeline {pipeline} in {self._project}" + (f" with {', '.join(details)}" if details else "")
        return StartPlan(pipeline, inputs.yaml, message)

    def start_run(self, plan: StartPlan) -> Run:
        try:
            data = self._send_request("POST", f"pipeline/execute/{plan.pipeline}", {}, yaml=plan.inputs)
            if not (started := as_object(data.get("planExecution"))).get("uuid"):
                raise _UnknownOutcomeError("Harness.io's response has no run id.")
        except _UnknownOutcomeError as error:
            raise UserError(
                f"{error} The pipeline may have started all the same, so it was not tried again. "
                "Look with `pipeline runs --every-branch` before you start it again."
            ) from None
        summary = {"planExecutionId": started.get("uuid"), "pipelineIdentifier": plan.pipeline}
        return self._parse_run(summary | {"status": str(started.get("status", "")).capitalize()})

    def _require_input_set(self, input_set: str, query: Message) -> None:
        """`inputSets/merge` skips an unknown reference and reports success."""
        errors = []
        for route in (f"inputSets/{_validate_identifier(input_set)}", f"inputSets/overlay/{input_set}"):
            try:
                self._send_request("GET", route, query)
                return
            except UserError as error:
                errors.append(error)
        raise UserError(f"The input set {input_set} could not be read. {errors[0]}")

    def _parse_run(self, summary: Message) -> Run:
        run_id, pipeline = str(summary.get("planExecutionId") or ""), str(summary.get("pipelineIdentifier") or "")
        ci, started = as_object(_get_nested(summary, "moduleInfo", "ci")), summary.get("startTs")
        built_branch = _get_nested(ci, "ciExecutionInfoDTO", "pullRequest", "sourceBranch") or ci.get("branch")
        return Run(
            run_id,
            pipeline,
            summary.get("runSequence"),
            str(summary.get("status") or "Unknown"),
            str(built_branch or _get_nested(summary, "gitDetails", "branch") or ""),
            datetime.fromtimestamp(started // 1000, UTC).isoformat() if type(started) is int and started else "",
            f"{self._web_url}/{pipeline}/deployments/{run_id}/pipeline",
            parse_repository_name(str(ci.get("repoName") or "")),
        )

    def _send_request(
        self,
        method: str,
        route: str,
        query: Message,
        *,
        json: Message | None = None,
        yaml: str | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Message:
        try:
            response = httpx2.request(
                method,
                f"{self._url}/pipeline/api/{route}",
                params=self._scope | query,
                headers={"x-api-key": self._key} | ({} if yaml is None else {"content-type": "application/yaml"}),
                json=json,
                content=yaml,
                timeout=timeout,
                trust_env=http_client.may_use_proxy(self._url),
            )
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise UserError(f"Harness.io could not be reached at {self._url}: {error}.") from None
        except httpx2.HTTPError as error:
            raise _UnknownOutcomeError(f"Harness.io did not answer ({type(error).__name__}).") from None
        data = http_client.parse_json_object(response.content).get("data")
        if response.is_success and isinstance(data, dict):
            return data
        reason = http_client.extract_error_message(response.text).rstrip(".")
        message = f"Harness.io answered {response.status_code}: {reason}."
        if response.is_client_error:
            raise UserError(message + f" Check {API_KEY_VARIABLE}." * (response.status_code in (401, 403)))
        raise _UnknownOutcomeError(message)


def parse_repository_name(url: str) -> str:
    """The last path component of a git URL or of `owner/name`, in lower case."""
    return re.split(r"[/:]", url.rstrip("/"))[-1].lower().removesuffix(".git")


def _extract_failures(nodes: list[Message]) -> list[Failure]:
    return [
        Failure(_format_location(node), truncate_line(redact(str(message)), 2000))
        for node in nodes
        if node.get("status") in _FAILURE_STATUSES
        if (
            message := _get_nested(node, "failureInfo", "message") or _get_nested(node, "executionErrorInfo", "message")
        )
    ]


def _format_location(node: Message) -> str:
    stages = re.findall(r"\.stages\.([^.]+)\.", str(node.get("baseFqn")))
    return " / ".join([*stages[:1], str(node.get("name") or "pipeline")])


def _validate_identifier(text: str) -> str:
    if not re.fullmatch(r"[\w$-]{1,128}", text, re.ASCII):
        raise UserError(f"{text!r} is not an identifier. Give the id from Harness.io, not the display name.")
    return text


def _get_nested(value: Any, *names: str) -> Any:
    for name in names:
        value = as_object(value).get(name)
    return value
