"""What the measures of one run share: its options, its processes and its scratch folder."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from scripts.bench.loopback import SENTENCE
from scripts.bench.peers.child import Child, Tally, start
from scripts.bench.peers.stacks import OURS


class UnequalWork(Exception):
    """A stack did other work than it was given, so its figures would mean nothing."""


@dataclass(frozen=True)
class Target:
    name: str
    found: str
    met: bool


@dataclass
class Bench:
    stacks: Sequence[str]
    rounds: int
    cases: int
    crowd: int
    scratch: Path
    closing: AsyncExitStack
    targets: list[Target] = field(default_factory=list)
    _children: dict[str, Child] = field(default_factory=dict)

    async def child(self, name: str) -> Child:
        """The stack's process, which lasts for the run."""
        if name not in self._children:
            self._children[name] = await self.closing.enter_async_context(start(name))
        return self._children[name]

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def compare(
        self, name: str, figures: Mapping[str, float], rivals: Sequence[str], most: float
    ) -> None:
        """Hold routedesk to `most` times the lowest figure among the rivals that were run."""
        ran = [rival for rival in rivals if rival in figures]
        if OURS in figures and ran:
            best = min(ran, key=figures.__getitem__)
            ratio = figures[OURS] / figures[best]
            some = f" ({len(ran)} of {len(rivals)} were run)" if len(ran) < len(rivals) else ""
            self.targets.append(Target(name, f"{ratio:.2f}× {best}{some}", ratio <= most))


def check_answers(name: str, tally: Tally) -> None:
    for outcome in tally.outcomes:
        if outcome.answer != SENTENCE or outcome.status not in (None, "completed"):
            raise UnequalWork(f"{name} did not finish a case: {outcome}")


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    lines.insert(1, "|---" * len(header) + "|")
    print(f"### {title}", "", *lines, "", sep="\n", flush=True)
