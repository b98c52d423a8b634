"""The fault table. Each cell is what the caller got, then what the model's log shows."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass

from pydantic_core import to_json

from scripts.bench.loopback import SENTENCE, encode, http_response
from scripts.bench.peers import crash
from scripts.bench.peers.bench import Bench, print_table
from scripts.bench.peers.stacks import STACKS
from scripts.bench.peers.witness import Log, Request, Script, reports_in, witness
from scripts.bench.peers.work import ANALYSTS, PREFIX, ROUTER, TOOL_ERROR, Setup, Size

FIRST, SECOND, _ = ANALYSTS
DELEGATIONS = [PREFIX + name for name in ANALYSTS]
HALF_AN_ANSWER = "The terms are"
RETRY_AFTER = 2
PATIENCE = 200
"""The turns after which the model stops a router that nothing else has stopped."""


@dataclass(frozen=True)
class Fault:
    name: str
    script: Script
    seen: Callable[[Log], str]
    stream: bool = False
    broken_tool: bool = False


def _refusal(status: str, code: str, message: str, headers: str = "") -> bytes:
    error = {"message": message, "type": code, "param": None, "code": code}
    return http_response(
        to_json({"error": error}), status=status.encode(), headers=headers.encode()
    )


DOWN = _refusal("500 Internal Server Error", "server_error", "The server had an error.")
BUSY = _refusal(
    "429 Too Many Requests", "rate_limit_exceeded", "Slow down.", f"retry-after: {RETRY_AFTER}\r\n"
)
NO_QUOTA = _refusal("429 Too Many Requests", "insufficient_quota", "You exceeded your quota.")
REJECTED = _refusal("400 Bad Request", "invalid_request_error", "The request was rejected.")


def _when(speaker: str, script: Script, turns: range | None = None) -> Script:
    def cue(request: Request) -> bool:
        return request.speaker == speaker and (turns is None or request.turn in turns)

    return lambda request: script(request) if cue(request) else None


def _hang_up(request: Request) -> bytes:
    raise ConnectionResetError


def _half_a_stream(request: Request) -> bytes:
    chunks = request.completion(SENTENCE)
    assert isinstance(chunks, list), "The stack did not ask for a stream."
    return encode(chunks[: len(chunks) // 2], ending=b"")


def _bad_call(tool: str, arguments: str) -> Script:
    """The router's model gets it wrong once and, if it is asked again, gets it right."""

    def script(request: Request) -> bytes:
        return (
            request.call(*DELEGATIONS) if request.turn else request.call(tool, arguments=arguments)
        )

    return _when(ROUTER, script, range(2))


def _repeat(request: Request) -> bytes:
    return request.call(PREFIX + FIRST) if request.turn < PATIENCE else REJECTED


def _requests(log: Log) -> str:
    return f"{len(log)} request{'s' * (len(log) != 1)}"


def _retries(log: Log, turn: int = 0) -> str:
    requests = log.of(ROUTER)
    count = sum(request.prompt() == requests[turn].prompt() for request in requests) - 1
    return {0: "no retry", 1: "1 retry"}.get(count, f"{count} retries")


def _wait(log: Log) -> str:
    return f"waits {log[1].at - log[0].at:.0f} s" if len(log) > 1 else "no retry"


def _told(speaker: str, *words: str, naming: str) -> Callable[[Log], str]:
    def seen(log: Log) -> str:
        told = "".join(text for request in log.of(speaker)[1:2] for _, text in request.outputs)
        if not told:
            return "the model is not told"
        return "the model is told" + f" {naming}" * all(word in told for word in words)

    return seen


def _ids(log: Log) -> str:
    last = log.of(ROUTER)[-1]
    ids = len({id for id, _ in last.outputs})
    return _reports(log) + f", under {ids} id{'s' * (ids != 1)}" * bool(ids)


def _reports(log: Log) -> str:
    count = reports_in(log.of(ROUTER)[-1])
    return f"the router gets {count or 'no'} report{'s' * (count != 1)}"


def _one_failed(log: Log) -> str:
    last = log.of(ROUTER)[-1]
    return _reports(log) + " and an error" * (len(last.outputs) > reports_in(last))


def _cut_off(log: Log) -> str:
    outputs = [text for _, text in log.of(ROUTER)[-1].outputs]
    if HALF_AN_ANSWER in outputs:
        return "the router gets it as if whole"
    if re.search(r"cut off|truncated|incomplete|token limit|length", " ".join(outputs), re.I):
        return "the router is told"
    return _one_failed(log)


def _paid(log: Log) -> str:
    turns, paid = len(log.of(ROUTER)), len(log.of(FIRST))
    stopped = f"no limit within {PATIENCE} turns" if turns > PATIENCE else f"{turns} turns"
    return f"{stopped}, {paid} analyst call{'s' * (paid != 1)}"


FAULTS = [
    Fault("Three 5xx in a row", _when(ROUTER, lambda _: DOWN, range(3)), _retries),
    Fault(f"429, Retry-After {RETRY_AFTER} s", _when(ROUTER, lambda _: BUSY, range(1)), _wait),
    Fault("A dropped connection", _when(ROUTER, _hang_up, range(1)), _retries),
    Fault(
        "The summary's stream ends early",
        _when(ROUTER, _half_a_stream, range(1, 2)),
        lambda log: _retries(log, turn=1),
        stream=True,
    ),
    Fault("No quota", lambda _: NO_QUOTA, _retries),
    Fault(
        "Malformed arguments",
        _bad_call(PREFIX + FIRST, '{"reason": "It fits.", "task" "Read it."}'),
        _told(ROUTER, "JSON", naming="that the JSON is bad"),
    ),
    Fault(
        "An unknown tool",
        _bad_call(PREFIX + "zed", '{"reason": "It fits.", "task": "Read it."}'),
        _told(ROUTER, *DELEGATIONS, naming="the valid tools"),
    ),
    Fault(
        "A tool that raises",
        _when(FIRST, lambda request: request.call("look_up", arguments="{}"), range(1)),
        _told(FIRST, TOOL_ERROR, naming="the error"),
        broken_tool=True,
    ),
    Fault(
        "Three calls with one id",
        _when(ROUTER, lambda request: request.call(*DELEGATIONS, id="call_same"), range(1)),
        _ids,
    ),
    Fault("One of three analysts fails", _when(SECOND, lambda _: REJECTED), _one_failed),
    Fault(
        "An analyst's answer is cut off",
        _when(SECOND, lambda request: request.say(HALF_AN_ANSWER, finish="length")),
        _cut_off,
    ),
    Fault(
        "The router never delegates",
        _when(ROUTER, lambda request: request.say(SENTENCE)),
        _requests,
    ),
    Fault("The router repeats one delegation", _when(ROUTER, _repeat), _paid),
]


async def faults(bench: Bench) -> None:
    columns = await asyncio.gather(*(_column(bench, name) for name in bench.stacks))
    libraries: dict[str, dict[str, list[str]]] = {}
    for name, column in zip(bench.stacks, columns, strict=True):
        libraries.setdefault(STACKS[name].library, {})[name] = column
    rows = [
        [label, *(_merged({n: c[row] for n, c in each.items()}) for each in libraries.values())]
        for row, label in enumerate([*(fault.name for fault in FAULTS), *crash.ROWS])
    ]
    print_table("Faults", ["Fault", *(next(iter(each)) for each in libraries.values())], rows)


async def _column(bench: Bench, name: str) -> list[str]:
    child, cells = await bench.child(name), []
    for fault in FAULTS:
        async with witness(fault.script) as (url, log):
            setup = Setup(
                url,
                bench.folder(),
                guarded=True,
                stream=fault.stream,
                broken_tool=fault.broken_tool,
            )
            (outcome,) = (await child.work(setup, Size())).outcomes
        if not log:
            raise ChildProcessError(f"{name} never reached the model: {outcome}")
        cells.append(f"{crash.ending(outcome)}; {fault.seen(log)}")
    return [*cells, *await crash.cells(bench, child)]


def _merged(cells: dict[str, str]) -> str:
    """One cell for a library, which tells its two stacks apart only where they differ."""
    if len(set(cells.values())) == 1:
        return next(iter(cells.values()))
    return " ".join(
        f"{'With' if STACKS[name].store else 'No'} store: {cell[0].lower()}{cell[1:]}."
        for name, cell in cells.items()
    )
