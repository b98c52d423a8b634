"""`Cited`: a typed value with its place in the documents, and the check of a model's citations."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import to_json

from analysts.documents import Document
from analysts.findings.evidence import Evidence, sheets
from analysts.findings.model import Finding
from analysts.findings.prompts import QUOTE
from analysts.findings.sheet import Sheet
from analysts.findings.verification import Citation, verify
from personas.fields import FieldSpec, ValueType
from threads.records import JsonObject

T = TypeVar("T")

_CLAIMED = {"value", "document", "page", "quote"}
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Cited(BaseModel, Generic[T]):
    """A value, with the document, the page and the exact words that give it."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    value: T
    document: str | None
    page: int | None
    quote: str | None = Field(description=QUOTE)
    # Code sets the rest, so a model is not shown them.
    status: SkipJsonSchema[Literal["verified", "unverified", "not_found", "corrected"]] = (
        "unverified"
    )
    why: SkipJsonSchema[str | None] = None
    """Why it is unverified."""
    box: SkipJsonSchema[tuple[float, float, float, float] | None] = None
    corrected_by: SkipJsonSchema[str | None] = None


def citation_of(finding: Finding) -> dict[str, Any]:
    """All of a `Cited` but its value."""
    corrected_by = finding.correction.by if finding.correction else None
    kept = {"document", "page", "quote", "status", "why", "box"}
    return finding.model_dump(mode="json", include=kept) | {"corrected_by": corrected_by}


def has_citations(schema: JsonObject) -> bool:
    """By the schema alone, since a program that resumes a case may not have the class."""
    return QUOTE.encode() in to_json(schema)


def check_citations(output: JsonValue, documents: Sequence[Document]) -> list[str]:
    """Gives each `Cited` in a model's output its status, and says which do not hold."""
    pages, faults = list(sheets(documents)), []
    for path, cited in _cited(output, "output"):
        finding = _checked(cited, pages)
        cited |= citation_of(finding)
        if finding.status == "unverified":
            faults.append(f"{path} is unverified: {finding.why}")
    return faults


def _cited(data: JsonValue, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(data, dict) and (set(data) == _CLAIMED or set(data) >= set(Cited.model_fields)):
        yield path, data
    elif isinstance(data, dict):
        for key, each in data.items():
            yield from _cited(each, f"{path}.{key}")
    elif isinstance(data, list):
        for number, each in enumerate(data, 1):
            yield from _cited(each, f"{path}[{number}]")


def _checked(cited: dict[str, Any], pages: Sequence[Sheet]) -> Finding:
    if (value := cited["value"]) is None:
        return Finding(field="", status="not_found")
    if isinstance(value, dict | list):
        return Finding(field="", status="unverified", why="Only a single value can be cited.")
    if None in (cited["document"], cited["page"], cited["quote"]):
        return Finding(field="", status="unverified", why="It has no document, page and quote.")
    citation = Citation(**{key: cited[key] for key in _CLAIMED})
    tried = []
    for spec in (FieldSpec(type=type) for type in _types(citation.value)):
        tried.append(verify("", spec, citation, [Evidence(p, spec, {}) for p in pages], set()))
        if tried[-1].status == "verified":
            return tried[-1]
    return tried[0]


def _types(value: str | bool) -> tuple[ValueType, ...]:
    """A number is never matched as text, which would pass over its sign and its scale."""
    if isinstance(value, bool):
        return ("boolean",)
    if _NUMBER.fullmatch(value):
        return ("number", "money", "percent")
    return ("date",) if _DATE.fullmatch(value) else ("text",)
