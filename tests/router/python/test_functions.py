"""Figures and checks that call typed functions of tools.py."""

import json
import random
import shutil
import subprocess
import textwrap
from decimal import Decimal

import pytest

from analysts.documents import Page
from router import Cases, Router
from tests.model_server import COMMAND
from tests.router.packets import STATEMENT, STATEMENTS, STUBS, figures, packet, stub
from tests.teams import cast, write_team
from threads.errors import InputError

HEAD = """
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pydantic import BaseModel
from analysts import ToolError

class Stub(BaseModel):
    pay_date: date
    gross_pay: Decimal = Decimal(0)
"""
MONTHLY = """
def monthly(stubs: list[Stub]) -> Decimal:
    return max(stubs, key=lambda stub: stub.pay_date).gross_pay * 26 / 12

def is_enough(income: Decimal, least: int = 4000) -> bool:
    return income >= least
"""
RULES = """
figures:
  income: {formula: monthly(pay_stub), type: money}
checks:
  enough: is_enough(income), because Income must be enough.
"""
NO_GROSS = stub(27, "2,100.00").replace("Gross pay", "Something").replace("Ada Sample", "Bo Other")


def team(folder, code=MONTHLY, rules=RULES):
    lead = f"analysts: [ann, bob]\nrouting: all\n{textwrap.dedent(rules)}"
    folder = write_team(folder / "lenders", lead=lead, ann=STUBS, bob=STATEMENTS)
    (folder / "tools.py").write_text(HEAD + textwrap.dedent(code))
    return folder


def analyzed(folder, code=MONTHLY, rules=RULES, pages=()):
    return Router.load(team(folder, code, rules), model="none").analyze(packet(*pages), case="a")


def figure(result, name):
    return next(each for each in result.figures if each.name == name)


def check(result, name):
    return next(each for each in result.checks if each.name == name)


def elsewhere(*arguments):
    """In a process that has loaded no team."""
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)


def shown(case):
    return {
        f["name"]: f["value"]
        for f in json.loads(elsewhere("show", case, "--json").stdout)["figures"]
    }


def test_a_figure_and_a_check_call_functions(load, tmp_path):
    router = load(team(tmp_path), cast(lead=lambda request: '{"recommendation": "approve"}'))
    result = router.analyze(packet())
    assert figure(result, "income").display == "4,550.00"
    assert (check(result, "enough").status, check(result, "enough").inputs) == (
        "passed",
        {"income": "4,550.00"},
    )
    changed = router.cases.correct(
        result.case_id, {"pay_stub[2].gross_pay": "1,200"}, by="Kim", reason="Reissued."
    )
    assert (figure(changed, "income").display, check(changed, "enough").status) == (
        "2,600.00",
        "failed",
    )
    assert router.cases.get(result.case_id) == changed


def test_they_take_tables_people_and_each_record(tmp_path):
    code = """
        @dataclass
        class Line:
            amount: Decimal

        @dataclass
        class Statement:
            transactions: tuple[Line, ...]

        class Person(BaseModel):
            name: str
            pay_stub: list[Stub]

        def largest(statement: Statement) -> Decimal:
            return max(line.amount for line in statement.transactions)

        def summary(person: Person) -> str:
            return f"{person.name} has {len(person.pay_stub)}"

        def last(days: list[date]) -> date:
            return max(days)

        def is_small(line: Line) -> bool:
            return line.amount < 1000
    """
    rules = """
        figures:
          deposit: {formula: largest(this), each: bank_statement}
          stubs: {formula: summary(this), each: person}
          due: last(pay_stub.pay_date) + 4
        checks:
          small: {rule: is_small(this), each: bank_statement.transactions, reason: Explain it.}
    """
    result = analyzed(tmp_path, code, rules)
    assert figures(result) == {
        "deposit": "1500.00",
        "stubs": "Ada Sample has 2",
        "due": "2026-03-31",
    }
    assert check(result, "small").whose == "bank_statement[1].transactions[2]"


def blurred():
    text = stub(27, "2,100.00")
    return Page(number=2, text=text, unsure=((text.index("2,100"), len(text) - 1),))


@pytest.mark.parametrize(
    ("pages", "why"),
    [
        ((STATEMENT,), "no pay_stub was found"),
        ((stub(13, "2,000.00"), STATEMENT, NO_GROSS), "pay_stub[2].gross_pay was not found"),
        ((stub(13, "2,000.00"), blurred()), "pay_stub[2].gross_pay is unverified"),
        ((stub(13, "2,000.00"), Page(number=2, text="", unread="Torn.")), "page 2 went unread"),
    ],
)
def test_an_unknown_input_gives_an_unknown_result_and_never_a_default(tmp_path, pages, why):
    result = analyzed(tmp_path, pages=pages)
    assert figure(result, "income").value is None and why in figure(result, "income").why
    assert (check(result, "enough").status, result.recommendation) == ("unknown", "refer")


def test_no_stand_in_replaces_records_that_have_a_gap(tmp_path):
    rules = "figures: {income: 'first(monthly(pay_stub), 0)'}"
    result = analyzed(tmp_path, rules=rules, pages=(stub(13, "2,000.00"), STATEMENT, NO_GROSS))
    assert figures(result) == {"income": None}


def test_none_is_given_only_for_what_is_absent_and_the_figure_says_so(tmp_path):
    code = """
        class Loose(BaseModel):
            gross_pay: Decimal | None

        def total(stubs: list[Loose]) -> Decimal:
            return sum((stub.gross_pay or 0 for stub in stubs), Decimal(0))
    """
    rules = "figures: {pay: total(pay_stub), twice: 2 * pay}"
    result = analyzed(tmp_path, code, rules, (stub(13, "2,000.00"), STATEMENT, NO_GROSS))
    assert figure(result, "twice").value == "4000.00"
    (assumed,) = figure(result, "twice").assumptions
    assert assumed == "pay_stub[2].gross_pay was not found, so total is given None"
    router = Router.load(team(tmp_path, code, rules), model="none")
    assert figures(router.analyze(packet(stub(13, "2,000.00"), blurred())))["pay"] is None


@pytest.mark.parametrize(
    ("gives", "body", "why"),
    [
        ("bool", "return None", "gives no value"),
        ("bool", "return 'no'", "returned a str"),
        ("bool", "return 1", "returned a int"),
        ("bool", "raise ToolError('Two employers.')", "Two employers."),
        ("bool", "raise KeyError('a secret')", "raised KeyError at tools.py:"),
        ("bool", "raise SystemExit", "raised SystemExit"),
        ("Decimal", "return 0.1", "returned a float"),
        ("Decimal", "return True", "returned a bool"),
        ("Decimal", "return Decimal('NaN')", "returned a Decimal"),
        ("Decimal", "return Decimal('1e999')", "raised Overflow"),
        ("Decimal", "return n / 0", "raised DivisionByZero"),
    ],
)
def test_a_function_that_goes_wrong_passes_no_check(tmp_path, gives, body, why):
    rule = "odd(1)" if gives == "bool" else "odd(1) >= 0"
    code = f"def odd(n: Decimal) -> {gives}:\n    {body}"
    result = analyzed(tmp_path, code, f"checks:\n  fine: {rule}, because It must be.")
    assert check(result, "fine").status == "unknown" and why in check(result, "fine").why
    assert "secret" not in result.model_dump_json() and result.status == "needs_review"


@pytest.mark.parametrize(
    ("signature", "formula", "fault"),
    [
        ("f(x: float) -> Decimal", "f(1)", "`x` is a float"),
        ("f(x) -> Decimal", "f(1)", "`x` needs one of the types"),
        ("f(x: Decimal)", "f(1)", "must say that it returns"),
        ("f(x: Decimal) -> float", "f(1)", "must say that it returns"),
        ("f(x: 'Nothing') -> Decimal", "f(1)", "types is unknown"),
        ("f(*x: Decimal) -> Decimal", "f(1)", "plain `def`"),
        ("f(x: Decimal) -> Decimal", "f(1, 2)", r"Call f as f\(x\)"),
        ("f(x: Decimal) -> Decimal", "f(x=1)", "in order"),
        ("f(x: Decimal) -> Decimal", "g(1)", "no such function"),
        ("f(x: Decimal) -> Decimal", "Decimal(1)", "no such function"),
        ("f(x: date) -> Decimal", "f(1)", "`x` of f is a date in tools.py, but a number"),
        ("f(x: Stub) -> Decimal", "f(pay_stub)", "a record in tools.py, but a list of pay_stub"),
        ("f(x: list[Stub]) -> Decimal", "f(bank_statement)", "has no `pay_date`"),
        ("f(x: Decimal) -> str", "f(1) + 1", "cannot work on: text, number"),
    ],
)
def test_types_that_do_not_fit_are_refused_at_load(tmp_path, signature, formula, fault):
    folder = team(tmp_path, f"def {signature}: ...", f"figures:\n  x: '{formula}'")
    with pytest.raises(InputError, match=rf"lead\.md.*{fault}"):
        Router.load(folder, model="none")


def test_another_process_corrects_with_the_same_code(tmp_path):
    analyzed(tmp_path)
    change = ["--correct", "pay_stub[2].gross_pay=1200", "--by", "Kim", "--reason", "Reissued."]
    assert elsewhere("review", "a", *change).returncode == 0
    shutil.rmtree(tmp_path / "lenders")
    assert Decimal(shown("a")["income"]) == 2600


def test_a_change_of_the_code_changes_no_stored_case(tmp_path):
    before = analyzed(tmp_path)
    router = Router.load(team(tmp_path, MONTHLY.replace("26", "52")), model="none")
    assert figures(router.cases.get("a")) == shown("a") == figures(before)
    change = ["--correct", "pay_stub[2].gross_pay=1200", "--by", "Kim", "--reason", "Reissued."]
    refused = elsewhere("review", "a", *change)
    assert refused.returncode == 2 and "routedesk recheck" in refused.stderr
    assert router.cases.get("a") == before
    assert Decimal(figures(router.analyze(packet()))["income"]) == 9100


def test_a_recheck_applies_the_new_code_and_the_old_revision_keeps_its_own(tmp_path):
    before = analyzed(tmp_path, MONTHLY)
    Cases().sign_off("a", "approved", by="Kim")
    team(tmp_path, MONTHLY.replace("26", "12"))
    assert elsewhere("recheck", "a").returncode == 0
    after = Cases().get("a")
    assert (check(after, "enough").status, after.sign_off) == ("failed", None)
    assert "income" in [change.name for change in after.changes]
    assert figures(Cases().get("a", revision=before.revision)) == figures(before)


def test_a_file_beside_tools_py_counts_as_its_code(tmp_path):
    folder = team(tmp_path, "from .rates import PERIODS\n" + MONTHLY.replace("26", "PERIODS"))
    (folder / "rates.py").write_text("PERIODS = 24\n")
    Router.load(folder, model="none").analyze(packet(), case="a")
    (folder / "rates.py").write_bytes(b"PERIODS = 24\r\n")
    assert Cases().recheck("a").changes == []
    (folder / "rates.py").write_text("PERIODS = 120\n")
    assert Decimal(figures(Cases().recheck("a"))["income"]) == 21000


def test_a_function_agrees_with_the_formula_that_says_the_same(tmp_path):
    code = "def total(stubs: list[Stub]) -> Decimal:\n    return sum(s.gross_pay for s in stubs)"
    rules = "figures: {ours: total(pay_stub), theirs: sum(s.gross_pay for s in pay_stub)}"
    router, dice = Router.load(team(tmp_path, code, rules), model="none"), random.Random(16)
    outcomes = set()
    for _ in range(15):
        pages = [
            stub(day, f"{dice.uniform(1, 9999):,.2f}") for day in dice.sample(range(10, 27), 3)
        ]
        found = figures(router.analyze(packet(*pages, *[STATEMENT, NO_GROSS] * dice.randrange(2))))
        assert found["ours"] == found["theirs"]
        outcomes.add(found["ours"] is None)
    assert outcomes == {True, False}
