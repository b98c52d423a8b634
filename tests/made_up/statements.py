"""Bank statements."""

from datetime import date
from decimal import Decimal
from typing import Any

from tests.made_up.accounts import Account, Entry, account, export, period, total
from tests.made_up.dice import ZERO, Dice, Document, Key, dollars, plain, record, spell
from tests.made_up.paper import RIGHT, Paper, columns

SMALL_PRINT = [
    "If you think an electronic transfer is wrong, call or write within 60 days of the first "
    "statement that shows it. Give your name, your account number and the dollar amount. If we "
    "need more than 10 business days, we will credit your account while we investigate.",
    "From 01/01/2027 the fee for a returned item is $34.00, up to $102.00 a day. We waive the "
    "$12.00 monthly service fee if you keep a minimum daily balance of $1,500.00 or receive "
    "direct deposits of $500.00 or more. Deposits are insured up to $250,000.",
]
WORKSHEET = [
    ("1. Ending balance shown on this statement", "$ __________"),
    ("2. Add deposits not shown", "$ __________"),
    ("3. Subtract outstanding checks and withdrawals", "$ __________"),
]
BALANCES = [
    ("Beginning Balance", "Ending Balance"),
    ("Opening balance", "Closing balance"),
    ("Previous Balance", "New Balance"),
    ("Balance Last Statement", "Balance This Statement"),
    ("Starting Balance", "Ending Balance"),
    ("Beginning balance on {}", "Ending balance on {}"),
    ("Balance as of {}", "Balance as of {}"),
]
DIRECTIONS = [
    ("Deposits", "Withdrawals"),
    ("Credits", "Debits"),
    ("Deposits and Additions", "Withdrawals and Subtractions"),
    ("Money In", "Money Out"),
    ("Deposits/Other Credits", "Checks/Other Debits"),
]
SIGNS = ["minus", "plus", "trailing", "brackets", "CR/DR", *["columns", "sections"] * 3]


def statement(seed: int, **traits: Any) -> Document:
    """A statement of one or two accounts, as a PDF or as an export."""
    dice = Dice("statement", seed, traits)
    if (suffix := dice.trait("format", *["pdf"] * 8, "csv", "xlsx")) != "pdf":
        return export(dice, suffix)
    return _Statement(dice).draw()


class _Statement:
    def __init__(self, dice: Dice) -> None:
        self.dice, self.paper = dice, Paper(dice)
        self.bank = dice.firm("Savings Bank", "Federal Credit Union", "Bank & Trust", "Bank, N.A.")
        self.holders = dice.people(2) if dice.flag("joint", 3) else [dice.person()]
        self.start, self.end = period(dice)
        self.signs = dice.trait("signs", *SIGNS)
        self.days = dice.trait(
            "row_dates", "%m/%d", "%m/%d", "%-m/%-d", "%b %d", "%m-%d", "%m/%d/%y", "%m/%d/%Y"
        )
        self.opening, self.closing = dice.pick(*BALANCES)
        self.money_in, self.money_out = dice.pick(*DIRECTIONS)
        counts = {
            dice.pick("Everyday Checking", "Free Checking"): dice.trait("rows", 5, 14, 30, 70)
        }
        if dice.trait("accounts", 1, 1, 2) == 2:
            counts["Statement Savings"] = dice.pick(0, 2, 5)
        self.accounts = [account(dice, p, self.start, self.end, n) for p, n in counts.items()]

    def draw(self) -> Document:
        dice, paper = self.dice, self.paper
        self._letterhead()
        if len(self.accounts) > 1 and dice.flag("overview"):
            self._overview()
        records = [self._account(held) for held in self.accounts]
        if dice.flag("small_print"):
            paper.new_page()
            paper.heading("How to balance your account")
            paper.pairs(WORKSHEET, width=400)
            paper.heading("In case of errors or questions")
            paper.prose(*SMALL_PRINT)
        return dice.document(paper.pdf(), records)

    def _letterhead(self) -> None:
        dice, paper = self.dice, self.paper
        first, last = dice.spell(self.start), dice.spell(self.end)
        facts = {
            "labelled": [("Statement Period", f"{first} {dice.pick('-', 'to', 'through')} {last}")],
            "two labels": [("Statement Begin Date", first), ("Statement End Date", last)],
            "from": [("From", first), ("Through", last)],
            "bare": [],
        }[dice.trait("period_label", "labelled", "labelled", "two labels", "from", "bare")]
        span = [] if facts else [f"{first} through {last}"]
        facts.append(("Customer Service", dice.phone()))
        paper.beside(
            lambda: (paper.title(self.bank), paper.lines("PO Box 4100", dice.address()[1])),
            lambda: (paper.lines(*span, x=340), paper.pairs(facts, "colon", 340)),
        )
        names = [str(holder) for holder in self.holders]
        if dice.trait("holder", "address", "address", "labelled") == "labelled":
            label = dice.pick("Account Holder", "Customer Name", "Account Owner(s)", "Member")
            paper.pairs([(label, " and ".join(names))], dice.pick("colon", "tab"))
        else:
            names = dice.pick(names, [" OR ".join(names)])
            paper.lines(*(line.upper() for line in [*names, *dice.address()]), x=72)
        paper.skip()
        if dice.flag("running_head"):
            head = f"{self.bank}     {first} - {last}"
            paper.running_head = lambda: paper.lines(head, "", x=RIGHT, align=">")

    def _overview(self) -> None:
        layout = columns(
            ("Account", 3, "<"),
            ("Number", 2, "<"),
            ("Prior balance", 2, ">"),
            ("Current balance", 2, ">"),
        )
        rows = [
            [a.product, a.number, dollars(a.opening), dollars(a.closing)] for a in self.accounts
        ]
        sums = [sum((getattr(a, n) for a in self.accounts), ZERO) for n in ("opening", "closing")]
        self.paper.heading("Your accounts at a glance")
        self.paper.table(layout, rows, ["Total", "", *map(dollars, sums)])

    def _account(self, held: Account) -> Key:
        dice, paper = self.dice, self.paper
        if held is not self.accounts[0] and dice.flag("page_for_each_account"):
            paper.new_page()
        paper.need(16)
        first_page = paper.page
        number = dice.trait("number", "Account Number: {}", "Account # {}", "Acct {}")
        shown = f"XXXXXX{held.number[-4:]}" if dice.flag("masked") else held.number
        paper.heading(f"{held.product}     {number.format(shown)}")
        self._summary(held)
        checks = [entry for entry in held.entries if entry.check]
        if not held.entries:
            paper.lines("There was no activity on this account during the period.")
        elif self.signs == "sections":
            self._sections(held)
        else:
            self._ledger(held)
        if checks and (self.signs == "sections" or dice.flag("checks_listed_again")):
            self._checks(checks)
        if held.entries and dice.flag("daily_balances", 2 if self.signs == "sections" else 5):
            daily = {e.day: balance for e, balance in zip(held.entries, held.balances, strict=True)}
            paper.heading(dice.pick("Daily Ending Balance", "Daily Balance Summary"))
            cells = [[self._day(day), self._balance(balance)] for day, balance in daily.items()]
            self._groups([("Date", 1, "<"), (dice.pick("Balance", "Amount"), 1, ">")], cells)
        names = [str(holder) for holder in self.holders]
        joined = [word.join(names) for word in (" ", " and ", " or ")]
        return record(
            "bank_statement",
            paper.since(first_page),
            account_holder=tuple(dict.fromkeys([*joined, *names])),
            period_start=held.start,
            period_end=held.end,
            opening_balance=held.opening,
            closing_balance=held.closing,
            transactions=held.rows,
        )

    def _summary(self, held: Account) -> None:
        dice, paper = self.dice, self.paper
        style = dice.trait("summary", "right", "dots", "above", "two boxes")
        added = total([entry for entry in held.entries if entry.amount > 0])
        taken = held.opening + added - held.closing
        rows = [
            (self.opening.format(dice.spell(held.start)), self._balance(held.opening)),
            (self.money_in, dice.money(added)),
            (self.money_out, dice.money(-taken if dice.flag("summary_signed") else taken)),
            (self.closing.format(dice.spell(held.end)), self._balance(held.closing)),
        ]
        balances = [held.opening, *held.balances]
        others = [
            ("Average ledger balance", self._balance(sum(balances, ZERO) / len(balances))),
            ("Minimum balance", self._balance(min(balances))),
            ("Annual percentage yield earned", "0.05%"),
            ("Interest paid year to date", dice.money(dice.amount(3, 40))),
        ]
        if style == "two boxes":
            paper.beside(lambda: paper.pairs(rows), lambda: paper.pairs(others, x=330, width=240))
        else:
            paper.pairs(rows, style, width=532 if style == "above" else 300)

    def _ledger(self, held: Account) -> None:
        dice, paper = self.dice, self.paper
        running = dice.trait("running", "every row", "every row", "day's last", "none")
        specs = {
            "date": (dice.trait("date_heading", "Date", "Post Date", "Posted"), 1.2, "<"),
            "text": (dice.pick("Description", "Transaction Details", "Activity"), 4.2, "<"),
            "check": ("Check No.", 0.9, "<"),
            "in": (self.money_in.replace("/", "/ "), 1.5, ">"),
            "out": (self.money_out.replace("/", "/ "), 1.5, ">"),
            "amount": ("Amount", 1.6, ">"),
            "balance": (dice.pick("Balance", "Ending daily balance"), 1.6, ">"),
        }
        order = dice.trait(
            "order", "date text $", "date text $", "date check text $", "date $ text", "text date $"
        )
        money = dice.pick("in out", "out in") if self.signs == "columns" else "amount"
        names = order.replace("$", money).split() + ["balance"] * (running != "none")
        layout = columns(*(specs[name] for name in names))

        def row(**cells: str) -> None:
            paper.row(layout, [cells.get(name, "") for name in names])

        paper.heading(dice.pick("Transaction History", "Account Activity", "Transaction Detail"))
        paper.headings(layout)
        has_ends = running != "none" and dice.flag("balance_rows")
        if has_ends:
            opening = self._balance(held.opening)
            row(date=self._day(held.start), text="Beginning Balance", balance=opening)
        days = [None, *(entry.day for entry in held.entries), None]
        for n, (entry, balance) in enumerate(zip(held.entries, held.balances, strict=True), 1):
            if not paper.fits(5):
                carries = running != "none" and dice.flag("carried_forward")
                carried = self._balance(balance - entry.amount)
                if carries:
                    row(text="Balance carried forward", balance=carried)
                paper.new_page()
                if dice.flag("headings_repeat"):
                    paper.headings(layout)
                if carries:
                    row(text="Balance brought forward", balance=carried)
            is_dated = days[n - 1] != entry.day or not dice.flag("date_once_a_day", 4)
            has_balance = running == "every row" or days[n + 1] != entry.day
            row(
                date=self._day(entry.day) if is_dated else "",
                text="Check" if entry.check and "check" in names else entry.text,
                check=entry.check,
                amount=self._signed(entry.amount),
                balance=self._balance(balance) if has_balance else "",
                **{"in" if entry.amount > 0 else "out": dice.money(abs(entry.amount))},
            )
        if has_ends:
            closing = self._balance(held.closing)
            row(date=self._day(held.end), text="Ending Balance", balance=closing)
        if self.signs == "columns" and dice.flag("totals_row"):
            added = total([entry for entry in held.entries if entry.amount > 0])
            taken = held.opening + added - held.closing
            row(text="Totals", out=dollars(taken), **{"in": dollars(added)})

    def _sections(self, held: Account) -> None:
        dice, paper = self.dice, self.paper
        spent = [entry for entry in held.entries if entry.amount < 0 and not entry.check]
        sections = {self.money_in: [entry for entry in held.entries if entry.amount > 0]}
        if dice.flag("card_section"):
            sections["ATM & Card Transactions"] = cards = [
                entry for entry in spent if entry.text.startswith(("ATM", "POS", "Card"))
            ]
            sections["Electronic Payments"] = [entry for entry in spent if entry not in cards]
        else:
            sections[self.money_out.replace("Checks/", "")] = spent
        specs = [("Date", 1.0, "<"), ("Description", 5.0, "<"), ("Amount", 1.4, ">")]
        order = (0, 2, 1) if dice.flag("amount_before_text", 3) else (0, 1, 2)
        layout = columns(*(specs[n] for n in order))
        show = (lambda amount: amount) if dice.flag("sections_signed", 4) else abs
        for heading, entries in sections.items():
            if not entries:
                continue
            paper.heading(heading.upper() if dice.flag("capitals") else heading)
            paper.headings(layout)
            for entry in entries:
                if not paper.fits(4):
                    paper.new_page()
                    if dice.flag("headings_repeat"):
                        paper.heading(f"{heading} (continued)")
                        paper.headings(layout)
                cells = [self._day(entry.day), entry.text, dice.money(show(entry.amount))]
                paper.row(layout, [cells[n] for n in order])
            if dice.flag("section_totals"):
                cells = ["", f"Total {heading}", dollars(show(total(entries)))]
                paper.row(layout, [cells[n] for n in order], bold=True)

    def _checks(self, checks: list[Entry]) -> None:
        is_repeat = self.signs != "sections"
        self.paper.heading("Summary of checks written" if is_repeat else "Checks Paid")
        if is_repeat:
            self.paper.lines("These checks also appear in the activity above.")
        specs = [("Check #", 1.0, "<"), ("Date", 1.3, "<"), ("Amount", 1.2, ">")]
        order = (0, 1, 2) if self.dice.flag("check_number_first") else (1, 0, 2)
        numbers = {int(entry.check) for entry in checks}
        rows = []
        for entry in checks:
            mark = "*" if entry is not checks[0] and int(entry.check) - 1 not in numbers else ""
            cells = [entry.check + mark, self._day(entry.day), plain(-entry.amount)]
            rows.append([cells[n] for n in order])
        self._groups([specs[n] for n in order], rows)
        self.paper.lines("* A gap in the sequence of check numbers")

    def _groups(self, specs: list[tuple[str, float, str]], rows: list[list[str]]) -> None:
        """A narrow table, folded into groups that stand side by side."""
        count = self.dice.trait("groups", 2, 3)
        height = -(-len(rows) // count)
        rows = rows + [[""] * len(specs)] * (height * count - len(rows))
        folded = [[c for row in rows[n::height] for c in (*row, "")] for n in range(height)]
        self.paper.table(columns(*[*specs, ("", 0.3, "<")] * count), folded)

    def _day(self, day: date) -> str:
        return spell(day, self.days)

    def _signed(self, amount: Decimal) -> str:
        money_in, money_out = {
            "plus": ("+{}", "-{}"),
            "trailing": ("{}", "{}-"),
            "brackets": ("{}", "({})"),
            "CR/DR": ("{} CR", "{} DR"),
        }.get(self.signs, ("{}", "-{}"))
        return (money_out if amount < 0 else money_in).format(self.dice.money(abs(amount)))

    def _balance(self, amount: Decimal) -> str:
        return self._signed(amount) if amount < 0 else self.dice.money(amount)
