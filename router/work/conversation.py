"""What a later turn is told of those before it, and when that calls for a fresh thread.

No stored message is changed or dropped. A conversation that outgrows the window goes on in a new
thread, which opens with a summary of its older turns. Values never pass through that summary.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from analysts.dialogue import NO_CALLS, Dialogue
from analysts.findings import describe
from analysts.journal import Entry
from analysts.reading.reader import SMALLEST_PART, room_for_input
from router.cases.assessment import assessment_of
from router.cases.history import history_of
from router.cases.records import Brief, FollowUp, Report, Rules, Turns
from router.work import prompts
from threads.errors import InputError
from threads.providers.models import Turn, estimate_tokens, turn_tokens
from threads.records import Draft

LONGEST_SUMMARY = 2_000
"""In tokens."""


class Summary(Entry):
    """The conversation before the turn `kept_from`. Keyed by the turn that needed it."""

    kind: ClassVar[str] = "summary"
    kept_from: int
    text: str


@dataclass(frozen=True)
class Conversation:
    entry: Dialogue
    """The entry persona's, at the turn in hand."""
    request: Brief

    @property
    def _turns(self) -> Turns:
        return Turns(self.entry.case.journal)

    @property
    def _room(self) -> int:
        return room_for_input(self.entry)

    @property
    def _summary_tokens(self) -> int:
        return min(self._room // 8, LONGEST_SUMMARY)

    async def placed(self, asked: FollowUp) -> FollowUp:
        """With the thread that it belongs on. Raises `InputError` if none could hold it."""
        asked = asked.but(standing=self.standing())
        size = estimate_tokens(asked.text)
        most = self._room - estimate_tokens(asked.standing) - self._summary_tokens - SMALLEST_PART
        left = most - size
        before = self._turns.get(self._turns.last)
        thread, kept_from = before.thread if before else 0, self._summary().kept_from
        said = sum(map(estimate_tokens, self.lines()))
        # Analysts are given the conversation too, and need room for the documents beside it.
        is_long = said > left // 2 and bool(self.entry.persona.analysts)
        if not is_long and await self._can_go_on(thread, size + estimate_tokens(asked.standing)):
            return asked.but(thread=thread)
        if left < 0:
            model = self.entry.analyst.model
            raise InputError(
                f"The message is about {size:,} tokens, and the {model.context_window:,}-token "
                f"context window of {model.name} leaves room for {max(most, 0):,}. Shorten it, "
                "add it to the case as a document, or choose a larger model."
            )
        while kept_from < self.entry.position.turn and said > left // 4:
            said -= sum(map(estimate_tokens, self._said(kept_from)))
            kept_from += 1
        return asked.but(thread=self.entry.position.turn, kept_from=kept_from)

    async def summarise(self, kept_from: int) -> None:
        """Fold the turns before this one into the summary, as much at a time as fits."""
        earlier = self._summary()
        if kept_from <= earlier.kept_from:
            return
        self.entry.emit("note", "Summarising the older turns")
        lines = (line for turn in range(earlier.kept_from, kept_from) for line in self._said(turn))
        text, most = earlier.text, self._summary_tokens
        for number, part in enumerate(_parts("\n\n".join(lines), self._room - 2 * most), 1):
            prompt = prompts.SUMMARISE.format(words=most // 2, summary=text or "None.", lines=part)
            aside = await self.entry.aside(f"summary-{number}", [Draft.of(prompt)])
            answer = await aside.ask(tools=(), options=NO_CALLS, quiet=True)
            text = next(_parts(await aside.insist(answer, quiet=True), most))
        await self.entry.case.journal.put(
            Summary(key=self.entry.key, kept_from=kept_from, text=text)
        )

    def lines(self) -> list[str]:
        """What was said before the turn in hand."""
        summary = self._summary()
        turns = range(summary.kept_from, self.entry.position.turn)
        told = [prompts.SUMMARY.format(text=summary.text)] * bool(summary.text)
        return told + [line for turn in turns for line in self._said(turn)]

    def history(self) -> list[str]:
        return self._spoken([(said.role, said.content) for said in self.request.history])

    def latest_reports(self) -> list[str]:
        """What work on a late document builds on. Questions have no part in that."""
        turn = self.entry.position.turn
        done = (
            r for r in self._turns.reports if r.status == "completed" and r.position.turn < turn
        )
        latest = {r.analyst: r for r in done if len(r.position.steps) < 2 and self._holds(r)}
        in_order = sorted(latest.values(), key=lambda report: report.parent is None)
        return self.history() + self._spoken([(r.analyst, r.answer) for r in in_order])

    def standing(self) -> str:
        """The case's values, figures, checks and sign-off, as they are now."""
        journal = self.entry.case.journal
        assessments = [assessment_of(rules, journal) for rules in journal.all(Rules)]
        told = [describe(each) for each in assessments]
        if sum(map(estimate_tokens, told)) > self._room // 3:
            told = [describe(each.without_records()) for each in assessments]
        acts = [act for act in history_of(journal).acts if not act.answered][-prompts.MOST_ACTS :]
        told += (
            prompts.ACT.format(by=act.by or "Someone", did=act.did, reason=act.reason).strip()
            + prompts.SET_ASIDE * bool(act.set_aside)
            for act in acts
        )
        text = "\n".join(filter(None, told))
        return text and self.entry.case.masked(prompts.STANDING.format(standing=text))

    async def _can_go_on(self, thread: int, tokens: int) -> bool:
        """Whether a thread has room, and holds nothing stale and nothing that the model refused."""
        turns, journal = self._turns, self.entry.case.journal
        opened, last, first = turns.answer(thread), turns.answer(turns.last), turns.get(thread)
        if not (opened and opened.thread_id):
            return not thread
        if (first and first.purpose == "documents") or (
            turns.last and last and last.problems and not last.answer
        ):
            return False
        if turns.corrected_at(journal.length) > journal.at(opened):
            return False
        threads = self.entry.case.threads
        held = [Turn(each.role, each.content) for each in await threads.messages(opened.thread_id)]
        held += (
            Turn("assistant", (), step.calls)
            for step in await threads.steps(opened.thread_id)
            if step.calls
        )
        return tokens + sum(map(turn_tokens, held)) <= self._room

    def _summary(self) -> Summary:
        made = self.entry.case.journal.all(Summary)
        due = (each for each in reversed(made) if int(each.key) <= self.entry.position.turn)
        return next(due, Summary(key="", kept_from=0, text=""))

    def _said(self, turn: int) -> list[str]:
        """A turn's message, the reports that it drew, and its answer. Nothing, if it failed."""
        asked, answer = self._turns.get(turn), self._turns.answer(turn)
        if asked and answer and answer.problems and not answer.answer:
            return []
        below = (
            r for r in self.entry.case.journal.all(Report) if answer and r.parent == answer.key
        )
        reports = [*filter(self._holds, below), *filter(None, [answer])]
        said = [("user", asked.text if asked else self.request.goal)]
        said += ((report.analyst, report.answer) for report in reports)
        return self.history() * (turn == 0) + self._spoken(said)

    def _holds(self, report: Report) -> bool:
        """An analyst's report is out of date once a person has changed the values behind it."""
        journal, asked = self.entry.case.journal, self._turns.get(self.entry.position.turn)
        corrected_at = self._turns.corrected_at(journal.at(asked) if asked else journal.length)
        return report.parent is None or journal.at(report) > corrected_at

    def _spoken(self, said: Sequence[tuple[str, str | None]]) -> list[str]:
        lines = (prompts.LINE.format(speaker=who, text=text) for who, text in said if text)
        return list(map(self.entry.case.masked, lines))


def _parts(text: str, tokens: int) -> Iterator[str]:
    while text:
        end = len(text)
        while (size := estimate_tokens(text[:end])) > tokens:
            end = max(end * tokens // size - 1, 1)
        yield text[:end]
        text = text[end:]
