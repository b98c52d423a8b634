"""Kernel ridge regression from examples to candidates.

It has a closed form for what each example would score had it been left out. Those scores choose
the weight of each kind of feature, and the temperature that turns scores into probabilities.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysts.documents.embeddings import MODEL
from router.examples.features import Array, Features
from threads.drafts import draft_of
from threads.folders import cache_folder

Labels = NDArray[np.intp]
Mask = NDArray[np.bool_]

_RIDGE = 0.05
_SHARPNESS = 2.0
_SMALL_SHAPE_STEP = 0.1
_SPELLING_WEIGHTS = (0.1, 1.0, 4.0)
_SHAPE_WEIGHTS = (0.0, 1.0, 4.0)
_SWITCH_COST = 2.0
"""Each change from the usual weights must save this much log loss, and a twentieth of the rest."""
_TRIAL_ROWS = 600
_TEMPERATURES = np.geomspace(1, 40, 50)
_USUAL_TEMPERATURE = 8.0
_KEPT_MODELS = 64


class Ridge(NamedTuple):
    """A fitted model. Every field is an array, so that it can be stored without pickle."""

    meaning: Array
    spelling: Array
    shape: Array
    is_example: Mask
    """The other rows are descriptions, whose shape says nothing of the texts that they describe."""
    shape_scale: Array
    weights: Array
    coefficients: Array
    """Already multiplied by the temperature."""
    usual_likeness: Array
    """The median cosine between an example and the row nearest to it in meaning."""
    everyday: Array
    counterexamples: Array
    """The meaning of texts that are no candidate's. They take no part in the regression."""

    def predict(self, text: Features) -> tuple[Array, Array]:
        """For one text, each candidate's probability, and each row's cosine with it in meaning."""
        # Unlike `@`, einsum wakes no BLAS threads, which would spin long after so small a product.
        likeness = np.einsum("ij,j->i", self.meaning, text.meaning[0])
        spelling = np.einsum("ij,j->i", self.spelling, text.spelling[0])
        distance = np.square((self.shape - text.shape) * self.shape_scale).sum(axis=1)
        kernel = _mix(_kernels(likeness, spelling, distance, self.is_example), self.weights)
        return np.exp(_log_softmax(np.einsum("i,ij->j", kernel, self.coefficients))), likeness


def nearest(rows: Array, text: Features) -> float:
    """The text's highest cosine with any of these meanings."""
    return float(np.einsum("ij,j->i", rows, text.meaning[0]).max(initial=-1))


def fit(
    rows: Features, labels: Labels, is_example: Mask, others: tuple[Array, Array], *, legible: bool
) -> Ridge:
    """`labels` numbers each row's candidate from 0. Rows that are not `legible` go by spelling."""
    scale = _shape_scale(rows.shape[is_example], labels[is_example])
    shape = rows.shape * scale
    squares = np.square(shape).sum(axis=1)
    distance = squares[:, None] + squares - 2 * shape @ shape.T
    likeness = rows.meaning @ rows.meaning.T
    both = np.outer(is_example, is_example)
    kernels = _kernels(likeness, rows.spelling @ rows.spelling.T, distance, both)
    options = product([1], _SPELLING_WEIGHTS[:: 1 if legible else -1], _SHAPE_WEIGHTS)
    weights = _choose_weights(np.array(list(options), np.float32), kernels, labels, is_example)
    coefficients, _ = _solve(_mix(kernels, weights), labels, is_example)
    np.fill_diagonal(likeness, 0)
    usual = np.median(likeness[is_example].max(axis=1)) if is_example.any() else 1.0
    return Ridge(*rows, is_example, scale, weights, coefficients, np.array(usual), *others)


def _kernels(likeness: Array, spelling: Array, distance: Array, shaped: Mask) -> list[Array]:
    return [np.exp(_SHARPNESS * (likeness - 1)), spelling, np.exp(-distance / 4) * shaped]


def _mix(kernels: list[Array], weights: Array) -> Array:
    return np.asarray(sum(w * kernel for w, kernel in zip(weights, kernels, strict=True)))


def _shape_scale(shape: Array, labels: Labels) -> Array:
    """Standardises each measure, and weights it by how much of its variance candidates explain."""
    groups = [shape[labels == label] for label in np.unique(labels)]
    if len(groups) < 2 or len(groups) == len(shape):
        return np.zeros(shape.shape[1], np.float32)
    floor = _SMALL_SHAPE_STEP**2
    within = sum(len(group) * group.var(axis=0) for group in groups) / (len(shape) - len(groups))
    total = shape.var(axis=0, ddof=1)
    explained = np.square(np.maximum(total - within, 0) / (total + floor))
    scale: Array = np.sqrt(explained / max(explained.sum(), 1e-6) / (within + floor))
    return scale


def _choose_weights(
    options: Array, kernels: list[Array], labels: Labels, is_example: Mask
) -> Array:
    """The first of the options, unless the examples clearly favour another."""
    trial = _trial_rows(labels)
    kernels = [kernel[np.ix_(trial, trial)] for kernel in kernels]

    def cost(weights: Array) -> float:
        _, loss = _solve(_mix(kernels, weights), labels[trial], is_example[trial])
        return loss + (_SWITCH_COST + loss / 20) * int((weights != options[0]).sum())

    best = min(options, key=cost)
    return np.asarray(best / best.sum())


def _trial_rows(labels: Labels) -> Labels:
    """Few enough rows to fit many times: the first candidates', at least ten rows of each."""
    candidates = int(labels.max()) + 1
    each = max(_TRIAL_ROWS // candidates, 10)
    rows = [np.flatnonzero(labels == label)[:each] for label in range(candidates)]
    return np.concatenate(rows)[:_TRIAL_ROWS]


def _solve(kernel: Array, labels: Labels, is_example: Mask) -> tuple[Array, float]:
    """Coefficients that give calibrated logits, and the log loss of the left-out examples."""
    counts = np.bincount(labels)
    # Many examples would otherwise draw in the texts of a candidate that has few.
    targets = np.eye(len(counts))[labels] * np.sqrt(np.median(counts) / counts)
    inverse = np.linalg.inv(kernel + _RIDGE * np.eye(len(kernel)))
    coefficients = inverse @ targets
    left_out = targets - coefficients / inverse.diagonal()[:, None]
    temperature, loss = _calibrate(left_out[is_example], labels[is_example])
    return coefficients * temperature, loss


def _calibrate(scores: Array, labels: Labels) -> tuple[float, float]:
    """The likeliest temperature, and its loss."""
    # As in Platt scaling, n examples that are all right justify no more than (n + 1) / (n + 2).
    doubt = 1 / (len(labels) + 2)

    def loss(temperature: float) -> float:
        logs = _log_softmax(scores * temperature)
        right = logs[np.arange(len(labels)), labels]
        prior = np.log(temperature / _USUAL_TEMPERATURE) ** 2
        return float(prior - (1 - doubt) * right.sum() - doubt * logs.mean(axis=1).sum())

    best = float(min(_TEMPERATURES, key=loss))
    return best, loss(best)


def _log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    logs: Array = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return logs


def cached(content: object, fit: Callable[[], Ridge]) -> Ridge:
    """The model stored for this JSON content, or else the one that `fit` makes."""
    path = cache_folder() / "examples" / f"{_key(content)}.npz"
    # A damaged archive fails its checksum, or raises one of many errors before that.
    with suppress(Exception), path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return Ridge(**arrays)
    model = fit()
    with suppress(OSError):
        _store(model, path)
    return model


def _key(content: object) -> str:
    """Covers this package's source too, so that no other version's model is ever read."""
    digest = hashlib.sha256(json.dumps([MODEL, content]).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def _store(model: Ridge, path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with draft_of(path) as draft:
        with draft.open("wb") as file:
            np.savez(file, **model._asdict())
        draft.replace(path)
    stored = sorted(path.parent.glob("*.npz"), key=lambda each: each.stat().st_mtime)
    for old in stored[:-_KEPT_MODELS]:
        old.unlink()
