"""Stops a running case. Only its driver may write to it, so others leave a request for that one."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from router.cases.acts import Cancelled
from router.cases.records import Report, Turns
from router.cases.store import CaseBusyError, Hold, find, hold
from router.results import Result
from threads.errors import ConflictError, ServiceError, StoreError
from threads.service import CaseThreads
from threads.store import schema
from threads.store.database import Database
from threads.store.rows import Transaction

LOOK_SECONDS = 1.0
"""How often a driver looks for a request."""
PATIENCE_SECONDS = 60


async def request_for(held: Hold) -> Cancelled | None:
    with suppress(StoreError):  # Its driver looks again.
        read = held.lease.database.read
        for row in await read(lambda tx: tx.find(schema.cancellations, id=held.case.id)):
            return Cancelled.model_validate_json(row["body"])
    return None


async def stop(held: Hold, threads: CaseThreads, request: Cancelled) -> None:
    """Ends its runs, and stages the record of that. Of a question, only the question is ended."""
    journal, turns = held.journal, Turns(held.journal)
    unfinished = turns.interrupted()
    for thread_id in dict.fromkeys(report.thread_id for report in unfinished if report.thread_id):
        with suppress(ServiceError):  # Its server may be down. A resume ends what is left.
            await threads.cancel(thread_id)
    if asked := turns.open_question:
        journal.stage(*(each for each in unfinished if turns.is_question(each.position.turn)))
        if not turns.answer(turns.last):
            journal.stage(
                Report(key=asked.key, analyst=held.case.team, task=asked.text, status="interrupted")
            )
    if held.case.status == "running" or not asked:
        journal.stage(*turns.interrupted(), request.but(key=str(journal.length)))


async def cancel(
    database: Database, name: str, request: Cancelled, threads_of: Callable[[Hold], CaseThreads]
) -> Result:
    """Waits until the case has stopped, whether its driver is alive or not."""
    deadline, has_asked = asyncio.get_running_loop().time() + PATIENCE_SECONDS, False

    def ask(tx: Transaction) -> None:
        tx.insert(
            schema.cancellations, {"id": find(tx, name).id, "body": request.model_dump_json()}
        )

    while True:
        try:
            async with hold(database, name, patience=0) as held:
                result, turns = held.result, Turns(held.journal)
                answer = turns.answer(turns.last)
                is_answering = turns.open_question and (
                    not answer or answer.status in ("working", "waiting")
                )
                if result.status == "running" or result.questions or is_answering:
                    await stop(held, threads := threads_of(held), request)
                    # A driver that died has not stored what it spent, nor whose share that was.
                    if (spent := await threads.spent()).tokens != held.case.usage.tokens:
                        held.case = held.case.but(usage=spent, usage_by_analyst={})
                    return await held.close()
                if result.status == "cancelled" or (
                    has_asked and answer and answer.status == "interrupted"
                ):
                    return result
                raise ConflictError(
                    f"{held.case.id} is not running, so there is nothing to cancel."
                )
        except CaseBusyError:
            if asyncio.get_running_loop().time() > deadline:
                raise ConflictError(
                    f"{name} has been asked to stop, and its process has not yet done so. "
                    "End that process, and cancel the case again."
                ) from None
        await database.write(ask)
        has_asked = True
        await asyncio.sleep(LOOK_SECONDS / 5)
