"""Pay stubs."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from tests.made_up.dice import ZERO, Dice, Document, cents, dollars, plain, record, share
from tests.made_up.paper import LEFT, RIGHT, Paper, columns

PERIODS = {"Weekly": 52, "Bi-Weekly": 26, "Semi-Monthly": 24, "Monthly": 12}
TRADES = ["Logistics LLC", "Medical Group", "Tool & Die, Inc.", "School District", "Foods Corp."]
TAXES = [
    ("Federal Income Tax", "Social Security", "Medicare", "State Income Tax"),
    ("FITW", "SS", "MED", "SITW"),
    ("Fed Withholding", "Fed OASDI/EE", "Fed MED/EE", "State Withholding"),
]


class Line(NamedTuple):
    label: str
    current: Decimal
    ytd: Decimal
    hours: Decimal | None = None
    rate: Decimal | None = None


def stub(seed: int, **traits: Any) -> Document:
    """One employee's pay for one period."""
    return _Stub(Dice("stub", seed, traits)).draw()


def _sum(label: str, lines: list[Line]) -> Line:
    current, ytd = (sum((line[n] for line in lines), ZERO) for n in (1, 2))  # type: ignore[misc]
    return Line(label, current, ytd, sum((line.hours or ZERO for line in lines), ZERO) or None)


def _period(day: date, frequency: str) -> tuple[date, date]:
    month_end = (day.replace(day=1) + timedelta(32)).replace(day=1) - timedelta(1)
    if frequency == "Monthly":
        return day.replace(day=1), month_end
    if frequency == "Semi-Monthly":
        is_first_half = day.day <= 15
        return (
            (day.replace(day=1), day.replace(day=15))
            if is_first_half
            else (day.replace(day=16), month_end)
        )
    return day, day + timedelta(364 // PERIODS[frequency] - 1)


class _Stub:
    def __init__(self, dice: Dice) -> None:
        self.dice, self.paper = dice, Paper(dice)
        self.employee, self.employer = dice.person(), dice.firm(*TRADES)
        self.frequency = dice.trait("frequency", *PERIODS)
        self.start, self.end = _period(dice.day(), self.frequency)
        self.paid = self.end + timedelta(dice.pick(0, 3, 5, 6))
        self.earnings = self._earnings()
        label = dice.pick("Gross Pay", "Total Earnings", "Gross Earnings", "Total Gross", "Gross")
        self.gross = _sum(label, self.earnings)
        rates = ["11.5", "6.2", "1.45", "3.1", *["4", "1.7"][: dice.between(0, 2)]]
        self.deductions = [
            Line(name, share(self.gross.current, rate), share(self.gross.ytd, rate))
            for name, rate in zip([*dice.pick(*TAXES), "401(k)", "Medical"], rates, strict=False)
        ]
        self.taken = _sum("Total Deductions", self.deductions)
        self.net = Line(
            dice.pick(
                "Net Pay", "Net Pay", "NET PAY", "Take Home Pay", "Net Check", "Net Earnings"
            ),
            self.gross.current - self.taken.current,
            self.gross.ytd - self.taken.ytd,
        )
        self.now, self.to_date = dice.pick(
            ("Current", "YTD"),
            ("This Period", "Year to Date"),
            ("Amount", "YTD Amount"),
            ("Current", "Year-To-Date"),
        )

    def _earnings(self) -> list[Line]:
        dice, periods = self.dice, PERIODS[self.frequency]
        so_far = max(1, self.paid.timetuple().tm_yday * periods // 365)
        hours, rate = cents(Decimal(2080) / periods), dice.amount(16, 70)
        pay = cents(hours * rate)
        if dice.flag("salaried", 3):
            lines = [Line("Salary", pay, pay * so_far)]
        else:
            lines = [Line("Regular", pay, pay * so_far, hours, rate)]
            if dice.flag("overtime"):
                hours, rate = cents(Decimal(dice.between(2, 30)) / 4), share(rate, 150)
                pay = cents(hours * rate)
                lines.append(Line("Overtime", pay, pay * dice.between(1, so_far), hours, rate))
        if so_far > 1 and dice.flag("earlier_bonus", 3):
            lines.append(Line("Bonus", ZERO, dice.amount(200, 4000)))
        return lines

    def draw(self) -> Document:
        dice, paper = self.dice, self.paper
        check = dice.trait("check", "none", "none", "above", "below")
        if check == "above":
            self._check()
        has_start = self._head()
        summary = dice.trait("summary", "in tables", "in tables", "rows", "columns", "strip")
        if is_first := dice.flag("summary_first"):
            self._summary(summary)
        self._tables(has_totals=summary == "in tables" or dice.flag("totals_too"))
        if not is_first:
            self._summary(summary)
        self._asides()
        if check == "below":
            self._check()
        key = record(
            "pay_stub",
            paper.since(),
            employee=self.employee,
            employer=self.employer,
            period_start=self.start if has_start else None,
            period_end=self.end,
            pay_date=self.paid,
            gross_pay=self.gross.current,
            net_pay=self.net.current,
            ytd_gross=self.gross.ytd,
        )
        return dice.document(paper.pdf(), [key])

    def _head(self) -> bool:
        """Draw who was paid and when, and say whether the period's start is printed."""
        dice, paper = self.dice, self.paper
        start, end = dice.spell(self.start), dice.spell(self.end)
        labels = dice.pick(
            ("Period Beginning", "Period Ending"),
            ("Pay Begin Date", "Pay End Date"),
            ("Period Start", "Period End"),
        )
        period = dice.trait("period_label", "range", "range", "two labels", "two labels", "end")
        facts = {
            "range": [("Pay Period", f"{start} {dice.pick('-', 'to')} {end}")],
            "two labels": [(labels[0], start), (labels[1], end)],
            "end": [(labels[1], end)],
        }[period]
        paid = dice.pick("Pay Date", "Check Date", "Advice Date", "Payment Date", "Deposit Date")
        facts.append((paid, dice.spell(self.paid)))
        if period == "end" or dice.flag("frequency_printed"):
            facts.append((dice.pick("Pay Frequency", "Pay Schedule", "Pay Cycle"), self.frequency))
        name = dice.pick(str(self.employee), str(self.employee).upper(), self.employee.filed)
        person = [(dice.pick("Employee", "Employee Name", "Name"), name)]
        person += [("Employee ID", dice.digits(6)), ("Hire Date", dice.spell(date(2019, 4, 8)))]
        title = dice.pick("Earnings Statement", "Pay Stub", "Statement of Earnings", "Pay Advice")
        if dice.trait("employer", "letterhead", "letterhead", "labelled") == "labelled":
            person.insert(0, (dice.pick("Employer", "Company"), self.employer))
            paper.title(title)
        else:
            paper.put(RIGHT, paper.y + 4, title, ">", 12, bold=True)
            paper.title(self.employer, size=dice.pick(9, 13))
            paper.lines(*dice.address(), "")
        match dice.trait("head", "colon", "tab", "above", "address", "boxes"):
            case "above":
                paper.pairs(person, "above", width=532)
                paper.pairs(facts, "above", width=532)
            case "boxes":
                paper.boxes(person, facts)
            case "address" if dice.traits["employer"] == "letterhead":
                paper.beside(
                    lambda: paper.lines("", name, *dice.address(), x=70),
                    lambda: paper.pairs(facts, "tab", 320),
                )
            case style:
                style = "tab" if style == "tab" else "colon"
                paper.beside(
                    lambda: paper.pairs(person, style), lambda: paper.pairs(facts, style, 320)
                )
        paper.skip()
        return period != "end"

    def _tables(self, has_totals: bool) -> None:
        dice, paper = self.dice, self.paper
        is_beside = dice.flag("side_by_side")
        before = dice.trait("before_amount", "hours rate", "rate hours", "hours").split()
        has_ytd_hours = not is_beside and dice.flag("ytd_hours", 3)
        show = plain if is_beside else dice.money

        def earned(line: Line) -> list[str]:
            cells = [plain(n) if (n := getattr(line, name)) else "" for name in before]
            hours = [plain(line.hours * line.ytd / line.current) if line.hours else ""]
            current = show(line.current) if line.current else ""
            return [line.label, *cells, current, *hours * has_ytd_hours, show(line.ytd)]

        def taken(line: Line) -> list[str]:
            sign = dice.trait("deduction_sign", "{}", "{}", "-{}", "({})")
            return [line.label, sign.format(show(line.current)), show(line.ytd)]

        def earnings() -> None:
            layout = columns(
                (dice.pick("Earnings", "Description", "Pay Type"), 1.6, "<"),
                *((name.title(), 0.9, ">") for name in before),
                (self.now, 1.3, ">"),
                *[("YTD Hours", 1.0, ">")] * has_ytd_hours,
                (self.to_date, 1.4, ">"),
                right=320 if is_beside else RIGHT,
            )
            paper.table(layout, map(earned, self.earnings), earned(self.gross) * has_totals)

        def deductions() -> None:
            specs = ("Deductions", 1.7, "<"), (self.now, 1.0, ">"), (self.to_date, 1.1, ">")
            layout = columns(*specs, x=335 if is_beside else LEFT)
            paper.table(layout, map(taken, self.deductions), taken(self.taken) * has_totals)
            if has_totals:
                ytd = show(self.net.ytd) if dice.flag("ytd_net") else ""
                paper.row(layout, [self.net.label, show(self.net.current), ytd], bold=True)

        if is_beside:
            paper.beside(earnings, deductions)
        else:
            paper.beside(earnings)
            paper.beside(deductions)

    def _summary(self, style: str) -> None:
        money, paper = self.dice.money, self.paper
        lines = [self.gross, self.taken, self.net]
        if style == "rows":
            taxable = Line(
                "Fed Taxable Gross", share(self.gross.current, 96), share(self.gross.ytd, 96)
            )
            lines.insert(1, taxable)
            layout = columns(("", 1, "<"), *((line.label, 1, ">") for line in lines))
            now = ["Current", *(money(line.current) for line in lines)]
            paper.table(layout, [now, ["YTD", *(money(line.ytd) for line in lines)]])
        elif style == "columns":
            specs = ("Summary", 2, "<"), (self.now, 1, ">"), (self.to_date, 1, ">")
            rows = [[line.label, money(line.current), money(line.ytd)] for line in lines]
            paper.table(columns(*specs, right=380), rows)
        elif style == "strip":
            names = ["Gross", "Deductions", "Net Pay"]
            cells = [(f"YTD {n}", money(line.ytd)) for n, line in zip(names, lines, strict=True)]
            paper.pairs(cells + [(x.label, money(x.current)) for x in lines], "above", width=532)
        paper.skip()

    def _asides(self) -> None:
        dice, paper = self.dice, self.paper
        if dice.flag("time_off"):
            layout = columns(
                ("Time Off", 2, "<"), ("Accrued", 1, ">"), ("Balance", 1, ">"), right=300
            )
            paper.table(layout, [["Vacation", "4.62", plain(dice.amount(8, 120))]])
            paper.skip()
        if dice.flag("split_deposit"):
            layout = columns(
                ("Direct Deposit", 2, "<"), ("Account", 1, "<"), ("Amount", 1, ">"), right=380
            )
            rest = dice.money(self.net.current - 100)
            paper.table(layout, [["Checking", "xxxx4410", rest], ["Savings", "xxxx0932", "100.00"]])
            paper.skip()
        if dice.flag("taxable_note", 3):
            wages = dollars(share(self.gross.current, 96))
            paper.lines(f"Your federal taxable wages this period are {wages}", "")

    def _check(self) -> None:
        dice, paper = self.dice, self.paper
        paper.need(10)
        top = paper.y
        paper.skip()
        facts = [("Check No.", dice.digits(5)), ("Date", dice.spell(self.paid))]
        paper.beside(
            lambda: paper.lines(self.employer, "Payroll Account", x=50),
            lambda: paper.pairs(facts, "tab", 420),
        )
        paper.put(560, paper.y, f"$*****{plain(self.net.current)}", ">", bold=True)
        paper.pairs([("Pay to the order of", str(self.employee))], "tab", 50)
        paper.lines("", "NON-NEGOTIABLE", x=420)
        paper.frame(LEFT, top - 4, RIGHT - LEFT, paper.y - top)
        paper.skip(2)
