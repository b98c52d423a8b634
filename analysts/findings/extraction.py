"""Asks an analyst for its fields, verifies each value, and asks once more for those that fail."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from pydantic import JsonValue, ValidationError

from analysts.documents.model import Document
from analysts.findings import prompts
from analysts.findings.evidence import Evidence
from analysts.findings.model import Finding
from analysts.findings.schema import answer_schema, object_in, sources
from analysts.findings.survey import Survey
from analysts.findings.verification import REPEATED, Citation, verify
from personas.fields import FieldSpec
from threads.providers.models import estimate_tokens
from threads.records import JsonObject

Ask = Callable[[str, JsonObject], Awaitable[str]]
"""Takes a prompt and a schema, and gives the raw answer of a model that has the documents."""

_MALFORMED = "The answer was not JSON of the form asked for."
_ENTRY_TOKENS = 60
_USUAL_ITEMS = 8
_FAILURES_NAMED = 5


async def extract(
    fields: Mapping[str, FieldSpec],
    documents: Sequence[Document],
    ask: Ask,
    *,
    whole: Sequence[Document] | Survey = (),
) -> list[Finding]:
    """At least one finding for each field, from at most two questions.

    Where `documents` are one part of a long file, give the file as `whole`: a table's headings
    and the order of its dates may be in another part. Its `Survey` serves for every part.
    """
    survey = whole if isinstance(whole, Survey) else Survey(fields, whole or documents)
    evidence = survey.evidence_in(documents)
    wanted = {name: evidence[name] for name in fields if sources(evidence[name])}
    found: dict[str, list[Finding]] = {}
    if wanted:
        prompt = _question({name: fields[name] for name in wanted}, len(documents))
        answer = object_in(await ask(prompt, answer_schema(wanted))) or {}
        found = {name: _findings(name, fields[name], answer, wanted[name], []) for name in wanted}
    if failed := {name: wanted[name] for name in found if _unverified(found[name])}:
        answer = object_in(await ask(_second_question(found), answer_schema(failed))) or {}
        for name in failed:
            second = _findings(name, fields[name], answer, wanted[name], found[name])
            found[name] = _amend(found[name], second)
    for name in found:
        if fields[name].many:
            found[name] = _without_stand_ins(found, name, fields, evidence[name])
        else:
            found[name] += survey.rivals(name, found[name])
    return [
        finding
        for name, spec in fields.items()
        for finding in found.get(name) or [_not_found(name, spec, evidence[name])]
    ]


def reserved_tokens(fields: Mapping[str, FieldSpec]) -> int:
    """Room to leave beside the documents: the question, its answer, and half as much again."""
    if not fields:
        return 0
    entries = sum(_USUAL_ITEMS if spec.many else 1 for spec in fields.values())
    return (estimate_tokens(_question(fields, 2)) + entries * _ENTRY_TOKENS) * 3 // 2


def _question(fields: Mapping[str, FieldSpec], documents: int) -> str:
    lines = (
        prompts.FIELD.format(
            name=name,
            type=prompts.CHOICE.format(choices=" | ".join(spec.choices))
            if spec.choices
            else spec.type,
            count=prompts.MANY if spec.many else prompts.ONE if documents > 1 else prompts.ONLY,
            description=spec.description and f": {spec.description}",
        )
        for name, spec in fields.items()
    )
    return prompts.EXTRACT.format(fields="\n".join(lines), form=prompts.FORM)


def _second_question(found: Mapping[str, list[Finding]]) -> str:
    lines = (
        prompts.FAILURE.format(name=name, value=finding.display[:60], why=finding.why)
        for name, findings in found.items()
        for finding in _unverified(findings)[:_FAILURES_NAMED]
    )
    return prompts.RETRY.format(failures="\n".join(lines))


def _findings(
    name: str, spec: FieldSpec, answer: JsonObject, pages: list[Evidence], earlier: list[Finding]
) -> list[Finding]:
    malformed = Finding(field=name, status="unverified", type=spec.type, why=_MALFORMED)
    if name not in answer:
        return [malformed]
    given = answer[name]
    entries: list[JsonValue] = given if isinstance(given, list) else [given]
    taken = {finding.spot for finding in earlier if finding.spot}
    findings = []
    for entry in entries:
        if entry is None or (isinstance(entry, dict) and entry.get("value", "") is None):
            continue
        try:
            findings.append(verify(name, spec, Citation.model_validate(entry), pages, taken))
        except ValidationError:
            findings.append(malformed)
    if not spec.many and taken:
        # A small model pads its answer with blank entries, which claim nothing.
        findings = [each for each in findings if each.value != ""]
    # Only in a list does a repeat do harm, and a second answer may well restate the first.
    return [each for each in findings if each.why != REPEATED or (spec.many and not earlier)]


def _unverified(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.status == "unverified"]


def _amend(first: list[Finding], second: list[Finding]) -> list[Finding]:
    """Each new value takes a failed one's place. A claim that is only withdrawn stays on record."""
    if [finding.why for finding in first] == [_MALFORMED]:
        return second
    fresh = (finding for finding in second if finding.why != _MALFORMED)
    amended = [next(fresh, each) if each.status == "unverified" else each for each in first]
    return [*amended, *fresh]


def _without_stand_ins(
    found: Mapping[str, list[Finding]],
    name: str,
    fields: Mapping[str, FieldSpec],
    pages: list[Evidence],
) -> list[Finding]:
    """A column's total, cited as its only item, would pass any check of their sum."""
    items = found[name]
    column = sum(len(page.candidates) for page in pages)
    if len(items) != 1 or not items[0].spot or not fields[name].labels or column < 2:
        return items
    for other, findings in found.items():
        if not fields[other].many and any(each.spot == items[0].spot for each in findings):
            why = f"It is the value of {other}, and the list's other values were left out."
            return [items[0].but(status="unverified", why=why)]
    return items


def _not_found(name: str, spec: FieldSpec, pages: list[Evidence]) -> Finding:
    """Where code can see a value by the field's label, the finding says on which page."""
    missing = Finding(field=name, status="not_found", type=spec.type)
    if not sources(pages):
        where = f" by any of the labels {', '.join(spec.labels)}" if spec.labels else ""
        return missing.but(why=f"No page has a {spec.type} value{where}.")
    if spec.labels and (seen := next((page.sheet for page in pages if page.candidates), None)):
        why = "The analyst gave none, though a value stands by its label."
        return missing.but(why=why, document=seen.document, page=seen.number)
    return missing.but(why="The analyst did not find it.")
