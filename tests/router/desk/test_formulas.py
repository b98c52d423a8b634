"""Figures and checks as words and numbers, and the values that they lead to."""

import pytest

from personas.team import BUNDLED
from router import Router
from router.desk.tracing import Trace
from router.desk.wording import called, duration, spoken, worded
from tests.router.packets import STATEMENTS, STUBS, packet
from tests.teams import write_team


def traced(team, source):
    router = Router.load(team, model="none")
    file = router.cases.file(router.analyze(source).case_id, threads=False)
    return file, Trace(file)


def told(trace, item):
    return "".join(p if isinstance(p, str) else f"<{p.shown}>" for p in trace.words(item))


WORDS = {
    "(1 + 2) * 3 - (4 - 1200) / (2 * 3)": "(1 + 2) × 3 − (4 − 1,200) ÷ (2 × 3)",
    "2 * sum(pay_stub.gross_pay)": "2 × (<2,000.00> + <2,100.00>)",
    "sum(s.gross_pay for s in pay_stub if s.gross_pay > 2050)": "<2,100.00>",
    "latest(pay_stub).gross_pay if count(pay_stub) > 1 else 0": "<2,100.00>",
    "26 if count(pay_stub) == 2 else 12": "26, as <2> equals 2",
    "max(pay_stub.pay_date)": "the latest of <2026-03-13> and <2026-03-27>",
    "abs(1 - avg(pay_stub.gross_pay))": "the gap between 1 and the average of <2,000.00> and <2,100.00>",  # noqa: E501
    "all(s.gross_pay > 2050 for s in pay_stub)": "<2,000.00> is over 2,050",
    "any(s.pay_date > date('2026-03-20') for s in pay_stub)": "<2026-03-27> is after 2026-03-20",
    "(1 > 2 or 2 > 3) and 3 > 4": "(1 is over 2, or 2 is over 3) and 3 is over 4",
    "sum(1 for a in [1, 2, 3] for b in [1, 2, 3])": "<9>",
}


def test_a_formula_is_told_by_the_branch_and_the_items_that_count(tmp_path):
    figures = "".join(f'  f{n}: "{formula}"\n' for n, formula in enumerate(WORDS))
    lead = f"analysts: [ann, bob]\nrouting: all\nfigures:\n{figures}"
    file, trace = traced(write_team(tmp_path / "t", lead=lead, ann=STUBS, bob=STATEMENTS), packet())
    assert {each.formula: told(trace, each) for each in file.result.figures} == WORDS
    assert [at for at, _ in trace.behind(file.result.figures[2])] == ["pay_stub[2].gross_pay"]


@pytest.mark.parametrize("sample", sorted(BUNDLED.glob("[lc]*/samples/*")), ids=lambda p: p.stem)
def test_every_figure_of_the_samples_is_told_with_the_result_s_own_numbers(sample):
    file, trace = traced(sample.parents[1].name, sample)
    assert [figure.name for figure in file.result.figures if not trace.words(figure)] == []
    for item in (*file.result.figures, *file.result.checks):
        own = (term for term in trace.inputs(item) if term.owner in ("", item.whose))
        for term in (term for term in own if term.name in item.inputs):
            assert term.shown == item.inputs[term.name], (item.name, term)
    for figure in file.main_figures:
        assert trace.behind(figure) or figure.value is None or not float(figure.value), figure.name


def test_a_sum_leads_only_to_the_records_that_it_counts():
    file, trace = traced("loans", BUNDLED / "loans" / "samples" / "two_borrowers.pdf")
    behind = trace.behind(trace.figure("available_funds", ""))
    assert [at for at, _ in behind] == [f"bank_statement[{n}].closing_balance" for n in (2, 4)]
    behind = trace.behind(trace.figure("documented", "Rowan Exemplar"))
    assert {at for at, _ in behind} == {"pay_stub[4].gross_pay", "pay_stub[4].frequency"}
    assert [trace.mentioned(concern) for concern in file.concerns] == [
        "/records/bank_statement%5B4%5D",
        "/documents/1/pages/1",
    ]
    message = "bank_statement[4].transactions[1].amount in two_borrowers.pdf is `5_0` by gross_pay."
    assert worded(kept := "See old_scan.pdf from pay_roll@example.com.", file) == kept
    assert worded(message, file) == (
        "Bank statement 4, transaction 1, amount in two_borrowers.pdf is “5_0” by gross pay."
    )


def test_names_times_and_half_written_answers_read_as_words():
    names = ("w2[1].wages", "pay_stub.ytd_gross", "invoice[2].taxes[1]", "J. P. Sample")
    assert list(map(called, names)) == [
        "W2 (1), wages",
        "Pay stub, YTD gross",
        "Invoice 2, tax 1",
        "J. P. Sample",
    ]
    assert list(map(duration, (0, 61, 3605, 90_000))) == ["0 s", "1 min 1 s", "1 h", "1 d 1 h"]
    assert (
        spoken("## Income\n- **Base** is `6,500`, and **over") == "Income Base is 6,500, and over"
    )
