"""The claims team's sample PDFs, with their planted problems."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import NamedTuple

from scripts.samples.drawing import LEFT, RIGHT, Pdf, usd, writing

INSURER, INSURED = "Parable Mutual Insurance", "Sasha Standin"
RESIDENCE = "5 Fairytale Way, Sampleton, ST 00000"


class Invoice(NamedTuple):
    vendor: str
    number: str
    issued: str
    served: str
    lines: list[tuple[str, int, int]]
    """Each one's description, quantity and unit price."""
    tax_percent: int = 0
    note: str = "Payment is due within 30 days."


DRYING = Invoice(
    "Mythical Drying Services",
    "MD-5521",
    "03/16/2026",
    "03/10/2026",
    [("Water extraction", 1, 900), ("Dehumidifier, per day", 12, 140), ("Mold treatment", 1, 600)],
)
INVOICES = {
    "plumber": Invoice(
        "Pretend Plumbing",
        "PP-1187",
        "03/10/2026",
        "03/09/2026",
        [("Emergency call", 1, 250), ("Labor, per hour", 6, 135), ("Pipe and fittings", 1, 180)],
    ),
    "drying": DRYING,
    # Planted: the same invoice, sent again.
    "drying_reminder": DRYING._replace(note="Second notice. Please pay promptly."),
    "flooring": Invoice(
        "Unreal Floors",
        "UF-2093",
        "04/03/2026",
        "04/01/2026",
        [("Oak flooring, per sq ft", 320, 11), ("Installation, per hour", 24, 70)],
        tax_percent=8,
    ),
    # Planted: the work was done before the cover began.
    "valve": Invoice(
        "Pretend Plumbing", "PP-0764", "06/13/2025", "06/12/2025", [("Replace main valve", 1, 480)]
    ),
}


def water_damage() -> None:
    with claim_page("policy", INSURER, "Homeowners Policy Declarations") as pdf:
        facts = {"Policy number": "HO-0042-7719", "Named insured": INSURED}
        facts |= {"Insured location": RESIDENCE, "Policy period": "07/01/2025 to 07/01/2026"}
        pdf.facts("Policy", facts | {"Annual premium": usd(1640)})
        pdf.table(
            [LEFT, -330, -440, -RIGHT],
            ["Coverage", "Limit", "Deductible", "Coinsurance"],
            ["Fire and smoke", "$320,000", "$500", "0%"],
            ["Wind and hail", "$320,000", "$2,500", "0%"],
            ["Water damage", "$15,000", "$1,000", "10%"],
            ["Theft", "$25,000", "$250", "0%"],
        )
        pdf.text("Coinsurance is the insured's share of a loss, after the deductible.")
    with claim_page("claim_form", INSURER, "Property Claim Form") as pdf:
        facts = {"Claim number": "CL-26-00318", "Policy number": "HO-0042-7719"}
        pdf.facts("Claimant", facts | {"Claimant name": INSURED, "Address": RESIDENCE})
        facts = {"Date of loss": "03/09/2026", "Type of loss": "Water damage"}
        pdf.facts("Loss", facts | {"Amount claimed": usd(13_696), "Date signed": "04/08/2026"})
        pdf.text("A pipe burst under the kitchen sink overnight, and flooded the ground floor.")
    for name, invoice in INVOICES.items():
        with claim_page(f"invoice_{name}", invoice.vendor, "Invoice") as pdf:
            pdf.table(
                [LEFT, 240, 350, 460],
                ["Bill to", "Invoice number", "Invoice date", "Service date"],
                [INSURED, invoice.number, invoice.issued, invoice.served],
            )
            subtotal = sum(count * price for _, count, price in invoice.lines)
            tax = Decimal(subtotal * invoice.tax_percent) / 100
            pdf.table(
                [LEFT, -350, -450, -RIGHT],
                ["Description", "Quantity", "Unit price", "Amount"],
                *([text, str(n), usd(price), usd(n * price)] for text, n, price in invoice.lines),
                ["", "", "Subtotal", usd(subtotal)],
                ["", "", "Sales tax", usd(tax)],
                ["", "", "Total", usd(subtotal + tax)],
            )
            pdf.text(invoice.note)


@contextmanager
def claim_page(name: str, issuer: str, title: str) -> Iterator[Pdf]:
    with writing(f"claims/samples/water_damage/{name}.pdf", f"Sample: {title}") as canvas:
        pdf = Pdf(canvas)
        with pdf.page(issuer, title):
            yield pdf
