"""Answers a model's tool calls. Each gets its own output, whatever goes wrong."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from analysts import prompts
from analysts.casework import Casework, Question, Shortfall
from analysts.documents import Document
from analysts.journal import Entry, Turned
from analysts.together import together
from analysts.tools.context import Files, Pause, ToolContext, ToolError
from analysts.tools.declaration import Tool
from analysts.tools.files import File
from threads.attempts import span
from threads.errors import OUT_OF_TIME, StoreError, log, whereabouts
from threads.records import ToolCall, digest, encodable
from threads.secrets import redact, secrets_in

LONGEST_OUTPUT = 400_000
"""In characters. The Assistants API takes 512 kB of outputs in one submission."""


class ToolOutput(Entry):
    """Stored before it is submitted, so that a tool that has run never runs again."""

    kind: ClassVar[str] = "output"
    tool: str = ""
    text: str
    failed: bool = False


class Made(Turned):
    """Stored with its call's output, so a call that runs again finds the files as they were."""

    kind: ClassVar[str] = "made"
    file: File


def files_of(made: Iterable[Made]) -> dict[str, File]:
    """By name, each as it was last written."""
    return {each.file.name: each.file for each in made}


@dataclass(frozen=True)
class Toolbox:
    case: Casework
    persona: str
    thread_id: str
    tools: Sequence[Tool]
    knowledge: Sequence[Document] = ()
    failed: set[str] = field(default_factory=set)
    """The ids of the calls that were answered with an error."""

    async def answer(self, calls: Sequence[ToolCall], run_id: str) -> list[ToolCall]:
        outputs = await together(self._output(call, run_id) for call in calls)
        return [call.but(output=output) for call, output in zip(calls, outputs, strict=True)]

    async def _output(self, call: ToolCall, run_id: str) -> str:
        tool = next((tool for tool in self.tools if tool.spec.name == call.name), None)
        if tool is None:
            valid = ", ".join(tool.spec.name for tool in self.tools) or "none"
            return self._error(call, prompts.UNKNOWN_TOOL.format(name=call.name, valid=valid))
        journal, turn = self.case.journal, self.case.question_turn
        if tool.repeatable:
            return await self._run(tool, call, run_id, Files())
        key = f"{self.thread_id}/{call.id}"
        if stored := journal.get(ToolOutput, key):
            self.failed.update([call.id] * stored.failed)
            return stored.text
        files = Files(
            files_of(journal.seen_from(turn, Made)), lambda file: journal.blob(file.sha256)
        )
        try:
            async with asyncio.timeout_at(self.case.deadline):
                text = await self._refusal(tool, call) or await self._run(tool, call, run_id, files)
        except TimeoutError:
            raise Shortfall(OUT_OF_TIME) from None
        if len(text) > LONGEST_OUTPUT:
            text = self._error(call, prompts.TOO_LONG.format(limit=LONGEST_OUTPUT))
        text = self.case.masked(encodable(text))
        failed = call.id in self.failed
        written = {} if failed else files.written
        made = [
            Made(key=f"{key}/{name}", file=File.of(name, data, self.persona, call.name), turn=turn)
            for name, data in written.items()
        ]
        await journal.put_blobs(*written.values())
        await journal.put(ToolOutput(key=key, tool=call.name, text=text, failed=failed), *made)
        return text

    def used(self) -> set[str]:
        """The tools that have given an output on this thread, other than an error."""
        outputs = self.case.journal.all(ToolOutput)
        return {o.tool for o in outputs if o.key.startswith(f"{self.thread_id}/") and not o.failed}

    def written(self) -> set[str]:
        """The names of the files that tools have written on this thread, other than empty ones."""
        own = (
            m.file for m in self.case.journal.all(Made) if m.key.startswith(f"{self.thread_id}/")
        )
        return {file.name for file in own if file.size}

    async def _refusal(self, tool: Tool, call: ToolCall) -> str | None:
        if not tool.needs_approval:
            return None
        text = f"{call.name} {call.arguments}"
        asked = await self.case.ask_person(
            Question(key=self._key(call), type="approval", persona=self.persona, text=text)
        )
        return None if asked.approved else prompts.NOT_APPROVED.format(answer=asked.answer)

    async def _run(self, tool: Tool, call: ToolCall, run_id: str, files: Files) -> str:
        about = {"gen_ai.tool.name": call.name, "gen_ai.tool.call.id": call.id}
        try:
            with span("execute_tool", call.name, about):
                return await tool.run(self._context(call, run_id, files), call.arguments)
        except ToolError as error:
            message = str(error)
        except (Pause, Shortfall, StoreError):
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if tool.repeatable or (task and task.cancelling()):
                raise
            log.warning("The tool %s raised %s.", call.name, whereabouts(error))
            message = f"{type(error).__name__}: {error}"
        return self._error(call, redact(message, secrets_in(self.case.settings)))

    def _error(self, call: ToolCall, message: str) -> str:
        self.failed.add(call.id)
        return prompts.TOOL_ERROR.format(message=message)

    def _context(self, call: ToolCall, run_id: str, files: Files) -> ToolContext:
        async def ask_user(question: str) -> str:
            key = self._key(call, question)
            asked = Question(key=key, type="question", persona=self.persona, text=question)
            return (await self.case.ask_person(asked)).answer or ""

        return ToolContext(
            case_id=self.case.id,
            persona=self.persona,
            documents=self.case.documents,
            knowledge=self.knowledge,
            settings=self.case.settings,
            state=self.case.state,
            data_folder=self.case.data_folder,
            ask_user=ask_user,
            run_id=run_id,
            call_id=call.id,
            objects=self.case.objects,
            files=files,
            masked=self.case.masked,
        )

    def _key(self, call: ToolCall, question: str = "") -> str:
        return digest(self.thread_id, call.id, question)[:8]
