"""When pages are read again, a record stays the record that it was, with its corrections."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from analysts.findings.model import Place, Record
from analysts.findings.people import same_record
from analysts.records.splitting import Section
from personas.findings import KindSpec


@dataclass(frozen=True)
class Earlier:
    """The records of one kind, what they were read from, and what is to be read now."""

    kind: KindSpec
    records: Sequence[Record]
    then: Sequence[Section]
    now: Sequence[Section]

    def settled(self, fresh: Record) -> Record | None:
        """The record as it was left, a model's part too, if none of its pages is new."""
        if not self._unchanged.issuperset(fresh.places):
            return None
        old = self._by_start.get(fresh.start)
        if old and old.places != fresh.places:
            return None
        # With no old one, it was counted as a copy.
        return old.but(copies=fresh.copies) if old else fresh

    def keyed(self, fresh: Sequence[Record]) -> tuple[Record, ...]:
        """Each with the key of the record that it is, or else a key that no other has had."""
        same = {
            new.start: old
            for new in fresh
            if (old := self._by_start.get(new.start)) and new.places[0] in self._unchanged
        }
        left = [old for old in self.records if old.start not in same]
        for new in (new for new in fresh if new.start not in same):
            alike = [old for old in left if same_record(old, new, self.kind)]
            if alike := [old for old in alike if old.start == new.start] or alike:
                same[new.start] = alike[0]
                left.remove(alike[0])
        return tuple(
            _called(new, same[new.start].key if new.start in same else self._new_key(new))
            for new in fresh
        )

    def _new_key(self, record: Record) -> str:
        edition = self._editions[record.places[0]]
        key = f"{record.start}@{edition}" if edition else record.start
        return f"{key}+" if any(old.key == key for old in self.records) else key

    @cached_property
    def _by_start(self) -> dict[str, Record]:
        return {record.start: record for record in self.records}

    @cached_property
    def _editions(self) -> dict[Place, int]:
        return _editions(self.now)

    @cached_property
    def _unchanged(self) -> set[Place]:
        return {place for place, _ in self._editions.items() & _editions(self.then).items()}


def _editions(sections: Sequence[Section]) -> dict[Place, int]:
    return {
        place: section.editions[at] if section.editions else 0
        for section in sections
        for at, place in enumerate(section.places)
    }


def _called(record: Record, key: str) -> Record:
    return record.but(key=key, read_as=None if key == record.start else record.start)
