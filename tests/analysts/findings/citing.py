"""A scripted analyst, and the bundled teams' declarations."""

import json
import re
from pathlib import Path

import yaml

import personas
from analysts.documents import Document, Page
from analysts.findings import extract
from personas.findings import Declarations

TEAMS = Path(personas.__file__).parent / "teams"


def document(*pages, name="a.txt"):
    numbered = tuple(Page(number=n, text=text) for n, text in enumerate(pages, 1))
    return Document(name=name, sha256="0", pages=numbered)


def cite(quote, value, page=1, document="a.txt"):
    return {"quote": quote, "value": value, "document": document, "page": page}


class Script:
    """Gives its answers in turn, and then the last one again."""

    def __init__(self, *answers):
        self.answers, self.prompts, self.schemas = answers, [], []

    async def __call__(self, prompt, schema):
        answer = self.answers[min(len(self.prompts), len(self.answers) - 1)]
        self.prompts.append(prompt)
        self.schemas.append(schema)
        if isinstance(answer, str):
            return answer
        return json.dumps({name: answer.get(name, []) for name in schema["properties"]})


async def offered(prompt, schema):
    """Cites the first amount of every quote that the schema offers."""
    items = schema["properties"]["x"]["items"]
    options = [option["properties"] for option in items.get("anyOf", [items])]
    entries = [
        cite(
            quote, re.search(r"[\d,]+\.\d\d", quote)[0], *o["page"]["enum"], *o["document"]["enum"]
        )
        for o in options
        for quote in o["quote"]["enum"]
    ]
    return json.dumps({"x": entries})


async def extract_x(spec, documents, ask, **options):
    """The findings of one field, `x`."""
    return await extract(Declarations(fields={"x": spec}).fields, documents, ask, **options)


def front_matters(team):
    files = sorted((TEAMS / team).glob("*.md"))
    return [yaml.safe_load(file.read_text("utf-8").split("---\n")[1]) for file in files]


def declarations(team):
    matters = front_matters(team)
    return Declarations(
        **{
            key: {name: spec for matter in matters for name, spec in matter.get(key, {}).items()}
            for key in ("records", "fields", "figures", "checks")
        }
    )
