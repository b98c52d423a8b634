"""`--dry-run`: what a batch has left to do, and roughly what that will use. No model is called."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from analysts.casework import NO_MODEL
from analysts.reading.reader import DIGEST_TOKENS
from personas.team import Persona
from router.batch.limits import Amount
from router.batch.plan import Plan, planned
from router.batch.sources import Source
from router.blocking import blocking
from router.router import Router
from threads.errors import InputError
from threads.providers.models import Request, estimate_tokens, request_tokens
from threads.records import RunOptions, Usage

SAMPLE = 100
"""The most cases that are read, since OCR is slow. They are spread evenly over the batch."""
REPLY_TOKENS = 300


@dataclass(frozen=True)
class Estimate:
    cases: int
    to_do: int
    tokens: tuple[int, int]
    """If each router picks one analyst, and if it picks them all."""
    cost: tuple[float, float] | None
    sampled: int
    problems: tuple[str, ...]
    """Those found in the list, or in the cases that were read."""


async def estimate_batch_async(
    router: Router,
    source: Source,
    *,
    out: str | Path | None = None,
    goal: str | None = None,
    prices: str | Path | None = None,
    retry_failed: bool = False,
) -> Estimate:
    """`out` is not written. It is named so that it is not counted as input."""
    async with planned(
        router, source, out=out, goal=goal, limits=None, prices=prices, retry_failed=retry_failed
    ) as plan:
        return await asyncio.to_thread(_estimate, plan)


estimate_batch = blocking(estimate_batch_async)


def _estimate(plan: Plan) -> Estimate:
    to_do, problems = plan.to_do, [slot.problem for slot in plan.slots if slot.problem]
    count = min(SAMPLE, len(to_do))
    low = high = Amount()
    for slot in (to_do[index * len(to_do) // count] for index in range(count)):
        try:
            given = slot.item.read()
        except InputError as error:
            problems.append(str(error))
            continue
        size = sum(estimate_tokens(document.text) for document in given.readings)
        low += _guess(plan, plan.router.team.entry, size, everyone=False)
        high += _guess(plan, plan.router.team.entry, size, everyone=True)
    scale = len(to_do) / (count or 1)
    return Estimate(
        cases=len(plan.slots),
        to_do=len(to_do),
        tokens=(round(low.tokens * scale), round(high.tokens * scale)),
        cost=(low.cost * scale, high.cost * scale) if plan.prices.models else None,
        sampled=count,
        problems=tuple(problems),
    )


def _guess(plan: Plan, persona: Persona, size: int, *, everyone: bool) -> Amount:
    """A router is asked twice, and so is an analyst with fields, records or tools."""
    profile = plan.router.staff.profiles[persona]
    below = [_guess(plan, each, size, everyone=everyone) for each in persona.analysts.values()]
    if profile.model == NO_MODEL:
        return sum(below, Amount())
    if below and persona.flow == "route" and not everyone:
        below = [min(below, key=lambda amount: amount.tokens)]
    read = min(size, DIGEST_TOKENS) if below else 0 if persona.context == "task" else size
    calls = 2 if below or persona.fields or persona.records or persona.tools else 1
    asked = request_tokens(Request(profile, (), RunOptions())) + read
    usage = Usage(
        input_tokens=calls * asked + len(below) * REPLY_TOKENS,
        output_tokens=calls * REPLY_TOKENS,
    )
    return sum(below, plan.prices.amount(profile.model, usage))
