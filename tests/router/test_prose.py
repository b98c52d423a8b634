"""An answer that says what nothing bears out is flagged, in any team."""

import json

import pytest

from router import Router
from tests.teams import POEM, cast, delegate, desk, write_team
from threads.testing import call

FILE = "Debts: 1,800.00\nIncome: 4,000.00"
RATIO = """
fields:
  debts: {type: money, labels: [Debts]}
  income: {type: money, labels: [Income]}
figures:
  ratio: {formula: 100 * debts / income, type: percent}
"""
CHECK = "checks:\n  low: ratio <= 50, because It must."


def lender(tmp_path, load, summary, report="Read.", keys=CHECK):
    def cited(value):
        return [{"quote": value, "value": value, "document": "a.txt", "page": 1}]

    found = json.dumps({"debts": cited("1,800.00"), "income": cited("4,000.00")})
    lead = [delegate("ann"), summary, '{"recommendation": "approve"}']
    router = load(desk(tmp_path / "desk", ann=RATIO + keys), cast(lead=lead, ann=[found, report]))
    (tmp_path / "a.txt").write_text(FILE)
    return router.analyze(tmp_path / "a.txt")


def test_a_summary_that_contradicts_a_figure_goes_to_a_person(tmp_path, load):
    result = lender(tmp_path, load, "The ratio is 29%.")
    assert result.flags == ["The answer gives 29%, which no document, finding or figure bears out."]
    assert result.status == "needs_review"


def local(team, model):
    return Router.load(team, model=model)


def test_a_summary_that_rests_on_the_figures_passes(tmp_path):
    result = lender(tmp_path, local, "At 45% it is under 50%, and leaves $2,200 of $4,000.")
    assert (result.status, result.flags) == ("completed", [])


def test_without_checks_the_flag_leaves_the_status_alone(tmp_path):
    result = lender(tmp_path, local, "The ratio is 29%.", keys="")
    assert (result.status, len(result.flags)) == ("completed", 1)


def test_a_flagged_report_does_not_bear_out_the_summary(tmp_path):
    result = lender(tmp_path, local, "Ann finds 29%.", report="It is 29%.")
    assert [flag.partition(" gives")[0] for flag in result.flags] == [
        "The report of ann",
        "The answer",
    ]


@pytest.mark.parametrize(("line", "flags"), [("jumps into the pond", 0), ("leaps at the moon", 1)])
def test_a_poems_reader_may_quote_only_the_poem(tmp_path, line, flags):
    model = cast(lead=[delegate("ann")], ann=[f'I like "{line}".'])
    result = local(desk(tmp_path / "desk", lead="summary: false"), model).analyze(text=POEM)
    assert (result.status, len(result.flags)) == ("completed", flags)


def test_a_tools_output_and_the_users_words_bear_numbers_out(tmp_path):
    team = write_team(tmp_path / "sums", clerk="tools: [calculator]")
    model = cast(clerk=[call("calculator", expression="17 * 613"), "$10,421 is over $7,777."])
    result = local(team, model).analyze(text="Price the order.", goal="The budget is $7,777.")
    assert (result.status, result.flags) == ("completed", [])
