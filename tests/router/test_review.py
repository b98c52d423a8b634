"""Findings through a whole case: lies are caught, and a person decides."""

import json

import pytest

from router import Cases, Router
from tests.router.test_cli import run
from tests.teams import cast, delegate, seen, write_team
from threads import ConflictError, InputError

INVOICE = "Invoice 77 for SSN 123-45-6789\nParts 170.00\nLabour 233.00\nTotal 405.00"
AUDITOR = """
fields:
  parts: money
  labour: money
  total: money
figures:
  billed: {formula: parts + labour, type: money}
checks:
  adds_up: billed == total, because The total must equal its lines.
"""
TRUTH = {
    "parts": ("Parts 170.00", "170.00"),
    "labour": ("Labour 233.00", "233.00"),
    "total": ("Total 405.00", "405.00"),
}


def auditor(recommends="decline", **lies):
    return cast(auditor=audits(recommends, **lies))


def audits(recommends="decline", **lies):
    def answer(request):
        asked = request.profile.output and request.profile.output.json_schema["properties"]
        if not asked:
            return seen(request)
        if "recommendation" in asked:
            return json.dumps({"recommendation": recommends})
        cited = {name: (TRUTH | lies)[name] for name in asked}
        return json.dumps(
            {
                n: [{"document": "text", "page": 1, "quote": q, "value": v}]
                for n, (q, v) in cited.items()
            }
        )

    return answer


@pytest.fixture
def audit(load, tmp_path):
    def audit(model, review="on_flags", text=INVOICE, **options):
        team = write_team(tmp_path / "t", auditor=f"{AUDITOR}review: {review}")
        router = load(team, model, **options)
        return router.cases, router.analyze(text=text)

    return audit


def test_code_does_the_sums_and_a_decline_lists_its_checks(audit):
    _, result = audit(auditor())
    assert (result.status, result.recommendation) == ("needs_review", "decline")
    assert (result.figures[0].value, result.checks[0].status) == ("403.00", "failed")
    assert "The total must equal its lines." in result.grounds[0]
    assert "403.00" in result.answer


@pytest.mark.parametrize("lie", [("Labour 235.00", "235.00"), ("Labour 233.00", "235.00")])
def test_a_lie_that_would_balance_the_books_stays_out_of_the_sums(audit, lie):
    _, result = audit(auditor("approve", labour=lie), review="never")
    assert [f.status for f in result.findings] == ["verified", "unverified", "verified"]
    assert (result.figures[0].value, result.checks[0].status) == (None, "unknown")
    assert result.status == "needs_review"


@pytest.mark.parametrize(
    ("review", "recommends", "status"),
    [
        ("never", "decline", "completed"),
        ("never", "approve", "needs_review"),
        ("never", "pay!", "needs_review"),
    ],
)
def test_an_approval_against_a_failed_check_always_goes_to_review(
    audit, review, recommends, status
):
    assert audit(auditor(recommends), review)[1].status == status


@pytest.mark.parametrize(
    ("review", "status"), [("on_flags", "completed"), ("always", "needs_review")]
)
def test_a_clean_case_waits_only_if_the_team_says_so(audit, review, status):
    model = auditor("approve", total=("Total 403.00", "403.00"))
    assert audit(model, review, INVOICE.replace("405", "403"))[1].status == status


def test_a_correction_recomputes_keeps_the_original_and_needs_a_sign_off(audit):
    cases, result = audit(auditor("approve"))
    signed = cases.sign_off(result.case_id, "rejected", by="A", reason="Wrong total.")
    assert (signed.status, signed.sign_off.by) == ("completed", "A")
    fixed = cases.correct(result.case_id, {"total": "403"}, by="B", reason="Reissued.")
    assert (fixed.status, fixed.sign_off, fixed.checks[0].status) == (
        "needs_review",
        None,
        "passed",
    )
    assert [each.value for each in fixed.findings[2].originals] == ["405.00"]
    assert cases.sign_off(result.case_id, "approved", by="B").status == "completed"


def test_the_second_of_two_reviewers_is_told(audit):
    cases, result = audit(auditor())
    cases.correct(result.case_id, {"total": "403"}, by="A", reason="r", revision=result.revision)
    with pytest.raises(ConflictError, match="A changed this case"):
        cases.sign_off(result.case_id, "rejected", by="B", reason="r", revision=result.revision)
    assert cases.get(result.case_id).sign_off is None


@pytest.mark.parametrize("values", [{"totl": "1"}, {"parts": "1", "total": "much"}])
def test_a_bad_correction_changes_nothing(audit, values):
    cases, result = audit(auditor())
    with pytest.raises(InputError, match="total"):
        cases.correct(result.case_id, values, by="A", reason="r")
    assert cases.get(result.case_id) == result


def test_masking_keeps_numbers_from_the_model_and_findings_still_verify(audit):
    model = auditor()
    _, result = audit(model, mask=True)
    assert not any("123-45" in repr(request) for request in model.requests)
    assert result.figures[0].value == "403.00"


def test_a_case_is_reviewed_from_the_command_line_after_its_team_is_gone(tmp_path):
    team = write_team(tmp_path / "t", auditor=AUDITOR)
    Router.load(team, model=auditor()).analyze(text=INVOICE, case="k")
    (team / "auditor.md").unlink()
    assert "adds_up" in run("review", "k").stdout
    run("review", "k", "--reject", code=2)
    run(
        "review",
        "k",
        "--correct",
        "total=403.00",
        "--approve",
        "--by",
        "A",
        "--reason",
        "Reissued.",
    )
    result = Cases().get("k")
    assert (result.sign_off.decision, result.sign_off.by, result.checks[0].status) == (
        "approved",
        "A",
        "passed",
    )


@pytest.mark.parametrize("is_signed", [True, False])
def test_a_follow_up_reads_what_nobody_has_read_only_until_the_case_is_signed(tmp_path, is_signed):
    team = write_team(
        tmp_path / "t", lead="analysts: [ann, auditor]\nreview: always", ann="", auditor=AUDITOR
    )
    refer = '{"recommendation": "refer"}'
    lead = [delegate("ann"), "Fine.", refer, delegate("auditor"), "Not fine.", refer]
    router = Router.load(team, model=cast(lead=lead, ann=["Fine."], auditor=audits()))
    before = router.analyze(text=INVOICE)
    if is_signed:
        before = router.cases.sign_off(before.case_id, "approved", by="A")
    later = router.chat(before.case_id, "Audit it.")
    assert (later.answer, later.sign_off) == ("Not fine.", before.sign_off)
    assert (later.findings == before.findings, later.revision == before.revision) == (
        is_signed,
    ) * 2
