"""A small team that reads records, and a packet for it."""

from analysts.documents import Document, Page
from tests.teams import write_team
from threads.records import digest

STUBS = """
description: Reads pay stubs.
summary: false
records:
  pay_stub:
    titles: [Earnings statement]
    identity: [employee, pay_date]
    person: employee
    fields:
      employee: {type: name, labels: [Employee]}
      pay_date: {type: date, labels: [Pay date]}
      gross_pay: {type: money, labels: [Gross pay]}
"""
STATEMENTS = """
description: Reads bank statements.
summary: false
records:
  bank_statement:
    titles: [Account statement]
    identity: [account]
    fields:
      account: {type: text, labels: [Account number]}
      opening_balance: {type: money, labels: [Opening balance]}
      closing_balance: {type: money, labels: [Closing balance]}
    tables:
      transactions: {date: date, description: text, amount: signed money}
    checks:
      reconciles: opening_balance + sum(transactions.amount) == closing_balance
"""
RULES = """
figures:
  pay: {formula: sum(s.gross_pay for s in pay_stub), type: money}
  funds: {formula: sum(s.closing_balance for s in bank_statement), type: money}
checks:
  funds_within_limit: funds <= 50000, because Larger sums need explaining.
  is_paid: pay >= 1000, because The borrower must have an income.
"""

STATEMENT = """\
Account statement
Account number: 004417220915

Date          Description                      Amount
2026-03-02    Grocer                           -45.10
2026-03-09    Transfer ref 004417220915      1,500.00

Opening balance     8,000.00
Closing balance     9,454.90
"""
LETTER = "Dear neighbour,\n\nThe hedge will be trimmed on Thursday. Please move your bicycle.\n"


def stub(day, gross, title="Earnings statement"):
    return f"{title}\nEmployee: Ada Sample\nPay date: 2026-03-{day}\nGross pay     {gross}\n"


def packet(*pages, name="packet.txt"):
    """By default two stubs, a statement and a letter."""
    pages = pages or (stub(13, "2,000.00"), stub(27, "2,100.00"), STATEMENT, LETTER)
    made = (
        page if isinstance(page, Page) else Page(number=number, text=page)
        for number, page in enumerate(pages, 1)
    )
    return Document(name=name, sha256=digest(pages), pages=tuple(made))


def lenders(folder, lead="routing: all", ann="", bob=""):
    """`lead` over `ann`, who reads stubs, and `bob`, who reads statements."""
    return write_team(
        folder / "lenders",
        lead=f"analysts: [ann, bob]\n{lead}{RULES}",
        ann=STUBS + ann,
        bob=STATEMENTS + bob,
    )


def figures(result):
    return {figure.name: figure.value for figure in result.figures}


def kinds(result):
    return [(record.kind, record.pages) for record in result.records]
