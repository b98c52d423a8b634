import pytest

from analysts.findings import Correction, addresses, assess, pinned
from personas.findings import Declarations
from tests.analysts.findings.lending import ROWS, corrected, figures, record, statement, stub, team
from threads.errors import InputError

AMOUNTS = {"type": "list of money", "from": "statement.transactions.amount"}
TEAM = team(
    fields={
        "income_total": {"type": "money", "from": "application.total"},
        "income_lines": {"type": "list of money", "from": "application.income.amount"},
        "documented": {"type": "money", "from": "pay_stub.gross"},
        "opening": {"type": "money", "from": "statement.opening"},
        "credit_lines": AMOUNTS | {"only": "in"},
        "debit_lines": AMOUNTS | {"only": "out"},
    },
    figures={
        "pay": "sum(sum(p.pay_stub.gross) for p in person if present(p.pay_stub))",
        "moved": "sum(statement.transactions.amount)",
        "lines": "sum(application.income.amount)",
        "stated": "sum(application.total)",
        "credits": "sum(credit_lines)",
        "debits": "sum(debit_lines)",
    },
)
APPLICATION = record("application", 3, borrower="Ana Nunez", total="9", income=[["4"], ["3"]])
FILE = [stub(1), stub(2, gross="10.00", paid="2026-02-28"), APPLICATION, statement()]


@pytest.mark.parametrize(
    ("field", "value", "figure", "result"),
    [
        ("pay_stub[2].gross", "$1,000", "pay", "4000.00"),
        ("pay_stub[2]", "none", "pay", "3000.00"),
        ("pay_stub[3]", "employee=Bo Lee; gross=5", "pay", "3015.00"),
        ("pay_stub[3].gross", "5", "pay", None),
        ("statement.transactions[3].amount", "1", "moved", "1101.00"),
        ("statement[1].transactions[2]", "none", "moved", "20000.00"),
        ("statement.transactions[4]", "amount=-45.10; description=a; b", "moved", "19054.90"),
        ("income_total", "7,450", "stated", "7450"),
        ("income_lines[2]", "30", "lines", "34"),
        ("income_lines[3]", "30", "lines", "37"),
        ("income_lines[1]", "none", "lines", "3"),
        ("documented", "50", "pay", "100"),
        ("credit_lines", "340; 5810; 1", "moved", "5251.00"),
        ("credit_lines", "none", "credits", "0"),
        ("debit_lines[1]", "50", "moved", "19950.00"),
        ("debit_lines[2]", "-50", "debits", "950.00"),
    ],
)
def test_a_correction_moves_the_figures(field, value, figure, result):
    assert figures(corrected(TEAM, FILE, (field, value))[0])[figure] == result


def test_what_is_removed_keeps_its_number_and_its_originals():
    changes = ("pay_stub[1]", "none"), ("credit_lines[1]", "none"), ("credit_lines[2]", "7")
    first, second, _, bank = corrected(TEAM, FILE, *changes)[0].records
    assert (first.removed, second.name) == (True, "pay_stub[2]")
    assert first.values["gross"].originals[0].value == "3000.00"
    amounts = [row["amount"] for row in bank.tables["transactions"]]
    assert [each.value for each in amounts] == [None, "-900.00", "7"]
    assert amounts[0].originals[0].value == "2000.00"


def test_a_whole_list_keeps_the_rows_that_it_repeats():
    bank = corrected(TEAM, [statement()], ("credit_lines", "18000"))[0].records[0]
    descriptions = [row["description"].value for row in bank.tables["transactions"]]
    assert descriptions == [None, "Rent", "Wire from R. Vale"]


def test_a_view_makes_the_record_that_it_needs_for_the_one_person_there_is():
    assessment, _ = corrected(TEAM, [APPLICATION], ("documented", "50"))
    assert (figures(assessment)["pay"], assessment.records[1].document) == ("50", None)


def test_money_in_alone_says_nothing_of_money_out():
    file, credits = [statement(transactions=None)], ("credit_lines", "340; 5810")
    half = figures(corrected(TEAM, file, credits)[0])
    assert (half["credits"], half["debits"], half["moved"]) == ("6150", None, None)
    assert figures(corrected(TEAM, file, credits, ("debit_lines", "50"))[0])["moved"] == "6100"


@pytest.mark.parametrize(
    ("change", "moved"),
    [
        (("statement.transactions", "confirmed"), "17100.00"),
        (("statement.transactions[3]", "amount=2000"), "19100.00"),
        (("statement.opening", "2100"), "17100.00"),
        (("statement.transactions[3]", "amount=1999"), None),
    ],
)
def test_a_doubt_lifts_when_it_is_confirmed_or_the_table_adds_up(change, moved):
    short = statement(transactions=ROWS[1:], doubts={"transactions": "It does not add up."})
    assert figures(corrected(TEAM, [short], change)[0])["moved"] == moved


def test_a_doubt_outlasts_a_correction_that_has_nothing_to_do_with_it():
    doubted = statement(doubts={"transactions": "Page 2 is missing."})
    assert corrected(TEAM, [doubted], ("statement.account", "77"))[0].records[0].doubts


@pytest.mark.parametrize("change", [("pay_stub[1].gross", "1"), ("documented", "1")])
def test_a_correction_stays_with_its_record_or_is_flagged(change):
    _, stored = corrected(TEAM, [stub(5)], change)
    later = assess(TEAM, [], stored, [stub(1, "Bo Lee"), stub(5)])
    assert [each.values["gross"].value for each in later.records] == ["3000.00", "1"]
    gone = assess(TEAM, [], stored, [stub(1)])
    assert figures(gone)["pay"] == "3000.00"
    assert f"The correction of {change[0]} to `1` by Reviewer is not applied" in gone.flags[0]


def test_a_correction_stays_with_its_row_when_the_record_is_read_again():
    _, stored = corrected(TEAM, [statement(transactions=ROWS[1:])], ("credit_lines[1]", "1"))
    assert figures(assess(TEAM, [], stored, [statement()]))["credits"] == "2001.00"


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("pay_stub.gross", "1", r"Say which `pay_stub` to correct: `pay_stub\[1\]`"),
        ("pay_stub[9].gross", "1", r"To add one, correct `pay_stub\[4\]`"),
        ("pay_stub[0].gross", "1", "numbered from 1"),
        ("pay_stub[4]", "none", "to remove"),
        ("pay_stub[1].gros", "1", "Did you mean `gross`"),
        ("pay_stub[1].gross[1]", "1", "not a table"),
        ("pay_stub[1].gross", "745O", "not wholly a value"),
        ("pay_stub[1].frequency", "daily", "not one of weekly, monthly"),
        ("pay_stub[1]", "5", "Write `employee=...; "),
        ("statement[1].transactions", "5", "`confirmed`"),
        ("statement[1].transactions[9]", "none", "3 rows"),
        ("statement[1].transactions[1].sum", "1", "no column"),
        ("statement[1].transactions[1]", "amount=1; amount=2", "twice"),
        ("documented", "1", r"`pay_stub\[1\].gross` .*`pay_stub\[3\].gross`"),
        ("opening", "1", r"`statement\[1\].opening` .*`statement\[2\].opening`"),
        ("income_total.x", "1", "no field"),
    ],
)
def test_a_bad_correction_is_refused(field, value, message):
    file = [*FILE, stub(8, "Bo Lee"), statement(9, account="****9999")]
    with pytest.raises(InputError, match=message):
        corrected(TEAM, file, (field, value))


@pytest.mark.parametrize(
    ("typed", "value"), [("745O", "745"), ("30 years", "30"), ("O1,234-", "-1234"), ("~7 DR", "7")]
)
def test_what_is_now_refused_keeps_the_value_with_which_it_was_stored(typed, value):
    flat = Declarations(fields={"term": "number"})
    old = Correction(field="term", value=typed, by="Reviewer")
    assert assess(flat, [], [old]).findings[0].value == value
    with pytest.raises(InputError, match="not wholly"):
        pinned(old, assess(flat, []))


@pytest.mark.parametrize(
    ("field", "ours"),
    [
        ("pay_stub[2].gross", True),
        ("statement.opening", True),
        ("credit_lines[1]", True),
        ("w2", False),
    ],
)
def test_a_team_knows_its_own_corrections(field, ours):
    assert addresses(TEAM, Correction(field=field, value="1", by="Reviewer")) is ours
