"""Chooses among analysts by their examples, with no call to a language model."""

from router.examples.classifier import Candidate, Classifier, Ranking

__all__ = ["Candidate", "Classifier", "Ranking"]
