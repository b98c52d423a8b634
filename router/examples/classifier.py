"""Ranks candidates for a text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from analysts.documents.embeddings import embed


@dataclass(frozen=True)
class Candidate:
    name: str
    description: str
    examples: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ranking:
    scores: tuple[tuple[str, float], ...]
    confident: bool
    fits: bool


class Classifier:
    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self._names = [each.name for each in candidates]
        self._centres = [embed([c.description, *c.examples]).mean(axis=0) for c in candidates]

    @classmethod
    def fit(cls, candidates: Sequence[Candidate]) -> Self:
        return cls(candidates)

    def choose(self, text: str) -> Ranking:
        import numpy as np

        likeness = np.array(self._centres) @ embed([text])[0]
        odds = np.exp(30 * likeness)
        pairs = zip(self._names, (odds / odds.sum()).tolist(), strict=True)
        scores = tuple(sorted(pairs, key=lambda pair: -pair[1]))
        return Ranking(scores, scores[0][1] > 0.8, bool(likeness.max() > 0.05))
