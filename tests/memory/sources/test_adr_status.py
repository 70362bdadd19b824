"""Statuses and headings of architecture decision records."""

import pytest

from afterword.errors import UserError

PATH = "docs/adr/0001-queue.md"


def build_record(status="Accepted", heading="Decision"):
    return f"# Queue\n\n## Status\n\n{status}\n\n## Context\n\nJobs wait.\n\n## {heading}\n\nJobs use RabbitMQ.\n"


def show_record(user, path=PATH):
    try:
        return user.run("memory show", f"adr:{path}").text
    except UserError as error:
        return str(error)


ACTIVE_STATUSES = [
    "Accepted\n\n<!-- Proposed, Deprecated,\nSuperseded by ADR-N -->",
    "- [ ] Proposed\n- [x] Accepted\n- [ ] Rejected",
    "☐ Rejected ☑ Accepted",
    "Accepted\n\n- Superseded by: N/A",
    "Accepted\n\n**Superseded by:** —\n**Deprecated:**",
    "Proposed | **Accepted** | Deprecated | Superseded by ADR-N",
    "[Proposed | Accepted | Deprecated | Superseded]",
    "Accepted. Rejected alternatives are listed below.",
    "Accepted, deprecated endpoints stay until June",
    "Accepted\n\nSuperseded ADR-3",
    "Accepted. ADR-3 is superseded by this record.",
    "Accepted; may be superseded by the new broker",
    "Superseded in part by ADR-9",
    "Rejected, later accepted",
    "Rejected → Accepted",
    "Rejected: 2023-01-10\nAccepted: 2024-03-01",
]
INACTIVE_STATUSES = [
    "Not accepted",
    "This decision has been deprecated.",
    "Accepted, later withdrawn (see ADR 20)",
    "Accepted (now obsolete)",
    "Accepted but reverted in May",
    "Accepted\n\nSuperseded by [ADR-9](9.md)",
    "Superseded by ADR-9 (accepted 2024-03-01)",
    "Superseded by ADR-9 which drops the broker",
    "Proposed -> Accepted -> Deprecated",
    "- [ ] Accepted\n- [x] Rejected",
    "Proposed | Accepted | **Deprecated**",
    "❌ **REJECTED** because of cost",
    "No longer relevant",
    "![status](https://img.shields.io/badge/status-rejected-red)",
    "- 2024-03-01: Proposed\n- 2024-03-01: Declined",
    "Accepted on 2023-01-10\nDeprecated on 2024-03-01",
    "已接受，后被 ADR-9 取代",
]


def test_statuses(user, repo):
    paths = {status: f"adr/{index}-queue.md" for index, status in enumerate(ACTIVE_STATUSES + INACTIVE_STATUSES)}
    for status, path in paths.items():
        repo.write(path, build_record(status))
    assert [status for status, path in paths.items() if "RabbitMQ" in show_record(user, path)] == ACTIVE_STATUSES


@pytest.mark.parametrize(("successor", "expected"), [("N/A", True), ("", True), ("[ADR-9](9.md)", False)])
def test_a_successor_field_overrides_the_status(user, repo, successor, expected):
    table = f"| | |\n|-|-|\n| Status | Approved |\n| Superseded by | {successor} |"
    repo.write(path := "adr/OPS-ADR-0001-queue.md", f"# Queue\n\n{table}\n\n## Decision\n\nJobs use RabbitMQ.\n")
    assert ("RabbitMQ" in show_record(user, path)) == expected


@pytest.mark.parametrize("heading", ["Decisions", "Decision and rationale", "✅ Decision", "The decision", "Solution"])
def test_decision_headings(user, repo, heading):
    repo.write(PATH, build_record(heading=f"Decision drivers\n\nCost.\n\n## {heading}"))
    assert "RabbitMQ" in (output := show_record(user)) and "Cost" not in output


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (build_record().encode("utf-16"), "UTF-16"),
        (build_record(heading="Notes"), "no section named Decision"),
        (build_record("Rejected"), "not in force: Rejected"),
    ],
)
def test_an_omitted_record_is_explained(user, repo, content, reason):
    repo.write(PATH, content)
    assert reason in show_record(user)
