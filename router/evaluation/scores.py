"""What an evaluation gives back, in Python and as `--json`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Self, get_args

from router.evaluation.labelled import NOBODY
from router.evaluation.values import Outcome, ScoredValue
from threads.records import Usage, Value

WORST = 10
FAILED = "(failed)"


class Item(Value):
    """One row of the file."""

    line: int
    input: str
    """Its path, or the start of its text."""
    expected: str | None
    chosen: str | None = None
    """The top candidate, even where the router is unsure of it or finds that nobody fits."""
    confidence: float | None = None
    confident: bool = False
    """Whether the examples were sure enough to spare the model."""
    fits: bool = True
    values: tuple[ScoredValue, ...] = ()
    problems: tuple[str, ...] = ()
    usage: Usage = Usage()

    @property
    def label(self) -> str:
        return self.expected or NOBODY

    @property
    def route(self) -> str:
        """Where the case went."""
        return (self.chosen or FAILED) if self.fits else NOBODY

    @property
    def is_right(self) -> bool:
        if not self.fits:
            return self.expected is None
        return self.chosen is not None and self.chosen == self.expected


class Extraction(Value):
    accuracy: float
    """The share of the values that are right."""
    outcomes: dict[Outcome, int]
    fields: dict[str, dict[Outcome, int]]

    @classmethod
    def of(cls, values: Sequence[ScoredValue]) -> Self:
        names = dict.fromkeys(value.field for value in values)
        return cls(
            accuracy=fmean(value.outcome == "right" for value in values),
            outcomes=_tally(values),
            fields={name: _tally(v for v in values if v.field == name) for name in names},
        )


class Evaluation(Value):
    """The scores for routing are empty if the file has no column `analyst`."""

    team: str
    routing: str
    accuracy: float | None
    recall: dict[str, float]
    mean_recall: float | None
    confusion: dict[str, dict[str, int]]
    """For each label, where its rows went."""
    coverage: float | None
    """The share of the rows that were chosen confidently."""
    confident_accuracy: float | None
    extraction: Extraction | None
    usage: Usage
    failed: int
    """How many rows have problems."""
    warnings: tuple[str, ...]
    worst_misses: list[Item]
    """The wrong choices that the router was surest of."""
    items: list[Item]

    @classmethod
    def of(
        cls, team: str, routing: str, items: list[Item], warnings: Sequence[str], has_routes: bool
    ) -> Self:
        routed = items if has_routes else []
        by_label: dict[str, list[Item]] = {}
        for item in sorted(routed, key=lambda item: item.label):
            by_label.setdefault(item.label, []).append(item)
        recall = {label: fmean(i.is_right for i in rows) for label, rows in by_label.items()}
        misses = (item for item in routed if not item.is_right and item.route != FAILED)
        values = [value for item in items for value in item.values]
        return cls(
            team=team,
            routing=routing,
            accuracy=_mean(item.is_right for item in routed),
            recall=recall,
            mean_recall=_mean(recall.values()),
            confusion={
                label: dict(Counter(item.route for item in rows).most_common())
                for label, rows in by_label.items()
            },
            coverage=_mean(item.confident for item in routed),
            confident_accuracy=_mean(item.is_right for item in routed if item.confident),
            extraction=Extraction.of(values) if values else None,
            usage=sum((item.usage for item in items), Usage()),
            failed=sum(bool(item.problems) for item in items),
            warnings=tuple(warnings),
            worst_misses=sorted(misses, key=_sureness, reverse=True)[:WORST],
            items=items,
        )

    def reaches(self, accuracy: float) -> bool:
        """Whether routing and extraction, as far as each was scored, are this accurate."""
        scores = (self.accuracy, self.extraction.accuracy if self.extraction else None)
        return all(score >= accuracy for score in scores if score is not None)


def _sureness(item: Item) -> tuple[bool, float]:
    return item.confident, item.confidence or 0


def _mean(scores: Iterable[float]) -> float | None:
    listed = list(scores)
    return fmean(listed) if listed else None


def _tally(values: Iterable[ScoredValue]) -> dict[Outcome, int]:
    counts = Counter(value.outcome for value in values)
    return {outcome: counts[outcome] for outcome in get_args(Outcome)}
