"""The Jinja environments. In both, every value is escaped unless a filter here has made it safe."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from analysts.findings import Check, Finding, Record
from analysts.findings.model import few, is_removed
from router.export.addresses import columns_of, pages_of, rows_of, sources_of, values_of
from router.export.prose import prose
from router.results import Result

_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]<>&|~#$@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # An underscore inside a word is plain.
    r"|:(?=//)|(?<=www)\."  # Viewers make links of bare addresses.
    r"|^[-+=](?![\d.])",
    re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)](?: |$))")


@cache
def html(*packages: str) -> Environment:
    """The shared templates, and those of any other packages."""
    environment = _environment(*packages)
    environment.autoescape = True
    environment.filters["prose"] = prose
    return environment


@cache
def markdown() -> Environment:
    environment = _environment()
    environment.finalize = _inline
    environment.filters["fenced"] = _fenced
    return environment


def _environment(*packages: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "router.export")]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    filters: dict[str, Callable[..., object]] = {
        "when": _when,
        "label": label,
        "pages": pages_of,
        "rows": rows_of,
        "columns": columns_of,
        "sources": sources_of,
        "addressed": values_of,
        "former": _former,
        "counted": _counted,
        "originals": originals,
        "weight": weight_of,
        "asked_for": asked_for,
    }
    environment.filters.update(filters)
    environment.tests["removed"] = is_removed
    return environment


def originals(finding: Finding) -> Iterator[Finding]:
    """All that a finding's corrections replaced, the latest first."""
    for original in finding.originals:
        yield original
        yield from originals(original)


def asked_for(result: Result) -> list[str]:
    """Each thing once, with whom or what it is for."""
    whose: dict[str, dict[str, None]] = {}
    failed = (c for c in result.checks if c.status == "failed" and not (c.waiver or c.is_condition))
    for check in (check for check in (*result.conditions, *failed) if check.ask):
        whose.setdefault(check.ask or "", {}).update({check.whose: None} if check.whose else {})
    return [ask + f" ({few([*names], ', ')})" * bool(names) for ask, names in whose.items()]


def weight_of(check: Check) -> str:
    """How a check that did not pass counts."""
    if check.waiver:
        return f"waived by {check.waiver.by}: {check.waiver.reason}"
    return "" if check.status == "passed" else check.severity


def _former(record: Record) -> str:
    """A record that went when its pages were read again. The JSON export has it whole."""
    held = [f"{name} = {each.display}" for name, each in record.values.items() if each.value]
    held += (f"{name}: {_counted(len(rows), 'row')}" for name, rows in record.tables.items())
    return f"Was {record.kind} ({pages_of(record.places)}): {'; '.join(held) or 'no values'}"


def _when(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%Y-%m-%d %H:%M %Z}"


def label(name: str) -> str:
    words = name.replace("_", " ").replace("[", " [")
    return words[:1].upper() + words[1:]


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _inline(value: object) -> str:
    if isinstance(value, Markup):
        return value
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(value).split()))
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def _fenced(text: str) -> Markup:
    """A code block whose fence is longer than any inside it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return Markup(f"{fence}text\n{text.rstrip()}\n{fence}")
