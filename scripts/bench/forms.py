"""How many values and table rows the loans and claims teams read rightly.

    python -m scripts.bench.forms FOLDER [--model none] [--only TEXT] [--no-scans] [-v]

FOLDER holds documents and an `answers.jsonl`; `python -m tests.made_up` writes such a folder. Each
file runs alone, under a name that says nothing, on the team that owns its kind. A value or a row's
amount is right if it is verified and equals the key, wrong if it is verified and does not, and
otherwise missed.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from analysts.findings import Finding, Record
from router import Router
from threads.errors import InputError

Key = Mapping[str, Any]
"""One record of `answers.jsonl`: its `kind`, `pages` and `values`, with tables among the values."""

KINDS = {
    "loans": "bank_statement pay_stub w2 tax_return loan_terms application appraisal",
    "claims": "invoice cms1500 eob policy claim_form",
}
OWNERS = {kind: team for team, kinds in KINDS.items() for kind in kinds.split()}


@dataclass
class Count:
    right: int = 0
    wrong: int = 0
    missed: int = 0
    expected: int = 0
    """How many the key has. A wrong row is not one of them."""

    def __add__(self, other: "Count") -> "Count":
        return Count(**{name: n + getattr(other, name) for name, n in vars(self).items()})

    @property
    def right_share(self) -> float:
        return self.right / (self.expected or 1)

    @property
    def wrong_share(self) -> float:
        """Of what passed."""
        return self.wrong / (self.right + self.wrong or 1)


@dataclass
class Tally:
    values: Count = field(default_factory=Count)
    rows: Count = field(default_factory=Count)
    misdated: int = 0
    """Rows whose amount is right, but whose verified date is not."""
    extras: int = 0
    notes: list[str] = field(default_factory=list)
    """A line for each thing that was not right."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: n + getattr(other, name) for name, n in vars(self).items()})


def score(key_records: Sequence[Key], records: Sequence[Record]) -> Tally:
    """Compare what was read from one file with that file's key."""
    paired = _pair(key_records, records)
    tally = sum((_compare(key, paired.get(n)) for n, key in enumerate(key_records)), Tally())
    for record in records:
        if not any(record is partner for partner in paired.values()):
            tally.extras += 1
            tally.notes.append(f"extra  {record.kind} on pages {record.pages}")
    return tally


def _pair(keys: Sequence[Key], records: Sequence[Record]) -> dict[int, Record]:
    """The record for each key's position, taking the closest pairs first."""
    options = [
        (_closeness(key, record), k, r)
        for k, key in enumerate(keys)
        for r, record in enumerate(records)
        if key["kind"] == record.kind
    ]
    chosen: dict[int, int] = {}
    for _, k, r in sorted(options, key=lambda option: option[0], reverse=True):
        if k not in chosen and r not in chosen.values():
            chosen[k] = r
    return {k: records[r] for k, r in chosen.items()}


def _closeness(key: Key, record: Record) -> tuple[int, int]:
    tally = _compare(key, record)
    return tally.values.right + tally.rows.right, len({*key.get("pages", ())} & {*record.pages})


def _compare(key: Key, record: Record | None) -> Tally:
    tally = Tally()
    for name, wanted in key["values"].items():
        where = f"{key['kind']}.{name}"
        if isinstance(wanted, list):
            tally += _rows(where, wanted, record.tables.get(name, ()) if record else ())
        else:
            tally += _value(where, wanted, record.values.get(name) if record else None)
    return tally


def _value(where: str, wanted: str | Key, finding: Finding | None) -> Tally:
    accepted = [wanted] if isinstance(wanted, str) else wanted["accept"]
    if (value := _verified(finding)) is None:
        seen = f"{finding.status} {finding.value or ''} {finding.why or ''}" if finding else "none"
        note = f"missed {where}: {accepted[0]}, got {seen.strip()}"
        return Tally(values=Count(missed=1, expected=1), notes=[note])
    if _plain(value) in map(_plain, accepted):
        return Tally(values=Count(right=1, expected=1))
    note = f"WRONG  {where}: {accepted[0]}, got {value}"
    return Tally(values=Count(wrong=1, expected=1), notes=[note])


def _rows(where: str, wanted: Sequence[Key], rows: Iterable[Mapping[str, Finding]]) -> Tally:
    """A row is scored by its `amount`, or in a table with none by the key's first column."""
    column = next(iter(wanted[0])) if wanted and "amount" not in wanted[0] else "amount"
    passed = [
        (_plain(amount), _verified(row.get("date")))
        for row in rows
        if (amount := _verified(row.get(column))) is not None
    ]
    keyed = [(_plain(row[column]), row.get("date")) for row in wanted]
    expected, got = (Counter(amount for amount, _ in side) for side in (keyed, passed))
    wrong, missed = got - expected, expected - got
    strays = Counter(row for row in passed if row[1]) - Counter(keyed)
    dated = Counter(amount for amount, day in keyed if day)
    misdated = (Counter(amount for amount, _ in strays.elements()) - wrong) & dated
    faults = {"WRONG ": wrong, "missed": missed, "dated ": misdated}
    return Tally(
        rows=Count((got & expected).total(), wrong.total(), missed.total(), len(wanted)),
        misdated=misdated.total(),
        notes=[
            f"{fault} {where}: {' '.join(map(str, amounts.elements()))}"
            for fault, amounts in faults.items()
            if amounts
        ],
    )


def _verified(finding: Finding | None) -> str | None:
    return finding.value if finding and finding.status == "verified" else None


def _plain(text: str) -> Decimal | str:
    """Numbers compare as decimals, a name by its words in any order, and the rest by its words."""
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return Decimal(text)
    words = re.findall(r"[^\W_]+", text.casefold())
    return " ".join(words if re.search(r"\d", text) else sorted(words))


def run(folder: Path, answers: Iterable[Key], model: str) -> Iterator[tuple[str, Key, Tally]]:
    """The team, the answer and the tally of each run. A file with no records runs on each team."""
    with tempfile.TemporaryDirectory() as scratch:
        routers: dict[str, Router] = {}
        for answer in answers:
            source = folder / answer["name"]
            neutral = Path(scratch, "document" + source.suffix)
            shutil.copyfile(source, neutral)
            for team in sorted({OWNERS[key["kind"]] for key in answer["records"]} or KINDS):
                if team not in routers:
                    routers[team] = Router.load(team, model=model, database=Path(scratch, "db"))
                keys = [key for key in answer["records"] if OWNERS[key["kind"]] == team]
                yield team, answer, score(keys, _read(routers[team], neutral, answer["name"]))


def _read(router: Router, path: Path, name: str) -> Sequence[Record]:
    """A file that is refused, or whose run fails, is named, and its values count as missed."""
    try:
        result = router.analyze(path)
    except InputError as error:
        print(f"{name} was refused: {error}", file=sys.stderr)
        return ()
    if result.status == "failed":
        print(f"{name} failed:", *result.problems, file=sys.stderr)
    return result.records


def _table(tallies: Mapping[str, Tally]) -> Iterator[str]:
    yield f"{'':24}right  wrong  missed  right %  wrong % of passed"
    for name, tally in tallies.items():
        for part, count in (("values", tally.values), ("rows", tally.rows)):
            if count != Count():
                yield (
                    f"{name:16}{part:7}{count.right:6}{count.wrong:7}{count.missed:8}"
                    f"{count.right_share:9.1%}{count.wrong_share:9.1%}"
                )
        if tally.extras or tally.misdated or name in KINDS:
            yield f"{name:16}{tally.extras} extra records, {tally.misdated} rows wrongly dated"


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the loans and claims teams on a folder.")
    parser.add_argument("folder", type=Path, help="holds the documents and answers.jsonl")
    parser.add_argument("--model", default="none")
    parser.add_argument("--only", default="", help="only the files with this in their names")
    parser.add_argument("--no-scans", action="store_true", help="leave out what needs OCR")
    parser.add_argument("-v", "--verbose", action="store_true", help="list each miss, and kind")
    options = parser.parse_args()
    if not (listing := options.folder / "answers.jsonl").is_file():
        parser.error(f"{listing} does not exist.")
    answers = [
        answer
        for answer in map(json.loads, filter(None, listing.read_text("utf-8").splitlines()))
        if options.only in answer["name"] and not (options.no_scans and answer.get("scan"))
    ]
    teams: dict[str, Tally] = defaultdict(Tally)
    kinds: dict[str, Tally] = defaultdict(Tally)
    for team, answer, tally in run(options.folder, answers, options.model):
        teams[team] += tally
        kinds[answer["records"][0]["kind"] if answer["records"] else "other"] += tally
        if options.verbose and tally.notes:
            heading = f"{answer['name']} on {team}: {answer.get('note', '')}"
            print(heading, *tally.notes, sep="\n    ", flush=True)
    print(*_table({**kinds, **teams} if options.verbose else teams), sep="\n")


if __name__ == "__main__":
    main()
