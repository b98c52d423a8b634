"""Sees to the end each case that was answered with 202, even if the server dies meanwhile."""

import asyncio
from dataclasses import dataclass
from functools import partial

from analysts.events import Watcher
from router.archive import Cases
from router.results import Result
from router.server.background import Call, Work
from router.server.refusals import RequestError
from router.server.teams import Teams
from threads.errors import ConflictError, DamagedError, InputError, describe, log
from threads.store.database import Database, is_held
from threads.store.rows import Transaction
from threads.store.schema import accepted, cases

MOST_AT_ONCE = 100
MOST_RESUMES = 5
"""So that a case which brings the server down cannot do so for ever."""
PATROL_SECONDS = 2.0


@dataclass(frozen=True)
class Started:
    case_id: str
    ended: "asyncio.Future[Result | None]"
    """What the call returned, which may say more than the stored case. None if it was cut off."""


class Background:
    def __init__(self, database: Database, teams: Teams, work: Work) -> None:
        self._database, self._teams, self._work = database, teams, work
        self._cases = Cases(database)
        self._running = 0
        self._not_ours: set[str] = set()

    async def start(self, call: Call) -> Started:
        """Returns once the work is stored, and certain to be finished."""
        started = await self._start(call)
        await self.accept(started.case_id)
        return started

    async def accept(self, case_id: str) -> None:
        def work(tx: Transaction) -> None:
            if tx.find(cases, id=case_id, status="running", lock=True):
                tx.insert(accepted, {"case_id": case_id, "resumes": 0})

        await self._database.write(work)

    async def patrol(self) -> None:
        """Take up what a process left unfinished, until cancelled."""
        while True:
            try:
                for case_id in await self._database.read(self._unattended):
                    await self._take_up(case_id)
            except Exception as error:
                log.error("Unfinished cases could not be taken up: %s", describe(error))
            await asyncio.sleep(PATROL_SECONDS)

    async def _start(self, call: Call) -> Started:
        if self._running >= MOST_AT_ONCE:
            message = f"The server is at work on {MOST_AT_ONCE} cases. Send this again shortly."
            raise RequestError(message, code="too_many_cases", status=429)
        self._running += 1
        ended: asyncio.Future[Result | None] = asyncio.get_running_loop().create_future()

        async def counted(on_event: Watcher) -> Result:
            result = None
            try:
                return (result := await call(on_event=on_event))
            finally:
                self._running -= 1
                ended.set_result(result)

        return Started(await self._work.start(counted), ended)

    def _unattended(self, tx: Transaction) -> list[str]:
        ids = (row["case_id"] for row in tx.find(accepted))
        return [id for id in ids if not is_held(self._database, tx, id)]

    async def _take_up(self, case_id: str) -> None:
        if not await self._database.write(partial(_is_unfinished, case_id)):
            self._not_ours.discard(case_id)
            return
        if case_id in self._not_ours or self._running >= MOST_AT_ONCE:
            return
        try:
            file = await self._cases.file_async(case_id, threads=False)
            if file.result.status != "running":
                return
            resume = self._teams.of(file).resume_async
            await self._start(partial(resume, case_id, revision=file.result.revision))
        except ConflictError:
            return  # Another process came first.
        except (InputError, DamagedError) as error:
            self._not_ours.add(case_id)
            log.warning("%s is unfinished, and this server cannot take it up. %s", case_id, error)
            return
        again = accepted.update().where(accepted.c.case_id == case_id)
        await self._database.write(
            lambda tx: tx.query(again.values(resumes=accepted.c.resumes + 1))
        )


def _is_unfinished(case_id: str, tx: Transaction) -> bool:
    """Forgets a case that is not. The lock keeps it from starting again in between."""
    is_running = any(row["status"] == "running" for row in tx.find(cases, id=case_id, lock=True))
    is_hopeless = is_running and bool(tx.find(accepted, case_id=case_id, resumes=MOST_RESUMES))
    if is_hopeless:
        log.error("%s was cut off %d times, and is left for a resume.", case_id, MOST_RESUMES + 1)
    if is_hopeless or not is_running:
        tx.delete(accepted, case_id=case_id)
    return is_running and not is_hopeless
