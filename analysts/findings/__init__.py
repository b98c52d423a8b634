"""Values that a model cites and code verifies, and the figures and checks computed from them."""

from analysts.findings.assessment import assess, contradictions, describe, grounds
from analysts.findings.extraction import Ask, extract, reserved_tokens
from analysts.findings.model import Assessment, Check, Correction, Figure, Finding, Place, Record

__all__ = [
    "Ask",
    "Assessment",
    "Check",
    "Correction",
    "Figure",
    "Finding",
    "Place",
    "Record",
    "assess",
    "contradictions",
    "describe",
    "extract",
    "grounds",
    "reserved_tokens",
]
