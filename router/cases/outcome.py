"""Works out a case's result, and so its status, from its journal alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from analysts.casework import Stated
from analysts.documents.masking import mask
from analysts.findings import Assessment, Check, contradictions, grounds
from analysts.findings.summary import conditions, reasons
from analysts.journal import FIRST, Journal, Work
from analysts.loop import Made, files_of
from analysts.reading.gathered import Found, Gathered, Packet, Recorded, named
from analysts.tools.queries import QUERY, Query
from router.cases.account import GOAL_SKIPPED
from router.cases.acts import Amended, Cancelled, Changed, Rechecked, Reopened, Resumed, Waived
from router.cases.assessment import account_of, assessment_of, gathered_of, standing
from router.cases.history import history_of
from router.cases.prose import Unfounded
from router.cases.records import (
    AskedOf,
    Case,
    FollowUp,
    Recommended,
    Report,
    Reviewed,
    Rules,
    Turns,
)
from router.cases.rules import policy_of
from router.results import Change, Delegation, Exchange, Recommendation, Result, Status

FLAG = "flag:"
"""A tool flags something for a person by setting a state value whose name starts with this."""
_UNREAD_LISTED = 20
W = TypeVar("W", bound=Work)


def result_of(case: Case, journal: Journal, *, running: bool = False) -> Result:
    turns, reports = Turns(journal), standing(journal.all(Report), journal)
    answers = [report for report in reports if report.parent is None]
    work = [answer for turn in turns.work if (answer := turns.answer(turn))]
    latest = work[-1] if work else Report(key=FIRST.key, analyst=case.team)
    first = work[0] if work else latest
    done = [each for answer in work for each in _delegations(answer, reports)]
    own = dict.fromkeys([*first.problems, *latest.problems])
    problems = [*_unread(case), *_unsorted(case, journal), *_problems(done), *own]
    questions = turns.waiting
    verdicts = [_verdict(rules, journal) for rules in journal.all(Rules)]
    checks = [check for verdict in verdicts for check in verdict.assessment.checks]
    flags = [*_noted(reports, turns), *(flag for verdict in verdicts for flag in verdict.flags)]
    unfounded = [e for e in _counted(standing(journal.all(Unfounded), journal), turns) if e.flags]
    is_flagged = _has_weight(flags, checks) or any(each.binding for each in unfounded)
    flags += dict.fromkeys(flag for each in unfounded for flag in each.flags)
    history = history_of(journal) if journal.all(Reviewed) else None
    sign_off = history.sign_off if history else None

    unplaced = _unplaced(first, reports)
    policies = [verdict.rules.review for verdict in verdicts] or ["on_flags"]
    wants_person = (
        bool(unplaced)
        or any(verdict.contradicted for verdict in verdicts)
        or "always" in policies
        or (is_flagged and "on_flags" in policies)
        or journal.last_at(Reviewed, Waived, Reopened) >= 0
    )
    status: Status = "needs_review" if wants_person and not sign_off else "completed"
    if running:
        status = "running"
    elif journal.last_at(Cancelled) > journal.last_at(Resumed, Amended):
        status, stopped = "cancelled", journal.all(Cancelled)[-1]
        problems.append(f"{stopped.by or 'Someone'} cancelled the case. {stopped.reason}".strip())
    elif any(not each.turn for each in questions):
        status = "needs_review"
    elif problems:
        status = "incomplete" if _has_work(reports, journal) else "failed"

    assessments = [verdict.assessment for verdict in verdicts]
    recommendation = _overall([v.recommendation for v in verdicts if v.recommendation])
    is_declined = sign_off.decision == "rejected" if sign_off else recommendation == "decline"
    declined_for: Sequence[str] | None = sign_off.reasons if sign_off else None
    if declined_for is None and is_declined:
        declined_for = reasons(checks)
    return Result(
        case_id=case.id,
        status=status,
        answer=_answer(latest, journal),
        output=latest.output,
        problems=problems,
        flags=unplaced + flags,
        questions=questions,
        main_thread_id=latest.thread_id,
        choice=answers[0].choice if answers else None,
        delegations=[each for answer in answers for each in _delegations(answer, reports)],
        records=[record for each in assessments for record in each.records],
        kinds={
            kind: verdict.gathered.unread_kinds.get(kind)
            for verdict in verdicts
            for kind in verdict.gathered.declarations.records
        },
        people=[person for each in assessments for person in each.people],
        findings=[finding for each in assessments for finding in each.findings],
        figures=[figure for each in assessments for figure in each.figures],
        checks=checks,
        recommendation=recommendation,
        grounds=[ground for each in assessments for ground in grounds(each)],
        conditions=conditions(checks) if checks else [],
        reasons=list(declined_for or ()),
        sign_off=sign_off,
        first_approval=history.first_approval if history else None,
        set_aside=history.set_aside if history else None,
        policy=policy_of(journal.all(Rules)) if verdicts else None,
        changes=_latest_changes(journal),
        follow_ups=list(_exchanges(reports, journal)),
        team=case.team,
        entry=latest.analyst,
        models=list(case.models),
        documents=list(case.documents),
        files=list(files_of(journal.of_turn(0, Made)).values()),
        queries=_queries(journal, 0),
        usage=case.usage,
        usage_by_analyst={} if running else case.usage_by_analyst,
        revision=turns.revision,
    )


def as_reply(result: Result, journal: Journal) -> Result:
    """For whoever asked the last question: its answer and its fate, in place of the case's."""
    turns = Turns(journal)
    if not (turns.is_question(turns.last) and (report := turns.answer(turns.last))):
        return result
    exchange = result.follow_ups[-1]
    problems = exchange.problems or ["The question was cancelled."] * (
        report.status == "interrupted"
    )
    status = "needs_review" if result.questions else "incomplete" if problems else result.status
    return result.but(
        status=status,
        files=exchange.files,
        queries=exchange.queries,
        answer=report.answer,
        output=report.output,
        problems=[*result.problems, *problems],
        flags=list(dict.fromkeys([*result.flags, *exchange.flags])),
        main_thread_id=report.thread_id or result.main_thread_id,
    )


def _latest_changes(journal: Journal) -> list[Change]:
    """Those of the last amendment or recheck, until someone else's act makes them old news."""
    latest = max(journal.all(Changed), key=journal.at, default=None)
    since = journal.last_at(Amended, Reviewed, Waived, Reopened)
    return list(latest.changes) if latest and journal.at(latest) > since else []


def _exchanges(reports: Sequence[Report], journal: Journal) -> Iterator[Exchange]:
    by_turn: dict[int, list[Report]] = defaultdict(list)
    flags: dict[int, list[str]] = defaultdict(list)
    for report in reports:
        by_turn[report.position.turn].append(report)
        flags[report.position.turn] += report.flags
    for unfounded in journal.all(Unfounded):
        flags[unfounded.position.turn] += unfounded.flags
    messages = (each for each in journal.all(FollowUp) if each.purpose != "documents")
    for number, asked in enumerate(messages, 1):
        turn, asked_of = int(asked.key), journal.get(AskedOf, asked.key)
        made = files_of(journal.of_turn(turn, Made))
        answer = journal.get(Report, asked.key) or Report(key=asked.key, analyst="")
        below = _delegations(answer, by_turn[turn])
        yield Exchange(
            question=asked.text,
            status=answer.status,
            answer=answer.answer,
            problems=[*_problems(below), *answer.problems],
            flags=[*flags[turn], *_flagged(journal, turn)],
            models=list(asked_of.models) if asked_of else [],
            files=[file.but(name=f"follow-up-{number}/{name}") for name, file in made.items()],
            queries=_queries(journal, turn),
        )


def _queries(journal: Journal, turn: int) -> list[Query]:
    stated = journal.of_turn(turn, Stated)
    return [Query.model_validate(each.value) for each in stated if each.name.startswith(QUERY)]


def _flagged(journal: Journal, turn: int) -> list[str]:
    stated = journal.of_turn(turn, Stated)
    return [str(each.value) for each in stated if each.name.startswith(FLAG) and each.value]


def _answer(latest: Report, journal: Journal) -> str:
    if not (latest.by_code and journal.last_at(Reviewed, Waived, Rechecked) >= 0):
        return latest.answer
    told = account_of(journal, [rules.key for rules in journal.all(Rules)])
    return f"{told} {GOAL_SKIPPED}" if GOAL_SKIPPED in latest.flags else told


def _counted(entries: Sequence[W], turns: Turns) -> list[W]:
    """Without what questions drew, or what was said of an answer that a later one replaced."""
    since = turns.work[0]
    kept = (each for each in entries if each.position.steps or each.position.turn >= since)
    return [each for each in kept if not turns.is_question(each.position.turn)]


def _has_weight(flags: Sequence[str], checks: Sequence[Check]) -> bool:
    """A warning is shown among the flags, and by itself sends no case to a person."""
    return not {check.display for check in checks if check.severity == "warning"}.issuperset(flags)


@dataclass(frozen=True)
class _Verdict:
    """One team's assessment and recommendation."""

    rules: Rules
    gathered: Gathered
    assessment: Assessment
    recommendation: Recommendation | None = None
    contradicted: Sequence[str] = ()
    """Whatever the team's `review` says, these send the case to a person."""

    @property
    def flags(self) -> list[str]:
        referred = ["The team refers this case to a person."] * (self.recommendation == "refer")
        is_explained = _has_weight(self.assessment.flags, self.assessment.checks)
        return [*self.contradicted, *self.assessment.flags, *referred * (not is_explained)]


def _verdict(rules: Rules, journal: Journal) -> _Verdict:
    gathered, assessment = gathered_of(rules, journal), assessment_of(rules, journal)
    assessment = assessment.but(flags=(*gathered.flags, *assessment.flags))
    given = journal.get(Recommended, rules.key)
    if given is None or (not given.by_code and journal.at(given) < journal.last_at(Amended)):
        return _Verdict(rules, gathered, assessment)
    if given.by_code:
        is_open = gathered.unread_kinds or (gathered.packet and gathered.packet.undecided)
        is_clear = assessment.checks and not (is_open or any(c.is_open for c in assessment.checks))
        return _Verdict(rules, gathered, assessment, "approve" if is_clear else "refer")
    if given.recommendation is None:
        contradicted = ["The model gave no usable recommendation."]
    else:
        contradicted = contradictions(given.recommendation, assessment)
    return _Verdict(rules, gathered, assessment, given.recommendation, contradicted)


def _overall(recommendations: Sequence[Recommendation]) -> Recommendation | None:
    """Teams that disagree refer the case."""
    return "refer" if len(set(recommendations)) > 1 else next(iter(recommendations), None)


def _delegations(parent: Report, reports: Sequence[Report]) -> list[Delegation]:
    return [
        Delegation(**vars(report), delegations=_delegations(report, reports))
        for report in reports
        if report.parent == parent.key
    ]


def _problems(delegations: Sequence[Delegation], above: str = "") -> Iterator[str]:
    for delegation in delegations:
        path = f"{above}{delegation.analyst}"
        yield from _problems(delegation.delegations, f"{path} > ")
        yield from (f"{path}: {problem}" for problem in delegation.problems)


def _unread(case: Case) -> Iterator[str]:
    for source in case.documents:
        pages: dict[str, list[int]] = {}
        for number, why in source.unread.items():
            pages.setdefault(why, []).append(number)
        for why, numbers in pages.items():
            listed = ", ".join(map(str, numbers[:_UNREAD_LISTED]))
            more = f" and {n} more" if (n := len(numbers) - _UNREAD_LISTED) > 0 else ""
            plural = "s" * (len(numbers) > 1)
            yield f"{source.name}, page{plural} {listed}{more}, went unread: {why}"


def _unsorted(case: Case, journal: Journal) -> Iterator[str]:
    """Pictures that a model can see are no problem for the case, but give code nothing to read."""
    told = {
        (mask(s.name) if case.setup.mask else s.name, n) for s in case.documents for n in s.unread
    }
    unread = (place for packet in journal.all(Packet) for place in packet.unread)
    if pages := [place for place in unread if (place.document, place.page) not in told]:
        yield f"{named(pages)} gave no text, so any record there went unread."


def _unplaced(first: Report, reports: Sequence[Report]) -> list[str]:
    """Nobody took the case, and no follow-up has found it an analyst since."""
    if first.status != "declined" or any(r.parent and r.status == "completed" for r in reports):
        return []
    return [f"No analyst fits: {first.answer}"]


def _noted(reports: Sequence[Report], turns: Turns) -> Iterator[str]:
    yield from (flag for report in _counted(reports, turns) for flag in report.flags)
    yield from _flagged(turns.journal, 0)


def _has_work(reports: Sequence[Report], journal: Journal) -> bool:
    return any(report.answer for report in reports) or journal.last_at(Found, Recorded) >= 0
