"""Asks a model about what code left missing or in doubt, and checks each answer on the page."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from analysts.casework import Shortfall
from analysts.documents.model import Document
from analysts.documents.parts import as_data
from analysts.findings import Ask
from analysts.findings.model import Place, Record
from analysts.findings.schema import closed_object, object_in
from analysts.records import prompts
from analysts.records.questions import Question
from analysts.records.reading import Kept, counted_once, drafts, nothing_kept
from analysts.records.splitting import Section, compact, pages_by_place
from personas.findings import OTHER, KindSpec
from threads.providers.models import estimate_tokens
from threads.records import JsonObject

_MOST_PAGES_ASKED = 20
_SHOWN_OF_A_PAGE = 1_200
_MOST_KEYS = 60


class Settled(NamedTuple):
    records: list[Record]
    problems: list[str]


async def settle(
    sections: Sequence[Section],
    documents: Sequence[Document],
    kinds: Mapping[str, KindSpec],
    ask: Ask,
    room: int,
    settled: Kept = nothing_kept,
) -> Settled:
    """The sections' records. Each question to the model fits in `room` tokens."""

    def read() -> tuple[list[Record], dict[int, Question]]:
        records: list[Record] = []
        questions: dict[int, Question] = {}
        for at, draft in enumerate(drafts(sections, documents, kinds)):
            records.append((kept := settled(draft.record)) or draft.record)
            if kept:
                continue
            if (question := Question(draft, f"doc{len(questions) + 1}")).is_worth_asking:
                questions[at] = question
        return records, questions

    records, questions = await asyncio.to_thread(read)
    problems = []
    for batch in _batches(questions, room - estimate_tokens(prompts.SETTLE)):
        asked = [questions[at] for at in batch]
        prompt = prompts.SETTLE.format(documents="\n\n".join(each.text for each in asked))
        schema = closed_object({key: part for each in asked for key, part in each.schema.items()})
        try:
            answer = _parsed(await ask(prompt, schema))
        except Shortfall as shortfall:
            pages = _named([place for each in asked for place in each.draft.places])
            problems.append(f"What code left open on {pages} is still open. {shortfall}")
            continue
        for at in batch:
            records[at] = questions[at].answered(answer)
    return Settled(counted_once(records, kinds), problems)


async def choose_kinds(
    sections: Sequence[Section],
    documents: Sequence[Document],
    kinds: Mapping[str, KindSpec],
    ask: Ask,
) -> dict[Place, str]:
    """A kind for each page that shows some signs of one, if the model agrees."""
    doubtful = [section for section in sections if section.maybe][:_MOST_PAGES_ASKED]
    if not doubtful:
        return {}
    pages, keyed = pages_by_place(documents), {f"page{n}": s for n, s in enumerate(doubtful, 1)}
    offered = dict.fromkeys(name for section in doubtful for name in section.maybe)
    shown = {key: compact(pages[s.places[0]].text)[:_SHOWN_OF_A_PAGE] for key, s in keyed.items()}
    prompt = prompts.CHOOSE.format(
        kinds="\n".join(
            prompts.KIND.format(name=n, description=kinds[n].description) for n in offered
        ),
        pages="\n\n".join(prompts.PAGE.format(key=k, text=as_data(t)) for k, t in shown.items()),
    )
    options: JsonObject = {
        key: {"type": "string", "enum": [OTHER, *s.maybe]} for key, s in keyed.items()
    }
    answer = _parsed(await ask(prompt, closed_object(options)))
    return {
        section.places[0]: str(answer[key])
        for key, section in keyed.items()
        if answer.get(key) in section.maybe
    }


def _parsed(raw: str) -> JsonObject:
    if (answer := object_in(raw)) is None:
        raise Shortfall("The model's answer was not JSON of the form asked for.")
    return answer


def _batches(questions: Mapping[int, Question], room: int) -> Iterator[list[int]]:
    batch: list[int] = []
    left, keys = room, 0
    for at, question in questions.items():
        size = question.fit(room)
        if batch and (size > left or keys + len(question.schema) > _MOST_KEYS):
            yield batch
            batch, left, keys = [], room, 0
        batch.append(at)
        left, keys = left - size, keys + len(question.schema)
    if batch:
        yield batch


def _named(places: Sequence[Place]) -> str:
    pages: dict[str, list[str]] = {}
    for place in dict.fromkeys(places):
        pages.setdefault(place.document, []).append(str(place.page))
    return "; ".join(f"{name}, page {', '.join(numbers)}" for name, numbers in pages.items())
