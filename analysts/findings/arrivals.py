"""What a late document does to flat fields that were already read, and perhaps corrected."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from analysts.findings.model import Finding, Place, as_read
from personas.fields import FieldSpec


@dataclass(frozen=True)
class Arrival:
    """It stands among the corrections, at the time when it came."""

    findings: Sequence[Finding]
    outdated: Mapping[str, Collection[Place]]
    """By field, the pages whose earlier findings no longer count."""


def admitted(
    spec: FieldSpec, held: Sequence[Finding], late: Sequence[Finding], gone: Collection[Place]
) -> list[Finding]:
    """A person's single value stands. A list gains the new items, and counts none twice."""
    pages = {(place.document, place.page) for place in gone}
    kept = [each for each in held if (each.document, each.page) not in pages]
    if not spec.many and any(each.correction for each in kept):
        return kept
    dealt_with: Counter[str | None] = Counter(
        original.value
        for each in kept
        for original in as_read(each)
        if (original.document, original.page) in pages and original.value is not None
    )
    news = []
    for each in late:
        if dealt_with[each.value] > 0:
            dealt_with[each.value] -= 1
        else:
            news.append(each)
    why = "A person corrected an item that the replaced document held, and the new one does not."
    if +dealt_with:
        news.append(Finding(field=held[0].field, status="unverified", type=spec.type, why=why))
    return [*kept, *news]


def overruled(held: Sequence[Finding], late: Sequence[Finding]) -> Iterator[str]:
    """Where a late document says other than both a correction and what that corrected."""
    corrected = next((each for each in held if each.correction), None)
    if corrected and corrected.correction:
        known = {each.display for each in (corrected, *as_read(corrected))}
        for each in (each for each in late if each.is_trusted and each.display not in known):
            yield (
                f"{each.field} stays as {corrected.correction.by} corrected it, although "
                f"{each.source}, which came later, gives {each.display}."
            )
