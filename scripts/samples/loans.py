"""The loans team's sample PDFs, with their planted problems."""

from datetime import date
from decimal import Decimal
from typing import NamedTuple

from scripts.samples.drawing import LEFT, RIGHT, Pdf, usd, writing

OVERSTATED_INCOME = {
    "Borrower, income and debts": {
        "Borrower name": "Marlow Specimen",
        "Employer": "Example Lantern Works",
        "Base": "$6,500.00",
        "Overtime": "$550.00",
        "Bonus": "$400.00",
        "Total monthly income": "$8,450.00",  # The planted discrepancy: the lines make 7,450.
        "Other monthly payments": "$520.00",
    },
    "Loan and property": {
        "Loan number": "FH-2026-0193",
        "Property": "12 Imaginary Lane, Sampleton",
        "Purchase price": "$300,000.00",
        "Loan amount": "$240,000.00",
        "Interest rate": "6.5%",
        "Loan term": "30 years",
        "Principal and interest": "$1,516.96",
        "Housing payment with escrow": "$1,966.96",
        "Cash to close": "$66,400.00",
    },
}


def overstated_income() -> None:
    path = "loans/samples/overstated_income/application.pdf"
    with writing(path, "Sample loan application") as canvas:
        for heading, rows in OVERSTATED_INCOME.items():
            canvas.setFont("Helvetica-Bold", 14)
            canvas.drawString(72, 720, "Fable Home Lending (a fictional lender): loan application")
            canvas.setFont("Helvetica-Bold", 11)
            canvas.drawString(72, 690, heading)
            canvas.setFont("Helvetica", 11)
            for row, (label, value) in enumerate(rows.items()):
                canvas.drawString(72, 666 - 16 * row, label)
                canvas.drawString(260, 666 - 16 * row, value)
            canvas.showPage()


LENDER, PROPERTY = "Fable Home Lending", "48 Makebelieve Road, Sampleton, ST 00000"
HOME = ("7 Storybook Court", "Sampleton, ST 00000")
TAXES = {"Federal Income Tax": 1100, "Social Security": 620, "Medicare": 145, "State Tax": 335}
"""In hundredths of a percent."""


class Borrower(NamedTuple):
    name: str
    employer: str
    stated: int
    debts: dict[str, int]
    frequency: str
    hours: Decimal | None
    gross: int
    last_years_wages: int
    periods: list[tuple[str, str, str]]
    """The start, end and pay date of the year's fifth and sixth periods."""

    @property
    def taxes(self) -> dict[str, Decimal]:
        return {name: Decimal(self.gross * rate) / 10_000 for name, rate in TAXES.items()}

    @property
    def net(self) -> Decimal:
        return self.gross - sum(self.taxes.values(), Decimal())


AVERY = Borrower(
    name="Avery Placeholder",
    employer="Example Kite Works",
    stated=6500,
    debts={"Auto loan": 415, "Credit card": 65},
    frequency="Biweekly",
    hours=Decimal(80),
    gross=3000,
    last_years_wages=75_400,
    periods=[("02/23", "03/08", "03/11"), ("03/09", "03/22", "03/25")],
)
ROWAN = Borrower(
    name="Rowan Exemplar",
    employer="Notional Library Trust",
    stated=5600,  # Planted: the stubs make 4,800.
    debts={"Student loan": 220},
    frequency="Semi-monthly",
    hours=None,
    gross=2400,
    last_years_wages=56_400,
    periods=[("03/01", "03/15", "03/13"), ("03/16", "03/31", "03/31")],
)
Entries = list[tuple[int, str, Decimal | str]]
"""The day of the month, the description and the amount."""
AVERYS_PAY = "EXAMPLE KITE WORKS PAYROLL", AVERY.net
ROWANS_PAY = "NOTIONAL LIBRARY TRUST PAYROLL", ROWAN.net
BILLS: Entries = [
    (2, "Storybook Court Apartments rent", "-1950.00"),
    (5, "Pretend Motors auto loan payment", "-415.00"),
    (10, "Student loan payment", "-220.00"),
    (18, "Credit card payment", "-640.00"),
]
CHECKING: dict[int, Entries] = {
    2: [
        *BILLS,
        *((day, *AVERYS_PAY) for day in (11, 25)),
        *((day, *ROWANS_PAY) for day in (13, 27)),
        (6, "Card purchase Invented Grocers", "-212.46"),
        (12, "Sampleton Power and Water", "-188.20"),
        (17, "ATM withdrawal", "-200.00"),
        (20, "Card purchase Invented Grocers", "-247.91"),
        (24, "Check 1041", "-1325.00"),
    ],
    3: [
        *BILLS,
        *((day, *AVERYS_PAY) for day in (11, 25)),
        *((day, *ROWANS_PAY) for day in (13, 31)),
        (6, "Card purchase Invented Grocers", "-231.08"),
        (12, "Sampleton Power and Water", "-171.65"),
        (16, "Sampleton Transit fare", "-2.75"),
        (16, "Sampleton Transit fare", "-2.75"),
        (20, "Transfer from savings 7702", "6000.00"),
        (23, "Card purchase Invented Grocers", "-264.37"),
        (27, "Check 1042 earnest money", "-5000.00"),
    ],
}
SAVINGS: dict[int, Entries] = {
    2: [(27, "Interest paid", "31.20")],
    3: [
        (17, "Incoming wire from Q Nobody", "18000.00"),  # Planted: nothing explains it.
        (20, "Transfer to checking 3318", "-6000.00"),
        (31, "Interest paid", "38.45"),
    ],
}


def two_borrowers() -> None:
    with writing("loans/samples/two_borrowers.pdf", "Sample loan file") as canvas:
        pdf = Pdf(canvas)
        cover_letter(pdf)
        application(pdf)
        for borrower in (AVERY, ROWAN):
            pay_stubs(pdf, borrower)
            w2(pdf, borrower)
        loan_estimate(pdf)
        appraisal(pdf)
        checking, savings = Decimal("8420.15"), Decimal("41250.00")
        for month, entries in CHECKING.items():
            checking = statement(pdf, "Joint Checking", "0000-3318", month, checking, entries)
        savings = statement(pdf, "Joint Savings", "0000-7702", 2, savings, SAVINGS[2])
        for _ in range(2):  # Planted: this page is in the file twice.
            statement(pdf, "Joint Savings", "0000-7702", 3, savings, SAVINGS[3])


def cover_letter(pdf: Pdf) -> None:
    with pdf.page("Hypothetical Mortgage Brokers", ""):
        pdf.text("April 13, 2026")
        pdf.text("Dear underwriting team,")
        pdf.text(
            f"Here is the file of {AVERY.name} and {ROWAN.name}, who are buying their first home.",
            "They have sent proof of their pay and savings, and hope to close in May.",
            "Please tell us if you need anything more.",
        )
        pdf.text("Sincerely,", "Kit Figment")


def application(pdf: Pdf) -> None:
    for page, (role, borrower) in enumerate({"Borrower": AVERY, "Co-Borrower": ROWAN}.items(), 1):
        with pdf.page(LENDER, "Residential Loan Application", f"{page} of 2"):
            person = {f"{role} name": borrower.name, "Current address": ", ".join(HOME)}
            pdf.facts(f"{role} information", person | {"Employer": borrower.employer})
            pdf.table(
                [LEFT, -330],
                ["Gross monthly income", ""],
                ["Base", usd(borrower.stated)],
                ["Overtime", usd(0)],
                ["Bonus", usd(0)],
                ["Total monthly income", usd(borrower.stated)],
            )
            pdf.table(
                [LEFT, -330],
                ["Liabilities", "Monthly payment"],
                *([name, usd(payment)] for name, payment in borrower.debts.items()),
                ["Total monthly debt payments", usd(sum(borrower.debts.values()))],
            )
            if page == 1:
                loan = {"Application date": "04/06/2026", "Loan purpose": "Purchase"}
                loan |= {"Loan amount": usd(360_000), "Purchase price": usd(400_000)}
                pdf.facts("Loan and property", loan | {"Property address": PROPERTY})


def pay_stubs(pdf: Pdf, borrower: Borrower) -> None:
    gross, hours = Decimal(borrower.gross), borrower.hours
    for count, (start, end, paid) in enumerate(borrower.periods, 5):
        with pdf.page(borrower.employer, "Earnings Statement"):
            pdf.table(
                [LEFT, 190, 350, 460],
                ["Employee", "Pay Period", "Pay Date", "Pay Frequency"],
                [borrower.name, f"{start}/2026 - {end}/2026", f"{paid}/2026", borrower.frequency],
            )
            pay = [usd(gross), usd(gross * count)]
            worked = [f"{gross / hours:.2f}", f"{hours:.2f}"] if hours else ["", ""]
            pdf.table(
                [LEFT, -270, -350, -450, -RIGHT],
                ["Earnings", "Rate", "Hours", "Current", "Year to Date"],
                ["Regular" if hours else "Salary", *worked, *pay],
                ["Gross Pay", "", worked[1], *pay],
            )
            totals = {"Total Deductions": gross - borrower.net, "Net Pay": borrower.net}
            pdf.table(
                [LEFT, -450, -RIGHT],
                ["Deductions", "Current", "Year to Date"],
                *([name, usd(n), usd(n * count)] for name, n in (borrower.taxes | totals).items()),
            )
            pdf.text("Paid by direct deposit to the checking account ending in 3318.")


def w2(pdf: Pdf, borrower: Borrower) -> None:
    wages = Decimal(borrower.last_years_wages)
    federal, social, medicare, _ = (f"{wages * rate / 10_000:.2f}" for rate in TAXES.values())
    with pdf.page("Form W-2 Wage and Tax Statement", "2025"):
        stops, paid = [LEFT, 240, 400], f"{wages:.2f}"
        boxes = "c Employer's name", "1 Wages, tips, other comp.", "2 Federal income tax withheld"
        pdf.table(stops, boxes, [borrower.employer, paid, federal])
        boxes = "e Employee's name", "3 Social security wages", "4 Social security tax withheld"
        pdf.table(stops, boxes, [borrower.name, paid, social])
        boxes = "a Employee's SSN", "5 Medicare wages and tips", "6 Medicare tax withheld"
        pdf.table(stops, boxes, ["000-00-0000", paid, medicare])
        pdf.text("Copy B, to be filed with the employee's federal tax return.")


def loan_estimate(pdf: Pdf) -> None:
    with pdf.page(LENDER, "Loan Estimate", "1 of 2"):
        pdf.table(
            [LEFT, 140, 380, 460],
            ["Overview", "", "", ""],
            ["Date Issued", "04/07/2026", "Loan Term", "30 years"],
            ["Applicants", f"{AVERY.name} and {ROWAN.name}", "Purpose", "Purchase"],
            ["Property", PROPERTY, "Product", "Fixed Rate"],
            ["Sale Price", "$400,000", "Loan Type", "Conventional"],
        )
        pdf.table(
            [LEFT, 240, 340],
            ["Loan Terms", "", "Can this amount increase after closing?"],
            ["Loan Amount", "$360,000", "NO"],
            ["Interest Rate", "6.25%", "NO"],
            ["Monthly Principal & Interest", "$2,216.58", "NO"],
        )
        pdf.table(
            [LEFT, -330, -460],
            ["Projected Payments", "Years 1-8", "Years 9-30"],
            ["Principal & Interest", "$2,216.58", "$2,216.58"],
            ["Mortgage Insurance", "+ 120", "+ 0"],
            ["Estimated Escrow", "+ 520", "+ 520"],
            ["Estimated Total Monthly Payment", "$2,857", "$2,737"],
        )
        pdf.text("Estimated Taxes, Insurance & Assessments: $520 a month, all in escrow.")
        costs = {"Estimated Closing Costs": "$11,240", "Estimated Cash to Close": "$46,240"}
        pdf.facts("Costs at Closing", costs)
    with pdf.page(LENDER, "Closing Cost Details", "2 of 2"):
        pdf.table(
            [LEFT, -400],
            ["Loan Costs and Other Costs", ""],
            ["Origination Charges", "$2,700"],
            ["Appraisal, Credit and Title Services", "$3,140"],
            ["Taxes and Other Government Fees", "$1,460"],
            ["Prepaids and Initial Escrow", "$3,940"],
        )
        pdf.table(
            [LEFT, -400],
            ["Calculating Cash to Close", ""],
            ["Total Closing Costs", "$11,240"],
            ["Down Payment/Funds from Borrower", "$40,000"],
            ["Deposit", "-$5,000"],
            ["Estimated Cash to Close", "$46,240"],
        )


def appraisal(pdf: Pdf) -> None:
    with pdf.page("Imaginary Valuations", "Residential Appraisal Report"):
        subject = {"Property address": PROPERTY, "Borrower": f"{AVERY.name} and {ROWAN.name}"}
        pdf.facts("Subject", subject | {"Contract price": "$400,000", "Year built": "1994"})
        pdf.table(
            [LEFT, -330, -440, -RIGHT],
            ["Comparable sales", "Sale price", "Adjustment", "Adjusted price"],
            ["9 Daydream Drive", "$398,000", "+$5,500", "$403,500"],
            ["210 Tall Tale Terrace", "$415,000", "-$8,000", "$407,000"],
            ["63 Makebelieve Road", "$402,500", "+$2,000", "$404,500"],
        )
        pdf.facts("Reconciliation", {"Appraised value": "$405,000", "Effective date": "04/10/2026"})


def statement(
    pdf: Pdf, product: str, number: str, month: int, opening: Decimal, entries: Entries
) -> Decimal:
    """Draw one month of an account, and give its closing balance."""
    balance, money_in, rows = opening, Decimal(), []
    for day, text, value in sorted(entries, key=lambda entry: entry[0]):
        amount = Decimal(value)
        balance, money_in = balance + amount, money_in + max(amount, Decimal())
        sides = [f"{amount:,.2f}", ""] if amount > 0 else ["", f"{-amount:,.2f}"]
        rows.append([f"{month:02}/{day:02}", text, *sides, f"{balance:,.2f}"])
    start, end = date(2026, month, 1), date(2026, month + 1, 1) - date.resolution
    with pdf.page("Bank of Nowhere", f"{product} Statement"):
        pdf.text(AVERY.name.upper(), ROWAN.name.upper(), *(line.upper() for line in HOME))
        period = f"Statement period: {start:%m/%d/%Y} through {end:%m/%d/%Y}"
        pdf.text(f"Account number: {number}", period)
        pdf.table(
            [LEFT, -300],
            ["Account summary", ""],
            ["Beginning balance", usd(opening)],
            ["Deposits", usd(money_in)],
            ["Withdrawals", usd(opening + money_in - balance)],
            ["Ending balance", usd(balance)],
        )
        headings = ["Date", "Description", "Deposits", "Withdrawals", "Balance"]
        pdf.table([LEFT, 100, -390, -475, -RIGHT], headings, *rows)
    return balance
