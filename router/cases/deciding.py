"""Turns a person's sign-off or waiver into journal entries, if the case's policy allows it."""

from analysts.findings import Waiver
from analysts.findings.model import few
from analysts.findings.summary import reasons
from analysts.findings.waivers import basis_of
from analysts.journal import Journal
from personas.errors import choices
from router.cases.acts import Waived
from router.cases.assessment import assessment_of
from router.cases.audit import known_by
from router.cases.deletions import Deletion
from router.cases.history import history_of
from router.cases.index import fold
from router.cases.records import Case, Reviewed, Rules
from router.results import Decision, Result, SignOff
from threads.errors import ConflictError, InputError
from threads.records import now


def signing(result: Result, journal: Journal, decision: Decision, by: str, reason: str) -> Reviewed:
    refuse_if_signed(result, result.sign_off)
    signed = SignOff(decision=decision, by=by, at=now(), reason=reason, policy=result.policy)
    signed = signed.but(known_by=known_by(by))
    if decision == "rejected":
        signed = signed.but(reasons=tuple(reasons(result.checks)))
    elif objection := _objection(result, journal, reason):
        raise InputError(objection)
    else:
        signed = signed.but(over=_open(result))
    if decision == "approved" and _demands_two(journal):
        first = result.first_approval
        if first and fold(first.by) == fold(by):
            raise ConflictError(
                f"{first.by} gave the first approval, and this team demands the second from "
                "someone else."
            )
        if first:
            signed = signed.but(after=first.by, after_known_by=first.known_by)
        signed = signed.but(is_first=not first)
    return Reviewed(key=str(journal.length), sign_off=signed)


def falls_short(result: Result, journal: Journal) -> bool:
    """Whether an approval stands that the journal's present rules would not have taken."""
    standing = (act.sign_off for act in history_of(journal).acts if not act.set_aside)
    return any(
        _objection(result, journal, each.reason)
        or (_demands_two(journal) and not (each.is_first or each.after))
        for each in standing
        if each and each.decision == "approved"
    )


def _objection(result: Result, journal: Journal, reason: str) -> str | None:
    """Why the team's `demands` allow no approval with this reason."""
    bars = dict.fromkeys(c.id for c in result.checks if c.is_open and c.severity == "bar")
    if bars and any(rules.demands == "waiver" for rules in journal.all(Rules)):
        return (
            f"This team allows no approval over a bar: {few([*bars], ', ')}. "
            "Waive each one first, with a reason."
        )
    if (ids := _open(result)) and not reason and _demands_a_reason(journal):
        return f"Give a reason. This team demands one to approve over {few(ids, ', ')}."
    return None


def _open(result: Result) -> tuple[str, ...]:
    return tuple(dict.fromkeys(check.id for check in result.checks if check.is_open))


def _demands_two(journal: Journal) -> bool:
    return any(rules.signers > 1 for rules in journal.all(Rules))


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
