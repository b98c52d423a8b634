"""Stages what it takes for a stored case to go on: with its own work, or with a message."""

from typing import Literal

from router.cases.acts import DEEDS, Resumed, Waived
from router.cases.history import history_of
from router.cases.records import FollowUp, Reviewed, Turns
from router.cases.store import Hold
from router.results import Result
from threads.errors import ConflictError


def take_up(held: Hold) -> None:
    """Work on the case itself goes on, and ends any question that was left open."""
    case, turns = held.case, Turns(held.journal)
    held.journal.stage(*(r for r in turns.interrupted() if turns.is_question(r.position.turn)))
    is_retry = case.status in ("failed", "incomplete")
    held.case = case.but(status="running", attempt=case.attempt + is_retry)


def resume(held: Hold, by: str | None) -> None:
    """It goes on the record where it overrules a person, who had cancelled or signed the case."""
    journal, turns = held.journal, Turns(held.journal)
    work = turns.work
    has_more = any(not each.whole for each in turns.reports if each.position.turn in work)
    if held.case.status == "cancelled" or (has_more and history_of(journal).standing):
        journal.stage(Resumed(key=str(journal.length), by=by))
    take_up(held)


def has_unread_documents(held: Hold) -> bool:
    """Whether the case was cut off, failed, or fell short on its last late documents."""
    turns = Turns(held.journal)
    read = turns.answer(turn := turns.work[0])
    return held.case.status in ("running", "failed") or bool(turn and not (read and read.whole))


def turn_for(held: Hold, message: str, *, is_group: bool) -> FollowUp | None:
    """None for the last message over again, whose turn goes on from where it stopped."""
    turns, result = Turns(held.journal), held.result
    purpose, is_repeat = _purpose(turns, result, is_group), _repeats(turns, message)
    if purpose == "work":
        take_up(held)
    elif is_repeat and result.follow_ups[-1].problems:
        held.case = held.case.but(attempt=held.case.attempt + 1)
    return None if is_repeat else FollowUp(key=str(turns.last + 1), purpose=purpose, text=message)


def _purpose(turns: Turns, result: Result, is_group: bool) -> Literal["question", "work"]:
    """Until an analyst has taken the case and it has an answer, a message is work on it."""
    first, latest = turns.answer(turns.work[0]), turns.answer(turns.work[-1])
    is_answered = first and first.status in ("completed", "incomplete", "declined")
    if result.status == "cancelled" or not (is_answered or is_group):
        raise ConflictError(
            f"{result.case_id} has no answer to follow up yet. Resume or answer it first."
        )
    is_declined = first and first.status == "declined"
    is_taken = not is_declined or any(r.parent and r.status == "completed" for r in turns.reports)
    is_whole = latest and (latest.whole or (latest is first and is_answered))
    is_settled = result.sign_off or result.first_approval or (is_taken and is_whole)
    return "question" if is_settled and result.status != "running" else "work"


def _repeats(turns: Turns, message: str) -> bool:
    """It was not answered, and nobody has changed the case since it was asked."""
    asked, journal = turns.unanswered, turns.journal
    if not asked or asked.purpose == "documents" or asked.text != message:
        return False
    return journal.last_at(Reviewed, Waived, *DEEDS) < journal.at(asked)
