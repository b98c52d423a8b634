"""`flow: group`: the analysts and the user take turns on one thread."""

import re
from collections.abc import Sequence

from analysts.casework import Shortfall
from analysts.dialogue import NO_CALLS
from analysts.output import Shape
from router.cases.records import Report
from router.work import prompts
from router.work.flows.route import route
from router.work.job import Job
from threads.records import Draft, JsonObject

USER = "user"
RECENT_LINES = 8
"""How much of the discussion the router reads to choose a speaker."""


async def group(job: Job) -> str:
    """Runs until it is the user's turn, or the rounds are used up. `chat` is the user's turn."""
    if not job.analyst.has_model:
        return await route(job)
    if not job.reading.fits:
        raise Shortfall(
            "A group shares one thread, and the documents do not fit its model's context window. "
            "Shorten them, or choose a larger model."
        )
    names = list(job.persona.analysts)
    called = _mentioned(job.task or "", names)
    addressed = bool(called)
    spoken: list[Report] = []
    while len(spoken) < job.persona.rounds * len(names):
        if called:
            name, reason = called.pop(0), prompts.MENTIONED
        elif addressed:
            break
        elif job.persona.speakers == "in_turn":
            after = names.index(spoken[-1].analyst) + 1 if spoken else 0
            name, reason = names[after % len(names)], prompts.IN_ORDER
        else:
            name, reason = await _choose(job, spoken), prompts.CHOSEN_TO_SPEAK
        if name == USER:
            break
        spoken.append(await job.give_floor(name, reason))
        others = [other for other in (*names, USER) if other != name and other not in called]
        called += _mentioned(spoken[-1].answer, others)
    said = [report.answer for report in spoken if report.answer]
    if said and job.persona.summary and not addressed:
        return (await job.ask(prompts.CLOSE_DISCUSSION, options=NO_CALLS)).text
    return said[-1] if said else ""


def _mentioned(text: str, names: Sequence[str]) -> list[str]:
    found = re.findall(r"(?<![\w.])@([\w-]+)", text.lower())
    return [name for name in dict.fromkeys(found) if name in names]


async def _choose(job: Job, spoken: Sequence[Report]) -> str:
    """The router chooses on a thread of its own, so that the shared one holds only the talk."""
    members = {name: each.description for name, each in job.persona.analysts.items()}
    if spoken:
        del members[spoken[-1].analyst]
        members[USER] = prompts.USER_AS_MEMBER
    said = [(USER, job.task or prompts.DEFAULT_TASK), *((r.analyst, r.answer) for r in spoken)]
    lines = [*job.conversation, *(prompts.LINE.format(speaker=s, text=text) for s, text in said)]
    prompt = prompts.CHOOSE_SPEAKER.format(
        lines="\n\n".join(lines[-RECENT_LINES:]),
        members="\n".join(prompts.LINE.format(speaker=n, text=text) for n, text in members.items()),
    )
    schema: JsonObject = {
        "type": "object",
        "properties": {"next": {"type": "string", "enum": list(members)}},
        "required": ["next"],
        "additionalProperties": False,
    }
    drafts = [*await job.reading.opening(briefly=True), Draft.of(prompt)]
    chooser = await job.aside(f"speaker-{len(spoken) + 1}", drafts)
    chosen = await chooser.ask_for(Shape(schema))
    assert isinstance(chosen, dict)
    return str(chosen["next"])
