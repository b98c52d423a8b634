"""Models call the tools. The numbers stay in the case's state, where no model can miscopy them."""

import re

from analysts import State, ToolContext
from router import Declined, Job, route

_NUMBER = re.compile(r"-?\.?\d+(?:[.,]\d+)*")
_WHOLE = re.compile(r"-?(?:\d{1,100}|\d{1,3}(?:,\d{3}){1,32})")


async def triple_plus_one(context: ToolContext) -> int:
    """Triple the number and add one."""
    return await _keep(context.state, 3 * _get(context.state, "n") + 1)


async def divide_by_ten(context: ToolContext) -> int:
    """Divide the number by ten."""
    return await _keep(context.state, _get(context.state, "n") // 10)


async def halve(context: ToolContext) -> int:
    """Halve the number."""
    return await _keep(context.state, _get(context.state, "n") // 2)


def add_start(context: ToolContext) -> int:
    """Add the starting number to the result so far."""
    return _get(context.state, "result") + _get(context.state, "n")


async def begin(job: Job) -> str:
    """Store the starting number, then route as usual."""
    texts = (job.task or "", " ".join(document.text for document in job.documents))
    numbers = next(filter(None, (_NUMBER.findall(t.replace("−", "-")) for t in texts)), [""])
    if len(numbers) > 1 or not _WHOLE.fullmatch(numbers[0]):
        raise Declined("Give one whole number of up to 100 digits, such as 7.")
    await job.state.set("n", int(numbers[0].replace(",", "")))
    return await route(job)


async def if_odd(job: Job) -> str:
    if _get(job.state, "n") % 2 == 0:
        raise Declined("The number is not odd.")
    return await step(job)


async def if_multiple_of_ten(job: Job) -> str:
    if _get(job.state, "n") % 10:
        raise Declined("The number is not a multiple of ten.")
    return await step(job)


async def step(job: Job) -> str:
    """Use this persona's tool, and hand the result to its analyst."""
    result = await calculate(job)
    (analyst,) = job.persona.analysts
    report = await job.delegate(analyst, f"Go on from {result}.")
    return report.answer


async def calculate(job: Job) -> str:
    """The output of the tool that the model calls, as it is."""
    return await job.ask_for_call()


def _get(state: State, name: str) -> int:
    return int(str(state.get(name)))


async def _keep(state: State, result: int) -> int:
    await state.set("result", result)
    return result
