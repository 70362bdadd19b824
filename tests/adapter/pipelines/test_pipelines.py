"""Harness.io pipelines, from the terminal and as slash commands, against a mock on loopback."""

import json

import pytest
import yaml

import afterword_acp.pipelines.operations  # noqa: F401  Registers the pipeline operations.
from afterword.errors import UserError
from afterword.operations import Caller
from afterword_acp.cli.doctor import CHECKS
from afterword_acp.mcp.tools import TOOLS
from afterword_acp.pipelines.inputs import PipelineInputs
from support.peers import run_afterword
from support.services import KEY, TEMPLATE, HarnessIo
from support.user import User


def build_run(name, minute, status="Success", **fields):
    summary = {"planExecutionId": name, "pipelineIdentifier": "deploy", "runSequence": minute, "status": status}
    return summary | {"startTs": 1_700_000_000_000 + minute * 60_000} | fields


def build_pull_request(source, target):
    return {"ci": {"branch": target, "ciExecutionInfoDTO": {"pullRequest": {"sourceBranch": source}}}}


@pytest.fixture
def service(repo, configure, monkeypatch):
    repo.commit()
    monkeypatch.setenv("HARNESS_API_KEY", KEY)
    monkeypatch.delenv("HARNESS_ACCOUNT_ID", raising=False)
    with HarnessIo() as mock_service:
        configure(pipelines_url=mock_service.url, pipelines_project="acme/shop")
        yield mock_service


@pytest.fixture
def user(service, repo):
    return User(repo.root)


def test_a_branch_lists_its_builds_pull_requests_and_deployments(service, repo, user):
    on_main = {"gitDetails": {"branch": "main"}}
    service.runs += [
        build_run("pushed", 1, moduleInfo={"ci": {"branch": "main"}}),
        build_run("deployed", 2, **on_main),
        build_run("other-code", 3, moduleInfo={"ci": {"branch": "fix"}}, **on_main),
        build_run("proposed", 4, moduleInfo=build_pull_request("fix", "main")),
    ]

    runs = json.loads(run_afterword(repo.root, "pipeline", "runs", "--json").stdout)

    assert [summary["id"] for summary in runs] == ["deployed", "pushed"]
    assert user.run("pipeline runs", "fix").text.splitlines() == [
        "proposed  Success  deploy #4  fix  2023-11-14 22:17 UTC",
        "other-code  Success  deploy #3  fix  2023-11-14 22:16 UTC",
    ]
    assert len(user.run("pipeline runs", every_branch=True).data) == 4
    assert user.run("pipeline runs", "a&b=c").text == "There are no runs of branch a&b=c."


def test_a_detached_head_requires_an_explicit_branch(service, repo, user):
    service.runs.append(build_run("other", 1, moduleInfo={"ci": {"branch": "fix"}}))
    repo.git("checkout", "-q", "--detach")
    for name in ("pipeline runs", "pipeline status"):
        with pytest.raises(UserError, match="No branch is checked out"):
            user.run(name)


def test_status_names_the_step_that_failed(service, user):
    failed = {"status": "Failed", "failureInfo": {"message": "2 tests failed; password=hunter2hunter2"}}
    service.runs.append(build_run("r7", 7, moduleInfo={"ci": {"branch": "main"}}, **failed))
    steps = "pipeline.stages.build.spec.execution.steps"
    service.graph = {
        "a": {"name": "Build", "baseFqn": "pipeline.stages.build", **failed},
        "b": {"name": "Lint", "baseFqn": f"{steps}.lint", **failed, "status": "IgnoreFailed"},
        "c": {"name": "Unit tests", "baseFqn": f"{steps}.unit", **failed},
    }

    _, failure, link = user.run("pipeline status").text.splitlines()

    assert failure == "Failed at build / Unit tests: 2 tests failed; password=[redacted]"
    assert link.endswith("/orgs/acme/projects/shop/pipelines/deploy/deployments/r7/pipeline")
    service.graph = {}
    assert "Failed at pipeline: 2 tests failed" in user.run("pipeline status", "r7").text


def test_a_start_needs_yes_in_the_terminal(service, repo):
    command = ["pipeline", "start", "deploy", "--branch", "fix", "--inputs", "target=a: b"]

    unapproved = run_afterword(repo.root, *command, check=False)
    assert unapproved.returncode == 1
    assert "Start pipeline deploy in acme/shop with branch fix, target=a: b? Nothing was started." in unapproved.stderr
    assert not service.starts

    assert "Started deploy as run run-new." in run_afterword(repo.root, *command, "--yes").stdout
    (start,) = service.starts
    pipeline_yaml = yaml.safe_load(start.raw)["pipeline"]
    assert start.headers["content-type"] == "application/yaml"
    assert pipeline_yaml["properties"]["ci"]["codebase"]["build"] == {"type": "branch", "spec": {"branch": "fix"}}
    assert [variable["value"] for variable in pipeline_yaml["variables"]] == ["a: b", "<+input>.default(2)"]


def test_a_start_needs_yes_as_a_slash_command(service, repo, open_editor):
    editor = open_editor(repo.root, ["builtin"])
    session = editor.new_session()

    assert "Nothing was started" in editor.prompt(session, "/pipeline start lint")
    assert not service.starts
    assert "Started lint" in editor.prompt(session, "/pipeline start lint --yes")
    assert [start.raw for start in service.starts] == [b""]


def test_an_input_set_is_sent_as_it_was_saved(service, user):
    user.run("pipeline start", "deploy", input_set="nightly", yes=True)
    assert yaml.safe_load(service.starts[0].raw)["pipeline"]["variables"][0]["value"] == "1.10"


def test_a_v1_input_set_is_sent_unchanged(service, user):
    user.run("pipeline start", "deploy", input_set="flat_v1", yes=True)
    assert yaml.safe_load(service.starts[0].raw) == {"inputs": {"replicas": 3, "dry_run": True}}


def test_runs_of_other_repositories_are_excluded(service, repo, user):
    repo.git("remote", "add", "origin", "git@git.example:acme/Shop.git")
    service.runs += [
        build_run("shop-run", 1, "Failed", moduleInfo={"ci": {"branch": "main", "repoName": "acme/shop"}}),
        build_run("blog-run", 2, moduleInfo={"ci": {"branch": "main", "repoName": "blog"}}),
    ]
    assert user.run("pipeline status").data["id"] == "shop-run"
    assert "other repositories (blog)" in user.run("pipeline runs").text
    assert len(user.run("pipeline runs", pipeline="deploy").data) == 2


@pytest.mark.parametrize("input_set", ["blank", "layered"])
def test_inputs_missing_from_an_input_set_are_required(service, user, input_set):
    with pytest.raises(UserError, match="needs a value for: target"):
        user.run("pipeline start", "deploy", input_set=input_set, branch="fix", yes=True)
    user.run("pipeline start", "deploy", input_set=input_set, branch="fix", inputs=["target=qa"], yes=True)
    (start,) = service.starts
    assert yaml.safe_load(start.raw)["pipeline"]["variables"][0]["value"] == "qa"


def test_the_approval_says_when_one_value_fills_several_inputs():
    template = "pipeline: {stages: [{image: <+input>}, {image: <+input>.default(alpine)}]}"
    assert PipelineInputs(template, "", ["image=debian"]).descriptions == [
        "image=debian (for all 2 inputs of that name)"
    ]


def test_a_tag_build_accepts_a_tag_input():
    template = TEMPLATE.replace("build: <+input>", "build: {type: tag, spec: {tag: <+input>}}")
    assert "tag: v2" in PipelineInputs(template, "", ["tag=v2", "target=qa"]).yaml


@pytest.mark.parametrize("role", ["agent", "guest"])
def test_only_the_user_can_approve_a_start(service, user, role):
    with pytest.raises(UserError, match="for the user alone"):
        user.run("pipeline start", "lint", yes=True, role=role)
    assert not service.calls
    assert not [name for name in TOOLS if "pipeline" in name]


@pytest.mark.parametrize("answer", [(503, {"message": "Try again"}), (200, {"data": {}}), (None, None)])
def test_a_start_with_an_unknown_outcome_is_not_retried(service, user, answer):
    service.start_answer = answer
    with pytest.raises(UserError, match="may have started all the same"):
        user.run("pipeline start", "lint", yes=True)
    assert len(service.starts) == 1


@pytest.mark.parametrize(
    ("pipeline", "arguments", "error_pattern"),
    [
        ("../other", {}, "not an identifier"),
        ("deploy", {}, "asks which branch"),
        ("deploy", {"branch": "fix"}, "needs a value for: target"),
        ("deploy", {"branch": "fix", "inputs": ["tagret=x"]}, "no open input tagret. It has: target, replicas"),
        ("deploy", {"branch": "fix", "inputs": ["target"]}, "NAME=VALUE"),
        ("deploy", {"branch": "fix", "inputs": ['target=<+secrets.getValue("db")>']}, "expression"),
        ("deploy", {"input_set": "weekly", "branch": "fix", "inputs": ["target=qa"]}, "weekly.*does not exist"),
        ("deploy", {"input_set": "flat_v1", "inputs": ["replicas=1"]}, "v1 YAML is sent unchanged"),
        ("deploy", {"input_set": "outdated"}, "does not fit the pipeline"),
        ("lint", {"branch": "fix"}, "does not ask which branch"),
    ],
)
def test_an_invalid_start_gives_a_specific_error(service, user, pipeline, arguments, error_pattern):
    with pytest.raises(UserError, match=error_pattern):
        user.run("pipeline start", pipeline, yes=True, **arguments)
    assert not service.starts


@pytest.mark.parametrize(
    ("key", "error_pattern"),
    [("", "not set up"), ("plain", "HARNESS_ACCOUNT_ID"), ("pat.acct1.old.key", "401.*Check HARNESS_API_KEY")],
)
def test_an_invalid_api_key_gives_a_specific_error(user, monkeypatch, key, error_pattern):
    monkeypatch.setenv("HARNESS_API_KEY", key)
    with pytest.raises(UserError, match=error_pattern):
        user.run("pipeline runs")
    with pytest.raises(UserError, match=error_pattern):
        list(CHECKS["pipelines"](Caller(user.project, user.directory)))
