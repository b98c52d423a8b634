"""The claims team with no model, on its samples, on public files and on claims of text."""

import pytest

from router import Router
from tests.router.teams.test_loans import shown, unmet
from tests.shared_data import shared

POLICY = """\
Policy declarations
Named insured: Ada Sample
Policy number: AU-1001
Policy period: 01/01/2026 to 12/31/2026
{more}
Coverage           Limit     Deductible
Collision        $20,000         $1,000
Comprehensive       $900           $100
"""
FORM = "Claim form\nClaimant: Ada Sample\nDate of loss: 03/14/2026\nType of loss: {kind}\n"


def invoice(number, *rows, total=None):
    lines = [f"{day}   {what:20}{amount:>10,.2f}" for day, what, amount in rows]
    total = total or sum(row[2] for row in rows)
    return (
        f"Invoice\nInvoice number: {number}\nInvoice date: 03/20/2026\n\n"
        f"Date         {'Description':20}{'Amount':>10}\n"
        + "\n".join([*lines, f"{'Total':33}{total:>10,.2f}"])
    )


BUMPER, PAINT = ("03/16/2026", "Bumper", 1500), ("03/17/2026", "Paint", 600)
SERVICES = """\
Health insurance claim form
Patient's name: Ada Sample

Dates of service   CPT      Charges
03/16/2026         99204    1,500.00
Total charge: 1,500.00
"""


@pytest.fixture
def claims(tmp_path):
    return Router.load("claims", model="none", database=tmp_path / "db")


@pytest.fixture
def analyze(claims, tmp_path):
    def run(*bills, kind="Collision", more="Coinsurance: 20%\n"):
        texts = [POLICY.format(more=more), FORM.format(kind=kind), *bills]
        paths = [tmp_path / f"{n}.txt" for n in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return claims.analyze(paths)

    return run


def test_the_first_sample_keeps_its_released_names_and_fails_only_on_its_planted_total(claims):
    result = claims.analyze(claims.team.sample())
    assert [check.name for check in unmet(result)] == ["total_adds_up", "charges_add_up"]
    assert shown(result).items() >= {
        "insured_name": "Juniper Q. Placeholder", "policy_number": "IM-40417",
        "coinsurance": "20%", "cover_limit": "25,000.00", "loss_date": "2026-03-14",
        "cause": "Sprained left ankle", "other_insurance": "no", "days_to_report": "6",
        "charge_lines[2]": "385.00", "charges_total": "1,135.00", "amount_payable": "628.00",
    }.items()  # fmt: skip
    lapsed = claims.cases.correct(result.case_id, {"cover_end": "2026-03-01"}, by="R", reason="R.")
    assert shown(lapsed)["amount_payable"] == "0.00"


def test_the_water_damage_sample_counts_its_duplicate_once_and_leaves_out_earlier_work(claims):
    result = claims.analyze(claims.team.sample("water_damage"))
    assert shown(result)["amount_payable"] == "8,132.40"
    assert [check.name for check in unmet(result)] == ["claim_is_billed", "invoice_within_cover"]
    assert any("counts once" in flag for flag in result.flags)


@pytest.mark.parametrize(
    ("kind", "payable"), [("Collision", "880.00"), ("Theft", "900.00"), ("Other", "unknown")]
)
def test_several_invoices_make_one_claim_under_the_cover_for_its_kind(analyze, kind, payable):
    result = analyze(invoice("A-1", BUMPER), invoice("A-2", PAINT), kind=kind)
    assert (shown(result)["billed"], shown(result)["amount_payable"]) == ("2,100.00", payable)


def test_a_coinsurance_that_was_not_found_leaves_the_payment_unknown(analyze, claims):
    result = analyze(invoice("A-1", BUMPER), more="")
    assert shown(result)["amount_payable"] == "unknown"
    result = claims.cases.correct(result.case_id, {"coinsurance": "0"}, by="R", reason="None.")
    assert shown(result)["amount_payable"] == "500.00"


@pytest.mark.parametrize(
    ("bills", "check"),
    [
        ([invoice("A-1", BUMPER), invoice("A-1", PAINT)], "no_duplicate_invoice"),
        ([invoice("A-1", BUMPER, PAINT, PAINT)], "no_duplicate_line"),
        ([invoice("A-1", BUMPER, PAINT), invoice("A-2", PAINT)], "no_duplicate_line"),
        ([invoice("A-1", BUMPER, ("12/20/2025", "Tyres", 80))], "line_within_cover"),
        ([invoice("A-1", BUMPER, PAINT, total=2200)], "total_adds_up"),
        (
            [invoice("A-1", BUMPER).replace("\n\n", "\nBill to: Bo Other\n\n")],
            "bill_is_the_claimants",
        ),
        ([f"Credit note\n{invoice('C-1', BUMPER)}"], "bill_is_no_credit_note"),
        ([invoice("A-1", BUMPER) + "\nSales tax: 90.00"], "total_has_the_extras"),
        ([invoice("A-1", BUMPER), SERVICES], "service_is_not_invoiced_too"),
    ],
)
def test_a_fault_in_the_bills_is_flagged(analyze, bills, check):
    assert {each.status for each in unmet(analyze(*bills), check)} == {"failed"}
    assert unmet(analyze(invoice("A-1", BUMPER, PAINT)), check) == []


def test_a_bill_that_comes_with_its_claim_form_is_not_paid_twice(analyze):
    assert shown(analyze(invoice("A-1", BUMPER), SERVICES))["amount_payable"] == "unknown"
    assert shown(analyze(invoice("A-1", PAINT), SERVICES))["amount_payable"] == "880.00"


@pytest.mark.parametrize(("more", "statuses"), [("80%", ["failed"]), ("50%", []), ("", [])])
def test_a_coinsurance_of_over_half_is_questioned(analyze, more, statuses):
    result = analyze(invoice("A-1", BUMPER), more=more and f"Coinsurance: {more}\n")
    assert [c.status for c in unmet(result, "coinsurance_is_the_insureds_share")] == statuses


def test_a_policy_with_exclusions_is_not_approved_until_a_person_has_weighed_them(analyze):
    result = analyze(invoice("A-1", BUMPER), more="Coinsurance: 20%\nExclusions: wear and tear\n")
    assert [check.status for check in unmet(result, "nothing_excluded_is_billed")] == ["unknown"]
    assert result.recommendation == "refer"


def test_a_public_claim_form_gives_its_figures(claims):
    got = shown(claims.analyze(shared("data/documents/cms1500_text.pdf")))
    assert got.items() >= {
        "cause": "F431", "other_insurance": "no", "claimant_name": "Smith, John",
        "charges_add_up": "passed", "has_policy": "failed",
    }.items()  # fmt: skip


def test_a_scan_with_a_faint_point_and_that_does_not_add_up_is_not_billed(claims):
    result = claims.analyze(shared("data/documents/cms1500_scan.png"))
    (record,) = result.records
    lines = [(row["amount"].value, row["amount"].status) for row in record.tables["lines"]]
    assert lines == [("170.00", "unverified"), ("140.00", "verified"), ("93.00", "verified")]
    assert (shown(result)["charges_total"], shown(result)["billed"]) == ("405.00", "unknown")


@pytest.mark.parametrize(
    ("credit", "warned"), [("Adj - provider", True), ("Fleet discount", False)]
)
def test_a_credit_that_may_be_a_payment_is_pointed_out(analyze, credit, warned):
    result = analyze(invoice("A-1", BUMPER, ("03/18/2026", credit, -100)))
    assert ("credit_lowers_the_price" in {check.name for check in unmet(result)}) == warned
    assert shown(result)["billed"] == "1,400.00"


def test_with_no_total_a_discount_that_the_lines_may_allow_for_leaves_the_bill_unknown(analyze):
    lines = invoice("A-1", BUMPER, PAINT).rpartition("\n")[0]
    assert shown(analyze(lines))["billed"] == "2,100.00"
    assert shown(analyze(f"{lines}\n\nDiscount: 50.00"))["billed"] == "unknown"
