"""Documents that use the words and amounts of the known kinds, and are of none of them."""

from typing import Any

from tests.made_up.dice import Dice, Document, dollars
from tests.made_up.paper import Paper, columns

TEXTS = {
    "cover letter": (
        "Re: the file of {name}",
        "Enclosed are two pay stubs, a W-2, a bank statement and the appraisal. The ending "
        "balance of {large} includes a gift, and gross pay rose to {small} on {day}.",
    ),
    "gift letter": (
        "Gift Letter",
        "I, {name}, gave {large} on {day} toward the purchase of a home. No repayment is expected. "
        "The money came from my savings account, and is no part of the loan amount.",
    ),
    "job offer": (
        "Offer of Employment",
        "Dear {name}, we are glad to offer you a salary of {large} a year, paid biweekly, less "
        "taxes and deductions. Your first pay date will be {day}.",
    ),
    "contract": (
        "Services Agreement",
        "This agreement is made on {day} with {name}. The contractor will send an invoice each "
        "month, due 30 days from the invoice date. The total shall not exceed {large}. The "
        "contractor shall keep an insurance policy with a deductible of at most {small}.",
    ),
    "lease": (
        "Residential Lease",
        "The tenant, {name}, shall make a monthly payment of {small} from {day}. The security "
        "deposit is held in an account that bears an interest rate of 0.5%.",
    ),
    "card offer": (
        "You are pre-approved",
        "{name}, move a balance of up to {large} by {day}, and pay no interest for 15 months.",
    ),
    "utility notice": (
        "Notice of a Change in Rates",
        "From {day} these rates apply to your account. This is not a bill, and nothing is due.",
    ),
}
TABLES = {
    "card offer": [
        ["Interest Rates and Fees", "Terms"],
        ["Annual Percentage Rate (APR) for Purchases", "24.99%"],
        ["Annual Fee", "$95.00"],
        ["Balance Transfer", "$5.00 or 3%"],
        ["Late Payment", "Up to $40.00"],
    ],
    "utility notice": [
        ["Description", "New amount"],
        ["Monthly service charge", "$14.50"],
        ["Delivery, typical home", "$48.20"],
        ["Total for a typical home", "$62.70"],
    ],
}


def other(seed: int, **traits: Any) -> Document:
    """A document from which no record should be read."""
    dice = Dice("other", seed, traits)
    paper, subject = Paper(dice), dice.trait("subject", *TEXTS)
    title, text = TEXTS[subject]
    facts = {"name": str(dice.person()), "day": dice.spell(dice.day())}
    facts |= {"large": dollars(dice.amount(9000, 90_000)), "small": dollars(dice.amount(500, 3000))}
    paper.title(dice.firm("Partners", "Services Inc.", "Financial"))
    paper.lines(*dice.address(), "", dice.spell(dice.day()), "", facts["name"], *dice.address())
    paper.heading(title.format(**facts))
    paper.prose(text.format(**facts))
    if table := TABLES.get(subject):
        (left, right), *rows = table
        paper.table(columns((left, 3, "<"), (right, 1, ">"), right=450), rows)
    paper.lines("", f"Questions? Call {dice.phone()}.", "", str(dice.person()))
    return dice.document(paper.pdf(), [])
