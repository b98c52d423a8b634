"""Policy declarations and claim forms."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from tests.made_up.dice import ZERO, Dice, Document, dollars, record
from tests.made_up.paper import Paper, columns

COVERAGES = {
    "Auto": ["Property Damage Liability", "Medical Payments", "Collision", "Comprehensive"],
    "Homeowners": ["A. Dwelling", "B. Other Structures", "C. Personal Property", "Water Backup"],
    "Health": ["Hospital Care", "Outpatient Surgery", "Physical Therapy", "Dental Care"],
}
LOSSES = {
    "Water damage": "A supply line burst on the second floor and soaked the ceiling below.",
    "Collision": "I was stopped at a light when a van hit the rear of my car at about 15 mph.",
    "Theft": "The garage was forced open, and a bicycle bought on 05/02/2022 for $900 was taken.",
}


def _insurer(dice: Dice) -> str:
    return dice.firm("Mutual Insurance Company", "Casualty & Indemnity", "Assurance Co.")


def policy(seed: int, **traits: Any) -> Document:
    """The declarations of an auto, home or health policy."""
    dice = Dice("policy", seed, traits)
    paper, insured, start = Paper(dice), dice.person(), dice.day()
    line = dice.trait("line", *COVERAGES)
    end = start + timedelta(182 if line == "Auto" else 365)
    number = f"{line[0]}P-{dice.digits(7)}"
    paper.title(_insurer(dice))
    title = dice.pick("Policy Declarations", "Renewal Declarations", "Policy Schedule")
    paper.title(f"{line} {title}", size=11)
    first, last = dice.spell(start), dice.spell(end)
    dates = {
        "range": [("Policy Period", f"{first} to {last}")],
        "with hours": [("Policy Period", f"From {first} 12:01 a.m. to {last} 12:01 a.m.")],
        "two labels": [("Effective Date", first), ("Expiration Date", last)],
    }[dice.trait("period_label", "range", "with hours", "two labels")]
    facts = [(dice.pick("Policy Number", "Policy No."), number), *dates]
    label = dice.pick("Named Insured", "Policyholder", "Insured")
    if (style := dice.trait("head", "blocks", "tab", "colon", "above")) == "blocks":
        paper.pairs(facts, "colon")
        paper.skip()
        paper.beside(
            lambda: paper.lines(f"{label} and Mailing Address", str(insured), *dice.address()),
            lambda: paper.lines("Your Agent", str(dice.person()), dice.phone(), x=340),
        )
    else:
        paper.pairs([(label, str(insured)), *facts], style, width=532)
    paper.skip()
    has_column = dice.flag("deductible_column")
    deductible = dice.pick(250, 500, 1000)
    rows, keyed, premiums = [], [], []
    for n, name in enumerate(dice.some(COVERAGES[line], 3, 4)):
        limit, own = dice.between(1, 80) * 5000, deductible * (1 + n % 2 * has_column)
        premiums.append(dice.amount(20, 700))
        last_cell = f"{dice.pick(10, 20)}%" if line == "Health" else dollars(premiums[-1])
        rows.append([name, f"${limit:,}", *[f"${own:,}"] * has_column, last_cell])
        keyed.append({"limit": limit, "coverage": name, "deductible": own if has_column else None})
    layout = columns(
        (dice.pick("Coverage", "Coverages"), 2.5, "<"),
        (dice.pick("Limit", "Limit of Liability", "Maximum Benefit"), 1.3, ">"),
        *[("Deductible", 1.0, ">")] * has_column,
        ("Coinsurance" if line == "Health" else "Premium", 1, ">"),
    )
    paper.table(layout, rows)
    sums = [("Deductible", f"${deductible:,}")] * (not has_column)
    paper.skip()
    paper.pairs([*sums, ("Total Premium", dollars(sum(premiums, ZERO)))], x=320, width=249)
    paper.prose("This is not a bill. Forms and endorsements: PL 100 (05/11), PL 214 (10/19).")
    key = record(
        "policy",
        paper.since(),
        insured_name=insured,
        policy_number=number,
        cover_start=start,
        cover_end=end,
        deductible=None if has_column else deductible,
        coverages=keyed,
    )
    return dice.document(paper.pdf(), [key])


def claim_form(seed: int, **traits: Any) -> Document:
    """A policyholder's notice of a loss."""
    dice = Dice("claim_form", seed, traits)
    paper, claimant, day = Paper(dice), dice.person(), dice.day()
    number, cause = f"HP-{dice.digits(7)}", dice.pick(*LOSSES)
    claimed: Decimal = dice.amount(300, 20_000)
    paper.title(_insurer(dice))
    paper.title(dice.pick("Claim Form", "First Notice of Loss", "Sworn Proof of Loss"), size=11)
    who = [
        (
            dice.pick("Claimant Name", "Name of Insured", "Policyholder", "Your full name"),
            str(claimant),
        ),
        (dice.pick("Policy Number", "Policy #"), number),
        ("Date of Birth", dice.spell(day.replace(1980, day=9))),
    ]
    what = [
        (dice.pick("Date of Loss", "Date of Incident", "When did it happen?"), dice.spell(day)),
        ("Date Reported", dice.spell(day + timedelta(2))),
        (dice.pick("Type of Loss", "Cause of Loss"), cause),
    ]
    sums = [(dice.pick("Amount Claimed", "Total Claimed", "Estimated Loss"), dollars(claimed))]
    style = dice.trait("layout", "boxes", "boxes", "tab", "colon", "dots")
    for heading, facts in {
        "1. About you": who,
        "2. About the loss": what,
        "3. Your claim": sums,
    }.items():
        paper.heading(heading)
        if style == "boxes":
            paper.boxes(facts)
        else:
            paper.pairs(facts, style, width=360)
    paper.heading("4. Describe what happened")
    paper.prose(LOSSES[cause], "A false claim may be punished by a fine of up to $10,000.")
    paper.pairs(
        [("Signature", f"/s/ {claimant}"), ("Date", dice.spell(day + timedelta(5)))], "above"
    )
    values = {"claimant_name": claimant, "policy_number": number, "loss_date": day}
    key = record("claim_form", paper.since(), **values, amount_claimed=claimed)
    return dice.document(paper.pdf(), [key])
