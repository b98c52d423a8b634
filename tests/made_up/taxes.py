"""W-2s and individual tax returns."""

from decimal import Decimal
from functools import partial
from typing import Any

from tests.made_up.dice import ZERO, Dice, Document, Person, plain, record, share
from tests.made_up.paper import LEFT, RIGHT, Paper, columns
from tests.made_up.stubs import TRADES

W2_BOXES = [
    "1 Wages, tips, other compensation",
    "2 Federal income tax withheld",
    "3 Social security wages",
    "4 Social security tax withheld",
    "5 Medicare wages and tips",
    "6 Medicare tax withheld",
    "7 Social security tips",
    "8 Allocated tips",
    "11 Nonqualified plans",
    "12a See instructions for box 12",
    "16 State wages, tips, etc.",
    "17 State income tax",
]
COPIES = [
    "Copy B To Be Filed With Employee's FEDERAL Tax Return",
    "Copy C For EMPLOYEE'S RECORDS",
    "Copy 2 To Be Filed With Employee's State Income Tax Return",
    "Copy 2 To Be Filed With Employee's City or Local Tax Return",
]


def w2(seed: int, **traits: Any) -> Document:
    """One W-2, in up to four copies."""
    dice = Dice("w2", seed, traits)
    paper, employee, employer = Paper(dice), dice.person(), dice.firm(*TRADES)
    year, gross = dice.between(2021, 2025), dice.amount(18_000, 160_000)
    deferred = share(gross, dice.pick(0, 4, 6))
    wages = gross - deferred
    federal = share(wages, dice.between(7, 18))
    show = plain if dice.flag("thousands") else str
    amounts = [wages, federal, gross, share(gross, "6.2"), gross, share(gross, "1.45")]
    values = [*map(show, amounts), "", "", "", f"D  {show(deferred)}" if deferred else ""]
    values += [show(wages - dice.pick(0, 70)), show(share(wages, 3))]
    boxes = list(zip(W2_BOXES, values, strict=True))
    case = str.upper if dice.flag("capitals") else str
    company = [case(line) for line in (employer, *dice.address())]
    person = [case(line) for line in (str(employee), *dice.address())]
    ids = f"XXX-XX-{dice.digits(4)}", f"00-{dice.digits(7)}"
    layout = dice.trait("layout", "wide", "wide", "quarters", "with summary", "listed")
    if layout == "listed":
        paper.title(f"{year} Form W-2 Wage and Tax Statement")
        paper.beside(
            lambda: paper.lines("Employer", *company),
            lambda: paper.lines("Employee", *person, x=320),
        )
        rows = [[f"Box {label}", value] for label, value in boxes if value]
        paper.table(columns(("Description", 3, "<"), ("Amount", 1, ">"), right=420), rows)
    elif layout == "wide":
        for n in range(dice.trait("copies", 1, 2, 3)):
            if n == 2:
                paper.new_page()
            _wide(paper, 50 + 340 * (n % 2), boxes, ids, company, person)
            _foot(paper, LEFT, 270 + 340 * (n % 2), year, COPIES[n])
    else:
        for n, copy in enumerate(COPIES):
            x, y = 30 + 284 * (n % 2), 30 + 365 * (n // 2)
            if layout == "with summary" and n == 1:
                paper.y = 50
                paper.title(f"{year} W-2 and Earnings Summary", x, size=11)
                steps = [("Gross Pay", gross), ("Less 401(k)", deferred), ("Reported Wages", wages)]
                paper.pairs([(label, plain(amount)) for label, amount in steps], x=x)
            else:
                _quarter(paper, x, y, boxes, ids, company, person)
                _foot(paper, x, y + 310, year, copy)
    if dice.flag("instructions", 3):
        paper.new_page()
        paper.heading("Instructions for Employee")
        paper.prose(
            "Box 1. Report this amount as wages on Form 1040. Box 2. Report this amount as "
            "federal income tax withheld. Elective deferrals are generally limited to $23,000."
        )
    values_of = {"employee": employee, "employer": employer, "tax_year": year, "wages": wages}
    key = record("w2", paper.since(), **values_of, federal_tax=federal)
    return dice.document(paper.pdf(), [key])


def _wide(
    paper: Paper,
    y: float,
    boxes: list[tuple[str, str]],
    ids: tuple[str, str],
    company: list[str],
    person: list[str],
) -> None:
    paper.box(150, y, 170, 26, "a Employee's social security number", ids[0])
    paper.put(330, y + 16, "OMB No. 1545-0008", size=6)
    paper.box(LEFT, y + 26, 280, 26, "b Employer identification number (EIN)", ids[1])
    paper.box(LEFT, y + 52, 280, 65, "c Employer's name, address, and ZIP code", *company)
    given, _, last = person[0].rpartition(" ")
    paper.box(LEFT, y + 117, 140, 26, "e Employee's first name and initial", given)
    paper.box(LEFT + 140, y + 117, 140, 26, "Last name", last)
    paper.box(LEFT, y + 143, 280, 52, "f Employee's address and ZIP code", *person[1:])
    for n, box in enumerate(boxes):
        paper.box(320 + 126 * (n % 2), y + 26 * (1 + n // 2), 126, 26, *box)


def _quarter(
    paper: Paper,
    x: float,
    y: float,
    boxes: list[tuple[str, str]],
    ids: tuple[str, str],
    company: list[str],
    person: list[str],
) -> None:
    numbers = [("a Employee's SSA number", ids[0]), ("b Employer's FED ID number", ids[1])]
    for n, (label, value) in enumerate([*boxes[:6], *numbers, *boxes[6:]]):
        top = y + 24 * (n // 2) + 60 * (n >= 6) + 60 * (n >= 12)
        paper.box(x + 134 * (n % 2), top, 134, 24, label.replace("compensation", "comp."), value)
    paper.box(x, y + 72, 268, 60, "c Employer's name, address, and ZIP code", *company)
    paper.box(x, y + 204, 268, 60, "e/f Employee's name, address, and ZIP code", *person)


def _foot(paper: Paper, x: float, y: float, year: int, copy: str) -> None:
    paper.put(x, y, "Form W-2 Wage and Tax Statement", size=8, bold=True)
    paper.put(x + 200, y, str(year), size=16, bold=True)
    paper.put(x, y + 11, copy, size=6)
    paper.put(x, y + 19, "Department of the Treasury - Internal Revenue Service", size=6)


def tax_return(seed: int, **traits: Any) -> Document:
    """A Form 1040, as the form itself, a preparer's comparison of two years or a transcript."""
    dice = Dice("tax_return", seed, traits)
    paper, filer, year = Paper(dice), dice.person(), dice.between(2020, 2025)
    wages = ZERO if dice.flag("no_wages", 5) else Decimal(dice.between(20_000, 190_000))
    interest = Decimal(dice.between(12, 900))
    business = Decimal(dice.pick(0, -2400, 8150) if wages else dice.between(30_000, 90_000))
    income = wages + interest + business
    adjustments = Decimal(dice.pick(0, 300, 2500))
    adjusted = income - adjustments
    lines = [
        ("1", "Wages, salaries, tips, etc. Attach Form(s) W-2", wages),
        ("2b", "Taxable interest", interest),
        ("3b", "Ordinary dividends", ZERO),
        ("7", "Capital gain or (loss). Attach Schedule D if required", ZERO),
        ("8", "Additional income from Schedule 1, line 10", business),
        ("9", "Add lines 1, 2b, 3b, 4b, 5b, 6b, 7, and 8. This is your total income", income),
        ("10", "Adjustments to income from Schedule 1, line 26", adjustments),
        ("11", "Subtract line 10 from line 9. This is your adjusted gross income", adjusted),
        ("12", "Standard deduction or itemized deductions (from Schedule A)", Decimal(13_850)),
        ("15", "Subtract line 14 from line 11. This is your taxable income", adjusted - 13_850),
    ]
    if year >= 2022:
        lines[:1] = [
            ("1a", "Total amount from Form(s) W-2, box 1 (see instructions)", wages),
            ("1b", "Household employee wages not reported on Form(s) W-2", ZERO),
            ("1z", "Add lines 1a through 1h", wages),
        ]
    named = {"Wages, salaries, tips, etc.": wages, "Taxable interest income": interest}
    named |= {"Business income or loss": business, "Total income": income}
    named |= {"Total adjustments": adjustments, "Adjusted gross income": adjusted}
    match dice.trait("layout", "form", "form", "form", "comparison", "transcript"):
        case "form":
            _form_1040(dice, paper, filer, year, lines)
        case "comparison":
            paper.title(f"Form 1040 Individual Income Tax Return: summary for {year}")
            paper.lines(f"Taxpayer: {filer}", "")
            specs = ("Income", 3, "<"), (str(year - 1), 1, ">"), (str(year), 1, ">")
            rows = [[name, f"{share(n, 90):,.0f}", f"{n:,.0f}"] for name, n in named.items()]
            paper.table(columns(*specs), rows)
        case _:
            paper.title("Form 1040 Tax Return Transcript", 306, "^")
            facts = [("Request Date", f"05-02-{year + 1}"), ("Tax Period Ending", f"12-31-{year}")]
            paper.pairs([*facts, ("NAME(S) SHOWN ON RETURN", str(filer).upper())], "colon", 200)
            paper.heading("Income")
            shown = [(f"{name.upper()}:", dice.money(n)) for name, n in named.items()]
            paper.pairs(shown, "dots", width=532)
    values = {"tax_year": year, "wages": wages or None, "total_income": income}
    key = record("tax_return", paper.since(), **values, adjusted_gross_income=adjusted)
    return dice.document(paper.pdf(), [key])


def _form_1040(
    dice: Dice, paper: Paper, filer: Person, year: int, lines: list[tuple[str, str, Decimal]]
) -> None:
    pattern = dice.trait("whole_dollars", "{:,.0f}", "{:,.0f}.", "{:.0f}", "{:,.2f}")

    def line(number: str, label: str, amount: Decimal) -> None:
        paper.put(122, paper.y, number, ">", bold=True)
        paper.put(490, paper.y, number, "^", bold=True)
        paper.put(RIGHT - 2, paper.y, pattern.format(amount) if amount else "", ">")
        paper.frame(480, paper.y + 3, RIGHT - 480)
        paper.lines(label + "  ." * int((345 - paper.measure(label)) / paper.measure("  .")), x=130)

    paper.put(380, paper.y + 6, str(year), size=18, bold=True)
    paper.put(RIGHT, paper.y + 6, "OMB No. 1545-0074", ">", 6)
    paper.title("Form 1040  U.S. Individual Income Tax Return", size=11)
    paper.boxes(
        [
            ("Your first name and middle initial", f"{filer.first} {filer.initial}"),
            ("Last name", filer.last),
            ("Your social security number", "000-00-0000"),
        ],
        list(zip(("Home address", "City, state and ZIP code"), dice.address(), strict=True)),
    )
    margin = partial(
        paper.prose, "Standard Deduction for: Single, $13,850. Jointly, $27,700", right=95
    )
    paper.beside(margin, lambda: [line(*each) for each in lines])
    paper.new_page()
    paper.lines(f"Form 1040 ({year})", "")
    tax = Decimal(round(lines[-1][2] / 8))
    line("24", "Add lines 22 and 23. This is your total tax", tax)
    line("25a", "Federal income tax withheld from Form(s) W-2", tax + 412)
    line("34", "This is the amount you overpaid", Decimal(412))
