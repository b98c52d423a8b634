"""Loan Estimates, Closing Disclosures, applications and appraisals."""

from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from tests.made_up.dice import ZERO, Dice, Document, Key, Person, cents, dollars, record, share
from tests.made_up.paper import Paper, columns
from tests.made_up.stubs import TRADES


def _whole(amount: Decimal) -> str:
    return f"${amount:,.0f}"


def loan_terms(seed: int, **traits: Any) -> Document:
    """A Loan Estimate or a Closing Disclosure."""
    dice = Dice("loan_terms", seed, traits)
    paper, is_final = Paper(dice), dice.flag("closing_disclosure")
    is_purchase, adjusts = not dice.flag("refinance", 4), dice.flag("adjustable", 4)
    price = Decimal(dice.between(150, 900) * 1000)
    loan, years = share(price, dice.pick(75, 80, 90, 95)), dice.pick(15, 30, 30)
    rate = Decimal(dice.between(28, 62)) / 8
    payment = cents(loan * rate / 1200 / (1 - (1 + rate / 1200) ** (-12 * years)))
    show = dollars if is_final else _whole
    costs = dice.amount(6000, 16_000) if is_final else Decimal(dice.between(6000, 16_000))
    down = price - loan - 5000 if is_purchase else ZERO
    prefix = "" if is_final else "Estimated "

    paper.lines(dice.firm("Home Loans", "Mortgage Co."))
    paper.title("Closing Disclosure" if is_final else "Loan Estimate", size=16)
    day, names = dice.day(), [str(who) for who in dice.people(dice.between(1, 2))]
    facts = [("Date Issued", dice.spell(day)), ("Property", dice.address()[0])]
    facts.append(("Sale Price" if is_purchase else "Prop. Value", _whole(price)))
    loan_facts = [
        ("Loan Term", f"{years} years"),
        ("Purpose", "Purchase" if is_purchase else "Refinance"),
    ]
    loan_facts += [("Product", "5/1 Adjustable Rate" if adjusts else "Fixed Rate")]
    loan_facts += [("Loan ID #", dice.digits(9))]
    if is_final:
        parties = [*zip(("Borrower", ""), names, strict=False), ("Seller", str(dice.person()))]
        facts.insert(1, ("Closing Date", dice.spell(day + timedelta(4))))
        paper.beside(
            lambda: paper.pairs(facts, "tab"),
            lambda: paper.pairs(parties, "tab", 215),
            lambda: paper.pairs(loan_facts, "tab", 440),
        )
    else:
        facts.insert(1, ("Applicants", " and ".join(names)))
        paper.beside(lambda: paper.pairs(facts, "tab"), lambda: paper.pairs(loan_facts, "tab", 340))
    rises = [
        f"YES  Adjusts every year starting in year 6. Can go as high as {rate + 5}% in year 8",
        f"YES  Can go as high as {_whole(share(payment, 150))} in year 8",
    ]
    layout = columns(
        ("Loan Terms", 2, "<"), ("", 1.2, "<"), ("Can this amount increase after closing?", 3, "<")
    )
    below = "\nSee Projected Payments below for your Estimated Total Monthly Payment"
    terms = [
        ["Loan Amount", _whole(loan), "NO"],
        ["Interest Rate", f"{rate}%", rises[0] if adjusts else "NO"],
        [f"Monthly Principal & Interest{below}", dollars(payment), rises[1] if adjusts else "NO"],
        ["Prepayment Penalty", "", dice.pick("NO", f"YES  As high as {_whole(share(loan, 2))}")],
    ]
    paper.table(layout, terms)
    _projected_payments(dice, paper, payment, loan > share(price, 80), years)
    paper.heading("Costs at Closing")
    parts = f"Includes {show(costs - 2400)} in Loan Costs + {show(Decimal(2400))} in Other Costs"
    closing = [
        [f"{prefix}Closing Costs", show(costs), parts],
        [f"{prefix}Cash to Close", show(costs + down), "Includes Closing Costs. See page 2."],
    ]
    paper.table([column._replace(heading="") for column in layout], closing)
    if dice.flag("all_pages"):
        paper.new_page()
        paper.heading("Closing Cost Details")
        fees = [("A. Origination Charges", costs - 3050), ("B. Appraisal Fee", Decimal(650))]
        paper.pairs([(name, show(fee)) for name, fee in [*fees, ("I. Other Costs", Decimal(2400))]])
        paper.skip()
        steps = [("Total Closing Costs (J)", costs, 310), ("Down Payment less Deposit", down, 0)]
        steps.append((f"{prefix}Cash to Close", costs + down, 310))
        specs = (
            [("Calculating Cash to Close", 3.0, "<"), ("Loan Estimate", 1.0, ">")]
            if is_final
            else [("Calculating Cash to Close", 3.0, "<")]
        )
        rows = [[name, *[_whole(n - less)] * is_final, show(n)] for name, n, less in steps]
        paper.table(columns(*specs, ("Final" * is_final, 1, ">"), right=430), rows)
        paper.new_page()
        paper.heading("Loan Calculations" if is_final else "Comparisons")
        totals = [
            ("Total of Payments", show(payment * 12 * years)),
            ("Amount Financed", show(loan - 3100)),
        ]
        paper.pairs([*totals, ("Annual Percentage Rate (APR)", f"{rate + Decimal('0.174')}%")])
    key = record(
        "loan_terms",
        paper.since(),
        loan_amount=loan,
        interest_rate=rate,
        printed_payment=payment,
        sale_price=price if is_purchase else None,
        cash_to_close=costs + down,
    )
    return dice.document(paper.pdf(), [key])


def _projected_payments(
    dice: Dice, paper: Paper, payment: Decimal, is_insured: bool, years: int
) -> None:
    escrow, insurance = dice.between(200, 900), dice.between(50, 220)
    spans = (
        {"Years 1-7": insurance, f"Years 8-{years}": 0} if is_insured else {f"Years 1-{years}": 0}
    )
    paper.heading("Projected Payments")
    paper.table(
        columns(("Payment Calculation", 1.3, "<"), *((span, 1, "^") for span in spans)),
        [
            ["Principal & Interest", *(dollars(payment) for _ in spans)],
            ["Mortgage Insurance", *(f"+   {n}" for n in spans.values())],
            ["Estimated Escrow\nAmount can increase over time", *(f"+   {escrow}" for _ in spans)],
        ],
        [
            "Estimated Total Monthly Payment",
            *(_whole(payment + escrow + n) for n in spans.values()),
        ],
    )
    paper.pairs([("Estimated Taxes, Insurance & Assessments", f"${escrow} a month")], "tab")


def application(seed: int, **traits: Any) -> Document:
    """An application by one or two borrowers, with a record for each."""
    dice = Dice("application", seed, traits)
    paper, borrowers = Paper(dice), dice.people(dice.trait("borrowers", 1, 2))
    incomes = [
        {"Base": dice.amount(3000, 9000), "Overtime": dice.pick(ZERO, dice.amount(50, 700))}
        | {"Bonus": dice.pick(ZERO, dice.amount(50, 700)), "Commission": ZERO}
        for _ in borrowers
    ]
    totals = [sum(income.values(), ZERO) for income in incomes]
    layout = dice.trait("layout", "sections", "columns", "plain")
    paper.title(
        "Mortgage Application" if layout == "plain" else "Uniform Residential Loan Application"
    )
    loan = Decimal(dice.between(120, 700) * 1000)
    facts = [("Loan Amount", dollars(loan)), ("Loan Purpose", "Purchase")]
    paper.boxes([*facts, ("Property Value", dollars(share(loan, 125)))])
    roles = ["Borrower", "Co-Borrower"][: len(borrowers)]
    keys: list[Key] = []
    if layout == "columns":
        paper.boxes(
            [(f"{role}'s Name", str(who)) for role, who in zip(roles, borrowers, strict=True)],
            [("Name & Address of Employer", dice.firm(*TRADES)) for _ in borrowers],
        )
        lines = {name: [income[name] for income in incomes] for name in incomes[0]}
        paper.table(
            columns(("Gross Monthly Income", 2, "<"), *((r, 1, ">") for r in [*roles, "Total"])),
            [
                [name, *(dice.money(n) if n else "" for n in [*line, sum(line, ZERO)])]
                for name, line in (lines | {"Total": totals}).items()
            ],
        )
        _liabilities(dice, paper)
    for n, (role, who, income) in enumerate(zip(roles, borrowers, incomes, strict=True)):
        debts = None
        if layout != "columns":
            if n and layout == "sections":
                paper.new_page()
                paper.title("Uniform Residential Loan Application - Additional Borrower")
            _borrower(dice, paper, role, who, income)
            debts = _liabilities(dice, paper)
        pages = range(paper.page, paper.page + 1)
        keys.append(
            record("application", pages, borrower=who, income_total=totals[n], other_debts=debts)
        )
    return dice.document(paper.pdf(), keys)


def _borrower(dice: Dice, paper: Paper, role: str, who: Person, income: dict[str, Decimal]) -> None:
    total, employer = sum(income.values(), ZERO), dice.firm(*TRADES)
    if dice.traits["layout"] == "plain":
        paper.heading(role)
        facts = [("Full name", str(who)), ("Employer", employer), ("Current rent", "$1,450.00")]
        paper.pairs([*facts, ("Gross monthly income", dollars(total))], dice.pick("tab", "colon"))
        return
    paper.heading("Section 1: Borrower Information")
    paper.boxes([("Name (First, Middle, Last, Suffix)", str(who)), ("Date of Birth", "04/12/1988")])
    paper.heading("1b. Current Employment/Self-Employment and Income")
    job = [("Employer or Business Name", employer), ("Start Date", "06/01/2019")]
    rows = [
        [name, f"$ {n:,.2f}" if n else "$", "/month"]
        for name, n in (income | {"TOTAL": total}).items()
    ]
    layout = columns(("Gross Monthly Income", 2.4, "<"), ("", 1.4, ">"), ("", 1, "<"), x=370)
    paper.beside(partial(paper.pairs, job, "tab"), partial(paper.table, layout, rows))


def _liabilities(dice: Dice, paper: Paper) -> Decimal:
    """Draw the debts, and give their monthly sum."""
    kinds = dice.some(["Installment", "Revolving", "Lease", "Student loan"], 1, 3)
    payments = [dice.amount(25, 600) for _ in kinds]
    paper.heading("Liabilities - Credit Cards, Other Debts, and Leases that You Owe")
    specs = [("Account Type", 1, "<"), ("Company Name", 2, "<"), ("Unpaid Balance", 1, ">")]
    rows = [
        [kind, dice.firm("Finance", "Card Services"), dollars(payment * 31), dollars(payment)]
        for kind, payment in zip(kinds, payments, strict=True)
    ]
    owed = sum(payments, ZERO)
    total = ["", "Total Monthly Payments", "", dollars(owed)] * dice.flag("debts_totalled")
    paper.table(columns(*specs, ("Monthly Payment", 1, ">")), rows, total)
    return owed


def appraisal(seed: int, **traits: Any) -> Document:
    """An appraisal, in which the value stands among comparable sales and other approaches."""
    dice = Dice("appraisal", seed, traits)
    paper, value = Paper(dice), Decimal(dice.between(150, 900) * 1000)
    day, address = dice.spell(dice.day()), ", ".join(dice.address())

    def near() -> str:
        return _whole(value + 500 * dice.pick(-1, 1) * dice.between(1, 30))

    layout = dice.trait("layout", "form", "letter", "summary")
    paper.title("Uniform Residential Appraisal Report" if layout == "form" else "Appraisal Report")
    price = near()
    subject = [("Property Address", address), ("Borrower", str(dice.person()))]
    if layout == "form":
        paper.boxes(
            subject, [("Contract Price", price), ("R.E. Taxes", "$4,212"), ("Year Built", "1987")]
        )
    else:
        paper.pairs([*subject, ("Contract Price", price), ("Assessed Value", near())], "tab")
    paper.heading("Sales Comparison Approach")
    paper.table(
        columns(
            ("Feature", 1.3, "<"),
            ("Subject", 1, ">"),
            *((f"Comparable {n}", 1, ">") for n in "123"),
        ),
        [
            ["Sale Price", price, near(), near(), near()],
            ["Gross Living Area", *(f"{dice.between(1400, 2300):,} sq. ft." for _ in range(4))],
            ["Adjusted Sale Price", "", near(), near(), near()],
        ],
    )
    paper.heading("Reconciliation")
    paper.lines(f"Indicated Value by Cost Approach {near()}")
    if layout == "summary":
        label = dice.pick("Appraised Value", "Opinion of Market Value", "Final Estimate of Value")
        paper.pairs([(label, _whole(value)), ("Effective Date", day)], dice.pick("tab", "dots"))
    else:
        paper.prose(
            "Having inspected the property inside and out, and subject to the stated assumptions "
            "and limiting conditions, my opinion of the market value of the real property that is "
            f"the subject of this report is {_whole(value)}, as of {day}."
        )
    return dice.document(paper.pdf(), [record("appraisal", paper.since(), appraised_value=value)])
