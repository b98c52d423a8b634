"""Writes the PDF in the loans team's sample packet. Needs reportlab, from the `test` extra."""

from pathlib import Path

from reportlab.lib.pagesizes import LETTER  # type: ignore[import-untyped]
from reportlab.pdfgen.canvas import Canvas  # type: ignore[import-untyped]

PACKET = Path(__file__).parents[1] / "personas/teams/loans/samples/overstated_income"

PAGES = {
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


def main() -> None:
    canvas = Canvas(str(PACKET / "application.pdf"), pagesize=LETTER, invariant=True)
    canvas.setTitle("Sample loan application")
    for heading, rows in PAGES.items():
        canvas.setFont("Helvetica-Bold", 14)
        canvas.drawString(72, 720, "Fable Home Lending (a fictional lender): loan application")
        canvas.setFont("Helvetica-Bold", 11)
        canvas.drawString(72, 690, heading)
        canvas.setFont("Helvetica", 11)
        for row, (label, value) in enumerate(rows.items()):
            canvas.drawString(72, 666 - 16 * row, label)
            canvas.drawString(260, 666 - 16 * row, value)
        canvas.showPage()
    canvas.save()


if __name__ == "__main__":
    main()
