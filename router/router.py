"""`Router`: a loaded team, and the calls that put it to work on a case."""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from analysts.budget import Budget
from analysts.casework import NO_MODEL, Question
from analysts.events import Event, Watcher
from analysts.journal import FIRST
from analysts.output import Shape
from analysts.tools.declaration import Function, Tool
from personas.provisioning import Change
from personas.team import Team
from router.archive import Cases
from router.blocking import blocking
from router.cases import audit, going_on, store
from router.cases.amending import amend, late_documents, with_late
from router.cases.inputs import (
    Input,
    clean_by,
    clean_message,
    clean_reason,
    new_case,
    new_request,
    read_inputs,
)
from router.cases.outcome import result_of
from router.cases.records import Setup, Turns
from router.cases.rules import outdated, staleness
from router.cases.store import Hold
from router.results import Result
from router.streaming import watch
from router.work.code import load_with_code
from router.work.driver import Driver
from router.work.price_table import PriceTable, read_price_table
from router.work.staff import Staff
from threads.errors import InputError
from threads.providers.models import Models, Provider
from threads.records import new_id, now
from threads.service import Meter
from threads.store.database import Database

_ANSWERS = {None: "answered", True: "allowed a call", False: "refused a call"}


class Router:
    """Safe to share between threads and tasks. Each `_async` method has a sync twin."""

    def __init__(self, staff: Staff) -> None:
        self.staff = staff
        self.team: Team = staff.team
        self.cases = Cases(staff.database)
        self._objects: Mapping[str, object] = {}

    @classmethod
    def load(
        cls,
        team: str | Path,
        *,
        model: str | Provider | Models | None = None,
        database: str | Path | Database | None = None,
        tools: Iterable[Tool | Function] = (),
        settings: Mapping[str, str] | None = None,
        budget: Budget | None = None,
        mask: bool = False,
        context_window: int | None = None,
        assistants_url: str | None = None,
        prices: PriceTable | None = None,
    ) -> Self:
        """Load and check a bundled team or a folder. No model is loaded until the first case."""
        loaded = load_with_code(team, tools)
        models = model if isinstance(model, Models) else Models(model, context_window)
        opened = Database.of(database)
        if assistants_url is None:
            assistants_url = os.environ.get("ROUTEDESK_ASSISTANTS_URL")
        setup = Setup(
            source=loaded.source,
            model=models.chosen,
            context_window=models.window,
            assistants_url=assistants_url or None,
            mask=mask,
            budget=budget or Budget(),
            prices=read_price_table(prices or os.environ.get("ROUTEDESK_PRICES") or {}),
        )
        staff = Staff(loaded, models, opened, setup, settings or {})
        staff.refuse_what_needs_a_model()
        return cls(staff)

    @classmethod
    def for_case(cls, case: str, *, database: str | Path | None = None, **changes: Any) -> Self:
        """The router that a stored case ran with, but for any of `load`'s arguments given here."""
        opened = Database(database)
        record = Cases(opened).record(case)
        stored: dict[str, Any] = vars(record.setup) | {"database": opened}
        stored["assistants_url"] = stored["assistants_url"] or ""
        given = {name: value for name, value in changes.items() if value is not None}
        stored |= given
        if "model" not in given:
            used = set(record.models) - {NO_MODEL}
            stored["model"] = Models.again(stored["model"], stored["context_window"], used)
        return cls.load(stored.pop("source"), **stored)

    def using(self, /, **objects: object) -> Self:
        """The same router, whose tools are given these objects. None of them is stored."""
        bound = copy(self)
        bound._objects = {**self._objects, **objects}
        return bound

    @property
    def models(self) -> list[str]:
        """The models that its personas use, and any that they fall back to."""
        return self.staff.model_names

    async def setup_async(self, *, dry_run: bool = False) -> list[Change]:
        """Create or update the team's assistants. `analyze` does this by itself."""
        return list((await self.staff.provision(dry_run=dry_run)).values())

    async def analyze_async(
        self,
        *paths: Input | Iterable[Input],
        text: str | None = None,
        goal: str | None = None,
        case: str | None = None,
        name: str | None = None,
        history: Sequence[Mapping[str, str]] = (),
        output: type[BaseModel] | None = None,
        on_event: Watcher | None = None,
        meter: Meter | None = None,
    ) -> Result:
        """Work on files, folders, bytes, file objects or text as one case.

        The same call finishes a case that was interrupted. Under the same `case` key, it returns
        a finished case's result, and tries a failed case again. `name` is for people to read.
        """
        if output:
            self._require_a_model("A typed output")
        note = partial(self._note, on_event)
        documents = await read_inputs(paths, text, note)
        shape = Shape.of(output) if output else None
        request = new_request(goal, history, shape)
        if not (documents or request.goal):
            raise InputError("There is nothing to work on. Give a file, some text or a goal.")
        async with self._driver(on_event, meter) as driver:
            wanted = new_case(
                case,
                documents,
                request,
                name=name,
                team=self.team,
                # Work begun with one caller's objects is not for another caller to come upon.
                version=new_id("call") if self._objects else self.staff.version,
                setup=self.staff.setup,
                analysts=driver.analysts.values(),
            )
            wanted = wanted.but(version=self.staff.team_version)
            async with store.hold_new_or_unfinished(self.staff.database, wanted, documents) as held:
                if held.is_new:
                    return await driver.drive(held, documents, shape=shape)
                await audit.note(self.staff.database, "sent a case again", held.case.id)
                if held.case.status not in ("running", "failed"):
                    return self._noting_a_changed_team(held, held.result, note)
                driver.move_here(held)
                going_on.take_up(held)
                return self._noting_a_changed_team(
                    held, await driver.drive(held, shape=shape), note
                )

    def stream(
        self, *paths: Input | Iterable[Input], **options: Any
    ) -> AsyncGenerator[Event, None]:
        """`analyze` as events, the last of type `result`. Closing it interrupts the case."""
        return watch(lambda on_event: self.analyze_async(*paths, on_event=on_event, **options))

    async def add_async(
        self,
        case: str,
        *paths: Input | Iterable[Input],
        text: str | None = None,
        replaces: str | None = None,
        keep_both: bool = False,
        by: str | None = None,
        reason: str = "",
        revision: int | None = None,
        on_event: Watcher | None = None,
        meter: Meter | None = None,
    ) -> Result:
        """Give a case late documents. Only what is new is read, and `changes` says what came of it.

        A file takes the place of the one with its name, or of the one that `replaces` names.
        One that the case has already changes nothing, so the same call finishes an interrupted one.
        """
        by, reason = clean_by(by), clean_reason(reason, needed=False)
        note = partial(self._note, on_event)
        if not (given := await read_inputs(paths, text, note)):
            raise InputError("There is nothing to add. Give a file or some text.")
        async with self._driver(on_event, meter) as driver, self._hold(case, revision) as held:
            driver.move_here(held)
            documents, asked = await held.documents(), None
            edition = Turns(held.journal).last + 1
            late = late_documents(documents, given, edition, replaces=replaces, keep_both=keep_both)
            if 0 < len(late) < len(given):
                note(f"The case has {len(given) - len(late)} of these documents already.")
            if late:
                going_on.take_up(held)
                asked = await amend(
                    held, documents, late, driver.analysts.values(), self.team, by, reason
                )
            elif going_on.has_unread_documents(held):
                going_on.resume(held, by)
            else:
                note("The case has these documents already, so nothing was added.")
                return held.result.but(changes=[])
            held.stage_act("added a document" if late else "resumed", by)
            result = await driver.drive(held, with_late(documents, late), asked=asked)
            if outdated(held.journal, self.team):
                return self._noting_a_changed_team(held, result, note)
            return result

    async def resume_async(
        self,
        case: str,
        *,
        by: str | None = None,
        revision: int | None = None,
        on_event: Watcher | None = None,
        meter: Meter | None = None,
    ) -> Result:
        """Finish an interrupted case, or try again whatever fell short. Finished work is kept."""
        async with self._hold(case, revision) as held:
            question = Turns(held.journal).open_question
            is_settled = held.case.status in ("completed", "needs_review")
            if is_settled and (not question or held.result.questions):
                return held.result
            held.stage_act("resumed", by)
            async with self._driver(on_event, meter) as driver:
                if is_settled and question:
                    self._require_a_model("A follow-up question")
                    return await driver.ask(held, question.text)
                driver.move_here(held)
                going_on.resume(held, clean_by(by))
                return await driver.drive(held)

    async def chat_async(
        self,
        case: str,
        message: str,
        *,
        revision: int | None = None,
        on_event: Watcher | None = None,
    ) -> Result:
        """Ask a follow-up question, which has a budget of its own and changes nothing.

        The result has the reply as its `answer`. The stored case keeps its own answer and status.
        """
        message = clean_message(message, "message")
        self._require_a_model("A follow-up question")
        async with self._driver(on_event) as driver, self._hold(case, revision) as held:
            held.stage_act("asked a question")
            return await driver.ask(held, message)

    async def answer_async(
        self,
        case: str,
        answer: str = "",
        *,
        approve: bool | None = None,
        question: str | None = None,
        by: str | None = None,
        revision: int | None = None,
        on_event: Watcher | None = None,
    ) -> Result:
        """Answer a waiting question, or approve or refuse a waiting call, and go on."""
        async with self._driver(on_event) as driver, self._hold(case, revision) as held:
            asked = _waiting(result_of(held.case, held.journal), question)
            if (asked.type == "approval") != (approve is not None):
                need = "to be approved or refused" if approve is None else "an answer in words"
                raise InputError(f"The question `{asked.text}` needs {need}.")
            if approve is None:
                answer = clean_message(answer, "answer")
            else:
                answer = clean_reason(answer, needed=not approve)
            if not asked.turn:
                driver.move_here(held)
                going_on.resume(held, by)
            elif revision is not None and question is None:
                raise InputError(
                    "A follow-up leaves the revision as it is, so that does not say what you saw. "
                    "Give the `key` of what you answer, as `question`."
                )
            else:
                self._require_a_model("A follow-up question")
                driver.check(held.case)
            held.journal.stage(asked.but(answer=answer, approved=approve, by=by, at=now()))
            held.stage_act(_ANSWERS[approve], by)
            return await driver.drive(held)

    setup = blocking(setup_async)
    analyze = blocking(analyze_async)
    add = blocking(add_async)
    resume = blocking(resume_async)
    chat = blocking(chat_async)
    answer = blocking(answer_async)

    def _require_a_model(self, what: str) -> None:
        if self.staff.profiles[self.team.entry].model == NO_MODEL:
            raise InputError(f"{what} needs a model. Choose one with --model.")

    def _noting_a_changed_team(
        self, held: Hold, result: Result, note: Callable[[str], None]
    ) -> Result:
        """The flag is for this caller, and is not stored."""
        if notice := staleness(held.case, held.journal, self.team, self.staff.team_version):
            note(notice)
            return result.but(flags=[notice, *result.flags])
        if not held.case.version:
            note("An earlier routedesk began this case. Its team's instructions may have changed.")
        return result

    def _note(self, watcher: Watcher | None, line: str) -> None:
        if watcher:
            watcher(Event("note", line, (self.team.entry.name,), FIRST.key))

    @asynccontextmanager
    async def _driver(
        self, watcher: Watcher | None, meter: Meter | None = None
    ) -> AsyncIterator[Driver]:
        self.staff.refuse_missing(self._objects)
        async with self.staff.at_work() as analysts:
            yield Driver(self.staff, analysts, meter, watcher, self._objects)

    def _hold(self, case: str, revision: int | None) -> AbstractAsyncContextManager[Hold]:
        return store.hold(self.staff.database, case, revision)


def _waiting(result: Result, key: str | None) -> Question:
    for question in result.questions:
        if key in (None, question.key):
            return question
    raise InputError(
        f"{result.case_id} is not waiting for that answer. It may have had one already."
    )
