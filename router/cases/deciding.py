"""Turns a person's sign-off or waiver into journal entries, if the case's policy allows it."""

from analysts.findings import Waiver
from analysts.findings.model import few
from analysts.findings.waivers import basis_of
from analysts.journal import Journal
from personas.errors import choices
from router.cases.acts import Waived
from router.cases.deletions import Deletion
from router.cases.outcome import assessment_of
from router.cases.records import Case, Reviewed, Rules
from router.cases.search import fold
from router.results import Decision, Result, SignOff
from threads.errors import ConflictError, InputError
from threads.records import now


def signing(result: Result, journal: Journal, decision: Decision, by: str, reason: str) -> Reviewed:
    refuse_if_signed(result, result.sign_off)
    over = [check for check in result.checks if check.is_open and decision == "approved"]
    bars = dict.fromkeys(check.id for check in over if check.severity == "bar")
    ids = tuple(dict.fromkeys(check.id for check in over))
    if bars and any(rules.demands == "waiver" for rules in journal.all(Rules)):
        raise InputError(
            f"This team allows no approval over a bar: {few([*bars], ', ')}. "
            "Waive each one first, with a reason."
        )
    if ids and not reason and _demands_a_reason(journal):
        raise InputError(f"Give a reason. This team demands one to approve over {few(ids, ', ')}.")
    signed = SignOff(
        decision=decision, by=by, at=now(), reason=reason, over=ids, policy=result.policy
    )
    if decision == "approved" and any(rules.signers > 1 for rules in journal.all(Rules)):
        first = result.first_approval
        if first and fold(first.by) == fold(by):
            raise ConflictError(
                f"{first.by} gave the first approval, and this team demands the second from "
                "someone else."
            )
        signed = signed.but(is_first=not first, after=first.by if first else None)
    return Reviewed(key=str(journal.length), sign_off=signed)


def refuse_if_signed(result: Result, earlier: SignOff | None) -> None:
    if earlier:
        raise ConflictError(
            f"{earlier.by} has already {earlier.decision} {result.case_id}. Reopen it first."
        )


def deletion_of(case: Case, journal: Journal, by: str | None, reason: str) -> Deletion | None:
    if not (signed := [act.sign_off for act in journal.all(Reviewed) if act.sign_off]):
        return None
    if not reason and _demands_a_reason(journal):
        raise InputError(
            f"Give a reason. This team demands one to delete {case.id}, which was signed."
        )
    last = signed[-1]
    return Deletion(
        case_id=case.id,
        key=case.key,
        team=case.team,
        decision=last.decision,
        signed_by=last.by,
        signed_at=last.at,
        by=by,
        reason=reason,
    )


def _demands_a_reason(journal: Journal) -> bool:
    return any(rules.demands != "nothing" for rules in journal.all(Rules))


def waiving(journal: Journal, name: str, by: str, reason: str, *, withdraw: bool) -> list[Waived]:
    """`name` is one check's id, or the name that several share."""
    assessments = [assessment_of(rules, journal) for rules in journal.all(Rules)]
    checks = [(check, each) for each in assessments for check in each.checks]
    meant = [(c, each) for c, each in checks if _plain(name) in (_plain(c.name), _plain(c.id))]
    if not meant:
        unmet = dict.fromkeys(check.id for check, _ in checks if check.status != "passed")
        hint = choices(name, unmet) if unmet else "None of its checks is open."
        raise InputError(f"This case has no check `{name}`. {hint}")
    due = [(c, a) for c, a in meant if c.status != "passed" and bool(c.waiver) == withdraw]
    if not due:
        waiver = next((check.waiver for check, _ in meant if check.waiver), None)
        state = f"was already waived by {waiver.by}" if waiver else "passes, and needs no waiver"
        raise InputError(f"`{name}` {'has no waiver' if withdraw else state}.")
    waivers = (
        Waiver(
            check=c.id, name=c.name, basis=basis_of(c, a), by=by, reason=reason, withdrawn=withdraw
        )
        for c, a in due
    )
    return [Waived(key=str(at), waiver=each) for at, each in enumerate(waivers, journal.length)]


def _plain(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").split())
