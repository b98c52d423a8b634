"""What a persona's markdown file may say."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from personas import front_matter
from personas.errors import PersonaError, choices
from personas.fields import FieldSpec
from personas.findings import CheckSpec, FigureSpec, KindSpec
from personas.front_matter import FrontMatter
from personas.mcp import McpServer
from threads.records import Value

LONGEST_NAME = 52
"""`run_analyst_` and the name must fit the 64 characters of a function's name."""
LONGEST_INSTRUCTIONS = 250_000


def as_name(text: str) -> str:
    """`Loan Officer` is `loan_officer`, wherever it is written."""
    return re.sub(r"\s+", "_", text.strip().lower())


def _name(text: str) -> str:
    if not re.fullmatch(rf"[a-z0-9_-]{{1,{LONGEST_NAME}}}", name := as_name(text)):
        raise ValueError(
            f"`{text}` cannot be part of a tool's name. "
            f"Give a `name` of up to {LONGEST_NAME} letters a-z, digits, _ or -."
        )
    return name


def _split(given: object) -> object:
    return (
        [part.strip() for part in given.split(",") if part.strip()] if type(given) is str else given
    )


def _lowered(given: object) -> object:
    return as_name(given) if isinstance(given, str) else given


Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
Texts = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
_ANY_CASE = BeforeValidator(_lowered)
Review = Literal["always", "on_flags", "never"]
Demands = Literal["nothing", "reason", "waiver"]
"""What a team wants of a person who approves over an open check."""


class Keys(Value):
    """The front matter. docs/personas.md says what each key means."""

    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, AfterValidator(_name)]
    description: str = ""
    model: str | None = None
    fallback: str | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    reasoning_effort: str | None = None

    analysts: Names = ()
    flow: str = "route"
    routing: Annotated[Literal["auto", "examples", "model", "all", "in_order"], _ANY_CASE] = "auto"
    summary: bool = True
    speakers: Annotated[Literal["router", "in_turn"], _ANY_CASE] = "router"
    rounds: int = Field(default=1, ge=1, le=100)

    context: Annotated[Literal["full", "documents", "task"], _ANY_CASE] = "full"
    examples: Texts = ()
    example_files: Names = ()
    counterexamples: Texts = ()
    counterexample_files: Names = ()
    may_decline: bool = False
    vision: bool = False

    tools: Names = ()
    must_use: Names = ()
    must_write: Names = ()
    mcp: dict[str, McpServer] = Field(default_factory=dict)
    knowledge: Names = ()
    output: str | None = None

    citations: bool = False
    records: dict[str, KindSpec] = Field(default_factory=dict)
    fields: dict[str, FieldSpec] = Field(default_factory=dict)
    figures: dict[str, FigureSpec] = Field(default_factory=dict)
    checks: dict[str, CheckSpec] = Field(default_factory=dict)
    review: Annotated[Review, _ANY_CASE] = "on_flags"
    demands: Annotated[Demands, _ANY_CASE] = "nothing"
    signers: int = Field(default=1, ge=1, le=2)
    case_name: str = ""


def parse(path: Path) -> tuple[Keys, FrontMatter]:
    matter = front_matter.read(path)
    try:
        keys = Keys.model_validate({"name": path.stem} | matter.values)
    except ValidationError as error:
        faults = (matter.fault(each["loc"], _explain(each)) for each in error.errors())
        raise PersonaError(*faults) from None
    if not 0 < len(matter.body) <= LONGEST_INSTRUCTIONS:
        cure = f"Write the instructions, up to {LONGEST_INSTRUCTIONS:,} characters, below the front"
        raise PersonaError(matter.fault((), f"{cure} matter."))
    description = " ".join((keys.description or matter.body.partition("\n\n")[0][:300]).split())
    return keys.but(description=description), matter


_NESTED: dict[object, type[Value]] = {
    "mcp": McpServer,
    "records": KindSpec,
    "fields": FieldSpec,
    "figures": FigureSpec,
    "checks": CheckSpec,
}


def _model_at(where: tuple[str | int, ...]) -> type[Value]:
    """What the last key of this address should be a key of."""
    if where[0] == "records" and len(where) > 3:
        return FieldSpec if where[2] == "tables" else _NESTED[where[2]]
    return Keys if len(where) == 1 else _NESTED[where[0]]


def _explain(error: ErrorDetails) -> str:
    where = error["loc"]
    key = ".".join(part for part in where if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        keys = ["from" if name == "sources" else name for name in _model_at(where).model_fields]
        return f"Unknown key `{key}`. {choices(str(where[-1]), keys)}"
    if error["type"] == "string_type":
        return f"`{key}` takes text here. If it holds a colon or brackets, put it in quotes."
    message = error["msg"].removeprefix("Value error, ").replace("valid tuple", "list")
    return f"`{key}`: {message.rstrip('.')}{'' if message.endswith('?') else '.'}"
