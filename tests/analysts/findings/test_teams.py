"""The bundled teams on real files, with an analyst that cites the lines that it is offered."""

import json
import re

import pytest

from analysts.documents import read_paths
from analysts.findings import Correction, assess, contradictions, extract
from personas.findings import Declarations
from personas.references import reference_faults
from tests.analysts.findings.citing import TEAMS, declarations, front_matters
from tests.shared_data import shared


def citing(values):
    """Cites each value with a quote from the schema that has it."""

    def entry(value, items):
        for option in items.get("anyOf", [items]):
            choices = {key: part.get("enum") for key, part in option["properties"].items()}
            for quote in reversed(choices["quote"]):
                if re.search(rf"(?<![\w.,/]){re.escape(value)}(?![\d.,/]\d|\d)", quote):
                    where = {key: choices[key][0] for key in ("document", "page")}
                    return {"quote": quote, "value": value, **where}
        raise AssertionError(f"{value} is not on offer")

    async def ask(prompt, schema):
        return json.dumps(
            {
                name: [entry(value, field["items"]) for value in values.get(name, [])]
                for name, field in schema["properties"].items()
            }
        )

    return ask


async def findings_of(team, paths, **values):
    documents = read_paths(paths)
    ask = citing({name: value.split(";") for name, value in values.items()})
    findings = []
    for matter in front_matters(team):
        findings += await extract(Declarations(**matter).fields, documents, ask)
    assert {each.field for each in findings if each.status != "not_found"} == set(values)
    assert [each for each in findings if each.status == "unverified"] == []
    return findings


async def results(team, *names, **values):
    """Each figure as displayed, and each check's status."""
    findings = await findings_of(team, [shared(f"data/documents/{n}") for n in names], **values)
    return summary(assess(declarations(team), findings))


def summary(assessment):
    shown = {each.name: each.display for each in (*assessment.findings, *assessment.figures)}
    return shown | {check.name: check.status for check in assessment.checks}


@pytest.mark.parametrize("team", ["loans", "claims"])
def test_a_teams_declarations_fit_together(team):
    assert list(reference_faults(declarations(team))) == []


async def test_the_loan_estimate_gives_its_id_and_loan_to_value():
    got = await results(
        "loans",
        "cfpb_loan_estimate_arm.pdf",
        loan_id="123456789",
        loan_amount="211,000",
        sale_price="240,000",
        interest_rate="4%",
        loan_term="30",
        printed_payment="703.33",
        cash_to_close="27,791",
    )
    assert (got["loan_id"], got["loan_to_value"]) == ("123456789", "87.92%")
    assert (got["cash_to_close"], got["payment_matches_terms"]) == ("27,791.00", "passed")
    assert got["has_appraisal"] == "failed"


async def test_the_scanned_loan_estimate_gives_its_payment():
    got = await results(
        "loans",
        "cfpb_loan_estimate_H24B_p1.png",
        loan_amount="162,000",
        interest_rate="3.875%",
        loan_term="30",
        printed_payment="761.78",
    )
    assert (got["monthly_payment"], got["payment_matches_terms"]) == ("761.78", "passed")


async def test_the_1003s_income_does_not_make_its_printed_total():
    got = await results(
        "loans",
        "urla_1003_2021_flattened.pdf",
        borrower_name="John Doe",
        income_lines="5600;1000;2000",
        income_total="0.00",
    )
    assert (got["stated_income"], got["income_total"]) == ("8,600.00", "0.00")
    assert got["income_adds_up"] == "failed"


async def test_the_1008s_ratios_are_recomputed():
    got = await results(
        "loans",
        "form_1008_underwriting.png",
        income_total="12,956.70",
        housing_payment="4,148.96",
        other_debts="2,000.00",
    )
    assert (got["housing_ratio"], got["debt_to_income"]) == ("32.02%", "47.46%")
    assert got["debt_to_income_limit"] == "failed"


async def test_the_bank_statement_does_not_reconcile():
    got = await results(
        "loans",
        "bank_statement.pdf",
        opening_balance="8000.00",
        credit_lines="3000;5.5;33",
        debit_lines="445;300;65.75;245.45;312.85;125;45.5;4",
        credits_total="3005.50",
        debits_total="-1539.55",
    )
    assert (got["credits"], got["debits"]) == ("3,038.50", "1,543.55")
    assert got["credits_add_up"] == got["debits_add_up"] == "failed"


async def test_a_debit_cannot_be_cited_as_a_credit():
    with pytest.raises(AssertionError, match=r"245\.45 is not on offer"):
        await results("loans", "bank_statement.pdf", credit_lines="245.45")


async def test_the_typed_cms_1500_adds_up():
    got = await results(
        "claims",
        "cms1500_text.pdf",
        claimant_name="Smith, John",
        insured_name="Smith, John",
        cause="F431",
        other_insurance="NO",
        charge_lines="100.00",
        charges_total="100.00",
    )
    assert (got["cause"], got["other_insurance"]) == ("F431", "no")
    assert (got["charges_add_up"], got["has_policy"]) == ("passed", "failed")


async def test_the_scanned_cms_1500s_lines_make_403_against_405():
    got = await results(
        "claims", "cms1500_scan.png", charge_lines="170.00;140 00;93", charges_total="405.00"
    )
    assert (got["billed"], got["charges_total"]) == ("403.00", "405.00")
    assert got["charges_add_up"] == "failed"


def unmet(assessment):
    return [check.name for check in assessment.checks if check.status != "passed"]


async def test_the_loan_sample_fails_only_on_its_planted_total():
    findings = await findings_of(
        "loans",
        [TEAMS / "loans/samples/overstated_income"],
        borrower_name="Marlow Specimen;Marlow T. Specimen",
        income_lines="6,500.00;550.00;400.00",
        income_total="8,450.00",
        documented_income="7,450.00",
        housing_payment="1,966.96",
        other_debts="520.00",
        loan_amount="240,000.00",
        interest_rate="6.5%",
        loan_term="30",
        printed_payment="1,516.96",
        sale_price="300,000.00",
        appraised_value="305,000",
        cash_to_close="66,400.00",
        account_holder="Specimen, Marlow",
        opening_balance="68,200.00",
        credit_lines="340.00;5,810.00",
        debit_lines="1,700.00;520.00",
        credits_total="6,150.00",
        debits_total="2,220.00",
    )
    assessment = assess(declarations("loans"), findings)
    assert unmet(assessment) == ["income_adds_up"]
    assert summary(assessment)["debt_to_income"] == "33.38%"
    assert "income_adds_up" in contradictions("approve", assessment)[0]


async def test_the_claim_sample_fails_only_on_its_planted_total():
    findings = await findings_of(
        "claims",
        [TEAMS / "claims/samples/inflated_total"],
        insured_name="Juniper Q. Placeholder",
        cover_start="January 1, 2026",
        cover_end="December 31, 2026",
        deductible="250.00",
        coinsurance="20%",
        cover_limit="25,000.00",
        claimant_name="Placeholder, Juniper;Juniper Placeholder",
        loss_date="03/14/2026",
        reported_date="03/20/2026",
        other_insurance="No",
        charge_lines="420.00;385.00;230.00",
        charges_total="1,135.00",
    )
    assessment = assess(declarations("claims"), findings)
    assert unmet(assessment) == ["charges_add_up"]
    assert summary(assessment)["amount_payable"] == "628.00"
    lapsed = Correction(field="cover_end", value="2026-03-01", by="Reviewer")
    assert summary(assess(declarations("claims"), findings, [lapsed]))["amount_payable"] == "0.00"
