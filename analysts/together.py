"""Runs pieces of work at the same time without letting one's failure waste another's."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

from analysts.tools.context import Pause

T = TypeVar("T")


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Wait for all of it, then raise the first error, or else the first pause."""
    pieces = list(work)
    if len(pieces) == 1:
        return [await pieces[0]]
    results = await asyncio.gather(*pieces, return_exceptions=True)
    if errors := [result for result in results if isinstance(result, BaseException)]:
        raise min(errors, key=lambda error: isinstance(error, Pause))
    return [result for result in results if not isinstance(result, BaseException)]
