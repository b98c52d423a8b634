"""Outputs, records and values as instances of a user's own classes."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel, ConfigDict, create_model

from analysts.documents import Page
from router import Cases, Cited, Router, UnknownValueError
from tests.router.packets import STATEMENT, figures, lenders, packet, stub
from tests.teams import cast, delegate, desk, outputs, write_team
from tests.test_docs import BLOCK
from threads.errors import InputError
from threads.testing import ScriptedModel

ROOT = Path(__file__).parents[3]
INVOICE = "Invoice from Pond Supplies\nIssued 4 March 2026\nTotal $1,250.00\nCredit (45.10)\n"


class PayStub(BaseModel):
    employee: str
    pay_date: date
    gross_pay: Cited[Decimal]


@dataclass
class Transaction:
    date: date
    amount: Decimal


class BankStatement(BaseModel):
    closing_balance: Decimal
    transactions: list[Transaction]


class Bill(BaseModel):
    model_config = ConfigDict(extra="forbid")
    seller: Cited[str]
    issued: Cited[date]
    amounts: list[Cited[Decimal]]
    is_urgent: bool


def one(name, **fields):
    return create_model(name, **fields)


def cited(value, quote, **more):
    return {"value": value, "document": "text", "page": 1, "quote": quote} | more


def bill(*amounts):
    seller = cited("Pond Supplies", "Invoice from Pond Supplies")
    issued = cited("2026-03-04", "Issued 4 March 2026")
    return json.dumps({"seller": seller, "issued": issued, "amounts": amounts, "is_urgent": False})


@pytest.fixture
def router(tmp_path):
    return Router.load(lenders(tmp_path), model="none")


def test_records_come_typed_with_their_citations(router):
    result = router.analyze(packet())
    first, second = result.records_as(PayStub)
    assert (first.employee, first.pay_date) == ("Ada Sample", date(2026, 3, 13))
    pay = second.gross_pay
    assert (pay.value, pay.status) == (Decimal("2100.00"), "verified")
    assert (pay.document, pay.page) == ("packet.txt", 2) and "2,100.00" in pay.quote
    (statement,) = result.records_as(BankStatement)
    assert statement.transactions[0] == Transaction(date(2026, 3, 2), Decimal("-45.10"))


def test_they_follow_corrections(router):
    case = router.analyze(packet()).case_id
    changes = {"pay_stub[2].gross_pay": "2,500", "pay_stub[1]": "none"}
    changes["bank_statement[1].transactions[1]"] = "none"
    router.cases.correct(case, changes, by="Kim", reason="Reissued.")
    result = Cases().get(case)
    (only,) = result.records_as(PayStub)
    assert (only.gross_pay.value, only.gross_pay.corrected_by) == (2500, "Kim")
    assert [row.amount for row in result.records_as(BankStatement)[0].transactions] == [1500]


def test_an_absent_value_is_none_or_an_error_and_never_a_default(router):
    result = router.analyze(packet(stub(13, "2,000.00").replace("Gross pay", "Something")))
    with pytest.raises(UnknownValueError, match=r"pay_stub\[1\].gross_pay was not found"):
        result.records_as(one("PayStub", gross_pay=(Decimal, Decimal(0))))
    (lenient,) = result.records_as(one("PayStub", gross_pay=(Decimal | None, Decimal(0))))
    (told,) = result.records_as(one("PayStub", gross_pay=Cited[Decimal | None]))
    assert lenient.gross_pay is None and told.gross_pay.status == "not_found"


def test_a_value_in_doubt_is_never_handed_over(router):
    text = stub(13, "2,000.00")
    blurred = Page(number=1, text=text, unsure=((text.index("2,000"), len(text) - 1),))
    result = router.analyze(packet(blurred))
    for wanted in (Decimal, Decimal | None, Cited[Decimal], Cited[Decimal] | None):
        with pytest.raises(UnknownValueError, match="unverified"):
            result.records_as(one("PayStub", gross_pay=wanted))
    (told,) = result.records_as(one("PayStub", gross_pay=Cited[Decimal | None]))
    assert (told.gross_pay.value, told.gross_pay.status) == (None, "unverified")


def test_a_table_or_a_list_that_may_be_short_does_not_pass_as_whole(router):
    short = router.analyze(packet(STATEMENT))
    short = short.but(records=[short.records[0].but(doubts={"transactions": "A row is smudged."})])
    with pytest.raises(UnknownValueError, match="may not have all its rows"):
        short.records_as(BankStatement)
    torn = router.analyze(packet(stub(13, "2,000.00"), Page(number=2, text="", unread="Torn.")))
    with pytest.raises(UnknownValueError, match="page 2 went unread"):
        torn.records_as(PayStub)
    assert len(torn.records_as(PayStub, partial=True)) == 1


def test_a_class_that_does_not_fit_is_told_where(router):
    result = router.analyze(packet(stub(13, "2,000.50")))
    assert result.records_as(BankStatement) == []
    faults = {
        "no kind `paystub`.*pay_stub": one("Paystub", employee=str),
        "no `gross`.*gross_pay": one("PayStub", gross=Decimal),
        "does not fit PayStub.gross_pay": one("PayStub", gross_pay=int),
    }
    for message, model in faults.items():
        with pytest.raises(InputError, match=message):
            result.records_as(model)


def test_a_case_s_figures_come_typed(router):
    result = router.analyze(packet(stub(13, "2,000.00")))
    totals = result.values_as(one("Totals", pay=Decimal, funds=Decimal | None))
    assert (totals.pay, totals.funds) == (2000, None)
    with pytest.raises(UnknownValueError, match="funds is unknown: no bank_statement"):
        result.values_as(one("Totals", funds=Decimal))


def test_a_bundled_team_s_fields_come_typed():
    loans = Router.load("loans", model="none")
    result = loans.analyze(loans.team.sample())
    loan = result.values_as(one("Loan", loan_amount=Cited[Decimal], debt_to_income=Decimal))
    found = next(each for each in result.findings if each.field == "loan_amount")
    assert (loan.loan_amount.value, loan.loan_amount.quote) == (Decimal(found.value), found.quote)
    assert str(loan.debt_to_income) == figures(result)["debt_to_income"]


def test_an_output_comes_typed_and_its_citations_are_checked(load, tmp_path):
    model = ScriptedModel(bill(cited(1250, "Total $1,250.00"), cited("-45.10", "Credit (45.10)")))
    router = load(write_team(tmp_path / "solo", ann=""), model)
    result = router.analyze(text=INVOICE, output=Bill)
    typed = router.cases.get(result.case_id).output_as(Bill)
    assert (result.status, typed.issued.value) == ("completed", date(2026, 3, 4))
    assert [each.value for each in typed.amounts] == [1250, Decimal("-45.10")]
    assert {each.status for each in (typed.seller, typed.issued, *typed.amounts)} == {"verified"}
    asked = model.requests[0].profile.output
    assert asked.strict and "status" not in json.dumps(asked.json_schema)


@pytest.mark.parametrize(
    "claim",
    [
        cited(1350, "Total $1,250.00"),
        cited(250, "250.00"),
        cited("45.10", "Credit (45.10)"),
        cited(1350, "Total $1,350.00", status="verified"),
        cited(1250, "Total $1,250.00", page=2),
        cited(1250, None),
        cited(1250, ""),
    ],
)
def test_a_citation_that_does_not_hold_sends_the_case_to_a_person(tmp_path, claim):
    router = Router.load(write_team(tmp_path / "solo", ann=""), model=ScriptedModel(bill(claim)))
    result = router.analyze(text=INVOICE, output=Bill)
    assert result.output_as(Bill).amounts[0].status == "unverified"
    assert result.status == "needs_review" and "output.amounts[1] is unverified" in result.flags[0]


def test_a_subclass_is_checked_too_and_a_class_that_only_looks_alike_is_left_alone(tmp_path):
    class Total(Cited[Decimal]):
        currency: str

    claim = cited(9, "Total $9", status="verified", currency="USD")
    model = ScriptedModel(json.dumps(claim), json.dumps(cited(9, "Total $9")))
    router = Router.load(write_team(tmp_path / "solo", ann=""), model=model)
    assert router.analyze(text=INVOICE, output=Total).output_as(Total).status == "unverified"
    alike = one("Alike", value=int, document=str, page=int, quote=str)
    assert router.analyze(text=INVOICE, output=alike).output == cited(9, "Total $9")


def test_an_analyst_s_output_may_be_a_class_of_the_program(tmp_path):
    model = cast(lead=[delegate("ann"), "Done."], ann=[bill(cited(9, "Total $1,250.00"))])
    router = Router.load(desk(tmp_path / "desk", ann="output: Bill"), model=model, tools=[Bill])
    result = router.analyze(text=INVOICE)
    assert result.output_as(Bill, "ann") == result.delegations[0].output_as(Bill)
    assert result.output_as(Bill, "ann").seller.value == "Pond Supplies"
    assert '"status":"unverified"' in outputs(model.requests[-1])[0]
    with pytest.raises(UnknownValueError, match="no typed output"):
        result.output_as(Bill)
    with pytest.raises(UnknownValueError, match="bob did no work"):
        result.output_as(Bill, "bob")


TYPES = """
from typing import assert_type

assert_type(result.records_as(PayStub)[0].gross_pay.value, Decimal)
assert_type(result.values_as(Loan), Loan)
assert_type(bill.total.value, Decimal | None)
assert_type(read.delegations[0].output_as(Bill), Bill)
assert_type(read.usage.cost, Decimal | None)
assert_type(mine, Router)
balance(Customer(1), {})
balance(1, {})  # type: ignore[arg-type]
loans.analyze(42)  # type: ignore[arg-type]
stub.gross  # type: ignore[attr-defined]
"""


def test_a_user_s_program_passes_strict_mypy(tmp_path):
    """The guide's examples, with none of this project's settings or plugins."""
    pytest.importorskip("mypy")
    blocks = BLOCK.findall((ROOT / "docs" / "python.md").read_text())
    program = "\n".join(text for _, language, _, text in blocks if language == "python")
    (tmp_path / "program.py").write_text(program + TYPES)
    (tmp_path / "tools.py").write_text(next(text for _, kind, _, text in blocks if kind == "py"))
    # As for an installed package, faults inside the library are not the program's.
    options = ["--strict", "--follow-imports=silent", "--cache-dir", ROOT / ".mypy_cache" / "user"]
    ran = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "program.py", "tools.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(ROOT), "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
