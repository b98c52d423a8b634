"""The JSON schema of an extraction, which lets a model quote only the pages' own words."""

import json
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from analysts.findings.evidence import Evidence
from threads.records import JsonObject

# Within OpenAI's strict mode: 1,000 enum values and 120,000 characters in a schema, and no limit
# on one enum's characters up to 250 values. `plain` has removed the marks that it refuses.
_MOST_VALUES = 1_000
_MOST_CHARACTERS = 100_000
_LONGEST_ENUM = 250
_ITEMS_IN_A_PICTURE = 100


def answer_schema(evidence: Mapping[str, Sequence[Evidence]]) -> JsonObject:
    """Each field gets an even share of the limits. One that needs more may quote freely."""
    return closed_object({name: _entries(pages, len(evidence)) for name, pages in evidence.items()})


def sources(pages: Sequence[Evidence]) -> list[Evidence]:
    """The pages on which a field's value could be."""
    return [page for page in pages if page.candidates or page.sheet.is_picture]


def _entries(pages: Sequence[Evidence], fields: int) -> JsonObject:
    pages = sources(pages)
    quotes = [list(dict.fromkeys(map(page.quote, page.candidates))) for page in pages]
    names = [page.sheet.document for page in pages]
    texts = [*names, *(quote for offered in quotes for quote in offered)]
    constrained = (
        all(0 < len(offered) <= _LONGEST_ENUM for offered in quotes)
        and len(texts) + len(pages) <= _MOST_VALUES // fields
        and sum(map(len, texts)) + 30 * len(pages) <= _MOST_CHARACTERS // fields
        and all(text.isprintable() and not {'"', "\\"} & set(text) for text in texts)
    )
    options: list[JsonValue] = [_entry({}, {}, {})]
    if constrained:
        options = [
            _entry({"enum": [*offered]}, {"enum": [name]}, {"enum": [page.sheet.number]})
            for page, name, offered in zip(pages, names, quotes, strict=True)
        ]
    items: JsonValue = {"anyOf": options} if len(options) > 1 else options[0]
    return {"type": "array", "items": items, "maxItems": _most_entries(pages)}


def _most_entries(pages: Sequence[Evidence]) -> int:
    """Always stated, since a small model would go on for ever, but never below what is there."""
    if not pages[0].spec.many:
        return len({page.sheet.document for page in pages})
    values = [page.sheet.text[at.start : at.end] for page in pages for at in page.candidates]
    count = sum(len(value.split()) for value in values) if pages[0].is_text else len(values)
    return count + _ITEMS_IN_A_PICTURE * sum(page.sheet.is_picture for page in pages)


def _entry(quote: JsonObject, document: JsonObject, page: JsonObject) -> JsonObject:
    """The quote comes first: the model copies the value from it, and it settles the page."""
    return closed_object(
        {
            "quote": {"type": "string", **quote},
            "value": {"type": "string"},
            "document": {"type": "string", **document},
            "page": {"type": "integer", **page},
        }
    )


def closed_object(properties: Mapping[str, JsonValue]) -> JsonObject:
    return {
        "type": "object",
        "properties": dict(properties),
        "required": [*properties],
        "additionalProperties": False,
    }


def object_in(answer: str) -> JsonObject | None:
    """A server that ignores the schema may wrap the object in prose or a code fence."""
    try:
        written = answer[answer.index("{") : answer.rindex("}") + 1]
        found: JsonObject = json.loads(written, parse_float=str)
    except (ValueError, RecursionError):
        return None
    return found
