"""The ways in which a table's rows can be read: which of them count, and with which sign."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import accumulate, combinations, islice, product
from typing import NamedTuple

from analysts.records.headings import IN, OUT, UNKNOWN, Layout
from analysts.records.items import Block, Item

RUNNING = "running_balance"
_MOST_UNSIGNED = 10
_MOST_READINGS = 48
_MOST_RECAPS = 50

NO_SIGN = "Nothing shows whether this money went in or out."
MAY_BE_NO_ROW = "This may be a total or a note rather than a row."
OTHER_TABLE = "This is from a table with other columns, which may sum up the rest."
OFF_BALANCE = "The running balance does not follow from this amount."


@dataclass(frozen=True)
class Entry:
    """One row, as one reading takes it."""

    item: Item
    amount: Decimal | None
    doubt: str | None = None
    """It stands unless arithmetic confirms the reading."""
    is_chained: bool = False
    """The running balance bears it out."""


class Reading(NamedTuple):
    entries: tuple[Entry, ...]
    newest_first: bool = False


def readings(items: Sequence[Item], layout: Layout, opening: Decimal | None) -> list[Reading]:
    """The likeliest first. No other leaves out or turns a row of which the page is clear."""
    blocks: dict[Block, list[Item]] = {}
    for item in items:
        blocks.setdefault(item.block, []).append(item)
    entries = [entry for rows in blocks.values() for entry in _entries(rows, layout)]
    aside = set() if layout.signed else _aside(blocks)
    entries = [replace(e, doubt=OTHER_TABLE) if e.item.block in aside else e for e in entries]
    repeats, recaps = _repeats(blocks, layout), _recaps(entries, aside)
    has_heading = any(block.heading for block in blocks)
    usual = [e for e in entries if e.item.block not in repeats]
    usual = [e for e in usual if e.item.block.heading or not has_heading]
    variants = islice(_variants(usual, entries, recaps), _MOST_READINGS)
    found = [_chained(each, opening) if layout.signed else Reading(each) for each in variants]
    seen: dict[object, Reading] = {}
    for reading in found:
        seen.setdefault(tuple((entry.item, entry.amount) for entry in reading.entries), reading)
    return list(seen.values())


def _printed(item: Item, layout: Layout) -> Decimal | None:
    value = item.values[layout.key].value
    return value if isinstance(value, Decimal) else None


def _entries(items: Sequence[Item], layout: Layout) -> Iterator[Entry]:
    """The sign comes from the mark, else the column, else the title, else the other rows' marks."""
    printed = [_printed(item, layout) for item in items]
    marked = Counter(
        item.direction for item, at in zip(items, printed, strict=True) if at and at < 0
    )
    counts = Counter(item.direction for item in items)
    total, fullest, is_past_sum = Decimal(0), max(len(item.values) for item in items), False
    for index, (item, amount) in enumerate(zip(items, printed, strict=True)):
        doubt = None if item.is_likely else MAY_BE_NO_ROW
        is_bare = not item.row.spare(0, len(item.row.text)) and len(item.row.cells) < 3
        says_total = any(hit.key == "total" for hit in item.row.labels)
        if (
            ((index > 1 and is_bare) or (index and says_total))
            and amount == total
            and not item.dated
        ):
            continue
        is_dated = item.dated and item.dated[0] is item.row
        is_lone = len(item.row.amounts) < 2 and (index > 1 or len(item.values) < fullest)
        is_sum = index and amount and abs(amount) == abs(total) and not (is_dated or item.balance)
        is_past_sum = bool(is_sum and (is_lone or layout.signed)) or (is_past_sum and is_lone)
        if is_past_sum and not is_dated:
            doubt = MAY_BE_NO_ROW
        if amount and not layout.signed and item.is_marked_credit(layout.key):
            amount, doubt = -abs(amount), doubt or NO_SIGN
        total += amount or 0
        if layout.signed and amount:
            block = item.block
            said = item.direction or (None if block.direction == UNKNOWN else block.direction)
            marks_rule = 2 * marked[item.direction] > counts[item.direction]
            if amount < 0:
                doubt = doubt or (NO_SIGN if said == OUT and not marks_rule else None)
            elif said == OUT:
                is_refund = marks_rule and not item.direction
                amount, doubt = (amount, doubt or NO_SIGN) if is_refund else (-amount, doubt)
            elif not said and not marked:
                is_out = bool(counts[IN]) and not counts[OUT]
                amount, doubt = -amount if is_out else amount, doubt or NO_SIGN
            if not (block.heading or block.is_titled):
                doubt = doubt or MAY_BE_NO_ROW
        yield Entry(item, amount, doubt)


def _repeats(blocks: dict[Block, list[Item]], layout: Layout) -> set[Block]:
    """Tables that only list again, under other headings, rows that another table has."""

    def amounts(items: list[Item]) -> Counter[object]:
        return Counter(abs(_printed(item, layout) or 0) for item in items)

    def roles(block: Block) -> object:
        return block.heading and [column.role for column in block.heading.columns]

    whole: dict[str, Counter[object]] = {}
    for block, items in blocks.items():
        whole.setdefault(str(roles(block)), Counter()).update(amounts(items))
    return {
        block
        for block, items in blocks.items()
        for shape, counted in whole.items()
        if shape != str(roles(block)) and amounts(items) < counted and block.direction != IN
    }


def _aside(blocks: dict[Block, list[Item]]) -> set[Block]:
    """Tables with other columns than the fullest has. One may be a summary, or an account's."""
    shapes = {
        block: frozenset(column.role for column in block.heading.columns) - {UNKNOWN}
        for block in blocks
        if block.heading
    }
    rows = Counter(shapes[block] for block in shapes for _ in blocks[block])
    main = max(rows, key=lambda shape: (len(shape), rows[shape]), default=None)
    return {block for block, shape in shapes.items() if shape != main}


def _recaps(entries: Sequence[Entry], aside: set[Block]) -> set[Item]:
    """The rows of those tables that come to just what a run of the fullest one's rows does."""
    amounts = (entry.amount or 0 for entry in entries if entry.item.block not in aside)
    sums = set(accumulate(amounts, initial=Decimal(0)))
    others = islice((entry for entry in entries if entry.item.block in aside), _MOST_RECAPS)
    return {e.item for e in others if e.amount and any(each + e.amount in sums for each in sums)}


def _variants(
    usual: list[Entry], every: list[Entry], recaps: set[Item]
) -> Iterator[tuple[Entry, ...]]:
    yield tuple(usual)
    yield tuple(every)
    yield tuple(entry for entry in usual if entry.item not in recaps)
    yield tuple(entry for entry in usual if entry.doubt != MAY_BE_NO_ROW)
    unclear = list(dict.fromkeys(e.item.block for e in usual if e.doubt))[:6]
    for size in range(1, len(unclear) + 1):
        for blocks in combinations(unclear, size):
            touched = {id(e) for e in usual if e.doubt and e.item.block in blocks}
            yield tuple(entry for entry in usual if id(entry) not in touched)
            yield tuple(
                replace(e, amount=-e.amount)
                if e.amount and e.doubt == NO_SIGN and id(e) in touched
                else e
                for e in usual
            )


def _chained(entries: tuple[Entry, ...], opening: Decimal | None) -> Reading:
    """The rows with what their running balances say, read in whichever order bears more out."""
    if not any(entry.item.balance for entry in entries):
        return Reading(entries)
    forward, backward = _along(entries, opening), _along(entries[::-1], opening)
    if sum(e.is_chained for e in backward) > sum(e.is_chained for e in forward):
        return Reading(tuple(backward[::-1]), newest_first=True)
    return Reading(tuple(forward))


def _along(entries: Sequence[Entry], balance: Decimal | None) -> list[Entry]:
    done: list[Entry] = []
    step: list[Entry] = []
    for entry in entries:
        step.append(entry)
        if entry.item.balance and isinstance(after := entry.item.balance.value, Decimal):
            done += step if balance is None else _stepped(step, after - balance)
            step, balance = [], after
    return done + step


def _stepped(step: list[Entry], change: Decimal) -> list[Entry]:
    """The rows between two balances, with any open signs set if just one choice fits."""
    unsigned = [at for at, entry in enumerate(step) if entry.doubt == NO_SIGN][:_MOST_UNSIGNED]
    amounts = [entry.amount or Decimal(0) for entry in step]
    fitting = []
    for signs in product((1, -1), repeat=len(unsigned)):
        turned = dict(zip(unsigned, signs, strict=True))
        tried = [amount * turned.get(at, 1) for at, amount in enumerate(amounts)]
        fitting += [tried] * (sum(tried) == change)
    if len(fitting) == 1:
        pairs = zip(step, fitting[0], strict=True)
        return [Entry(entry.item, amount, is_chained=True) for entry, amount in pairs]
    is_turned = len(step) == 1 and amounts[0] == -change and not step[0].item.is_headed
    if not fitting and (is_turned or step[0].item.row.line.page.scanned):
        return [replace(entry, doubt=entry.doubt or OFF_BALANCE) for entry in step]
    return step
