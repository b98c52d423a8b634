"""Takes one case of a batch to its end. Doing so twice, even at once, does no harm."""

import asyncio
from typing import Literal

from router.batch.meter import BatchMeter, Stopped, Throttled
from router.batch.sources import ReadInput
from router.cases.records import Case
from router.cases.store import CaseBusyError
from router.results import Result
from router.router import Router
from threads.errors import LeaseLostError, RoutedeskError, StoreError, describe, log
from threads.records import Value
from threads.store import schema
from threads.store.rows import Transaction

RowStatus = Literal["completed", "needs_review", "incomplete", "failed", "cancelled", "unfinished"]
FELL_SHORT: tuple[RowStatus, ...] = ("incomplete", "failed")
BUSY_SECONDS = 0.25
PATIENCE = 0.25
"""The share of its time budget that a case may spend waiting before its clock is restarted."""


class Outcome(Value):
    status: RowStatus
    tokens: int = 0
    problem: str | None = None
    """A cause that no stored result gives."""

    @classmethod
    def of(cls, case: Case | Result) -> "Outcome":
        status = case.status
        return cls(status="unfinished" if status == "running" else status, tokens=case.usage.tokens)


def stored_case(tx: Transaction, key: str) -> Case | None:
    rows = tx.find(schema.cases, key=key)
    return Case.model_validate_json(rows[0]["body"]) if rows else None


async def work_on(
    router: Router, key: str, retry: int | None, given: ReadInput | None, meter: BatchMeter
) -> Outcome:
    """`retry` is the attempt that fell short, if it is to be followed by another.

    Only a fault of the database is raised, since that is no fault of this case.
    """
    while True:
        try:
            await meter.begin(router.staff.setup.budget.seconds * PATIENCE)
            return await _attempt(router, key, retry, given, meter)
        except Stopped:
            return Outcome(status="unfinished")
        except Throttled:
            continue
        except (CaseBusyError, LeaseLostError):
            await asyncio.sleep(BUSY_SECONDS)
        except StoreError:
            raise
        except Exception as error:
            log.error("The case %s broke off: %s", key, describe(error))
            cause = error if isinstance(error, RoutedeskError) else f"A fault: {describe(error)}."
            return Outcome(status="failed", problem=str(cause))
        finally:
            await meter.end()


async def _attempt(
    router: Router, key: str, retry: int | None, given: ReadInput | None, meter: BatchMeter
) -> Outcome:
    case = await router.staff.database.read(lambda tx: stored_case(tx, key))
    if case is None and given:
        result = await router.analyze_async(
            given.documents, goal=given.goal, name=given.name, case=key, meter=meter
        )
    elif case is None:
        return Outcome(status="failed", problem="The case was deleted while the batch ran.")
    elif case.status == "running" or (case.status in FELL_SHORT and case.attempt == retry):
        result = await router.resume_async(case.id, meter=meter)
    else:
        return Outcome.of(case)
    if retry is None:  # Else cases that always fail would bar the way to every later retry.
        await meter.count_case(fell_short=result.status in FELL_SHORT)
    log.info("%s ended as %s.", result.case_id, result.status)
    return Outcome.of(result)
