"""Whose each record is. Spellings of one name are one person, and a joint name is two."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from analysts.findings.model import Finding, Record, from_text
from analysts.findings.names import fold, named_in, same_name, same_reference
from personas.findings import KindSpec


@dataclass
class People:
    records: dict[str, list[Record]] = field(default_factory=dict)
    """By person, in the order in which they first appear."""
    unplaced: dict[str, str] = field(default_factory=dict)
    """By kind, why one of its records could be anyone's."""


def people_of(kinds: Mapping[str, KindSpec], records: Sequence[Record]) -> People:
    people = People()
    named: list[tuple[Record, str]] = []
    for record in records:
        if record.removed or record.kind not in kinds or not (key := kinds[record.kind].person):
            continue
        finding = record.values.get(key)
        if finding and finding.is_trusted and finding.value:
            named.append((record, finding.value))
        else:
            state = "is unverified" if finding and finding.status == "unverified" else "is missing"
            why = f"{record.name}.{key} {state}, so it could be anyone's"
            people.unplaced.setdefault(record.kind, why)

    written = {name: named_in(name) for _, name in named}
    alone = [parts[0] for parts in written.values() if len(parts) == 1]
    parties = {
        name: [party for part in parts for party in _run_together(part, alone)]
        for name, parts in written.items()
    }
    meant = _meanings([party for parts in sorted(parties.values(), key=len) for party in parts])
    for record, name in named:
        for party in parties[name]:
            if len(meant[party]) > 1:
                why = f"{record.name} names {party}, who could be {' or '.join(meant[party])}"
                people.unplaced.setdefault(record.kind, why)
        for person in dict.fromkeys(meant[p][0] for p in parties[name] if len(meant[p]) == 1):
            people.records.setdefault(person, []).append(record)
    return people


def same_record(one: Record, other: Record, kind: KindSpec) -> bool:
    """Whether two readings are of one stub, statement or bill, though amounts in it may differ."""
    if not kind.identity and one.start == other.start:
        return True
    for names in (kind.identity, kind.fields):
        ours, theirs = (
            {n: found for n in names if (found := record.values.get(n)) and found.is_trusted}
            for record in (one, other)
        )
        if ours and ours.keys() == theirs.keys() and all(_agree(ours[n], theirs[n]) for n in ours):
            return True
    return False


def _agree(one: Finding, other: Finding) -> bool:
    a, b = one.value or "", other.value or ""
    if one.type in ("name", "text"):
        return (same_name if one.type == "name" else same_reference)(a, b)
    return from_text(a, one.type) == from_text(b, one.type)


def _run_together(name: str, others: Sequence[str]) -> list[str]:
    """Parts two names that have nothing between them, as on the two lines of an address."""
    words = name.split()
    for cut in range(2, len(words) - 1):
        halves = [" ".join(words[:cut]).rstrip(" ,/"), " ".join(words[cut:]).lstrip(" /")]
        known = [any(same_name(h, other) for other in others if other != name) for h in halves]
        share_a_surname = fold(halves[0].split()[-1]) == fold(words[-1])
        if all(known) or (any(known) and share_a_surname):
            return halves
    return [name]


def _meanings(spellings: Sequence[str]) -> dict[str, list[str]]:
    """Whom each spelling may mean. A person goes by the first of their spellings."""
    rank = {spelling: index for index, spelling in enumerate(dict.fromkeys(spellings))}
    groups: list[list[str]] = []
    matches: dict[str, list[list[str]]] = {}
    # The fullest come first, so that `A. Lee` cannot make one person of Ann Lee and Al Lee.
    for spelling in sorted(rank, key=_fullness, reverse=True):
        fitting = [group for group in groups if all(same_name(spelling, s) for s in group)]
        if not fitting:
            groups += (fitting := [[]])
        if len(fitting) == 1:
            fitting[0].append(spelling)
        matches[spelling] = fitting
    return {s: [min(group, key=rank.__getitem__) for group in matches[s]] for s in rank}


def _fullness(name: str) -> tuple[int, int]:
    return sum(len(fold(word)) > 1 for word in name.split()), len(fold(name))
