"""The default flow. A router chooses analysts, by examples or by its model, and sums up their
reports. A persona with no analysts reads, uses its tools, and reports.
"""

import asyncio
from collections.abc import Sequence
from typing import Literal

from analysts.casework import Shortfall
from analysts.dialogue import FREE, MUST_CALL
from analysts.documents import Document
from analysts.prompts import NO_RECORDS
from analysts.reading.gathered import Found, Packet
from personas.team import Persona
from router.cases.records import Ranked, Turns
from router.examples import Classifier
from router.results import Choice, RunnerUp
from router.work import prompts
from router.work.flows.dispatch import DECLINE, NO_FIT, PREFIX, Dispatcher, refusal_in
from router.work.flows.wishes import Wishes, wishes_in
from router.work.job import Declined, Job

SHORTLIST = 8
MOST_TOOLS = 128
REMINDERS = 2
UNLIKE_ALL = "The input is unlike the examples of every analyst."
NONE_WANTED = "The user has turned down every analyst."


async def route(job: Job, classifier: Classifier | None = None) -> str:
    """A router's default flow: choose among its analysts, delegate, and sum up."""
    dispatcher, routing = Dispatcher(job), job.persona.routing
    names = list(job.persona.analysts)
    is_question = job.is_entry and job.follows_up
    to_all = routing == "all" or not job.analyst.has_model
    wishes = Wishes() if job.is_late or (to_all and not is_question) else _wishes(job)
    wanted = list(wishes.wanted)
    if wanted and is_question and job.analyst.has_model and routing != "examples":
        # The router's model words the task of a follow-up. Code steps in if it passes anyone over.
        answer = await _follow_up(job, dispatcher, classifier)
        asked = {report.analyst for report in job.delegations}
        if not (wanted := [name for name in wanted if name not in asked]):
            return answer
    if wanted:
        job.choice = Choice(method="name")
        return await dispatcher.assign(wanted, prompts.BY_NAME)
    if is_question:
        return await _follow_up(job, dispatcher, classifier)
    if to_all:
        job.choice = Choice(method="all")
        return await dispatcher.assign(names, prompts.BY_RULE)
    if job.is_late and (engaged := _engaged(job)):
        others = names if routing in ("auto", "model") and len(names) <= SHORTLIST else ()
        return await dispatcher.assign(engaged, prompts.AS_BEFORE, may_call=others)
    if not (names := [name for name in names if name not in wishes.unwanted]):
        raise Declined(NONE_WANTED)
    if routing == "in_order":
        job.choice = Choice(method="in_order")
        return await dispatcher.assign(names[:1], prompts.IN_ORDER)

    ranked = await _rank(job, classifier)
    likeliest = [name for name, _ in ranked.scores] if ranked else []
    shortlist = [name for name in likeliest if name in names] or names
    if ranked and not ranked.fits:
        job.choice = _choice("examples", ranked, None)
        raise Declined(UNLIKE_ALL)
    is_sure = ranked and ranked.confident and shortlist[0] == likeliest[0] and not wishes.is_unclear
    if ranked and (is_sure or routing == "examples"):
        job.choice = _choice("examples", ranked, shortlist[0])
        others = shortlist if routing == "auto" else ()
        return await dispatcher.assign(shortlist[:1], prompts.BY_EXAMPLES, may_call=others)
    try:
        return await _let_model_choose(job, dispatcher, shortlist)
    finally:
        job.choice = _choice("model", ranked, next((r.analyst for r in job.delegations), None))


def _wishes(job: Job) -> Wishes:
    """From the user's own goal or message. A task that a model worded may echo a document."""
    asked = Turns(job.case.journal).answer(job.position.turn)
    is_users = asked and asked.task != prompts.DEFAULT_TASK
    return wishes_in(asked.task, job.persona) if asked and is_users else Wishes()


async def _rank(job: Job, classifier: Classifier | None) -> Ranked | None:
    """The likeliest analysts by their examples, if this router has a classifier and some text."""
    if (stored := job.case.journal.get(Ranked, job.key)) or not classifier:
        return stored
    text = text_of(job.documents)
    if not text.strip() or (job.is_entry and job.follows_up):
        text = job.task or ""
    if not text.strip():
        return None
    ranking = await asyncio.to_thread(classifier.choose, text)
    # An analyst with no examples would be passed over unfairly, so then the model has the say.
    fair = job.persona.routing == "examples" or job.persona.has_examples_for_all
    ranked = Ranked(
        key=job.key,
        scores=ranking.scores[: SHORTLIST if fair else MOST_TOOLS - len(job.analyst.tools) - 1],
        confident=ranking.confident and fair,
        fits=ranking.fits or not fair,
    )
    await job.case.journal.put(ranked)
    return ranked


def _engaged(job: Job) -> list[str]:
    """The analysts who took the case before, and those whose kinds of document it holds."""
    journal, turn = job.case.journal, job.position.turn
    packet = journal.get(Packet, job.persona.team.name)

    def is_engaged(name: str, analyst: Persona) -> bool:
        earlier = Turns(journal).at((*job.path, name))
        took = any(
            r.position.turn < turn and r.status not in ("declined", "superseded") for r in earlier
        )
        has_read = any(
            (f.team, f.persona) == (analyst.team.name, analyst.name) and f.position.turn < turn
            for f in journal.all(Found)
        )
        is_own = analyst.team is job.persona.team
        return took or has_read or bool(packet and is_own and packet.of(*analyst.records))

    return [name for name, analyst in job.persona.analysts.items() if is_engaged(name, analyst)]


def text_of(documents: Sequence[Document]) -> str:
    """What examples are compared with."""
    return "\n\n".join(document.text for document in documents)


async def _let_model_choose(job: Job, dispatcher: Dispatcher, offered: Sequence[str]) -> str:
    """Some servers ignore `tool_choice`, so a router that only talks is asked again."""
    prompt = None
    for _ in range(1 + REMINDERS):
        answer = await dispatcher.ask(prompt, offered, MUST_CALL)
        if answer.settled_by or any(report.status != "declined" for report in job.delegations):
            return dispatcher.conclude(answer)
        if job.delegations:
            raise Declined(answer.text)
        tools = ", ".join([*(PREFIX + name for name in offered), NO_FIT.spec.name])
        prompt = prompts.MUST_DELEGATE.format(tools=tools)
    raise Shortfall(
        f"The router answered {1 + REMINDERS} times without delegating. "
        "Check that its model can call tools, or choose another with --model."
    )


async def _follow_up(job: Job, dispatcher: Dispatcher, classifier: Classifier | None) -> str:
    """The router may answer from the reports that it has, or delegate again."""
    offered = list(job.persona.analysts)
    if len(offered) + len(job.analyst.tools) >= MOST_TOOLS:
        ranked = await _rank(job, classifier)
        offered = [name for name, _ in ranked.scores] if ranked else []
    return (await dispatcher.ask(None, offered, FREE)).text


def _choice(
    method: Literal["examples", "model"], ranked: Ranked | None, chosen: str | None
) -> Choice:
    scores = dict(ranked.scores if ranked else ())
    confidence = scores.pop(chosen, None) if chosen else None
    runners_up = [RunnerUp(analyst=name, confidence=score) for name, score in scores.items()]
    return Choice(method=method, confidence=confidence, runners_up=tuple(runners_up[:3]))


async def analyse(job: Job) -> str:
    if _is_left_to_code(job):
        return await _report_records(job)
    await job.read()
    tools = [*job.analyst.tools, *[DECLINE] * _may_decline(job)]
    if job.analyst.output and not tools:
        return await job.give_output()
    answer = await job.ask(tools=tools, settle=refusal_in)
    if answer.settled_by:
        raise Declined(answer.text)
    return await job.insist(answer)


def _may_decline(job: Job) -> bool:
    """One who has taken a case takes its late documents too."""
    return job.persona.may_decline and job.read_until < 0


def _is_left_to_code(job: Job) -> bool:
    """With `summary: false`, records are the whole report, unless something more is asked for."""
    persona = job.persona
    owes = persona.must_use or persona.must_write
    has_no_news = job.read_until >= 0 and not (job.reading.documents or job.reading.fields)
    if has_no_news and job.kinds and not (job.is_entry or job.analyst.output or owes):
        return True
    is_asked = job.has_goal or job.reading.fields or job.analyst.output or owes
    return not job.analyst.has_model or bool(job.kinds and not (persona.summary or is_asked))


async def _report_records(job: Job) -> str:
    if _may_decline(job) and not job.reading.documents:
        raise Declined(NO_RECORDS.format(kinds=" or ".join(job.kinds)))
    if job.persona is job.persona.team.entry or job.is_entry:
        return await job.say(job.account())
    return await job.say(job.reading.records_report())
