"""Invoices."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from tests.made_up.dice import ZERO, Dice, Document, cents, record, share
from tests.made_up.paper import RIGHT, Paper, columns

WORK = [
    "Labor, journeyman",
    "Drywall 1/2 in, 4 x 8 sheet",
    "Dehumidifier rental, 3 days at 45.00",
    "Front bumper cover\nPart 52119-0X918, painted to match",
    "Total station survey",
    "Tax records copy fee",
    "Disposal of debris",
    "Architectural shingles, 30 year, with underlayment and ridge cap, delivered to the roof",
    "Shipping crate, plywood",
]


def invoice(seed: int, **traits: Any) -> Document:
    """An invoice. Its `total` is for its own lines, whatever was owed or paid before."""
    dice = Dice("invoice", seed, traits)
    paper, day = Paper(dice), dice.day()
    number = dice.pick("{}", "INV-{}", f"{day.year}-{{}}", "A{}/2").format(dice.digits(5))
    has_commas = dice.flag("decimal_commas", 6)

    def money(amount: Decimal) -> str:
        text = dice.money(amount)
        return text.translate(str.maketrans(",.", ".,")) if has_commas else text

    _head(dice, paper, number, day)
    specs = {
        "item": ("Item", 0.6, "<"),
        "date": ("Service Date", 1.7, "<"),
        "text": (dice.pick("Description", "Product or service", "Details"), 4.0, "<"),
        "count": (dice.pick("Qty", "Quantity", "Hrs/Qty"), 1.0, ">"),
        "price": (dice.pick("Unit Price", "Rate", "Each"), 1.3, ">"),
        "amount": (dice.pick("Amount", "Total", "Line Total", "Ext. Price"), 1.4, ">"),
    }
    order = dice.trait(
        "order",
        "text count price",
        "count text price",
        "item text price count",
        "date text",
        "text",
    )
    names = [*order.split(), "amount"]
    rows, amounts = [], []
    for n in range(dice.trait("lines", 1, 3, 5, 9, 70)):
        count, price = dice.pick(1, 1, 2, 4, 12), dice.amount(4, 600)
        text = dice.pick(*WORK)
        if n == 2 and dice.flag("credit_line", 4):
            text, count, price = "Core return credit", 1, cents(-3)
        amounts.append(price * count)
        cells = {"item": str(n + 1), "date": dice.spell(day - timedelta(3)), "text": text}
        cells |= {"count": str(count), "price": money(price), "amount": money(amounts[-1])}
        rows.append([cells[name] for name in names])
    paper.table(
        columns(*(specs[name] for name in names)), rows, repeat=dice.flag("headings_repeat")
    )
    total, sums = _sums(dice, sum(amounts, ZERO))
    paper.need(len(sums) + 5)
    paper.skip()
    paper.beside(
        lambda: paper.prose(
            "Thank you. Late payments bear 1.5% a month, at least $25.00.", right=250
        ),
        lambda: paper.pairs([(label, money(n)) for label, n in sums], x=380, width=189),
    )
    if dice.flag("remittance_slip", 4):
        paper.heading("Please detach and return with your payment")
        slip = [("Invoice", number), ("Amount Due", money(sums[-1][1])), ("Amount Enclosed", "$")]
        paper.pairs(slip, "above", width=400)
    lines = [{"amount": amount} for amount in amounts]
    key = record(
        "invoice", paper.since(), invoice_number=number, invoice_date=day, total=total, lines=lines
    )
    return dice.document(paper.pdf(), [key])


def _head(dice: Dice, paper: Paper, number: str, day: date) -> None:
    style = dice.trait("head", "colon", "tab", "above", "in title")
    title = f"Invoice #{number}" if style == "in title" else dice.pick("INVOICE", "Invoice")
    paper.put(RIGHT, paper.y + 6, title, ">", 15, bold=True)
    paper.title(dice.firm("Restoration LLC", "Auto Body", "Roofing & Siding", "Plumbing Co."))
    facts = [
        (dice.pick("Invoice No.", "Invoice #", "Invoice Number", "Number"), number),
        (dice.pick("Invoice Date", "Date", "Date of issue", "Issued"), dice.spell(day)),
        ("Due Date", dice.spell(day + timedelta(30))),
        (dice.pick("P.O. Number", "Customer No.", "Claim #"), dice.digits(6)),
    ][style == "in title" :]
    if style == "above":
        paper.lines(*dice.address(), "")
        paper.pairs(facts, "above", width=532)
        paper.skip()
    else:
        paper.beside(
            lambda: paper.lines(*dice.address(), dice.phone()),
            lambda: paper.pairs(facts, "tab" if style == "tab" else "colon", 400),
        )
    customer = [str(dice.person()), *dice.address()]
    paper.beside(
        lambda: paper.lines("Bill To", *customer),
        lambda: paper.lines(dice.pick("Ship To", "Job Site"), *customer, x=240),
    )


def _sums(dice: Dice, subtotal: Decimal) -> tuple[Decimal, list[tuple[str, Decimal]]]:
    """The invoice's own total, and the lines that are printed below its table."""
    steps = []
    discount = share(subtotal, 10) if dice.flag("discount", 4) else ZERO
    total = subtotal - discount
    if discount:
        steps.append(("Discount (10%)", dice.pick(discount, -discount)))
    if dice.flag("tax"):
        steps.append((dice.pick("Sales Tax", "Tax (7.25%)", "Tax"), share(total, "7.25")))
        total += steps[-1][1]
    if dice.flag("shipping", 4):
        steps.append((dice.pick("Shipping & Handling", "Freight"), dice.amount(8, 90)))
        total += steps[-1][1]
    sums = [(dice.pick("Subtotal", "Sub Total"), subtotal), *steps] if steps else []
    match dice.trait("after_total", "nothing", "nothing", "previous balance", "payment"):
        case "previous balance":
            owed = dice.amount(50, 900)
            sums += [(dice.pick("Total", "Current Charges"), total), ("Previous Balance", owed)]
            sums.append((dice.pick("Total Due", "Amount Due"), total + owed))
        case "payment":
            paid = share(total, dice.pick(25, 100))
            sums += [("Total", total), ("Payments/Credits", -paid), ("Balance Due", total - paid)]
        case _:
            sums.append((dice.pick("TOTAL", "Invoice Total", "Amount Due", "Grand Total"), total))
    return total, sums
