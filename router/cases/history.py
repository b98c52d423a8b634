"""What people have done to a case, in order, and which sign-off still stands."""

from collections.abc import Iterator
from dataclasses import dataclass

from analysts.casework import Question
from analysts.findings import Correction, Record, Waiver
from analysts.findings.model import few
from analysts.findings.typed import is_none
from analysts.journal import Journal
from router.cases.acts import (
    Amended,
    Cancelled,
    Changed,
    Deed,
    Rechecked,
    Reopened,
    Resumed,
    Waived,
)
from router.cases.records import Case, Reviewed, Turns
from router.results import Cause, Change, SetAside, SignOff
from threads.errors import InputError
from threads.records import Value

_ANSWERED = {None: "answered", True: "allowed", False: "refused"}
_FURTHER_WORK = "The team did further work on the case, such as a follow-up."


class Act(Value):
    """One thing that a person did."""

    at: int
    by: str | None
    did: str = ""
    """In words that follow their name, such as `waived has_appraisal`."""
    reason: str = ""
    revision: int | None = None
    """The revision that it was done on."""
    sign_off: SignOff | None = None
    set_aside: SetAside | None = None
    """What became of that sign-off."""
    correction: Correction | None = None
    replaced: tuple[Record, ...] = ()
    """The records that went when the correction gave their pages to another kind."""
    waiver: Waiver | None = None
    answered: Question | None = None
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True)
class History:
    acts: list[Act]
    """Oldest first."""

    @property
    def standing(self) -> SignOff | None:
        """The latest signature that has not been set aside, whether or not it decides the case."""
        return next(
            (a.sign_off for a in reversed(self.acts) if a.sign_off and not a.set_aside), None
        )

    @property
    def sign_off(self) -> SignOff | None:
        return signed if (signed := self.standing) and not signed.is_first else None

    @property
    def first_approval(self) -> SignOff | None:
        return signed if (signed := self.standing) and signed.is_first else None

    @property
    def set_aside(self) -> SetAside | None:
        """The latest sign-off, if it no longer stands."""
        return next((act.set_aside for act in reversed(self.acts) if act.sign_off), None)


def history_of(journal: Journal) -> History:
    acts: list[Act] = []
    signed: dict[int, SignOff] = {}
    for _, act, cause in sorted(_events(journal), key=lambda event: event[0]):
        while cause and signed:
            at, sign_off = signed.popitem()
            why = f"{act.by or 'Someone'} {act.did}." if act else _FURTHER_WORK
            aside = SetAside(sign_off=sign_off, cause=cause, why=why)
            if act:
                aside = aside.but(by=act.by, at=act.at, reason=act.reason)
            acts[at] = acts[at].but(set_aside=aside)
        if act:
            if act.sign_off:
                signed[len(acts)] = act.sign_off
            acts.append(act)
    return History(acts)


def as_of(case: Case, journal: Journal, then: Journal, revision: int) -> Case:
    """The case as it was when its journal was `then`."""
    if not 0 < revision <= (latest := Turns(journal).revision):
        raise InputError(f"{case.id} has revisions up to {latest}, and no revision {revision}.")
    later = (each.before for each in journal.all(Amended) if journal.at(each) >= revision)
    turns = Turns(then)
    answer = turns.answer(turns.work[-1])
    is_running = not answer or answer.status == "working"
    return case.but(
        documents=next(later, case.documents), status="running" if is_running else "completed"
    )


def _events(journal: Journal) -> Iterator[tuple[int, Act | None, Cause | None]]:
    """Where each stands in the journal and, if it sets a sign-off aside, as what."""
    for review in journal.all(Reviewed):
        yield journal.at(review), _review(review), _cause(review)
    for waived in journal.all(Waived):
        waiver = waived.waiver
        check = waiver.check.replace(":", " for ", 1)
        did = f"{'withdrew the waiver of' if waiver.withdrawn else 'waived'} {check}"
        act = Act(at=waiver.at, by=waiver.by, did=did, reason=waiver.reason, waiver=waiver)
        yield journal.at(waived), act.but(revision=int(waived.key)), None
    for deed, did, cause in _deeds(journal):
        changed = journal.get(Changed, deed.key)
        act = Act(at=deed.at, by=deed.by, did=did, reason=deed.reason, revision=int(deed.key))
        yield journal.at(deed), act.but(changes=changed.changes if changed else ()), cause
    for asked in journal.all(Question):
        if asked.at:
            did = f"{_ANSWERED[asked.approved]} {asked.persona}: {asked.text}"
            act = Act(at=asked.at, by=asked.by, did=did, reason=asked.answer or "", answered=asked)
            yield journal.at(asked), act, None
    # A sign-off covers only the work that was there to be seen.
    yield from ((journal.at(report), None, "run") for report in Turns(journal).reports)


def _cause(review: Reviewed) -> Cause | None:
    """Only a first approval can still stand when someone signs, and the second leaves it so."""
    if not review.sign_off:
        return "correction"
    return "rejection" if review.sign_off.decision == "rejected" else None


def _deeds(journal: Journal) -> Iterator[tuple[Deed, str, Cause | None]]:
    for amended in journal.all(Amended):
        added = [each.name for each in amended.documents if not each.before]
        replaced = [each.before for each in amended.documents if each.before]
        both = (("added", added), ("replaced", replaced))
        yield (
            amended,
            " and ".join(f"{v} {few(names, ', ')}" for v, names in both if names),
            "document",
        )
    for each in journal.all(Rechecked):
        did = f"rechecked the case under policy {each.policy}"
        yield each, did, "recheck" if each.matters else None
    yield from ((each, "reopened the case", "reopening") for each in journal.all(Reopened))
    yield from ((each, "resumed the case", "resume") for each in journal.all(Resumed))
    yield from ((each, "cancelled the case", None) for each in journal.all(Cancelled))


def _corrected(correction: Correction) -> str:
    actions = [edit.action for edit in correction.edits or ()]
    if is_none(correction.value):
        return f"removed {correction.field}"
    if actions == ["confirm"]:
        return f"confirmed that no row of {correction.field} is missing"
    if actions[:1] == ["add"]:
        return f"added {correction.field} with {correction.value}"
    return f"corrected {correction.field} to {correction.value}"


def _review(review: Reviewed) -> Act:
    done = review.sign_off or review.correction
    assert done
    if isinstance(done, Correction):
        did = _corrected(done)
    else:
        did = f"{done.decision} the case"
        if done.is_first or done.after:
            did += f" as its {'first' if done.is_first else 'second'} signer"
        if done.over:
            checks = f"open check{'s' * (len(done.over) > 1)} {few(done.over, ', ')}"
            did += f" over the {checks}" + ", and gave no reason" * (not done.reason)
    return Act(
        at=done.at,
        by=done.by,
        did=did,
        reason=done.reason,
        revision=int(review.key),
        sign_off=review.sign_off,
        correction=review.correction,
        replaced=review.replaced,
    )
