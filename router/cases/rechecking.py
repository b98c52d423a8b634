"""Puts a team's present policy in the place of a case's, with no model."""

import asyncio
from collections.abc import Iterator, Sequence

from analysts.documents import Document
from analysts.documents.masking import mask_documents
from analysts.findings import Place, Record
from analysts.journal import Entry, Journal
from analysts.reading.gathered import Gathered, Packet, Recorded
from analysts.records import Earlier, read, split
from personas.fields import KINDS
from personas.findings import OTHER, Declarations, KindSpec
from personas.team import Team
from personas.versions import team_version
from router.cases.acts import Changed, Rechecked
from router.cases.assessment import gathered_of
from router.cases.changes import change_of_outcome, changes_between, differences
from router.cases.deciding import falls_short
from router.cases.outcome import result_of
from router.cases.records import Case, Rules
from router.cases.rules import outdated
from router.cases.store import Hold
from router.results import Change, Result
from threads.errors import InputError
from threads.records import Value


class Recheck(Value):
    """What a recheck of many did to one of them, or would do."""

    case_id: str
    key: str | None
    name: str
    changes: list[Change]
    """Empty if its policy is the present one."""
    skipped: str | None = None
    """Why it could not be rechecked."""

    @property
    def outcomes(self) -> list[Change]:
        return [change for change in self.changes if change.kind != "policy"]


def due_for(case: Case, journal: Journal, team: Team) -> list[tuple[Rules, Rules]]:
    if team.name != case.team:
        raise InputError(f"{case.id} belongs to the team {case.team}, not to {team.name}.")
    return outdated(journal, team)


async def recheck(held: Hold, team: Team, by: str | None, reason: str) -> Result | None:
    """Stages the change, and gives the result that it leads to. None if there is no change."""
    case, documents = held.case, []
    if not (due := due_for(case, held.journal, team)):
        return None
    if any(_kinds_differ(old, new) for old, new in due):
        documents = await held.documents()
        documents = (
            await asyncio.to_thread(mask_documents, documents) if case.setup.mask else documents
        )
    held.case = case.but(version=team_version(team), setup=case.setup.but(source=team.source))
    return await asyncio.to_thread(_recheck, case, held.journal, due, documents, by, reason)


def _recheck(
    case: Case,
    journal: Journal,
    due: Sequence[tuple[Rules, Rules]],
    documents: Sequence[Document],
    by: str | None,
    reason: str,
) -> Result:
    before, key = result_of(case, journal), str(journal.length)
    policy: list[Change] = []
    for old, new in due:
        _refuse_other_types(old.declarations, new.declarations)
        policy += differences("policy", _terms(old), _terms(new))
        if _kinds_differ(old, new):
            journal.stage(*_read_again(gathered_of(old, journal), new, documents))
        journal.stage(new)
    after = result_of(case, journal)
    found = changes_between(before, after, journal)
    matters = bool(found) or falls_short(after, journal)
    journal.stage(
        Rechecked(key=key, by=by, reason=reason, policy=after.policy or "", matters=matters)
    )
    after = result_of(case, journal)
    policy = policy or [Change(kind="policy", before=before.policy, after=after.policy)]
    changes = [*policy, *found, *change_of_outcome(before, after)]
    journal.stage(Changed(key=key, changes=tuple(changes)))
    return after.but(changes=changes, revision=before.revision)


def _refuse_other_types(old: Declarations, new: Declarations) -> None:
    """What was read or corrected as one type cannot be taken for another."""
    then, now = _types(old), _types(new)
    for name in (name for name in then if name in now and then[name] != now[name]):
        raise InputError(
            f"The team has changed the type of `{name}` since this case was read. "
            "Change it back, or analyze the documents as a new case."
        )


def _types(team: Declarations) -> dict[str, object]:
    specs = dict(team.fields)
    for name, kind in team.records.items():
        specs |= {f"{name}.{field}": spec for field, spec in kind.fields.items()}
        for table, columns in kind.tables.items():
            specs |= {f"{name}.{table}.{column}": spec for column, spec in columns.items()}
    return {name: (KINDS[spec.type], spec.many) for name, spec in specs.items()}


def _kinds_differ(old: Rules, new: Rules) -> bool:
    then, now = (Declarations(records=rules.declarations.records) for rules in (old, new))
    return _types(then).keys() != _types(now).keys() or then.records.keys() != now.records.keys()


def _terms(rules: Rules) -> dict[object, tuple[str, str]]:
    """The parts of a policy that decide an outcome, as its authors wrote them."""
    terms: dict[str, str] = {"review": rules.review, "demands": rules.demands}
    terms["signers"] = str(rules.signers)
    scopes: dict[str, Declarations | KindSpec] = {"": rules.declarations}
    scopes |= {f"{name}.": kind for name, kind in rules.declarations.records.items()}
    for prefix, scope in scopes.items():
        for name, figure in scope.figures.items():
            terms[prefix + name] = figure.formula + f", when {figure.when}" * bool(figure.when)
        for name, check in scope.checks.items():
            when = f", when {check.when}" * bool(check.when)
            terms[prefix + name] = f"{check.rule}{when} ({check.severity})"
    return {name: (name, text) for name, text in terms.items()}


def _read_again(old: Gathered, rules: Rules, documents: Sequence[Document]) -> Iterator[Entry]:
    """Code reads the kinds and fields that are new. What was read before stays as it was."""
    kinds, earlier = rules.declarations.records, old.packet
    given = {p: kind for p, kind in (earlier.given if earlier else ()) if kind in (*kinds, OTHER)}
    unread = (Place(document=d.name, page=p.number) for d in documents for p in d.pages if p.unread)
    first = Packet(key=rules.key, sections=(), unread=tuple(unread), edition=old.edition)
    packet = (earlier or first).but(
        sections=tuple(split(documents, kinds, given)), given=tuple(given.items())
    )
    yield packet
    for name, kind in kinds.items():
        then = old.recorded.get(name) or Recorded(
            key=f"{rules.key}/{name}", sections=(), records=()
        )
        known = Earlier(kind, then.records, then.sections, packet.of(name))
        was = old.declarations.records.get(name, kind)
        fresh = read(packet.of(name), documents, {name: kind})
        records = [_merged(new, known.settled(new) or new, was, kind) for new in fresh]
        yield then.but(sections=packet.of(name), records=known.keyed(records))


def _merged(new: Record, old: Record, then: KindSpec, kind: KindSpec) -> Record:
    was = then.tables
    same = {name for name, columns in kind.tables.items() if set(columns) == set(was.get(name, ()))}
    return new.but(
        values=new.values | {n: value for n, value in old.values.items() if n in kind.fields},
        tables=new.tables | {n: rows for n, rows in old.tables.items() if n in same},
        doubts={n: why for n, why in new.doubts.items() if n not in same}
        | {n: why for n, why in old.doubts.items() if n in same},
    )
