"""What one record lacks, as a question about numbered lines, and the check of the answer."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cached_property

from pydantic import JsonValue

from analysts.documents.parts import as_data
from analysts.findings.evaluator import evaluate
from analysts.findings.model import Record, to_text
from analysts.findings.notation import Mention, chosen, read_value
from analysts.findings.schema import closed_object
from analysts.findings.values import UnknownError
from analysts.records import prompts
from analysts.records.candidates import Candidate, Evidence
from analysts.records.days import days_on
from analysts.records.draft import Draft
from analysts.records.items import Block, Item
from analysts.records.labelled import Seeker
from analysts.records.parties import name_in
from analysts.records.passage import Row
from analysts.records.signs import MAY_BE_NO_ROW, Entry, Reading
from analysts.records.splitting import compact
from analysts.records.survey import anchors
from personas import formulas
from personas.fields import FieldSpec
from threads.providers.models import estimate_tokens
from threads.records import JsonObject

_LONGEST_LINE = 240
_ANSWER_TOKENS = 24


_POINTER = closed_object({"line": {"type": "integer"}, "value": {"type": "string"}})


class Question:
    def __init__(self, draft: Draft, name: str) -> None:
        self.draft, self._name, self._kind = draft, name, draft.survey.kind
        self._shown: Sequence[Row] = draft.rows

    @cached_property
    def fields(self) -> list[str]:
        """Those that are missing or crowded. Rivals and faint print are for a person to settle."""
        return [
            name
            for name, spec in self._kind.fields.items()
            if self._is_open(name, spec) and any(self._free(spec, row) for row in self.draft.rows)
        ]

    @cached_property
    def tables(self) -> list[str]:
        """Those that lack rows or do not add up, where a model has something to point at."""
        draft = self.draft
        return [
            name
            for name, layout in self._kind.layouts.items()
            if not draft.verdict.holding[name]
            and not layout.specs[layout.key].optional
            and (
                any(entry.doubt for entry in draft.reading(name).entries)
                or (self._fault(name) and any(self._unclaimed(layout.specs[layout.key])))
            )
        ]

    @property
    def is_worth_asking(self) -> bool:
        return bool(self.draft.rows and (self.fields or self.tables))

    @cached_property
    def schema(self) -> dict[str, JsonValue]:
        one: JsonValue = {"anyOf": [_POINTER, {"type": "null"}]}
        many: JsonValue = {"type": "array", "items": _POINTER}
        return {self._key(n): many if n in self.tables else one for n in self.fields + self.tables}

    @property
    def text(self) -> str:
        lines = (f"{self._number(r)}: {compact(r.line.text)[:_LONGEST_LINE]}" for r in self._shown)
        wanted = [self._value_asked(name) for name in self.fields]
        wanted += [self._table_asked(name) for name in self.tables]
        return prompts.DOCUMENT.format(
            kind=self._kind.name, lines=as_data("\n".join(lines)), wanted="\n".join(wanted)
        )

    def fit(self, room: int) -> int:
        """Leave out lines until it fits, first those that cannot matter. Returns its size."""
        taken = self.draft.survey.taken
        if not self.tables:
            self._shown = [row for row in self._shown if row.index not in taken]
        self._shown = [row for row in self._shown if len(row.cells) > 1 or len(row.text) < 110]
        while (size := estimate_tokens(self.text) + _ANSWER_TOKENS * len(self.schema)) > room:
            if len(self._shown) < 8:
                break
            quarter = len(self._shown) // 4
            self._shown = [*self._shown[: 2 * quarter], *self._shown[-quarter:]]
        return size

    def answered(self, answer: JsonObject) -> Record:
        """The record with whatever of the answer the page bears out."""
        draft = self.draft
        candidates, readings = dict(draft.candidates), dict(draft.readings)
        used: set[tuple[int, int]] = set()
        for name in self.fields:
            found = self._pointed(answer.get(self._key(name)), self._kind.fields[name])
            if found and found.spot not in used:
                used.add(found.spot)
                candidates[name] = [found, *candidates[name]]
        for name in self.tables:
            given = answer.get(self._key(name))
            if isinstance(given, list) and given:
                mended = self._mended(name, given)
                has_rows = bool(draft.reading(name).entries)
                readings[name] = [draft.reading(name), mended] if has_rows else [mended]
        return replace(draft, candidates=candidates, readings=readings).record

    def _key(self, name: str) -> str:
        return f"{self._name}_{name}"

    def _number(self, row: Row) -> int:
        return row.index - self.draft.rows[0].index + 1

    def _is_open(self, name: str, spec: FieldSpec) -> bool:
        groups = self.draft.chosen(name)
        if len(groups) > 1:
            return all(g[0].crowded or g[0].evidence >= Evidence.WEAK for g in groups)
        return not groups and not spec.optional

    @cached_property
    def _claimed(self) -> set[tuple[int, int]]:
        """The places of values that code has put to some use."""
        draft = self.draft
        groups = (draft.chosen(name) for name in self._kind.fields)
        found = [each for left in groups if len(left) == 1 for each in left[0]]
        items = [entry.item for name in draft.readings for entry in draft.reading(name).entries]
        found += [each for item in items for each in (*item.values.values(), item.balance) if each]
        days = {(item.dated[0].index, item.dated[1].start) for item in items if item.dated}
        return {each.spot for each in found} | days

    def _free(self, spec: FieldSpec, row: Row) -> list[Mention]:
        """The values of a field's type on a row that nothing else has a claim to."""
        if spec.type in ("text", "name"):
            cells = (cell for cell in row.cells if row.index not in self.draft.survey.taken)
            found = [Mention(*cell[:2], (row.said(cell),)) for cell in cells]
        elif spec.type == "date":
            found = days_on(row, self._near)
        elif spec.choices:
            found = list(chosen(row.line.text, spec.choices))
        else:
            found = [v for v in row.values(spec.type) if spec.type != "money" or _is_sum(row, v)]
        return [each for each in found if (row.index, each.start) not in self._claimed]

    @cached_property
    def _near(self) -> list[date]:
        return anchors(self.draft.rows)

    def _unclaimed(self, spec: FieldSpec) -> Iterator[Mention]:
        return (found for row in self.draft.rows for found in self._free(spec, row))

    def _fault(self, name: str) -> str | None:
        """What is wrong with a table: by how much a check fails, or that it may lack rows."""
        draft = self.draft
        for check in (c for c, used in draft.verdict.failing.items() if name in used):
            rule = self._kind.spec.checks[check].rule
            sides = (n for n in ast.walk(formulas.parse(rule)) if isinstance(n, ast.Compare))
            for side in sides:
                with suppress(UnknownError, KeyError):
                    parts = (side.left, side.comparators[0])
                    a, b = (evaluate(ast.unparse(part), draft.verdict.known) for part in parts)
                    return prompts.FAILS.format(rule=rule, sides=f"{a} against {b}")
        is_short = name in draft.record.doubts or name not in draft.record.tables
        return prompts.UNREAD if is_short else None

    def _value_asked(self, name: str) -> str:
        spec = self._kind.fields[name]
        description = spec.description and f": {spec.description}"
        type = " or ".join(spec.choices) or spec.type
        return prompts.VALUE.format(name=self._key(name), type=type, description=description)

    def _table_asked(self, name: str) -> str:
        layout, shown = self._kind.layouts[name], set(self._shown)
        entries = (e for e in self.draft.reading(name).entries if e.item.row in shown)
        return prompts.TABLE.format(
            name=self._key(name),
            column=layout.key,
            signs=prompts.SIGNS * layout.signed,
            rows=", ".join(f"{self._number(e.item.row)}={e.amount}" for e in entries) or "none",
            fault=self._fault(name) or "",
        )

    def _row(self, pointer: JsonValue) -> tuple[Row, str] | None:
        match pointer:
            case {"line": int(line), "value": str() | int() as value} if (
                0 < line <= len(self.draft.rows)
            ):
                return self.draft.rows[line - 1], str(value).strip()
        return None

    def _pointed(self, pointer: JsonValue, spec: FieldSpec) -> Candidate | None:
        """The value that a model points at, if it stands there and may be this field's."""
        if not (at := self._row(pointer)):
            return None
        row, claim = at
        seeker = Seeker(spec, self._near)
        for found in self._free(spec, row):
            borne = _borne_out(claim, row, found, spec)
            if borne and not seeker.is_barred(row, borne):
                return replace(Candidate.of(row, borne), by_model=True, label=0)
        return None

    def _mended(self, name: str, pointers: list[JsonValue]) -> Reading:
        """Code's rows with the model's changes. Only arithmetic can make it the record's."""
        layout, block = self._kind.layouts[name], Block(None)
        entries = list(self.draft.reading(name).entries)
        for row, claim in filter(None, map(self._row, pointers)):
            own = [entry for entry in entries if entry.item.row is row]
            value = read_value(claim, "money")
            amount = value.readings[0] if value else None
            if not isinstance(amount, Decimal):
                entries = [e for e in entries if not (e in own and e.doubt)]
                continue
            same = next((e for e in own if e.amount and abs(e.amount) == abs(amount)), None)
            free = (v for v in self._free(layout.specs[layout.key], row) if _is_size(v, amount))
            if same and same.doubt:
                entries[entries.index(same)] = replace(same, amount=amount)
            elif not same and (found := next(free, None)):
                printed = replace(Candidate.of(row, found), by_model=True)
                item = Item(block, row, {layout.key: printed})
                item.dated = next(((row, day) for day in days_on(row, self._near)), None)
                if layout.description and row.spare(0, found.start):
                    text = compact(row.line.text[: found.start]).strip(" |$")
                    item.values[layout.description] = Candidate(text, row, 0, found.start)
                entries = [e for e in entries if not (e in own and e.doubt)]
                signed = amount if layout.signed else found.readings[0]
                entries.append(Entry(item, Decimal(str(signed)), MAY_BE_NO_ROW))
        return Reading(tuple(sorted(entries, key=lambda entry: entry.item.row.index)))


def _is_sum(row: Row, value: Mention) -> bool:
    return row.is_amount(value) or row.cell_at(value.start)[:2] == (value.start, value.end)


def _is_size(value: Mention, amount: Decimal) -> bool:
    return amount in value.readings or -amount in value.readings


def _borne_out(claim: str, row: Row, found: Mention, spec: FieldSpec) -> Mention | None:
    if spec.type in ("text", "name"):
        words = r"\s+".join(map(re.escape, claim.split()))
        match = re.compile(rf"(?i)(?<![\w-]){words}(?![\w-])").search(
            row.text, found.start, found.end
        )
        if not (match and match[0]) or (spec.pattern and not re.match(spec.pattern, match[0])):
            return None
        is_whole = spec.type == "text" or name_in(row.text[match.start() : found.end]) == match[0]
        return Mention(*match.span(), (match[0],)) if is_whole else None
    claimed = read_value(claim, spec.type)
    is_copied = claim == row.text[found.start : found.end] or claim == to_text(found.readings[0])
    shared = [each for each in found.readings if claimed and each in claimed.readings]
    return found if is_copied or shared else None
