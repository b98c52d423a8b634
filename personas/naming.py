"""A team's `case_name`: text with {placeholders}, which name a case once it has been read."""

import re
from collections.abc import Collection, Iterator, Mapping

from personas.errors import choices

DEFAULT = "{surnames}, {number}"
_BUILT_IN = ("people", "surnames", "number")
_PLACEHOLDER = re.compile(r"\{\s*([^{}]*?)\s*\}")


def template_faults(template: str, fields: Collection[str]) -> Iterator[str]:
    known = [*_BUILT_IN, *fields]
    for name in _PLACEHOLDER.findall(template):
        if name not in known:
            yield f"`case_name` has the unknown placeholder {{{name}}}. {choices(name, known)}"
    if template and not _PLACEHOLDER.search(template):
        yield f'`case_name` would give every case one name. Write it like "{DEFAULT}".'


def fill(template: str, values: Mapping[str, str]) -> str:
    """A placeholder with no value is left out, with the text that leads up to it."""
    pieces = _PLACEHOLDER.split(template)
    pairs = list(zip(pieces[::2], pieces[1::2], strict=False))
    name = ""
    for at, (before, placeholder) in enumerate(pairs):
        if value := values.get(placeholder):
            name += (before if name or not at else before.lstrip(" ,;:/-–·")) + value
    return name + pieces[-1] if pairs and values.get(pairs[-1][1]) else name
