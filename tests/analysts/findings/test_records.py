import pytest

from analysts.findings import Assessment, Place, Record, assess, describe
from tests.analysts.findings.lending import ROWS, figures, record, statement, stub, team


def figure(formula, *records):
    return assess(team(figures={"x": formula}), [], records=records).figures[-1]


def checks(records, **spec):
    declared = team(checks={"c": {"reason": "It must be so.", **spec}})
    return [check for check in assess(declared, [], records=records).checks if check.name == "c"]


def test_records_are_numbered_by_kind_and_survive_json():
    other = Record(kind="other", key="o", places=[Place(document="a.pdf", page=n) for n in (3, 4)])
    assessment = assess(team(), [], records=[stub(1), other, statement(), stub(9)])
    names = [each.name for each in assessment.records]
    assert names == ["pay_stub[1]", "other[1]", "statement[1]", "pay_stub[2]"]
    assert assessment.flags == (
        "No values were read from what is of no known kind: a.pdf, pages 3-4.",
    )
    assert Assessment.model_validate_json(assessment.model_dump_json()) == assessment


FUNDS = 'sum(s.closing for s in latest(statement, by="account"))'


@pytest.mark.parametrize(
    ("second", "funds"),
    [
        ({"end": "2026-04-30"}, "5.00"),
        ({"end": "2026-04-30", "account": "000-98761234"}, "5.00"),
        ({"end": "2026-02-28"}, "19200.00"),
        ({"account": "****9999"}, "19205.00"),
        ({"account": "?****9999"}, None),
        ({"end": "?2026-04-30"}, None),
        ({"end": None}, None),
        ({}, None),
    ],
)
def test_each_account_counts_once_by_its_latest_statement(second, funds):
    assert figure(FUNDS, statement(), statement(8, closing="5.00", **second)).value == funds


@pytest.mark.parametrize(
    ("records", "total"),
    [
        ([], "7"),
        ([statement(transactions=None)], "7"),
        ([statement(transactions=[])], "0"),
        ([statement(doubts={"transactions": "A page is missing."})], None),
        ([statement(), statement(8, transactions=None)], None),
    ],
)
def test_a_stand_in_never_replaces_rows_that_are_there_or_in_doubt(records, total):
    assert figure("first(sum(statement.transactions.amount), 7)", *records).value == total


def test_a_statement_that_does_not_add_up_fails_with_its_values_and_the_difference():
    short = statement(transactions=ROWS[1:], doubts={"transactions": "It does not add up."})
    doubt, failure = assess(team(), [], records=[short]).flags
    assert "statement[1].transactions (a.pdf, page 7) may not have all its rows" in doubt
    assert failure == (
        "reconciles failed for statement[1] (Ana Nunez, a.pdf, page 7): The document must add up. "
        "(opening = 100.00; sum(transactions.amount) = 17,100.00; closing = 19,200.00; "
        "opening + sum(transactions.amount) = 17,200.00; difference = 2,000.00)"
    )


@pytest.mark.parametrize(
    ("given", "statuses"),
    [
        (stub(), []),
        (stub(gross=None), []),
        (statement(transactions=None), []),
        (stub(net="1.00"), ["passed"]),
        (stub(net="?1.00"), ["unknown"]),
        (stub(net="1.00", gross=None), ["unknown"]),
    ],
)
def test_a_kinds_check_is_skipped_only_for_what_may_be_left_out(given, statuses):
    assert [check.status for check in assess(team(), [], records=[given]).checks] == statuses


@pytest.mark.parametrize(
    ("names", "people"),
    [
        (["Ana Nunez", "NUNEZ, ANA M", "Luis Nunez"], ("Ana Nunez", "Luis Nunez")),
        (["Ana & Luis Nunez", "Luis P. Nunez"], ("Ana Nunez", "Luis P. Nunez")),
        (["ANA NUNEZ OR BO LEE JTWROS", "Bo Lee"], ("ANA NUNEZ", "Bo Lee")),
        (["Ana Nunez", "Bo Lee", "ANA NUNEZ BO LEE"], ("Ana Nunez", "Bo Lee")),
        (["Ana Nunez", "ANA NUNEZ, LUIS NUNEZ"], ("Ana Nunez", "LUIS NUNEZ")),
        (["Ana Maria Nunez Garcia"], ("Ana Maria Nunez Garcia",)),
        (["A. Lee", "Ann Lee", "Al Lee"], ("Ann Lee", "Al Lee")),
        (["Vale & Sons LLC"], ("Vale & Sons LLC",)),
    ],
)
def test_people_are_told_apart_by_name(names, people):
    stubs = [stub(page, name) for page, name in enumerate(names, 1)]
    assert assess(team(), [], records=stubs).people == people


INCOME = {
    "income": "sum(p.pay for p in person if present(p.application))",
    "pay": {
        "formula": "latest(pay_stub).monthly",
        "each": "person",
        "when": "present(application)",
    },
}
COUPLE = [
    record("application", 1, borrower="Ana Nunez", total="1"),
    record("application", 2, borrower="Bo Lee", total="1"),
    stub(3, "NUNEZ, ANA", "1200.00", frequency="weekly"),
    stub(4, "Bo Lee", "2000.00"),
    statement(holder="Ana Nunez and Rex Vale"),
]


def test_a_figure_for_each_person_adds_up_and_carries_its_assumptions():
    assessment = assess(team(figures=INCOME), [], records=COUPLE)
    assert [(each.name, each.whose, each.display) for each in assessment.figures][2:] == [
        ("pay", "Ana Nunez", "5,200.00"),
        ("pay", "Bo Lee", "2,000.00"),
        ("income", None, "7,200.00"),
    ]
    assumed = ("pay_stub[2].frequency was not found, so 'monthly' is assumed",)
    assert [each.assumptions for each in assessment.figures] == [(), assumed, (), assumed, assumed]


@pytest.mark.parametrize("employee", [None, "?Bo Lee"])
def test_a_record_that_could_be_anyones_makes_its_kind_unknown_for_all(employee):
    assessment = assess(team(figures=INCOME), [], records=[*COUPLE, stub(5, employee)])
    assert [each.value for each in assessment.figures if each.name != "monthly"] == [None] * 3
    assert "pay_stub[3].employee" in assessment.figures[-1].why


def test_a_check_says_whose_it_is():
    made = checks(COUPLE, rule="present(statement)", each="person", when="present(application)")
    assert [check.display for check in made] == [
        "c passed for Ana Nunez: It must be so.",
        "c failed for Bo Lee: It must be so. (statement = not found)",
    ]


def test_a_check_for_each_person_is_unknown_where_no_name_could_be_read():
    [check] = checks([stub(employee=None)], rule="present(application)", each="person")
    assert check.status == "unknown"


def test_a_record_can_be_compared_with_the_others():
    rule = "not any(s.gross == gross for s in pay_stub if s != this)"
    made = checks([stub(1), stub(2), stub(3, gross="1")], rule=rule, each="pay_stub")
    assert [check.status for check in made] == ["failed", "failed", "passed"]


LARGE = {
    "each": "statement.transactions",
    "when": "amount > 0",
    "rule": "amount <= max(pay_stub.gross) / 2 "
    "or any(mentions(description, s.employer) for s in pay_stub)",
}


def test_only_the_rows_that_fail_are_listed():
    [check] = checks([stub(employer="Acme, Inc."), statement()], **LARGE)
    assert check.display.startswith(
        "c failed for statement[1].transactions[3] (Ana Nunez, a.pdf, page 7): It must be so. "
        "(date = 2026-03-09; description = Wire from R. Vale; amount = 18,000.00; "
    )


def test_rows_pass_as_one_and_are_unknown_once_for_each_cause():
    rich = stub(gross="99000")
    assert [check.status for check in checks([rich, statement()], **LARGE)] == ["passed"]
    [check] = checks([statement()], **LARGE)
    assert check.why == "no pay_stub was found; 2 rows could not be checked"
    assert checks([rich], **LARGE) == []


@pytest.mark.parametrize("gap", [{"transactions": None}, {"doubts": {"transactions": "Cut off."}}])
def test_rows_that_went_unread_do_not_pass(gap):
    [check] = checks([stub(gross="99000"), statement(**gap)], **LARGE)
    assert (check.status, check.whose) == ("unknown", "statement[1].transactions")


def test_doubts_in_a_record_are_flagged_in_a_line_each():
    rows = [("2026-03-02", "Fee", "?-1.00")] * 300
    copied = stub(gross="?80.00", paid=None).but(copies=(Place(document="b.pdf", page=1),))
    assessment = assess(team(), [], records=[copied, statement(transactions=rows)])
    assert assessment.flags[:-1] == (
        "pay_stub[1].gross is unverified (80.00).",
        "Not found in pay_stub[1] (a.pdf, page 1): paid.",
        "pay_stub[1] (a.pdf, page 1) is repeated in b.pdf, page 1, and counts once.",
        "statement[1].transactions[1].amount is unverified (-1.00). "
        "299 more of its values are unverified or missing.",
    )
    summary = describe(assessment)
    assert "transactions 300 rows" in summary
    assert "80.00" not in summary
    assert len(summary) < 500


def test_a_view_that_differs_is_flagged_only_where_a_formula_uses_it():
    fields = {"gross": {"type": "money", "from": "pay_stub.gross"}}
    stubs = [stub(1), stub(2, gross="5.00")]
    hidden = {"own": {"formula": "gross", "each": "pay_stub"}}
    unused = assess(team(fields=fields, figures=hidden), [], records=stubs)
    assert ([each.value for each in unused.findings], unused.flags) == (["3000.00", "5.00"], ())
    used = assess(team(fields=fields, figures={"x": "gross"}), [], records=stubs)
    assert figures(used)["x"] is None
    assert "disagree on gross" in used.flags[0]


def test_five_thousand_rows_can_be_compared_with_a_filtered_few():
    rows = [("2026-03-02", "Transfer", str(n if n % 500 else -n - 1)) for n in range(5000)]
    few = "[t for t in statement.transactions if t.amount < 0]"
    rule = f"not any(out.amount == -amount for out in {few} if out != this)"
    made = checks([statement(transactions=rows)], rule=rule, each="statement.transactions")
    assert [check.status for check in made] == ["failed"] * 10
