"""What happened in a bank account, and the spreadsheets that a bank exports of it."""

import csv
import io
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import accumulate
from typing import Any, NamedTuple

from openpyxl import Workbook

from tests.made_up.dice import ZERO, Dice, Document, Key, cents, dollars, record

MONEY_IN = [
    "NORTHWICK TOOL CO PAYROLL PPD ID: {ref}",
    "Mobile Deposit Ref {ref}",
    "Online Transfer from SAV ...{four}",
    "Purchase Return {day} Foxmere Outfitters",
    "Instant payment from T Quill Conf# {ref}",
    "Overdraft Fee Reversal",
    "ATM Check Deposit {day} Card {four}",
]
MONEY_OUT = [
    "POS Purchase Larkspur Grocery #{four}",
    "Card Purchase {day} Bluefen Fuel Card {four}",
    "ACH Elmhollow Electric Bill Pay {ref}",
    "ATM Withdrawal {day} 14 Court St",
    "Credit Card Autopay {ref}",
    "Online Transfer to SAV ...{four}",
    "TOTAL WINE & DELI {four}",
    "New Balance Yoga Studio",
    "Security Deposit Quarrydale Rentals",
]
DETAILS = [
    "Eur 41.20 X 1.0842 (Exchg Rte)",
    "with cash back $20.00",
    "Authorized on 03/14 Trace {ref} Web ID {ref} Recurring",
    "Orig Co Name: Settlement Desc Date: 240105 Entry Descr: Payment Sec: CCD Trace#: {ref}",
]


class Entry(NamedTuple):
    day: date
    text: str
    amount: Decimal
    check: str = ""


@dataclass(frozen=True)
class Account:
    product: str
    number: str
    start: date
    end: date
    opening: Decimal
    entries: list[Entry]

    @property
    def balances(self) -> list[Decimal]:
        """After each entry."""
        return list(accumulate((e.amount for e in self.entries), initial=self.opening))[1:]

    @property
    def closing(self) -> Decimal:
        return self.opening + total(self.entries)

    @property
    def rows(self) -> list[Key]:
        return [{"date": entry.day, "amount": entry.amount} for entry in self.entries]


def total(entries: list[Entry]) -> Decimal:
    return sum((entry.amount for entry in entries), ZERO)


def period(dice: Dice) -> tuple[date, date]:
    span = dice.trait("period", "month", "month", "mid-month", "year's end")
    start = dice.day().replace(day=1 if span == "month" else dice.between(5, 25))
    start = start.replace(month=12) if span == "year's end" else start
    following = (start.replace(day=1) + timedelta(32)).replace(day=start.day)
    return start, following - timedelta(1)


def account(dice: Dice, product: str, start: date, end: date, count: int) -> Account:
    days = sorted(start + timedelta(dice.between(0, (end - start).days)) for _ in range(count))
    entries: list[Entry] = []
    check = dice.between(101, 4000)
    for day in days:
        if entries and dice.flag("equal_rows", 3) and not entries[-1].check and dice.pick(1, 0, 0):
            entries.append(entries[-1])
        elif "Checking" in product and dice.flag("checks") and dice.between(1, 5) == 1:
            check += dice.pick(1, 1, 2)
            entries.append(Entry(day, f"Check {check}", -dice.amount(20, 900), str(check)))
        else:
            entries.append(_entry(dice, day))
    if "Savings" in product and count:
        entries.append(Entry(end, "Interest Payment", dice.amount(0, 3) + Decimal("0.01")))
    opening = dice.amount(-300, 200) if dice.flag("overdrawn", 5) else dice.amount(2000, 30000)
    return Account(product, dice.digits(10), start, end, opening, entries)


def _entry(dice: Dice, day: date) -> Entry:
    is_in = dice.between(1, 7 if dice.flag("overdrawn", 5) else 4) == 1
    text = dice.pick(*(MONEY_IN if is_in else MONEY_OUT))
    if dice.flag("long_descriptions") and dice.between(1, 3) == 1:
        text += dice.pick(" ", "\n") + dice.pick(*DETAILS)
    text = text.format(ref=dice.digits(9), four=dice.digits(4), day=f"{day - timedelta(2):%m/%d}")
    amount = dice.amount(20, 2600) if is_in else -dice.amount(1, dice.pick(40, 200, 1500))
    return Entry(day, text, cents(round(amount)) if "ATM" in text else amount)


def export(dice: Dice, suffix: str) -> Document:
    """An account's activity, as online banking gives it."""
    held = account(dice, "Checking", *period(dice), dice.trait("rows", 6, 20, 45))
    is_sheet = suffix == "xlsx"
    signs = dice.trait("signs", "minus", "minus", "brackets", "columns", "type")
    holder = dice.person()

    def money(amount: Decimal) -> Any:
        if is_sheet:
            return float(amount)
        if signs == "brackets":
            return f"({dollars(-amount)})" if amount < 0 else dollars(amount)
        return str(amount)

    def cells(entry: Entry, balance: Decimal) -> dict[str, Any]:
        day = entry.day if is_sheet else dice.spell(entry.day)
        size, is_in = money(abs(entry.amount)), entry.amount > 0
        row = {dice.trait("date_heading", "Date", "Posting Date", "Transaction Date"): day}
        row[dice.trait("text_heading", "Description", "Memo", "Payee")] = " ".join(
            entry.text.split()
        )
        if signs == "columns":
            row |= {"Debit": "" if is_in else size, "Credit": size if is_in else ""}
        elif signs == "type":
            row |= {"Amount": size, "Type": "Credit" if is_in else "Debit"}
        else:
            row["Amount"] = money(entry.amount)
        if dice.trait("running", "every row", "every row", "none") != "none":
            row[dice.trait("balance_heading", "Balance", "Running Bal.")] = money(balance)
        return row | {"Check Number": entry.check}

    body = [cells(*pair) for pair in zip(held.entries, held.balances, strict=True)]
    rows = [list(body[0]), *(list(row.values()) for row in body)]
    if dice.flag("newest_first"):
        rows[1:] = rows[:0:-1]
    values: dict[str, Any] = {}
    if dice.flag("preamble"):
        rows[:0] = [
            ["Account name", str(holder)],
            ["Account number", f"****{held.number[-4:]}"],
            ["Statement period", f"{dice.spell(held.start)} to {dice.spell(held.end)}"],
            ["Beginning balance", money(held.opening)],
            ["Ending balance", money(held.closing)],
            [],
        ]
        values = {"account_holder": holder, "period_start": held.start, "period_end": held.end}
        values |= {"opening_balance": held.opening, "closing_balance": held.closing}
    key = record("bank_statement", range(1, 2), **values, transactions=held.rows)
    return dice.document(_xlsx(rows) if is_sheet else _csv(dice, rows), [key], suffix)


def _csv(dice: Dice, rows: list[list[Any]]) -> bytes:
    quoting = dice.pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    csv.writer(text := io.StringIO(), quoting=quoting).writerows(rows)  # type: ignore[arg-type]
    return text.getvalue().encode(dice.pick("utf-8", "utf-8-sig"))


def _xlsx(rows: list[list[Any]]) -> bytes:
    book = Workbook()
    for row in rows:
        book.worksheets[0].append(row)
    book.save(output := io.BytesIO())
    return output.getvalue()
