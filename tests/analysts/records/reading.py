"""Reads pages with the bundled teams' kinds, or with a test's own."""

from functools import cache

import yaml

from analysts.documents import Document, Page
from analysts.records import read, split
from personas.findings import Declarations
from tests.analysts.findings.citing import declarations


@cache
def kinds_of(team):
    return declarations(team).records


def own_kinds(text):
    return Declarations(records=yaml.safe_load(text)).records


def pages(*texts, name="a.txt"):
    numbered = tuple(Page(number=n, text=text) for n, text in enumerate(texts, 1))
    return [Document(name=name, sha256="0", pages=numbered)]


def records(documents, kinds="loans"):
    kinds = kinds_of(kinds) if isinstance(kinds, str) else kinds
    return read(split(documents, kinds), documents, kinds)


def verified(record):
    return {name: f.value for name, f in record.values.items() if f.status == "verified"}


def column(record, table, name="amount"):
    """With a question mark after each that is not verified."""
    cells = (row[name] for row in record.tables.get(table, ()))
    return [f"{cell.value}{'' if cell.status == 'verified' else '?'}" for cell in cells]
