import json

import pytest
from pydantic import ValidationError

from analysts.findings import (
    Assessment,
    Correction,
    Finding,
    assess,
    contradictions,
    describe,
    grounds,
)
from analysts.tools.calculator import calculator
from analysts.tools.context import ToolError
from personas.findings import Declarations
from personas.references import reference_faults
from threads.errors import InputError

TEAM = Declarations(
    fields={"lines": "list of money", "total": "money, as printed", "who": "name", "on": "date"},
    figures={"billed": {"formula": "sum(lines)", "type": "money"}, "either": "first(total, 0)"},
    checks={"adds_up": "billed == total, because The lines must make the total."},
)


def found(field, value, status="verified", document="a.txt"):
    type = TEAM.fields[field].type
    return Finding(field=field, type=type, value=value, status=status, document=document, page=1)


def fix(field, value):
    return Correction(field=field, value=value, by="Reviewer", reason="Seen on the page")


LINES = [found("lines", "1000.10"), found("lines", "0.20")]


def test_figures_are_exact_and_survive_json():
    assessment = assess(TEAM, [*LINES, found("total", "1000.3")], [fix("on", "4 March 2026")])
    assert (assessment.figures[0].display, assessment.checks[0].status) == ("1,000.30", "passed")
    assert assessment.flags == ()
    assert Assessment.model_validate_json(assessment.model_dump_json()) == assessment


def test_a_sum_with_an_unverified_item_is_unknown():
    assessment = assess(TEAM, [*LINES, found("lines", "777", "unverified"), found("total", "1")])
    assert (assessment.figures[0].value, assessment.figures[0].why) == (
        None,
        "lines[3] is unverified",
    )
    assert assessment.checks[0].status == "unknown"
    assert "777" not in describe(assessment)


@pytest.mark.parametrize(
    ("findings", "value"),
    [
        ([found("total", None, "not_found")], "0"),
        ([found("total", "5", "unverified")], None),
        ([], None),
    ],
)
def test_a_default_stands_in_only_for_what_was_sought_and_is_absent(findings, value):
    assert assess(TEAM, findings).figures[1].value == value


def test_a_part_that_went_unread_leaves_a_value_unknown():
    unread = found("total", None, "unverified", "b.txt")
    assert assess(TEAM, [found("total", "5"), unread]).figures[1].value is None


def test_values_that_disagree_are_flagged_and_not_used():
    assessment = assess(TEAM, [found("total", "5"), found("total", "6", document="b.txt")])
    assert "5.00 (a.txt, page 1); 6.00 (b.txt, page 1)" in assessment.flags[0]
    assert assessment.figures[1].value is None


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ("NÚÑEZ, Ana", True),
        ("Dr. A. Nunez", True),
        ("Ana and Luis Nunez", True),
        ("Ana P. Nunez", False),
        ("Anna Nunez", False),
        ("Nunez", False),
    ],
)
def test_names_agree_across_spellings_but_not_across_people(other, same):
    flags = assess(TEAM, [found("who", "Ana M. Nunez"), found("who", other)]).flags
    assert any("disagree" in flag for flag in flags) != same


def test_a_list_that_two_documents_repeat_is_flagged():
    copies = [each.but(document="b.txt") for each in LINES]
    assert "counted twice" in assess(TEAM, LINES + copies).flags[0]


def test_a_correction_recomputes_and_keeps_each_original():
    corrections = [fix("total", "7"), fix("total", "$1,000.30")]
    assessment = assess(TEAM, [*LINES, found("total", "5")], corrections)
    total = assessment.findings[2]
    assert (total.status, assessment.checks[0].status) == ("corrected", "passed")
    assert (total.originals[0].value, total.originals[0].originals[0].value) == ("7", "5")


@pytest.mark.parametrize(
    ("field", "value", "billed"),
    [
        ("lines[2]", "2", "1,002.10"),
        ("lines[3]", "2", "1,002.30"),
        ("lines[1]", "none", "0.20"),
        ("lines", "1; 2,000", "2,001.00"),
    ],
)
def test_items_can_be_changed_added_and_removed(field, value, billed):
    assert assess(TEAM, LINES, [fix(field, value)]).figures[0].display == billed


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("totl", "1", "Did you mean `total`"),
        ("billed", "1", "no field"),
        ("total", "lots", "not wholly a value of the type money"),
        ("total", "12O0", "not wholly a value of the type money"),
        ("total", "1e5", "not wholly a value of the type money"),
        ("total", "5 or 6", "not wholly a value of the type money"),
        ("total", "", "empty"),
        ("total[1]", "1", "not a list"),
        ("lines[9]", "1", "2 items"),
        ("on", "03/04/2026", "could be"),
    ],
)
def test_a_bad_correction_is_refused(field, value, message):
    with pytest.raises(InputError, match=message):
        assess(TEAM, LINES, [fix(field, value)])


@pytest.mark.parametrize(
    ("total", "contradicted"),
    [("1000.30", {"decline"}), ("9", {"approve"}), (None, {"approve", "decline"})],
)
def test_a_recommendation_must_follow_from_the_checks(total, contradicted):
    assessment = assess(TEAM, [*LINES, found("total", total, "verified" if total else "not_found")])
    options = ("approve", "decline", "refer")
    assert {each for each in options if contradictions(each, assessment)} == contradicted


def test_grounds_give_the_check_its_reason_and_its_values():
    assert grounds(assess(TEAM, [*LINES, found("total", "9")])) == [
        "adds_up failed: The lines must make the total. (billed = 1,000.30; total = 9.00)"
    ]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"figures": {"a": "totl + 1"}}, "Did you mean `total`"),
        ({"figures": {"a": "b", "b": "a"}}, "depends on itself"),
        ({"figures": {"a": "lines + 1"}}, "list of number"),
        ({"figures": {"a": "lines"}}, "one value"),
        ({"figures": {"total": "1"}}, "already called"),
        ({"figures": {"my figure": "1"}}, "letters"),
        ({"checks": {"a": "total, because r"}}, "true or false"),
        ({"checks": {"a": "on > total, because r"}}, "date, number"),
    ],
)
def test_a_faulty_declaration_is_explained(declared, message):
    [((key, *_), fault)] = reference_faults(Declarations(fields=TEAM.fields, **declared))
    assert key in declared
    assert message in fault


@pytest.mark.parametrize(
    "declared",
    [{"fields": {"a": "mony"}}, {"figures": {"a": "1 +"}}, {"checks": {"a": "1 > 0"}}],
)
def test_a_malformed_declaration_is_refused(declared):
    with pytest.raises(ValidationError):
        Declarations(**declared)


async def calculate(expression):
    return await calculator.run(None, json.dumps({"expression": expression}))


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("0.1 + 0.2", "0.3"),
        ("1.00000000000000000001 - 1", "0.00000000000000000001"),
        ("round(2.665, 2)", "2.67"),
        ("payment(162000, 3.875, 360)", "761.78"),
        ("payment(1200, 0, 12)", "100.00"),
        ('date("2024-03-01") - date("2024-02-01")', "29"),
        ('date("2024-02-28") + 2', "2024-03-01"),
        ("1 / 0 > 1 or 1 < 2 <= 2", "true"),
    ],
)
async def test_the_calculator_is_exact(expression, result):
    assert await calculate(expression) == result


@pytest.mark.parametrize(
    "expression",
    [
        *("9 ** 9 ** 9", "1 / 0", "0 ** -1", "round(1, 9999)", "max(1,000, 5)", '"a" * 9', "x"),
        *("open('f')", "(1).real", "[1]", "1j", "None", "-" * 500 + "1", "(" * 900, "1+" * 2000),
        *('date("soon")', 'date("2024-01-01") + 10 ** 20', "round(1, places=2)"),
    ],
)
async def test_the_calculator_refuses_what_is_not_bounded_arithmetic(expression):
    with pytest.raises(ToolError):
        await calculate(expression)
