"""Loans and claims that release 9863f43 stored open whole, and can be worked on."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from router import Cases, Router
from tests.teams import write_team

HERE = Path(__file__).parent
RESULTS = json.loads(gzip.decompress((HERE / "results.json.gz").read_bytes()))


@pytest.fixture
def old(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(gzip.decompress((HERE / "database.sql.gz").read_bytes()).decode())
    return tmp_path / "old.db"


def without_additions(now, then):
    """`now`, less any keys that `then` did not have."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


def figures(result):
    return {figure.name: figure.display for figure in result.figures}


def test_every_case_is_listed_as_it_stood(old):
    stood = {"finished": "completed", "waiting": "needs_review", "interrupted": "interrupted"}
    assert {case.key: case.status for case in Cases(old).list()} == {
        f"{team}-{name}": status for team in ("loans", "claims") for name, status in stood.items()
    }


@pytest.mark.parametrize("case", RESULTS)
def test_a_case_has_the_result_that_the_release_gave(old, case):
    cases = Cases(old)
    result = cases.get(case).model_dump(mode="json")
    assert without_additions(result, RESULTS[case]) == RESULTS[case]
    assert all(document.data and document.text for document in cases.documents(case))
    assert "Read under the release." in cases.export(case, "html")


@pytest.mark.parametrize(
    ("case", "correction", "check"),
    [
        ("loans-waiting", {"income_total": "7,450"}, "income_adds_up"),
        ("claims-waiting", {"charges_total": "1,035"}, "charges_add_up"),
    ],
)
def test_a_waiting_case_can_be_corrected_and_signed_off(old, case, correction, check):
    cases = Cases(old)
    results = [cases.get(case), cases.correct(case, correction, by="Reviewer", reason="Reissued.")]
    statuses = [c.status for result in results for c in result.checks if c.name == check]
    assert statuses == ["failed", "passed"]
    assert cases.sign_off(case, "approved", by="Reviewer").status == "completed"


@pytest.mark.parametrize(
    ("team", "figure", "value"),
    [("loans", "debt_to_income", "33.38%"), ("claims", "amount_payable", "628.00")],
)
def test_an_interrupted_case_finishes_with_its_analysts_work_kept(
    old, model_server, team, figure, value
):
    case = f"{team}-interrupted"
    result = Router.for_case(case, database=old, model="chat:test").resume(case)
    assert (result.status, result.answer) == ("needs_review", model_server.answer)
    assert [each.answer for each in result.delegations] == ["Read under the release."] * 3
    assert figures(result)[figure] == value


@pytest.mark.parametrize(
    ("team", "figure", "value"),
    [("loans", "debt_to_income", "33.38%"), ("claims", "amount_payable", "628.00")],
)
def test_a_case_takes_the_present_policy_and_keeps_its_old_revision(old, team, figure, value):
    cases, case = Cases(old), f"{team}-finished"
    before = cases.get(case)
    result = cases.recheck(case, by="Reviewer")
    assert result.records and figures(result)[figure] == value
    corrected = [{f.field: f.value for f in r.findings if f.correction} for r in (before, result)]
    assert corrected[0] == corrected[1]
    assert cases.get(case, revision=before.revision) == before


def test_a_case_takes_a_late_document(old, model_server):
    router = Router.for_case("loans-waiting", database=old, model="chat:test")
    late = "Appraisal report\nDate of appraisal: 2026-03-01\nAppraised value: $300,000.00\n"
    result = router.add("loans-waiting", text=late, replaces="appraisal.txt")
    assert (result.status, figures(result)["debt_to_income"]) == ("needs_review", "33.38%")
    assert figures(result)["property_value"] == "300,000.00"


def test_a_signed_case_takes_a_question_a_reopening_and_a_waiver(old, model_server):
    router = Router.for_case("loans-finished", database=old, model="chat:test")
    before = router.cases.get("loans-finished")
    assert router.chat("loans-finished", "Why?").answer == model_server.answer
    after = router.cases.get("loans-finished")
    assert (after.sign_off, after.answer, after.revision) == (
        before.sign_off,
        before.answer,
        before.revision,
    )
    assert router.cases.reopen("loans-finished", by="A", reason="A tip.").status == "needs_review"
    assert (
        router.cases.waive("loans-waiting", "income_adds_up", by="A", reason="Known.").grounds == []
    )


def test_an_interrupted_case_can_be_cancelled(old):
    assert Cases(old).cancel("claims-interrupted").status == "cancelled"


def test_a_policy_that_has_not_changed_is_known_for_the_same(old, tmp_path):
    """The team is written from what the release stored of it."""
    cases = Cases(old)
    (rules,) = cases.file("claims-finished").rules
    keys = rules.declarations.model_dump(mode="json", exclude_defaults=True, by_alias=True)
    team = write_team(tmp_path / "claims", adjuster=yaml.safe_dump(keys | {"review": rules.review}))
    before = cases.get("claims-finished")
    assert cases.recheck("claims-finished", team) == before
