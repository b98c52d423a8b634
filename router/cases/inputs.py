"""Turns what a caller passes into a case that is ready to store."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from analysts.casework import Analyst
from analysts.documents import Document, read_paths, read_text
from analysts.documents.formats import PIPED, TYPED, with_unique_names
from analysts.documents.in_memory import InMemory, is_in_memory, read_in_memory
from analysts.documents.parts import is_picture
from analysts.output import Shape
from analysts.tools.declaration import explain
from personas.team import Team
from router.cases.index import clean_name
from router.cases.records import Brief, Case, Setup
from router.results import Source
from threads.errors import InputError
from threads.records import digest, encodable, new_id

Input = str | Path | Document | InMemory
LONGEST_MESSAGE = 250_000
LONGEST_KEY = 500
UNSEEN = "It is a picture with no text, and the model cannot see or is not sent pictures."


async def read_inputs(
    given: Iterable[Input | Iterable[Input]],
    text: str | None,
    on_progress: Callable[[str], None] | None = None,
) -> list[Document]:
    """`on_progress` is told of slow pages, in the caller's own event loop."""
    inputs: list[Any] = [one for each in given for one in _one_or_many(each)]
    paths = [each for each in inputs if isinstance(each, str | Path)]
    documents = [each for each in inputs if isinstance(each, Document)]
    contents = list(filter(is_in_memory, inputs))
    is_text = any("\n" in path for path in paths if isinstance(path, str))
    if is_text or len([*paths, *documents, *contents]) < len(inputs) or isinstance(text, bytes):
        raise InputError(
            "Give each file as a path, as bytes or as a file object, or give its content as a "
            "string in text=."
        )
    loop = asyncio.get_running_loop()

    def tell(line: str) -> None:
        if on_progress and not loop.is_closed():
            loop.call_soon_threadsafe(on_progress, line)

    if contents:
        documents += await asyncio.to_thread(read_in_memory, contents, tell)
    if paths:
        documents += await asyncio.to_thread(read_paths, paths, on_progress=tell)
    if text is not None:
        documents.append(read_text(text))
    return with_unique_names(documents)


def _one_or_many(given: object) -> Iterable[object]:
    is_one = isinstance(given, str | Document) or is_in_memory(given)
    return given if isinstance(given, Iterable) and not is_one else [given]


def clean_message(text: str, what: str) -> str:
    if not text.strip() or len(text) > LONGEST_MESSAGE:
        raise InputError(f"The {what} must have 1 to {LONGEST_MESSAGE:,} characters.")
    return encodable(text).strip()


def clean_reason(text: str, *, needed: bool) -> str:
    """Why a person decided as they did. A no and a correction need one."""
    if needed and not text.strip():
        raise InputError("Give a reason. It goes on the record.")
    return clean_message(text, "reason") if text.strip() else ""


def clean_by(by: str | None) -> str | None:
    """Of whoever acts, where that need not be said."""
    return clean_message(by, "name") if by else None


def new_request(
    goal: str | None, history: Sequence[Mapping[str, str]], shape: Shape | None
) -> Brief:
    given = {
        "goal": clean_message(goal, "goal") if goal else None,
        "history": history,
        "output_schema": shape and shape.schema,
    }
    try:
        return Brief.model_validate(given)
    except ValidationError as error:
        raise InputError(
            f"Each earlier message has a role and content: {explain(error)}."
        ) from None


def new_case(
    key: str | None,
    documents: Sequence[Document],
    request: Brief,
    *,
    name: str | None,
    team: Team,
    version: str,
    setup: Setup,
    analysts: Collection[Analyst],
) -> Case:
    if key is not None and not (
        isinstance(key, str) and 0 < len(key) <= LONGEST_KEY and key.isprintable()
    ):
        raise InputError(f"A case key is 1 to {LONGEST_KEY} printable characters.")
    personas = {each.persona.id: each.persona.version for each in analysts}
    models = tuple(dict.fromkeys(each.model.name for each in analysts))
    inputs = digest(team.name, [(each.name, each.sha256) for each in documents], request)
    return Case(
        id=new_id("case"),
        key=key,
        inputs=inputs,
        fingerprint=digest(inputs, version),
        team=team.name,
        title=title_of(documents, request),
        name=clean_name(name or ""),
        naming=team.entry.case_name,
        request=request,
        setup=setup,
        documents=sources_of(documents, setup, analysts),
        personas=personas,
        models=models,
    )


def sources_of(
    documents: Sequence[Document], setup: Setup, analysts: Collection[Analyst]
) -> tuple[Source, ...]:
    readers = (a for a in analysts if not a.persona.analysts and a.persona.context != "task")
    sees = not setup.mask and all(reader.model.sees_images for reader in readers)
    return tuple(_source(document, sees) for document in documents)


def _source(document: Document, sees: bool) -> Source:
    unread = {
        page.number: page.unread or UNSEEN
        for page in document.pages
        if (not sees if is_picture(page) else page.unread)
    }
    return Source(
        name=document.name,
        sha256=document.sha256,
        pages=len(document.pages),
        unread=unread,
        warnings=document.warnings,
    )


def title_of(documents: Sequence[Document], request: Brief) -> str:
    """The files' names or, for text that was typed or piped, its first words."""
    names = [document.name for document in documents if document.name not in (TYPED, PIPED)]
    title = ", ".join(names) or (documents[0].pages[0].text if documents else request.goal) or ""
    return " ".join(title[:400].replace("\0", " ").split())[:200]
