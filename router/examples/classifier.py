"""Ranks candidates for a text, and says how far the ranking can be trusted.

The modules that need numpy are imported when used, so that this one loads without the extra.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Self

from analysts.documents.embeddings import is_legible
from router.examples.everyday import EVERYDAY
from threads.errors import InputError, require_extra

if TYPE_CHECKING:
    from router.examples.features import Array
    from router.examples.ridge import Ridge

_MAX_EXAMPLES = 5_000
"""Fitting takes memory by the square of this, and time by its cube."""
_ENOUGH_EXAMPLES = 3
_CONFIDENT = 0.85

# A text's likeness is its cosine with the nearest example. Each bound on it is the lesser of a
# share of the examples' usual likeness and a fixed cosine, since examples may be near copies.
_FAMILIAR = (0.7, 0.4)
_CLOSE = (1.0, 0.65)
_RELATED = (0.4, 0.2)
_ALIKE = 0.4
"""Below this cosine, a text shares no more than a stray word with a counterexample."""
_CLEARLY = 0.05
"""How much nearer a text must be to something else than to any example, for that to count."""


@dataclass(frozen=True)
class Candidate:
    """An analyst, or a whole team, that a text may go to."""

    name: str
    description: str
    examples: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ranking:
    scores: tuple[tuple[str, float], ...]
    """Every candidate's name and probability, best first."""
    confident: bool
    """Whether the first can be taken without asking a model."""
    fits: bool
    """False only for a text that is clearly unlike every candidate, or like a counterexample."""


class Classifier:
    """Made by `fit`. It never changes, so threads may share it."""

    def __init__(self, candidates: Sequence[Candidate], model: "Ridge") -> None:
        self._candidates = candidates
        self._model = model
        self._well_known = all(len(each.examples) >= _ENOUGH_EXAMPLES for each in candidates)

    @classmethod
    def fit(cls, candidates: Sequence[Candidate], counterexamples: Sequence[str] = ()) -> Self:
        """Learn from descriptions and examples, or read what was learnt from the same ones."""
        if not candidates:
            raise InputError("There is nobody to choose from. Give at least one candidate.")
        require_extra("examples", "Choosing by examples", "numpy")
        from router.examples.ridge import cached

        kept, unfit = _select(candidates), _thin(_tidied(counterexamples), _MAX_EXAMPLES)
        content = [(each.description, each.examples) for each in kept], unfit
        return cls(kept, cached(content, lambda: _learn(kept, unfit)))

    def choose(self, text: str) -> Ranking:
        from router.examples.features import describe, tidy
        from router.examples.ridge import nearest

        text = tidy(text)
        probabilities, cosines = self._model.predict(described := describe([text]))
        names = (each.name for each in self._candidates)
        scores = sorted(zip(names, probabilities.tolist(), strict=True), key=lambda pair: -pair[1])
        likeness = float(cosines.max())
        # With a candidate that is barely known, a loose match elsewhere may well belong to it.
        familiar = likeness >= self._bound(_FAMILIAR if self._well_known else _CLOSE)
        counter = nearest(self._model.counterexamples, described)
        unfit = counter - likeness if counter >= _ALIKE else 0
        # An everyday text only raises doubt, since it may be just what a candidate is for.
        in_doubt = unfit > 0 or nearest(self._model.everyday, described) - likeness > _CLEARLY
        is_related = likeness >= self._bound(_RELATED) or not self._can_rule_out(text)
        return Ranking(
            scores=tuple(scores),
            confident=bool(text) and familiar and not in_doubt and scores[0][1] >= _CONFIDENT,
            fits=is_related and unfit <= _CLEARLY,
        )

    def _bound(self, bound: tuple[float, float]) -> float:
        share, cosine = bound
        return min(share * float(self._model.usual_likeness), cosine)

    def _can_rule_out(self, text: str) -> bool:
        """Low likeness proves nothing across languages, or where examples are lacking."""
        return self._well_known and is_legible(text) and _are_legible(self._candidates)


def _are_legible(candidates: Sequence[Candidate]) -> bool:
    """Judged on the openings of each candidate's first few texts."""
    texts = (text for each in candidates for text in each.examples[:5] or [each.description])
    return is_legible(" ".join(text[:200] for text in texts))


def _select(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Tidy the texts, drop blank and repeated examples, and thin out the longest lists."""
    from router.examples.features import tidy

    lists = [_tidied(each.examples) for each in candidates]
    most = min(max(map(len, lists)), _MAX_EXAMPLES)
    while most > 1 and sum(min(len(texts), most) for texts in lists) > _MAX_EXAMPLES:
        most -= 1
    return [
        Candidate(each.name, tidy(each.description) or tidy(each.name), _thin(texts, most))
        for each, texts in zip(candidates, lists, strict=True)
    ]


def _tidied(texts: Sequence[str]) -> list[str]:
    from router.examples.features import tidy

    return list(dict.fromkeys(filter(None, map(tidy, texts))))


def _thin(texts: list[str], most: int) -> tuple[str, ...]:
    count = min(len(texts), most)
    return tuple(texts[index * len(texts) // count] for index in range(count))


def _learn(candidates: Sequence[Candidate], counterexamples: Sequence[str]) -> "Ridge":
    import numpy as np

    from router.examples import features, ridge

    rows = [
        (text, label, position > 0)
        for label, each in enumerate(candidates)
        for position, text in enumerate((each.description, *each.examples))
    ]
    texts, labels, is_example = zip(*rows, strict=True)
    described, legible = features.describe(texts), _are_legible(candidates)
    unfit = features.describe(counterexamples).meaning if counterexamples else described.meaning[:0]
    others = (_everyday(), unfit)
    return ridge.fit(described, np.array(labels), np.array(is_example), others, legible=legible)


@cache
def _everyday() -> "Array":
    from router.examples.features import describe

    return describe(EVERYDAY).meaning
