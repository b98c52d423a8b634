"""The hosted tools, `file_search` and `code_interpreter`, on the usual index and sandbox."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

from pydantic_core import from_json

from analysts.tools import sandbox
from analysts.tools.files import MAX_BYTES, MAX_FILES, PICTURES
from analysts.tools.output import clip
from router.server import prompts
from router.server.library import MADE, Library
from threads.engine.serving import latest_outputs
from threads.errors import InputError
from threads.hosting import files, stored
from threads.hosting.records import Entry, File
from threads.providers.models import estimate_tokens
from threads.records import (
    HostedTool,
    Output,
    Passage,
    Profile,
    Resources,
    Run,
    ToolCall,
    ToolSpec,
    ToolUse,
)
from threads.store.database import Database
from threads.store.rows import Transaction, steps

DEFAULT_RESULTS = 20
MAX_SEARCH_TOKENS = 16_000
_NAMES_SHOWN = 20
_ARGUMENT = {"file_search": "query", "code_interpreter": "code"}


@dataclass(frozen=True)
class _Holdings:
    """What the run and its thread give to the tools, less anything that was deleted."""

    code_files: list[File]
    made: dict[str, File]
    """What code has made on the thread, by name."""
    store_ids: list[str]

    def entries(self, tx: Transaction) -> list[Entry]:
        return [entry for id in self.store_ids for entry in stored.entries.find(tx, store_id=id)]


@dataclass(frozen=True)
class Tools:
    database: Database
    library: Library

    async def equip(self, run: Run) -> Profile:
        def names(tx: Transaction) -> tuple[list[str], list[str]]:
            held = _holdings(tx, run)
            newest = held.entries(tx)[-_NAMES_SHOWN:]
            searched = [file.name for e in newest for file in stored.files.find(tx, id=e.id)]
            return searched, [*_by_name(held.code_files), *list(held.made)[-_NAMES_SHOWN:]]

        searched, opened = await self.database.read(names)
        profile, kinds = run.profile, {tool.kind for tool in run.profile.hosted}
        specs, instructions = list(profile.tools), [profile.instructions]
        if "file_search" in kinds and (searched or run.options.tool_choice == "required"):
            about = prompts.SEARCH.format(names=searched)
            specs.append(_spec("file_search", about, prompts.SEARCH_QUERY))
            instructions.append(prompts.SEARCH_ADVICE)
        if "code_interpreter" in kinds:
            about = await asyncio.to_thread(sandbox.description) + prompts.CODE
            about += prompts.CODE_FILES.format(names=opened) if opened else ""
            specs.append(_spec("code_interpreter", about, prompts.CODE_SOURCE))
        return profile.but(tools=tuple(specs), instructions="\n\n".join(filter(None, instructions)))

    async def use(self, run: Run, call: ToolCall, number: int, room: int) -> tuple[str, ToolUse]:
        tool = next(tool for tool in run.profile.hosted if tool.kind == call.name)
        text = _argument(call)
        use = ToolUse(call_id=call.id, tool=tool, input=call.arguments if text is None else text)
        if text is None:
            return prompts.BAD_ARGUMENTS.format(name=_ARGUMENT[tool.kind]), use
        held = await self.database.read(lambda tx: _holdings(tx, run))
        if tool.kind == "code_interpreter":
            logs, outputs = await self._run_code(text, held)
            return logs, use.but(outputs=outputs)
        found = await self._search(text, tool, held)
        passages = tuple(_fitted(found, number, min(room, MAX_SEARCH_TOKENS)))
        shown = (
            prompts.PASSAGE.format(label=p.label, name=p.file_name, text=p.text) for p in passages
        )
        return "\n\n".join(shown) or prompts.NOTHING_FOUND, use.but(passages=passages)

    async def _search(self, query: str, tool: HostedTool, held: _Holdings) -> list[Passage]:
        """A file that was only just attached is waited for."""

        def is_unread(tx: Transaction) -> bool:
            return any(files.tally(tx, store_id=id).counts["in_progress"] for id in held.store_ids)

        while await self.database.read(is_unread):  # noqa: ASYNC110  Any process may be reading.
            await asyncio.sleep(0.1)
        entries = await self.database.write(
            lambda tx: [entry for id in held.store_ids for entry in files.searchable(tx, id)]
        )
        limit = tool.max_results or DEFAULT_RESULTS
        return await self.library.search([query], entries, limit, tool.least_score)

    async def _run_code(self, code: str, held: _Holdings) -> tuple[str, tuple[Output, ...]]:
        """Each upload is there by its name and, as programs were told at OpenAI, by its id."""
        given: dict[str, bytes] = {}
        for name, file in _by_name(held.code_files).items():
            forms = await self._forms(file)
            given |= {each + tail: data for each in (name, file.id) for tail, data in forms.items()}
        for name, file in held.made.items():
            given[name] = await self.database.read(partial(files.content, file_id=file.id))
        ran = await sandbox.run_python(code, given)
        outputs = []
        for name, data in ran.files.items():
            file = await self.library.add(f"/mnt/data/{name}", data, MADE, None)
            is_picture = file.media_type in PICTURES
            outputs.append(Output(file_id=file.id, name=name, is_picture=is_picture))
        return ran.logs, tuple(outputs)

    async def _forms(self, file: File) -> dict[str, bytes]:
        """The file and any text beside it, by what follows its name."""
        try:
            document, *_ = await self.library.documents(file.id)
        except InputError:
            return {"": await self.database.read(partial(files.content, file_id=file.id))}
        return sandbox.files_of([document.but(name="")])


def _holdings(tx: Transaction, run: Run) -> _Holdings:
    both = [
        r or Resources() for r in (run.resources, stored.threads.get(tx, run.thread_id).resources)
    ]
    file_ids = dict.fromkeys(id for resources in both for id in resources.file_ids or ())
    store_ids = dict.fromkeys(id for resources in both for id in resources.store_ids or ())
    return _Holdings(
        [file for id in file_ids for file in stored.files.find(tx, id=id)],
        _made(tx, run),
        [id for id in store_ids if stored.stores.find(tx, id=id)],
    )


def _made(tx: Transaction, run: Run) -> dict[str, File]:
    """The newest files that fit the limits of a case, oldest first."""
    uses = [use for step in steps(tx, thread_id=run.thread_id) for use in step.uses]
    outputs = list(latest_outputs(uses).values())[-MAX_FILES:]
    found = [
        (each.name, file) for each in outputs for file in stored.files.find(tx, id=each.file_id)
    ]
    while sum(file.size for _, file in found) > MAX_BYTES:
        del found[0]
    return dict(found)


def _by_name(held: Sequence[File]) -> dict[str, File]:
    """A file whose name is taken, or is no file's name, goes by its id alone."""
    named: dict[str, File] = {}
    for file in held:
        name = PurePosixPath(file.name).name
        named[file.id if name in named or not name.strip(".") else name] = file
    return named


def _spec(kind: str, description: str, about_argument: str) -> ToolSpec:
    name = _ARGUMENT[kind]
    return ToolSpec(
        name=kind,
        description=description,
        parameters={
            "type": "object",
            "properties": {name: {"type": "string", "description": about_argument}},
            "required": [name],
        },
    )


def _argument(call: ToolCall) -> str | None:
    with suppress(ValueError, LookupError, TypeError):
        if isinstance(value := from_json(call.arguments)[_ARGUMENT[call.name]], str):
            return value
    return None


def _fitted(passages: Sequence[Passage], number: int, room: int) -> Iterator[Passage]:
    """Label as many as there is room for, and at least the start of the best."""
    for index, passage in enumerate(passages):
        size = estimate_tokens(passage.text + passage.file_name) + 16
        if size > room and index:
            return
        text = clip(passage.text, len(passage.text) * max(room, 0) // size)
        yield passage.but(label=f"{number}:{index}", text=text)
        room -= size
