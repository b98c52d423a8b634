"""Puts each labelled row to a router, and pays for no more than is being scored."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

from analysts.casework import NO_MODEL
from analysts.documents import Document
from analysts.together import together
from personas.errors import choices
from personas.keys import Keys
from personas.team import Persona, Team
from router.blocking import blocking
from router.evaluation.labelled import Labelled, Row, read_labelled
from router.evaluation.scores import Evaluation, Item
from router.evaluation.values import given, score_field
from router.examples import Classifier
from router.results import Result
from router.router import Router
from router.work.flows.route import text_of
from router.work.job import Job
from router.work.staff import fit_classifier
from threads.errors import InputError
from threads.store.database import Database

Routing = Literal["auto", "examples", "model"]
ROUTINGS: tuple[Routing, ...] = get_args(Routing)
ROWS_AT_ONCE = 4
EXCERPT = 80


async def evaluate_async(
    router: Router,
    file: str | Path,
    routing: Routing | None = None,
    *,
    on_row: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Score the team on a CSV or XLSX file. No case is kept.

    `routing` replaces the entry persona's own. `on_row` gets the rows done, and their total.
    """
    entry = router.team.entry
    labelled = await asyncio.to_thread(read_labelled, file, entry)
    if routing == "examples" and labelled.fields:
        labelled = _without_fields(labelled)
    method = routing or entry.routing
    _check(entry, labelled, routing)
    if (
        labelled.has_routes
        and method != "examples"
        and router.staff.profiles[entry].model == NO_MODEL
    ):
        raise InputError(
            "With no model every analyst reads, so the column `analyst` cannot be scored. "
            "Remove it, or choose a model with --model."
        )
    # Under `in_order` it is the analysts who choose, by declining.
    needs_analysts = any(row.values for row in labelled.rows) or method == "in_order"
    by_examples = method == "examples" and labelled.has_routes
    classifier = await asyncio.to_thread(fit_classifier, entry) if by_examples else None
    needs_cases = needs_analysts or not by_examples
    with _rehearsal(router, routing, needs_analysts) if needs_cases else nullcontext() as trying:
        items = await _Trial(labelled, classifier, trying).run(on_row)
    return Evaluation.of(router.team.name, method, items, labelled.warnings, labelled.has_routes)


evaluate = blocking(evaluate_async)


def _without_fields(labelled: Labelled) -> Labelled:
    warning = "Fields are not scored with `--routing examples`, which calls no model."
    rows = tuple(replace(row, values={}) for row in labelled.rows)
    return replace(labelled, rows=rows, fields={}, warnings=(*labelled.warnings, warning))


def _check(entry: Persona, labelled: Labelled, routing: str | None) -> None:
    if routing not in (None, *ROUTINGS):
        raise InputError(f"There is no routing `{routing}`. {choices(str(routing), ROUTINGS)}")
    if not labelled.has_routes and not any(row.values for row in labelled.rows):
        cause = labelled.warnings[-1] if routing == "examples" else "The fields' columns are empty."
        raise InputError(f"There is nothing to score without a column `analyst`. {cause}")
    chooses = entry.analysts and entry.flow == "route" and (routing or entry.routing) != "all"
    if labelled.has_routes and not chooses:
        raise InputError(
            f"{entry.name} does not choose one analyst for a case, so the column `analyst` "
            "cannot be scored. Remove it, and give columns for the team's fields."
        )


@dataclass(frozen=True)
class _Trial:
    labelled: Labelled
    classifier: Classifier | None
    """Given where examples alone choose."""
    router: Router | None
    """Given where a row needs a case."""

    async def run(self, on_row: Callable[[int, int], None] | None) -> list[Item]:
        rows, items = iter(self.labelled.rows), list[Item]()

        async def work() -> None:
            for row in rows:
                items.append(await self._item(row))
                if on_row:
                    on_row(len(items), len(self.labelled.rows))

        await together(work() for _ in range(ROWS_AT_ONCE))
        return sorted(items, key=lambda item: item.line)

    async def _item(self, row: Row) -> Item:
        shown = row.path or " ".join(row.text[: EXCERPT * 2].split())[:EXCERPT]
        item, result = Item(line=row.line, input=shown, expected=row.analyst), None
        try:
            documents = await asyncio.to_thread(row.documents, self.labelled.folder)
        except InputError as error:
            item = item.but(problems=(str(error),))
        else:
            if self.router:
                result = await self.router.analyze_async(documents)
                item = item.but(problems=tuple(result.problems), usage=result.usage)
            if self.classifier:
                item = await asyncio.to_thread(_ranked, item, self.classifier, documents)
            elif result and self.labelled.has_routes:
                item = _delegated(item, result)
        specs = self.labelled.fields
        scores = (
            score_field(
                name, specs[name], expected, given(result, name, expected) if result else []
            )
            for name, expected in row.values.items()
        )
        return item.but(values=tuple(value for field in scores for value in field))


def _ranked(item: Item, classifier: Classifier, documents: list[Document]) -> Item:
    if not (text := text_of(documents)).strip():
        return item.but(problems=("It has no text that examples could be compared with.",))
    ranking = classifier.choose(text)
    chosen, confidence = ranking.scores[0]
    return item.but(
        chosen=chosen, confidence=confidence, confident=ranking.confident, fits=ranking.fits
    )


def _delegated(item: Item, result: Result) -> Item:
    choice = result.choice
    taken = [each.analyst for each in result.delegations if each.status != "declined"]
    if choice and taken:
        is_first = taken[0] == result.delegations[0].analyst
        return item.but(
            chosen=taken[0],
            confidence=choice.confidence if is_first else None,
            confident=is_first and choice.method == "examples",
        )
    if result.problems:
        return item
    nearest = choice.runners_up[0] if choice and choice.runners_up else None
    chosen, confidence = (nearest.analyst, nearest.confidence) if nearest else (None, None)
    return item.but(chosen=chosen, confidence=confidence, fits=False)


@contextmanager
def _rehearsal(router: Router, routing: Routing | None, needs_analysts: bool) -> Iterator[Router]:
    """The same router on a database that is thrown away. It writes no summary."""
    entry, team = router.team.entry, copy(router.team)
    analysts = entry.analysts
    if not needs_analysts:
        team.code = {**team.code, _accept.__name__: _accept}
        analysts = {name: _stand_in(name, each, team) for name, each in analysts.items()}
    plain = entry.but(summary=False, output=None, citations=False)
    team.entry = plain.but(routing=routing or entry.routing, analysts=analysts)
    # On an Assistants server, the team's own assistants must stay as they are.
    team.name += "-eval"
    with TemporaryDirectory(prefix="routedesk-eval-", ignore_cleanup_errors=True) as folder:
        yield Router(replace(router.staff, team=team, database=Database(Path(folder, "eval.db"))))


def _stand_in(name: str, analyst: Persona, team: Team) -> Persona:
    """All that a router knows of an analyst, with none of its tools, models or analysts."""
    keys = Keys(name=name, description=analyst.description, flow=_accept.__name__)
    stand_in = Persona.of(keys, analyst.matter, team)
    return stand_in.but(instructions=keys.description, example_texts=list(analyst.pooled_examples))


async def _accept(job: Job) -> str:
    return job.persona.name
