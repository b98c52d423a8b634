"""Scores a team's choices, and the values that it extracts, against a labelled file."""

from router.evaluation.scores import Evaluation
from router.evaluation.trial import evaluate, evaluate_async

__all__ = ["Evaluation", "evaluate", "evaluate_async"]
