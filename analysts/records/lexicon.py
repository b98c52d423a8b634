"""Words that mean the same in a document of any kind. What marks one kind is in its persona."""

import re


def _listed(text: str) -> tuple[str, ...]:
    return tuple(" ".join(each.split()) for each in text.split(","))


MONEY_IN = _listed(
    """credit, deposit, addition, paid in, money in, added, incoming, inflow, funds in, amount in,
    receipt, cr, refund, interest paid, interest earned, dividend"""
)
MONEY_OUT = _listed(
    """debit, withdrawal, subtraction, paid out, money out, subtracted, outgoing, outflow,
    funds out, amount out, dr, payment, charge, fee, purchase, deduction, withdrawn, spent"""
)
CHECKS = _listed("check, draft")
"""As a table's title they are money out. Over a column they may be only numbers."""
BALANCE = _listed("balance")
NOT_POSTED = _listed("pending, scheduled, upcoming, outstanding, returned unpaid")
CARRIED = _listed(
    """balance forward, brought forward, carried forward, balance b/f, balance c/f, carried over,
    brought over, continued balance"""
)
TOTALS = _listed("total, grand total, totaling, totalling")
SUBTOTALS = _listed("subtotal, page total")

HEADINGS = {
    "date": _listed("date, posted, post, effective"),
    "description": _listed(
        """description, details, item, particulars, transaction, payee, memo, narrative, service,
        product, activity"""
    ),
    "amount": _listed("amount"),
}
"""What a table's column of each name is headed, besides its own labels."""

QUALIFIERS = _listed(
    "previous, prior, average, minimum, maximum, next, other, spouse, if, not, excluding, than"
)
"""Beside a label, these make it the label of something else."""

FILLER = frozenset(
    _listed(
        """a, as, at, on, for, from, in, is, was, are, per, month, mo, year, yr, usd, eur, gbp, cad,
        aud, inr, us, rs, cr, dr, od, db, x, am, pm, to, through, thru, est, estimated, jan, feb,
        mar, apr, may, jun, jul, aug, sep, sept, oct, nov, dec, january, february, march, april,
        june, july, august, september, october, november, december, monday, tuesday, wednesday,
        thursday, friday, saturday, sunday"""
    )
)
"""Stems that may stand between a label and its value."""

FORM_WORDS = frozenset(
    _listed(
        """name, number, id, date, address, period, pay, account, ssn, ein, department, dept, total,
        amount, statement, rate, status, employee, employer, earning, tax, deduction, summary,
        information, info, detail, description, type, code, zip, city, state, phone, telephone,
        email, balance, current, yeartodate, hour, location, title, position, frequency, check,
        initial, suffix, suff, first, last, middle, signature, birth, sex, member, patient,
        provider, claim, policy, insured, borrower, contribution, service, copy, form, wage, income,
        paid, holder, relationship, subscriber, question, inquiry, office, branch, box, payment,
        invoice, loan, benefit, charge, requested, deposit, saving, checking, mm, dd, yy, yyyy,
        attn, customer, continued, coverage, application, file, co, applicant, to, from, due,
        order, resp, part, covered, deductible, billed, allowed, copay, coinsurance, discount"""
    )
)
"""Stems that labels are made of, and people's names are not."""

TITLE_WORDS = frozenset(_listed("statement, invoice, explanation, receipt, estimate, itemized"))
"""Stems that a document's title starts with, and no organisation's name does."""

ORGANISATION = re.compile(
    r"""\b(?:inc|llc|l\.l\.c|llp|lp|pllc|pc|plc|ltd|limited|corp|corporation|incorporated|gmbh|b\.v
    |(?<=\s)co|company|companies|associates|association|group|partners|holdings|enterprises|bank|union
    |industries|works|services|systems|solutions|technologies|labs|hospital|clinic|health|medical
    |university|college|school|district|county|logistics|manufacturing|foods|market|airlines
    |insurance|mutual|financial|center|centre|foundation|agency|studio|supply|dental|pharmacy
    |n\.a)\b""",
    re.IGNORECASE | re.VERBOSE,
)
STREET = re.compile(
    r"(?i)\d+[a-z]?(?:-\d+)? +\S*[a-z]{2}|\d+ [nsew]\b|p\.? ?o\.? ?box|(?:apt|suite|ste|unit)\b"
)
TOWN = re.compile(r"[^\W\d]{2}[,.]? *\b[A-Za-z]{2,14}[,.]? *\d{5,6}(?: ?-[\d ]{4,6})?\s*(?:USA?)?$")
