"""CMS-1500 claims and explanations of benefits."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from tests.made_up.dice import ZERO, Dice, Document, Key, Person, cents, record, share
from tests.made_up.paper import Paper, columns

SERVICES = {"99213": "Office visit", "80053": "Lab panel", "71046": "X-ray", "97110": "Therapy"}
ONE_TABLE = columns(
    ("Patient Name", 2.6, "<"),
    ("Claim Number", 1.6, "<"),
    ("Service Date", 1.2, "<"),
    *((n, 1.1, ">") for n in ("Billed", "Allowed", "Deductible", "Coins.", "Paid", "Pt. Resp.")),
    right=750,
)


def cms1500(seed: int, **traits: Any) -> Document:
    """A professional claim of up to six lines."""
    dice = Dice("cms1500", seed, traits)
    paper, day = Paper(dice, font="Helvetica"), dice.day()
    patient, spouse = dice.people(2)
    insured = spouse if dice.flag("dependant") else patient
    mark = dice.trait("cents_mark", " ", "  ", ".")

    def money(amount: Decimal) -> str:
        return str(amount).replace(".", mark)

    paper.title("HEALTH INSURANCE CLAIM FORM")
    paper.lines("APPROVED BY NATIONAL UNIFORM CLAIM COMMITTEE (NUCC) 02/12")
    order = "(Last Name, First Name, Middle Initial)"
    street, town = dice.address()
    paper.boxes(
        [
            ("1. MEDICARE  MEDICAID  GROUP HEALTH PLAN", "X"),
            ("1a. INSURED'S I.D. NUMBER", "W" + dice.digits(9)),
        ],
        [
            (f"2. PATIENT'S NAME {order}", patient.filed.upper()),
            ("3. PATIENT'S BIRTH DATE", "04  12  1988"),
            (f"4. INSURED'S NAME {order}", insured.filed.upper()),
        ],
        [
            ("5. PATIENT'S ADDRESS (No., Street)", street),
            ("6. PATIENT RELATIONSHIP TO INSURED", "Self" if insured is patient else "Spouse"),
            ("7. INSURED'S ADDRESS (No., Street)", street),
        ],
        [
            ("CITY, STATE, ZIP CODE", town),
            ("11. INSURED'S POLICY GROUP OR FECA NUMBER", dice.digits(6)),
        ],
        [
            ("17. NAME OF REFERRING PROVIDER", f"{dice.person()} MD"),
            ("20. OUTSIDE LAB?   $ CHARGES", ""),
        ],
        [("21. DIAGNOSIS OR NATURE OF ILLNESS OR INJURY", "A. M54.50    B. 724.20")],
    )
    layout = columns(
        ("", 0.3, "<"),
        ("24. A. DATE(S) OF SERVICE From", 1.5, "<"),
        ("To", 1.1, "<"),
        ("B. PLACE OF SERVICE", 1.1, "^"),
        ("D. PROCEDURES CPT/HCPCS", 1.6, "<"),
        ("E. DIAGNOSIS POINTER", 1.3, "^"),
        ("F.\n$ CHARGES", 1.4, ">"),
        ("G. DAYS OR UNITS", 1.1, "^"),
        ("J. RENDERING PROVIDER ID. #", 1.7, "<"),
    )
    charges = [dice.pick(dice.amount(20, 1400), cents(75)) for _ in range(dice.between(1, 6))]
    when, provider = f"{day:%m  %d  %y}", dice.digits(10)
    rows = [[when, when, "11", dice.pick(*SERVICES), "A", money(n), "1", provider] for n in charges]
    rows += [[""] * 8] * (6 - len(rows))
    paper.table(layout, [[str(n), *row] for n, row in enumerate(rows, 1)])
    total, paid = sum(charges, ZERO), cents(dice.pick(0, 20))
    printed = total + 10 if dice.flag("total_is_off", 6) else total
    paper.boxes(
        [
            ("25. FEDERAL TAX I.D. NUMBER", dice.digits(9)),
            ("26. PATIENT'S ACCOUNT NO.", dice.digits(5)),
            ("28. TOTAL CHARGE", f"$  {money(printed)}"),
            ("29. AMOUNT PAID", f"$  {money(paid)}"),
            ("30. BALANCE DUE", f"$  {money(printed - paid)}"),
        ],
        [
            ("31. SIGNATURE OF PHYSICIAN", "Signature on file"),
            ("33. BILLING PROVIDER INFO", dice.firm("Clinic")),
        ],
    )
    paper.lines("APPROVED OMB-0938-1197 FORM 1500 (02-12)")
    lines = [{"amount": charge} for charge in charges]
    key = record("cms1500", paper.since(), patient=patient, total=printed, lines=lines)
    return dice.document(paper.pdf(), [key])


class Claim(NamedTuple):
    patient: Person
    number: str
    day: date
    services: list[tuple[str, list[Decimal]]]
    """Each one's code, then what was billed, allowed, deducted, shared, paid and left owing."""

    @property
    def totals(self) -> list[Decimal]:
        return _totals([amounts for _, amounts in self.services])


def _totals(rows: list[list[Decimal]]) -> list[Decimal]:
    return [sum(column, ZERO) for column in zip(*rows, strict=True)]


def _claim(dice: Dice, patient: Person) -> Claim:
    services, is_denied = [], dice.between(1, 8) == 1
    for code in dice.some(list(SERVICES), 1, 4):
        billed = dice.amount(60, 1500)
        allowed = ZERO if is_denied else share(billed, dice.between(45, 90))
        deducted = min(allowed, cents(dice.pick(0, 0, 25)))
        shared = share(allowed - deducted, 20)
        owed = deducted + shared
        services.append((code, [billed, allowed, deducted, shared, allowed - owed, owed]))
    number = dice.trait("claim_numbers", "{}", "E{}A", "24-{}-00").format(dice.digits(9))
    return Claim(patient, number, dice.day(), services)


def eob(seed: int, **traits: Any) -> Document:
    """An explanation of benefits for a member, or a provider's remittance advice."""
    dice = Dice("eob", seed, traits)
    layout = dice.trait("layout", "member", "member", "summary", "remittance", "one table")
    is_for_provider = layout in ("remittance", "one table")
    paper = Paper(dice, landscape=is_for_provider)
    family = dice.people(3)
    patients = [
        dice.person() if is_for_provider else dice.pick(*family)
        for _ in range(dice.trait("claims", 1, 2, 3, 6))
    ]
    claims = [_claim(dice, patient) for patient in patients]
    totals = _totals([claim.totals for claim in claims])
    paper.title(dice.firm("Health Plan", "Mutual Health"))
    issued = dice.spell(max(claim.day for claim in claims) + timedelta(20))
    if is_for_provider:
        paper.title(dice.pick("Remittance Advice", "Explanation of Payment"), size=11)
        facts = [("Payee", dice.firm("Clinic")), ("Check/EFT #", dice.digits(8)), ("Date", issued)]
        paper.pairs([*facts, ("Check Amount", dice.money(totals[4]))], "colon")
    else:
        paper.title("Explanation of Benefits: this is not a bill", size=11)
        facts = [("Subscriber", str(family[0])), ("Member ID", dice.digits(9)), ("Date", issued)]
        paper.beside(
            lambda: paper.lines(str(family[0]), *dice.address()),
            lambda: paper.pairs(facts, "tab", 340),
        )
    if layout == "one table":
        paper.headings(ONE_TABLE)
    keys: list[Key] = []
    draw = {"member": _detail, "summary": _summary, "remittance": _remitted, "one table": _row}
    for claim in claims:
        if layout != "one table":
            paper.need(14)
        draw[layout](dice, paper, claim)
        values = {"patient": claim.patient, "claim_number": claim.number}
        pages = paper.since(paper.page)
        keys.append(record("eob", pages, **values, billed=claim.totals[0], paid=claim.totals[4]))
    if len(claims) > 1 and dice.flag("grand_total"):
        paper.heading("Totals for all claims")
        sums = [("Total billed", dice.money(totals[0])), ("Total paid", dice.money(totals[4]))]
        paper.pairs(sums, dice.pick("right", "above"))
    if not is_for_provider:
        paper.heading("Your plan year so far")
        paper.prose(
            "You have met $425.00 of your $1,500.00 deductible. You may appeal in 180 days."
        )
    return dice.document(paper.pdf(), keys)


def _headings(dice: Dice) -> list[str]:
    billed = dice.trait("billed", "Amount Billed", "Provider Charges", "Submitted", "Total Charge")
    paid = dice.trait("paid", "Plan Paid", "Paid to Provider", "Benefit Amount", "We Paid")
    return [billed, "Allowed Amount", "Deductible", "Coinsurance", paid, "You May Owe"]


def _identify(dice: Dice, paper: Paper, claim: Claim) -> None:
    facts = [
        (dice.trait("patient", "Patient", "Patient Name", "Services for"), str(claim.patient)),
        (dice.trait("claim", "Claim Number", "Claim #", "Claim ID"), claim.number),
        ("Provider", dice.firm("Clinic", "Imaging")),
    ]
    paper.skip()
    match dice.trait("identity", "colon", "above", "one line"):
        case "one line":
            paper.lines("     ".join(f"{label}: {value}" for label, value in facts), bold=True)
        case style:
            paper.pairs(facts, style, width=532)


def _detail(dice: Dice, paper: Paper, claim: Claim) -> None:
    _identify(dice, paper, claim)
    specs = [("Date of Service", 1.0, "<"), ("Service", 1.1, "<")]
    rows = [
        [f"{claim.day:%m/%d/%y}", SERVICES[code], *map(dice.money, amounts)]
        for code, amounts in claim.services
    ]
    total = ["", dice.trait("total", "Total", "Claim Total"), *map(dice.money, claim.totals)]
    paper.table(columns(*specs, *((name, 1.1, ">") for name in _headings(dice))), rows, total)


def _summary(dice: Dice, paper: Paper, claim: Claim) -> None:
    _identify(dice, paper, claim)
    rows = list(zip(_headings(dice), map(dice.money, claim.totals), strict=True))
    paper.pairs(rows, dice.trait("summary", "right", "dots"), x=60)


def _remitted(dice: Dice, paper: Paper, claim: Claim) -> None:
    label = dice.trait("claim", "ICN", "CLAIM NO", "PAYER CLAIM #")
    ids = f"MBR ID {dice.digits(9)}     ACNT {dice.digits(6)}     {label} {claim.number}"
    paper.lines("", f"NAME {claim.patient.filed.upper()}     {ids}")
    names = ["BILLED", "ALLOWED", "DEDUCT", "COINS", "PROV PD", "PT RESP"]
    layout = columns(
        ("SERV DATE", 1, "<"), ("PROC", 1.2, "<"), *((n, 1, ">") for n in names), right=750
    )
    rows = [[f"{claim.day:%m%d%y}", code, *map(str, amounts)] for code, amounts in claim.services]
    paper.table(layout, rows, ["", "CLAIM TOTALS", *map(str, claim.totals)])


def _row(dice: Dice, paper: Paper, claim: Claim) -> None:
    cells = [claim.patient.filed, claim.number, f"{claim.day:%m/%d/%Y}"]
    paper.row(ONE_TABLE, [*cells, *map(dice.money, claim.totals)])
