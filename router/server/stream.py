"""A run's events as server-sent events, in the order that the SDKs' stream helpers rely on."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator

from pydantic_core import to_json
from starlette.responses import Response, StreamingResponse

from router.server import views
from router.server.refusals import error_object
from router.server.views import Json
from threads.events import Delta, RunEvent
from threads.records import Message, Run, Step, Thread

Frame = tuple[str, Json]
_HEADERS = {"cache-control": "no-cache", "x-accel-buffering": "no"}
_LOST = error_object(
    "The stream ended early, because the server is stopping or the thread was deleted. "
    "Retrieve the run to see how it goes on.",
    "server_error",
)


class Stream:
    """The audience of one run. The run never waits for it, and outlives its client."""

    def __init__(self, keep_alive: float, with_content: bool) -> None:
        self._keep_alive = keep_alive
        self._with_content = with_content
        self._events: asyncio.Queue[RunEvent | None] = asyncio.Queue()

    def hear(self, event: RunEvent) -> None:
        self._events.put_nowait(event)

    def close(self) -> None:
        self._events.put_nowait(None)

    def started(self, run: Run, thread: Thread | None = None) -> Response:
        opening = [("thread.created", views.thread(thread))] if thread else []
        return self._response(run, [*opening, ("thread.run.created", views.run(run))])

    def resumed(self, run: Run, step: Step) -> Response:
        return self._response(run, [("thread.run.step.completed", views.step(step))])

    def _response(self, run: Run, opening: list[Frame]) -> Response:
        chunks = self._chunks(_Telling(run, self._with_content), opening)
        return StreamingResponse(chunks, headers=_HEADERS, media_type="text/event-stream")

    async def _chunks(self, telling: "_Telling", opening: list[Frame]) -> AsyncIterator[bytes]:
        yield _encode([*opening, ("thread.run.queued", views.run(telling.run))])
        while telling.run.status in ("queued", "in_progress"):
            try:
                async with asyncio.timeout(self._keep_alive):
                    events = [await self._events.get()]
            except TimeoutError:
                yield b": keep-alive\n\n"
                continue
            events += [self._events.get_nowait() for _ in range(self._events.qsize())]
            yield _encode(frame for event in events if event for frame in telling.frames(event))
            if events[-1] is None:
                break
        if telling.run.status in ("queued", "in_progress"):
            # The schema has the error's fields at the top, but Python's SDK looks under `error`.
            yield _encode([("error", {**_LOST, "error": _LOST})])
        yield b"event: done\ndata: [DONE]\n\n"


def _encode(frames: Iterable[Frame]) -> bytes:
    return b"".join(b"event: %b\ndata: %b\n\n" % (e.encode(), to_json(data)) for e, data in frames)


class _Telling:
    """Announces each record empty, fills it with deltas, and then closes it."""

    def __init__(self, run: Run, with_content: bool) -> None:
        self.run = run
        self._with_content = with_content
        self._sent: list[str] = []
        self._message: Message | None = None

    def frames(self, event: RunEvent) -> Iterator[Frame]:
        match event:
            case Delta():
                yield from self._text(event)
            case Message():
                self._message = event  # Its step comes next.
            case Step() if event.message_id and self._message:
                yield from self._written(self._message, event)
            case Step():
                yield from self._called(event)
            case Run() if event.status != self.run.status:
                if event.status == "cancelled":
                    asked = self.run.but(status="cancelling")
                    yield "thread.run.cancelling", views.run(asked)
                self.run = event
                yield f"thread.run.{event.status}", views.run(event)

    def _text(self, delta: Delta, annotations: Iterable[Json] = ()) -> Iterator[Frame]:
        if not self._sent:
            step = self.run.step(delta.step_id, message_id=delta.message_id, status="in_progress")
            yield from _opened("thread.run.step", views.step(step))
            blank = self.run.message(delta.message_id, "").but(content=(), status="in_progress")
            yield from _opened("thread.message", views.message(blank))
        self._sent.append(delta.text)
        text = {"value": delta.text, "annotations": _indexed(annotations)}
        content = [{"index": 0, "type": "text", "text": text}]
        yield _delta("thread.message", delta.message_id, content=content)

    def _written(self, message: Message, step: Step) -> Iterator[Frame]:
        sent, text = "".join(self._sent), message.text
        rest = text[len(sent) :] if text.startswith(sent) else ""
        if rest or message.citations or not self._sent:
            annotations = (views.annotation(citation, text) for citation in message.citations)
            yield from self._text(Delta(rest, message.id, step.id), annotations)
        self._sent = []
        for index, picture in enumerate(views.pictures(message), 1):
            yield _delta("thread.message", message.id, content=[{"index": index, **picture}])
        yield f"thread.message.{message.status}", views.message(message)
        yield f"thread.run.step.{step.status}", views.step(step)

    def _called(self, step: Step) -> Iterator[Frame]:
        yield from _opened("thread.run.step", views.step(step.but(calls=(), status="in_progress")))
        for call in _indexed(views.calls(step, self._with_content)):
            for piece in _pieces(call):
                details = {"type": "tool_calls", "tool_calls": [piece]}
                yield _delta("thread.run.step", step.id, step_details=details)
        if step.status == "completed":
            yield "thread.run.step.completed", views.step(step, self._with_content)


def _pieces(call: Json) -> Iterator[Json]:
    """Clients join the strings of a call's deltas, so its id and name are sent only once."""
    kind, same = call["type"], {"index": call["index"], "type": call["type"]}
    details = call[kind]
    if kind == "function":
        yield {**call, kind: {**details, "arguments": ""}}
        yield {**same, kind: {"arguments": details["arguments"]}}
    elif kind == "code_interpreter":
        yield {**call, kind: {"input": "", "outputs": []}}
        yield {**same, kind: {"input": details["input"]}}
        yield {**same, kind: {"outputs": _indexed(details["outputs"])}}
    else:
        yield call


def _opened(kind: str, shown: Json) -> Iterator[Frame]:
    yield f"{kind}.created", shown
    yield f"{kind}.in_progress", shown


def _delta(kind: str, id: str, **delta: object) -> Frame:
    return f"{kind}.delta", {"id": id, "object": f"{kind}.delta", "delta": delta}


def _indexed(items: Iterable[Json]) -> list[Json]:
    return [{"index": index, **item} for index, item in enumerate(items)]
